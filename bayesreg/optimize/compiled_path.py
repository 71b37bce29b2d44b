"""The steps of ``working_set`` along a whole path in compiled code, for dense designs of few rows.

There Python would take most of the time. Whatever this loop does not finish is left to the general solver.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesreg.compiled import Given, Indices, Matrix, Struct, Vector, kernel
from bayesreg.compiled.linalg import add_combination, add_multiple, add_weighted_products, copy, dot, fill, multiply
from bayesreg.core.capabilities import Capability
from bayesreg.families.declaration import as_vector
from bayesreg.families.loss import Loss
from bayesreg.guards.arguments import Array
from bayesreg.matrices.dense import DenseDesign
from bayesreg.optimize.base import Penalties, Solver
from bayesreg.optimize.certificate import CONVERGED, Structure, Terms
from bayesreg.optimize.gram_step import bfgs_update, minimise
from bayesreg.optimize.working_set import LAST_UPDATE, WorkingSetSolver
from bayesreg.problem.likelihood import FLOOR, Likelihood

_MOST_COLUMNS, _MOST_ENTRIES = 400, 300_000  # Of the working set.
_ENTRIES_A_CALL = 10**9  # Between calls a progress bar moves, and Ctrl-C is heard.
_NEAR = 0.9  # A zero whose score is this share of its kink may join the working set.
_TRIES = 30


def trace_path(
    solver: Solver, likelihood: Likelihood, penalties: Penalties, moving: slice, strengths: Array,
    advance: Callable[[int], None],
) -> tuple[Array, Array]:  # fmt: skip
    """The modes and their optimality, for as many of the ``strengths`` as it can do.

    A convex penalty is proportional to its strength, so a strength multiplies the ``moving`` columns' factors.
    """
    u, optimality, done = np.empty((strengths.size, solver.factor.size)), np.empty(strengths.size), 0
    if strengths.size and (tracer := _tracer(solver, likelihood, penalties)) is not None:
        batch = 1 + _ENTRIES_A_CALL // (likelihood.design.entries + 30 * tracer.part.size)
        for start in range(0, strengths.size, batch):
            part = slice(start, start + batch)
            count = _trace(tracer, solver.factor, moving.start, moving.stop, strengths[part], u[part], optimality[part])
            advance(count)
            done += count
            if count < batch:
                break
    return u[:done], optimality[:done]


def _tracer(solver: Solver, likelihood: Likelihood, penalties: Penalties) -> "_Tracer | None":
    if not isinstance(solver, WorkingSetSolver) or not likelihood.in_memory:
        return None
    (rows, size), family, terms = likelihood.shape, likelihood.family, solver.terms(penalties)
    room = min(size, _MOST_COLUMNS, _MOST_ENTRIES // max(rows, 1))
    plain = family.row_by_row and Capability.CONVEX_LOSS in family.offers and not terms.is_structured()
    if not plain or not isinstance(likelihood.design, DenseDesign) or room < min(size, 64):
        return None
    own = Terms.of(penalties, Structure(np.zeros(room, np.int64)), *np.zeros((2, room)), 0.0, terms.null_residual_norm)
    kinks = np.array([each.kink for each in penalties])[terms.owner] * (size > solver.loss.policy.few_columns)
    eta, residual, curvature, surveyed = np.zeros((4, rows))
    own_u, own_ridge, own_score, start, target, change = np.zeros((6, room))
    return _Tracer(
        likelihood.design.transposed(), likelihood.compiled(as_vector(likelihood.parameters)),
        np.array(likelihood.offset), likelihood.quadratic, solver.loss.policy.rounding, np.array(solver.ridge),
        replace(terms, factor=np.array(terms.factor)), u=solver.u.copy(), score=np.zeros(size),
        drift=np.full(size, np.inf), kinks=kinks, near=0, nearby=np.arange(size), urgency=np.zeros(size),
        eta=eta, residual=residual, curvature=curvature, surveyed=surveyed,
        count=0, members=np.arange(room), own_terms=own, part=np.empty((room, rows)), own_u=own_u, own_ridge=own_ridge,
        own_score=own_score, start=start, target=target, change=change, hessian=np.zeros((room, room)),
        lower=np.empty((room, room)), work=np.empty((3, room)), support=np.arange(room),
    )  # fmt: skip


class _Tracer(Struct):
    columns: Matrix  # Z'
    loss: Loss
    offset: Vector
    quadratic: bool
    rounding: float
    ridge: Vector
    terms: Terms
    u: Vector
    score: Vector  # Each lies within its
    drift: Vector  # drift of the true one.
    kinks: Vector  # At factor 1. Zero, so that a column is always in use, if all are.
    near: int  # So many columns may be near their kinks,
    nearby: Indices  # namely these,
    urgency: Vector  # with this |score| / kink, which is infinite for one in use.

    eta: Vector
    residual: Vector
    curvature: Vector
    surveyed: Vector  # The residual when the drifts were last added to.

    count: int  # The size of the working set. The rest is about that, with room to spare.
    members: Indices
    own_terms: Terms
    part: Matrix
    own_u: Vector
    own_ridge: Vector
    own_score: Vector
    start: Vector
    target: Vector
    change: Vector
    hessian: Matrix
    lower: Matrix
    work: Matrix
    support: Indices

    def solve(self) -> float:
        """The optimality reached."""
        for _ in range(_TRIES):
            worst, outside = self.survey()
            if worst <= CONVERGED:
                return worst
            fresh = outside > CONVERGED or self.count == 0
            if fresh and not self.choose():
                break
            for a in range(self.count):
                self.own_terms.factor[a] = self.terms.factor[self.members[a]]
            if not self.descend(fresh):
                break
        return math.inf

    def survey(self) -> tuple[float, float]:
        """The worst violation, and the worst outside the working set.

        A score moves by at most |column| |change of residual|, so one that is far below its kink is not recomputed.
        """
        terms, residual, moved, worst, outside, a = self.terms, self.residual, 0.0, 0.0, 0.0, 0
        for i in range(residual.size):
            moved += (residual[i] - self.surveyed[i]) ** 2 / self.loss.weights[i]
        copy(residual, self.surveyed)
        add_multiple(math.sqrt(moved), terms.norms, self.drift, self.u.size)
        u, nearby, near = self.u, self.nearby, 0
        for j in range(u.size):
            far = abs(self.score[j]) + self.drift[j] < _NEAR * terms.factor[j] * self.kinks[j]
            nearby[near] = j
            near += (u[j] != 0.0) | (not far)
        self.near = near
        for k, j in enumerate(nearby[:near]):
            if self.drift[j] != 0.0:
                self.score[j] = dot(self.columns[j], residual, residual.size) - self.ridge[j] * self.u[j]
                self.drift[j] = 0.0
            violation = terms.violation(j, self.u[j], self.score[j])
            if math.isnan(violation):
                return math.inf, 0.0
            while a < self.count and self.members[a] < j:
                a += 1
            kink, member = terms.factor[j] * self.kinks[j], a < self.count and self.members[a] == j
            self.urgency[k] = abs(self.score[j]) / kink if self.u[j] == 0.0 and kink > 0.0 else math.inf
            worst, outside = max(worst, violation), outside if member else max(outside, violation)
        return worst, outside

    def choose(self) -> bool:
        """The columns in use and at most as many again, the most urgent first. False if they do not fit."""
        cut, top, used = _NEAR, 0.0, 0
        for urgency in self.urgency[: self.near]:
            used += urgency == math.inf
            top = max(top, urgency) if urgency < math.inf else top
        room = min(used + max(used, 16), self.members.size)
        for _ in range(_TRIES):
            count = 0
            for urgency in self.urgency[: self.near]:
                count += urgency > cut
            if count <= room:
                break
            cut += 0.2 * (top - cut)
        self.count = 0
        for k, j in enumerate(self.nearby[: self.near]):
            if self.urgency[k] > cut:
                if self.count == self.members.size:
                    return False
                self.admit(j)
        return True

    def admit(self, j: int) -> None:
        a, own = self.count, self.own_terms
        self.members[a], self.own_u[a], self.own_ridge[a], self.count = j, self.u[j], self.ridge[j], a + 1
        own.owner[a], own.norms[a] = self.terms.owner[j], self.terms.norms[j]
        copy(self.columns[j], self.part[a])

    def at(self, part: Matrix, u: Vector) -> float:
        """Move the rows to ``u`` on these columns, and return the loss."""
        copy(self.offset, self.eta)
        add_combination(part, u, self.eta)
        value, squares = self.loss.derivatives(self.eta, self.residual, self.curvature), 2.0 * self.loss.constant
        for i in range(self.eta.size):
            squares += self.residual[i] ** 2 / self.loss.weights[i]
        self.terms.residual_norm = self.own_terms.residual_norm = math.sqrt(squares)
        return value

    def objective(self) -> float:
        u = self.own_u[: self.count]
        value = self.at(self.part, u) + self.own_terms.total(u)
        for a in range(u.size):
            value += 0.5 * self.own_ridge[a] * u[a] ** 2
        return value

    def descend(self, fresh: bool) -> bool:
        """Solve on the working set. The Hessian is kept, and updated, for as long as it converges fast."""
        size, terms, last, value = self.count, self.own_terms, math.inf, self.objective()
        u, score, step, change = self.own_u[:size], self.own_score[:size], self.start[:size], self.change[:size]
        for _ in range(_TRIES):
            worst = 0.0
            multiply(self.part[:size], self.residual, score)
            for a in range(size):
                score[a] -= self.own_ridge[a] * u[a]
                worst = max(worst, terms.violation(a, u[a], score[a]))
                step[a], change[a], self.u[self.members[a]] = u[a] - step[a], change[a] - score[a], u[a]
            if LAST_UPDATE < last < math.inf and not self.quadratic:
                bfgs_update(self.hessian, step, change, self.target)
            if worst <= CONVERGED:
                return True
            if fresh or (worst > 0.2 * last and not self.quadratic):
                self.set_hessian()
            fresh, last = False, worst
            accuracy = 0.0 if self.quadratic else min(min(0.01, worst) * worst, 0.1)
            copy(score, change)
            copy(u, step)
            minimise(self.hessian, score, u, terms, max(accuracy, 0.3 * CONVERGED), self.lower, self.work, self.support)
            value = self.backtrack(value)
            if not value < math.inf:
                break
        return False

    def backtrack(self, before: float) -> float:
        """Halve the step from ``start`` until the objective does not rise, and return that."""
        rounding = self.rounding * (abs(before) + self.terms.null_residual_norm * self.terms.residual_norm)
        for _ in range(_TRIES):
            after = self.objective()
            if after <= before + rounding:
                return after
            for a in range(self.count):
                self.own_u[a] = 0.5 * (self.own_u[a] + self.start[a])
        return math.inf

    def set_hessian(self) -> None:
        size, hessian = self.count, self.hessian
        for i in range(self.curvature.size):
            self.curvature[i] = max(self.curvature[i], FLOOR * self.loss.weights[i])
        for a in range(size):
            fill(0.0, hessian[a][:size])
        add_weighted_products(self.part[:size], self.curvature, 0, self.curvature.size, hessian)
        for a in range(size):
            hessian[a, a] += self.own_ridge[a]
            for b in range(a):
                hessian[b, a] = hessian[a, b]


@kernel
def _trace(
    tracer: _Tracer, factor: Given, first: int, stop: int, strengths: Given, modes: Matrix, optimality: Vector
) -> int:
    if tracer.count == 0:
        tracer.at(tracer.columns, tracer.u)
    for k in range(strengths.size):
        for j in range(first, stop):
            tracer.terms.factor[j] = factor[j] * strengths[k]
        optimality[k] = tracer.solve()
        if not optimality[k] <= CONVERGED:
            return k
        copy(tracer.u, modes[k])
    return strengths.size
