"""numba's disk cache, made so that it can only save time: if it is damaged or cannot be written, the fit still runs."""

import sys
from contextlib import suppress
from typing import Any

from numba.core.caching import FunctionCache


class ForgivingCache(FunctionCache):
    failure_shown = False

    def load_overload(self, signature: Any, context: Any) -> Any:
        argument_types = tuple(getattr(signature, "args", signature))
        try:
            compiled = super().load_overload(argument_types, context)
        except Exception:  # Damaged bytes fail to unpickle in many ways.
            with suppress(OSError):
                self.flush()  # A fresh index, so that what is compiled next can be kept.
            return None
        # numba writes the index first. If the code was then not written, the index points to an older file.
        return compiled if compiled is not None and compiled.signature.args == argument_types else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        argument_types = compiled.signature.args
        if not all(getattr(each, "in_package", True) for each in argument_types):
            return  # Nothing would notice when the class is edited.
        try:
            super().save_overload(argument_types, compiled)
        except Exception as error:  # It reads the index too, which may be damaged and read-only.
            self.report_failure(self.cache_path, error)

    @staticmethod
    def report_failure(place: str, cause: object) -> None:
        if not ForgivingCache.failure_shown:
            ForgivingCache.failure_shown = True
            print(
                f"bayesreg: cannot keep compiled code in {place} ({cause}), so the next run compiles again. "
                "Set NUMBA_CACHE_DIR to a folder that can be written.",
                file=sys.stderr,
            )
