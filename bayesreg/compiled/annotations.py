"""Annotations that tell numba, as well as the reader, what a value is. Every array is C-contiguous."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_args, get_origin

import numba
import numpy as np
from numba.core import types

from bayesreg.guards.arguments import Array


def array_of(dtype: Any, axes: int = 1, readonly: bool = False) -> Any:
    return types.Array(numba.from_dtype(np.dtype(dtype)), axes, "C", readonly=readonly)


Vector = Annotated[Array, array_of(float)]
Given = Annotated[Array, array_of(float, readonly=True)]  # A vector that may be read-only.
Matrix = Annotated[Array, array_of(float, 2)]
Cube = Annotated[Array, array_of(float, 3)]
Indices = Annotated[Array, array_of(np.int64)]

_SCALARS = {float: types.float64, int: types.int64, bool: types.boolean, None: types.none}


def numba_type(annotation: Any) -> Any:
    """``tuple[SomeStruct, ...]`` is an array of them."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return parts[1]
    if origin is tuple:
        if parts[-1] is ...:
            return types.Array(numba_type(parts[0]), 1, "C")
        return types.Tuple([numba_type(part) for part in parts])
    return _SCALARS.get(annotation) or annotation._numba_type_


def signature_of(function: Callable[..., Any], *receiver: Any) -> Any:
    """A method needs the type of its ``self``."""
    declared = inspect.get_annotations(function)
    result = numba_type(declared.pop("return"))
    return result(*receiver, *map(numba_type, declared.values())).replace(pysig=inspect.signature(function))
