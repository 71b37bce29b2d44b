"""From numbers and matrices to PyTensor's graphs."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.sparse as ps
import pytensor.tensor as pt
from pymc.distributions.shape_utils import rv_size_is_none
from pytensor.raise_op import CheckAndRaise
from scipy import sparse

Tensor = Any  # A PyTensor variable.
require_proper = CheckAndRaise(ValueError, "a flat prior (factor 0 or strength 0) cannot be sampled")


def real(value: Any) -> Tensor:
    """In double precision: left alone, PyTensor stores 2.0 as a single and takes its logarithm as one."""
    return pt.cast(pt.as_tensor(np.float64(value) if isinstance(value, int | float) else value), "float64")


def collapsed(values: Any) -> Any:
    """One number in place of an array of equal ones, so that what depends on it is computed once."""
    return values.flat[0] if isinstance(values, np.ndarray) and values.size and np.ptp(values) == 0 else values


def draw_shape(size: Tensor, *parameters: Tensor) -> Any:
    """The shape that PyMC asks for, or else the one that the parameters imply."""
    return pt.broadcast_shape(*parameters) if rv_size_is_none(size) else size


def at_center(rv: Tensor, size: Tensor, center: Tensor, *others: Tensor) -> Tensor:
    """The support point of a distribution of single numbers whose first parameter is its centre."""
    return pt.full(draw_shape(size, center, *others), center)


def full_shape(dims: Any, shape: Any, *parameters: Any) -> tuple[Any, ...]:
    """A variable's shape: as given, or that of its dims in the open model, or else what its parameters imply."""
    if shape is not None:
        return tuple(shape) if isinstance(shape, tuple | list) or getattr(shape, "ndim", 0) > 0 else (shape,)
    lengths, names = pm.modelcontext(None).dim_lengths, [dims] if isinstance(dims, str) else dims
    if names and all(name in lengths for name in names):
        return tuple(lengths[name] for name in names)
    return tuple(pt.broadcast_shape(*map(real, parameters)))


def product(matrix: Any, vector: Tensor) -> Tensor:
    """matrix @ vector, for a dense or SciPy sparse matrix."""
    if sparse.issparse(matrix):  # The one sparse product that every backend compiles.
        return ps.structured_dot(ps.as_sparse_variable(sparse.csr_matrix(matrix)), vector[:, None])[:, 0]
    return pt.dot(pt.as_tensor(matrix), vector)
