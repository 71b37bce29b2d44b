"""The elastic net, l1 |u| + l2 u^2 / 2, and its two ends: the Laplace and Gaussian priors."""

import math
from typing import Any, NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import inline, inner, with_methods
from bayesreg.compiled.special import mills_ratio, normal_excess
from bayesreg.priors.base import Prior, Strength, checked_strength, distinct, strength_or_scale
from bayesreg.priors.interfaces import Theta

_OVERSHOOT = 0.4


@with_methods
class ElasticNetPenalty(NamedTuple):
    l1: float
    l2: float

    def cost(self, u: float) -> float:
        return self.l1 * abs(u) + 0.5 * self.l2 * u * u

    def minimiser(self, h: float, g: float) -> float:
        return math.copysign(abs(g) - self.l1, g) / (h + self.l2) if abs(g) > self.l1 else 0.0

    def kink(self) -> float:
        return self.l1

    def slope(self, u: float) -> float:
        return math.copysign(self.l1, u) + self.l2 * u

    def curvature(self, u: float) -> float:
        return self.l2


@with_methods
class ElasticNetState(NamedTuple):
    """The elastic net as a scale mixture: var(u) = 1 / (l2 + l1^2 / t), with each strength times the factor.

    With l2 = 0, t is exponential whatever theta is, and is stored as it stands. Otherwise d = sqrt(k^2 + t) - k,
    where k = l1 / sqrt(l2), has density exp(-k d - d^2 / 2) / mills_ratio(k). What is stored then is a quadratic
    fit to d's cumulative hazard, which is nearly a unit exponential at every theta.
    """

    factor: Array
    levels: Array  # The distinct factors,
    counts: Array  # and how many columns have each.
    latent: Array
    sums: Array  # Of factor |u| and of factor u^2 / 2.

    def summarise(self, u: Array) -> None:
        absolute = square = 0.0
        for j in range(u.size):
            absolute += self.factor[j] * abs(u[j])
            square += self.factor[j] * u[j] * u[j]
        self.sums[0], self.sums[1] = absolute, 0.5 * square

    def log_density(self, u: Array, theta: Theta) -> float:
        l1, l2 = theta
        total = -l1 * self.sums[0] - l2 * self.sums[1]
        if l2 == 0.0:
            return total + u.size * math.log(l1) if u.size else 0.0
        if l1 > 0.0:
            for i in range(self.levels.size):
                total -= self.counts[i] * math.log(mills_ratio(l1 * math.sqrt(self.levels[i] / l2)))
        return total + 0.5 * u.size * math.log(l2)

    def refresh(self, u: Array, theta: Theta, rng: np.random.Generator) -> None:
        l1, l2 = theta
        level = k = hazard = bend = 0.0
        for j in range(u.size if l1 > 0.0 else 0):
            t = _draw_mixing(l1 * self.factor[j] * abs(u[j]), rng)
            if l2 > 0.0:
                if self.factor[j] != level:
                    level = self.factor[j]
                    k, hazard, bend = _hazard_fit(theta, level)
                d = t / (math.sqrt(k * k + t) + k)
                t = d * (hazard + 0.5 * bend * d)
            self.latent[j] = t

    def variances(self, theta: Theta, out: Array) -> float:
        l1, l2 = theta
        if l1 == 0.0:
            for j in range(out.size):
                out[j] = 1.0 / (l2 * self.factor[j])
        elif l2 == 0.0:
            for j in range(out.size):
                out[j] = self.latent[j] / (l1 * self.factor[j]) ** 2
        else:
            return _mixed_variances(self.factor, self.latent, theta, out)
        return 0.0

    def draw(self, j: int, u: float, h: float, g: float, theta: Theta, rng: np.random.Generator) -> float:
        l1, h = theta[0] * self.factor[j], h + theta[1] * self.factor[j]
        return _overrelax(u, h, g, l1, rng) if 0.0 < l1 * l1 < 1.5 * h else _draw_two_sided(h, g, l1, rng)


