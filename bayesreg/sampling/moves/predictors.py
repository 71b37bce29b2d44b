"""Slice steps on the linear predictors, with the coefficients integrated out.

Given the prior's variances, the predictors Z u are normal. Steps on one of them at a time cost next to nothing beside
forming their covariance. Rows that are combinations of others (duplicates, say) follow a basis of independent rows.
"""

import math

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from bayesreg.compiled import Indices, Matrix, Struct, Vector, inner
from bayesreg.compiled.linalg import add_multiple, dot, rescale, solve_lower, solve_upper
from bayesreg.families.loss import RowNumbers
from bayesreg.guards.arguments import Array
from bayesreg.problem.likelihood import gram_root
from bayesreg.sampling.moves.base import Move
from bayesreg.sampling.moves.marginal import Marginal
from bayesreg.sampling.moves.slice import Line, SliceStep
from bayesreg.sampling.moves.variances import LikelihoodOfVariances
from bayesreg.sampling.state import ChainState


class Basis(Struct):
    """Moves of the predictors. Move k changes those of the basis rows by ``steps[k]``, and eta by sparse column k."""

    rows: Indices
    steps: Matrix  # One move per basis row, then one per free coefficient.
    starts: Indices
    touched: RowNumbers
    multiples: Vector


def find_basis(columns: Array, free: int) -> Basis:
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


class PredictorLine(Line):
    """Move k of the basis. Under the prior its log density is -gradient t - curvature t^2 / 2."""

    basis: Basis
    k: int = 0
    gradient: float = 0.0
    curvature: float = 0.0
    moved: float = 0.0

    def log_density(self, state: ChainState, t: float) -> float:
        basis, state.loss.predictor = self.basis, 0  # A move lies within one predictor, and counts from the first.
        start, stop = basis.starts[self.k], basis.starts[self.k + 1]
        loss = state.loss.along_sparse(state.eta, basis.touched[start:stop], basis.multiples[start:stop], t)[0]
        return -t * (self.gradient + 0.5 * self.curvature * t) - state.parameters.noise_precision * loss

    def settle(self, state: ChainState, t: float) -> None:
        basis, self.moved = self.basis, t
        for place in range(basis.starts[self.k], basis.starts[self.k + 1]):
            state.eta[basis.touched[place]] += t * basis.multiples[place]


class ReadPredictors(Move):
    """Makes the basis rows' predictors the response of a ``Marginal``."""

    rows: Indices
    response: Vector

    def apply(self, state: ChainState) -> None:
        for k in range(self.rows.size):
            self.response[k] = state.eta[self.rows[k]] - state.offset[self.rows[k]]


class StretchedPredictors(LikelihoodOfVariances):
    """The predictors grow with the prior's width, as they must for a strength to move when the classes separate.

    It is for one penalised block, beside free coefficients with flat priors. The predictors' density then cancels
    the Jacobian, but for one factor of the width for each free coefficient.
    """

    model: Marginal
    trial_eta: Vector

    def stretch(self, state: ChainState, width: float, out: Vector) -> None:
        for i in range(out.size):
            out[i] = state.offset[i] + width * (state.eta[i] - state.offset[i])

    def widened(self, state: ChainState, widths: Vector) -> float:
        self.stretch(state, widths[1], self.trial_eta)
        return self.model.lent.size * math.log(widths[1]) + state.log_likelihood(state.loss.value(self.trial_eta))

    def widen(self, state: ChainState, widths: Vector) -> None:
        self.stretch(state, widths[1], state.eta)
        rescale(widths[1], self.model.free[self.model.lent.size])
        self.model.widen(state, widths)


class PredictorSweeps(Move):
    """Moves eta and the model's response. A ``RowSpaceDraw`` must follow, to give u to match."""

    model: Marginal
    line: PredictorLine
    slice_step: Move  # Along that line.
    widths: Vector
    precision: Matrix  # Of the predictors, then precision @ steps[k] for each further move.
    gradient: Vector  # precision @ predictors
    sweeps: int

    def apply(self, state: ChainState) -> None:
        model, line, precision, gradient = self.model, self.line, self.precision, self.gradient
        values, steps, size = model.free[model.lent.size], line.basis.steps, gradient.size
        model.factorise(state)
        _fill_precision(model, precision)
        for i in range(size):
            gradient[i] = dot(precision[i], values, size)
            for k in range(size, steps.shape[0]):
                precision[k, i] = dot(precision[i], steps[k], size)
        for _ in range(self.sweeps):
            for k in range(steps.shape[0]):
                line.k, line.width = k, self.widths[k]
                line.gradient = gradient[k] if k < size else dot(steps[k], gradient, size)
                line.curvature = precision[k, k] if k < size else max(dot(steps[k], precision[k], size), 0.0)
                self.slice_step.apply(state)
                self.widths[k] = line.width
                add_multiple(line.moved, precision[k], gradient, size)
                add_multiple(line.moved, steps[k], values, size)


@inner
def _fill_precision(model: Marginal, out: Array) -> None:
    """inverse(S) - inverse(S) F inverse(F' inverse(S) F + free precision) F' inverse(S), column by column."""
    size, count = out.shape[1], model.lent.size
    overlap = model.work[2]
    for i in range(size):
        column = out[i]
        for j in range(size):
            column[j] = j == i
        solve_lower(model.lower, column, size)
        for a in range(count):
            overlap[a] = dot(model.whitened[a], column, size)
        solve_lower(model.free_lower, overlap, count)
        solve_upper(model.free_lower, overlap, count)
        for a in range(count):
            add_multiple(-overlap[a], model.whitened[a], column, size)
        solve_upper(model.lower, column, size)


def predictor_moves(model: Marginal, basis: Basis, sweeps: int) -> tuple[Move, Move]:
    (moves, size), line = basis.steps.shape, PredictorLine(1.0, basis)
    work = np.ones(moves), np.empty((moves, size)), np.empty(size)
    return ReadPredictors(basis.rows, model.free[-1]), PredictorSweeps(model, line, SliceStep(line), *work, sweeps)
