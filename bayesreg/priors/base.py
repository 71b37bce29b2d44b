"""What every prior offers: to users, to the optimiser and to the samplers.

Algorithms see a prior through u = (coef - center) * sd and ``theta``, a pair of strengths in absolute units
(unused slots hold 0). They never see a column whose factor is 0.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from bayesreg import arguments
from bayesreg.arguments import Array, Immutable
from bayesreg.priors.hyperpriors import Hyperprior, LogDensity, LogNormal, Powered

Theta = tuple[float, float]
UNITS = ("penalty", "absolute", "noise")
DEFAULT_LOG_SD = 1.5  # Of the prior's scale: 95% of the default hyperprior lies within a factor 19 of its median.


class Strength(NamedTuple):
    """One strength of a prior."""

    name: str
    slot: int  # Its place in theta.
    degree: float  # Widening the prior by c divides the strength by c ** degree.
    value: Any  # A number, a hyperprior, a PyMC variable, or None for the default hyperprior.

    @property
    def learned(self) -> bool:
        return self.value is None or isinstance(self.value, Hyperprior)


class Penalty(Protocol):
    """The compiled penalty of one coefficient at factor 1, for the optimiser."""

    def cost(self, u: float) -> float:
        """The penalty at u."""

    def minimiser(self, h: float, g: float) -> float:
        """The u that minimises h u^2 / 2 - g u + cost(u), for h > 0."""

    def kink(self) -> float:
        """The slope just right of zero: how hard the data must pull to move u from there."""

    def slope(self, u: float) -> float:
        """The first derivative, away from zero."""

    def curvature(self, u: float) -> float:
        """The second derivative, away from zero."""


class PriorState(Protocol):
    """The compiled prior of the whole vector u, with one chain's latent variables.

    Given the latent variables u is normal. They are stored so that theta can move while they stay put, which is
    what lets a strength mix when there are thousands of coefficients.
    """

    def summarise(self, u: Array) -> None:
        """Take note of whatever ``log_density`` needs from u at every theta."""

    def log_density(self, u: Array, theta: Theta) -> float:
        """log p(u | theta), with the part of the normaliser that depends on theta."""

    def refresh(self, u: Array, theta: Theta, rng: np.random.Generator) -> None:
        """Update the latent variables given u. Samplers call it between the methods above and ``variances``."""

    def variances(self, theta: Theta, out: Array) -> float:
        """Write var(u | latent, theta) and return log p(latent | theta), up to a constant."""

    def draw(self, j: int, u: float, h: float, g: float, theta: Theta, rng: np.random.Generator) -> float:
        """Move u_j, reversibly for the density exp(-h u^2 / 2 + g u) times its prior."""


def is_symbolic(value: Any) -> bool:
    return type(value).__module__.startswith(("pytensor", "pymc"))


def checked_strength(name: str, value: Any) -> Any:
    if value is None or isinstance(value, Hyperprior) or is_symbolic(value):
        return value
    return arguments.non_negative(name, value)


def strength_from_scale(scale: Any, degree: float) -> Any:
    if isinstance(scale, Hyperprior):
        return Powered(scale, -degree)
    return (scale if is_symbolic(scale) else arguments.positive("scale", scale)) ** -degree


def _per_column(name: str, value: Any) -> Any:
    if is_symbolic(value):
        return value
    array = arguments.finite_array(name, value)
    if array.ndim > 1:
        raise ValueError(f"{name} must be a number or one number per column, got shape {array.shape}")
    if name == "factor":
        arguments.require(name, array, array >= 0, "factors must be zero (no penalty) or positive")
    return array if array.ndim else float(array)


class Prior(Immutable, ABC):
    """A penalty on the coefficients, and the density that it is the negative logarithm of.

    Attributes
    ----------
    center : float or (p,) array
        The values that the coefficients are shrunk towards.
    factor : float or (p,) array
        Multiplies each coefficient's penalty; 0 leaves it unpenalised, with a flat prior.
    units : {"penalty", "absolute", "noise"}
        The density is exp(-penalty(coef) / sigma^2), exp(-penalty(coef)) or exp(-penalty(coef / sigma)).
    """

    center: Any
    factor: Any
    units: str
    _given: dict[str, Any]

    _pymc_module: ClassVar[str]  # Where in bayesreg.pymc its distribution lives.
    _is_normal: ClassVar[bool] = False
    _ignores_standardize = False

    def __init__(self, given: Mapping[str, Any], center: Any, factor: Any, units: str | None) -> None:
        """``given`` holds the subclass's own arguments, as the user passed them."""
        by_scale = given.get("scale") is not None
        units = arguments.choice("units", ("absolute" if by_scale else "penalty") if units is None else units, UNITS)
        if by_scale and units == "penalty":
            raise ValueError("scale goes with units='absolute' or 'noise'; for units='penalty' give the strength")
        self._set(center=_per_column("center", center), factor=_per_column("factor", factor), units=units)
        self._set(_given={name: value for name, value in given.items() if value is not None})

    @abstractmethod
    def _strengths(self) -> tuple[Strength, ...]: ...

    @abstractmethod
    def _total_penalty(self, u: Array, factor: Array, theta: Theta) -> Array:
        """The penalty of each vector along the last axis."""

    @abstractmethod
    def _log_normaliser(self, factor: Array, theta: Theta) -> float:
        """The log of the integral of exp(-penalty) over all the coefficients."""

    @abstractmethod
    def _draw(self, rng: np.random.Generator, factor: Array, theta: Theta) -> Array:
        """Draws of u with the shape of ``factor``, whose last axis runs over the coefficients."""

    @abstractmethod
    def _variance(self, factor: Array, theta: Theta) -> Array:
        """A typical square of each u: enough to start chains and to choose among samplers."""

    @abstractmethod
    def _scales(self, theta: Theta) -> dict[str, float]:
        """The prior's widths by name, for reports."""

    @abstractmethod
    def _size(self, u: Array, factor: Array, unit: Theta) -> float:
        """What a budget bounds. ``unit`` is theta at strength 1."""

    @abstractmethod
    def _penalty_kernel(self, theta: Theta) -> Penalty: ...

    @abstractmethod
    def _state(self, factor: Array) -> PriorState: ...

    def _default_hyperprior(self, strength: Strength, factor: Array, signal: Array) -> LogDensity:
        """The law of the log of a strength in absolute units, when the user gave none.

        It is log-normal in the prior's scale. At its median sum(signal * var(u)) is 1, where ``signal`` holds each
        column's variance as a share of the variance that the linear predictor is expected to have.
        """
        alone = (1.0 - strength.slot, float(strength.slot))
        explained = float(signal @ self._variance(factor, alone)) or 1.0
        share = len(self._strengths())  # Several strengths each supply their part of the precision.
        median = strength.degree / 2 * math.log(explained / share)
        return LogNormal(median, DEFAULT_LOG_SD * strength.degree)._log_density()

    def _sigma_power(self, strength: Strength) -> float:
        """The k for which the strength in absolute units is strength / sigma^k."""
        return {"penalty": 2.0, "absolute": 0.0, "noise": strength.degree}[self.units]

    def _theta(self, sigma: float = 1.0) -> Theta:
        theta = [0.0, 0.0]
        for strength in self._strengths():
            if not isinstance(strength.value, float):
                raise ValueError(f"{self!r} has no number for {strength.name}; give it one, as in {strength.name}=1.0")
            theta[strength.slot] = strength.value / sigma ** self._sigma_power(strength)
        return theta[0], theta[1]

    def _in_penalty_units(self, sigma: float) -> Self:
        """The prior that has the same density at this sigma, and whose penalty is the optimiser's.

        Sigma may be NaN where it does not matter.
        """
        if self.units == "penalty":
            return self
        sigma = 1.0 if math.isnan(sigma) else sigma
        return self._at(np.array(self._theta(sigma)) * sigma**2)

    def _at(self, theta: Any) -> Self:
        """The prior with these strengths in penalty units."""
        return self._replace(**{s.name: float(theta[s.slot]) for s in self._strengths()}, units="penalty")

    def _ray(self, sigma: float) -> tuple[Array, Array]:
        """The origin and direction of its paths: in penalty units, theta = origin + strength * direction."""
        return np.zeros(2), np.eye(2)[self._strengths()[0].slot]

    def _ray_needs_sigma(self) -> bool:
        return False

    def _in_own_units(self) -> Self:
        """Mark a new prior as acting on the coefficients themselves, even in a model that standardises."""
        self._set(_ignores_standardize=True)
        return self

    def _is_flat(self) -> bool:
        return all(isinstance(strength.value, float) and strength.value == 0 for strength in self._strengths())

    def _replace(self, **changes: Any) -> Self:
        """The same prior with some strengths, or center, factor or units, changed."""
        given = dict(self._given)
        if any(strength.name in changes for strength in self._strengths()):
            given = {name: value for name, value in given.items() if name != "scale"}
            given |= {strength.name: strength.value for strength in self._strengths()}
        given |= {"center": self.center, "factor": self.factor, "units": self.units} | changes
        prior = type(self)(**given)
        return prior._in_own_units() if self._ignores_standardize else prior

    def _columns(self, count: int) -> tuple[Array, Array]:
        """center and factor, one value per column."""
        for name, value in (("center", self.center), ("factor", self.factor)):
            if np.ndim(value) and len(value) != count:
                raise ValueError(f"{name} has {len(value)} values for {count} coefficients; give one, or one each")
        factor = np.zeros(count) if self._is_flat() else np.full(count, self.factor, dtype=float)
        return np.full(count, self.center, dtype=float), factor

    def penalty(self, w: Any) -> Any:
        """The penalty of the coefficients ``w``, summed over the last axis."""
        w = np.atleast_1d(arguments.real_array("w", w))
        center, factor = self._columns(w.shape[-1])
        kept = factor > 0
        return self._total_penalty((w - center)[..., kept], factor[kept], self._theta())

    def logpdf(self, w: Any) -> Any:
        """The normalised log density of ``w`` at sigma = 1, summed over the last axis. Flat coefficients add 0."""
        return self._logpdf(np.atleast_1d(arguments.real_array("w", w)), self._theta(), 1.0)

    def _logpdf(self, w: Array, theta: Theta, sd: Any) -> Any:
        """The density of w when the prior acts on u = (w - center) * sd."""
        center, factor = self._columns(w.shape[-1])
        kept = factor > 0
        if not kept.any():
            return np.zeros(w.shape[:-1])[()]
        jacobian = np.log(np.broadcast_to(sd, kept.shape)[kept]).sum()
        penalty = self._total_penalty(((w - center) * sd)[..., kept], factor[kept], theta)
        return jacobian - penalty - self._log_normaliser(factor[kept], theta)

    def sample(self, size: Any, seed: Any = None) -> Array:
        """Independent draws at sigma = 1, in an array of shape ``size`` whose last axis is the coefficients.

        When center or factor has one value per coefficient and ``size`` does not end in their number, that axis
        is appended.
        """
        shape = tuple(arguments.whole_number("size", length, 0) for length in np.atleast_1d(size).tolist())
        columns = np.broadcast_shapes(np.shape(self.center), np.shape(self.factor))
        if columns and shape[-1:] != columns:
            shape += columns
        center, factor = self._columns(shape[-1])
        if not factor.all():
            raise ValueError("a flat prior (factor 0 or strength 0) cannot be sampled; make them positive")
        rng = np.random.default_rng(arguments.seed_sequence(seed))
        return center + self._draw(rng, np.broadcast_to(factor, shape), self._theta())

    def to_pymc(self, name: str, *, dims: Any = None, shape: Any = None, sigma: Any = 1.0) -> Any:
        """This prior as a random variable in the PyMC model that is open.

        Strengths, ``center`` and ``factor`` may be PyMC variables. ``sigma``, a number or a variable, is the noise
        level that penalty and noise units refer to.
        """
        from bayesreg.pymc import prior_variable  # The one upward import: users ask the prior, PyMC loads late.

        return prior_variable(self, name, dims=dims, shape=shape, sigma=sigma)

    def _options(self) -> dict[str, Any]:
        """The constructor's arguments, without those at their default."""
        defaults = {"center": 0.0, "factor": 1.0, "units": "absolute" if "scale" in self._given else "penalty"}
        values = {name: getattr(self, name) for name in defaults}
        return self._given | {
            name: value
            for name, value in values.items()
            if not isinstance(value, float | str) or value != defaults[name]
        }

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={_brief(v)}' for name, v in self._options().items())})"

    def __eq__(self, other: Any) -> bool:
        if type(other) is not type(self) or self._options().keys() != other._options().keys():
            return False
        return all(np.array_equal(value, other._options()[name]) for name, value in self._options().items())

    def __hash__(self) -> int:
        return hash((type(self), self.units))


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return np.array2string(value, precision=4, separator=", ", threshold=6, edgeitems=2)
    return f"{value:.6g}" if isinstance(value, float) else repr(value)
