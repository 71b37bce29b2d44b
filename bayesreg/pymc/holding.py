"""Which of a PyMC model's variables ``find_map`` holds, and at what."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.messages.labels import listing
from bayesreg.pymc.forms import marks
from bayesreg.pymc.inspection import Inspection
from bayesreg.pymc.scales import Scales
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
            value = in_model_order(f"{argument}[{name!r}]", value, name, model)
            found[free[name]] = arguments.finite_array(f"{argument}[{name!r}]", value)
    return found


def in_model_order(argument: str, value: Any, name: str, model: Any) -> Any:
    """A labelled array or series is matched to the model's coords."""
    dims = model.named_vars_to_dims.get(name, ())
    if hasattr(value, "index") and hasattr(value, "to_xarray") and len(dims) == 1 and np.ndim(value) == 1:
        value = value.rename_axis(dims[0]).to_xarray() if model.coords.get(dims[0]) else value
    if not hasattr(value, "sel") or set(value.dims) - {"chain", "draw"} != set(dims):
        return value
    labels = {dim: list(model.coords[dim]) for dim in dims if model.coords.get(dim) and dim in value.coords}
    try:
        return value.sel(labels).transpose(..., *dims)
    except KeyError:
        raise ValueError(f"{argument} lacks some of the model's labels along {listing(list(labels))}") from None


def stated_values(model: Any, given: Any, hold: Any) -> dict[Tensor, Array]:
    """Of the variables that the user holds by name."""
    draws = posterior_of(given)
    held = {} if given is None or draws is not None else by_variable("given", given, model)
    if isinstance(hold, Mapping):
        return held | by_variable("hold", hold, model)
    if not (hold is None or isinstance(hold, str | list | tuple | set) or hold in model.free_RVs):
        raise TypeError(f"hold must be a variable's name, a list of names or a dict of values, got {hold!r}")
    names = [] if hold is None else hold if isinstance(hold, list | tuple | set) else [hold]
    for rv in by_variable("hold", dict.fromkeys(names, 0.0), model):
        if rv not in held and (draws is None or rv.name not in draws):
            raise ValueError(
                f"hold names {rv.name!r}, but given has no draws of it to take a median from. Give given=idata, or a "
                f"value, as in hold={{{rv.name!r}: 1.0}}"
            )
        held[rv] = held[rv] if rv in held else _median(rv, draws, model)
    return held


def _median(rv: Tensor, draws: Any, model: Any) -> Array:
    median = draws[rv.name].median(("chain", "draw"))
    value = by_variable("given", {rv.name: np.floor(median) if _is_discrete(rv) else median}, model)[rv]
    transform = model.rvs_to_transforms.get(rv)
    # The medians of the elements need not keep a constraint on their sum.
    if getattr(transform, "name", "") == "simplex":
        return value / value.sum(axis=-1, keepdims=True)
    for axis in getattr(transform, "zerosum_axes", ()):
        value = value - value.mean(axis=axis, keepdims=True)
    return value


def held_values(
    inspection: Inspection, stated: Mapping[Tensor, Array], draws: Any, initial: Mapping[Tensor, Array]
) -> dict[Tensor, Array]:
    """The ``stated`` ones, and the posterior median of every other variable that sets a scale."""
    model, held = inspection.model, dict(stated)

    def hold(rv: Tensor) -> bool:
        if rv not in held and draws is not None and rv.name in draws:
            held[rv] = _median(rv, draws, model)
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
    scales, loose, scaled = Scales(inspection, initial, held), dict[Tensor, None](), list[str]()
    for rv in reversed(model.free_RVs):
        if rv not in held and rv not in loose and (own := [each for each in scales.setters(rv) if not hold(each)]):
            loose, scaled = loose | dict.fromkeys(own), [rv.name, *scaled]
    if names := [rv.name for rv in model.free_RVs if rv in loose]:
        example = ", ".join(f"{name!r}: 1.0" for name in names)
        lacking = "The draws in given lack it. " if draws is not None else ""
        raise ValueError(
            f"{listing(names)} {'sets' if len(names) == 1 else 'set'} the scale of {listing(scaled)}, and cannot be "
            "maximised: the joint density favours a scale that shrinks or grows with its variable, whatever the data. "
            f"{lacking}Hold it at a value, with given={{{example}}}, or at its posterior median, with given=idata"
        )
    return held


def _is_discrete(rv: Tensor) -> bool:
    return not rv.dtype.startswith("float")
