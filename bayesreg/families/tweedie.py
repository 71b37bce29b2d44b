"""Tweedie's likelihood with the log link: amounts with exact zeros, of mean mu and variance dispersion * mu^power.

Such an amount is a Poisson number of gamma amounts, each of shape a = (2 - power) / (power - 1). The loss is half the
deviance. A row of weight w has the dispersion over w.

The density is exp(-loss / dispersion) at 0, and elsewhere that times G / y. With m = y^(2 - power) / ((2 - power) *
dispersion), G is a series over the number j of gamma amounts (Dunn and Smyth 2005). In Stirling's form, whose remainder
is r, the logarithm of its term is log(sqrt(a) / (2 pi)) - (1 + a) (j log(j / m) - j + m) - r(j) - r(j a).
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.compiled import Given, Matrix, Vector, inner, kernel, special
from bayesreg.core import numeric
from bayesreg.core.hyperpriors import LogDensity, LogNormal
from bayesreg.core.parameters import Parameter
from bayesreg.core.registry import FAMILIES
from bayesreg.core.transforms import Within
from bayesreg.families.base import Family
from bayesreg.families.declaration import Values
from bayesreg.families.links import LOG
from bayesreg.families.loss import IndexedLoss, Loss
from bayesreg.guards.arguments import Array
from bayesreg.responses import AmountOrZero

# The terms of a series form one smooth peak. So a sum of every k-th of them, times k, is the same to rounding error,
# as long as k is this share of the peak's sd.
_STRIDE = 0.8
_TERMS = 40  # In PyTensor, which needs a fixed number.
_REACH = 7.5  # In sds of the peak.
_SPACING = 0.1  # Of a table of log G along log m, times 1 + a. Its cubic pieces are then within 1e-7.
_LARGEST_LOG = 30.0  # Of m.
_STRATA = 64  # Of draws, for a predictive quantile.
# The logit of power - 1 is that of a Beta(2, 2) variable, which keeps the power off both ends.
_POWER_LAW = LogDensity(constant=math.log(6), linear=2.0, softplus=4.0)


@inner
def _series(log_m: float, a: float) -> tuple[float, float]:
    """log G, and its derivative in log m."""
    beyond = max(log_m - _LARGEST_LOG, 0.0)  # There G grows as the root of m.
    m = math.exp(log_m - beyond)
    stride, peak = max(np.floor(_STRIDE * math.sqrt(m / (1.0 + a))), 1.0), max(np.floor(m), 1.0)
    top, total, moment = -math.inf, 0.0, 0.0
    for step in (stride, -stride):
        j = peak if step > 0.0 else peak + step
        while j >= 1.0:
            gap = j * (math.log1p((j - m) / m) if m > 1.0 else math.log(j) - log_m) - (j - m)
            term = -(1.0 + a) * gap - special.stirling_remainder(j) - special.stirling_remainder(j * a)
            if term > top:
                shrink, top = math.exp(top - term), term
                total, moment = total * shrink, moment * shrink
            elif not term > top - 0.5 * _REACH**2:
                break
            share = math.exp(term - top)
            total, moment, j = total + share, moment + share * (j - m), j + step
    value = top + math.log(stride * total * math.sqrt(a) / (2.0 * math.pi)) + 0.5 * beyond
    return value, (1.0 + a) * moment / total if log_m < 0.5 * _LARGEST_LOG else 0.5


@inner
def _log_series(values: Vector, a: float, table: Matrix) -> None:
    """Replaces each log m by its log G. Where that takes fewer series, they are interpolated from a ``table``."""
    low, high, spacing = math.inf, -math.inf, _SPACING / (1.0 + a)
    for i in range(values.size):
        low, high = min(low, values[i]), max(high, values[i])
    if not 0.0 <= (high - low) / spacing < min(values.size, table.shape[0]) - 2:
        for i in range(values.size):
            values[i] = _series(values[i], a)[0]
        return
    for k in range(int((high - low) / spacing) + 2):
        value, slope = _series(low + k * spacing, a)
        table[k, 0], table[k, 1] = value, slope * spacing
    for i in range(values.size):
        place = (values[i] - low) / spacing
        k = int(place)
        t, rise, left, right = place - k, table[k + 1, 0] - table[k, 0], table[k, 1], table[k + 1, 1]
        values[i] = table[k, 0] + t * (left + t * (3.0 * rise - 2.0 * left - right + t * (left + right - 2.0 * rise)))


@kernel
def _each_log_series(values: Matrix, shapes: Given, table: Matrix) -> None:
    for k in range(shapes.size):
        _log_series(values[k], shapes[k], table)


class TweedieLoss(IndexedLoss):
    """The parameters are the power and the dispersion."""

    logs: Vector  # Of y, or 0 where y is.
    positive: Matrix  # For the rows above 0: log y, the log of the precision, the copies, and work space.
    table: Matrix

    def row_terms(self, eta: float, row: int) -> tuple[float, float, float]:
        below, above, y, weight = 2.0 - self.parameters[0], self.parameters[0] - 1.0, self.y[row], self.weights[row]
        rising, falling = special.exp(below * eta), y * special.exp(-above * max(eta, -500.0))
        least = y * special.exp(-above * self.logs[row]) * (1.0 / (above * below))
        loss = rising * (1.0 / below) + falling * (1.0 / above) - least
        return weight * loss, weight * (falling - rising), weight * (below * rising + above * falling)

    def log_normaliser(self) -> float:
        below, dispersion, total = 2.0 - self.parameters[0], self.parameters[1], 0.0
        if not 1e-6 < below < 1.0 - 1e-6:
            return math.inf
        logs, precisions, copies, work = self.positive[0], self.positive[1], self.positive[2], self.positive[3]
        for i in range(work.size):
            work[i] = below * logs[i] + precisions[i] - math.log(below * dispersion)
        _log_series(work, below / (1.0 - below), self.table)
        for i in range(work.size):
            total -= copies[i] * work[i]
        return total - 0.5 * self.total_weight * math.log(dispersion)


def _log_series_of(log_m: Any, a: Any, xp: Any) -> Any:
    if xp is numeric:  # The axes along which the shape varies go first, so that each of its values has one table.
        a = np.reshape(a, (1,) * (np.ndim(log_m) - np.ndim(a)) + np.shape(a))
        order = np.argsort(np.equal(a.shape, 1), kind="stable")
        values = np.array(np.transpose(log_m, order), order="C")
        _each_log_series(values.reshape(a.size, values.size // a.size), a.ravel(), np.empty((values.size // a.size, 2)))
        return np.transpose(values, np.argsort(order))
    m, a = xp.exp(log_m)[..., None], xp.real(a)[..., None]
    stride = xp.maximum(xp.floor(_STRIDE * xp.sqrt(m / (1 + a))), 1.0)
    j = xp.maximum(xp.floor(m - _REACH * xp.sqrt(m / (1 + a))), 1.0) + stride * np.arange(_TERMS)
    terms = j * ((1 + a) * log_m[..., None] + a * xp.log(a)) - (1 + a) * m - xp.gammaln(j + 1) - xp.gammaln(j * a)
    return xp.logsumexp(terms + xp.log(stride), axis=-1)


@FAMILIES.register
@dataclass(frozen=True, repr=False)
class Tweedie(Family):
    """Amounts of which some are exactly zero, such as claims or rainfall: log link, and variance
    dispersion * mu^power.

    Parameters
    ----------
    power : float, optional
        Between 1, where it is like a Poisson, and 2, where it is a gamma. By default it is learned, and power - 1 has
        a Beta(2, 2) prior.
    dispersion : float or hyperprior, optional
        By default it is learned, under a wide lognormal around the root of sd(y).

    References
    ----------
    Dunn and Smyth (2005). Series evaluation of Tweedie exponential dispersion model densities. Statistics and Computing
    15, 267-280.

    Examples
    --------
    >>> import bayesreg as br
    >>> X, y = [[0], [0], [1], [1]], [0, 3, 0, 12]
    >>> br.Model(X, y, br.Flat(), br.families.Tweedie(1.5, dispersion=2)).map().predict([[0], [1]]).round(1)
    array([1.5, 6. ])
    """

    power: Any = None
    dispersion: Any = None

    name = "tweedie"
    link = LOG
    loss = TweedieLoss
    loss_has_parameters = True
    response_type = AmountOrZero
    weights_are_copies = False

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.completed_parameters(1.0, 1.0)

    def completed_parameters(self, response_sd: float, mean_precision: float) -> tuple[Parameter, ...]:
        law = LogNormal(math.log(mean_precision * math.sqrt(response_sd or 1.0)), 4).law()
        power = Parameter("power", self.power, _POWER_LAW, Within(1, 2))
        return power, Parameter("dispersion", self.dispersion, law, in_sigma=0.5)

    @property
    def atoms(self) -> tuple[float, float]:
        return 0.0, math.inf

    def compiled_loss(
        self, y: Array, weights: Array, parameters: Array, total_weight: float, constant: float, precision: Any = 1.0
    ) -> Loss:
        logs, sizes = np.log(np.where(y > 0, y, 1.0)), np.resize(precision, y.size)
        positive = np.ascontiguousarray(np.array([logs, np.log(sizes), weights / sizes, logs])[:, y > 0])
        return TweedieLoss(y, weights, parameters, total_weight, constant, logs, positive, np.empty((y.size, 2)))

    def escape_direction(self, y: Array) -> Array:
        return -(y == 0).astype(float)

    def null_intercept(self, y: Array, shares: Array, offset: Array) -> float:
        """Exact at the power that is held, or else at 1.5."""
        power = self.held.get("power", 1.5)
        sums = (numeric.logsumexp((k - power) * offset, b=shares * each) for k, each in ((1, y), (2, 1.0)))
        return float(np.subtract(*sums))

    def information(self, total_weight: float, mean: float) -> float:
        return total_weight * mean ** (2 - self.held.get("power", 1.5))

    def _half_deviance(self, y: Any, eta: Any, power: Any, xp: Any) -> Any:
        below, above = 2 - power, power - 1
        least = y * xp.where(y > 0, y, 1.0) ** -above / (above * below)
        return xp.exp(below * eta) / below + y * xp.exp(-above * eta) / above - least

    def log_density(self, y: Any, eta: Any, parameters: Values, size: Any, xp: Any) -> Any:
        power, dispersion, log_y = parameters["power"], parameters["dispersion"] / size, xp.log(xp.where(y > 0, y, 1.0))
        series = _log_series_of((2 - power) * log_y - xp.log((2 - power) * dispersion), (2 - power) / (power - 1), xp)
        return xp.where(y > 0, series - log_y, 0.0) - self._half_deviance(y, eta, power, xp) / dispersion

    def error(self, eta: Array, y: Array) -> Array:
        return 2 * self._half_deviance(y, eta, self.power, numeric)

    def _parts(self, eta: Any, parameters: Values, size: Any, xp: Any = numeric) -> tuple[Any, Any, Any]:
        """The mean number of gamma amounts, and the shape and scale of each."""
        below, above, dispersion = 2 - parameters["power"], parameters["power"] - 1, parameters["dispersion"] / size
        count = xp.minimum(xp.exp(below * eta) / (below * dispersion), 1e12)
        return count, below / above, xp.exp(eta) * above / (below * count)

    def cdf(self, events: Array, eta: Array, parameters: Values, size: Array) -> Array:
        """A sum over the number of amounts. Given y that number has a narrower peak, which sets the stride."""
        count, a, scale, y = np.broadcast_arrays(*self._parts(eta, parameters, size), np.maximum(events, 0) / size)
        stride, log_count = np.maximum(np.floor(_STRIDE * np.sqrt(count / (1 + a))), 1).ravel(), np.log(count).ravel()
        j, total = np.maximum(np.floor(count - _REACH * np.sqrt(count)), 1).ravel(), np.exp(-count).ravel()
        count, a, x, left = count.ravel(), a.ravel(), (y / scale).ravel(), np.flatnonzero(y > 0)
        while left.size:
            mass = stride[left] * np.exp(j[left] * log_count[left] - count[left] - numeric.gammaln(j[left] + 1))
            below = numeric.gammainc(j[left] * a[left], x[left])
            total[left] += mass * below
            j[left] += stride[left]
            left = left[np.where(j[left] > count[left] + 1, mass, 1.0) * below > 1e-13]
        return np.where(events < 0, 0.0, np.minimum(total, 1).reshape(y.shape))

    def predictive_quantiles(self, eta: Array, parameters: Array, size: Array, levels: Array) -> Array:
        """The distribution function is costly, so for each row a few draws, evenly spaced in rank, stand for all."""
        ranks = ((np.arange(min(_STRATA, len(eta))) + 0.5) * max(len(eta) / _STRATA, 1)).astype(int)
        chosen = np.argsort(eta, axis=0)[ranks]
        some, mean = np.take_along_axis(eta, chosen, axis=0), eta.mean(axis=0)
        stretch = eta.std(axis=0) / np.maximum(some.std(axis=0), 1e-300)  # It gives back what their tails lack.
        return super().predictive_quantiles(
            mean + (some - some.mean(axis=0)) * stretch, parameters[chosen], size, levels
        )

    def variance(self, eta: Array, parameters: Values) -> Array:
        return parameters["dispersion"] * np.minimum(self.link.mean(eta), 1e150) ** parameters["power"]

    def as_score(self, error: Array, variance: Array, mean: Array, z: Array, sigma: Any) -> tuple[Array, Array]:
        slope = sigma**2 * mean / np.maximum(variance, 1e-300)
        return error * slope, variance * slope**2

    def simulate(self, rng: np.random.Generator, eta: Array, parameters: Values, size: Any) -> Array:
        count, a, scale = self._parts(eta, parameters, size)
        return rng.standard_gamma(a * rng.poisson(count)) * scale

    def symbolic_draw(self, eta: Any, parameters: Values, size: Any, shape: Any, xp: Any) -> Any:
        count, a, scale = self._parts(eta, parameters, size, xp)
        drawn = xp.Poisson.dist(count, size=shape)
        return (drawn > 0) * xp.Gamma.dist(a * xp.maximum(drawn, 1), 1.0) * scale
