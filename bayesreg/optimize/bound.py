"""The mode under strength * max factor |u|, by an active-set Newton method.

Coefficients tied at the bound t move as one column, with t as its coefficient. A free one that reaches the bound joins
them, and a tied one leaves when its score points inwards. At the mode, sum over ties of |score| / factor = strength.
"""

import math

import numpy as np

from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.optimize.base import TIGHT, Penalties, Solution, Solver
from bayesreg.optimize.certificate import CONVERGED, ROUNDING, SHARE_OF_RESIDUAL
from bayesreg.optimize.loss import summing_error
from bayesreg.optimize.rank import has_full_rank
from bayesreg.optimize.working_set import fit_free_columns
from bayesreg.problem.likelihood import Likelihood, LossAt

_MOST_RANK = 2000


class BoundSolver(Solver):
    needs = Capability.BOUND_PENALTY
    has_zeros = False

    def __init__(self, likelihood: Likelihood, factor: Array, ridge: Array) -> None:
        super().__init__(factor, ridge)
        self.likelihood = likelihood
        if min(likelihood.design.shape) > _MOST_RANK:
            raise ValueError(
                f"the mode of a MaxNorm prior needs at most {_MOST_RANK} rows or at most {_MOST_RANK} columns, got "
                f"{likelihood.design.shape}; use fewer, or a Gaussian prior"
            )
        self.norms, self.inverse = np.sqrt(likelihood.squares), np.divide(1, factor, where=factor > 0, out=0 * factor)
        self.null = fit_free_columns(likelihood, factor, ridge)[0]
        self.null_norm = likelihood.residual_norm(likelihood.at(0 * factor))
        self.u, self.bound, self.signs = self.null.u, 0.0, 0 * factor

    def solve(self, penalties: Penalties, tolerance: float = TIGHT) -> Solution:
        strength = penalties[self.place].strength
        if np.abs(self.null.score) @ self.inverse <= strength * (1 + tolerance):
            return self.null
        if self.bound == 0 or self._objective(self.u, self.bound, strength) >= self.null.objective:
            self.u, self.bound, self.signs = self.null.u, 0.0, np.sign(self.null.score) * (self.factor > 0)
        stalled = 0
        for _ in range(50 * self.factor.size + 200):
            point = self.likelihood.at(self.u)
            score = self.likelihood.design.scores(point.residual) - self.ridge * self.u
            unsettled, inward = self._violations(score, strength, self.likelihood.residual_norm(point))
            if unsettled <= max(tolerance, 0.01 * inward.max()) or stalled >= 3:
                if inward.max() <= tolerance or stalled >= 6:
                    break
                # No more columns can be free than the rows determine.
                room = max(1, (point.residual.size - np.sum((self.signs == 0) & (self.norms > 0))) // 2)
                leaving = np.argsort(-inward)[:room]
                self.signs[leaving[inward[leaving] > tolerance]] = 0
            stalled = 0 if self._step(score, point, strength) else stalled + 1
        return Solution(self.u, self._objective(self.u, self.bound, strength), max(unsettled, inward.max()), score)

    def is_unique(self, penalties: Penalties, solution: Solution, pinned: Array) -> bool:
        return has_full_rank(self.likelihood.take(np.flatnonzero(self.loose(penalties, solution) & ~pinned)))

    def loose(self, penalties: Penalties, solution: Solution, slack: float = CONVERGED) -> Array:
        """Those inside the bound. An empty column aside, which is free there whatever the others do."""
        size = self.factor * np.abs(solution.u)
        return ((size < size.max() * (1 - slack)) | (self.factor == 0)) & (self.norms > 0) & (self.ridge == 0)

    def _objective(self, u: Array, bound: float, strength: float) -> float:
        return self.likelihood.at(u).loss + strength * bound + 0.5 * float(self.ridge @ u**2)

    def _violations(self, score: Array, strength: float, residual_norm: float) -> tuple[float, Array]:
        """Of stationarity with the present ties, and of each tie. The references are those of ``certificate``."""
        floor = np.maximum(ROUNDING * self.norms * self.null_norm, 1e-300)
        reference = np.minimum(
            np.where(self.factor > 0, strength * self.factor, np.inf), SHARE_OF_RESIDUAL * self.norms * residual_norm
        )
        relative = score / np.maximum(reference, floor)
        imbalance = abs((self.signs * self.inverse) @ score - strength) / max(strength, floor @ self.inverse)
        return max(imbalance, np.abs(relative[self.signs == 0]).max(initial=0)), -self.signs * relative

    def _step(self, score: Array, point: LossAt, strength: float) -> bool:
        """One Newton step, cut where a coefficient meets the bound. Returns whether anything was gained."""
        change, growth = self._newton(score, point, strength)
        inside = np.flatnonzero((self.signs == 0) & (self.factor > 0) & (self.norms > 0))
        sides = np.array([[1.0], [-1.0]])
        closing = sides * (self.factor * change)[inside] - growth
        gaps = np.maximum(self.bound - sides * (self.factor * self.u)[inside], 0)
        meeting = np.divide(gaps, closing, out=np.full(gaps.shape, np.inf), where=closing > 0)
        length = min(1.0, meeting.min(initial=np.inf), -self.bound / growth if growth < 0 else math.inf)
        before = self._objective(self.u, self.bound, strength)
        rounding = summing_error(self.likelihood.shape[0]) * (abs(before) + self.null_norm**2)
        for _ in range(60):
            after = self._objective(self.u + length * change, self.bound + length * growth, strength)
            if after <= before + rounding:
                break
            length /= 2
        side, met = np.nonzero(meeting <= length)
        self.signs[inside[met]], self.bound = sides[side, 0], self.bound + length * growth
        self.u = np.where(self.signs == 0, self.u + length * change, self.signs * self.inverse * self.bound)
        return bool(met.size) or after < before - rounding

    def _newton(self, score: Array, point: LossAt, strength: float) -> tuple[Array, float]:
        design, free = self.likelihood.design, np.flatnonzero((self.signs == 0) & (self.norms > 0))
        change = self.signs * self.inverse
        part, tied = self.likelihood.take(free), design.product(change)
        bent = part.floored(point.curvature) * tied
        if coupling := part.coupling(point.eta):
            bent = part.floored(coupling.uncoupled) * tied - coupling.product(tied)
        cross = part.design.scores(bent)[:, None]
        hessian = np.block([[part.hessian(point) + np.diag(self.ridge[free]), cross], [cross.T, bent @ tied]])
        norms = np.sqrt(np.maximum(np.diag(hessian), 1e-300))
        # The ridge turns a singular direction into a very long step, which ends at the bound.
        hessian = hessian / norms / norms[:, None] + 1e-13 * np.eye(norms.size)
        if not tied.any():
            norms[-1] = 1.0
        step = np.linalg.solve(hessian, np.append(score[free], change @ score - strength) / norms) / norms
        change *= step[-1]
        change[free] = step[:-1]
        return change, float(step[-1])
