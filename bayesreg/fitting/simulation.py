"""Draws from a model's prior, and the responses that they predict."""

from typing import Any

import numpy as np

from bayesreg.analysis.prediction import simulate_responses
from bayesreg.core.capabilities import PairingError
from bayesreg.fitting.specification import Specification
from bayesreg.guards import arguments, limits
from bayesreg.records.draws import FlatDraws
from bayesreg.storage.idata import container, observed_columns


def prior_predictive(spec: Specification, draws: int, seed: Any) -> Any:
    data = spec.data.in_memory("sample_prior_predictive", "use prior.sample()")
    if data.family.has_baseline:
        raise PairingError(
            f"sample_prior_predictive needs a prior for the baseline hazard, which family={data.family.name!r} leaves "
            "open; use prior.sample() for the coefficients"
        )
    if data.family.has_thresholds:
        raise PairingError(
            f"sample_prior_predictive cannot draw the {data.family.parameters[0].name}, whose prior is flat; use "
            "prior.sample() for the coefficients"
        )
    limits.require_room_for_responses(draws, *data.X.shape)
    problem = spec.problem
    if problem.prior_rows is not None:
        raise PairingError(
            "sample_prior_predictive cannot draw from a sparse precision; use the predictions of the fit that the "
            "prior comes from"
        )
    if spec.intercept and spec.intercept_prior is None:
        raise ValueError(
            "a flat intercept cannot be drawn; give the Model intercept_prior=bayesreg.Gaussian(scale=...)"
        )
    if problem.free > problem.coordinates.intercepts:
        raise ValueError("a flat prior (factor 0 or strength 0) cannot be drawn; make them positive")
    spec.prior.require_density()
    rng, table = np.random.default_rng(arguments.seed_sequence(seed)), spec.problem.parameters
    z = table.draw(rng, draws)
    shape, coordinates = (draws, *data.family.class_axis), spec.problem.coordinates
    u = np.zeros((draws, problem.size))
    for own, row in zip(u, z, strict=True):
        for block, density in zip(problem.blocks[1:], problem.densities(row)[1:], strict=True):
            own[block.span] = density.draw(rng, block.factor)
    coef = coordinates.to_user(u)[0]
    intercept = np.zeros(shape) if spec.intercept_prior is None else spec.intercept_prior.sample(shape, seed=rng)
    intercept -= intercept.mean(axis=1, keepdims=True) if data.family.class_axis else 0
    intercept -= 0 if spec.intercept_prior is None else coef @ coordinates.shift
    y = simulate_responses(data, FlatDraws.of(data, coef[None], intercept[None], table.to_user(z)), rng)
    parameters = {"coef": coef} | ({"intercept": intercept} if spec.intercept else {}) | table.to_user(z)
    groups = {
        "prior": {name: values[None] for name, values in parameters.items()},
        "prior_predictive": {"y": y[None]},
        "observed_data": observed_columns(data),
    }
    return container(groups, spec.training)
