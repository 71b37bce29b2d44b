"""Non-centred updates, to interweave with those given the coefficients (Yu and Meng 2011).

Each coefficient keeps its size relative to its prior standard deviation, u / sqrt(variance), while the strengths move.
"""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from bayesreg.compiled import Matrix, Vector, inner
from bayesreg.compiled.linalg import add_multiple, copy, fill, rescale
from bayesreg.core.capabilities import Capability
from bayesreg.sampling.moves.base import Move, RefreshVariances
from bayesreg.sampling.moves.slice import Line, SliceStep
from bayesreg.sampling.moves.variances import LikelihoodOfVariances, given_latent_variables
from bayesreg.sampling.state import ChainState
from bayesreg.sampling.target import Target


class NonCentred(LikelihoodOfVariances):
    """eta = offset + the sum over blocks of width * Z u.

    A width for the free block stretches its coefficients too, though not their prior: when classes separate, the
    intercept has to keep pace with the rest.
    """

    parts: Matrix  # Each block's Z u.
    trial_parts: Matrix
    trial_u: Vector
    trial_eta: Vector
    ones: Vector

    @classmethod
    def of(cls, state: ChainState) -> Self:
        parts, trial_parts = np.empty((2, len(state.blocks), state.eta.size))
        return cls(parts, trial_parts, np.empty(state.u.size), np.empty(state.eta.size), np.ones(len(parts)))

    def widened(self, state: ChainState, widths: Vector) -> float:
        _join(state.offset, self.parts, widths, self.trial_eta)
        free, total = state.blocks[0], state.log_likelihood(state.loss.value(self.trial_eta))
        for j in range(free.u.size if widths[0] != 1.0 else 0):
            total += math.log(widths[0]) - 0.5 * (widths[0] ** 2 - 1.0) * free.u[j] ** 2 / free.variance[j]
        return total

    def widen(self, state: ChainState, widths: Vector) -> None:
        _join(state.offset, self.parts, widths, state.eta)
        for b in range(widths.size):
            rescale(widths[b], state.blocks[b].u)
            rescale(widths[b], self.parts[b])

    def reshaped(self, state: ChainState, old: Vector) -> float:
        u, new = state.u, state.variance
        for j in range(u.size):
            self.trial_u[j] = u[j] if u[j] == 0.0 or new[j] == old[j] else u[j] * math.sqrt(new[j] / old[j])
        _split(state, self.trial_u, self.trial_parts)
        _join(state.offset, self.trial_parts, self.ones, self.trial_eta)
        return state.log_likelihood(state.loss.value(self.trial_eta))

    def reshape(self, state: ChainState) -> None:
        copy(self.trial_u, state.u)
        copy(self.trial_eta, state.eta)
        for b in range(self.ones.size):
            copy(self.trial_parts[b], self.parts[b])


@inner
def _split(state: ChainState, u: Vector, parts: Matrix) -> None:
    for b in range(parts.shape[0]):
        block = state.blocks[b]
        fill(0.0, parts[b])
        state.columns.add_product(block.start, u[block.start : block.start + block.u.size], parts[b])


@inner
def _join(offset: Vector, parts: Matrix, widths: Vector, eta: Vector) -> None:
    first, second = parts[0], parts[1]
    for i in range(eta.size):
        eta[i] = offset[i] + widths[0] * first[i] + widths[1] * second[i]
    for b in range(2, widths.size):
        add_multiple(widths[b], parts[b], eta, eta.size)


class SplitPredictor(Move):
    """Sets a ``NonCentred`` up. From u, not from eta: each stretch would multiply eta's rounding error too."""

    parts: Matrix

    def apply(self, state: ChainState) -> None:
        _split(state, state.u, self.parts)


def interweaving(target: Target, state: ChainState, repeats: int = 1) -> list[Move]:
    """The variances must be current. A prior that offers its QUANTILES has a better move of this kind."""
    by_quantiles = [[number] for number in target.blocks_offering(Capability.QUANTILES)]
    directions = [each for each in target.directions if each.moves_family or each.blocks not in by_quantiles]
    if not target.learns_strength or not any(each.blocks for each in directions):
        return []
    mixtures = set(filter(target.can_stretch, target.blocks_offering(Capability.SCALE_MIXTURE)))
    likelihood = NonCentred.of(state)
    along = [each for each in directions if each.blocks and (each.log_widths is not None or {*each.blocks} <= mixtures)]
    moves = [SplitPredictor(likelihood.parts), *repeats * given_latent_variables(state, likelihood, along)]
    if not target.problem.likelihood.quadratic and target.can_stretch(0):
        widenings = [(each, each.log_widths) for each in along if each.log_widths is not None]
        carried = [each._replace(log_widths=np.append(logs[each.blocks[0]], logs[1:])) for each, logs in widenings]
        moves += given_latent_variables(state, likelihood, carried)
    return moves


class RadialLine(Line):
    """Multiplies the coefficients of some blocks by exp(t), which no step of one coefficient can.

    The learned parameters move by t times ``step``. It integrates the latent variables out.
    """

    likelihood: NonCentred
    number: int  # Of the penalised block.
    with_free: bool  # Whether the free coefficients are multiplied too.
    step: Vector
    widths: Vector

    def begin(self, state: ChainState) -> None:
        state.parameters.mark()
        _split(state, state.u, self.likelihood.parts)
        copy(state.u, self.likelihood.trial_u)

    def go(self, state: ChainState, t: float) -> float:
        self.widths[0], self.widths[self.number] = math.exp(t) if self.with_free else 1.0, math.exp(t)
        return state.parameters.move(self.step, t)

    def log_density(self, state: ChainState, t: float) -> float:
        block, total = state.blocks[self.number], self.go(state, t)
        if total == -math.inf:
            return total
        rescale(self.widths[self.number], block.u)
        block.summarise()
        total += block.u.size * t + block.log_density()
        copy(self.likelihood.trial_u, state.u)
        return total + self.likelihood.widened(state, self.widths)

    def settle(self, state: ChainState, t: float) -> None:
        self.go(state, t)
        self.likelihood.widen(state, self.widths)


def radial_steps(state: ChainState, blocks: Sequence[int]) -> list[Move]:
    """At fixed strengths, for priors that are no scale mixtures."""
    still, ones = np.zeros(state.parameters.z.size), np.ones(len(state.blocks))
    lines = [RadialLine(1.0, NonCentred.of(state), number, False, still, ones.copy()) for number in blocks]
    return [*map(SliceStep, lines), RefreshVariances()] if lines else []


def stretching_step(target: Target, state: ChainState, number: int) -> list[Move]:
    """That block's learned strengths follow its coefficients, and so does the intercept, which has to keep pace with
    them when the classes separate. Unlike a widening, it leaves any fixed strength as it is."""
    table = target.problem.parameters
    step = -np.array([table.rows[i].degree * (i in table.groups[number + 1].values()) for i in table.learned])
    line = RadialLine(1.0, NonCentred.of(state), number, target.can_stretch(0), step, np.ones(len(state.blocks)))
    return [SliceStep(line)] if step.any() else []
