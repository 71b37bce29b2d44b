"""The same posteriors written by hand in PyMC, and sampled by nutpie or PyMC's own NUTS under a time cap."""

import time
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import sparse, stats
from scipy.special import logit

CHAINS, DRAWS = 4, 1000


class PeerRun(NamedTuple):
    seconds: float  # CPU time; for a capped run, projected from its pace.
    draws: np.ndarray | None  # (chains, draws, parameters); None if capped before one chain ended.


def pymc_model(X, y, family, prior_of, non_centred):
    """``prior_of(sigma)`` makes the prior's variables, and returns the coefficients' scale and standard form."""
    import pymc as pm
    import pytensor.sparse as ps

    with pm.Model() as model:
        sigma = pm.HalfStudentT("sigma", nu=3, sigma=spread(y, family)) if family in ("gaussian", "student_t") else 1.0
        (scale, distribution), classes = prior_of(sigma), (int(y.max()) + 1,) if family == "multinomial" else ()
        shape = *classes, X.shape[1]
        if non_centred:
            coef = pm.Deterministic("coef", scale * distribution("standard", 0, 1, shape=shape))
        else:
            coef = distribution("coef", 0, scale, shape=shape)
        if family == "cox":
            pm.Potential("y", partial_likelihood(X, y, coef))
            return model
        if classes:
            intercept = pm.ZeroSumNormal("intercept", 1e3, shape=classes)
        else:
            level = {"binomial": logit, "negative_binomial": np.log}.get(family, float)(y.mean())
            intercept = pm.Deterministic("intercept", level + pm.Flat("shift"))
        if sparse.issparse(X):
            eta = intercept + ps.structured_dot(ps.as_sparse_variable(sparse.csr_matrix(X)), coef[:, None])[:, 0]
        else:
            eta = intercept + pm.math.dot(X, coef.T)
        if family == "gaussian":
            pm.Normal("y", eta, sigma, observed=y)
        elif family == "student_t":
            pm.StudentT("y", pm.Gamma("df", 2, 0.1), mu=eta, sigma=sigma, observed=y)
        elif family == "negative_binomial":
            pm.NegativeBinomial("y", mu=pm.math.exp(eta), alpha=pm.LogNormal("shape", 1, 2.5), observed=y)
        elif classes:
            pm.Categorical("y", logit_p=eta, observed=y.astype(int))
        else:
            pm.Bernoulli("y", logit_p=eta, observed=y)
    return model


def spread(y, family):
    return y.std() if family == "gaussian" else stats.median_abs_deviation(y, scale="normal")


def partial_likelihood(X, y, coef):
    """Efron's. The rows are sorted latest first, with each time's events last, so one running sum serves."""
    import pytensor.tensor as pt

    order = np.lexsort((y[:, 1], -y[:, 0]))
    X, (time, dead) = X[order], y[order].T
    places = np.flatnonzero(dead)
    first = places[np.searchsorted(-time[places], -time[places])]
    last = places[np.searchsorted(-time[places], -time[places], "right") - 1]
    sums = pt.concatenate([[0.0], pt.cumsum(pt.exp(pt.dot(X, coef)))])
    fraction = (places - first) / (last + 1 - first)
    return pt.dot(dead @ X, coef) - pt.sum(pt.log(fraction * sums[first] + (1 - fraction) * sums[last + 1]))


def stacked(posterior, names):
    return np.concatenate(
        [
            np.asarray(posterior[name]).reshape(-1, DRAWS, np.prod(posterior[name].shape[2:], dtype=int))
            for name in names
        ],
        axis=2,
    )


def _projected(progress, total):
    """The time for ``total`` iterations, if those still to come run at the pace of the fastest tenth so far."""
    seconds, done = np.array(progress).T
    marks = np.linspace(0, seconds[-1], 11)
    pace = (np.diff(np.interp(marks, seconds, done)) / marks[1]).max()
    return seconds[-1] + (total - done[-1]) / max(pace, 1 / seconds[-1])


def _worth_waiting(seconds, done, length, cap):
    """Once a chain has ended, only if the next will end within the cap too."""
    return seconds < cap and (done < length or seconds / done * (done // length + 1) * length < cap)


def run_nutpie(model, names, adaptation, cap):
    """Chains run in turn. At the cap, the result is those that have ended, and the time that they took."""
    import nutpie

    compiled, progress, tune = nutpie.compile_pymc_model(model, var_names=names), [(0, 0)], 400
    start, length = time.process_time(), tune + DRAWS

    def note(chains):
        progress.append((time.process_time() - start, sum(chain.finished_draws for chain in chains)))

    sampler = nutpie.sample(
        compiled, draws=DRAWS, tune=tune, chains=CHAINS, cores=1, seed=1, adaptation=adaptation, blocking=False,
        save_warmup=False, progress_bar=False, progress_callback=note, progress_rate=500,
    )  # fmt: skip
    while _worth_waiting(*progress[-1], length, cap):
        with suppress(TimeoutError):
            posterior = sampler.wait(timeout=1).posterior
            return PeerRun(time.process_time() - start, stacked(posterior, names))
    seconds, done = np.array(progress).T
    if done[-1] < length:
        sampler.cancel()
        return PeerRun(_projected(progress, CHAINS * length), None)
    draws = stacked(sampler.abort().posterior, names)
    draws = draws[np.isfinite(draws[:, -1, 0])]
    return PeerRun(np.interp(len(draws) * length, done, seconds), draws)


def run_pymc(model, names, cap):
    import pymc as pm

    progress, tune = [], 1000

    def note(trace, draw):
        progress.append((time.process_time(), len(progress)))  # The first call comes after compilation.
        if progress[-1][0] - progress[0][0] > cap:
            raise TimeoutError

    try:
        idata = pm.sample(
            DRAWS, tune=tune, chains=CHAINS, cores=1, random_seed=1, nuts_sampler="pymc", callback=note, model=model,
            progressbar=False, compute_convergence_checks=False, var_names=names,
        )  # fmt: skip
    except TimeoutError:
        return PeerRun(_projected(np.array(progress) - [progress[0][0], 0], CHAINS * (tune + DRAWS)), None)
    return PeerRun(progress[-1][0] - progress[0][0], stacked(idata.posterior, names))
