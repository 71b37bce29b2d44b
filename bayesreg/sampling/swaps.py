"""Moves that hand one column's effect to a correlated column, which one coefficient at a time rarely can."""

import math
from typing import Any, NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import with_methods
from bayesreg.matrices.base import Design
from bayesreg.problem.likelihood import Rows

_PARTNERS = 8
_LEAST_CORRELATION = 0.4
_MOST_WORK = 2e10  # Multiplications spent looking for partners; beyond it, only the best-informed columns get any.


@with_methods
class Swaps(NamedTuple):
    """For each pair, (u_j, u_k) becomes (ratio u_k, u_j / ratio), which is its own inverse."""

    pairs: Array
    signs: Array  # Of their correlations.
    norms: Array

    def apply(self, walker: Any, rows: Rows, eta: Array, tuning: bool, rng: np.random.Generator) -> None:
        u, free, latent = walker.u, walker.free_precision.size, walker.prior.latent
        sigma, theta = walker.hyper.current(walker.z)
        for pair in range(self.signs.size):
            j, k = self.pairs[pair, 0], self.pairs[pair, 1]
            # Worth it only for an effect that the data can see. Skipping some at random keeps swaps from cycling.
            if max(abs(u[j]) * self.norms[j], abs(u[k]) * self.norms[k]) < 1.5 * sigma or rng.random() < 0.25:
                continue
            ratio, saved = self.signs[pair] * self.norms[k] / self.norms[j], (latent[j - free], latent[k - free])
            first, second = ratio * u[k], u[j] / ratio
            gain = walker.prior.exchange(j - free, k - free, ratio, walker.penalised, theta)
            loss = rows.loss_change(j, first - u[j], eta)
            rows.columns.shift_by_column(j, first - u[j], eta)
            loss += rows.loss_change(k, second - u[k], eta)
            if loss / (sigma * sigma) - gain < rng.standard_exponential():
                rows.columns.shift_by_column(k, second - u[k], eta)
                u[j], u[k] = first, second
            else:
                rows.columns.shift_by_column(j, u[j] - first, eta)
                latent[j - free], latent[k - free] = saved


def find_swaps(design: Design, curvature: Array, free: int) -> Swaps:
    """Pair each penalised column with those most correlated with it."""
    norms = np.sqrt(design.squares(curvature))
    columns = free + np.flatnonzero(norms[free:])
    columns = columns[np.argsort(-norms[columns], kind="stable")]
    columns = np.sort(columns[: int(min(_MOST_WORK / max(design.entries, 1), math.sqrt(_MOST_WORK / 50)))])
    part, found = design.take(columns), [np.zeros((0, 3), dtype=np.int64)]
    step = max(1, 2**21 // max(columns.size, curvature.size))
    for start in range(0, columns.size, step):
        some = np.arange(start, min(start + step, columns.size))
        correlation = part.cross(some, curvature) / norms[columns] / norms[columns[some], None]
        correlation[np.arange(some.size), some] = 0
        closest = np.argpartition(-np.abs(correlation), min(_PARTNERS, columns.size - 1), axis=1)[:, :_PARTNERS]
        values = np.take_along_axis(correlation, closest, axis=1)
        row, rank = np.nonzero(np.abs(values) > _LEAST_CORRELATION)
        ends = np.sort([columns[some[row]], columns[closest[row, rank]]], axis=0)
        found.append(np.column_stack([*ends, np.sign(values[row, rank]).astype(np.int64)]))
    table = np.unique(np.vstack(found), axis=0)
    return Swaps(np.ascontiguousarray(table[:, :2]), table[:, 2].astype(float), norms)
