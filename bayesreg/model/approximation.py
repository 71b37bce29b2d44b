"""A model's approximate posterior: a normal from expectation propagation, and draws from it."""

from functools import partial

import numpy as np
from scipy.special import ndtr

from bayesreg import arguments
from bayesreg.alerts import ConvergenceWarning, warn
from bayesreg.approximate.choose import choose_normal, choose_partitioned_normal
from bayesreg.approximate.propagation import Approximation, propagate, require_approximable
from bayesreg.approximate.rows import Belief, RowSums, update_rows
from bayesreg.arguments import Array
from bayesreg.compiled.threads import single_threaded_blas
from bayesreg.core.capabilities import Capability
from bayesreg.model.chains import Plan, medians, require_noise
from bayesreg.model.specification import Specification
from bayesreg.optimize.existence import require_proper
from bayesreg.problem.coordinates import Coordinates
from bayesreg.problem.partitioned import PartitionedLikelihood, needs_summary
from bayesreg.records import ApproximateRun, PosteriorRecord
from bayesreg.sampling.storage import Moments, thinning

_BLOCK_NUMBERS = 2**22


def approximate_posterior(spec: Specification, plan: Plan) -> PosteriorRecord:
    """The draws alone, without the mode or the rows."""
    rng = np.random.Generator(np.random.SFC64(arguments.seed_sequence(0 if plan.seed is None else plan.seed)))
    problem, fit = spec.problem, fit_approximation(spec)
    step = thinning(plan.draws, plan.chains, problem.size)
    shape = plan.chains, -(-plan.draws // step)
    with single_threaded_blas():
        coef, intercept = problem.coordinates.to_user(_draws(fit, rng, shape[0] * shape[1]).reshape(*shape, -1))
        scales = spec.problem.parameters.to_user(np.tile(fit.z, (*shape, 1)))
        unjudged = np.full(problem.size + len(scales), np.nan)
        run = ApproximateRun(
            "expectation propagation", np.zeros(shape, dtype=bool), unjudged, unjudged, thinning=step,
            passes=fit.passes, change=fit.change, tolerance=fit.normal.tolerance, estimated=tuple(scales),
            ess_tail=unjudged,
        )  # fmt: skip
        moments = None if problem.coordinates.changes else _moments(fit, problem.coordinates)
    return PosteriorRecord(spec.setting, coef, intercept, scales, run, moments)


def fit_approximation(spec: Specification) -> Approximation:
    problem, likelihood = spec.problem, spec.problem.likelihood
    if spec.needs_passes and not problem.offers(Capability.CONVEX_PENALTY):
        raise needs_summary(f"the posterior under {spec.prior!r}")
    require_approximable(problem)
    require_proper(problem)
    with single_threaded_blas():
        if isinstance(likelihood, PartitionedLikelihood):
            fit = propagate(partial(_pass, likelihood), choose_partitioned_normal(likelihood), problem)
        else:
            likelihood = likelihood.for_many_passes
            fit = propagate(partial(update_rows, likelihood), choose_normal(likelihood.design, problem.free), problem)
    require_noise(problem.parameters, fit.z)
    return fit


def _pass(likelihood: PartitionedLikelihood, belief: Belief) -> RowSums:
    return likelihood.total_by_place(partial(update_rows, belief=belief))


def approximate_scales(spec: Specification) -> dict[str, float]:
    """Estimates of the sampled scales, for a mode where no chain can run."""
    fit = fit_approximation(spec)
    scales = medians(spec.problem.parameters.to_user(fit.z[None]))
    if not fit.change <= fit.normal.tolerance:
        warn(
            f"The approximation that sets {' and '.join(scales)} for the mode did not converge in {fit.passes} passes. "
            "Give the strength.",
            ConvergenceWarning,
        )
    return scales


def _draws(fit: Approximation, rng: np.random.Generator, count: int) -> Array:
    """The second half mirrors the first about the mean, which halves the work and centres the draws exactly."""
    u, block = np.empty((count, fit.mean.size)), max(_BLOCK_NUMBERS // fit.mean.size, 16)
    first, second = np.split(u, [-(-count // 2)])
    for start in range(0, len(first), block):
        here, mirrored = first[start : start + block], second[start : start + block]
        here[:] = fit.normal.draw(rng, len(here))
        np.subtract(fit.mean, here[: len(mirrored)], out=mirrored)
        here += fit.mean
    return u


def _moments(fit: Approximation, coordinates: Coordinates) -> Moments:
    mean = coordinates.to_user(fit.mean.copy())[0]
    sd = np.sqrt(fit.variances[int(coordinates.has_intercept) :])[np.argsort(coordinates.order)] / coordinates.sd
    return Moments(mean, sd, ndtr(mean / sd), np.ones(mean.size))
