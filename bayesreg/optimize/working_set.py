"""Minimise loss(u) + sum factor * cost(u) + sum ridge * u^2 / 2 by proximal Newton steps on a working set.

A step minimises the loss's quadratic model plus the exact penalty, then backtracks (Lee, Sun and Saunders 2014,
"Proximal Newton-type methods for minimizing composite functions"). It moves only the columns that are in use or
nearest to it, and the certificate on all columns says which those are (Massias, Gramfort and Salmon 2018, "Celer: a
fast solver for the Lasso with dual extrapolation").
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.optimize.base import TIGHT, Penalties, Solution, Solver
from bayesreg.optimize.certificate import CONVERGED, SHARE_OF_RESIDUAL, Structure, Terms, assess
from bayesreg.optimize.loss import SmoothLoss
from bayesreg.optimize.row_losses import smooth_loss
from bayesreg.priors.l1_l2 import ElasticNetPenalty
from bayesreg.problem.likelihood import Likelihood

MAX_ROUNDS = 200
MAX_STEPS = 200
LAST_UPDATE = 1e-5  # Shorter steps than at this violation would update the Hessian with rounding noise.


@dataclass
class _Progress:
    """The steps on one working set."""

    steps: int = 0
    idle: int = 0  # How many in a row have neither lowered the objective nor cut the violation.
    violation: float = math.inf  # Before the last.

    def record(self, violation: float, gained: bool, rate: float) -> None:
        self.idle = 0 if gained or violation < rate * self.violation else self.idle + 1
        self.steps, self.violation = self.steps + 1, violation

    def stalled(self) -> bool:
        return self.idle == 3 or self.steps == MAX_STEPS


class WorkingSetSolver(Solver):
    """Keeps its point, working set and Hessian between calls of ``solve``, so a nearby penalty starts warm."""

    needs = Capability.CONVEX_PENALTY
    is_convex = True

    def __init__(self, loss: SmoothLoss[Any], factor: Array, ridge: Array, structure: Structure | None = None) -> None:
        """Without a ``structure`` there is one penalty, on each coefficient separately."""
        self.structure = structure = structure or Structure(np.zeros(factor.size, np.int64))
        super().__init__(factor * np.sqrt(structure.sizes()) if structure.group.size else factor, ridge)
        self.loss, self.norms, start = loss, loss.norms, structure.nearest_zero()
        self._start(start, np.flatnonzero((factor == 0) | (start != 0) | (factor.size <= loss.policy.few_columns)))
        self.null_norm = self.residual_norm
        self._terms = Terms.of((), structure, self.factor, self.norms, self.null_norm, self.null_norm)

    def start_at(self, u: Array) -> None:
        self._start(u, self.structure.closed(np.union1d(self.loss.working_set, np.flatnonzero(u))))

    def solve(self, penalties: Penalties, tolerance: float = TIGHT) -> Solution:
        violations, progress = np.empty(self.u.size), _Progress()
        for rounds in range(MAX_ROUNDS + 1):
            terms = self.terms(penalties)
            worst, cost = assess(terms, self.u, self.score, violations)
            if worst <= tolerance or rounds == MAX_ROUNDS:
                break
            admitted, left_out = self._choose_working_set(terms, violations, tolerance)
            if admitted:
                progress = _Progress()
            elif progress.stalled():
                break
            if self.loss.policy.whole_score_is_free:
                progress = self._descend(terms, tolerance, 1, progress)
            else:  # While violators wait outside, the working set's own optimum is not worth much precision.
                progress = self._descend(terms, max(tolerance, 0.1 * left_out), MAX_STEPS, progress)
        return Solution(self.u.copy(), _objective(self.point.loss, cost, self.ridge, self.u), worst, self.score)

    def is_unique(self, penalties: Penalties, solution: Solution, pinned: Array) -> bool:
        return self.loss.is_unique(self.factor, solution.u, self.loose(penalties, solution) & ~pinned)

    def certify(self, penalties: Penalties, u: Array) -> Solution:
        point = self.loss.at(u)
        score = self.loss.score(point) - self.ridge * u
        terms = replace(self.terms(penalties), residual_norm=self.loss.residual_norm(point))
        worst, cost = assess(terms, u, score, np.empty(u.size))
        return Solution(u, _objective(point.loss, cost, self.ridge, u), worst, score)

    def loose(self, penalties: Penalties, solution: Solution, slack: float = CONVERGED) -> Array:
        return loose_columns(self, self.structure, penalties, solution, slack, self.residual_norm)

    def kinked(self, penalties: Penalties) -> Array:
        return self.terms(penalties).kinked()

    def terms(self, penalties: Penalties) -> Terms:
        """The solver's own, which it changes as it goes: a path would spend a tenth of its time on making new ones."""
        terms = self._terms
        if terms.penalties is not penalties:
            terms.penalties = penalties
        terms.factor, terms.residual_norm = self.factor, self.residual_norm
        return terms

    def _start(self, u: Array, working_set: Array) -> None:
        self.loss.restrict(working_set)
        self.u, self.point = u, self.loss.at_working_set(u[working_set])
        self.score = self.loss.score(self.point) - self.ridge * u
        self.residual_norm = self.loss.residual_norm(self.point)

    def _choose_working_set(self, terms: Terms, violations: Array, tolerance: float) -> tuple[bool, float]:
        """Take in the worst violators and the zeros near them. Returns whether one came, and the worst left out."""
        policy, members, outside = self.loss.policy, self.loss.working_set, violations.copy()
        outside[members] = -np.inf
        admitted = bool(outside.max() > tolerance)
        if self.u.size <= policy.few_columns or not (admitted or policy.whole_score_is_free):
            return False, 0.0
        # Only a zero can have a negative violation, so the columns in use all stay.
        staying, waiting = members[violations[members] >= -policy.exit_margin], violations > -policy.entry_margin
        waiting[staying] = False
        entering, left_out = np.flatnonzero(waiting), 0.0
        room = max(policy.fewest_entering, policy.growth * int(np.count_nonzero(violations[members] >= 0)))
        room = max(1, int(min(room, policy.most_columns - staying.size)))
        if entering.size > room and terms.kinked().any():
            ranked = entering[np.argpartition(-violations[entering], room)]
            entering, left_out = ranked[:room], violations[ranked[room]]
        self.loss.restrict(self.structure.closed(np.concatenate([staying, entering])))
        return admitted, left_out

    def _descend(self, terms: Terms, tolerance: float, steps: int, progress: _Progress) -> _Progress:
        """Take up to ``steps`` on the working set. Once that is solved, the progress starts afresh."""
        loss, members = self.loss, self.loss.working_set
        terms, ridge, u, score = terms.take(members), self.ridge[members], self.u[members], self.score[members]
        scratch = np.empty(u.size)
        for _ in range(steps):
            worst, cost = assess(terms, u, score, scratch)
            if worst <= tolerance:
                progress = _Progress()
                break
            if progress.stalled():
                break
            if worst > 0.2 * progress.violation and not loss.quadratic:
                loss.forget_hessian()  # An old one is kept, and updated, for as long as it still converges fast.
            # Among many near copies, small moves add up to more than any one of them shows.
            accuracy = loss.step_accuracy(worst, tolerance) * 0.03**progress.idle
            start, start_score, target = u, score, loss.newton_target(self.point, u, score, ridge, terms, accuracy)
            u, gained = self._line_search(u, target, cost, ridge, terms)
            score = loss.working_score(self.point) - ridge * u
            if worst > LAST_UPDATE and not loss.quadratic:
                loss.update_hessian(u - start, start_score - score)
            progress.record(worst, gained, loss.slowest_rate)
        self.u[members] = u
        self.score = score if u.size == self.u.size else loss.score(self.point) - self.ridge * self.u
        self.residual_norm = loss.residual_norm(self.point)
        return progress

    def _line_search(self, u: Array, target: Array, cost: float, ridge: Array, terms: Terms) -> tuple[Array, bool]:
        """Shorten the step until the objective does not rise. Also says whether it fell by more than rounding."""
        before, policy = _objective(self.point.loss, cost, ridge, u), self.loss.policy
        rounding = policy.rounding * (abs(before) + self.null_norm * terms.residual_norm)
        scratch = np.empty(u.size)
        for length in policy.step_lengths:
            trial = target if length == 1 else u + length * (target - u)
            point = self.loss.at_working_set(trial)
            after = _objective(point.loss, assess(terms, trial, trial, scratch)[1], ridge, trial)
            if after <= before + rounding:
                self.point = point
                return trial, after < before - rounding
        return u, False


