"""The elastic net's density within bounds. Its normaliser depends on the strengths, so they are learned rightly."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.compiled import Matrix, Vector, inner, kernel
from bayesreg.compiled.random import Random
from bayesreg.compiled.special import mills_ratio, normal_excess
from bayesreg.guards.arguments import Array
from bayesreg.priors.density import Density
from bayesreg.priors.interfaces import BlockArrays, PriorState
from bayesreg.priors.l1_l2 import ElasticNetDensity, log_half_mass, size_at_hazard

_NEARLY_LEVEL = 1e-5  # Of the log density's fall across an interval. The midpoint rule is then exact to 1e-11.


def is_cone(lower: Array, upper: Array) -> bool:
    """Whether every bound is at 0, so that stretching u keeps it inside."""
    return not any(np.any(np.isfinite(bound) & (bound != 0)) for bound in (lower, upper))


@inner
def _log_tail(x: float, l1: float, l2: float) -> float:
    """Of the integral of exp(-l1 u - l2 u^2 / 2) over u > x."""
    rate = l1 + l2 * x
    mass = mills_ratio(rate / math.sqrt(l2)) / math.sqrt(l2) if l2 > 0.0 else 1.0 / rate
    return math.log(mass) - x * (l1 + 0.5 * l2 * x)


@inner
def _log_side(start: float, stop: float, l1: float, l2: float) -> float:
    """The same over the part of (start, stop) that is positive."""
    start = max(start, 0.0)
    if not start < stop:
        return -math.inf
    near = _log_tail(start, l1, l2)
    if stop == math.inf:
        return near
    if (l1 + l2 * stop) * (stop - start) < _NEARLY_LEVEL:
        middle = 0.5 * (start + stop)
        return math.log(stop - start) - middle * (l1 + 0.5 * l2 * middle)
    return near + math.log(-math.expm1(_log_tail(stop, l1, l2) - near))


@inner
def _log_mass(lower: float, upper: float, l1: float, l2: float) -> float:
    right, left = _log_side(lower, upper, l1, l2), _log_side(-upper, -lower, l1, l2)
    return max(right, left) + math.log1p(math.exp(-abs(right - left)))


@inner
def _log_masses(kinds: Matrix, l1: float, l2: float) -> float:
    total = 0.0
    for i in range(kinds.shape[0]):
        total += kinds[i, 3] * _log_mass(kinds[i, 1], kinds[i, 2], l1 * kinds[i, 0], l2 * kinds[i, 0])
    return total


@kernel
def _log_normaliser(kinds: Matrix, l1: float, l2: float) -> float:
    return _log_masses(kinds, l1, l2)


@kernel
def _draw(lower: Vector, upper: Vector, l1: Vector, l2: Vector, rng: Random, out: Vector) -> None:
    """Choose a side by its mass, then the distance from its near end by rejection."""
    for j in range(out.size):
        odds = math.exp(_log_side(-upper[j], -lower[j], l1[j], l2[j]) - _log_side(lower[j], upper[j], l1[j], l2[j]))
        sign = 1.0 if rng.uniform() * (1.0 + odds) < 1.0 else -1.0
        start, stop = (max(lower[j], 0.0), upper[j]) if sign > 0.0 else (max(-upper[j], 0.0), -lower[j])
        rate, width, root = l1[j] + l2[j] * start, stop - start, math.sqrt(l2[j])
        level = width < math.inf and width * (rate + 0.5 * l2[j] * width) < 1.0
        while True:
            if level:
                x = width * rng.uniform()
                if x * (rate + 0.5 * l2[j] * x) < rng.exponential():
                    break
            else:
                x = normal_excess(rate / root, rng) / root if root > 0.0 else rng.exponential() / rate
                if x <= width:
                    break
        out[j] = sign * (start + x)


class TruncatedState(PriorState):
    """Given u, the latent variances are those of the ``whole`` prior. The chain's moves keep u within the bounds."""

    whole: PriorState
    l1: Vector
    l2: Vector
    kinds: Matrix  # Each distinct factor, lower and upper, with the number of columns that have them.

    def summarise(self) -> None:
        self.whole.summarise()

    def log_density(self) -> float:
        l1, l2, kinds, total = self.l1[0], self.l2[0], self.kinds, self.whole.log_density()
        for i in range(kinds.shape[0]):
            total += kinds[i, 3] * _log_tail(0.0, l1 * kinds[i, 0], l2 * kinds[i, 0])  # Undoes the whole's normaliser.
        return total - _log_masses(kinds, l1, l2)

    def refresh(self, rng: Random) -> None:
        self.whole.refresh(rng)

    def set_variances(self) -> float:
        return self.whole.set_variances()

    def draw(self, j: int, h: float, g: float, rng: Random) -> float:
        return self.whole.draw(j, h, g, rng)


