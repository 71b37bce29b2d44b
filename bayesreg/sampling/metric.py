"""The metric that whitens Hamiltonian steps: Z'HZ / sigma^2 plus the prior's precision, with H the rows' curvature.

It is dense among the ``head`` columns and diagonal elsewhere. It depends on the prior's variances and never on the
coefficients, so it may change between trajectories.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import inner, with_methods
from bayesreg.compiled.linalg import copy, factor_precision, solve_lower, solve_upper
from bayesreg.problem.likelihood import Rows
from bayesreg.sampling.base import Walker

_VISIBLE = 0.5  # The ratio of prior variance to sampling variance from which a coefficient needs joint moves.


@with_methods
class Metric(NamedTuple):
    head: Array
    used: Array  # How much of ``head`` is in use; one element.
    moves_tail: bool  # Otherwise the other coefficients stay where they are.
    gram: Array  # Z'HZ among the head.
    diagonal: Array  # Of all of Z'HZ.
    factor: Array
    scale: Array  # u's change per unit of momentum, before the head's triangular solve.
    work: Array  # Three rows.

    def prepare(self, walker: Walker) -> None:
        sd, precision = self.work[0], self.work[1]
        walker.standardise(sd, precision)
        noise_precision = math.exp(-2.0 * walker.z[0])
        for j in range(sd.size):
            self.scale[j] = (
                self.moves_tail * sd[j] / math.sqrt(sd[j] ** 2 * self.diagonal[j] * noise_precision + precision[j])
            )
        for a in range(self.used[0]):
            j = self.head[a]
            self.scale[j] = sd[j]
            for b in range(a + 1):
                self.factor[a, b] = sd[j] * noise_precision * self.gram[a, b] * sd[self.head[b]]
            self.factor[a, a] += precision[j]
        factor_precision(self.factor, self.used[0])

    def scores(self, rows: Rows, residual: Array, out: Array) -> None:
        """Z' residual, for the coefficients that move."""
        if self.moves_tail:
            rows.columns.scores(residual, out)
        else:
            for a in range(self.used[0]):
                out[self.head[a]] = rows.columns.column_dot(self.head[a], residual)

    def whiten_force(self, force: Array) -> None:
        packed, head = self.work[2], self.head[: self.used[0]]
        for j in range(force.size):
            force[j] *= self.scale[j]
        for a in range(head.size):
            packed[a] = force[head[a]]
        solve_lower(self.factor, packed, head.size)
        for a in range(head.size):
            force[head[a]] = packed[a]

    def displacement(self, momentum: Array, time: float, out: Array) -> None:
        packed, head = self.work[2], self.head[: self.used[0]]
        for a in range(head.size):
            packed[a] = momentum[head[a]]
        solve_upper(self.factor, packed, head.size)
        copy(momentum, out)
        for a in range(head.size):
            out[head[a]] = packed[a]
        for j in range(out.size):
            out[j] *= time * self.scale[j]


class Selection(NamedTuple):
    """For priors that leave most coefficients at or near zero: the head is chosen anew for each trajectory."""

    gram: Array  # All of Z'HZ, or empty if that is too large.
    curvature: Array
    scratch: Array  # Zeros, one per row.


@inner
def select_head(
    walker: Walker, rows: Rows, metric: Metric, selection: Selection | None, rng: np.random.Generator
) -> None:
    """The free coefficients, and those whose prior variance the data can see. Too many are cut from a random start."""
    if selection is not None:
        free, size, count = walker.free_precision.size, walker.variance.size, 0
        threshold, start = _VISIBLE * math.exp(2.0 * walker.z[0]), int(size * rng.random())
        for place in range(free + size):
            j = place if place < free else place + start - size * (place + start >= free + size)
            if count < metric.head.size and (j < free or walker.variance[j - free] * metric.diagonal[j] > threshold):
                metric.head[count] = j
                count += 1
        metric.used[0] = count
        for a in range(count):
            if selection.gram.size:
                for b in range(a + 1):
                    metric.gram[a, b] = selection.gram[metric.head[a], metric.head[b]]
            else:
                rows.columns.add_column(metric.head[a], 1.0, selection.curvature, selection.scratch)
                for b in range(a + 1):
                    metric.gram[a, b] = rows.columns.column_dot(metric.head[b], selection.scratch)
                for i in range(selection.scratch.size):
                    selection.scratch[i] = 0.0
