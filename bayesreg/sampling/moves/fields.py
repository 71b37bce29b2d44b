"""Collapsed Gibbs steps for random effects under a quadratic loss (Papaspiliopoulos, Roberts and Zanella 2020).

A field is a block of normal coefficients whose columns share no row, so that their Gram matrix D is diagonal and they
integrate out one by one. Its strength, sigma and the few other coefficients, the head, are drawn with the field
integrated out, and the field last. So the intercept cannot drift against the levels, and the strength mixes whether
they have few rows or many. The moves keep the score current, and never touch a row or eta.
"""

import math

from bayesreg.compiled import Indices, Matrix, Struct, Vector, inner
from bayesreg.compiled.linalg import (
    add_combination,
    add_weighted_products,
    copy,
    dot,
    factor_precision,
    fill,
    log_diagonal,
    solve_lower,
    solve_upper,
)
from bayesreg.core.capabilities import Capability
from bayesreg.priors.interfaces import PriorState
from bayesreg.sampling.moves.base import Move
from bayesreg.sampling.moves.slice import Line
from bayesreg.sampling.moves.variances import LikelihoodOfVariances
from bayesreg.sampling.state import ChainState


class SparseGram(Struct):
    """loss(u) = loss_at_zero - correlation @ u + u' G u / 2, with G stored by columns."""

    starts: Indices
    rows: Indices
    values: Vector
    correlation: Vector
    loss_at_zero: float
    score: Vector  # correlation - G u

    def shift(self, j: int, step: float) -> None:
        rows, values = self.rows[self.starts[j] : self.starts[j + 1]], self.values[self.starts[j] : self.starts[j + 1]]
        for k in range(rows.size):
            self.score[rows[k]] -= step * values[k]


class RefreshScore(Move):
    """Works the score out afresh now and then, as updates to it add up their rounding."""

    gram: SparseGram
    period: int
    calls: int = 0

    def apply(self, state: ChainState) -> None:
        if self.calls % self.period == 0:
            copy(self.gram.correlation, self.gram.score)
            for j in range(state.u.size):
                self.gram.shift(j, state.u[j])
        self.calls += 1


class Field(Struct):
    """Levels of one kind have the same D and factor, so a likelihood needs only their count and sum of squares."""

    gram: SparseGram
    number: int  # Of its block.
    l2: Vector
    diagonal: Vector  # D
    cross: Matrix  # C: G between the head and the levels.
    kind: Indices
    kinds: Matrix  # Rows: D, factor and count.
    squares: Vector  # Of b, by kind.
    detached: Vector  # b: the levels' scores if they were 0,
    loss: float = 0.0  # and the loss then.


class Detach(Move):
    """Sets a ``Field`` up at the chain's coefficients."""

    field: Field

    def apply(self, state: ChainState) -> None:
        field, gram, block, u = self.field, self.field.gram, state.blocks[self.field.number], state.u
        loss = gram.loss_at_zero - 0.5 * (dot(gram.correlation, u, u.size) + dot(gram.score, u, u.size))
        fill(0.0, field.squares)
        for k in range(block.u.size):
            score = gram.score[block.start + k]
            field.detached[k] = score + field.diagonal[k] * block.u[k]
            field.squares[field.kind[k]] += field.detached[k] ** 2
            loss += block.u[k] * (score + 0.5 * field.diagonal[k] * block.u[k])
        field.loss = loss


class CollapsedLine(Line):
    """The parameters given all other coefficients. With r = sigma^2 / var(u), a level takes b^2 / (2 (D + r)) from the
    loss, and adds -log(1 + D / r) / 2 to the log likelihood."""

    field: Field
    step: Vector
    others: tuple[PriorState, ...]  # The other blocks whose prior changes.

    def begin(self, state: ChainState) -> None:
        state.parameters.mark()
        for block in self.others:
            block.summarise()

    def log_density(self, state: ChainState, t: float) -> float:
        total = state.parameters.move(self.step, t)
        if total == -math.inf:
            return total
        field, kinds, loss = self.field, self.field.kinds, self.field.loss
        ridge = field.l2[0] / state.parameters.noise_precision
        for k in range(field.squares.size):
            loss -= 0.5 * field.squares[k] / (kinds[0, k] + ridge * kinds[1, k])
            total -= 0.5 * kinds[2, k] * math.log1p(kinds[0, k] / (ridge * kinds[1, k]))
        for block in self.others:
            total += block.log_density()
        return total + state.log_likelihood(max(loss, 0.0))

    def settle(self, state: ChainState, t: float) -> None:
        state.parameters.move(self.step, t)


