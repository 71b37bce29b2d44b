"""Slice steps along fixed lines, as for the few coefficients that trajectories moved worst in warm-up.

These have skewed posteriors: a rare feature bounds its effect on one side only, and the prior's tail does the rest.
Each gets a line along which the others make room for it, with the prior's variances integrated out.
"""

import math
from collections import deque
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from bayesreg.compiled import Vector
from bayesreg.compiled.linalg import copy
from bayesreg.guards.arguments import Array
from bayesreg.matrices.base import Design
from bayesreg.sampling.moves.base import Move
from bayesreg.sampling.moves.slice import Line, SliceStep
from bayesreg.sampling.state import ChainState

_MOST_LINES = 4
_REPRODUCED = 0.05  # The share of a column's sum of squares that may be left.
_SLOW = 0.4  # A lag-one autocorrelation this high, and this far above the typical one, earns a line.


class CoefficientLine(Line):
    direction: Vector
    change: Vector  # Z direction; empty where that is 0, and eta is then left alone.
    origin: Vector
    trial_eta: Vector

    def begin(self, state: ChainState) -> None:
        copy(state.u, self.origin)

    def go(self, state: ChainState, t: float, eta: Vector) -> None:
        for j in range(state.u.size):
            state.u[j] = self.origin[j] + t * self.direction[j]
        for i in range(self.change.size):
            eta[i] = state.eta[i] + t * self.change[i]

    def log_density(self, state: ChainState, t: float) -> float:
        self.go(state, t, self.trial_eta)
        for j in range(state.lower.size):
            if not state.allows(j, state.u[j]):
                return -math.inf
        total = -state.parameters.noise_precision * state.loss.value(self.trial_eta) if self.change.size else 0.0
        for block in state.blocks:
            block.summarise()
            total += block.log_density()
        return total

    def settle(self, state: ChainState, t: float) -> None:
        self.go(state, t, state.eta)


def lines_along(directions: Sequence[Array], widths: Iterable[float], design: Design) -> list[Move]:
    origin, trial_eta = np.empty(design.shape[1]), np.empty(design.shape[0])
    return [
        SliceStep(CoefficientLine(width, direction, design.product(direction), origin, trial_eta))
        for direction, width in zip(directions, widths, strict=True)
    ]


def level_lines(shifts: Sequence[Array], variances: Array) -> list[Move]:
    """For moving all of a category's levels against the intercept, which leaves the likelihood alone.

    Often it leaves an L1 penalty alone too, and Gibbs steps only creep along. Each line starts as wide as the prior.
    """
    origin, nothing = np.empty(variances.size), np.empty(0)
    return [
        SliceStep(CoefficientLine(2 / math.sqrt(shift**2 @ (1 / variances)), shift, nothing, origin, nothing))
        for shift in shifts
    ]


def passing_directions(design: Design, levels: slice, others: Array) -> list[Array]:
    """For each of the ``others`` that the columns of a random effect nearly reproduce, as they do the intercept: the
    direction in which it rises and they make up for it. A diagonal metric crawls along those."""
    part, found = design.take(np.arange(levels.start, levels.stop)), []
    diagonal = part.squares(np.ones(design.shape[0])) + 1e-300
    gram = LinearOperator(
        (diagonal.size,) * 2, lambda x: part.scores(part.product(x)) + 1e-6 * diagonal * x, dtype=float
    )
    for j in others:
        direction = np.eye(1, design.shape[1], j)[0]
        column = design.product(direction)
        direction[levels] = -cg(gram, part.scores(column), rtol=1e-6, maxiter=50, M=sparse.diags_array(1 / diagonal))[0]
        if np.sum(design.product(direction) ** 2) < _REPRODUCED * (column @ column):
            found.append(direction)
    return found


class History:
    """Running sums over a stretch of warm-up, measured from its start so that they do not cancel."""

    def __init__(self, start: Array) -> None:
        self.origin, self.last, self.count = start.copy(), start.copy(), 0
        self.recent = deque([self.origin], 4)  # A few draws, some way apart.
        self.total, self.squares, self.jumps = np.zeros((3, start.size))

    def add(self, u: Array) -> None:
        if len(u):
            self.total += (u - self.origin).sum(axis=0)
            self.squares += np.square(u - self.origin).sum(axis=0)
            self.jumps += np.square(np.diff(u, axis=0, prepend=self.last[None])).sum(axis=0)
            self.recent.extend(u[-self.count % 6 :: 6][-4:].copy())
            self.last, self.count = u[-1].copy(), self.count + len(u)

    def mean(self) -> Array:
        return self.origin + self.total / self.count

    def variance(self) -> Array:
        return np.maximum(self.squares / self.count - (self.total / self.count) ** 2, 0)

    def mean_square(self) -> Array:
        return self.variance() + self.mean() ** 2

    def slowest(self) -> Array:
        autocorrelation = 1 - self.jumps / np.maximum(2 * self.count * self.variance(), 1e-300)
        worst = np.argsort(-autocorrelation, kind="stable")[:_MOST_LINES]
        return worst[autocorrelation[worst] > _SLOW + max(float(np.median(autocorrelation)), 0)]
