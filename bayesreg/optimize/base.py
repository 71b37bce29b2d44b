"""What every solver of the mode offers."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.optimize.certificate import CONVERGED
from bayesreg.problem.likelihood import Likelihood

TIGHT = 1e-9  # A single mode goes well past the certificate: the last Newton step is nearly free.


class Solution(NamedTuple):
    u: Array
    objective: float
    optimality: float
    score: Array  # The loss's negative gradient, less the ridge's.
    local: bool = False  # Whether a better mode may lie elsewhere.


class Solver(ABC):
    """Minimises loss(u) + penalty(u) + sum ridge * u^2 / 2. It remembers its last answer, and starts from there."""

    is_convex = False  # With a separable penalty too. Then it has ``certify``.
    has_zeros = True
    null_norm: float  # Of the residuals at u = 0, in the solvers that have a certificate.

    def __init__(self, likelihood: Likelihood, factor: Array, ridge: Array) -> None:
        self.likelihood, self.factor, self.ridge = likelihood, factor, ridge

    @abstractmethod
    def solve(self, penalty: Any, tolerance: float = TIGHT) -> Solution: ...

    @abstractmethod
    def is_unique(self, penalty: Any, solution: Solution, pinned: Array) -> bool:
        """False when other coefficients are known to reach the same objective, with the ``pinned`` ones held."""

    def loose(self, penalty: Any, solution: Solution, slack: float = CONVERGED) -> Array:
        """The columns along which the penalty is linear at the mode.

        They are the free ones, the nonzero ones, and the zeros that are pulled exactly as hard as their kink holds.
        """
        linear = (self.ridge == 0) & ((self.factor == 0) | (penalty.curvature(1.0) == 0))
        return linear & ((solution.u != 0) | (np.abs(solution.score) >= self.factor * penalty.kink() * (1 - slack)))

    def certify(self, penalty: Any, u: Array) -> Solution:
        """The objective and optimality at ``u``. The solver stays where it was."""
        raise NotImplementedError

    def start_at(self, u: Array) -> None:  # noqa: B027
        """A hint, which a solver may ignore."""

    def meet_budget(self, penalty: Any, budget: float) -> tuple[float, Solution] | None:
        """The constrained mode and its strength, for a solver that has a better way than searching strengths."""
        return None
