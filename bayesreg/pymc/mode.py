"""The mode of a user's own PyMC model, by the solver and certificate of our own modes."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt

from bayesreg.alerts import ConvergenceWarning, warn
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.messages.labels import listing
from bayesreg.optimize.certificate import CONVERGED
from bayesreg.pymc.adaptive import median_strengths, require_draws
from bayesreg.pymc.bounds import Box
from bayesreg.pymc.gathered import Gathered
from bayesreg.pymc.graphs import evaluate, initial_values
from bayesreg.pymc.holding import by_variable, held_values, posterior_of, stated_values
from bayesreg.pymc.inspection import Inspection
from bayesreg.pymc.objective import Objective
from bayesreg.pymc.plain_model import plain_model
from bayesreg.pymc.search import Ending, Search
from bayesreg.pymc.starts import best_ending


class PymcSolution(NamedTuple):
    """``Point`` describes the fields that have no comment."""

    values: dict[str, Array]
    centers: dict[str, Array]  # Of the penalised variables, and of positive ones that have exact zeros.
    free: tuple[str, ...]
    held: tuple[str, ...]
    dims: dict[str, tuple[Any, ...]]
    coords: dict[str, tuple[Any, ...]]
    optimality: float
    converged: bool
    local: bool


def find_point(model: Any, given: Any, hold: Any, start: Any, starts: int | None) -> PymcSolution:
    starts = None if starts is None else arguments.whole_number("starts", starts, 1)
    inspection, posterior = Inspection(model := plain_model(model)), posterior_of(given)
    inspection.refuse_spikes()
    stated = stated_values(model, given, hold)
    require_draws(model, posterior, stated)
    derived = [each.name for each in model.deterministics + model.value_vars]
    started = by_variable("start", {} if start is None else start, model, derived)
    initial = initial_values(model, start=started, given=stated)
    with np.errstate(all="ignore"):
        held = held_values(inspection, stated, posterior, initial)
        inspection.refuse_other_kinks(held)
        if len(held) > len(stated):
            initial = initial_values(model, start=started, given=held)
        objective = _objective(model, initial, held, started, median_strengths(inspection, posterior, held))
        search = Search(objective, inspection.is_convex(held))
        u, optimality = objective.start, 0.0
        if u.size:
            rough = inspection.steps_in(held)
            ending = best_ending(search, 1 if starts is None and started else starts, bool(rough))
            _report_failure(ending, rough)
            u, optimality = ending.u, ending.optimality
    variables = model.free_RVs + model.deterministics
    graphs = objective.resolved(variables) + [objective.values[rv] - away for rv, away in objective.offsets.items()]
    found = evaluate(graphs, {objective.u: u})
    values = dict(zip((each.name for each in variables), found, strict=False))
    values |= _inside_bounds(objective, u, values)
    centers = dict(zip((rv.name for rv in objective.offsets), found[len(variables) :], strict=True))
    centers |= {rv.name: 0 * values[rv.name] for rv in objective.bounds if not values[rv.name].all()}
    return PymcSolution(
        values,
        centers,
        tuple(rv.name for rv in model.free_RVs),
        tuple(rv.name for rv in held),
        {name: tuple(dims) for name, dims in model.named_vars_to_dims.items() if name in values},
        {dim: labels for dim, labels in model.coords.items() if labels is not None},
        float(optimality),
        bool(optimality <= CONVERGED),
        not search.is_convex,
    )


def _objective(model: Any, initial: dict[Any, Array], held: Any, started: Any, lassos: Any) -> Objective:
    """With plain bounds in place of each transform that would keep a variable from its mode."""
    make = partial(Objective, model, held=held, started=started, lassos=lassos)
    # A start may lie on such a bound, as an earlier point does, and no transform can take that.
    unstarted = initial_values(model, given=held) if started else initial
    bounds = (transformed := make(unstarted, bounds={})).reachable_bounds()
    for rv, (lower, upper) in bounds.items():
        if ((initial[rv] < lower) | (initial[rv] > upper)).any():
            raise ValueError(f"the density is zero where {rv.name!r} starts, outside its bounds; give another start=")
    return make(initial, bounds=bounds) if bounds or started else transformed


def _report_failure(ending: Ending, rough: list[str]) -> None:
    """``rough`` has the variables that pass through an operation that is not smooth."""
    if names := ending.running_off:
        raise ValueError(
            f"there is no mode: {listing(names)} runs off to a boundary or to infinity, or the data cannot "
            f"settle it. Give it a prior that falls to zero there, or hold it, with given={{{names[0]!r}: ...}}"
        )
    if ending.saddle:
        raise ValueError(
            f"the search ended at a saddle in {listing(ending.saddle)}, and could not leave it; give another start=, "
            "or more starts="
        )
    if not ending.is_mode and rough:
        raise ValueError(
            f"the search stopped short of a mode, probably at a kink that find_map cannot treat: {listing(rough)} "
            "passes through abs, maximum, clip or switch. Use a smooth function there, such as softplus"
        )
    if not ending.is_mode:
        warn(
            f"find_map did not converge: it stopped with an optimality violation of {ending.optimality:.1e}, above the "
            f"{CONVERGED:.0e} that certifies a mode. Give a better start=, or stronger priors.",
            ConvergenceWarning,
        )


def _inside_bounds(objective: Objective, u: Array, values: dict[str, Array]) -> dict[str, Array]:
    """A mode may lie on a bound, where no sampler can start. PyMC prefers these transformed values, just inside."""
    found, model = {}, objective.model
    for rv in model.free_RVs:
        if isinstance(transform := model.rvs_to_transforms.get(rv), Box):
            values[rv.name] = transform.snapped(values[rv.name])
        if isinstance(transform, Box | Gathered) or rv in objective.bounds:
            inputs = objective.resolved(list(rv.owner.inputs))
            (value,) = evaluate([transform.forward(pt.constant(values[rv.name]), *inputs)], {objective.u: u})
            if not np.isfinite(value).all():
                found[model.rvs_to_values[rv].name] = np.nan_to_num(value, nan=-10, posinf=10, neginf=-10)
    return found
