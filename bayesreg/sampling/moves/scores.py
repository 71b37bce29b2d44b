"""The score Z' residual along a trajectory: from the design itself, or from a faster copy."""

from abc import abstractmethod
from typing import Annotated

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import Interface, Vector, array_of
from bayesreg.compiled.linalg import add_combination, add_multiple, copy, fill, multiply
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
            state.columns.scores(self.residual, out)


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


def tile_values(likelihood: Likelihood) -> Array | None:
    """None for a design that is sparse, or beyond the range of single precision."""
    rows, columns = likelihood.design.shape
    if likelihood.design.is_sparse or not np.all(
        (likelihood.squares < 1e60) & ((likelihood.squares > 1e-60) | (likelihood.squares == 0))
    ):
        return None
    count = -(-rows // max(256, _TILE_ENTRIES // columns))
    height = -(-rows // (32 * count)) * 32
    values = np.zeros((count, columns, height), dtype=np.float32)
    for tile, start in enumerate(range(0, rows, height)):
        values[tile, :, : rows - start] = likelihood.design.transposed()[:, start : start + height]
    return values
