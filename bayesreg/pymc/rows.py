"""An exported model's rows, as the data containers that ``pymc.set_data`` replaces."""

from collections.abc import Mapping

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import sparse

from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import Matrix
from bayesreg.pymc.symbolic import Tensor


def row_values(X: Matrix, offset: Array | None) -> dict[str, Array]:
    """Neither nutpie nor ArviZ takes a sparse container, so a sparse X is its entries, and a 0 for each row."""
    values = {} if offset is None else {"offset": np.array(offset)}
    if not sparse.issparse(X):
        return values | {"X": np.array(X)}
    entries = X.tocoo()
    return values | {
        "X_values": entries.data,
        "X_rows": entries.row,
        "X_columns": entries.col,
        "X_zeros": np.zeros(X.shape[0]),
    }


def containers(values: Mapping[str, Array]) -> dict[str, Tensor]:
    dims = {"X": ("obs", "feature"), "X_zeros": "obs"}
    return {name: pm.Data(name, np.array(own), dims=dims.get(name)) for name, own in values.items()}


def predictor(held: Mapping[str, Tensor], coef: Tensor) -> Tensor:
    """X @ coef.T"""
    if "X" in held:
        return pt.dot(held["X"], coef.T)
    eta = pt.zeros((held["X_zeros"].shape[0], *coef.shape[:-1]))
    return eta[held["X_rows"]].inc((held["X_values"] * coef[..., held["X_columns"]]).T)
