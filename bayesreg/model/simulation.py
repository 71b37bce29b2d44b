"""Draws from a model's prior, and the responses that they predict."""

from typing import Any

import numpy as np

from bayesreg import arguments, limits
from bayesreg.model.specification import Specification
from bayesreg.results.prediction import FlatDraws, simulate_responses


def prior_predictive(model: Specification, draws: int, seed: Any) -> Any:
    data = model._data.in_memory("sample_prior_predictive", "use prior.sample()")
    limits.require_room_for_responses(draws, *data.X.shape)

    from bayesreg.results.idata import container

    center, factor = model.prior._columns(model._data.encoding.count)
    if model.intercept and model.intercept_prior is None:
        raise ValueError(
            "a flat intercept cannot be drawn; give the Model intercept_prior=bayesreg.Gaussian(scale=...)"
        )
    if not factor.all():
        raise ValueError("a flat prior (factor 0 or strength 0) cannot be drawn; make them positive")
    rng, scales = np.random.default_rng(arguments.seed_sequence(seed)), model._scales
    z = scales.draw(rng, draws)
    u = np.array([scales.prior._draw(rng, factor, scales.theta(row)) for row in z])
    coef = center + u / model._problem.coordinates.sd
    intercept = np.zeros(draws) if model.intercept_prior is None else model.intercept_prior.sample(draws, seed=rng)
    y = simulate_responses(data, FlatDraws(coef, intercept, np.exp(z[:, 0])), rng)
    parameters = {"coef": coef} | ({"intercept": intercept} if model.intercept else {}) | scales.to_user(z)
    groups = {
        "prior": {name: values[None] for name, values in parameters.items()},
        "prior_predictive": {"y": y[None]},
        "observed_data": {"y": data.y},
    }
    return container(groups, model._data.encoding.names)
