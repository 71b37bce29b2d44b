"""The negative binomial likelihood with the log link: counts of mean mu and variance mu + mu^2 / shape.

loss = (y + shape) log(1 + mu / shape) - y eta. As the shape grows that tends to the Poisson's, and the normaliser to 0.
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
from bayesreg.families.links import LOG
from bayesreg.families.loss import Loss, RowLoss
from bayesreg.families.poisson import Poisson
from bayesreg.guards.arguments import Array
from bayesreg.responses import Count

_NEARLY_POISSON = 1e5  # From this shape, a difference of log gamma functions would lose more than Stirling's series.


class NegativeBinomialLoss(RowLoss):
    counts: Vector  # The distinct values of y,
    frequencies: Vector  # and the weight of each.

    def terms(self, eta: float, y: float) -> tuple[float, float, float]:
        shape, mean = self.parameters[0], special.exp(min(eta, 500.0))
        ratio = mean / shape
        kept = 1.0 / (1.0 + ratio)
        loss = (y + shape) * (special.log1p(ratio) + max(eta - 500.0, 0.0)) - y * eta
        return loss, (y - mean) * kept, (y + shape) * (ratio * kept) * kept

    def log_normaliser(self) -> float:
        """Minus the sum of log(Gamma(y + shape) / (Gamma(shape) shape^y))."""
        shape = self.parameters[0]
        total, remainder = 0.0, special.stirling_remainder(shape)
        for k in range(self.counts.size):
            y = self.counts[k]
            rising = (y + shape - 0.5) * math.log1p(y / shape) - y + special.stirling_remainder(y + shape) - remainder
            total -= self.frequencies[k] * rising
        return total


@FAMILIES.register
@dataclass(frozen=True, repr=False)
class NegativeBinomial(Family):
    """Counts that vary more than a Poisson's: log link, and variance mu + mu² / shape.

    Parameters
    ----------
    shape : float or hyperprior, optional
        R's ``theta``. By default it is learned, under ``LogNormal(1, 2.5)``.

    References
    ----------
    Lawless (1987). Negative binomial and mixed Poisson regression. Canadian Journal of Statistics 15, 209-225.

    Examples
    --------
    >>> import bayesreg as br
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 5, 1, 20, 9]
    >>> br.Model(X, y, br.Flat(), br.families.NegativeBinomial(shape=2)).map().predict([[3]]).round(1)
    array([9.9])
    """

    shape: Any = None

    name, aliases = "negative_binomial", ("negbin", "nb")
    link = LOG
    loss = NegativeBinomialLoss
    loss_has_parameters = True
    response_type = Count

    @property
    def glmnet_options(self) -> tuple[str, ...]:
        return (f"family = negative.binomial({self.shape:.4g})",) if isinstance(self.shape, float) else ()

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("shape", self.shape, LogNormal(1, 2.5).law()),)

    def compiled_loss(
        self, y: Array, weights: Array, parameters: Array, total_weight: float, constant: float, precision: Any = 1.0
    ) -> Loss:
        counts, places = np.unique(y, return_inverse=True)
        return NegativeBinomialLoss(
            y, weights, parameters, total_weight, constant, counts, np.bincount(places, weights).astype(float)
        )

    escape_direction, null_intercept = Poisson.escape_direction, Poisson.null_intercept

    def information(self, total_weight: float, mean: float) -> float:
        return total_weight * mean / (1 + mean / (self.shape if isinstance(self.shape, float) else 1.0)) or 0.5

    def log_density(self, y: Any, eta: Any, parameters: Values, size: Any, xp: Any) -> Any:
        shape = parameters["shape"]
        exact = xp.gammaln(y + shape) - xp.gammaln(shape) - y * xp.log(shape)
        series = (y + shape - 0.5) * xp.log1p(y / shape) - y - y / (12 * shape * (y + shape))
        rising = xp.where(shape < _NEARLY_POISSON, exact, series)
        return rising - xp.gammaln(y + 1) + y * eta - (y + shape) * xp.softplus(eta - xp.log(shape))

    def error(self, eta: Array, y: Array) -> Array:
        """The deviance, at a shape that is held."""
        from scipy.special import xlogy

        gap = np.log1p(y / self.shape) - np.logaddexp(0, eta - np.log(self.shape))
        return 2 * (xlogy(y, y) - y * eta - (y + self.shape) * gap)

    def cdf(self, events: Array, eta: Array, parameters: Values, size: Array) -> Array:
        from scipy.special import betainc, pdtr

        shape, mean, counts = parameters["shape"], self.link.mean(eta), np.maximum(events, 0)
        below = betainc(shape, counts + 1, 1 / (1 + mean / shape))
        if np.any(poisson := mean < 1e-8 * shape):  # There the last argument has rounded towards 1.
            below = np.where(poisson, pdtr(counts, mean), below)
        return np.where(events < 0, 0.0, below)

    def variance(self, eta: Array, parameters: Values) -> Array:
        mean = self.link.mean(eta)
        return mean * (1 + np.minimum(mean, 1e100) / parameters["shape"])

    def as_score(self, error: Array, variance: Array, mean: Array, z: Array, sigma: Any) -> tuple[Array, Array]:
        return error * (mean / variance), np.maximum(mean**2 / variance, 1e-12)

    def simulate(self, rng: np.random.Generator, eta: Array, parameters: Values, size: Any) -> Array:
        """A Poisson whose rate is gamma distributed."""
        frailty = rng.standard_gamma(np.broadcast_to(parameters["shape"], eta.shape)) / parameters["shape"]
        return Poisson().simulate(rng, eta + np.log(np.maximum(frailty, 1e-300)), parameters, 1.0)

    def symbolic_draw(self, eta: Any, parameters: Values, size: Any, shape: Any, xp: Any) -> Any:
        return xp.NegativeBinomial.dist(mu=xp.exp(eta), alpha=parameters["shape"], size=shape).astype("float64")
