"""What every prior is to a user: its arguments. Its formulas are in its ``Density``."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from importlib import import_module
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from bayesreg import arguments, limits
from bayesreg.alignment import column_labels
from bayesreg.arguments import Array, Immutable
from bayesreg.core.blocks import Block, Variables
from bayesreg.core.capabilities import PENALTIES, Capability, PairingError
from bayesreg.core.changes import Centring
from bayesreg.core.hyperpriors import Hyperprior, LogDensity
from bayesreg.core.parameters import Parameter
from bayesreg.labels import listing
from bayesreg.priors.carried import CarriedNormal
from bayesreg.priors.checks import checked_per_column
from bayesreg.priors.defaults import Signal, log_normal_in_scale
from bayesreg.priors.density import Density

UNITS = ("penalty", "absolute", "noise")
_ABSOLUTE_FORMS = ("scale", "inclusion")  # Arguments that state a density rather than a penalty.


class Level(NamedTuple):
    """What an earlier fit knew of the intercept: intercept + slopes @ coef is normal, whatever coef is."""

    mean: float
    sd: float
    slopes: Array


class EarlierFit(NamedTuple):
    """What the next model needs of the fit that its prior comes from, to read its rows in the same way."""

    encoding: Any
    classes: tuple[Any, ...] | None
    gap_sd: float | None = None  # The prior sd for the mark of a column's gaps, if the encoding has no term for it.
    family: str = ""
    parameters: Mapping[str, Hyperprior] = {}  # What it learned of that family's.


class Features(Protocol):
    """What a prior needs to know of the columns that it is for."""

    @property
    def count(self) -> int: ...

    @property
    def labels(self) -> tuple[str, ...] | None: ...

    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def term_numbers(self) -> Array:
        """Which term each column comes from."""

    def by_column(self, argument: str, given: Mapping[str, float], default: float) -> Array: ...

    def places_of(self, argument: str, name: str) -> Array:
        """Of the columns that a column's or term's name covers."""

    @property
    def reference_names(self) -> frozenset[str]:
        """Of the columns that reference levels would have had."""

    def take(self, columns: Array, listed: tuple[str, ...] = ()) -> "Features":
        """``listed`` has the names by which the user chose them."""

    def chains(self) -> list[list[Array]]:
        """For each term, the runs of columns that are neighbours."""

    def as_new_levels(self) -> tuple[Array, Array]:
        """The center and factor that an earlier fit would give each column. NaN where that fit lacked its term."""


class Scaling(Enum):
    """Which of a prior's columns are standardised. A saved file holds these values."""

    NONE = "none"
    MEASUREMENTS = "measurements"  # All but those that hold only 0 and one other value, and so mark a level.
    ALL = "all"


