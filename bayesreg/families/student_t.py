"""Student's t likelihood: loss = sigma^2 (df + 1) / 2 log(1 + z^2 / df), with z = (y - eta) / sigma.

Beyond z^2 = df it bends downwards, which is why a far row loses its pull, and why there may be several modes.
A row of weight w has the scale sigma / sqrt(w), so its z is sqrt(w) times as large.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayesreg.compiled import special
from bayesreg.core import hyperpriors
from bayesreg.core.capabilities import ROW_BY_ROW
from bayesreg.core.parameters import Parameter
from bayesreg.core.registry import FAMILIES
from bayesreg.families.base import Family, RowScore
from bayesreg.families.declaration import Values, noise_level
from bayesreg.families.distribution import continuous_quantile, normal_quantile
from bayesreg.families.links import IDENTITY
from bayesreg.families.loss import LocationLoss, Loss
from bayesreg.families.noise import student_normaliser
from bayesreg.guards.arguments import Array
from bayesreg.responses import Response

_LEAST_SHARE = 0.02
_MAD = 1.4826  # A normal's sd, in median absolute deviations.


class StudentLoss(LocationLoss):
    def terms(self, eta: float, y: float) -> tuple[float, float, float]:
        """Where the second derivative is negative, a small share of the row's weight in least squares stands in."""
        variance, df = self.parameters[0] ** 2, self.parameters[1]
        ratio = (y - eta) ** 2 * (1.0 / (df * variance))
        kept = 1.0 / (1.0 + ratio)
        weight = (1.0 + 1.0 / df) * kept
        loss = 0.5 * variance * (df + 1.0) * special.log1p(ratio)
        return loss, weight * (y - eta), weight * max(2.0 * kept - 1.0, _LEAST_SHARE)

    def log_normaliser(self) -> float:
        return self.total_weight * student_normaliser(self.parameters[1])


class PseudoHuberLoss(LocationLoss):
    def terms(self, eta: float, y: float) -> tuple[float, float, float]:
        """sigma^2 (sqrt(1 + z^2) - 1). The curvature is the row's weight in least squares, which never overshoots."""
        weight = 1.0 / math.sqrt(1.0 + ((y - eta) / self.parameters[0]) ** 2)
        return (y - eta) ** 2 * weight / (1.0 + weight), weight * (y - eta), weight


class _WithOutliers(Response):
    def spread(self, y: Array, shares: Array, offset: Array) -> float:
        """From the median absolute deviation, so that outliers set no default."""
        deviations = np.abs(y - offset - _median(y - offset, shares))
        return _MAD * _median(deviations, shares) or super().spread(y, shares, offset)


