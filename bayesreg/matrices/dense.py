"""A dense design matrix, stored column by column."""

import math
from functools import cached_property, partial
from typing import Annotated, Any

import numpy as np

from bayesreg.compiled import Given, Indices, Matrix, Vector, array_of, kernel
from bayesreg.compiled.linalg import add_combination, add_multiple, add_weighted_products, dot, multiply
from bayesreg.compiled.threads import sum_over_rows
from bayesreg.families.loss import Loss
from bayesreg.guards.arguments import Array
from bayesreg.matrices.base import Columns

_Table = Annotated[Array, array_of(float, 2, readonly=True)]
_STRIP = 512  # Rows weighted at a time: they stay in cache, and no second copy of Z is made.
_SMALL_WORK = 2e5  # Multiplications. So few take microseconds, and our own kernel takes a second to compile.
_MOST_SPLIT = 1000  # Columns. With more, each part's own Gram matrix is large, and BLAS shares out the work itself.
_BLAS_COLUMNS = 80  # With fewer, BLAS spends more on packing them than it gains.


class DenseColumns(Columns):
    values: Matrix  # (columns, rows)

    def add_product(self, first: int, u: Vector, out: Vector) -> None:
        add_combination(self.values[first:], u, out)

    def scores(self, first: int, residual: Vector, out: Vector) -> None:
        multiply(self.values[first : first + out.size], residual, out)

    def column_dot(self, j: int, residual: Vector) -> float:
        return dot(self.values[j], residual, residual.size)

    def add_column(self, j: int, multiple: float, weights: Vector, out: Vector) -> None:
        column = self.values[j]
        for i in range(out.size):
            out[i] += multiple * weights[i] * column[i]

    def shift_by_column(self, j: int, multiple: float, out: Vector) -> None:
        add_multiple(multiple, self.values[j], out, out.size)

    def loss_along(self, j: int, shift: float, eta: Vector, loss: Loss) -> tuple[float, float, float]:
        return loss.along_dense(eta, self.values[j], shift)


@kernel
def _shifted_sums(X: _Table, origin: Given, weights: Given, first: Vector, second: Vector) -> None:
    for i in range(X.shape[0]):
        row, weight = X[i], weights[i]
        for j in range(row.size):
            difference = row[j] - origin[j]
            first[j] += weight * difference
            second[j] += weight * difference * difference


@kernel
def _weighted_rows(X: _Table, shift: Given, weights: Given, response: Given, out: Matrix) -> None:
    """Each row of ``out`` is sqrt(weight) (x - shift, 1, response)."""
    for i in range(X.shape[0]):
        row, own, root = X[i], out[i], math.sqrt(weights[i])
        for j in range(row.size):
            own[j] = root * (row[j] - shift[j])
        own[row.size], own[row.size + 1] = root, root * response[i]


@kernel
def _standardise(X: _Table, order: Indices, shift: Given, sd: Given, out: Matrix) -> None:
    for start in range(0, X.shape[0], 64):  # Transposed in strips, to read and write whole cache lines.
        strip = X[start : start + 64]
        for place, j in enumerate(order):
            column, inverse = out[place, start:], 1.0 / sd[j]
            for i in range(strip.shape[0]):
                column[i] = (strip[i, j] - shift[j]) * inverse


@kernel
def _squares(values: _Table, weights: Given, out: Vector) -> None:
    for j in range(out.size):
        total = 0.0
        for i in range(weights.size):
            total += weights[i] * values[j, i] ** 2
        out[j] = total


@kernel
def _add_products(values: _Table, weights: Given, start: int, stop: int, out: Matrix) -> None:
    add_weighted_products(values, weights, start, stop, out)


def _gram_part(values: Array, weights: Array, start: int, stop: int) -> Array:
    """At least the lower triangle of V diag(weights) V', over these rows of the design."""
    out, own = np.zeros((len(values), len(values))), weights[start:stop]
    if len(values) < _BLAS_COLUMNS or own.min(initial=0) < 0:
        _add_products(values, weights, start, stop, out)
    elif own.size and own.min() == own.max():
        return own[0] * (values[:, start:stop] @ values[:, start:stop].T)
    else:
        for rows in (slice(first, min(first + _STRIP, stop)) for first in range(start, stop, _STRIP)):
            block = values[:, rows] * np.sqrt(weights[rows])
            out += block @ block.T
    return out


def _mirrored(lower: Array) -> Array:
    return np.where(np.tri(len(lower), dtype=bool), lower, lower.T)


