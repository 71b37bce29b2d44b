"""The learned parameters, moved towards the peak of their approximate marginal posterior.

The slope, and so the fixed point, is that of EM. But EM crawls when the data say little about most coefficients, so
the step is Newton's, with each coefficient integrated out against its cavity.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayesreg.approximate.tilted import tilted_moments
from bayesreg.core.blocks import PlacedBlock
from bayesreg.guards.arguments import Array
from bayesreg.problem.problem import Problem

_DIFFERENCE = 1e-4
_LONGEST_STEP = 1.0
_NEARBY = 1e-2


class Evidence(NamedTuple):
    """What the current approximation says about the parameters."""

    h: Array  # Each coefficient's cavity is exp(-h u^2 / 2 + g u).
    g: Array
    determined: Array  # The share of its precision that comes from the data.
    log_likelihood: Callable[[Array], float]  # Its expectation, as a function of z.


def quadratic_likelihood(problem: Problem, loss: float, spare_rows: float) -> Callable[[Array], float]:
    """From the ``loss`` at the mean. The spare rows are the total weight, less the fit's degrees of freedom."""
    log_sigma = problem.parameters.log_sigma
    return lambda z: float(-loss * np.exp(-2 * log_sigma(z)) - spare_rows * log_sigma(z))


def _stencil(problem: Problem) -> tuple[Array, Array]:
    """Changes of the family's part of z, which comes first, and the terms of a quadratic that they determine."""
    axes = np.eye(problem.parameters.of_family)
    pairs = [axes[i] + axes[j] for i in range(len(axes)) for j in range(i)]
    steps = _NEARBY * np.array([axes.sum(axis=0) * 0, *axes, *-axes, *pairs])
    return steps, np.array([_monomials(step) for step in steps])


def _monomials(step: Array) -> Array:
    return np.concatenate([[1], step, np.outer(step, step)[np.tril_indices(step.size)]])


def nearby_parameters(problem: Problem, z: Array) -> Array:
    """Records of the family's at z and, if some are learned, at enough points beside it for two derivatives."""
    steps = _stencil(problem)[0]
    points = z + np.pad(steps, [(0, 0), (0, z.size - steps.shape[1])])
    return problem.family.values(problem.parameters.group(0, points), len(points))


def interpolated_likelihood(problem: Problem, z: Array, values: Array) -> Callable[[Array], float]:
    """The quadratic through its ``values`` at the ``nearby_parameters``."""
    steps, monomials = _stencil(problem)
    coefficients = np.linalg.solve(monomials, values - values[0])
    return lambda at: float(coefficients @ _monomials((at - z)[: steps.shape[1]]))


def parameter_step(problem: Problem, z: Array, evidence: Evidence) -> Array:
    """A change of z."""
    if not z.size:
        return z
    slope = parameter_slope(problem, z, evidence)
    curvatures, directions = np.linalg.eigh(parameter_curvature(problem, z, evidence, slope))
    slopes = slope @ directions
    return directions @ (slopes / np.maximum(np.abs(curvatures), np.abs(slopes) / _LONGEST_STEP + 1e-12))


def parameter_curvature(problem: Problem, z: Array, evidence: Evidence, slope: Array) -> Array:
    """Roughly the negative Hessian of the log posterior of z, given its ``slope``."""
    beside = (parameter_slope(problem, z + 1e-2 * axis, evidence) for axis in np.eye(z.size))
    hessian = np.array([slope - each for each in beside]) / 1e-2
    for number, block in penalised_blocks(problem):
        # Cavities are held still above. In truth, widening every prior at once also weakens every cavity.
        widening, determined = _derivatives(partial(_log_width, problem, number), z), evidence.determined[block.span]
        hessian += np.outer(widening, widening) * (determined @ (1 - determined))
    return (hessian + hessian.T) / 2


def penalised_blocks(problem: Problem) -> list[tuple[int, PlacedBlock]]:
    """Those that have columns, each with the number of its group of parameters."""
    return [(number, block) for number, block in enumerate(problem.blocks[1:], 2) if block.factor.size]


def _log_width(problem: Problem, number: int, z: Array) -> float:
    return np.log(problem.densities(z)[number - 1].variance(np.ones(1))[0]) / 2


def parameter_slope(problem: Problem, z: Array, evidence: Evidence) -> Array:
    """Of the log posterior of z: by Fisher's identity, the expected slope of the joint density."""
    table, sizes = problem.parameters, {}
    for number, block in penalised_blocks(problem):
        cavity = evidence.h[block.span], evidence.g[block.span]
        tilted = tilted_moments(block.prior, table.group(number, z), block.factor, *cavity)
        sizes[number] = {name: size @ block.factor for name, size in tilted.sizes.items()}

    def expected(at: Array) -> float:
        total: Any = sum(float(law.at(element)) for law, element in zip(table.laws, at, strict=True))
        total += evidence.log_likelihood(at)
        for number, block in penalised_blocks(problem):
            strengths = table.group(number, at)
            total -= sum(value * sizes[number][name] for name, value in strengths.items())
            total -= block.prior.density(**strengths).log_normaliser(block.factor)
        return total

    return _derivatives(expected, z)


def _derivatives(function: Callable[[Array], float], z: Array) -> Array:
    steps = _DIFFERENCE * np.eye(z.size)
    return np.array([function(z + step) - function(z - step) for step in steps]) / (2 * _DIFFERENCE)
