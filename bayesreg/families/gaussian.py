"""The Gaussian likelihood: loss = (y - eta)^2 / 2."""

from typing import Any, NamedTuple

import numpy as np

from bayesreg import arguments
from bayesreg.arguments import Array
from bayesreg.compiled import with_methods
from bayesreg.families.base import Family, refuse_event
from bayesreg.front_end import option


@with_methods
class SquaredLoss(NamedTuple):
    quadratic: bool = True

    def terms(self, eta: float, y: float) -> tuple[float, float, float]:
        return 0.5 * (y - eta) ** 2, y - eta, 1.0


class Normal(Family):
    name = "gaussian"
    error_name = "mean squared error"
    row_loss = SquaredLoss()
    has_sigma = True

    def read_response(self, y: Any, rows: int, event: Any) -> tuple[Array, None]:
        refuse_event(self.name, event)
        try:
            return arguments.one_per_row("y", arguments.finite_array("y", y), rows), None
        except TypeError as error:
            raise TypeError(f"{error}. For two classes, use {option('family', 'binomial')}") from None

    def check_varies(self, y: Array) -> None:
        """A constant response has an optimum like any other."""

    def escape_direction(self, y: Array) -> Array:
        return np.zeros(y.size)

    def mean(self, eta: Array) -> Array:
        return eta

    def link(self, mean: float) -> float:
        return mean

    def predictor_sd(self, response_sd: float) -> float:
        return response_sd

    def log_likelihood(self, eta: Array, y: Array, weights: Array, sigma: Any) -> Array:
        return -weights * (0.5 * ((y - eta) / sigma) ** 2 + np.log(sigma * np.sqrt(2 * np.pi)))

    def error(self, eta: Array, y: Array) -> Array:
        return (y - eta) ** 2

    def information(self, total_weight: float, mean: float) -> float:
        return total_weight

    def simulate(self, rng: np.random.Generator, eta: Array, sigma: Any, trials: Any) -> Array:
        return eta + sigma * rng.standard_normal(eta.shape)

    def cdf(self, events: Array, eta: Array, sigma: Any, size: Array) -> Array:
        from scipy.special import ndtr

        return ndtr((events - eta) / sigma)

    def variance(self, mean: Array, sigma: Any) -> Array:
        return np.full(mean.shape, sigma**2)

    def normal_score(self, events: Array, eta: Array, sigma: Any, size: Array) -> Array:
        return (events - eta) / sigma

    def predictive_quantiles(self, eta: Array, sigma: Array, trials: Array, levels: Array) -> Array:
        """Solves mean(Phi((q - eta) / sigma)) = level by Newton's method, kept inside a shrinking bracket."""
        from scipy.special import ndtr, ndtri

        sigma = sigma[:, None]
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
