"""How functions and classes are compiled and cached."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event, types
from numba.core.typing import templates
from numba.extending import lower_builtin

from bayesreg.compiled.cache import ForgivingCache
from bayesreg.compiled.interrupts import interruptible_compiling

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

# Reassociation lets sums vectorise. Full fastmath is no faster and would report NaN as finite.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}
# Without numba's runtime a function cannot allocate, and pays for no reference counts on its arrays.
_INNER_OPTIONS = {**_OPTIONS, "_nrt": False, "no_cpython_wrapper": True}


def _source_digest() -> str:
    digest = hashlib.sha1(usedforsecurity=False)
    for path in sorted(Path(__file__).parent.parent.rglob("*.py")):
        source = path.read_bytes()
        if b"from bayesreg.compiled import" in source or path.parent.name == "compiled":
            digest.update(source)
    return digest.hexdigest()[:10]


_DIGEST = _source_digest()


def kernel(function: Function) -> Function:
    """An entry point from Python: releases the GIL and is cached on disk.

    numba's cache does not notice when a callee in another file changes. It names its files after the function,
    so the name carries a digest of all compiled sources.
    """
    function.__qualname__ += f"_{_DIGEST}"
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher.compile = interruptible_compiling()(dispatcher.compile)
    with suppress(RuntimeError):  # No writable cache directory: compile in each process.
        dispatcher._cache = ForgivingCache(function)  # Where cache=True puts numba's own.
    return cast(Function, dispatcher)


def inner(function: Function) -> Function:
    """A function that only compiled code may call. It must not return an array to a kernel, which would free it."""
    return cast(Function, numba.njit(**_INNER_OPTIONS)(function))


def inline(function: Function) -> Function:
    """Like ``inner``, but merged into its caller, so that a loop around it can vectorise."""
    return cast(Function, numba.njit(forceinline=True, **_INNER_OPTIONS)(function))


_CLASS_NAMES: dict[str, str] = {}
_METHODS: dict[tuple[type, str], Any] = {}


def with_methods(cls: Class) -> Class:
    """Let compiled code call the methods of a NamedTuple. They take positional arguments, and are ``inline``."""
    # numba tells tuple classes apart by their bare name, and would run one's code for its namesake.
    if _CLASS_NAMES.setdefault(cls.__name__, cls.__module__) != cls.__module__:
        raise TypeError(f"the compiled class name {cls.__name__} is taken by {_CLASS_NAMES[cls.__name__]}")
    for name, member in vars(cls).items():
        if inspect.isfunction(member) and not name.startswith("_"):
            _METHODS[cls, name] = _call_template(inline(member))
    return cls


def _call_template(method: Any) -> type:
    function = types.Dispatcher(method)

    class Call(templates.AbstractTemplate):
        key = method

        def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            arguments = (self.this, *map(types.unliteral, arguments))
            return function.get_call_type(self.context, arguments, keywords).as_method()

    @lower_builtin(method, types.BaseNamedTuple, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        implementation = context.get_function(function, signature)
        context.add_linking_libs(getattr(implementation, "libs", ()))
        return implementation(builder, arguments)

    return Call


@templates.infer_getattr
class _MethodLookup(templates.AttributeTemplate):
    """numba's own overload_method would claim each name on every NamedTuple, hiding other libraries' fields."""

    key = types.BaseNamedTuple

    def generic_resolve(self, owner: Any, name: str) -> Any:
        call = _METHODS.get((owner.instance_class, name))
        return call and types.BoundFunction(call, owner)


class _CompileNotice(event.Listener):
    """Says once why the first run is slow."""

    shown = False

    def on_start(self, compilation: Any) -> None:
        if not self.shown and compilation.data["dispatcher"].py_func.__qualname__.endswith(_DIGEST):
            self.shown = True
            print("bayesreg: compiling for this kind of model; later runs reuse the result.", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        """Nothing to add when it is done."""


event.register("numba:compile", _CompileNotice())
