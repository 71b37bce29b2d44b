"""Modes along a ray of penalties, theta = origin + strength * direction, and the one that meets a budget."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.data.problem import Problem
from bayesreg.optimize.certificate import CONVERGED
from bayesreg.optimize.working_set import TIGHT, Solution, WorkingSetSolver
from bayesreg.priors import Prior
from bayesreg.priors.base import Theta

_COMPRESS_COLUMNS = 2000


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


class PathSolver:
    """Solves at one strength after another, each from the last."""

    def __init__(self, problem: Problem, ray: Ray) -> None:
        likelihood = problem.likelihood
        rows, columns = likelihood.design.shape
        if likelihood.quadratic and columns <= _COMPRESS_COLUMNS and columns**2 < likelihood.design.entries / 2:
            likelihood = likelihood.compressed
        self.problem, self.ray = problem, ray
        self.solver = WorkingSetSolver(likelihood, problem.factor, ray.ridge)

    def solve(self, strength: float, tolerance: float = TIGHT) -> Solution:
        return self.solver.solve(self.ray.prior._penalty_kernel(self.ray.theta(strength)), tolerance)

    def follow(self, strengths: Array) -> PathSolution:
        u, optimality = np.empty((strengths.size, self.problem.size)), np.empty(strengths.size)
        for k in np.argsort(-strengths, kind="stable"):
            u[k], _, optimality[k], _ = self.solve(strengths[k], CONVERGED)
        return PathSolution(u, optimality)

    def span(self) -> tuple[float, float]:
        """The strength that zeroes every coefficient (nearly, without a kink), and a very weak one."""
        problem = self.problem
        likelihood, free = self.solver.likelihood, np.arange(problem.free)
        null = WorkingSetSolver(likelihood.take(free), problem.factor[free], self.ray.ridge[free])
        penalty = self.ray.prior._penalty_kernel(self.ray.theta(1.0))
        if free.size:
            # Reached from anywhere else, the first mode may keep a coefficient the size of the tolerance.
            self.solver.start_at(np.pad(null.solve(penalty).u, (0, problem.size - free.size)))
        pull = np.abs(likelihood.design.scores(null.point.residual))[problem.free :]
        if not pull.any():
            raise ValueError("no penalised column is related to y at all, so every strength gives the same mode")
        depth = 1e-4 if likelihood.total_weight > problem.size else 1e-2
        factor = problem.factor[problem.free :]
        if penalty.kink() > 0:
            top = float(np.max(pull / factor)) / penalty.kink()
            return top, depth * top
        # The strengths that hold the most eager coefficient to a share of what it would be on its own.
        stiffness = self._stiffness(null.point.curvature)[problem.free :]
        j = np.argmax(pull / factor)
        alone, force = pull[j] / stiffness[j], pull[j] / factor[j]
        return force / penalty.slope(0.01 * alone / factor.size), depth * force / penalty.slope(alone)

    def _stiffness(self, curvature: Array) -> Array:
        """The loss's curvature along each column while the intercept follows, so whether or not it is centred."""
        design = self.solver.likelihood.design
        squares = design.squares(curvature)
        if not self.problem.coordinates.has_intercept:
            return squares
        with_intercept = design.scores(curvature * design.product(np.eye(1, squares.size)[0]))
        return np.maximum(squares - with_intercept**2 / (squares[0] + self.ray.ridge[0]), 1e-12 * squares)

    def grid(self, count: int) -> Array:
        return np.geomspace(*self.span(), count)


def meet_budget(path: PathSolver, size: Callable[[Array], float], budget: float) -> tuple[float, Solution, bool]:
    """The strength whose mode has this size, that mode, and whether the budget binds at all."""
    from scipy.optimize import brentq

    def excess(log_strength: float) -> float:
        return size(path.solve(math.exp(log_strength)).u) - budget

    top, bottom = path.span()
    high = math.log(top)
    while (over := excess(high)) > 0 and high < 600:
        high += 3
    low = high
    while over < 0:
        high, low = low, low - 1
        if (over := excess(low)) < 0 and low < math.log(1e-6 * bottom):
            return math.exp(low), path.solve(math.exp(low)), False
    strength = math.exp(low if over >= 0 and low == high else brentq(excess, low, high, xtol=1e-12))
    solution = path.solve(strength)
    if budget == 0:  # Without a kink no finite strength gets there; this one leaves too little to square.
        solution.u[path.problem.free :] = 0
    return strength, solution, True
