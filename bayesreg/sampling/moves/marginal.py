"""A linear model with its coefficients integrated out, in the space of its rows.

response = F b + R u + sigma * noise, with u ~ N(0, V) and free coefficients b. Then response ~ N(F b, S) with
S = R V R' + sigma^2 I, a matrix of rows by rows however many columns there are (Bhattacharya et al. 2016).

Without noise R V R' may be singular, so each free coefficient can lend S a part of its own prior variance.
"""

import math

import numpy as np

from bayesreg.compiled import Cube, Matrix, Vector, inner
from bayesreg.compiled.linalg import (
    add_combination,
    add_multiple,
    add_weighted_products,
    cholesky,
    copy,
    dot,
    factor_precision,
    fill,
    log_diagonal,
    multiply,
    rescale,
    solve_lower,
    solve_upper,
)
from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.sampling.moves.base import Move
from bayesreg.sampling.moves.variances import LikelihoodOfVariances
from bayesreg.sampling.state import ChainState

_LEAST_PIVOT = 1e-13  # As a share of the largest variance in S. Below it, rounding could make a pivot negative.


class Marginal(LikelihoodOfVariances):
    penalised: Matrix  # R, rows by columns.
    free: Matrix  # F', with the response as a last row.
    lent: Vector  # The variance that each free coefficient lends,
    free_precision: Vector  # and the precision of the rest of it.
    noisy: float  # 1, or 0 when the response is F b + R u exactly.
    rest_count: float  # Observations that are not rows here, because weights are not 1.
    products: Cube  # R V R', for each penalised block.
    trial_products: Cube
    ones: Vector
    lower: Matrix  # L, with L L' = S.
    whitened: Matrix  # inverse(L) applied to each row of ``free``.
    free_lower: Matrix  # The Cholesky factor of the precision of b.
    work: Matrix  # Three rows.

    def widened(self, state: ChainState, widths: Vector) -> float:
        return _log_evidence(self, self.products, widths, state.parameters.log_sigma)

    def widen(self, state: ChainState, widths: Vector) -> None:
        for b in range(1, widths.size):
            for i in range(self.lower.shape[0] if widths[b] != 1.0 else 0):
                rescale(widths[b] ** 2, self.products[b - 1, i][: i + 1])

    def reshaped(self, state: ChainState, old: Vector) -> float:
        _form_products(self, state, self.trial_products)
        return _log_evidence(self, self.trial_products, self.ones, state.parameters.log_sigma)

    def reshape(self, state: ChainState) -> None:
        for b in range(self.products.shape[0]):
            for i in range(self.lower.shape[0]):
                copy(self.trial_products[b, i], self.products[b, i])

    def factorise(self, state: ChainState) -> None:
        """Fill ``lower``, ``whitened`` and ``free_lower``."""
        _fill_covariance(self, self.products, self.ones, state.parameters.log_sigma)
        factor_precision(self.lower, self.lower.shape[0])
        _whiten(self)


def marginal_of(
    state: ChainState, penalised: Array, free: Array, response: Array, lent: Array, noisy: bool, rest_count: float
) -> Marginal:
    rows, count, precision = response.size, len(free), state.blocks[0].factor
    products, trial = np.zeros((2, len(state.blocks) - 1, rows, rows))
    return Marginal(
        penalised,
        np.ascontiguousarray(np.vstack([free, response])),
        lent,
        precision / (1 - lent * precision),
        float(noisy),
        rest_count,
        products,
        trial,
        np.ones(len(state.blocks)),
        np.zeros((rows, rows)),
        np.empty((count + 1, rows)),
        np.empty((count, count)),
        np.empty((3, max(rows, count))),
    )


@inner
def _form_products(model: Marginal, state: ChainState, out: Cube) -> None:
    free = model.lent.size
    for b in range(out.shape[0]):
        block, products = state.blocks[b + 1], out[b]
        for i in range(products.shape[0]):
            fill(0.0, products[i])
        first = block.start - free
        add_weighted_products(model.penalised, state.variance[free:], first, first + block.u.size, products)