@inline
def _overrelax(u: float, h: float, g: float, l1: float, rng: np.random.Generator) -> float:
    """Where the kink is mild: step past the mean of a normal that has a line in place of |u|, and correct for that.

    It needs no error function, and overshooting carries collinear coefficients along faster than fresh draws do.
    """
    sd = 1.0 / math.sqrt(h)
    slope = min(max(g * sd / (l1 * sd + 1.25), -1.0), 1.0)
    mean = (g - l1 * slope) * sd * sd
    new = mean - _OVERSHOOT * (u - mean) + math.sqrt(1.0 - _OVERSHOOT**2) * sd * rng.standard_normal()
    return new if l1 * (abs(new) - abs(u) - slope * (new - u)) < rng.standard_exponential() else u


@inline
def _draw_mixing(x: float, rng: np.random.Generator) -> float:
    """Draw t where 1 / t is inverse Gaussian with mean 1 / x and shape 1, in a form that holds down to x = 0."""
    half = 0.5 * rng.standard_normal() ** 2
    larger = x + half + math.sqrt(half * (2.0 * x + half))
    return larger if rng.random() * (larger + x) <= larger else x * x / larger


@inner
def _hazard_fit(theta: Theta, factor: float) -> tuple[float, float, float]:
    """k, and the level and slope of the hazard of d at 0."""
    k = theta[0] * math.sqrt(factor / theta[1])
    return k, 1.0 / mills_ratio(k), (0.7 + k) / (1.0 + k)


@inner
def _mixed_variances(factor: Array, latent: Array, theta: Theta, out: Array) -> float:
    total = level = k = hazard = bend = 0.0
    for j in range(out.size):
        if factor[j] != level:
            level = factor[j]
            k, hazard, bend = _hazard_fit(theta, level)
        jacobian = math.sqrt(hazard * hazard + 2.0 * bend * latent[j])
        d = 2.0 * latent[j] / (hazard + jacobian)
        t = d * (2.0 * k + d)
        out[j] = t / (theta[1] * level * (t + k * k))
        total += math.log(hazard / jacobian) - 0.5 * t
    return total


@inner
def _draw_two_sided(h: float, g: float, l1: float, rng: np.random.Generator) -> float:
    """Draw from exp(-h u^2 / 2 + g u - l1 |u|): a truncated normal on each side of zero."""
    if h == 0.0:
        size = rng.standard_exponential()
        return size / (l1 - g) if 2.0 * l1 * rng.random() < l1 + g else -size / (l1 + g)
    sd = 1.0 / math.sqrt(h)
    if l1 == 0.0:
        return sd * (g * sd + rng.standard_normal())
    right, left = (l1 - g) * sd, (l1 + g) * sd
    if rng.random() * (1.0 + mills_ratio(left) / mills_ratio(right)) < 1.0:
        return sd * normal_excess(right, rng)
    return -sd * normal_excess(left, rng)


class _ElasticNetFamily(Prior):
    l1: Any
    l2: Any
    _pymc_module = "elastic_net"
    _is_elastic_net = True

    def _strengths(self) -> tuple[Strength, ...]:
        return Strength("l1", 0, 1.0, self.l1), Strength("l2", 1, 2.0, self.l2)

    def _total_penalty(self, u: Array, factor: Array, theta: Theta) -> Array:
        return (theta[0] * np.abs(u) + theta[1] * u**2 / 2) @ factor

    def _log_normaliser(self, factor: Array, theta: Theta) -> float:
        from scipy.special import erfcx

        l1, l2 = theta[0] * factor, theta[1] * factor
        if theta[1] == 0:
            return float(np.log(2 / l1).sum())
        return float(np.log(np.sqrt(2 * np.pi / l2) * erfcx(l1 / np.sqrt(2 * l2))).sum())

    def _draw(self, rng: np.random.Generator, factor: Array, theta: Theta) -> Array:
        """By rejection of |u| from the best exponential envelope, whose rate solves rate^2 - l1 rate = l2."""
        l1, l2 = theta[0] * factor.ravel(), theta[1] * factor.ravel()
        mean = 2 / (l1 + np.sqrt(l1**2 + 4 * l2))
        size, waiting = np.empty(factor.size), np.arange(factor.size)
        while waiting.size:
            size[waiting] = rng.exponential(mean[waiting])
            miss = l2[waiting] * (size[waiting] - mean[waiting]) ** 2 / 2
            waiting = waiting[rng.standard_exponential(waiting.size) < miss]
        return (size * rng.choice([-1.0, 1.0], factor.size)).reshape(factor.shape)

    def _variance(self, factor: Array, theta: Theta) -> Array:
        return 1 / ((theta[0] * factor) ** 2 / 2 + theta[1] * factor)

    def _scales(self, theta: Theta) -> dict[str, float]:
        l1, l2 = np.array(theta) * (1 if np.ndim(self.factor) else self.factor)
        return ({"Laplace scale": 1 / l1} if l1 else {}) | ({"normal sd": l2**-0.5} if l2 else {})

    def _size(self, u: Array, factor: Array, unit: Theta) -> float:
        return float(self._total_penalty(u, factor, unit))

    def _zeroing_strength(self, pull: Array, stiffness: Array, factor: Array, unit: Theta) -> float:
        return float(np.max(pull / factor)) / unit[0] if unit[0] else math.inf

    def _penalty_kernel(self, theta: Theta) -> ElasticNetPenalty:
        return ElasticNetPenalty(float(theta[0]), float(theta[1]))

    def _state(self, factor: Array, resolution: Array) -> ElasticNetState:
        return ElasticNetState(factor, *distinct(factor), np.ones(factor.size), np.zeros(2))


