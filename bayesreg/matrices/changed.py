"""A sparse matrix under a change of variables that would fill it in, as differences do."""

import copy
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from bayesreg.core.changes import Change
from bayesreg.guards import limits
from bayesreg.guards.arguments import Array
from bayesreg.matrices.dense import DenseColumns, DenseDesign

_EXACT_COLUMNS = 48


class ChangedDesign(DenseDesign):
    """A column of ones if ``intercept``, then ((X - shift) T)[:, order]. Products never form it."""

    def __init__(
        self, X: sparse.csr_array, shift: Array, changes: Sequence[tuple[Array, Change]], order: Array, intercept: bool
    ) -> None:
        self.X, self.shift, self.changes, self.order, self.first = X, shift, changes, order, int(intercept)
        self.shape = X.shape[0], self.first + order.size
        self.entries, self._is_rough = self.shape[0] * self.shape[1], False

    def coefficients(self, u: Array) -> Array:
        """Those of X's own columns."""
        b = np.zeros(self.X.shape[1])
        b[self.order] = u[self.first :]
        for own, change in self.changes:
            b[own] = change.forward(b[own])
        return b

    def variables(self, level: Array, b: Array) -> Array:
        """The u for which Z u = level + X b. The ``level`` is empty if there is no intercept."""
        v = b.copy()
        for own, change in self.changes:
            v[own] = change.backward(b[own])
        return np.append(level + self.shift @ b, v[self.order])

    def product(self, u: Array) -> Array:
        b = self.coefficients(u)
        return self.X @ b + (u[: self.first].sum() - self.shift @ b)

    def scores(self, residual: Array) -> Array:
        total = residual.sum()
        scores = residual @ self.X - total * self.shift
        for own, change in self.changes:
            scores[own] = change.design(scores[None, own])[0]
        return np.append(np.full(self.first, total), scores[self.order])

    def _column(self, j: int) -> Array:
        return self.product(1.0 * (np.arange(self.shape[1]) == j))

    def take(self, columns: Array) -> DenseDesign:
        values = np.empty((len(columns), self.shape[0]))
        for place, j in enumerate(columns):
            values[place] = self._column(j)
        return DenseDesign(values)

    def cross(self, columns: Array, weights: Array) -> Array:
        return np.reshape([self.scores(weights * self._column(j)) for j in columns], (len(columns), self.shape[1]))

    @cached_property
    def columns(self) -> DenseColumns:  # type: ignore[override]
        job = f"a prior that ties {self.order.size:,} columns together, over {self.shape[0]:,} rows,"
        limits.require_memory(32 * self.entries, job, "use fewer columns, or ask only for the mode at a given strength")
        values = self.X.toarray() - self.shift
        for own, change in self.changes:
            values[:, own] = change.design(values[:, own])
        return DenseColumns(
            np.vstack([np.ones((self.first, self.shape[0])), values.T[self.order]], dtype=float).copy("C")
        )

    def rough(self) -> "ChangedDesign":
        """The same, for a use that needs ``squares`` only as a scale. A running sum changes little from one column to
        the next, so they are worked out for some columns and interpolated."""
        twin = copy.copy(self)
        twin._is_rough = True
        return twin

    def squares(self, weights: Array) -> Array:
        if not self._is_rough:
            return super().squares(weights)
        is_summed = np.zeros(self.X.shape[1], dtype=bool)
        for own, change in self.changes:
            is_summed[own] = np.diff(change.differences().indptr) > 0
        summed = self.first + np.flatnonzero(is_summed[self.order])
        # Chebyshev's points crowd at the two ends, where the squares change fastest.
        chosen = summed[
            np.round((summed.size - 1) * np.sin(np.linspace(0, np.pi / 2, _EXACT_COLUMNS)) ** 2).astype(int)
        ]
        squares = np.zeros(self.shape[1])
        for j in np.union1d(chosen, np.setdiff1d(np.arange(squares.size), summed)):
            squares[j] = weights @ self._column(j) ** 2
        least = 1e-12 * squares[chosen].max() + 1e-300  # A column at an end is a small difference of large sums.
        squares[summed] = np.exp(np.interp(summed, chosen, np.log(np.maximum(squares[chosen], least))))
        return squares
