"""Any likelihood with more columns than rows: sample the linear predictors, then the coefficients given them.

Given the prior's variances, the predictors Z u are normal. Slice steps on one of them at a time cost next to
nothing beside forming their covariance, so each draw takes many sweeps. Rows that are combinations of others
(duplicates, say) follow a basis of independent rows.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from bayesreg.arguments import Array
from bayesreg.compiled import inner, kernel, with_methods
from bayesreg.compiled.linalg import add_multiple, copy, dot, solve_lower, solve_upper
from bayesreg.problem.likelihood import Rows, gram_root
from bayesreg.sampling.base import Chain, Sampler, Target, Walker
from bayesreg.sampling.marginal import Marginal, draw_coefficients, factor_covariance, marginal_of, whiten
from bayesreg.sampling.scale_moves import COLLAPSED, reshape_prior, stretch_for, widen_prior
from bayesreg.sampling.slice import slice_step
from bayesreg.sampling.sweep import Move, apply_if_any


class Basis(NamedTuple):
    """Moves of the predictors. Move k changes those of the basis rows by ``steps[k]``, and eta by sparse column k."""

    rows: Array
    steps: Array  # One move per basis row, then one per free coefficient.
    starts: Array
    touched: Array
    multiples: Array


class PredictorWork(NamedTuple):
    precision: Array
    pushes: Array  # precision @ steps[k]
    pull: Array  # precision @ predictors
    widths: Array
    sweeps: int


@with_methods
class PredictorLine(NamedTuple):
    rows: Rows
    eta: Array
    touched: Array
    multiples: Array
    pull: float
    stiffness: float

    def at(self, t: float) -> float:
        total = -t * (self.pull + 0.5 * self.stiffness * t)
        for k, i in enumerate(self.touched):
            loss = self.rows.row_loss.terms(self.eta[i] + t * self.multiples[k], self.rows.y[i])[0]
            total -= self.rows.weights[i] * loss
        return total


@inner
def _fill_precision(model: Marginal, out: Array) -> None:
    """inverse(S) - inverse(S) F inverse(F' inverse(S) F + free precision) F' inverse(S), column by column."""
    size, count = out.shape[0], model.lent.size
    whiten(model)
    overlap = model.work[2]
    for i in range(size):
        column = out[i]
        for j in range(size):
            column[j] = j == i
        solve_lower(model.factor, column, size)
        for a in range(count):
            overlap[a] = dot(model.whitened[a], column, size)
        solve_lower(model.free_factor, overlap, count)
        solve_upper(model.free_factor, overlap, count)
        for a in range(count):
            add_multiple(-overlap[a], model.whitened[a], column, size)
        solve_upper(model.factor, column, size)


@inner
def _move_predictors(
    rows: Rows, eta: Array, values: Array, basis: Basis, work: PredictorWork, tuning: bool, rng: np.random.Generator
) -> None:
    size = values.size
    for i in range(size):
        work.pull[i] = dot(work.precision[i], values, size)
        copy(work.precision[i], work.pushes[i])
        for k in range(size, basis.steps.shape[0]):
            work.pushes[k, i] = dot(work.precision[i], basis.steps[k], size)
    for _ in range(work.sweeps):
        for k in range(basis.steps.shape[0]):
            step, push = basis.steps[k], work.pushes[k]
            pull = work.pull[k] if k < size else dot(step, work.pull, size)
            stiffness = push[k] if k < size else max(dot(step, push, size), 0.0)
            start, stop = basis.starts[k], basis.starts[k + 1]
            line = PredictorLine(rows, eta, basis.touched[start:stop], basis.multiples[start:stop], pull, stiffness)
            t = slice_step(line, work.widths, k, tuning, rng)
            add_multiple(t, push, work.pull, size)
            add_multiple(t, step, values, size)
            for place in range(start, stop):
                eta[basis.touched[place]] += t * basis.multiples[place]


@kernel
def _advance(
    walker: Walker, rows: Rows, eta: Array, model: Marginal, basis: Basis, work: PredictorWork,
    stretching: Move | None, tuning: bool, rng: np.random.Generator, u: Array, records: Array,
) -> None:  # fmt: skip
    values = model.free[model.lent.size]
    for draw in range(u.shape[0]):
        walker.refresh_variances(rng)
        apply_if_any(stretching, walker, rows, eta, tuning, rng)
        for k, i in enumerate(basis.rows):
            values[k] = eta[i] - rows.offset[i]
        model.set_variances(walker.variance)
        if stretching is not None:
            reshape_prior(walker, model, COLLAPSED, tuning, rng)
            widen_prior(walker, model, COLLAPSED, tuning, rng)
        factor_covariance(model, 0.0)
        _fill_precision(model, work.precision)
        _move_predictors(rows, eta, values, basis, work, tuning, rng)
        draw_coefficients(model, walker.variance, 0.0, walker.u, walker.trial_variance, rng)
        walker.record(u[draw], records[draw])


class RowSliceSampler(Sampler):
    """For families without sigma."""

    name = "row-space slice"
    warmup = 100

    def __init__(self, target: Target) -> None:
        self.target, free = target, target.problem.free
        columns = target.problem.likelihood.design.transposed()
        self.basis = _basis(columns, free)
        self.free = columns[:free, self.basis.rows]
        self.penalised = np.ascontiguousarray(columns[free:, self.basis.rows].T)
        # Lend about as much variance as the other columns bring, and at most half of a proper prior's.
        typical = np.sum(self.penalised**2 @ target.typical_variance) or 1.0
        precision = target.problem.free_precision[:free]
        self.lent = 1 / np.maximum(np.sum(self.free**2, axis=1) * self.basis.rows.size / typical, 2 * precision)
        self.start = target.ridge_mode(target.typical_ridge)
        self.sweeps = 15
        rank = self.basis.rows.size
        self.work = rank**2 * (len(columns) / 2 + 5 * rank) + 500 * len(columns) + 2000 * self.sweeps * rank

    def chain(self, rng: np.random.Generator) -> Chain:
        return _RowSliceChain(self, rng)


def _basis(columns: Array, free: int) -> Basis:
    norms = np.linalg.norm(columns, axis=1, keepdims=True)
    scaled = columns / np.where(norms > 0, norms, 1)
    root, rows = gram_root(scaled.T @ scaled, 1e-11)
    follow = solve_triangular(root[rows], root.T, lower=True, trans="T")
    follow[np.abs(follow) < 1e-11] = 0
    follow[:, rows] = np.eye(rows.size)
    moves = sparse.csr_array(np.vstack([follow, columns[:free]]))
    steps = np.ascontiguousarray(np.vstack([np.eye(rows.size), columns[:free, rows]]))
    return Basis(
        rows.astype(np.int64), steps, moves.indptr.astype(np.int64), moves.indices.astype(np.uint32), moves.data
    )


class _RowSliceChain(Chain):
    def __init__(self, sampler: RowSliceSampler, rng: np.random.Generator) -> None:
        target, (moves, size) = sampler.target, sampler.basis.steps.shape
        likelihood, walker = target.problem.likelihood, target.walker(sampler.start.copy(), rng)
        work = PredictorWork(
            np.empty((size, size)), np.empty((moves, size)), np.empty(size), np.ones(moves), sampler.sweeps
        )
        self.rng = rng
        self.state = (
            walker,
            likelihood.rows,
            likelihood.offset + likelihood.design.product(walker.u),
            marginal_of(
                sampler.penalised, sampler.free, np.zeros(size), sampler.lent, walker.free_precision, False, 0.0
            ),
            sampler.basis,
            work,
            stretch_for(walker, likelihood.y.size),
        )

    def advance(self, u: Array, records: Array, tuning: bool) -> None:
        _advance(*self.state, tuning, self.rng, u, records)
