"""The iteration: damped parallel updates of every site, with one pass over the rows each."""

import copy
from collections.abc import Callable

import numpy as np

from bayesreg.approximate.normal import Curvature, Normal
from bayesreg.approximate.parameters import (
    Evidence,
    interpolated_likelihood,
    nearby_parameters,
    parameter_curvature,
    parameter_slope,
    parameter_step,
    penalised_blocks,
    quadratic_likelihood,
)
from bayesreg.approximate.rows import Belief, RowSums
from bayesreg.approximate.tilted import tilted_moments
from bayesreg.core.capabilities import ROW_BY_ROW, Capability, PairingError
from bayesreg.guards.arguments import Array
from bayesreg.messages.front_end import option
from bayesreg.optimize.restarts import ridge_mode
from bayesreg.problem.problem import Problem

MOST_PASSES = 300
_LARGEST_SHARE = 0.8  # Of a proposed site that is taken.
_MOST_STIFFENING = 3.0  # The rows may multiply a diagonal element of the precision by this much in one step.
_SETTLED, _MOST_ROUNDS = 0.01, 10  # At another z, the priors' sites are updated until they move by so many sds.


def require_approximable(problem: Problem) -> None:
    """Sites need a prior that is a product over coefficients, and one normal cannot stand for several modes."""
    method, instead = option("method", "approx"), f"Use {option('method', 'auto')}"
    others = ", or the Laplace, Gaussian or elastic-net prior, or the bridge with a power of at least 1"
    problem.require(method, [Capability.CONVEX_PENALTY], instead + others)
    problem.require(method, ROW_BY_ROW, instead)
    if problem.lower.size:
        raise PairingError(f"{method} draws from a normal, which would break the bounds lower= and upper=. {instead}")


def propagate(rows: Callable[[Belief], RowSums], normal: Normal, problem: Problem) -> "Approximation":
    """``rows`` is ``update_rows`` summed over all the blocks. Nothing else here reads the data."""
    state = Approximation(rows, normal, problem)
    while state.passes < MOST_PASSES and not state.converged and not state.at_floor:
        sums = rows(Belief(state.mean, state.previous, normal.spread, nearby_parameters(problem, state.z)))
        state.passes += 1
        if state.passes == 1:
            state.start(sums)
        elif state.overshot(sums):
            state.mean = (state.mean + 2 * state.previous) / 3
        else:
            state.change = state.advance(sums)
    return state


