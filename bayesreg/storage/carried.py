"""The normal that ``as_prior`` gives, to and from a saved file. It comes from the rows, which a loaded fit lacks."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from bayesreg.guards.arguments import Array
from bayesreg.priors.carried import CarriedNormal, FirstModel
from bayesreg.storage.netcdf import StoredArray
from bayesreg.storage.values import read_prior, write_prior

if TYPE_CHECKING:
    from bayesreg.results.posterior import Posterior

_GROUP = "as_prior/"


def write_normal(posterior: Posterior, sparse_rows: bool) -> dict[str, StoredArray]:
    """A sparse precision is made of rows of X, so it is written only if ``sparse_rows`` allows that."""
    if (normal := posterior.normal) is None:
        return {}
    if not sparse_rows and sparse.tril(normal.data.rows, -1).nnz:  # A triangular root shows no row of the data.
        return {}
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
