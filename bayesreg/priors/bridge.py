"""The bridge prior, strength * |u|^power: every Lp penalty between L0 and L2."""

import math
from typing import Any, NamedTuple

import numpy as np

from bayesreg import arguments
from bayesreg.arguments import Array
from bayesreg.compiled import inner, with_methods
from bayesreg.priors.base import Prior, Strength, checked_strength, jump_strength
from bayesreg.priors.interfaces import Theta

_SMALLEST_POWER = 0.05  # Below it, the prior's draws span more than floating point does.


@with_methods
class BridgePenalty(NamedTuple):
    strength: float
    power: float

    def cost(self, u: Any) -> Any:
        return self.strength * np.abs(u) ** self.power

    def minimiser(self, h: float, g: float) -> float:
        """For power >= 1. Newton's method on h x + slope(x) = |g| in y = log x, falling from an upper bound."""
        pull, bend = self.strength * self.power, self.power - 1.0
        if bend == 0.0 or g == 0.0:
            return math.copysign(abs(g) - pull, g) / h if abs(g) > pull else 0.0
        y = min(math.log(abs(g) / h), math.log(abs(g) / pull) / bend)
        for _ in range(100):
            linear, curved = h * math.exp(y), pull * math.exp(bend * y)
            step = (linear + curved - abs(g)) / (linear + bend * curved)
            y -= step
            if step < 1e-9:
                break
        return math.copysign(math.exp(y), g) if y > -600.0 else 0.0

    def kink(self) -> float:
        return 0.0 if self.power > 1.0 else self.strength if self.power == 1.0 else 1e200

    def slope(self, u: Any) -> Any:
        return np.sign(u) * self.strength * self.power * np.abs(u) ** (self.power - 1.0)

    def curvature(self, u: float) -> float:
        return self.strength * self.power * (self.power - 1.0) * abs(u) ** (self.power - 2.0)


@with_methods
class BridgeState(NamedTuple):
    """exp(-|x|^power) is the mean of exp(-S x^2) over a positive stable S of index power / 2 (West 1987)."""

    factor: Array
    power: float
    unit_variance: Array  # factor^(-2 / power) / 2
    latent: Array  # S
    sums: Array

    def summarise(self, u: Array) -> None:
        self.sums[0] = 0.0
        for j in range(u.size):
            self.sums[0] += self.factor[j] * abs(u[j]) ** self.power

    def log_density(self, u: Array, theta: Theta) -> float:
        return u.size / self.power * math.log(theta[0]) - theta[0] * self.sums[0] if u.size else 0.0

    def refresh(self, u: Array, theta: Theta, rng: np.random.Generator) -> None:
        for j in range(u.size):
            self.latent[j] = _tilted_stable(0.5 * self.power, theta[0] * self.factor[j] * abs(u[j]) ** self.power, rng)

    def variances(self, theta: Theta, out: Array) -> float:
        square_width = theta[0] ** (-2.0 / self.power)
        for j in range(out.size):
            out[j] = square_width * self.unit_variance[j] / self.latent[j]
        return 0.0

    def draw(self, j: int, u: float, h: float, g: float, theta: Theta, rng: np.random.Generator) -> float:
        stable = _tilted_stable(0.5 * self.power, theta[0] * self.factor[j] * abs(u) ** self.power, rng)
        h += stable * theta[0] ** (2.0 / self.power) / self.unit_variance[j]
        return g / h + rng.standard_normal() / math.sqrt(h)


