"""The cumulative hazard of a row whose linear predictor is 0, as a value."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.arguments import Array
from bayesreg.core import numeric
from bayesreg.inputs.dataset import Dataset
from bayesreg.records.base import Record

_MOST_KNOTS = 200
_BLOCK_NUMBERS = 2**19


@dataclass(frozen=True, eq=False)
class Baseline(Record):
    """A step function with the values ``hazard`` at the event ``times``.

    Each draw has its own values at some of those times, the ``knots``. Between them it rises in step with ``hazard``.
    """

    times: Array
    hazard: Array
    knots: Array
    draws: Array  # (draws, knots)
    follow_up: float  # The longest time of any row.

    @classmethod
    def estimate(cls, data: Dataset, coef: Array, level: Array, uncertain: bool) -> "Baseline":
        """Breslow's estimate, with Efron's correction if the ties have it, under each draw (draws, p) of coef.

        If ``uncertain``, its steps are drawn too: each is gamma distributed, of shape the events and rate the risk.
        """
        data, family = data.weighted_rows(), data.family
        sets = family.risk_sets(data.y, data.weights)  # type: ignore[attr-defined]

        def steps(coef: Array, level: Array) -> tuple[Array, Array]:
            """Each term's mean and variance."""
            risk = data.weights[:, None] * numeric.exp(data.X @ coef.T + level + data.offset_or_zeros[:, None])
            inverse = 1 / np.maximum(sets.totals(risk), 1e-150)
            return sets.mass[:, None] * inverse, sets.mass[:, None] * inverse**2

        hazard = np.cumsum(sets.by_time(steps(coef.mean(axis=0)[None], level.mean()[None])[0])[:, 0])
        follow_up = float(data.y["time"].max())
        if not uncertain:
            return cls(sets.times, hazard, np.array([hazard.size - 1]), hazard[None, -1:], follow_up)
        # Closer at the ends, where there are few events so far or few rows left.
        shares = np.sin(np.linspace(0, np.pi / 2, _MOST_KNOTS)) ** 2
        knots = np.unique(np.round(shares * (hazard.size - 1))) if hazard.size > _MOST_KNOTS else np.arange(hazard.size)
        knots, rng, draws = knots.astype(int), np.random.default_rng(0), np.empty((len(coef), knots.size))
        starts, block = np.searchsorted(sets.at, np.append(0, knots[:-1] + 1)), max(1, _BLOCK_NUMBERS // data.y.size)
        for first in range(0, len(coef), block):
            some = slice(first, first + block)
            mean, variance = (np.add.reduceat(each, starts).T for each in steps(coef[some], level[some]))
            scale = np.maximum(variance / mean, 1e-150)
            draws[some] = np.cumsum(rng.gamma(mean / scale, scale), axis=1)
        return cls(sets.times, hazard, knots, draws, follow_up)

    def at(self, times: Array) -> Array:
        """(draws, times)."""
        hazard = np.append(0, self.hazard)[np.searchsorted(self.times, times, "right")]
        place = np.interp(hazard, np.append(0, self.hazard[self.knots]), np.arange(self.knots.size + 1))
        values = np.column_stack([np.zeros(len(self.draws)), self.draws])
        below, above = values[:, np.floor(place).astype(int)], values[:, np.ceil(place).astype(int)]
        return below + (above - below) * (place % 1)

    def reaching(self, levels: Any, values: Array) -> Array:
        """When a cumulative hazard with these ``values`` at the knots reaches each level; infinite if it never does."""
        hazard = np.interp(levels, np.append(0, values), np.append(0, self.hazard[self.knots]), right=np.inf)
        return np.append(self.times, np.inf)[np.searchsorted(self.hazard, hazard)]
