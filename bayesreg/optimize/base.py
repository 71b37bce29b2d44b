"""What every solver of the mode offers."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.optimize.certificate import CONVERGED

Penalties = tuple[Any, ...]  # Each penalised block's ``solver_penalty``.
TIGHT = 1e-9  # A single mode goes well past the certificate: the last Newton step is nearly free.


class Solution(NamedTuple):
    u: Array
    objective: float
    optimality: float
    score: Array  # The loss's negative gradient, less the ridge's.
    local: bool = False  # Whether a better mode may lie elsewhere.


class Solver(ABC):
    """Minimises loss(u) + penalty(u) + sum ridge * u^2 / 2. It remembers its last answer, and starts from there."""

    needs: ClassVar[Capability]  # Of every block's prior.
    is_convex = False  # With a separable penalty too. Then it has ``certify`` and ``kinked``.
    has_zeros = True
    place = 0  # Of its own penalty, for a solver that takes only one. The others are then part of the ridge.
    norms: Array  # Of the columns, in the solvers that have a certificate.
    null_norm: float  # Of the residuals at u = 0, likewise.

    def __init__(self, factor: Array, ridge: Array) -> None:
        self.factor, self.ridge = factor, ridge

    @abstractmethod
    def solve(self, penalties: Penalties, tolerance: float = TIGHT) -> Solution: ...

    @abstractmethod
    def is_unique(self, penalties: Penalties, solution: Solution, pinned: Array) -> bool:
        """False when other coefficients are known to reach the same objective, with the ``pinned`` ones held."""

    def loose(self, penalties: Penalties, solution: Solution, slack: float = CONVERGED) -> Array:
        """The columns along which the penalty is linear at the mode, for a solver that has a certificate."""
        raise NotImplementedError

    def certify(self, penalties: Penalties, u: Array) -> Solution:
        """The objective and optimality at ``u``. The solver stays where it was."""
        raise NotImplementedError

    def kinked(self, penalties: Penalties) -> Array:
        """Which columns have a kink at zero."""
        raise NotImplementedError

    def start_at(self, u: Array) -> None:  # noqa: B027
        """A hint, which a solver may ignore."""

    def meet_budget(self, penalties: Penalties, budget: float) -> tuple[float, Solution] | None:
        """The constrained mode and its strength, for a solver that has a better way than searching strengths."""
        return None
