"""A prior's strengths in other units. Sigma may be NaN where it does not matter."""

import math
from collections.abc import Mapping
from typing import Any

from bayesreg.priors.base import Prior
from bayesreg.priors.density import Density


def penalty_strengths(prior: Prior, sigma: float) -> dict[str, float]:
    """In penalty units: those in absolute units, times sigma^2."""
    sigma = 1.0 if math.isnan(sigma) or prior.units == "penalty" else sigma
    absolute = prior.absolute_strengths(sigma)
    return {row.name: absolute[row.name] * (1.0 if row.is_shape else sigma**2) for row in prior.strengths}


def penalty_at(prior: Prior, sigma: float) -> Density:
    """The density whose penalty is the optimiser's."""
    return prior.density(**penalty_strengths(prior, sigma))


def solver_penalties(prior: Prior, count: int, sigma: float) -> tuple[Any, ...]:
    """One for each block of ``count`` columns."""
    return tuple(penalty_at(block.prior, sigma).solver_penalty() for block in prior.blocks(count))


def with_strengths(prior: Prior, values: Mapping[str, float]) -> Prior:
    """With those of its strengths that are named at these values, in its own units."""
    own = {row.name: values[row.name] for row in prior.strengths if row.name in values}
    return prior.replace(**own) if own else prior


def with_penalty(prior: Prior, strengths: Mapping[str, float]) -> Prior:
    """The prior with these strengths, in penalty units."""
    return prior.replace(**{name: float(value) for name, value in strengths.items()}, units="penalty")


def in_penalty_units(prior: Prior, sigma: float) -> Prior:
    """The prior that has the same density at this sigma, and whose penalty is the optimiser's."""
    return prior if prior.units == "penalty" else with_penalty(prior, penalty_strengths(prior, sigma))


def mode_depends_on_sigma(prior: Prior) -> bool:
    return any(row.sigma_power != 2 for row in prior.strengths if row.active and not row.is_shape)
