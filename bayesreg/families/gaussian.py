"""The Gaussian likelihood: loss = (y - eta)^2 / 2."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.arguments import Array
from bayesreg.core.capabilities import Capability
from bayesreg.core.parameters import Parameter
from bayesreg.core.registry import FAMILIES
from bayesreg.families.base import Family, Values
from bayesreg.families.links import IDENTITY
from bayesreg.families.loss import RowLoss
from bayesreg.families.noise import noise_level


class SquaredLoss(RowLoss):
    def terms(self, eta: float, y: float) -> tuple[float, float, float]:
        return 0.5 * (y - eta) ** 2, y - eta, 1.0


@FAMILIES.register
@dataclass(frozen=True)
class Gaussian(Family):
    """Measurements: identity link, and normal noise. ``sigma`` is as for ``Model``."""

    sigma: Any = None

    name = "gaussian"
    link = IDENTITY
    loss = SquaredLoss
    offers = Family.offers | {Capability.QUADRATIC_LOSS}

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("sigma", self.sigma, in_sigma=1.0),)

    def completed_parameters(self, response_sd: float) -> tuple[Parameter, ...]:
        return (noise_level(self.parameters[0], response_sd),)

    def log_density(self, y: Any, eta: Any, parameters: Values, size: Any, xp: Any) -> Any:
        return -0.5 * ((y - eta) / parameters["sigma"]) ** 2 - xp.log(parameters["sigma"] * math.sqrt(2 * math.pi))

    def simulate(self, rng: np.random.Generator, eta: Array, parameters: Values, size: Any) -> Array:
        return eta + parameters["sigma"] * rng.standard_normal(eta.shape)

    def symbolic_draw(self, eta: Any, parameters: Values, size: Any, shape: Any, xp: Any) -> Any:
        return xp.Normal.dist(eta, parameters["sigma"], size=shape)

    def cdf(self, events: Array, eta: Array, parameters: Values, size: Array) -> Array:
        from scipy.special import ndtr

        return ndtr(self.normal_score(events, eta, parameters, size))

    def variance(self, mean: Array, parameters: Values) -> Array:
        return np.full(mean.shape, parameters["sigma"] ** 2)

    def normal_score(self, events: Array, eta: Array, parameters: Values, size: Array) -> Array:
        return (events - eta) / parameters["sigma"]

    def predictive_quantiles(self, eta: Array, parameters: Array, size: Array, levels: Array) -> Array:
        """Solves mean(Phi((q - eta) / sigma)) = level by Newton's method, kept inside a shrinking bracket."""
        from scipy.special import ndtr, ndtri

        sigma = parameters["sigma"][:, None]
        center, spread = eta.mean(axis=0), np.sqrt(eta.var(axis=0) + np.mean(sigma**2))
        result = np.empty((eta.shape[1], levels.size))
        for column, level in enumerate(levels):
            low, high = center - spread / np.sqrt(level), center + spread / np.sqrt(1 - level)
            quantile, rows = center + spread * ndtri(level), np.arange(center.size)
            for _ in range(100):
                at = quantile[rows]
                z = (at - eta[:, rows]) / sigma
                miss = ndtr(z).mean(axis=0) - level
                density = np.maximum((np.exp(-0.5 * z**2) / sigma).mean(axis=0) / np.sqrt(2 * np.pi), 1e-300)
                low[rows], high[rows] = np.where(miss < 0, at, low[rows]), np.where(miss > 0, at, high[rows])
                step = at - miss / density
                inside = (low[rows] <= step) & (step <= high[rows])
                quantile[rows] = np.where(inside, step, (low[rows] + high[rows]) / 2)
                # Newton's next error is about the square of this one. A short step alone proves nothing, since
                # a few wild draws inflate the spread.
                far = np.abs(miss) > 5e-3 * min(level, 1 - level)
                if not (rows := rows[far | (np.abs(quantile[rows] - at) > 3e-3 * spread[rows])]).size:
                    break
            result[:, column] = quantile
        return result
