"""A prior from outside the package: penalty = strength * sum factor * u^4. It is no mixture of normals."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.compiled import Vector
from bayesreg.core.capabilities import Capability as Offers
from bayesreg.priors import Prior
from bayesreg.priors.checks import checked_strength
from bayesreg.priors.density import Density
from bayesreg.priors.interfaces import Penalty, PriorState

LOG_MASS, VARIANCE = math.log(2 * math.gamma(1.25)), math.gamma(0.75) / math.gamma(0.25)  # Of exp(-u^4).


class QuarticPenalty(Penalty):
    strength: float

    def cost(self, u):
        return self.strength * u**4

    def slope(self, u):
        return 4 * self.strength * u**3

    def curvature(self, u):
        return 12 * self.strength * u**2

    def minimiser(self, h, g):
        """The one real root of the cubic h u + slope(u) = g."""
        unit = math.sqrt(h / (3 * self.strength))
        return unit * math.sinh(math.asinh(3 * g / (h * unit)) / 3)


class QuarticState(PriorState):
    strength: Vector

    def log_density(self):
        total = 0.0
        for j in range(self.u.size):
            total += math.log(self.strength[0]) / 4 - self.strength[0] * self.factor[j] * self.u[j] ** 4
        return total

    def add_gradient(self, out):
        for j in range(self.u.size):
            out[j] -= 4 * self.strength[0] * self.factor[j] * self.u[j] ** 3

    def set_variances(self):
        for j in range(self.u.size):
            self.variance[j] = VARIANCE / math.sqrt(self.strength[0] * self.factor[j])
        return 0.0

    def draw(self, j, h, g, rng):
        """A random walk Metropolis step."""
        rate, old = self.strength[0] * self.factor[j], self.u[j]
        new = old + 2 * rng.normal() / math.sqrt(h + 3 * math.sqrt(rate))
        rise = rate * (new**4 - old**4) + (new - old) * (h * (new + old) / 2 - g)
        return new if rise < rng.exponential() else old


@dataclass(frozen=True)
class QuarticDensity(Density):
    strength: Any

    def penalty(self, u, factor):
        return self.strength * u**4 @ factor

    def log_normaliser(self, factor):
        return np.sum(LOG_MASS - np.log(self.strength * factor) / 4)

    def draw(self, rng, factor):
        bound = (rng.gamma(1.25, size=factor.shape) / (self.strength * factor)) ** 0.25
        return rng.uniform(-bound, bound)

    def variance(self, factor):
        return VARIANCE / np.sqrt(self.strength * factor)

    def state(self, block, strengths, resolution):
        return QuarticState(*block, strengths["strength"])

    def solver_penalty(self):
        return QuarticPenalty(0.0, self.strength)

    def symbolic_log_density(self, u, factor, xp):
        return xp.log(self.strength * factor) / 4 - LOG_MASS - self.strength * factor * u**4

    def symbolic_draw(self, factor, shape, xp):
        bound = (xp.Gamma.dist(1.25, 1, size=shape) / (self.strength * factor)) ** 0.25
        return bound * xp.Uniform.dist(-1, 1, size=shape)


class Quartic(Prior):
    name = "quartic"
    offers = frozenset({Offers.CONVEX_PENALTY, Offers.GRADIENT, Offers.INDEPENDENT, Offers.SCALE_FAMILY})

    def __init__(self, strength=None, *, center=0, factor=1, units=None):
        self._set(strength=checked_strength("strength", strength))
        super().__init__({"strength": self.strength}, center, factor, units)

    @property
    def strengths(self):
        return (self._strength("strength", self.strength, 4.0),)

    def density(self, **strengths):
        return QuarticDensity(**strengths)