class ElasticNet(_ElasticNetFamily):
    """The product of a Laplace and a Gaussian prior: penalty = sum factor * (l1 |u| + l2 u^2 / 2).

    Parameters
    ----------
    l1, l2 : float or hyperprior, optional
        The strengths. One that is left out, or given as a hyperprior, is learned.
    center, factor, units
        As for every prior; u = coef - center.
    """

    def __init__(
        self, l1: Any = None, l2: Any = None, *, center: Any = 0, factor: Any = 1, units: str | None = None
    ) -> None:
        self._set(l1=checked_strength("l1", l1), l2=checked_strength("l2", l2))
        super().__init__({"l1": self.l1, "l2": self.l2}, center, factor, units)

    def _has_mix(self) -> bool:
        return not self._is_flat() and not any(strength.learned for strength in self._strengths())

    def _ray(self, sigma: float) -> tuple[Array, Array]:
        theta = np.array(self._theta(sigma)) if self._has_mix() else np.ones(2)
        return np.zeros(2), theta / theta.sum()

    def _ray_needs(self) -> set[str]:
        return {"sigma"} if self.units == "noise" and self._has_mix() else set()


class Laplace(_ElasticNetFamily):
    """The lasso's prior: penalty = l1 * sum factor * |u|.

    Parameters
    ----------
    l1 : float or hyperprior, optional
        The strength. Left out, or given as a hyperprior, it is learned.
    scale : float or hyperprior, optional
        The Laplace scale b = 1 / l1 instead, in absolute units unless ``units="noise"``.
    center, factor, units
        As for every prior; u = coef - center.
    """

    scale: Any

    def __init__(
        self, l1: Any = None, *, scale: Any = None, center: Any = 0, factor: Any = 1, units: str | None = None
    ) -> None:
        self._set(l1=strength_or_scale("l1", l1, scale, 1.0), l2=0.0, scale=scale)
        super().__init__({"l1": self.l1} if scale is None else {"scale": scale}, center, factor, units)

    def _strengths(self) -> tuple[Strength, ...]:
        return super()._strengths()[:1]


class Gaussian(_ElasticNetFamily):
    """Ridge regression's prior: penalty = l2 * sum factor * u^2 / 2.

    Parameters
    ----------
    l2 : float or hyperprior, optional
        The strength. Left out, or given as a hyperprior, it is learned.
    scale : float or hyperprior, optional
        The standard deviation 1 / sqrt(l2) instead, in absolute units unless ``units="noise"``.
    center, factor, units
        As for every prior; u = coef - center.
    """

    scale: Any
    _is_normal = True

    def __init__(
        self, l2: Any = None, *, scale: Any = None, center: Any = 0, factor: Any = 1, units: str | None = None
    ) -> None:
        self._set(l1=0.0, l2=strength_or_scale("l2", l2, scale, 2.0), scale=scale)
        super().__init__({"l2": self.l2} if scale is None else {"scale": scale}, center, factor, units)

    def _strengths(self) -> tuple[Strength, ...]:
        return super()._strengths()[1:]

    def _size(self, u: Array, factor: Array, unit: Theta) -> float:
        return math.sqrt(factor @ u**2)
