"""Reading X: any array or SciPy sparse matrix becomes a finite float64 one."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from bayesreg.guards import arguments, limits
from bayesreg.guards.arguments import Array

Matrix = Any  # A C-ordered array, or a csc_array with sorted indices and no repeats or stored zeros.
_FINITE = "every value must be finite; replace or drop NaN and infinite ones"


def read_matrix(X: Any, names: tuple[str, ...] | None = None, copy: bool = True) -> Matrix:
    """``names`` label the columns in errors. Without ``copy`` a dense result may be the caller's own array."""
    if not sparse.issparse(X):
        X = arguments.real_array("X", X)
    if X.ndim != 2:
        raise ValueError(
            f"X must have two dimensions (rows, columns), got shape {X.shape}; "
            "use X.reshape(-1, 1) for one column or X.reshape(1, -1) for one row"
        )
    matrix = _canonical(X) if sparse.issparse(X) else np.array(X, order="C", copy=copy or None)
    if not np.isfinite(matrix.data if sparse.issparse(matrix) else matrix).all():
        row, column = _first_bad_place(matrix)
        label = f"(column {names[column]!r}) " if names else ""
        raise arguments.ElementError("X", (row, column), f"{label}is {matrix[row, column]}: {_FINITE}")
    return matrix


def _canonical(X: Any) -> Any:
    if X.dtype.kind not in "biuf":
        raise TypeError(f"X must hold real numbers, got dtype {X.dtype}; convert it first")
    # Repeated entries are summed as float64, where they cannot overflow.
    matrix = sparse.csc_array(X.astype(np.float64, copy=X.format == "csc"))
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _first_bad_place(matrix: Matrix) -> tuple[int, int]:
    if not sparse.issparse(matrix):
        row, column = np.unravel_index(np.argmin(np.isfinite(matrix)), matrix.shape)
        return int(row), int(column)
    entries = matrix.tocoo()
    bad = ~np.isfinite(entries.data)
    return min(zip(entries.row[bad].tolist(), entries.col[bad].tolist(), strict=True))


def as_dense(matrix: Matrix) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def as_named_columns(X: Any) -> Any:
    """A frame whose columns have the names that results give them, x0, x1 and so on, for a formula to use."""
    import pandas as pd

    matrix = read_matrix(X, copy=False)
    limits.require_memory(24 * math.prod(matrix.shape), "a formula for the columns of a matrix", "use fewer columns")
    return pd.DataFrame(as_dense(matrix), columns=[f"x{j}" for j in range(matrix.shape[1])])