@inner
def _fill_covariance(model: Marginal, products: Cube, widths: Vector, log_sigma: float) -> None:
    noise = model.noisy * math.exp(2.0 * log_sigma)
    for i in range(model.lower.shape[0]):
        out, source = model.lower[i], products[0, i]
        for j in range(i + 1):
            out[j] = widths[1] ** 2 * source[j]
        for b in range(2, widths.size):
            add_multiple(widths[b] ** 2, products[b - 1, i], out, i + 1)
        for a in range(model.lent.size):
            add_multiple(model.lent[a] * model.free[a, i], model.free[a], out, i + 1)
        out[i] += noise


@inner
def _whiten(model: Marginal) -> float:
    """Given the factor of S, fill ``whitened`` and ``free_lower``; work[0] gets the whitened mean of b.

    Returns the log density of the response, with b integrated out, but for the determinant of S.
    """
    rows, count = model.lower.shape[0], model.lent.size
    for a in range(count + 1):
        copy(model.free[a], model.whitened[a])
        solve_lower(model.lower, model.whitened[a], rows)
    response, mean = model.whitened[count], model.work[0]
    for a in range(count):
        for b in range(a + 1):
            model.free_lower[a, b] = dot(model.whitened[a], model.whitened[b], rows)
        model.free_lower[a, a] += model.free_precision[a]
        mean[a] = dot(model.whitened[a], response, rows)
    if not cholesky(model.free_lower, count):
        return -math.inf
    solve_lower(model.free_lower, mean, count)
    return 0.5 * (dot(mean, mean, count) - dot(response, response, rows)) - log_diagonal(model.free_lower, count)


@inner
def _log_evidence(model: Marginal, products: Cube, widths: Vector, log_sigma: float) -> float:
    rows = model.lower.shape[0]
    _fill_covariance(model, products, widths, log_sigma)
    least = 0.0
    for i in range(0 if model.noisy else rows):
        least = max(least, _LEAST_PIVOT * model.lower[i, i])
    if not cholesky(model.lower, rows):
        return -math.inf
    for i in range(0 if model.noisy else rows):
        if model.lower[i, i] ** 2 < least:
            return -math.inf
    return _whiten(model) - log_diagonal(model.lower, rows) - model.rest_count * log_sigma


class FormCovariance(Move):
    """Sets a ``Marginal`` up at the chain's variances."""

    model: Marginal

    def apply(self, state: ChainState) -> None:
        _form_products(self.model, state, self.model.products)


class WhereFactorable(Move):
    """Applies the ``moves`` unless a few variances so dwarf the rest that S is singular to rounding error.

    That depends on the variances alone, and none of these moves can make it so, which keeps the posterior as it is.
    """

    model: Marginal
    moves: tuple[Move, ...]

    def apply(self, state: ChainState) -> None:
        if self.model.widened(state, self.model.ones) > -math.inf:
            for move in self.moves:
                move.apply(state)


class RowSpaceDraw(Move):
    """Draws b, then draws the rest from the prior and corrects them by the misfit. It does not update eta."""

    needs = (Capability.SCALE_MIXTURE,)
    model: Marginal
    scratch: Vector

    def apply(self, state: ChainState) -> None:
        model, u, rng, scratch = self.model, state.u, state.rng, self.scratch
        rows, count, sigma = model.lower.shape[0], model.lent.size, math.exp(state.parameters.log_sigma)
        model.factorise(state)
        mean, misfit, penalised, variance = model.work[0], model.work[1][:rows], u[count:], state.variance[count:]
        for a in range(count):
            mean[a] += rng.normal()
        solve_upper(model.free_lower, mean, count)
        for a in range(count):
            u[a] = mean[a] + math.sqrt(model.lent[a]) * rng.normal()
        for j in range(penalised.size):
            penalised[j], scratch[j] = math.sqrt(variance[j]) * rng.normal(), 0.0
        multiply(model.penalised, penalised, misfit)
        add_combination(model.free, u[:count], misfit)
        for i in range(rows):
            misfit[i] = model.free[count, i] - misfit[i] - model.noisy * sigma * rng.normal()
        solve_lower(model.lower, misfit, rows)
        solve_upper(model.lower, misfit, rows)
        add_combination(model.penalised, misfit, scratch)
        for j in range(penalised.size):
            penalised[j] += variance[j] * scratch[j]
        for a in range(count):
            u[a] += model.lent[a] * dot(model.free[a], misfit, rows)
