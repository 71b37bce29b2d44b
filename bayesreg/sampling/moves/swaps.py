"""Moves that hand one column's effect to a correlated column, which one coefficient at a time rarely can."""

import math
from typing import Annotated

import numpy as np

from bayesreg.compiled import Vector, array_of, inner
from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.matrices.base import Design
from bayesreg.sampling.moves.base import Move
from bayesreg.sampling.state import ChainState
from bayesreg.sampling.target import Target

_PARTNERS = 8
_LEAST_CORRELATION = 0.4
_LARGEST_TO_CANCEL = 1e9  # In log likelihood. Its rounding error, some 1e-7, changes no acceptance that matters.
_MOST_WORK = 2e10  # Multiplications spent looking for partners; beyond it, only the best-informed columns get any.


@inner
def _begin_swap(state: ChainState, j: int, shift_j: float, k: int, shift_k: float) -> float:
    """Add the shift of column j to eta, and return what both shifts together would add to the loss.

    That is the sum of their two changes, each of which reads only its column's rows. But halfway an effect is counted
    twice, and under a log link the loss there can be so large that the sum is all rounding error. Then the whole loss
    is compared at the two ends.
    """
    eta, columns, halfway = state.eta, state.columns, state.loss_change(j, shift_j)
    if halfway * state.parameters.noise_precision < _LARGEST_TO_CANCEL:
        columns.shift_by_column(j, shift_j, eta)
        return halfway + state.loss_change(k, shift_k)
    before = state.loss.value(eta)
    columns.shift_by_column(j, shift_j, eta)
    columns.shift_by_column(k, shift_k, eta)
    after = state.loss.value(eta)
    columns.shift_by_column(k, -shift_k, eta)
    return after - before


class Swaps(Move):
    """For each pair within one block, (u_j, u_k) becomes (ratio u_k, u_j / ratio), which is its own inverse."""

    number: int  # Of the block, whose prior gives ``exchange``.
    pairs: Annotated[Array, array_of(np.int64, 2)]
    signs: Vector  # Of their correlations.
    norms: Vector

    def apply(self, state: ChainState) -> None:
        block, u, eta, columns, rng = state.blocks[self.number], state.u, state.eta, state.columns, state.rng
        first, latent, sigma = block.start, block.latent, math.exp(state.parameters.log_sigma)
        for pair in range(self.signs.size):
            j, k = self.pairs[pair, 0], self.pairs[pair, 1]
            # Worth it only for an effect that the data can see. Skipping some at random keeps swaps from cycling.
            if max(abs(u[j]) * self.norms[j], abs(u[k]) * self.norms[k]) < 1.5 * sigma or rng.uniform() < 0.25:
                continue
            ratio, saved = self.signs[pair] * self.norms[k] / self.norms[j], (latent[j - first], latent[k - first])
            new_j, new_k = ratio * u[k], u[j] / ratio
            gain = block.exchange(j - first, k - first, ratio)
            loss = _begin_swap(state, j, new_j - u[j], k, new_k - u[k])
            if loss / (sigma * sigma) - gain < rng.exponential():
                columns.shift_by_column(k, new_k - u[k], eta)
                u[j], u[k] = new_j, new_k
            else:
                columns.shift_by_column(j, u[j] - new_j, eta)
                latent[j - first], latent[k - first] = saved


def find_swaps(
    target: Target, design: Design, curvature: Array, offer: Capability = Capability.SELECTION
) -> list[Swaps]:
    """For the blocks with this ``offer``. They hold nothing that changes, so chains may share them."""
    numbers = target.blocks_offering(offer)
    return [_within(number, target.problem.blocks[number].span, design, curvature) for number in numbers]


def _within(number: int, span: slice, design: Design, curvature: Array) -> Swaps:
    """Pair each of a block's columns with those most correlated with it."""
    norms = np.sqrt(design.squares(curvature))
    columns = span.start + np.flatnonzero(norms[span])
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
    return Swaps(number, np.ascontiguousarray(table[:, :2]), table[:, 2].astype(float), norms)
