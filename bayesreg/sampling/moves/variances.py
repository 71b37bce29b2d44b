"""Updates of the learned parameters that hold only the prior's latent variables.

The prior's variances then move with the strengths. The coefficients follow them (``interweaving``), or are integrated
out (``marginal``, and the conjugate sampler's spectrum).
"""

import math
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from bayesreg.compiled import Interface, Matrix, Vector, inner
from bayesreg.compiled.linalg import add_multiple, copy, dot, rescale
from bayesreg.guards.arguments import Array
from bayesreg.priors.interfaces import PriorState
from bayesreg.sampling.directions import Direction
from bayesreg.sampling.moves.base import Move
from bayesreg.sampling.moves.slice import Line, SliceStep
from bayesreg.sampling.state import ChainState

# In log(width). From a poor start almost anywhere is better, even widths at which nothing can be factored.
_WIDEST_WARMUP_STEP = 3.0


class LikelihoodOfVariances(Interface):
    """The log likelihood as a function of the prior's variances, at the state's own family parameters."""

    @abstractmethod
    def widened(self, state: ChainState, widths: Vector) -> float:
        """If each block's prior standard deviations were multiplied by its element of ``widths``."""

    @abstractmethod
    def widen(self, state: ChainState, widths: Vector) -> None:
        """Make that change."""

    def reshaped(self, state: ChainState, old: Vector) -> float:
        """If the variances went from ``old`` to the state's. A normal prior never changes shape."""
        return -math.inf

    def reshape(self, state: ChainState) -> None:
        """Make the change last given to ``reshaped``."""


class WideningLine(Line):
    """For a direction that multiplies each block's variances by one number."""

    likelihood: LikelihoodOfVariances
    step: Vector
    log_widths: Vector
    widths: Vector

    def go(self, state: ChainState, t: float) -> float:
        for b in range(self.widths.size):
            self.widths[b] = math.exp(t * self.log_widths[b]) if self.log_widths[b] != 0.0 else 1.0
        return state.parameters.move(self.step, t)

    def begin(self, state: ChainState) -> None:
        state.parameters.mark()

    def log_density(self, state: ChainState, t: float) -> float:
        total = self.go(state, t)
        return total + self.likelihood.widened(state, self.widths) if total > -math.inf else total

    def settle(self, state: ChainState, t: float) -> None:
        self.go(state, t)
        self.likelihood.widen(state, self.widths)
        for b in range(1, self.widths.size):
            rescale(self.widths[b] ** 2, state.blocks[b].variance)


class Reshaping(Move):
    """For any other direction: a Metropolis step, since each trial costs a pass over the data.

    Where a prior can be widened freely, the proposal is widened to keep the sum of its standard deviations, which the
    data know far better than the shape. Under heavy tails the sum of the variances would be set by one coefficient.
    That is a shear in z, so its Jacobian is 1.
    """

    likelihood: LikelihoodOfVariances
    step: Vector
    blocks: tuple[PriorState, ...]
    widenings: Matrix
    ones: Vector
    old: Vector
    proposal: Vector
    sd: float = 0.5

    def apply(self, state: ChainState) -> None:
        parameters, proposal = state.parameters, self.proposal
        parameters.mark()
        before = parameters.move(self.step, 0.0) + self.likelihood.widened(state, self.ones)
        for block in self.blocks:
            before += block.set_variances()
        copy(state.variance, self.old)
        copy(self.step, proposal)
        rescale(self.sd * state.rng.normal(), proposal)
        parameters.move(proposal, 1.0)
        after = 0.0
        for b in range(len(self.blocks)):
            block, widening = self.blocks[b], self.widenings[b]
            after += block.set_variances()
            if dot(widening, widening, widening.size) > 0.0 and block.u.size:
                width = _total_sd(self.old[block.start : block.start + block.u.size]) / _total_sd(block.variance)
                add_multiple(math.log(width), widening, proposal, proposal.size)
                rescale(width * width, block.variance)
        after += parameters.move(proposal, 1.0)
        accepted = after > -math.inf
        accepted = accepted and after + self.likelihood.reshaped(state, self.old) > before - state.rng.exponential()
        if accepted:
            self.likelihood.reshape(state)
        else:
            parameters.move(proposal, 0.0)
            copy(self.old, state.variance)
        if state.tuning:
            self.sd *= math.exp(0.15 * (accepted - 0.44))


@inner
def _total_sd(variances: Array) -> float:
    total = 0.0
    for j in range(variances.size):
        total += math.sqrt(variances[j])
    return total


def given_latent_variables(
    state: ChainState, likelihood: LikelihoodOfVariances, along: Sequence[Direction]
) -> list[Move]:
    moves: list[Move] = []
    for step, _, blocks, log_widths, widenings in reversed(along):
        ones = np.ones(len(state.blocks))
        if log_widths is None:
            priors = tuple(state.blocks[number] for number in blocks)
            moves.append(Reshaping(likelihood, step, priors, widenings, ones, state.variance.copy(), step.copy()))
        else:
            longest = _WIDEST_WARMUP_STEP / max(np.abs(log_widths).max(), 1e-100)
            moves.append(SliceStep(WideningLine(0.5, likelihood, step, log_widths, ones), longest))
    return moves
