"""One Hamiltonian trajectory on the coefficients, given the prior's variances, so that there is no kink.

A leapfrog step kicks by tan(angle / 2), drifts by sin(angle) and kicks again. Where the metric is exact that is an
exact rotation, so large steps are accepted. A prior that is no mixture of normals gives its own density and gradient.
"""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from bayesreg.compiled import Matrix, Vector, inner
from bayesreg.compiled.linalg import add_multiple, copy, fill
from bayesreg.priors.interfaces import PriorState
from bayesreg.sampling.moves.base import Move
from bayesreg.sampling.moves.bounces import drift_within_bounds
from bayesreg.sampling.moves.metric import Metric
from bayesreg.sampling.moves.scores import Score
from bayesreg.sampling.state import ChainState

_ACCEPTANCE = 0.8
_SHORTEST = 0.9  # Of a trajectory; a quarter turn is 1.57. A wide range serves slow directions, and avoids resonances.
_DIVERGENT = 1000.0  # An error in energy.


class Trajectory(Move):
    metric: Metric
    score: Score
    by_gradient: tuple[PriorState, ...]  # The blocks that are no mixtures.
    work: Matrix  # Rows as long as u: its start, the momentum, the force, and the prior's precision.
    row_work: Matrix  # As long as eta: its start, the residual and the curvature.
    most_steps: int
    longest: float
    # What warm-up learns:
    curvature: Vector  # Each row's, summed over a window,
    tuned: int = 0  # of so many trajectories.
    worst_error: float = 0.0
    log_angle: float = math.log(0.3)

    @classmethod
    def of(cls, state: ChainState, metric: Metric, score: Score, by_gradient: Sequence[int]) -> Self:
        size, rows, blocks = state.u.size, state.eta.size, tuple(state.blocks[number] for number in by_gradient)
        # A half turn leaves a well-whitened coefficient as far out as it was, and among thousands some would stay.
        limits = 20 if blocks else 300, 3.6 if size <= 200 else 2.8
        return cls(metric, score, blocks, np.zeros((4, size)), np.empty((3, rows)), *limits, np.zeros(rows))

    def apply(self, state: ChainState) -> None:
        u, rng, metric = state.u, state.rng, self.metric
        start, momentum, force, precision = self.work[0], self.work[1], self.work[2], self.work[3]
        metric.prepare(state)
        for j in range(u.size):
            moves = metric.scale[j] != 0.0  # One that does not may be pinned at zero, with no variance.
            start[j], force[j] = u[j], 0.0
            momentum[j], precision[j] = (rng.normal(), 1.0 / state.variance[j]) if moves else (0.0, 0.0)
        for block in self.by_gradient:
            fill(0.0, precision[block.start : block.start + block.u.size])
        copy(state.eta, self.row_work[0])
        before = _energy(state, self.by_gradient, momentum, precision)

        # An occasional short step lets a chain out of corners that are too stiff for its step.
        duration = _SHORTEST + (self.longest - _SHORTEST) * rng.uniform()
        angle = math.exp(self.log_angle) * (1.0 - 0.8 * rng.uniform() ** 3)
        steps = math.ceil(min(duration / angle, self.most_steps))
        self.leapfrog(state, min(angle, duration / steps), steps)

        error = _energy(state, self.by_gradient, momentum, precision) - before
        error = error if error == error else math.inf
        if not error < rng.exponential():
            copy(start, u)
            copy(self.row_work[0], state.eta)
        if error > _DIVERGENT:
            state.diverged = 1
        if state.tuning:
            self.tune(state, error)

    def leapfrog(self, state: ChainState, angle: float, steps: int) -> None:
        u, momentum, force, precision = state.u, self.work[1], self.work[2], self.work[3]
        kick, drift, noise_precision = math.tan(0.5 * angle), math.sin(angle), state.parameters.noise_precision
        for step in range(steps + 1):
            self.score.after(state, force[: force.size if step else 0], force)
            for j in range(force.size):
                force[j] = noise_precision * force[j] - precision[j] * u[j]
            for block in self.by_gradient:
                block.add_gradient(force[block.start :])
            self.metric.whiten(force)
            add_multiple(kick if step == 0 or step == steps else 2.0 * kick, force, momentum, u.size)
            if step < steps and state.lower.size:
                drift_within_bounds(state, self.metric, momentum, drift, force)
            elif step < steps:
                self.metric.displacement(momentum, drift, force)
                add_multiple(1.0, force, u, u.size)
        self.score.finish(state)

    def tune(self, state: ChainState, error: float) -> None:
        """A Robbins-Monro step of the angle towards the acceptance rate."""
        self.tuned += 1
        self.worst_error = max(self.worst_error, error)
        change = (math.exp(min(-error, 0.0)) - _ACCEPTANCE) * 1.5 / (self.tuned + 2.0) ** 0.6
        self.log_angle = min(self.log_angle + change, 0.4)
        state.loss.derivatives(state.eta, self.row_work[1], self.row_work[2])
        add_multiple(1.0, self.row_work[2], self.curvature, state.eta.size)


@inner
def _energy(state: ChainState, by_gradient: Any, momentum: Vector, precision: Vector) -> float:
    u, total = state.u, 0.0
    for j in range(u.size):
        total += 0.5 * (momentum[j] ** 2 + precision[j] * u[j] ** 2)
    for block in by_gradient:
        block.summarise()
        total -= block.log_density()
    return total + state.parameters.noise_precision * state.loss.value(state.eta)
