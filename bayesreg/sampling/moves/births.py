"""Births and deaths of large coefficients, for a heavy-tailed prior on about as many columns as rows, or more.

Which few columns carry the effects is what such a chain learns most slowly. A sweep spends nearly all its time on
small coefficients that stay small, so this move spends all of its own on the large ones, and does the work of
hundreds of sweeps. It is a reversible jump between the sets of large coefficients (Green 1995).

It works with each coefficient's cumulative hazard under the prior, E = -log P(a larger size), which is a unit
exponential. A coefficient is large if E exceeds a cut, so the prior gives that a chance of exp(-cut).
"""

import math

import numpy as np

from bayesreg.compiled import Indices, Vector
from bayesreg.compiled.linalg import copy
from bayesreg.core.capabilities import Capability
from bayesreg.priors.interfaces import PriorState
from bayesreg.sampling.moves.base import Move
from bayesreg.sampling.state import ChainState
from bayesreg.sampling.target import Target

# Of the coefficients, under the prior. It takes in those that the data can see, and few enough others that each large
# one is visited hundreds of times in a draw.
_EXPECTED_LARGE = 16


class BirthsAndDeaths(Move):
    """It integrates the latent variables out."""

    block: PriorState
    cut: float
    steps: int
    large: Indices  # The first ``count`` are the large coefficients, in any order.
    hazards: Vector  # E for each coefficient that is large, and 0 for the others.
    trial_eta: Vector
    count: int = 0
    loss: float = 0.0

    def apply(self, state: ChainState) -> None:
        block, rng, large, hazards, cut = self.block, state.rng, self.large, self.hazards, self.cut
        self.count, self.loss = 0, state.loss.value(state.eta)
        for j in range(hazards.size):
            hazards[j] = block.hazard(j)
            if hazards[j] > cut:
                large[self.count] = j
                self.count += 1
            else:
                hazards[j] = 0.0
        # The prior odds of a birth, times the chance of choosing its death over that of choosing it, times the count.
        rate = hazards.size / math.expm1(cut)
        for _ in range(self.steps):
            kind, choice = rng.uniform(), rng.uniform()
            if kind < 0.4:
                j, hazard = int(choice * hazards.size), cut + rng.exponential()
                if hazards[j] == 0.0 and self.tries(state, j, hazard, rng.uniform() - 0.5, rate / (self.count + 1)):
                    large[self.count], hazards[j] = j, hazard
                    self.count += 1
            elif self.count and kind < 0.8:
                place, hazard = int(choice * self.count), rng.exponential() % cut
                if self.tries(state, large[place], hazard, rng.uniform() - 0.5, self.count / rate):
                    self.count -= 1
                    hazards[large[place]], large[place] = 0.0, large[self.count]
            elif self.count:
                j = large[int(choice * self.count)]
                hazard = hazards[j] + rng.normal() * rng.uniform() ** 2
                if hazard > cut and self.tries(state, j, hazard, block.u[j], math.exp(hazards[j] - hazard)):
                    hazards[j] = hazard

    def tries(self, state: ChainState, j: int, hazard: float, sign: float, odds: float) -> bool:
        """A Metropolis step for coefficient j, at these odds apart from the likelihood."""
        block = self.block
        new = math.copysign(block.size_at(j, hazard), sign)
        copy(state.eta, self.trial_eta)
        state.columns.shift_by_column(block.start + j, new - block.u[j], self.trial_eta)
        loss = state.loss.value(self.trial_eta)
        accepted = state.rng.uniform() < odds * math.exp(state.parameters.noise_precision * (self.loss - loss))
        if accepted:
            block.u[j], self.loss = new, loss
            copy(self.trial_eta, state.eta)
        return accepted


def births_and_deaths(target: Target, state: ChainState) -> list[Move]:
    """As many steps as there are columns, which costs about as much as one sweep."""
    moves: list[Move] = []
    for number in target.blocks_offering(Capability.QUANTILES):
        if size := state.blocks[number].u.size:
            work = np.empty(size, np.int64), np.empty(size), np.empty(state.eta.size)
            cut = math.log1p(size / _EXPECTED_LARGE)
            moves.append(BirthsAndDeaths(state.blocks[number], cut, size, *work))
    return moves
