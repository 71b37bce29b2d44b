"""A prior as its user stated it: the arguments, and the strengths that they come to."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from bayesreg.core.capabilities import PENALTIES, Capability
from bayesreg.core.parameters import Parameter
from bayesreg.guards import arguments
from bayesreg.guards.alignment import column_labels
from bayesreg.guards.arguments import Array, Immutable
from bayesreg.priors.carried import CarriedNormal
from bayesreg.priors.checks import checked_per_column
from bayesreg.priors.provenance import Provenance

UNITS = ("penalty", "absolute", "noise")
_ABSOLUTE_FORMS = ("scale", "inclusion")  # Arguments that state a density rather than a penalty.


class StatedPrior(Immutable, ABC):
    center: Any
    factor: Any
    units: str
    given: dict[str, Any]  # The subclass's own arguments, as the user passed them.
    provenance: Provenance

    name: ClassVar[str]  # As the command line spells it.
    aliases: ClassVar[tuple[str, ...]] = ()  # Its other spellings there.
    held_on_paths: tuple[str, ...] = ()  # The strengths that a path does not move.
    # The arguments that may have a value for each column, with that of a column that a dict leaves out.
    by_column: ClassVar[dict[str, float]] = {"center": 0.0, "factor": 1.0}
    offers: frozenset[Capability]
    numbers: Array | None = None  # For a GROUP_PENALTY: each column's group, once they are known.
    layout: Any = None  # For a prior BY_LEVEL: how its columns make up the levels, once that is known.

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
