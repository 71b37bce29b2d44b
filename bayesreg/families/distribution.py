"""The distribution of a response given its linear predictors, in NumPy and in PyTensor."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bayesreg.core import numeric
from bayesreg.families.declaration import Declaration, Values
from bayesreg.families.links import IDENTITY
from bayesreg.guards.arguments import Array

_STEP = 1e-5  # In eta, for the slope of the mean.


class Serving(NamedTuple):
    """How a scorer gets the mean: by a link or another of the formulas in ``bayesreg.serving``."""

    formula: str
    constants: tuple[float | None, ...] = ()
    shift: float = 0.0  # Added to the intercept.


class Distribution(Declaration):
    """``size`` and ``parameters`` broadcast against eta, whose last axis runs over rows.

    Several predictors add a further axis to eta, as classes do to the mean, and its elements to a parameter with a
    size. A family that has no use for a method may leave it out.
    """

    def log_density(self, y: Any, eta: Any, parameters: Values, size: Any, xp: Any) -> Any:
        """Of one copy of a row, as in a ``Tally``. With the functions of ``xp``, it serves NumPy and PyTensor."""
        raise NotImplementedError

    def mean(self, eta: Array, parameters: Values) -> Array:
        return self.link.mean(self.leading(eta))

    def variance(self, eta: Array, parameters: Values) -> Array:
        """Of a response in one trial or unit of exposure, or at precision 1."""
        raise NotImplementedError

    def cdf(self, events: Array, eta: Array, parameters: Values, size: Array) -> Array:
        """The probability of at most so many ``events`` in ``size`` trials or units, or that size * y is no more."""
        raise NotImplementedError

    def simulate(self, rng: np.random.Generator, eta: Array, parameters: Values, size: Any) -> Array:
        """New responses, on the scale of y."""
        raise NotImplementedError

    def symbolic_draw(self, eta: Any, parameters: Values, size: Any, shape: Any, xp: Any) -> Any:
        """The same, from PyMC's distributions."""
        raise NotImplementedError

    # The rest follow from those. A family replaces one where it has a faster or more exact way.

    @property
    def atoms(self) -> tuple[float, float]:
        """The least and greatest response, where a continuous one piles up there. Otherwise they are infinite."""
        return -math.inf, math.inf

    @property
    def serving(self) -> Serving | None:
        """At the parameters that are held. None if no formula of a scorer gives the mean."""
        return Serving(self.link.name) if self.mean_follows_link else None

    @property
    def mean_follows_link(self) -> bool:
        """Whether the link alone gives the mean. Shortcuts that rest on the link must ask this first."""
        return type(self).mean is Distribution.mean and not self.further_predictors

    @property
    def mean_is_eta(self) -> bool:
        """If so, averaging over rows or draws commutes with predicting."""
        return self.link is IDENTITY and self.mean_follows_link

    def log_likelihood(self, eta: Array, y: Array, copies: Any, parameters: Values, precision: Any = 1.0) -> Array:
        """Each row's log likelihood times its copies. A proportion stands for single trials, in a fixed order."""
        return copies * self.log_density(y, eta, parameters, precision, numeric)

    def total_log_likelihood(
        self, eta: Any, y: Array, weights: Array, parameters: Values, xp: Any, precision: Any = 1.0
    ) -> Any:
        """Of one vector eta. A family that is no product over rows gives this in place of ``log_density``."""
        return xp.sum(weights / precision * self.log_density(y, eta, parameters, precision, xp))

    def mean_slopes(self, eta: Array, parameters: Values, shares: Array) -> Array:
        """The sum of shares * d mean / d eta for eta (rows, draws), as (draws, means, predictors)."""
        steps = _STEP * np.eye(len(self.predictors)) if self.eta_shape else [_STEP]
        changes = (self.mean(eta + step, parameters) - self.mean(eta - step, parameters) for step in steps)
        slopes = np.stack([np.tensordot(shares, change, 1) for change in changes], axis=-1) / (2 * _STEP)
        return slopes.reshape(len(slopes), -1, len(steps))

    def class_scores(self, eta: Array, parameters: Values) -> Array:
        """The log probability of each class, up to a constant in each row."""
        return np.log(np.maximum(self.mean(eta, parameters), 1e-300))

    def normal_score(self, events: Array, eta: Array, parameters: Values, size: Array) -> Array:
        """The standard normal quantile of ``cdf``."""
        return normal_quantile(self.cdf(events, eta, parameters, size))

    def as_score(self, error: Array, variance: Array, mean: Array, z: Array, sigma: Any) -> tuple[Array, Array]:
        """An error and its variance, rescaled to sigma^2 times a row's score. Under a canonical link it is that.

        The error is of the row's total. ``mean`` is that of y, and ``sigma`` the noise level of the total.
        """
        return error, variance

    def predictive_quantiles(self, eta: Array, parameters: Array, size: Array, levels: Array) -> Array:
        """Quantiles (rows, levels) of a new response, from draws of eta (draws, rows) and of the parameters."""
        parameters = parameters[:, None] if parameters.ndim == 1 else parameters
        size = np.broadcast_to(size, eta.shape[1])
        if not self.response.is_discrete:
            return np.column_stack([self._continuous_quantile(eta, parameters, size, level) for level in levels])
        mean, noise = size * self.mean(eta, parameters), size * self.variance(eta, parameters)

        def cdf(events: Array) -> Array:
            return self.cdf(events, eta, parameters, size).mean(axis=0)

        moments = mean.mean(axis=0), mean.var(axis=0) + noise.mean(axis=0)
        return np.column_stack([count_quantile(cdf, *moments, level) / size for level in levels])

    def _continuous_quantile(self, eta: Array, parameters: Array, size: Array, level: float) -> Array:
        """It is found on the scale of the link, as a low quantile may be any number of decades below the mean."""

        def cdf(y: Any) -> Array:
            return self.cdf(size * y, eta, parameters, size).mean(axis=0)

        (low, high), result = self.atoms, np.full(size.size, np.nan)
        if low > -math.inf:
            result[cdf(low) >= level] = low
        if high < math.inf:
            result[cdf(np.nextafter(high, low)) < level] = high
        inner = np.isnan(result)
        eta, size, parameters = (
            eta[:, inner],
            size[inner],
            parameters[:, inner] if parameters[0].size > 1 else parameters,
        )
        if inner.any():
            center, spread = np.median(self.leading(eta), axis=0), self.typical_spread(eta, parameters, size)
            result[inner] = self.link.mean(continuous_quantile(lambda x: cdf(self.link.mean(x)), center, spread, level))
        return result

    def typical_spread(self, eta: Array, parameters: Values, size: Array) -> Array:
        """About that of each row's response, on the scale of the link."""
        if self.link.gives_ratios:
            return np.full(size.size, 0.25)
        return np.sqrt(np.median(self.variance(eta, parameters), axis=0) / size)


