"""Gibbs sampling for a Gaussian likelihood with more columns than rows, at rows^2 * columns a draw.

Sigma and the strengths move with the coefficients integrated out: given them, sigma would hardly move at all.
A "selective" prior moves its latent variables in sweeps and swaps.
"""

import math

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import kernel
from bayesreg.problem.likelihood import Rows
from bayesreg.sampling.base import Chain, Sampler, Target, Walker
from bayesreg.sampling.marginal import Marginal, draw_coefficients, factor_covariance, marginal_of
from bayesreg.sampling.scale_moves import COLLAPSED, reshape_prior, widen_prior
from bayesreg.sampling.swaps import find_swaps
from bayesreg.sampling.sweep import GibbsSweep, Move, apply_if_any


@kernel
def _advance(
    walker: Walker, rows: Rows, eta: Array, model: Marginal, sweep: Move | None, swaps: Move | None, rounds: int,
    tuning: bool, rng: np.random.Generator, u: Array, records: Array,
) -> None:  # fmt: skip
    for draw in range(u.shape[0]):
        for _ in range(rounds):
            if sweep is not None:
                rows.predictor(walker.u, eta)
            apply_if_any(sweep, walker, rows, eta, tuning, rng)
            apply_if_any(swaps, walker, rows, eta, tuning, rng)
            walker.refresh_variances(rng)
            model.set_variances(walker.variance)
            reshape_prior(walker, model, COLLAPSED, tuning, rng)
            widen_prior(walker, model, COLLAPSED, tuning, rng)
            factor_covariance(model, walker.z[0])
            draw_coefficients(model, walker.variance, math.exp(walker.z[0]), walker.u, walker.trial_variance, rng)
        walker.record(u[draw], records[draw])


class RowGibbsSampler(Sampler):
    name = "row-space Gibbs"
    warmup = 100

    def __init__(self, target: Target) -> None:
        self.target = target
        likelihood, free = target.problem.likelihood, target.problem.free
        root = np.sqrt(likelihood.weights)
        columns = likelihood.design.transposed() * root
        self.free, self.penalised = columns[:free], np.ascontiguousarray(columns[free:].T)
        self.response = root * (likelihood.y - likelihood.offset)
        selective = target.scales.prior._sampling == "selective"
        self.swaps = find_swaps(likelihood.design, likelihood.weights, free) if selective else None
        self.rounds = 3 if selective else 1
        self.work = self.rounds * root.size**2 * (target.problem.size / 2 + 2 * root.size) + 500 * target.problem.size

    def chain(self, rng: np.random.Generator) -> Chain:
        return _RowGibbsChain(self, rng)


class _RowGibbsChain(Chain):
    def __init__(self, sampler: RowGibbsSampler, rng: np.random.Generator) -> None:
        target, free = sampler.target, len(sampler.free)
        start = np.concatenate([np.zeros(free), rng.normal(0, np.sqrt(target.typical_variance))])
        self.rng, self.walker = rng, target.walker(start, rng)
        rest_count = target.problem.likelihood.total_weight - sampler.response.size
        precision = self.walker.free_precision
        likelihood, swaps = target.problem.likelihood, sampler.swaps
        model = marginal_of(
            sampler.penalised, sampler.free, sampler.response, np.zeros(free), precision, True, rest_count
        )
        eta, residual = np.empty((2, sampler.response.size))
        sweep = None if swaps is None else GibbsSweep(likelihood.squares, residual, 1)
        self.state = self.walker, likelihood.rows, eta, model, sweep, swaps, sampler.rounds

    def advance(self, u: Array, records: Array, tuning: bool) -> None:
        _advance(*self.state, tuning, self.rng, u, records)
