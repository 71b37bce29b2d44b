"""The horseshoe (Carvalho, Polson and Scott 2010), regularised by a slab (Piironen and Vehtari 2017).

u is normal with precision 1 / s^2 + factor / slab_scale^2, where its local scale s is half-Cauchy with scale
tau / factor. Its strengths are 1 / tau and slab = 1 / slab_scale^2.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayesreg.compiled import Vector, inline
from bayesreg.compiled.random import Random
from bayesreg.core.capabilities import Capability
from bayesreg.core.hyperpriors import LogDensity, LogNormal
from bayesreg.core.parameters import Parameter
from bayesreg.core.registry import PRIORS
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.priors.base import Prior
from bayesreg.priors.checks import checked_slab_scale, strength_from_scale
from bayesreg.priors.defaults import DEFAULT_LOG_SD, EXPECTED_COUNT, SLAB, DataScale
from bayesreg.priors.density import Density
from bayesreg.priors.interfaces import BlockArrays, PriorState
from bayesreg.priors.typeset import Latex

_BLOCK_NUMBERS = 2**20


class HorseshoeState(PriorState):
    """A local scale that the data can see, one above ``resolution``, is stored as it is, and stays when tau moves.

    A smaller one follows tau: it is stored as -r, where 1 / s^2 = 1 / (tau r)^2 + 1 / resolution^2. Either form
    alone would pin tau, by thousands of small scales or by a few large ones.
    """

    strength: Vector
    slab: Vector
    resolution: Vector

    def log_density(self) -> float:
        u, total, product = self.u, 0.0, 1.0
        for j in range(u.size):
            square, density = self.decode(j)
            precision = 1.0 / square + self.slab[0] * self.factor[j]
            total, product = _accumulate(total - precision * u[j] * u[j], product * density * precision)
        return 0.5 * (total + math.log(product))

    def refresh(self, rng: Random) -> None:
        """A Metropolis step in the log of each large local scale, which stays large.

        Most of the moving is done in ``draw``, but far out in a tail a sweep may reject all that it proposes.
        """
        for j in range(self.u.size):
            if self.latent[j] > 0.0:
                step, old, u = 1.5 * rng.normal(), self.latent[j], self.u[j]
                new = old * math.exp(step)
                gain = step + self.log_joint(j, u, new * new) - self.log_joint(j, u, old * old)
                if new > self.resolution[j] and gain > -rng.exponential():
                    self.latent[j] = new

    def set_variances(self) -> float:
        total, product = 0.0, 1.0
        for j in range(self.u.size):
            square, density = self.decode(j)
            self.variance[j] = square / (1.0 + self.slab[0] * self.factor[j] * square)
            total, product = _accumulate(total, product * density)
        return 0.5 * (total + math.log(product))

    def draw(self, j: int, h: float, g: float, rng: Random) -> float:
        """Propose s from the prior, or from a half-Cauchy at the size that the data suggest."""
        tau, l2 = 1.0 / (self.strength[0] * self.factor[j]), self.slab[0] * self.factor[j]
        evidence = g * g / h if h > 0.0 else 0.0
        wide = math.sqrt((1.0 + evidence) / h) if h > 0.0 else tau
        odds = min(tau / wide * (1.0 + evidence / 16.0) ** 8, 4.0)  # About those of a real effect.
        old = self.decode(j)[0]
        new = ((wide if rng.uniform() * (1.0 + odds) > 1.0 else tau) * rng.normal() / rng.normal()) ** 2
        old_variance, new_variance = 1.0 / (h + l2 + 1.0 / old), 1.0 / (h + l2 + 1.0 / new)
        gain = math.sqrt(new_variance * (l2 + 1.0 / new) / (old_variance * (l2 + 1.0 / old)))
        gain *= math.exp(0.5 * g * g * (new_variance - old_variance))
        excess = odds * wide / tau  # The proposal's density over the prior's is 1 + this times a ratio of squares.
        gain *= 1.0 + excess * (tau * tau + old) / (wide * wide + old)
        if rng.uniform() * (1.0 + excess * (tau * tau + new) / (wide * wide + new)) < gain:
            self.encode(j, new)
            old_variance = new_variance
        return g * old_variance + math.sqrt(old_variance) * rng.normal()

    def exchange(self, j: int, k: int, ratio: float) -> float:
        u, first, second = self.u, self.decode(j)[0], self.decode(k)[0]
        self.encode(j, second * ratio**2)
        self.encode(k, first / ratio**2)
        after = self.log_joint(j, ratio * u[k], second * ratio**2) + self.log_joint(k, u[j] / ratio, first / ratio**2)
        return after - self.log_joint(j, u[j], first) - self.log_joint(k, u[k], second)

    def decode(self, j: int) -> tuple[float, float]:
        """s^2, and the square of the density of its stored form."""
        tau_square, stored = 1.0 / (self.strength[0] * self.factor[j]) ** 2, self.latent[j] ** 2
        if self.latent[j] > 0.0:
            return stored, tau_square / (tau_square + stored) ** 2
        squeeze = 1.0 + tau_square * stored / self.resolution[j] ** 2
        return tau_square * stored / squeeze, 1.0 / (squeeze * (squeeze + stored) ** 2)

    def encode(self, j: int, square: float) -> None:
        room, rate = 1.0 - square / self.resolution[j] ** 2, self.strength[0] * self.factor[j]
        self.latent[j] = -rate * math.sqrt(square / room) if room > 0.0 else math.sqrt(square)

    def log_joint(self, j: int, u: float, square: float) -> float:
        precision, rate = 1.0 / square + self.slab[0] * self.factor[j], self.strength[0] * self.factor[j]
        return 0.5 * (math.log(precision) - precision * u * u) - math.log1p(square * rate**2)


@inline
def _accumulate(total: float, product: float) -> tuple[float, float]:
    """A sum of logs is kept as total + log(product), to take few logarithms."""
    return (total, product) if 1e-100 < product < 1e100 else (total + math.log(product), 1.0)


@dataclass(frozen=True)
class HorseshoeDensity(Density):
    strength: Any
    slab: Any

    def penalty(self, u: Array, factor: Array) -> Array:
        """The negative log density, by the trapezoid rule in log s, which converges geometrically."""
        density, tau, step = np.zeros(u.shape), 1 / (self.strength * factor), 0.125
        size = np.log(np.maximum(np.abs(u) / tau, 1e-100))
        for log_ratio in np.arange(size.min(initial=0) - 4, size.max(initial=0) + 36, step):
            precision = np.exp(-2 * log_ratio) / tau**2 + self.slab * factor
            density += np.sqrt(precision / (2 * np.pi)) * np.exp(-precision * u**2 / 2) / np.cosh(log_ratio)
        with np.errstate(divide="ignore"):
            return -np.where(u == 0, np.inf, np.log(density * step / np.pi)).sum(axis=-1)

    def log_normaliser(self, factor: Array) -> float:
        return 0.0

    def draw(self, rng: np.random.Generator, factor: Array) -> Array:
        local = rng.standard_cauchy(factor.shape) / (self.strength * factor)
        return rng.normal(0, (local**-2 + self.slab * factor) ** -0.5)

    def variance(self, factor: Array) -> Array:
        return 1 / ((self.strength * factor) ** 2 + self.slab * factor)

    def state(self, block: BlockArrays, strengths: Mapping[str, Array], resolution: Array) -> PriorState:
        block.latent[:] = -1.0
        return HorseshoeState(*block, strengths["strength"], strengths["slab"], resolution)

    @property
    def has_mean(self) -> bool:
        """Without a slab it has Cauchy tails."""
        return bool(np.all(self.slab))

    def widths(self, factor: float) -> dict[str, float]:
        return {"global scale": 1 / self.strength} | ({"slab sd": self.slab**-0.5} if self.slab else {})

    def log_densities(self, u: Array, factor: Array) -> Array:
        strength, slab = (np.broadcast_to(values, len(u))[:, None] for values in (self.strength, self.slab))
        step = max(1, _BLOCK_NUMBERS // factor.size)
        parts = (slice(start, start + step) for start in range(0, len(u), step))
        return np.concatenate([_interpolated(u[k], 1 / (strength[k] * factor), slab[k] * factor).sum(1) for k in parts])

    def symbolic_log_density(self, u: Any, factor: Any, xp: Any) -> Any:
        """As ``penalty``, on a fixed grid of local scales."""
        logs, rate = np.arange(-16, 16.1, 0.4), xp.shape_padright(self.strength * factor)
        precision = rate**2 * np.exp(-2 * logs) + xp.shape_padright(self.slab * factor)
        terms = (xp.log(precision) - precision * xp.shape_padright(u) ** 2) / 2 - np.log(np.cosh(logs))
        return xp.logsumexp(terms, axis=-1) + math.log(0.4 / math.pi / math.sqrt(2 * math.pi))

    normals = 2

    def symbolic_from_normals(self, normals: list[Any], factor: Any, xp: Any) -> Any:
        """The second gives the local scale, whose inverse is half-Cauchy too."""
        inverse = xp.tan(math.pi / 4 * xp.erfc(normals[1] / math.sqrt(2)))
        return normals[0] / xp.sqrt((self.strength * factor * inverse) ** 2 + self.slab * factor)

    def symbolic_to_normals(self, u: Any, factor: Any, xp: Any) -> list[Any]:
        inverse = 1 / (1 + xp.abs(u) * self.strength * factor)
        width = 1 / xp.sqrt((self.strength * factor * inverse) ** 2 + self.slab * factor)
        return [u / width, math.sqrt(2) * xp.erfcinv(4 / math.pi * xp.arctan(inverse))]

    def symbolic_sd(self, name: str, factor: Any, xp: Any, **shape: Any) -> Any:
        local, factor = xp.HalfCauchy(f"{name}_local", xp.real(1), **shape), xp.nonzero_or_one(factor)
        return 1 / xp.sqrt((self.strength * factor / local) ** 2 + self.slab * factor)


def _interpolated(u: Array, tau: Array, slab: Array) -> Array:
    """The log density with the local scale tau e^t integrated out. ``slab`` is the slab's precision.

    It is exp(-slab u^2 / 2) g(|u| / tau, slab tau^2) / tau, where
    g(a, b) = integral of sqrt((e^-2t + b) / 2 pi) exp(-a^2 e^-2t / 2) / (pi cosh t) dt.
    One integral for each draw of each coefficient would take minutes, so log g is interpolated, to about 1e-9.
    """
    from scipy.interpolate import RectBivariateSpline

    log_a, log_b = np.log(np.maximum(np.abs(u) / tau, 1e-100)), np.log(np.maximum(slab * tau**2, 1e-100))
    grid_a, grid_b = (np.arange(values.min() - 1, values.max() + 1, 0.1) for values in (log_a, log_b))
    step = 0.125  # The trapezoid rule converges geometrically.
    t = np.arange(grid_a[0] - 4, max(grid_a[-1], 0) + 36, step)[:, None]
    weights = np.sqrt((np.exp(-2 * t) + np.exp(grid_b)) / (2 * np.pi)) * step / (np.pi * np.cosh(t))
    g = np.exp(-np.exp(2 * (grid_a - t)) / 2).T @ weights
    return RectBivariateSpline(grid_a, grid_b, np.log(g), kx=5, ky=5).ev(log_a, log_b) - slab * u**2 / 2 - np.log(tau)


@PRIORS.register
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

    References
    ----------
    Carvalho, Polson and Scott (2010). The horseshoe estimator for sparse signals. Biometrika 97, 465-480.

    Piironen and Vehtari (2017). Sparsity information and regularization in the horseshoe and other shrinkage priors.
    Electronic Journal of Statistics 11, 5018-5051.

    Examples
    --------
    >>> import bayesreg as br
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> post = br.Model(X, y, br.Horseshoe(expected_nonzero=4), standardize=True).sample(seed=0)
    >>> post.effects()["mean"].abs().nlargest(2).index.sort_values().tolist()
    ['bmi', 's5']
    """

    expected_nonzero: float | None
    slab_scale: Any
    scale: Any
    strength: Any
    name = "horseshoe"
    offers = frozenset({Capability.SCALE_MIXTURE, Capability.SELECTION, Capability.INDEPENDENT})

    def __init__(
        self, *, expected_nonzero: float | None = None, slab_scale: float | None = None, scale: Any = None,
        center: Any = 0, factor: Any = 1, units: str | None = None,
    ) -> None:  # fmt: skip
        if expected_nonzero is not None and scale is not None:
            raise ValueError(f"give expected_nonzero or scale, not both; got {expected_nonzero!r} and {scale!r}")
        if expected_nonzero is not None:
            expected_nonzero = arguments.positive("expected_nonzero", expected_nonzero)
        slab_scale = checked_slab_scale(slab_scale)
        given = {"expected_nonzero": expected_nonzero, "slab_scale": slab_scale, "scale": scale}
        self._set(**given, strength=None if scale is None else strength_from_scale(scale, 1.0))
        super().__init__(given, center, factor, units)

    @property
    def latex(self) -> Latex:
        return Latex(
            r"-\sum_j \log p(u_j)",
            r"u_j \sim \mathcal{N}\big(0, (s_j^{-2} + b^{-2})^{-1}\big), \; s_j \sim \mathrm{Cauchy}^+(1 / \lambda)",
            {"strength": r"\lambda"},
            "$b$ is `slab_scale`. The density is infinite at zero, so there is no mode.",
        )

    @property
    def strengths(self) -> tuple[Parameter, ...]:
        slab = None if self.slab_scale is None else self.slab_scale**-2.0
        return (
            self._strength("strength", self.strength, 1.0)._replace(default_power=1.0, argument="scale"),
            Parameter("slab", slab, degree=2.0, argument="slab_scale"),
        )

    def density(self, **strengths: Any) -> Density:
        return HorseshoeDensity(**strengths)

    def replace(self, **changes: Any) -> Self:
        if "strength" in changes:
            changes |= {"scale": 1 / changes.pop("strength"), "expected_nonzero": None}
        return super().replace(**changes)

    def completed(self, factor: Array, signal: DataScale) -> Self:
        if self.expected_nonzero is not None and self.expected_nonzero >= factor.size:
            raise ValueError(
                f"expected_nonzero={self.expected_nonzero:g} must be below the {factor.size} penalised columns"
            )
        return self.replace(slab_scale=SLAB / signal.typical(1 / factor) ** 0.5) if self.slab_scale is None else self

    def default_hyperprior(self, strength: Parameter, factor: Array, signal: DataScale) -> LogDensity:
        """Centred on tau = expected / (p - expected) * sigma / (sqrt(n) sd(x)), as Piironen and Vehtari have it.

        Sigma is the noise's sd, so this is the law of sigma / tau. Without one, a pseudo-variance stands in for its
        square: 1 / (m (1 - m)) for proportions of mean m, and 1 / m for counts.
        """
        count = max(factor.size, 1)
        expected = self.expected_nonzero or min(EXPECTED_COUNT, count / 2)
        median = (count - expected) / expected * math.sqrt(signal.information * signal.typical(factor**-2))
        return LogNormal(math.log(median), DEFAULT_LOG_SD).law()
