"""The unit in which a prior measures each column's coefficient: it acts on (coef - center) * unit."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from bayesreg.core.blocks import Block
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import as_dense
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.rows import TrainingRows
from bayesreg.priors.provenance import Scaling

_GLANCE = 20


def column_units(data: TrainingRows, blocks: Sequence[Block]) -> Array:
    """A standardised column's is its standard deviation. Levels, random effects and smooth terms always keep 1."""
    mean, variance, _ = data.column_moments()
    units, scalable = np.ones(mean.size), ~(data.encoding.indicators | data.encoding.has_own_prior)
    for block in blocks:
        provenance, own = block.prior.provenance, block.columns[scalable[block.columns]]
        if provenance.own_units or provenance.scaling in (None, Scaling.NONE) or not own.size:
            continue
        units[own] = np.sqrt(np.where(variance[own] > 0, variance[own], 1.0))
        if provenance.scaling is Scaling.MEASUREMENTS:
            steps = _steps(data.sample.weighted_rows(), mean, variance)[own]
            units[own] = np.where(steps > 0, steps, units[own])
    return units


def _steps(sample: Dataset, mean: Array, variance: Array) -> Array:
    """|c| for each column that holds only 0 and c, and 0 for the others.

    Such a column marks a level, whatever c is. Its effect is that of one step, however rare the level: dividing by its
    standard deviation would give the rarest levels the widest priors. Its mean square is c times its mean, which is
    true of no other column whose largest value is c.
    """
    largest = np.ones(mean.size)
    if sparse.issparse(sample.X):
        largest = np.maximum(as_dense(sample.X.max(axis=0)), -as_dense(sample.X.min(axis=0))).ravel()
    else:  # A glance at the first rows rules out most columns, and spares a pass over each.
        top = np.abs(sample.X[:_GLANCE])
        may_mark = ((top == 0) | (top == top.max(axis=0))).all(axis=0)
        largest[may_mark], mean = np.abs(sample.X.T[may_mark]).max(axis=1, initial=0), mean * may_mark
    largest[largest == 0] = 1.0  # A sample of rows on Dask may miss a rare level.
    return largest * np.isclose(variance + mean**2, largest * np.abs(mean), rtol=1e-9, atol=0) * (mean != 0)
