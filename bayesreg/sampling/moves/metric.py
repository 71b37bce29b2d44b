"""The metric that whitens Hamiltonian steps: Z'HZ / sigma^2 plus the prior's precision, with H the rows' curvature.

It is dense among the ``head`` columns and diagonal elsewhere. It depends on the prior's variances and never on the
coefficients, so it may change between trajectories.
"""

import math
from typing import Self

import numpy as np

from bayesreg.compiled import Indices, Matrix, Struct, Vector
from bayesreg.compiled.linalg import factor_precision, fill, solve_lower, solve_upper
from bayesreg.guards.arguments import Array
from bayesreg.sampling.moves.base import Move
from bayesreg.sampling.state import ChainState

_VISIBLE = 0.5  # The ratio of prior variance to sampling variance from which a coefficient needs joint moves.


class Metric(Struct):
    head: Indices
    used: int  # How much of ``head`` is in use.
    mobile: Vector  # 1 for a coefficient that moves even when it is outside the head, else 0.
    gram: Matrix  # Z'HZ among the head.
    diagonal: Vector  # Of all of Z'HZ.
    lower: Matrix  # The head's Cholesky factor.
    scale: Vector  # u's change per unit of momentum, before the head's triangular solve.
    work: Matrix  # Three rows.

    @classmethod
    def of(cls, head_size: int, mobile: Array) -> Self:
        (gram, lower), (diagonal, scale) = np.empty((2, head_size, head_size)), np.empty((2, mobile.size))
        return cls(np.arange(head_size), head_size, mobile, gram, diagonal, lower, scale, np.empty((3, mobile.size)))

    def prepare(self, state: ChainState) -> None:
        sd, precision, noise_precision = self.work[0], self.work[1], state.parameters.noise_precision
        mobile, diagonal, scale = self.mobile, self.diagonal, self.scale
        state.standardise(sd, precision)
        for j in range(sd.size):
            scale[j] = mobile[j] * sd[j] / math.sqrt(sd[j] ** 2 * diagonal[j] * noise_precision + precision[j])
        for a in range(self.used):
            j = self.head[a]
            scale[j] = sd[j]
            for b in range(a + 1):
                self.lower[a, b] = sd[j] * noise_precision * self.gram[a, b] * sd[self.head[b]]
            self.lower[a, a] += precision[j]
        factor_precision(self.lower, self.used)

    def whiten(self, gradient: Vector) -> None:
        packed, head, scale = self.work[2], self.head[: self.used], self.scale
        for j in range(gradient.size):
            gradient[j] *= scale[j]
        for a in range(head.size):
            packed[a] = gradient[head[a]]
        solve_lower(self.lower, packed, head.size)
        for a in range(head.size):
            gradient[head[a]] = packed[a]

    def displacement(self, momentum: Vector, time: float, out: Vector) -> None:
        packed, head, scale = self.work[2], self.head[: self.used], self.scale
        for a in range(head.size):
            packed[a] = momentum[head[a]]
        solve_upper(self.lower, packed, head.size)
        for j in range(out.size):
            out[j] = time * scale[j] * momentum[j]
        for a in range(head.size):
            out[head[a]] = time * scale[head[a]] * packed[a]


def set_head(metric: Metric, head: Array) -> None:
    """``gram`` is then to be filled."""
    metric.head, metric.used, (metric.gram, metric.lower) = head, head.size, np.empty((2, head.size, head.size))


class SelectHead(Move):
    """For priors that leave most coefficients at or near zero: chooses the head anew for each trajectory.

    It takes the free coefficients, and those whose prior variance the data can see. Too many are cut from a random
    start.
    """

    metric: Metric
    gram: Matrix  # All of Z'HZ, or empty if that is too large.
    curvature: Vector
    scratch: Vector  # Zeros, one per row.

    def apply(self, state: ChainState) -> None:
        metric, head, free, count = self.metric, self.metric.head, state.blocks[0].u.size, 0
        size, threshold = state.u.size - free, _VISIBLE / state.parameters.noise_precision
        start = int(size * state.rng.uniform())
        for place in range(free + size):
            j = place if place < free else place + start - size * (place + start >= free + size)
            if count < head.size and (j < free or state.variance[j] * metric.diagonal[j] > threshold):
                head[count] = j
                count += 1
        metric.used = count
        for a in range(count):
            if self.gram.size:
                for b in range(a + 1):
                    metric.gram[a, b] = self.gram[head[a], head[b]]
            else:
                state.columns.add_column(head[a], 1.0, self.curvature, self.scratch)
                for b in range(a + 1):
                    metric.gram[a, b] = state.columns.column_dot(head[b], self.scratch)
                fill(0.0, self.scratch)
