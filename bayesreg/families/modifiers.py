"""The family that ``sigma=``, ``zero=`` and ``censor=`` ask for."""

import math
from collections.abc import Collection
from typing import Any

from bayesreg.families.base import Family
from bayesreg.families.censored import Censored
from bayesreg.families.gaussian import Gaussian
from bayesreg.families.spread import VaryingSpread
from bayesreg.families.student_t import StudentT
from bayesreg.families.zeros import WITH_ZEROS
from bayesreg.guards import arguments
from bayesreg.messages.front_end import either, option

_TAKEN_BY: dict[str, Collection[Any]] = {
    "sigma": (Gaussian, StudentT),
    "censor": (Gaussian, StudentT),
    "zero": WITH_ZEROS,
}


def takes(family: Family, modifier: str) -> bool:
    return type(family.plain) in _TAKEN_BY[modifier]


def modified(family: Family, sigma: str | None = None, zero: Any = None, censor: Any = None) -> Family:
    """From a plain one. Here ``sigma`` is a formula."""
    for name, value in {"sigma": sigma, "zero": zero, "censor": censor}.items():
        if value is not None and not takes(family, name):
            *first, last = (option("family", each.name) for each in _TAKEN_BY[name])
            raise ValueError(
                f"{option(name, value)} applies to {', '.join(first)} and {last} only, not {family.name!r}; use one of "
                "those, or leave it out"
            )
    if zero is not None:
        return WITH_ZEROS[type(family)](family, _checked_formula("zero", zero))
    if censor is not None:
        family = Censored(family, *_checked_bounds(censor))
    return family if sigma is None else VaryingSpread(family, _checked_formula("sigma", sigma))


def _checked_formula(name: str, formula: Any) -> str:
    if not isinstance(formula, str):
        raise TypeError(f"{option(name, formula)} must be a formula, such as '~ x' or '~ 1'")
    return formula


def _checked_bounds(censor: Any) -> tuple[float, float]:
    example = either("censor=(0, None)", "--censor 0 none")
    if not isinstance(censor, tuple | list) or len(censor) != 2:
        raise TypeError(f"censor must be the lower and the upper bound, as in {example}; got {censor!r}")
    low, high = (
        absent if bound is None or bound == absent else arguments.number("a bound in censor", bound)
        for bound, absent in zip(censor, (-math.inf, math.inf), strict=True)
    )
    if low >= high or (math.isinf(low) and math.isinf(high)):
        raise ValueError(f"{option('censor', censor)} needs at least one bound, and the lower first, as in {example}")
    return low, high
