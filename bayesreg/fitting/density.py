"""A model's log posterior density at one point."""

import math
from typing import Any

import numpy as np

from bayesreg.fitting.specification import Specification
from bayesreg.guards import arguments


def log_density(spec: Specification, coef: Any, intercept: Any, scales: dict[str, float]) -> float:
    coef, problem = spec.data.encoding.in_order("coef", coef), spec.problem
    predictors, count = spec.data.family.class_axis, spec.data.encoding.count
    if coef.shape != (*predictors, count):
        classes = "".join(f", in a row for each of {each} classes" for each in predictors)
        raise ValueError(f"coef has shape {coef.shape}; give one value for each of {count} columns{classes}")
    if intercept is None and spec.intercept:
        raise ValueError("the model has an intercept; give its value as intercept=")
    if np.any(intercept) and not spec.intercept:
        raise ValueError(f"intercept={intercept} was given, but the model has none; leave it out")
    table, family = problem.parameters, problem.family
    thresholds = None
    if family.has_thresholds:
        row = spec.data.family.parameters[0]
        if (thresholds := row.among(scales)) is None or np.shape(thresholds) != (row.size,):
            raise ValueError(f"give the model's {row.size} {row.name} as {row.name}=")
        scales = {name: value for name, value in scales.items() if name not in (row.name, *row.element_names)}
        if (np.diff(thresholds := arguments.finite_array(row.name, thresholds)) <= 0).any():
            return -math.inf
    if "sigma" not in table.sampled and scales.get("sigma") == family.fixed_sigma:
        del scales["sigma"]
    for row in (row for row in table.tied if row.name in scales):
        values = arguments.finite_array(row.name, scales.pop(row.name)).ravel()
        scales.update(zip(row.element_names, values, strict=False))
    if scales.keys() != table.sampled.keys():
        raise ValueError(f"logp takes exactly the sampled scales {list(table.sampled)}, got {list(scales)}")
    if any(arguments.number(name, value) <= 0 and not table.sampled[name].signed for name, value in scales.items()):
        return -math.inf
    with np.errstate(all="ignore"):
        if not np.isfinite(table.from_user(scales)).all():
            return -math.inf
    if not predictors or intercept is None:
        intercept = arguments.number("intercept", intercept or 0)
    elif (intercept := arguments.finite_array("intercept", intercept)).shape != predictors:
        raise ValueError(f"intercept has shape {intercept.shape}; give one for each of {predictors[0]} classes")
    else:  # Only their differences are parameters.
        intercept += getattr(spec.intercept_prior, "center", 0) - intercept.mean()
    u = problem.coordinates.to_internal(coef, intercept if thresholds is None else thresholds)
    if problem.lower.size and ((u < problem.lower) | (u > problem.upper)).any():
        return -math.inf
    total = problem.likelihood.log_likelihood(u, family.values(scales)) + sum(table.log_priors(scales).values())
    jacobians = problem.coordinates.log_jacobians
    for block, density in zip(problem.blocks[1:], problem.densities(table.from_user(scales))[1:], strict=True):
        if block.factor.size:
            block.prior.require_density()
            total -= density.penalty(u[block.span], block.factor) + density.log_normaliser(block.factor)
            total += jacobians[block.span].sum()
    if spec.intercept_prior is not None:
        total += spec.intercept_prior.logpdf(intercept + coef @ problem.coordinates.shift)
    return float(total)
