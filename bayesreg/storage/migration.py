"""Brings the contents of an older saved fit to the current format, a version at a time, so that there is one reader."""

from typing import Any

import numpy as np

from bayesreg.guards.arguments import Array

Fields = dict[str, Any]


def migrate(version: int, description: Fields, arrays: dict[str, Array]) -> None:
    """In place. A field that a version may lack is given the value that its absence meant."""
    for step in (_from_version_1, _from_version_2, _from_version_3)[version - 1 :]:
        step(description, arrays)


def _fill(fields: Fields | None, **defaults: Any) -> None:
    if fields is not None:
        fields |= defaults | fields


def _from_version_1(description: Fields, arrays: dict[str, Array]) -> None:
    """Its only family parameter was sigma, and a given one was stored with the posterior."""
    model, posterior = description["model"], description["posterior"]
    is_given = posterior is not None and "sigma" not in posterior["scales"]
    _fill(model, fixed={"sigma": float(posterior["fixed_sigma"])} if is_given else {})


def _from_version_2(description: Fields, arrays: dict[str, Array]) -> None:
    """Its weights counted copies, so a new observation has weight 1. Its hazards were stored without logarithms."""
    model, posterior = description["model"], description["posterior"]
    _fill(model, profile=None, commonest_class=0, mean_weight=1.0, weight_columns={})
    _fill(model["profile"], level_rows=None)
    for group in ("mode", "unpenalised"):
        _fill(description[group], fixed={}, follow_up=None)
    _fill(posterior, findings=None, follow_up=None, candidates=None)
    _fill(posterior and posterior["run"], backed_up=0, lengthened=1, whole=None)
    for group in ("mode_baseline", "unpenalised_baseline", "baseline"):
        for name in ("hazard", "draws"):
            if (values := arrays.pop(f"{group}/{name}", None)) is not None:
                arrays[f"{group}/log_{name}"] = np.log(np.maximum(values, 1e-300))


def _from_version_3(description: Fields, arrays: dict[str, Array]) -> None:
    """Its survival times had one baseline hazard."""
    _fill(description["model"], role_columns={}, earlier_rows=0.0, carried_exactly=False)
    for key, group in (("mode", "mode_baseline"), ("unpenalised", "unpenalised_baseline"), ("posterior", "baseline")):
        if (fields := description[key]) is not None and (follow_up := fields.pop("follow_up")) is not None:
            sizes = {"events": [arrays[f"{group}/times"].size], "knots": [arrays[f"{group}/knots"].size]}
            fields["baselines"] = {"strata": [], "follow_up": [follow_up]} | sizes
        _fill(fields, baselines=None)
