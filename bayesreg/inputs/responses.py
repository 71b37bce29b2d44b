"""Responses that come in two columns, and offsets that come in one for each class."""

import re
from typing import Any

import numpy as np

from bayesreg import arguments
from bayesreg.arguments import Array
from bayesreg.core.registry import FAMILIES
from bayesreg.families import Family
from bayesreg.front_end import option
from bayesreg.inputs.frames import Frame, is_dask_frame, is_frame
from bayesreg.inputs.roles import Roles, as_arrays, at_prediction
from bayesreg.labels import level_name, listing

_NAME = r"\s*(`[^`]+`|[\w.]+)\s*"
_PAIR = re.compile(rf"\s*(Surv|cbind)\({_NAME},{_NAME}(?:-{_NAME})?\)\s*(?=~)")


def response_roles(family: Family, y: Any, companions: Roles) -> Roles:
    """y and whichever of status, trials and failures go with it. Two columns are taken apart."""
    given = {role: values for role, values in companions.items() if values is not None}
    for role in given.keys() - set(family.companions):
        owner = next(name for name, each in FAMILIES.items() if role in each.companions)
        raise ValueError(
            f"{option(role)} applies to {option('family', owner)} only, not {family.name!r}; use that family, or leave "
            "it out"
        )
    pair = _two_columns(y) if family.companions and not given else None
    return {"y": y} | given if pair is None else {"y": pair[0], family.companions[0]: pair[1]}


def _two_columns(y: Any) -> list[Any] | None:
    if is_frame(y):
        return [y[name] for name in Frame(y).native.columns] if len(Frame(y).labels) == 2 else None
    if len(fields := getattr(getattr(y, "dtype", None), "names", None) or ()) == 2:
        return [y[name] for name in (fields[::-1] if y.dtype[0].kind == "b" else fields)]  # scikit-survival's order.
    y = np.asarray(y) if isinstance(y, list | tuple) else y
    return [y[:, 0], y[:, 1]] if not is_dask_frame(y) and getattr(y, "shape", ())[1:] == (2,) else None


def split_left_side(formula: Any) -> tuple[Any, Roles]:
    """R's Surv(time, status), cbind(successes, failures) and cbind(successes, trials - successes) as one name."""
    if not isinstance(formula, str) or not (pair := _PAIR.match(formula)) or pair[4] not in (None, pair[2]):
        return formula, {}
    role = "status" if pair[1] == "Surv" else "trials" if pair[4] else "failures"
    return f"{pair[2]} {formula[pair.end() :]}", {role: pair[3].strip("`")}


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
    return class_offsets(family, X, offset, rows) if family.predictors else at_prediction(X, "offset", offset, rows)
