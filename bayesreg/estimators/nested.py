"""Parameters such as ``prior__l1``. Priors and families are immutable, so setting one makes a new object."""

import dataclasses
import inspect
from typing import Any

from bayesreg.core.registry import FAMILIES
from bayesreg.families.base import Family
from bayesreg.messages.labels import listing
from bayesreg.priors import AdaptiveLaplace, Gaussian, Prior


def _meant(argument: str, value: Any) -> Any:
    """The prior or family that a value stands for."""
    if argument == "family" and isinstance(value, str) and value in FAMILIES:
        return FAMILIES[value]()
    return {"prior": AdaptiveLaplace(), "intercept_prior": Gaussian()}.get(argument) if value is None else value


def parameters_of(argument: str, value: Any) -> dict[str, Any]:
    """Those within an estimator's ``argument``. A block's strength has the name that a fit gives it, as in site_l2."""
    value = _meant(argument, value)
    if isinstance(value, Family) and dataclasses.is_dataclass(value):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value) if each.repr}
    if not isinstance(value, Prior):
        return {}
    if value.is_composite:
        return {row.name: row.value for row in value.strengths} | value.given
    shared = {"center": value.center, "factor": value.factor, "units": value.units}
    return dict.fromkeys(inspect.signature(type(value)).parameters) | value.given | shared


def with_parameters(argument: str, value: Any, changes: dict[str, Any]) -> Any:
    """``value`` with some of them changed. site__l2 also spells site_l2, and rest__l1 or prior__l1 spells l1."""
    current = parameters_of(argument, value)
    changes = {
        name.removeprefix("rest__").removeprefix("prior__").replace("__", "_"): new for name, new in changes.items()
    }
    if unknown := [name for name in changes if name not in current]:
        raise ValueError(
            f"{argument}={value!r} has no parameter {listing(unknown)}; it has {listing(list(current), 12) or 'none'}. "
            f"To search over whole objects, list them under {argument!r}"
        )
    changes = {name: new for name, new in changes.items() if not _is_same(new, current[name])}
    if not changes:
        return value
    value = _meant(argument, value)
    if not isinstance(value, Prior):
        return dataclasses.replace(value, **changes)
    if value.is_composite:
        return value.replace(**changes)
    if changes.get("scale") is not None and "scale" not in value.given:
        # A scale states the strength in another way, and has other units by default.
        others = [name for name in ("l1", "l2", "expected_nonzero") if name in current]
        changes = dict.fromkeys(others) | {"units": None if value.units == "penalty" else value.units} | changes
    return value.replace(**changes)


def _is_same(new: Any, old: Any) -> bool:
    return new is old or (isinstance(new, str | float) and isinstance(old, str | float) and new == old)
