"""Independent draws when prior and likelihood are both normal.

One singular value decomposition makes the posterior diagonal for every sigma and strength. Those are drawn with
the coefficients integrated out, at a cost of one pass over the singular values, and the coefficients given them.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from bayesreg.arguments import Array
from bayesreg.compiled import kernel, with_methods
from bayesreg.compiled.linalg import copy
from bayesreg.sampling.base import Chain, Sampler, Target, Walker
from bayesreg.sampling.scale_moves import COLLAPSED, widen_prior


@with_methods
class Spectrum(NamedTuple):
    """Rotated, response i is normal with variance sigma^2 + (width * singular_i)^2; the others have sigma^2."""

    singular: Array
    response: Array
    rest: float  # The others' sum of squares,
    rest_count: float  # and their number.
    width: Array  # Of the prior, relative to the typical one. One element.

    def widened(self, log_width: float, log_sigma: float) -> float:
        noise, width = math.exp(2.0 * log_sigma), self.width[0] * math.exp(log_width)
        total = self.rest / noise + 2.0 * self.rest_count * log_sigma
        for i in range(self.singular.size):
            variance = noise + (width * self.singular[i]) ** 2
            total += math.log(variance) + self.response[i] ** 2 / variance
        return -0.5 * total

    def widen(self, width: float) -> None:
        self.width[0] *= width


@kernel
def _draw_scales(
    walker: Walker, spectrum: Spectrum, tuning: bool, rng: np.random.Generator, widths: Array, records: Array
) -> None:
    for draw in range(widths.size):
        for _ in range(2):
            widen_prior(walker, spectrum, COLLAPSED, tuning, rng)
        widths[draw] = spectrum.width[0]
        copy(walker.z, records[draw])


class ConjugateSampler(Sampler):
    """Needs every free coefficient to be flat."""

    name = "conjugate"

    def __init__(self, target: Target) -> None:
        self.target, self.free = target, target.problem.free
        likelihood = target.problem.likelihood
        if likelihood.y.size > target.problem.size:
            likelihood = likelihood.compressed
        root = np.sqrt(likelihood.weights)
        design, response = (likelihood.design.transposed() * root).T, root * (likelihood.y - likelihood.offset)
        self.sd = np.sqrt(target.typical_variance)
        penalised = design[:, self.free :] * self.sd
        # Flat coefficients integrate out by projection; given the others they are least squares plus noise.
        basis, self.triangle = np.linalg.qr(design[:, : self.free])
        self.free_response, self.free_overlap = basis.T @ response, basis.T @ penalised
        response = response - basis @ self.free_response
        left, self.singular, self.right = np.linalg.svd(penalised - basis @ self.free_overlap, full_matrices=False)
        self.response = left.T @ response
        self.rest = 2 * likelihood.constant + float(np.sum((response - left @ self.response) ** 2))
        self.rest_count = likelihood.total_weight - self.free - self.singular.size
        self.warmup = 50 if target.scales.sampled else 0
        self.work = self.right.size + 100 * target.problem.size

    def chain(self, rng: np.random.Generator) -> Chain:
        return _ConjugateChain(self, rng)


class _ConjugateChain(Chain):
    def __init__(self, sampler: ConjugateSampler, rng: np.random.Generator) -> None:
        self.sampler, self.rng = sampler, rng
        target = sampler.target
        self.walker = target.walker(np.zeros(target.problem.size), rng)
        factor = target.problem.factor[sampler.free :][:1]
        ratio = target.scales.prior._variance(factor, target.scales.theta(self.walker.z)) / sampler.sd[:1] ** 2
        width = np.sqrt(ratio) if ratio.size else np.ones(1)
        self.spectrum = Spectrum(sampler.singular, sampler.response, sampler.rest, sampler.rest_count, width)

    def advance(self, u: Array, records: Array, tuning: bool) -> None:
        sampler, widths = self.sampler, np.empty(len(u))
        _draw_scales(self.walker, self.spectrum, tuning, self.rng, widths, records)
        if tuning or not len(u):
            return
        sigma, width = np.exp(records[:, :1]), widths[:, None]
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
