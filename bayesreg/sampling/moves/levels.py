"""The steps of ``fields`` for a correlated random effect, whose levels each have k coefficients.

Its Gram matrix has a k x k block D for each level, so the levels still integrate out one by one. With P the prior's
precision and C C' = D + sigma^2 P, a level with the scores b takes |inverse(C) b|^2 / 2 from the loss, and adds
log det(sigma^2 P) / 2 - log det C to the log likelihood.
"""

import math

from bayesreg.compiled import Cube, Matrix, Struct, Vector, inline, inner, special
from bayesreg.compiled.linalg import add_combination, add_weighted_products, copy, dot
from bayesreg.core.capabilities import Capability
from bayesreg.priors.covariance import CovarianceState
from bayesreg.priors.interfaces import PriorState
from bayesreg.sampling.moves.base import Move
from bayesreg.sampling.moves.fields import Head, SparseGram, draw_head
from bayesreg.sampling.moves.slice import Line
from bayesreg.sampling.state import ChainState


class Levels(Struct):
    """The last axis of each array runs over the levels, so that the loops over them vectorise."""

    gram: SparseGram
    block: CovarianceState
    squares: Cube  # D
    cross: Matrix  # G between the head and the effects: all the levels' first, then their second, and so on.
    whitened_cross: Matrix  # inverse(C) times that.
    lower: Cube  # C, with the inverses of its diagonal.
    detached: Vector  # b, laid out as a row of ``cross``. This and the next are as for a ``Field``.
    work: Vector
    minus_ones: Vector
    loss: float = 0.0

    def place(self, effect: int, level: int) -> int:
        return self.block.members[level * self.squares.shape[0] + effect]


@inner
def _factorise(levels: Levels, state: ChainState) -> float:
    """Fills ``lower``, and returns what the determinants add to the log likelihood."""
    (k, _, count), lower, variance = levels.squares.shape, levels.lower, 1.0 / state.parameters.noise_precision
    total = count * (k * state.parameters.log_sigma - levels.block.factorise())
    for a in range(k):
        for b in range(a + 1):
            out, squares, ridge = lower[a, b], levels.squares[a, b], variance * levels.block.precision[a, b]
            for i in range(count):
                out[i] = squares[i] + ridge
            for m in range(b):
                _subtract_product(lower[a, m], lower[b, m], out)
            for i in range(count if a > b else 0):
                out[i] *= lower[b, b, i]
        for i in range(count):
            lower[a, a, i] = 1.0 / math.sqrt(lower[a, a, i])
            total += special.log(lower[a, a, i])
    return total


@inline
def _subtract_product(first: Vector, second: Vector, out: Vector) -> None:
    for i in range(out.size):
        out[i] -= first[i] * second[i]


@inner
def _solve(lower: Cube, values: Vector, transposed: bool) -> None:
    """Multiplies each level's part by inverse(C), or by its transpose."""
    k, count = lower.shape[0], lower.shape[2]
    for step in range(k):
        a = k - 1 - step if transposed else step
        out = values[a * count : (a + 1) * count]
        for b in range(a + 1 if transposed else 0, k if transposed else a):
            _subtract_product(lower[max(a, b), min(a, b)], values[b * count :], out)
        for i in range(count):
            out[i] *= lower[a, a, i]


class DetachLevels(Move):
    levels: Levels

    def apply(self, state: ChainState) -> None:
        levels, gram, block, u = self.levels, self.levels.gram, self.levels.block, state.u
        loss = gram.loss_at_zero - 0.5 * (dot(gram.correlation, u, u.size) + dot(gram.score, u, u.size))
        k, _, count = levels.squares.shape
        for a in range(k):
            for i in range(count):
                score, fitted = gram.score[block.start + levels.place(a, i)], 0.0
                for b in range(k):
                    fitted += levels.squares[a, b, i] * block.u[levels.place(b, i)]
                levels.detached[a * count + i] = score + fitted
                loss += block.u[levels.place(a, i)] * (score + 0.5 * fitted)
        levels.loss = loss


class CollapsedLevelsLine(Line):
    levels: Levels
    step: Vector
    others: tuple[PriorState, ...]

    def begin(self, state: ChainState) -> None:
        state.parameters.mark()
        for block in self.others:
            block.summarise()

    def log_density(self, state: ChainState, t: float) -> float:
        total, levels = state.parameters.move(self.step, t), self.levels
        if total == -math.inf:
            return total
        total += _factorise(levels, state)
        copy(levels.detached, levels.work)
        _solve(levels.lower, levels.work, False)
        for block in self.others:
            total += block.log_density()
        return total + state.log_likelihood(
            max(levels.loss - 0.5 * dot(levels.work, levels.work, levels.work.size), 0.0)
        )

    def settle(self, state: ChainState, t: float) -> None:
        state.parameters.move(self.step, t)


class EliminateLevels(Move):
    """Sets a ``Head`` up. ``detached`` becomes inverse(C) times the scores if the head were 0 too."""

    needs = (Capability.QUADRATIC_LOSS,)
    levels: Levels
    head: Head

    def apply(self, state: ChainState) -> None:
        levels, head, own, size = self.levels, self.head, self.head.whitened, self.levels.work.size
        k, _, count = levels.squares.shape
        _factorise(levels, state)
        for a in range(k):
            for i in range(count):
                levels.work[a * count + i] = levels.block.u[levels.place(a, i)]
        for a in range(own.size):
            own[a] = state.u[head.places[a]]
            copy(head.gram[a], head.reduced[a])
            copy(levels.cross[a], levels.whitened_cross[a])
            _solve(levels.lower, levels.whitened_cross[a], False)
        add_combination(levels.cross, own, levels.detached)
        _solve(levels.lower, levels.detached, False)
        add_weighted_products(levels.whitened_cross, levels.minus_ones, 0, size, head.reduced)
        for a in range(own.size):
            head.correlation[a] = levels.gram.score[head.places[a]] + dot(head.gram[a], own, own.size)
            head.correlation[a] += dot(levels.cross[a], levels.work, size)
            head.correlation[a] -= dot(levels.whitened_cross[a], levels.detached, size)


class DrawLevels(Move):
    """After ``EliminateLevels``: the head, and then the levels given it."""

    levels: Levels
    head: Head

    def apply(self, state: ChainState) -> None:
        levels, block, new = self.levels, self.levels.block, self.levels.detached
        (k, _, count), sigma = levels.squares.shape, math.exp(state.parameters.log_sigma)
        draw_head(self.head, levels.gram, state)
        add_combination(levels.whitened_cross, self.head.whitened, new)
        for j in range(new.size):
            new[j] += sigma * state.rng.normal()
        _solve(levels.lower, new, True)
        for a in range(k):
            for i in range(count):
                j = levels.place(a, i)
                levels.gram.shift(block.start + j, new[a * count + i] - block.u[j])
                block.u[j] = new[a * count + i]
