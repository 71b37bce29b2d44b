"""A model as a PyMC model, in the user's units and with the variable names of ``Posterior.idata``."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesreg.core.blocks import Block
from bayesreg.core.parameters import ParameterTable
from bayesreg.inputs.dataset import Dataset
from bayesreg.priors import Gaussian
from bayesreg.problem.problem import Problem
from bayesreg.pymc.families import observe
from bayesreg.pymc.hyperpriors import positive_variable, signed_variable
from bayesreg.pymc.priors import absolute_strengths, coefficients
from bayesreg.pymc.symbolic import Tensor, collapsed, product, real


def export_model(data: Dataset, blocks: Sequence[Block], problem: Problem, intercept_prior: Gaussian | None) -> Any:
    """With several ``blocks``, each has a variable "<name>_coef", and "coef" gathers them."""
    table, parts = problem.parameters, []
    # model=None keeps it apart from any model that the caller has open.
    with pm.Model(coords={"feature": data.encoding.names, "obs": range(data.y.size)}, model=None) as model:
        parameters = _group(table, 0, 1.0)
        sigma = real(data.family.sigma_at(parameters))
        for number, (block, prior) in enumerate(zip(blocks, problem.priors[1:], strict=True), 2):
            prior.require_density()
            center, factor = map(collapsed, prior.per_column(block.columns.size))
            strengths = absolute_strengths(prior, _group(table, number, sigma), sigma)
            name, shape = "coef", {"dims": "feature"}
            if len(blocks) > 1:
                name, shape = f"{block.name or 'rest'}_coef", {"shape": block.columns.size}  # type: ignore[dict-item]
            sd = collapsed(problem.coordinates.sd[block.columns])
            parts.append(coefficients(name, prior, strengths, center=center, sd=sd, factor=factor, **shape))
        if len(blocks) > 1:
            order = np.argsort(np.concatenate([block.columns for block in blocks]))
            pm.Deterministic("coef", pt.concatenate(parts)[order], dims="feature")
        eta = product(data.X, model["coef"])
        if problem.coordinates.has_intercept:
            eta += _intercept(intercept_prior)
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


def _intercept(prior: Gaussian | None) -> Tensor:
    if prior is None:
        return pm.Flat("intercept")
    return pm.Normal("intercept", real(prior.center), real((prior.l2 * prior.factor) ** -0.5))
