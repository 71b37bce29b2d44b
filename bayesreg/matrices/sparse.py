"""A sparse design matrix, stored column by column. One of zeros and ones stores no values."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from scipy import sparse

from bayesreg.compiled import Given, Indices, Matrix, Vector, array_of, kernel
from bayesreg.compiled.linalg import copy
from bayesreg.families.loss import Loss, RowNumbers
from bayesreg.guards.arguments import Array
from bayesreg.matrices.base import Columns

_STRIP = 2**20  # Rows.
_GRAM_STRIP = 2**20  # Rows times columns.


class SparseColumns(Columns):
    starts: Indices
    rows: RowNumbers
    values: Vector  # Empty when every stored entry is 1.
    scales: Vector  # Multiplies each column.

    def add_product(self, first: int, u: Vector, out: Vector) -> None:
        for j in range(first, first + u.size):
            if u[j - first] != 0.0:
                self.shift_by_column(j, u[j - first], out)

    def scores(self, first: int, residual: Vector, out: Vector) -> None:
        for j in range(out.size):
            out[j] = self.column_dot(first + j, residual)

    def column_dot(self, j: int, residual: Vector) -> float:
        return self.dot_entries(self.starts[j], self.starts[j + 1], residual) * self.scales[j]

    def add_column(self, j: int, multiple: float, weights: Vector, out: Vector) -> None:
        rows, values = self.entries(self.starts[j], self.starts[j + 1])
        multiple *= self.scales[j]
        for k in range(rows.size):
            out[rows[k]] += multiple * weights[rows[k]] * (values[k] if values.size else 1.0)

    def shift_by_column(self, j: int, multiple: float, out: Vector) -> None:
        self.add_entries(self.starts[j], self.starts[j + 1], multiple * self.scales[j], out)

    def loss_along(self, j: int, shift: float, eta: Vector, loss: Loss) -> tuple[float, float, float]:
        (rows, values), scale = self.entries(self.starts[j], self.starts[j + 1]), self.scales[j]
        value, g, h = loss.along_sparse(eta, rows, values, shift * scale)
        return value, g * scale, h * scale * scale

    def entries(self, start: int, stop: int) -> tuple[Array, Array]:
        """Their rows, and their unscaled values if there are any."""
        return self.rows[start:stop], self.values[start:stop]

    def dot_entries(self, start: int, stop: int, residual: Vector) -> float:
        (rows, values), total = self.entries(start, stop), 0.0
        if values.size:
            for k in range(rows.size):
                total += residual[rows[k]] * values[k]
        else:
            for k in range(rows.size):
                total += residual[rows[k]]
        return total

    def add_entries(self, start: int, stop: int, multiple: float, out: Vector) -> None:
        rows, values = self.entries(start, stop)
        if values.size:
            for k in range(rows.size):
                out[rows[k]] += multiple * values[k]
        else:
            for k in range(rows.size):
                out[rows[k]] += multiple


@kernel
def _multiply(columns: SparseColumns, by_column: Vector, by_row: Vector, transposed: bool, cursors: Indices) -> None:
    """Strip by strip, so that the rows that are read or written at random stay in cache however many there are.

    ``cursors`` holds each column's next entry.
    """
    for stop in range(_STRIP, by_row.size + _STRIP, _STRIP):
        for j in range(by_column.size):
            if not transposed and by_column[j] == 0.0:
                continue
            start = low = cursors[j]
            high = columns.starts[j + 1]
            while stop < by_row.size and low < high and columns.rows[high - 1] >= stop:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if columns.rows[middle] < stop else (low, middle)
            cursors[j] = high
            if transposed:
                by_column[j] += columns.dot_entries(start, high, by_row) * columns.scales[j]
            else:
                columns.add_entries(start, high, by_column[j] * columns.scales[j], by_row)


@kernel
def _gram(
    columns: SparseColumns, weights: Given, cursors: Indices, counts: RowNumbers,
    places: Annotated[Array, array_of(np.uint32, 2)], values: Matrix, out: Matrix,
) -> None:  # fmt: skip
    """The unscaled lower triangle. A strip of rows is turned row-major, and each row adds its pairs of entries."""
    for start in range(0, weights.size, counts.size):
        stop = min(start + counts.size, weights.size)
        for j in range(cursors.size):
            k, end = np.uint64(cursors[j]), np.uint64(columns.starts[j + 1])
            while k < end and columns.rows[k] < stop:
                row = np.uint32(columns.rows[k] - start)
                places[row, counts[row]] = j
                if values.size:
                    values[row, counts[row]] = columns.values[k]
                counts[row] += 1
                k += np.uint64(1)
            cursors[j] = k
        for i in range(stop - start):
            for a in range(counts[i]):
                weight, line = weights[start + i] * (values[i, a] if values.size else 1.0), out[places[i, a]]
                for b in range(a + 1):
                    line[places[i, b]] += weight * (values[i, b] if values.size else 1.0)
            counts[i] = 0


@kernel
def _moments(columns: SparseColumns, shares: Vector, mean: Vector, variance: Vector) -> None:
    for j in range(mean.size):
        rows, values = columns.entries(columns.starts[j], columns.starts[j + 1])
        full = rows.size == shares.size
        origin = values[0] if full else 0.0  # So that a constant column's variance is exactly 0.
        first = second = 0.0
        for k in range(rows.size):
            first += shares[rows[k]] * (values[k] - origin)
            second += shares[rows[k]] * (values[k] - origin) ** 2
        mean[j], variance[j] = origin + first, max(second - first * first, 0.0)


@kernel
def _gather(source: SparseColumns, chosen: Indices, out: SparseColumns) -> None:
    for place, j in enumerate(chosen):
        rows, values = source.entries(source.starts[j], source.starts[j + 1])
        new_rows, new_values = out.entries(out.starts[place], out.starts[place + 1])
        for k in range(rows.size):
            new_rows[k] = rows[k]
        copy(values, new_values)


def _columns_of(matrix: Any, values: Array, scales: Array) -> SparseColumns:
    rows = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return SparseColumns(matrix.indptr.astype(np.int64), rows, values, scales)


class SparseDesign:
    is_sparse = True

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
        _multiply(self.columns, np.require(u, float, ["C", "W"]), out, False, self.columns.starts.copy())
        return out

    def scores(self, residual: Array) -> Array:
        out = np.zeros(self.shape[1])
        _multiply(self.columns, out, np.require(residual, float, ["C", "W"]), True, self.columns.starts.copy())
        return out

    def squares(self, weights: Array) -> Array:
        squared = replace(self.columns, values=self.columns.values**2, scales=self.columns.scales**2)
        return SparseDesign(squared, self.shape[0]).scores(weights)

    def largest(self) -> Array:
        return abs(self.to_scipy()).max(axis=0).toarray().ravel()

    def gram(self, weights: Array) -> Array:
        width = self.shape[1]
        gram, cursors = np.zeros((width, width)), self.columns.starts[:-1].copy()
        strip = max(_GRAM_STRIP // max(width, 1), 1)
        places, values = np.empty((strip, width), np.uint32), np.empty((strip, width * bool(self.columns.values.size)))
        _gram(self.columns, np.ascontiguousarray(weights), cursors, np.zeros(strip, np.uint32), places, values, gram)
        gram += np.tril(gram, -1).T
        return gram * self.columns.scales * self.columns.scales[:, None]

    def normal_equations(self, weights: Array, response: Array) -> tuple[Array, Array]:
        return self.gram(weights), self.scores(weights * response)

    def cross(self, columns: Array, weights: Array) -> Array:
        return (self.take(columns).to_scipy().multiply(weights[:, None]).T @ self.to_scipy()).toarray()

    def take(self, columns: Array) -> "SparseDesign":
        source, columns = self.columns, np.require(columns, np.int64, ["C", "W"])
        starts = np.concatenate([[0], np.cumsum(source.starts[columns + 1] - source.starts[columns])])
        rows, values = np.empty(starts[-1], np.uint32), np.empty(starts[-1] if source.values.size else 0)
        _gather(source, columns, taken := SparseColumns(starts, rows, values, source.scales[columns]))
        return SparseDesign(taken, self.shape[0])

    def indicator_levels(self) -> Array:
        """The one value that each column stores, or 0 if it stores several or none."""
        starts, values = self.columns.starts, self.columns.values
        levels = (np.diff(starts) > 0).astype(float)
        if values.size:
            low, high = (bound.reduceat(values, starts[:-1][levels > 0]) for bound in (np.minimum, np.maximum))
            levels[levels > 0] = np.where(low == high, low, 0.0)
        return levels * self.columns.scales

    def to_scipy(self) -> Any:
        starts, rows, values = self.columns.starts, self.columns.rows, self.columns.values
        data = np.repeat(self.columns.scales, np.diff(starts)) * (values if values.size else 1.0)
        return sparse.csc_array((data, rows.view(np.int32), starts), shape=self.shape)

    def transposed(self) -> Array:
        return np.ascontiguousarray(self.to_scipy().T.toarray())

    def symbolic_product(self, u: Any, xp: Any) -> Any:
        return xp.product(self.to_scipy(), u)
