"""The graphs of a PyMC model as Python functions, for those that run too few times to be worth compiling."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import pytensor
from pymc import pytensorf
from pymc.initial_point import make_initial_point_fn
from pymc.logprob.basic import transformed_conditional_logp
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors

from bayesreg.guards.arguments import Array
from bayesreg.pymc.symbolic import Tensor


def interpreted() -> Any:
    return pytensor.compile.mode.Mode("py", "fast_compile")


def function_of(variables: Sequence[Tensor], graphs: Sequence[Tensor]) -> Callable[..., list[Array]]:
    """The ``variables`` may be random variables, which their values then stand in for.

    A log density whose parameters are out of range comes out as minus infinity.
    """
    inputs = [each.type() for each in variables]
    outputs = clone_replace(list(graphs), dict(zip(variables, inputs, strict=True)))
    function = pytensorf.compile(inputs, outputs, mode=interpreted(), on_unused_input="ignore")

    def run(*values: Any) -> list[Array]:
        with np.errstate(all="ignore"):
            found = function(*(np.asarray(x, dtype=each.dtype) for x, each in zip(values, inputs, strict=True)))
        return [np.array(each) for each in found]

    return run


def evaluate(graphs: Sequence[Tensor], inputs: Mapping[Tensor, Array] | None = None) -> list[Array]:
    return function_of(list(inputs or {}), graphs)(*(inputs or {}).values())


def in_order(graphs: Iterable[Tensor], blockers: Collection[Tensor]) -> list[Tensor]:
    """All their variables as far back as the ``blockers``, each after its inputs."""
    stops = set(blockers)
    inputs: dict[Tensor, Any] = {
        x: x.owner.inputs if x.owner and x not in stops else [] for x in ancestors(list(graphs), blockers=stops)
    }
    return list(TopologicalSorter(inputs).static_order())


def _values(model: Any, stand_ins: Mapping[Tensor, Tensor]) -> dict[Tensor, Tensor]:
    """Each free variable's stand-in, and each observed variable's data."""
    return {rv: stand_ins.get(rv, model.rvs_to_values[rv]) for rv in model.basic_RVs}


def detached(model: Any, graphs: Sequence[Tensor], stand_ins: Mapping[Tensor, Tensor]) -> list[Tensor]:
    """As functions of the free variables' ``stand_ins``, with the data in place of the observed variables."""
    return clone_replace(list(graphs), _values(model, stand_ins))


def log_densities(model: Any, rvs: Sequence[Tensor], stand_ins: Mapping[Tensor, Tensor]) -> list[Tensor]:
    """Of each of these variables itself, with no Jacobian, as functions of the free variables' ``stand_ins``."""
    values = _values(model, stand_ins)
    return list(
        transformed_conditional_logp(rvs, rvs_to_values=values, rvs_to_transforms=dict.fromkeys(values), jacobian=False)
    )


def initial_values(model: Any, **arguments: Mapping[Tensor, Array]) -> dict[Tensor, Array]:
    """Where PyMC starts each free variable, but for those in the ``arguments``, of which a later one prevails."""

    def initial(given: Mapping[Tensor, Array]) -> dict[Tensor, Array]:
        with pytensor.config.change_flags(mode=interpreted()), np.errstate(all="ignore"):
            point = make_initial_point_fn(model=model, overrides=given, jitter_rvs=set(), return_transformed=False)(0)
        return {rv: given.get(rv, point[rv.name]) for rv in model.free_RVs}

    plain, given = initial({}), {}
    for argument, values in arguments.items():
        for rv, value in values.items():
            if value.shape not in ((), plain[rv].shape):
                raise ValueError(
                    f"{argument}[{rv.name!r}] has shape {value.shape}; give one number, or the variable's shape, "
                    f"{plain[rv].shape}"
                )
            given[rv] = np.broadcast_to(value, plain[rv].shape).astype(rv.dtype)
    return initial(given) if given else plain
