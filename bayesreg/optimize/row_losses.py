"""A likelihood as a ``SmoothLoss``, with its rows in memory or in partitions.

With r and c the rows' residuals and curvatures, the score is Z' r and the Hessian is Z' diag(c) Z, less any
coupling of the rows.
"""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.arguments import Array
from bayesreg.core.capabilities import Capability
from bayesreg.matrices.sparse import SparseDesign
from bayesreg.optimize.certificate import Terms
from bayesreg.optimize.cg_step import ImplicitHessian
from bayesreg.optimize.gram_step import correct_hessian
from bayesreg.optimize.loss import Policy, SmoothLoss, in_memory_policy, summing_error
from bayesreg.optimize.rank import is_unique
from bayesreg.optimize.structured_step import target_by_columns, target_by_gram
from bayesreg.problem.likelihood import Likelihood, LossAt
from bayesreg.problem.partitioned import PartitionedLikelihood

_GRAM_COLUMNS = 400  # In memory, beyond this a Gram matrix pays only for tall, dense columns.
_DENSE_COLUMNS = 500  # Beyond this, sparse partitions get a sparse Hessian.
_MOST_DENSE_COLUMNS = 5000  # 200 MB a partition.
_FAST_CUTS = 0.5 ** np.append([0, 1, 3], np.arange(6, 74, 4))  # For when each try is a pass.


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


def smooth_loss(likelihood: Likelihood | PartitionedLikelihood) -> LossOverRows:
    return PartitionedLoss(likelihood) if isinstance(likelihood, PartitionedLikelihood) else InMemoryLoss(likelihood)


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


class Sums(NamedTuple):
    loss: float
    residual_squares: float
    score: Array
    hessian: Any
    columns: Any = 0  # Those of the Hessian, filled in once the partitions are added up.


class PartitionedLoss(LossOverRows):
    """One pass gives the loss, the whole score and the working set's Hessian.

    So it judges the last step, certifies the point and sets up the next step, which is solved without the rows.
    """

    in_memory = False

    def __init__(self, likelihood: PartitionedLikelihood) -> None:
        super().__init__(likelihood)
        self.policy = Policy(  # Generous, as a column that is left out waits a whole pass.
            whole_score_is_free=True,
            few_columns=200,
            entry_margin=0.3,
            exit_margin=0.0,
            fewest_entering=200,
            growth=2,
            most_columns=math.inf if likelihood.data.summary.sparse else _MOST_DENSE_COLUMNS,
            step_lengths=_FAST_CUTS,
            rounding=summing_error(max(likelihood.data.partitions.heights)),
        )

    def total(self, function: Callable[[Likelihood], Any]) -> Any:
        return self.likelihood.total(function)

    def at(self, u: Array) -> Sums:
        return self.total(partial(_sums, u, np.arange(0)))

    def at_working_set(self, u: Array) -> Sums:
        columns, whole = self.working_set, np.zeros(self.norms.size)
        if columns.size > self.policy.most_columns:
            raise ValueError(
                f"the fit needs {columns.size} columns at once, but a dense Dask X allows {_MOST_DENSE_COLUMNS}; "
                "use a stronger L1 prior, fewer columns or sparse chunks"
            )
        whole[columns] = u
        return self.total(partial(_sums, whole, columns))._replace(columns=columns)

    def residual_norm(self, point: Sums) -> float:
        return math.sqrt(point.residual_squares)

    def score(self, point: Sums) -> Array:
        return point.score

    def step_accuracy(self, violation: float, tolerance: float) -> float:
        return max(0.3 * tolerance, 1e-3 * min(violation, 1.0) ** 2)

    def newton_target(self, point: Sums, u: Array, score: Array, ridge: Array, terms: Terms, accuracy: float) -> Array:
        """Columns that have joined since the last pass stay at zero. The pass at the target brings their Hessian."""
        _, moving, places = np.intersect1d(self.working_set, point.columns, assume_unique=True, return_indices=True)
        target, terms = u.copy(), terms.take(moving)
        if sparse.issparse(point.hessian):
            quadratic = ImplicitHessian.of_matrix(point.hessian, places, ridge[moving])
            target[moving] = target_by_columns(quadratic, point.score[point.columns], u[moving], terms, accuracy)
        elif moving.size:
            hessian = point.hessian[np.ix_(places, places)]
            hessian.flat[:: moving.size + 1] += ridge[moving]
            target[moving] = target_by_gram(hessian, score[moving], u[moving], terms, accuracy)
        return target


def _sums(u: Array, columns: Array, rows: Likelihood) -> Sums:
    point, part = rows.at(u), rows.design if columns.size == u.size else rows.design.take(columns)
    curvature = rows.floored(point.curvature)
    with np.errstate(over="ignore", invalid="ignore"):  # A step that overflows is rejected for its loss.
        if isinstance(part, SparseDesign) and columns.size > _DENSE_COLUMNS:
            matrix = part.to_scipy()
            hessian = matrix.T @ matrix.multiply(curvature[:, None])
        else:
            hessian = part.gram(curvature)
        return Sums(point.loss, rows.residual_norm(point) ** 2, rows.design.scores(point.residual), hessian)
