"""A model as a PyMC model, in the user's units and with the variable names of ``Posterior.idata``."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import ZeroSumTransform

from bayesreg.core.blocks import Block
from bayesreg.core.parameters import ParameterTable
from bayesreg.inputs.dataset import Dataset
from bayesreg.labels import level_name
from bayesreg.priors import Gaussian
from bayesreg.problem.problem import Problem
from bayesreg.pymc.families import observe
from bayesreg.pymc.hyperpriors import positive_variable, signed_variable
from bayesreg.pymc.priors import absolute_strengths, block_variable
from bayesreg.pymc.symbolic import Tensor, product, real


def export_model(data: Dataset, blocks: Sequence[Block], problem: Problem, intercept_prior: Gaussian | None) -> Any:
    """Unless one plain prior covers them all, each block has a variable "<name>_coef", and "coef" gathers them."""
    table, predictors, coordinates = problem.parameters, data.family.predictors, problem.coordinates
    coords = {"feature": data.encoding.names, "obs": range(data.y.size)}
    coords |= {"class": [level_name(label) for label in data.family.classes]} if predictors else {}
    gathered = bool(len(blocks) > 1 or predictors or coordinates.changes)
    # model=None keeps it apart from any model that the caller has open.
    with pm.Model(coords=coords, model=None) as model:
        parameters, parts = _group(table, 0, 1.0), []
        sigma = real(data.family.sigma_at(parameters))
        for number, (block, variables) in enumerate(zip(blocks, problem.variables, strict=True), 1):
            prior, own = block.prior.completed(problem.blocks[number].factor, problem.signal(number)), block.columns
            prior.require_density()
            strengths = absolute_strengths(prior, _group(table, number + 1, sigma), sigma)
            name = f"{block.name or ('rest' if len(blocks) > 1 else 'all')}_coef" if gathered else "coef"
            options: dict[str, Any] = {"center": coordinates.center[own], "sd": coordinates.sd[own]}
            options |= {"copies": math.prod(predictors), "dims": None if gathered else "feature"}
            part = block_variable(name, prior, variables, strengths, **options)
            if predictors and (flat := variables.factor == 0).any():
                # Only a prior settles what is common to the classes, so a flat column's part is pinned and removed.
                common = flat * part.mean(axis=0)
                weights = (problem.column_variance[own] if variables.change is None else 1) * data.weights.sum()
                pm.Potential(block.named("common_coef"), -0.5 * pt.sum(common**2 * weights))
                part -= common
            if variables.change is not None:
                part = options["center"] + part @ (variables.change.forward(np.eye(own.size)) / options["sd"])
            parts.append(part)
        if gathered:
            coef = pt.concatenate(parts, axis=-1)[:, np.argsort(np.concatenate([block.columns for block in blocks]))]
            pm.Deterministic("coef", coef if predictors else coef[0], dims=("class",) * len(predictors) + ("feature",))
        eta = product(data.X, model["coef"].T)
        if coordinates.has_intercept:
            eta += _intercept(intercept_prior, bool(predictors), model["coef"])
        if data.offset is not None:
            eta += data.offset
        observe(data.family, data.y, eta, parameters, data.weights, dims="obs")
    return model


def _group(table: ParameterTable, number: int, sigma: Tensor) -> dict[str, Tensor]:
    """In the user's units. A default hyperprior is on other units, so there a strength moves with sigma."""
    names, found = dict(zip(table.learned, table.sampled, strict=True)), {}
    for name, i in table.groups[number].items():
        row = table.rows[i]
        if row.learned:
            power, make = row.sigma_power - row.law_power, signed_variable if row.signed else positive_variable
            found[name] = make(names[i], row.law, power * pt.log(sigma) if power else 0.0)
        else:
            found[name] = real(row.value)
    return found


def _intercept(prior: Gaussian | None, by_class: bool, coef: Tensor) -> Tensor:
    if by_class and prior is None:
        return pm.Flat("intercept", dims="class", default_transform=ZeroSumTransform([-1]))
    if by_class and prior is not None:
        return pm.ZeroSumNormal("intercept", real((prior.l2 * prior.factor) ** -0.5), dims="class")
    if prior is None:
        return pm.Flat("intercept")
    level = prior.provenance.level
    return pm.Normal(
        "intercept",
        real(prior.center) - (0 if level is None else coef @ level.slopes),
        real((prior.l2 * prior.factor) ** -0.5),
    )
