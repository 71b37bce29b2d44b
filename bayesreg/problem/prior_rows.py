"""A carried normal whose precision is sparse, as a diagonal prior and further rows of the likelihood.

Whitening it would fill the design in. This way a sparse design stays sparse, and rows on Dask gain one partition.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.arguments import Array
from bayesreg.core.blocks import Block
from bayesreg.core.capabilities import Capability, require
from bayesreg.families import Family
from bayesreg.families.prior_rows import WithPriorRows
from bayesreg.inputs.partitions import add
from bayesreg.matrices.dense import DenseDesign
from bayesreg.matrices.sparse import SparseDesign
from bayesreg.priors.carried import CarriedNormal, summed
from bayesreg.problem.likelihood import Layout, Likelihood
from bayesreg.problem.partitioned import PartitionedLikelihood


class PriorRows(NamedTuple):
    """With d = (intercept, coef) - mean, they add -sum weights (rows d)^2 / (2 sigma^2) - determined log sigma to
    the log prior. The last term keeps it normalised while a learned sigma rescales the earlier rows, as in one fit.
    """

    rows: Any
    weights: Array
    mean: Array
    determined: float
    columns: Array  # Which of the model's columns they are about.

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


def with_prior_rows(likelihood: Any, prior: PriorRows, layout: Layout) -> Any:
    """The ``layout`` must put u = 0 at the prior's mean, and shift only the prior's columns."""
    level, rows = prior.rows[:, [0]], prior.rows[:, 1:]
    rows = (rows - level @ sparse.csr_array(layout.shift[None]))[:, layout.order]
    Z = sparse.hstack([level] * layout.intercept + [rows], format="csc")
    if isinstance(likelihood, Likelihood):
        return _stacked(likelihood, Z, prior)
    nothing = np.zeros(0)
    design = _design(Z[:0], not likelihood.data.summary.sparse)
    last = _stacked(
        Likelihood(design, likelihood.family, likelihood.parameters, nothing, nothing, nothing, 0), Z, prior
    )
    kept = {field.name: getattr(likelihood, field.name) for field in fields(likelihood)}
    return _WithLastPartition(**kept | {"squares": likelihood.squares + last.squares}, last=last)


def _design(Z: Any, dense: bool) -> Any:
    if dense:
        return DenseDesign(np.ascontiguousarray(Z.T.toarray()))
    Z, ones = sparse.csc_array(Z).sorted_indices(), np.ones(Z.shape[1])
    return SparseDesign.build(Z, np.arange(ones.size), 0 * ones, ones, False)


def _stacked(likelihood: Likelihood, Z: Any, prior: PriorRows) -> Likelihood:
    design, height = likelihood.design, Z.shape[0]
    if not design.is_sparse and 4 * Z.nnz >= math.prod(Z.shape):
        both: Any = DenseDesign(np.ascontiguousarray(np.hstack([design.transposed(), Z.T.toarray()])))
    else:
        observed = design.to_scipy() if isinstance(design, SparseDesign) else sparse.csc_array(design.transposed().T)
        both = _design(sparse.vstack([observed, Z], format="csc"), dense=False)
    family: Any = WithPriorRows(likelihood.family, likelihood.y.size, prior.determined, prior.weights.sum() or 1.0)
    y = np.append(likelihood.y, np.full(height, 0 if likelihood.quadratic else np.nan, likelihood.y.dtype))
    precision = likelihood.precision
    return replace(
        likelihood, design=both, family=family, y=y, weights=np.append(likelihood.weights, prior.weights),
        offset=np.append(likelihood.offset, np.zeros(height)), total_weight=likelihood.total_weight + prior.determined,
        precision=np.append(precision, np.ones(height)) if np.ndim(precision) else precision,
    )  # fmt: skip


def observed_count(likelihood: Likelihood) -> int:
    """Of the rows before the first pseudo-observation."""
    return likelihood.family.start if isinstance(likelihood.family, WithPriorRows) else likelihood.y.size


@dataclass(frozen=True, eq=False, kw_only=True)
class _WithLastPartition(PartitionedLikelihood):
    """The ``last`` partition holds only pseudo-observations, and stays in this process."""

    last: Likelihood

    @property
    def total_weight(self) -> float:
        return super().total_weight + self.last.total_weight

    @property
    def shape(self) -> tuple[int, int]:
        return super().shape[0] + self.last.y.size, self.squares.size

    def total_by_place(self, function: Callable[..., Any], merge: Callable[[Any, Any], Any] = add) -> Any:
        family = replace(self.last.family, family=self.family)  # type: ignore[type-var]
        last = replace(self.last, family=family, parameters=self.parameters)
        last = last if self.columns is None else last.take(self.columns)
        return merge(super().total_by_place(function, merge), function(last, first_row=self.data.shape[0]))

    def check_varies(self) -> None:
        """The earlier rows give the intercept an optimum, whatever these hold."""
