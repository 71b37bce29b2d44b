"""Keeps a run's draws within a fixed amount of memory: every so many of them, and running summaries of all."""

import math
from typing import NamedTuple

import numpy as np

from bayesreg.guards.arguments import Array
from bayesreg.guards.limits import SMALL_BYTES, memory_allowance, require_memory
from bayesreg.messages.front_end import either
from bayesreg.problem.coordinates import Coordinates

DRAWS_BYTES = 2**30
_COPIES = 4  # The draws get this share of the memory, as threads, diagnostics, checks and the mode need the rest.
_FEWEST_KEPT = 50  # From each chain, even if that takes more.
_WORKING_VECTORS = 40  # Arrays as long as u that one chain needs.
_BESIDE_A_DRAW = 16  # Numbers: its scales and statistics, and the diagnostics' work on it.


class Moments(NamedTuple):
    """Of each coefficient, in the user's units. ``positive`` and ``nonzero`` are probabilities."""

    mean: Array
    sd: Array
    positive: Array
    nonzero: Array


def thinning(draws: int, chains: int, size: int) -> int:
    """Keep one draw in this many. Refuses a run for which even the fewest would not fit."""
    needed = 8 * draws * chains * size
    room = min(DRAWS_BYTES, memory_allowance() / _COPIES) if needed > SMALL_BYTES else DRAWS_BYTES
    step = max(1, min(math.ceil(needed / max(room, 1)), draws // _FEWEST_KEPT))
    kept = math.ceil(draws / step)
    require_memory(
        8 * chains * (size * (2 * kept + _WORKING_VECTORS) + kept * _BESIDE_A_DRAW),
        f"sampling {size:,} coefficients in {chains} chains of {draws:,} draws",
        either("use fewer draws, chains or columns, or map()", "use fewer --draws or columns, or --mode-only"),
    )
    return step


class RunningMoments:
    """Of one chain's coefficients, about its first draw so that nothing cancels."""

    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates, self.count = coordinates, 0
        self.origin, self.first, self.second, self.positive, self.nonzero = np.zeros((5, *coordinates.shape))

    def add(self, coef: Array) -> None:
        """``coef`` is overwritten."""
        if not self.count:
            self.origin[:] = coef[0]
        self.count += len(coef)
        self.positive += np.count_nonzero(coef > 0, axis=0)
        self.nonzero += np.count_nonzero(coef != self.coordinates.center, axis=0)
        coef -= self.origin
        self.first += coef.sum(axis=0)
        self.second += np.einsum("i...,i...->...", coef, coef)


def pooled(chains: list[RunningMoments]) -> Moments:
    count = sum(chain.count for chain in chains)
    mean = np.sum([chain.count * chain.origin + chain.first for chain in chains], axis=0) / count
    squares = np.sum(
        [c.second + (c.origin - mean) * (2 * c.first + c.count * (c.origin - mean)) for c in chains], axis=0
    )
    shares = np.sum([(chain.positive, chain.nonzero) for chain in chains], axis=0) / count
    return Moments(mean, np.sqrt(np.maximum(squares, 0) / max(count - 1, 1)), *shares)
