"""Gaussian random effects with many levels, at a cost that is linear in the rows and the levels."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any, cast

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
from bayesreg.sampling.moves.levels import CollapsedLevelsLine, DetachLevels, DrawLevels, EliminateLevels, Levels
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
    """The numbers of the blocks that are fields; none if too many other columns are left.

    A learned covariance has to be one, and then no field may be nested in another, as no move passes effect between
    the two.
    """
    design, found, left = problem.likelihood.design, dict[int, Array](), problem.size
    if not isinstance(design, SparseDesign):
        return []
    for number, block in enumerate(problem.blocks[1:], 1):
        if (layout := block.prior.layout) or (Capability.NORMAL in block.prior.offers and block.factor.size >= fewest):
            starts = design.columns.starts[block.span.start : block.span.stop + 1]
            rows, level = design.columns.rows[starts[0] : starts[-1]], np.arange(block.factor.size)
            if layout:
                level[layout.grid(level.size)] = np.arange(level.size // len(layout.labels))[:, None]
            elif np.bincount(rows).max(initial=0) > 1:
                continue
            found[number], left = np.zeros(design.shape[0], dtype=np.int64), left - block.factor.size
            found[number][rows] = np.repeat(level, np.diff(starts))
    if any(problem.blocks[number].prior.layout for number in found):
        for inner, outer in itertools.permutations(found.values(), 2):
            if np.unique(inner * (outer.max() + 1) + outer).size == np.unique(inner).size:
                return []
    return list(found) if left <= _MOST_IN_HEAD else []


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
            if (layout := block.prior.layout) is not None:
                effects = block.span.start + layout.grid(block.factor.size).T
                squares = np.array([[gram[first, second] for second in effects] for first in effects])
                self.fields[number] = squares, np.ascontiguousarray(of_head[:, effects.ravel()])
                continue
            diagonal = gram.diagonal()[block.span].copy()
            kinds, kind, counts = np.unique([diagonal, block.factor], axis=1, return_inverse=True, return_counts=True)
            cross, kinds = np.ascontiguousarray(of_head[:, block.span]), np.ascontiguousarray([*kinds, counts])
            self.fields[number] = diagonal, cross, kind.ravel().astype(np.int64), kinds
        # Effect passes slowly between a field and one that is nested in it, unless it is moved across directly.
        self.null_space: list[Move] = []
        if len(fields) > 1 and problem.offers(Capability.SCALE_MIXTURE):
            self.null_space = [find_null_space(design)]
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
            steps = (
                self._steps_of_field if target.problem.blocks[number].prior.layout is None else self._steps_of_levels
            )
            detach, line, eliminate, draw = steps(number, state, gram, head)
            moves.append(detach)
            for each in target.directions:
                if each.moves_family or each.blocks == [number]:
                    others = tuple(state.blocks[other] for other in each.blocks if other != number)
                    moves.append(SliceStep(line(each.step, others)))
            moves += [RefreshVariances(), eliminate, *given_latent_variables(state, head, of_head), draw]
        return MoveChain(target.problem, state, moves + self.null_space)

    def _steps_of_field(self, number: int, state: ChainState, gram: SparseGram, head: Head) -> tuple[Any, ...]:
        row = self.target.problem.parameters.groups[number + 1]["l2"]
        diagonal, cross, kind, kinds = self.fields[number]
        detached, weights, scratch = np.empty((3, diagonal.size))
        l2 = state.parameters.values[row : row + 1]
        field = Field(gram, number, l2, diagonal, cross, kind, kinds, np.empty(kinds.shape[1]), detached)
        line = partial(CollapsedLine, 0.5, field)
        return Detach(field), line, Eliminate(field, head, weights, scratch), DrawField(field, head, weights)

    def _steps_of_levels(self, number: int, state: ChainState, gram: SparseGram, head: Head) -> tuple[Any, ...]:
        (squares, cross), block = self.fields[number], cast(Any, state.blocks[number])
        detached, work = np.empty((2, block.u.size))
        factors = np.empty(cross.shape), np.empty(squares.shape)
        levels = Levels(gram, block, squares, cross, *factors, detached, work, -np.ones(block.u.size))
        line = partial(CollapsedLevelsLine, 0.5, levels)
        return DetachLevels(levels), line, EliminateLevels(levels, head), DrawLevels(levels, head)
