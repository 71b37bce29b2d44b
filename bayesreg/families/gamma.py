"""The gamma likelihood with the log link: positive amounts of mean mu and variance mu^2 / shape.

loss = y / mu - 1 - log(y / mu), which is half the deviance. The dispersion is 1 / shape.
A row of weight w is like a mean of w amounts: its shape is w times as large.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.compiled import Vector, special
from bayesreg.core.hyperpriors import LogNormal
from bayesreg.core.parameters import Parameter
from bayesreg.core.registry import FAMILIES
from bayesreg.families.base import Family
from bayesreg.families.declaration import Values
from bayesreg.families.distribution import continuous_quantile
from bayesreg.families.links import LOG
from bayesreg.families.loss import Loss, RowLoss
from bayesreg.guards.arguments import Array
from bayesreg.responses import Amount


class GammaLoss(RowLoss):
    """Its ``y`` holds log(y)."""

    precisions: Vector  # A few that stand for the rows' own in the normaliser.
    counts: Vector  # The observations that each of those stands for.

    def terms(self, eta: float, y: float) -> tuple[float, float, float]:
        ratio = special.exp(y - eta)
        return ratio - 1.0 - (y - eta), ratio - 1.0, ratio

    def log_normaliser(self) -> float:
        return self.remainders()

    def remainders(self) -> float:
        """The sum of log Gamma(a) + a - a log(a) at a = shape * precision, less the power of sigma and a constant."""
        total = 0.0
        for k in range(self.counts.size):
            total += self.counts[k] * special.stirling_remainder(self.parameters[0] * self.precisions[k])
        return total


def _pooled(precisions: Array, counts: Array) -> tuple[Array, Array]:
    """A few precisions and counts that give the same normaliser, so that a step of the shape need not visit every row.

    A row's term is analytic in log(precision) within pi of the real line. So it equals its Chebyshev interpolant to
    within rounding, at a few dozen points, and its sum over the rows is a weighted sum over those points.
    """
    logs = np.log(precisions)
    middle, reach = (logs.max() + logs.min()) / 2, np.ptp(logs) / 2
    if reach < 1e-12:
        return np.exp([middle]), counts.sum(keepdims=True)
    points = math.ceil(32 / math.asinh(2.5 / reach)) + 1  # Each point divides the error by exp(asinh(pi / reach)).
    x, moments = (logs - middle) / reach, np.empty(points)
    polynomial, following = np.ones(x.size), x
    for degree in range(points):
        moments[degree] = counts @ polynomial * (2 if degree else 1) / points
        polynomial, following = following, 2 * x * following - polynomial
    nodes = np.polynomial.chebyshev.chebpts1(points)
    return np.exp(middle + reach * nodes), np.polynomial.chebyshev.chebval(nodes, moments)


@FAMILIES.register
@dataclass(frozen=True, repr=False)
class Gamma(Family):
    """Positive amounts, such as costs, whose spread grows with their mean: log link, and variance mu² / shape.

    Parameters
    ----------
    shape : float or hyperprior, optional
        One over the dispersion. By default it is learned, under ``LogNormal(1, 2.5)`` for a row of the mean weight.

    References
    ----------
    McCullagh and Nelder (1989). Generalized Linear Models, 2nd edition. Chapman and Hall.

    Examples
    --------
    >>> import bayesreg as br
    >>> X, y = [[0], [1], [2], [3], [4]], [0.5, 1, 2, 4, 8]
    >>> br.Model(X, y, br.Flat(), br.families.Gamma(shape=5)).map().predict([[3]]).round(1)
    array([4.])
    """

    shape: Any = None

    name = "gamma"
    link = LOG
    loss = GammaLoss
    response_type = Amount
    weights_are_copies = False
    sklearn_estimator = "GammaRegressor"

    @property
    def glmnet_options(self) -> tuple[str, ...]:
        return ('family = Gamma("log")',)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.completed_parameters(math.nan, 1.0)

    def completed_parameters(self, response_sd: float, mean_precision: float) -> tuple[Parameter, ...]:
        return (Parameter("shape", self.shape, LogNormal(1 - math.log(mean_precision), 2.5).law(), in_sigma=-0.5),)

    def compiled_loss(
        self, y: Array, weights: Array, parameters: Array, total_weight: float, constant: float, precision: Any = 1.0
    ) -> Loss:
        precisions, counts = np.ones(1), np.full(1, total_weight)
        if not math.isnan(total_weight) and np.any(precision != 1):  # Without a total, no normaliser is wanted.
            precisions, counts = _pooled(np.broadcast_to(precision, y.shape), weights / precision)
        return GammaLoss(np.log(y), weights, parameters, total_weight, constant, precisions, counts)

    def null_intercept(self, y: Array, shares: Array, offset: Array) -> float:
        """Exactly the log of the mean of y / exp(offset)."""
        logs = np.log(y) - offset
        return float(logs.max() + np.log(shares @ np.exp(logs - logs.max())))

    def log_density(self, y: Any, eta: Any, parameters: Values, size: Any, xp: Any) -> Any:
        shape, log_ratio = parameters["shape"] * size, xp.log(y) - eta
        return shape * (xp.log(shape) + log_ratio - xp.exp(log_ratio)) - xp.gammaln(shape) - xp.log(y)

    def error(self, eta: Array, y: Array) -> Array:
        log_ratio = np.log(y) - eta
        return 2 * (self.link.mean(log_ratio) - 1 - log_ratio)

    def cdf(self, events: Array, eta: Array, parameters: Values, size: Array) -> Array:
        from scipy.special import gammainc

        return gammainc(parameters["shape"] * size, parameters["shape"] * np.maximum(events, 0) * self.link.mean(-eta))

    def variance(self, eta: Array, parameters: Values) -> Array:
        return np.minimum(self.link.mean(eta), 1e150) ** 2 / parameters["shape"]

    def as_score(self, error: Array, variance: Array, mean: Array, z: Array, sigma: Any) -> tuple[Array, Array]:
        return error / mean, variance / mean**2

    def predictive_quantiles(self, eta: Array, parameters: Array, size: Array, levels: Array) -> Array:
        """Found in log(y), as a low quantile may be any number of decades below the mean."""
        from scipy.special import gammaincinv

        shape = parameters["shape"][:, None]

        def cdf(log_y: Array) -> Array:
            return self.cdf(size, eta - log_y, {"shape": shape}, size).mean(axis=0)

        typical, center = np.median(shape) * size, np.median(eta, axis=0)
        starts = np.log(np.maximum(gammaincinv(typical, levels[:, None]), 1e-300) / typical)
        spread = np.full(center.size, np.minimum(typical**-0.5, 1))
        logs = [
            continuous_quantile(cdf, center + start, spread, level) for start, level in zip(starts, levels, strict=True)
        ]
        return self.link.mean(np.column_stack(logs))

    def simulate(self, rng: np.random.Generator, eta: Array, parameters: Values, size: Any) -> Array:
        shape = np.broadcast_to(parameters["shape"] * size, eta.shape)
        noise = rng.standard_gamma(shape) / shape
        return np.maximum(self.link.mean(eta) * noise, np.finfo(float).tiny)

    def symbolic_draw(self, eta: Any, parameters: Values, size: Any, shape: Any, xp: Any) -> Any:
        return xp.Gamma.dist(parameters["shape"] * size, parameters["shape"] * size * xp.exp(-eta), size=shape)
