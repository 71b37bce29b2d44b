"""A quadratic that stands in for a log likelihood, as it nearly can where rows far outnumber coefficients.

It is quadratic in x = (u, the family's part of z), and includes those parameters' hyperpriors. The priors on u are
never approximated.
"""

import itertools
import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from bayesreg.core.parameters import ParameterTable
from bayesreg.families.gaussian import Gaussian
from bayesreg.guards.arguments import Array
from bayesreg.matrices.dense import DenseDesign
from bayesreg.priors.defaults import DataScale
from bayesreg.problem.likelihood import Likelihood, gram_root
from bayesreg.problem.problem import Problem
from bayesreg.sampling.likelihoods import CompiledLikelihood
from bayesreg.sampling.target import Target

_NUDGE = 1e-3  # Of an element of z, for differences.
_MOST_STEPS, _MOST_HALVINGS, _LONGEST_STEP = 15, 8, 1.5
_NEAR = 0.5  # The log density that a Newton step would still gain, one standard deviation from the peak.


class Remainder:
    """The terms of the log posterior that an expansion replaces. Each thread needs its own."""

    def __init__(self, target: Target) -> None:
        self.problem, self._likelihood = target.problem, CompiledLikelihood(target)

    def __call__(self, u: Array, z: Array, held: Array | None = None) -> Array:
        """For rows of points. A strength may be stated in terms of sigma, so given the values at which the family's
        parameters were ``held``, this adds how the prior differs from the one at those."""
        problem, table = self.problem, self.problem.parameters
        total = self._likelihood(u, z) + sum(table.laws[k].at(z[:, k]) for k in range(table.of_family))
        if held is not None and table.ties_priors_to_family:
            there = np.hstack([np.tile(held, (len(z), 1)), z[:, held.size :]])
            total += problem.log_block_priors(u, table.values(z)) - problem.log_block_priors(u, table.values(there))
        return np.where(np.isnan(total), -np.inf, total)


