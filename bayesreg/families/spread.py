"""A Gaussian or Student-t response, censored or not, whose log sigma is a second linear predictor.

With z = (y - eta) / sigma and L the noise's loss, an exact row has the loss L(z) + log sigma, which is not convex.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.compiled import Vector, special
from bayesreg.core import numeric
from bayesreg.core.parameters import Parameter
from bayesreg.families.censored import Censored
from bayesreg.families.declaration import Predictor, Values
from bayesreg.families.distribution import Serving
from bayesreg.families.gaussian import Gaussian
from bayesreg.families.loss import Loss
from bayesreg.families.modified import TwoPredictors
from bayesreg.families.noise import CensoredNormalNoise, CensoredStudentNoise, Noise, NormalNoise, StudentNoise
from bayesreg.families.pair_loss import PairRows, Terms
from bayesreg.guards.arguments import Array
from bayesreg.messages.front_end import option

_WIDEST = 150.0  # Of log sigma, so that no square overflows.


class _SpreadLoss(PairRows, Noise):
    roots: Vector  # Of the precisions.

    def unit(self, second: float, row: int) -> float:
        return 1.0 / self.narrowness(second, row)

    def narrowness(self, second: float, row: int) -> float:
        return self.roots[row] * special.exp(min(max(-second, -_WIDEST), _WIDEST))

    def pair_terms(self, first: float, second: float, row: int) -> Terms:
        inverse, exact = self.narrowness(second, row), 1.0 - abs(self.sides[row])
        z = (self.y[row] - first) * inverse
        loss, slope, bend = self.noise(z, row)
        cross = bend * z + slope
        return loss + exact * second, slope * inverse, slope * z - exact, bend * inverse**2, cross * inverse, cross * z

    def log_normaliser(self) -> float:
        return self.exact * self.exact_normaliser()


class NormalSpreadLoss(_SpreadLoss, NormalNoise):
    pass


class StudentSpreadLoss(_SpreadLoss, StudentNoise):
    pass


class TobitSpreadLoss(_SpreadLoss, CensoredNormalNoise):
    pass


class StudentTobitSpreadLoss(_SpreadLoss, CensoredStudentNoise):
    pass


@dataclass(frozen=True, repr=False)
class VaryingSpread(TwoPredictors):
    formula: str

    @property
    def response_type(self) -> Any:  # type: ignore[override]
        return self.base.response_type

    @property
    def loss_has_parameters(self) -> bool:  # type: ignore[override]
        return bool(self.parameters)

    @property
    def modifiers(self) -> dict[str, Any]:
        return self.base.modifiers | {"sigma": self.formula}

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        return Predictor(), Predictor("sigma", self.formula, typical_sd=0.5, needs_residuals=True)

    @property
    def atoms(self) -> tuple[float, float]:
        return self.base.atoms

    @property
    def serving(self) -> Serving | None:
        return self.base.serving

    def completed_parameters(self, response_sd: float, mean_precision: float) -> tuple[Parameter, ...]:
        """The base's sigma is dropped, so it needs no scale, which a single further row would lack."""
        return super().completed_parameters(response_sd or 1.0, mean_precision)

    def restated(self, rows: tuple[Parameter, ...]) -> tuple[Parameter, ...]:
        return rows[1:]

    def check_varies(self, y: Array) -> None:
        if not np.ptp(y):
            raise ValueError(f"y is constant, so it has no spread for {option('sigma', self.formula)} to describe")
        super().check_varies(y)

    def compiled_loss(
        self, y: Array, weights: Array, parameters: Array, total_weight: float, constant: float, precision: Any = 1.0
    ) -> Loss:
        is_normal, copies = isinstance(self.plain, Gaussian), weights / np.resize(precision, weights.size)
        loss: Any = NormalSpreadLoss if is_normal else StudentSpreadLoss
        sides = np.zeros(y.size)
        if isinstance(self.base, Censored):
            loss, sides = TobitSpreadLoss if is_normal else StudentTobitSpreadLoss, self.base.sides(y)
        return loss(
            y, copies, parameters, total_weight, constant, sides=sides, exact=float(copies[: y.size] @ (sides == 0)),
            coupling=np.empty(weights.size), roots=np.sqrt(np.resize(precision, y.size)),
        )  # fmt: skip

    def further_intercepts(self, spread: float, mean_precision: float) -> list[float]:
        return [math.log((spread or 1.0) * math.sqrt(mean_precision))]

    def _split(self, eta: Any, parameters: Values, xp: Any = numeric) -> tuple[Any, dict[str, Any]]:
        """The base's eta and parameters."""
        own = {row.name: parameters[row.name] for row in self.parameters}
        return eta[..., 0], own | {"sigma": xp.exp(xp.clip(eta[..., 1], -_WIDEST, _WIDEST))}

    def log_density(self, y: Any, eta: Any, parameters: Values, size: Any, xp: Any) -> Any:
        return self.base.log_density(y, *self._split(eta, parameters, xp), size, xp)

    def mean(self, eta: Array, parameters: Values) -> Array:
        return self.base.mean(*self._split(eta, parameters))

    def variance(self, eta: Array, parameters: Values) -> Array:
        return self.base.variance(*self._split(eta, parameters))

    def cdf(self, events: Array, eta: Array, parameters: Values, size: Array) -> Array:
        return self.base.cdf(events, *self._split(eta, parameters), size)

    def normal_score(self, events: Array, eta: Array, parameters: Values, size: Array) -> Array:
        return self.base.normal_score(events, *self._split(eta, parameters), size)

    def typical_spread(self, eta: Array, parameters: Values, size: Array) -> Array:
        return np.exp(np.median(eta[..., 1], axis=0)) / np.sqrt(size)

    def as_score(self, error: Array, variance: Array, mean: Array, z: Array, sigma: Any) -> tuple[Array, Array]:
        """Each row is measured in its own sigma."""
        return z, np.ones(z.shape)

    def simulate(self, rng: np.random.Generator, eta: Array, parameters: Values, size: Any) -> Array:
        return self.base.simulate(rng, *self._split(eta, parameters), size)

    def symbolic_draw(self, eta: Any, parameters: Values, size: Any, shape: Any, xp: Any) -> Any:
        return self.base.symbolic_draw(*self._split(eta, parameters, xp), size, shape, xp)
