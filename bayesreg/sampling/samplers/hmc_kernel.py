"""The moves of one HMC chain, and the order in which a draw applies them. ``hmc_warmup`` tunes them."""

from dataclasses import dataclass, field

from bayesreg.guards.arguments import Array
from bayesreg.problem.likelihood import Likelihood
from bayesreg.sampling.moves.base import Move, RefreshPredictor
from bayesreg.sampling.moves.metric import Metric, SelectHead
from bayesreg.sampling.moves.trajectory import Trajectory
from bayesreg.sampling.state import ChainState


@dataclass
class HmcKernel:
    """A draw is some ``rounds``, each of which applies the ``conditionals`` and then a trajectory.

    The last four fields start empty. Warm-up fills those that the posterior turns out to need.
    """

    likelihood: Likelihood
    state: ChainState
    metric: Metric
    trajectory: Trajectory
    selection: SelectHead | None  # It chooses the coefficients that the next trajectory moves, if not all do.
    conditionals: list[Move]
    rounds: int
    sweeps_every_round: bool
    visit_chances: Array  # For each coefficient, the chance that a sweep visits it.
    # Moves keep eta current by adding to it, so every few draws it is computed afresh, before rounding errors grow.
    refresh: Move = field(default_factory=lambda: RefreshPredictor(16))
    slow_lines: list[Move] = field(default_factory=list)
    occasional_sweeps: list[Move] = field(default_factory=list)
    wall_sweeps: list[Move] = field(default_factory=list)
    extra_rounds: int = 0

    @property
    def has_sweeps(self) -> bool:
        return self.sweeps_every_round or bool(self.occasional_sweeps)

    def moves(self) -> list[Move]:
        """Lines and sweeps integrate the latent variances out, so they come before those are redrawn. Slice steps at
        walls are conditional on the variances, so they come after."""
        one_round = [*self.conditionals, *([self.selection] if self.selection else []), self.trajectory]
        *leading, last_trajectory = self.rounds * one_round
        opening = [self.refresh, *self.slow_lines, *self.occasional_sweeps]
        return [*opening, *leading, *self.wall_sweeps, last_trajectory, *self.extra_rounds * one_round]
