"""Keeps a run's draws within a fixed amount of memory: every so many of them, and running summaries of all."""

import math
import os
from typing import NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.data.problem import Coordinates

DRAWS_BYTES = 2**30
_FEWEST_KEPT = 50  # From each chain, even if that takes more.
_WORKING_VECTORS = 40  # Arrays as long as u that one chain needs.


class Moments(NamedTuple):
    """Of each coefficient, in the user's units. ``positive`` and ``nonzero`` are probabilities."""

    mean: Array
    sd: Array
    positive: Array
    nonzero: Array


def physical_memory() -> float:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else math.inf


def require_memory(needed: float, job: str, remedy: str) -> None:
    if needed > 0.8 * (present := physical_memory()):
        raise ValueError(
            f"{job} needs about {needed / 1e9:,.1f} GB, but this machine has {present / 1e9:,.1f} GB; {remedy}"
        )


def thinning(draws: int, chains: int, size: int) -> int:
    """Keep one draw in this many. Refuses a run for which even the fewest would not fit."""
    step = max(1, min(math.ceil(8 * draws * chains * size / DRAWS_BYTES), draws // _FEWEST_KEPT))
    needed = 8 * chains * size * (math.ceil(draws / step) + _WORKING_VECTORS)
    require_memory(
        needed, f"sampling {size:,} coefficients in {chains} chains", "use fewer chains or columns, or map()"
    )
    return step


class RunningSums:
    """Of one chain's coefficients, about its first draw so that nothing cancels."""

    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates, self.count = coordinates, 0
        self.origin, self.first, self.second, self.positive, self.nonzero = np.zeros((5, coordinates.sd.size))

    def add(self, u: Array) -> None:
        """``u`` is overwritten."""
        coef = self.coordinates.to_user(u)[0]
        if not self.count:
            self.origin[:] = coef[0]
        self.count += len(coef)
        self.positive += np.count_nonzero(coef > 0, axis=0)
        self.nonzero += np.count_nonzero(coef != self.coordinates.center, axis=0)
        coef -= self.origin
        self.first += coef.sum(axis=0)
        self.second += np.einsum("ij,ij->j", coef, coef)


def pooled(chains: list[RunningSums]) -> Moments:
    count = sum(chain.count for chain in chains)
    mean = np.sum([chain.count * chain.origin + chain.first for chain in chains], axis=0) / count
    squares = np.sum(
        [c.second + (c.origin - mean) * (2 * c.first + c.count * (c.origin - mean)) for c in chains], axis=0
    )
    shares = np.sum([(chain.positive, chain.nonzero) for chain in chains], axis=0) / count
    return Moments(mean, np.sqrt(np.maximum(squares, 0) / max(count - 1, 1)), *shares)
