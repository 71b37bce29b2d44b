"""The L-infinity prior, strength * max |u|. It alone is not a product over the coefficients."""

import math
from typing import Any, NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import inner, with_methods
from bayesreg.compiled.special import normal_excess
from bayesreg.priors.base import Prior, Strength, checked_strength
from bayesreg.priors.interfaces import Theta


class BoundPenalty(NamedTuple):
    strength: float


@with_methods
class MaxNormState(NamedTuple):
    """Given a bound t, with density exp(-strength t), factor * u is uniform on the cube [-t, t]^p."""

    factor: Array
    latent: Array  # No coefficient has one of its own.
    sums: Array  # max factor |u|, and t.

    def summarise(self, u: Array) -> None:
        self.sums[0] = self.energy(u, (1.0, 0.0))

    def log_density(self, u: Array, theta: Theta) -> float:
        return u.size * math.log(theta[0]) - theta[0] * self.sums[0] if u.size else 0.0

    def refresh(self, u: Array, theta: Theta, rng: np.random.Generator) -> None:
        self.sums[1] = (self.energy(u, theta) + rng.standard_exponential()) / theta[0]

    def variances(self, theta: Theta, out: Array) -> float:
        for j in range(out.size):
            out[j] = (out.size + 1.0) * (out.size + 2.0) / (3.0 * (theta[0] * self.factor[j]) ** 2)
        return 0.0

    def draw(self, j: int, u: float, h: float, g: float, theta: Theta, rng: np.random.Generator) -> float:
        return math.copysign(1.0, g) * _draw_within(h, abs(g), self.sums[1] / self.factor[j], rng)

    def energy(self, u: Array, theta: Theta) -> float:
        largest = 0.0
        for j in range(u.size):
            largest = max(largest, self.factor[j] * abs(u[j]))
        return theta[0] * largest

    def add_force(self, u: Array, theta: Theta, force: Array) -> None:
        top = 0
        for j in range(u.size):
            if self.factor[j] * abs(u[j]) > self.factor[top] * abs(u[top]):
                top = j
        if u.size:
            force[top] -= math.copysign(theta[0] * self.factor[top], u[top])


@inner
def _draw_within(h: float, g: float, bound: float, rng: np.random.Generator) -> float:
    """Draw from exp(-h u^2 / 2 + g u) on [-bound, bound], for g >= 0."""
    peak = bound if g >= h * bound else g / h
    while (peak + bound) * (g + 0.5 * h * (bound - peak)) < 2.0:  # Nearly flat: its ends differ by under e^2.
        u = bound * (2.0 * rng.random() - 1.0)
        if (peak - u) * (g - 0.5 * h * (peak + u)) < rng.standard_exponential():
            return u
    while True:
        if h > 0.0:
            u = bound - normal_excess((g - h * bound) / math.sqrt(h), rng) / math.sqrt(h)
        else:
            u = bound - rng.standard_exponential() / g
        if u >= -bound:
            return u


class MaxNorm(Prior):
    """The L-infinity prior: penalty = strength * max factor * |u|.

    Its mode ties the largest coefficients at one size. Every column widens the prior of all the others, even an empty
    one.

    Parameters
    ----------
    strength : float or hyperprior, optional
        Left out, or given as a hyperprior, it is learned.
    center, factor, units
        As for every prior; u = coef - center.
    """

    strength: Any
    _pymc_module = "max_norm"
    _mode_method = "bound"
    _sampling = "whole"

    def __init__(self, strength: Any = None, *, center: Any = 0, factor: Any = 1, units: str | None = None) -> None:
        self._set(strength=checked_strength("strength", strength))
        super().__init__({"strength": self.strength}, center, factor, units)

    def _strengths(self) -> tuple[Strength, ...]:
        return (Strength("strength", 0, 1.0, self.strength),)

    def _total_penalty(self, u: Array, factor: Array, theta: Theta) -> Array:
        return theta[0] * np.max(factor * np.abs(u), axis=-1, initial=0)

    def _log_normaliser(self, factor: Array, theta: Theta) -> float:
        return math.lgamma(factor.size + 1) + float(np.log(2 / (theta[0] * factor)).sum())

    def _draw(self, rng: np.random.Generator, factor: Array, theta: Theta) -> Array:
        bound = rng.standard_gamma(factor.shape[-1] + 1, (*factor.shape[:-1], 1)) / theta[0]
        return bound * rng.uniform(-1, 1, factor.shape) / factor

    def _variance(self, factor: Array, theta: Theta) -> Array:
        return (factor.size + 1) * (factor.size + 2) / (3 * (theta[0] * factor) ** 2)

    def _scales(self, theta: Theta) -> dict[str, float]:
        return {"scale": 1 / theta[0]} if theta[0] else {}

    def _size(self, u: Array, factor: Array, unit: Theta) -> float:
        return float(self._total_penalty(u, factor, unit))

    def _zeroing_strength(self, pull: Array, stiffness: Array, factor: Array, unit: Theta) -> float:
        return float(np.sum(pull / factor))

    def _penalty_kernel(self, theta: Theta) -> BoundPenalty:
        return BoundPenalty(float(theta[0]))

    def _state(self, factor: Array, resolution: Array) -> MaxNormState:
        return MaxNormState(factor, np.zeros(factor.size), np.zeros(2))
