"""Everything but the coefficients: one table of the family's parameters and each block's strengths.

Here sigma is the square root of the dispersion, by which a loss in penalty units is divided. It is the noise's
standard deviation for a Gaussian family, and 1 for a family with no dispersion.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayesreg.core import numeric
from bayesreg.core.hyperpriors import FreeNormal, Hyperprior, LogDensity
from bayesreg.core.transforms import POSITIVE, REAL, Transform
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array


class Parameter(NamedTuple):
    """A number, or ``size`` of them, in the user's units. In absolute units it is value / sigma^sigma_power.

    A hyperprior is a density of the free numbers behind the ``transform``: for a positive number, of its logarithm.
    """

    name: str
    value: Any  # A number, a hyperprior, a PyMC variable, or None for the default hyperprior.
    # The default hyperprior, or one for each element. It describes (the absolute value) * sigma^default_power.
    default: LogDensity | tuple[LogDensity, ...] | None = None
    transform: Transform = POSITIVE
    size: int | None = None
    sigma_power: float = 0.0
    default_power: float = 0.0
    degree: float = 0.0  # Of a strength: widening the prior by c divides it by c^degree.
    in_sigma: float = 0.0  # Of a family's parameter: sigma is the product of each value^in_sigma.
    floor: float = -math.inf  # The least that the free number may be.
    highest_start: float = math.inf  # The most that it may be where a chain starts.
    is_shape: bool = False  # Of a prior: it is no strength but a pure number, the same in all units and at any width.
    lean: float = 0.0  # Of a strength beside a learned shape: its default is the law of value * exp(-lean / shape).
    argument: str = ""  # By which a user gives it, if not its name.
    labels: tuple[str, ...] = ()  # The names of its elements, if they are not numbered.

    @property
    def signed(self) -> bool:
        """Whether its free number is anything but its logarithm."""
        return self.transform is not POSITIVE

    @property
    def element_names(self) -> list[str]:
        if self.size is None:
            return [self.name]
        return list(self.labels) or [f"{self.name}[{k}]" for k in range(self.size)]

    def prefixed(self, prefix: str) -> "Parameter":
        if not prefix:
            return self
        return self._replace(name=f"{prefix}_{self.name}", labels=tuple(f"{prefix}_{each}" for each in self.labels))

    @property
    def elements(self) -> list["Parameter"]:
        """One row of a table for each of its numbers."""
        if self.size is None:
            return [self]
        values = [self.value] * self.size if self.learned else self.value
        laws = [self.default] * self.size if isinstance(self.default, LogDensity | None) else self.default
        each = zip(self.element_names, values, laws, strict=True)
        return [self._replace(name=name, value=value, default=law, size=None) for name, value, law in each]

    def among(self, values: Mapping[str, Any]) -> Any:
        """Its value, given whole or element by element, with the elements along the last axis. None if it is absent."""
        if self.name in values or not self.size or self.element_names[0] not in values:
            return values.get(self.name)
        return np.stack([values[name] for name in self.element_names], axis=-1)

    def checked(self) -> Any:
        """The value that a user gave, as a float or a tuple of them."""
        if self.value is None or isinstance(self.value, FreeNormal if self.signed else Hyperprior):
            return self.value
        if self.size is None and not self.signed:
            return arguments.positive(self.name, self.value)
        values = arguments.finite_array(self.name, self.value).ravel()
        if self.size != 0 and values.size != (self.size or 1):  # A size of 0 waits for the data to settle it.
            raise ValueError(f"{self.name} has {values.size} values; give {self.size or 1}, or leave it out")
        with np.errstate(all="ignore"):
            if not np.isfinite(self.transform.free(values, numeric)).all():
                raise ValueError(f"{self.name} must be {self.transform.rule}, got {self.value!r}")
        return float(values[0]) if self.size is None else tuple(values.tolist())

    @property
    def learned(self) -> bool:
        return self.value is None or isinstance(self.value, Hyperprior)

    @property
    def active(self) -> bool:
        """A strength that is fixed at 0 plays no part."""
        return self.learned or not isinstance(self.value, float) or self.value != 0

    @property
    def law(self) -> LogDensity:
        """Of the transform of a learned parameter."""
        law = self.default if self.value is None else self.value.law()
        assert isinstance(law, LogDensity)  # Defaults are filled in before a table is made.
        return law

    @property
    def law_power(self) -> float:
        """Its law is that of (the absolute value) * sigma^this."""
        return self.default_power if self.value is None else self.sigma_power


class ParameterTable:
    """The learned rows form the vector z. Each element is the transform of what that row's law describes.

    Group 0 is the family's, and group k + 1 holds block k's strengths. In absolute units, row i is
    multipliers[i] * exp(exponents[i] @ z), and times its own element of z too if it is signed and learned. A row
    that leans on its block's shape is also multiplied by exp(leans[i] / shape), where shape = exp(z[shape_places[i]]).
    """

    def __init__(self, groups: Sequence[tuple[str, Sequence[Parameter]]]) -> None:
        """Each group has a prefix for its names."""
        # The elements of a learned parameter may be tied together by its transform.
        self.tied_in = [
            {
                row.name: row.prefixed(prefix)
                for row in rows
                if row.learned and (row.size or row.transform not in (POSITIVE, REAL))
            }
            for prefix, rows in groups
        ]
        self.tied = [row for own in self.tied_in for row in own.values()]
        groups = [(prefix, [each for row in rows for each in row.elements]) for prefix, rows in groups]
        self.rows = [row for _, rows in groups for row in rows]
        self.names = names = [row.prefixed(prefix).name for prefix, rows in groups for row in rows]
        counter = iter(range(len(names)))
        self.groups = [{row.name: next(counter) for row in rows} for _, rows in groups]
        self.learned = [i for i, row in enumerate(self.rows) if row.learned]
        self.sampled = {names[i]: self.rows[i] for i in self.learned}
        if len(self.sampled) < len(self.learned):
            raise ValueError(f"learned parameters share a name, among {names}; give each block a name of its own")
        self.of_family = sum(i < len(self.groups[0]) for i in self.learned)  # They come first in z.
        self.laws = [row.law for row in self.sampled.values()]
        self.center = np.array([min(row.law.peak(), row.highest_start) for row in self.sampled.values()])
        self.floors = np.array([row.floor for row in self.sampled.values()])

        # log sigma = fixed_log_sigma + in_sigma @ z
        self.in_sigma = np.array([row.in_sigma for row in self.sampled.values()])
        self.fixed_log_sigma = math.fsum(
            row.in_sigma * math.log(row.value) for row in self.rows if row.in_sigma and not row.learned
        )
        powers = np.array([row.law_power for row in self.rows])
        self.multipliers = np.array([1.0 if row.learned else row.value for row in self.rows])
        self.multipliers *= np.exp(-powers * self.fixed_log_sigma)
        self.exponents, self.signed_places = -np.outer(powers, self.in_sigma), np.full(len(names), -1)
        for place, i in enumerate(self.learned):
            if self.rows[i].signed:
                self.signed_places[i] = place
            else:
                self.exponents[i, place] += 1
        self.leans, self.shape_places = np.array([row.lean for row in self.rows]), np.full(len(names), -1)
        for group in self.groups:
            leaning = [i for i in group.values() if self.rows[i].lean]
            for shape in (i for i in group.values() if leaning and self.rows[i].is_shape):
                self.shape_places[leaning] = self.learned.index(shape)

    @property
    def ties_priors_to_family(self) -> bool:
        """Whether some strength, in absolute units, moves with a learned parameter of the family, such as sigma."""
        return bool(self.exponents[len(self.groups[0]) :, : self.of_family].any())

    def leaning(self, z: Array) -> Array:
        """What each row's lean adds to its logarithm, along the last axis."""
        added, rows = np.zeros((*z.shape[:-1], len(self.rows))), np.flatnonzero(self.leans)
        added[..., rows] = self.leans[rows] * np.exp(-z[..., self.shape_places[rows]])
        return added

    def log_sigma(self, z: Array) -> Array:
        return self.fixed_log_sigma + z @ self.in_sigma

    def values(self, z: Array) -> Array:
        """Every row in absolute units, along the last axis."""
        values = self.multipliers * np.exp(z @ self.exponents.T + self.leaning(z))
        for place, i in enumerate(self.learned):
            if self.rows[i].signed:
                values[..., i] *= z[..., place]
        for row in self.tied:
            values[..., self.rows_of(row)] = np.stack(row.transform.internal(self.free_of(row, z), numeric), axis=-1)
        return values

    def rows_of(self, parameter: Parameter) -> slice:
        first = self.names.index(parameter.element_names[0])
        return slice(first, first + (parameter.size or 1))

    def free_of(self, parameter: Parameter, z: Array) -> list[Array]:
        return [z[..., self.learned.index(self.names.index(name))] for name in parameter.element_names]

    def group(self, number: int, z: Array) -> dict[str, Any]:
        """One group's values by name, in absolute units."""
        values = self.values(z)
        return {name: values[..., i][()] for name, i in self.groups[number].items()}

    def start(self, rng: np.random.Generator) -> Array:
        """Each chain starts somewhere else, so that their agreement means something."""
        return self.center + [rng.uniform(-0.5, 0.5) * min(1, 1 / abs(law.power)) for law in self.laws]

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """z (count, sampled) from the hyperpriors."""
        return np.reshape([law.draw(rng, count) for law in self.laws], (len(self.laws), count)).T

    def at_floor(self, z: Array) -> bool:
        return bool(np.any(z < self.floors + 1))

    def to_user(self, z: Array) -> dict[str, Array]:
        """The learned parameters by name, in the user's units."""
        log_sigma, found = self.log_sigma(z), {}
        z = z + self.leaning(z)[..., self.learned]
        for place, (name, row) in enumerate(self.sampled.items()):
            held = z[..., place] if row.signed else np.exp(z[..., place])
            found[name] = held * np.exp((row.sigma_power - row.law_power) * log_sigma)
        for row in self.tied:
            found.update(zip(row.element_names, row.transform.constrain(self.free_of(row, z), numeric), strict=True))
        return found

    def from_user(self, values: Mapping[str, Any]) -> Array:
        rows, z = self.sampled.items(), []
        for row in (row for row in self.tied if row.signed):
            free = row.transform.free([values[name] for name in row.element_names], numeric)
            values = {**values, **dict(zip(row.element_names, free, strict=True))}
        log_sigma = self.fixed_log_sigma + sum(
            row.in_sigma * np.log(values[name]) for name, row in rows if row.in_sigma
        )
        for name, row in rows:
            held = values[name] * np.exp((row.law_power - row.sigma_power) * log_sigma)
            z.append(held if row.signed else np.log(held))
        leaned = np.stack(z, axis=-1) if z else np.zeros(0)
        return leaned - self.leaning(leaned)[..., self.learned]

    def log_priors(self, values: Mapping[str, Any]) -> dict[str, Array]:
        """The log density of each learned parameter itself (not of its transform) given sigma, in the user's units."""
        z, found = self.from_user(values), {}
        for place, (name, row) in enumerate(self.sampled.items()):
            jacobian = (row.sigma_power - row.law_power) * self.log_sigma(z) if row.signed else np.log(values[name])
            found[name] = row.law.at(z[..., place]) - jacobian
        for row in self.tied:
            jacobian = row.transform.log_jacobian(self.free_of(row, z), numeric) if row.signed else 0.0
            found[row.name] = sum(map(found.pop, row.element_names)) - jacobian
        return found
