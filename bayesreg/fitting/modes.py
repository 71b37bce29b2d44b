"""A model's mode, with a short run of chains first where it depends on what is sampled."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg.alerts import ConvergenceWarning, ModelWarning, warn
from bayesreg.compiled.threads import available_cores, single_threaded_blas
from bayesreg.core.capabilities import Capability
from bayesreg.families import Family
from bayesreg.fitting.adaptive import at_median_strengths, for_approximation, has_adaptive_block
from bayesreg.fitting.chains import Plan, medians, run_plan
from bayesreg.fitting.specification import Specification
from bayesreg.fitting.weights import warn_if_not_counts
from bayesreg.guards.arguments import Array
from bayesreg.inputs.references import identified
from bayesreg.messages.front_end import either
from bayesreg.optimize.base import Solution, Solver
from bayesreg.optimize.certificate import CONVERGED
from bayesreg.optimize.choose import choose_solver
from bayesreg.optimize.coding import Coding
from bayesreg.optimize.existence import is_separated, require_optimum
from bayesreg.optimize.rank import has_full_rank
from bayesreg.priors import Laplace, Prior
from bayesreg.priors.units import in_penalty_units, mode_depends_on_sigma, solver_penalties, with_strengths
from bayesreg.records.baseline import Baselines
from bayesreg.results.mode import Mode
from bayesreg.sampling.diagnostics import mixing
from bayesreg.sampling.run import Draws

_SHORT_RUN_RHAT, _SHORT_RUN_ESS = 1.1, 30  # A median needs far fewer draws than an interval does.
_UNPENALISED_WORK = 1e11  # rows * columns^2, beyond which the comparison goes without the unpenalised fit.


def find_mode(spec: Specification, seed: Any) -> Mode:
    spec.prior.require_mode()
    spec.warn_if_unlike_source()
    needs_sigma = depends_on_sigma(spec) and math.isnan(spec.data.family.fixed_sigma)
    if needs_sigma or spec.prior.is_learned or has_adaptive_block(spec) or learns_in_loss(spec.data.family):
        spec = for_approximation(spec) if spec.needs_passes else spec
        mode = mode_at(spec, *short_run_medians(spec, seed))
        warn_if_not_counts(spec)
    else:
        require_optimum(spec.problem)
        mode = mode_at(spec, {})
    warn_if_not_unique(mode)
    return mode


def depends_on_sigma(spec: Specification) -> bool:
    return mode_depends_on_sigma(spec.prior) or spec.intercept_prior is not None


def learns_in_loss(family: Family) -> bool:
    return family.mode_needs_parameters and any(row.learned for row in family.parameters)


def mode_at(
    spec: Specification, learned: dict[str, float], held: Prior | None = None, after_draws: bool = False
) -> Mode:
    """``learned`` holds a value for each learned parameter that the mode depends on, or "sigma" for a dispersion.

    ``held`` is the prior from ``at_median_strengths``, which a model with an adaptive block needs. One mode alone is
    not worth compressing the rows for, but ``after_draws`` that has been done.
    """
    if held is not None and held is not spec.prior:
        names = {row.name for row in held.strengths if not row.learned}
        mode = mode_at(spec.replace(prior=held), {name: x for name, x in learned.items() if name not in names})
        return replace(mode, training=replace(spec.training, family=mode.training.family))
    family = spec.data.family
    sigma, spec = learned.get("sigma", family.given(learned).fixed_sigma), spec.holding(learned)
    prior, problem = with_strengths(spec.prior, learned), spec.problem
    penalties = solver_penalties(prior, spec.data.encoding.count, sigma)

    def solve() -> tuple[Solver, Solution]:
        likelihood = problem.for_solvers(many_passes=after_draws)
        solver = choose_solver(problem, likelihood, problem.ridge(sigma), penalties)
        return solver, solver.solve(penalties)

    solver, solution = problem.heeding_ctrl_c(solve)
    restated = math.isnan(family.fixed_sigma) and not math.isnan(sigma) and depends_on_sigma(spec)
    return as_mode(spec, in_penalty_units(prior, sigma) if restated else prior, sigma, solver, solution)


def refit_mode(spec: Specification, mode: Mode, seed: Any) -> Mode:
    """A mode like this one from other rows, for testing on rows that neither has seen.

    It keeps the same strengths, unless each coefficient has its own. Those would tell it which columns matter in the
    rows that are held out, so they are learned again.
    """
    if has_adaptive_block(mode.training):
        return mode_at(spec, *short_run_medians(spec, seed))
    spec = spec.replace(prior=mode.prior)
    require_optimum(spec.problem)
    return mode_at(spec.holding(mode.training.family.held), {} if math.isnan(mode.sigma) else {"sigma": mode.sigma})


def as_mode(spec: Specification, prior: Prior, sigma: float, solver: Solver, solution: Solution) -> Mode:
    """``sigma`` is NaN if the mode does not need it and it is not known."""
    coding, penalties = Coding(spec.data, spec.problem), solver_penalties(prior, spec.data.encoding.count, sigma)
    solution = coding.canonical(solver, penalties, solution)
    coef, intercept = spec.problem.coordinates.to_user(solution.u.copy())
    warn_if_unconverged(solution.optimality)
    intercept, thresholds = spec.data.family.split_level(intercept)
    return Mode(
        replace(spec.training, family=spec.data.family.given(thresholds)) if thresholds else spec.training,
        prior,
        coef,
        intercept if intercept.ndim else float(intercept),
        sigma=sigma,
        objective=float(solution.objective),
        optimality=float(solution.optimality),
        converged=bool(solution.optimality <= CONVERGED),
        unique=bool(coding.is_unique(solver, penalties, solution)),
        local=bool(solution.local) or not spec.problem.offers(Capability.CONVEX_LOSS),
        baseline=_baseline(spec, coef, intercept),
    )


def _baseline(spec: Specification, coef: Array, level: Array) -> Baselines | None:
    if not spec.data.family.has_baseline:
        return None
    return Baselines.estimate(spec.data.in_memory("survival"), coef[None], level[None], uncertain=False)


def warn_if_unconverged(optimality: float) -> None:
    if not optimality <= CONVERGED:
        warn(
            f"The optimiser stopped with an optimality violation of {optimality:.1e}, above the {CONVERGED:.0e} that "
            f"certifies a mode. Use a stronger prior{either(' or standardize=True', '')}, or drop nearly redundant "
            "columns.",
            ConvergenceWarning,
        )


def warn_if_not_unique(mode: Mode) -> None:
    if not mode.unique:
        warn(
            "The mode is not unique: some columns are copies or combinations of others, and other coefficients reach "
            "the same objective and the same fitted values. Drop the redundant columns, or use "
            f"{either('an ElasticNet', '--prior elastic-net')}, which shares the effect among them.",
            ModelWarning,
        )


def short_run_medians(spec: Specification, seed: Any) -> tuple[dict[str, float], Prior]:
    """Of the learned parameters; and the prior, with any coefficient's own strength at its median."""
    if spec.needs_passes:
        from bayesreg.fitting.approximation import approximate_scales

        return approximate_scales(spec), spec.prior

    def figures(draws: Draws) -> tuple[float, float]:
        """The largest R-hat and the smallest effective size, among whatever the mode depends on."""
        judged = [draws.z] + [draws.coef.reshape(*draws.diverged.shape, -1)] * has_adaptive_block(spec)
        rhat, ess, _ = np.hstack([mixing(each, available_cores()) for each in judged if each.size])
        return float(np.nanmax(rhat)), float(np.nanmin(ess))

    def has_mixed(draws: Draws) -> bool:
        rhat, ess = figures(draws)
        return rhat <= _SHORT_RUN_RHAT and ess >= _SHORT_RUN_ESS

    with single_threaded_blas():
        plan = Plan(500, 2, None, available_cores(), seed, goes_on=True, for_medians=True)
        _, draws, scales = run_plan(spec, plan, has_mixed)
    if draws.lengthened > 1 and not has_mixed(draws):
        rhat, ess = figures(draws)
        warn(
            f"The run that sets {' and '.join(scales) or 'the strengths'} for the mode did not mix (R-hat {rhat:.2f}, "
            f"effective sample size {ess:.0f}). "
            f"Use {either('cv().best.map()', '--strength cv')}, or give the strength.",
            ConvergenceWarning,
        )
    return medians(scales), at_median_strengths(spec, draws.coef, draws.intercept, scales)


