"""Which form of the normal suits a problem's shape."""

from typing import Any

import numpy as np

from bayesreg.approximate.dense import DenseNormal
from bayesreg.approximate.normal import Normal
from bayesreg.approximate.sparse import PROBES, SparseNormal
from bayesreg.approximate.wide import WideNormal
from bayesreg.sampling.storage import require_memory

MOST_DENSE_COLUMNS = 2000
_JOB, _REMEDY = "method='approx'", "use fewer columns, or map()"


def choose_normal(design: Any, free: int) -> Normal:
    rows, columns = design.shape
    cheap_in_row_space = rows**2 * columns <= MOST_DENSE_COLUMNS**3 / 4
    if hasattr(design, "to_scipy") and columns > MOST_DENSE_COLUMNS and not cheap_in_row_space:
        pairs = np.sum(np.bincount(design.to_scipy().indices).astype(float) ** 2)
        require_memory(60 * min(pairs, columns**2) + 100 * PROBES * columns, _JOB, _REMEDY)
        return SparseNormal(columns)
    require_memory(48 * min(rows, columns) * columns, _JOB, _REMEDY)
    return WideNormal(design, free) if 2 * rows < columns else DenseNormal(columns)
