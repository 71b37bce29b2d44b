"""A sparse design matrix, stored column by column. One of zeros and ones stores no values."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.arguments import Array
from bayesreg.compiled import inline, inner, kernel, with_methods
from bayesreg.families.base import RowLoss

_STRIP = 2**20  # Rows.
_NO_CURSORS = np.zeros((0, 2), dtype=np.int64)
_GRAM_STRIP = 2**20  # Rows times columns.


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


@inline
def _strip(columns: SparseColumns, j: int, cursors: Array, stop: int) -> SparseColumns:
    """The columns with only j's next entries, those above row ``stop``, and that column's cursor moved past them."""
    low, high = cursors[j, 1], columns.starts[j + 1]
    cursors[j, 0] = low
    while low < high and columns.rows[high - 1] >= stop:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if columns.rows[middle] < stop else (low, middle)
    cursors[j, 1] = high
    return SparseColumns(cursors[j], columns.rows, columns.values, columns.scales[j:])


@inner
def _pass(columns: SparseColumns, by_column: Array, by_row: Array, transposed: bool, cursors: Array) -> None:
    """Strip by strip, so that the rows that are read or written at random stay in cache however many there are."""
    for start in range(0, by_row.size, _STRIP):
        for j in range(by_column.size):
            if transposed:
                by_column[j] += _strip(columns, j, cursors, start + _STRIP).column_dot(0, by_row)
            elif by_column[j] != 0.0:
                _strip(columns, j, cursors, start + _STRIP).shift_by_column(0, by_column[j], by_row)


@kernel
def _multiply(columns: SparseColumns, by_column: Array, by_row: Array, transposed: bool, cursors: Array) -> None:
    if by_row.size > _STRIP:
        _pass(columns, by_column, by_row, transposed, cursors)
    elif transposed:
        columns.scores(by_row, by_column)
    else:
        columns.add_product(by_column, by_row)


@kernel
def _gram(
    columns: SparseColumns, weights: Array, cursors: Array, counts: Array, places: Array, values: Array, out: Array
) -> None:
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

    def _cursors(self) -> Array:
        if self.shape[0] <= _STRIP:
            return _NO_CURSORS
        return np.repeat(self.columns.starts[:-1, None], 2, axis=1)

    def product(self, u: Array) -> Array:
        out = np.zeros(self.shape[0])
        _multiply(self.columns, u, out, False, self._cursors())
        return out

    def scores(self, residual: Array) -> Array:
        out = np.zeros(self.shape[1])
        _multiply(self.columns, out, residual, True, self._cursors())
        return out

    def squares(self, weights: Array) -> Array:
        squared = self.columns._replace(values=self.columns.values**2, scales=self.columns.scales**2)
        return SparseDesign(squared, self.shape[0]).scores(weights)

    def gram(self, weights: Array) -> Array:
        width = self.shape[1]
        gram, cursors = np.zeros((width, width)), self.columns.starts[:-1].copy()
        strip = max(_GRAM_STRIP // max(width, 1), 1)
        places, values = np.empty((strip, width), np.uint32), np.empty((strip, width * bool(self.columns.values.size)))
        _gram(self.columns, weights, cursors, np.zeros(strip, np.uint32), places, values, gram)
        gram += np.tril(gram, -1).T
        return gram * self.columns.scales * self.columns.scales[:, None]

    def normal_equations(self, weights: Array, response: Array) -> tuple[Array, Array]:
        return self.gram(weights), self.scores(weights * response)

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

    def indicator_levels(self) -> Array:
        """The one value that each column stores, or 0 if it stores several or none."""
        starts, _, values, scales = self.columns
        levels = (np.diff(starts) > 0).astype(float)
        if values.size:
            low, high = (bound.reduceat(values, starts[:-1][levels > 0]) for bound in (np.minimum, np.maximum))
            levels[levels > 0] = np.where(low == high, low, 0.0)
        return levels * scales

    def to_scipy(self) -> Any:
        starts, rows, values, scales = self.columns
        data = np.repeat(scales, np.diff(starts)) * (values if values.size else 1.0)
        return sparse.csc_array((data, rows.view(np.int32), starts), shape=self.shape)

    def transposed(self) -> Array:
        return np.ascontiguousarray(self.to_scipy().T.toarray())
