"""Gibbs sampling for a Gaussian likelihood with more columns than rows, at rows^2 * columns a draw.

Sigma and the strengths move with the coefficients integrated out: given them, sigma would hardly move at all.
"""

import math

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import kernel
from bayesreg.sampling.base import Chain, Sampler, Target, Walker
from bayesreg.sampling.marginal import Marginal, draw_coefficients, factor_covariance, marginal_of
from bayesreg.sampling.scale_moves import COLLAPSED, reshape_prior, widen_prior


@kernel
def _advance(walker: Walker, model: Marginal, tuning: bool, rng: np.random.Generator, u: Array, records: Array) -> None:
    for draw in range(u.shape[0]):
        walker.refresh_variances(rng)
        model.set_variances(walker.variance)
        reshape_prior(walker, model, COLLAPSED, tuning, rng)
        widen_prior(walker, model, COLLAPSED, tuning, rng)
        factor_covariance(model, walker.z[0])
        draw_coefficients(model, walker.variance, math.exp(walker.z[0]), walker.u, walker.trial_variance, rng)
        walker.record(u[draw], records[draw])


class RowGibbsSampler(Sampler):
    name = "row-space Gibbs"
    warmup = 150

    def __init__(self, target: Target) -> None:
        self.target = target
        likelihood, free = target.problem.likelihood, target.problem.free
        root = np.sqrt(likelihood.weights)
        columns = likelihood.design.transposed() * root
        self.free, self.penalised = columns[:free], np.ascontiguousarray(columns[free:].T)
        self.response = root * (likelihood.y - likelihood.offset)
        self.work = root.size**2 * (target.problem.size / 2 + 2 * root.size) + 500 * target.problem.size

    def chain(self, rng: np.random.Generator) -> Chain:
        return _RowGibbsChain(self, rng)


class _RowGibbsChain(Chain):
    def __init__(self, sampler: RowGibbsSampler, rng: np.random.Generator) -> None:
        target, free = sampler.target, len(sampler.free)
        start = np.concatenate([np.zeros(free), rng.normal(0, np.sqrt(target.typical_variance))])
        self.rng, self.walker = rng, target.walker(start, rng)
        rest_count = target.problem.likelihood.total_weight - sampler.response.size
        precision = self.walker.free_precision
        self.model = marginal_of(
            sampler.penalised, sampler.free, sampler.response, np.zeros(free), precision, True, rest_count
        )

    def advance(self, u: Array, records: Array, tuning: bool) -> None:
        _advance(self.walker, self.model, tuning, self.rng, u, records)
