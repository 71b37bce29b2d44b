"""The normal that ``as_prior`` gives, to and from a saved file. It comes from the rows, which a loaded fit lacks."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayesreg.guards.arguments import Array
from bayesreg.priors.carried import CarriedNormal, FirstModel, JointNormal
from bayesreg.storage.netcdf import StoredArray
from bayesreg.storage.values import read_prior, write_prior

if TYPE_CHECKING:
    from bayesreg.results.posterior import Posterior

_GROUP, _JOINT = "as_prior/", "update/"


def write_normal(posterior: Posterior, sparse_rows: bool) -> dict[str, StoredArray]:
    """A sparse precision is made of rows of X, so it is written as it is only if ``sparse_rows`` allows that."""
    if (joint := posterior.kept.joint) is not None:
        dims = "theta", "other_theta"
        return {
            f"{_JOINT}mean": StoredArray(dims[:1], joint.mean),
            f"{_JOINT}covariance": StoredArray(dims, joint.covariance),
        }
    if (normal := posterior.normal) is None:
        return {}
    normal = normal if sparse_rows else normal.without_rows()
    arrays = normal.to_arrays()
    if (first := normal.first) is not None:
        arrays["moments"] = np.concatenate([first.mean, first.variance])
        description = {name: getattr(first, name) for name in ("labels", "observations", "weight", "learns_sigma")}
        text = json.dumps(description | {"prior": write_prior(first.prior)}, allow_nan=False)
        arrays["first_model"] = np.frombuffer(text.encode("ascii"), np.int8)
    return {_GROUP + name: StoredArray((f"{name}_place",), values) for name, values in arrays.items()}


def read_normal(arrays: Mapping[str, Array], columns: int) -> CarriedNormal | None:
    own = {key.removeprefix(_GROUP): values for key, values in arrays.items() if key.startswith(_GROUP)}
    if not own:
        return None
    if len(normal := CarriedNormal.from_arrays(own)) != columns:
        raise ValueError(f"{_GROUP}mean is for {len(normal)} columns, not {columns}")
    if "first_model" in own:
        stored = json.loads(own["first_model"].astype(np.int8).tobytes())
        labels, (mean, variance) = stored["labels"] and tuple(stored["labels"]), own["moments"].reshape(2, 1 + columns)
        first = FirstModel(
            read_prior(stored["prior"]), labels, float(stored["observations"]), float(stored["weight"]), mean, variance,
            bool(stored["learns_sigma"]),
        )  # fmt: skip
        normal = replace(normal, first=first)
    return normal


def read_joint(arrays: Mapping[str, Array], coefficients: int) -> JointNormal | None:
    if (mean := arrays.get(f"{_JOINT}mean")) is None:
        return None
    if (covariance := arrays[f"{_JOINT}covariance"]).shape != 2 * mean.shape or mean.size <= coefficients:
        raise ValueError(f"{_JOINT}covariance has shape {covariance.shape}, for {coefficients} coefficients")
    return JointNormal(mean, covariance, mean.size - coefficients)
