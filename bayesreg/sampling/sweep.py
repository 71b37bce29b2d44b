"""Sweeps that move one coefficient at a time, by the prior's own ``draw`` given a normal likelihood."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import inline, inner, with_methods
from bayesreg.priors.interfaces import Theta
from bayesreg.problem.likelihood import Rows
from bayesreg.sampling.base import Walker


class Move(Protocol):
    def apply(self, walker: Walker, rows: Rows, eta: Array, tuning: bool, rng: np.random.Generator) -> None:
        """Update the walker, and keep ``eta`` current."""


@inner
def apply_if_any(
    move: Move | None, walker: Walker, rows: Rows, eta: Array, tuning: bool, rng: np.random.Generator
) -> None:
    """A chain without the move gets None, and compiles without it."""
    if move is not None:
        move.apply(walker, rows, eta, tuning, rng)


@inline
def _draw_one(walker: Walker, j: int, h: float, g: float, theta: Theta, rng: np.random.Generator) -> float:
    free = walker.free_precision.size
    if j >= free:
        return walker.prior.draw(j - free, walker.u[j], h, g, theta, rng)
    h += walker.free_precision[j]
    return g / h + rng.standard_normal() / math.sqrt(h)


@with_methods
class GibbsSweep(NamedTuple):
    """For a Gaussian likelihood: coordinate descent, with a draw in place of the peak."""

    squares: Array  # Each column's weighted sum of squares.
    residual: Array
    repeats: int

    def apply(self, walker: Walker, rows: Rows, eta: Array, tuning: bool, rng: np.random.Generator) -> None:
        u, (sigma, theta) = walker.u, walker.hyper.current(walker.z)
        noise_precision = 1.0 / (sigma * sigma)
        rows.residuals(eta, self.residual)
        for _ in range(self.repeats):
            for j in range(u.size):
                h = self.squares[j] * noise_precision
                g = rows.columns.column_dot(j, self.residual) * noise_precision + h * u[j]
                new = _draw_one(walker, j, h, g, theta, rng)
                if new != u[j]:
                    rows.columns.add_column(j, u[j] - new, rows.weights, self.residual)
                    u[j] = new
        for i in range(eta.size):
            eta[i] = rows.y[i] - self.residual[i] / rows.weights[i]


@with_methods
class MetropolisSweep(NamedTuple):
    """For any other: propose from the likelihood's quadratic expansion, and correct for what that leaves out.

    The expansion is about ``anchor``, which follows the coefficient during warm-up and then stays, so the way back has
    the same one.
    """

    anchor: Array
    chance: Array  # That a call sweeps at all; one element.

    def apply(self, walker: Walker, rows: Rows, eta: Array, tuning: bool, rng: np.random.Generator) -> None:
        u, free, theta = walker.u, walker.free_precision.size, walker.hyper.current(walker.z)[1]
        for j in range(u.size if rng.random() < self.chance[0] else 0):
            _, g, h = rows.along_column(j, self.anchor[j] - u[j], eta)
            g += h * self.anchor[j]
            latent = walker.prior.latent[j - free] if j >= free else 0.0
            new = _draw_one(walker, j, h, g, theta, rng)
            if new != u[j]:
                error = rows.loss_change(j, new - u[j], eta) + (new - u[j]) * (g - 0.5 * h * (new + u[j]))
                if error < rng.standard_exponential():
                    rows.columns.shift_by_column(j, new - u[j], eta)
                    u[j] = new
                elif j >= free:
                    walker.prior.latent[j - free] = latent
        for j in range(u.size if tuning else 0):
            self.anchor[j] += 0.05 * (u[j] - self.anchor[j])
