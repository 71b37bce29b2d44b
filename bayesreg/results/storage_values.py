"""Priors and class labels as JSON data. A file names a kind, and only these tables turn a kind into a class."""

import datetime
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from bayesreg import priors
from bayesreg.priors import Hyperprior, Prior
from bayesreg.priors.hyperpriors import Powered

# Kinds and argument names are part of the format: add to them, and never change one.
_PRIORS: dict[str, tuple[type, tuple[str, ...]]] = {
    "Laplace": (priors.Laplace, ("l1", "scale")),
    "Gaussian": (priors.Gaussian, ("l2", "scale")),
    "ElasticNet": (priors.ElasticNet, ("l1", "l2")),
    "Bridge": (priors.Bridge, ("strength", "power")),
    "MaxNorm": (priors.MaxNorm, ("strength",)),
    "SpikeSlab": (priors.SpikeSlab, ("l0", "l2", "inclusion", "scale")),
    "Horseshoe": (priors.Horseshoe, ("expected_nonzero", "slab_scale", "scale")),
}
_HYPERPRIORS: dict[str, tuple[type, tuple[str, ...]]] = {
    "LogNormal": (priors.LogNormal, ("mu", "sd")),
    "Gamma": (priors.Gamma, ("shape", "rate", "power")),
    "HalfStudentT": (priors.HalfStudentT, ("df", "scale")),
    "Powered": (Powered, ("base", "exponent")),
}
# A subclass comes before its base: bool before int, datetime before date.
_LABELS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "text": (str, str.__str__, str),
    "boolean": (bool, bool, bool),
    "integer": (int, int, int),
    "real": (float, float.__repr__, float),
    "decimal": (Decimal, str, Decimal),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
}


def write_number(value: Any) -> float | str:
    """JSON has no NaN or infinity, so they are the text that ``float`` reads."""
    if isinstance(value, int | np.integer):
        return int(value)
    return float(value) if math.isfinite(value) else str(float(value))


def _kind(value: Any, table: Mapping[str, tuple[type, tuple[str, ...]]]) -> str:
    for kind, (cls, _) in table.items():
        if type(value) is cls:
            return kind
    raise TypeError(f"cannot save a fit that uses {type(value).__name__}; a file holds only {', '.join(table)}")


def _write_argument(value: Any) -> Any:
    if not isinstance(value, Hyperprior):
        return write_number(value)
    kind = _kind(value, _HYPERPRIORS)
    return {"kind": kind} | {name: _write_argument(getattr(value, name)) for name in _HYPERPRIORS[kind][1]}


def _read_argument(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return float(stored) if isinstance(stored, str) else stored
    cls, names = _HYPERPRIORS[stored["kind"]]
    return cls(**{name: _read_argument(stored[name]) for name in names})


def write_prior(prior: Prior) -> dict[str, Any]:
    kind = _kind(prior, _PRIORS)
    return {
        "kind": kind,
        **{name: _write_argument(prior._given[name]) for name in _PRIORS[kind][1] if name in prior._given},
        "center": np.asarray(prior.center).tolist(),
        "factor": np.asarray(prior.factor).tolist(),
        "units": prior.units,
        "ignores_standardize": prior._ignores_standardize,
    }


def read_prior(stored: Mapping[str, Any]) -> Prior:
    cls, names = _PRIORS[stored["kind"]]
    given = {name: _read_argument(stored[name]) for name in names if name in stored}
    prior = cls(**given, center=stored["center"], factor=stored["factor"], units=stored["units"])
    return prior._in_own_units() if stored["ignores_standardize"] else prior


def write_label(label: Any) -> dict[str, Any]:
    label = label.item() if isinstance(label, np.generic) else label
    for kind, (cls, write, _) in _LABELS.items():
        if isinstance(label, cls):
            return {"kind": kind, "value": write(label)}
    raise TypeError(f"cannot save the class label {label!r}; fit with text, numbers or dates as labels")


def read_label(stored: Mapping[str, Any]) -> Any:
    return _LABELS[stored["kind"]][2](stored["value"])
