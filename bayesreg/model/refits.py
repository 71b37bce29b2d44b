"""A model's posterior given only some of its rows, for cross-validating what is worked out from it."""

from bayesreg.arguments import Array
from bayesreg.compiled.threads import available_cores
from bayesreg.model.chains import Plan, run_plan
from bayesreg.model.specification import Specification
from bayesreg.records.posterior import FlatDraws

_CHAINS = 2


def refit(spec: Specification, approximate: bool, rows: Array, draws: int, seed: int) -> FlatDraws:
    """About ``draws`` in all. Standardisation and default hyperpriors come from those rows too."""
    part = spec.replace(data=spec.data.in_memory("select").take(rows))
    plan = Plan(draws // _CHAINS, _CHAINS, None, available_cores(), seed, progress=False)
    if approximate:
        from bayesreg.model.approximation import approximate_posterior

        return approximate_posterior(part, plan).flat
    _, found, scales = run_plan(part, plan)
    if found.interrupted:
        raise KeyboardInterrupt
    coef, intercept = part.problem.coordinates.to_user(found.u)
    return FlatDraws.of(spec.data.family, coef, intercept, scales)
