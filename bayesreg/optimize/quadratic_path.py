"""A whole path of a small quadratic loss in one compiled loop. Step by step, Python would take most of the time."""

import math
from dataclasses import replace

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import Given, Indices, Matrix, Vector, kernel
from bayesreg.compiled.linalg import copy, fill
from bayesreg.matrices.base import Columns
from bayesreg.optimize.certificate import CONVERGED, Terms
from bayesreg.optimize.gram_step import minimise
from bayesreg.problem.likelihood import Likelihood

_MOST_COLUMNS, _MOST_ENTRIES = 400, 200_000
_TRIES = 3


def is_small_quadratic(likelihood: Likelihood) -> bool:
    if not isinstance(likelihood, Likelihood) or not likelihood.quadratic:
        return False
    rows, width = likelihood.shape
    return width <= min(_MOST_COLUMNS, max(2 * rows, 32)) and rows * width <= _MOST_ENTRIES


def trace_quadratic(
    likelihood: Likelihood, ridge: Array, terms: Terms, moving: slice, strengths: Array, start: Array
) -> tuple[Array, Array]:
    """The modes and their optimality. A strength multiplies the factors of the ``moving`` columns in ``terms``."""
    size, weights = start.size, np.array(likelihood.weights)
    hessian = likelihood.gram() + np.diag(ridge)
    u, optimality = np.empty((strengths.size, size)), np.empty(strengths.size)
    _trace(
        likelihood.design.columns, likelihood.y - likelihood.offset, weights, float(likelihood.constant),
        np.ascontiguousarray(hessian), ridge, replace(terms, factor=np.array(terms.factor)), terms.factor,
        moving.start, moving.stop, strengths, start.copy(), u, optimality, np.empty(weights.size), np.empty(size),
        np.empty((size, size)), np.empty((3, size)), np.arange(size),
    )  # fmt: skip
    return u, optimality


@kernel
def _trace(
    columns: Columns, y: Vector, weights: Vector, constant: float, hessian: Matrix, ridge: Given, terms: Terms,
    factor: Given, first: int, stop: int, strengths: Given, u: Vector, modes: Matrix, optimality: Vector,
    residual: Vector, score: Vector, lower: Matrix, work: Matrix, support: Indices,
) -> None:  # fmt: skip
    for k in range(strengths.size):
        for j in range(first, stop):
            terms.factor[j] = factor[j] * strengths[k]
        for attempt in range(_TRIES + 1):
            if attempt or not k:  # The score is taken afresh from the rows, so that rounding cannot pile up in it.
                fill(0.0, residual)
                columns.add_product(0, u, residual)
                squares = 2.0 * constant
                for i in range(y.size):
                    squares += weights[i] * (y[i] - residual[i]) ** 2
                    residual[i] = weights[i] * (y[i] - residual[i])
                terms.residual_norm = math.sqrt(squares)
                columns.scores(0, residual, score)
                for j in range(u.size):
                    score[j] -= ridge[j] * u[j]
            worst = 0.0
            for j in range(u.size):
                violation = terms.violation(j, u[j], score[j])
                if not violation <= worst:
                    worst = violation if violation > worst else math.inf
            optimality[k] = worst
            if worst <= CONVERGED or attempt == _TRIES:
                break
            minimise(hessian, score, u, terms, 0.3 * CONVERGED, lower, work, support)
        copy(u, modes[k])