def unpenalised_mode(spec: Specification) -> Mode | None:
    """The maximum likelihood fit, if it exists and is unique."""
    plain = spec.replace(prior=Laplace(0.0), intercept_prior=None)
    likelihood = (plain if spec.problem.coordinates.changes or spec.problem.prior_rows else spec).problem.likelihood
    rows, columns = likelihood.shape
    if rows * columns**2 > _UNPENALISED_WORK or not has_full_rank(likelihood) or is_separated(likelihood, quick=True):
        return None
    return mode_at(plain, {})


def classical_mode(spec: Specification) -> Mode | None:
    """``unpenalised_mode``, with each category's reference level held at 0, without which it is never unique."""
    if spec.training.earlier_rows:  # It would be of the latest rows alone.
        return None
    if not spec.data.encoding.terms:
        return unpenalised_mode(spec)
    if spec.data.encoding.has_own_prior.any():  # A random effect or a smooth term is nothing without its penalty.
        return None
    data, kept = identified(spec.data, np.ones(spec.data.encoding.count, dtype=bool), spec.has_level)
    if (mode := unpenalised_mode(spec.replace(data=data, prior=Laplace(0.0), intercept_prior=None))) is None:
        return None
    coef = np.zeros((*spec.data.family.class_axis, kept.size))
    coef[..., kept] = mode.coef
    return replace(mode, training=replace(spec.training, family=mode.training.family), coef=coef)
