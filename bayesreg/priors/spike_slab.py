"""The L0 prior: a point mass at zero, and a normal slab.

Its density is taken against a unit mass at 0 plus du / Z, where Z is the slab's normaliser. Against that measure it
is exp(-l0 [u != 0] - l2 u^2 / 2) / (1 + exp(-l0)), so the mode is the best subset and exp(-l0) the odds of inclusion.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.compiled import Indices, Vector
from bayesreg.compiled.random import Random
from bayesreg.core.capabilities import Capability
from bayesreg.core.hyperpriors import LogDensity, LogNormal
from bayesreg.core.parameters import Parameter
from bayesreg.core.registry import PRIORS
from bayesreg.core.transforms import POSITIVE, REAL
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.priors.base import Prior
from bayesreg.priors.checks import is_symbolic, strength_or_scale
from bayesreg.priors.defaults import DEFAULT_LOG_SD, EXPECTED_COUNT, DataScale
from bayesreg.priors.density import Density, distinct, jump_strength
from bayesreg.priors.interfaces import BlockArrays, PriorState, SubsetPenalty
from bayesreg.priors.typeset import Latex


class SpikeSlabState(PriorState):
    """The latent variable is 1 where a coefficient is in the slab."""

    l0: Vector
    l2: Vector
    levels: Vector  # The distinct factors,
    counts: Indices  # and how many columns have each.
    included: float = 0.0  # Sums over those in the slab: of 1,
    included_factor: float = 0.0  # of factor,
    square: float = 0.0  # and of factor u^2 / 2.

    def summarise(self) -> None:
        u, factor, count, total, square = self.u, self.factor, 0.0, 0.0, 0.0
        for j in range(u.size):
            count += u[j] != 0.0
            total += factor[j] * (u[j] != 0.0)
            square += factor[j] * u[j] * u[j]
        self.included, self.included_factor, self.square = count, total, 0.5 * square

    def log_density(self) -> float:
        slab = 0.5 * self.included * math.log(self.l2[0]) - self.l2[0] * self.square if self.u.size else 0.0
        return slab + self.log_pattern(self.included_factor)

    def refresh(self, rng: Random) -> None:
        for j in range(self.u.size):
            self.latent[j] = self.u[j] != 0.0

    def set_variances(self) -> float:
        total = 0.0
        for j in range(self.u.size):
            self.variance[j] = self.latent[j] / (self.l2[0] * self.factor[j])
            total += self.latent[j] * self.factor[j]
        return self.log_pattern(total)

    def draw(self, j: int, h: float, g: float, rng: Random) -> float:
        l2 = self.l2[0] * self.factor[j]
        odds = math.sqrt(l2 / (h + l2)) * math.exp(0.5 * g * g / (h + l2) - self.l0[0] * self.factor[j])
        if rng.uniform() * (1.0 + odds) < 1.0:
            return 0.0
        return g / (h + l2) + rng.normal() / math.sqrt(h + l2)

    def exchange(self, j: int, k: int, ratio: float) -> float:
        u = self.u
        jacobian = math.log(abs(ratio)) * (int(u[k] != 0.0) - int(u[j] != 0.0))
        after = self.log_odds(j, ratio * u[k]) + self.log_odds(k, u[j] / ratio)
        return after + jacobian - self.log_odds(j, u[j]) - self.log_odds(k, u[k])

    def log_odds(self, j: int, u: float) -> float:
        """Of coefficient j's density at u to its mass at zero."""
        l2 = self.l2[0] * self.factor[j]
        return 0.5 * (math.log(l2 / (2.0 * math.pi)) - l2 * u * u) - self.l0[0] * self.factor[j] if u != 0.0 else 0.0

    def log_pattern(self, included: float) -> float:
        """The log probability of a pattern of inclusion, from the sum of its factors."""
        total = -self.l0[0] * included
        for i in range(self.levels.size):
            log_odds = -self.l0[0] * self.levels[i]
            total -= self.counts[i] * (max(log_odds, 0.0) + math.log1p(math.exp(-abs(log_odds))))
        return total


