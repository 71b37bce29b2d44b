"""Modes along a path of penalties, origin + strength * shares in penalty units, and the one that meets a budget."""

import math
from collections.abc import Callable
from itertools import compress
from typing import NamedTuple

import numpy as np

from bayesreg.core.capabilities import Capability, PairingError
from bayesreg.guards.arguments import Array
from bayesreg.optimize.base import TIGHT, Penalties, Solution
from bayesreg.optimize.certificate import CONVERGED
from bayesreg.optimize.choose import choose_solver, other_than_convex, structure_of
from bayesreg.optimize.coding import Coding, has_rounding
from bayesreg.optimize.compiled_path import trace_path
from bayesreg.optimize.restarts import separable_solver
from bayesreg.optimize.working_set import derivatives_at, elastic_net, fit_free_columns
from bayesreg.priors import Prior
from bayesreg.priors.density import Density
from bayesreg.priors.units import penalty_strengths, with_penalty
from bayesreg.problem.problem import Problem


class PathDirection(NamedTuple):
    """A family of penalties. ``ridge`` is the fixed quadratic term of the free coefficients."""

    prior: Prior
    origin: Array  # This and the next have an element for each of its strengths.
    shares: Array
    ridge: Array
    block: int  # The place of the one that moves, among the penalised.

    @classmethod
    def through(cls, prior: Prior, sigma: float, ridge: Array, block: int = 0) -> "PathDirection":
        """Strengths that move share the path's strength in the prior's own mix or, if it has none, equally."""
        moves = np.array([row.name not in prior.held_on_paths for row in prior.strengths])
        if not moves.any():
            raise ValueError(f"{prior!r} has no strength to vary; give the model a prior such as Laplace()")
        ones = {} if _has_mix(prior) else {row.name: 1.0 for row in compress(prior.strengths, moves)}
        values = np.array(list(penalty_strengths(prior.replace(**ones), sigma).values()))
        shares = values * moves if _has_mix(prior) else 1.0 * moves
        return cls(prior, values * ~moves, shares / shares.sum(), ridge, block)

    def mixed(self, shares: list[float]) -> "PathDirection":
        """With these shares for the strengths that move."""
        new = np.zeros(self.shares.size)
        new[[row.name not in self.prior.held_on_paths for row in self.prior.strengths]] = shares
        return self._replace(shares=new)

    def scaled(self, multiple: float, problem: Problem) -> "PathDirection":
        """With all of the moving block's strengths multiplied. The other blocks keep their priors."""
        own = [k == self.block for k, block in enumerate(problem.blocks[1:]) for _ in block.prior.strengths]
        return self._replace(origin=np.where(own, multiple, 1) * self.origin, shares=multiple * self.shares)

    def values(self, strength: float) -> list[float]:
        return (self.origin + strength * self.shares).tolist()

    def prior_at(self, strength: float) -> Prior:
        names = (row.name for row in self.prior.strengths)
        return with_penalty(self.prior, dict(zip(names, self.values(strength), strict=True)))


def _has_mix(prior: Prior) -> bool:
    moving = [row for row in prior.strengths if row.name not in prior.held_on_paths]
    return len(moving) > 1 and any(row.active for row in moving) and not any(row.learned for row in moving)


def held_fixed(prior: Prior) -> set[str]:
    """What its paths need numbers for: strengths by name, and "sigma"."""
    held = [row for row in prior.strengths if row.name in prior.held_on_paths and row.active]
    uneven = _has_mix(prior) and len({row.sigma_power for row in prior.strengths}) > 1
    return {row.name for row in held} | ({"sigma"} if uneven or any(row.sigma_power != 2 for row in held) else set())


class PathSolution(NamedTuple):
    u: Array  # (strengths, size)
    optimality: Array
    local: bool


