"""A model's log posterior density at one point."""

import math
from typing import Any

import numpy as np

from bayesreg import arguments
from bayesreg.model.specification import Specification


def log_density(spec: Specification, coef: Any, intercept: float | None, scales: dict[str, float]) -> float:
    coef, problem = spec.data.encoding.in_order("coef", coef), spec.problem
    if coef.shape != (spec.data.encoding.count,):
        raise ValueError(f"coef has shape {coef.shape}; give one value for each of {spec.data.encoding.count} columns")
    if intercept is None and spec.intercept:
        raise ValueError("the model has an intercept; give its value as intercept=")
    if intercept and not spec.intercept:
        raise ValueError(f"intercept={intercept} was given, but the model has none; leave it out")
    table, family = problem.parameters, problem.family
    if "sigma" not in table.sampled and scales.get("sigma") == family.fixed_sigma:
        del scales["sigma"]
    if scales.keys() != table.sampled.keys():
        raise ValueError(f"logp takes exactly the sampled scales {list(table.sampled)}, got {list(scales)}")
    if any(arguments.number(name, value) <= 0 and not table.sampled[name].signed for name, value in scales.items()):
        return -math.inf
    u = problem.coordinates.to_internal(coef, arguments.number("intercept", intercept or 0))
    total = problem.likelihood.log_likelihood(u, family.values(scales)) + sum(table.log_priors(scales).values())
    sd = np.append(np.ones(int(spec.intercept)), problem.coordinates.sd[problem.coordinates.order])
    for block, density in zip(problem.blocks[1:], problem.densities(table.from_user(scales))[1:], strict=True):
        if block.factor.size:
            block.prior.require_density()
            total -= density.penalty(u[block.span], block.factor) + density.log_normaliser(block.factor)
            total += np.log(sd[block.span]).sum()  # The Jacobian of u = (coef - center) * sd.
    return float(total if spec.intercept_prior is None else total + spec.intercept_prior.logpdf(intercept))
