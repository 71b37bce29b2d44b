"""Leave-one-out by Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry 2017)."""

import warnings

import numpy as np

from bayesreg.arguments import Array

_NEGLIGIBLE = 0.02  # In elpd, where differences below 2 are not told apart.


def relative_ess(*variables: Array) -> float:
    """The mean effective sample size for each draw, over variables (chains, draws, ...), as ``az.loo`` takes it."""
    from arviz_stats.base import array_stats

    chains, draws = variables[0].shape[:2]
    if chains == 1 or draws < 4:
        return 1.0
    sizes = [array_stats.ess(each, chain_axis=0, draw_axis=1, method="mean") for each in variables if each.size]
    return float(np.hstack(sizes).mean() / (chains * draws))


def left_out_weights(log_likelihood: Array, counts: Array, relative_ess: float) -> tuple[Array, Array]:
    """For observations by draws: the unnormalised log weights that leave each one out, and its Pareto k.

    An observation that stands for several copies leaves one out; one that stands for less than one leaves whole.
    """
    from arviz_stats.base import array_stats

    removed = np.minimum(counts, 1)[:, None] * log_likelihood
    # Where a fit is certain, most draws tie and there is no tail to smooth, nor any need to.
    tail = np.sort(removed, axis=1)[:, : int(min(removed.shape[1] / 5, 3 * removed.shape[1] ** 0.5))]
    varies = tail[:, -1] - tail[:, 0] > 1e-6
    log_weights, pareto_k = -removed, np.zeros(len(removed))
    if varies.any():
        with warnings.catch_warnings(action="ignore"):
            log_weights[varies], pareto_k[varies] = array_stats.psislw(removed[varies], r_eff=relative_ess, axis=-1)
    failed = np.isnan(log_weights).any(axis=1)  # As when part of the tail ties: raw weights, and no trust in them.
    log_weights[failed], pareto_k[failed] = -removed[failed], np.inf
    return log_weights, np.nan_to_num(pareto_k, nan=np.inf, posinf=np.inf)


def left_out_density(log_likelihood: Array, counts: Array, relative_ess: float) -> tuple[Array, Array, Array]:
    """For observations by draws: each one's log density when left out, when kept in, and its Pareto k."""
    from scipy.special import logsumexp

    log_weights, pareto_k = left_out_weights(log_likelihood, counts, relative_ess)
    left_out = logsumexp(log_weights + log_likelihood, axis=1) - logsumexp(log_weights, axis=1)
    kept_in = logsumexp(log_likelihood, axis=1) - np.log(log_likelihood.shape[1])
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
