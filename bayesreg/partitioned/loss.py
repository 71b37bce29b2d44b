"""The loss as the optimiser sees it, where each look at it is a pass."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.guards.arguments import Array
from bayesreg.matrices.sparse import SparseDesign
from bayesreg.optimize.certificate import Terms
from bayesreg.optimize.cg_step import ImplicitHessian
from bayesreg.optimize.loss import Policy, summing_error
from bayesreg.optimize.row_losses import LossOverRows, smooth_loss
from bayesreg.optimize.structured_step import target_by_columns, target_by_gram
from bayesreg.partitioned.likelihood import PartitionedLikelihood
from bayesreg.problem.likelihood import Likelihood

_DENSE_COLUMNS = 500  # Beyond this, sparse partitions get a sparse Hessian.
_MOST_DENSE_COLUMNS = 5000  # 200 MB a partition.


_FAST_CUTS = 0.5 ** np.append([0, 1, 3], np.arange(6, 74, 4))  # For when each try is a pass.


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


smooth_loss.register(PartitionedLikelihood, PartitionedLoss)
