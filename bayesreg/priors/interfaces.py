"""The compiled forms of a prior: a penalty for the solvers, and a state for the samplers."""

import math
from abc import abstractmethod
from typing import NamedTuple

from bayesreg.compiled import Interface, Vector
from bayesreg.compiled.random import Random
from bayesreg.guards.arguments import Array


class Penalty(Interface):
    """Of one coefficient at factor 1. If it is concave, ``cost`` and ``slope`` must take arrays too."""

    kink: float  # The slope just right of zero: the score that it takes to move u from there.

    @abstractmethod
    def cost(self, u: float) -> float: ...

    @abstractmethod
    def slope(self, u: float) -> float:
        """The first derivative, away from zero."""

    @abstractmethod
    def curvature(self, u: float) -> float:
        """The second derivative, away from zero."""

    @abstractmethod
    def minimiser(self, h: float, g: float) -> float:
        """The u that minimises h u^2 / 2 - g u + cost(u), for h > 0."""


class SubsetPenalty(NamedTuple):
    """l0 [u != 0] + l2 u^2 / 2"""

    l0: float
    l2: float


class BoundPenalty(NamedTuple):
    """strength * max factor |u|"""

    strength: float


class BlockArrays(NamedTuple):
    """The first fields of every ``PriorState``."""

    start: int
    factor: Array
    u: Array
    variance: Array
    latent: Array


class PriorState(Interface):
    """One chain's prior on one block, at the chain's present coefficients and strengths.

    Under a scale mixture u is normal given the latent variables. They are stored so that the strengths can move while
    they stay put, which is what lets a strength mix when there are thousands of coefficients.
    """

    start: int  # Of the block among the chain's coefficients.
    factor: Vector
    u: Vector  # This and the next are the block's part of the chain's own.
    variance: Vector
    latent: Vector  # One number per coefficient. Restoring it undoes a ``draw`` or an ``exchange``.

    def summarise(self) -> None:
        """Take note of whatever ``log_density`` needs from u, whatever the strengths."""

    @abstractmethod
    def log_density(self) -> float:
        """log p(u | strengths), with the part of the normaliser that depends on them."""

    def refresh(self, rng: Random) -> None:
        """Update the latent variables given u. Samplers call it between the methods above and ``set_variances``."""

    @abstractmethod
    def set_variances(self) -> float:
        """Write var(u | latent, strengths), and return log p(latent | strengths) up to a constant.

        A prior that is no mixture writes marginal variances, and returns 0.
        """

    @abstractmethod
    def draw(self, j: int, h: float, g: float, rng: Random) -> float:
        """A new u[j], by a step that is reversible for the density exp(-h u^2 / 2 + g u) times its prior."""

    def exchange(self, j: int, k: int, ratio: float) -> float:
        """For swaps: the log of the prior ratio times the Jacobian, if (u_j, u_k) became (ratio u_k, u_j / ratio).

        It exchanges their latent variables to match, unless it integrates them out. The default refuses every swap.
        """
        return -math.inf

    # The next four are for QUANTILES, and the last two of them for a learned covariance too.

    def hazard(self, j: int) -> float:
        """-log P(|u| > |u[j]|), the cumulative hazard of its size."""
        return 0.0

    def size_at(self, j: int, hazard: float) -> float:
        """The inverse of that."""
        return 0.0

    def hold_quantiles(self) -> None:
        """Note where each u that is too small for the data to see lies among such values."""

    def follow_quantiles(self) -> float:
        """Put each of those at the same quantile under the present strengths, and leave the larger ones alone.

        Returns the log density of the quantiles and the larger ones, up to a constant.
        """
        return 0.0

    def add_gradient(self, out: Vector) -> None:
        """For GRADIENT: add that of ``log_density``."""
