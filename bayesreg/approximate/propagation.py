"""The iteration: damped parallel updates of every site, with one pass over the rows each."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesreg.approximate.normal import Curvature, Normal
from bayesreg.approximate.rows import Belief, RowSums
from bayesreg.approximate.scales import Evidence, scale_step
from bayesreg.approximate.tilted import tilted_moments
from bayesreg.arguments import Array
from bayesreg.problem.problem import Problem
from bayesreg.sampling.scales import Scales

MOST_PASSES = 300
_LARGEST_SHARE = 0.8  # Of a proposed site that is taken.
_MOST_STIFFENING = 3.0  # The rows may multiply a diagonal element of the precision by this much in one step.


class Approximation(NamedTuple):
    """In internal coordinates."""

    mean: Array
    variances: Array
    normal: Normal
    z: Array  # Sigma and the strengths, as ``Scales`` holds them.
    passes: int
    change: float  # The largest that an undamped step would still make, in posterior sds.


def propagate(rows: Callable[[Belief], RowSums], normal: Normal, problem: Problem, scales: Scales) -> Approximation:
    """``rows`` is ``update_rows`` summed over all the blocks. Nothing else here reads the data."""
    state = _Iteration(normal, problem, scales)
    passes, change = 0, np.inf
    while passes < MOST_PASSES and change > normal.tolerance and state.z[0] >= scales.floor + 1:
        sums = rows(Belief(state.mean, state.previous, normal.spread))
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

    def __init__(self, normal: Normal, problem: Problem, scales: Scales) -> None:
        self.normal, self.scales, self.z = normal, scales, scales.center.copy()
        self.quadratic, self.total_weight = problem.likelihood.quadratic, problem.likelihood.total_weight
        self.penalised = slice(problem.free, None)
        self.factor = problem.factor[self.penalised]
        self.precisions = problem.free_precision.copy()
        self.precisions[self.penalised] = self._prior_precisions()
        self.mean, self.previous, self.shifts = np.zeros((3, problem.size))
        self.share, self.last_move = _LARGEST_SHARE, np.zeros(2 * problem.size + 3)

    def _prior_precisions(self) -> Array:
        if not self.factor.size:
            return self.factor
        return 1 / self.scales.prior._variance(self.factor, self.scales.theta(self.z))

    def start(self, sums: RowSums) -> None:
        self.curvature = sums.curvature
        self._refit(sums.score, 1.0)

    def overshot(self, sums: RowSums) -> bool:
        """Whether the last Newton step of the mean made matters clearly worse."""
        if self.quadratic:
            return False
        slope = self.precisions * (self.mean + self.previous) / 2 - self.shifts
        return not sums.rise + slope @ (self.mean - self.previous) < 1

    def advance(self, sums: RowSums) -> float:
        """Update every site, and return the size of the change."""
        share, variances, z = self.share, self.variances, self.z
        if not self.quadratic:
            growth = np.max(sums.curvature.diagonal / (self.curvature.diagonal + self.precisions))
            share = min(share, _MOST_STIFFENING / max(growth, 1))
            self.curvature = self.curvature.blended(sums.curvature, share)
        self._update_prior(sums.loss, share)
        self._refit(sums.score, 1.0 if self.quadratic else share / _LARGEST_SHARE)
        shift, stretch = (self.mean - self.previous) / np.sqrt(self.variances), np.log(self.variances / variances) / 2
        rescaling = np.subtract(self.z, z, out=np.zeros(3), where=np.isfinite(z))
        move = np.concatenate([shift, stretch, rescaling]) / share
        # A move that undoes much of the last one is an oscillation.
        swinging = move @ self.last_move < -0.5 * (self.last_move @ self.last_move)
        self.share = 0.6 * self.share if swinging else min(1.1 * self.share, _LARGEST_SHARE)
        self.last_move = move
        return float(np.abs(move).max())

    def _update_prior(self, loss: float, share: float) -> None:
        mean, precisions, shifts = (values[self.penalised] for values in (self.mean, self.precisions, self.shifts))
        # The cavity exp(-h u^2 / 2 + g u) is the marginal without the coefficient's own site.
        h = np.maximum(1 / self.variances[self.penalised] - precisions, 1e-8 * precisions)
        g = (h + precisions) * mean - shifts
        spare_rows = self.total_weight - np.sum(1 - self.precisions * self.variances)
        evidence = Evidence(self.factor, h, g, h / (h + precisions), loss, spare_rows)
        self.z = self.z + share * scale_step(self.scales, self.z, evidence)
        if self.scales.prior._is_normal:
            precisions[:] = self._prior_precisions()
        elif self.factor.size:
            tilted = tilted_moments(self.scales.prior, self.scales.theta(self.z), self.factor, h, g)
            # Far from the kink a Laplace site is flat; the floor keeps D invertible.
            proposed = np.maximum(1 / tilted.variance - h, 1e-6 * h)
            shifts += share * ((h + proposed) * tilted.mean - g - shifts)
            precisions += share * (proposed - precisions)

    def _refit(self, score: Array, length: float) -> None:
        sigma = float(np.exp(self.z[0]))
        self.variances = self.normal.update(self.curvature.over(sigma), self.precisions)
        step = self.normal.solve(score / sigma**2 + self.shifts - self.precisions * self.mean)
        self.previous, self.mean = self.mean, self.mean + length * step