class Approximation:
    """The normal at the learned parameters z, in internal coordinates.

    Coefficient j's prior site is exp(-precisions[j] u^2 / 2 + shifts[j] u).
    """

    curvature: Curvature
    variances: Array
    sums: RowSums  # Of the last pass, which was made at the mean ``previous``.
    log_likelihood: Callable[[Array], float]  # Its expectation at that pass, as a function of z.
    used_variance: float  # Twice what the coefficients' uncertainty added to the expected loss at that pass.
    passes = 0
    change = np.inf  # The largest that an undamped step would still make, in posterior sds.

    def __init__(self, rows: Callable[[Belief], RowSums], normal: Normal, problem: Problem) -> None:
        self.rows, self.normal, self.problem, self.z = rows, normal, problem, problem.parameters.center.copy()
        self.quadratic, self.total_weight = problem.likelihood.quadratic, problem.likelihood.total_weight
        self.precisions = 1 / problem.prior_variances(self.z)
        self.mean, self.previous, self.shifts = np.zeros((3, problem.size))
        if not problem.offers(Capability.CONVEX_LOSS):
            self.mean = self.previous = ridge_mode(problem.likelihood, self.sigma**2 * self.precisions)
        self.share, self.last_move = _LARGEST_SHARE, np.zeros(2 * problem.size + self.z.size)

    @property
    def sigma(self) -> float:
        return float(np.exp(self.problem.parameters.log_sigma(self.z)))

    @property
    def converged(self) -> bool:
        return self.change <= self.normal.tolerance

    @property
    def at_floor(self) -> bool:
        return self.problem.parameters.at_floor(self.z)

    def start(self, sums: RowSums) -> None:
        self.curvature = sums.curvature
        self._refit(sums.score, 1.0)

    def overshot(self, sums: RowSums) -> bool:
        """Whether the last Newton step of the mean made matters clearly worse."""
        if self.quadratic:
            return False
        slope = self.precisions * (self.mean + self.previous) / 2 - self.shifts
        return not sums.rise / self.sigma**2 + slope @ (self.mean - self.previous) < 1

    def advance(self, sums: RowSums) -> float:
        """Update every site, and return the size of the change."""
        share, variances, z = self.share, self.variances, self.z
        if not self.quadratic:
            growth = np.max(sums.curvature.diagonal / (self.curvature.diagonal + self.sigma**2 * self.precisions))
            share = min(share, _MOST_STIFFENING / max(growth, 1))
            self.curvature = self.curvature.blended(sums.curvature, share)
        self.sums, self.used_variance = sums, self.sigma**2 * self._degrees_of_freedom()
        if self.quadratic:
            spare_rows = self.total_weight - self._degrees_of_freedom()
            self.log_likelihood = quadratic_likelihood(self.problem, sums.loss, spare_rows)
        else:
            self.log_likelihood = interpolated_likelihood(self.problem, z, sums.log_likelihoods)
        evidence = self._evidence(self.log_likelihood)
        self.z = z + share * parameter_step(self.problem, z, evidence)
        self._update_prior(evidence, share)
        self._refit(sums.score, 1.0 if self.quadratic else share / _LARGEST_SHARE)
        shift, stretch = (self.mean - self.previous) / np.sqrt(self.variances), np.log(self.variances / variances) / 2
        move = np.concatenate([shift, stretch, self.z - z]) / share
        # A move that undoes much of the last one is an oscillation.
        swinging = move @ self.last_move < -0.5 * (self.last_move @ self.last_move)
        self.share = 0.6 * self.share if swinging else min(1.1 * self.share, _LARGEST_SHARE)
        self.last_move = move
        return float(np.abs(move).max())

    def given(self, z: Array) -> "Approximation":
        """The normal at other parameters, with the rows' sites as they are. It needs no pass over the rows."""
        other = copy.copy(self)
        other.z, other.normal = z, copy.copy(self.normal)
        other.precisions, other.shifts = self.precisions.copy(), self.shifts.copy()
        for round_ in range(_MOST_ROUNDS):
            mean, variances = other.mean, other.variances
            other._update_prior(other._evidence(self.log_likelihood), _LARGEST_SHARE if round_ else 1.0)
            other.mean = self.previous
            other._refit(self.sums.score, 1.0)
            shift, stretch = (other.mean - mean) / np.sqrt(variances), np.log(other.variances / variances) / 2
            settled = round_ and np.abs([shift, stretch]).max(initial=0) < max(_SETTLED, 3 * self.normal.tolerance)
            if settled or self.problem.offers(Capability.NORMAL):
                break
        return other

    def slope(self) -> Array:
        """Of the log posterior of z. The rows' sites make the loss a quadratic, so it is known at the new mean."""
        variance, log_sigma = self.sigma**2, self.problem.parameters.log_sigma
        score = variance * (self.precisions * self.mean - self.shifts)  # At the mean it balances the prior's pull.
        rise = -float((self.mean - self.previous) @ (self.sums.score + score)) / 2
        if self.quadratic:
            spare_rows = self.total_weight - self._degrees_of_freedom()
            likelihood = quadratic_likelihood(self.problem, self.sums.loss + rise, spare_rows)
        else:
            rise += (variance * self._degrees_of_freedom() - self.used_variance) / 2

            def likelihood(z: Array) -> float:
                return self.log_likelihood(z) - float(rise * np.exp(-2 * log_sigma(z)))

        return parameter_slope(self.problem, self.z, self._evidence(likelihood))

    def interpolation_errors(self, points: Array) -> Array:
        """What ``log_likelihood`` lacks at these values of z, apart from a constant. It takes a pass over the rows."""
        points, problem = np.vstack([self.z, points]), self.problem
        parameters = problem.family.values(problem.parameters.group(0, points), len(points))
        self.passes += 1
        exact = self.rows(Belief(self.mean, self.mean, self.normal.spread, parameters)).log_likelihoods
        return (exact - exact[0] - [self.log_likelihood(z) for z in points])[1:]

    def rough_curvature(self) -> Array:
        """Of the log posterior of z, with no new factorisation."""
        evidence = self._evidence(self.log_likelihood)
        return parameter_curvature(self.problem, self.z, evidence, parameter_slope(self.problem, self.z, evidence))

    def _degrees_of_freedom(self) -> float:
        return float(np.sum(1 - self.precisions * self.variances))

    def _evidence(self, log_likelihood: Callable[[Array], float]) -> Evidence:
        # The cavity exp(-h u^2 / 2 + g u) is the marginal without the coefficient's own site.
        h = np.maximum(1 / self.variances - self.precisions, 1e-8 * self.precisions)
        g = (h + self.precisions) * self.mean - self.shifts
        return Evidence(h, g, h / (h + self.precisions), log_likelihood)

    def _update_prior(self, evidence: Evidence, share: float) -> None:
        problem, precisions, shifts, (h, g, *_) = self.problem, self.precisions, self.shifts, evidence
        for number, block in penalised_blocks(problem):
            strengths, own = problem.parameters.group(number, self.z), block.span
            if Capability.NORMAL in block.prior.offers:
                precisions[own] = 1 / block.prior.density(**strengths).variance(block.factor)
                continue
            tilted = tilted_moments(block.prior, strengths, block.factor, h[own], g[own])
            # Far from the kink a Laplace site is flat; the floor keeps D invertible.
            proposed = np.maximum(1 / tilted.variance - h[own], 1e-6 * h[own])
            shifts[own] += share * ((h[own] + proposed) * tilted.mean - g[own] - shifts[own])
            precisions[own] += share * (proposed - precisions[own])

    def _refit(self, score: Array, length: float) -> None:
        sigma = self.sigma
        self.variances = self.normal.update(self.curvature.over(sigma), self.precisions)
        step = self.normal.solve(score / sigma**2 + self.shifts - self.precisions * self.mean)
        self.previous, self.mean = self.mean, self.mean + length * step
