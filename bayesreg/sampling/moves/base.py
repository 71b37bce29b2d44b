"""The one signature of a move, and the two that only bring a chain up to date."""

from abc import abstractmethod
from typing import ClassVar

from bayesreg.compiled import Interface
from bayesreg.core.capabilities import Capability
from bayesreg.sampling.state import ChainState


class Move(Interface):
    needs: ClassVar[tuple[Capability, ...]] = ()  # Of the family, or of every block's prior.

    @abstractmethod
    def apply(self, state: ChainState) -> None:
        """Update the state. Unless the move says otherwise, its eta is current before and after.

        A move that integrates the latent variables out leaves ``variance`` stale, until ``RefreshVariances``.
        """


class RefreshVariances(Move):
    """The Gibbs step for each prior's latent variables."""

    def apply(self, state: ChainState) -> None:
        for block in state.blocks[1:]:
            block.refresh(state.rng)
            block.set_variances()


class RefreshPredictor(Move):
    """Works eta out afresh now and then, as updates to it add up their rounding."""

    period: int
    calls: int = 0

    def apply(self, state: ChainState) -> None:
        if self.calls % self.period == 0:
            state.set_predictor()
        self.calls += 1
