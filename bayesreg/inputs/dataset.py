"""The user's data, checked and copied."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bayesreg import arguments, front_end
from bayesreg.arguments import Array
from bayesreg.families import Family
from bayesreg.inputs.arrays import Matrix
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.origin import Origin
from bayesreg.inputs.roles import warn_of_declared_order
from bayesreg.inputs.sources import HeldColumns
from bayesreg.inputs.tables import read_table
from bayesreg.matrices.dense import DenseDesign
from bayesreg.matrices.sparse import SparseDesign

NO_WEIGHT = "weights are all 0; at least one row needs a positive weight"


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows in the user's units. ``offset`` is None when none was given; ``classes`` is (other, event) or None."""

    X: Matrix
    y: Array
    weights: Array
    offset: Array | None
    family: Family
    encoding: Encoding
    classes: tuple[Any, Any] | None
    places: Array | None = None  # Of these rows among those that the user gave, if some were dropped.
    held: HeldColumns | None = None  # The columns behind transforms and interactions.
    origin: Origin | None = None

    @classmethod
    def read(
        cls, X: Any, y: Any, family: Family, weights: Any, offset: Any, event: Any, missing: str = "raise"
    ) -> "Dataset":
        given = y, weights, offset
        table = read_table(X, {"y": y, "weights": weights, "offset": offset}, missing)
        encoding, matrix, roles, places, order, held = table
        y, weights, offset = roles["y"], roles["weights"], roles["offset"]
        rows = matrix.shape[0]
        if encoding.labels is None:  # A frame has been checked, and a formula may ask for the intercept alone.
            require_some(matrix.shape)
        with arguments.numbering_rows(places):
            response, classes = family.read_response(y, rows, event)
            weights = read_weights(weights, rows)
            offset = None if offset is None else arguments.row_values("offset", offset, rows)
        if not weights.any():
            raise ValueError(NO_WEIGHT)
        if event is None:
            warn_of_declared_order(order, classes)
        return cls(matrix, response, weights, offset, family, encoding, classes, places, held, Origin.of(X, *given))

    @property
    def offset_or_zeros(self) -> Array:
        return np.zeros(self.y.size) if self.offset is None else self.offset

    def take(self, rows: Array) -> "Dataset":
        offset = None if self.offset is None else self.offset[rows]
        places = (np.arange(self.y.size) if self.places is None else self.places)[rows]
        rest: dict[str, Any] = {"offset": offset, "places": places, "held": self.held and self.held.take(rows)}
        return replace(self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows], **rest)

    def with_family(self, family: Family) -> "Dataset":
        return replace(self, family=family)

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
        return float(np.average(self.y, weights=self.weights))

    def response_sd(self) -> float:
        """The weighted standard deviation of y - offset."""
        response = self.y - self.offset_or_zeros
        shifted = response - response[np.argmax(self.weights)]  # Exactly 0 when constant.
        shares = self.weights / self.weights.sum()
        return float(np.sqrt(shares @ (shifted - shares @ shifted) ** 2))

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
