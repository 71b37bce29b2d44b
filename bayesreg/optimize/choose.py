"""Which solver finds a prior's mode."""

import numpy as np

from bayesreg.arguments import Array
from bayesreg.core.capabilities import PairingError
from bayesreg.optimize.base import Solver
from bayesreg.optimize.bound import BoundSolver
from bayesreg.optimize.concave import ConcaveSolver
from bayesreg.optimize.restarts import separable_solver
from bayesreg.optimize.subset import SubsetSolver
from bayesreg.optimize.working_set import WorkingSetSolver
from bayesreg.priors import Prior
from bayesreg.problem.likelihood import Likelihood
from bayesreg.problem.partitioned import needs_summary
from bayesreg.problem.problem import Problem


def require_mode(prior: Prior) -> None:
    if not prior.has_mode:
        raise PairingError(
            f"{prior!r} has no mode: its density is infinite at zero. So it has no map(), path() or cv(). Use "
            "post = model.sample(), and post.select() for a sparse fit"
        )


def choose_solver(problem: Problem, likelihood: Likelihood, ridge: Array) -> Solver:
    """The ``likelihood`` may be a compressed form of the problem's."""
    first, *others = problem.blocks[1:]
    require_mode(first.prior)
    if others or WorkingSetSolver.needs in first.prior.offers:
        problem.require("the mode of several blocks", [WorkingSetSolver.needs])
        owner = np.searchsorted([block.span.start for block in others], np.arange(problem.size), side="right")
        return separable_solver(likelihood, problem.factor, ridge, owner)
    if not isinstance(likelihood, Likelihood):
        raise needs_summary(f"the mode of {first.prior!r}")
    solver = next(each for each in (ConcaveSolver, SubsetSolver, BoundSolver) if each.needs in first.prior.offers)
    return solver(likelihood, problem.factor, ridge)
