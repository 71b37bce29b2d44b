"""A carried normal whose precision is sparse, as a diagonal prior and further rows of the likelihood.

Whitening it would fill the design in. This way a sparse design stays sparse, and rows on Dask gain one partition.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.core.blocks import Block
from bayesreg.core.capabilities import Capability, require
from bayesreg.families import Family
from bayesreg.families.prior_rows import WithJointRows, WithPriorRows
from bayesreg.guards import limits
from bayesreg.guards.arguments import Array
from bayesreg.matrices.dense import DenseDesign
from bayesreg.matrices.sparse import SparseDesign
from bayesreg.priors.carried import CarriedNormal, JointNormal, summed
from bayesreg.problem.coordinates import Coordinates
from bayesreg.problem.likelihood import Layout, Likelihood


class PriorRows(NamedTuple):
    """With d = (intercept, coef) - mean, they add -sum weights (rows d)^2 / (2 sigma^2) - determined log sigma to
    the log prior. The last term keeps it normalised while a learned sigma rescales the earlier rows, as in one fit.
    """

    rows: Any
    weights: Array
    mean: Array
    determined: float
    columns: Array  # Which of the model's columns they are about.
    is_whole: bool = False  # Whether they are about every element of u, so that none has a flat prior.

    @property
    def has_intercept(self) -> bool:
        return bool((self.rows.indices == 0).any())

    def log_density(self, coef: Array, intercept: Any, sigma: Any) -> Array:
        """For each of the draws (draws, p), up to a constant."""
        centre = self.rows @ self.mean
        each = zip(intercept, coef, strict=True)
        squares = np.array([self.weights @ (self.rows @ np.append(*theta) - centre) ** 2 for theta in each])
        return -0.5 * squares / sigma**2 - self.determined * np.log(sigma)


def split_prior_rows(blocks: Sequence[Block], family: Family, count: int) -> tuple[list[Block], PriorRows | None]:
    """The blocks with only the diagonal of any sparse precision, and the rest of it."""
    plain, parts, mean, determined, columns = [], [], np.zeros(1 + count), 0.0, np.zeros(count, dtype=bool)
    for block in blocks:
        prior = block.prior
        if isinstance(normal := getattr(prior, "precision", None), CarriedNormal):
            require("a prior from a fit", [Capability.ONE_PREDICTOR_LOSS], family)
            sigma = normal.sigma if math.isnan(family.fixed_sigma) else family.fixed_sigma
            placed = normal.placed(block.columns, count)
            parts.append(placed.total.times(prior.factor * prior.absolute_strengths(sigma)["l2"] * sigma**2))
            mean, determined, columns[block.columns] = mean + placed.mean, determined + normal.determined, True
            prior = prior.replace(precision=None, factor=prior.factor * normal.total.diagonal[1:])
        plain.append(replace(block, prior=prior))
    if not parts:
        return plain, None
    total, learns_sigma = summed(parts), math.isnan(family.fixed_sigma)
    return plain, PriorRows(total.rows, total.weights, mean, determined * learns_sigma, columns)


def prior_design(prior: PriorRows, layout: Layout) -> Any:
    """The ``layout`` must put u = 0 at the prior's mean, and shift only the prior's columns."""
    level, rows = prior.rows[:, [0]], prior.rows[:, 1:]
    rows = (rows - level @ sparse.csr_array(layout.shift[None]))[:, layout.order]
    return sparse.hstack([level] * layout.intercept + [rows], format="csc")


def as_design(Z: Any, dense: bool) -> Any:
    if dense:
        return DenseDesign(np.ascontiguousarray(Z.T.toarray()))
    Z, ones = sparse.csc_array(Z).sorted_indices(), np.ones(Z.shape[1])
    return SparseDesign.build(Z, np.arange(ones.size), 0 * ones, ones, False)


@singledispatch
def with_prior_rows(likelihood: Any, Z: Any, prior: PriorRows) -> Any:
    """Z is the ``prior_design``."""
    design, height = likelihood.design, Z.shape[0]
    if not design.is_sparse and 4 * Z.nnz >= math.prod(Z.shape):
        both: Any = DenseDesign(np.ascontiguousarray(np.hstack([design.transposed(), Z.T.toarray()])))
    else:
        observed = design.to_scipy() if isinstance(design, SparseDesign) else sparse.csc_array(design.transposed().T)
        both = as_design(sparse.vstack([observed, Z], format="csc"), dense=False)
    family: Any = WithPriorRows(likelihood.family, likelihood.y.size, prior.determined, prior.weights.sum() or 1.0)
    y = np.append(likelihood.y, np.full(height, 0 if likelihood.quadratic else np.nan, likelihood.y.dtype))
    precision = likelihood.precision
    return replace(
        likelihood, design=both, family=family, y=y, weights=np.append(likelihood.weights, prior.weights),
        offset=np.append(likelihood.offset, np.zeros(height)), total_weight=likelihood.total_weight + prior.determined,
        precision=np.append(precision, np.ones(height)) if np.ndim(precision) else precision,
    )  # fmt: skip


def with_joint_rows(
    likelihood: Likelihood, coordinates: Coordinates, normal: JointNormal
) -> tuple[Likelihood, PriorRows]:
    """The design becomes dense, with its predictors end to end."""
    (height, size), root = likelihood.shape, normal.root()
    limits.require_memory(
        24 * size * (height + len(root)), "an update of several predictors", "give fewer rows at once"
    )
    origin, changes = coordinates.affine_map(size)
    design = DenseDesign(np.hstack([likelihood.design.transposed(), (root @ changes).T]))
    family, ones = WithJointRows(likelihood.family, height, 0.0, 1.0), np.ones(len(root))
    weights, offset = np.append(likelihood.weights, ones), np.append(likelihood.offset, root @ (origin - normal.mean))
    extended = replace(likelihood, design=design, family=family, weights=weights, offset=offset)  # type: ignore[arg-type]
    return extended, PriorRows(
        sparse.csr_array(root), ones, normal.mean, 0.0, np.ones(coordinates.sd.size, dtype=bool), True
    )


def observed_count(likelihood: Likelihood) -> int:
    """Of the rows before the first pseudo-observation."""
    return likelihood.family.start if isinstance(likelihood.family, WithPriorRows) else likelihood.y.size
