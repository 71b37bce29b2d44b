"""A model as a PyMC model, in the user's units and with the variable names of ``Posterior.idata``."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import ZeroSumTransform
from scipy import sparse

from bayesreg.arguments import Array
from bayesreg.core.blocks import Block
from bayesreg.core.capabilities import Capability, require
from bayesreg.core.parameters import ParameterTable
from bayesreg.inputs.arrays import as_dense
from bayesreg.inputs.dataset import Dataset
from bayesreg.labels import level_name
from bayesreg.priors import Gaussian
from bayesreg.problem.problem import Problem
from bayesreg.pymc.families import observe, observe_fixed_rows, row_sizes
from bayesreg.pymc.gathered import Gathered
from bayesreg.pymc.hyperpriors import positive_variable, signed_variable
from bayesreg.pymc.priors import absolute_strengths, coefficients
from bayesreg.pymc.rows import containers, predictor, row_values
from bayesreg.pymc.symbolic import Tensor, collapsed, product, real


def export_model(data: Dataset, blocks: Sequence[Block], problem: Problem, intercept_prior: Gaussian | None) -> Any:
    family, coords = data.family, {"feature": data.encoding.names}
    coords |= {"class": tuple(level_name(label) for label in family.classes)} if family.predictors else {}
    # model=None keeps it apart from any model that the caller has open.
    with pm.Model(coords=coords, model=None) as model:
        parameters = _group(problem.parameters, 0, 1.0)
        coef = _coefficients(data, blocks, problem, real(family.sigma_at(parameters)))
        level = _intercept(intercept_prior, bool(family.predictors), coef) if problem.coordinates.has_intercept else 0
        if Capability.ROW_SUM_LOSS not in family.offers:  # Its rows are tied together, and cannot be replaced.
            observe_fixed_rows(family, data.y, product(data.X, coef) + data.offset_or_zeros, parameters, data.weights)
            return model
        held = containers(row_values(data.X, data.offset) | row_sizes(family, data.y, data.weights))
        eta = predictor(held, coef) + level + held.get("offset", 0)
        observe(family, pm.Data("y_observed", np.array(data.y)), eta, parameters, held, dims="obs")
    return model


def new_rows(data: Dataset, X: Any, offset: Array, trials: Array) -> dict[str, Array]:
    """A value for each container of the model that was exported with this ``data``."""
    require("pymc_data", [Capability.ROW_SUM_LOSS], data.family, "Use the posterior's survival()")
    sizes = {name: trials if name == "sizes" else trials**0 for name in row_sizes(data.family, data.y, data.weights)}
    for name, given in (
        ("offset", data.offset is None and offset.any()),
        ("trials", (trials != sizes.get("sizes", 1)).any()),
    ):
        if given:
            raise ValueError(f"the exported model has no {name}, as its own rows had none; leave {name}= out")
    X = sparse.csr_array(X) if sparse.issparse(data.X) else as_dense(X)
    return row_values(X, None if data.offset is None else offset) | sizes | {"y_observed": 0 * trials}


def _coefficients(data: Dataset, blocks: Sequence[Block], problem: Problem, sigma: Tensor) -> Tensor:
    coordinates, predictors = problem.coordinates, data.family.predictors
    pins, fields = np.zeros(data.encoding.count), list[Tensor]()
    gathered = Gathered(coordinates.shape, pins)
    for number, (block, variables) in enumerate(zip(blocks, problem.variables, strict=True), 1):
        prior, own = block.prior.completed(problem.blocks[number].factor, problem.signal(number)), block.columns
        prior.require_density()
        strengths = absolute_strengths(prior, _group(problem.parameters, number + 1, sigma), sigma)
        center, sd = coordinates.center[own], coordinates.sd[own]
        latent = prior.density(**strengths).normals
        if len(blocks) == 1 and not (predictors or variables.change or latent):
            by_column = {"center": collapsed(center), "sd": collapsed(sd), "factor": collapsed(variables.factor)}
            bounds, prior = prior.limits(own.size), prior.of_variables(variables, own)
            return coefficients("coef", prior, strengths, dims="feature", bounds=bounds, **by_column)
        fields += gathered.add(replace(block, prior=prior), variables, strengths, center, sd, len(fields))
        if predictors:
            information = data.weights.sum() * (problem.column_variance[own] if variables.change is None else 1)
            pins[own] = (variables.factor == 0) * np.maximum(information, 1e-12)
    dims = ("class",) * len(predictors) + ("feature",)
    coef = gathered.variable("coef", fields, dims)
    if any(Capability.POINT_MASS in block.prior.offers for block in blocks):
        pm.Deterministic("coef_included", pt.neq(coef, coordinates.center).astype("int64"), dims=dims)
    return coef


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
