"""From numbers and matrices to PyTensor's graphs.

Families and priors get this module as ``xp``, and find PyTensor's functions and PyMC's distributions in it too.
"""

import math
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.sparse as ps
import pytensor.tensor as pt
from pymc.distributions.shape_utils import rv_size_is_none
from scipy import sparse

Tensor = Any  # A PyTensor variable.


def __getattr__(name: str) -> Any:
    return getattr(pm if name[0].isupper() else pt, name)


def real(value: Any) -> Tensor:
    """In double precision: left alone, PyTensor stores 2.0 as a single and takes its logarithm as one."""
    return pt.cast(pt.as_tensor(np.float64(value) if isinstance(value, int | float) else value), "float64")


def collapsed(values: Any) -> Any:
    """One number in place of an array of equal ones, so that what depends on it is computed once."""
    return values.flat[0] if isinstance(values, np.ndarray) and values.size and np.ptp(values) == 0 else values


def draw_shape(size: Tensor, *parameters: Tensor) -> Any:
    """The shape that PyMC asks for, or else the one that the parameters imply."""
    return pt.broadcast_shape(*parameters) if rv_size_is_none(size) else size


def nonzero_or_one(value: Tensor) -> Tensor:
    """So that a flat coefficient's unused terms have a finite gradient."""
    return pt.switch(pt.eq(value, 0), 1.0, value)


def full_shape(dims: Any, shape: Any, *parameters: Any) -> tuple[Any, ...]:
    """A variable's shape: as given, or that of its dims in the open model, or else what its parameters imply."""
    if shape is not None:
        return tuple(shape) if isinstance(shape, tuple | list) or getattr(shape, "ndim", 0) > 0 else (shape,)
    lengths, names = pm.modelcontext(None).dim_lengths, [dims] if isinstance(dims, str) else dims
    if names and all(name in lengths for name in names):
        return tuple(lengths[name] for name in names)
    return tuple(pt.broadcast_shape(*map(real, parameters)))


def group_sums(values: Tensor, group: Any) -> Tensor:
    """Along the last axis."""
    return pt.zeros((*values.shape[:-1], int(group.max()) + 1))[..., group].inc(values)


def product(matrix: Any, vector: Tensor) -> Tensor:
    """Of a dense or SciPy sparse matrix, and a vector or one for each predictor."""
    if sparse.issparse(matrix):  # The one sparse product that every backend compiles.
        dot = partial(ps.structured_dot, ps.as_sparse_variable(sparse.csr_matrix(matrix)))
        return dot(vector) if vector.ndim == 2 else dot(vector[:, None])[:, 0]
    return pt.dot(pt.as_tensor(matrix), vector)


def log_ndtr(z: Tensor) -> Tensor:
    """The log of the normal distribution function. Far below 0, where erfc underflows, it is the asymptotic series."""
    far, near = pt.minimum(z, -30.0), pt.maximum(z, -30.0)
    series = -(far**2) / 2 - pt.log(-far * math.sqrt(2 * math.pi)) + pt.log1p(-(far**-2) + 3 * far**-4 - 15 * far**-6)
    return pt.switch(z < -30.0, series, pt.log(pt.erfc(-near / math.sqrt(2)) / 2))
