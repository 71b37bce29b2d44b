"""A model's posterior: draws, their diagnostics, and the mode beside them."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg.alerts import ConvergenceWarning, ModelWarning, warn
from bayesreg.analysis.checks.checking import quick_findings
from bayesreg.analysis.checks.criterion import Context
from bayesreg.analysis.checks.wording import warning
from bayesreg.compiled.threads import single_threaded_blas
from bayesreg.fitting import sizes
from bayesreg.fitting.adaptive import at_median_strengths, for_approximation
from bayesreg.fitting.chains import DRAWS, Plan, in_user_terms, medians, run_plan
from bayesreg.fitting.modes import mode_at
from bayesreg.fitting.specification import Specification
from bayesreg.fitting.weights import warn_if_not_counts
from bayesreg.guards import arguments, limits
from bayesreg.guards.arguments import Array
from bayesreg.messages.front_end import either, option
from bayesreg.messages.progress import Progress
from bayesreg.records.run import Run
from bayesreg.results.posterior import Posterior
from bayesreg.sampling.diagnostics import mixing
from bayesreg.sampling.run import Draws


def sample(
    spec: Specification, draws: Any = None, chains: Any = 4, warmup: Any = None, cores: Any = None, seed: Any = None,
    progress: Any = None, method: Any = "auto",
) -> Posterior:  # fmt: skip
    """From the arguments of ``Model.sample``."""
    goes_on = draws is None
    draws = sizes.count("draws", DRAWS if goes_on else draws, 1, limits.MOST_DRAWS)
    chains = sizes.count("chains", chains, 1, limits.MOST_CHAINS)
    warmup = None if warmup is None else sizes.count("warmup", warmup, 0, limits.MOST_DRAWS)
    progress = None if progress is None else arguments.flag("progress", progress)
    cores, method = sizes.core_count(cores), arguments.choice("method", method, ("auto", "nuts", "approx"))
    sizes.check_run(spec, draws, chains, warmup or 0, method)
    plan = Plan(draws, chains, warmup, cores, seed, progress, method, keep_partial=True, goes_on=goes_on)
    spec.warn_if_unlike_source()
    posterior = draw_posterior(spec, plan)
    warn_if_not_counts(spec)
    _warn_of_doubts(posterior)
    if plan.method == "auto":
        warn_if_not_exact(spec)
    return posterior


def draw_posterior(spec: Specification, plan: Plan) -> Posterior:
    if plan.method == "approx" or (plan.method == "auto" and spec.needs_passes):
        from bayesreg.fitting.approximation import approximate_draws

        spec = for_approximation(spec)
        with Progress("Approximating the posterior", wanted=plan.progress):
            return _completed(spec, Posterior(spec.training, *approximate_draws(spec, plan)))
    judged: dict[int, Run] = {}  # By the chains' length, so that the draws that are kept are judged only once.

    def has_mixed(draws: Draws) -> bool:
        run = judged[draws.lengthened] = _diagnosed(spec, *in_user_terms(spec, draws), plan.cores)
        return run.has_mixed or not run.can_mix

    with single_threaded_blas():
        sampler, draws, scales = run_plan(spec, plan, has_mixed)
        run = judged.get(draws.lengthened) or _diagnosed(spec, draws, scales, plan.cores)
    run = replace(run, sampler=sampler, interrupted=draws.interrupted)
    return _completed(spec, Posterior(spec.training, draws.coef, draws.intercept, scales, run, draws.moments))


def _diagnosed(spec: Specification, draws: Draws, scales: dict[str, Array], cores: int) -> Run:
    parameters = [draws.intercept] * spec.intercept + [draws.coef, *scales.values()]
    blocks = [each.reshape(*draws.diverged.shape, -1) for each in parameters if each.size]
    rhat, ess, ess_tail = np.hstack([mixing(block, cores) for block in blocks])
    return Run(
        "", draws.diverged != 0, rhat, ess, thinning=draws.thinning, ess_tail=ess_tail,
        backed_up=int(np.sum(draws.diverged < 0)), lengthened=draws.lengthened,
    )  # fmt: skip


def _completed(spec: Specification, draws: Posterior) -> Posterior:
    """Sets the mode beside the draws, with the model, which later questions need."""
    learned, mode = medians(draws.scales), None
    if spec.prior.has_mode:
        with single_threaded_blas():
            held = at_median_strengths(spec, draws.coef, draws.intercept, draws.scales)
            mode = mode_at(spec, learned, held, after_draws=True)
    return replace(draws, mode=mode, specification=spec)


def warn_if_not_exact(spec: Specification) -> None:
    if spec.needs_passes:
        warn(
            f"{either('X is on Dask', 'The data are a folder')}, so the posterior is a normal approximation by "
            f"expectation propagation, not exact draws. {option('method', 'approx')} gives the same without this "
            "warning.",
            ModelWarning,
        )


def _warn_of_doubts(posterior: Posterior) -> None:
    if troubles := posterior.troubles:
        warn(" ".join(troubles), ConvergenceWarning)
    # An approximation was asked for by name, so its caveats are labels and not warnings.
    for note in [] if posterior.run.approximate else posterior.run.caveats():
        warn(note, ModelWarning)
    if (rows := posterior.data) is not None and not posterior.run.interrupted:
        findings = quick_findings(posterior, rows.sample)
        training = posterior.training
        if misfit := warning(
            Context(findings, training.family, training.encoding, False, training.role_columns), training.rows
        ):
            warn(misfit, ModelWarning, misfit=True)
