"""From a specification to draws in internal coordinates."""

from typing import Any, NamedTuple

import numpy as np

from bayesreg import arguments
from bayesreg.alerts import DegeneratePosteriorError
from bayesreg.arguments import Array
from bayesreg.front_end import option
from bayesreg.model.specification import Specification
from bayesreg.optimize.existence import require_proper
from bayesreg.sampling.choose import choose_sampler
from bayesreg.sampling.run import Draws, run_chains


class Plan(NamedTuple):
    """The arguments of ``Model.sample``."""

    draws: int
    chains: int
    warmup: int | None
    cores: int
    seed: Any
    progress: bool | None = None
    method: str = "auto"


def run_plan(model: Specification, plan: Plan) -> tuple[str, Draws, dict[str, Array]]:
    """The sampler's name, its draws, and the sampled scales in the user's units."""
    seed = arguments.seed_sequence(plan.seed)
    model.prior._require_density()
    if plan.method == "nuts":
        model._data.in_memory("method='nuts'", "use method='auto'")
    require_proper(model._problem)
    options: dict[str, Any] = {"draws": plan.draws, "cores": plan.cores, "progress": plan.progress}
    if plan.method == "nuts":
        from bayesreg.pymc.nuts import run_nuts

        name, draws = run_nuts(model._target, chains=plan.chains, warmup=plan.warmup, seed=seed, **options)
    else:
        sampler = choose_sampler(model._target)
        name, warmup = sampler.name, sampler.warmup if plan.warmup is None else plan.warmup
        draws = run_chains(sampler, model._problem, seeds=seed.spawn(plan.chains), warmup=warmup, **options)
    require_noise(model, float(np.median(draws.records[..., 0])))
    return name, draws, model._scales.to_user(draws.records)


def require_noise(model: Specification, log_sigma: float) -> None:
    if log_sigma < model._scales.floor + 1:
        raise DegeneratePosteriorError(
            "the posterior is improper: the columns fit y exactly, so sigma collapses to 0. "
            f"Give {option('sigma')} a number, or drop the column that y was computed from"
        )


def medians(scales: dict[str, Array]) -> dict[str, float]:
    return {name: float(np.median(values)) for name, values in scales.items()}
