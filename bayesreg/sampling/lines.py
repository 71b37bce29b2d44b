"""Slice steps along fixed lines, as for the few coefficients that trajectories moved worst in warm-up.

These have skewed posteriors: a rare feature bounds its effect on one side only, and the prior's tail does the rest.
Each gets a line along which the others make room for it, with the prior's variances integrated out.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import with_methods
from bayesreg.compiled.linalg import add_multiple
from bayesreg.matrices.base import Design
from bayesreg.problem.likelihood import Rows
from bayesreg.sampling.base import Walker
from bayesreg.sampling.slice import slice_step

_MOST_LINES = 4
_SLOW = 0.4  # A lag-one autocorrelation this high, and this far above the typical one, earns a line.


@with_methods
class CoefficientLine(NamedTuple):
    walker: Walker
    rows: Rows
    eta: Array
    direction: Array
    change: Array  # Z direction
    trial: Array
    trial_eta: Array

    def at(self, t: float) -> float:
        walker, u, free = self.walker, self.trial, self.walker.free_precision.size
        for j in range(u.size):
            u[j] = walker.u[j] + t * self.direction[j]
        for i in range(self.eta.size):
            self.trial_eta[i] = self.eta[i] + t * self.change[i]
        total = -math.exp(-2.0 * walker.z[0]) * self.rows.loss(self.trial_eta)
        for j in range(free):
            total -= 0.5 * walker.free_precision[j] * u[j] ** 2
        walker.prior.summarise(u[free:])
        return total + walker.prior.log_density(u[free:], walker.hyper.current(walker.z)[1])


@with_methods
class Lines(NamedTuple):
    directions: Array
    changes: Array
    widths: Array  # 0 for a line that is not in use.
    trial: Array
    trial_eta: Array

    def apply(self, walker: Walker, rows: Rows, eta: Array, tuning: bool, rng: np.random.Generator) -> None:
        for k in range(self.widths.size):
            if self.widths[k] > 0.0:
                direction, change = self.directions[k], self.changes[k]
                line = CoefficientLine(walker, rows, eta, direction, change, self.trial, self.trial_eta)
                t = slice_step(line, self.widths, k, tuning, rng)
                add_multiple(t, direction, walker.u, direction.size)
                add_multiple(t, change, eta, eta.size)


def no_lines(rows: int, size: int) -> Lines:
    directions, changes = np.zeros((_MOST_LINES, size)), np.zeros((_MOST_LINES, rows))
    return Lines(directions, changes, np.zeros(_MOST_LINES), np.empty(size), np.empty(rows))


def lines_along(directions: Array, design: Design, prior_variance: Array) -> Lines | None:
    """Each starts as wide as the prior; warm-up adapts that."""
    if not len(directions):
        return None
    changes = np.array([design.product(direction) for direction in directions])
    widths = 2 / np.sqrt(directions[:, -prior_variance.size :] ** 2 @ (1 / prior_variance))
    return Lines(directions, changes, widths, np.empty(directions.shape[1]), np.empty(changes.shape[1]))


class History:
    """Running sums over a stretch of warm-up, measured from its start so that they do not cancel."""

    def __init__(self, start: Array) -> None:
        self.origin, self.last, self.count = start.copy(), start.copy(), 0
        self.total, self.squares, self.jumps = np.zeros((3, start.size))

    def add(self, u: Array) -> None:
        if len(u):
            self.total += (u - self.origin).sum(axis=0)
            self.squares += np.square(u - self.origin).sum(axis=0)
            self.jumps += np.square(np.diff(u, axis=0, prepend=self.last[None])).sum(axis=0)
            self.last, self.count = u[-1].copy(), self.count + len(u)

    def variance(self) -> Array:
        return np.maximum(self.squares / self.count - (self.total / self.count) ** 2, 0)

    def mean_square(self) -> Array:
        return self.variance() + (self.origin + self.total / self.count) ** 2

    def slowest(self) -> Array:
        autocorrelation = 1 - self.jumps / np.maximum(2 * self.count * self.variance(), 1e-300)
        worst = np.argsort(-autocorrelation, kind="stable")[:_MOST_LINES]
        return worst[autocorrelation[worst] > _SLOW + max(float(np.median(autocorrelation)), 0)]
