"""The bridge prior, strength * |u|^power: every Lp penalty between L0 and L2."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.compiled import Vector, inner
from bayesreg.compiled.random import Random
from bayesreg.core.capabilities import Capability
from bayesreg.core.parameters import Parameter
from bayesreg.core.registry import PRIORS
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.priors.base import Prior
from bayesreg.priors.checks import checked_strength
from bayesreg.priors.density import Density, jump_strength
from bayesreg.priors.interfaces import BlockArrays, Penalty, PriorState
from bayesreg.priors.typeset import Latex

_SMALLEST_POWER = 0.05  # Below it, the prior's draws span more than floating point does.


class BridgePenalty(Penalty):
    strength: float
    power: float

    def cost(self, u: Any) -> Any:
        return self.strength * abs(u) ** self.power

    def minimiser(self, h: float, g: float) -> float:
        """For power >= 1. Newton's method on h x + slope(x) = |g| in y = log x, falling from an upper bound."""
        rate, excess = self.strength * self.power, self.power - 1.0
        if excess == 0.0 or g == 0.0:
            return math.copysign(abs(g) - rate, g) / h if abs(g) > rate else 0.0
        y = min(math.log(abs(g) / h), math.log(abs(g) / rate) / excess)
        for _ in range(100):
            linear, curved = h * math.exp(y), rate * math.exp(excess * y)
            step = (linear + curved - abs(g)) / (linear + excess * curved)
            y -= step
            if step < 1e-9:
                break
        return math.copysign(math.exp(y), g) if y > -600.0 else 0.0

    def slope(self, u: Any) -> Any:
        return np.sign(u) * self.strength * self.power * abs(u) ** (self.power - 1.0)

    def curvature(self, u: float) -> float:
        return self.strength * self.power * (self.power - 1.0) * abs(u) ** (self.power - 2.0)


class BridgeState(PriorState):
    """exp(-|x|^power) is the mean of exp(-S x^2) over a positive stable S of index power / 2 (West 1987).

    The latent variable is S.
    """

    strength: Vector
    power: float
    unit_variance: Vector  # factor^(-2 / power) / 2
    total: float = 0.0  # Of factor |u|^power.

    def summarise(self) -> None:
        self.total = 0.0
        for j in range(self.u.size):
            self.total += self.factor[j] * abs(self.u[j]) ** self.power

    def log_density(self) -> float:
        strength, size = self.strength[0], self.u.size
        return size / self.power * math.log(strength) - strength * self.total if size else 0.0

    def stable(self, j: int, rng: Random) -> float:
        return _tilted_stable(0.5 * self.power, self.strength[0] * self.factor[j] * abs(self.u[j]) ** self.power, rng)

    def refresh(self, rng: Random) -> None:
        for j in range(self.u.size):
            self.latent[j] = self.stable(j, rng)

    def set_variances(self) -> float:
        square_width = self.strength[0] ** (-2.0 / self.power)
        for j in range(self.u.size):
            self.variance[j] = square_width * self.unit_variance[j] / self.latent[j]
        return 0.0

    def draw(self, j: int, h: float, g: float, rng: Random) -> float:
        h += self.stable(j, rng) * self.strength[0] ** (2.0 / self.power) / self.unit_variance[j]
        return g / h + rng.normal() / math.sqrt(h)

    def exchange(self, j: int, k: int, ratio: float) -> float:
        first, second, scale = abs(self.u[j]) ** self.power, abs(self.u[k]) ** self.power, abs(ratio) ** self.power
        rise = self.factor[j] * (scale * second - first) + self.factor[k] * (first / scale - second)
        return -self.strength[0] * rise


@inner
def _tilted_stable(index: float, cost: float, rng: Random) -> float:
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
        angle = abs(rng.normal()) / math.sqrt(precision) if precision else math.pi * rng.uniform()
        if not 0.0 < angle < math.pi:
            continue
        sine = math.sin(angle)
        log_b = index * math.log(math.sin(index * angle) / sine) + rest * math.log(math.sin(rest * angle) / sine)
        if cost < 1.2:
            log_stable = log_b / index - b * math.log(rng.exponential())
            if math.exp(log_stable + log_tilt) < rng.exponential():
                return math.exp(log_stable)
        else:
            log_z, w = log_b - log_peak, rng.gamma(1.0 + cost * rest) / (cost * rest)
            inverse = w**-b
            miss = cost * math.expm1(log_z) * (rest * w + index * inverse) - log_z - 0.5 * precision * angle**2
            if miss + cost * index * (inverse - 1.0 + b * math.log(w)) < rng.exponential():
                return index * cost * inverse * math.exp(log_z - log_tilt)


