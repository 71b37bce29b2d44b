"""Predictions of rows that a fit did not see, and how good they are beside a prediction that uses no column."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesreg.analysis.selection.folds import deal_rows
from bayesreg.families import Family
from bayesreg.families.risk_sets import concordance
from bayesreg.guards.arguments import Array
from bayesreg.inputs.dataset import Dataset

FOLDS = 5
_TAIL = 0.025


class HeldOut(NamedTuple):
    """For each tested row. ``covered`` is 1 if its 95% interval holds y, and NaN if there is no interval.

    A row has ``copies``, and stands for ``stands_for`` rows if only a sample was tested. Its error counts by its
    ``precision``, as in the fit.
    """

    y: Array
    prediction: Array
    baseline: Array
    covered: Array
    copies: Array
    stands_for: Array
    precision: Array | float = 1.0

    @property
    def shares(self) -> Array:
        weights = self.copies * self.stands_for
        return weights / weights.sum()

    @property
    def error_shares(self) -> Array:
        weights = self.shares * self.precision
        return weights / weights.sum()

    def errors(self) -> tuple[float, float]:
        """Root mean squares, of the fit and of the baseline."""
        shares = self.error_shares
        fit, baseline = (float(np.sqrt(shares @ (self.y - own) ** 2)) for own in (self.prediction, self.baseline))
        return fit, baseline

    def hits(self) -> tuple[float, float]:
        """For two classes: how often the likelier is the right one, by the fit and by the baseline."""
        fit, baseline = (float(self.shares @ (self.y == (own > 0.5))) for own in (self.prediction, self.baseline))
        return fit, baseline

    def auc(self) -> float:
        return auc(self.prediction, self.shares * self.y, self.shares * (1 - self.y))

    def coverage(self) -> float:
        return float(self.shares @ self.covered)

    def gain_in_errors(self) -> float:
        """The fall in squared error from the baseline's, in standard errors."""
        gain = (self.y - self.baseline) ** 2 - (self.y - self.prediction) ** 2
        mean = self.error_shares @ gain
        variance = self.error_shares**2 / np.maximum(self.copies, 1) @ (gain - mean) ** 2
        return float(mean / np.sqrt(variance)) if variance > 0 else 0.0


class Ranking(NamedTuple):
    """For classes and survival times, which have no error to square: the share of choices that a fit gets ``right``,
    the ``baseline`` share without any column, and the standard error of their difference."""

    right: float
    baseline: float
    error: float

    @classmethod
    def of_classes(cls, tests: Sequence[tuple[Dataset, Array]], commonest: int) -> "Ranking":
        """From each fold's test rows and their linear predictors. The choice is a row's likeliest class."""
        y, weights = (np.concatenate([getattr(test, name) for test, _ in tests]) for name in ("y", "weights"))
        hits, guesses = y == np.concatenate([eta.argmax(axis=1) for _, eta in tests]), y == commonest
        shares, gain = weights / weights.sum(), 1.0 * hits - guesses
        return cls(shares @ hits, shares @ guesses, float(np.linalg.norm(shares * (gain - shares @ gain))))

    @classmethod
    def of_times(cls, tests: Sequence[tuple[Dataset, Array]]) -> "Ranking":
        """The choice is which of two rows in a fold has its event first, so the share is Harrell's concordance."""
        values = np.array([concordance(test.y, test.weights, test.family.risk(eta)[None])[0] for test, eta in tests])
        if np.isnan(values).all():
            raise ValueError("no two unseen rows can be compared")
        # By chance, the share of its pairs that an event gets right is uniform, with a variance of 1 / 12.
        events = sum(test.y["status"].sum() for test, _ in tests)
        return cls(float(np.nanmean(values)), 0.5, (12 * events) ** -0.5)


def sample_rows(y: Array, most: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """At most so many rows, and how many each stands for. Rare events, or rare non-events, get up to half of them."""
    rarer, commoner = sorted([np.flatnonzero(y == y.min()), np.flatnonzero(y > y.min())], key=len)
    few = min(rarer.size, most // 2)
    stands_for = np.zeros(y.size)
    for group, count in ((rarer, few), (commoner, min(commoner.size, most - few))):
        stands_for[rng.choice(group, count, replace=False)] = group.size / max(count, 1)
    return np.flatnonzero(stands_for), stands_for[stands_for > 0]


def held_out_folds(data: Dataset, rng: np.random.Generator, enough: float = math.inf) -> list[tuple[Array, Array]]:
    """The training and test rows of five folds, or of as many as test ``enough`` rows. So large data need one fit."""
    fold = deal_rows(data, FOLDS, rng)
    if data.family.classes:  # No fit could predict a class that it never saw, so a class's only row stays in training.
        fold[np.bincount(data.y.astype(int))[data.y.astype(int)] == 1] = -1
    count = math.ceil(FOLDS * min(enough / data.y.size, 1))
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]


def auc(score: Array, events: Array, others: Array) -> float:
    """P(an event scores above a non-event) + P(they tie) / 2, where each row holds these weights of each."""
    ranks = np.unique(score, return_inverse=True)[1]
    tied = np.bincount(ranks, others)
    return float(np.bincount(ranks, events) @ (np.cumsum(tied) - tied / 2) / (events.sum() * others.sum()))


def _slope(family: Family, eta: Array) -> Array:
    if not family.link.gives_ratios:
        return np.ones(eta.size)
    return (family.link.mean(eta + 1e-4) - family.link.mean(eta - 1e-4)) / 2e-4


def null_level(family: Family, y: Array, weights: Array, offset: Array) -> float:
    """The intercept of a fit with no column, by Newton's method with bounded steps."""
    level, y = family.null_intercept(y, weights / weights.sum(), offset), family.response.numbers(y)
    for _ in range(50):
        step = weights @ (y - family.link.mean(offset + level)) / max(weights @ _slope(family, offset + level), 1e-300)
        level += float(np.clip(step, -1, 1))
        if abs(step) < 1e-8:
            break
    return level


def null_left_out(family: Family, y: Array, weights: Array, offset: Array, removed: Array) -> Array:
    """That fit's prediction of each row without ``removed`` of its weight, by one Newton step: exact for a mean."""
    eta = offset + null_level(family, y, weights, offset)
    slope, y = _slope(family, eta), family.response.numbers(y)
    return family.link.mean(eta - removed * (y - family.link.mean(eta)) / (weights @ slope - removed * slope))


def predictive(
    family: Family, eta: Array, parameters: Array, shares: Array, y: Array, sizes: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Each row's mean response, and whether its central 95% interval holds y. ``eta``, ``shares``: (draws, rows)."""
    new, margin = family.simulate(rng, eta, parameters[:, None], sizes), 1e-6 / sizes * family.response.is_discrete
    y = family.response.numbers(y)
    below, above = (shares * (new < y - margin)).sum(axis=0), (shares * (new > y + margin)).sum(axis=0)
    response = family.mean(eta, parameters[:, None])
    mean = (shares * response).sum(axis=0)
    if family.link.is_exponential:  # As in predict: a rate whose mean lies beyond its own interval is given its median.
        wild = (shares * (response > mean)).sum(axis=0) < _TAIL
        mean[wild] = np.median(response[:, wild], axis=0)
    return mean, np.maximum(below, above) <= 1 - _TAIL
