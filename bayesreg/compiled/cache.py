"""numba's disk cache, made so that it can only save time: if it is damaged or cannot be written, the fit still runs."""

import sys
from contextlib import suppress
from typing import Any

from numba.core.caching import FunctionCache


class ForgivingCache(FunctionCache):
    failure_shown = False

    def load_overload(self, argument_types: Any, context: Any) -> Any:
        try:
            compiled = super().load_overload(argument_types, context)
        except Exception:  # Damaged bytes fail to unpickle in many ways.
            with suppress(OSError):
                self.flush()  # A fresh index, so that what is compiled next can be kept.
            return None
        # numba writes the index first. If the code was then not written, the index points to an older file.
        return compiled if compiled is not None and compiled.signature.args == tuple(argument_types) else None

    def save_overload(self, argument_types: Any, compiled: Any) -> None:
        try:
            super().save_overload(argument_types, compiled)
        except Exception as error:  # It reads the index too, which may be damaged and read-only.
            if not ForgivingCache.failure_shown:
                ForgivingCache.failure_shown = True
                print(
                    f"bayesreg: cannot keep compiled code in {self.cache_path} ({error}), so the next run compiles "
                    "again. Set NUMBA_CACHE_DIR to a folder that can be written.",
                    file=sys.stderr,
                )
