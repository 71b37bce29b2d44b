"""Survival curves and new survival times: S(t) = exp(-baseline(t) exp(eta))."""

from typing import Any

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.analysis.draws import interval_levels, sorted_quantiles
from bayesreg.core import numeric
from bayesreg.guards import arguments, limits
from bayesreg.guards.arguments import Array
from bayesreg.records.baseline import Baseline

_DEFAULT_TIMES, _MOST_MIXED = 100, 400
_MODERATE = 300  # The product of two exponentials of this size is finite.


def read_times(baseline: Baseline, times: Any, rows: int) -> Array:
    if times is None:
        some = np.unique(np.round(np.linspace(0, baseline.times.size - 1, _DEFAULT_TIMES))).astype(int)
        times = np.unique([0, *baseline.times[some], baseline.follow_up])
    if (times := np.atleast_1d(arguments.finite_array("times", times))).ndim != 1:
        raise ValueError(f"times has shape {times.shape}; give one list of times for all the rows")
    arguments.require("times", times, times >= 0, "a time must be zero or positive")
    limits.require_memory(24 * rows * times.size, f"{rows:,} curves at {times.size:,} times", "give fewer of either")
    if (times > baseline.follow_up + baseline.tolerance).any():
        warn(
            f"No row was followed beyond {baseline.follow_up:g}, so survival at {times.max():g} is unknown. The curves "
            "are held level from there, which makes them an upper bound.",
            ModelWarning,
        )
    return times


def survival_at(eta: Array, log_hazard: Array) -> Array:
    """The two broadcast against each other."""
    if max(np.abs(eta).max(initial=0), log_hazard.max(initial=0)) < _MODERATE:  # This needs fewer exps.
        return np.exp(-np.exp(eta) * np.exp(log_hazard))
    return np.exp(-numeric.exp(eta + log_hazard))


def curves_at(baseline: Baseline, eta: Array, times: Array, prob: float) -> Array:
    """The mean over draws of eta (draws, rows), and the ends of its interval: (3, rows, times)."""
    found, eta = np.empty((3, eta.shape[1], times.size)), np.ascontiguousarray(eta.T)
    # Each draw's typical eta moves to its hazard, so that the risks can be worked out once for all the times.
    typical = eta.mean(axis=0)
    risk = np.exp(eta - typical) if np.abs(eta - typical).max() < _MODERATE else None
    for start in range(0, times.size, _DEFAULT_TIMES):
        for k, log_hazard in enumerate(baseline.log_at(times[start : start + _DEFAULT_TIMES]).T, start):
            if risk is None:
                survival = survival_at(eta, log_hazard)
            else:
                survival = np.exp(-risk * np.exp(np.minimum(log_hazard + typical, _MODERATE + 10)))
            survival.sort(axis=1)
            found[0, :, k], found[1:, :, k] = survival.mean(axis=1), sorted_quantiles(survival, interval_levels(prob)).T
    return found


def simulate_times(baseline: Baseline, eta: Array, rng: np.random.Generator) -> Array:
    """For eta (draws, rows), with nothing censored. One that lies beyond the last event in training is infinite."""
    targets = np.log(rng.standard_exponential(eta.shape)) - eta
    return np.array([baseline.reaching(own, values) for own, values in zip(targets, baseline.draws, strict=True)])


def censor_as_observed(times: Array, y: Array, counts: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """The times and statuses that would have been recorded for new ``times`` (draws, rows) of the training rows.

    This is the conditional bootstrap of survival data. A censored row keeps its censoring time. Another's is drawn from
    the Kaplan-Meier estimate of the censoring times, given that it came no earlier than the row's event.
    """
    distinct, places = np.unique(y["time"], return_inverse=True)
    leaving, censored = (np.bincount(places, counts * each) for each in (1.0, 1 - y["status"]))
    at_risk = np.cumsum(leaving[::-1])[::-1] - leaving + censored  # Events at a time come before its censorings.
    share = np.minimum(censored / np.maximum(at_risk, 1e-300), 1 - 1e-12)
    hazard = np.append(0, -np.cumsum(np.log1p(-share)))
    status, events = np.empty(times.shape, dtype=np.int8), y["status"] == 1
    for draw, own in enumerate(times):
        reached = np.searchsorted(hazard, hazard[places] + rng.standard_exponential(places.size)) - 1
        ends = np.where(events, distinct[np.clip(reached, places, distinct.size - 1)], y["time"])
        status[draw] = own <= ends
        np.minimum(own, ends, out=own)
    return times, status


def time_quantiles(baseline: Baseline, eta: Array, levels: Array) -> Array:
    """(rows, levels) of a new survival time, under the mixture of the draws."""
    step = -(-len(eta) // _MOST_MIXED)
    mixtures = (survival_at(own[:, None], baseline.draws[::step]).mean(axis=0) for own in eta[::step].T)
    hazards = (np.maximum(-np.log(own + 1e-300), 1e-300) for own in mixtures)
    return np.array([baseline.reaching(np.log(-np.log1p(-levels)), np.log(own)) for own in hazards])
