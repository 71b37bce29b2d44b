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
from bayesreg.sampling.samplers.choose import choose_for_medians, choose_sampler

DRAWS = 1000  # Kept from each chain, unless the user chooses.
_LEAST_LOG_SIGMA = -20
_WANDERING = 30  # A posterior sd of a further predictor, which is a logarithm.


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
    for_medians: bool = False  # Whether nothing else will be asked of the draws.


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
        _require_settled(spec, draws.coef)

    def is_enough(draws: Draws) -> bool:
        require_some_noise(draws)  # No length of chain mends an improper posterior.
        return not plan.goes_on or has_mixed(draws)

    options: dict[str, Any] = {"draws": plan.draws, "cores": plan.cores, "progress": plan.progress}
    options["is_enough"] = is_enough
    if plan.method == "nuts":
        from bayesreg.pymc.nuts import run_nuts

        name, draws = run_nuts(spec.target, chains=plan.chains, warmup=plan.warmup, seed=seed, **options)
    else:
        choose = choose_for_medians if plan.for_medians else choose_sampler
        sampler = spec.problem.heeding_ctrl_c(lambda: choose(spec.target))
        name, warmup = sampler.name, sampler.warmup if plan.warmup is None else plan.warmup
        draws = run_chains(sampler, spec.problem, seeds=seed.spawn(plan.chains), warmup=warmup, **options)
    require_some_noise(draws)
    if draws.interrupted and not plan.keep_partial:
        raise KeyboardInterrupt
    return name, *in_user_terms(spec, draws)


def in_user_terms(spec: Specification, draws: Draws) -> tuple[Draws, dict[str, Array]]:
    """And the learned parameters, with any thresholds among them."""
    intercept, thresholds = spec.data.family.split_level(draws.intercept)
    return draws._replace(intercept=intercept), thresholds | spec.problem.parameters.to_user(draws.z)


def require_noise(table: ParameterTable, z: Array) -> None:
    learned = next((name for name, row in table.sampled.items() if row.in_sigma), None)
    # A dispersion with no floor is a relative one, so it has the same least size whatever the units of y.
    if learned and (table.at_floor(z) or (np.isinf(table.floors).all() and table.log_sigma(z) < _LEAST_LOG_SIGMA)):
        raise DegeneratePosteriorError(
            f"the posterior is improper: the columns fit y exactly, in all or most rows, so {learned} "
            f"{'collapses to 0' if table.sampled[learned].in_sigma > 0 else 'grows without bound'}. "
            f"Give {option(learned)} a number, or drop the column that y was computed from"
        )


def _require_settled(spec: Specification, coef: Array) -> None:
    """As the chance of an extra zero falls to 0 the likelihood levels off, so under a flat prior chains may leave a
    mode for good."""
    encoding, family = spec.data.encoding, spec.data.family
    if encoding.owners is None:
        return
    problem, some = spec.problem, coef[:, :: max(coef.shape[1] // 50, 1)]
    u = problem.coordinates.to_internal(some, np.zeros(some.shape[:2]))
    columns, sizes = problem.coordinates.columns, np.sqrt(np.where(problem.variance > 0, problem.variance, 1))
    is_further = np.append(encoding.owners, 0)[columns] > 0
    for j in columns[is_further & (problem.factor == 0) & (u.std(axis=(0, 1)) * sizes > _WANDERING)][:1]:
        predictor = family.predictors[encoding.owners[j]]
        raise DegeneratePosteriorError(
            f"the posterior is improper: under a flat prior the rows do not identify "
            f"{option(predictor.name, predictor.formula)}, and {encoding.names[j]!r} runs off. Leave the prior out, or "
            "give that formula fewer terms, or leave it out"
        )


def medians(scales: dict[str, Array]) -> dict[str, float]:
    return {name: float(np.median(values)) for name, values in scales.items()}
