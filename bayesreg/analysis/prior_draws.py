"""Draws from a model's prior, and the responses that they predict."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesreg.analysis.prediction import simulate_responses
from bayesreg.core.capabilities import PairingError
from bayesreg.guards.arguments import Array
from bayesreg.messages.labels import listing
from bayesreg.records.draws import FlatDraws
from bayesreg.records.joint_prior import draw_penalised

if TYPE_CHECKING:
    from bayesreg.fitting.specification import Specification


class PriorDraws(NamedTuple):
    """As one chain. ``stand_ins`` says what was drawn in the place of any flat prior."""

    coef: Array
    intercept: Array
    scales: dict[str, Array]
    stand_ins: str

    def groups(self, spec: Specification, rng: np.random.Generator) -> dict[str, dict[str, Array]]:
        """ArviZ's. Responses need the rows, and a likelihood that says all about them."""
        found = {"prior": {"coef": self.coef} | ({"intercept": self.intercept} if spec.intercept else {}) | self.scales}
        if spec.data.is_partitioned or spec.data.family.has_baseline:
            return found
        with np.errstate(all="ignore"):
            y = simulate_responses(spec.data.sample, FlatDraws.of(spec.data, *self[:3]), rng)
        return found | {"prior_predictive": {"y": y[None]}}


def flat_features(spec: Specification) -> list[str]:
    """Those that the user left unpenalised. No stand-in is made up for a coefficient that may be the question."""
    problem, encoding = spec.problem, spec.data.encoding
    columns, levels = problem.coordinates.columns[problem.flat], [column for column, _ in problem.coordinates.further]
    return problem.names_of(problem.flat[~np.append(encoding.has_own_prior, True)[columns] & ~np.isin(columns, levels)])


def draw_prior(spec: Specification, draws: int, rng: np.random.Generator, purpose: str) -> PriorDraws:
    """A flat intercept, or a smooth term's straight line, is normal with the sd that eta is expected to have."""
    problem, family, coordinates = spec.problem, spec.data.family, spec.problem.coordinates
    if problem.prior_rows is not None:
        raise PairingError(f"{purpose} cannot draw from this carried prior; use the fit that the prior comes from")
    spec.prior.require_density()
    z, width = problem.parameters.draw(rng, draws), family.link.typical_sd or problem.response_sd or 1.0
    u, free = draw_penalised(problem, z, rng), slice(problem.free)
    is_level, precision = coordinates.columns[free] < 0, problem.free_precision[free]
    sds = width / np.sqrt(np.where(problem.variance[free] > 0, problem.variance[free], 1))
    sds[precision > 0] = precision[precision > 0] ** -0.5
    if family.has_thresholds:  # They move together, which keeps them in order.
        sds[1 : coordinates.intercepts] = 0
    u[:, free] = sds * rng.standard_normal((draws, problem.free))
    for j in np.flatnonzero(np.isfinite((problem.upper - problem.lower)[free])):
        u[:, j] = rng.uniform(problem.lower[j], problem.upper[j], draws)
    coef, level = coordinates.to_user(u)
    # Sparse columns are not centred, so their means would otherwise move the level of eta.
    if spec.intercept_prior is None and coordinates.has_intercept and spec.data.encoding.owners is None:
        moved = (coef - coordinates.center) @ (spec.data.column_moments()[0] - coordinates.shift)
        level = level + moved[:, None] if family.has_thresholds else level - moved
        level -= level.mean(axis=1, keepdims=True) if family.class_axis else 0
    intercept, thresholds = family.split_level(level[None])
    notes = []
    if (is_level & (precision == 0)).any():
        middle = coordinates.to_user(np.zeros(problem.size))[1] + coordinates.center @ coordinates.shift
        what = "The cutpoints have" if family.has_thresholds else "The intercept has"
        notes.append(
            f"{what} a flat prior. At the columns' means, the draws are normal with sd {width:.3g} around "
            f"{', '.join(f'{each:.4g}' for each in np.ravel(middle))}, which gives the mean response."
        )
    if others := problem.names_of(problem.flat[coordinates.columns[problem.flat] >= 0]):
        notes.append(f"What is flat in {listing(others)} is normal, and moves the predictor by an sd of {width:.3g}.")
    scales = {name: values[None] for name, values in problem.parameters.to_user(z).items()}
    return PriorDraws(coef[None], intercept, thresholds | scales, " ".join(notes))
