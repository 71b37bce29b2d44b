"""Modes along a ray of penalties, theta = origin + strength * direction, and the one that meets a budget."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.optimize.base import TIGHT, Solution
from bayesreg.optimize.certificate import CONVERGED
from bayesreg.optimize.choose import choose_solver
from bayesreg.optimize.coding import Coding
from bayesreg.optimize.partitioned import fit_free_partitioned
from bayesreg.optimize.working_set import fit_free_columns
from bayesreg.priors import Prior
from bayesreg.priors.interfaces import Theta
from bayesreg.problem.partitioned import PartitionedLikelihood
from bayesreg.problem.problem import Problem


class Ray(NamedTuple):
    """A family of penalties, in penalty units. ``ridge`` is the fixed quadratic term of the free coefficients."""

    prior: Prior
    origin: Array
    direction: Array
    ridge: Array

    def theta(self, strength: float) -> Theta:
        first, second = self.origin + strength * self.direction
        return float(first), float(second)


class PathSolution(NamedTuple):
    u: Array  # (strengths, size)
    optimality: Array
    local: bool


class PathSolver:
    """Solves at one strength after another, each from the last."""

    def __init__(self, problem: Problem, ray: Ray) -> None:
        self.problem, self.ray = problem, ray
        self.solver = choose_solver(ray.prior, problem.likelihood.for_many_passes, problem.factor, ray.ridge)

    def solve(self, strength: float, tolerance: float = TIGHT) -> Solution:
        return self.solver.solve(self.ray.prior._penalty_kernel(self.ray.theta(strength)), tolerance)

    def follow(self, strengths: Array, coding: Coding | None = None) -> PathSolution:
        """Without a ``coding``, a mode is any of those with the same fitted values."""
        u, optimality = np.empty((strengths.size, self.problem.size)), np.empty(strengths.size)
        for k in np.argsort(-strengths, kind="stable"):
            solution = self.solve(strengths[k], CONVERGED)
            if coding is not None:
                penalty = self.ray.prior._penalty_kernel(self.ray.theta(strengths[k]))
                if coding.may_change(self.solver, penalty, solution):
                    solution = self.solve(strengths[k])
                solution = coding.canonical(self.solver, penalty, solution)
            u[k], _, optimality[k], _, local = solution
        return PathSolution(u, optimality, local)

    def span(self, observations: float) -> tuple[float, float]:
        """The strength that zeroes every coefficient (nearly, without a kink), and a very weak one."""
        problem, prior, unit = self.problem, self.ray.prior, self.ray.theta(1.0)
        penalised = slice(problem.free, None)
        null, stiffness = self._null_fit()
        self.solver.start_at(null.u)  # From anywhere else, the first mode may keep a coefficient of rounding size.
        pull, factor = np.abs(null.score[penalised]), problem.factor[penalised]
        if not pull.any():
            raise ValueError("no penalised column is related to y at all, so every strength gives the same mode")
        stiffness = stiffness[penalised]
        top = prior._zeroing_strength(pull, stiffness, factor, unit)
        # Weak strengths are slow with many columns, and overfit.
        depth = 1e-4 if problem.size < min(observations, 1000) else 1e-2
        if prior._mode_method != "convex":
            bottom = depth * top
            while self.solve(top, CONVERGED).u[penalised].any():  # Columns may gain more together than any does alone.
                top *= 1.25
            return top, bottom
        # The strengths that hold the most eager coefficient to a share of what it would be on its own.
        j, slope = np.argmax(pull / factor), prior._penalty_kernel(unit).slope
        alone, force = pull[j] / stiffness[j], pull[j] / factor[j]
        return top if top < math.inf else force / slope(0.01 * alone / factor.size), depth * force / slope(alone)

    def _null_fit(self) -> tuple[Solution, Array]:
        """Also the loss's curvature along each column while the intercept follows, so whether or not it is centred."""
        likelihood, factor, ridge = self.solver.likelihood, self.problem.factor, self.ray.ridge
        if isinstance(likelihood, PartitionedLikelihood):
            null, squares, with_intercept = fit_free_partitioned(likelihood, factor, ridge)
        else:
            null, point = fit_free_columns(likelihood, factor, ridge)
            squares = likelihood.design.squares(point.curvature)
            with_intercept = likelihood.design.cross(np.zeros(1, dtype=int), point.curvature)[0]
        if not self.problem.coordinates.has_intercept:
            return null, squares
        return null, np.maximum(squares - with_intercept**2 / (squares[0] + ridge[0]), 1e-12 * squares)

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

    if direct := path.solver.meet_budget(path.ray.prior._penalty_kernel(path.ray.theta(1.0)), budget):
        return *direct, True
    top, bottom = path.span(path.solver.likelihood.total_weight)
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
