"""A model's posterior: draws, their diagnostics, and the mode beside them."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from bayesreg import limits
from bayesreg.alerts import ConvergenceWarning, ModelWarning, warn
from bayesreg.analysis.checks.checking import quick_findings
from bayesreg.analysis.checks.traps import traps
from bayesreg.analysis.checks.wording import Wording
from bayesreg.arguments import Array
from bayesreg.compiled.threads import available_cores, single_threaded_blas
from bayesreg.core.capabilities import Capability
from bayesreg.front_end import either, option
from bayesreg.inputs.dataset import Dataset
from bayesreg.model.chains import Plan, medians, run_plan
from bayesreg.model.modes import classical_mode, mode_at
from bayesreg.model.specification import Specification
from bayesreg.model.weights import warn_if_not_counts
from bayesreg.priors.conventions import warn_if_unlike_source
from bayesreg.progress import Progress
from bayesreg.records import FlatDraws, JointPrior, PosteriorRecord, Run
from bayesreg.sampling.diagnostics import mixing

_REFIT_CHAINS = 2


def find_posterior(spec: Specification, plan: Plan) -> PosteriorRecord:
    warn_if_unlike_source(spec.prior, spec.intercept, spec.standardize and spec.data.encoding.indicators.any())
    posterior = draw_posterior(spec, plan)
    warn_if_not_counts(spec, posterior.flat.coef.mean(axis=0), posterior.flat.intercept.mean(axis=0))
    _warn_of_doubts(posterior)
    if plan.method == "auto":
        warn_if_not_exact(spec)
    return posterior


def draw_posterior(spec: Specification, plan: Plan) -> PosteriorRecord:
    if plan.method == "approx" or (plan.method == "auto" and spec.needs_passes):
        from bayesreg.model.approximation import approximate_posterior

        with Progress("Approximating the posterior", wanted=plan.progress):
            return _completed(spec, approximate_posterior(spec, plan))
    with single_threaded_blas():
        sampler, draws, scales = run_plan(spec, plan)
        coef, intercept = spec.problem.coordinates.to_user(draws.u)
        blocks = [
            np.reshape(each, (*draws.u.shape[:2], -1)) for each in [intercept] * spec.intercept + [coef] if each.size
        ]
        blocks += [values[..., None] for values in scales.values()]
        rhat, ess, ess_tail = np.hstack([mixing(block, plan.cores) for block in blocks if block.size])
        diverged = draws.diverged
        run = Run(
            sampler, diverged != 0, rhat, ess, draws.interrupted, draws.thinning, ess_tail, int(np.sum(diverged < 0))
        )
    return _completed(spec, PosteriorRecord(spec.setting, coef, intercept, scales, run, draws.moments))


def _completed(spec: Specification, draws: PosteriorRecord) -> PosteriorRecord:
    """Sets the mode beside the draws, with what later questions need of the model."""
    learned = medians(draws.scales)
    with single_threaded_blas():
        mode = mode_at(spec, learned, after_draws=True) if spec.prior.has_mode else None
    return replace(
        draws,
        mode=mode,
        find_unpenalised=partial(classical_mode, spec.holding(learned)),
        data=spec.data if isinstance(spec.data, Dataset) else None,
        refit=partial(refit, spec, draws.run.approximate),
        joint_prior=JointPrior.of(spec.problem, spec.intercept_prior),
        find_normal=partial(exact_normal, spec),
    )


def exact_normal(spec: Specification) -> tuple[Array, Array] | None:
    """The mean and covariance of the intercept and coefficients, if the posterior is exactly normal."""
    problem = spec.problem
    normal = problem.offers(Capability.NORMAL) and problem.likelihood.quadratic and not spec.needs_passes
    if not normal or problem.parameters.sampled:
        return None
    limits.require_memory(50 * problem.size**2, f"the correlations of {problem.size:,} coefficients", "use as_prior()")
    likelihood, variance = problem.likelihood, problem.family.fixed_sigma**2
    gram, correlation = likelihood.design.normal_equations(likelihood.weights, likelihood.y - likelihood.offset)
    lower = np.linalg.cholesky(gram / variance + np.diag(1 / problem.prior_variances(np.zeros(0))))
    root = solve_triangular(lower, np.eye(problem.size), lower=True)  # Its rows' outer products sum to the covariance.
    mean = root @ correlation @ root / variance
    coef, intercept = problem.coordinates.to_user(np.vstack([mean, mean + root]))
    points = np.column_stack([intercept, coef])
    return points[0], (points[1:] - points[0]).T @ (points[1:] - points[0])


def refit(spec: Specification, approximate: bool, rows: Array, draws: int, seed: int) -> FlatDraws:
    """About ``draws`` in all, given only these rows. Standardisation and default hyperpriors come from them too."""
    part = spec.replace(data=spec.data.in_memory("select").take(rows))
    plan = Plan(draws // _REFIT_CHAINS, _REFIT_CHAINS, None, available_cores(), seed, progress=False)
    if approximate:
        from bayesreg.model.approximation import approximate_posterior

        return approximate_posterior(part, plan).flat
    _, found, scales = run_plan(part, plan)
    coef, intercept = part.problem.coordinates.to_user(found.u)
    return FlatDraws.of(spec.data.family, coef, intercept, scales)


def warn_if_not_exact(spec: Specification) -> None:
    if spec.needs_passes:
        warn(
            f"{either('X is on Dask', 'The data are a folder')}, so the posterior is a normal approximation by "
            f"expectation propagation, not exact draws. {option('method', 'approx')} gives the same without this "
            "warning.",
            ModelWarning,
        )


def _warn_of_doubts(posterior: PosteriorRecord) -> None:
    if troubles := posterior.troubles():
        warn(" ".join(troubles), ConvergenceWarning)
    # An approximation was asked for by name, so its caveats are labels and not warnings.
    for note in ([] if posterior.run.approximate else posterior.run.caveats()) + traps(posterior):
        warn(note, ModelWarning)
    if (rows := posterior.training_rows) is not None and not posterior.run.interrupted:
        findings = quick_findings(posterior, rows.sample)
        setting = posterior.setting
        if misfit := Wording(findings, setting.family, setting.encoding.response).warning(setting.rows):
            warn(misfit, ModelWarning, misfit=True)