class Head(LikelihoodOfVariances):
    """With a field integrated out, the head's Gram matrix is G - C W C', where W = inverse(D + r)."""

    places: Indices
    owner: Indices  # Each one's block.
    gram: Matrix
    reduced: Matrix
    correlation: Vector  # Likewise reduced.
    lower: Matrix
    sd: Vector
    whitened: Vector
    ones: Vector

    def widened(self, state: ChainState, widths: Vector) -> float:
        return _log_evidence(self, state, widths)

    def widen(self, state: ChainState, widths: Vector) -> None:
        """It reads the state's variances afresh each time."""

    def reshaped(self, state: ChainState, old: Vector) -> float:
        return _log_evidence(self, state, self.ones)


@inner
def _log_evidence(head: Head, state: ChainState, widths: Vector) -> float:
    """With the head integrated out too. It leaves what ``BlockDraw`` would: u = sd * x, and x's Cholesky factor."""
    size, sd, noise_precision = head.places.size, head.sd, state.parameters.noise_precision
    for a in range(size):
        variance = state.variance[head.places[a]] * widths[head.owner[a]] ** 2
        sd[a] = math.sqrt(variance) if variance < math.inf else 1.0
        for b in range(a + 1):
            head.lower[a, b] = sd[a] * noise_precision * head.reduced[a, b] * sd[b]
        head.lower[a, a] += variance < math.inf
        head.whitened[a] = sd[a] * noise_precision * head.correlation[a]
    factor_precision(head.lower, size)
    solve_lower(head.lower, head.whitened, size)
    return 0.5 * dot(head.whitened, head.whitened, size) - log_diagonal(head.lower, size)


class Eliminate(Move):
    """Sets a ``Head`` up, after ``Detach``. The field's b become the scores if the head were 0 too."""

    needs = (Capability.QUADRATIC_LOSS,)
    field: Field
    head: Head
    weights: Vector  # -W
    scratch: Vector

    def apply(self, state: ChainState) -> None:
        field, head, block, own = self.field, self.head, state.blocks[self.field.number], self.head.whitened
        for a in range(own.size):
            own[a] = state.u[head.places[a]]
            copy(head.gram[a], head.reduced[a])
        add_combination(field.cross, own, field.detached)
        for k in range(block.u.size):
            self.weights[k] = -1.0 / (field.diagonal[k] + 1.0 / (block.variance[k] * state.parameters.noise_precision))
            self.scratch[k] = block.u[k] + self.weights[k] * field.detached[k]
        add_weighted_products(field.cross, self.weights, 0, block.u.size, head.reduced)
        for a in range(own.size):
            head.correlation[a] = field.gram.score[head.places[a]] + dot(head.gram[a], own, own.size)
            head.correlation[a] += dot(field.cross[a], self.scratch, block.u.size)


@inner
def draw_head(head: Head, gram: SparseGram, state: ChainState) -> None:
    """With a field integrated out. It leaves minus the new coefficients in ``whitened``."""
    x = head.whitened
    _log_evidence(head, state, head.ones)
    for a in range(x.size):
        x[a] += state.rng.normal()
    solve_upper(head.lower, x, x.size)
    for a in range(x.size):
        j, new = head.places[a], head.sd[a] * x[a]
        gram.shift(j, new - state.u[j])
        state.u[j], x[a] = new, -new


class DrawField(Move):
    """After ``Eliminate``: the head, and then the levels given it."""

    field: Field
    head: Head
    weights: Vector

    def apply(self, state: ChainState) -> None:
        field, block, rng = self.field, state.blocks[self.field.number], state.rng
        draw_head(self.head, field.gram, state)
        add_combination(field.cross, self.head.whitened, field.detached)
        sigma = math.exp(state.parameters.log_sigma)
        for k in range(block.u.size):
            new = -self.weights[k] * field.detached[k] + sigma * math.sqrt(-self.weights[k]) * rng.normal()
            field.gram.shift(block.start + k, new - block.u[k])
            block.u[k] = new
