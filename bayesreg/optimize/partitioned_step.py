"""Minimise a quadratic plus the penalty, given the quadratic's matrix H in sparse form.

As in ``gram_step``, sweeps alternate with Newton steps on the nonzero coefficients, here by conjugate gradients.
"""

from typing import Any

import numpy as np
from scipy import sparse

from bayesreg.arguments import Array
from bayesreg.compiled import kernel
from bayesreg.optimize.certificate import Terms, assess, smooth_part

_ROUNDS = 100
_SWEEPS = 5
_CG_STEPS = 300


def minimise_with_sparse_gram(hessian: Any, score: Array, u: Array, terms: Terms, tolerance: float) -> Array:
    hessian, score, u = sparse.csr_array(hessian), score.copy(), u.copy()
    diagonal = hessian.diagonal()
    for _ in range(_ROUNDS):
        if _sweeps(hessian.indptr, hessian.indices, hessian.data, diagonal, score, u, terms, tolerance):
            break
        change = _newton_step(hessian, diagonal, score, u, terms)
        u, score = u + change, score - hessian @ change
    return u


@kernel
def _sweeps(
    starts: Array, places: Array, values: Array, diagonal: Array, score: Array, u: Array, terms: Terms, tolerance: float
) -> bool:
    for _ in range(_SWEEPS):
        worst = 0.0
        for j in range(u.size):
            violation = terms.violation(j, u[j], score[j])
            if violation > 0.0 and diagonal[j] > 0.0:
                worst = max(worst, violation)
                new = terms.best(j, diagonal[j], score[j] + diagonal[j] * u[j])
                for k in range(starts[j], starts[j + 1]):
                    score[places[k]] += (u[j] - new) * values[k]
                u[j] = new
        if worst <= tolerance:
            return True
    return False


def _newton_step(hessian: Any, diagonal: Array, score: Array, u: Array, terms: Terms) -> Array:
    """Coefficients that would cross their kink stop at it, all at once; the step is halved until that pays."""
    from scipy.sparse.linalg import cg

    slope, bend, scratch, step = np.zeros((4, u.size))
    smooth_part(terms, u, slope, bend)
    support = np.flatnonzero(u)
    bend = (np.maximum(bend, 0) + 1e-10 * diagonal)[support]
    system = hessian[support][:, support] + sparse.diags_array(bend)
    scaling = sparse.diags_array(1 / (diagonal[support] + bend))
    step[support] = cg(system, (score - slope)[support], rtol=1e-2, maxiter=_CG_STEPS, M=scaling)[0]
    kinked = (terms.factor > 0) & (terms.penalty.kink() > 0)
    before = assess(terms, u, score, scratch)[1]
    for length in 0.5 ** np.arange(40):
        change = np.where(kinked & ((u + length * step) * u < 0), -u, length * step)
        smooth = change @ (0.5 * (hessian @ change) - score)
        if smooth + assess(terms, u + change, score, scratch)[1] <= before * (1 + 1e-13):
            return change
    return np.zeros(u.size)
