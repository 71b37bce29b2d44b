"""Survival curves and new survival times: S(t) = exp(-baseline(t) exp(eta))."""

from typing import Any, NamedTuple

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.analysis.draws import interval_levels, sorted_quantiles
from bayesreg.core import numeric
from bayesreg.families import Family
from bayesreg.guards import arguments, limits
from bayesreg.guards.arguments import Array
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.roles import labels_at_prediction
from bayesreg.messages import front_end
from bayesreg.messages.labels import listing
from bayesreg.records.baseline import MOST_STRATA, Baseline, Baselines
from bayesreg.records.draws import FlatDraws
from bayesreg.records.training import Training
from bayesreg.responses.survival import read_strata

_DEFAULT_TIMES, _MOST_MIXED = 100, 400
_MODERATE = 300  # The product of two exponentials of this size is finite.


class Hazards(NamedTuple):
    """The baseline of each of some rows, by its place among the ``baselines``; and their times of entry."""

    baselines: Baselines
    places: Array
    entry: Array | None = None

    @classmethod
    def of_new_rows(cls, baselines: Baselines, training: Training, X: Any, rows: int, strata: Any = None) -> "Hazards":
        if not baselines.each:
            raise ValueError(
                f"the model has over {MOST_STRATA} strata, so their baseline hazards are not estimated; use predict "
                f"for "
                "relative hazards, or give the groups a random effect in place of strata"
            )
        if not baselines.strata:
            if strata is not None:
                raise ValueError("strata= was given, but the model has none; leave it out")
            return cls(baselines, np.zeros(rows, dtype=int))
        if (strata := training.role_columns.get("strata") if strata is None else strata) is None:
            raise ValueError(
                "each stratum has its own baseline hazard, and the model's were an array; give survival() the rows' "
                "strata=, or fit with the name of a column"
            )
        codes, labels = read_strata(labels_at_prediction(X, "strata", strata), rows)
        for k in (k for k, label in enumerate(labels) if label not in baselines.strata):
            raise ValueError(
                f"{front_end.row(np.argmax(codes == k))} is in the stratum {labels[k]!r}, which no training row is, so "
                f"it has no baseline hazard; the strata are {listing(baselines.strata, 10)}"
            )
        return cls(baselines, np.array([baselines.strata.index(label) for label in labels], dtype=int)[codes])

    @classmethod
    def of_training_rows(cls, baselines: Baselines, training: Training, data: Dataset) -> "Hazards":
        strata = np.array(data.strata)[data.y["strata"].astype(int)] if data.strata else None
        if strata is not None:  # A stratum whose rows all have weight 0 was not fitted, and any other will do for it.
            strata = np.where(np.isin(strata, baselines.strata), strata, next(iter(baselines.strata), ""))
        entry = data.y["entry"] if "entry" in (data.y.dtype.names or ()) else None
        return cls.of_new_rows(baselines, training, None, data.y.size, strata)._replace(entry=entry)

    def simulate(self, rows: slice, eta: Array, rng: np.random.Generator) -> Array:
        """Times for eta (draws, rows), with nothing censored. One beyond the last event in training is infinite."""
        targets = np.log(rng.standard_exponential(eta.shape)) - eta
        for baseline, own in self.baselines.among(self.places[rows]):
            some = targets[:, own]
            some = some if self.entry is None else np.logaddexp(some, baseline.log_at(self.entry[rows][own]))
            targets[:, own] = [baseline.reaching(*pair) for pair in zip(some, baseline.draws, strict=True)]
        return targets

    def quantiles(self, rows: slice, eta: Array, levels: Array) -> Array:
        found = np.empty((eta.shape[1], levels.size))
        for baseline, own in self.baselines.among(self.places[rows]):
            found[own] = _time_quantiles(baseline, eta[:, own], levels)
        return found

    def curves(self, rows: slice, eta: Array, times: Array, prob: float) -> Array:
        found = np.empty((3, eta.shape[1], times.size))
        for baseline, own in self.baselines.among(self.places[rows]):
            found[:, own] = _curves_at(baseline, eta[:, own], times, prob)
        return found

    def read_times(self, times: Any) -> Array:
        used = [baseline for baseline, _ in self.baselines.among(self.places)] or self.baselines.each
        shortest = min(used, key=lambda baseline: baseline.follow_up)
        if times is None:
            events = np.unique(np.concatenate([baseline.times for baseline in used]))
            events = events[events <= shortest.follow_up]
            some = np.unique(np.round(np.linspace(0, events.size - 1, _DEFAULT_TIMES))).astype(int)
            times = np.unique([0, *events[some], shortest.follow_up])
        times = checked_times(times, self.places.size)
        if (times > shortest.follow_up + shortest.tolerance).any():
            warn(
                f"No row{' of some stratum' * bool(self.baselines.strata)} was followed beyond {shortest.follow_up:g}, "
                f"so survival at {times.max():g} is unknown. The curves are held level from there, which makes them an "
                "upper bound.",
                ModelWarning,
            )
        return times


def checked_times(times: Any, rows: int) -> Array:
    if (times := np.atleast_1d(arguments.finite_array("times", times))).ndim != 1:
        raise ValueError(f"times has shape {times.shape}; give one list of times for all the rows")
    arguments.require("times", times, times >= 0, "a time must be zero or positive")
    limits.require_memory(24 * rows * times.size, f"{rows:,} curves at {times.size:,} times", "give fewer of either")
    return times


def curves_of_family(family: Family, eta: Array, parameters: Array, times: Array, prob: float) -> Array:
    """As ``Hazards.curves``, where the family gives the distribution of the times."""
    found = np.empty((3, eta.shape[1], times.size))
    for k, time in enumerate(times):
        survival = np.sort(1 - family.cdf(time, eta.T, parameters, np.ones(1)), axis=1)
        found[0, :, k], found[1:, :, k] = survival.mean(axis=1), sorted_quantiles(survival, interval_levels(prob)).T
    return found


def usual_times(family: Family, draws: FlatDraws, X: Any, offset: Array) -> Array:
    """From 0 to where a typical row of these has 5% left."""
    center = draws.mean()
    eta = np.median(center.predictors(X, offset), axis=1, keepdims=True)
    return np.linspace(
        0, family.predictive_quantiles(eta, center.parameters, np.ones(1), np.array([0.95]))[0, 0], _DEFAULT_TIMES
    )


def survival_at(eta: Array, log_hazard: Array) -> Array:
    """The two broadcast against each other."""
    if max(np.abs(eta).max(initial=0), log_hazard.max(initial=0)) < _MODERATE:  # This needs fewer exps.
        return np.exp(-np.exp(eta) * np.exp(log_hazard))
    return np.exp(-numeric.exp(eta + log_hazard))


def _curves_at(baseline: Baseline, eta: Array, times: Array, prob: float) -> Array:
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


def _time_quantiles(baseline: Baseline, eta: Array, levels: Array) -> Array:
    """(rows, levels) of a new survival time, under the mixture of the draws."""
    step = -(-len(eta) // _MOST_MIXED)
    mixtures = (survival_at(own[:, None], baseline.draws[::step]).mean(axis=0) for own in eta[::step].T)
    hazards = (np.maximum(-np.log(own + 1e-300), 1e-300) for own in mixtures)
    return np.array([baseline.reaching(np.log(-np.log1p(-levels)), np.log(own)) for own in hazards])
