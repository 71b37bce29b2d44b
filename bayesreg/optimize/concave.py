"""A local mode under a penalty that is concave in |u|, such as Lp with p < 1.

Its tangent lies above it, so solving a weighted lasso again and again descends to a local minimum. Zero is always
one, so columns also jump in and out whenever that lowers the objective.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.optimize.base import TIGHT, Penalties, Solution, Solver
from bayesreg.optimize.certificate import assess
from bayesreg.optimize.rank import has_copies
from bayesreg.optimize.restarts import separable_solver
from bayesreg.optimize.row_losses import smooth_loss
from bayesreg.optimize.working_set import WorkingSetSolver, elastic_net
from bayesreg.problem.likelihood import Likelihood

_TANGENTS = 2000
_TRIES = 5
_FULL_START_COLUMNS = 200


class ConcaveSolver(Solver):
    needs = Capability.CONCAVE_PENALTY

    def __init__(self, likelihood: Likelihood, factor: Array, ridge: Array) -> None:
        super().__init__(factor, ridge)
        self.likelihood = likelihood
        self.starts = [np.zeros(factor.size)]
        if factor.size <= min(_FULL_START_COLUMNS, likelihood.total_weight):  # Columns may help only together.
            slight_ridge = ridge + 1e-4 * likelihood.squares * (factor > 0)
            nearly_free = separable_solver(likelihood, 0 * factor, slight_ridge)
            self.starts.append(nearly_free.solve(elastic_net(), 1e-3).u)

    def solve(self, penalties: Penalties, tolerance: float = TIGHT) -> Solution:
        best = min(
            (self._search(u, penalties[self.place], tolerance) for u in self.starts), key=lambda found: found.objective
        )
        self.starts[0] = best.u
        return best

    def is_unique(self, penalties: Penalties, solution: Solution, pinned: Array) -> bool:
        return not has_copies(self.likelihood, (solution.u != 0) & ~pinned, (solution.u == 0) & ~pinned)

    def _search(self, u: Array, penalty: Any, tolerance: float) -> Solution:
        best = self._descend(u, penalty, tolerance)
        while True:
            trials = (self._descend(start, penalty, tolerance) for start in self._jumps(best, penalty))
            better = next(
                (trial for trial in trials if trial.objective < best.objective - 1e-9 * abs(best.objective)), None
            )
            if better is None:
                return best
            best = better

    def _jumps(self, solution: Solution, penalty: Any) -> list[Array]:
        """The most promising points that differ in whether one coefficient is zero, by a quadratic model."""
        u, g = solution.u, solution.score
        h = np.maximum(self.likelihood.design.squares(self.likelihood.at(u).curvature), 1e-300)
        target = np.where(u == 0, g / h, 0.0)
        gain = (target - u) * (g - h * (target - u) / 2) - self.factor * (penalty.cost(target) - penalty.cost(u))
        promising = [j for j in np.argsort(-np.where(self.factor > 0, gain, -np.inf))[:_TRIES] if self.factor[j] > 0]
        return [np.where(np.arange(u.size) == j, target, u) for j in promising]

    def _descend(self, start: Array, penalty: Any, tolerance: float) -> Solution:
        used = np.flatnonzero((start != 0) | (self.factor == 0))
        u, factor = start[used], self.factor[used]
        lasso = WorkingSetSolver(smooth_loss(self.likelihood.take(used)), factor, self.ridge[used])
        for _ in range(_TANGENTS):
            lasso.factor = factor * penalty.slope(np.maximum(np.abs(u), 1e-100))
            u, _, _, score, _ = lasso.solve(elastic_net(l1=1.0), 0.1 * tolerance)
            worst, cost = assess(replace(lasso.terms((penalty,)), factor=factor), u, score, np.empty(used.size))
            if worst <= tolerance:
                break
        whole = np.zeros(start.size)
        whole[used] = u
        score = self.likelihood.design.scores(lasso.point.residual) - self.ridge * whole
        return Solution(whole, lasso.point.loss + cost + 0.5 * float(self.ridge @ whole**2), worst, score, local=True)
