"""Weibull survival times, as in survreg: log time = eta + scale * W, where P(W > z) = exp(-exp(z)).

With z = (log time - eta) / scale, loss = exp(z) - status * z, and each event adds log(scale) to the normaliser.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.compiled import Vector, special
from bayesreg.core import numeric
from bayesreg.core.hyperpriors import LogNormal
from bayesreg.core.parameters import Parameter
from bayesreg.core.registry import FAMILIES
from bayesreg.families.base import Family
from bayesreg.families.declaration import Values
from bayesreg.families.distribution import Serving
from bayesreg.families.links import LOG
from bayesreg.families.loss import IndexedLoss, Loss
from bayesreg.guards.arguments import Array
from bayesreg.responses import Lifetime


class WeibullLoss(IndexedLoss):
    """Its ``y`` holds log(time)."""

    status: Vector
    events: float

    def row_terms(self, eta: float, row: int) -> tuple[float, float, float]:
        shape, weight, status = 1.0 / self.parameters[0], self.weights[row], self.status[row]
        z = (self.y[row] - eta) * shape
        hazard = special.exp(z)
        return weight * (hazard - status * z), weight * shape * (hazard - status), weight * shape**2 * hazard

    def log_normaliser(self) -> float:
        return self.events * math.log(self.parameters[0])


@FAMILIES.register
@dataclass(frozen=True, repr=False)
class Weibull(Family):
    """Survival times, some of them censored, whose logarithm is linear in the columns. A positive effect is a longer
    time, and a prediction is the mean time.

    Parameters
    ----------
    scale : float or hyperprior, optional
        That of the log time, as in ``survreg``: one over the Weibull shape, and 1 for a constant hazard. By default it
        is learned, under ``LogNormal(0, 1)``.

    References
    ----------
    Kalbfleisch and Prentice (2002). The Statistical Analysis of Failure Time Data, 2nd edition. Wiley.

    Examples
    --------
    >>> import bayesreg as br
    >>> X, time, status = [[0], [1], [0], [1], [0], [1]], [9, 2, 7, 4, 3, 1], [0, 1, 1, 1, 1, 1]
    >>> br.Model(X, time, br.Flat(), br.families.Weibull(scale=1), status=status).map().predict([[0], [1]]).round(1)
    array([9.5, 2.3])
    """

    scale: Any = None

    name = "weibull"
    link = LOG
    loss = WeibullLoss
    loss_has_parameters = True
    response_type = Lifetime

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("scale", self.scale, LogNormal(0, 1).law()),)

    @property
    def serving(self) -> Serving:
        return Serving(self.link.name, shift=math.lgamma(1 + self.scale))

    def compiled_loss(
        self, y: Array, weights: Array, parameters: Array, total_weight: float, constant: float, precision: Any = 1.0
    ) -> Loss:
        status = np.array(y["status"])
        return WeibullLoss(np.log(y["time"]), weights, parameters, total_weight, constant, status, weights @ status)

    def escape_direction(self, y: Array) -> Array:
        return 1 - y["status"]

    def null_intercept(self, y: Array, shares: Array, offset: Array) -> float:
        """Exact at the scale that is held, or else at 1."""
        scale = self.held.get("scale", 1.0)
        z = (np.log(y["time"]) - offset) / scale
        return scale * float(z.max() + np.log(shares @ np.exp(z - z.max()) / (shares @ y["status"])))

    def information(self, total_weight: float, mean: float) -> float:
        return total_weight * mean

    def risk(self, eta: Array) -> Array:
        return -eta

    def log_density(self, y: Any, eta: Any, parameters: Values, size: Any, xp: Any) -> Any:
        z = (xp.log(y["time"]) - eta) / parameters["scale"]
        return y["status"] * (z - xp.log(parameters["scale"] * y["time"])) - xp.exp(z)

    def mean(self, eta: Array, parameters: Values) -> Array:
        return self.link.mean(eta + numeric.gammaln(1 + parameters["scale"]))

    def variance(self, eta: Array, parameters: Values) -> Array:
        gap = numeric.gammaln(1 + 2 * parameters["scale"]) - 2 * numeric.gammaln(1 + parameters["scale"])
        return np.minimum(self.mean(eta, parameters), 1e100) ** 2 * np.expm1(np.minimum(gap, 200))

    def cdf(self, events: Array, eta: Array, parameters: Values, size: Array) -> Array:
        return -np.expm1(-numeric.exp((np.log(np.maximum(events, 1e-300)) - eta) / parameters["scale"]))

    def as_score(self, error: Array, variance: Array, mean: Array, z: Array, sigma: Any) -> tuple[Array, Array]:
        """A censored row's error is unknown, so its quantile residual stands in for it."""
        return z, np.ones(z.shape)

    def simulate(self, rng: np.random.Generator, eta: Array, parameters: Values, size: Any) -> Array:
        """With nothing censored."""
        return np.maximum(self.link.mean(eta - parameters["scale"] * rng.gumbel(size=eta.shape)), 1e-300)

    def symbolic_draw(self, eta: Any, parameters: Values, size: Any, shape: Any, xp: Any) -> Any:
        return xp.exp(eta) * xp.Exponential.dist(1.0, size=shape) ** parameters["scale"]
