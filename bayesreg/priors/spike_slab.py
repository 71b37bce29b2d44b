"""The L0 prior: a point mass at zero, and a normal slab.

Its density is taken against a unit mass at 0 plus du / Z, where Z is the slab's normaliser. Against that measure it
is exp(-l0 [u != 0] - l2 u^2 / 2) / (1 + exp(-l0)), so the mode is the best subset and exp(-l0) the odds of inclusion.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bayesreg import arguments
from bayesreg.arguments import Array
from bayesreg.compiled import inline, with_methods
from bayesreg.priors.base import (
    DEFAULT_LOG_SD,
    Prior,
    Signal,
    Strength,
    distinct,
    is_symbolic,
    jump_strength,
    strength_or_scale,
)
from bayesreg.priors.hyperpriors import LogDensity, LogNormal
from bayesreg.priors.interfaces import Theta

_EXPECTED_COUNT = 10


class SubsetPenalty(NamedTuple):
    l0: float
    l2: float


@with_methods
class SpikeSlabState(NamedTuple):
    factor: Array
    levels: Array  # The distinct factors,
    counts: Array  # and how many columns have each.
    latent: Array  # 1 where a coefficient is in the slab.
    sums: Array  # Over those: 1, factor, and factor u^2 / 2.

    def summarise(self, u: Array) -> None:
        count = total = square = 0.0
        for j in range(u.size):
            count += u[j] != 0.0
            total += self.factor[j] * (u[j] != 0.0)
            square += self.factor[j] * u[j] * u[j]
        self.sums[0], self.sums[1], self.sums[2] = count, total, 0.5 * square

    def log_density(self, u: Array, theta: Theta) -> float:
        slab = 0.5 * self.sums[0] * math.log(theta[1]) - theta[1] * self.sums[2] if u.size else 0.0
        return slab + _log_pattern(self, theta[0], self.sums[1])

    def refresh(self, u: Array, theta: Theta, rng: np.random.Generator) -> None:
        for j in range(u.size):
            self.latent[j] = u[j] != 0.0

    def variances(self, theta: Theta, out: Array) -> float:
        total = 0.0
        for j in range(out.size):
            out[j] = self.latent[j] / (theta[1] * self.factor[j])
            total += self.latent[j] * self.factor[j]
        return _log_pattern(self, theta[0], total)

    def draw(self, j: int, u: float, h: float, g: float, theta: Theta, rng: np.random.Generator) -> float:
        l2 = theta[1] * self.factor[j]
        odds = math.sqrt(l2 / (h + l2)) * math.exp(0.5 * g * g / (h + l2) - theta[0] * self.factor[j])
        if rng.random() * (1.0 + odds) < 1.0:
            return 0.0
        return g / (h + l2) + rng.standard_normal() / math.sqrt(h + l2)

    def exchange(self, j: int, k: int, ratio: float, u: Array, theta: Theta) -> float:
        jacobian = math.log(abs(ratio)) * (int(u[k] != 0.0) - int(u[j] != 0.0))
        after = _log_one(ratio * u[k], self.factor[j], theta) + _log_one(u[j] / ratio, self.factor[k], theta)
        return after + jacobian - _log_one(u[j], self.factor[j], theta) - _log_one(u[k], self.factor[k], theta)


@inline
def _log_one(u: float, factor: float, theta: Theta) -> float:
    l2 = theta[1] * factor
    return 0.5 * (math.log(l2 / (2.0 * math.pi)) - l2 * u * u) - theta[0] * factor if u != 0.0 else 0.0


@inline
def _log_pattern(state: SpikeSlabState, l0: float, included: float) -> float:
    """The log probability of a pattern of inclusion, from the sum of its factors."""
    total = -l0 * included
    for i in range(state.levels.size):
        log_odds = -l0 * state.levels[i]
        total -= state.counts[i] * (max(log_odds, 0.0) + math.log1p(math.exp(-abs(log_odds))))
    return total


class SpikeSlab(Prior):
    """The best-subset prior: penalty = sum factor * (l0 [u != 0] + l2 u^2 / 2).

    Its posterior has exact zeros, and so inclusion probabilities. Its mode is exact for "gaussian" with up to 30
    penalised columns, and otherwise a local one.

    Parameters
    ----------
    l0 : float or hyperprior, optional
        The price of a nonzero coefficient; it may be negative. Left out, it is learned under a beta prior on the
        inclusion probability that expects 10 nonzero coefficients, or half of them if that is fewer.
    l2 : float or hyperprior, optional
        The slab's strength, learned if left out. With 0 there is a mode but no posterior.
    inclusion : float, optional
        The prior probability of being nonzero instead of ``l0``, in absolute units unless ``units="noise"``.
    scale : float or hyperprior, optional
        The slab's standard deviation instead of ``l2``, likewise.
    center, factor, units
        As for every prior; u = coef - center.
    """

    l0: Any
    l2: Any
    inclusion: float | None
    scale: Any
    _pymc_module = "spike_slab"
    _mode_method = "subset"
    _sampling = "selective"
    _has_point_mass = True
    _widens_exactly = False

    def __init__(
        self, l0: Any = None, l2: Any = None, *, inclusion: float | None = None, scale: Any = None, center: Any = 0,
        factor: Any = 1, units: str | None = None,
    ) -> None:  # fmt: skip
        if inclusion is not None:
            if l0 is not None:
                raise ValueError(f"give l0 or inclusion, not both; got l0={l0!r} and inclusion={inclusion!r}")
            symbolic = is_symbolic(inclusion)
            l0 = np.log(1 / (inclusion if symbolic else arguments.probability("inclusion", inclusion)) - 1)
        as_given = is_symbolic(l0) or Strength("l0", 0, 0.0, l0).learned
        self._set(l0=l0 if as_given else arguments.number("l0", l0), inclusion=inclusion)
        self._set(l2=strength_or_scale("l2", l2, scale, 2.0), scale=scale)
        given = {"l0": self.l0} if inclusion is None else {"inclusion": inclusion}
        super().__init__(given | ({"l2": self.l2} if scale is None else {"scale": scale}), center, factor, units)

    def _strengths(self) -> tuple[Strength, ...]:
        signed = self.l0 is None or isinstance(self.l0, float)  # A hyperprior is on a positive number.
        return Strength("l0", 0, 0.0, self.l0, signed), Strength("l2", 1, 2.0, self.l2)

    def _require_density(self) -> None:
        if self.l2 == 0 and not self._is_flat():
            raise ValueError(
                f"{self!r} has a flat slab, so it has a mode but no density or posterior, and l0 cannot be learned. "
                "Give l2 or scale; or, for the mode, a number for l0, map(budget=...) or cv()"
            )

    def _default_hyperprior(self, strength: Strength, factor: Array, signal: Signal) -> LogDensity:
        if strength.name == "l0":  # The density of l0 when the inclusion probability is Beta(1, b).
            b = max(1, factor.size / _EXPECTED_COUNT - 1)
            typical = float(np.median(factor)) if factor.size else 1.0
            return LogDensity(power=typical, constant=math.log(b * typical), linear=b, softplus=1 + b)
        # At the median, one effect in a typical column explains a quarter of the linear predictor's variance.
        return LogNormal(math.log(4 * signal.typical(1 / factor)), 2 * DEFAULT_LOG_SD)._log_density()

    def _total_penalty(self, u: Array, factor: Array, theta: Theta) -> Array:
        return (theta[0] * (u != 0) + theta[1] * u**2 / 2) @ factor

    def _log_normaliser(self, factor: Array, theta: Theta) -> float:
        self._require_density()
        return float(np.logaddexp(0, -theta[0] * factor).sum())

    def _inclusion(self, factor: Any, theta: Theta) -> Any:
        return np.exp(-np.logaddexp(0, theta[0] * factor))

    def _draw(self, rng: np.random.Generator, factor: Array, theta: Theta) -> Array:
        self._require_density()
        return np.where(
            rng.random(factor.shape) < self._inclusion(factor, theta), rng.normal(0, (theta[1] * factor) ** -0.5), 0
        )

    def _variance(self, factor: Array, theta: Theta) -> Array:
        return np.maximum(self._inclusion(factor, theta), 1e-6) / (theta[1] * factor)

    def _scales(self, theta: Theta) -> dict[str, float]:
        return {"inclusion": float(self._inclusion(1.0, theta))} | ({"slab sd": theta[1] ** -0.5} if theta[1] else {})

    def _size(self, u: Array, factor: Array, unit: Theta) -> float:
        return float(np.count_nonzero(u))

    def _ray(self, sigma: float) -> tuple[Array, Array]:
        return np.array([0.0, self._replace(l0=0.0)._theta(sigma)[1] * sigma**2]), np.array([1.0, 0.0])

    def _ray_needs(self) -> set[str]:
        return {"l2"} | ({"sigma"} if self.units == "absolute" and self.l2 != 0 else set())

    def _zeroing_strength(self, pull: Array, stiffness: Array, factor: Array, unit: Theta) -> float:
        return jump_strength(pull, stiffness + unit[1] * factor, factor, 0.0) * (1 + 1e-9)

    def _penalty_kernel(self, theta: Theta) -> SubsetPenalty:
        return SubsetPenalty(float(theta[0]), float(theta[1]))

    def _state(self, factor: Array, resolution: Array) -> SpikeSlabState:
        return SpikeSlabState(factor, *distinct(factor), np.ones(factor.size), np.zeros(3))
