"""Which of a PyMC model's variables ``find_map`` holds, and at what."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesreg import arguments
from bayesreg.arguments import Array
from bayesreg.labels import listing
from bayesreg.pymc.forms import marks
from bayesreg.pymc.inspection import Inspection
from bayesreg.pymc.symbolic import Tensor


def posterior_of(idata: Any) -> Any:
    """The draws of ArviZ data, or of one of our posteriors; None for anything else."""
    return getattr(getattr(idata, "idata", idata), "posterior", None)


def by_variable(argument: str, values: Any, model: Any, ignoring: Any = ()) -> dict[Tensor, Array]:
    if not isinstance(values, Mapping):
        raise TypeError(f"{argument} must be a dict of values by name, got {type(values).__name__}")
    free = {rv.name: rv for rv in model.free_RVs}
    named: dict[Any, Any] = {getattr(key, "name", key): x for key, x in values.items()}
    if unknown := [name for name in named if name not in free and name not in ignoring]:
        raise ValueError(
            f"{argument} names {listing(unknown)}, which is no free variable; they are {listing([*free], 12)}"
        )
    found = {}
    for name, value in named.items():
        if name in free:
            value = _in_model_order(f"{argument}[{name!r}]", value, name, model)
            found[free[name]] = arguments.finite_array(f"{argument}[{name!r}]", value)
    return found


def _in_model_order(argument: str, value: Any, name: str, model: Any) -> Any:
    """A labelled array or series is matched to the model's coords."""
    dims = model.named_vars_to_dims.get(name, ())
    if hasattr(value, "index") and hasattr(value, "to_xarray") and len(dims) == 1 and np.ndim(value) == 1:
        value = value.rename_axis(dims[0]).to_xarray() if model.coords.get(dims[0]) else value
    if not hasattr(value, "sel") or set(value.dims) != set(dims):
        return value
    labels = {dim: list(model.coords[dim]) for dim in dims if model.coords.get(dim) and dim in value.coords}
    try:
        return value.sel(labels).transpose(*dims)
    except KeyError:
        raise ValueError(f"{argument} lacks some of the model's labels along {listing(list(labels))}") from None


def held_values(inspection: Inspection, given: Any) -> dict[Tensor, Array]:
    model, draws = inspection.model, posterior_of(given)
    held = {} if given is None or draws is not None else by_variable("given", given, model)

    def hold(rv: Tensor) -> bool:
        if rv not in held and draws is not None and rv.name in draws:
            median = draws[rv.name].median(("chain", "draw"))
            held.update(by_variable("given", {rv.name: np.floor(median) if _is_discrete(rv) else median}, model))
            for parent in inspection.parents(rv.owner.inputs):
                hold(parent)
        return rv in held

    for rv in model.free_RVs:
        if marks(rv).get("hyperprior"):
            hold(rv)
        elif _is_discrete(rv) and rv not in held:
            raise ValueError(
                f"{rv.name!r} is discrete, so it has no gradient to follow. Hold it, as in given={{{rv.name!r}: ...}}, "
                "or sum it out of the model"
            )
    for rv in reversed(model.free_RVs):
        if rv not in held and (loose := [each.name for each in inspection.scale_setters(rv) if not hold(each)]):
            example = ", ".join(f"{name!r}: 1.0" for name in loose)
            lacking = "The draws in given lack it. " * (draws is not None)
            raise ValueError(
                f"{listing(loose)} {'sets' if len(loose) == 1 else 'set'} the scale of {rv.name!r}, and cannot be "
                f"maximised: the density grows without bound as a scale and its variable shrink together. {lacking}"
                f"Hold it at a value, with given={{{example}}}, or at its posterior median, with given=idata"
            )
    return held


def _is_discrete(rv: Tensor) -> bool:
    return not rv.dtype.startswith("float")
