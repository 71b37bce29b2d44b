"""A family's thresholds as further elements of eta, each with a column that is 1 there and 0 in the rows of data."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from bayesreg.guards.arguments import Array
from bayesreg.matrices.dense import DenseDesign
from bayesreg.matrices.sparse import SparseDesign
from bayesreg.problem.coordinates import Coordinates, ThresholdCoordinates
from bayesreg.problem.likelihood import Likelihood
from bayesreg.problem.prior_rows import as_design


def with_thresholds(rows: Likelihood, coordinates: Coordinates, known: Array | None) -> tuple[Likelihood, Coordinates]:
    """The design must begin with an intercept, which does the first threshold's work. They start at any ``known``
    ones."""
    design, null = rows.design, rows.family.null_thresholds
    start, weights = null(rows.y, rows.weights) if known is None else (known - known[0], np.ones(known.size))
    (height, width), count = design.shape, start.size
    if isinstance(design, SparseDesign):
        Z, own = design.to_scipy(), sparse.eye_array(count, count - 1, k=-1)
        design = as_design(sparse.block_array([[Z[:, :1], None, Z[:, 1:]], [None, own, None]]), dense=False)
    else:
        values = np.zeros((width + count - 1, height + count))
        values[0, :height], values[count:, :height] = design.transposed()[0], design.transposed()[1:]
        values[1:count, height + 1 :] = np.eye(count - 1)
        design = DenseDesign(values)
    family = rows.family.with_threshold_rows()
    extended = replace(
        rows, design=design, family=family, parameters=family.values({}), weights=np.append(rows.weights, weights),
        offset=np.append(rows.offset, start),
    )  # fmt: skip
    return extended, ThresholdCoordinates(**vars(coordinates), start=start)
