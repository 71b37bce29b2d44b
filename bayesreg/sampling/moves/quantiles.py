"""A partly non-centred update of a heavy-tailed prior's strength and shape.

Given all the coefficients, the many that are too small for the data to see pin those parameters. If all of them
followed the prior instead, the few large ones would be pinned by the likelihood. So here the large ones stay where
they are, and each small one keeps its quantile among the small values. Under a learned covariance all count as small.
"""

import math

from bayesreg.compiled import Vector
from bayesreg.core.capabilities import Capability
from bayesreg.priors.interfaces import PriorState
from bayesreg.sampling.moves.base import Move
from bayesreg.sampling.moves.interweaving import stretching_step
from bayesreg.sampling.moves.slice import Line, SliceStep
from bayesreg.sampling.state import ChainState
from bayesreg.sampling.target import Target


class QuantileLine(Line):
    block: PriorState
    step: Vector

    def begin(self, state: ChainState) -> None:
        state.parameters.mark()
        self.block.hold_quantiles()

    def log_density(self, state: ChainState, t: float) -> float:
        total = state.parameters.move(self.step, t)
        if not total > -1e100:
            return -math.inf
        total += self.block.follow_quantiles()
        state.set_predictor()
        return total - state.parameters.noise_precision * state.loss.value(state.eta)

    def settle(self, state: ChainState, t: float) -> None:
        state.parameters.move(self.step, t)
        self.block.follow_quantiles()
        state.set_predictor()


def quantile_steps(target: Target, state: ChainState) -> list[Move]:
    """They integrate the latent variables out."""
    moves: list[Move] = []
    for number in target.blocks_offering(Capability.QUANTILES) + target.blocks_offering(Capability.COVARIANCE_PENALTY):
        own = [each.step for each in target.directions if each.blocks == [number] and not each.moves_family]
        moves += [SliceStep(QuantileLine(0.5, state.blocks[number], step)) for step in own]
        if not target.problem.likelihood.quadratic:
            moves += stretching_step(target, state, number)
    return moves
