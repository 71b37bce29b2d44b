"""Rank-normalised split R-hat, and bulk and tail effective sample sizes (Vehtari et al. 2021).

These are ArviZ's figures, compiled: on thousands of parameters its own take longer than the sampling.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from statistics import NormalDist
from typing import Annotated, NamedTuple

import numpy as np

from bayesreg.compiled import Matrix, Vector, array_of, inner, kernel
from bayesreg.compiled.linalg import dot
from bayesreg.guards.arguments import Array

_Series = Annotated[Array, array_of(float, 2, readonly=True)]
_Orders = Annotated[Array, array_of(np.uint64, 2)]
_BATCH_NUMBERS = 2**17
FEWEST_DRAWS = 8
_TAILS = np.array([0.05, 0.95])


class Mixing(NamedTuple):
    """One figure per parameter; NaN for one that never varies, or from too few draws."""

    rhat: Array
    ess: Array
    ess_tail: Array  # The lesser of those for the 5% and 95% quantiles.


def mixing(draws: Array, cores: int = 1) -> Mixing:
    """From draws of shape (chains, draws, parameters)."""
    chains, length, count = draws.shape
    figures = np.full((count, 3), np.nan)
    if length < FEWEST_DRAWS:
        return Mixing(*figures.T)
    half = length // 2
    scores, batch = _normal_scores(2 * chains * half), max(8, _BATCH_NUMBERS // (chains * length))

    def judge(start: int) -> None:
        part = draws[:, :, start : start + batch].transpose(2, 0, 1)
        series = np.ascontiguousarray(part if length == 2 * half else np.delete(part, half, axis=2), dtype=float)
        series = series.reshape(len(part), -1)
        order, ranks = _order(series), (_TAILS * (chains * length - 1)).astype(int)
        if length == 2 * half:
            cuts = np.take_along_axis(series, order[:, ranks].astype(int), axis=1)
        else:  # The quantiles count the middle draws too, which splitting leaves out.
            cuts = np.sort(part.reshape(len(part), -1), axis=1)[:, ranks]
        work, out = np.empty((3, series.shape[1])), figures[start : start + batch]
        _judge(series, order, np.ascontiguousarray(cuts, dtype=float), scores, half, work, out)

    if count <= batch:
        judge(0)
    else:
        with ThreadPoolExecutor(cores) as pool:
            list(pool.map(judge, range(0, count, batch)))
    return Mixing(*figures.T)


@lru_cache(maxsize=4)
def _normal_scores(size: int) -> Array:
    """The normal score of each rank 1, 1.5, 2, ... size; ties share the mean of their ranks."""
    quantile = NormalDist().inv_cdf
    lower = [quantile((k / 2 + 0.625) / (size + 0.25)) for k in range(size - 1)]
    return np.concatenate([lower, [0.0], -np.array(lower[::-1])])


def _order(series: Array) -> Array:
    """argsort of each row, several times faster: sort copies of the values that carry their place in their low bits."""
    mask = (1 << series.shape[1].bit_length()) - 1
    keys = series - series[:, :1]
    bits = keys.view(np.int64)
    bits &= ~mask
    bits |= np.arange(series.shape[1])
    keys.sort(axis=1)
    bits &= mask
    return bits.view(np.uint64)


@kernel
def _judge(
    series: _Series, orders: _Orders, cuts: Matrix, scores: Vector, half: int, work: Matrix, out: Matrix
) -> None:
    ordered, bulk, folded = work[0], work[1], work[2]
    for k in range(series.shape[0]):
        values, order = series[k], orders[k]
        for i in range(values.size):
            ordered[i] = values[order[i]]
        if ordered[0] != ordered[-1]:
            _score_ranks(ordered, order, scores, bulk)
            _score_distances(ordered, order, scores, folded)
            within, pooled = _centre_chains(bulk, half)
            folded_within, folded_pooled = _centre_chains(folded, half)
            out[k, 0] = math.sqrt(max(pooled / within, folded_pooled / folded_within if folded_pooled > 0.0 else 0.0))
            out[k, 1] = _effective_size(bulk, half, within, pooled)
            out[k, 2] = min(
                _quantile_size(values, cuts[k, 0], half, bulk), _quantile_size(values, cuts[k, 1], half, bulk)
            )


@inner
def _quantile_size(values: Array, cut: float, length: int, below: Array) -> float:
    """The effective sample size of the indicator that a draw is at most ``cut``."""
    for i in range(values.size):
        below[i] = 1.0 if values[i] <= cut else 0.0
    within, pooled = _centre_chains(below, length)
    return _effective_size(below, length, within, pooled) if pooled > 0.0 else float(values.size)


@inner
def _score_ranks(ordered: Array, order: Array, scores: Array, out: Array) -> None:
    first = 0
    while first < ordered.size:
        last = first
        while last + 1 < ordered.size and ordered[last + 1] == ordered[first]:
            last += 1
        for i in range(first, last + 1):
            out[order[i]] = scores[first + last]
        first = last + 1


@inner
def _score_distances(ordered: Array, order: Array, scores: Array, out: Array) -> None:
    """The same for distances from the median, ranked by merging outwards from it."""
    size = ordered.size
    low, high = size // 2 - 1, size // 2
    median = 0.5 * (ordered[low] + ordered[high])
    while high - low - 1 < size:
        first_low, first_high = low, high
        below = abs(ordered[low] - median) if low >= 0 else math.inf
        above = abs(ordered[high] - median) if high < size else math.inf
        distance = min(below, above)
        while low >= 0 and not abs(ordered[low] - median) > distance:
            low -= 1
        while high < size and not abs(ordered[high] - median) > distance:
            high += 1
        score = scores[(first_high - first_low - 1) + (high - low - 2)]
        for i in range(low + 1, first_low + 1):
            out[order[i]] = score
        for i in range(first_high, high):
            out[order[i]] = score


@inner
def _centre_chains(values: Array, length: int) -> tuple[float, float]:
    """Subtract each chain's mean. Returns the variance within chains and the pooled estimate."""
    chains = values.size // length
    total = squares = 0.0
    for c in range(chains):
        chain, mean = values[c * length : (c + 1) * length], 0.0
        for i in range(length):
            mean += chain[i]
        mean /= length
        for i in range(length):
            chain[i] -= mean
        total, squares = total + mean, squares + mean * mean
    within = dot(values, values, values.size) / (chains * (length - 1))
    return within, within * (length - 1) / length + (squares - total * total / chains) / (chains - 1)


@inner
def _autocorrelation(centred: Array, length: int, lag: int, within: float, pooled: float) -> float:
    total = 0.0
    for start in range(0, centred.size, length):
        total += dot(centred[start:], centred[start + lag :], length - lag)
    return 1.0 - (within - total / centred.size) / pooled if lag else 1.0


@inner
def _effective_size(centred: Array, length: int, within: float, pooled: float) -> float:
    """Geyer's rule: sum pairs of autocorrelations while they are positive, never letting them rise."""
    time, previous = -1.0, math.inf
    for lag in range(0, length - 2, 2):
        even = _autocorrelation(centred, length, lag, within, pooled)
        pair = even + _autocorrelation(centred, length, lag + 1, within, pooled)
        if pair <= 0.0 or lag + 4 >= length:
            time += even if pair > 0.0 else max(even, 0.0)
            break
        previous = min(previous, pair)
        time += 2.0 * previous
    return centred.size / max(time, 1.0 / math.log10(centred.size))