class PathSolver:
    """Solves at one strength after another, each from the last."""

    def __init__(self, problem: Problem, direction: PathDirection) -> None:
        self.problem, self.direction = problem, direction
        self.likelihood = problem.heeding_ctrl_c(lambda: problem.for_solvers(many_passes=True))
        self.moving = problem.blocks[1 + direction.block]
        self._names = [(block.prior, [row.name for row in block.prior.strengths]) for block in problem.blocks[1:]]
        for place in set(other_than_convex(problem)) - {direction.block}:
            raise PairingError(
                f"a path can move the strength of {self._names[place][0]!r}, but cannot hold it; move it"
            )
        self.solver = choose_solver(problem, self.likelihood, direction.ridge, self.penalties(1.0))

    def _densities(self, strength: float) -> list[Density]:
        values = iter(self.direction.values(strength))
        return [prior.density(**{name: next(values) for name in names}) for prior, names in self._names]

    def penalties(self, strength: float) -> Penalties:
        return tuple(density.solver_penalty() for density in self._densities(strength))

    def size(self, u: Array) -> float:
        """What a budget bounds."""
        return self._densities(1.0)[self.direction.block].size(u[self.moving.span], self.moving.factor)

    def solve(self, strength: float, tolerance: float = TIGHT) -> Solution:
        return self.solver.solve(self.penalties(strength), tolerance)

    def follow(
        self, strengths: Array, coding: Coding | None = None, advance: Callable[[int], None] = lambda count: None
    ) -> PathSolution:
        """Without a ``coding``, a mode is any of those with the same fitted values. ``advance`` counts those done."""
        u, optimality = np.empty((strengths.size, self.problem.size)), np.empty(strengths.size)
        order, local = np.argsort(-strengths, kind="stable"), False
        traced, reached = self._trace(strengths[order], coding, advance)
        u[order[: reached.size]], optimality[order[: reached.size]] = traced, reached
        for k in order[reached.size :]:
            solution = self.solver.solve(penalties := self.penalties(strengths[k]), CONVERGED)
            if coding is not None:
                if coding.may_change(self.solver, penalties, solution):
                    solution = self.solve(strengths[k])
                solution = coding.canonical(self.solver, penalties, solution)
            u[k], _, optimality[k], _, local = solution
            advance(1)
        return PathSolution(u, optimality, local or not self.problem.offers(Capability.CONVEX_LOSS))

    def _trace(self, strengths: Array, coding: Coding | None, advance: Callable[[int], None]) -> tuple[Array, Array]:
        """The first modes and their optimality, from compiled code. The solver is left ready for the rest."""
        plain = strengths[: 0 if coding is not None and coding.sums.shape[1] else None]
        u, optimality = trace_path(self.solver, self.likelihood, self.penalties(1.0), self.moving.span, plain, advance)
        if coding is not None and len(u):
            for k in np.flatnonzero(has_rounding(self.solver, u, np.flatnonzero(u.any(axis=0))).any(axis=1)):
                solution = self.solver.certify(penalties := self.penalties(strengths[k]), u[k])
                u[k], _, optimality[k], _, _ = coding.canonical(self.solver, penalties, solution)
        if 0 < len(u) < strengths.size:
            self.solver.start_at(u[-1].copy())
        return u, optimality

    def span(self, observations: float) -> tuple[float, float]:
        """The strength that zeroes every coefficient (nearly, without a kink), and a very weak one."""
        problem, unit, penalised = self.problem, self._densities(1.0)[self.direction.block], self.moving.span
        null, curvature = self._null_fit()
        self.solver.start_at(null.u)  # From anywhere else, the first mode may keep a coefficient of rounding size.
        score, factor = np.abs(null.score[penalised]), problem.factor[penalised]
        if problem.lower.size:  # A coefficient that would leave zero through its bound stays.
            score *= np.where(null.score > 0, problem.upper > 0, problem.lower < 0)[penalised]
        if not score.any():
            raise ValueError("no penalised column is related to y at all, so every strength gives the same mode")
        curvature = curvature[penalised]
        top = unit.zeroing_strength(score, curvature, factor)
        # Weak strengths are slow with many columns, and overfit.
        depth = 1e-4 if problem.size < min(observations, 1000) else 1e-2
        if not self.solver.is_convex:
            bottom = depth * top
            while self.solve(top, CONVERGED).u[penalised].any():  # Columns may gain more together than any does alone.
                top *= 1.25
            return top, bottom
        # The strengths that hold the first coefficient to enter to a share of its value alone, score / curvature.
        j, slope = np.argmax(score / factor), unit.solver_penalty().slope
        alone, entry = score[j] / curvature[j], score[j] / factor[j] if self.moving.prior.numbers is None else top
        bottom = depth * entry / slope(alone)
        return top if top < math.inf else entry / slope(0.01 * alone / factor.size), bottom

    def _null_fit(self) -> tuple[Solution, Array]:
        """Also the loss's curvature along each column while the intercept follows, so whether or not it is centred."""
        ridge, problem = self.direction.ridge, self.problem
        if problem.lower.size or problem.free + self.moving.factor.size < problem.size:
            null = self._fit_the_others()
            _, diagonal, intercept_row = derivatives_at(self.likelihood, null.u)
        else:
            null, diagonal, intercept_row = fit_free_columns(self.likelihood, problem.factor, ridge)
        if not self.problem.coordinates.has_intercept:
            return null, diagonal
        # The Schur complement H_jj - H_0j^2 / H_00.
        return null, np.maximum(diagonal - intercept_row**2 / (diagonal[0] + ridge[0]), 1e-12 * diagonal)

    def _fit_the_others(self) -> Solution:
        """With the moving block pinned at zero, or as near as its bounds allow."""
        structure, own, size = structure_of(self.problem), self.moving.span, self.problem.size
        lower, upper = np.array(structure[2:] if structure.lower.size else [[-np.inf] * size, [np.inf] * size])
        lower[own] = upper[own] = structure.nearest_zero()[own]
        structure.group[own] = -1
        penalties = list(self.penalties(1.0))
        penalties[self.direction.block] = elastic_net(l1=1.0)[0]
        pinned = structure._replace(lower=lower, upper=upper)
        solver = separable_solver(self.likelihood, self.problem.factor, self.direction.ridge, pinned)
        return solver.solve(tuple(penalties))

    def grid(self, count: int, observations: float) -> Array:
        return np.geomspace(*self.span(observations), count)


