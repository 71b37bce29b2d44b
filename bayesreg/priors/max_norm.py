"""The L-infinity prior, strength * max |u|. It alone is not a product over the coefficients."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.compiled import Vector, inner
from bayesreg.compiled.random import Random
from bayesreg.compiled.special import normal_excess
from bayesreg.core.capabilities import Capability
from bayesreg.core.parameters import Parameter
from bayesreg.core.registry import PRIORS
from bayesreg.guards.arguments import Array
from bayesreg.priors.base import Prior
from bayesreg.priors.checks import checked_strength
from bayesreg.priors.density import Density
from bayesreg.priors.interfaces import BlockArrays, BoundPenalty, PriorState
from bayesreg.priors.typeset import Latex


class MaxNormState(PriorState):
    """Given a bound t, with density exp(-strength t), factor * u is uniform on the cube [-t, t]^p."""

    strength: Vector
    largest: float = 0.0  # max factor |u|
    bound: float = 0.0

    def summarise(self) -> None:
        largest = 0.0
        for j in range(self.u.size):
            largest = max(largest, self.factor[j] * abs(self.u[j]))
        self.largest = largest

    def log_density(self) -> float:
        return self.u.size * math.log(self.strength[0]) - self.strength[0] * self.largest if self.u.size else 0.0

    def refresh(self, rng: Random) -> None:
        self.summarise()
        self.bound = self.largest + rng.exponential() / self.strength[0]

    def set_variances(self) -> float:
        size = self.u.size
        for j in range(size):
            self.variance[j] = (size + 1.0) * (size + 2.0) / (3.0 * (self.strength[0] * self.factor[j]) ** 2)
        return 0.0

    def draw(self, j: int, h: float, g: float, rng: Random) -> float:
        return math.copysign(1.0, g) * _draw_within(h, abs(g), self.bound / self.factor[j], rng)

    def add_gradient(self, out: Vector) -> None:
        u, factor, top = self.u, self.factor, 0
        for j in range(u.size):
            if factor[j] * abs(u[j]) > factor[top] * abs(u[top]):
                top = j
        if u.size:
            out[top] -= math.copysign(self.strength[0] * factor[top], u[top])


@inner
def _draw_within(h: float, g: float, bound: float, rng: Random) -> float:
    """Draw from exp(-h u^2 / 2 + g u) on [-bound, bound], for g >= 0."""
    peak = bound if g >= h * bound else g / h
    while (peak + bound) * (g + 0.5 * h * (bound - peak)) < 2.0:  # Nearly flat: its ends differ by under e^2.
        u = bound * (2.0 * rng.uniform() - 1.0)
        if (peak - u) * (g - 0.5 * h * (peak + u)) < rng.exponential():
            return u
    while True:
        if h > 0.0:
            u = bound - normal_excess((g - h * bound) / math.sqrt(h), rng) / math.sqrt(h)
        else:
            u = bound - rng.exponential() / g
        if u >= -bound:
            return u


@dataclass(frozen=True)
class MaxNormDensity(Density):
    """With rate = strength * factor, the density of k coefficients is exp(-max rate |u|) prod(rate / 2) / k!."""

    strength: Any

    def penalty(self, u: Array, factor: Array) -> Array:
        return self.strength * np.max(factor * np.abs(u), axis=-1, initial=0)

    def log_normaliser(self, factor: Array) -> float:
        return math.lgamma(factor.size + 1) + float(np.log(2 / (self.strength * factor)).sum())

    def draw(self, rng: np.random.Generator, factor: Array) -> Array:
        bound = rng.standard_gamma(factor.shape[-1] + 1, (*factor.shape[:-1], 1)) / self.strength
        return bound * rng.uniform(-1, 1, factor.shape) / factor

    def variance(self, factor: Array) -> Array:
        return (factor.size + 1) * (factor.size + 2) / (3 * (self.strength * factor) ** 2)

    def state(self, block: BlockArrays, strengths: Mapping[str, Array], resolution: Array) -> PriorState:
        return MaxNormState(*block, strengths["strength"])

    def widths(self, factor: float) -> dict[str, float]:
        return {"scale": 1 / self.strength} if self.strength else {}

    def solver_penalty(self) -> BoundPenalty:
        return BoundPenalty(float(self.strength))

    def zeroing_strength(self, score: Array, hessian_diagonal: Array, factor: Array) -> float:
        return float(np.sum(score / factor))

    def symbolic_log_density(self, u: Any, factor: Any, xp: Any) -> Any:
        rate, kept = factor * self.strength, xp.neq(factor, 0)
        volume = xp.gammaln(xp.real(kept).sum(axis=-1) + 1) - xp.log(xp.switch(kept, rate / 2, 1.0)).sum(axis=-1)
        return -xp.max(rate * xp.abs(u), axis=-1) - volume

    def symbolic_draw(self, factor: Any, shape: Any, xp: Any) -> Any:
        """rate * u is uniform on a cube whose half-width is Gamma(k + 1)."""
        bound = xp.Gamma.dist(xp.real(shape[-1]) + 1, xp.real(1), size=shape[:-1])[..., None]
        return bound * xp.Uniform.dist(xp.real(-1), xp.real(1), size=shape) / (factor * self.strength)


@PRIORS.register
class MaxNorm(Prior):
    r"""The L-infinity prior.

    .. math:: \text{penalty} = \text{strength} \, \max_j \text{factor}_j \, |u_j|

    Its mode ties the largest coefficients at one size. Every column widens the prior of all the others, even an empty
    one.

    Parameters
    ----------
    strength : float or hyperprior, optional
        Left out, or given as a hyperprior, it is learned.
    center, factor, units
        As for every prior; u = coef - center.

    Examples
    --------
    >>> import bayesreg as br
    >>> import numpy as np
    >>> X, y = np.eye(4), [3.0, 2.5, 0.5, -1.0]
    >>> br.Model(X, y, br.MaxNorm(1.5), intercept=False).map().coef.round(2)
    array([ 2. ,  2. ,  0.5, -1. ])
    """

    strength: Any
    name = "max-norm"
    offers = frozenset({Capability.BOUND_PENALTY, Capability.GRADIENT, Capability.SCALE_FAMILY})

    def __init__(self, strength: Any = None, *, center: Any = 0, factor: Any = 1, units: str | None = None) -> None:
        self._set(strength=checked_strength("strength", strength))
        super().__init__({"strength": self.strength}, center, factor, units)

    @property
    def latex(self) -> Latex:
        density = r"p(u_*) = \frac{\lambda^k}{2^k \, k!} e^{-\lambda \max_j |u_j|}"
        return Latex(r"\lambda \max_j |u_j|", density, {"strength": r"\lambda"}, "There are $k$ coefficients.")

    @property
    def strengths(self) -> tuple[Parameter, ...]:
        return (self._strength("strength", self.strength, 1.0),)

    def density(self, **strengths: Any) -> Density:
        return MaxNormDensity(**strengths)
