"""Minimise a quadratic plus the penalty without forming its matrix Z' diag(curvature) Z + diag(ridge).

As in ``gram_step``, sweeps alternate with Newton steps on the nonzero coefficients; here the Newton system is solved
by conjugate gradients. ``residual`` is the quadratic's working residual, and moves with u.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from bayesreg.arguments import Array
from bayesreg.compiled import kernel
from bayesreg.matrices.base import Columns, Design
from bayesreg.optimize.certificate import Terms, assess, smooth_part

_ROUNDS = 50
_SWEEPS = 5
_CG_STEPS = 100


@kernel
def _sweeps(
    columns: Columns, curvature: Array, diagonal: Array, ridge: Array, residual: Array, u: Array, terms: Terms,
    tolerance: float,
) -> bool:  # fmt: skip
    for _ in range(_SWEEPS):
        worst = 0.0
        for j in range(u.size):
            score = columns.column_dot(j, residual) - ridge[j] * u[j]
            violation = terms.violation(j, u[j], score)
            if violation > 0.0 and diagonal[j] > 0.0:
                worst = max(worst, violation)
                new = terms.best(j, diagonal[j], score + diagonal[j] * u[j])
                columns.add_column(j, u[j] - new, curvature, residual)
                u[j] = new
        if worst <= tolerance:
            return True
    return False


def minimise_with_columns(
    design: Design, curvature: Array, ridge: Array, residual: Array, u: Array, terms: Terms, tolerance: float
) -> Array:
    residual, u = residual.copy(), u.copy()
    diagonal = design.squares(curvature) + ridge
    for _ in range(_ROUNDS):
        if _sweeps(design.columns, curvature, diagonal, ridge, residual, u, terms, tolerance):
            break
        support = np.flatnonzero(u)
        part = terms._replace(factor=terms.factor[support], norms=terms.norms[support])
        u[support] = _newton_step(
            design.take(support), curvature, diagonal[support], ridge[support], residual, u[support], part
        )
    return u


def _newton_step(
    design: Design, curvature: Array, diagonal: Array, ridge: Array, residual: Array, u: Array, terms: Terms
) -> Array:
    """Coefficients that would cross their kink stop at it, all at once; the step is halved until that pays."""
    slope, bend, scratch = np.empty((3, u.size))
    smooth_part(terms, u, slope, bend)
    bend = np.maximum(bend, 0) + ridge + 1e-10 * diagonal
    score = design.scores(residual) - ridge * u
    step = _conjugate_gradients(
        lambda v: design.scores(curvature * design.product(v)) + bend * v,
        _preconditioner(design, curvature, diagonal, bend),
        score - slope,
    )
    kinked = (terms.factor > 0) & (terms.penalty.kink() > 0)
    before = assess(terms, u, score, scratch)[1]
    for length in 0.5 ** np.arange(30):
        trial = u + length * step
        trial[kinked & (trial * u < 0)] = 0.0
        change = trial - u
        moved = design.product(change)
        smooth = 0.5 * (curvature @ moved**2 + ridge @ change**2) - score @ change
        if smooth + assess(terms, trial, score, scratch)[1] <= before * (1 + 1e-13):
            residual -= curvature * moved
            return trial
    return u


def _preconditioner(design: Design, curvature: Array, diagonal: Array, bend: Array) -> Callable[[Array], Array]:
    rows, width = design.shape
    if design.entries < rows * width / 4 or rows > width:
        return lambda v: v / (diagonal + bend)
    # Wide and dense: Woodbury's identity gives the inverse from a matrix of rows by rows.
    weighted, inverse = design.transposed() * np.sqrt(curvature), 1 / (bend + 1e-8 * diagonal)
    factor = cho_factor(np.eye(rows) + weighted.T @ (inverse[:, None] * weighted), check_finite=False)
    return lambda v: inverse * (v - weighted @ cho_solve(factor, (inverse * v) @ weighted, check_finite=False))


def _conjugate_gradients(apply: Callable[[Array], Array], precondition: Callable[[Array], Array], rest: Array) -> Array:
    """Reduce the residual a hundredfold: the signs may still change, so more would be wasted."""
    solution, direction = np.zeros(rest.size), precondition(rest)
    size = first = rest @ direction
    for _ in range(_CG_STEPS):
        if size <= 1e-4 * first:
            break
        pushed = apply(direction)
        length = size / (direction @ pushed)
        solution += length * direction
        rest = rest - length * pushed
        better = precondition(rest)
        size, previous = rest @ better, size
        direction = better + size / previous * direction
    return solution
