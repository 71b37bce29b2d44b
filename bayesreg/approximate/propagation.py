"""The iteration: damped parallel updates of every site, with one pass over the rows each."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesreg.approximate.normal import Curvature, Normal
from bayesreg.approximate.parameters import (
    Evidence,
    interpolated_likelihood,
    nearby_parameters,
    parameter_step,
    penalised_blocks,
    quadratic_likelihood,
)
from bayesreg.approximate.rows import Belief, RowSums
from bayesreg.approximate.tilted import tilted_moments
from bayesreg.arguments import Array
from bayesreg.core.capabilities import ROW_BY_ROW, Capability, PairingError
from bayesreg.front_end import option
from bayesreg.optimize.restarts import ridge_mode
from bayesreg.problem.problem import Problem

MOST_PASSES = 300
_LARGEST_SHARE = 0.8  # Of a proposed site that is taken.
_MOST_STIFFENING = 3.0  # The rows may multiply a diagonal element of the precision by this much in one step.


class Approximation(NamedTuple):
    """In internal coordinates."""

    mean: Array
    variances: Array
    normal: Normal
    z: Array  # The learned parameters, as their table holds them.
    passes: int
    change: float  # The largest that an undamped step would still make, in posterior sds.


def require_approximable(problem: Problem) -> None:
    """Sites need a prior that is a product over coefficients, and one normal cannot stand for several modes."""
    method, instead = option("method", "approx"), f"Use {option('method', 'auto')}"
    others = ", or the Laplace, Gaussian or elastic-net prior, or the bridge with a power of at least 1"
    problem.require(method, [Capability.CONVEX_PENALTY], instead + others)
    problem.require(method, ROW_BY_ROW, instead)
    if problem.lower.size:
        raise PairingError(f"{method} draws from a normal, which would break the bounds lower= and upper=. {instead}")


def propagate(rows: Callable[[Belief], RowSums], normal: Normal, problem: Problem) -> Approximation:
    """``rows`` is ``update_rows`` summed over all the blocks. Nothing else here reads the data."""
    state = _Iteration(normal, problem)
    passes, change = 0, np.inf
    while passes < MOST_PASSES and change > normal.tolerance and not problem.parameters.at_floor(state.z):
        sums = rows(Belief(state.mean, state.previous, normal.spread, nearby_parameters(problem, state.z)))
        passes += 1
        if passes == 1:
            state.start(sums)
        elif state.overshot(sums):
            state.mean = (state.mean + 2 * state.previous) / 3
        else:
            change = state.advance(sums)
    return Approximation(state.mean, state.variances, normal, state.z, passes, change)


class _Iteration:
    """Coefficient j's prior site is exp(-precisions[j] u^2 / 2 + shifts[j] u)."""

    curvature: Curvature
    variances: Array

    def __init__(self, normal: Normal, problem: Problem) -> None:
        self.normal, self.problem, self.z = normal, problem, problem.parameters.center.copy()
        self.quadratic, self.total_weight = problem.likelihood.quadratic, problem.likelihood.total_weight
        self.precisions = 1 / problem.prior_variances(self.z)
        self.mean, self.previous, self.shifts = np.zeros((3, problem.size))
        if not problem.offers(Capability.CONVEX_LOSS):
            self.mean = self.previous = ridge_mode(problem.likelihood, self.sigma**2 * self.precisions)
        self.share, self.last_move = _LARGEST_SHARE, np.zeros(2 * problem.size + self.z.size)

    @property
    def sigma(self) -> float:
        return float(np.exp(self.problem.parameters.log_sigma(self.z)))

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
        self._update_prior(sums, share)
        self._refit(sums.score, 1.0 if self.quadratic else share / _LARGEST_SHARE)
        shift, stretch = (self.mean - self.previous) / np.sqrt(self.variances), np.log(self.variances / variances) / 2
        move = np.concatenate([shift, stretch, self.z - z]) / share
        # A move that undoes much of the last one is an oscillation.
        swinging = move @ self.last_move < -0.5 * (self.last_move @ self.last_move)
        self.share = 0.6 * self.share if swinging else min(1.1 * self.share, _LARGEST_SHARE)
        self.last_move = move
        return float(np.abs(move).max())

    def _update_prior(self, sums: RowSums, share: float) -> None:
        problem, precisions, shifts = self.problem, self.precisions, self.shifts
        # The cavity exp(-h u^2 / 2 + g u) is the marginal without the coefficient's own site.
        h = np.maximum(1 / self.variances - precisions, 1e-8 * precisions)
        g = (h + precisions) * self.mean - shifts
        if self.quadratic:
            spare_rows = self.total_weight - np.sum(1 - precisions * self.variances)
            likelihood = quadratic_likelihood(problem, sums.loss, spare_rows)
        else:
            likelihood = interpolated_likelihood(problem, self.z, sums.log_likelihoods)
        self.z = self.z + share * parameter_step(problem, self.z, Evidence(h, g, h / (h + precisions), likelihood))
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