@inner
def _tilted_stable(index: float, cost: float, rng: np.random.Generator) -> float:
    """Draw a positive stable S weighted by exp(-S x^2), where cost = |x|^(2 index).

    Kanter's form is S = (B(angle) / E^(1 - index))^(1 / index), for a uniform angle and an exponential E, and a small
    cost is met by plain rejection. For a large one, write z = B(angle) / B(0) and E = cost (1 - index) z w. The
    density of (angle, log w) is z w exp(-cost z psi), with psi = (1 - index) w + index w^-b >= 1. Since
    log z >= index (1 - index) angle^2 / 2, a normal angle and a gamma w (the tangent to w^-b at 1) lie above it.
    """
    if index == 1.0:
        return 1.0
    rest = 1.0 - index
    b, log_peak = rest / index, index * math.log(index) + rest * math.log(rest)
    precision = (cost - 1.0) * index * rest
    precision = precision if precision > 0.16 else 0.0
    log_tilt = math.log(cost) / index if cost > 0.0 else -math.inf
    while True:
        angle = abs(rng.standard_normal()) / math.sqrt(precision) if precision else math.pi * rng.random()
        if not 0.0 < angle < math.pi:
            continue
        sine = math.sin(angle)
        log_b = index * math.log(math.sin(index * angle) / sine) + rest * math.log(math.sin(rest * angle) / sine)
        if cost < 1.2:
            log_stable = log_b / index - b * math.log(rng.standard_exponential())
            if math.exp(log_stable + log_tilt) < rng.standard_exponential():
                return math.exp(log_stable)
        else:
            log_z, w = log_b - log_peak, rng.standard_gamma(1.0 + cost * rest) / (cost * rest)
            inverse = w**-b
            miss = cost * math.expm1(log_z) * (rest * w + index * inverse) - log_z - 0.5 * precision * angle**2
            if miss + cost * index * (inverse - 1.0 + b * math.log(w)) < rng.standard_exponential():
                return index * cost * inverse * math.exp(log_z - log_tilt)


class Bridge(Prior):
    """The Lp prior: penalty = strength * sum factor * |u|^power.

    Power 1 is ``Laplace(strength)`` and power 2 is ``Gaussian(2 * strength)``. Between them the mode has no exact
    zeros. Below 1 the penalty is not convex, so the mode is a local one.

    Parameters
    ----------
    strength : float or hyperprior, optional
        Left out, or given as a hyperprior, it is learned.
    power : float
        From 0.05 to 2.
    center, factor, units
        As for every prior; u = coef - center.
    """

    strength: Any
    power: float
    _pymc_module = "bridge"

    def __init__(
        self, strength: Any = None, *, power: float, center: Any = 0, factor: Any = 1, units: str | None = None
    ) -> None:
        if not _SMALLEST_POWER <= arguments.number("power", power) <= 2:
            raise ValueError(
                f"power must lie between {_SMALLEST_POWER} and 2, got {power}; for L0 use SpikeSlab, "
                "and for L-infinity MaxNorm"
            )
        self._set(strength=checked_strength("strength", strength), power=float(power))
        self._set(_mode_method="convex" if power >= 1 else "concave", _is_normal=power == 2)
        super().__init__({"strength": self.strength, "power": self.power}, center, factor, units)

    def _strengths(self) -> tuple[Strength, ...]:
        return (Strength("strength", 0, self.power, self.strength),)

    def _total_penalty(self, u: Array, factor: Array, theta: Theta) -> Array:
        return theta[0] * np.abs(u) ** self.power @ factor

    def _log_normaliser(self, factor: Array, theta: Theta) -> float:
        return float(np.sum(math.log(2) + math.lgamma(1 + 1 / self.power) - np.log(theta[0] * factor) / self.power))

    def _draw(self, rng: np.random.Generator, factor: Array, theta: Theta) -> Array:
        cost = rng.standard_gamma(1 / self.power, factor.shape)
        return rng.choice([-1.0, 1.0], factor.shape) * (cost / (theta[0] * factor)) ** (1 / self.power)

    def _variance(self, factor: Array, theta: Theta) -> Array:
        return math.exp(math.lgamma(3 / self.power) - math.lgamma(1 / self.power)) * (theta[0] * factor) ** (
            -2 / self.power
        )

    def _scales(self, theta: Theta) -> dict[str, float]:
        return {"scale": theta[0] ** (-1 / self.power)} if theta[0] else {}

    def _size(self, u: Array, factor: Array, unit: Theta) -> float:
        return float(self._total_penalty(u, factor, unit)) ** (1 / self.power)

    def _zeroing_strength(self, pull: Array, stiffness: Array, factor: Array, unit: Theta) -> float:
        return jump_strength(pull, stiffness, factor, self.power) if self.power <= 1 else math.inf

    def _penalty_kernel(self, theta: Theta) -> BridgePenalty:
        return BridgePenalty(float(theta[0]), self.power)

    def _state(self, factor: Array, resolution: Array) -> BridgeState:
        return BridgeState(factor, self.power, factor ** (-2 / self.power) / 2, np.ones(factor.size), np.zeros(1))
