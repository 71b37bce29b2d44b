"""A model's posterior: draws, their diagnostics, and the mode beside them."""

from dataclasses import replace
from functools import partial

import numpy as np

from bayesreg.alerts import ConvergenceWarning, ModelWarning, warn
from bayesreg.analysis.checks.checking import quick_findings
from bayesreg.analysis.checks.wording import Wording
from bayesreg.arguments import Array
from bayesreg.compiled.threads import available_cores, single_threaded_blas
from bayesreg.front_end import either, option
from bayesreg.inputs.dataset import Dataset
from bayesreg.model.adaptive import at_median_strengths, for_approximation
from bayesreg.model.chains import Plan, medians, run_plan
from bayesreg.model.modes import classical_mode, mode_at
from bayesreg.model.refitting import normal_for_next_fit
from bayesreg.model.specification import Specification
from bayesreg.model.weights import warn_if_not_counts
from bayesreg.progress import Progress
from bayesreg.records import FlatDraws, JointPrior, PosteriorRecord, Run
from bayesreg.sampling.diagnostics import mixing
from bayesreg.sampling.run import Draws

_REFIT_CHAINS = 2


def find_posterior(spec: Specification, plan: Plan) -> PosteriorRecord:
    spec.warn_if_unlike_source()
    posterior = draw_posterior(spec, plan)
    warn_if_not_counts(spec)
    _warn_of_doubts(posterior)
    if plan.method == "auto":
        warn_if_not_exact(spec)
    return posterior


def draw_posterior(spec: Specification, plan: Plan) -> PosteriorRecord:
    if plan.method == "approx" or (plan.method == "auto" and spec.needs_passes):
        from bayesreg.model.approximation import approximate_posterior

        spec = for_approximation(spec)
        with Progress("Approximating the posterior", wanted=plan.progress):
            return _completed(spec, approximate_posterior(spec, plan))
    judged: dict[int, Run] = {}  # By the chains' length, so that the draws that are kept are judged only once.

    def has_mixed(draws: Draws) -> bool:
        run = judged[draws.lengthened] = _diagnosed(spec, draws, plan.cores)
        return run.has_mixed or not run.can_mix

    with single_threaded_blas():
        sampler, draws, scales = run_plan(spec, plan, has_mixed)
        run = judged.get(draws.lengthened) or _diagnosed(spec, draws, plan.cores)
    run = replace(run, sampler=sampler, interrupted=draws.interrupted)
    return _completed(spec, PosteriorRecord(spec.setting, draws.coef, draws.intercept, scales, run, draws.moments))


def _diagnosed(spec: Specification, draws: Draws, cores: int) -> Run:
    parameters = [draws.intercept] * spec.intercept + [draws.coef, *spec.problem.parameters.to_user(draws.z).values()]
    blocks = [each.reshape(*draws.diverged.shape, -1) for each in parameters if each.size]
    rhat, ess, ess_tail = np.hstack([mixing(block, cores) for block in blocks])
    return Run(
        "", draws.diverged != 0, rhat, ess, thinning=draws.thinning, ess_tail=ess_tail,
        backed_up=int(np.sum(draws.diverged < 0)), lengthened=draws.lengthened,
    )  # fmt: skip


def _completed(spec: Specification, draws: PosteriorRecord) -> PosteriorRecord:
    """Sets the mode beside the draws, with what later questions need of the model."""
    learned, mode = medians(draws.scales), None
    if spec.prior.has_mode:
        with single_threaded_blas():
            held = at_median_strengths(spec, draws.coef, draws.intercept, draws.scales)
            mode = mode_at(spec, learned, held, after_draws=True)
    return replace(
        draws,
        mode=mode,
        find_unpenalised=partial(classical_mode, spec.holding(learned)),
        data=spec.data if isinstance(spec.data, Dataset) else None,
        refit=partial(refit, spec, draws.run.approximate),
        joint_prior=JointPrior.of(spec.problem, spec.intercept_prior),
        find_normal=partial(normal_for_next_fit, spec),
    )


def refit(spec: Specification, approximate: bool, rows: Array, draws: int, seed: int) -> FlatDraws:
    """About ``draws`` in all, given only these rows. Standardisation and default hyperpriors come from them too."""
    part = spec.replace(data=spec.data.in_memory("select").take(rows))
    plan = Plan(draws // _REFIT_CHAINS, _REFIT_CHAINS, None, available_cores(), seed, progress=False)
    if approximate:
        from bayesreg.model.approximation import approximate_posterior

        return approximate_posterior(part, plan).flat
    _, found, scales = run_plan(part, plan)
    return FlatDraws.of(spec.data, found.coef, found.intercept, scales)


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
    for note in [] if posterior.run.approximate else posterior.run.caveats():
        warn(note, ModelWarning)
    if (rows := posterior.training_rows) is not None and not posterior.run.interrupted:
        findings = quick_findings(posterior, rows.sample)
        setting = posterior.setting
        if misfit := Wording(findings, setting.family, setting.encoding.response).warning(setting.rows):
            warn(misfit, ModelWarning, misfit=True)
