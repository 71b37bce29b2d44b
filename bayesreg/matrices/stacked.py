"""The design of several linear predictors that share their columns, with the predictors end to end.

It is block diagonal, and only one block is stored.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from bayesreg.compiled import Indices, Vector, kernel
from bayesreg.families.loss import Loss
from bayesreg.guards.arguments import Array
from bayesreg.matrices.base import Columns, Design


class StackedColumns(Columns):
    """Column j is the shared column ``source[j]``, in the rows of ``predictor[j]``."""

    shared: Columns
    source: Indices
    predictor: Indices
    run_end: Indices  # Of the columns from j that follow each other in one predictor.
    height: int  # Of one predictor.

    def add_product(self, first: int, u: Vector, out: Vector) -> None:
        j = first
        while j < first + u.size:
            end, top = min(self.run_end[j], first + u.size), self.predictor[j] * self.height
            self.shared.add_product(self.source[j], u[j - first : end - first], out[top : top + self.height])
            j = end

    def scores(self, first: int, residual: Vector, out: Vector) -> None:
        j = first
        while j < first + out.size:
            end, top = min(self.run_end[j], first + out.size), self.predictor[j] * self.height
            self.shared.scores(self.source[j], residual[top : top + self.height], out[j - first : end - first])
            j = end

    def column_dot(self, j: int, residual: Vector) -> float:
        top = self.predictor[j] * self.height
        return self.shared.column_dot(self.source[j], residual[top : top + self.height])

    def add_column(self, j: int, multiple: float, weights: Vector, out: Vector) -> None:
        top = self.predictor[j] * self.height
        self.shared.add_column(self.source[j], multiple, weights[top : top + self.height], out[top : top + self.height])

    def shift_by_column(self, j: int, multiple: float, out: Vector) -> None:
        top = self.predictor[j] * self.height
        self.shared.shift_by_column(self.source[j], multiple, out[top : top + self.height])

    def loss_along(self, j: int, shift: float, eta: Vector, loss: Loss) -> tuple[float, float, float]:
        loss.predictor = self.predictor[j]
        return self.shared.loss_along(self.source[j], shift, eta, loss)


@kernel
def _multiply(columns: Columns, by_column: Vector, by_row: Vector, transposed: bool) -> None:
    if transposed:
        columns.scores(0, by_row, by_column)
    else:
        columns.add_product(0, by_column, by_row)


class StackedDesign:
    def __init__(self, shared: Design, source: Array, predictor: Array, count: int) -> None:
        self.shared, self.source, self.predictor, self.count = shared, source, predictor, count
        self.is_sparse, self.shape = shared.is_sparse, (count * shared.shape[0], source.size)
        self.entries = shared.entries * source.size // max(shared.shape[1], 1)

    @cached_property
    def columns(self) -> StackedColumns:
        ends = np.flatnonzero(np.append((np.diff(self.source) != 1) | (np.diff(self.predictor) != 0), True)) + 1
        run_end = np.repeat(ends, np.diff(ends, prepend=0))
        return StackedColumns(self.shared.columns, self.source, self.predictor, run_end, self.shared.shape[0])

    def _blocks(self, weights: Array) -> Iterator[tuple[Array, Design, Array]]:
        """Each predictor's places among the columns, those columns, and its rows' weights."""
        for k, own in enumerate(weights.reshape(self.count, -1)):
            if (places := np.flatnonzero(self.predictor == k)).size:
                yield places, self.shared.take(self.source[places]), own

    def product(self, u: Array) -> Array:
        _multiply(self.columns, np.require(u, float, ["C", "W"]), out := np.zeros(self.shape[0]), False)
        return out

    def scores(self, residual: Array) -> Array:
        _multiply(self.columns, out := np.empty(self.shape[1]), np.require(residual, float, ["C", "W"]), True)
        return out

    def squares(self, weights: Array) -> Array:
        return np.array([self.shared.squares(own) for own in weights.reshape(self.count, -1)])[
            self.predictor, self.source
        ]

    def largest(self) -> Array:
        return self.shared.largest()[self.source]

    def gram(self, weights: Array) -> Array:
        gram = np.zeros((self.shape[1], self.shape[1]))
        for places, block, own in self._blocks(weights):
            gram[np.ix_(places, places)] = block.gram(own)
        return gram

    def normal_equations(self, weights: Array, response: Array) -> tuple[Array, Array]:
        return self.gram(weights), self.scores(weights * response)

    def cross(self, columns: Array, weights: Array) -> Array:
        cross = np.zeros((columns.size, self.shape[1]))
        for places, block, own in self._blocks(weights):
            if (rows := np.flatnonzero(np.isin(columns, places))).size:
                cross[np.ix_(rows, places)] = block.cross(np.searchsorted(places, columns[rows]), own)
        return cross

    def take(self, columns: Array) -> "StackedDesign":
        return StackedDesign(self.shared, self.source[columns], self.predictor[columns], self.count)

    def transposed(self) -> Array:
        dense = np.zeros((self.shape[1], self.count, self.shared.shape[0]))
        dense[np.arange(self.shape[1]), self.predictor] = self.shared.take(self.source).transposed()
        return dense.reshape(self.shape[::-1])

    def symbolic_product(self, u: Any, xp: Any) -> Any:
        """(rows, predictors)."""
        spread = xp.set_subtensor(xp.zeros((self.shared.shape[1], self.count))[self.source, self.predictor], u)
        return self.shared.symbolic_product(spread, xp)
