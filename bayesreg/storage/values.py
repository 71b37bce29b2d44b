"""Families, priors, labels and findings as JSON data. Only the registry and these tables turn names into classes."""

import datetime
import inspect
import math
from collections.abc import Callable, Collection, Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from bayesreg import priors
from bayesreg.analysis.checks.criterion import Context
from bayesreg.analysis.checks.wording import CRITERIA, meaning, told
from bayesreg.core.hyperpriors import Powered
from bayesreg.core.registry import FAMILIES, PRIORS
from bayesreg.families import Family
from bayesreg.families.modifiers import modified
from bayesreg.inputs.encoding import Encoding
from bayesreg.priors import Hyperprior, Prior
from bayesreg.priors.carried import CarriedNormal
from bayesreg.priors.correlated import EffectLayout
from bayesreg.priors.provenance import Level, Scaling
from bayesreg.records.findings import Finding, Findings

# Kinds and argument names are part of the format: add to them, and never change one.
_HYPERPRIORS: dict[str, tuple[type, tuple[str, ...]]] = {
    "LogNormal": (priors.LogNormal, ("mu", "sd")),
    "Gamma": (priors.Gamma, ("shape", "rate", "power")),
    "HalfStudentT": (priors.HalfStudentT, ("df", "scale")),
    "Powered": (Powered, ("base", "exponent")),
}
# The command line, and so the registry, lacks these.
_STRUCTURED = priors.Blocks, priors.Correlated, priors.Differences, priors.Flat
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
_NUMBERS = ("figure", "expected", "p_value", "harm")  # Of a finding.


def write_number(value: Any) -> float | str:
    """JSON has no NaN or infinity, so they are the text that ``float`` reads."""
    if isinstance(value, int | np.integer):
        return int(value)
    return float(value) if math.isfinite(value) else str(float(value))


def _require_known(value: Any, classes: Collection[type]) -> None:
    if type(value) not in classes:
        names = ", ".join(cls.__name__ for cls in classes)
        raise TypeError(f"cannot save a fit that uses {type(value).__name__}; a file holds only {names}")


def _write_argument(value: Any) -> Any:
    if isinstance(value, Prior):
        return {"kind": "prior", "prior": write_prior(value)}
    if isinstance(value, CarriedNormal):
        return {"kind": "sparse precision", "arrays": {name: x.tolist() for name, x in value.to_arrays().items()}}
    if isinstance(value, dict):
        return {
            "kind": "by name",
            "values": {name: x if isinstance(x, str) else write_number(x) for name, x in value.items()},
        }
    if isinstance(value, np.ndarray):  # Bounds may be infinite, and labels text.
        values = value.astype(str) if value.dtype.kind == "f" and not np.isfinite(value).all() else value
        return {"kind": "array", "real": value.dtype.kind == "f", "values": values.tolist()}
    if not isinstance(value, Hyperprior):
        return write_number(value)
    kinds = {cls: kind for kind, (cls, _) in _HYPERPRIORS.items()}
    _require_known(value, kinds)
    kind = kinds[type(value)]
    return {"kind": kind} | {name: _write_argument(getattr(value, name)) for name in _HYPERPRIORS[kind][1]}


