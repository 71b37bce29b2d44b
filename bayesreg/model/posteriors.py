"""A model's posterior: draws, their diagnostics, and the mode beside them."""

import numpy as np

from bayesreg.alerts import ConvergenceWarning, ModelWarning, warn
from bayesreg.compiled.threads import single_threaded_blas
from bayesreg.model.chains import Plan, run_plan
from bayesreg.model.modes import posterior_from
from bayesreg.model.specification import Specification
from bayesreg.model.weights import warn_if_not_counts
from bayesreg.priors.conventions import warn_if_unlike_source
from bayesreg.results.check_wording import Wording
from bayesreg.results.checking import quick_findings
from bayesreg.results.convergence import Run
from bayesreg.results.posterior import Posterior
from bayesreg.sampling.base import DIVERGED
from bayesreg.sampling.diagnostics import mixing


def find_posterior(model: Specification, plan: Plan) -> Posterior:
    warn_if_unlike_source(model.prior, model.intercept, model.standardize and model._data.encoding.indicators.any())
    posterior = draw_posterior(model, plan)
    warn_if_not_counts(model, posterior._flat.coef.mean(axis=0), float(posterior._flat.intercept.mean()))
    return posterior


def draw_posterior(model: Specification, plan: Plan) -> Posterior:
    if plan.method == "approx" or (plan.method == "auto" and model._needs_passes):
        from bayesreg.model.approximation import approximate_posterior

        return approximate_posterior(model, plan)
    with single_threaded_blas():
        sampler, draws, scales = run_plan(model, plan)
        coef, intercept = model._problem.coordinates.to_user(draws.u)
        blocks = [intercept[..., None]] * model.intercept + [coef] + [values[..., None] for values in scales.values()]
        rhat, ess, ess_tail = np.hstack([mixing(block, plan.cores) for block in blocks if block.size])
        diverged = draws.records[..., DIVERGED]
        run = Run(
            sampler, diverged != 0, rhat, ess, draws.interrupted, draws.thinning, ess_tail, int(np.sum(diverged < 0))
        )
        return posterior_from(model, coef, intercept, scales, run, draws.moments)


def warn_if_not_exact(model: Specification) -> None:
    if model._needs_passes:
        warn(
            "X is a Dask array, so the posterior is a normal approximation by expectation propagation, not exact "
            "draws. sample(method='approx') gives the same without this warning.",
            ModelWarning,
        )


def warn_of_doubts(posterior: Posterior) -> None:
    if troubles := posterior._troubles():
        warn(" ".join(troubles), ConvergenceWarning)
    # An approximation was asked for by name, so its caveats are labels and not warnings.
    for note in ([] if posterior._run.approximate else posterior._run.caveats()) + posterior._traps():
        warn(note, ModelWarning)
    if posterior._data is not None and not posterior._run.interrupted:
        findings = quick_findings(posterior, posterior._data)
        setting = posterior._setting
        if misfit := Wording(findings, setting.family, setting.encoding.response).warning(setting.rows):
            warn(misfit, ModelWarning, misfit=True)
