"""From numbers and matrices to PyTensor's graphs."""

from typing import Any

import numpy as np
import pytensor.sparse as ps
import pytensor.tensor as pt
from pymc.distributions.shape_utils import rv_size_is_none
from scipy import sparse

Tensor = Any  # A PyTensor variable.


def real(value: Any) -> Tensor:
    """In double precision: left alone, PyTensor stores 2.0 as a single and takes its logarithm as one."""
    return pt.cast(pt.as_tensor(np.float64(value) if isinstance(value, int | float) else value), "float64")


def collapsed(values: Any) -> Any:
    """One number in place of an array of equal ones, so that what depends on it is computed once."""
    return values.flat[0] if isinstance(values, np.ndarray) and np.ptp(values) == 0 else values


def draw_shape(size: Tensor, *parameters: Tensor) -> Any:
    """The shape that PyMC asks for, or else the one that the parameters imply."""
    return pt.broadcast_shape(*parameters) if rv_size_is_none(size) else size


def product(matrix: Any, vector: Tensor) -> Tensor:
    """matrix @ vector, for a dense or SciPy sparse matrix."""
    if sparse.issparse(matrix):  # The one sparse product that every backend compiles.
        return ps.structured_dot(ps.as_sparse_variable(sparse.csr_matrix(matrix)), vector[:, None])[:, 0]
    return pt.dot(pt.as_tensor(matrix), vector)
