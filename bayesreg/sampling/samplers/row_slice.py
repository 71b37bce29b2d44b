"""Any likelihood with more columns than rows: sample the linear predictors, then the coefficients given them."""

import numpy as np

from bayesreg.core.capabilities import Capability
from bayesreg.sampling.moves.base import RefreshVariances
from bayesreg.sampling.moves.births import births_and_deaths
from bayesreg.sampling.moves.interweaving import interweaving
from bayesreg.sampling.moves.marginal import FormCovariance, RowSpaceDraw, WhereFactorable, marginal_of
from bayesreg.sampling.moves.parameters import given_coefficients
from bayesreg.sampling.moves.predictors import StretchedPredictors, find_basis, predictor_moves
from bayesreg.sampling.moves.quantiles import quantile_steps
from bayesreg.sampling.moves.swaps import find_swaps
from bayesreg.sampling.moves.variances import given_latent_variables
from bayesreg.sampling.samplers.base import Chain, MoveChain, Sampler
from bayesreg.sampling.target import Target


class RowSliceSampler(Sampler):
    name = "row-space slice"
    warmup = 100

    def __init__(self, target: Target) -> None:
        self.target, free = target, target.problem.free
        columns = target.problem.likelihood.design.transposed()
        self.basis = find_basis(columns, free)
        self.free = columns[:free, self.basis.rows]
        self.penalised = np.ascontiguousarray(columns[free:, self.basis.rows].T)
        # Lend about as much variance as the other columns bring, and at most half of a proper prior's.
        typical = np.sum(self.penalised**2 @ target.typical_variance[free:]) or 1.0
        precision = target.problem.free_precision[:free]
        self.lent = 1 / np.maximum(np.sum(self.free**2, axis=1) * self.basis.rows.size / typical, 2 * precision)
        # Forming the covariance is most of a draw's cost, so the strength and the predictors take turns under one.
        widening = [each for each in target.directions if each.log_widths is not None and not each.moves_family]
        self.stretches = widening if len(target.problem.blocks) == 2 and not precision.any() else []
        self.rounds, self.sweeps = (4, 4) if self.stretches else (1, 15)
        likelihood, rank = target.problem.likelihood, self.basis.rows.size
        self.swaps = find_swaps(target, likelihood.design, likelihood.weights, Capability.QUANTILES)
        self.work = (
            rank**2 * (len(columns) / 2 + 5 * rank) + 500 * len(columns) + 2000 * self.rounds * self.sweeps * rank
        ) * (4 if self.swaps else 1)

    def chain(self, rng: np.random.Generator) -> Chain:
        target, problem = self.target, self.target.problem
        state = target.state(problem.likelihood, target.ridge_mode.copy(), rng)
        model = marginal_of(state, self.penalised, self.free, np.zeros(self.basis.rows.size), self.lent, False, 0.0)
        read, sweeps = predictor_moves(model, self.basis, self.sweeps)
        # Given the predictors, the strengths are free of the response, and the family's parameters are not.
        of_family = [each for each in target.directions if each.moves_family]
        of_priors = [each for each in target.directions if not each.moves_family]
        moves = given_coefficients(state, of_family, problem.family.loss_has_parameters)
        moves += [RefreshVariances(), *interweaving(target, state), read, FormCovariance(model)]
        stretch = given_latent_variables(state, StretchedPredictors(model, np.empty(state.eta.size)), self.stretches)
        in_row_space = [
            *given_latent_variables(state, model, of_priors),
            sweeps,
            *(self.rounds - 1) * [*stretch, sweeps],
        ]
        in_row_space.append(RowSpaceDraw(model, np.empty(self.penalised.shape[1])))
        if births := births_and_deaths(target, state):
            in_row_space = [WhereFactorable(model, tuple(in_row_space)), *births, *self.swaps]
            in_row_space += quantile_steps(target, state)
        return MoveChain(problem, state, moves + in_row_space)
