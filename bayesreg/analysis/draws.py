"""Summaries of draws, and of linear functions of them, a block at a time."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from bayesreg.guards.arguments import Array

STATISTICS = ("mean", "sd", "lower", "median", "upper", "p_positive")
_BLOCK_NUMBERS = 2**20


def interval_levels(prob: float) -> Array:
    return np.array([(1 - prob) / 2, (1 + prob) / 2])


def sorted_quantiles(ordered: Array, levels: Array) -> Array:
    """NumPy's default quantiles of rows that are sorted already. Sorting is faster than NumPy's own selection."""
    place = levels * (ordered.shape[1] - 1)
    below, above = ordered[:, np.floor(place).astype(int)], ordered[:, np.ceil(place).astype(int)]
    return below + (above - below) * (place % 1)


def in_blocks(series: Array) -> Iterator[Array]:
    step = max(1, _BLOCK_NUMBERS // series.shape[1])
    return (series[start : start + step] for start in range(0, len(series), step))


def combinations(matrix: Any, coef: Array, constant: Array) -> Iterator[Array]:
    """Blocks of the rows of matrix @ coef.T + constant, for a CSR matrix and draws (draws, p)."""
    step = max(1, _BLOCK_NUMBERS // len(coef))
    for start in range(0, matrix.shape[0], step):
        part = matrix[start : start + step]
        used = np.unique(part.indices)
        yield part[:, used] @ np.ascontiguousarray(coef[:, used].T) + constant[start : start + step, None]


def describe(blocks: Iterable[Array], prob: float, null: float = 0.0) -> dict[str, Array]:
    """``STATISTICS`` for each row of blocks (quantities, draws). Positive means above ``null``."""
    levels, parts = np.insert(interval_levels(prob), 1, 0.5), [np.empty((0, len(STATISTICS)))]
    for block in blocks:
        ordered = np.array(block, order="C")
        ordered.sort(axis=1)
        sd, above = ordered.std(axis=1, ddof=min(1, ordered.shape[1] - 1)), (ordered > null).mean(axis=1)
        parts.append(np.column_stack([ordered.mean(axis=1), sd, sorted_quantiles(ordered, levels), above]))
    return dict(zip(STATISTICS, np.vstack(parts).T, strict=True))
