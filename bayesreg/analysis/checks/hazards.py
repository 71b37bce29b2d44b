"""Whether hazards are proportional (Grambsch and Therneau 1994), and the residuals of a survival model."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bayesreg.analysis.checks.observations import Observations
from bayesreg.analysis.checks.residuals import Residuals, normal_tails, studentise
from bayesreg.families.risk_sets import RiskSets
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import as_dense
from bayesreg.records.findings import Finding

PERIODS = 5
_MOST_TESTED = 8
_LARGE = 0.4  # A change in a log hazard ratio, by half as much again.


class Risks(NamedTuple):
    """Arrays have a column for each draw. The weights sum to the effective number of independent rows.

    ``risk`` and ``totals`` are relative to the ``levels`` of the risk sets, which cancel from every ratio of the two.
    """

    sets: RiskSets
    weights: Array
    risk: Array
    levels: Array
    totals: Array  # Of each term.

    @classmethod
    def of(cls, family: Any, rows: Observations, eta: Array) -> "Risks":
        weights = rows.copies * (rows.copies.sum() / (rows.copies @ rows.copies))
        sets = family.risk_sets(rows.y, weights)
        risk, levels = sets.relative_risks(eta.T, weights)
        return cls(sets, weights, risk, levels, sets.totals(risk, levels))

    def expected(self, multiples: Any = 1.0) -> Array:
        """Each row's events, where those of each term count so many times."""
        return self.risk * self.sets.accumulated((self.sets.mass * multiples)[:, None] / self.totals, self.levels)

    @property
    def progress(self) -> Array:
        """For each time, the share of the events that came before it, less a half."""
        places = np.unique(self.sets.times, return_inverse=True)[1]  # Strata may share a time.
        deaths = np.bincount(places, self.sets.by_time(self.sets.mass))
        return ((np.cumsum(deaths) - deaths / 2) / deaths.sum() - 0.5)[places]

    def moments(self, x: Array) -> tuple[Array, Array]:
        """The mean and variance of x among those at risk, for each term."""
        mean, square = (self.sets.totals(self.risk * x[:, None] ** k, self.levels) / self.totals for k in (1, 2))
        return mean, np.maximum(square - mean**2, 0)


def martingale_residuals(risks: Risks, eta: Array, inflation: float) -> Residuals:
    """Given the baseline, a row's status is like a Poisson count. It has no quantile, so the z are left at 0."""
    status, expected = risks.sets.events * 1.0, np.maximum((risks.expected() / risks.weights[:, None]).T, 1e-12)
    error, z = status - expected, np.zeros(expected.shape)
    shares = risks.weights / risks.weights.sum()
    return Residuals(eta, z, z, expected, error, expected, np.exp(-expected), z[0], 0 * shares, shares, inflation)


def proportionality(risks: Risks, rows: Observations, names: Sequence[str]) -> Finding | None:
    """A score test of each column times the ``progress``, for the few that a first look finds worst.

    The figure is the column's hazard ratio among the last third of the events over that among the first third.
    """
    sets, progress = risks.sets, risks.progress
    observed = risks.weights * sets.events * progress[sets.reach - 1]
    score = rows.X.T @ (observed - risks.expected(progress[sets.at]).mean(axis=1))
    expected = risks.expected().mean(axis=1)
    squares, level = (rows.X * rows.X).T @ expected, rows.X.T @ expected
    information = squares - level**2 / expected.sum()
    if not (usable := np.flatnonzero(information > 1e-12 * squares)).size or sets.times.size < 2:
        return None
    chosen = usable[np.argsort(-(score[usable] ** 2) / information[usable])[:_MOST_TESTED]]
    findings = [_test(risks, as_dense(rows.X[:, [j]])[:, 0], names[j], usable.size) for j in chosen]
    return min(findings, key=lambda finding: (not finding.problem, finding.p_value, -finding.harm))


def _test(risks: Risks, x: Array, name: str, tries: int) -> Finding:
    sets, events, binary = risks.sets, risks.sets.events, bool(np.isin(x, (0, 1)).all())
    step, x = 1.0 if binary else 2 * float(x.std()), x - x.mean()  # Two sds are to a number what 1 is to a level.
    (mean, variance), time = risks.moments(x), risks.progress[sets.at]
    # Time is centred where the column's information lies, so that an error in its coefficient adds nothing.
    middle = (sets.mass * time) @ variance / (sets.mass @ variance + 1e-300)
    information = np.sum(sets.mass[:, None] * (time[:, None] - middle) ** 2 * variance, axis=0) + 1e-300
    at, deaths = sets.reach[events] - 1, sets.by_time(sets.mass)[:, None]
    schoenfeld = x[events, None] - (sets.by_time(sets.mass[:, None] * mean) / deaths)[at]
    parts = (risks.progress[at, None] - middle) * schoenfeld
    score, seen = risks.weights[events] @ parts, risks.weights[events] @ parts**2
    p_value = normal_tails(float(studentise(score / np.sqrt(np.maximum(information, seen)))), tries)
    change = float(np.clip(2 / 3 * step * np.mean(score / information), -20, 20))
    details = {"column": name, "step": step, "binary": binary}
    return Finding("proportional hazards", math.exp(change), 1.0, p_value, abs(change) >= _LARGE, abs(change), details)


def drift_by_period(risks: Risks, x: Array) -> tuple[Array, Array, Array]:
    """In each fifth of the events: the mean time, how far x's coefficient there is from the fit's, and the error."""
    sets, x = risks.sets, x - x.mean()
    mean, variance = (each.mean(axis=1) for each in risks.moments(x))
    period = np.minimum(((risks.progress + 0.5) * PERIODS).astype(int), PERIODS - 1)
    observed = np.bincount(period[sets.reach[sets.events] - 1], (risks.weights * x)[sets.events], PERIODS)
    sums = (
        np.bincount(period[sets.at], sets.mass * each, PERIODS) for each in (1, sets.times[sets.at], mean, variance)
    )
    deaths, time, expected, information = (each[np.unique(period)] for each in sums)
    information = np.where(information > 0, information, np.nan)
    return time / deaths, (observed[np.unique(period)] - expected) / information, information**-0.5