@FAMILIES.register
@dataclass(frozen=True, repr=False)
class StudentT(Family):
    """Measurements with outliers: identity link, and noise that is ``sigma`` times a t variable.

    Parameters
    ----------
    df : float or hyperprior, optional
        The degrees of freedom. By default they are learned, under ``Gamma(2, 0.1)``.
    sigma : float or hyperprior, optional
        As for ``Model``, where it may be given instead.

    References
    ----------
    Lange, Little and Taylor (1989). Robust statistical modeling using the t distribution. JASA 84, 881-896.

    Examples
    --------
    >>> import bayesreg as br
    >>> X, y = [[0], [1], [2], [3], [4]], [1, 3, 500, 7, 9]
    >>> br.Model(X, y, br.Flat(), br.families.StudentT(df=3, sigma=0.5)).map().predict([[3]]).round(1)
    array([7.])
    """

    df: Any = None
    sigma: Any = None

    name, aliases = "student_t", ("student", "t")
    error_name = "mean absolute error"
    link = IDENTITY
    loss: ClassVar[type[LocationLoss]] = StudentLoss
    loss_has_parameters = True
    offers = frozenset(ROW_BY_ROW)
    response_type = _WithOutliers
    weights_are_copies = False

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        # Chains start with heavy tails: from there they can find a normal, but outliers could hold them at one.
        df = Parameter("df", self.df, hyperpriors.Gamma(2, 0.1).law(), highest_start=math.log(3))
        return Parameter("sigma", self.sigma, in_sigma=1.0), df

    def completed_parameters(self, response_sd: float, mean_precision: float) -> tuple[Parameter, ...]:
        return noise_level(self.parameters[0], response_sd, mean_precision), self.parameters[1]

    def compiled_loss(
        self, y: Array, weights: Array, parameters: Array, total_weight: float, constant: float, precision: Any = 1.0
    ) -> Loss:
        roots = np.sqrt(np.broadcast_to(precision, y.shape))
        return self.loss(y, weights, parameters, total_weight, constant, weights / precision, roots)

    def convex_stand_in(self) -> Family:
        return _PseudoHuber(self.df, self.sigma)

    def excess_curvature(self, eta: Array, y: Array, parameters: Values, precision: Any) -> Array:
        kept = 1 / (1 + precision * ((y - eta) / parameters["sigma"]) ** 2 / parameters["df"])
        return (1 + 1 / parameters["df"]) * kept * np.maximum(_LEAST_SHARE + 1 - 2 * kept, 0)

    def null_intercept(self, y: Array, shares: Array, offset: Array) -> float:
        return _median(y - offset, shares)

    def log_density(self, y: Any, eta: Any, parameters: Values, size: Any, xp: Any) -> Any:
        sigma, df = parameters["sigma"] / size**0.5, parameters["df"]
        constant = xp.gammaln((df + 1) / 2) - xp.gammaln(df / 2) - xp.log(df / 2) / 2
        constant = xp.where(df < 1e5, constant, -0.25 / df) - xp.log(sigma * math.sqrt(2 * math.pi))
        return constant - (df + 1) / 2 * xp.log1p(((y - eta) / sigma) ** 2 / df)

    def error(self, eta: Array, y: Array) -> Array:
        """Squares would let the outliers choose the strength."""
        return np.abs(y - eta)

    @property
    def deviance(self) -> RowScore:
        return self._deviance

    def _deviance(self, eta: Array, y: Array, precision: Any) -> Array:
        """2 (the log density at a perfect fit - that at eta), at the parameters as they are held."""
        best, fitted = (self.log_likelihood(each, y, 1.0, self.values({}), precision) for each in (y, eta))
        return 2 * (best - fitted) / precision

    def cdf(self, events: Array, eta: Array, parameters: Values, size: Array) -> Array:
        from scipy.special import stdtr

        return stdtr(parameters["df"], (events / size - eta) * size**0.5 / parameters["sigma"])

    def normal_score(self, events: Array, eta: Array, parameters: Values, size: Array) -> Array:
        error = events - size * eta
        return -np.sign(error) * normal_quantile(self.cdf(-np.abs(error), 0 * eta, parameters, size))

    def variance(self, eta: Array, parameters: Values) -> Array:
        df = np.asarray(parameters["df"], dtype=float)
        return np.full(eta.shape, parameters["sigma"] ** 2 * np.divide(df, df - 2, np.inf * df, where=df > 2))

    def as_score(self, error: Array, variance: Array, mean: Array, z: Array, sigma: Any) -> tuple[Array, Array]:
        """The errors may have no variance, and their normal scores always have."""
        return sigma * z, np.broadcast_to(sigma**2, z.shape)

    def predictive_quantiles(self, eta: Array, parameters: Array, size: Array, levels: Array) -> Array:
        def cdf(y: Array) -> Array:
            return self.cdf(size * y, eta, parameters[:, None], size).mean(axis=0)

        center = np.median(eta, axis=0)
        spread = np.full(center.size, np.median(parameters["sigma"])) / size**0.5
        return np.column_stack([continuous_quantile(cdf, center, spread, level) for level in levels])

    def simulate(self, rng: np.random.Generator, eta: Array, parameters: Values, size: Any) -> Array:
        return eta + parameters["sigma"] / size**0.5 * rng.standard_t(np.broadcast_to(parameters["df"], eta.shape))

    def symbolic_draw(self, eta: Any, parameters: Values, size: Any, shape: Any, xp: Any) -> Any:
        return xp.StudentT.dist(parameters["df"], mu=eta, sigma=parameters["sigma"] / size**0.5, size=shape)


class _PseudoHuber(StudentT):
    """Only for its loss, which is near that of the median, and convex."""

    loss, offers = PseudoHuberLoss, Family.offers

    def convex_stand_in(self) -> Family:
        return self


def _median(values: Array, shares: Array) -> float:
    order = np.argsort(values)
    return float(values[order[np.searchsorted(np.cumsum(shares[order]), 0.5 - 1e-9)]])
