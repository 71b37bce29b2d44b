"""A Gaussian or Student-t response that is recorded as a bound whenever it lies beyond it (Tobin 1958).

The coefficients are those of the latent response, and the mean is that of the recorded one. As for the plain family,
the loss is sigma^2 times the negative log likelihood. As in survreg, a weight is a number of copies.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayesreg.core import numeric
from bayesreg.core.capabilities import Capability
from bayesreg.families.base import Family
from bayesreg.families.declaration import Values
from bayesreg.families.distribution import Serving
from bayesreg.families.gaussian import Gaussian
from bayesreg.families.loss import IndexedLoss, Loss
from bayesreg.families.modified import Modified
from bayesreg.families.noise import CensoredNormalNoise, CensoredStudentNoise, Noise, Triple
from bayesreg.guards.arguments import Array
from bayesreg.responses import WithinBounds

_LEAST_CURVATURE = 1e-3
_MARGIN = 0.05  # A t variable has a moment only if its df are above the moment's order.


class _ScaledLoss(IndexedLoss, Noise):
    """Sigma is the first parameter."""

    def row_terms(self, eta: float, row: int) -> Triple:
        sigma, weight = self.parameters[0], self.weights[row]
        loss, slope, bend = self.noise((self.y[row] - eta) * (1.0 / sigma), row)
        return weight * sigma**2 * loss, weight * sigma * slope, weight * (bend if bend >= 0.0 else _LEAST_CURVATURE)

    def log_normaliser(self) -> float:
        """A censored row has a probability, and so lacks the 1 / sigma of a density."""
        return self.exact * self.exact_normaliser() - (self.total_weight - self.exact) * math.log(self.parameters[0])


class TobitLoss(_ScaledLoss, CensoredNormalNoise):
    pass


class StudentTobitLoss(_ScaledLoss, CensoredStudentNoise):
    pass


@dataclass(frozen=True, repr=False)
class Censored(Modified):
    low: float
    high: float

    response_type: ClassVar[Any] = WithinBounds
    weights_are_copies, weights_are_precisions, loss_has_parameters = True, False, True

    @property
    def offers(self) -> frozenset[Capability]:  # type: ignore[override]
        return self.base.offers - {Capability.QUADRATIC_LOSS}

    @property
    def modifiers(self) -> dict[str, Any]:
        return {"censor": tuple(bound if math.isfinite(bound) else None for bound in self.atoms)}

    @property
    def atoms(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def is_normal(self) -> bool:
        return isinstance(self.base, Gaussian)

    @property
    def serving(self) -> Serving | None:
        return Serving("censored", (*self.modifiers["censor"], *self.held.values())) if self.is_normal else None

    def sides(self, y: Array) -> Array:
        return 1.0 * (y >= self.high) - (y <= self.low)

    escape_direction = sides

    def compiled_loss(
        self, y: Array, weights: Array, parameters: Array, total_weight: float, constant: float, precision: Any = 1.0
    ) -> Loss:
        sides, loss = self.sides(y), TobitLoss if self.is_normal else StudentTobitLoss
        return loss(y, weights, parameters, total_weight, constant, sides, float(weights @ (sides == 0)))

    def convex_stand_in(self) -> Family:
        return self if self.is_normal else self.base.convex_stand_in()

    def log_density(self, y: Any, eta: Any, parameters: Values, size: Any, xp: Any) -> Any:
        side = xp.where(y >= self.high, 1.0, xp.where(y <= self.low, -1.0, 0.0))
        beyond = xp.where(side * side > 0, side * (y - eta) / parameters["sigma"], 1.0)
        if self.is_normal:
            log_tail = xp.log_ndtr(-beyond)
        else:  # The derivative in x is infinite at x = 1, so z is kept off 0.
            df, square = parameters["df"], xp.maximum(beyond**2, 1e-12)
            tail = xp.betainc(df / 2, 0.5, df / (df + square)) / 2
            log_tail = xp.log(xp.maximum(xp.where(beyond > 0, tail, 1 - tail), 1e-300))
        return xp.where(side * side > 0, log_tail, self.base.log_density(y, eta, parameters, 1.0, xp))

    def cdf(self, events: Array, eta: Array, parameters: Values, size: Array) -> Array:
        latent = self.base.cdf(events, eta, parameters, size)
        return np.where(events < self.low, 0.0, np.where(events < self.high, latent, 1.0))

    def _moments(self, eta: Array, parameters: Values, order: int) -> list[Array]:
        """E[Z] and, at order 2, E[Z^2], where Z is held between the bounds. Let r = 1 / df, which is 0 for a normal.

        Below a, the integral of z f(z) is -g(a), with g(z) = (1 + r z^2) f(z) / (1 - r), and that of z^2 f(z) is
        (F(a) - (1 - r) a g(a)) / (1 - 2 r). The upper bound is a lower bound of -Z.
        """
        unit = {"sigma": 1.0} | ({} if self.is_normal else {"df": np.maximum(parameters["df"], order + _MARGIN)})
        r = 0.0 if self.is_normal else 1 / unit["df"]
        moments = [np.zeros(eta.shape), np.zeros(eta.shape) + 1 / (1 - 2 * r * (order - 1))]
        for sign, bound in ((1, self.low), (-1, self.high)):
            if math.isfinite(bound):
                a = sign * (bound - eta) / parameters["sigma"]
                below = self.base.cdf(a, 0.0, unit, 1.0)  # type: ignore[arg-type]
                g = (1 + r * a**2) * np.exp(self.base.log_density(a, 0.0, unit, 1.0, numeric)) / (1 - r)
                moments[0] += sign * (a * below + g)
                if order == 2:
                    moments[1] += a**2 * below - (below - (1 - r) * a * g) / (1 - 2 * r)
        return moments

    def mean(self, eta: Array, parameters: Values) -> Array:
        return np.clip(eta + parameters["sigma"] * self._moments(eta, parameters, 1)[0], self.low, self.high)

    def variance(self, eta: Array, parameters: Values) -> Array:
        first, second = self._moments(eta, parameters, 2)
        return parameters["sigma"] ** 2 * np.maximum(second - first**2, 1e-12)

    def as_score(self, error: Array, variance: Array, mean: Array, z: Array, sigma: Any) -> tuple[Array, Array]:
        """A censored row's error is unknown, so its quantile residual stands in for it."""
        return sigma * z, np.broadcast_to(sigma**2, z.shape)

    def predictive_quantiles(self, eta: Array, parameters: Array, size: Array, levels: Array) -> Array:
        return np.clip(self.base.predictive_quantiles(eta, parameters, size, levels), self.low, self.high)

    def simulate(self, rng: np.random.Generator, eta: Array, parameters: Values, size: Any) -> Array:
        return np.clip(self.base.simulate(rng, eta, parameters, size), self.low, self.high)

    def symbolic_draw(self, eta: Any, parameters: Values, size: Any, shape: Any, xp: Any) -> Any:
        return xp.clip(self.base.symbolic_draw(eta, parameters, size, shape, xp), self.low, self.high)
