"""Which solver finds a prior's mode."""

import numpy as np

from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.inputs.rows import needs_summary
from bayesreg.optimize.banded import BandedSolver
from bayesreg.optimize.base import Penalties, Solver
from bayesreg.optimize.bound import BoundSolver
from bayesreg.optimize.certificate import Structure
from bayesreg.optimize.concave import ConcaveSolver
from bayesreg.optimize.restarts import separable_solver
from bayesreg.optimize.subset import SubsetSolver
from bayesreg.problem.likelihood import Likelihood
from bayesreg.problem.problem import Problem


def structure_of(problem: Problem) -> Structure:
    starts = [block.span.start for block in problem.blocks[2:]]
    structure = Structure(np.searchsorted(starts, np.arange(problem.size), side="right"))
    if grouped := [block for block in problem.blocks if block.prior.numbers is not None]:
        group = np.full(problem.size, -1)
        for block in grouped:
            group[block.span] = block.span.start + block.prior.numbers
        structure = structure._replace(group=np.where(structure._replace(group=group).sizes() > 1, group, -1))
    return structure._replace(lower=problem.lower, upper=problem.upper)


def other_than_convex(problem: Problem) -> list[int]:
    """The places, among the penalties, of those that the working-set solver cannot take."""
    convex = {Capability.CONVEX_PENALTY, Capability.GROUP_PENALTY}
    return [k for k, block in enumerate(problem.blocks[1:]) if not block.prior.offers & convex]


def choose_solver(problem: Problem, likelihood: Likelihood, ridge: Array, penalties: Penalties) -> Solver:
    """The ``likelihood`` may be a compressed form of the problem's. Its prior must have a mode.

    Beside a penalty that has a solver of its own, the other ``penalties`` are ridges, and stay as they are.
    """
    if problem.is_banded:
        return BandedSolver(likelihood, problem.factor, ridge, structure_of(problem))
    if not (places := other_than_convex(problem)):
        return separable_solver(likelihood, problem.factor, ridge, structure_of(problem))
    prior, factor, ridge = problem.blocks[1 + places[0]].prior, problem.factor.copy(), ridge.copy()
    if not likelihood.in_memory:
        raise needs_summary(f"the mode of {prior!r}")
    for place, (block, penalty) in enumerate(zip(problem.blocks[1:], penalties, strict=True)):
        if place != places[0]:
            factor[block.span], ridge[block.span] = 0.0, penalty.curvature(1.0) * block.factor
    kind = next(each for each in (ConcaveSolver, SubsetSolver, BoundSolver) if each.needs in prior.offers)
    solver = kind(likelihood, factor, ridge)
    solver.place = places[0]
    return solver
