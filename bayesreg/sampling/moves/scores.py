"""The score Z' residual along a trajectory: from the design itself, or from a faster copy."""

from abc import abstractmethod
from typing import Annotated

import numpy as np

from bayesreg.compiled import Indices, Interface, Matrix, Vector, array_of
from bayesreg.compiled.linalg import add_combination, add_multiple, copy, fill, multiply
from bayesreg.guards.arguments import Array
from bayesreg.matrices.stacked import StackedDesign
from bayesreg.problem.likelihood import Likelihood
from bayesreg.sampling.moves.metric import Metric
from bayesreg.sampling.state import ChainState

_TILE_ENTRIES = 2**13


class Score(Interface):
    @abstractmethod
    def after(self, state: ChainState, change: Vector, out: Vector) -> None:
        """Write it at the state's u, which has just moved by ``change``. That may be empty, or be ``out`` itself."""

    def finish(self, state: ChainState) -> None:
        """Make eta current, if ``after`` did not keep it so."""


class ExactScore(Score):
    metric: Metric
    head_only: bool  # No other coefficient moves.
    residual: Vector

    def after(self, state: ChainState, change: Vector, out: Vector) -> None:
        state.columns.add_product(0, change, state.eta)
        state.loss.residuals(0, state.eta, self.residual)
        if self.head_only:
            for j in self.metric.head[: self.metric.used]:
                out[j] = state.columns.column_dot(j, self.residual)
        else:
            state.columns.scores(0, self.residual, out)


class TiledScore(Score):
    """From a dense design in single precision and in tiles of rows, so that it is one pass over half the memory.

    Any force that depends on the position alone keeps a trajectory reversible, and the energy that accepts it is
    computed from the design itself, so the draws stay exact.
    """

    values: Annotated[Array, array_of(np.float32, 3)]  # (tiles, columns, rows of a tile), padded with zeros.
    eta: Vector
    residual: Vector
    part: Vector

    def after(self, state: ChainState, change: Vector, out: Vector) -> None:
        height = self.eta.size
        fill(0.0, out)
        for tile in range(self.values.shape[0]):
            offset = state.offset[tile * height : (tile + 1) * height]
            copy(offset, self.eta)
            add_combination(self.values[tile], state.u, self.eta)
            state.loss.residuals(tile * height, self.eta[: offset.size], self.residual)
            multiply(self.values[tile], self.residual, self.part)
            add_multiple(1.0, self.part, out, out.size)

    def finish(self, state: ChainState) -> None:
        state.set_predictor()


class StackedScore(TiledScore):
    """For several predictors. A tile serves them all while it is in cache, once on each side of the coupled loss."""

    places: Indices  # Of u's elements in
    table: Matrix  # this, which has a row for each predictor.
    sums: Matrix

    def after(self, state: ChainState, change: Vector, out: Vector) -> None:
        table, sums, eta, residual = self.table, self.sums, self.eta, self.residual
        (count, width), height = table.shape, self.values.shape[2]
        rows = eta.size // count
        for j in range(out.size):
            table[self.places[j] // width, self.places[j] % width] = state.u[j]
        copy(state.offset, eta)
        for first in range(0, rows, height):
            for k in range(count):
                own = eta[k * rows + first : k * rows + min(first + height, rows)]
                add_combination(self.values[first // height], table[k], own)
        state.loss.residuals(0, eta, residual)
        for k in range(count):
            fill(0.0, sums[k])
        for first in range(0, rows, height):
            for k in range(count):
                own = residual[k * rows + first : k * rows + min(first + height, rows)]
                multiply(self.values[first // height], own, self.part)
                add_multiple(1.0, self.part, sums[k], width)
        for j in range(out.size):
            out[j] = sums[self.places[j] // width, self.places[j] % width]


def tile_values(likelihood: Likelihood) -> Array | None:
    """None for a design that is sparse, or beyond the range of single precision."""
    design, squares = likelihood.design, likelihood.squares
    if design.is_sparse or not np.all((squares < 1e60) & ((squares > 1e-60) | (squares == 0))):
        return None
    design = design.shared if isinstance(design, StackedDesign) else design
    rows, columns = design.shape
    count = -(-rows // max(256, _TILE_ENTRIES // columns))
    height = -(-rows // (32 * count)) * 32
    values = np.zeros((count, columns, height), dtype=np.float32)
    for tile, start in enumerate(range(0, rows, height)):
        values[tile, :, : rows - start] = design.transposed()[:, start : start + height]
    return values


def choose_score(likelihood: Likelihood, tiles: Array | None, metric: Metric) -> Score:
    design, (rows, size) = likelihood.design, likelihood.shape
    if tiles is not None and isinstance(design, StackedDesign):
        (eta, residual), (table, sums) = np.zeros((2, rows)), np.zeros((2, design.count, width := tiles.shape[1]))
        return StackedScore(
            tiles, eta, residual, np.empty(width), design.predictor * width + design.source, table, sums
        )
    if tiles is not None and likelihood.family.row_by_row:
        return TiledScore(tiles, np.zeros(tiles.shape[2]), np.zeros(tiles.shape[2]), np.empty(size))
    return ExactScore(metric, not metric.mobile.any(), np.empty(rows))
