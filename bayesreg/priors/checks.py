"""Checks of the arguments that priors share."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.linalg import lapack

from bayesreg.core.hyperpriors import Hyperprior, Powered
from bayesreg.guards import arguments
from bayesreg.guards.alignment import column_labels
from bayesreg.guards.arguments import Array


def is_symbolic(value: Any) -> bool:
    return type(value).__module__.startswith(("pytensor", "pymc"))


def checked_strength(name: str, value: Any) -> Any:
    if value is None or isinstance(value, Hyperprior) or is_symbolic(value):
        return value
    return arguments.non_negative(name, value)


def checked_slab_scale(value: Any) -> Any:
    """Infinity stands for no slab."""
    if value is None or is_symbolic(value) or np.array_equal(value, math.inf):
        return value
    return arguments.positive("slab_scale", value)


def strength_from_scale(scale: Any, degree: float) -> Any:
    if isinstance(scale, Hyperprior):
        return Powered(scale, -degree)
    return (scale if is_symbolic(scale) else arguments.positive("scale", scale)) ** -degree


def strength_or_scale(name: str, strength: Any, scale: Any, degree: float) -> Any:
    if scale is None:
        return checked_strength(name, strength)
    if strength is not None:
        raise ValueError(f"give {name} or scale, not both; got {name}={strength!r} and scale={scale!r}")
    return strength_from_scale(scale, degree)


def checked_bound(name: str, value: Any) -> Any:
    """As ``center``, but None or an infinity leaves a side open."""
    open_end = -math.inf if name == "lower" else math.inf
    if isinstance(value, Mapping):
        return {str(column): float(checked_bound(name, each)) for column, each in value.items()}
    if is_symbolic(value):
        raise TypeError(f"{name} must be numbers, not a PyMC variable")
    value = [open_end if each is None else each for each in value] if isinstance(value, list | tuple) else value
    array = np.array(arguments.real_array(name, open_end if value is None else value))
    if array.ndim > 1:
        raise ValueError(f"{name} must be a number or one number per column, got shape {array.shape}")
    arguments.require(name, array, np.isfinite(array) | (array == open_end), f"give a number, or {open_end} for none")
    return array if array.ndim else float(array)


def checked_per_column(name: str, value: Any) -> Any:
    if is_symbolic(value):
        return value
    if isinstance(value, Mapping):
        check = arguments.non_negative if name == "factor" else arguments.number
        return {str(column): check(f"{name}[{column!r}]", each) for column, each in value.items()}
    array = arguments.finite_array(name, value)
    if array.ndim > 1:
        raise ValueError(f"{name} must be a number or one number per column, got shape {array.shape}")
    if name == "factor":
        arguments.require(name, array, array >= 0, "factors must be zero (no penalty) or positive")
    return array if array.ndim else float(array)


def checked_precision(given: Any) -> tuple[Array, tuple[str, ...] | None]:
    """The matrix, and the names of its columns if it has any."""
    labels = column_labels(given)
    if labels and set(labels) == set(map(str, given.columns)):
        given = given.rename(columns=str)[list(labels)]
    elif labels:
        raise ValueError("precision's rows and columns have different labels; label both by the features")
    matrix = arguments.finite_array("precision", given.toarray() if hasattr(given, "toarray") else given)
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1] or not matrix.size:
        raise ValueError(f"precision must be a square matrix, got shape {matrix.shape}; for a diagonal, use factor=")

    def column(j: Any) -> str:
        return f"column {labels[j]!r}" if labels else f"column {j}"

    norms = np.sqrt(np.abs(np.diag(matrix)))
    for i, j in np.argwhere(np.abs(matrix - matrix.T) > 1e-6 * np.outer(norms, norms))[:1]:
        raise ValueError(
            f"precision must be symmetric, but it is {matrix[i, j]:g} between {column(i)} and {column(j)}, and "
            f"{matrix[j, i]:g} the other way; give (P + P.T) / 2"
        )
    matrix = (matrix + matrix.T) / 2
    lower, failed = lapack.dpotrf(matrix, lower=True)
    weak = np.flatnonzero(np.diag(lower) <= 1e-7 * norms)
    if failed or weak.size:
        raise ValueError(
            f"precision must be positive definite, and stops being so at {column(failed - 1 if failed else weak[0])}; "
            "add a little to its diagonal or, to penalise differences alone, use Differences"
        )
    return matrix, labels