def normal_quantile(probability: Array) -> Array:
    """Within +-8, as a probability cannot be told from 1 beyond that."""
    from scipy.special import ndtri

    return np.clip(ndtri(np.clip(probability, 0, 1)), -8, 8)


def count_quantile(cdf: Callable[[Array], Array], mean: Array, variance: Array, level: float) -> Array:
    """For a mixture over draws: the smallest count whose ``cdf`` reaches ``level``, per row, by bisection between
    Cantelli's bounds."""
    below = np.maximum(np.ceil(mean - np.sqrt(variance * (1 - level) / level)) - 2, -1)
    above = np.minimum(np.ceil(mean + np.sqrt(variance * level / (1 - level))), 2.0**52)
    while (undecided := above - below > 1).any():
        middle = np.where(undecided, np.floor((below + above) / 2), above)
        reached = cdf(middle) >= level
        below, above = np.where(reached | ~undecided, below, middle), np.where(reached, middle, above)
    return above


def continuous_quantile(cdf: Callable[[Array], Array], start: Array, spread: Array, level: float) -> Array:
    """Where ``cdf`` equals ``level``, per row. The bracket doubles until it holds that, as there may be no variance."""
    below, above, reach = start - spread, start + spread, spread
    while ((low := cdf(below) > level) | (high := cdf(above) < level)).any() and reach.max() < 1e300:
        reach = 2 * reach
        below, above = below - low * reach, above + high * reach
    # To a ten-thousandth of the spread, which is well within the Monte Carlo error of the draws.
    for _ in range(int(np.log2(np.max((above - below) / spread, initial=1))) + 14):
        reached = cdf(middle := (below + above) / 2) >= level
        below, above = np.where(reached, below, middle), np.where(reached, middle, above)
    return (below + above) / 2
