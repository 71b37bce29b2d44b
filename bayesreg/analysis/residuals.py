"""Randomised quantile residuals (Dunn and Smyth 1996), free of the optimism of a fit to its own rows.

A residual is z = Phi^-1(u), with u = F(y) for a measurement and u uniform between F(y - 1) and F(y) for a count.
If the model is right, a posterior draw is as good as the truth: the residuals of the training rows under it are
independent standard normals, independent of its predictions too, however many columns there are (Johnson 2007).

One draw hides as much of a misfit as it adds noise, so a statistic T is averaged over several and studentised. As
var(T) = 1 = var(mean over draws) + variance over draws, the mean is divided by sqrt(1 - variance over draws). For one
row of a Gaussian model that variance is its leverage, and the result is its standardised leave-one-out residual.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bayesreg.analysis.observations import Observations
from bayesreg.arguments import Array
from bayesreg.families import Family
from bayesreg.families.base import normal_quantile

GROUPS = 5
_LARGEST_MEAN = 1e30  # So that no power of it overflows.
_LEAST_VARIANCE = 1e-12  # Of a count.


class Residuals(NamedTuple):
    """The arrays with two axes are (draws, rows). For new rows, the predictive distribution is the only "draw"."""

    eta: Array
    fifth: Array  # Of that draw's predictions, from 0 for the lowest.
    z: Array
    slack: Array  # How much nearer to 0 the randomisation could have put z.
    error: Array  # Events, less their mean.
    variance: Array  # Of the events.
    zero: Array | None  # The probability of no events, if they are counted.
    studentised: Array  # (rows,)
    leverage: Array  # (rows,)
    shares: Array  # (rows,): the weights, which sum to 1.
    inflation: float  # Of a statistic's variance, by the error in the parameters that new rows share.

    @property
    def count(self) -> float:
        """Kish's effective number of independent rows."""
        return 1 / float(self.shares @ self.shares) / self.inflation

    def by_fifth(self, values: Array) -> Array:
        """Sums over the rows in each fifth, shape (draws, GROUPS)."""
        draws = len(self.fifth)
        cells = self.fifth + GROUPS * np.arange(draws)[:, None]
        return np.bincount(cells.ravel(), values.ravel(), draws * GROUPS).reshape(draws, GROUPS)


def left_over(variance: Array, draws: int) -> Array:
    """1 - variance over draws, but no less than four Monte Carlo errors of that, lest noise be magnified."""
    return np.maximum(1 - variance, np.minimum(variance * (4 * math.sqrt(2 / draws)), 1))


def mean_and_variance(values: Array) -> tuple[Array, Array]:
    """Over the first axis. On small arrays NumPy's own take several times as long."""
    mean = values.sum(axis=0) / len(values)
    return mean, np.square(values - mean).sum(axis=0) / len(values)


def studentise(statistic: Array) -> Array:
    """One standard normal statistic from its values under each draw, along the first axis."""
    mean, variance = mean_and_variance(statistic)
    return mean / np.sqrt(left_over(variance, len(statistic)))


def fitted_residuals(
    family: Family, rows: Observations, eta: Array, sigma: Array, sigma_is_learned: bool, rng: np.random.Generator
) -> Residuals:
    """Of the training rows, from a few draws of eta (draws, rows) and of sigma (draws,)."""
    sigma, copies, zero = sigma[:, None], rows.copies, None
    mean = np.minimum(family.mean(eta), _LARGEST_MEAN)
    error = rows.events - rows.size * mean
    if family.has_sigma and (precision := _precisions(error / sigma, copies, sigma_is_learned)) is not None:
        sigma, copies = sigma / np.sqrt(precision), np.ones(copies.size)
    variance = rows.size * family.variance(mean, sigma)
    if family.is_discrete:
        events, variance = np.round(rows.events), np.maximum(variance, _LEAST_VARIANCE)
        below, upto, zero = (family.cdf(count, eta, sigma, rows.size) for count in (events - 1, events, 0 * events))
        z, slack = _randomised(below, upto, rng)
    else:
        z, slack = family.normal_score(rows.events, eta, sigma, rows.size), np.zeros(eta.shape)
    center, leverage = mean_and_variance(z)
    # Where the divisor was held up, part of one draw's noise restores a variance of 1.
    divisor = left_over(leverage, len(z))
    noise = np.sqrt(np.abs(divisor - 1 + leverage) / np.maximum(leverage, 1e-9)) * (z[0] - center)
    studentised, leverage = (center + noise) / np.sqrt(divisor), np.minimum(leverage, 1)
    return Residuals(
        eta, _fifths(eta), z, slack, error, variance, zero, studentised, leverage, copies / copies.sum(), 1
    )


def predictive_residuals(
    family: Family,
    rows: Observations,
    chunks: Iterable[tuple[slice, Array]],
    sigma: Array,
    fitted_rows: int,
    rng: np.random.Generator,
) -> Residuals:
    """Of new rows under the posterior predictive distribution. ``chunks`` gives eta (draws, rows) for some at a time.

    They share the fit's errors, which multiplies the variance of an average of them by about 1 + new / fitted rows.
    """
    count, sigma = rows.events.size, sigma[:, None]
    center, mean, variance, below, upto, zero = np.zeros((6, 1, count))
    for part, eta in chunks:
        events, size, means = rows.events[part], rows.size[part], np.minimum(family.mean(eta), _LARGEST_MEAN)
        center[0, part], mean[0, part] = eta.mean(axis=0), size * means.mean(axis=0)
        variance[0, part] = size * family.variance(means, sigma).mean(axis=0) + size**2 * means.var(axis=0)
        if family.is_discrete:
            events = np.round(events)
            below[0, part] = family.cdf(events - 1, eta, sigma, size).mean(axis=0)
            zero[0, part] = family.cdf(0 * events, eta, sigma, size).mean(axis=0)
        upto[0, part] = family.cdf(events, eta, sigma, size).mean(axis=0)
    z, slack = _randomised(below if family.is_discrete else upto, upto, rng)
    return Residuals(
        center, _fifths(center), z, slack, rows.events - mean,
        np.maximum(variance, _LEAST_VARIANCE * family.is_discrete), zero if family.is_discrete else None, z[0],
        np.zeros(count), rows.copies / rows.copies.sum(), 1 + count / fitted_rows,
    )  # fmt: skip


def _randomised(below: Array, upto: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Every draw gives a row the same place between F(y - 1) and F(y), so that only the parameters vary."""
    z = normal_quantile(below + rng.random(below.shape[1]) * (upto - below))
    return z, np.abs(z) - np.abs(normal_quantile(np.clip(0.5, below, upto)))


def _fifths(eta: Array) -> Array:
    """Equal predictions share a fifth, so some may be empty."""
    edges = np.sort(eta, axis=1)[:, np.arange(1, GROUPS) * eta.shape[1] // GROUPS]
    return (eta >= edges.T[:, :, None]).sum(axis=0)


def _precisions(scaled: Array, weights: Array, sigma_is_learned: bool) -> Array | None:
    """The weights as each row's precision over 1 / sigma^2, if that explains the errors better than copies do."""
    if weights.min() == 1 == weights.max():
        return None
    precision, squares = weights / weights.mean() if sigma_is_learned else weights, np.mean(scaled**2, axis=0)
    # Twice the gain in Gaussian log likelihood.
    return precision if np.sum(np.log(precision) - (precision - 1) * squares) > 0 else None
