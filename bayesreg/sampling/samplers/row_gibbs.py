"""Gibbs sampling for a Gaussian likelihood with more columns than rows, at rows^2 * columns a draw.

Sigma and the strengths move with the coefficients integrated out: given them, sigma would hardly move at all.
A prior that offers SELECTION moves its latent variables in sweeps and swaps, and one that offers its QUANTILES by
births, deaths and swaps.
"""

import numpy as np

from bayesreg.core.capabilities import Capability
from bayesreg.sampling.moves.base import Move, RefreshPredictor, RefreshVariances
from bayesreg.sampling.moves.births import births_and_deaths
from bayesreg.sampling.moves.marginal import FormCovariance, RowSpaceDraw, marginal_of
from bayesreg.sampling.moves.quantiles import quantile_steps
from bayesreg.sampling.moves.swaps import find_swaps
from bayesreg.sampling.moves.sweeps import GibbsSweep
from bayesreg.sampling.moves.variances import given_latent_variables
from bayesreg.sampling.samplers.base import Chain, MoveChain, Sampler
from bayesreg.sampling.target import Target


class RowGibbsSampler(Sampler):
    name = "row-space Gibbs"
    warmup = 100

    def __init__(self, target: Target) -> None:
        target.problem.require("row-space Gibbs sampling", [Capability.QUADRATIC_LOSS])
        self.target = target
        likelihood, free = target.problem.likelihood, target.problem.free
        root = np.sqrt(likelihood.weights)
        columns = likelihood.design.transposed() * root
        self.free, self.penalised = columns[:free], np.ascontiguousarray(columns[free:].T)
        self.response = root * (likelihood.y - likelihood.offset)
        self.swaps = find_swaps(target, likelihood.design, likelihood.weights)
        self.tail_swaps = find_swaps(target, likelihood.design, likelihood.weights, Capability.QUANTILES)
        self.rounds = 3 if self.swaps else 1
        self.work = self.rounds * root.size**2 * (target.problem.size / 2 + 2 * root.size) + 500 * target.problem.size
        self.work *= 4 if self.tail_swaps else 1

    def chain(self, rng: np.random.Generator) -> Chain:
        target, likelihood, free = self.target, self.target.problem.likelihood, len(self.free)
        start = np.concatenate([np.zeros(free), rng.normal(0, np.sqrt(target.typical_variance[free:]))])
        state, rest_count = target.state(likelihood, start, rng), likelihood.total_weight - self.response.size
        model = marginal_of(state, self.penalised, self.free, self.response, np.zeros(free), True, rest_count)
        moves: list[Move] = []
        if self.swaps:
            moves += [RefreshPredictor(1), GibbsSweep(likelihood.squares, np.empty(self.response.size)), *self.swaps]
        if births := births_and_deaths(target, state):
            moves += [RefreshPredictor(1), *births, *self.tail_swaps, *quantile_steps(target, state)]
        moves += [RefreshVariances(), FormCovariance(model), *given_latent_variables(state, model, target.directions)]
        moves.append(RowSpaceDraw(model, np.empty(start.size - free)))
        return MoveChain(target.problem, state, self.rounds * moves)
