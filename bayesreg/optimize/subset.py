"""The mode under l0 * count + l2 * u^2 / 2: the best subset.

It is exact for a quadratic loss and few columns. Otherwise columns are added, dropped and swapped until none of
those lowers the objective: a quadratic model ranks all such moves, and a refit decides.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.optimize.base import TIGHT, Penalties, Solution, Solver
from bayesreg.optimize.branch_and_bound import best_subset
from bayesreg.optimize.existence import is_separated
from bayesreg.optimize.rank import has_copies
from bayesreg.optimize.restarts import separable_solver
from bayesreg.optimize.working_set import elastic_net
from bayesreg.problem.likelihood import Likelihood

EXACT_COLUMNS = 30
_FULL_START_COLUMNS = 60
_TRIES = 10


class SubsetSolver(Solver):
    needs = Capability.SUBSET_PENALTY

    def __init__(self, likelihood: Likelihood, factor: Array, ridge: Array) -> None:
        super().__init__(factor, ridge)
        self.likelihood = likelihood
        self.free = factor == 0
        self.last = self.free

    def solve(self, penalties: Penalties, tolerance: float = TIGHT) -> Solution:
        penalty = penalties[self.place]
        if penalty.l0 <= 0:
            return self._checked(self._fit(np.ones(self.free.size, dtype=bool), penalty), penalty)
        return self._checked(self._best(penalty, self.free.size), penalty)

    def meet_budget(self, penalties: Penalties, budget: float) -> tuple[float, Solution]:
        """The strength is midway between what the last column gained and what one more would.

        Where one more would gain more than the last did, no strength gives this subset, and that is the nearest.
        """
        penalty = penalties[self.place]
        count, costless = int(min(budget, np.sum(~self.free))), penalty._replace(l0=0.0)
        fits = [self._best(costless, most) for most in range(max(count - 1, 0), count + 2)]
        losses, chosen = [fit.objective for fit in fits], fits[-2]
        typical = float(np.median(self.factor[~self.free]))
        strength = max(losses[0] - losses[-1], 0) / (2 if count else 0.5) / typical
        price = strength * float(self.factor @ (chosen.u != 0))
        return strength, self._checked(chosen._replace(objective=chosen.objective + price), penalty)

    def is_unique(self, penalties: Penalties, solution: Solution, pinned: Array) -> bool:
        used, penalty = solution.u != 0, penalties[self.place]
        return not has_copies(self.likelihood, used & ~pinned, ~used & ~pinned) or (penalty.l2 > 0 and bool(used.all()))

    def _checked(self, solution: Solution, penalty: Any) -> Solution:
        if penalty.l2 == 0 and is_separated(
            self.likelihood.take(np.flatnonzero((solution.u != 0) & (self.ridge == 0)))
        ):
            raise ValueError(
                "no optimum exists: with l2=0, the chosen columns separate the responses; make l2 positive"
            )
        return solution

    def _best(self, penalty: Any, most: int) -> Solution:
        columns = np.sum(~self.free)
        if self.likelihood.quadratic and columns <= EXACT_COLUMNS:
            return self._fit(self._exact(penalty, most), penalty)
        starts = [self.last if np.sum(self.last & ~self.free) <= most else self.free]
        if columns <= min(_FULL_START_COLUMNS, most, self.likelihood.total_weight / 2):  # Some help only together.
            starts.append(np.ones(self.free.size, dtype=bool))
        best = min((self._search(start, penalty, most) for start in starts), key=lambda found: found.objective)
        self.last = (best.u != 0) | self.free
        return best._replace(local=True)

    def _fit(self, used: Array, penalty: Any) -> Solution:
        columns, ridge = np.flatnonzero(used), self.ridge + penalty.l2 * self.factor
        solver = separable_solver(self.likelihood.take(columns), np.zeros(columns.size), ridge[columns])
        part, u = solver.solve(elastic_net()), np.zeros(used.size)
        u[columns] = part.u
        objective = part.objective + penalty.l0 * float(self.factor @ (u != 0))
        return Solution(u, objective, part.optimality, self.likelihood.design.scores(solver.point.residual) - ridge * u)

    def _exact(self, penalty: Any, most: int) -> Array:
        free, rest, likelihood = self.free, ~self.free, self.likelihood
        gram = likelihood.design.gram(likelihood.weights) + np.diag(self.ridge + penalty.l2 * self.factor)
        overlap = gram[np.ix_(free, rest)]
        unexplained = gram[np.ix_(rest, rest)] - overlap.T @ _inverse(gram[np.ix_(free, free)]) @ overlap
        correlation, used = self._fit(free, penalty).score[rest], free.copy()
        used[rest] = best_subset(
            unexplained, correlation, np.sqrt(np.diag(gram))[rest], penalty.l0 * self.factor[rest], most
        )
        return used

    def _search(self, used: Array, penalty: Any, most: int) -> Solution:
        best = self._fit(used, penalty)
        while True:
            trials = (self._fit(used, penalty) for used in self._moves(best, penalty, most))
            better = next(
                (trial for trial in trials if trial.objective < best.objective - 1e-10 * abs(best.objective)), None
            )
            if better is None:
                return best
            best = better

    def _moves(self, fit: Solution, penalty: Any, most: int) -> Iterator[Array]:
        """Neighbouring subsets, the most promising first."""
        design, curvature = self.likelihood.design, self.likelihood.at(fit.u).curvature
        used, ridge, price = (fit.u != 0) | self.free, self.ridge + penalty.l2 * self.factor, penalty.l0 * self.factor
        active, diagonal = np.flatnonzero(used), design.squares(curvature) + ridge
        cross = design.cross(active, curvature)
        inverse = _inverse(cross[:, active] + np.diag(ridge[active]))
        regression, spread, coef = inverse @ cross, np.maximum(np.diag(inverse), 1e-300)[:, None], fit.u[active, None]
        unexplained = diagonal - np.sum(cross * regression, axis=0)
        # Row a drops active column a first, and the last row drops none; likewise the last column adds none.
        score = np.vstack([fit.score + coef * regression / spread, fit.score])
        remaining = np.vstack([unexplained + regression**2 / spread, unexplained])
        fall = score**2 / (2 * np.maximum(remaining, 1e-300))  # g^2 / 2h, with the active columns refitted.
        adding = np.where(~used & (remaining > 1e-10 * diagonal), fall - price, -np.inf)
        dropping = np.where(self.free[active, None], -np.inf, price[active, None] - coef**2 / (2 * spread))
        gain = np.column_stack([adding, np.zeros(len(adding))]) + np.vstack([dropping, 0])
        gain[-1, slice(None) if np.sum(used & ~self.free) >= most else -1] = -np.inf
        top = np.argpartition(-gain.ravel(), min(_TRIES, gain.size - 1))[:_TRIES]
        for row, column in sorted(zip(*np.unravel_index(top, gain.shape), strict=True), key=lambda move: -gain[move]):
            if gain[row, column] > (0 if self.likelihood.quadratic else -np.inf):
                changed = used.copy()
                changed[active[row : row + 1]], changed[column : column + 1] = False, True
                yield changed


def _inverse(gram: Array) -> Array:
    norms = np.sqrt(np.maximum(np.diag(gram), 1e-300))
    return np.linalg.inv(gram / norms / norms[:, None] + 1e-12 * np.eye(norms.size)) / norms / norms[:, None]
