"""Proximal Newton steps over partitioned rows, written for few passes.

One pass gives the loss, the whole gradient and the working set's Hessian. So it judges the last step, certifies the
point and sets up the next step, which is solved from that Hessian without the rows.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.arguments import Array
from bayesreg.matrices.sparse import SparseDesign
from bayesreg.optimize.base import TIGHT, Solution, Solver
from bayesreg.optimize.certificate import Terms, assess
from bayesreg.optimize.existence import is_unique
from bayesreg.optimize.gram_step import minimise_with_gram
from bayesreg.optimize.partitioned_step import minimise_with_sparse_gram
from bayesreg.priors.elastic_net import ElasticNetPenalty
from bayesreg.priors.interfaces import Penalty
from bayesreg.problem.likelihood import Likelihood

_MOST_STEPS = 200
_FEW_COLUMNS = 200  # A pass spent on choosing among so few costs more than using them all.
_DENSE_COLUMNS = 500  # Beyond this, sparse rows get a sparse Hessian.
_MOST_DENSE_COLUMNS = 5000  # 200 MB a partition.


class Sums(NamedTuple):
    loss: float
    residual_squares: float
    score: Array
    hessian: Any  # Of the working set.


def _sums(u: Array, chosen: Array, rows: Likelihood) -> Sums:
    point, part = rows.at(u), rows.design if chosen.size == u.size else rows.design.take(chosen)
    # The floor keeps the step finite where the fit is certain, and wrong.
    curvature = np.maximum(point.curvature, 1e-14 * rows.weights)
    with np.errstate(over="ignore", invalid="ignore"):  # A step that overflows is rejected for its loss.
        if isinstance(part, SparseDesign) and chosen.size > _DENSE_COLUMNS:
            matrix = part.to_scipy()
            hessian = matrix.T @ matrix.multiply(curvature[:, None])
        else:
            hessian = part.gram(curvature)
        return Sums(point.loss, rows.residual_norm(point) ** 2, rows.design.scores(point.residual), hessian)


class PartitionedSolver(Solver):
    """For convex, separable penalties. It keeps the last pass's sums, so a nearby penalty starts without a pass."""

    likelihood: Any
    is_convex = True

    def __init__(self, likelihood: Any, factor: Array, ridge: Array) -> None:
        super().__init__(likelihood, factor, ridge)
        self.norms, self.u = np.sqrt(likelihood.squares), np.zeros(factor.size)
        self.always = (factor == 0) | (factor.size <= _FEW_COLUMNS)
        self.chosen = np.flatnonzero(self.always)
        self.sums = self._pass(self.u, self.chosen)
        self.null_norm = math.sqrt(self.sums.residual_squares)

    def start_at(self, u: Array) -> None:
        self.u, self.chosen = u, np.union1d(self.chosen, np.flatnonzero(u))
        self.sums = self._pass(u, self.chosen)

    def solve(self, penalty: Penalty, tolerance: float = TIGHT) -> Solution:
        violations, previous, idle, gained = np.empty(self.u.size), math.inf, 0, True
        for steps in range(_MOST_STEPS + 1):
            terms = Terms(penalty, self.factor, self.norms, math.sqrt(self.sums.residual_squares), self.null_norm)
            score = self.sums.score - self.ridge * self.u
            worst = assess(terms, self.u, score, violations)[0]
            idle, previous = 0 if gained or worst < 0.5 * previous else idle + 1, worst
            if worst <= tolerance or idle == 3 or steps == _MOST_STEPS:
                break
            accuracy = max(0.3 * tolerance, 1e-3 * min(worst, 1.0) ** 2)
            target = self._newton_target(score, terms, accuracy)
            gained = self._line_search(target, self._next_set(target, violations, penalty.kink() > 0), terms)
        return Solution(self.u.copy(), self._objective(self.sums, self.u, terms), worst, score)

    def is_unique(self, penalty: Penalty, solution: Solution, pinned: Array) -> bool:
        return is_unique(self.likelihood, self.factor, solution.u, self.loose(penalty, solution) & ~pinned)

    def certify(self, penalty: Penalty, u: Array) -> Solution:
        sums = self._pass(u, np.flatnonzero(self.always))
        terms = Terms(penalty, self.factor, self.norms, math.sqrt(sums.residual_squares), self.null_norm)
        score = sums.score - self.ridge * u
        return Solution(u, self._objective(sums, u, terms), assess(terms, u, score, np.empty(u.size))[0], score)

    def _pass(self, u: Array, chosen: Array) -> Sums:
        if chosen.size > _MOST_DENSE_COLUMNS and not self.likelihood.data.summary.sparse:
            raise ValueError(
                f"the fit needs {chosen.size} columns at once, but a dense Dask X allows {_MOST_DENSE_COLUMNS}; "
                "use a stronger L1 prior, fewer columns or sparse chunks"
            )
        return self.likelihood.total(partial(_sums, u, chosen))

    def _objective(self, sums: Sums, u: Array, terms: Terms) -> float:
        return sums.loss + assess(terms, u, u, np.empty(u.size))[1] + 0.5 * float(self.ridge @ u**2)

    def _newton_target(self, score: Array, terms: Terms, accuracy: float) -> Array:
        chosen, hessian, target = self.chosen, self.sums.hessian, self.u.copy()
        part = score[chosen], target[chosen], terms._replace(factor=self.factor[chosen], norms=self.norms[chosen])
        if sparse.issparse(hessian):
            hessian = hessian + sparse.diags_array(self.ridge[chosen])
            target[chosen] = minimise_with_sparse_gram(hessian, *part, accuracy)
        elif chosen.size:
            target[chosen] = minimise_with_gram(hessian + np.diag(self.ridge[chosen]), *part, accuracy)
        return target

    def _next_set(self, target: Array, violations: Array, kinked: bool) -> Array:
        """The columns in use, and the zeros nearest to moving: one that is left out waits a whole pass."""
        used = self.always | (target != 0) | (self.u != 0)
        waiting = np.flatnonzero(~used & (violations > -0.3))
        room = max(_FEW_COLUMNS, 2 * int(used.sum())) if kinked else waiting.size
        if not self.likelihood.data.summary.sparse and kinked:
            room = max(1, min(room, _MOST_DENSE_COLUMNS - int(used.sum())))
        used[waiting[np.argsort(-violations[waiting], kind="stable")[:room]]] = True
        return np.flatnonzero(used)

    def _line_search(self, target: Array, chosen: Array, terms: Terms) -> bool:
        """Shorten the step until the objective does not rise. True if it fell, or the working set changed."""
        before = self._objective(self.sums, self.u, terms)
        rounding = 1e-13 * (abs(before) + self.null_norm * terms.residual_norm)
        grew = bool(np.setdiff1d(chosen, self.chosen).size)
        for attempt in range(20):
            sums = self._pass(target, chosen)
            if (after := self._objective(sums, target, terms)) <= before + rounding:
                self.u, self.chosen, self.sums = target, chosen, sums
                return grew or after < before - rounding
            target = self.u + (target - self.u) / min(2 ** (attempt + 1), 16)
        return False


def _null_terms(u: Array, rows: Likelihood) -> tuple[Array, Array, Array]:
    point, design = rows.at(u), rows.design
    return design.scores(point.residual), design.squares(point.curvature), design.scores(point.curvature)


def fit_free_partitioned(likelihood: Any, factor: Array, ridge: Array) -> tuple[Solution, Array, Array]:
    """The optimum with every penalised coefficient at zero, the Hessian's diagonal there, and its intercept row."""
    free, u = np.flatnonzero(factor == 0), np.zeros(factor.size)
    part = PartitionedSolver(likelihood.take(free), factor[free], ridge[free]).solve(ElasticNetPenalty(0.0, 0.0))
    u[free] = part.u
    score, squares, with_intercept = likelihood.total(partial(_null_terms, u))
    return part._replace(u=u, score=score - ridge * u), squares, with_intercept
