"""What a model must know of where a prior came from, and what a prior must know of its columns."""

from collections.abc import Mapping
from enum import Enum
from typing import Any, NamedTuple, Protocol

from bayesreg.core.hyperpriors import Hyperprior
from bayesreg.guards.arguments import Array
from bayesreg.priors.carried import CarriedNormal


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
    rows: float = 0.0  # How many its posterior stands for, if that is the prior.
    is_exact: bool = False  # Whether that posterior was the normal that stands for it.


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

    def random_effect(self) -> tuple[str, tuple[str, ...], tuple[int, ...]]:
        """That which they make up: the name of its groups, those of a level's effects, and how many each term has."""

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
