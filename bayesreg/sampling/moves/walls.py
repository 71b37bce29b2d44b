"""For columns with a few values far beyond the rest, as a pixel that is seldom lit has.

One such row walls its coefficient in on one side, and leaves it to the prior on the other. No metric suits both, and
trajectories shorten their steps to fit the wall. So the metric holds these coefficients back, and slice steps move
them.
"""

import math

import numpy as np

from bayesreg.compiled import Indices, Vector
from bayesreg.guards.arguments import Array
from bayesreg.sampling.moves.base import Move
from bayesreg.sampling.moves.slice import Line, SliceStep
from bayesreg.sampling.state import ChainState

_FURTHEST = 9.0  # By which one coefficient may move one row's eta in a trajectory, in units of sigma.


class ColumnLine(Line):
    """Coefficient j alone, given its prior variance."""

    j: int = 0

    def log_density(self, state: ChainState, t: float) -> float:
        if not state.allows(self.j, state.u[self.j] + t):
            return -math.inf
        loss = state.columns.loss_along(self.j, t, state.eta, state.loss)[0]
        return -state.parameters.noise_precision * loss - 0.5 * (state.u[self.j] + t) ** 2 / state.variance[self.j]

    def settle(self, state: ChainState, t: float) -> None:
        state.columns.shift_by_column(self.j, t, state.eta)
        state.u[self.j] += t


class WallSweep(Move):
    """The variances must be current."""

    line: ColumnLine
    slice_step: Move  # Along that line.
    columns: Indices
    widths: Vector

    def apply(self, state: ChainState) -> None:
        for k in range(self.columns.size):
            self.line.j, self.line.width = self.columns[k], self.widths[k]
            self.slice_step.apply(state)
            self.widths[k] = self.line.width


def wall_sweep(largest: Array, variances: Array, sigma: float) -> tuple[WallSweep, Array]:
    """The move, and what the metric's diagonal gains. Each column has this ``largest`` size, and the ``variances`` are
    the prior's, over sigma^2."""
    walled, line = (largest * np.sqrt(variances) > _FURTHEST) & (variances < 1e100), ColumnLine(1.0)
    sweep = WallSweep(line, SliceStep(line), np.flatnonzero(walled), 2 * sigma * np.sqrt(variances[walled]))
    return sweep, walled * (largest / _FURTHEST) ** 2
