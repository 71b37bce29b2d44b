"""A linear model with its coefficients integrated out, in the space of its rows.

response = F b + R u + sigma * noise, with u ~ N(0, V) and free coefficients b. Then response ~ N(F b, S) with
S = R V R' + sigma^2 I, a matrix of rows by rows however many columns there are (Bhattacharya et al. 2016).

Without noise R V R' may be singular, so each free coefficient can lend S a part of its own prior variance.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import inner, with_methods
from bayesreg.compiled.linalg import (
    add_combination,
    add_multiple,
    cholesky,
    copy,
    dot,
    factor_precision,
    log_diagonal,
    multiply,
    solve_lower,
    solve_upper,
    weighted_products,
)


@with_methods
class Marginal(NamedTuple):
    penalised: Array  # R, rows by columns.
    free: Array  # F', with the response as a last row.
    lent: Array  # The variance that each free coefficient lends,
    free_precision: Array  # and the precision of the rest of it.
    noisy: float  # 1, or 0 when the response is F b + R u exactly.
    rest_count: float  # Observations that are not rows here, because weights are not 1.
    products: Array  # R V R'
    trial_products: Array
    factor: Array  # L, with L L' = S.
    whitened: Array  # inverse(L) applied to each row of ``free``.
    free_factor: Array  # The Cholesky factor of the precision of b.
    work: Array  # Three rows.

    def set_variances(self, variance: Array) -> None:
        weighted_products(self.penalised, variance, self.products)

    def widened(self, log_width: float, log_sigma: float) -> float:
        return log_evidence(self, self.products, log_width, log_sigma)

    def widen(self, width: float) -> None:
        for i in range(self.products.shape[0]):
            for j in range(i + 1):
                self.products[i, j] *= width * width

    def reshaped(self, old: Array, new: Array, log_sigma: float) -> float:
        weighted_products(self.penalised, new, self.trial_products)
        return log_evidence(self, self.trial_products, 0.0, log_sigma)

    def reshape(self) -> None:
        for i in range(self.products.shape[0]):
            copy(self.trial_products[i], self.products[i])


def marginal_of(
    penalised: Array, free: Array, response: Array, lent: Array, precision: Array, noisy: bool, rest_count: float
) -> Marginal:
    rows, count = response.size, len(free)
    products, trial, factor = np.zeros((3, rows, rows))
    return Marginal(
        penalised,
        np.ascontiguousarray(np.vstack([free, response])),
        lent,
        precision / (1 - lent * precision),
        float(noisy),
        rest_count,
        products,
        trial,
        factor,
        np.empty((count + 1, rows)),
        np.empty((count, count)),
        np.empty((3, max(rows, count))),
    )


@inner
def _fill_covariance(model: Marginal, products: Array, log_width: float, log_sigma: float) -> None:
    multiple, noise = math.exp(2.0 * log_width), model.noisy * math.exp(2.0 * log_sigma)
    for i in range(products.shape[0]):
        out, source = model.factor[i], products[i]
        for j in range(i + 1):
            out[j] = multiple * source[j]
        for a in range(model.lent.size):
            add_multiple(model.lent[a] * model.free[a, i], model.free[a], out, i + 1)
        out[i] += noise


@inner
def whiten(model: Marginal) -> float:
    """Given the factor of S, fill ``whitened`` and ``free_factor``; work[0] gets the whitened mean of b.

    Returns the log density of the response, with b integrated out, but for the determinant of S.
    """
    rows, count = model.factor.shape[0], model.lent.size
    for a in range(count + 1):
        copy(model.free[a], model.whitened[a])
        solve_lower(model.factor, model.whitened[a], rows)
    response, mean = model.whitened[count], model.work[0]
    for a in range(count):
        for b in range(a + 1):
            model.free_factor[a, b] = dot(model.whitened[a], model.whitened[b], rows)
        model.free_factor[a, a] += model.free_precision[a]
        mean[a] = dot(model.whitened[a], response, rows)
    if not cholesky(model.free_factor, count):
        return -math.inf
    solve_lower(model.free_factor, mean, count)
    return 0.5 * (dot(mean, mean, count) - dot(response, response, rows)) - log_diagonal(model.free_factor, count)


@inner
def log_evidence(model: Marginal, products: Array, log_width: float, log_sigma: float) -> float:
    rows = products.shape[0]
    _fill_covariance(model, products, log_width, log_sigma)
    if not cholesky(model.factor, rows):
        return -math.inf
    return whiten(model) - log_diagonal(model.factor, rows) - model.rest_count * log_sigma


@inner
def factor_covariance(model: Marginal, log_sigma: float) -> None:
    _fill_covariance(model, model.products, 0.0, log_sigma)
    factor_precision(model.factor, model.factor.shape[0])


@inner
def draw_coefficients(
    model: Marginal, variance: Array, sigma: float, u: Array, scratch: Array, rng: np.random.Generator
) -> None:
    """Given the factor of S: draw b, then draw the rest from the prior and correct them by the misfit."""
    rows, count = model.factor.shape[0], model.lent.size
    whiten(model)
    mean, misfit, penalised = model.work[0], model.work[1][:rows], u[count:]
    for a in range(count):
        mean[a] += rng.standard_normal()
    solve_upper(model.free_factor, mean, count)
    for a in range(count):
        u[a] = mean[a] + math.sqrt(model.lent[a]) * rng.standard_normal()
    for j in range(penalised.size):
        penalised[j], scratch[j] = math.sqrt(variance[j]) * rng.standard_normal(), 0.0
    multiply(model.penalised, penalised, misfit)
    add_combination(model.free, u[:count], misfit)
    for i in range(rows):
        misfit[i] = model.free[count, i] - misfit[i] - model.noisy * sigma * rng.standard_normal()
    solve_lower(model.factor, misfit, rows)
    solve_upper(model.factor, misfit, rows)
    add_combination(model.penalised, misfit, scratch)
    for j in range(penalised.size):
        penalised[j] += variance[j] * scratch[j]
    for a in range(count):
        u[a] += model.lent[a] * dot(model.free[a], misfit, rows)
