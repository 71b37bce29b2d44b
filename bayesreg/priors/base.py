"""What every prior offers: to users, and in plain Python to the algorithms. ``interfaces`` has the compiled side."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from bayesreg import arguments, limits
from bayesreg.alignment import column_labels
from bayesreg.arguments import Array, Immutable
from bayesreg.priors.hyperpriors import Hyperprior, LogDensity, LogNormal, Powered
from bayesreg.priors.interfaces import PriorState, Theta

UNITS = ("penalty", "absolute", "noise")
_ABSOLUTE_FORMS = ("scale", "inclusion")  # Arguments that state a density rather than a penalty.
DEFAULT_LOG_SD = 1.5  # Of the prior's scale: 95% of the default hyperprior lies within a factor 19 of its median.


class Strength(NamedTuple):
    """One strength of a prior."""

    name: str
    slot: int  # Its place in theta.
    degree: float  # Widening the prior by c divides the strength by c ** degree.
    value: Any  # A number, a hyperprior, a PyMC variable, or None for the default hyperprior.
    signed: bool = False  # It may be negative, so it is not held as a logarithm. Slot 0 only.

    @property
    def learned(self) -> bool:
        return self.value is None or isinstance(self.value, Hyperprior)


class Signal(NamedTuple):
    """What default hyperpriors know of the data."""

    shares: Array  # Each penalised column's variance, over the variance that the linear predictor is expected to have.
    information: float  # About an intercept alone, at sigma = 1, times that expected variance.

    def typical(self, multiples: Array) -> float:
        """The median of shares * multiples, over the columns that vary."""
        return float(np.median((self.shares * multiples)[self.shares > 0])) if self.shares.any() else 1.0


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


def strength_or_scale(name: str, strength: Any, scale: Any, degree: float) -> Any:
    if scale is None:
        return checked_strength(name, strength)
    if strength is not None:
        raise ValueError(f"give {name} or scale, not both; got {name}={strength!r} and scale={scale!r}")
    return strength_from_scale(scale, degree)


def distinct(factor: Array) -> tuple[Array, Array]:
    """The distinct factors, and how many columns have each."""
    if factor.size and factor.min() == factor.max():
        return factor[:1].copy(), np.array([factor.size])
    return np.unique(factor, return_counts=True)


def jump_strength(pull: Array, stiffness: Array, factor: Array, power: float) -> float:
    """The least s at which u = 0 minimises stiffness u^2 / 2 - pull u + s factor |u|^power for every column."""
    best = np.divide(2 * (1 - power) * pull, (2 - power) * stiffness, out=0 * pull, where=stiffness > 0)
    return float(np.max(pull / (2 - power) * best ** (1 - power) / factor))


def _per_column(name: str, value: Any) -> Any:
    if is_symbolic(value):
        return value
    if isinstance(value, Mapping):
        check = arguments.non_negative if name == "factor" else arguments.number
        return {str(column): check(f"{name}[{column!r}]", each) for column, each in value.items()}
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
    center : float, (p,) array or dict
        The values that the coefficients are shrunk towards. A dict gives them by column name, for a Model: a
        categorical's name covers its levels, and columns left out keep the default.
    factor : float, (p,) array or dict
        Multiplies each coefficient's penalty; 0 leaves it unpenalised, with a flat prior.
    units : {"penalty", "absolute", "noise"}
        The density is exp(-penalty(coef) / sigma^2), exp(-penalty(coef)) or exp(-penalty(coef / sigma)).
    """

    center: Any
    factor: Any
    units: str
    _given: dict[str, Any]
    _labels: dict[str, tuple[str, ...]]  # Of a center or factor that came as a labelled series.

    _pymc_module: ClassVar[str]  # Where in bayesreg.pymc its distribution lives.
    _mode_method: str | None = "convex"  # Which solver in bayesreg.optimize finds its mode, if it has one.
    _sampling = "mixture"  # Or "selective" or "whole": which of the interfaces its state has.
    _is_normal = False
    _is_elastic_net = False  # Its penalty is theta[0] |u| + theta[1] u^2 / 2.
    _has_point_mass = False
    _widens_exactly = True  # Dividing each strength by c^degree just multiplies the state's variances by c^2.
    _ignores_standardize = False
    _default_sigma_power = 0.0  # The default hyperprior is the law of (strength in absolute units) * sigma^this.
    _source: Any = None  # What another library's fit assumes of the model, if it came from ``conventions``.
    _features: tuple[str, ...] | None = None  # The named columns that center and factor are for, if it came from a fit.

    def __init__(self, given: Mapping[str, Any], center: Any, factor: Any, units: str | None) -> None:
        """``given`` holds the subclass's own arguments, as the user passed them."""
        self._set(_given={name: value for name, value in given.items() if value is not None})
        units = arguments.choice("units", self._default_units() if units is None else units, UNITS)
        if units == "penalty" and self._default_units() != units:
            cause = next((name for name in _ABSOLUTE_FORMS if name in self._given), type(self).__name__)
            raise ValueError(f"{cause} goes with units='absolute' or 'noise'; units='penalty' is for a mode's strength")
        self._set(center=_per_column("center", center), factor=_per_column("factor", factor), units=units)
        labels = {"center": column_labels(center), "factor": column_labels(factor)}
        self._set(_labels={name: own for name, own in labels.items() if own})

    def _default_units(self) -> str:
        by_density = self._mode_method is None or any(name in self._given for name in _ABSOLUTE_FORMS)
        return "absolute" if by_density else "penalty"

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
    def _state(self, factor: Array, resolution: Array) -> PriorState:
        """``resolution`` is about the smallest coefficient that the data could tell from zero, for each column."""

    def _penalty_kernel(self, theta: Theta) -> Any:
        """What its solver needs. This and the next two are for priors with a mode."""
        raise NotImplementedError

    def _size(self, u: Array, factor: Array, unit: Theta) -> float:
        """What a budget bounds. ``unit`` is theta at strength 1."""
        raise NotImplementedError

    def _zeroing_strength(self, pull: Array, stiffness: Array, factor: Array, unit: Theta) -> float:
        """Where its path leaves zero, from the size of the loss's first and second derivatives there; may be inf."""
        raise NotImplementedError

    def _require_density(self) -> None:  # noqa: B027
        """Raise if it has a penalty but no density."""

    def _completed(self, factor: Array, signal: Signal) -> Self:
        """With any fixed setting that defaults to something in the data filled in."""
        return self

    def _how_to_give(self, strength: Strength) -> str:
        return strength.name

    def _default_hyperprior(self, strength: Strength, factor: Array, signal: Signal) -> LogDensity:
        """The law of the log of a strength in absolute units, when the user gave none.

        It is log-normal in the prior's scale. At its median, the prior variance of the linear predictor is what
        that is expected to be.
        """
        alone = (1.0 - strength.slot, float(strength.slot))
        explained = float(signal.shares @ self._variance(factor, alone)) or 1.0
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
                name = self._how_to_give(strength)
                raise ValueError(f"{self!r} has no number for {name}; give it one, as in {name}=1.0")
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

    def _ray_needs(self) -> set[str]:
        """The scales that its paths hold fixed, and so need numbers for."""
        return set()

    def _for_features(self, names: tuple[str, ...] | None) -> Self:
        """Mark a new prior as made for these columns."""
        self._set(_features=names)
        return self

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
            given = {name: value for name, value in given.items() if name not in _ABSOLUTE_FORMS}
            given |= {strength.name: strength.value for strength in self._strengths()}
        given |= {"center": self.center, "factor": self.factor, "units": self.units} | changes
        prior = type(self)(**given)
        return prior._in_own_units() if self._ignores_standardize else prior

    def _columns(self, count: int) -> tuple[Array, Array]:
        """center and factor, one value per column."""
        for name, value in (("center", self.center), ("factor", self.factor)):
            if isinstance(value, dict):
                raise ValueError(f"{name} is given by column name, which only a Model can match; give an array")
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
        limits.require_room_for_draws(shape)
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

        if isinstance(self.center, dict) or isinstance(self.factor, dict):
            raise ValueError("center or factor is given by column name, which only a Model can match; give an array")
        return prior_variable(self, name, dims=dims, shape=shape, sigma=sigma)

    def _options(self) -> dict[str, Any]:
        """The constructor's arguments, without those at their default."""
        defaults = {"center": 0.0, "factor": 1.0, "units": self._default_units()}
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
