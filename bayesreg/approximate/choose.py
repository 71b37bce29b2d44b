"""Which form of the normal suits a problem's shape."""

from typing import Any

import numpy as np

from bayesreg.approximate.dense import DenseNormal
from bayesreg.approximate.normal import Normal
from bayesreg.approximate.sparse import PROBES, SparseNormal
from bayesreg.approximate.wide import WideNormal
from bayesreg.guards.limits import require_memory
from bayesreg.messages.front_end import either, option
from bayesreg.problem.likelihood import Likelihood

MOST_DENSE_COLUMNS = 2000


def _require_room(needed: float) -> None:
    require_memory(needed, option("method", "approx"), f"use fewer columns, or {either('map()', '--mode-only')}")


def choose_normal(design: Any, free: int) -> Normal:
    rows, columns = design.shape
    cheap_in_row_space = rows**2 * columns <= MOST_DENSE_COLUMNS**3 / 4
    if hasattr(design, "to_scipy") and columns > MOST_DENSE_COLUMNS and not cheap_in_row_space:
        return _sparse_normal(_pairs(design), columns)
    _require_room(48 * min(rows, columns) * columns)
    return WideNormal(design, free) if 2 * rows < columns else DenseNormal(columns)


def choose_partitioned_normal(likelihood: Any) -> Normal:
    """Never the wide form, which holds the rows."""
    columns = likelihood.shape[1]
    if likelihood.data.is_sparse and columns > MOST_DENSE_COLUMNS:
        return _sparse_normal(likelihood.total(_partition_pairs), columns)
    _require_room(48 * columns**2)
    return DenseNormal(columns)


def _pairs(design: Any) -> float:
    """Of entries that share a row."""
    return float(np.sum(np.bincount(design.to_scipy().indices).astype(float) ** 2))


def _partition_pairs(likelihood: Likelihood) -> float:
    return _pairs(likelihood.design)


def _sparse_normal(pairs: float, columns: int) -> Normal:
    _require_room(60 * min(pairs, columns**2) + 100 * PROBES * columns)
    return SparseNormal(columns)
