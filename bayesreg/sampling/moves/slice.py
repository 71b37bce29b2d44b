"""Slice sampling along a line (Neal 2003), by stepping out and shrinking."""

import math
from abc import abstractmethod

from bayesreg.compiled import Interface
from bayesreg.sampling.moves.base import Move
from bayesreg.sampling.state import ChainState

_MOST_STEPS = 100


class Line(Interface):
    """A one-parameter family of changes to a chain's state, with t = 0 for none."""

    width: float  # Of the first bracket. In warm-up it follows the size of the moves.

    def begin(self, state: ChainState) -> None:
        """Take note of the present state."""

    @abstractmethod
    def log_density(self, state: ChainState, t: float) -> float:
        """With the Jacobian of the change, and up to a constant. It may leave the state part changed."""

    @abstractmethod
    def settle(self, state: ChainState, t: float) -> None:
        """Make the change."""


class SliceStep(Move):
    line: Line
    longest_in_warmup: float = math.inf

    def apply(self, state: ChainState) -> None:
        line, rng, width, chosen = self.line, state.rng, self.line.width, 0.0
        line.begin(state)
        level = line.log_density(state, 0.0) - rng.exponential()
        left = -width * rng.uniform()
        right = left + width
        to_left = int(_MOST_STEPS * rng.uniform())
        for _ in range(to_left):
            if not line.log_density(state, left) > level:
                break
            left -= width
        for _ in range(_MOST_STEPS - 1 - to_left):
            if not line.log_density(state, right) > level:
                break
            right += width
        for _ in range(200):
            t = left + (right - left) * rng.uniform()
            if line.log_density(state, t) > level:
                chosen = t
                break
            left, right = (t, right) if t < 0.0 else (left, t)
        if state.tuning:
            line.width += 0.15 * (4.0 * abs(chosen) - width)
            chosen = math.copysign(min(abs(chosen), self.longest_in_warmup), chosen)
        line.settle(state, chosen)
