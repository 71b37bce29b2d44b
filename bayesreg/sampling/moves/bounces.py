"""A trajectory's drift within bounds: it bounces off each one that it meets (Neal 2011, section 5.1).

A bounce mirrors the whitened momentum in the bound's plane. That keeps energy and volume, and can be retraced.
"""

import math

from bayesreg.compiled import Vector, inner
from bayesreg.compiled.linalg import add_multiple, copy, dot, fill, solve_lower, solve_upper
from bayesreg.sampling.moves.metric import Metric
from bayesreg.sampling.state import ChainState


@inner
def drift_within_bounds(state: ChainState, metric: Metric, momentum: Vector, time: float, change: Vector) -> None:
    """Moves u, and writes its ``change``. After too many bounces the momentum is NaN, which rejects the trajectory."""
    u, head, packed = state.u, metric.head[: metric.used], metric.work[0][: metric.used]
    copy(u, change)
    for a in range(head.size):
        packed[a], momentum[head[a]] = momentum[head[a]], 0.0
    for j in range(u.size):  # Outside the head each coefficient moves alone.
        low, high, x = state.lower[j], state.upper[j], u[j] + time * metric.scale[j] * momentum[j]
        if not low <= x <= high:
            x = low + (x - low) % (2.0 * (high - low)) if high - low < math.inf else x
            if x < low or x > high:
                x, momentum[j] = 2.0 * (low if x < low else high) - x, -momentum[j]
        u[j] = min(max(x, low), high)
    arrived = _drift_head(state, metric, packed, time)
    for a in range(head.size):
        momentum[head[a]] = packed[a] if arrived else math.nan
    for j in range(u.size):
        change[j] = u[j] - change[j]


@inner
def _drift_head(state: ChainState, metric: Metric, momentum: Vector, time: float) -> bool:
    u, size = state.u, momentum.size
    head, velocity, normal = metric.head[:size], metric.work[1][:size], metric.work[2][:size]
    for _ in range(100 + 10 * size):
        copy(momentum, velocity)
        solve_upper(metric.lower, velocity, size)
        hit, until = -1, time
        for a, j in enumerate(head):
            velocity[a] *= metric.scale[j]
            if velocity[a] != 0.0:
                reached = ((state.upper[j] if velocity[a] > 0.0 else state.lower[j]) - u[j]) / velocity[a]
                if reached < until:
                    hit, until = a, reached
        for a, j in enumerate(head):
            u[j] = min(max(u[j] + until * velocity[a], state.lower[j]), state.upper[j])
        if hit < 0:
            return True
        fill(0.0, normal)
        normal[hit], time = 1.0, time - until
        solve_lower(metric.lower, normal, size)
        add_multiple(-2.0 * dot(momentum, normal, size) / dot(normal, normal, size), normal, momentum, size)
    return False
