"""The Gaussian likelihood: loss = (y - eta)^2 / 2. A row of weight w has the variance sigma^2 / w."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.compiled import Given, Matrix, Vector, kernel
from bayesreg.compiled.special import normal_tail
from bayesreg.core.capabilities import Capability
from bayesreg.core.parameters import Parameter
from bayesreg.core.registry import FAMILIES
from bayesreg.families.base import Family
from bayesreg.families.declaration import Values, noise_level
from bayesreg.families.links import IDENTITY
from bayesreg.families.loss import RowLoss
from bayesreg.guards.arguments import Array


class SquaredLoss(RowLoss):
    def terms(self, eta: float, y: float) -> tuple[float, float, float]:
        return 0.5 * (y - eta) ** 2, y - eta, 1.0


@FAMILIES.register
@dataclass(frozen=True, repr=False)
class Gaussian(Family):
    """Measurements: identity link, and normal noise. ``sigma`` is as for ``Model``.

    Parameters
    ----------
    sigma : float or hyperprior, optional

    Examples
    --------
    >>> import bayesreg as br
    >>> X, y = [[0], [1], [2], [3], [4]], [1, 3, 5, 7, 9]
    >>> br.Model(X, y, br.Flat(), br.families.Gaussian(sigma=1.0)).map().predict([[3]]).round(1)
    array([7.])
    """

    sigma: Any = None

    name = "gaussian"
    latex_loss = r"\frac{1}{2} \sum_i (y_i - \eta_i)^2"
    link = IDENTITY
    loss = SquaredLoss
    offers = Family.offers | {Capability.QUADRATIC_LOSS}
    weights_are_copies = False
    error_name = "mean squared error"
    sklearn_estimator = "ElasticNet"

    @property
    def glmnet_options(self) -> tuple[str, ...]:
        return ()

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("sigma", self.sigma, in_sigma=1.0),)

    def completed_parameters(self, response_sd: float, mean_precision: float) -> tuple[Parameter, ...]:
        return (noise_level(self.parameters[0], response_sd, mean_precision),)

    def log_density(self, y: Any, eta: Any, parameters: Values, size: Any, xp: Any) -> Any:
        sd = parameters["sigma"] / size**0.5
        return (y - eta) ** 2 * (-0.5 / sd**2) - xp.log(sd * math.sqrt(2 * math.pi))

    def error(self, eta: Array, y: Array) -> Array:
        return (y - eta) ** 2

    def simulate(self, rng: np.random.Generator, eta: Array, parameters: Values, size: Any) -> Array:
        return eta + parameters["sigma"] / size**0.5 * rng.standard_normal(eta.shape)

    def symbolic_draw(self, eta: Any, parameters: Values, size: Any, shape: Any, xp: Any) -> Any:
        return xp.Normal.dist(eta, parameters["sigma"] / size**0.5, size=shape)

    def cdf(self, events: Array, eta: Array, parameters: Values, size: Array) -> Array:
        from scipy.special import ndtr

        return ndtr(self.normal_score(events, eta, parameters, size))

    def variance(self, eta: Array, parameters: Values) -> Array:
        return np.full(eta.shape, parameters["sigma"] ** 2)

    def normal_score(self, events: Array, eta: Array, parameters: Values, size: Array) -> Array:
        return (events / size - eta) * size**0.5 / parameters["sigma"]

    def predictive_quantiles(self, eta: Array, parameters: Array, size: Array, levels: Array) -> Array:
        from scipy.special import ndtri

        result, sigma = np.empty((eta.shape[1], levels.size)), np.array(parameters["sigma"], dtype=float)
        roots = np.sqrt(size)[:, None]  # Every row's sqrt(size) * y has the noise level sigma.
        scaled = np.multiply(eta.T, roots, order="C")
        _mixture_quantiles(scaled, 1 / sigma, np.mean(sigma**2), levels, ndtri(levels), result)
        return result / roots


@kernel
def _mixture_quantiles(eta: Matrix, inverse: Vector, noise: float, levels: Given, scores: Given, out: Matrix) -> None:
    """For each row, solves mean(Phi((q - eta) / sigma)) = level by Newton's method, inside a shrinking bracket."""
    count = inverse.size
    for i in range(eta.shape[0]):
        draws, first, second = eta[i], 0.0, 0.0
        for s in range(count):
            first += draws[s] - draws[0]
            second += (draws[s] - draws[0]) ** 2
        center, spread = draws[0] + first / count, math.sqrt(max(second / count - (first / count) ** 2, 0.0) + noise)
        for k, level in enumerate(levels):
            low, high = center - spread / math.sqrt(level), center + spread / math.sqrt(1 - level)
            quantile = center + spread * scores[k]
            for _ in range(100):
                at, below, slope = quantile, 0.0, 0.0
                for s in range(count):
                    z = (at - draws[s]) * inverse[s]
                    tail, density = normal_tail(z)
                    below += tail if z < 0.0 else 1.0 - tail
                    slope += density * inverse[s]
                miss = below / count - level
                low, high = at if miss < 0 else low, at if miss > 0 else high
                step = at - miss / max(slope / count, 1e-300)
                quantile = step if low <= step <= high else (low + high) / 2
                # Newton's next error is about the square of this one. A short step alone proves nothing, since
                # a few wild draws inflate the spread.
                if abs(miss) <= 5e-3 * min(level, 1 - level) and abs(quantile - at) <= 3e-3 * spread:
                    break
            out[i, k] = quantile
