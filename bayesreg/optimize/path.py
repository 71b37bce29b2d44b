"""Modes along a path of penalties, origin + strength * shares in penalty units, and the one that meets a budget."""

import math
from collections.abc import Callable
from itertools import compress
from typing import NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.core.capabilities import Capability
from bayesreg.optimize.base import TIGHT, Penalties, Solution
from bayesreg.optimize.certificate import CONVERGED
from bayesreg.optimize.choose import choose_solver
from bayesreg.optimize.coding import Coding
from bayesreg.optimize.working_set import fit_free_columns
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

    @classmethod
    def through(cls, prior: Prior, sigma: float, ridge: Array) -> "PathDirection":
        """Strengths that move share the path's strength in the prior's own mix or, if it has none, equally."""
        moves = np.array([row.name not in prior.held_on_paths for row in prior.strengths])
        ones = {} if _has_mix(prior) else {row.name: 1.0 for row in compress(prior.strengths, moves)}
        values = np.array(list(penalty_strengths(prior.replace(**ones), sigma).values()))
        shares = values * moves if _has_mix(prior) else 1.0 * moves
        return cls(prior, values * ~moves, shares / shares.sum(), ridge)

    def strengths(self, strength: float) -> dict[str, float]:
        values = (self.origin + strength * self.shares).tolist()
        return dict(zip((row.name for row in self.prior.strengths), values, strict=True))

    def density(self, strength: float) -> Density:
        return self.prior.density(**self.strengths(strength))

    def prior_at(self, strength: float) -> Prior:
        return with_penalty(self.prior, self.strengths(strength))


def _has_mix(prior: Prior) -> bool:
    moving = [row for row in prior.strengths if row.name not in prior.held_on_paths]
    return len(moving) > 1 and not prior.is_flat and not any(row.learned for row in moving)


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
        self.problem, self.direction, self.likelihood = problem, direction, problem.likelihood.for_many_passes
        self.solver = choose_solver(problem, self.likelihood, direction.ridge)

    def penalties(self, strength: float) -> Penalties:
        return (self.direction.density(strength).solver_penalty(),)

    def solve(self, strength: float, tolerance: float = TIGHT) -> Solution:
        return self.solver.solve(self.penalties(strength), tolerance)

    def follow(self, strengths: Array, coding: Coding | None = None) -> PathSolution:
        """Without a ``coding``, a mode is any of those with the same fitted values."""
        u, optimality = np.empty((strengths.size, self.problem.size)), np.empty(strengths.size)
        for k in np.argsort(-strengths, kind="stable"):
            solution = self.solver.solve(penalties := self.penalties(strengths[k]), CONVERGED)
            if coding is not None:
                if coding.may_change(self.solver, penalties, solution):
                    solution = self.solve(strengths[k])
                solution = coding.canonical(self.solver, penalties, solution)
            u[k], _, optimality[k], _, local = solution
        return PathSolution(u, optimality, local or not self.problem.offers(Capability.CONVEX_LOSS))

    def span(self, observations: float) -> tuple[float, float]:
        """The strength that zeroes every coefficient (nearly, without a kink), and a very weak one."""
        problem, unit = self.problem, self.direction.density(1.0)
        penalised = slice(problem.free, None)
        null, curvature = self._null_fit()
        self.solver.start_at(null.u)  # From anywhere else, the first mode may keep a coefficient of rounding size.
        score, factor = np.abs(null.score[penalised]), problem.factor[penalised]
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
        alone, entry = score[j] / curvature[j], score[j] / factor[j]
        bottom = depth * entry / slope(alone)
        return top if top < math.inf else entry / slope(0.01 * alone / factor.size), bottom

    def _null_fit(self) -> tuple[Solution, Array]:
        """Also the loss's curvature along each column while the intercept follows, so whether or not it is centred."""
        ridge = self.direction.ridge
        null, diagonal, intercept_row = fit_free_columns(self.likelihood, self.problem.factor, ridge)
        if not self.problem.coordinates.has_intercept:
            return null, diagonal
        # The Schur complement H_jj - H_0j^2 / H_00.
        return null, np.maximum(diagonal - intercept_row**2 / (diagonal[0] + ridge[0]), 1e-12 * diagonal)

    def grid(self, count: int, observations: float) -> Array:
        return np.geomspace(*self.span(observations), count)


def meet_budget(path: PathSolver, size: Callable[[Array], float], budget: float) -> tuple[float, Solution, bool]:
    """The strength whose mode has this size, that mode, and whether the budget binds at all."""
    from scipy.optimize import brentq

    tried: dict[float, Solution] = {}  # A local mode depends on the one before, so none is solved twice.

    def excess(log_strength: float) -> float:
        if log_strength not in tried:
            tried[log_strength] = path.solve(math.exp(log_strength))
        return size(tried[log_strength].u) - budget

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
    if budget == 0:  # Without a kink no finite strength gets there; this one leaves too little to square.
        solution.u[path.problem.free :] = 0
    return strength, solution, True
