"""What ``working_set`` needs of a loss, wherever its data are held."""

import math
from abc import ABC, abstractmethod
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from bayesreg.guards.arguments import Array
from bayesreg.optimize.certificate import Terms

_HALVINGS = 0.5 ** np.arange(100)


class Evaluation(Protocol):
    """The loss at a point. Whatever else it holds is for the ``SmoothLoss`` that made it."""

    @property
    def loss(self) -> float: ...


Evaluated = TypeVar("Evaluated", bound=Evaluation)


class Policy(NamedTuple):
    """The settings that depend on what an evaluation costs. Margins are violations, as in ``certificate``."""

    whole_score_is_free: bool  # Then the working set is chosen anew at every step, and not only once it is solved.
    few_columns: int  # Choosing among so few costs more than using them all.
    entry_margin: float  # A zero this close to moving may join the working set,
    exit_margin: float  # and a member this close keeps its place.
    fewest_entering: int  # There is room for this many to join at once,
    growth: int  # or for this multiple of the columns in use,
    most_columns: float  # as long as the working set stays within this size.
    step_lengths: Array  # What the line search tries, from 1 down.
    rounding: float  # The relative error of the loss.


def summing_error(rows: int) -> float:
    """The relative error of a loss summed over a run of rows. Where rows repeat, their errors add and do not cancel."""
    return 1e-13 + 5e-17 * rows


def in_memory_policy(rows: int) -> Policy:
    """For a loss that is cheap enough to evaluate many times on one working set."""
    return Policy(
        whole_score_is_free=False,
        few_columns=32,
        entry_margin=0.1,
        exit_margin=0.2,
        fewest_entering=16,
        growth=1,
        most_columns=math.inf,
        step_lengths=_HALVINGS,
        rounding=summing_error(rows),
    )


class SmoothLoss(ABC, Generic[Evaluated]):
    """A twice differentiable function of u. Its *score* is its negative gradient."""

    norms: Array  # Of the columns: the scale of each coefficient's score.
    quadratic: bool
    slowest_rate = 0.5  # At which a step that works cuts the violation.
    policy: Policy
    working_set: Array  # Sorted places in u.

    def restrict(self, working_set: Array) -> None:
        """Earlier evaluations stay valid."""
        self.working_set = working_set

    @abstractmethod
    def at(self, u: Array) -> Evaluated:
        """At any point, from which no step will be taken."""

    @abstractmethod
    def at_working_set(self, u: Array) -> Evaluated:
        """With ``u`` on the working set and zeros elsewhere."""

    @abstractmethod
    def residual_norm(self, point: Evaluated) -> float:
        """Times ``norms``, the size that each score could have here."""

    @abstractmethod
    def score(self, point: Evaluated) -> Array:
        """Of all columns."""

    def working_score(self, point: Evaluated) -> Array:
        return self.score(point)[self.working_set]

    @abstractmethod
    def step_accuracy(self, violation: float, tolerance: float) -> float:
        """The violation to leave in a Newton target, on the way from ``violation`` to ``tolerance``."""

    @abstractmethod
    def newton_target(
        self, point: Evaluated, u: Array, score: Array, ridge: Array, terms: Terms, accuracy: float
    ) -> Array:
        """The u + d that minimises d' (H + diag(ridge)) d / 2 - score' d + penalty(u + d), with H the Hessian.

        All are on the working set, and ``score`` includes the ridge's.
        """

    def forget_hessian(self) -> None:  # noqa: B027
        """For a loss that reuses its Hessian: convergence has slowed."""

    def update_hessian(self, step: Array, gradient_change: Array) -> None:  # noqa: B027
        """For a loss that reuses its Hessian: what the last step showed of it."""

    @abstractmethod
    def is_unique(self, factor: Array, u: Array, loose: Array) -> bool:
        """False when the loss is flat from the mode ``u`` along some direction of the ``loose`` columns."""
