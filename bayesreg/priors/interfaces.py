"""The compiled forms of a prior, as the algorithms see them.

They see it through u = (coef - center) * sd and ``theta``, a pair of strengths in absolute units (an unused slot
holds 0), and never see a column whose factor is 0.
"""

from typing import Protocol

import numpy as np

from bayesreg.arguments import Array

Theta = tuple[float, float]


class Penalty(Protocol):
    """The compiled penalty of one coefficient at factor 1, for the "convex" and "concave" solvers."""

    def cost(self, u: float) -> float:
        """The penalty at u."""

    def minimiser(self, h: float, g: float) -> float:
        """The u that minimises h u^2 / 2 - g u + cost(u), for h > 0."""

    def kink(self) -> float:
        """The slope just right of zero: how hard the data must pull to move u from there."""

    def slope(self, u: float) -> float:
        """The first derivative, away from zero."""

    def curvature(self, u: float) -> float:
        """The second derivative, away from zero."""


class PriorState(Protocol):
    """The compiled prior of the whole vector u, with one chain's latent variables.

    Given the latent variables u is normal. They are stored so that theta can move while they stay put, which is
    what lets a strength mix when there are thousands of coefficients.
    """

    @property
    def latent(self) -> Array:
        """One number per coefficient. Restoring it undoes a ``draw`` or an ``exchange``."""

    def summarise(self, u: Array) -> None:
        """Take note of whatever ``log_density`` needs from u at every theta."""

    def log_density(self, u: Array, theta: Theta) -> float:
        """log p(u | theta), with the part of the normaliser that depends on theta."""

    def refresh(self, u: Array, theta: Theta, rng: np.random.Generator) -> None:
        """Update the latent variables given u. Samplers call it between the methods above and ``variances``."""

    def variances(self, theta: Theta, out: Array) -> float:
        """Write var(u | latent, theta) and return log p(latent | theta), up to a constant."""

    def draw(self, j: int, u: float, h: float, g: float, theta: Theta, rng: np.random.Generator) -> float:
        """Move u_j, reversibly for the density exp(-h u^2 / 2 + g u) times its prior."""


class SelectiveState(PriorState, Protocol):
    """A prior that leaves most coefficients at or near zero."""

    def exchange(self, j: int, k: int, ratio: float, u: Array, theta: Theta) -> float:
        """The log of the prior ratio times the Jacobian, if (u_j, u_k) became (ratio u_k, u_j / ratio).

        It exchanges their latent variables to match.
        """


class WholeState(PriorState, Protocol):
    """A prior that is no mixture of normals. Its ``variances`` are marginal ones, and ``draw`` follows ``refresh``."""

    def energy(self, u: Array, theta: Theta) -> float:
        """The penalty."""

    def add_force(self, u: Array, theta: Theta, force: Array) -> None:
        """Subtract its gradient."""
