"""The formulas and compiled forms of l1 |u| + l2 u^2 / 2, which the priors in ``elastic_net`` share."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.compiled import Indices, Vector, inline, inner
from bayesreg.compiled.random import Random
from bayesreg.compiled.special import mills_ratio, normal_excess
from bayesreg.core import numeric
from bayesreg.guards.arguments import Array
from bayesreg.priors.density import Density, distinct
from bayesreg.priors.interfaces import BlockArrays, Penalty, PriorState

_OVERSHOOT = 0.4
_SERIES_FROM = 20.0  # Of l1 / sqrt(l2). Eight terms reach rounding error there.
_NEWTON_STEPS = 3  # The start is within 10% of the answer.


class ElasticNetPenalty(Penalty):
    """Its ``kink`` is l1."""

    l2: float

    def cost(self, u: float) -> float:
        return self.kink * abs(u) + 0.5 * self.l2 * u * u

    def slope(self, u: float) -> float:
        return math.copysign(self.kink, u) + self.l2 * u

    def curvature(self, u: float) -> float:
        return self.l2

    def minimiser(self, h: float, g: float) -> float:
        return math.copysign(abs(g) - self.kink, g) / (h + self.l2) if abs(g) > self.kink else 0.0


class ElasticNetState(PriorState):
    """The elastic net as a scale mixture: var(u) = 1 / (l2 + l1^2 / t), with each strength times the factor.

    With l2 = 0, t is exponential whatever l1 is, and is stored as it stands. Otherwise d = sqrt(k^2 + t) - k,
    where k = l1 / sqrt(l2), has density exp(-k d - d^2 / 2) / mills_ratio(k). What is stored then is a quadratic
    fit to d's cumulative hazard, which is nearly a unit exponential at all strengths.
    """

    l1: Vector
    l2: Vector
    levels: Vector  # The distinct factors,
    counts: Indices  # and how many columns have each.
    absolute: float = 0.0  # The sum of factor |u|,
    square: float = 0.0  # and of factor u^2 / 2.

    def summarise(self) -> None:
        u, factor, absolute, square = self.u, self.factor, 0.0, 0.0
        for j in range(u.size):
            absolute += factor[j] * abs(u[j])
            square += factor[j] * u[j] * u[j]
        self.absolute, self.square = absolute, 0.5 * square

    def log_density(self) -> float:
        l1, l2, size = self.l1[0], self.l2[0], self.u.size
        total = -l1 * self.absolute - l2 * self.square
        if l2 == 0.0:
            return total + size * math.log(l1) if size else 0.0
        if l1 > 0.0:
            for i in range(self.levels.size):
                total -= self.counts[i] * math.log(mills_ratio(l1 * math.sqrt(self.levels[i] / l2)))
        return total + 0.5 * size * math.log(l2)

    def refresh(self, rng: Random) -> None:
        l1, l2 = self.l1[0], self.l2[0]
        level = k = hazard = slope = 0.0
        for j in range(self.u.size if l1 > 0.0 else 0):
            t = draw_mixing(l1 * self.factor[j] * abs(self.u[j]), rng)
            if l2 > 0.0:
                if self.factor[j] != level:
                    level = self.factor[j]
                    k, hazard, slope = _hazard_fit(l1, l2, level)
                d = t / (math.sqrt(k * k + t) + k)
                t = d * (hazard + 0.5 * slope * d)
            self.latent[j] = t

    def set_variances(self) -> float:
        l1, l2, factor, latent, out = self.l1[0], self.l2[0], self.factor, self.latent, self.variance
        if l1 > 0.0 and l2 > 0.0:
            return _mixed_variances(factor, latent, l1, l2, out)
        for j in range(out.size):
            out[j] = 1.0 / (l2 * factor[j]) if l1 == 0.0 else latent[j] / (l1 * factor[j]) ** 2
        return 0.0

    def draw(self, j: int, h: float, g: float, rng: Random) -> float:
        l1, h = self.l1[0] * self.factor[j], h + self.l2[0] * self.factor[j]
        return _overrelax(self.u[j], h, g, l1, rng) if 0.0 < l1 * l1 < 1.5 * h else draw_two_sided(h, g, l1, rng)


@inline
def _overrelax(u: float, h: float, g: float, l1: float, rng: Random) -> float:
    """Where the kink is mild: step past the mean of a normal that has a line in place of |u|, and correct for that.

    It needs no error function, and overshooting carries collinear coefficients along faster than fresh draws do.
    """
    sd = 1.0 / math.sqrt(h)
    slope = min(max(g * sd / (l1 * sd + 1.25), -1.0), 1.0)
    mean = (g - l1 * slope) * sd * sd
    new = mean - _OVERSHOOT * (u - mean) + math.sqrt(1.0 - _OVERSHOOT**2) * sd * rng.normal()
    return new if l1 * (abs(new) - abs(u) - slope * (new - u)) < rng.exponential() else u


@inline
def draw_mixing(x: float, rng: Random) -> float:
    """Draw t where 1 / t is inverse Gaussian with mean 1 / x and shape 1, in a form that holds down to x = 0."""
    half = 0.5 * rng.normal() ** 2
    larger = x + half + math.sqrt(half * (2.0 * x + half))
    return larger if rng.uniform() * (larger + x) <= larger else x * x / larger


@inner
def _hazard_fit(l1: float, l2: float, factor: float) -> tuple[float, float, float]:
    """k, and the level and slope of the hazard of d at 0."""
    k = l1 * math.sqrt(factor / l2)
    return k, 1.0 / mills_ratio(k), (0.7 + k) / (1.0 + k)


@inner
def _mixed_variances(factor: Array, latent: Array, l1: float, l2: float, out: Array) -> float:
    total = level = k = hazard = slope = 0.0
    for j in range(out.size):
        if factor[j] != level:
            level = factor[j]
            k, hazard, slope = _hazard_fit(l1, l2, level)
        jacobian = math.sqrt(hazard * hazard + 2.0 * slope * latent[j])
        d = 2.0 * latent[j] / (hazard + jacobian)
        t = d * (2.0 * k + d)
        out[j] = t / (l2 * level * (t + k * k))
        total += math.log(hazard / jacobian) - 0.5 * t
    return total


@inner
def draw_two_sided(h: float, g: float, l1: float, rng: Random) -> float:
    """Draw from exp(-h u^2 / 2 + g u - l1 |u|): a truncated normal on each side of zero."""
    if h == 0.0:
        size = rng.exponential()
        return size / (l1 - g) if 2.0 * l1 * rng.uniform() < l1 + g else -size / (l1 + g)
    sd = 1.0 / math.sqrt(h)
    if l1 == 0.0:
        return sd * (g * sd + rng.normal())
    right, left = (l1 - g) * sd, (l1 + g) * sd
    if rng.uniform() * (1.0 + mills_ratio(left) / mills_ratio(right)) < 1.0:
        return sd * normal_excess(right, rng)
    return -sd * normal_excess(left, rng)


@dataclass(frozen=True)
class ElasticNetDensity(Density):
    l1: Any = 0.0
    l2: Any = 0.0

    def penalty(self, u: Array, factor: Array) -> Array:
        return (self.l1 * np.abs(u) + self.l2 * u**2 / 2) @ factor

    def log_normaliser(self, factor: Array) -> float:
        from scipy.special import erfcx

        l1, l2 = self.l1 * factor, self.l2 * factor
        if self.l2 == 0:
            return float(np.log(2 / l1).sum())
        return float(np.log(np.sqrt(2 * np.pi / l2) * erfcx(l1 / np.sqrt(2 * l2))).sum())

    def log_densities(self, u: Array, factor: Array) -> Array:
        l1, l2 = (np.broadcast_to(each, len(u)) for each in (self.l1, self.l2))
        levels, counts = distinct(factor)
        masses = math.log(2) + log_half_mass(np.outer(l1, levels), np.outer(l2, levels), numeric)
        return -l1 * (np.abs(u) @ factor) - l2 * (u**2 @ factor) / 2 - masses @ counts

    def draw(self, rng: np.random.Generator, factor: Array) -> Array:
        """By rejection of |u| from the best exponential envelope, whose rate solves rate^2 - l1 rate = l2."""
        l1, l2 = (self.l1 * factor).ravel(), (self.l2 * factor).ravel()
        mean = 2 / (l1 + np.sqrt(l1**2 + 4 * l2))
        size, waiting = np.empty(factor.size), np.arange(factor.size)
        while waiting.size:
            size[waiting] = rng.exponential(mean[waiting])
            miss = l2[waiting] * (size[waiting] - mean[waiting]) ** 2 / 2
            waiting = waiting[rng.standard_exponential(waiting.size) < miss]
        return (size * rng.choice([-1.0, 1.0], factor.size)).reshape(factor.shape)

    def variance(self, factor: Array) -> Array:
        return 1 / ((self.l1 * factor) ** 2 / 2 + self.l2 * factor)

    def state(self, block: BlockArrays, strengths: Mapping[str, Array], resolution: Array) -> PriorState:
        l1, l2 = (strengths.get(name, np.zeros(1)) for name in ("l1", "l2"))
        return ElasticNetState(*block, l1, l2, *distinct(block.factor))

    def widths(self, factor: float) -> dict[str, float]:
        l1, l2 = self.l1 * factor, self.l2 * factor
        return ({"Laplace scale": 1 / l1} if l1 else {}) | ({"normal sd": l2**-0.5} if l2 else {})

    def solver_penalty(self) -> Penalty:
        return ElasticNetPenalty(self.l1, self.l2)

    def symbolic_log_density(self, u: Any, factor: Any, xp: Any) -> Any:
        l1, l2 = factor * self.l1, factor * self.l2
        return -l1 * xp.abs(u) - l2 * u**2 / 2 - math.log(2) - log_half_mass(l1, l2, xp)

    def symbolic_draw(self, factor: Any, shape: Any, xp: Any) -> Any:
        signed = xp.Laplace.dist(xp.real(0), xp.real(1), size=shape)
        return xp.sign(signed) * size_at_hazard(xp.abs(signed), factor * self.l1, factor * self.l2, xp)


def size_at_hazard(level: Any, l1: Any, l2: Any, xp: Any) -> Any:
    """Solves H(|u|) = level by Newton's method, where H is the cumulative hazard of |u|.

    With M(l1) the half mass, the hazard is 1 / M(l1 + l2 u) and H(u) = l1 u + l2 u^2 / 2 + log(M(l1) * hazard).
    The hazard's slope lies between 2 l2 / pi and l2, so a quadratic gives the start.
    """
    log_mass = log_half_mass(l1, l2, xp)
    hazard = xp.exp(-log_mass)
    u = 2 * level / (hazard + xp.sqrt(hazard**2 + 1.6 * l2 * level))
    for _ in range(_NEWTON_STEPS):
        log_beyond = log_half_mass(l1 + l2 * u, l2, xp)
        u -= (l1 * u + l2 * u**2 / 2 + (log_mass - log_beyond) - level) * xp.exp(log_beyond)
    return u


class NormalDensity(ElasticNetDensity):
    def size(self, u: Array, factor: Array) -> float:
        return math.sqrt(factor @ u**2)


def log_half_mass(l1: Any, l2: Any, xp: Any) -> Any:
    """The log of the integral of exp(-l1 u - l2 u^2 / 2) over u > 0.

    With k = l1 / sqrt(l2), the integral is sqrt(pi / (2 l2)) exp(k^2 / 2) erfc(k / sqrt 2). For large k, and at
    l2 = 0, it is (1 - t + 3 t^2 - 15 t^3 + ...) / l1 with t = 1 / k^2, whose gradient does not cancel.
    """
    far = (l1 > 0) & (l1**2 >= _SERIES_FROM**2 * l2)
    # Each branch gets harmless values where it is unused, or its gradient would be 0 times infinity.
    rate, precision = xp.where(far, l1, 1.0), xp.where(far, 1.0, l2)
    # Powers, not quotients: l1 or l2 may be the constant 0, and PyTensor 2 rewrites switch(., 0, 0) / x without end.
    t, k = xp.where(far, l2, 0.0) * rate**-2, xp.where(far, 0.0, l1) * precision**-0.5
    series = 1.0
    for odd in range(15, 0, -2):
        series = 1 - odd * t * series
    near = 0.5 * (math.log(math.pi / 2) - xp.log(precision) + k**2) + xp.log(xp.erfc(k / math.sqrt(2)))
    return xp.where(far, xp.log(series) - xp.log(rate), near)
