"""Responses that come in two columns, and offsets that come in one for each class."""

from typing import Any

import numpy as np

from bayesreg.core.registry import FAMILIES
from bayesreg.families import Family
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.inputs.formulas import Formula
from bayesreg.inputs.frames import Frame, is_dask_frame, is_frame
from bayesreg.inputs.roles import Roles, as_arrays, at_prediction
from bayesreg.messages.front_end import option
from bayesreg.messages.labels import level_name, listing
from bayesreg.responses import ROLES


def response_roles(family: Family, y: Any, others: Roles) -> Roles:
    """y and those of the response's further columns that were given. A y of two columns is taken apart."""
    given, own = {role: values for role, values in others.items() if values is not None}, family.response.roles
    for role in others.keys() - ROLES.keys():
        raise TypeError(f"got an unexpected keyword argument {role!r}")
    for role in given.keys() - {each.name for each in own}:
        owners = [option("family", name) for name, each in FAMILIES.items() if ROLES[role] in each.response_type.roles]
        raise ValueError(
            f"{option(role)} applies to {' and '.join(owners) or 'another family'} only, not {family.name!r}; use that "
            "family, or leave it out"
        )
    pair = _two_columns(y) if own and not any(ROLES[role].is_needed for role in given) else None
    return ({"y": y} if pair is None else {"y": pair[0], own[0].name: pair[1]}) | given


def _two_columns(y: Any) -> list[Any] | None:
    if is_frame(y):
        return [y[name] for name in Frame(y).native.columns] if len(Frame(y).labels) == 2 else None
    if len(fields := getattr(getattr(y, "dtype", None), "names", None) or ()) == 2:
        return [y[name] for name in (fields[::-1] if y.dtype[0].kind == "b" else fields)]  # scikit-survival's order.
    y = np.asarray(y) if isinstance(y, list | tuple) else y
    return [y[:, 0], y[:, 1]] if not is_dask_frame(y) and getattr(y, "shape", ())[1:] == (2,) else None


def class_offsets(family: Family, X: Any, offset: Any, rows: int) -> Array:
    """(rows, classes). A frame's columns are matched to the classes by name."""
    names = [level_name(label) for label in family.classes]
    if is_frame(offset):
        own = {level_name(name): name for name in Frame(offset).native.columns}
        if absent := [name for name in names if name not in own]:
            raise ValueError(f"offset lacks a column for the class {listing(absent)}; name its columns by the classes")
        offset = np.column_stack([as_arrays(X, {"offset": offset[own[name]]})["offset"] for name in names])
    if not isinstance(offset, str) and np.shape(offset) in ((), (rows, len(names))):
        return np.zeros((rows, len(names))) + arguments.finite_array("offset", offset)
    raise ValueError(
        f"an offset that is the same for every class cancels from {option('family', family.name)}. Leave it out or, "
        f"in Python, give an array of shape ({rows}, {len(names)}), with a column for each of {listing(names)}"
    )


def new_offsets(family: Family, X: Any, offset: Any, rows: int) -> Array:
    return class_offsets(family, X, offset, rows) if family.class_axis else at_prediction(X, "offset", offset, rows)


def column_name(X: Any, values: Any) -> str | None:
    """A series keeps its name when it is negated, so its name counts only if X has the same values under it."""
    if isinstance(values, str):
        return values
    frame = X.frame if isinstance(X, Formula) else Frame(X) if is_frame(X) else None
    if frame is None or not isinstance(name := getattr(values, "name", None), str) or name not in frame.labels:
        return None
    return name if not frame.gaps(name).any() and np.array_equal(frame.values(name), np.asarray(values)) else None
