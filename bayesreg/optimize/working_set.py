"""Minimise loss(u) + sum factor * cost(u) + sum ridge * u^2 / 2 by proximal Newton steps on a working set."""

import math

import numpy as np

from bayesreg.arguments import Array
from bayesreg.optimize.base import TIGHT, Solution, Solver
from bayesreg.optimize.certificate import Terms, assess
from bayesreg.optimize.column_step import minimise_with_columns
from bayesreg.optimize.existence import is_unique
from bayesreg.optimize.gram_step import correct_hessian, minimise_with_gram
from bayesreg.priors.elastic_net import ElasticNetPenalty
from bayesreg.priors.interfaces import Penalty
from bayesreg.problem.likelihood import Likelihood, Point

MAX_ROUNDS = 100
MAX_STEPS = 200
_LAST_CORRECTION = 1e-5  # Shorter steps than at this violation would correct the Hessian with rounding noise.
_FEW_COLUMNS = 32  # Choosing among so few costs more than using them all.
_GRAM_COLUMNS = 400  # Beyond this a Gram matrix pays only for tall, dense columns.


class WorkingSetSolver(Solver):
    """Keeps its point, working set and Hessian between calls of ``solve``, so a nearby penalty starts warm."""

    is_convex = True

    def __init__(self, likelihood: Likelihood, factor: Array, ridge: Array) -> None:
        super().__init__(likelihood, factor, ridge)
        self.norms = np.sqrt(likelihood.squares)
        self.u = np.zeros(factor.size)
        self.point = likelihood.at(self.u)
        self.score = likelihood.design.scores(self.point.residual)
        self.measured: tuple[Point | None, float] = None, 0.0
        self.null_norm = self.residual_norm()
        # A square quadratic design is a compressed one, whose whole Hessian is cheap and never changes.
        few = _FEW_COLUMNS if likelihood.y.size != factor.size or not likelihood.quadratic else _GRAM_COLUMNS
        self._choose(np.arange(factor.size if factor.size <= few else 0))

    def start_at(self, u: Array) -> None:
        self.u, self.point = u, self.likelihood.at(u)
        self.score = self._score(self.likelihood, self.ridge, u)
        self._choose(np.union1d(self.chosen, np.flatnonzero(u)))

    def solve(self, penalty: Penalty, tolerance: float = TIGHT) -> Solution:
        violations, stalled = np.empty(self.u.size), False
        for rounds in range(MAX_ROUNDS + 1):
            terms = Terms(penalty, self.factor, self.norms, self.residual_norm(), self.null_norm)
            worst, cost = assess(terms, self.u, self.score, violations)
            if worst <= tolerance or rounds == MAX_ROUNDS:
                break
            admitted, left_out = self._admit(violations, tolerance, sparse=penalty.kink() > 0)
            if stalled and not admitted:
                break
            # While violators wait outside, the working set's own optimum is not worth much precision.
            stalled = not self._descend(terms, max(tolerance, 0.1 * left_out))
            whole = self.chosen.size == self.u.size
            self.score = self.part_score if whole else self._score(self.likelihood, self.ridge, self.u)
        objective = self.point.loss + cost + 0.5 * float(self.ridge @ self.u**2)
        return Solution(self.u.copy(), objective, worst, self.score)

    def is_unique(self, penalty: Penalty, solution: Solution, pinned: Array) -> bool:
        return is_unique(self.likelihood, self.factor, solution.u, self.loose(penalty, solution) & ~pinned)

    def certify(self, penalty: Penalty, u: Array) -> Solution:
        point = self.likelihood.at(u)
        score = self.likelihood.design.scores(point.residual) - self.ridge * u
        terms = Terms(penalty, self.factor, self.norms, self.likelihood.residual_norm(point), self.null_norm)
        worst, cost = assess(terms, u, score, np.empty(u.size))
        return Solution(u, point.loss + cost + 0.5 * float(self.ridge @ u**2), worst, score)

    def residual_norm(self) -> float:
        if self.measured[0] is not self.point:
            self.measured = self.point, self.likelihood.residual_norm(self.point)
        return self.measured[1]

    def _score(self, likelihood: Likelihood, ridge: Array, u: Array) -> Array:
        return likelihood.design.scores(self.point.residual) - ridge * u

    def _choose(self, chosen: Array) -> None:
        self.chosen = chosen
        self.part = self.likelihood if chosen.size == self.u.size else self.likelihood.take(chosen)
        self.hessian: Array | None = None

    def _admit(self, violations: Array, tolerance: float, sparse: bool) -> tuple[bool, float]:
        """Take in the worst violators and those close to it. Returns whether any came, and the worst left out."""
        outside = violations.copy()
        outside[self.chosen] = -np.inf
        if outside.max() <= tolerance:
            return False, 0.0
        entering, left_out = np.flatnonzero(outside > -0.1), 0.0
        room = max(16, int(np.count_nonzero(self.u))) if sparse else self.u.size
        if entering.size > room:
            ranked = entering[np.argpartition(-outside[entering], room)]
            entering, left_out = ranked[:room], outside[ranked[room]]
        staying = self.chosen[violations[self.chosen] > -0.2]
        self._choose(np.sort(np.concatenate([staying, entering])))
        return True, left_out

    def _descend(self, terms: Terms, tolerance: float) -> bool:
        """Solve the problem on the working set. False if rounding or the step limit stopped it first."""
        terms, ridge = (
            terms._replace(factor=self.factor[self.chosen], norms=self.norms[self.chosen]),
            self.ridge[self.chosen],
        )
        u, self.part_score, quadratic = self.u[self.chosen], self.score[self.chosen], self.likelihood.quadratic
        scratch, previous, idle = np.empty(u.size), math.inf, 0
        for _ in range(MAX_STEPS):
            worst, cost = assess(terms, u, self.part_score, scratch)
            if worst <= tolerance or idle == 3:
                break
            if worst > 0.2 * previous and not quadratic:
                self.hessian = None  # An old Hessian is kept, and corrected, for as long as it still converges fast.
            accuracy = 0.3 * tolerance if quadratic else min(max(0.3 * tolerance, min(0.01, worst) * worst), 0.1)
            accuracy *= 0.03**idle  # Among many near copies, small moves add up to more than any one of them shows.
            start, score = u, self.part_score
            u, gained = self._line_search(u, self._newton_target(u, ridge, terms, accuracy), cost, ridge, terms)
            self.part_score = self._score(self.part, ridge, u)
            if self.hessian is not None and not quadratic and worst > _LAST_CORRECTION:
                correct_hessian(self.hessian, u - start, score - self.part_score, scratch)
            idle, previous = 0 if gained or worst < 0.5 * previous else idle + 1, worst
        self.u[self.chosen] = u
        return worst <= tolerance

    def _newton_target(self, u: Array, ridge: Array, terms: Terms, accuracy: float) -> Array:
        design = self.part.design
        rows, width = design.shape
        if self.hessian is None:
            # The floor keeps the step finite where the fit is certain, and wrong.
            curvature = np.maximum(self.point.curvature, 1e-14 * self.part.weights)
            if width > _GRAM_COLUMNS and (width > 2 * rows or design.entries < rows * width / 10):
                return minimise_with_columns(design, curvature, ridge, self.point.residual, u, terms, accuracy)
            self.hessian = design.gram(curvature)
            self.hessian.flat[:: width + 1] += ridge
        return minimise_with_gram(self.hessian, self.part_score, u, terms, accuracy)

    def _line_search(self, u: Array, target: Array, cost: float, ridge: Array, terms: Terms) -> tuple[Array, bool]:
        """Halve the step until the objective does not rise. Also says whether it fell by more than rounding."""
        before = self.point.loss + cost + 0.5 * (ridge @ u**2)
        rounding = (1e-13 + 5e-17 * self.part.y.size) * (abs(before) + self.null_norm * terms.residual_norm)
        scratch = np.empty(u.size)
        for _ in range(100):
            point = self.part.at(target)
            after = point.loss + assess(terms, target, target, scratch)[1] + 0.5 * (ridge @ target**2)
            if after <= before + rounding:
                self.point = point
                return target, after < before - rounding
            target = (u + target) / 2
        return u, False


def fit_free_columns(likelihood: Likelihood, factor: Array, ridge: Array) -> tuple[Solution, Point]:
    """The optimum with every penalised coefficient at zero."""
    free, u = np.flatnonzero(factor == 0), np.zeros(factor.size)
    solver = WorkingSetSolver(likelihood.take(free), factor[free], ridge[free])
    part = solver.solve(ElasticNetPenalty(0.0, 0.0))
    u[free] = part.u
    return part._replace(u=u, score=likelihood.design.scores(solver.point.residual) - ridge * u), solver.point
