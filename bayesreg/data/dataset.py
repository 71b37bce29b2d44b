"""The user's data, checked and copied."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesreg import arguments
from bayesreg.arguments import Array
from bayesreg.data.encoding import Encoding
from bayesreg.data.matrices import Matrix
from bayesreg.families import Family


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

    @classmethod
    def read(cls, X: Any, y: Any, family: Family, weights: Any, offset: Any, event: Any) -> "Dataset":
        encoding, matrix = Encoding.learn(X)
        rows = matrix.shape[0]
        if 0 in matrix.shape:
            raise ValueError(f"X has shape {matrix.shape}; it needs at least one row and one column")
        response, classes = family.read_response(y, rows, event)
        weights = arguments.row_values("weights", 1 if weights is None else weights, rows)
        arguments.require("weights", weights, weights >= 0, "weights must be zero or positive")
        if not weights.any():
            raise ValueError("weights are all 0; at least one row needs a positive weight")
        offset = None if offset is None else arguments.row_values("offset", offset, rows)
        return cls(matrix, response, weights, offset, family, encoding, classes)

    @property
    def offset_or_zeros(self) -> Array:
        return np.zeros(self.y.size) if self.offset is None else self.offset

    def take(self, rows: Array) -> "Dataset":
        offset = None if self.offset is None else self.offset[rows]
        return replace(self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows], offset=offset)

    def weighted_rows(self) -> "Dataset":
        """Without the rows of weight 0."""
        return self if self.weights.all() else self.take(np.flatnonzero(self.weights))

    def response_sd(self) -> float:
        """The weighted standard deviation of y - offset."""
        response = self.y - self.offset_or_zeros
        shifted = response - response[np.argmax(self.weights)]  # Exactly 0 when constant.
        shares = self.weights / self.weights.sum()
        return float(np.sqrt(shares @ (shifted - shares @ shifted) ** 2))
