"""The loss over partitioned rows. Every operation is a pass, in which each partition makes its own ``Likelihood``."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from bayesreg.core.capabilities import Capability
from bayesreg.families.base import Family
from bayesreg.families.declaration import Values
from bayesreg.guards.arguments import Array
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.rows import MOST_SUMMARISED, add
from bayesreg.matrices.dense import DenseDesign
from bayesreg.partitioned.rows import PartitionedDataset
from bayesreg.problem.likelihood import Layout, Likelihood, restate_rows
from bayesreg.problem.prior_rows import PriorRows, as_design, with_prior_rows


@dataclass(frozen=True, eq=False)
class PartitionedLikelihood:
    """All partitions share one ``layout`` and ``level``, so their losses are functions of the same u."""

    data: PartitionedDataset
    layout: Layout
    parameters: Array
    level: float
    squares: Array
    columns: Array | None = None  # Those of Z that are used, if not all.

    in_memory: ClassVar[bool] = False

    @property
    def for_many_passes(self) -> "PartitionedLikelihood":
        """One that is worth compressing is ``summarised`` from the start."""
        return self

    @property
    def family(self) -> Family:
        return self.data.family

    @property
    def quadratic(self) -> bool:
        return Capability.QUADRATIC_LOSS in self.family.offers

    @property
    def total_weight(self) -> float:
        """The number of observations."""
        return self.data.observation_count

    @property
    def mean_precision(self) -> float:
        return self.data.mean_precision

    @property
    def weight_sum(self) -> float:
        return self.data.summary.weight

    @property
    def shape(self) -> tuple[int, int]:
        return self.data.summary.rows, self.squares.size

    def total(self, function: Callable[[Likelihood], Any], merge: Callable[[Any, Any], Any] = add) -> Any:
        """One pass: ``function`` of each partition's likelihood, added up."""
        return self.total_by_place(partial(_anywhere, function), merge)

    def total_by_place(self, function: Callable[..., Any], merge: Callable[[Any, Any], Any] = add) -> Any:
        """For a ``function`` that also takes ``first_row``, the partition's place among all the rows."""
        restate = partial(restate_rows, layout=self.layout, parameters=self.parameters, level=self.level)
        return self.data.total(partial(_on_likelihood, function, restate, self.columns), merge)

    def take(self, columns: Array) -> "PartitionedLikelihood":
        places = columns if self.columns is None else self.columns[columns]
        return replace(self, squares=self.squares[columns], columns=places)

    def with_family(self, family: Family) -> "PartitionedLikelihood":
        return replace(self, data=self.data.with_family(family))

    def gram(self) -> Array:
        return np.diag(self.squares) if self.squares.size <= 1 else self.total(Likelihood.gram)

    def fingerprints(self) -> Array:
        return self.total_by_place(_fingerprints)

    def log_likelihood(self, u: Array, parameters: Values) -> float:
        return self.total(partial(Likelihood.log_likelihood, u=u, parameters=parameters))

    def check_varies(self) -> None:
        self.data.check_varies()

    def summarised(self) -> Likelihood:
        """A few rows in memory with the same quadratic loss and number of observations, hence the same posterior.

        They are the compressed rows, then empty ones whose responses carry what no u can explain. With three rows
        a column, the algorithms treat them as the tall data that they stand for.
        """
        small, (rows, width) = self.total(_compress, _merge_compressed), self.shape
        rank = small.y.size
        height = max(rank + 1, min(rows, 3 * width))
        # At the geometric mean of the precisions, the likelihood has the same constant too.
        log_precision = self.data.summary.log_weight / self.total_weight if self.family.weights_are_precisions else 0
        precision = math.exp(log_precision)
        weight = precision * self.total_weight / height
        values = np.zeros((width, height))
        values[:, :rank] = small.design.transposed()
        y = np.append(small.y, np.full(height - rank, math.sqrt(2 * small.constant / (height - rank))))
        design, y = DenseDesign(values / math.sqrt(weight)), y / math.sqrt(weight)
        return Likelihood(
            design, self.family, self.parameters, y, np.full(height, weight), 0 * y, self.total_weight,
            precision=precision, mean_precision=self.mean_precision,
        )  # fmt: skip


@restate_rows.register
def _restate_partitions(
    data: PartitionedDataset, layout: Layout, parameters: Array, level: float | None
) -> tuple[Any, float]:
    """A quadratic loss of few enough columns comes back in memory, as its sufficient statistics."""
    summary, (mean, variance, _) = data.summary, data.column_moments()
    if level is None:
        data.check_varies()
        offset = summary.offset + (mean - layout.shift) @ layout.center
        level = data.family.null_intercept(summary.mean[-2:-1], np.ones(1), np.array([offset]))
    mean_squares = ((variance + (mean - layout.shift) ** 2) / layout.sd**2)[layout.order]
    squares = summary.weight * np.append(np.ones(int(layout.intercept)), mean_squares)
    likelihood = PartitionedLikelihood(data, layout, parameters, level, squares)
    summarised = likelihood.quadratic and data.encoding.count <= MOST_SUMMARISED
    return likelihood.summarised() if summarised else likelihood, level


def _on_likelihood(
    function: Callable[..., Any], restate: Callable[..., Any], columns: Array | None, data: Dataset, first_row: int
) -> Any:
    likelihood = restate(data)[0]
    return function(likelihood if columns is None else likelihood.take(columns), first_row=first_row)


def _anywhere(function: Callable[[Likelihood], Any], likelihood: Likelihood, first_row: int) -> Any:
    return function(likelihood)


def _fingerprints(likelihood: Likelihood, first_row: int) -> Array:
    """Under one seed, columns with the same pattern in different partitions would pass for copies."""
    return likelihood.fingerprints(seed=first_row)


def _compress(likelihood: Likelihood) -> Likelihood:
    return likelihood.compressed


def _merge_compressed(a: Likelihood, b: Likelihood) -> Likelihood:
    """Stack and compress again. Residual sums of squares only ever add, so a close fit loses no precision."""
    design, y = DenseDesign(np.hstack([a.design.transposed(), b.design.transposed()])), np.append(a.y, b.y)
    weight, constant = a.total_weight + b.total_weight, a.constant + b.constant
    return Likelihood(design, a.family, a.parameters, y, np.ones(y.size), np.zeros(y.size), weight, constant).compressed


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


@with_prior_rows.register
def _with_last_partition(likelihood: PartitionedLikelihood, Z: Any, prior: PriorRows) -> PartitionedLikelihood:
    nothing, design = np.zeros(0), as_design(Z[:0], not likelihood.data.is_sparse)
    empty = Likelihood(design, likelihood.family, likelihood.parameters, nothing, nothing, nothing, 0)
    last, kept = (
        with_prior_rows(empty, Z, prior),
        {each.name: getattr(likelihood, each.name) for each in fields(likelihood)},
    )
    return _WithLastPartition(**kept | {"squares": likelihood.squares + last.squares}, last=last)
