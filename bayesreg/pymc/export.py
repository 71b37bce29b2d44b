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
from bayesreg.pymc.priors import absolute_strengths, coefficients
from bayesreg.pymc.symbolic import Tensor, collapsed, product, real


def export_model(data: Dataset, blocks: Sequence[Block], problem: Problem, intercept_prior: Gaussian | None) -> Any:
    """With several ``blocks``, each has a variable "<name>_coef", and "coef" gathers them."""
    table, parts, predictors = problem.parameters, [], data.family.predictors
    coords = {"feature": data.encoding.names, "obs": range(data.y.size)}
    coords |= {"class": [level_name(label) for label in data.family.classes]} if predictors else {}
    dims = ("class",) * len(predictors) + ("feature",)
    # Only a prior settles what is common to the classes, so an unpenalised column's part in it is pinned and removed.
    flat = np.zeros(data.encoding.count, dtype=bool)
    for block in blocks if predictors else ():
        flat[block.columns] = block.prior.per_column(block.columns.size)[1] == 0
    # model=None keeps it apart from any model that the caller has open.
    with pm.Model(coords=coords, model=None) as model:
        parameters = _group(table, 0, 1.0)
        sigma, gathered = real(data.family.sigma_at(parameters)), len(blocks) > 1 or flat.any()
        for number, (block, prior) in enumerate(zip(blocks, problem.priors[1:], strict=True), 2):
            prior.require_density()
            shape, sd = (*predictors, block.columns.size), problem.coordinates.sd[block.columns]
            center, factor, sd = (
                collapsed(np.resize(each, shape).ravel()) for each in (*prior.per_column(shape[-1]), sd)
            )
            strengths = absolute_strengths(prior, _group(table, number, sigma), sigma)
            name, size = "coef", dict[str, Any](dims="feature")
            if gathered or predictors:  # A prior is of one vector.
                name = f"{block.name or ('rest' if len(blocks) > 1 else 'all')}_coef"
                size = {"shape": math.prod(shape)}
            parts.append(
                coefficients(name, prior, strengths, center=center, sd=sd, factor=factor, **size).reshape(shape)
            )
        if gathered or predictors:
            coef = pt.concatenate(parts, axis=-1)[..., np.argsort(np.concatenate([block.columns for block in blocks]))]
            if flat.any():
                common = flat * coef.mean(axis=0)
                pm.Potential("common_coef", -0.5 * pt.sum(common**2 * problem.column_variance * data.weights.sum()))
                coef -= common
            pm.Deterministic("coef", coef, dims=dims)
        eta = product(data.X, model["coef"].T)
        if problem.coordinates.has_intercept:
            eta += _intercept(intercept_prior, bool(predictors))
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


def _intercept(prior: Gaussian | None, by_class: bool) -> Tensor:
    if by_class and prior is None:
        return pm.Flat("intercept", dims="class", default_transform=ZeroSumTransform([-1]))
    if by_class and prior is not None:
        return pm.ZeroSumNormal("intercept", real((prior.l2 * prior.factor) ** -0.5), dims="class")
    if prior is None:
        return pm.Flat("intercept")
    return pm.Normal("intercept", real(prior.center), real((prior.l2 * prior.factor) ** -0.5))