def _read_argument(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return float(stored) if isinstance(stored, str) else stored
    match stored["kind"]:
        case "prior":
            return read_prior(stored["prior"])
        case "sparse precision":
            return CarriedNormal.from_arrays({name: np.array(x, dtype=float) for name, x in stored["arrays"].items()})
        case "by name":
            return dict(stored["values"])
        case "array":
            return np.array(stored["values"], dtype=float if stored["real"] else None)
    cls, names = _HYPERPRIORS[stored["kind"]]
    return cls(**{name: _read_argument(stored[name]) for name in names})


def write_prior(prior: Prior) -> dict[str, Any]:
    _require_known(prior, [*PRIORS.values(), *_STRUCTURED])
    stored: dict[str, Any] = {"kind": type(prior).__name__}
    if isinstance(prior, priors.Blocks):
        columns = prior.columns and [own.tolist() for own in prior.columns]
        keys, each = list(map(_write_key, prior.priors)), [*prior.priors.values(), prior.rest]
        return stored | {"keys": keys, "priors": list(map(write_prior, each)), "columns": columns}
    stored |= {name: _write_argument(value) for name, value in prior.given.items()}
    stored |= {"center": np.asarray(prior.center).tolist(), "factor": np.asarray(prior.factor).tolist()}
    if prior.layout is not None:
        stored["layout"] = prior.layout._asdict()
    if prior.numbers is not None:
        stored["group_numbers"] = prior.numbers.tolist()
    if (level := prior.provenance.level) is not None:
        stored["level"] = {"mean": level.mean, "sd": level.sd, "slopes": level.slopes.tolist()}
    if (scaling := prior.provenance.scaling) is not None:
        stored |= {"scaling": scaling.value, "is_default": prior.provenance.is_default}
    return stored | {"units": prior.units, "ignores_standardize": prior.provenance.own_units}


def read_prior(stored: Mapping[str, Any]) -> Prior:
    cls = {each.__name__: each for each in (*PRIORS.values(), *_STRUCTURED)}[stored["kind"]]
    if cls is priors.Blocks:
        *each, rest = map(read_prior, stored["priors"])
        blocks = priors.Blocks(dict(zip(map(_read_key, stored["keys"]), each, strict=True)), rest)
        columns = [np.array(own, dtype=int) for own in stored["columns"]]
        if len(columns) != len(each) + 1 or (np.sort(every := np.concatenate(columns)) != np.arange(every.size)).any():
            raise ValueError("its blocks do not share the columns out")
        return blocks.at_columns(columns)
    own = inspect.signature(cls).parameters.keys() & stored.keys()
    common = own & {"center", "factor", "units"}
    prior: Any = cls(**{name: stored[name] if name in common else _read_argument(stored[name]) for name in own})
    prior = prior.with_numbers(stored["group_numbers"]) if "group_numbers" in stored else prior
    prior = prior.with_layout(EffectLayout.read(stored["layout"])) if "layout" in stored else prior
    if level := stored.get("level"):
        level = Level(mean=float(level["mean"]), sd=float(level["sd"]), slopes=np.array(level["slopes"], dtype=float))
    if "scaling" in stored:
        prior = prior.marked(scaling=Scaling(stored["scaling"]), is_default=bool(stored["is_default"]))
    return prior.marked(own_units=bool(stored["ignores_standardize"]), level=level)


def _write_key(key: Any) -> Any:
    if isinstance(key, range):
        return {"range": [key.start, key.stop, key.step]}
    return list(map(_write_key, key)) if isinstance(key, tuple) else key if isinstance(key, str) else int(key)


def _read_key(stored: Any) -> Any:
    return (
        range(*stored["range"]) if isinstance(stored, dict) else tuple(stored) if isinstance(stored, list) else stored
    )


def write_family(family: Family) -> dict[str, Any]:
    """Its name, the parameters that are fixed, any options that are text, and its modifiers."""
    _require_known(family.plain, FAMILIES.values())
    options = {name: value for name, value in vars(family.plain).items() if isinstance(value, str)}
    optional = {"options": options, "modifiers": family.modifiers}
    return {"family": family.name, "fixed": family.held} | {key: value for key, value in optional.items() if value}


def read_family(stored: Mapping[str, Any], classes: tuple[Any, ...] | None) -> Family:
    plain = FAMILIES[stored["family"]](**stored.get("options", {})).with_classes(classes).given(stored["fixed"])
    return modified(plain, **stored.get("modifiers", {}))


def write_label(label: Any) -> dict[str, Any]:
    label = label.item() if isinstance(label, np.generic) else label
    for kind, (cls, write, _) in _LABELS.items():
        if isinstance(label, cls):
            return {"kind": kind, "value": write(label)}
    raise TypeError(f"cannot save the class label {label!r}; fit with text, numbers or dates as labels")


def read_label(stored: Mapping[str, Any]) -> Any:
    return _LABELS[stored["kind"]][2](stored["value"])


def write_findings(findings: Findings | None) -> dict[str, Any] | None:
    """As figures, so that either front end can word them."""
    if findings is None:
        return None
    checks = [
        {"check": finding.check, "large": bool(finding.large), "details": finding.details}
        | {name: write_number(getattr(finding, name)) for name in _NUMBERS}
        for finding in findings.checks
    ]
    return {"rows": findings.rows, "response": findings.response, "checks": checks}


def read_findings(stored: dict[str, Any] | None, family: Family, encoding: Encoding) -> Findings | None:
    """None if a later version saved a check that this one cannot word: the others alone might read as a pass."""
    if stored is None or any(check["check"] not in CRITERIA for check in stored["checks"]):
        return None
    checks = tuple(
        Finding(
            check["check"], large=bool(check["large"]), details=dict(check["details"]),
            **{name: float(check[name]) for name in _NUMBERS},
        )
        for check in stored["checks"]
    )  # fmt: skip
    findings = Findings(checks, int(stored["rows"]), str(stored["response"]))
    # Wording them here shows damage while the file is being read, and not when the fit is printed.
    told(Context(findings, family, encoding))
    for finding in checks:
        meaning(finding, family)
    return findings
