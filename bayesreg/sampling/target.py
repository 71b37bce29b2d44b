"""A posterior, and what every sampler works out about it first."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesreg.compiled.random import Random
from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.optimize.certificate import Structure
from bayesreg.optimize.restarts import ridge_mode
from bayesreg.priors.interfaces import BlockArrays
from bayesreg.priors.truncated import is_cone
from bayesreg.problem.likelihood import Likelihood
from bayesreg.problem.problem import Problem
from bayesreg.sampling.directions import Direction, directions
from bayesreg.sampling.state import ChainState, ParameterState


@dataclass(frozen=True, eq=False)
class Target:
    """``level_shifts`` gives directions of u, as rows, along which only the coding of a category changes."""

    problem: Problem
    level_shifts: Callable[[], Sequence[Array]] = tuple

    @cached_property
    def directions(self) -> list[Direction]:
        return directions(self.problem.parameters, self.problem.priors)

    @cached_property
    def learns_strength(self) -> bool:
        return any(prior.is_learned for prior in self.problem.priors)

    def blocks_offering(self, capability: Capability) -> list[int]:
        return [number for number, prior in enumerate(self.problem.priors) if capability in prior.offers]

    @cached_property
    def typical_variance(self) -> Array:
        """Of each coefficient under the prior, where chains start."""
        return self.problem.prior_variances(self.problem.parameters.center)

    @cached_property
    def typical_sigma(self) -> float:
        return math.exp(self.problem.parameters.log_sigma(self.problem.parameters.center))

    @cached_property
    def typical_ridge(self) -> Array:
        """The precisions of a normal prior as wide as this one, times sigma^2."""
        return self.typical_sigma**2 / self.typical_variance

    @cached_property
    def ridge_mode(self) -> Array:
        """Strictly within any bounds."""
        problem, lower, upper = self.problem, self.problem.lower, self.problem.upper
        bounds = Structure(np.zeros(problem.size, np.int64), lower=lower, upper=upper)
        u = ridge_mode(problem.likelihood, self.typical_ridge, bounds)
        if not lower.size:
            return u
        margin = np.minimum.reduce([self.resolution, np.sqrt(self.typical_variance), upper - lower]) / 4
        return np.clip(u, lower + margin, upper - margin)

    def can_stretch(self, number: int) -> bool:
        """Whether that block's coefficients stay within their bounds when they are multiplied."""
        own = self.problem.blocks[number].span
        return is_cone(self.problem.lower[own], self.problem.upper[own])

    @cached_property
    def resolution(self) -> Array:
        """A little more than the standard error of each coefficient, were it the only one."""
        rows = self.problem.likelihood
        curvature, owners = rows.at_eta(rows.offset).curvature, self.problem.encoding.owners
        if owners is None:
            curvature = curvature.sum() / len(rows.family.predictors)
        else:  # Each predictor has units of its own.
            by_predictor = curvature[: len(rows.family.predictors) * rows.y.size].reshape(-1, rows.y.size).sum(axis=1)
            curvature = by_predictor[np.append(owners, 0)[self.problem.coordinates.columns]]
        if not rows.quadratic and rows.shape[1] > rows.shape[0]:
            curvature /= 25  # Such a fit can all but reproduce the rows, and few keep their curvature.
        return 1.5 * self.typical_sigma / np.sqrt(np.maximum(curvature * self.problem.variance, 1e-100))

    @cached_property
    def _densities(self) -> list[Any]:
        return self.problem.densities(self.problem.parameters.center)

    def state(self, likelihood: Likelihood, u: Array, rng: np.random.Generator) -> ChainState:
        """A new chain's, which takes over ``u``. The ``likelihood`` may be a compressed form of the problem's."""
        table, variance, priors = self.problem.parameters, self.typical_variance.copy(), []
        parameters = ParameterState.at(table, table.start(rng))
        values = parameters.values
        each = zip(self.problem.blocks, self._densities, table.groups[1:], table.tied_in[1:], strict=True)
        for block, density, group, tied in each:
            own = block.span
            arrays = BlockArrays(own.start, block.factor, u[own], variance[own], np.ones(block.factor.size))
            strengths = {name: values[i : i + 1] for name, i in group.items()}
            strengths |= {name: values[table.rows_of(row)] for name, row in tied.items()}
            priors.append(density.state(arrays, strengths, self.resolution[own]))
        eta, loss = (
            likelihood.offset + likelihood.design.product(u),
            likelihood.compiled(values[: len(table.groups[0])]),
        )
        columns, offset, bounds = likelihood.design.columns, likelihood.offset, (self.problem.lower, self.problem.upper)
        return ChainState(u, eta, variance, parameters, tuple(priors), columns, offset, loss, Random.of(rng), *bounds)
