"""What a sampler offers, and the one loop that runs any list of moves."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from bayesreg.compiled import Indices, Matrix, Struct, kernel
from bayesreg.compiled.linalg import copy
from bayesreg.guards.arguments import Array
from bayesreg.problem.problem import Problem
from bayesreg.sampling.moves.base import Move
from bayesreg.sampling.state import ChainState


class Chain(ABC):
    @abstractmethod
    def advance(self, u: Array, z: Array, diverged: Array, tuning: bool) -> None:
        """Fill each row with the next draw. ``diverged`` gets 1 if a trajectory did, or -1 if sweeps back it up."""

    def adapt(self) -> None:  # noqa: B027
        """Called at the end of each warm-up window."""


class Sampler(ABC):
    name: str
    warmup: int  # Iterations, unless the user chooses.
    work: float  # Roughly the multiplications in one iteration.

    @abstractmethod
    def chain(self, rng: np.random.Generator) -> Chain: ...

    def windows(self, warmup: int) -> list[int]:
        """The lengths of the warm-up's windows."""
        return [warmup]


class _Moves(Struct):
    each: tuple[Move, ...]


@kernel
def _advance(state: ChainState, moves: _Moves, u: Matrix, z: Matrix, diverged: Indices) -> None:
    for draw in range(diverged.size):
        state.diverged = 0
        for move in moves.each:
            move.apply(state)
        copy(state.u, u[draw])
        copy(state.parameters.z, z[draw])
        diverged[draw] = state.diverged


class MoveChain(Chain):
    """Each draw applies the ``moves`` in order. Between calls of ``advance`` the list may change."""

    def __init__(self, problem: Problem, state: ChainState, moves: Sequence[Move]) -> None:
        for move in moves:
            problem.require(f"the move {type(move).__name__}", move.needs)
        self.state, self.moves = state, list(moves)

    def advance(self, u: Array, z: Array, diverged: Array, tuning: bool) -> None:
        self.state.tuning = tuning
        _advance(self.state, _Moves(tuple(self.moves)), u, z, diverged)
