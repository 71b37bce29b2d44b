"""Leave-one-out by Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry 2017)."""

import math

import numpy as np

from bayesreg.guards.arguments import Array
from bayesreg.sampling import pareto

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


def left_out_weights(log_likelihood: Array, relative_ess: float) -> tuple[Array, Array]:
    """For observations by draws: the unnormalised log weights that leave each one out, and its Pareto k."""
    log_weights = log_likelihood.min(axis=1, keepdims=True) - log_likelihood
    places = np.argsort(log_weights, axis=1)[:, -_tail_length(log_weights.shape[1], relative_ess) - 1 :]
    smooth, pareto_k = pareto.smoothed(np.take_along_axis(log_weights, places, axis=1))
    np.put_along_axis(log_weights, places[:, 1:], smooth, axis=1)
    return log_weights, pareto_k


def left_out_density(log_likelihood: Array, counts: Array, relative_ess: float) -> tuple[Array, Array, Array]:
    """For observations by draws: each one's log density when left out, when kept in, and its Pareto k.

    An observation that stands for several copies leaves one out; one that stands for less than one leaves whole.
    """
    count = _tail_length(log_likelihood.shape[1], relative_ess)
    left_out, kept_in, pareto_k = pareto.left_out(log_likelihood, np.minimum(counts, 1), count)
    return left_out, kept_in, pareto_k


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
