"""The log likelihood at many given points, through the compiled state that a chain has."""

import math

import numpy as np

from bayesreg.compiled import Matrix, Vector, kernel
from bayesreg.compiled.linalg import copy
from bayesreg.guards.arguments import Array
from bayesreg.matrices.dense import DenseDesign
from bayesreg.problem.problem import Problem
from bayesreg.sampling.state import ChainState
from bayesreg.sampling.target import Target

_BLOCK_WORK = 1e8  # Ctrl-C is heard between blocks.
_MOST_PREDICTORS = 2**22  # Of all the points of a block.


@kernel
def _each(state: ChainState, u: Matrix, z: Matrix, etas: Matrix, out: Vector) -> None:
    """``etas`` has each point's linear predictor, or is empty if those are still to be worked out."""
    for k in range(out.size):
        copy(z[k], state.parameters.origin)
        out[k] = -math.inf
        if state.parameters.move(z[k], 0.0) > -math.inf:
            copy(u[k], state.u)
            if not etas.size:
                state.set_predictor()
            out[k] = state.log_likelihood(state.loss.value(etas[k] if etas.size else state.eta))


class CompiledLikelihood:
    """The log likelihood, up to a constant. Each thread needs its own."""

    def __init__(self, target: Target) -> None:
        rows, self._constant = target.problem.likelihood.for_many_passes, 0.0
        self._state = target.state(rows, np.zeros(target.problem.size), np.random.default_rng(0))
        height, work = rows.shape[0], rows.design.entries + 20 * rows.shape[0]
        self._block = max(1, int(min(_BLOCK_WORK / work, _MOST_PREDICTORS / height)))
        # One product for a whole block reads a dense matrix once, where each point alone would read it again.
        self._dense = rows.design.transposed() if isinstance(rows.design, DenseDesign) else np.zeros((rows.shape[1], 0))
        self._offset = rows.offset if self._dense.size and rows.offset.any() else None

    def __call__(self, u: Array, z: Array) -> Array:
        """Along the last axis of each."""
        out = np.empty(math.prod(shape := u.shape[:-1]))
        u, z = (np.require(each.reshape(out.size, each.shape[-1]), float, ["C", "W"]) for each in (u, z))
        products = np.empty((min(self._block, out.size), self._dense.shape[1]))
        for own in (slice(start, start + self._block) for start in range(0, out.size, self._block)):
            block = np.matmul(u[own], self._dense, out=products[: out[own].size])
            if self._offset is not None:
                block += self._offset
            _each(self._state, u[own], z[own], block, out[own])
        return np.where(np.isnan(out), -np.inf, out + self._constant).reshape(shape)


class LogLikelihood(CompiledLikelihood):
    """With all its constants, which one point (u, z) of the posterior supplies."""

    def __init__(self, problem: Problem, u: Array, z: Array) -> None:
        super().__init__(Target(problem))
        exact = problem.likelihood.log_likelihood(u, problem.family.values(problem.parameters.to_user(z)))
        self._constant = exact - float(self(u, z))