@dataclass(frozen=True)
class SpikeSlabDensity(Density):
    l0: Any
    l2: Any

    def penalty(self, u: Array, factor: Array) -> Array:
        return (self.l0 * (u != 0) + self.l2 * u**2 / 2) @ factor

    def log_normaliser(self, factor: Array) -> float:
        return float(np.logaddexp(0, -self.l0 * factor).sum())

    def _inclusion(self, factor: Any) -> Any:
        return np.exp(-np.logaddexp(0, self.l0 * factor))

    def draw(self, rng: np.random.Generator, factor: Array) -> Array:
        included = rng.random(factor.shape) < self._inclusion(factor)
        return np.where(included, rng.normal(0, (self.l2 * factor) ** -0.5), 0)

    def variance(self, factor: Array) -> Array:
        return np.maximum(self._inclusion(factor), 1e-6) / (self.l2 * factor)

    def state(self, block: BlockArrays, strengths: Mapping[str, Array], resolution: Array) -> PriorState:
        return SpikeSlabState(*block, strengths["l0"], strengths["l2"], *distinct(block.factor))

    def widths(self, factor: float) -> dict[str, float]:
        return {"inclusion": float(self._inclusion(1.0))} | ({"slab sd": self.l2**-0.5} if self.l2 else {})

    def log_densities(self, u: Array, factor: Array) -> Array:
        """Against a unit mass at 0 plus du, each included coefficient has the slab's normaliser too."""
        slab = np.log(np.multiply.outer(self.l2, factor) / (2 * np.pi)) / 2
        return super().log_densities(u, factor) + np.sum(slab * (u != 0), axis=1)

    def solver_penalty(self) -> SubsetPenalty:
        return SubsetPenalty(float(self.l0), float(self.l2))

    def size(self, u: Array, factor: Array) -> float:
        return float(np.count_nonzero(u))

    def zeroing_strength(self, score: Array, hessian_diagonal: Array, factor: Array) -> float:
        return jump_strength(score, hessian_diagonal + self.l2 * factor, factor, 0.0) * (1 + 1e-9)

    def symbolic_log_density(self, u: Any, factor: Any, xp: Any) -> Any:
        """Against a unit mass at 0 plus du."""
        l0, l2 = self.l0 * factor, self.l2 * factor
        return xp.neq(u, 0) * ((xp.log(l2 / (2 * math.pi)) - l2 * u**2) / 2 - l0) - xp.softplus(-l0)

    normals = 1

    def symbolic_from_normals(self, normals: list[Any], factor: Any, xp: Any) -> Any:
        """The prior's quantile at the normal's. It is continuous, so NUTS can move into and out of the spike."""
        tails = xp.erfc(xp.abs(normals[0]) / math.sqrt(2)) / xp.sigmoid(-self.l0 * factor)
        return xp.sign(normals[0]) * xp.erfcinv(xp.minimum(tails, 1.0)) * xp.sqrt(2 / (self.l2 * factor))

    def symbolic_to_normals(self, u: Any, factor: Any, xp: Any) -> list[Any]:
        tails = xp.erfc(xp.abs(u) * xp.sqrt(self.l2 * factor / 2)) * xp.sigmoid(-self.l0 * factor)
        return [xp.sign(u) * math.sqrt(2) * xp.erfcinv(tails)]


@PRIORS.register
class SpikeSlab(Prior):
    r"""The best-subset prior.

    .. math:: \text{penalty} = \sum_j \text{factor}_j \, (l_0 [u_j \ne 0] + l_2 u_j^2 / 2)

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

    References
    ----------
    Mitchell and Beauchamp (1988). Bayesian variable selection in linear regression. JASA 83, 1023-1032.

    Examples
    --------
    >>> import bayesreg as br
    >>> import numpy as np
    >>> X, y = np.eye(4), [3.0, 2.5, 0.5, -1.0]
    >>> br.Model(X, y, br.SpikeSlab(l0=1.0, l2=0), intercept=False).map().coef.round(2)
    array([3. , 2.5, 0. , 0. ])
    """

    l0: Any
    l2: Any
    inclusion: float | None
    scale: Any
    name, held_on_paths = "spike-slab", ("l2",)
    offers = frozenset(
        {Capability.SUBSET_PENALTY, Capability.POINT_MASS}
        | {Capability.SCALE_MIXTURE, Capability.SELECTION, Capability.INDEPENDENT}
    )

    def __init__(
        self, l0: Any = None, l2: Any = None, *, inclusion: float | None = None, scale: Any = None, center: Any = 0,
        factor: Any = 1, units: str | None = None,
    ) -> None:  # fmt: skip
        if inclusion is not None:
            if l0 is not None:
                raise ValueError(f"give l0 or inclusion, not both; got l0={l0!r} and inclusion={inclusion!r}")
            symbolic = is_symbolic(inclusion)
            l0 = np.log(1 / (inclusion if symbolic else arguments.probability("inclusion", inclusion)) - 1)
        as_given = is_symbolic(l0) or Parameter("l0", l0).learned
        self._set(l0=l0 if as_given else arguments.number("l0", l0), inclusion=inclusion)
        self._set(l2=strength_or_scale("l2", l2, scale, 2.0), scale=scale)
        given = {"l0": self.l0} if inclusion is None else {"inclusion": inclusion}
        super().__init__(given | ({"l2": self.l2} if scale is None else {"scale": scale}), center, factor, units)

    @property
    def latex(self) -> Latex:
        return Latex(
            r"\lambda_0 \sum_j [u_j \ne 0] + \frac{\lambda_2}{2} \sum_j u_j^2",
            r"u_j \sim (1 - \pi) \, \delta_0 + \pi \, \mathcal{N}(0, 1 / \lambda_2)",
            {"l0": r"\lambda_0", "l2": r"\lambda_2"},
            r"The chance of inclusion is $\pi = 1 / (1 + e^{\lambda_0})$.",
        )

    @property
    def strengths(self) -> tuple[Parameter, ...]:
        # A hyperprior is on a positive number.
        transform = REAL if self.l0 is None or isinstance(self.l0, float) else POSITIVE
        return self._strength("l0", self.l0, 0.0)._replace(transform=transform), self._strength("l2", self.l2, 2.0)

    def density(self, **strengths: Any) -> Density:
        return SpikeSlabDensity(**strengths)

    def require_density(self) -> None:
        if self.l2 == 0 and not self.is_flat:
            raise ValueError(
                f"{self!r} has a flat slab, so it has a mode but no density or posterior, and l0 cannot be learned. "
                "Give l2 or scale; or, for the mode, a number for l0, map(budget=...) or cv()"
            )

    def default_hyperprior(self, strength: Parameter, factor: Array, signal: DataScale) -> LogDensity:
        if strength.name == "l0":  # The density of l0 when the inclusion probability is Beta(1, b).
            b = max(1, factor.size / EXPECTED_COUNT - 1)
            typical = float(np.median(factor)) if factor.size else 1.0
            return LogDensity(power=typical, constant=math.log(b * typical), linear=b, softplus=1 + b)
        # At the median, one effect in a typical column explains a quarter of the linear predictor's variance.
        return LogNormal(math.log(4 * signal.typical(1 / factor)), 2 * DEFAULT_LOG_SD).law()