@dataclass(frozen=True)
class BridgeDensity(Density):
    """With rate = factor * strength, it is rate^(1 / power) exp(-rate |u|^power) / (2 Gamma(1 + 1 / power))."""

    strength: Any
    power: Any

    def penalty(self, u: Array, factor: Array) -> Array:
        return self.strength * np.abs(u) ** self.power @ factor

    def log_normaliser(self, factor: Array) -> float:
        return float(
            np.sum(math.log(2) + math.lgamma(1 + 1 / self.power) - np.log(self.strength * factor) / self.power)
        )

    def draw(self, rng: np.random.Generator, factor: Array) -> Array:
        cost = rng.standard_gamma(1 / self.power, factor.shape)
        return rng.choice([-1.0, 1.0], factor.shape) * (cost / (self.strength * factor)) ** (1 / self.power)

    def variance(self, factor: Array) -> Array:
        unit = math.exp(math.lgamma(3 / self.power) - math.lgamma(1 / self.power))
        return unit * (self.strength * factor) ** (-2 / self.power)

    def state(self, block: BlockArrays, strengths: Mapping[str, Array], resolution: Array) -> PriorState:
        return BridgeState(*block, strengths["strength"], self.power, block.factor ** (-2 / self.power) / 2)

    def widths(self, factor: float) -> dict[str, float]:
        return {"scale": self.strength ** (-1 / self.power)} if self.strength else {}

    def solver_penalty(self) -> Penalty:
        kink = 0.0 if self.power > 1 else self.strength if self.power == 1 else 1e200
        return BridgePenalty(kink, self.strength, self.power)

    def size(self, u: Array, factor: Array) -> float:
        return super().size(u, factor) ** (1 / self.power)

    def zeroing_strength(self, score: Array, hessian_diagonal: Array, factor: Array) -> float:
        return jump_strength(score, hessian_diagonal, factor, self.power) if self.power <= 1 else math.inf

    def symbolic_log_density(self, u: Any, factor: Any, xp: Any) -> Any:
        rate, power = factor * self.strength, self.power
        # Below power 1 the slope at 0, where chains start, would be 0 times infinity.
        cost = xp.switch(xp.eq(u, 0), 0.0, xp.abs(xp.switch(xp.eq(u, 0), 1.0, u)) ** power)
        return xp.log(rate) / power - rate * cost - math.log(2) - xp.gammaln(1 + 1 / power)

    def symbolic_draw(self, factor: Any, shape: Any, xp: Any) -> Any:
        """rate^(1 / power) u is uniform within +-G^(1 / power), for G ~ Gamma(1 + 1 / power)."""
        bound = xp.Gamma.dist(1 + 1 / self.power, xp.real(1), size=shape) / (factor * self.strength)
        return bound ** (1 / self.power) * xp.Uniform.dist(xp.real(-1), xp.real(1), size=shape)


@PRIORS.register
class Bridge(Prior):
    r"""The Lp prior.

    .. math:: \text{penalty} = \text{strength} \sum_j \text{factor}_j \, |u_j|^\text{power}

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

    References
    ----------
    Frank and Friedman (1993). A statistical view of some chemometrics regression tools. Technometrics 35, 109-135.

    Examples
    --------
    >>> import bayesreg as br
    >>> import numpy as np
    >>> X, y = np.eye(4), [3.0, 2.5, 0.5, -1.0]
    >>> br.Model(X, y, br.Bridge(1.0, power=1.5), intercept=False).map().coef.round(2)
    array([ 1.29,  1.  ,  0.08, -0.25])
    """

    strength: Any
    power: float
    name = "bridge"

    def __init__(
        self, strength: Any = None, *, power: float, center: Any = 0, factor: Any = 1, units: str | None = None
    ) -> None:
        if not _SMALLEST_POWER <= arguments.number("power", power) <= 2:
            raise ValueError(
                f"power must lie between {_SMALLEST_POWER} and 2, got {power}; for L0 use SpikeSlab, "
                "and for L-infinity MaxNorm"
            )
        self._set(strength=checked_strength("strength", strength), power=float(power))
        offers = {Capability.SCALE_MIXTURE, Capability.INDEPENDENT, Capability.SCALE_FAMILY}
        offers |= {Capability.CONVEX_PENALTY} if power >= 1 else {Capability.CONCAVE_PENALTY, Capability.HEAVY_TAILS}
        self._set(offers=frozenset(offers | {Capability.NORMAL} if power == 2 else offers))
        super().__init__({"strength": self.strength, "power": self.power}, center, factor, units)

    @property
    def latex(self) -> Latex:
        density = r"p(u_*) = \prod_j \frac{\lambda^{1/q}}{2 \, \Gamma(1 + 1/q)} e^{-\lambda |u_j|^q}"
        return Latex(r"\lambda \sum_j |u_j|^q", density, {"strength": r"\lambda", "power": "q"})

    @property
    def strengths(self) -> tuple[Parameter, ...]:
        return (self._strength("strength", self.strength, self.power),)

    def density(self, **strengths: Any) -> Density:
        return BridgeDensity(**strengths, power=self.power)
