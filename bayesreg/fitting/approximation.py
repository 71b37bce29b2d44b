"""A model's approximate posterior: normals from expectation propagation, and draws from their mixture."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtr

from bayesreg.alerts import ConvergenceWarning, warn
from bayesreg.approximate.choose import choose_normal, choose_partitioned_normal
from bayesreg.approximate.integration import Mixture, integrate
from bayesreg.approximate.propagation import Approximation, propagate, require_approximable
from bayesreg.approximate.rows import Belief, RowSums, update_rows
from bayesreg.compiled.threads import single_threaded_blas
from bayesreg.core.capabilities import Capability
from bayesreg.fitting.chains import Plan, medians, require_noise
from bayesreg.fitting.specification import Specification
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.inputs.rows import needs_summary
from bayesreg.optimize.existence import require_proper
from bayesreg.records.run import ApproximateRun, Run
from bayesreg.sampling.storage import Moments, thinning

_BLOCK_NUMBERS = 2**22
_DEFAULT_PAIRS = 2000  # Of draws. So many give a mode the same scales as that of a default posterior.


def approximate_draws(spec: Specification, plan: Plan) -> tuple[Array, Array, dict[str, Array], Run, Moments | None]:
    """Of coef, the intercept and the learned parameters; how they were made; and the coefficients' exact moments."""
    rng = np.random.Generator(np.random.SFC64(arguments.seed_sequence(0 if plan.seed is None else plan.seed)))
    problem, fit = spec.problem, spec.problem.heeding_ctrl_c(lambda: fit_approximation(spec))
    step = thinning(plan.draws, plan.chains, problem.size)
    shape = plan.chains, -(-plan.draws // step)
    with single_threaded_blas():
        u, z, sums = _draws(integrate(fit), rng, shape[0] * shape[1])
        coef, intercept = problem.coordinates.to_user(u.reshape(*shape, -1))
        scales = problem.parameters.to_user(z.reshape(*shape, -1))
        unjudged = np.full(spec.training.coefficient_rows.stop + len(scales), np.nan)
        run = ApproximateRun(
            "expectation propagation", np.zeros(shape, dtype=bool), unjudged, unjudged, thinning=step,
            passes=fit.passes, change=fit.change, tolerance=fit.normal.tolerance, ess_tail=unjudged,
            estimated=() if fit.converged else tuple(scales),
        )  # fmt: skip
    return coef, intercept, scales, run, sums.moments()


def fit_approximation(spec: Specification) -> Approximation:
    problem, likelihood = spec.problem, spec.problem.likelihood
    if spec.needs_passes and not problem.offers(Capability.CONVEX_PENALTY):
        raise needs_summary(f"the posterior under {spec.prior!r}")
    require_approximable(problem)
    require_proper(problem)
    with single_threaded_blas():
        if not likelihood.in_memory:
            fit = propagate(partial(_pass, likelihood), choose_partitioned_normal(likelihood), problem)
        else:
            likelihood = likelihood.for_many_passes
            fit = propagate(partial(update_rows, likelihood), choose_normal(likelihood.design, problem.free), problem)
    require_noise(problem.parameters, fit.z)
    return fit


def _pass(likelihood: Any, belief: Belief) -> RowSums:
    return likelihood.total_by_place(partial(update_rows, belief=belief))


def approximate_scales(spec: Specification) -> dict[str, float]:
    """The posterior medians of the sampled scales, for a mode where no chain can run."""
    fit = fit_approximation(spec)
    with single_threaded_blas():
        mixture = integrate(fit)
    z = [mixture.parameters(node, 2 * pairs) for node, pairs in enumerate(mixture.counts(_DEFAULT_PAIRS))]
    scales = medians(spec.problem.parameters.to_user(np.concatenate(z)))
    if not fit.converged:
        warn(
            f"The approximation that sets {' and '.join(scales)} for the mode did not converge in {fit.passes} passes. "
            "Give the strength.",
            ConvergenceWarning,
        )
    return scales


def _draws(mixture: Mixture, rng: np.random.Generator, count: int) -> tuple[Array, Array, "_Sums"]:
    """Draws of u and of z, in a random order, and the moments of u.

    The second half mirrors the first about each node's mean, which halves the work and centres the draws exactly.
    """
    fit, pairs = mixture.fit, -(-count // 2)
    u, z = np.empty((2, pairs, fit.mean.size)), np.empty((2, pairs, fit.z.size))
    order = rng.permutation(pairs) if fit.z.size else np.arange(pairs)
    places = np.split(order, np.cumsum(mixture.counts(pairs))[:-1])
    sums, block = _Sums(fit), max(_BLOCK_NUMBERS // fit.mean.size, 16)
    for node, (normal, own) in enumerate(zip(mixture.normals(), places, strict=True)):
        sums.add(normal, mixture.weights[node])
        z[:, own] = mixture.parameters(node, 2 * own.size).reshape(own.size, 2, fit.z.size).swapaxes(0, 1)
        for some in (own[start : start + block] for start in range(0, own.size, block)):
            noise = normal.normal.draw(rng, some.size)
            u[0, some], u[1, some] = normal.mean + noise, normal.mean - noise
    return u.reshape(2 * pairs, -1)[:count], z.reshape(2 * pairs, -1)[:count], sums


class _Sums:
    """The mixture's moments, summed over its normals about the mean at the peak, so that nothing cancels."""

    def __init__(self, fit: Approximation) -> None:
        self.origin, self.coordinates = fit.mean, fit.problem.coordinates
        self.shift, self.square = np.zeros((2, fit.mean.size))
        self.positive: Any = 0.0

    def add(self, normal: Approximation, weight: float) -> None:
        self.shift += weight * (normal.mean - self.origin)
        self.square += weight * ((normal.mean - self.origin) ** 2 + normal.variances)
        if not self.coordinates.changes:
            self.positive += weight * ndtr(np.divide(*self._to_user(normal.mean, normal.variances)))

    def moments(self) -> Moments | None:
        """None after a change of variables, where a coefficient's variance would need the covariances."""
        if self.coordinates.changes:
            return None
        mean, sd = self._to_user(self.origin + self.shift, self.square - self.shift**2)
        return Moments(mean, sd, np.minimum(self.positive, 1), np.ones(mean.size))

    def _to_user(self, mean: Array, variances: Array) -> tuple[Array, Array]:
        coordinates = self.coordinates
        sd = np.sqrt(variances[int(coordinates.has_intercept) :])[np.argsort(coordinates.order)] / coordinates.sd
        return coordinates.to_user(mean.copy())[0], sd
