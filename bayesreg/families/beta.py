"""The beta likelihood with the logit link: shares of mean mu and variance mu (1 - mu) / (1 + precision).

With a = precision * mu and b = precision * (1 - mu), loss = log Gamma(a) + log Gamma(b) - a log y - b log(1 - y). It
is not convex, though its expectation is.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.compiled import Vector, special
from bayesreg.core import numeric
from bayesreg.core.capabilities import ROW_BY_ROW
from bayesreg.core.hyperpriors import LogNormal
from bayesreg.core.parameters import Parameter
from bayesreg.core.registry import FAMILIES
from bayesreg.families.base import Family
from bayesreg.families.declaration import Values
from bayesreg.families.links import LOGIT
from bayesreg.families.loss import IndexedLoss, Loss
from bayesreg.guards.arguments import Array
from bayesreg.responses import Share

_FURTHEST = 100.0  # Of eta, so that neither a nor b underflows.
_LARGEST_PRECISION = 1e18


class BetaLoss(IndexedLoss):
    """Its ``y`` holds log(y)."""

    others: Vector  # log(1 - y)

    def row_terms(self, eta: float, row: int) -> tuple[float, float, float]:
        """The curvature is its own expectation, Fisher's information."""
        precision, weight = min(self.parameters[0], _LARGEST_PRECISION), self.weights[row]
        odds = special.exp(min(max(eta, -_FURTHEST), _FURTHEST))
        share = 1.0 / (1.0 + odds)
        a, b, slope = precision * share * odds, precision * share, precision * share * (share * odds)
        of_a, of_b = special.log_gamma_terms(a), special.log_gamma_terms(b)
        loss = of_a[0] + of_b[0] - a * self.y[row] - b * self.others[row] + max(abs(eta) - _FURTHEST, 0.0)
        residual = slope * (self.y[row] - self.others[row] - of_a[1] + of_b[1])
        return weight * loss, weight * residual, weight * slope**2 * (of_a[2] + of_b[2])

    def log_normaliser(self) -> float:
        return -self.total_weight * math.lgamma(min(self.parameters[0], _LARGEST_PRECISION))


@FAMILIES.register
@dataclass(frozen=True, repr=False)
class Beta(Family):
    """Shares strictly between 0 and 1 that are no counts out of trials: logit link, and variance
    mu (1 - mu) / (1 + precision).

    Parameters
    ----------
    precision : float or hyperprior, optional
        ``betareg``'s phi. By default it is learned, under ``LogNormal(2, 2.5)``.

    References
    ----------
    Ferrari and Cribari-Neto (2004). Beta regression for modelling rates and proportions. Journal of Applied Statistics
    31, 799-815.

    Examples
    --------
    >>> import bayesreg as br
    >>> X, y = [[0], [1], [2], [3], [4]], [0.1, 0.3, 0.5, 0.7, 0.9]
    >>> br.Model(X, y, br.Flat(), br.families.Beta(precision=20)).map().predict([[2]]).round(2)
    array([0.5])
    """

    precision: Any = None

    name = "beta"
    link = LOGIT
    loss = BetaLoss
    loss_has_parameters = True
    offers = frozenset(ROW_BY_ROW)
    response_type = Share

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("precision", self.precision, LogNormal(2, 2.5).law()),)

    def compiled_loss(
        self, y: Array, weights: Array, parameters: Array, total_weight: float, constant: float, precision: Any = 1.0
    ) -> Loss:
        return BetaLoss(np.log(y), weights, parameters, total_weight, constant, np.log1p(-y))

    def _shapes(self, eta: Any, parameters: Values, xp: Any = numeric) -> tuple[Any, Any]:
        eta = xp.clip(eta, -_FURTHEST, _FURTHEST)
        return parameters["precision"] / (1 + xp.exp(-eta)), parameters["precision"] / (1 + xp.exp(eta))

    def excess_curvature(self, eta: Array, y: Array, parameters: Values, precision: Any) -> Array:
        """The information less the second derivative is the residual times 1 - 2 mu."""
        return self.evaluate(eta, y, np.ones(y.size), parameters)[1] * -np.tanh(eta / 2)

    def information(self, total_weight: float, mean: float) -> float:
        return total_weight * mean * (1 - mean) * (1 + self.held.get("precision", 10.0))

    def log_density(self, y: Any, eta: Any, parameters: Values, size: Any, xp: Any) -> Any:
        a, b = self._shapes(eta, parameters, xp)
        return xp.gammaln(a + b) - xp.gammaln(a) - xp.gammaln(b) + (a - 1) * xp.log(y) + (b - 1) * xp.log1p(-y)

    def cdf(self, events: Array, eta: Array, parameters: Values, size: Array) -> Array:
        return numeric.betainc(*self._shapes(eta, parameters), np.clip(events, 0, 1))

    def variance(self, eta: Array, parameters: Values) -> Array:
        return self.link.mean(eta) * self.link.mean(-eta) / (1 + parameters["precision"])

    def as_score(self, error: Array, variance: Array, mean: Array, z: Array, sigma: Any) -> tuple[Array, Array]:
        slope = mean * (1 - mean) / np.maximum(variance, 1e-300)
        return error * slope, np.maximum(variance * slope**2, 1e-12)

    def simulate(self, rng: np.random.Generator, eta: Array, parameters: Values, size: Any) -> Array:
        return np.clip(rng.beta(*self._shapes(eta, parameters)), 1e-300, np.nextafter(1, 0))

    def symbolic_draw(self, eta: Any, parameters: Values, size: Any, shape: Any, xp: Any) -> Any:
        return xp.Beta.dist(*self._shapes(eta, parameters, xp), size=shape)
