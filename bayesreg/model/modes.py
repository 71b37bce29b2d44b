"""A model's mode, with a short run of chains first where it depends on what is sampled."""

import math
from functools import partial
from typing import Any

import numpy as np

from bayesreg.alerts import ConvergenceWarning, ModelWarning, warn
from bayesreg.analysis.log_prior import JointPrior
from bayesreg.arguments import Array
from bayesreg.compiled.threads import available_cores, single_threaded_blas
from bayesreg.front_end import either
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.references import identified
from bayesreg.model.chains import Plan, medians, run_plan
from bayesreg.model.refits import refit
from bayesreg.model.specification import Specification
from bayesreg.model.weights import warn_if_not_counts
from bayesreg.optimize.base import Solution, Solver
from bayesreg.optimize.certificate import CONVERGED
from bayesreg.optimize.choose import choose_solver, require_mode
from bayesreg.optimize.coding import Coding
from bayesreg.optimize.existence import has_full_rank, is_separated, require_optimum
from bayesreg.priors import Laplace, Prior
from bayesreg.priors.conventions import warn_if_unlike_source
from bayesreg.results.convergence import Run
from bayesreg.results.mode import Mode
from bayesreg.results.posterior import Posterior
from bayesreg.results.traps import interpolation
from bayesreg.sampling.diagnostics import mixing
from bayesreg.sampling.storage import Moments

_UNPENALISED_WORK = 1e11  # rows * columns^2, beyond which the comparison goes without the unpenalised fit.


def find_mode(model: Specification, seed: Any) -> Mode:
    require_mode(model.prior)
    warn_if_unlike_source(model.prior, model.intercept, model.standardize and model._data.encoding.indicators.any())
    needs_sigma = depends_on_sigma(model) and math.isnan(model._fixed_sigma)
    if needs_sigma or any(strength.learned for strength in model.prior._strengths()):
        mode = mode_at(model, short_run_medians(model, seed))
        warn_if_not_counts(model, mode.coef, mode.intercept)
    else:
        require_optimum(model._problem)
        mode = mode_at(model, {})
    warn_if_not_unique(mode)
    for note in interpolation(mode):
        warn(note, ModelWarning)
    return mode


def depends_on_sigma(model: Specification) -> bool:
    prior = model.prior
    strengths = [strength for strength in prior._strengths() if strength.learned or strength.value != 0]
    return any(prior._sigma_power(strength) != 2 for strength in strengths) or model.intercept_prior is not None


def mode_at(model: Specification, scales: dict[str, float], after_draws: bool = False) -> Mode:
    """``scales`` holds a value for each sampled scale that the mode depends on.

    One mode alone is not worth compressing the rows for, but ``after_draws`` that has been done.
    """
    sigma = scales.get("sigma", model._fixed_sigma)
    learned = {name: value for name, value in scales.items() if name != "sigma"}
    prior = model.prior._replace(**learned) if learned else model.prior
    penalty_prior, problem = prior._in_penalty_units(sigma), model._problem
    likelihood = problem.likelihood.for_many_passes if after_draws else problem.likelihood
    solver = choose_solver(prior, likelihood, problem.factor, problem.ridge(sigma))
    solution = solver.solve(prior._penalty_kernel(penalty_prior._theta()))
    restated = "sigma" in scales and depends_on_sigma(model)
    return as_mode(model, penalty_prior if restated else prior, sigma, solver, solution)


def as_mode(model: Specification, prior: Prior, sigma: float, solver: Solver, solution: Solution) -> Mode:
    """``sigma`` is NaN if the mode does not need it and it is not known."""
    coding, penalty = (
        Coding(model._data, model._problem),
        prior._penalty_kernel(prior._in_penalty_units(sigma)._theta()),
    )
    solution = coding.canonical(solver, penalty, solution)
    coef, intercept = model._problem.coordinates.to_user(solution.u.copy())
    warn_if_unconverged(solution.optimality)
    return Mode(
        model._setting,
        prior,
        coef,
        intercept,
        sigma=sigma,
        objective=solution.objective,
        optimality=solution.optimality,
        converged=solution.optimality <= CONVERGED,
        unique=coding.is_unique(solver, penalty, solution),
        local=solution.local,
    )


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


def short_run_medians(model: Specification, seed: Any) -> dict[str, float]:
    if model._needs_passes:
        from bayesreg.model.approximation import approximate_scales

        return approximate_scales(model)
    with single_threaded_blas():
        _, draws, scales = run_plan(model, Plan(500, 2, None, available_cores(), seed))
    if draws.interrupted:
        raise KeyboardInterrupt
    figures = mixing(np.stack(list(scales.values()), axis=-1))
    if figures.rhat.max() > 1.1 or figures.ess.min() < 30:
        warn(
            f"The short run that sets {' and '.join(scales)} for the mode did not mix (R-hat {figures.rhat.max():.2f}, "
            f"effective sample size {figures.ess.min():.0f}). "
            f"Use {either('sample(draws=4000).mode', 'the posterior with --draws 4000')}, or give the strength.",
            ConvergenceWarning,
        )
    return medians(scales)


def unpenalised_mode(model: Specification) -> Mode | None:
    """The maximum likelihood fit, if it exists and is unique."""
    likelihood = model._problem.likelihood
    rows, columns = likelihood.shape
    if rows * columns**2 > _UNPENALISED_WORK or not has_full_rank(likelihood) or is_separated(likelihood, quick=True):
        return None
    return mode_at(model._with(prior=Laplace(0.0), intercept_prior=None), {})


def classical_mode(model: Specification) -> Mode | None:
    """``unpenalised_mode``, with each category's reference level held at 0, without which it is never unique."""
    if not isinstance(model._data, Dataset) or not model._data.encoding.terms:
        return unpenalised_mode(model)
    data, kept = identified(model._data, np.ones(model._data.encoding.count, dtype=bool), model.intercept)
    if (mode := unpenalised_mode(model._with(_data=data, prior=Laplace(0.0), intercept_prior=None))) is None:
        return None
    coef = np.zeros(kept.size)
    coef[kept] = mode.coef
    state = {name: getattr(mode, name) for name in ("objective", "optimality", "converged", "unique", "local")}
    return Mode(model._setting, mode.prior, coef, mode.intercept, sigma=mode._sigma, **state)


def posterior_from(
    model: Specification, coef: Array, intercept: Array, scales: dict[str, Array], run: Run, moments: Moments | None
) -> Posterior:
    """Sets the mode beside draws in the user's units."""
    return Posterior(
        model._setting,
        coef,
        intercept,
        scales,
        fixed_sigma=model._fixed_sigma,
        run=run,
        moments=moments,
        joint_prior=JointPrior(model._scales, model._setting.sd, model.intercept_prior),
        refit=partial(refit, model, run.approximate),
        mode=mode_at(model, medians(scales), after_draws=True) if model.prior._mode_method else None,
        data=model._data if isinstance(model._data, Dataset) else None,
        find_unpenalised=partial(classical_mode, model),
    )
