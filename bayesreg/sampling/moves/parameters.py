"""Updates of the learned parameters given the coefficients.

Given p coefficients a strength is known to 1 / sqrt(p), so alone these crawl when p is large: see ``variances``.
"""

import math
from collections.abc import Sequence

import numpy as np

from bayesreg.compiled import Vector
from bayesreg.guards.arguments import Array
from bayesreg.priors.interfaces import PriorState
from bayesreg.sampling.directions import Direction
from bayesreg.sampling.moves.base import Move
from bayesreg.sampling.moves.slice import Line, SliceStep
from bayesreg.sampling.state import ChainState


class ParameterLine(Line):
    """log p(z) + log p(y | u, z) + log p(u | z), with only the terms that change along ``step``."""

    step: Vector
    blocks: tuple[PriorState, ...]
    moves_family: bool
    moves_loss: bool
    loss: float = 0.0

    def begin(self, state: ChainState) -> None:
        state.parameters.mark()
        for block in self.blocks:
            block.summarise()
        if self.moves_family and not self.moves_loss:
            self.loss = state.loss.value(state.eta)

    def log_density(self, state: ChainState, t: float) -> float:
        total = state.parameters.move(self.step, t)
        if total == -math.inf:
            return total
        if self.moves_loss:
            self.loss = state.loss.value(state.eta)
        if self.moves_family:
            total += state.log_likelihood(self.loss)
        for block in self.blocks:
            total += block.log_density()
        return total

    def settle(self, state: ChainState, t: float) -> None:
        state.parameters.move(self.step, t)


def given_coefficients(state: ChainState, along: Sequence[Direction], loss_has_parameters: bool) -> list[Move]:
    moves: list[Move] = []
    for step, moves_family, blocks, _, _ in along:
        priors = tuple(state.blocks[number] for number in blocks)
        moves.append(SliceStep(ParameterLine(0.5, step, priors, moves_family, moves_family and loss_has_parameters)))
    return moves


def decorrelate(state: ChainState, moves: Sequence[Move], z: Array) -> None:
    """Tilt the family's lines to suit these draws of its parameters, as where heavier tails go with a smaller scale.

    Each line takes the earlier parameters along by their regression on its own, and so comes to move their priors too.
    """
    lines = [move.line for move in moves if isinstance(move, SliceStep) and isinstance(move.line, ParameterLine)]
    for line in (each for each in lines if each.moves_family):
        own = int(np.flatnonzero(line.step[: z.shape[1]])[-1])
        if own and (centred := z - z.mean(axis=0))[:, own].any():
            line.step = line.step.copy()
            line.step[:own] = centred[:, own] @ centred[:, :own] / (centred[:, own] @ centred[:, own])
            line.blocks = state.blocks[1:]
