"""A dense design in single precision and in tiles of rows, so that a gradient is one pass over half the memory.

Only the force uses it. Any force that depends on the position alone keeps a trajectory reversible, and the energy
that accepts it is computed from the design itself, so the draws stay exact.
"""

from typing import NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import with_methods
from bayesreg.compiled.linalg import add_combination, add_multiple, copy, multiply
from bayesreg.problem.likelihood import Likelihood, Rows

_TILE_ENTRIES = 2**13


@with_methods
class Tiles(NamedTuple):
    values: Array  # (tiles, columns, rows of a tile), padded with zeros.
    row_work: Array
    column_work: Array

    def gradient(self, rows: Rows, u: Array, out: Array) -> None:
        """out = Z' residual at u."""
        work, height = self.row_work, self.row_work.size
        for j in range(out.size):
            out[j] = 0.0
        for tile in range(self.values.shape[0]):
            part = slice(tile * height, (tile + 1) * height)
            y, weights = rows.y[part], rows.weights[part]
            copy(rows.offset[part], work)
            add_combination(self.values[tile], u, work)
            for i in range(y.size):
                work[i] = weights[i] * rows.row_loss.terms(work[i], y[i])[1]
            multiply(self.values[tile], work, self.column_work)
            add_multiple(1.0, self.column_work, out, out.size)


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
