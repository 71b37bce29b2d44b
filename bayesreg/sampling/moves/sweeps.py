"""Sweeps that move one coefficient at a time, by the prior's own ``draw`` given a normal likelihood."""

from bayesreg.compiled import Matrix, Vector
from bayesreg.compiled.linalg import add_multiple
from bayesreg.core.capabilities import Capability
from bayesreg.priors.interfaces import PriorState
from bayesreg.sampling.moves.base import Move
from bayesreg.sampling.state import ChainState


class GibbsSweep(Move):
    """Coordinate descent, with a draw in place of the peak."""

    needs = (Capability.QUADRATIC_LOSS,)
    squares: Vector  # Each column's weighted sum of squares.
    residual: Vector

    def apply(self, state: ChainState) -> None:
        u, residual, weights, columns = state.u, self.residual, state.loss.weights, state.columns
        noise_precision = state.parameters.noise_precision
        state.loss.residuals(0, state.eta, residual)
        for block in state.blocks:
            for j in range(block.start, block.start + block.u.size):
                h = self.squares[j] * noise_precision
                g = columns.column_dot(j, residual) * noise_precision + h * u[j]
                new = block.draw(j - block.start, h, g, state.rng)
                if new != u[j] and state.allows(j, new):
                    columns.add_column(j, u[j] - new, weights, residual)
                    u[j] = new
        for i in range(residual.size):
            state.eta[i] = state.loss.y[i] - residual[i] / weights[i]


class GramSweeps(Move):
    """The same with covariance updates (Friedman and others 2010): Z'Z keeps the score Z' residual current."""

    needs = (Capability.QUADRATIC_LOSS,)
    gram: Matrix
    residual: Vector
    score: Vector
    repeats: int

    def apply(self, state: ChainState) -> None:
        u, gram, score, noise_precision = state.u, self.gram, self.score, state.parameters.noise_precision
        state.loss.residuals(0, state.eta, self.residual)
        state.columns.scores(0, self.residual, score)
        for _ in range(self.repeats):
            for block in state.blocks:
                for j in range(block.start, block.start + block.u.size):
                    h = gram[j, j] * noise_precision
                    new = block.draw(j - block.start, h, score[j] * noise_precision + h * u[j], state.rng)
                    if new != u[j] and state.allows(j, new):
                        add_multiple(u[j] - new, gram[j], score, u.size)
                        u[j] = new
        state.set_predictor()


class MetropolisSweep(Move):
    """For any loss: propose from its quadratic expansion, and correct for what that leaves out.

    The expansion is about ``anchor``, which follows the coefficient during warm-up and then stays, so the way back has
    the same one.
    """

    anchor: Vector
    chances: Vector  # That a sweep visits each coefficient.
    chance: float = 1.0  # That a call sweeps at all.

    def apply(self, state: ChainState) -> None:
        if state.rng.uniform() < self.chance:
            for block in state.blocks:
                for k in range(block.u.size):
                    if self.chances[block.start + k] >= 1.0 or state.rng.uniform() < self.chances[block.start + k]:
                        self.step(state, block, k)
        for j in range(state.u.size if state.tuning else 0):
            self.anchor[j] += 0.05 * (state.u[j] - self.anchor[j])

    def step(self, state: ChainState, block: PriorState, k: int) -> None:
        j, old, latent, noise_precision = block.start + k, block.u[k], block.latent[k], state.parameters.noise_precision
        _, g, h = state.columns.loss_along(j, self.anchor[j] - old, state.eta, state.loss)
        g += h * self.anchor[j]
        new = block.draw(k, noise_precision * h, noise_precision * g, state.rng)
        if new != old and state.allows(j, new):
            error = state.loss_change(j, new - old) + (new - old) * (g - 0.5 * h * (new + old))
            if noise_precision * error < state.rng.exponential():
                state.columns.shift_by_column(j, new - old, state.eta)
                block.u[k] = new
            else:
                block.latent[k] = latent