class Provenance(NamedTuple):
    """What a model must know of where a prior came from."""

    labels: Mapping[str, tuple[str, ...]]  # Of a center or factor that came as a labelled series.
    own_units: bool = False  # It acts on the coefficients themselves, even in a model that standardises.
    features: tuple[str, ...] | None = None  # The named columns that center and factor are for, if it came from a fit.
    source: Any = None  # What another library's fit assumes of the model, if it came from ``conventions``.
    level: Level | None = None
    earlier: EarlierFit | None = None
    carried: CarriedNormal | None = None  # What a Gaussian's center, precision and level were worked out from.
    scaling: Scaling | None = None  # As the model that it came from settled it, so that it gives the same fit again.
    is_default: bool = False  # The user gave no prior, so another may stand in where this one cannot work.

    def lasting(self) -> dict[str, Any]:
        """What still holds when the prior's arguments change."""
        lasting = {"own_units": self.own_units, "scaling": self.scaling, "is_default": self.is_default}
        return lasting if self.earlier is None else lasting | {"earlier": self.earlier, "features": self.features}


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

    Examples
    --------
    >>> import bayesreg as br
    >>> prior = br.Laplace(2.0, center=[0, 1], factor=[1, 0.5])
    >>> float(prior.penalty([1, 4]))
    5.0
    """

    center: Any
    factor: Any
    units: str
    given: dict[str, Any]  # The subclass's own arguments, as the user passed them.
    provenance: Provenance

    name: ClassVar[str]  # As the command line spells it,
    aliases: ClassVar[tuple[str, ...]] = ()  # and its other spellings there.
    held_on_paths: tuple[str, ...] = ()  # The strengths that a path does not move.
    # The arguments that may have a value for each column, with that of a column that a dict leaves out.
    by_column: ClassVar[dict[str, float]] = {"center": 0.0, "factor": 1.0}
    offers: frozenset[Capability]
    numbers: Array | None = None  # For a GROUP_PENALTY: each column's group, once they are known.

    def __init__(self, given: Mapping[str, Any], center: Any = 0, factor: Any = 1, units: str | None = None) -> None:
        self._set(given={name: value for name, value in given.items() if value is not None})
        units = arguments.choice("units", self._default_units() if units is None else units, UNITS)
        if units == "penalty" and self._default_units() != units:
            cause = next((name for name in _ABSOLUTE_FORMS if name in self.given), type(self).__name__)
            raise ValueError(f"{cause} goes with units='absolute' or 'noise'; units='penalty' is for a mode's strength")
        self._set(center=checked_per_column("center", center), factor=checked_per_column("factor", factor), units=units)
        labels = {"center": column_labels(center), "factor": column_labels(factor)}
        self._set(provenance=Provenance({name: own for name, own in labels.items() if own}))

    def _default_units(self) -> str:
        return "penalty" if self.has_mode and self.given.keys().isdisjoint(_ABSOLUTE_FORMS) else "absolute"

    @property
    @abstractmethod
    def strengths(self) -> tuple[Parameter, ...]: ...

    @abstractmethod
    def density(self, **strengths: Any) -> Density:
        """At these strengths, in absolute units."""

    def default_hyperprior(self, strength: Parameter, factor: Array, signal: Signal) -> LogDensity:
        alone = self.density(**{row.name: float(row.name == strength.name) for row in self.strengths})
        return log_normal_in_scale(alone.variance(factor), strength.degree, len(self.strengths), signal)

    def completed_strengths(self, factor: Array, signal: Signal) -> tuple[Parameter, ...]:
        """With a default hyperprior for each that was left out."""
        return tuple(
            row._replace(default=self.default_hyperprior(row, factor, signal)) if row.value is None else row
            for row in self.strengths
        )

    def completed(self, factor: Array, signal: Signal) -> Self:
        """With any fixed setting that defaults to something in the data filled in."""
        return self

    def require_density(self) -> None:  # noqa: B027
        """Raise if it has a penalty but no density."""

    def require_mode(self) -> None:
        if not self.has_mode:
            raise PairingError(
                f"{self!r} has no mode: its density is infinite at zero. So it has no map(), path() or cv(). Use "
                "post = model.sample(), and post.select() for a sparse fit"
            )

    def as_lasso(self, strengths: Array | None = None) -> "Prior":
        """For an ADAPTIVE_PENALTY: the Laplace prior with these strengths in penalty units, one for each column, or
        else with one strength for them all. Any other prior stays as it is."""
        return self

    # How it applies to a model's columns.

    def with_scaling(self, standardize: bool | None) -> Self:
        """With its scaling settled. Left out, that is standardising unless the user gave a number that has units."""
        if standardize is not None:
            return self.marked(scaling=Scaling.ALL if standardize else Scaling.NONE)
        literal = self.is_composite or any(
            row.degree and row.active and row.value is not None for row in self.strengths
        )
        unasked = Scaling.NONE if literal or not self.is_learned else Scaling.MEASUREMENTS
        return self.marked(scaling=self.provenance.scaling or unasked)

    @property
    def is_composite(self) -> bool:
        """Whether it is made of other priors, or of a change of variables and another."""
        return False

    def blocks(self, count: int) -> list[Block]:
        """Each column is in one."""
        return [Block("", np.arange(count), self)]

    def with_blocks(self, priors: Sequence["Prior"]) -> "Prior":
        """With these as the priors of its ``blocks``."""
        return priors[0]

    def moving(self, block: Any) -> tuple["Prior", int]:
        """The prior whose paths move only this block's strength, and that block's place."""
        if block is not None:
            raise ValueError(f"block={block!r} chooses among the priors of Blocks, but {self!r} is one; leave it out")
        return self, 0

    def variables(self, sd: Array, centrings: Sequence[Centring] = ()) -> Variables:
        """For columns with these sds. There is a centring for each of its ``flat_shifts`` that would only move the
        intercept."""
        return Variables.unbounded(self.per_column(sd.size)[1])

    def flat_shifts(self, count: int) -> list[Array]:
        """The sets of coefficients to which one number can be added without changing a prior on their differences."""
        return []

    def of_variables(self, variables: Variables, places: Array) -> "Prior":
        """The prior whose density is that of these among its variables."""
        return self

    def limits(self, count: int) -> tuple[Array, Array]:
        """The least and greatest value of each coefficient."""
        return np.full(count, -np.inf), np.full(count, np.inf)

    def matched(self, columns: Features) -> "Prior":
        """With what was given by name as one value for each of these columns."""
        prior, old, new = self, self.provenance.features, columns.labels
        if old and new and old != new:
            places = {name: j for j, name in enumerate(old)}
            source, (center, factor) = np.array([places.get(name, -1) for name in new]), columns.as_new_levels()
            if unknown := [new[j] for j in np.flatnonzero((source < 0) & np.isnan(factor))]:
                raise ValueError(
                    f"prior comes from a fit without the feature {listing(unknown)}, or its precision lacks it; use "
                    "the same columns, or give a new one its own prior with Blocks({name: ...}, rest=prior)"
                )
            prior = self.take(source) if source.min() >= 0 else self.extended(source, center, factor, columns)
        changes = {}
        for name, default in self.by_column.items():
            value = getattr(prior, name)
            if new and name in self.provenance.labels:
                value = dict(zip(self.provenance.labels[name], value.tolist(), strict=True))
            if isinstance(value, dict):
                changes[name] = columns.by_column(name, value, default)
        prior = prior.replace(**changes) if changes else prior
        prior.per_column(columns.count)
        return prior if self.provenance.earlier is None else prior.marked(features=new)

    def take(self, columns: Array) -> Self:
        """For these of its columns, in this order."""
        fewer = {name: values[columns] for name in self.by_column if np.ndim(values := getattr(self, name))}
        prior, names = self.replace(**fewer) if fewer else self, self.provenance.features
        return prior.marked(features=names and tuple(names[j] for j in columns))

    def extended(self, source: Array, center: Array, factor: Array, columns: Features) -> Self:
        """Column j is its old ``source[j]`` or, where that is -1, a new level with this center and factor.

        In all else, such as its bounds, a new level is like an old one of its term.
        """
        old, terms = source >= 0, columns.term_numbers
        sibling = np.zeros(terms.max() + 1, dtype=int)
        sibling[terms[old]] = source[old]
        prior = self.take(np.where(old, source, sibling[terms]))
        given = {"center": center, "factor": factor}
        names = given.keys() & self.by_column.keys()
        return prior.replace(**{name: np.where(old, getattr(prior, name), given[name]) for name in names})

    def _strength(self, name: str, value: Any, degree: float) -> Parameter:
        power = {"penalty": 2.0, "absolute": 0.0, "noise": degree}[self.units]
        return Parameter(name, value, degree=degree, sigma_power=power)

    @property
    def has_mode(self) -> bool:
        return not PENALTIES.isdisjoint(self.offers)

    @property
    def is_flat(self) -> bool:
        return not any(row.active for row in self.strengths)

    @property
    def is_learned(self) -> bool:
        return any(row.learned for row in self.strengths)

    def absolute_strengths(self, sigma: float = 1.0) -> dict[str, float]:
        for row in self.strengths:
            if not isinstance(row.value, float):
                name = row.argument or row.name
                raise ValueError(f"{self!r} has no number for {name}; give it one, as in {name}=1.0")
        return {row.name: row.value / sigma**row.sigma_power for row in self.strengths}

    def replace(self, **changes: Any) -> Self:
        """The same prior with some strengths, or center, factor or units, changed."""
        given = dict(self.given)
        if any(row.name in changes for row in self.strengths):
            given = {name: value for name, value in given.items() if name not in _ABSOLUTE_FORMS}
            given |= {row.name: row.value for row in self.strengths}
        given |= {"center": self.center, "factor": self.factor, "units": self.units} | changes
        level = None if "center" in changes else self.provenance.level
        return type(self)(**given).marked(**self.provenance.lasting(), level=level)

    def marked(self, **provenance: Any) -> Self:
        prior = copy.copy(self)
        vars(prior).update(provenance=self.provenance._replace(**provenance))
        return prior

    def per_column(self, count: int) -> tuple[Array, Array]:
        """center and factor, one value per column."""
        for name in self.by_column:
            if isinstance(value := getattr(self, name), dict):
                raise ValueError(f"{name} is given by column name, which only a Model can match; give an array")
            if np.ndim(value) and len(value) != count:
                raise ValueError(f"{name} has {len(value)} values for {count} coefficients; give one, or one each")
        factor = np.zeros(count) if self.is_flat else np.full(count, self.factor, dtype=float)
        return np.full(count, self.center, dtype=float), factor

    def _at(self, w: Any) -> Iterator[tuple["Prior", Density, Array, Array, Any]]:
        """For each block: its prior, its density at sigma = 1, its penalised variables, their factors and their log
        Jacobian, which is minus infinity for a w that breaks a bound."""
        w = np.atleast_1d(arguments.real_array("w", w))
        center = self.per_column(w.shape[-1])[0]
        for block in self.blocks(w.shape[-1]):
            variables, u = block.prior.variables(np.ones(block.columns.size)), (w - center)[..., block.columns]
            change, kept = variables.change, np.flatnonzero(variables.factor)
            v, jacobian = (u, 0.0) if change is None else (change.backward(u), change.log_diagonal[kept].sum())
            density = block.prior.of_variables(variables, kept).density(**block.prior.absolute_strengths())
            outside = ((v < variables.lower) | (v > variables.upper)).any(axis=-1)
            yield block.prior, density, v[..., kept], variables.factor[kept], np.where(outside, -np.inf, jacobian)[()]

    def penalty(self, w: Any) -> Any:
        """The penalty of the coefficients ``w``, summed over the last axis. It is infinite outside any bounds.

        Parameters
        ----------
        w : (..., p) array

        Returns
        -------
        float or (...) array

        Examples
        --------
        >>> import bayesreg as br
        >>> float(br.Laplace(2.0).penalty([1, -3]))
        8.0
        """
        parts = self._at(w)
        return sum(np.where(np.isinf(log), np.inf, each.penalty(v, factor))[()] for _, each, v, factor, log in parts)

    def logpdf(self, w: Any) -> Any:
        """The normalised log density of ``w`` at sigma = 1, summed over the last axis. Flat coefficients add 0.

        Parameters
        ----------
        w : (..., p) array

        Returns
        -------
        float or (...) array

        Examples
        --------
        >>> import bayesreg as br
        >>> float(br.Laplace(2.0).logpdf([0.5]))
        -1.0
        """
        total = 0.0
        for prior, density, v, factor, jacobian in self._at(w):
            total += jacobian
            if factor.size:
                prior.require_density()
                total -= density.penalty(v, factor) + density.log_normaliser(factor)
        return total

    def sample(self, size: Any, seed: Any = None) -> Array:
        """Independent draws at sigma = 1, in an array of shape ``size`` whose last axis is the coefficients.

        When center or factor has one value per coefficient and ``size`` does not end in their number, that axis
        is appended.

        Parameters
        ----------
        size : int or tuple of int
        seed : int, optional

        Returns
        -------
        array

        Examples
        --------
        >>> import bayesreg as br
        >>> br.Laplace(2.0).sample((1000, 3), seed=0).shape
        (1000, 3)
        """
        shape = tuple(arguments.whole_number("size", length, 0) for length in np.atleast_1d(size).tolist())
        if self.size is not None and shape[-1:] != (self.size,):
            shape += (self.size,)
        limits.require_room_for_draws(shape)
        rng, w = np.random.default_rng(arguments.seed_sequence(seed)), np.zeros(shape)
        for block in self.blocks(shape[-1]):
            variables, prior = block.prior.variables(np.ones(block.columns.size)), block.prior
            if not variables.factor.all():
                raise ValueError("a flat prior (factor 0 or strength 0) cannot be sampled; make them positive")
            density = prior.of_variables(variables, np.arange(block.columns.size)).density(**prior.absolute_strengths())
            prior.require_density()
            v = density.draw(rng, np.broadcast_to(variables.factor, (*shape[:-1], block.columns.size)))
            w[..., block.columns] = v if variables.change is None else variables.change.forward(v)
        return np.clip(self.per_column(shape[-1])[0] + w, *self.limits(shape[-1]))

    @property
    def size(self) -> int | None:
        """The number of coefficients, if an argument settles it."""
        return next((len(value) for name in self.by_column if np.ndim(value := getattr(self, name))), None)

    def to_pymc(self, name: str, *, dims: Any = None, shape: Any = None, sigma: Any = 1.0) -> Any:
        """This prior as a random variable in the PyMC model that is open.

        Strengths, ``center`` and ``factor`` may be PyMC variables. ``sigma``, a number or a variable, is the noise
        level that penalty and noise units refer to.

        Parameters
        ----------
        name : str
        dims, shape : optional
            As for PyMC's distributions.
        sigma : float or PyMC variable

        Returns
        -------
        PyMC variable

        Examples
        --------
        >>> import bayesreg as br
        >>> import pymc as pm
        >>> with pm.Model() as model:
        ...     w = br.ElasticNet(pm.HalfNormal("l1"), 1.0).to_pymc("w", shape=3)
        >>> model.free_RVs
        [l1, w]
        """
        if named := [name for name in self.by_column if isinstance(getattr(self, name), dict)]:
            raise ValueError(f"{named[0]} is given by column name, which only a Model can match; give an array")
        # The one call to a later layer: users ask the prior, and PyMC loads only then.
        return import_module("bayesreg.pymc").prior_variable(self, name, dims=dims, shape=shape, sigma=sigma)

    def _options(self) -> dict[str, Any]:
        """The constructor's arguments, without those at their default."""
        defaults = {"center": 0.0, "factor": 1.0, "units": self._default_units()}
        values = {name: getattr(self, name) for name in defaults}
        return self.given | {
            name: value
            for name, value in values.items()
            if not isinstance(value, float | str) or value != defaults[name]
        }

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={_brief(v)}' for name, v in self._options().items())})"

    def __eq__(self, other: Any) -> bool:
        if type(other) is not type(self) or self._options().keys() != other._options().keys():
            return False
        return all(_same(value, other._options()[name]) for name, value in self._options().items())

    def __hash__(self) -> int:
        return hash((type(self), self.units))


def _same(first: Any, second: Any) -> bool:
    """A sparse precision is compared without filling it in."""
    sparse = isinstance(first, CarriedNormal) or isinstance(second, CarriedNormal)
    return type(first) is type(second) and first == second if sparse else np.array_equal(first, second)


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.ndim > 1:
        return f"<{' x '.join(map(str, value.shape))}>"
    if isinstance(value, np.ndarray):
        return np.array2string(value, precision=4, separator=", ", threshold=6, edgeitems=2)
    return f"{value:.6g}" if isinstance(value, float) else repr(value)
