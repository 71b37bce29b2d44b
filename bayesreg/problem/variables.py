"""The variables that the blocks' priors are of, one in the place of each column, and the design in terms of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from bayesreg import limits
from bayesreg.arguments import Array
from bayesreg.core.blocks import Block, Variables
from bayesreg.core.changes import Change
from bayesreg.inputs.arrays import as_dense, read_matrix
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.partitioned import PartitionedDataset
from bayesreg.problem.likelihood import Layout

Changes = Sequence[tuple[Array, Change]]  # Each with the columns that it acts on.


def block_variables(
    data: Dataset | PartitionedDataset, blocks: Sequence[Block], sd: Array, has_level: bool
) -> list[Variables]:
    found = []
    for block in blocks:
        level = None
        if block.prior.is_composite:
            rows = data.in_memory(f"the prior {block.prior!r}")
            sums = rows.X[:, block.columns] @ (1 / sd[block.columns])
            if np.ptp(sums) < 1e-9 * abs(sums[0]):  # The block can stand in for an intercept, and does if it is first.
                level = (data.column_moments()[0] / sd)[block.columns] / sums[0] if has_level else None
                has_level = True
        found.append(block.prior.variables(sd[block.columns], level))
    return found


def changed_rows(data: Dataset, changes: Changes, layout: Layout) -> tuple[Dataset, Layout]:
    """With each changed block's columns replaced by those of its variables, which need no more shifting or scaling."""
    changed = np.concatenate([columns for columns, _ in changes])
    job = f"a prior that ties {changed.size:,} columns together, over {data.y.size:,} rows,"
    limits.require_memory(32 * data.y.size * changed.size, job, "use fewer columns")
    shift, sd, center, offset, parts = layout.shift.copy(), layout.sd.copy(), layout.center.copy(), 0.0, []
    for own, change in changes:
        centred = as_dense(data.X[:, own]) - shift[own]
        parts.append(change.design(centred / sd[own]))
        offset += centred @ center[own]
        shift[own], sd[own], center[own] = 0.0, 1.0, 0.0
    if sparse.issparse(data.X):
        place = np.arange(sd.size)
        place[changed] = sd.size + np.arange(changed.size)
        X = read_matrix(sparse.hstack([data.X, *map(sparse.csc_array, parts)], format="csc")[:, place])
    else:
        X = data.X.copy()
        X[:, changed] = np.hstack(parts)
    rows = replace(data, X=X, offset=(data.offset_or_zeros.T + offset).T)
    return rows, layout._replace(shift=shift, sd=sd, center=center)
