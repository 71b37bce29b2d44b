"""Leave-one-out by Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry 2017)."""

import math

import numpy as np

from bayesreg.guards.arguments import Array

_NEGLIGIBLE = 0.02  # In elpd, where differences below 2 are not told apart.


def relative_ess(*variables: Array) -> float:
    """The mean effective sample size for each draw, over variables (chains, draws, ...), as ``az.loo`` takes it."""
    from arviz_stats.base import array_stats

    chains, draws = variables[0].shape[:2]
    if chains == 1 or draws < 4:
        return 1.0
    sizes = [array_stats.ess(each, chain_axis=0, draw_axis=1, method="mean") for each in variables if each.size]
    return float(np.hstack(sizes).mean() / (chains * draws))


def _tail_length(draws: int, relative_ess: float) -> int:
    return int(3 * math.sqrt(draws / relative_ess) if draws * relative_ess > 225 else draws / 5)


def _fit_pareto(excess: Array) -> tuple[Array, Array]:
    """A generalised Pareto distribution's shape k and scale, for each sorted row (Zhang and Stephens 2009).

    With b = -k / scale, the likelihood is greatest at k = mean(log(1 - b x)). b is averaged over a grid, by that.
    """
    count = excess.shape[1]
    points, quartile = 30 + int(count**0.5), excess[:, int(count / 4 - 0.5), None]
    b = 1 / excess[:, -1:] + (1 - np.sqrt(points / np.arange(0.5, points))) / (3 * quartile)
    k = np.column_stack([np.log1p(-each[:, None] * excess).mean(axis=1) for each in b.T])
    profile = count * (np.log(-b / k) - k - 1)
    weights = np.exp(profile - profile.max(axis=1, keepdims=True))
    best = np.sum(weights * b, axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
    shape = np.where(quartile > excess[:, :1], np.log1p(-best * excess).mean(axis=1, keepdims=True), np.nan)
    return (count * shape + 10 * 0.5) / (count + 10), -shape / best  # As if ten more draws had a shape of 0.5.


def _smoothed(largest: Array) -> tuple[Array, Array]:
    """From each row's largest log weights, sorted and ending in 0: all but the first of them smoothed, and Pareto k.

    It is ArviZ's method. ArviZ takes one row at a time, and ten times as long.
    """
    raw, cutoff = largest[:, 1:], np.exp(largest[:, :1])
    levels = np.arange(0.5, raw.shape[1]) / raw.shape[1]
    with np.errstate(all="ignore"):
        k, scale = _fit_pareto(np.exp(raw) - cutoff)
        smooth = np.minimum(np.log(cutoff + scale * np.expm1(-k * np.log1p(-levels)) / k), 0)
    flat = raw[:, :1] >= -1e-6  # Where a fit is certain, most draws tie and there is no tail, nor any need to smooth.
    failed = ~(scale > 0) | np.isnan(smooth).any(axis=1, keepdims=True)  # As when part of the tail ties.
    return np.where(flat | failed, raw, smooth), np.where(flat, 0.0, np.where(failed, np.inf, k))[:, 0]


def left_out_weights(log_likelihood: Array, relative_ess: float) -> tuple[Array, Array]:
    """For observations by draws: the unnormalised log weights that leave each one out, and its Pareto k."""
    log_weights = log_likelihood.min(axis=1, keepdims=True) - log_likelihood
    places = np.argsort(log_weights, axis=1)[:, -_tail_length(log_weights.shape[1], relative_ess) - 1 :]
    smooth, pareto_k = _smoothed(np.take_along_axis(log_weights, places, axis=1))
    np.put_along_axis(log_weights, places[:, 1:], smooth, axis=1)
    return log_weights, pareto_k


def left_out_density(log_likelihood: Array, counts: Array, relative_ess: float) -> tuple[Array, Array, Array]:
    """For observations by draws: each one's log density when left out, when kept in, and its Pareto k.

    An observation that stands for several copies leaves one out; one that stands for less than one leaves whole.
    A draw's weight is its likelihood to the power -share, so only the least likelihoods need to be found and sorted.
    """
    draws, share = log_likelihood.shape[1], np.minimum(counts, 1)[:, None]
    count = _tail_length(draws, relative_ess)
    excess = np.array(log_likelihood, order="C")
    excess.partition(count, axis=1)
    excess[:, :count].sort(axis=1)
    least = excess[:, :1].copy()
    excess -= least
    smooth, pareto_k = _smoothed(-share * excess[:, count::-1])
    tail, body = smooth + excess[:, count - 1 :: -1], excess[:, count:]
    top = body.max(axis=1, keepdims=True)
    work = body * -share
    weight = np.exp(smooth).sum(axis=1) + np.exp(work, out=work).sum(axis=1)
    body_sum = math.log(draws - count) if (share == 1).all() else _log_sum((1 - share) * body, (1 - share) * top)
    left_out = np.logaddexp(_log_sum(tail, tail.max(axis=1, keepdims=True)), body_sum) - np.log(weight)
    return least[:, 0] + left_out, least[:, 0] + _log_sum(excess, top) - math.log(draws), pareto_k


def _log_sum(values: Array, top: Array) -> Array:
    """log(sum(exp(values))) of each row, whose largest is ``top``. The values are overwritten."""
    values -= top
    return top[:, 0] + np.log(np.exp(values, out=values).sum(axis=1))


def matters(kept_in: Array, left_out: Array) -> Array:
    """Whether leaving an observation out changes its log density enough for an error in that change to count.

    Pareto k judges a tail's shape and not its size, so it is often large for rows that every draw fits perfectly.
    """
    return kept_in - left_out > _NEGLIGIBLE


def total_and_error(values: Array, counts: Array) -> tuple[float, float]:
    """The sum over all copies of the observations, and its standard error."""
    total = float(counts @ values)
    return total, float(np.sqrt(counts @ (values - total / counts.sum()) ** 2))


def stacking_weights(left_out: Array, counts: Array) -> Array:
    """The mixture of models (rows) with the best left-out density."""
    from scipy.optimize import minimize

    density = np.exp(left_out - left_out.max(axis=0))
    weights, shares = np.full(len(density), 1 / len(density)), counts / counts.sum()

    def loss(w: Array) -> tuple[float, Array]:  # Its minimum over w >= 0 sums to 1 by itself.
        mixture = w @ density + 1e-300
        return w.sum() - shares @ np.log(mixture), 1 - density @ (shares / mixture)

    options = {"ftol": 1e-15, "gtol": 1e-10}
    weights = minimize(loss, weights, jac=True, bounds=[(0, None)] * weights.size, options=options).x
    return weights / weights.sum()
