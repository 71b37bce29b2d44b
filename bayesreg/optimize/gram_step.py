"""Minimise a quadratic plus the penalty, given the quadratic's matrix H.

Coordinate sweeps find the signs. When they have cost as much as a factorisation without finishing, a Newton step
solves for the nonzero coefficients at once, which collinearity does not slow down. ``score`` is the quadratic's
negative gradient at u, and moves with it.
"""

import math

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import inner, kernel
from bayesreg.compiled.linalg import add_multiple, cholesky, dot, solve_lower, solve_upper
from bayesreg.optimize.certificate import Terms

_ROUNDS = 100


def minimise_with_gram(hessian: Array, score: Array, u: Array, terms: Terms, tolerance: float) -> Array:
    u = u.copy()
    _minimise(
        hessian, score.copy(), u, terms, tolerance, np.empty_like(hessian), np.empty((3, u.size)), np.arange(u.size)
    )
    return u


@kernel
def correct_hessian(hessian: Array, step: Array, change: Array, pushed: Array) -> None:
    """The BFGS update: make hessian @ step equal the ``change`` that the step made to the gradient."""
    size = step.size
    for j in range(size):
        pushed[j] = dot(hessian[j], step, size)
    predicted, observed = dot(pushed, step, size), dot(change, step, size)
    if 0.2 * predicted < observed < 5.0 * predicted:
        for j in range(size):
            add_multiple(change[j] / observed, change, hessian[j], size)
            add_multiple(-pushed[j] / predicted, pushed, hessian[j], size)


@kernel
def _minimise(
    hessian: Array, score: Array, u: Array, terms: Terms, tolerance: float, factor: Array, work: Array, support: Array
) -> None:
    for _ in range(_ROUNDS):
        for _ in range(2 + u.size // 16):
            if _sweep(hessian, score, u, terms) <= tolerance:
                return
        size = _factor_support(hessian, u, terms, factor, support)
        while size and _newton_step(hessian, score, u, terms, factor, support[:size], work):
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
def _factor_support(hessian: Array, u: Array, terms: Terms, factor: Array, support: Array) -> int:
    """List the nonzero coefficients, factor their Hessian, and return their number.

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
                factor[a, b] = hessian[j, support[b]]
            bend = terms.factor[j] * max(terms.penalty.curvature(u[j]), 0.0) if terms.factor[j] > 0.0 else 0.0
            factor[a, a] = hessian[j, j] * (1.0 + ridge) + bend
        if cholesky(factor, size):
            return size
        ridge *= 100.0
    return 0


@inner
def _newton_step(
    hessian: Array, score: Array, u: Array, terms: Terms, factor: Array, support: Array, work: Array
) -> bool:
    """Step towards the minimum for the present signs. True if a coefficient reached its kink on the way."""
    step, pushed, trial = work[0], work[1], work[2]
    for a, j in enumerate(support):
        slope = terms.factor[j] * terms.penalty.slope(u[j]) if terms.factor[j] > 0.0 else 0.0
        step[a] = score[j] - slope if u[j] != 0.0 else 0.0
    solve_lower(factor, step, support.size)
    solve_upper(factor, step, support.size)

    length, blocked, gain, bend = 1.0, -1, 0.0, 0.0
    for j in range(u.size):
        pushed[j], trial[j] = 0.0, u[j]
    for a, j in enumerate(support):
        add_multiple(step[a], hessian[j], pushed, u.size)
        if terms.threshold(j) > 0.0 and u[j] * step[a] < 0.0 and -u[j] / step[a] < length:
            length, blocked = -u[j] / step[a], a
    for a, j in enumerate(support):
        gain += step[a] * score[j]
        bend += step[a] * pushed[j]

    before = terms.total(u)
    for _ in range(20):  # The first try succeeds unless the penalty's curvature varies.
        for a, j in enumerate(support):
            trial[j] = 0.0 if a == blocked else u[j] + length * step[a]
        if terms.total(trial) - length * (gain - 0.5 * length * bend) <= before + 1e-13 * (before + abs(gain)):
            add_multiple(-length, pushed, score, u.size)
            for j in support:
                u[j] = trial[j]
            if blocked >= 0:
                _drop_from_factor(factor, blocked, support.size, step)
            return blocked >= 0
        length, blocked = 0.5 * length, -1
    return False


@inner
def _drop_from_factor(factor: Array, dropped: int, size: int, column: Array) -> None:
    """Decouple one variable from a Cholesky factor; rotations fold its column into the later ones."""
    for a in range(dropped):
        factor[dropped, a] = 0.0
    for a in range(dropped + 1, size):
        column[a], factor[a, dropped] = factor[a, dropped], 0.0
    for a in range(dropped + 1, size):
        radius = math.sqrt(factor[a, a] ** 2 + column[a] ** 2)
        cosine, sine = factor[a, a] / radius, column[a] / radius
        factor[a, a] = radius
        for b in range(a + 1, size):
            factor[b, a], column[b] = cosine * factor[b, a] + sine * column[b], cosine * column[b] - sine * factor[b, a]
