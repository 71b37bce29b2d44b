"""The cumulative hazard of a row whose linear predictor is 0, in each stratum, as a value."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayesreg.guards.arguments import Array
from bayesreg.inputs.dataset import Dataset
from bayesreg.records.base import Record, record
from bayesreg.responses.survival import tie_tolerance

_MOST_KNOTS = 200
_BLOCK_NUMBERS = 2**19
_SAFE_EXPONENT = 700
MOST_STRATA = 200  # Beyond so many, as for matched sets, the baselines are not estimated.


@record
class Baseline(Record):
    """A step function that rises at the event ``times``. It is held as logarithms, as one row can make it any size.

    Each draw has its own values at some of those times, the ``knots``. Between them its hazard rises in step with
    exp(``log_hazard``).
    """

    times: Array
    log_hazard: Array
    knots: Array
    draws: Array  # Of the log hazard: (draws, knots).
    follow_up: float  # The longest time of any row.

    @classmethod
    def estimate(cls, data: Dataset, coef: Array, level: Array, uncertain: bool, seed: int = 0) -> "Baseline":
        """Breslow's estimate, with Efron's correction if the ties have it, under each draw (draws, p) of coef.

        If ``uncertain``, its steps are drawn too: each is gamma distributed, of shape the events and rate the risk.
        """
        sets = data.family.risk_sets(data.y, data.weights, data.counts)  # type: ignore[attr-defined]
        follow_up = float(data.y["time"].max(initial=0))
        if not sets.times.size:  # Without an event the estimate is 0, and this stands for its logarithm.
            none = np.full((len(coef), 1), 1.0 - _SAFE_EXPONENT)
            return cls(np.array([follow_up]), none[0], np.zeros(1, dtype=int), none, follow_up)

        def steps(coef: Array, level: Array) -> tuple[Array, Array]:
            """Each term is its mass times inverse * exp(-level)."""
            eta = data.X @ coef.T + level + data.offset_or_zeros[:, None]
            risk, levels = sets.relative_risks(eta, data.weights)
            return 1 / sets.totals(risk, levels), levels

        inverse, levels = (each[:, 0] for each in steps(coef.mean(axis=0)[None], level.mean()[None]))
        log_hazard, count = np.logaddexp.accumulate(np.log(sets.by_time(sets.mass * inverse)) - levels), sets.times.size
        if not uncertain:
            return cls(sets.times, log_hazard, np.array([count - 1]), log_hazard[None, -1:], follow_up)
        # Closer at the ends, where there are few events so far or few rows left.
        shares = np.sin(np.linspace(0, np.pi / 2, _MOST_KNOTS)) ** 2
        knots = np.unique(np.round(shares * (count - 1))) if count > _MOST_KNOTS else np.arange(count)
        knots, rng, draws = knots.astype(int), np.random.default_rng(seed), np.empty((len(coef), knots.size))
        starts, block = np.searchsorted(sets.at, np.append(0, knots[:-1] + 1)), max(1, _BLOCK_NUMBERS // data.y.size)
        for first in range(0, len(coef), block):
            some = slice(first, first + block)
            inverse, levels = steps(coef[some], level[some])
            if (levels[0] != levels[-1]).any():  # The terms up to a knot are pooled at its level, the lowest of theirs.
                inverse *= np.exp(levels[knots[np.searchsorted(knots, sets.at)]] - levels[sets.at])
            mean, variance = (np.add.reduceat(sets.mass[:, None] * each, starts).T for each in (inverse, inverse**2))
            rises = np.maximum(rng.gamma(mean**2 / variance, variance / mean), 1e-300)
            draws[some] = np.logaddexp.accumulate(np.log(rises) - levels[knots].T, axis=1)
        return cls(sets.times, log_hazard, knots, draws, follow_up)

    @property
    def tolerance(self) -> float:
        """A time that falls short of an event's by no more than this is that time."""
        return tie_tolerance(self.times)

    def log_at(self, times: Array) -> Array:
        """(draws, times)."""
        log_hazard = np.append(-np.inf, self.log_hazard)[np.searchsorted(self.times, times + self.tolerance, "right")]
        return _interpolate_logs(log_hazard, self.log_hazard[self.knots], self.draws)

    def reaching(self, targets: Array, values: Array) -> Array:
        """When a log hazard with these ``values`` at the knots reaches each target; infinite if it never does."""
        own = self.log_hazard[self.knots]
        if np.abs([values[0], values[-1], own[0], own[-1]]).max() < _SAFE_EXPONENT:  # The same, several times faster.
            x, y = (np.append(0, np.exp(each)) for each in (values, own))
            reached = np.log(np.interp(np.exp(np.clip(targets, -_SAFE_EXPONENT, values[-1])), x, y) + 1e-320)
        else:
            reached = _interpolate_logs(np.minimum(targets, values[-1]), values, own)
        places = np.searchsorted(self.log_hazard, np.minimum(reached, own[-1]))
        return np.where(targets > values[-1], np.inf, self.times[places])


@record
class Baselines(Record):
    """One for each of the ``strata``, or one for all the rows. There are none if the strata are too many."""

    each: tuple[Baseline, ...]
    strata: tuple[str, ...] = ()

    @classmethod
    def estimate(cls, data: Dataset, coef: Array, level: Array, uncertain: bool) -> "Baselines":
        data = data.weighted_rows()
        if not data.strata:
            return cls((Baseline.estimate(data, coef, level, uncertain),))
        if (present := np.unique(data.y["strata"]).astype(int)).size > MOST_STRATA:
            return cls(())
        parts = (data.take(np.flatnonzero(data.y["strata"] == k)) for k in present)
        each = tuple(Baseline.estimate(part, coef, level, uncertain, k) for k, part in enumerate(parts))
        return cls(each, tuple(data.strata[k] for k in present))

    def take(self, draws: Array) -> "Baselines":
        return replace(self, each=tuple(replace(own, draws=own.draws[draws]) for own in self.each))

    def among(self, places: Array) -> Iterator[tuple[Baseline, Array]]:
        """Each baseline that some of these rows have, and those rows. ``places`` are in ``each``."""
        return ((self.each[k], np.flatnonzero(places == k)) for k in np.unique(places))


def _interpolate_logs(x: Array, xs: Array, ys: Array) -> Array:
    """log y at each log x, where y is linear in x between the origin and the points (xs, ys), also given as logs."""
    above, origin = np.searchsorted(xs, x), np.full((*ys.shape[:-1], 1), -np.inf)
    low, high, ys = np.append(-np.inf, xs)[above], xs[above], np.concatenate([origin, ys], axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        # The share of the way from low to high is (e^x - e^low) / (e^high - e^low).
        share = np.where(x > low, np.minimum(x - high + np.log(np.expm1(low - x) / np.expm1(low - high)), 0), -np.inf)
        return np.logaddexp(ys[..., above] + np.log(-np.expm1(share)), ys[..., above + 1] + share)
