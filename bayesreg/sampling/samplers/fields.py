"""Gaussian random effects with many levels, at a cost that is linear in the rows and the levels."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.matrices.sparse import SparseDesign
from bayesreg.problem.problem import Problem
from bayesreg.sampling.moves.base import Move, RefreshVariances
from bayesreg.sampling.moves.fields import (
    CollapsedLine,
    Detach,
    DrawField,
    Eliminate,
    Field,
    Head,
    RefreshScore,
    SparseGram,
)
from bayesreg.sampling.moves.lines import level_lines
from bayesreg.sampling.moves.null_space import find_null_space
from bayesreg.sampling.moves.parameters import given_coefficients
from bayesreg.sampling.moves.slice import SliceStep
from bayesreg.sampling.moves.variances import given_latent_variables
from bayesreg.sampling.samplers.base import Chain, MoveChain, Sampler
from bayesreg.sampling.state import ChainState
from bayesreg.sampling.target import Target

_FEWEST_LEVELS = 40  # Fewer are cheap to draw jointly with everything else.
_MOST_IN_HEAD = 300


def find_fields(problem: Problem, fewest: int = _FEWEST_LEVELS) -> list[int]:
    """The numbers of the blocks that are fields; none if too many other columns are left."""
    design, found, left = problem.likelihood.design, [], problem.size
    if not isinstance(design, SparseDesign):
        return []
    for number, block in enumerate(problem.blocks[1:], 1):
        if Capability.NORMAL in block.prior.offers and block.factor.size >= fewest:
            rows = design.columns.rows[design.columns.starts[block.span.start] : design.columns.starts[block.span.stop]]
            if np.bincount(rows).max(initial=0) <= 1:
                found.append(number)
                left -= block.factor.size
    return found if left <= _MOST_IN_HEAD else []


class FieldSampler(Sampler):
    name = "collapsed Gibbs"
    warmup = 100

    def __init__(self, target: Target, fields: Sequence[int]) -> None:
        self.target, problem, likelihood = target, target.problem, target.problem.likelihood
        design, response = likelihood.design, likelihood.y - likelihood.offset
        assert isinstance(design, SparseDesign)
        matrix = design.to_scipy()
        gram = sparse.csc_array(matrix.T @ matrix.multiply(likelihood.weights[:, None]))
        self.gram = gram.indptr.astype(np.int64), gram.indices.astype(np.int64), gram.data
        self.correlation = design.scores(likelihood.weights * response)
        self.loss_at_zero = 0.5 * float(likelihood.weights @ response**2) + likelihood.constant
        owner = np.repeat(np.arange(len(problem.blocks)), [block.factor.size for block in problem.blocks])
        self.places = np.flatnonzero(~np.isin(owner, fields))
        self.owner, of_head = owner[self.places], gram[:, self.places].T.toarray()
        self.head_gram, self.fields = np.ascontiguousarray(of_head[:, self.places]), dict[int, tuple[Array, ...]]()
        for number in fields:
            block = problem.blocks[number]
            diagonal = gram.diagonal()[block.span].copy()
            kinds, kind, counts = np.unique([diagonal, block.factor], axis=1, return_inverse=True, return_counts=True)
            cross, kinds = np.ascontiguousarray(of_head[:, block.span]), np.ascontiguousarray([*kinds, counts])
            self.fields[number] = diagonal, cross, kind.ravel().astype(np.int64), kinds
        # Effect passes slowly between a field and one that is nested in it, unless it is moved across directly.
        self.null_space: list[Move] = [find_null_space(design)] if len(fields) > 1 else []
        in_field = np.isin(owner, fields)
        self.shifts = [shift for shift in target.level_shifts() if not shift[in_field].any()]
        self.work = 5 * gram.nnz + problem.size * (self.places.size**2 + 200) + 10 * len(fields) * self.places.size**3

    def chain(self, rng: np.random.Generator) -> Chain:
        target, size, blocks = self.target, self.places.size, len(self.target.problem.blocks)
        state = target.state(target.problem.likelihood, target.ridge_mode.copy(), rng)
        gram = SparseGram(*self.gram, self.correlation, self.loss_at_zero, np.empty(state.u.size))
        (reduced, lower), (correlation, sd, whitened) = np.zeros((2, size, size)), np.zeros((3, size))
        head = Head(self.places, self.owner, self.head_gram, reduced, correlation, lower, sd, whitened, np.ones(blocks))
        of_head = [each for each in target.directions if not each.moves_family and each.blocks[0] not in self.fields]
        moves = [RefreshScore(gram, 64), *level_lines(self.shifts, target.typical_variance)]
        moves += given_coefficients(state, of_head, False)
        for number in self.fields:
            field, weights = self._field(number, state, gram), np.empty(state.blocks[number].u.size)
            moves.append(Detach(field))
            for each in target.directions:
                if each.moves_family or each.blocks == [number]:
                    others = tuple(state.blocks[other] for other in each.blocks if other != number)
                    moves.append(SliceStep(CollapsedLine(0.5, field, each.step, others)))
            moves += [RefreshVariances(), Eliminate(field, head, weights, np.empty(weights.size))]
            moves += [*given_latent_variables(state, head, of_head), DrawField(field, head, weights)]
        return MoveChain(target.problem, state, moves + self.null_space)

    def _field(self, number: int, state: ChainState, gram: SparseGram) -> Field:
        row, (diagonal, cross, kind, kinds) = (
            self.target.problem.parameters.groups[number + 1]["l2"],
            self.fields[number],
        )
        work = np.empty(kinds.shape[1]), np.empty(diagonal.size)
        return Field(gram, number, state.parameters.values[row : row + 1], diagonal, cross, kind, kinds, *work)
