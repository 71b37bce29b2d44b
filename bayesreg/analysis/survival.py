"""Survival curves and new survival times: S(t) = exp(-baseline(t) exp(eta))."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg import arguments, limits
from bayesreg.alerts import ModelWarning, warn
from bayesreg.analysis.draws import interval_levels, sorted_quantiles
from bayesreg.arguments import Array
from bayesreg.core import numeric
from bayesreg.records import Baseline, Record

_DEFAULT_TIMES, _MOST_MIXED = 100, 400


@dataclass(frozen=True, eq=False)
class SurvivalRecord(Record):
    """``Survival`` describes the fields."""

    times: Array
    curves: Array
    lower: Array | None
    upper: Array | None
    prob: float


def read_times(baseline: Baseline, times: Any, rows: int) -> Array:
    if times is None:
        some = np.unique(np.round(np.linspace(0, baseline.times.size - 1, _DEFAULT_TIMES))).astype(int)
        times = np.unique([0, *baseline.times[some], baseline.follow_up])
    if (times := np.atleast_1d(arguments.finite_array("times", times))).ndim != 1:
        raise ValueError(f"times has shape {times.shape}; give one list of times for all the rows")
    arguments.require("times", times, times >= 0, "a time must be zero or positive")
    limits.require_memory(24 * rows * times.size, f"{rows:,} curves at {times.size:,} times", "give fewer of either")
    if (times > baseline.follow_up).any():
        warn(
            f"No row was followed beyond {baseline.follow_up:g}, so survival at {times.max():g} is unknown. The curves "
            "are held level from there, which makes them an upper bound.",
            ModelWarning,
        )
    return times


def curves_at(baseline: Baseline, eta: Array, times: Array, prob: float) -> Array:
    """The mean over draws of eta (draws, rows), and the ends of its interval: (3, rows, times)."""
    found, risk = np.empty((3, eta.shape[1], times.size)), numeric.exp(np.ascontiguousarray(eta.T))
    for start in range(0, times.size, _DEFAULT_TIMES):
        for k, hazard in enumerate(baseline.at(times[start : start + _DEFAULT_TIMES]).T, start):
            survival = np.exp(-risk * hazard)
            survival.sort(axis=1)
            found[0, :, k], found[1:, :, k] = survival.mean(axis=1), sorted_quantiles(survival, interval_levels(prob)).T
    return found


def simulate_times(baseline: Baseline, eta: Array, rng: np.random.Generator) -> Array:
    """For eta (draws, rows), with nothing censored. One that lies beyond the last event in training is infinite."""
    levels = rng.standard_exponential(eta.shape) * numeric.exp(-eta)
    return np.array([baseline.reaching(own, values) for own, values in zip(levels, baseline.draws, strict=True)])


def time_quantiles(baseline: Baseline, eta: Array, levels: Array) -> Array:
    """(rows, levels) of a new survival time, under the mixture of the draws."""
    step = -(-len(eta) // _MOST_MIXED)
    mixtures = (np.exp(-risk[:, None] * baseline.draws[::step]).mean(axis=0) for risk in numeric.exp(eta[::step].T))
    return np.array([baseline.reaching(-np.log1p(-levels), -np.log(own + 1e-300)) for own in mixtures])
