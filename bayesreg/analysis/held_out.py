"""Predictions of rows that a fit did not see, and how good they are beside a prediction that uses no column."""

from typing import NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.families import Family
from bayesreg.families.links import IDENTITY, LOG

_TAIL = 0.025


class HeldOut(NamedTuple):
    """For each tested row. ``covered`` is 1 if its 95% interval holds y, and NaN if there is no interval.

    A row has ``copies``, and stands for ``stands_for`` rows if only a sample was tested.
    """

    y: Array
    prediction: Array
    baseline: Array
    covered: Array
    copies: Array
    stands_for: Array

    @property
    def shares(self) -> Array:
        weights = self.copies * self.stands_for
        return weights / weights.sum()

    def errors(self) -> tuple[float, float]:
        """Root mean squares, of the fit and of the baseline."""
        fit, baseline = (float(np.sqrt(self.shares @ (self.y - own) ** 2)) for own in (self.prediction, self.baseline))
        return fit, baseline

    def hits(self) -> tuple[float, float]:
        """For two classes: how often the likelier is the right one, by the fit and by the baseline."""
        fit, baseline = (float(self.shares @ (self.y == (own > 0.5))) for own in (self.prediction, self.baseline))
        return fit, baseline

    def auc(self) -> float:
        """P(an event is given a higher probability than a non-event), with ties as halves."""
        place = np.unique(self.prediction, return_inverse=True)[1]
        events, others = (np.bincount(place, self.shares * own) for own in (self.y, 1 - self.y))
        return float(events @ (np.cumsum(others) - others / 2) / (events.sum() * others.sum()))

    def coverage(self) -> float:
        return float(self.shares @ self.covered)

    def gain_in_errors(self) -> float:
        """The fall in squared error from the baseline's, in standard errors."""
        gain = (self.y - self.baseline) ** 2 - (self.y - self.prediction) ** 2
        mean = self.shares @ gain
        variance = self.shares**2 / np.maximum(self.copies, 1) @ (gain - mean) ** 2
        return float(mean / np.sqrt(variance)) if variance > 0 else 0.0


def sample_rows(y: Array, most: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """At most so many rows, and how many each stands for. Rare events, or rare non-events, get up to half of them."""
    rarer, commoner = sorted([np.flatnonzero(y == y.min()), np.flatnonzero(y > y.min())], key=len)
    few = min(rarer.size, most // 2)
    stands_for = np.zeros(y.size)
    for group, count in ((rarer, few), (commoner, min(commoner.size, most - few))):
        stands_for[rng.choice(group, count, replace=False)] = group.size / max(count, 1)
    return np.flatnonzero(stands_for), stands_for[stands_for > 0]


def deal(y: Array, folds: int, rng: np.random.Generator) -> Array:
    """Each row's fold. Rows at the least y are dealt apart from the rest, so that every fold trains on both kinds."""
    order = rng.permutation(y.size)
    order = order[np.argsort(y[order] > y.min(), kind="stable")]
    return np.argsort(order) % folds


def _slope(family: Family, eta: Array) -> Array:
    if family.link is IDENTITY:
        return np.ones(eta.size)
    return (family.mean(eta + 1e-4) - family.mean(eta - 1e-4)) / 2e-4


def null_level(family: Family, y: Array, weights: Array, offset: Array) -> float:
    """The intercept of a fit with no column, by Newton's method with bounded steps."""
    level = family.null_intercept(y, weights / weights.sum(), offset)
    for _ in range(50):
        step = weights @ (y - family.mean(offset + level)) / max(weights @ _slope(family, offset + level), 1e-300)
        level += float(np.clip(step, -1, 1))
        if abs(step) < 1e-8:
            break
    return level


def null_left_out(family: Family, y: Array, weights: Array, offset: Array, removed: Array) -> Array:
    """That fit's prediction of each row without ``removed`` of its weight, by one Newton step: exact for a mean."""
    eta = offset + null_level(family, y, weights, offset)
    slope = _slope(family, eta)
    return family.mean(eta - removed * (y - family.mean(eta)) / (weights @ slope - removed * slope))


def predictive(
    family: Family, eta: Array, parameters: Array, shares: Array, y: Array, trials: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Each row's mean response, and whether its central 95% interval holds y. ``eta``, ``shares``: (draws, rows)."""
    new, margin = family.simulate(rng, eta, parameters[:, None], trials), 1e-6 / trials * family.is_discrete
    below, above = (shares * (new < y - margin)).sum(axis=0), (shares * (new > y + margin)).sum(axis=0)
    response = family.mean(eta)
    mean = (shares * response).sum(axis=0)
    if family.link is LOG:  # As in predict: a rate whose mean lies beyond its own interval is given its median.
        wild = (shares * (response > mean)).sum(axis=0) < _TAIL
        mean[wild] = np.median(response[:, wild], axis=0)
    return mean, np.maximum(below, above) <= 1 - _TAIL
