"""What every solver of the mode offers."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from bayesreg.arguments import Array
from bayesreg.data.likelihood import Likelihood

TIGHT = 1e-9  # A single mode goes well past the certificate: the last Newton step is nearly free.


class Solution(NamedTuple):
    u: Array
    objective: float
    optimality: float
    score: Array  # The loss's negative gradient, less the ridge's.
    local: bool = False  # Whether a better mode may lie elsewhere.


class Solver(ABC):
    """Minimises loss(u) + penalty(u) + sum ridge * u^2 / 2. It remembers its last answer, and starts from there."""

    def __init__(self, likelihood: Likelihood, factor: Array, ridge: Array) -> None:
        self.likelihood, self.factor, self.ridge = likelihood, factor, ridge

    @abstractmethod
    def solve(self, penalty: Any, tolerance: float = TIGHT) -> Solution: ...

    @abstractmethod
    def is_unique(self, penalty: Any, solution: Solution) -> bool:
        """False when other coefficients are known to reach the same objective."""

    def start_at(self, u: Array) -> None:  # noqa: B027
        """A hint, which a solver may ignore."""

    def meet_budget(self, penalty: Any, budget: float) -> tuple[float, Solution] | None:
        """The constrained mode and its strength, for a solver that has a better way than searching strengths."""
        return None