def loose_columns(
    solver: Solver, structure: Structure, penalties: Penalties, solution: Solution, slack: float, residual_norm: float
) -> Array:
    """They are the free ones, the nonzero ones, and the zeros whose |score| equals their kink."""
    (owner, group, lower, upper), u, score = structure, solution.u, solution.score
    kink, curvature = np.array([(penalty.kink, penalty.curvature(1.0)) for penalty in penalties]).T[:, owner]
    kink = kink * solver.factor
    linear = (solver.ridge == 0) & ((solver.factor == 0) | (curvature == 0))
    if group.size:
        linear &= group < 0
    if lower.size:  # Not those that are pressed against a bound.
        margin = slack * np.where(kink > 0, kink, SHARE_OF_RESIDUAL * solver.norms * residual_norm)
        linear &= (u > lower) | (score >= np.where(u < 0, -kink, kink) - margin)
        linear &= (u < upper) | (score <= np.where(u > 0, kink, -kink) + margin)
    return linear & ((u != 0) | (np.abs(score) >= kink * (1 - slack)))


def elastic_net(l1: float = 0.0, l2: float = 0.0) -> Penalties:
    """One penalty for all columns."""
    return (ElasticNetPenalty(l1, l2),)


def _objective(loss: float, cost: float, ridge: Array, u: Array) -> float:
    return loss + cost + 0.5 * float(ridge @ u**2)


def fit_free_columns(likelihood: Likelihood, factor: Array, ridge: Array) -> tuple[Solution, Array, Array]:
    """The optimum with every penalised coefficient at zero, the Hessian's diagonal there, and its intercept row."""
    free, u = np.flatnonzero(factor == 0), np.zeros(factor.size)
    solver = WorkingSetSolver(smooth_loss(likelihood.take(free)), factor[free], ridge[free])
    part = solver.solve(elastic_net())
    u[free] = part.u
    score, diagonal, intercept_row = derivatives_at(likelihood, u)
    return part._replace(u=u, score=score - ridge * u), diagonal, intercept_row


def derivatives_at(likelihood: Likelihood, u: Array) -> tuple[Array, Array, Array]:
    """The score, the Hessian's diagonal and its first row."""
    return smooth_loss(likelihood).total(partial(_derivatives, u))


def _derivatives(u: Array, rows: Likelihood) -> tuple[Array, Array, Array]:
    point, design = rows.at(u), rows.design
    intercept_row = design.cross(np.arange(1), point.curvature)[0]
    return design.scores(point.residual), design.squares(point.curvature), intercept_row
