"""From a specification to draws."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bayesreg.alerts import DegeneratePosteriorError
from bayesreg.core.parameters import ParameterTable
from bayesreg.fitting.specification import Specification
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.messages.front_end import option
from bayesreg.optimize.existence import require_proper
from bayesreg.sampling.run import Draws, run_chains
from bayesreg.sampling.samplers.choose import choose_sampler

DRAWS = 1000  # Kept from each chain, unless the user chooses.
_LEAST_LOG_SIGMA = -20


class Plan(NamedTuple):
    """The arguments of ``Model.sample``."""

    draws: int
    chains: int
    warmup: int | None
    cores: int
    seed: Any
    progress: bool | None = None
    method: str = "auto"
    keep_partial: bool = False  # Whether Ctrl-C gives the draws so far, or is raised again.
    goes_on: bool = False  # Whether chains that have not mixed run for longer.


def run_plan(
    spec: Specification, plan: Plan, has_mixed: Callable[[Draws], bool] = lambda draws: True
) -> tuple[str, Draws, dict[str, Array]]:
    """The sampler's name, its draws, and the learned parameters in the user's units."""
    seed = arguments.seed_sequence(plan.seed)
    spec.prior.require_density()
    if plan.method == "nuts":
        spec.data.in_memory("method='nuts'", "use method='auto'")
    if not spec.problem.size:
        raise ValueError("the model has no column and no intercept, so there is nothing to sample; use map()")
    spec.problem.heeding_ctrl_c(lambda: require_proper(spec.problem))

    def require_some_noise(draws: Draws) -> None:
        require_noise(spec.problem.parameters, np.median(draws.z, axis=(0, 1)) if draws.z.size else np.zeros(0))

    def is_enough(draws: Draws) -> bool:
        require_some_noise(draws)  # No length of chain mends an improper posterior.
        return not plan.goes_on or has_mixed(draws)

    options: dict[str, Any] = {"draws": plan.draws, "cores": plan.cores, "progress": plan.progress}
    options["is_enough"] = is_enough
    if plan.method == "nuts":
        from bayesreg.pymc.nuts import run_nuts

        name, draws = run_nuts(spec.target, chains=plan.chains, warmup=plan.warmup, seed=seed, **options)
    else:
        sampler = spec.problem.heeding_ctrl_c(lambda: choose_sampler(spec.target))
        name, warmup = sampler.name, sampler.warmup if plan.warmup is None else plan.warmup
        draws = run_chains(sampler, spec.problem, seeds=seed.spawn(plan.chains), warmup=warmup, **options)
    require_some_noise(draws)
    if draws.interrupted and not plan.keep_partial:
        raise KeyboardInterrupt
    return name, draws, spec.problem.parameters.to_user(draws.z)


def require_noise(table: ParameterTable, z: Array) -> None:
    learned = next((name for name, row in table.sampled.items() if row.in_sigma), None)
    # A dispersion with no floor is a relative one, so it has the same least size whatever the units of y.
    if learned and (table.at_floor(z) or (np.isinf(table.floors).all() and table.log_sigma(z) < _LEAST_LOG_SIGMA)):
        raise DegeneratePosteriorError(
            f"the posterior is improper: the columns fit y exactly, in all or most rows, so {learned} "
            f"{'collapses to 0' if table.sampled[learned].in_sigma > 0 else 'grows without bound'}. "
            f"Give {option(learned)} a number, or drop the column that y was computed from"
        )


def medians(scales: dict[str, Array]) -> dict[str, float]:
    return {name: float(np.median(values)) for name, values in scales.items()}
