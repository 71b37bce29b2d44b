"""Independent draws when prior and likelihood are both normal.

One singular value decomposition makes the posterior diagonal for every sigma and strength. Those are drawn with
the coefficients integrated out, at a cost of one pass over the singular values, and the coefficients given them.
"""

import math

import numpy as np
from scipy.linalg import solve_triangular

from bayesreg.compiled import Vector
from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.sampling.moves.variances import LikelihoodOfVariances, given_latent_variables
from bayesreg.sampling.samplers.base import Chain, MoveChain, Sampler
from bayesreg.sampling.state import ChainState
from bayesreg.sampling.target import Target


class Spectrum(LikelihoodOfVariances):
    """Rotated, response i is normal with variance sigma^2 + (width * singular_i)^2; the others have sigma^2."""

    singular: Vector
    response: Vector
    rest: float  # The others' sum of squares,
    rest_count: float  # and their number.
    width: float  # Of the prior, relative to the typical one.

    def widened(self, state: ChainState, widths: Vector) -> float:
        noise, width = 1.0 / state.parameters.noise_precision, self.width * widths[1]
        total = self.rest / noise + 2.0 * self.rest_count * state.parameters.log_sigma
        for i in range(self.singular.size):
            variance = noise + (width * self.singular[i]) ** 2
            total += math.log(variance) + self.response[i] ** 2 / variance
        return -0.5 * total

    def widen(self, state: ChainState, widths: Vector) -> None:
        self.width *= widths[1]


class ConjugateSampler(Sampler):
    """For one penalised block, beside free coefficients that are all flat."""

    name = "conjugate"

    def __init__(self, target: Target) -> None:
        target.problem.require("the conjugate sampler", [Capability.NORMAL, Capability.QUADRATIC_LOSS])
        self.target, self.free = target, target.problem.free
        likelihood = target.problem.likelihood
        if likelihood.y.size > target.problem.size:
            likelihood = likelihood.compressed
        self.likelihood, root = likelihood, np.sqrt(likelihood.weights)
        design, response = (likelihood.design.transposed() * root).T, root * (likelihood.y - likelihood.offset)
        self.sd = np.sqrt(target.typical_variance[self.free :])
        penalised = design[:, self.free :] * self.sd
        # Flat coefficients integrate out by projection; given the others they are least squares plus noise.
        basis, self.triangle = np.linalg.qr(design[:, : self.free])
        self.free_response, self.free_overlap = basis.T @ response, basis.T @ penalised
        response = response - basis @ self.free_response
        left, self.singular, self.right = np.linalg.svd(penalised - basis @ self.free_overlap, full_matrices=False)
        self.response = left.T @ response
        self.rest = 2 * likelihood.constant + float(np.sum((response - left @ self.response) ** 2))
        self.rest_count = likelihood.total_weight - self.free - self.singular.size
        self.warmup = 50 if target.problem.parameters.sampled else 0
        self.work = self.right.size + 100 * target.problem.size

    def chain(self, rng: np.random.Generator) -> Chain:
        return _ConjugateChain(self, rng)

    def width(self, z: Array) -> Array:
        """Of the prior at each z, relative to the typical one."""
        problem = self.target.problem
        if not self.sd.size:
            return np.ones(z.shape[:-1])
        return np.sqrt(problem.densities(z)[1].variance(problem.factor[self.free])) / self.sd[0]


class _ConjugateChain(MoveChain):
    """Its moves update the parameters alone. The coefficients follow for many draws at once, through BLAS."""

    def __init__(self, sampler: ConjugateSampler, rng: np.random.Generator) -> None:
        self.sampler, self.rng, target = sampler, rng, sampler.target
        state = target.state(sampler.likelihood, np.zeros(target.problem.size), rng)
        width = float(sampler.width(state.parameters.z))
        spectrum = Spectrum(sampler.singular, sampler.response, sampler.rest, sampler.rest_count, width)
        super().__init__(target.problem, state, 2 * given_latent_variables(state, spectrum, target.directions))

    def advance(self, u: Array, z: Array, diverged: Array, tuning: bool) -> None:
        super().advance(u, z, diverged, tuning)
        if tuning or not len(u):
            return
        sampler = self.sampler
        sigma, width = np.exp(sampler.target.problem.parameters.log_sigma(z))[:, None], sampler.width(z)[:, None]
        noise = self.rng.standard_normal(u.shape)
        # A draw from the prior, corrected along the singular vectors, which are all that the data inform.
        x = width * noise[:, sampler.free :]
        kept = sigma / np.hypot(sigma, width * sampler.singular)
        mean = (width * kept / sigma) ** 2 * sampler.singular * sampler.response
        along = x @ sampler.right.T
        if sampler.singular.size == x.shape[1]:
            x = (mean + kept * along) @ sampler.right
        else:
            x += (mean + (kept - 1) * along) @ sampler.right
        u[:, sampler.free :] = x * sampler.sd
        rotated = sampler.free_response - x @ sampler.free_overlap.T + sigma * noise[:, : sampler.free]
        u[:, : sampler.free] = solve_triangular(sampler.triangle, rotated.T, check_finite=False).T
