"""Minimise a quadratic plus the penalty, given the quadratic's matrix H.

Coordinate sweeps find the signs. When they have cost as much as a factorisation without finishing, a Newton step
solves for the nonzero coefficients at once, which collinearity does not slow down. ``score`` is the quadratic's
negative gradient at u, and moves with it.
"""

import math

import numpy as np

from bayesreg.compiled import Indices, Matrix, Vector, inner, kernel
from bayesreg.compiled.linalg import add_multiple, cholesky, dot, solve_lower, solve_upper
from bayesreg.guards.arguments import Array
from bayesreg.optimize.certificate import Terms

_ROUNDS = 100


def minimise_with_gram(hessian: Array, score: Array, u: Array, terms: Terms, tolerance: float) -> Array:
    hessian, u = np.ascontiguousarray(hessian), u.copy()
    _minimise(
        hessian, score.copy(), u, terms, tolerance, np.empty_like(hessian), np.empty((3, u.size)), np.arange(u.size)
    )
    return u


@kernel
def correct_hessian(hessian: Matrix, step: Vector, change: Vector, product: Vector) -> None:
    bfgs_update(hessian, step, change, product)


@inner
def bfgs_update(hessian: Array, step: Array, change: Array, product: Array) -> None:
    """H += y y' / y's - H s s' H / s'H s, for a step s that changed the gradient by y."""
    size = step.size
    for j in range(size):
        product[j] = dot(hessian[j], step, size)
    predicted, observed = dot(product, step, size), dot(change, step, size)
    if 0.2 * predicted < observed < 5.0 * predicted:
        for j in range(size):
            add_multiple(change[j] / observed, change, hessian[j], size)
            add_multiple(-product[j] / predicted, product, hessian[j], size)


@kernel
def _minimise(
    hessian: Matrix, score: Vector, u: Vector, terms: Terms, tolerance: float, lower: Matrix, work: Matrix,
    support: Indices,
) -> None:  # fmt: skip
    minimise(hessian, score, u, terms, tolerance, lower, work, support)


@inner
def minimise(
    hessian: Array, score: Array, u: Array, terms: Terms, tolerance: float, lower: Array, work: Array, support: Array
) -> None:
    for _ in range(_ROUNDS):
        for _ in range(2 + u.size // 16):
            if _sweep(hessian, score, u, terms) <= tolerance:
                return
        size = _factorise_support(hessian, u, terms, lower, support)
        while size and _newton_step(hessian, score, u, terms, lower, support[:size], work):
            pass


@inner
def _sweep(hessian: Array, score: Array, u: Array, terms: Terms) -> float:
    """Returns the largest violation that it met."""
    worst = 0.0
    for j in range(u.size):
        violation, h = terms.violation(j, u[j], score[j]), hessian[j, j]
        if violation > 0.0 and h > 0.0:
            worst = max(worst, violation)
            new = terms.best(j, h, score[j] + h * u[j])
            add_multiple(u[j] - new, hessian[j], score, u.size)
            u[j] = new
    return worst


@inner
def _factorise_support(hessian: Array, u: Array, terms: Terms, lower: Array, support: Array) -> int:
    """List the nonzero coefficients, factorise their Hessian, and return their number.

    The ridge on the diagonal turns a singular direction into a very long step, which ends at the first zero.
    """
    size = 0
    for j in range(u.size):
        if u[j] != 0.0:
            support[size] = j
            size += 1
    ridge = 1e-13
    while ridge < 1.0:
        for a in range(size):
            j = support[a]
            for b in range(a):
                lower[a, b] = hessian[j, support[b]]
            lower[a, a] = hessian[j, j] * (1.0 + ridge) + max(terms.curvature(j, u[j]), 0.0)
        if cholesky(lower, size):
            return size
        ridge *= 100.0
    return 0


@inner
def _newton_step(
    hessian: Array, score: Array, u: Array, terms: Terms, lower: Array, support: Array, work: Array
) -> bool:
    """Step towards the minimum for the present signs. True if a coefficient reached its kink on the way."""
    step, product, trial = work[0], work[1], work[2][: u.size]
    for a, j in enumerate(support):
        step[a] = score[j] - terms.slope(j, u[j]) if u[j] != 0.0 else 0.0
    solve_lower(lower, step, support.size)
    solve_upper(lower, step, support.size)

    length, blocked, gain, curvature = 1.0, -1, 0.0, 0.0
    for j in range(u.size):
        product[j], trial[j] = 0.0, u[j]
    for a, j in enumerate(support):
        add_multiple(step[a], hessian[j], product, u.size)
        if terms.threshold(j) > 0.0 and u[j] * step[a] < 0.0 and -u[j] / step[a] < length:
            length, blocked = -u[j] / step[a], a
    for a, j in enumerate(support):
        gain += step[a] * score[j]
        curvature += step[a] * product[j]

    # At length t along the step d, the quadratic falls by t score'd - t^2 d'H d / 2.
    before = terms.total(u)
    for _ in range(20):  # The first try succeeds unless the penalty's curvature varies.
        for a, j in enumerate(support):
            trial[j] = 0.0 if a == blocked else u[j] + length * step[a]
        if terms.total(trial) - length * (gain - 0.5 * length * curvature) <= before + 1e-13 * (before + abs(gain)):
            add_multiple(-length, product, score, u.size)
            for j in support:
                u[j] = trial[j]
            if blocked >= 0:
                _drop_from_cholesky(lower, blocked, support.size, step)
            return blocked >= 0
        length, blocked = 0.5 * length, -1
    return False


@inner
def _drop_from_cholesky(lower: Array, dropped: int, size: int, column: Array) -> None:
    """Decouple one variable from a Cholesky factor; rotations fold its column into the later ones."""
    for a in range(dropped):
        lower[dropped, a] = 0.0
    for a in range(dropped + 1, size):
        column[a], lower[a, dropped] = lower[a, dropped], 0.0
    for a in range(dropped + 1, size):
        radius = math.sqrt(lower[a, a] ** 2 + column[a] ** 2)
        cosine, sine = lower[a, a] / radius, column[a] / radius
        lower[a, a] = radius
        for b in range(a + 1, size):
            lower[b, a], column[b] = cosine * lower[b, a] + sine * column[b], cosine * column[b] - sine * lower[b, a]
