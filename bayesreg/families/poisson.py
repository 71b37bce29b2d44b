"""The Poisson likelihood with the log link: loss = exp(eta) - y eta, for a count or a rate y."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.compiled.special import exp
from bayesreg.core.registry import FAMILIES
from bayesreg.families.base import Family
from bayesreg.families.declaration import Values
from bayesreg.families.distribution import count_quantile
from bayesreg.families.links import LOG
from bayesreg.families.loss import RowLoss
from bayesreg.guards.arguments import Array
from bayesreg.responses import CountOrRate

_LARGEST_COUNT = 2.0**52  # Floats hold every whole number up to here.
_MOST_SUMMED = 400  # Up to this count, adding probabilities is cheaper than a few incomplete gamma functions.


class PoissonLoss(RowLoss):
    def terms(self, eta: float, y: float) -> tuple[float, float, float]:
        rate = exp(eta)
        return rate - y * eta, y - rate, rate


@FAMILIES.register
@dataclass(frozen=True)
class Poisson(Family):
    """Counts or rates: log link, and variance mu.

    References
    ----------
    McCullagh and Nelder (1989). Generalized Linear Models, 2nd edition. Chapman and Hall.

    Examples
    --------
    >>> import bayesreg as br
    >>> X, y = [[0], [1], [2], [3], [4]], [1, 2, 4, 8, 16]
    >>> br.Model(X, y, br.Flat(), br.families.Poisson()).map().predict([[3]]).round(1)
    array([8.])
    """

    name = "poisson"
    latex_loss = r"\sum_i (e^{\eta_i} - y_i \eta_i)"
    link = LOG
    loss = PoissonLoss
    response_type = CountOrRate
    error_aliases = ("poisson_deviance", "mean_poisson_deviance")
    sklearn_estimator = "PoissonRegressor"

    @property
    def glmnet_options(self) -> tuple[str, ...]:
        return ()

    def escape_direction(self: Family, y: Array) -> Array:
        return -(y == 0).astype(float)

    def null_intercept(self: Family, y: Array, shares: Array, offset: Array) -> float:
        """Exactly log(sum y / sum exp(offset)), with the largest offset taken out so that nothing overflows."""
        largest = float(offset.max())
        return math.log(shares @ y) - largest - math.log(shares @ np.exp(offset - largest))

    def log_density(self, y: Any, eta: Any, parameters: Values, size: Any, xp: Any) -> Any:
        return size * (y * (eta + xp.log(size)) - xp.exp(eta)) - xp.gammaln(size * y + 1)

    def error(self, eta: Array, y: Array) -> Array:
        from scipy.special import xlogy

        return 2 * (xlogy(y, y) - y * eta - y + self.link.mean(eta))

    def information(self, total_weight: float, mean: float) -> float:
        return total_weight * mean or 0.5  # With no events, as if there were half of one.

    def simulate(self, rng: np.random.Generator, eta: Array, parameters: Values, size: Any) -> Array:
        # A wide prior draws means that NumPy refuses; their noise is below 1e-7 of them.
        mean = self.link.mean(eta + np.log(size))
        return np.where(mean < _LARGEST_COUNT, rng.poisson(np.minimum(mean, _LARGEST_COUNT)), mean) / size

    def symbolic_draw(self, eta: Any, parameters: Values, size: Any, shape: Any, xp: Any) -> Any:
        return xp.Poisson.dist(size * xp.exp(eta), size=shape) / size

    def cdf(self, events: Array, eta: Array, parameters: Values, size: Array) -> Array:
        from scipy.special import pdtr

        return np.where(events < 0, 0.0, pdtr(np.maximum(events, 0), self.link.mean(eta + np.log(size))))

    def variance(self, eta: Array, parameters: Values) -> Array:
        return self.link.mean(eta)

    def predictive_quantiles(self, eta: Array, parameters: Array, size: Array, levels: Array) -> Array:
        rate = self.link.mean(eta)
        counts = _summed_quantiles(np.ascontiguousarray(rate.T), levels)
        large = np.isnan(counts).any(axis=1)
        if large.any():
            counts[large] = _bisected_quantiles(rate[:, large], levels)
        return counts


def _summed_quantiles(rate: Array, levels: Array) -> Array:
    """For rates (rows, draws), by adding up P(k) = P(k - 1) rate / k. NaN where the counts are too large for that."""
    counts = np.full((len(rate), levels.size), np.nan)
    rows = np.flatnonzero(rate.mean(axis=1) < _MOST_SUMMED)
    rate = rate[rows]
    mass, cdf = np.exp(-rate), np.zeros(rows.size)  # A mass that underflows has none to speak of below the limit.
    for count in range(_MOST_SUMMED):
        cdf += mass.mean(axis=1)
        counts[rows] = np.fmin(counts[rows], np.where(cdf[:, None] >= levels, count, np.nan))
        unfinished = cdf < levels.max()
        if not unfinished.any():
            break
        if unfinished.mean() < 0.7:
            rows, rate, mass, cdf = rows[unfinished], rate[unfinished], mass[unfinished], cdf[unfinished]
        mass *= rate
        mass *= 1 / (count + 1)
    return counts


def _bisected_quantiles(rate: Array, levels: Array) -> Array:
    """For rates (draws, rows). Beyond the largest count, the noise is nothing beside the spread of the rates."""
    from scipy.special import pdtr

    capped = np.minimum(rate, 2 * _LARGEST_COUNT)

    def cdf(count: Array) -> Array:
        return pdtr(count, capped).mean(axis=0)

    mean = capped.mean(axis=0)
    counts = np.column_stack([count_quantile(cdf, mean, mean + capped.var(axis=0), level) for level in levels])
    return np.where(counts < _LARGEST_COUNT, counts, np.quantile(rate, levels, axis=0).T)
