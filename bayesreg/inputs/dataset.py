"""The user's data, checked and copied."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse

from bayesreg.families import Family
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import Matrix
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.formulas import Formula
from bayesreg.inputs.frames import Frame
from bayesreg.inputs.origin import Origin
from bayesreg.inputs.responses import class_offsets, column_name
from bayesreg.inputs.roles import Roles, read_frequency, read_weights, repeats_of, warn_of_declared_order
from bayesreg.inputs.rows import Merge, OfRows
from bayesreg.inputs.sources import HeldColumns
from bayesreg.inputs.tables import read_table
from bayesreg.matrices.dense import DenseDesign
from bayesreg.matrices.sparse import SparseDesign
from bayesreg.messages import front_end
from bayesreg.responses import ROLES, Tally

NO_WEIGHT = "weights are all 0; at least one row needs a positive weight, and a positive frequency"


class Copies(NamedTuple):
    """So many copies of each of these rows."""

    rows: Array
    frequency: Array


Part = Array | Copies  # Of a dataset. Rows that are only numbered come with all their copies.


def rows_of(part: Part) -> Array:
    return part.rows if isinstance(part, Copies) else part


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows in the user's units. ``offset`` is None when none was given; ``classes`` are as in a ``Reading``.

    ``weights`` multiply the rows' losses: each is the user's weight, times any trials, times the row's ``frequency``.
    """

    X: Matrix
    y: Array
    weights: Array
    offset: Array | None
    family: Family
    encoding: Encoding
    classes: tuple[Any, ...] | None
    places: Array | None = None  # Of these rows among those that the user gave, if some were dropped.
    held: HeldColumns | None = None  # The columns behind transforms and interactions.
    origin: Origin | None = None
    frequency: Array | None = None  # None if each row is there once.
    weight_columns: dict[str, str] = field(default_factory=dict)  # By role, the named columns that weigh the rows.
    role_columns: dict[str, str] = field(default_factory=dict)  # And those that became y and its fields.
    strata: tuple[str, ...] = ()  # As in a ``Reading``.

    is_partitioned: ClassVar[bool] = False

    @classmethod
    def read(cls, X: Any, family: Family, given: Roles, event: Any = None, missing: str = "raise") -> "Dataset":
        """``given`` has y, the weights, frequency and offset (each of which may be None), and the response's roles."""
        response, offset = family.response, given["offset"]
        by_class = family.link.over_classes  # Its offsets are a table, which is read apart.
        given = given | {"offset": None} if by_class else given
        encoding, matrix, roles, places, order, held = read_table(X, given, missing, family.further_predictors)
        rows, origin = matrix.shape[0], Origin.of(X, *given.values())
        if encoding.labels is None:  # A frame has been checked, and a formula may ask for the intercept alone.
            require_some(matrix.shape)
        further = [role for role in given if role in ROLES]
        with arguments.numbering_rows(places):
            columns = {role: roles[role] for role in further}
            y, sizes, classes, strata = (
                response.read_like(roles["y"], columns, rows, family.classes)
                if family.classes  # They come from an earlier fit, and these rows may lack some.
                else response.in_order(response.read(roles["y"], columns, rows, event), order)
            )
            weights, frequency = read_row_weights(roles["weights"], roles["frequency"], rows)
            weights, family = weights * sizes, family.with_classes(classes)
            if roles["offset"] is not None:
                offset = arguments.row_values("offset", roles["offset"], rows)
        if offset is not None and by_class:
            offset = class_offsets(family, origin, offset, origin.rows)[slice(None) if places is None else places]
        if not weights.any():
            raise ValueError(NO_WEIGHT)
        names = {role: column_name(X, given[role]) for role in further}
        response.warn_if_misread(y, names if given["weights"] is None else names | {"weights": None})
        if event is None and response.has_event:
            warn_of_declared_order(order, classes)
        role_columns = {
            role: given[role] for role in further if isinstance(given[role], str) and not ROLES[role].is_size
        }
        if encoding.response is not None and (given["y"] is None or isinstance(given["y"], str)):
            role_columns["y"] = encoding.response
        return cls(
            matrix, y, weights, offset, family, encoding, classes, places, held, origin,
            frequency=frequency, weight_columns=weight_columns(given), strata=strata,
            role_columns=role_columns,
        )  # fmt: skip

    @property
    def offset_or_zeros(self) -> Array:
        return np.zeros((self.y.size, *self.family.class_axis)) if self.offset is None else self.offset

    def take(self, part: Part) -> Self:
        rows, weights = rows_of(part), self.weights_of(part)
        frequency = None if self.frequency is None else self.frequency[rows]
        frequency = part.frequency if isinstance(part, Copies) else frequency
        offset = None if self.offset is None else self.offset[rows]
        places = (np.arange(self.y.size) if self.places is None else self.places)[rows]
        rest: dict[str, Any] = {"offset": offset, "places": places, "held": self.held and self.held.take(rows)}
        return replace(self, X=self.X[rows], y=self.y[rows], weights=weights, frequency=frequency, **rest)

    def weights_of(self, part: Part) -> Array:
        return self.copy_weights[part.rows] * part.frequency if isinstance(part, Copies) else self.weights[part]

    def with_family(self, family: Family) -> Self:
        return replace(self, family=family)

    def with_encoding(self, encoding: Encoding) -> Self:
        """One that gives the same columns."""
        return replace(self, encoding=encoding)

    def read_again(self, X: Any, encoding: Encoding) -> Self:
        """With the columns that another encoding makes of X, the table that these rows were read from."""
        frame = X.frame if isinstance(X, Formula) else Frame(X)
        frame = frame if self.places is None else frame.take(np.isin(np.arange(frame.rows), self.places))
        return replace(self, X=encoding.read_frame(frame)[0], encoding=encoding, held=HeldColumns.of(frame, encoding))

    def with_columns(self, encoding: Encoding, kept: Array) -> Self:
        matrix = self.X[:, np.flatnonzero(kept)]
        return replace(self, X=matrix if sparse.issparse(matrix) else np.ascontiguousarray(matrix), encoding=encoding)

    def joined(self, later: "Dataset") -> "Dataset":
        """Two parts of one table, which both know their ``places``."""
        X = sparse.vstack([self.X, later.X], "csc") if sparse.issparse(self.X) else np.vstack([self.X, later.X])
        names = [name for name in ("y", "weights", "places", "offset", "frequency") if getattr(self, name) is not None]
        by_row: dict[str, Any] = {name: np.concatenate([getattr(self, name), getattr(later, name)]) for name in names}
        return replace(self, X=X, held=self.held and later.held and self.held.joined(later.held), **by_row)

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.X)

    @property
    def entries(self) -> int:
        """The numbers that X stores."""
        return self.X.size

    @property
    def weight_sum(self) -> float:
        return float(self.weights.sum())

    @property
    def copy_count(self) -> float:
        """Of the rows of positive weight."""
        return self.weighted_count if self.frequency is None else float(self.frequency[self.weights > 0].sum())

    @property
    def observation_count(self) -> float:
        return float(self.counts.sum())

    def total(self, function: OfRows, merge: Merge) -> Any:
        return function(self.weighted_rows(), 0)

    @property
    def sample(self) -> "Dataset":
        """Of partitioned rows, this is only some."""
        return self

    def codes_of(self, argument: str, values: Any) -> tuple[Array, list[Any]]:
        """Each row's place among the sorted labels, and those. ``values`` are given for each row of the user's table,
        or name any of its columns."""
        assert self.origin is not None
        return self.origin.codes(argument, values, self.places)

    def name_row(self, row: Any) -> str:
        """For a message."""
        return front_end.row(row if self.places is None else self.places[row])

    def weighted_rows(self) -> Self:
        """Without the rows of weight 0."""
        return self if self.weights.all() else self.take(np.flatnonzero(self.weights))

    @property
    def weighted_count(self) -> int:
        return int(np.count_nonzero(self.weights))

    @property
    def copy_weights(self) -> Array:
        """The weight of one copy of each row."""
        return self.weights if self.frequency is None else self.weights / np.where(self.weights > 0, self.frequency, 1)

    @property
    def counts(self) -> Array:
        """The observations, or single trials, that each row stands for."""
        if self.family.weights_are_copies:
            return self.weights
        return (self.weights > 0) * (1.0 if self.frequency is None else self.frequency)

    @property
    def mean_precision(self) -> float:
        return float(self.weights.sum() / self.counts.sum())

    @cached_property
    def precision(self) -> Array:
        """The weight of each of those observations: weights = counts * precision. A row of weight 0 gets the mean."""
        if self.family.weights_are_copies:
            return np.ones(self.y.size)
        return np.where(self.weights > 0, self.copy_weights, self.mean_precision if self.weights.any() else 1.0)

    def tally(self) -> Tally:
        """The family's, with the copies that the frequency adds."""
        weights = self.precision if self.family.weights_are_precisions else self.copy_weights
        total, size, copies = self.family.response.tally(self.y, weights)
        return Tally(total, size, copies * (self.weights > 0) * (1.0 if self.frequency is None else self.frequency))

    @property
    def repeats(self) -> Array:
        """How often a table without frequencies would repeat each row of positive weight."""
        return (self.weights > 0) * (1.0 if self.frequency is None else repeats_of(self.frequency))

    @property
    def repeated_count(self) -> int:
        """The rows of that table."""
        return int(self.repeats.sum())

    @property
    def differ_in_weight(self) -> bool:
        """Whether the rows of that table do, beyond rounding."""
        weights = self.weights[self.weights > 0] / self.repeats[self.weights > 0]
        return bool(np.ptp(weights) > 1e-12 * weights.max())

    def repeated_rows(self, places: Array) -> Part:
        """The rows at these ``places`` in that table."""
        repeats = self.repeats
        rows = np.searchsorted(np.cumsum(repeats), places, side="right")
        return rows if self.frequency is None else Copies(rows, np.where(repeats[rows] > 1, 1.0, self.frequency[rows]))

    def remainder(self, part: Part) -> Part:
        """What is left of the rows of positive weight without it."""
        if not isinstance(part, Copies):
            return np.flatnonzero((self.weights > 0) & (np.bincount(part, minlength=self.y.size) == 0))
        assert self.frequency is not None
        left = self.frequency - np.bincount(part.rows, part.frequency, self.y.size)
        rows = np.flatnonzero((self.weights > 0) & (left > 1e-6 * np.minimum(self.frequency, 1)))
        return Copies(rows, left[rows])

    def in_memory(self, purpose: str, instead: str = "") -> "Dataset":
        """For a ``purpose`` that partitioned rows cannot serve."""
        return self

    def check_varies(self) -> None:
        self.family.check_varies(self.y[self.weights > 0])

    def response_mean(self) -> float:
        return self.family.response.typical(self.y, self.weights)

    def response_sd(self) -> float:
        return self.family.response.spread(self.y, self.weights / self.weights.sum(), self.offset_or_zeros)

    @property
    def design_kind(self) -> Any:
        return SparseDesign if sparse.issparse(self.X) else DenseDesign

    def column_moments(self) -> tuple[Array, Array, Array]:
        """Each column's mean and variance, and whether it is worth centring. Every weight must be positive."""
        return self._moments

    @cached_property
    def _moments(self) -> tuple[Array, Array, Array]:
        mean, variance = self.design_kind.moments(self.X, self.weights)
        return mean, variance, self.design_kind.worth_centring(self.X, mean, variance)


def require_some(shape: tuple[int, ...]) -> None:
    if 0 in shape:
        raise ValueError(f"X has shape {shape}; it needs at least one row and one column")


def read_row_weights(weights: Any, frequency: Any, rows: int) -> tuple[Array, Array | None]:
    """Each row's weight times its frequency, and the frequency if there is one."""
    if frequency is None:
        return read_weights(weights, rows), None
    frequency = read_frequency(frequency, rows)
    return read_weights(weights, rows) * frequency, frequency


def weight_columns(roles: Roles) -> dict[str, str]:
    weighing = "weights", "frequency", *(role.name for role in ROLES.values() if role.is_size)
    return {role: roles[role] for role in weighing if isinstance(roles.get(role), str)}
