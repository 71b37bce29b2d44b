"""A sparse design matrix, stored column by column. One of zeros and ones stores no values."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.arguments import Array
from bayesreg.compiled import kernel, with_methods
from bayesreg.families.base import RowLoss


@with_methods
class SparseColumns(NamedTuple):
    starts: Array
    rows: Array  # Unsigned, which spares numba its test for negative indices.
    values: Array  # Empty when every stored entry is 1.
    scales: Array  # Multiplies each column.

    def add_product(self, u: Array, out: Array) -> None:
        for j in range(u.size):
            if u[j] != 0.0:
                self.shift_by_column(j, u[j], out)

    def scores(self, residual: Array, out: Array) -> None:
        for j in range(out.size):
            out[j] = self.column_dot(j, residual)

    def column_dot(self, j: int, residual: Array) -> float:
        rows, values = self.stored(j)
        total = 0.0
        if values.size:
            for k in range(rows.size):
                total += residual[rows[k]] * values[k]
        else:
            for k in range(rows.size):
                total += residual[rows[k]]
        return total * self.scales[j]

    def add_column(self, j: int, multiple: float, weights: Array, out: Array) -> None:
        rows, values = self.stored(j)
        multiple *= self.scales[j]
        for k in range(rows.size):
            out[rows[k]] += multiple * weights[rows[k]] * (values[k] if values.size else 1.0)

    def shift_by_column(self, j: int, multiple: float, out: Array) -> None:
        rows, values = self.stored(j)
        multiple *= self.scales[j]
        if values.size:
            for k in range(rows.size):
                out[rows[k]] += multiple * values[k]
        else:
            for k in range(rows.size):
                out[rows[k]] += multiple

    def column_terms(
        self, j: int, shift: float, eta: Array, row_loss: RowLoss, y: Array, weights: Array
    ) -> tuple[float, float, float]:
        (rows, values), loss, g, h = self.stored(j), 0.0, 0.0, 0.0
        for k in range(rows.size):
            i, entry = rows[k], self.scales[j] * (values[k] if values.size else 1.0)
            value, first, second = row_loss.terms(eta[i] + shift * entry, y[i])
            loss += weights[i] * value
            g += weights[i] * first * entry
            h += weights[i] * second * entry**2
        return loss, g, h

    def stored(self, j: int) -> tuple[Array, Array]:
        """Column j's rows, and its unscaled values if there are any."""
        start, stop = self.starts[j], self.starts[j + 1]
        return self.rows[start:stop], self.values[start:stop]


@kernel
def _add_product(columns: SparseColumns, u: Array, out: Array) -> None:
    columns.add_product(u, out)


@kernel
def _scores(columns: SparseColumns, residual: Array, out: Array) -> None:
    columns.scores(residual, out)


@kernel
def _moments(columns: SparseColumns, shares: Array, mean: Array, variance: Array) -> None:
    for j in range(mean.size):
        # Not columns.stored: its arrays carry no reference, and a kernel would release one.
        start, stop = columns.starts[j], columns.starts[j + 1]
        rows, values = columns.rows[start:stop], columns.values[start:stop]
        full = rows.size == shares.size
        origin = values[0] if full else 0.0  # So that a constant column's variance is exactly 0.
        first = second = 0.0
        for k in range(rows.size):
            first += shares[rows[k]] * (values[k] - origin)
            second += shares[rows[k]] * (values[k] - origin) ** 2
        mean[j], variance[j] = origin + first, max(second - first * first, 0.0)


@kernel
def _gather(starts: Array, source: Array, chosen: Array, out: Array) -> None:
    place = 0
    for j in chosen:
        piece, target = source[starts[j] : starts[j + 1]], out[place:]
        for k in range(piece.size):
            target[k] = piece[k]
        place += piece.size


def _columns_of(matrix: Any, values: Array, scales: Array) -> SparseColumns:
    rows = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return SparseColumns(matrix.indptr.astype(np.int64), rows, values, scales)


class SparseDesign:
    def __init__(self, columns: SparseColumns, height: int) -> None:
        self.columns = columns
        self.shape = height, columns.scales.size
        self.entries = columns.rows.size

    @staticmethod
    def moments(X: Any, weights: Array) -> tuple[Array, Array]:
        mean, variance = np.empty(X.shape[1]), np.empty(X.shape[1])
        _moments(_columns_of(X, X.data, mean), weights / weights.sum(), mean, variance)
        return mean, variance

    @staticmethod
    def worth_centring(X: Any, mean: Array, variance: Array) -> Array:
        """Columns far from zero, which are at least 80% stored already. Of 0/1 columns, only constant ones."""
        far = mean**2 > 4 * variance
        return far & (variance == 0) if far.any() and (X.data == 1).all() else far

    @classmethod
    def build(cls, X: Any, order: Array, shift: Array, sd: Array, intercept: bool) -> "SparseDesign":
        """A column of ones if ``intercept``, then ((X - shift) / sd)[:, order]."""
        height, width = X.shape
        moved = np.flatnonzero(shift)
        added = sparse.csc_array(np.column_stack([np.ones(height), X[:, moved].toarray() - shift[moved]]))
        binary = (X.data == 1).all() and (added.data == 1).all()
        source = _columns_of(X, X.data, 1 / sd)
        joined = SparseColumns(
            np.concatenate([source.starts, source.starts[-1] + added.indptr[1:]]),
            np.concatenate([source.rows, added.indices.astype(np.uint32)]),
            np.empty(0) if binary else np.concatenate([X.data, added.data]),
            np.concatenate([source.scales, [1.0], source.scales[moved]]),
        )
        place = np.arange(width)
        place[moved] = width + 1 + np.arange(moved.size)
        return cls(joined, height).take(np.concatenate([np.full(int(intercept), width), place[order]]))

    def product(self, u: Array) -> Array:
        out = np.zeros(self.shape[0])
        _add_product(self.columns, u, out)
        return out

    def scores(self, residual: Array) -> Array:
        out = np.empty(self.shape[1])
        _scores(self.columns, residual, out)
        return out

    def squares(self, weights: Array) -> Array:
        squared = self.columns._replace(values=self.columns.values**2, scales=self.columns.scales**2)
        return SparseDesign(squared, self.shape[0]).scores(weights)

    def gram(self, weights: Array) -> Array:
        matrix = self.to_scipy()
        return (matrix.T @ matrix.multiply(weights[:, None])).toarray()

    def cross(self, columns: Array, weights: Array) -> Array:
        return (self.take(columns).to_scipy().multiply(weights[:, None]).T @ self.to_scipy()).toarray()

    def take(self, columns: Array) -> "SparseDesign":
        starts, rows, values, scales = self.columns
        new_starts = np.concatenate([[0], np.cumsum(starts[columns + 1] - starts[columns])])
        new_rows, new_values = np.empty(new_starts[-1], np.uint32), np.empty(new_starts[-1] if values.size else 0)
        _gather(starts, rows, columns, new_rows)
        if values.size:
            _gather(starts, values, columns, new_values)
        return SparseDesign(SparseColumns(new_starts, new_rows, new_values, scales[columns]), self.shape[0])

    def to_scipy(self) -> Any:
        starts, rows, values, scales = self.columns
        data = np.repeat(scales, np.diff(starts)) * (values if values.size else 1.0)
        return sparse.csc_array((data, rows.view(np.int32), starts), shape=self.shape)

    def transposed(self) -> Array:
        return np.ascontiguousarray(self.to_scipy().T.toarray())