@dataclass(frozen=True, eq=False)
class Expansion:
    """-log density = gradient' d + d' hessian d / 2, with d = x - center."""

    target: Target
    center: Array
    gradient: Array
    hessian: Array

    @classmethod
    def over(cls, target: Target, remainder: Remainder, u: Array, z: Array, with_priors: bool = True) -> "Expansion":
        """With the derivatives averaged over these points, but for the family's parameters, which are at their mean.

        One point gives Taylor's expansion. Averaged over the posterior, it is the nearest quadratic in mean square.
        """
        count, size = target.problem.parameters.of_family, target.problem.size
        held, nudges = z[:, :count].mean(axis=0), _NUDGE * np.eye(count)

        def at(shift: Array) -> Array:
            return np.hstack([np.tile(held + shift, (len(z), 1)), z[:, count:]])

        def cost(shift: Array) -> float:
            return -float(remainder(u, at(shift), held if with_priors else None).mean())

        gradient, hessian = np.empty(size + count), np.empty((size + count, size + count))
        gradient[:size], hessian[:size, :size] = _derivatives(target.problem, u, at(0 * held)[0], True)
        if count:
            middle, above, below = cost(0 * held), *(np.array([cost(s * each) for each in nudges]) for s in (1, -1))
            gradient[size:], own = (above - below) / (2 * _NUDGE), np.diag(above + below - 2 * middle)
            for i, j in itertools.combinations(range(count), 2):
                own[i, j] = own[j, i] = cost(nudges[i] + nudges[j]) - above[i] - above[j] + middle
            moved = np.array([_derivatives(target.problem, u, at(each)[0], False)[0] for each in nudges])
            hessian[size:, :size], hessian[size:, size:] = (moved - gradient[:size]) / _NUDGE, own / _NUDGE**2
            hessian[:size, size:] = hessian[size:, :size].T
        return cls(target, np.append(u.mean(axis=0), held), gradient, hessian)

    @classmethod
    def near_mode(cls, target: Target, remainder: Remainder) -> "Expansion | None":
        """By Newton's method, under a normal prior as wide as the real one. None if that does not settle."""
        table, size = target.problem.parameters, target.problem.size
        ridge = np.append(1 / target.typical_variance, np.zeros(table.of_family))
        x = np.append(target.ridge_mode, table.center[: table.of_family])

        def split(x: Array) -> tuple[Array, Array]:
            return x[None, :size], np.append(x[size:], table.center[table.of_family :])[None]

        def cost(x: Array) -> float:
            return float(ridge @ x**2 / 2 - remainder(*split(x))[0])

        for _ in range(_MOST_STEPS):
            found = cls.over(target, remainder, *split(x), with_priors=False)
            hessian, gradient = found.hessian + np.diag(ridge), found.gradient + ridge * x
            if not np.isfinite(hessian).all() or not (norms := np.sqrt(np.abs(np.diag(hessian)))).all():
                return None
            values, vectors = np.linalg.eigh(hessian / norms / norms[:, None])
            # Where the density curves the wrong way, the size of its curvature still gives a step downhill.
            step = -vectors @ (gradient / norms @ vectors / np.maximum(np.abs(values), 1e-12)) / norms
            if -gradient @ step / 2 < _NEAR:
                return found
            step, before = step / max(1, np.abs(step[size:]).max(initial=0) / _LONGEST_STEP), cost(x)
            trials = (x + step / 2**k for k in range(_MOST_HALVINGS))
            if (better := next((trial for trial in trials if cost(trial) < before), None)) is None:
                return None
            x = better
        return None

    @property
    def held(self) -> Array:
        """The family's part of z."""
        return self.center[self.target.problem.size :]

    @cached_property
    def given_u(self) -> tuple[Array, Array, Array]:
        """The family's part of z has the mean first + second @ (u - its centre), and the third is the Cholesky factor
        of its covariance. Raises LinAlgError if there is no peak."""
        size = self.target.problem.size
        covariance = np.linalg.inv(self.hessian[size:, size:])
        slopes = -covariance @ self.hessian[size:, :size]
        return self.held - covariance @ self.gradient[size:], slopes, np.linalg.cholesky(covariance)

    @cached_property
    def in_u(self) -> tuple[Array, Array]:
        """R and t such that, with the family's parameters integrated out, -log density = |t - R' u|^2 / 2."""
        size, slopes = self.target.problem.size, self.given_u[1]
        hessian = self.hessian[:size, :size] + self.hessian[:size, size:] @ slopes
        pull = hessian @ self.center[:size] - self.gradient[:size] - self.gradient[size:] @ slopes
        root, pivots = gram_root(hessian)
        return root, solve_triangular(root[pivots], pull[pivots], lower=True)

    def log_density(self, u: Array) -> Array:
        root, response = self.in_u
        return -0.5 * np.sum((response - u @ root) ** 2, axis=-1)

    def surrogate(self) -> Target:
        """The same priors over a Gaussian likelihood of a few rows, which is this quadratic."""
        problem, (root, response) = self.target.problem, self.in_u
        sigma = math.exp(
            problem.parameters.log_sigma(np.append(self.held, problem.parameters.center[self.held.size :]))
        )
        family, ones = Gaussian(sigma), np.ones(response.size)
        rows = Likelihood(DenseDesign(sigma * root), family, family.values({}), sigma * response, ones, 0 * ones, 1.0)
        parts: dict[str, Any] = {field.name: getattr(problem, field.name) for field in fields(problem)}
        parts["likelihood"] = rows
        return _SurrogateTarget(_SurrogateProblem(**parts, real=problem), self.target.level_shifts, self.target)


def _derivatives(problem: Problem, u: Array, z: Array, with_hessian: bool) -> tuple[Array, Array]:
    """Of the negative log likelihood in u, averaged over its rows."""
    table: ParameterTable = problem.parameters
    rows = problem.likelihood
    if table.of_family:
        rows = replace(rows, parameters=problem.family.values(table.group(0, z)))
    middle = rows.at(u.mean(axis=0))
    residual, curvature = middle.residual, middle.curvature
    if len(u) > 1:
        residual, curvature = np.zeros((2, residual.size))
        for point in map(rows.at, u):
            residual += point.residual / len(u)
            curvature += point.curvature / len(u)
    precision = math.exp(-2 * table.log_sigma(z))
    hessian = rows.hessian(middle._replace(curvature=curvature)) if with_hessian else np.zeros(0)
    return -precision * rows.design.scores(residual), precision * hessian


@dataclass(frozen=True, eq=False, kw_only=True)
class _SurrogateProblem(Problem):
    real: Problem

    def signal(self, number: int) -> DataScale:
        """Default hyperpriors follow the real rows."""
        return self.real.signal(number)


@dataclass(frozen=True, eq=False)
class _SurrogateTarget(Target):
    real: Target | None = None

    @cached_property
    def resolution(self) -> Array:
        assert self.real is not None
        return self.real.resolution
