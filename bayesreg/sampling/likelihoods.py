"""The log likelihood at many given points, through the compiled state that a chain has."""

import math

import numpy as np

from bayesreg.compiled import Matrix, Vector, kernel
from bayesreg.compiled.linalg import copy
from bayesreg.guards.arguments import Array
from bayesreg.problem.problem import Problem
from bayesreg.sampling.state import ChainState
from bayesreg.sampling.target import Target

_BLOCK_WORK = 1e8  # Ctrl-C is heard between blocks.


@kernel
def _each(state: ChainState, u: Matrix, z: Matrix, out: Vector) -> None:
    for k in range(out.size):
        copy(z[k], state.parameters.origin)
        out[k] = -math.inf
        if state.parameters.move(z[k], 0.0) > -math.inf:
            copy(u[k], state.u)
            state.set_predictor()
            out[k] = state.log_likelihood(state.loss.value(state.eta))


class CompiledLikelihood:
    """The log likelihood, up to a constant. Each thread needs its own."""

    def __init__(self, target: Target) -> None:
        rows, self._constant = target.problem.likelihood.for_many_passes, 0.0
        self._state = target.state(rows, np.zeros(target.problem.size), np.random.default_rng(0))
        self._block = max(1, int(_BLOCK_WORK / (rows.design.entries + 20 * rows.shape[0])))

    def __call__(self, u: Array, z: Array) -> Array:
        """Along the last axis of each."""
        out = np.empty(math.prod(shape := u.shape[:-1]))
        u, z = (np.require(each.reshape(out.size, each.shape[-1]), float, ["C", "W"]) for each in (u, z))
        for own in (slice(start, start + self._block) for start in range(0, out.size, self._block)):
            _each(self._state, u[own], z[own], out[own])
        return np.where(np.isnan(out), -np.inf, out + self._constant).reshape(shape)


class LogLikelihood(CompiledLikelihood):
    """With all its constants, which one point (u, z) of the posterior supplies."""

    def __init__(self, problem: Problem, u: Array, z: Array) -> None:
        super().__init__(Target(problem))
        exact = problem.likelihood.log_likelihood(u, problem.family.values(problem.parameters.to_user(z)))
        self._constant = exact - float(self(u, z))
