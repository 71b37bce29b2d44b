"""The posterior as a PyMC model written for NUTS.

Columns are centred, and every free variable is scaled so that 0 +- 1 is a fair start, whatever the data's units.
"""

import math
from functools import reduce
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesreg.core.blocks import PlacedBlock
from bayesreg.core.capabilities import Capability
from bayesreg.core.parameters import ParameterTable
from bayesreg.guards.arguments import Array
from bayesreg.priors import Flat, Prior
from bayesreg.pymc import symbolic
from bayesreg.pymc.families import observe_fixed_rows, whole_parameters
from bayesreg.pymc.hyperpriors import log_density
from bayesreg.pymc.priors import coefficients
from bayesreg.pymc.symbolic import Tensor, collapsed, real
from bayesreg.sampling.target import Target


def internal_model(target: Target, non_centred: bool | None = None) -> Any:
    """A model whose deterministic variable "draw" holds the internal coefficients u, then the learned parameters z.

    ``non_centred`` samples the penalised coefficients as multiples of the prior's width. That helps when the prior
    decides most of them, so it is the default when there are more columns than rows. A prior that has no
    one width keeps the form that its own density gives it.
    """
    problem, likelihood, table = target.problem, target.problem.likelihood, target.problem.parameters
    design, free = likelihood.design, problem.free
    if non_centred is None:
        non_centred = design.shape[1] > design.shape[0]
    # Each coefficient's standard deviation given all the others, at the start.
    curvature = design.squares(likelihood.at(np.zeros(problem.size)).curvature) + target.typical_ridge
    step = np.exp(table.log_sigma(table.center)) / np.sqrt(curvature)
    with pm.Model(model=None) as model:
        z = _learned(table)
        logs = [{name: _log_value(table, i, z) for name, i in group.items()} for group in table.groups[1:]]
        lower, upper = (problem.lower, problem.upper) if problem.lower.size else np.outer([-np.inf, np.inf], step)
        lower, upper = lower / step, upper / step
        parts = [_free(step[:free], problem.free_precision[:free], (lower[:free], upper[:free]))] if free else []
        for number, (block, prior) in enumerate(zip(problem.blocks, problem.priors, strict=True)):
            if number and block.factor.size:
                start = table.group(number + 1, table.center) if non_centred else None
                bounds = lower[block.span], upper[block.span]
                known = _tied_values(table, number + 1, z)
                parts.append(_penalised(block, prior, logs[number], known, step[block.span], start, bounds))
        u = pt.concatenate(parts)
        pm.Deterministic("draw", pt.concatenate([u, pt.stack(z)]) if z else u)
        offset = likelihood.offset.reshape(*likelihood.family.eta_shape, -1).T
        eta = design.symbolic_product(u, symbolic) + collapsed(offset)
        parameters = whole_parameters(likelihood.family, _family_elements(table, z))
        weights = likelihood.weights[: likelihood.y.size]
        observe_fixed_rows(likelihood.family, likelihood.y, eta, parameters, weights, likelihood.precision)
    return model


def _learned(table: ParameterTable) -> list[Tensor]:
    z = []
    for (name, row), center in zip(table.sampled.items(), table.center, strict=True):
        z.append(real(center) + min(1, 1 / abs(row.law.power)) * pm.Flat(f"{name}_steps"))
        pm.Potential(f"{name}_prior", log_density(row.law, z[-1]))
        if np.isfinite(row.floor):
            pm.Potential(f"{name}_floor", pt.switch(z[-1] < row.floor, -np.inf, real(0)))
    return z


def _family_elements(table: ParameterTable, z: list[Tensor]) -> dict[str, Tensor]:
    """The family's learned rows come first in z."""
    free, rows = dict(zip(table.sampled, z, strict=True)), table.rows[: len(table.groups[0])]
    found = {row.name: real(row.value) for row in rows if not row.learned}
    tied = {name for row in table.tied for name in row.element_names}
    for row in [*table.tied_in[0].values(), *(row for row in rows if row.learned and row.name not in tied)]:
        values = row.transform.constrain([free[name] for name in row.element_names], symbolic)
        found.update(zip(row.element_names, values, strict=True))
    return found


def _tied_values(table: ParameterTable, number: int, z: list[Tensor]) -> dict[str, Tensor]:
    """A block's strengths as its density reads them, if they are one parameter."""
    free = dict(zip(table.sampled, z, strict=True))
    each = (
        row.transform.internal([free[name] for name in row.element_names], symbolic)
        for row in table.tied_in[number].values()
    )
    return dict(zip(table.groups[number], next(each, ()), strict=False))


def _log_value(table: ParameterTable, i: int, z: list[Tensor]) -> Tensor | None:
    """Of row i, in absolute units; None for 0."""
    if not table.multipliers[i]:
        return None
    terms = [power * element for power, element in zip(table.exponents[i], z, strict=True) if power]
    if table.leans[i]:
        terms.append(table.leans[i] * pt.exp(-z[table.shape_places[i]]))
    return sum(terms, real(math.log(table.multipliers[i])))


def _free(step: Array, precision: Array, bounds: tuple[Array, Array]) -> Tensor:
    if np.isfinite(bounds).any():
        steps = coefficients("free_steps", Flat(), {}, center=0.0, sd=1.0, factor=0.0, shape=step.size, bounds=bounds)
    else:
        steps = pm.Flat("free_steps", shape=step.size)
    u = step * steps
    if precision.any():
        pm.Potential("free_prior", -0.5 * pt.sum(precision * u**2))
    return u


def _penalised(
    block: PlacedBlock, prior: Prior, logs: dict[str, Any], known: dict[str, Tensor], step: Array,
    start: dict[str, float] | None, bounds: tuple[Array, Array],
) -> Tensor:  # fmt: skip
    """``start`` has the strengths where chains start, if the block is to be non-centred."""
    degrees = {row.name: row.degree for row in prior.strengths if logs[row.name] is not None and not row.is_shape}
    strengths, log_width = {name: real(0) if log is None else pt.exp(log) for name, log in logs.items()}, real(0)
    non_centred = start is not None and Capability.SCALE_FAMILY in prior.offers
    if start is not None and non_centred:  # u / width follows the same prior, with each strength times width^degree.
        log_width = -0.5 * reduce(pt.logaddexp, [2 / degree * logs[name] for name, degree in degrees.items()])
        step = step * math.hypot(*(start[name] ** (1 / degree) for name, degree in degrees.items()))
    for name, degree in degrees.items():
        strengths[name] = real(1) if non_centred and len(degrees) == 1 else pt.exp(logs[name] + degree * log_width)
    strengths |= known
    name, factor = f"{block.name or 'penalised'}_steps", collapsed(block.factor)
    steps = coefficients(name, prior, strengths, center=0.0, sd=step, factor=factor, shape=step.size, bounds=bounds)
    return pt.exp(log_width) * step * steps
