"""A model as a PyMC model, in the user's units and with the variable names of ``Posterior.idata``."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import ZeroSumTransform
from scipy import sparse

from bayesreg.core.blocks import Block
from bayesreg.core.capabilities import Capability, require
from bayesreg.core.parameters import ParameterTable
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import as_dense
from bayesreg.inputs.dataset import Dataset
from bayesreg.messages.labels import level_name
from bayesreg.priors import Gaussian
from bayesreg.problem.problem import Problem
from bayesreg.pymc.families import observe, observe_fixed_rows, observed_fields, row_sizes, whole_parameters
from bayesreg.pymc.forms import mark
from bayesreg.pymc.gathered import Gathered
from bayesreg.pymc.hyperpriors import constrained_variable, covariance_variables, positive_variable, signed_variable
from bayesreg.pymc.priors import absolute_strengths, add_prior_rows, coefficients
from bayesreg.pymc.rows import containers, predictor, row_values
from bayesreg.pymc.symbolic import Tensor, collapsed, product, real


def export_model(data: Dataset, blocks: Sequence[Block], problem: Problem, intercept_prior: Gaussian | None) -> Any:
    family, coords = data.family, {"feature": data.encoding.names}
    coords |= {"class": tuple(level_name(label) for label in family.classes)} if family.class_axis else {}
    # model=None keeps it apart from any model that the caller has open.
    with pm.Model(coords=coords, model=None) as model:
        # Thresholds stand in for the intercept, so a mode finds them with the coefficients.
        thresholds = {row.name: constrained_variable(row, False) for row in family.parameters if family.has_thresholds}
        parameters = whole_parameters(family, _group(problem.parameters, 0, 1.0) | thresholds)
        coef = _coefficients(data, blocks, problem, real(family.sigma_at(parameters)))
        if coef in model.free_RVs:
            mark(coef, dispersion=partial(_dispersion, problem.parameters))
        has_intercept = problem.coordinates.has_intercept and not thresholds
        level = _intercept(intercept_prior, bool(family.class_axis), coef) if has_intercept else 0
        if problem.prior_rows is not None:
            add_prior_rows(problem.prior_rows, coef, level, real(family.sigma_at(parameters)))
        if Capability.ROW_SUM_LOSS not in family.offers:  # Its rows are tied together, and cannot be replaced.
            eta = product(data.X, coef) + data.offset_or_zeros
            observe_fixed_rows(family, data.y, eta, parameters, data.weights, data.precision)
            return model
        held = containers(row_values(data.X, data.offset) | row_sizes(*data.tally()[1:]) | observed_fields(data.y))
        if (owners := data.encoding.owners) is None:
            eta = predictor(held, coef) + level + held.get("offset", 0)
        else:
            eta = predictor(held, coef * (owners == np.arange(len(family.predictors))[:, None]))
            eta = eta[:, 0].inc(level + held.get("offset", 0))
        observe(family, eta, parameters, held, data.y.dtype.names, dims="obs")
    return model


def new_rows(data: Dataset, X: Any, offset: Array, sizes: Array) -> dict[str, Array]:
    """A value for each container of the model that was exported with this ``data``."""
    require("pymc_data", [Capability.ROW_SUM_LOSS], data.family, "Use the posterior's survival()")
    held = {name: sizes if name == "sizes" else np.ones(sizes.size) for name in row_sizes(*data.tally()[1:])}
    for name, given in (
        ("offset", data.offset is None and offset.any()),
        ("weights" if data.family.weights_are_precisions else "trials", (sizes != held.get("sizes", 1)).any()),
    ):
        if given:
            raise ValueError(f"the exported model has no {name}, as its own rows had none; leave {name}= out")
    X = sparse.csr_array(X) if sparse.issparse(data.X) else as_dense(X)
    return (
        row_values(X, None if data.offset is None else offset)
        | held
        | observed_fields(np.zeros(sizes.size, data.y.dtype))
    )


def _coefficients(data: Dataset, blocks: Sequence[Block], problem: Problem, sigma: Tensor) -> Tensor:
    coordinates, predictors = problem.coordinates, data.family.class_axis
    pins, fields = np.zeros(data.encoding.count), list[Tensor]()
    gathered = Gathered(coordinates.shape, pins)
    gathered.centred = [(j, shift, float(shift @ coordinates.center)) for j, shift in coordinates.further]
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
    names, found = dict(zip(table.learned, table.sampled, strict=True)), dict[str, Tensor]()
    tied = {
        name
        for name, i in table.groups[number].items()
        if any(table.names[i] in row.element_names for row in table.tied)
    }
    for row in table.tied_in[number].values():
        if number:
            found.update(zip(table.groups[number], covariance_variables(row), strict=True))
        else:
            found[row.name] = constrained_variable(row)
    for name, i in sorted(table.groups[number].items(), key=lambda item: bool(table.rows[item[1]].lean)):
        row = table.rows[i]
        if name in tied:
            continue
        if row.learned:
            power, make = row.sigma_power - row.law_power, signed_variable if row.signed else positive_variable
            shift = power * pt.log(sigma) if power else 0.0
            if row.lean:
                shift += row.lean / found[table.rows[table.learned[table.shape_places[i]]].name]
            found[name] = make(names[i], row.law, shift)
        else:
            found[name] = real(row.value)
    return found


def _dispersion(table: ParameterTable, values: Mapping[str, Array]) -> Array:
    """sigma^2, from the learned parameters by name. It takes a strength from absolute units to penalty units."""
    rows = [(name, row.in_sigma) for name, row in table.sampled.items() if row.in_sigma and name in values]
    return np.exp(2 * (table.fixed_log_sigma + sum(power * np.log(values[name]) for name, power in rows)))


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
