"""The best subset of a few columns under a quadratic loss, exactly.

A node has some columns in and a list of candidates, with the Gram matrix of what the columns in leave unexplained.
Child i takes candidate i and gives up those before it. No descendant can fit better than all its candidates
together, and one elimination from the end of the list gives that bound for every child.
"""

from typing import Annotated

import numpy as np

from bayesreg.compiled import Cube, Matrix, Vector, array_of, inner, kernel
from bayesreg.guards.arguments import Array

_Table = Annotated[Array, array_of(np.int64, 2)]
_DEPENDENT = 1e-11


def best_subset(gram: Array, correlation: Array, norms: Array, prices: Array, most: int) -> Array:
    """Which columns minimise their least loss plus their ``prices``, among sets of at most ``most``."""
    size = prices.size
    matrices = np.zeros((size + 2, size + 1, size + 1))  # One per depth, then scratch; the last column is for y.
    safe = np.where(norms > 0, norms, 1.0)
    matrices[0, :size, :size], matrices[0, :size, size] = gram / safe / safe[:, None], correlation / safe
    best = np.zeros(size, dtype=bool)
    candidates, counters = np.tile(np.arange(size), (size + 1, 1)), np.zeros((3, size + 1), dtype=np.int64)
    if size and most:
        _search(matrices, prices, prices.min(), most, candidates, counters, np.zeros((size + 1, size + 1)), best)
    return best


@kernel
def _search(
    matrices: Cube, prices: Vector, cheapest: float, most: int, candidates: _Table, counters: _Table, bounds: Matrix,
    best: Annotated[Array, array_of(bool)],
) -> None:  # fmt: skip
    y, depth, record = prices.size, 0, 0.0
    lengths, places, taken, values = counters[0], counters[1], counters[2], bounds[:, prices.size]
    lengths[0] = _rank(matrices[0], candidates[0], y, matrices[-1], bounds[0])
    while depth >= 0:
        i, matrix = places[depth], matrices[depth]
        if i == lengths[depth]:
            depth -= 1
            continue
        places[depth] += 1
        j = taken[depth] = candidates[depth, i]
        value = values[depth] + prices[j] - 0.5 * matrix[j, y] ** 2 / matrix[j, j]
        if value < record:
            record = value - 1e-12 * abs(value)  # A tie goes to the set found first.
            for k in range(y):
                best[k] = False
            for k in range(depth + 1):
                best[taken[k]] = True
        if depth + 1 < most and values[depth] + prices[j] + cheapest - bounds[depth, i] < record:
            rest = candidates[depth][i + 1 : lengths[depth]]
            _eliminate(matrix, j, rest, matrices[depth + 1])
            depth += 1
            for k in range(rest.size):
                candidates[depth, k] = rest[k]
            values[depth], places[depth] = value, 0
            lengths[depth] = _rank(matrices[depth], candidates[depth], rest.size, matrices[-1], bounds[depth])


@inner
def _eliminate(matrix: Array, pivot: int, rest: Array, out: Array) -> None:
    y = matrix.shape[0] - 1
    for j in rest:
        multiple = matrix[j, pivot] / matrix[pivot, pivot]
        for k in range(y + 1):
            out[j, k] = matrix[j, k] - multiple * matrix[pivot, k]


@inner
def _rank(matrix: Array, candidates: Array, length: int, scratch: Array, bounds: Array) -> int:
    """Drop the dependent candidates, put the strongest first, and bound each tail of the list. Returns its length."""
    y, kept = matrix.shape[0] - 1, 0
    for i in range(length):
        j = candidates[i]
        if matrix[j, j] > _DEPENDENT:
            gain, place = matrix[j, y] ** 2 / matrix[j, j], kept
            while place and bounds[place - 1] < gain:
                candidates[place], bounds[place] = candidates[place - 1], bounds[place - 1]
                place -= 1
            candidates[place], bounds[place] = j, gain
            kept += 1
            for k in range(y + 1):
                scratch[j, k] = matrix[j, k]
    total = 0.0
    for i in range(kept - 1, -1, -1):
        j = candidates[i]
        if scratch[j, j] > _DEPENDENT:
            total += 0.5 * scratch[j, y] ** 2 / scratch[j, j]
            _eliminate(scratch, j, candidates[:i], scratch)
        bounds[i] = total
    return kept
