"""The compiled part of Pareto-smoothed importance sampling, with a row for each observation. The method is ArviZ's."""

import math

import numpy as np

from bayesreg.compiled import Matrix, Vector, inner, kernel
from bayesreg.compiled.special import exp, expm1, log
from bayesreg.guards.arguments import Array

_FACTORS = 12  # So many are multiplied before one logarithm is taken.
_ROOM = 1.5  # The least values are sorted along with up to half as many again, which is cheaper than finding them.


@inner
def _fit(x: Vector, b: Vector, logs: Vector, products: Vector) -> tuple[float, float]:
    """A generalised Pareto distribution's shape k and scale, from sorted values (Zhang and Stephens 2009).

    With b = -k / scale, the likelihood is greatest at k = mean(log(1 - b x)). b is averaged over a grid, by that.
    """
    count, quartile = x.size, x[int(x.size / 4 - 0.5)]
    for j in range(b.size):
        b[j], logs[j], products[j] = 1 / x[-1] + (1 - math.sqrt(b.size / (j + 0.5))) / (3 * quartile), 0.0, 1.0
    step = _FACTORS if quartile > 1e-20 * x[-1] else 1
    for start in range(0, count, step):
        for value in x[start : start + step]:
            for j in range(b.size):
                products[j] *= 1.0 - b[j] * value
        for j in range(b.size):
            logs[j], products[j] = logs[j] + log(products[j]), 1.0
    peak, total, best, shape = -math.inf, 0.0, 0.0, 0.0
    for j in range(b.size):
        k = logs[j] / count
        logs[j] = count * (math.log(-b[j] / k) - k - 1)
        peak = max(peak, logs[j])
    for j in range(b.size):
        weight = exp(logs[j] - peak)
        total, best = total + weight, best + weight * b[j]
    best /= total
    for i in range(count):
        shape += log(1.0 - best * x[i])
    return (shape + 10 * 0.5) / (count + 10), -shape / count / best  # As if ten more draws had a shape of 0.5.


@inner
def _smooth(largest: Vector, work: Matrix) -> float:
    """Smooths all but the first of the largest log weights, which are sorted and end in 0. Returns Pareto k."""
    raw, cutoff, count = largest[1:], exp(largest[0]), largest.size - 1
    if raw[0] >= -1e-6:  # Where a fit is certain, most draws tie and there is no tail, nor any need to smooth.
        return 0.0
    log_survival, x, points = work[0], work[1, :count], 30 + int(math.sqrt(count))
    for i in range(count):
        x[i] = exp(raw[i]) - cutoff
    if not x[int(count / 4 - 0.5)] > x[0]:  # Part of the tail ties.
        return math.inf
    k, scale = _fit(x, work[2, :points], work[3, :points], work[4, :points])
    if not (0 < scale < math.inf and 0 < abs(k) < math.inf):
        return math.inf
    for i in range(count):
        quantile = cutoff + scale / k * expm1(-k * log_survival[i])
        raw[i] = log(quantile if quantile < 1.0 else 1.0)
    return k


def _work(count: int) -> Array:
    work = np.empty((6, count + 31 + int(count**0.5)))
    work[0, :count] = np.log1p(-np.arange(0.5, count) / count)
    return work


@kernel
def _smooth_rows(largest: Matrix, work: Matrix, shapes: Vector) -> None:
    for row in range(shapes.size):
        shapes[row] = _smooth(largest[row], work)


def smoothed(largest: Array) -> tuple[Array, Array]:
    """From each row's largest log weights, sorted and ending in 0: all but the first of them smoothed, and Pareto k."""
    largest, shapes = np.array(largest, order="C"), np.empty(len(largest))
    _smooth_rows(largest, _work(largest.shape[1] - 1), shapes)
    return largest[:, 1:], shapes


