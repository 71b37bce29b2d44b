"""The smallest bulk or tail effective sample size per CPU second, warm-up included and compilation excluded.

A run with an R-hat over 1.05 has not mixed, and has no figure.
"""

import logging
import warnings
from importlib.util import find_spec

import numpy as np

import bayesreg as br
from bayesreg.sampling.diagnostics import mixing
from tests.benchmarks.nuts_peers import CHAINS, DRAWS, pymc_model, run_nutpie, run_pymc, stacked
from tests.benchmarks.timing import best_time, figure, print_header, print_row
from tests.benchmarks.workloads import WORKLOADS

UNMIXED = 1.05


def fixed(X, workload):
    def prior_of(sigma):
        import pymc as pm

        return sigma**2 / workload.l1, pm.Laplace

    return br.Laplace(workload.l1), prior_of


def learned(X, workload):
    hyperprior = br.LogNormal(-0.5 * np.log(X.shape[1] if isinstance(X, np.ndarray) else X.nnz / X.shape[0]), 2)

    def prior_of(sigma):
        import pymc as pm

        return 1 / pm.Deterministic("l1", 1 / pm.LogNormal("scale", hyperprior.mu, hyperprior.sd)), pm.Laplace

    return br.Laplace(scale=hyperprior), prior_of


def horseshoe(X, workload):
    tau, slab = br.LogNormal(np.log(10 / X.shape[1] / np.sqrt(X.shape[0])), 1.5), 2.5

    def prior_of(sigma):
        import pymc as pm

        width = 1 / pm.Deterministic("strength", 1 / pm.LogNormal("tau", tau.mu, tau.sd))
        local = width * pm.HalfCauchy("local", 1, shape=X.shape[1])
        return slab * local / pm.math.sqrt(slab**2 + local**2), pm.Normal

    return br.Horseshoe(scale=tau, slab_scale=slab), prior_of


def default(X, workload):
    """Too long to write by hand, so the peers sample our export."""
    return None, None


PRIORS = {"fixed": fixed, "learned": learned, "horseshoe": horseshoe, "default": default}


def disagreement(ours, theirs):
    """The root mean square difference of the means, in Monte Carlo standard errors: about 1 when they agree."""
    variances = [draws.var(axis=(0, 1)) / mixing(draws).ess for draws in (ours, theirs)]
    return np.sqrt(np.nanmean((ours.mean(axis=(0, 1)) - theirs.mean(axis=(0, 1))) ** 2 / sum(variances)))


def effective(figures):
    """Zero if the chains have not mixed."""
    return 0.0 if np.nanmax(figures.rhat) > UNMIXED else np.nanmin(np.fmin(figures.ess, figures.ess_tail))


def rate(run):
    """For a capped run, a bound: every draw is counted as effective."""
    return (CHAINS * DRAWS if run.draws is None else effective(mixing(run.draws))) / run.seconds


def shown(run):
    if not rate(run):
        figures = mixing(run.draws)
        least = np.nanmin(np.fmin(figures.ess, figures.ess_tail))
        return f"not mixed: R-hat {np.nanmax(figures.rhat):.2f}, ESS {figure(least)} in {figure(run.seconds)} s"
    return ("< " if run.draws is None else "") + figure(rate(run))


def peer_model(X, y, family, prior_of, non_centred):
    return pymc_model(X, y, family, prior_of, non_centred) if prior_of else br.Model(X, y, family=family).to_pymc()


def best_nutpie(X, y, family, prior_of, names, cap):
    """The best of its variants. Large problems get the one that suits them: non-centred, with a diagonal metric."""
    small = X.shape[1] * (y.max() + 1 if family == "multinomial" else 1) <= 500
    forms = [False, True] if prior_of and X.shape[1] <= 100 and {"sigma", "l1"} & {*names} else [X.shape[1] > 500]
    runs = [
        run_nutpie(peer_model(X, y, family, prior_of, non_centred), names, adaptation, cap)
        for non_centred in forms
        for adaptation in ["diag", "low_rank"][: 1 + small]
    ]
    return max(runs, key=rate)


def compare(name, kind, options):
    workload = WORKLOADS[name]
    X, y = workload.load()
    prior, prior_of = PRIORS[kind](X, workload)

    names = ["coef", "intercept"][: 1 + (workload.family != "cox")]
    names += [*br.Model(X, y, prior, workload.family).sample(8, warmup=1, chains=1).scales]
    peer = best_nutpie(X, y, workload.family, prior_of, names, options.cap) if find_spec("nutpie") else None
    chains = CHAINS if peer is None or peer.draws is None else len(peer.draws)

    def ours():
        return br.Model(X, y, prior, workload.family).sample(DRAWS, chains=chains, cores=1, seed=1, progress=False)

    seconds, post = best_time(ours)
    our_rate = effective(post.run) / seconds
    cells = [name, kind, post.run.sampler, chains, f"{np.nanmax(post.run.rhat):.3f}"]
    cells.append(figure(our_rate) if our_rate else "not mixed")
    if peer is None:
        cells += ["not installed", "", ""]
    else:
        gap = "" if peer.draws is None else f"{disagreement(stacked(post.idata.posterior, names), peer.draws):.2f}"
        ratio = ("> " if peer.draws is None else "") + figure(our_rate / rate(peer)) if our_rate and rate(peer) else ""
        cells += [shown(peer), ratio, gap]
    model = peer_model(X, y, workload.family, prior_of, X.shape[1] > 500)
    print_row(*cells, shown(run_pymc(model, names, options.pymc_cap)) if options.pymc_cap else "not run")


def run(options):
    logging.getLogger("pymc").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    columns = "Ours", "nutpie", "Ratio", "Gap in means (s.e.)", "PyMC NUTS"
    print_header(__doc__.splitlines()[0], "Workload", "Strength", "Sampler", "Chains", "R-hat", *columns)
    for kind in options.priors:
        for name in options.only or WORKLOADS:
            if kind == "default" and name in ("amazon", "ipinyou"):
                continue
            if WORKLOADS[name].l1 is not None and (kind != "horseshoe" or name in ("riboflavin", "leukemia")):
                yield lambda name=name, kind=kind: compare(name, kind, options)
