"""Coordinate sweeps under a Gaussian likelihood, where each conditional is the prior times a normal."""

import math
from typing import NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import inner
from bayesreg.data.likelihood import Rows
from bayesreg.sampling.base import Walker


class Sweep(NamedTuple):
    squares: Array  # Each column's weighted sum of squares.
    residual: Array
    repeats: int


@inner
def sweep(walker: Walker, rows: Rows, eta: Array, plan: Sweep | None, rng: np.random.Generator) -> None:
    if plan is not None:
        u, free = walker.u, walker.free_precision.size
        sigma, theta = walker.hyper.current(walker.z)
        noise_precision = 1.0 / (sigma * sigma)
        rows.residuals(eta, plan.residual)
        for _ in range(plan.repeats):
            for j in range(u.size):
                h = plan.squares[j] * noise_precision
                g = rows.columns.column_dot(j, plan.residual) * noise_precision + h * u[j]
                if j < free:
                    h += walker.free_precision[j]
                    new = g / h + rng.standard_normal() / math.sqrt(h)
                else:
                    new = walker.prior.draw(j - free, u[j], h, g, theta, rng)
                if new != u[j]:
                    rows.columns.add_column(j, u[j] - new, rows.weights, plan.residual)
                    u[j] = new
        for i in range(eta.size):
            eta[i] = rows.y[i] - plan.residual[i] / rows.weights[i]
