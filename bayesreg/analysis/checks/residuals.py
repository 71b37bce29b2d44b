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
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bayesreg.analysis.checks.observations import SEED, Observations
from bayesreg.families import Family
from bayesreg.families.declaration import Values
from bayesreg.families.distribution import normal_quantile
from bayesreg.guards.arguments import Array

GROUPS = 5
_LARGEST_MEAN, _LEAST_VARIANCE = 1e30, 1e-12  # Of a count, so that no power of either overflows.


@dataclass(frozen=True, eq=False)
class Residuals:
    """The arrays with two axes are (draws, rows). For new rows, the predictive distribution is the only "draw"."""

    eta: Array
    z: Array
    slack: Array  # How much nearer to 0 the randomisation could have put z.
    mean: Array  # Of the events.
    error: Array  # The events less that, rescaled by the family to a score.
    variance: Array  # Of the error.
    zero: Array | None  # The probability of an exact 0, if that has one.
    studentised: Array  # (rows,)
    leverage: Array  # (rows,)
    shares: Array  # (rows,): the weights, which sum to 1.
    inflation: float  # Of a statistic's variance, by the error in the parameters that new rows share.

    @cached_property
    def count(self) -> float:
        """Kish's effective number of independent rows."""
        return 1 / float(self.shares @ self.shares) / self.inflation

    @cached_property
    def pearson(self) -> Array:
        """Squared Pearson residuals."""
        return self.error**2 / self.variance

    @cached_property
    def least_distance(self) -> Array:
        """Of each row's studentised residual from 0, however it had been randomised."""
        return np.abs(self.studentised) - self.slack.sum(axis=0) / len(self.slack)

    @cached_property
    def fifth(self) -> Array:
        """Of that draw's predictions, from 0 for the lowest. Equal predictions share one, so some may be empty."""
        edges = np.sort(self.eta, axis=1)[:, np.arange(1, GROUPS) * self.shares.size // GROUPS]
        return np.array([own.searchsorted(eta, "right") for own, eta in zip(edges, self.eta, strict=True)])

    @cached_property
    def cells(self) -> Array:
        """Each entry's place in a flattened array of shape (draws, GROUPS)."""
        return self.fifth + GROUPS * np.arange(len(self.eta))[:, None]

    def by_fifth(self, values: Array) -> Array:
        """Sums over the rows in each fifth, shape (draws, GROUPS). ``values`` may be the same for every draw."""
        values = values if values.ndim == 2 else values[None].repeat(len(self.eta), axis=0)
        return np.bincount(self.cells.ravel(), values.ravel(), len(values) * GROUPS).reshape(-1, GROUPS)


def left_over(variance: Array, draws: float) -> Array:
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


def normal_tails(z: float, tries: int = 1) -> float:
    """The two-sided p-value of the most extreme of so many standard normal statistics, by Bonferroni's bound."""
    return min(1.0, tries * math.erfc(abs(z) / math.sqrt(2)))


def fitted_residuals(family: Family, rows: Observations, eta: Array, draws: Array) -> Residuals:
    """Of the training rows, from a few draws of eta (draws, rows) and of the family's parameters (draws,)."""
    parameters: Values = draws[:, None]
    copies = rows.copies
    mean, response = _mean(family, eta, parameters), family.response
    error = rows.events - rows.size * mean
    variance = rows.size * _variance(family, eta, parameters)
    cdf = partial(family.cdf, eta=eta, parameters=parameters, size=rows.size)
    zero = cdf(0 * rows.events) if response.has_zeros else None
    variance = np.maximum(variance, _LEAST_VARIANCE) if response.is_discrete else variance
    if (ends := response.probability_range(rows.y, rows.events, cdf)) is not None:
        z, slack = _randomised(*ends)
    else:
        z, slack = family.normal_score(rows.events, eta, parameters, rows.size), np.zeros(mean.shape)
    center, leverage = mean_and_variance(z)
    # Where the divisor was held up, part of one draw's noise restores a variance of 1.
    divisor = left_over(leverage, len(z))
    noise = np.sqrt(np.abs(divisor - 1 + leverage) / np.maximum(leverage, 1e-9)) * (z[0] - center)
    studentised, leverage = (center + noise) / np.sqrt(divisor), np.minimum(leverage, 1)
    error, variance = family.as_score(error, variance, mean, z, family.sigma_at(parameters) * np.sqrt(rows.size))
    return Residuals(
        family.leading(eta),
        z,
        slack,
        rows.size * mean,
        error,
        variance,
        zero,
        studentised,
        leverage,
        copies / copies.sum(),
        1,
    )


def predictive_residuals(
    family: Family,
    rows: Observations,
    chunks: Iterable[tuple[slice, Array]],
    parameters: Array,
    fitted_rows: int,
) -> Residuals:
    """Of new rows under the posterior predictive distribution. ``chunks`` gives eta (draws, rows) for some at a time.

    They share the fit's errors, which multiplies the variance of an average of them by about 1 + new / fitted rows.
    """
    count, parameters = rows.events.size, parameters[:, None]
    center, mean, variance, below, upto, zero = np.zeros((6, 1, count))
    for part, eta in chunks:
        events, size, means = rows.events[part], rows.size[part], _mean(family, eta, parameters)
        center[0, part], mean[0, part] = family.leading(eta).mean(axis=0), size * means.mean(axis=0)
        variance[0, part] = size * _variance(family, eta, parameters).mean(axis=0) + size**2 * means.var(axis=0)
        cdf = partial(family.cdf, eta=eta, parameters=parameters, size=size)
        if family.response.has_zeros:
            zero[0, part] = cdf(0 * events).mean(axis=0)
        ends = family.response.probability_range(rows.y[part], events, cdf) or [cdf(events)]
        below[0, part], upto[0, part] = ends[0].mean(axis=0), ends[-1].mean(axis=0)
    z, slack = _randomised(below, upto)
    error, variance = rows.events - mean, np.maximum(variance, _LEAST_VARIANCE * family.response.is_discrete)
    # A mixture of so many draws has too thin a tail beyond the last few; there, go no further than Pearson's residual.
    limit = np.maximum(np.abs(error) / np.sqrt(variance), -normal_quantile(np.array(min(2 / parameters.size, 0.01))))
    z, slack = np.clip(z, -limit, limit), np.maximum(slack - np.maximum(np.abs(z) - limit, 0), 0)
    sigma = np.median(family.sigma_at(parameters)) * np.sqrt(rows.size)
    error, variance = family.as_score(error, variance, mean / rows.size, z, sigma)
    return Residuals(
        center, z, slack, mean, error, variance, zero if family.response.has_zeros else None, z[0], np.zeros(count),
        rows.copies / rows.copies.sum(), 1 + count / fitted_rows,
    )  # fmt: skip


def _mean(family: Family, eta: Array, parameters: Values) -> Array:
    mean = family.mean(eta, parameters)
    return np.minimum(mean, _LARGEST_MEAN) if family.response.is_discrete else mean


def _variance(family: Family, eta: Array, parameters: Values) -> Array:
    is_count = family.response.is_discrete and family.link.is_exponential
    return family.variance(np.minimum(eta, math.log(_LARGEST_MEAN)) if is_count else eta, parameters)


def _randomised(below: Array, upto: Array) -> tuple[Array, Array]:
    """Every draw gives a row the same place between F(y - 1) and F(y), so that only the parameters vary."""
    z = normal_quantile(below + np.random.default_rng(SEED).random(below.shape[1]) * (upto - below))
    return z, np.abs(z) - np.abs(normal_quantile(np.clip(0.5, below, upto)))
