"""Checks of the arguments that priors share."""

from collections.abc import Mapping
from typing import Any

from bayesreg import arguments
from bayesreg.core.hyperpriors import Hyperprior, Powered


def is_symbolic(value: Any) -> bool:
    return type(value).__module__.startswith(("pytensor", "pymc"))


def checked_strength(name: str, value: Any) -> Any:
    if value is None or isinstance(value, Hyperprior) or is_symbolic(value):
        return value
    return arguments.non_negative(name, value)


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
