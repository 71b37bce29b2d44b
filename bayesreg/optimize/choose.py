"""Which solver finds a prior's mode."""

from bayesreg.arguments import Array
from bayesreg.optimize.base import Solver
from bayesreg.optimize.bound import BoundSolver
from bayesreg.optimize.concave import ConcaveSolver
from bayesreg.optimize.partitioned import PartitionedSolver
from bayesreg.optimize.subset import SubsetSolver
from bayesreg.optimize.working_set import WorkingSetSolver
from bayesreg.priors import Prior
from bayesreg.problem.likelihood import Likelihood
from bayesreg.problem.partitioned import PartitionedLikelihood, needs_summary

_SOLVERS = {"convex": WorkingSetSolver, "concave": ConcaveSolver, "subset": SubsetSolver, "bound": BoundSolver}


def require_mode(prior: Prior) -> str:
    if prior._mode_method is None:
        raise ValueError(
            f"{prior!r} has no mode: its density is infinite at zero. So it has no map(), path() or cv(). Use "
            "post = model.sample(), and post.select() for a sparse fit"
        )
    return prior._mode_method


def choose_solver(prior: Prior, likelihood: Likelihood, factor: Array, ridge: Array) -> Solver:
    if isinstance(likelihood, PartitionedLikelihood):
        if require_mode(prior) != "convex":
            raise needs_summary(f"the mode of {prior!r}")
        return PartitionedSolver(likelihood, factor, ridge)
    return _SOLVERS[require_mode(prior)](likelihood, factor, ridge)  # type: ignore[abstract]
