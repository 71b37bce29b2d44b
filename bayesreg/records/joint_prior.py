"""The prior of everything that a posterior draws."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesreg.core.blocks import PlacedBlock
from bayesreg.core.capabilities import Capability
from bayesreg.core.parameters import ParameterTable
from bayesreg.guards.arguments import Array
from bayesreg.priors import Gaussian
from bayesreg.problem.coordinates import Coordinates
from bayesreg.problem.prior_rows import PriorRows
from bayesreg.problem.problem import Problem


class JointPrior(NamedTuple):
    """p(sigma) p(strengths | sigma) p(coef | strengths, sigma) p(intercept | coef)"""

    parameters: ParameterTable
    coordinates: Coordinates
    blocks: tuple[PlacedBlock, ...]  # The penalised ones.
    intercept: Gaussian | None
    rows: PriorRows | None = None

    @classmethod
    def of(cls, problem: Problem, intercept: Gaussian | None) -> "JointPrior":
        blocks = (replace(block, prior=prior) for block, prior in zip(problem.blocks, problem.priors, strict=True))
        return cls(problem.parameters, problem.coordinates, tuple(blocks)[1:], intercept, problem.prior_rows)

    def log_densities(self, coef: Array, intercept: Array, sampled: dict[str, Array]) -> dict[str, Array]:
        """Each normalised factor by name, for draws of coef (draws, p) and the rest (draws,). Flat ones add 0."""
        table, found = self.parameters, {"coef": np.zeros(len(coef))}
        u, jacobians = self.coordinates.to_internal(coef, intercept), self.coordinates.log_jacobians
        for number, block in enumerate(self.blocks, 2):
            if block.factor.size:
                density, own = block.prior.density(**table.group(number, table.from_user(sampled))), u[:, block.span]
                # A coefficient that sits at a point mass has no Jacobian.
                spread = (own != 0) | (Capability.POINT_MASS not in block.prior.offers)
                found["coef"] += density.log_densities(own, block.factor) + spread @ jacobians[block.span]
        if self.rows is not None:
            sigma = np.exp(table.log_sigma(table.from_user(sampled)))
            found["coef"] += self.rows.log_density(coef, intercept, sigma)
        if self.intercept is not None:
            level = (intercept + coef @ self.coordinates.shift).reshape(len(coef), -1)
            found["intercept"] = self.intercept.logpdf(level + self.intercept.center * (intercept.ndim - 1))
        return found | table.log_priors(sampled)


def draw_penalised(problem: Problem, z: Array, rng: np.random.Generator) -> Array:
    """A u from the prior at each row of z, with 0 for the unpenalised elements."""
    u, table = np.zeros((len(z), problem.size)), problem.parameters
    for block, prior, group in zip(problem.blocks[1:], problem.priors[1:], table.groups[2:], strict=True):
        for own, values in zip(u, table.values(z), strict=True) if block.factor.size else ():
            own[block.span] = prior.density(**{name: values[i] for name, i in group.items()}).draw(rng, block.factor)
    return u
