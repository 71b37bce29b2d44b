"""A likelihood as a ``SmoothLoss``. ``partitioned/loss.py`` has the one for rows on Dask.

With r and c the rows' residuals and curvatures, the score is Z' r and the Hessian is Z' diag(c) Z, less any
coupling of the rows.
"""

from abc import abstractmethod
from collections.abc import Callable
from functools import singledispatch
from typing import Any

import numpy as np

from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.optimize.certificate import Terms
from bayesreg.optimize.cg_step import ImplicitHessian
from bayesreg.optimize.gram_step import correct_hessian
from bayesreg.optimize.loss import SmoothLoss, in_memory_policy
from bayesreg.optimize.rank import is_unique
from bayesreg.optimize.structured_step import target_by_columns, target_by_gram
from bayesreg.problem.likelihood import Likelihood, LossAt

_GRAM_COLUMNS = 400  # In memory, beyond this a Gram matrix pays only for tall, dense columns.


class LossOverRows(SmoothLoss[Any]):
    in_memory: bool

    def __init__(self, likelihood: Any) -> None:
        self.likelihood, self.norms, self.quadratic = likelihood, np.sqrt(likelihood.squares), likelihood.quadratic
        if Capability.CONVEX_LOSS not in likelihood.family.offers:  # Its Hessian may be only a stand-in.
            self.slowest_rate = 0.98

    @abstractmethod
    def total(self, function: Callable[[Likelihood], Any]) -> Any:
        """One pass: ``function`` of each run of rows, added up."""

    def is_unique(self, factor: Array, u: Array, loose: Array) -> bool:
        return is_unique(self.likelihood, factor, u, loose)


@singledispatch
def smooth_loss(likelihood: Any) -> LossOverRows:
    return InMemoryLoss(likelihood)


class InMemoryLoss(LossOverRows):
    """Steps touch only the working set's columns, and reuse their Hessian."""

    in_memory = True

    def __init__(self, likelihood: Likelihood) -> None:
        super().__init__(likelihood)
        rows, width = likelihood.shape
        self.policy = in_memory_policy(rows)
        if self.quadratic and rows == width:  # A compressed design, whose whole Hessian is cheap and never changes.
            self.policy = self.policy._replace(few_columns=_GRAM_COLUMNS)

    def total(self, function: Callable[[Likelihood], Any]) -> Any:
        return function(self.likelihood)

    def restrict(self, working_set: Array) -> None:
        super().restrict(working_set)
        self._part = self.likelihood if working_set.size == self.norms.size else self.likelihood.take(working_set)
        self._hessian: Array | None = None  # With the ridge.

    def at(self, u: Array) -> LossAt:
        return self.likelihood.at(u)

    def at_working_set(self, u: Array) -> LossAt:
        return self._part.at(u)

    def residual_norm(self, point: LossAt) -> float:
        return self.likelihood.residual_norm(point)

    def score(self, point: LossAt) -> Array:
        return self.likelihood.design.scores(point.residual)

    def working_score(self, point: LossAt) -> Array:
        return self._part.design.scores(point.residual)

    def step_accuracy(self, violation: float, tolerance: float) -> float:
        return 0.3 * tolerance if self.quadratic else min(max(0.3 * tolerance, min(0.01, violation) * violation), 0.1)

    def newton_target(
        self, point: LossAt, u: Array, score: Array, ridge: Array, terms: Terms, accuracy: float
    ) -> Array:
        design = self._part.design
        rows, width = design.shape
        if self._hessian is None:
            # Steps with groups or bounds need the Gram matrix to allow for a coupling of the rows.
            by_columns = self.likelihood.family.row_by_row or not terms.is_structured()
            if by_columns and width > _GRAM_COLUMNS and (width > 2 * rows or design.entries < rows * width / 10):
                return target_by_columns(
                    ImplicitHessian.at(self._part, point, ridge), point.residual, u, terms, accuracy
                )
            self._hessian = np.ascontiguousarray(self._part.hessian(point))
            self._hessian.flat[:: width + 1] += ridge
        return target_by_gram(self._hessian, score, u, terms, accuracy)

    def forget_hessian(self) -> None:
        self._hessian = None

    def update_hessian(self, step: Array, gradient_change: Array) -> None:
        if self._hessian is not None:
            correct_hessian(self._hessian, step, gradient_change, np.empty(step.size))