@dataclass(frozen=True, eq=False)
class TruncatedDensity(ElasticNetDensity):
    lower: Any = None
    upper: Any = None
    structure = ("lower", "upper")

    log_densities = Density.log_densities

    def _kinds(self, factor: Array) -> Array:
        kinds, counts = np.unique(np.column_stack([factor, self.lower, self.upper]), axis=0, return_counts=True)
        return np.column_stack([kinds, counts])

    def log_normaliser(self, factor: Array) -> float:
        return _log_normaliser(self._kinds(factor), float(self.l1), float(self.l2))

    def draw(self, rng: np.random.Generator, factor: Array) -> Array:
        parts = np.broadcast_arrays(self.lower, self.upper, self.l1 * factor, self.l2 * factor)
        lower, upper, l1, l2 = (np.array(part, dtype=float).ravel() for part in parts)
        _draw(lower, upper, l1, l2, Random.of(rng), out := np.empty(factor.size))
        return out.reshape(factor.shape)

    def state(self, block: BlockArrays, strengths: Mapping[str, Array], resolution: Array) -> PriorState:
        whole = super().state(block, strengths, resolution)
        if is_cone(self.lower, self.upper):  # The bounds then take half the mass, whatever the strengths.
            return whole
        l1, l2 = (strengths.get(name, np.zeros(1)) for name in ("l1", "l2"))
        return TruncatedState(*block, whole, l1, l2, self._kinds(block.factor))

    def _sides(self, factor: Any, xp: Any) -> list[tuple[Any, Any, Any]]:
        """Right, then left: where it starts, the log of its mass, and its share of the tail from there."""
        l1, l2, sides = factor * self.l1, factor * self.l2, []

        def log_tail(x: Array) -> Any:
            return log_half_mass(l1 + l2 * x, l2, xp) - x * (l1 + l2 * x / 2)

        for low, high in ((self.lower, self.upper), (-self.upper, -self.lower)):
            start = np.maximum(low, 0)
            closed, near, share = np.isfinite(high) & (start < high), log_tail(start), xp.real(1)
            if closed.any():
                share = xp.switch(closed, -xp.expm1(log_tail(np.where(closed, high, start + 1)) - near), 1.0)
            sides.append((start, near + xp.log(share) + np.where(start < high, 0, -1e300), share))
        return sides

    def symbolic_log_density(self, u: Any, factor: Any, xp: Any) -> Any:
        """Within the bounds."""
        if is_cone(self.lower, self.upper):
            return super().symbolic_log_density(u, factor, xp) + math.log(2) * ((self.lower == 0) | (self.upper == 0))
        right, left = (side[1] for side in self._sides(factor, xp))
        mass = xp.maximum(right, left) + xp.softplus(-xp.abs(right - left))
        return -factor * (self.l1 * xp.abs(u) + self.l2 * u**2 / 2) - mass

    def symbolic_draw(self, factor: Any, shape: Any, xp: Any) -> Any:
        side, place = (xp.Uniform.dist(xp.real(0), xp.real(1), size=shape) for _ in range(2))
        right, left = self._sides(factor, xp)
        positive = side < xp.sigmoid(right[1] - left[1])
        start, share = (xp.switch(positive, right[k], left[k]) for k in (0, 2))
        l1, l2 = factor * self.l1, factor * self.l2
        size = start + size_at_hazard(-xp.log1p(-place * share), l1 + l2 * start, l2, xp)
        return xp.clip(xp.switch(positive, size, -size), self.lower, self.upper)