def meet_budget(path: PathSolver, budget: float) -> tuple[float, Solution, bool]:
    """The strength whose mode has this size, that mode, and whether the budget binds at all."""
    from scipy.optimize import brentq

    tried: dict[float, Solution] = {}  # A local mode depends on the one before, so none is solved twice.

    def excess(log_strength: float) -> float:
        if log_strength not in tried:
            tried[log_strength] = path.solve(math.exp(log_strength))
        return path.size(tried[log_strength].u) - budget

    if direct := path.solver.meet_budget(path.penalties(1.0), budget):
        return *direct, True
    top, bottom = path.span(path.likelihood.total_weight)
    high = math.log(top)
    while (over := excess(high)) > 0 and high < 600:
        high += 3
    low = high
    while over < 0:
        high, low = low, low - 1
        if (over := excess(low)) < 0 and low < math.log(1e-6 * bottom):
            return math.exp(low), tried[low], False
    if low < high:
        brentq(excess, low, high, xtol=1e-12)
    # A local mode's size jumps, so take the largest that is within the budget.
    chosen = max(tried, key=lambda log_strength: (excess(log_strength) <= 1e-8 * budget, -abs(excess(log_strength))))
    strength, solution = math.exp(chosen), tried[chosen]
    if over > 0 and excess(chosen) > 1e-8 * (budget or 1) and path.problem.lower.size:
        raise ValueError(f"budget={budget:g} is less than the size {path.size(solution.u):.6g} that the bounds force")
    if budget == 0:  # Without a kink no finite strength gets there; this one leaves too little to square.
        solution.u[path.moving.span] = 0
    return strength, solution, True
