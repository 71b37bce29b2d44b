"""The user's data, checked and copied."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bayesreg import arguments, front_end
from bayesreg.arguments import Array
from bayesreg.families import Family
from bayesreg.families.links import SOFTMAX
from bayesreg.inputs.arrays import Matrix
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.origin import Origin
from bayesreg.inputs.responses import class_offsets
from bayesreg.inputs.roles import warn_of_declared_order
from bayesreg.inputs.sources import HeldColumns
from bayesreg.inputs.tables import read_table
from bayesreg.matrices.dense import DenseDesign
from bayesreg.matrices.sparse import SparseDesign

NO_WEIGHT = "weights are all 0; at least one row needs a positive weight"


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows in the user's units. ``offset`` is None when none was given; ``classes`` are as in ``read_response``."""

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

    @classmethod
    def read(
        cls, X: Any, y: Any, family: Family, weights: Any, offset: Any, event: Any, missing: str = "raise",
        **companions: Any,
    ) -> "Dataset":  # fmt: skip
        """``companions`` complete y, as its status or trials."""
        given = {"y": y, "weights": weights, "offset": None if family.link is SOFTMAX else offset} | companions
        encoding, matrix, roles, places, order, held = read_table(X, given, missing)
        rows, origin = matrix.shape[0], Origin.of(X, *given.values())
        if encoding.labels is None:  # A frame has been checked, and a formula may ask for the intercept alone.
            require_some(matrix.shape)
        with arguments.numbering_rows(places):
            y, sizes = family.join_response(roles["y"], {role: roles[role] for role in companions}, rows)
            response, classes = family.read_response(y, rows, event)
            weights, family = read_weights(roles["weights"], rows) * sizes, family.with_classes(classes)
            if roles["offset"] is not None:
                offset = arguments.row_values("offset", roles["offset"], rows)
        if offset is not None and family.predictors:
            offset = class_offsets(family, origin, offset, origin.rows)[slice(None) if places is None else places]
        if not weights.any():
            raise ValueError(NO_WEIGHT)
        if event is None and not family.predictors:
            warn_of_declared_order(order, classes)
        return cls(matrix, response, weights, offset, family, encoding, classes, places, held, origin)

    @property
    def offset_or_zeros(self) -> Array:
        return np.zeros((self.y.size, *self.family.predictors)) if self.offset is None else self.offset

    def take(self, rows: Array) -> "Dataset":
        offset = None if self.offset is None else self.offset[rows]
        places = (np.arange(self.y.size) if self.places is None else self.places)[rows]
        rest: dict[str, Any] = {"offset": offset, "places": places, "held": self.held and self.held.take(rows)}
        return replace(self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows], **rest)

    def with_family(self, family: Family) -> "Dataset":
        return replace(self, family=family)

    def with_columns(self, encoding: Encoding, kept: Array) -> "Dataset":
        matrix = self.X[:, np.flatnonzero(kept)]
        return replace(self, X=matrix if sparse.issparse(matrix) else np.ascontiguousarray(matrix), encoding=encoding)

    def joined(self, later: "Dataset") -> "Dataset":
        """Two parts of one table, which both know their ``places``."""
        X = sparse.vstack([self.X, later.X], "csc") if sparse.issparse(self.X) else np.vstack([self.X, later.X])
        names = ["y", "weights", "places", *["offset"] * (self.offset is not None)]
        by_row: dict[str, Any] = {name: np.concatenate([getattr(self, name), getattr(later, name)]) for name in names}
        return replace(self, X=X, held=self.held and later.held and self.held.joined(later.held), **by_row)

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape

    @property
    def sample(self) -> "Dataset":
        """Of partitioned rows, this is only some."""
        return self

    def name_row(self, row: Any) -> str:
        """For a message."""
        return front_end.row(row if self.places is None else self.places[row])

    def weighted_rows(self) -> "Dataset":
        """Without the rows of weight 0."""
        return self if self.weights.all() else self.take(np.flatnonzero(self.weights))

    @property
    def weighted_count(self) -> int:
        return int(np.count_nonzero(self.weights))

    def in_memory(self, purpose: str, instead: str = "") -> "Dataset":
        """For a ``purpose`` that partitioned rows cannot serve."""
        return self

    def check_varies(self) -> None:
        self.family.check_varies(self.y[self.weights > 0])

    def response_mean(self) -> float:
        return self.family.typical_response(self.y, self.weights)

    def response_sd(self) -> float:
        return self.family.spread(self.y, self.weights / self.weights.sum(), self.offset_or_zeros)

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


def read_weights(weights: Any, rows: int) -> Array:
    weights = arguments.row_values("weights", 1 if weights is None else weights, rows)
    arguments.require("weights", weights, weights >= 0, "weights must be zero or positive")
    return weights
