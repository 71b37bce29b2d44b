"""Gibbs sampling for a Gaussian likelihood, at a cost free of the number of rows.

A coordinate sweep is coordinate descent with a draw in place of the peak: cheap, but slow on collinear columns.
A block step draws all coefficients at once given the prior's variances, for one Cholesky factorisation.

Moving all of a category's levels against the intercept leaves the likelihood alone, and often an L1 penalty too. Both
kinds of step only creep along such a line, so each gets a slice step.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import inner, kernel
from bayesreg.compiled.linalg import add_multiple, factor_precision, solve_lower, solve_upper
from bayesreg.problem.likelihood import Rows
from bayesreg.sampling.base import Chain, Sampler, Target, Walker
from bayesreg.sampling.lines import lines_along
from bayesreg.sampling.scale_moves import move_scales_given_coefficients, stretch_for
from bayesreg.sampling.sweep import GibbsSweep, Move, apply_if_any

_OVERSHOOT = 0.35  # About cancels the correlation that the prior's variances carry from draw to draw.


class Block(NamedTuple):
    gram: Array
    correlation: Array  # Z'y
    factor: Array
    work: Array
    overshoot: float  # The draw lands this share of its old distance beyond the mean; 0 for an independent one.


@inner
def _block_step(walker: Walker, rows: Rows, eta: Array, block: Block | None, rng: np.random.Generator) -> None:
    """With u = S x, x is normal with precision A = S Z'Z S / sigma^2 + I and mean inverse(A) S Z'y / sigma^2."""
    if block is not None:
        sd, precision, x = block.work[0], block.work[1], block.work[2]
        walker.standardise(sd, precision)
        noise_precision = math.exp(-2.0 * walker.z[0])
        for i in range(x.size):
            scale, source, out = sd[i] * noise_precision, block.gram[i], block.factor[i]
            for j in range(i + 1):
                out[j] = scale * source[j] * sd[j]
            out[i] += precision[i]
            x[i] = scale * block.correlation[i]
        factor_precision(block.factor, x.size)
        solve_lower(block.factor, x, x.size)
        old, spread = block.work[1], math.sqrt(1.0 - block.overshoot**2)
        for i in range(x.size):
            old[i] = 0.0
            add_multiple(walker.u[i] / sd[i], block.factor[i], old, i + 1)
        for i in range(x.size):
            x[i] += block.overshoot * (x[i] - old[i]) + spread * rng.standard_normal()
        solve_upper(block.factor, x, x.size)
        for i in range(x.size):
            walker.u[i] = sd[i] * x[i]
        rows.predictor(walker.u, eta)


@kernel
def _advance(
    walker: Walker, rows: Rows, eta: Array, sweeps: Move | None, block: Block | None, stretch: Move | None,
    shifts: Move | None, tuning: bool, rng: np.random.Generator, u: Array, records: Array,
) -> None:  # fmt: skip
    for draw in range(u.shape[0]):
        if block is not None or stretch is not None:
            walker.refresh_variances(rng)
        apply_if_any(stretch, walker, rows, eta, tuning, rng)
        _block_step(walker, rows, eta, block, rng)
        apply_if_any(sweeps, walker, rows, eta, tuning, rng)
        apply_if_any(shifts, walker, rows, eta, tuning, rng)
        move_scales_given_coefficients(walker, rows.loss(eta), rows.sigma_count, tuning, rng)
        walker.record(u[draw], records[draw])


class GramSampler(Sampler):
    """``sweeps`` per draw; with none, a block step instead. Left out, the cheaper way to a fresh draw is taken."""

    warmup = 100

    def __init__(self, target: Target, sweeps: int | None = None) -> None:
        self.target, self.likelihood = target, target.problem.likelihood.compressed
        size = target.problem.size
        self.gram = self.likelihood.design.gram(self.likelihood.weights)
        self.correlation = self.likelihood.design.scores(self.likelihood.y)
        precision = self.gram + np.diag(self._likely_ridge())
        self.norms = np.sqrt(np.diag(precision))
        values, vectors = np.linalg.eigh(precision / self.norms / self.norms[:, None])
        self.root = vectors / np.sqrt(np.maximum(values, 1e-12)) / self.norms[:, None]

        sweep_work, block_work = size * (300 + 2 * size), size**3 / 6 + size * (600 + 25 * size)
        if sweeps is None:
            # The slowest direction forgets itself in about 1 / (2 * smallest eigenvalue) sweeps.
            needed = math.ceil(0.3 / max(values[0], 1e-12))
            sweeps = needed if needed * sweep_work < block_work else 0
        self.sweeps, self.shifts = sweeps, target.level_shifts()
        self.name, self.work = ("coordinate Gibbs", sweeps * sweep_work) if sweeps else ("block Gibbs", block_work)

    def _likely_ridge(self) -> Array:
        """At the scales that a rough fit suggests. At their priors' centres, collinear columns may seem tied down."""
        target, z, free = self.target, self.target.scales.center.copy(), self.target.problem.free
        learned, squares = target.scales.learns_strength, np.diag(self.gram)
        ridge = target.typical_ridge * (1e-6 if learned else 1.0) + 1e-10 * squares
        u = np.linalg.solve(self.gram + np.diag(ridge), self.correlation)
        if "sigma" in target.scales.sampled:
            variance = 2 * self.likelihood.at(u).loss / self.likelihood.total_weight
            z[0] = np.clip(0.5 * math.log(max(variance, 1e-300)), z[0] - 7, z[0])
        ridge = target.ridge_at(z)
        if learned:  # The prior will widen until it accounts for the fitted sum of squares.
            expected = math.exp(2 * z[0]) * np.sum(squares[free:] / ridge[free:])
            if (fitted := u[free:] @ self.gram[free:, free:] @ u[free:]) > expected:
                ridge[free:] *= expected / fitted
        return ridge

    def chain(self, rng: np.random.Generator) -> Chain:
        return _GramChain(self, rng)


class _GramChain(Chain):
    def __init__(self, sampler: GramSampler, rng: np.random.Generator) -> None:
        likelihood, target = sampler.likelihood, sampler.target
        height, size = likelihood.design.shape
        noise = math.exp(target.scales.center[0]) * rng.standard_normal(size)
        start = sampler.root @ (sampler.correlation @ sampler.root + noise)  # A draw under a normal prior.
        overshoot = 0.0 if target.scales.prior._is_normal else _OVERSHOOT
        block = Block(sampler.gram, sampler.correlation, np.empty((size, size)), np.empty((3, size)), overshoot)
        self.rng, walker = rng, target.walker(start, rng)
        self.state = (
            walker,
            likelihood.rows,
            likelihood.design.product(start),
            GibbsSweep(likelihood.squares, np.empty(height), sampler.sweeps) if sampler.sweeps else None,
            None if sampler.sweeps else block,
            stretch_for(walker, height),
            lines_along(sampler.shifts, likelihood.design, target.typical_variance),
        )

    def advance(self, u: Array, records: Array, tuning: bool) -> None:
        _advance(*self.state, tuning, self.rng, u, records)
