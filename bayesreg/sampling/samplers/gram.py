"""Gibbs sampling for a Gaussian likelihood, at a cost free of the number of rows.

A coordinate sweep is coordinate descent with a draw in place of the peak: cheap, but slow on collinear columns.
A block step draws all coefficients at once given the prior's variances, for one Cholesky factorisation.
"""

import math

import numpy as np

from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.sampling.moves.base import RefreshVariances
from bayesreg.sampling.moves.block_draw import BlockDraw
from bayesreg.sampling.moves.interweaving import interweaving
from bayesreg.sampling.moves.lines import level_lines
from bayesreg.sampling.moves.parameters import given_coefficients
from bayesreg.sampling.moves.quantiles import quantile_steps
from bayesreg.sampling.moves.swaps import find_swaps
from bayesreg.sampling.moves.sweeps import GramSweeps
from bayesreg.sampling.samplers.base import Chain, MoveChain, Sampler
from bayesreg.sampling.target import Target

_OVERSHOOT = 0.35  # About cancels the correlation that the prior's variances carry from draw to draw.


class GramSampler(Sampler):
    """``sweeps`` per draw; with none, a block step instead. Left out, the cheaper way to a fresh draw is taken."""

    warmup = 100

    def __init__(self, target: Target, sweeps: int | None = None) -> None:
        target.problem.require("Gibbs sampling from the Gram matrix", [Capability.QUADRATIC_LOSS])
        self.target, self.likelihood = target, target.problem.likelihood.compressed
        size = target.problem.size
        self.gram = np.ascontiguousarray(self.likelihood.design.gram(self.likelihood.weights))
        self.correlation = self.likelihood.design.scores(self.likelihood.y)
        precision = self.gram + np.diag(ridge := self._likely_ridge())
        self.norms = np.sqrt(np.diag(precision))
        values, vectors = np.linalg.eigh(precision / self.norms / self.norms[:, None])
        self.root = vectors / np.sqrt(np.maximum(values, 1e-12)) / self.norms[:, None]

        draw_work = 1200 if target.blocks_offering(Capability.HEAVY_TAILS) else 300  # Of one coefficient.
        sweep_work, block_work = size * (draw_work + 2 * size), size**3 / 6 + size * (600 + 25 * size)
        if sweeps is None:
            # The slowest direction forgets itself in about 1 / (2 * smallest eigenvalue) sweeps.
            slowest = values[0]
            if not target.problem.offers(Capability.NORMAL):
                # Away from zero such a prior is flatter than a normal, so count on a quarter of its part.
                slowest -= 0.75 * ridge @ (vectors[:, 0] / self.norms) ** 2
            needed = math.ceil(0.3 / max(slowest, 1e-12))
            sweeps = needed if needed * sweep_work < block_work else 0
        self.sweeps, self.shifts = sweeps, target.level_shifts()
        # Under heavy tails the posterior has a peak for each of two correlated columns that could carry an effect.
        self.swaps = find_swaps(target, self.likelihood.design, self.likelihood.weights, Capability.HEAVY_TAILS)
        self.name, self.work = ("coordinate Gibbs", sweeps * sweep_work) if sweeps else ("block Gibbs", block_work)

    def _likely_ridge(self) -> Array:
        """At the parameters of a rough fit. At their priors' centres, collinear columns may seem tied down."""
        target, problem, table, squares = (
            self.target,
            self.target.problem,
            self.target.problem.parameters,
            np.diag(self.gram),
        )
        ridge = target.typical_ridge * (1e-6 if target.learns_strength else 1.0) + 1e-10 * squares
        u, z = np.linalg.solve(self.gram + np.diag(ridge), self.correlation), table.center
        if table.in_sigma.any():
            variance = 2 * self.likelihood.at(u).loss / self.likelihood.total_weight
            fall = np.clip(0.5 * math.log(max(variance, 1e-300)) - table.log_sigma(z), -7, 0)
            z = z + fall * table.in_sigma / (table.in_sigma @ table.in_sigma)
        variances = problem.prior_variances(z)
        for block, prior in zip(problem.blocks, problem.priors, strict=True):
            if prior.is_learned:  # It will widen until it accounts for the fitted sum of squares.
                own = block.span
                expected, fitted = squares[own] @ variances[own], u[own] @ self.gram[own, own] @ u[own]
                variances[own] *= fitted / expected if fitted > expected else 1
        return math.exp(2 * table.log_sigma(z)) / variances

    def chain(self, rng: np.random.Generator) -> Chain:
        target, likelihood, (height, size) = self.target, self.likelihood, self.likelihood.shape
        noise = target.typical_sigma * rng.standard_normal(size)
        # It starts from a draw under a normal prior.
        state = target.state(likelihood, self.root @ (self.correlation @ self.root + noise), rng)
        moves = interweaving(target, state)
        if moves or not self.sweeps:
            moves.insert(0, RefreshVariances())
        if self.sweeps:
            moves.append(GramSweeps(self.gram, np.empty(height), np.empty(size), self.sweeps))
        else:
            overshoot = 0.0 if target.problem.offers(Capability.NORMAL) else _OVERSHOOT
            moves.append(BlockDraw(self.gram, self.correlation, np.empty((size, size)), np.empty((3, size)), overshoot))
        moves += self.swaps + level_lines(self.shifts, target.typical_variance)
        moves += quantile_steps(target, state)
        return MoveChain(target.problem, state, moves + given_coefficients(state, target.directions, False))