class DenseDesign:
    is_sparse = False

    def __init__(self, values: Array) -> None:
        self.columns = DenseColumns(np.ascontiguousarray(values))
        self.shape = values.shape[1], values.shape[0]
        self.entries = values.size

    @staticmethod
    def moments(X: Array, weights: Array) -> tuple[Array, Array]:
        """Weighted means and variances. Measured from the first row, so a constant column's variance is exactly 0."""
        shares = weights / weights.sum()

        def part(start: int, stop: int) -> Array:
            sums = np.zeros((2, X.shape[1]))
            _shifted_sums(X[start:stop], X[0], shares[start:stop], *sums)
            return sums

        first, second = sum_over_rows(part, len(X), X.size)
        return X[0] + first, np.maximum(second - first**2, 0)

    @staticmethod
    def worth_centring(X: Array, mean: Array, variance: Array) -> Array:
        return np.ones(mean.size, dtype=bool)

    @classmethod
    def build(cls, X: Array, order: Array, shift: Array, sd: Array, intercept: bool) -> "DenseDesign":
        """A column of ones if ``intercept``, then ((X - shift) / sd)[:, order]."""
        return _DeferredDesign(X, order, shift, sd, intercept)

    def normal_equations(self, weights: Array, response: Array) -> tuple[Array, Array]:
        return self.gram(weights), self.scores(weights * response)

    def product(self, u: Array) -> Array:
        return u @ self.columns.values

    def scores(self, residual: Array) -> Array:
        return self.columns.values @ residual

    def squares(self, weights: Array) -> Array:
        out = np.empty(self.shape[1])
        _squares(self.columns.values, np.ascontiguousarray(weights), out)
        return out

    def largest(self) -> Array:
        return np.maximum(self.columns.values.max(axis=1), -self.columns.values.min(axis=1))

    def gram(self, weights: Array) -> Array:
        values = self.columns.values
        if values.size * len(values) < _SMALL_WORK:
            return _mirrored((values * weights) @ values.T)
        part = partial(_gram_part, values, np.ascontiguousarray(weights))
        return _mirrored(
            sum_over_rows(part, weights.size, values.size) if len(values) <= _MOST_SPLIT else part(0, weights.size)
        )

    def cross(self, columns: Array, weights: Array) -> Array:
        return (self.columns.values[columns] * weights) @ self.columns.values.T

    def take(self, columns: Array) -> "DenseDesign":
        return DenseDesign(self.columns.values[columns])

    def transposed(self) -> Array:
        return self.columns.values

    def symbolic_product(self, u: Any, xp: Any) -> Any:
        return xp.product(self.columns.values.T, u)


class _DeferredDesign(DenseDesign):
    """Copies X only when its columns are asked for. A tall Gaussian fit needs nothing but its normal equations."""

    def __init__(self, X: Array, order: Array, shift: Array, sd: Array, intercept: bool) -> None:
        self.X, self.recipe, self.first = X, (order, shift, sd), int(intercept)
        self.shape = X.shape[0], self.first + order.size
        self.entries = self.shape[0] * self.shape[1]

    @cached_property
    def columns(self) -> DenseColumns:  # type: ignore[override]
        values = np.empty(self.shape[::-1])
        values[: self.first] = 1.0
        _standardise(self.X, *self.recipe, values[self.first :])
        return DenseColumns(values)

    def normal_equations(self, weights: Array, response: Array) -> tuple[Array, Array]:
        width = self.shape[1]
        if self.entries * width < _SMALL_WORK or weights.min() < 0:  # Rows are scaled by their weights' roots.
            return super().normal_equations(weights, response)
        X, (order, shift, sd), step = self.X, self.recipe, max(_STRIP, 2 * width)
        weights, response = np.ascontiguousarray(weights), np.ascontiguousarray(response)

        def part(start: int, stop: int) -> Array:
            products, strip = np.zeros((sd.size + 2, sd.size + 2)), np.empty((min(step, stop - start), sd.size + 2))
            for rows in (slice(first, min(first + step, stop)) for first in range(start, stop, step)):
                own = strip[: rows.stop - rows.start]
                _weighted_rows(X[rows], shift, weights[rows], response[rows], own)
                products += own.T @ own
            return products

        products = sum_over_rows(part, len(X), X.size) if width <= _MOST_SPLIT else part(0, len(X))
        places, units = np.append([sd.size] * self.first, order).astype(int), np.append(np.ones(self.first), sd[order])
        return products[np.ix_(places, places)] / units / units[:, None], products[-1, places] / units
