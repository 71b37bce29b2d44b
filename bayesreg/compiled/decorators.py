"""How functions are compiled and cached."""

import functools
import gc
import hashlib
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from bayesreg.compiled.annotations import signature_of
from bayesreg.compiled.cache import ForgivingCache
from bayesreg.compiled.interrupts import interruptible_compiling
from bayesreg.compiled.layouts import require_known_layouts

Function = TypeVar("Function", bound=Callable[..., Any])

# Reassociation lets sums vectorise. Full fastmath is no faster and would report NaN as finite.
# Without numba's runtime a function cannot allocate, and pays for no reference counts on its arrays.
_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

# Those that hold compiled code, or a constant that it reads: numba freezes its value into the machine code.
COMPILED_PACKAGES = ("compiled", "core", "families", "priors", "matrices", "problem", "optimize", "sampling")
BUILDERS: list[Callable[[], Any]] = []  # One for each entry point. Calling it compiles that, or loads it.


def _source_digest() -> str:
    digest, root = hashlib.sha1(usedforsecurity=False), Path(__file__).parents[1]
    for path in sorted(path for package in COMPILED_PACKAGES for path in (root / package).rglob("*.py")):
        digest.update(path.read_bytes())
    return "_" + digest.hexdigest()[:10]


_DIGEST = _source_digest()


def entry_point(function: Callable[..., Any], **options: Any) -> Any:
    """numba's cache does not notice when a callee in another file changes.

    It names its files after the function, so the name carries a digest of all compiled sources.
    """
    require_known_layouts()
    function.__qualname__ = f"{function.__qualname__.removesuffix(_DIGEST)}{_DIGEST}"
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    try:
        dispatcher._cache = ForgivingCache(function)  # Where cache=True puts numba's own.
    except RuntimeError:
        ForgivingCache.report_failure("any folder", "none can be written")
    return dispatcher


def compiled_for(dispatcher: Any, signature: Any) -> Any:
    with interruptible_compiling(), ExitStack() as stack:
        if gc.isenabled():  # The compiler makes millions of small objects, which the collector would keep visiting.
            gc.disable()
            stack.callback(gc.enable)
        dispatcher.compile(signature)
    return dispatcher.overloads[signature.args]


def kernel(function: Function) -> Function:
    """An entry point from Python. It releases the GIL, and takes only what its annotations say."""

    @functools.cache
    def build() -> Any:
        dispatcher = entry_point(function, nogil=True)
        compiled_for(dispatcher, signature_of(function))
        dispatcher.disable_compile()
        return dispatcher

    BUILDERS.append(build)
    return cast(Function, functools.wraps(function)(lambda *arguments: build()(*arguments)))


def inner(function: Function) -> Function:
    """A function that only compiled code may call."""
    return cast(Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True)(function))


def inline(function: Function) -> Function:
    """Like ``inner``, but merged into its caller, so that a loop around it can vectorise."""
    return cast(Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True, forceinline=True)(function))


class _CompileNotice(event.Listener):
    """Says once why the first run is slow."""

    shown = False

    def on_start(self, compilation: Any) -> None:
        if not self.shown and compilation.data["dispatcher"].py_func.__qualname__.endswith(_DIGEST):
            self.shown = True
            print(
                "bayesreg: compiling for this kind of model; later runs reuse the result. "
                "`bayesreg compile` does it all ahead of time.",
                file=sys.stderr,
            )

    def on_end(self, compilation: Any) -> None:
        """Nothing to add when it is done."""


NOTICE = _CompileNotice()
event.register("numba:compile", NOTICE)
