"""The horseshoe (Carvalho, Polson and Scott 2010), regularised by a slab (Piironen and Vehtari 2017).

u is normal with precision 1 / s^2 + factor / slab_scale^2, where its local scale s is half-Cauchy with scale
tau / factor. As strengths, theta is (1 / tau, 1 / slab_scale^2).
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from bayesreg import arguments
from bayesreg.arguments import Array
from bayesreg.compiled import inline, with_methods
from bayesreg.priors.base import DEFAULT_LOG_SD, Prior, Signal, Strength, is_symbolic, strength_from_scale
from bayesreg.priors.hyperpriors import LogDensity, LogNormal
from bayesreg.priors.interfaces import Theta

_EXPECTED_COUNT = 10
_SLAB = 2.5  # In standard deviations of the linear predictor, per standard deviation of a typical column.


@with_methods
class HorseshoeState(NamedTuple):
    """A local scale that the data can see, one above ``resolution``, is stored as it is, and stays when tau moves.

    A smaller one follows tau: it is stored as -r, where 1 / s^2 = 1 / (tau r)^2 + 1 / resolution^2. Either form
    alone would pin tau, by thousands of small scales or by a few large ones.
    """

    factor: Array
    resolution: Array
    latent: Array

    def summarise(self, u: Array) -> None:
        """Nothing summarises it."""

    def log_density(self, u: Array, theta: Theta) -> float:
        total, product = 0.0, 1.0
        for j in range(u.size):
            square, density = _decode(self, j, theta)
            precision = 1.0 / square + theta[1] * self.factor[j]
            total, product = _accumulate(total - precision * u[j] * u[j], product * density * precision)
        return 0.5 * (total + math.log(product))

    def refresh(self, u: Array, theta: Theta, rng: np.random.Generator) -> None:
        """A Metropolis step in the log of each large local scale, which stays large.

        Most of the moving is done in ``draw``, but far out in a tail a sweep may reject all that it proposes.
        """
        for j in range(u.size):
            if self.latent[j] > 0.0:
                step, old, factor = 1.5 * rng.standard_normal(), self.latent[j], self.factor[j]
                new = old * math.exp(step)
                gain = step + _log_joint(u[j], new * new, factor, theta) - _log_joint(u[j], old * old, factor, theta)
                if new > self.resolution[j] and gain > -rng.standard_exponential():
                    self.latent[j] = new

    def variances(self, theta: Theta, out: Array) -> float:
        total, product = 0.0, 1.0
        for j in range(out.size):
            square, density = _decode(self, j, theta)
            out[j] = square / (1.0 + theta[1] * self.factor[j] * square)
            total, product = _accumulate(total, product * density)
        return 0.5 * (total + math.log(product))

    def draw(self, j: int, u: float, h: float, g: float, theta: Theta, rng: np.random.Generator) -> float:
        """Propose s from the prior, or from a half-Cauchy at the size that the data suggest."""
        tau, l2 = 1.0 / (theta[0] * self.factor[j]), theta[1] * self.factor[j]
        evidence = g * g / h if h > 0.0 else 0.0
        wide = math.sqrt((1.0 + evidence) / h) if h > 0.0 else tau
        odds = min(tau / wide * (1.0 + evidence / 16.0) ** 8, 4.0)  # About those of a real effect.
        old = _decode(self, j, theta)[0]
        new = (
            (wide if rng.random() * (1.0 + odds) > 1.0 else tau) * rng.standard_normal() / rng.standard_normal()
        ) ** 2
        old_variance, new_variance = 1.0 / (h + l2 + 1.0 / old), 1.0 / (h + l2 + 1.0 / new)
        gain = math.sqrt(new_variance * (l2 + 1.0 / new) / (old_variance * (l2 + 1.0 / old)))
        gain *= math.exp(0.5 * g * g * (new_variance - old_variance))
        excess = odds * wide / tau  # The proposal's density over the prior's is 1 + this times a ratio of squares.
        gain *= 1.0 + excess * (tau * tau + old) / (wide * wide + old)
        if rng.random() * (1.0 + excess * (tau * tau + new) / (wide * wide + new)) < gain:
            _encode(self, j, new, theta)
            old_variance = new_variance
        return g * old_variance + math.sqrt(old_variance) * rng.standard_normal()

    def exchange(self, j: int, k: int, ratio: float, u: Array, theta: Theta) -> float:
        first, second = _decode(self, j, theta)[0], _decode(self, k, theta)[0]
        _encode(self, j, second * ratio**2, theta)
        _encode(self, k, first / ratio**2, theta)
        after = _log_joint(ratio * u[k], second * ratio**2, self.factor[j], theta)
        after += _log_joint(u[j] / ratio, first / ratio**2, self.factor[k], theta)
        return after - _log_joint(u[j], first, self.factor[j], theta) - _log_joint(u[k], second, self.factor[k], theta)


@inline
def _decode(state: HorseshoeState, j: int, theta: Theta) -> tuple[float, float]:
    """s^2, and the square of the density of its stored form."""
    tau_square, stored = 1.0 / (theta[0] * state.factor[j]) ** 2, state.latent[j] ** 2
    if state.latent[j] > 0.0:
        return stored, tau_square / (tau_square + stored) ** 2
    squeeze = 1.0 + tau_square * stored / state.resolution[j] ** 2
    return tau_square * stored / squeeze, 1.0 / (squeeze * (squeeze + stored) ** 2)


@inline
def _encode(state: HorseshoeState, j: int, square: float, theta: Theta) -> None:
    room = 1.0 - square / state.resolution[j] ** 2
    state.latent[j] = -theta[0] * state.factor[j] * math.sqrt(square / room) if room > 0.0 else math.sqrt(square)


@inline
def _accumulate(total: float, product: float) -> tuple[float, float]:
    """A sum of logs is kept as total + log(product), to take few logarithms."""
    return (total, product) if 1e-100 < product < 1e100 else (total + math.log(product), 1.0)


@inline
def _log_joint(u: float, square: float, factor: float, theta: Theta) -> float:
    precision = 1.0 / square + theta[1] * factor
    return 0.5 * (math.log(precision) - precision * u * u) - math.log1p(square * (theta[0] * factor) ** 2)


class Horseshoe(Prior):
    """A prior that is both tight at zero and wide in the tails: sparse effects, with honest intervals.

    Its density is infinite at zero, so it has no mode; ``post.select()`` gives a sparse fit. Its ``strength`` is
    1 / tau, the inverse of the global scale.

    Parameters
    ----------
    expected_nonzero : float, optional
        How many effects to expect; by default 10, or half the columns if that is fewer. It centres the log-normal
        hyperprior under which tau is learned, in proportion to the noise's standard deviation.
    slab_scale : float, optional
        The standard deviation that the largest effects are held to. By default, 2.5 standard deviations of the linear
        predictor per standard deviation of a typical column. ``inf`` gives the plain horseshoe.
    scale : float or hyperprior, optional
        tau itself, instead of ``expected_nonzero``.
    center, factor, units
        As for every prior, but the units are "absolute" or "noise", which multiplies tau by sigma.
    """

    expected_nonzero: float | None
    slab_scale: Any
    scale: Any
    strength: Any
    _pymc_module = "horseshoe"
    _mode_method = None
    _sampling = "selective"
    _widens_exactly = False
    _default_sigma_power = 1.0

    def __init__(
        self, *, expected_nonzero: float | None = None, slab_scale: float | None = None, scale: Any = None,
        center: Any = 0, factor: Any = 1, units: str | None = None,
    ) -> None:  # fmt: skip
        if expected_nonzero is not None and scale is not None:
            raise ValueError(f"give expected_nonzero or scale, not both; got {expected_nonzero!r} and {scale!r}")
        if expected_nonzero is not None:
            expected_nonzero = arguments.positive("expected_nonzero", expected_nonzero)
        if slab_scale is not None and not is_symbolic(slab_scale) and not np.array_equal(slab_scale, math.inf):
            slab_scale = arguments.positive("slab_scale", slab_scale)
        given = {"expected_nonzero": expected_nonzero, "slab_scale": slab_scale, "scale": scale}
        self._set(**given, strength=None if scale is None else strength_from_scale(scale, 1.0))
        super().__init__(given, center, factor, units)

    def _strengths(self) -> tuple[Strength, ...]:
        slab = None if self.slab_scale is None else self.slab_scale**-2.0
        return Strength("strength", 0, 1.0, self.strength), Strength("slab", 1, 2.0, slab)

    def _how_to_give(self, strength: Strength) -> str:
        return "scale" if strength.slot == 0 else "slab_scale"

    def _sigma_power(self, strength: Strength) -> float:
        return super()._sigma_power(strength) if strength.slot == 0 else 0.0

    def _replace(self, **changes: Any) -> Self:
        if "strength" in changes:
            changes |= {"scale": 1 / changes.pop("strength"), "expected_nonzero": None}
        return super()._replace(**changes)

    def _completed(self, factor: Array, signal: Signal) -> Self:
        if self.expected_nonzero is not None and self.expected_nonzero >= factor.size:
            raise ValueError(
                f"expected_nonzero={self.expected_nonzero:g} must be below the {factor.size} penalised columns"
            )
        return self._replace(slab_scale=_SLAB / signal.typical(1 / factor) ** 0.5) if self.slab_scale is None else self

    def _default_hyperprior(self, strength: Strength, factor: Array, signal: Signal) -> LogDensity:
        """Centred on tau = expected / (p - expected) * sigma / (sqrt(n) sd(x)), as Piironen and Vehtari have it.

        Sigma is the noise's sd, so this is the law of sigma / tau. Without one, a pseudo-variance stands in for its
        square: 1 / (m (1 - m)) for proportions of mean m, and 1 / m for counts.
        """
        count = max(factor.size, 1)
        expected = self.expected_nonzero or min(_EXPECTED_COUNT, count / 2)
        median = (count - expected) / expected * math.sqrt(signal.information * signal.typical(factor**-2))
        return LogNormal(math.log(median), DEFAULT_LOG_SD)._log_density()

    def _total_penalty(self, u: Array, factor: Array, theta: Theta) -> Array:
        """The negative log density, by the trapezoid rule in log s, which converges geometrically."""
        density, tau, step = np.zeros(u.shape), 1 / (theta[0] * factor), 0.125
        size = np.log(np.maximum(np.abs(u) / tau, 1e-100))
        for log_ratio in np.arange(size.min(initial=0) - 4, size.max(initial=0) + 36, step):
            precision = np.exp(-2 * log_ratio) / tau**2 + theta[1] * factor
            density += np.sqrt(precision / (2 * np.pi)) * np.exp(-precision * u**2 / 2) / np.cosh(log_ratio)
        with np.errstate(divide="ignore"):
            return -np.where(u == 0, np.inf, np.log(density * step / np.pi)).sum(axis=-1)

    def _log_normaliser(self, factor: Array, theta: Theta) -> float:
        return 0.0

    def _draw(self, rng: np.random.Generator, factor: Array, theta: Theta) -> Array:
        return rng.normal(0, ((theta[0] * factor / rng.standard_cauchy(factor.shape)) ** 2 + theta[1] * factor) ** -0.5)

    def _variance(self, factor: Array, theta: Theta) -> Array:
        return 1 / ((theta[0] * factor) ** 2 + theta[1] * factor)

    def _scales(self, theta: Theta) -> dict[str, float]:
        return {"global scale": 1 / theta[0]} | ({"slab sd": theta[1] ** -0.5} if theta[1] else {})

    def _state(self, factor: Array, resolution: Array) -> HorseshoeState:
        return HorseshoeState(factor, resolution, np.full(factor.size, -1.0))
