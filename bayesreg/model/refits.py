"""A model's posterior given only some of its rows, for cross-validating what is worked out from it."""

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled.threads import available_cores
from bayesreg.model.chains import Plan, run_plan
from bayesreg.model.specification import Specification
from bayesreg.results.prediction import FlatDraws

_CHAINS = 2


def refit(model: Specification, approximate: bool, rows: Array, draws: int, seed: int) -> FlatDraws:
    """About ``draws`` in all. Standardisation and default hyperpriors come from those rows too."""
    part = model._with(_data=model._data.in_memory("select").take(rows))
    plan = Plan(draws // _CHAINS, _CHAINS, None, available_cores(), seed, progress=False)
    if approximate:
        from bayesreg.model.approximation import approximate_posterior

        return approximate_posterior(part, plan)._flat
    _, found, scales = run_plan(part, plan)
    if found.interrupted:
        raise KeyboardInterrupt
    coef, intercept = part._problem.coordinates.to_user(found.u)
    sigma = scales.get("sigma", np.full(intercept.shape, part._fixed_sigma))
    return FlatDraws(coef.reshape(sigma.size, coef.shape[2]), intercept.ravel(), sigma.ravel())