@kernel
def _gather_least(values: Matrix, wanted: int, out: Matrix, found: Vector) -> None:
    """Each row of ``out`` gets at least so many of that row's least values, unless a few guesses at a cut all miss."""
    room, distance = out.shape[1] - 1, 1.5
    for row in range(values.shape[0]):
        own, least, mean, square = values[row], out[row], 0.0, 0.0
        for i in range(own.size):
            mean, square = mean + (own[i] - own[0]), square + (own[i] - own[0]) ** 2
        sd, mean = math.sqrt(max(square / own.size - (mean / own.size) ** 2, 0.0)), own[0] + mean / own.size
        near, far, count, cut, found[row] = -1.0, 5.0, 0, 0.0, 0.0
        for _ in range(12):
            cut, count = mean - distance * sd, 0
            for i in range(own.size):
                count += own[i] < cut
            if wanted <= count <= room:
                found[row], count = 1.0, 0
                for i in range(own.size):
                    least[count] = own[i]
                    count += own[i] < cut
                least[count:] = math.inf
                break
            near, far = (distance, far) if count > room else (near, distance)
            distance = (near + far) / 2


@kernel
def _left_out(values: Matrix, least: Matrix, count: int, shares: Vector, work: Matrix, out: Matrix) -> None:
    """A draw's weight is its likelihood to the power -share. All is measured from the row's least likelihood."""
    for row in range(shares.size):
        own, tail, share, largest = values[row], least[row], shares[row], work[5, : count + 1]
        low, cut = tail[0], tail[count]
        for i in range(count + 1):
            largest[i] = -share * (tail[count - i] - low)
        out[2, row] = _smooth(largest, work)
        ties, weight, body, kept, top = own.size - count, 0.0, 0.0, 0.0, 300.0
        beyond = 0
        for i in range(own.size):
            beyond += own[i] - low > top
            ties -= own[i] > cut
        if share == 1.0 and not beyond:  # Then one exponential serves for all the sums.
            top, body = 0.0, own.size - count
            for i in range(own.size):
                each = exp(low - own[i])
                weight, kept = weight + (each if own[i] > cut else 0.0), kept + 1.0 / each
        else:
            top = 0.0
            for i in range(own.size):
                top = max(top, own[i] - low)
            body = ties * exp((1.0 - share) * (cut - low - top))
            for i in range(own.size):
                excess, is_body = own[i] - low, 1.0 if own[i] > cut else 0.0
                weight, kept = weight + is_body * exp(-share * excess), kept + exp(excess - top)
                body += is_body * exp((1.0 - share) * (excess - top))
        weight += ties * exp(-share * (cut - low))
        body, peak, total = math.log(body) + (1.0 - share) * top, -math.inf, 0.0
        for i in range(1, count + 1):
            weight += exp(largest[i])
        for i in range(1, count + 1):
            largest[i] += tail[count - i] - low
            peak = max(peak, largest[i])
        peak = max(peak, body)
        for i in range(1, count + 1):
            total += exp(largest[i] - peak)
        out[0, row] = low + peak + math.log((total + math.exp(body - peak)) / weight)
        out[1, row] = low + top + math.log(kept / own.size)


def left_out(log_likelihood: Array, shares: Array, count: int) -> Array:
    """Each row's log density when that share of it is left out, when it is kept in, and Pareto k.

    The ``count`` least likelihoods are smoothed.
    """
    values, rows = np.require(log_likelihood, float, ["C", "W"]), len(log_likelihood)
    least, found, out = np.empty((rows, int(_ROOM * count) + 3)), np.empty(rows), np.empty((3, rows))
    _gather_least(values, count + 1, least, found)
    if (missed := np.flatnonzero(found == 0)).size:
        least[missed] = np.inf
        least[missed, : count + 1] = np.partition(values[missed], count, axis=1)[:, : count + 1]
    least.sort(axis=1)
    _left_out(values, least, count, np.array(shares, dtype=float), _work(count), out)
    return out
