"""Slice sampling along a line (Neal 2003), by stepping out and shrinking."""

from typing import Protocol

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import inner

_MOST_STEPS = 100


class Line(Protocol):
    def at(self, t: float) -> float:
        """The log density at distance t from the present point."""


@inner
def slice_step(line: Line, widths: Array, place: int, tuning: bool, rng: np.random.Generator) -> float:
    """How far to move. While tuning, ``widths[place]`` follows the size of the moves."""
    width = widths[place]
    level = line.at(0.0) - rng.standard_exponential()
    left = -width * rng.random()
    right = left + width
    to_left = int(_MOST_STEPS * rng.random())
    for _ in range(to_left):
        if not line.at(left) > level:
            break
        left -= width
    for _ in range(_MOST_STEPS - 1 - to_left):
        if not line.at(right) > level:
            break
        right += width
    for _ in range(200):
        t = left + (right - left) * rng.random()
        if line.at(t) > level:
            if tuning:
                widths[place] += 0.15 * (4.0 * abs(t) - width)
            return t
        left, right = (t, right) if t < 0.0 else (left, t)
    return 0.0
