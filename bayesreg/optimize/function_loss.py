"""A loss that is known only by its value and gradient, as a user's own log density is.

The Hessian of the working set comes from differences of the gradient, so nothing needs second derivatives, and memory
grows with the columns in use. Where it is not positive definite, its eigenvalues are replaced by their sizes.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from bayesreg.guards.arguments import Array
from bayesreg.optimize.certificate import Terms
from bayesreg.optimize.cg_step import ImplicitHessian
from bayesreg.optimize.gram_step import correct_hessian
from bayesreg.optimize.loss import SmoothLoss, in_memory_policy
from bayesreg.optimize.structured_step import target_by_columns, target_by_gram

_CENTRAL_COLUMNS = 60  # Up to so many get central differences, which cost twice as much and are far more exact.
_DENSE_COLUMNS = 500  # More are stored sparsely, if most of their pairs never meet, as a hierarchy's groups do not.
_CENTRAL_STEP, _FORWARD_STEP = 1e-3, 1e-4  # In sds given all the other variables.


class Value(NamedTuple):
    loss: float
    score: Array
    u: Array


class FunctionLoss(SmoothLoss[Value]):
    """``function`` gives the loss and its gradient. ``norms`` are guesses, until the root of each curvature replaces
    them. With a loss that is a negative log likelihood, the residuals' norm is about the root of their number."""

    quadratic, slowest_rate = False, 0.98

    def __init__(self, function: Callable[[Array], Any], norms: Array, observations: int) -> None:
        self.function, self.norms, self.observations = function, norms, observations
        self.sds = np.full(norms.size, np.nan)  # Each variable's, given the others, when it was last measured,
        self.first_sds = self.sds.copy()  # and when it was first.
        self.policy = in_memory_policy(observations)

    def restrict(self, working_set: Array) -> None:
        super().restrict(working_set)
        self._hessian: Any = None

    def at(self, u: Array) -> Value:
        loss, gradient = self.function(u)
        return Value(float(loss) if np.isfinite(loss) and np.isfinite(gradient).all() else math.inf, -gradient, u)

    def at_working_set(self, u: Array) -> Value:
        whole = np.zeros(self.norms.size)
        whole[self.working_set] = u
        return self.at(whole)

    def residual_norm(self, point: Value) -> float:
        return math.sqrt(max(self.observations, 1))

    def score(self, point: Value) -> Array:
        return point.score

    def step_accuracy(self, violation: float, tolerance: float) -> float:
        return min(max(0.3 * tolerance, min(0.01, violation) * violation), 0.1)

    def hessian(self, point: Value, columns: Array) -> Any:
        """As measured, dense or sparse. It sets those columns' ``norms``."""
        rows, values = [], []
        for j in columns:
            column = self._column(point, j, columns.size <= _CENTRAL_COLUMNS)[columns]
            rows.append(np.flatnonzero(column).astype(np.int32))
            values.append(column[rows[-1]])
        starts = np.cumsum([0, *map(len, rows)])
        parts = np.concatenate([np.zeros(0), *values]), np.concatenate([np.zeros(0, np.int32), *rows]), starts
        hessian = sparse.csc_array(parts, shape=(columns.size, columns.size))
        hessian = hessian if columns.size > _DENSE_COLUMNS and hessian.nnz < columns.size**2 / 10 else hessian.toarray()
        self.norms[columns] = np.where(np.isnan(self.sds[columns]), self.norms[columns], 1 / self.sds[columns])
        return (hessian + hessian.T) / 2

    def _column(self, point: Value, j: int, central: bool) -> Array:
        """The step is found by trial, as a variable's units are unknown."""
        share, u = _CENTRAL_STEP if central else _FORWARD_STEP, point.u.copy()
        step, column = 1e-6 * max(abs(u[j]), 1) if np.isnan(self.sds[j]) else share * self.sds[j], 0 * point.score
        for _ in range(8):
            u[j] = point.u[j] + max(step, 1e-12 * abs(point.u[j]))
            ahead, step = self.at(u), u[j] - point.u[j]
            u[j] = point.u[j] - step
            ends = [ahead, self.at(u) if central or ahead.loss == math.inf else point]
            ends = [point if end.loss == math.inf else end for end in ends]
            if ends[0] is ends[1]:
                step /= 100
                continue
            column = (ends[1].score - ends[0].score) / (step * (1 + (point is not ends[0] and point is not ends[1])))
            if column[j] == 0:
                if step > 1e-2 * max(abs(point.u[j]), 1):
                    break
                step *= 1e3
                continue
            self.sds[j] = abs(column[j]) ** -0.5
            self.first_sds[j] = np.fmin(self.first_sds[j], self.sds[j])
            wanted = min(share * self.sds[j], 1e3 * step, 1e-2 * max(abs(point.u[j]), 1e3 * self.first_sds[j] * share))
            if wanted / 30 < step < 30 * wanted:
                break
            step = wanted
        return column

    def newton_target(self, point: Value, u: Array, score: Array, ridge: Array, terms: Terms, accuracy: float) -> Array:
        if self._hessian is None:
            hessian = self.hessian(point, self.working_set)
            self._hessian = _positive_definite(hessian, ridge, score)
            terms.norms[:] = self.norms[self.working_set]
        if not sparse.issparse(self._hessian):
            return target_by_gram(self._hessian, score, u, terms, accuracy)
        quadratic = ImplicitHessian.of_matrix(self._hessian, np.arange(u.size), 0 * ridge)
        return target_by_columns(quadratic, score, u, terms, accuracy)

    def forget_hessian(self) -> None:
        self._hessian = None

    def update_hessian(self, step: Array, gradient_change: Array) -> None:
        if isinstance(self._hessian, np.ndarray):
            correct_hessian(self._hessian, step, gradient_change, np.empty(step.size))

    def is_unique(self, factor: Array, u: Array, loose: Array) -> bool:
        """It cannot tell."""
        return True


def _positive_definite(hessian: Any, ridge: Array, score: Array) -> Any:
    """With the ridge, and scaled to a unit diagonal meanwhile, so that no variable's units matter."""
    diagonal = np.abs(hessian.diagonal() + ridge)
    scale = np.sqrt(np.where(diagonal > 0, diagonal, np.maximum(score**2, 1e-100)))
    if sparse.issparse(hessian):
        from scipy.sparse.linalg import eigsh

        hessian, inverse = hessian + sparse.diags_array(ridge), sparse.diags_array(1 / scale)
        shifted = inverse @ hessian @ inverse + sparse.eye_array(scale.size)
        least = (
            eigsh(shifted, 1, which="SA", tol=1e-3, v0=np.cos(np.arange(scale.size)), return_eigenvectors=False)[0] - 1
        )
        return hessian + sparse.diags_array(scale**2 * (1e-10 - 1.5 * min(least, 0)))
    unit = (hessian + np.diag(ridge)) / scale / scale[:, None]
    if lapack.dpotrf(unit)[1]:
        values, vectors = np.linalg.eigh(unit)
        unit = (vectors * np.maximum(np.abs(values), 1e-9)) @ vectors.T
    return np.ascontiguousarray(unit * scale * scale[:, None])
