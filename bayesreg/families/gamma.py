"""The gamma likelihood with the log link: positive amounts of mean mu and variance mu^2 / shape.

loss = y / mu - 1 - log(y / mu), which is half the deviance. The dispersion is 1 / shape.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg import arguments
from bayesreg.arguments import Array
from bayesreg.compiled import special
from bayesreg.core.hyperpriors import LogNormal
from bayesreg.core.parameters import Parameter
from bayesreg.core.registry import FAMILIES
from bayesreg.families.base import Family, Values
from bayesreg.families.links import LOG
from bayesreg.families.loss import Loss, RowLoss
from bayesreg.families.quantiles import continuous_quantile
from bayesreg.front_end import option


class GammaLoss(RowLoss):
    """Its ``y`` holds log(y)."""

    def terms(self, eta: float, y: float) -> tuple[float, float, float]:
        ratio = special.exp(y - eta)
        return ratio - 1.0 - (y - eta), ratio - 1.0, ratio

    def log_normaliser(self) -> float:
        """log Gamma(shape) + shape - shape log(shape), without the power of sigma and a constant."""
        return self.total_weight * special.stirling_remainder(self.parameters[0])


@FAMILIES.register
@dataclass(frozen=True, repr=False)
class Gamma(Family):
    """Positive amounts, such as costs, whose spread grows with their mean: log link, and variance mu² / shape.

    Parameters
    ----------
    shape : float or hyperprior, optional
        One over the dispersion. By default it is learned, under ``LogNormal(1, 2.5)``.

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
    error_name = "deviance"
    link = LOG
    loss = GammaLoss

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("shape", self.shape, LogNormal(1, 2.5).law(), in_sigma=-0.5),)

    def compiled_loss(self, y: Array, weights: Array, parameters: Array, total_weight: float, constant: float) -> Loss:
        return GammaLoss(np.log(y), weights, parameters, total_weight, constant)

    def read_response(self, y: Any, rows: int, event: Any) -> tuple[Array, None]:
        amounts = super().read_response(y, rows, event)[0]
        rule = (
            f"{option('family', self.name)} needs a positive response. Fit whether it is zero with "
            f"{option('family', 'binomial')}, and the positive rows on their own"
        )
        arguments.require("y", amounts, amounts > 0, rule)
        return amounts, None

    def null_intercept(self, y: Array, shares: Array, offset: Array) -> float:
        """Exactly the log of the mean of y / exp(offset)."""
        logs = np.log(y) - offset
        return float(logs.max() + np.log(shares @ np.exp(logs - logs.max())))

    def log_density(self, y: Any, eta: Any, parameters: Values, size: Any, xp: Any) -> Any:
        shape, log_ratio = parameters["shape"], xp.log(y) - eta
        return shape * (xp.log(shape) + log_ratio - xp.exp(log_ratio)) - xp.gammaln(shape) - xp.log(y)

    def error(self, eta: Array, y: Array) -> Array:
        log_ratio = np.log(y) - eta
        return 2 * (self.mean(log_ratio) - 1 - log_ratio)

    def cdf(self, events: Array, eta: Array, parameters: Values, size: Array) -> Array:
        from scipy.special import gammainc

        return gammainc(parameters["shape"], parameters["shape"] * np.maximum(events, 0) * self.mean(-eta))

    def variance(self, mean: Array, parameters: Values) -> Array:
        return np.minimum(mean, 1e150) ** 2 / parameters["shape"]

    def as_score(self, error: Array, variance: Array, mean: Array, z: Array, sigma: Any) -> tuple[Array, Array]:
        return error / mean, variance / mean**2

    def predictive_quantiles(self, eta: Array, parameters: Array, size: Array, levels: Array) -> Array:
        """Found in log(y), as a low quantile may be any number of decades below the mean."""
        from scipy.special import gammaincinv

        shape = parameters["shape"][:, None]

        def cdf(log_y: Array) -> Array:
            return self.cdf(np.ones(1), eta - log_y, {"shape": shape}, size).mean(axis=0)

        typical, center = float(np.median(shape)), np.median(eta, axis=0)
        starts = np.log(np.maximum(gammaincinv(typical, levels), 1e-300) / typical)
        spread = np.full(center.size, min(typical**-0.5, 1))
        logs = [
            continuous_quantile(cdf, center + start, spread, level) for start, level in zip(starts, levels, strict=True)
        ]
        return self.mean(np.column_stack(logs))

    def simulate(self, rng: np.random.Generator, eta: Array, parameters: Values, size: Any) -> Array:
        noise = rng.standard_gamma(np.broadcast_to(parameters["shape"], eta.shape)) / parameters["shape"]
        return np.maximum(self.mean(eta) * noise, np.finfo(float).tiny)

    def symbolic_draw(self, eta: Any, parameters: Values, size: Any, shape: Any, xp: Any) -> Any:
        return xp.Gamma.dist(parameters["shape"], parameters["shape"] * xp.exp(-eta), size=shape)
