"""The factors of the density whose mass is the evidence, in a problem's own coordinates (u, z)."""

import math
from typing import NamedTuple

import numpy as np

from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.problem.problem import Problem

_NUDGE = 0.01  # Of a log width.
_BLOCK_NUMBERS = 2**20


class Points(NamedTuple):
    """Each has the same leading axes."""

    u: Array
    z: Array

    @classmethod
    def of(cls, problem: Problem, coef: Array, level: Array, z: Array) -> "Points":
        return cls(problem.coordinates.to_internal(coef, level), np.reshape(z, (*coef.shape[:2], z.shape[-1])))

    def halves(self) -> tuple["Points", "Points"]:
        """Of each chain."""
        half = self.u.shape[1] // 2
        return Points(self.u[:, :half], self.z[:, :half]), Points(self.u[:, half:], self.z[:, half:])

    def flat(self) -> "Points":
        count = math.prod(self.u.shape[:-1])
        return Points(self.u.reshape(count, self.u.shape[-1]), self.z.reshape(count, self.z.shape[-1]))


def log_prior_of_the_rest(problem: Problem, points: Points) -> Array:
    """Of the unpenalised elements of u and of the family's parameters. A flat element has density 1 in the user's
    units, unless it lies between two bounds."""
    free, table = slice(problem.free), problem.parameters
    u, precision = points.u[..., free], problem.free_precision[free]
    total = np.log(precision[precision > 0] / (2 * math.pi)).sum() / 2 - u**2 @ precision / 2
    total -= problem.coordinates.log_jacobians[problem.flat].sum()
    if problem.lower.size:
        lower, upper = problem.lower[free], problem.upper[free]
        total -= np.log((upper - lower)[np.isfinite(upper - lower)]).sum()
        total = np.where(((u < lower) | (u > upper)).any(axis=-1), -np.inf, total)
    return total + sum(table.laws[k].at(points.z[..., k]) for k in range(table.of_family))


def log_prior_of_the_penalised(problem: Problem, points: Points, widening: float = 0.0) -> Array:
    """And of their strengths. Every block's prior may be made exp(``widening``) times as wide: a given strength then
    changes, and so does the hyperprior of a learned one."""
    table, (u, z) = problem.parameters, points.flat()
    total = np.zeros(len(u))
    for k in range(table.of_family, len(table.laws)):
        total += table.laws[k].at(z[:, k] + widening * table.rows[table.learned[k]].degree)
    widened = np.exp([-widening * row.degree * (not row.learned) for row in table.rows])
    step = max(_BLOCK_NUMBERS // problem.size, 1)
    for own in (slice(start, start + step) for start in range(0, len(u), step)):
        total[own] += problem.log_block_priors(u[own], table.values(z[own]) * widened)
    if problem.lower.size:
        total[((u < problem.lower) | (u > problem.upper)).any(axis=-1)] = -np.inf
    return total.reshape(points.u.shape[:-1])


def has_density(problem: Problem) -> bool:
    return not any(Capability.POINT_MASS in prior.offers for prior in problem.priors)


def sensitivity(problem: Problem, points: Points) -> float:
    """The slope of the log evidence in log2 of the prior's width, which is the posterior mean of the log prior's."""
    wider, narrower = (log_prior_of_the_penalised(problem, points, sign * _NUDGE) for sign in (1, -1))
    return math.log(2) * float(np.mean(wider - narrower)) / (2 * _NUDGE)
