"""Minimise a quadratic plus the penalty, when the quadratic's matrix is too large to factorise.

As in ``gram_step``, sweeps alternate with Newton steps on the nonzero coefficients; here the Newton system is solved
by conjugate gradients. The quadratic's score is left' residual - ridge * u, and ``residual`` moves with u.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from bayesreg.compiled import Vector, kernel
from bayesreg.guards.arguments import Array
from bayesreg.matrices.base import Columns, Design
from bayesreg.matrices.coupling import Coupling
from bayesreg.matrices.sparse import SparseDesign
from bayesreg.optimize.certificate import Terms, assess, smooth_part
from bayesreg.problem.likelihood import Likelihood, LossAt

_ROUNDS = 50
_SWEEPS = 5
_CG_STEPS = 100
_CG_REDUCTION = 1e-2  # The signs may still change, so more would be wasted.


class ImplicitHessian(NamedTuple):
    """The matrix left' diag(weights) right + diag(ridge), less any ``coupling``. It is never formed."""

    left: Design
    weights: Array
    right: Design
    ridge: Array
    diagonal: Array
    coupling: Coupling | None = None

    @classmethod
    def at(cls, rows: Likelihood, point: LossAt, ridge: Array) -> "ImplicitHessian":
        """The loss's Hessian. Its residual is that of the rows."""
        design, coupling = rows.design, rows.coupling(point.eta)
        curvature = rows.floored(point.curvature if coupling is None else coupling.uncoupled)
        return cls(design, curvature, design, ridge, design.squares(curvature) + ridge, coupling)

    def bend(self, moved: Array) -> Array:
        """What a move of right @ u takes from the residual."""
        return self.weights * moved - (0 if self.coupling is None else self.coupling.product(moved))

    @classmethod
    def of_matrix(cls, hessian: Any, columns: Array, ridge: Array) -> "ImplicitHessian":
        """These columns and rows of a sparse H, as I' H. Its residual is the score of all H's columns."""
        hessian, ones = sparse.csc_array(hessian), np.ones(hessian.shape[0])
        hessian.sort_indices()
        left, right = (
            SparseDesign.build(matrix, columns, shift=0 * ones, sd=ones, intercept=False)
            for matrix in (sparse.eye_array(ones.size, format="csc"), hessian)
        )
        return cls(left, ones, right, ridge, hessian.diagonal()[columns] + ridge)

    def take(self, columns: Array) -> "ImplicitHessian":
        left = self.left.take(columns)
        right = left if self.right is self.left else self.right.take(columns)
        return ImplicitHessian(left, self.weights, right, self.ridge[columns], self.diagonal[columns], self.coupling)


def minimise_with_cg(quadratic: ImplicitHessian, residual: Array, u: Array, terms: Terms, tolerance: float) -> Array:
    (left, weights, right, ridge, diagonal, coupling), residual, u = quadratic, residual.copy(), u.copy()
    for _ in range(_ROUNDS):
        start = u.copy()
        if _sweeps(left.columns, weights, right.columns, ridge, diagonal, residual, u, terms, tolerance):
            break
        if coupling is not None:  # Without it the curvature is greater, so the sweeps' steps were short but downhill.
            residual += coupling.product(right.product(u - start))
        support = np.flatnonzero(u)
        u[support] = _newton_step(quadratic.take(support), residual, u[support], terms.take(support))
    return u


@kernel
def _sweeps(
    left: Columns, weights: Vector, right: Columns, ridge: Vector, diagonal: Vector, residual: Vector, u: Vector,
    terms: Terms, tolerance: float,
) -> bool:  # fmt: skip
    for _ in range(_SWEEPS):
        worst = 0.0
        for j in range(u.size):
            score = left.column_dot(j, residual) - ridge[j] * u[j]
            violation = terms.violation(j, u[j], score)
            if violation > 0.0 and diagonal[j] > 0.0:
                worst = max(worst, violation)
                new = terms.best(j, diagonal[j], score + diagonal[j] * u[j])
                right.add_column(j, u[j] - new, weights, residual)
                u[j] = new
        if worst <= tolerance:
            return True
    return False


def _newton_step(quadratic: ImplicitHessian, residual: Array, u: Array, terms: Terms) -> Array:
    """Coefficients that would cross their kink stop at it, all at once; the step is halved until that pays."""
    left, _, right, ridge, diagonal, _ = quadratic
    slope, curvature, scratch = np.empty((3, u.size))
    smooth_part(terms, u, slope, curvature)
    score = left.scores(residual) - ridge * u
    step = _solve(quadratic, np.maximum(curvature, 0) + ridge + 1e-10 * diagonal, score - slope)
    kinked, before = terms.kinked(), assess(terms, u, score, scratch)[1]
    for length in 0.5 ** np.arange(40):
        trial = u + length * step
        trial[kinked & (trial * u < 0)] = 0.0
        change = trial - u
        bent = quadratic.bend(moved := right.product(change))
        # The quadratic changes by d' H d / 2 - score' d.
        second_order = (moved if left is right else left.product(change)) @ bent + ridge @ change**2
        if 0.5 * second_order - score @ change + assess(terms, trial, score, scratch)[1] <= before * (1 + 1e-13):
            residual -= bent
            return trial
    return u


def _solve(quadratic: ImplicitHessian, added: Array, score: Array) -> Array:
    """Roughly the Newton step, with ``added`` on the diagonal in place of the ridge.

    Scaling by the diagonal preconditions the system, and frees the stopping rule of the columns' units.
    """
    from scipy.sparse.linalg import LinearOperator, cg

    left, weights, right, _, diagonal, _ = quadratic
    (rows, width), scale = left.shape, 1 / np.sqrt(diagonal + added)

    def scaled(product: Callable[[Array], Array], by: Array) -> Any:
        return LinearOperator((width, width), lambda v: by * product(by * v), dtype=float)

    system = scaled(lambda v: left.scores(quadratic.bend(right.product(v))) + added * v, scale)
    wide_and_dense = left is right and rows <= width and left.entries >= rows * width / 4
    inverse = scaled(_woodbury(left, weights, added + 1e-8 * diagonal), 1 / scale) if wide_and_dense else None
    return scale * cg(system, scale * score, rtol=_CG_REDUCTION, maxiter=_CG_STEPS, M=inverse)[0]


def _woodbury(design: Design, weights: Array, added: Array) -> Callable[[Array], Array]:
    """(A A' + D)^-1 = D^-1 - D^-1 A (I + A' D^-1 A)^-1 A' D^-1, with A = Z' diag(weights)^1/2 and D = diag(added)."""
    weighted, inverse = design.transposed() * np.sqrt(weights), 1 / added
    cholesky_factor = cho_factor(np.eye(weights.size) + weighted.T @ (inverse[:, None] * weighted), check_finite=False)
    return lambda v: inverse * (v - weighted @ cho_solve(cholesky_factor, (inverse * v) @ weighted, check_finite=False))
