"""Exact draws along the directions in which one-hot columns leave the fit unchanged.

The levels of a field add up to the intercept's column, and nested levels add up to their parent's. Only the prior
limits how much effect passes between the two sides, so these are a sparse posterior's longest directions, and a
diagonal metric crawls along them. Given the prior's variances each one is normal.
"""

import math

import numpy as np

from bayesreg.compiled import Indices, Vector, inner, kernel
from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.matrices.sparse import SparseColumns, SparseDesign
from bayesreg.sampling.moves.base import Move
from bayesreg.sampling.state import ChainState


class NullSpaceDraws(Move):
    """u += t w for each of some sparse vectors w with Z w = 0, where t has the density exp(-h t^2 / 2 - g t)."""

    needs = (Capability.SCALE_MIXTURE,)
    starts: Indices
    columns: Indices
    steps: Vector

    def apply(self, state: ChainState) -> None:
        u, variance = state.u, state.variance
        for vector in range(self.starts.size - 1):
            h = g = 0.0
            for k in range(self.starts[vector], self.starts[vector + 1]):
                j = self.columns[k]
                h += self.steps[k] ** 2 / variance[j]
                g += self.steps[k] * u[j] / variance[j]
            if 0.0 < h < math.inf:  # A coefficient that is pinned at zero holds the rest.
                t = state.rng.normal() / math.sqrt(h) - g / h
                for k in range(self.starts[vector], self.starts[vector + 1]):
                    u[self.columns[k]] += t * self.steps[k]


def find_null_space(design: SparseDesign) -> NullSpaceDraws:
    """A field is a run of neighbouring indicator columns with no row in common, as encoders make them."""
    (height, width), levels = design.shape, design.indicator_levels()
    starts, columns = np.zeros(design.entries // 2 + 1, dtype=np.int64), np.empty(design.entries, dtype=np.int64)
    count = _find_sums(design.columns, levels, np.full(height, -1), np.full(width, -1), starts, columns)
    starts, columns = starts[: count + 1].copy(), columns[: starts[count]].copy()
    steps = -1 / levels[columns]
    steps[starts[:-1]] *= -1
    return NullSpaceDraws(starts, columns, steps)


@kernel
def _find_sums(
    design: SparseColumns, levels: Vector, owner: Indices, seen: Indices, starts: Indices, columns: Indices
) -> int:
    """List each column that is a sum of one field's levels, then those levels. ``owner``: each row's last column."""
    count = first = covered = 0
    for j in range(levels.size + 1):
        rows = design.rows[design.starts[j] : design.starts[j + 1]] if j < levels.size else design.rows[:0]
        ends = j == levels.size or (levels[j] == 0.0 and rows.size > 0)
        for i in rows:
            ends |= owner[i] >= first
        if ends:
            if 2 * covered >= owner.size:  # There are few such runs, so the search costs few passes.
                count = _add_sums(design, levels, first, j, owner, seen, starts, columns, count)
            first, covered = j, 0
        if rows.size and levels[j] != 0.0:
            covered += rows.size
            for i in rows:
                owner[i] = j
    return count


@inner
def _add_sums(
    design: SparseColumns, levels: Array, first: int, stop: int, owner: Array, seen: Array, starts: Array,
    columns: Array, count: int,
) -> int:  # fmt: skip
    """For the field from ``first`` to ``stop``. The list holds no more entries than the design, to stay cheap."""
    for parent in range(levels.size):
        size, end = design.starts[parent + 1] - design.starts[parent], starts[count] + 1
        if levels[parent] == 0.0 or first <= parent < stop or end + min(size, stop - first) > columns.size:
            continue
        total = 0  # Of the rows of the levels that it meets.
        for k in range(design.starts[parent], design.starts[parent + 1]):
            child = owner[design.rows[k]]
            if child < first or total > size:
                total = -1
                break
            if seen[child] != parent:
                seen[child], columns[end] = parent, child
                end += 1
                total += design.starts[child + 1] - design.starts[child]
        if total == size:
            columns[starts[count]] = parent
            count += 1
            starts[count] = end
    return count
