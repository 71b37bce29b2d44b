"""The user's data when X is a Dask array: checked and summarised in one pass, and left where it is."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesreg import arguments
from bayesreg.arguments import Array
from bayesreg.families.base import Family, Response
from bayesreg.families.binomial import distinct_labels
from bayesreg.front_end import option
from bayesreg.inputs.arrays import read_matrix
from bayesreg.inputs.dataset import NO_WEIGHT, Dataset, read_weights, require_some
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.partitions import Partitions, needs_rows

_MOST_LABELS = 100


class Summary(NamedTuple):
    """Of some rows of positive weight. The moments are of X's columns, then y, then y - offset."""

    rows: int
    weight: float
    mean: Array
    variance: Array
    lowest: float  # Of y.
    highest: float
    offset: float  # The constant offset that gives the same null intercept as the real ones.
    sparse: bool


def _summarise(data: Dataset, first_row: int) -> Summary:
    weight, offset = float(data.weights.sum()), data.offset_or_zeros
    shares = data.weights / weight
    mean, variance, _ = data.column_moments()
    responses = np.column_stack([data.y, data.y - offset])
    level = responses[0] + shares @ (responses - responses[0])  # Exact when constant.
    return Summary(
        data.y.size,
        weight,
        np.append(mean, level),
        np.append(variance, shares @ (responses - level) ** 2),
        data.y.min(),
        data.y.max(),
        _typical_offset(data.family, shares, offset),
        sparse.issparse(data.X),
    )


def _typical_offset(family: Family, shares: Array, offset: Array) -> float:
    return family.link.predictor(0.5) - family.null_intercept(np.full(shares.size, 0.5), shares, offset)


def _merge_summaries(family: Family, a: Summary, b: Summary) -> Summary:
    """Centred moments merge without cancellation: variance = mean of variances + variance of means."""
    weight, gap = a.weight + b.weight, b.mean - a.mean
    shares = np.array([a.weight, b.weight]) / weight
    return Summary(
        a.rows + b.rows,
        weight,
        a.mean + shares[1] * gap,
        shares[0] * a.variance + shares[1] * b.variance + shares.prod() * gap**2,
        min(a.lowest, b.lowest),
        max(a.highest, b.highest),
        _typical_offset(family, shares, np.array([a.offset, b.offset])),
        a.sparse or b.sparse,
    )


def _some_labels(y: Array) -> Array:
    """The distinct labels or, of very many, the first few and the last: enough to tell classes from proportions."""
    labels = distinct_labels(arguments.finite_array("y", y) if y.dtype.kind == "f" else y)
    return np.delete(labels, slice(_MOST_LABELS - 1, -1))


def _merge_labels(a: Array, b: Array) -> Array:
    return _some_labels(np.concatenate([a, b]))


def _find_classes(partitions: Partitions, family: Family, event: Any) -> tuple[Any, ...] | None:
    """A partition may hold one class only, so they are settled first, from y alone."""
    labels = partitions.total(_some_labels, _merge_labels, only="y")
    try:
        return family.read_response(labels, labels.size, event)[1]
    except ValueError:
        if labels.size < _MOST_LABELS:
            raise
        raise ValueError(  # The family would count only the labels that it was shown.
            f"y has at least {_MOST_LABELS} distinct values ({', '.join(map(repr, labels[:3].tolist()))}, ...); "
            f"family={family.name!r} needs two classes, or proportions within [0, 1] with the trials as weights"
        ) from None


@dataclass(frozen=True)
class _Reader:
    """Makes a ``Dataset`` of one partition's rows of positive weight."""

    family: Family
    encoding: Encoding
    classes: tuple[Any, ...] | None
    event: Any
    sparse: bool = False  # If one partition is, all are made so.

    def apply(
        self, function: Callable[[Dataset, int], Any], first_row: int, X: Any, y: Any, weights: Any, offset: Any,
        **companions: Any,
    ) -> Any:  # fmt: skip
        matrix, rows = read_matrix(sparse.csc_array(X) if self.sparse else X, copy=False), X.shape[0]
        y, sizes = self.family.join_response(y, companions, rows)
        if self.classes is None:
            y = self.family.read_response(y, rows, self.event)[0]
        else:
            y = (y == self.classes[1]).astype(float)
        weights = read_weights(weights, rows) * sizes
        offset = None if offset is None else arguments.row_values("offset", offset, rows)
        data = Dataset(matrix, y, weights, offset, self.family, self.encoding, self.classes)
        return function(data.weighted_rows(), first_row) if weights.any() else None


@dataclass(frozen=True, eq=False)
class PartitionedDataset:
    """Stands where a ``Dataset`` does, for everything that can be had from sums over partitions."""

    X: Any
    offset: Any
    family: Family
    encoding: Encoding
    classes: tuple[Any, ...] | None
    partitions: Partitions
    reader: _Reader
    summary: Summary

    @classmethod
    def read(
        cls, X: Any, y: Any, family: Family, weights: Any, offset: Any, event: Any, **companions: Any
    ) -> "PartitionedDataset":
        if not family.row_by_row:
            raise needs_rows(option("family", family.name))
        partitions = Partitions(X, y=y, weights=weights, offset=offset, **companions)
        partitions.pieces["first_row"] = partitions.starts
        require_some(X.shape)
        encoding = Encoding(X.shape[1], None)
        labelled = family.response is Response.PROPORTION and not companions
        classes = _find_classes(partitions, family, event) if labelled else None
        reader = _Reader(family, encoding, classes, event)
        summary = partitions.total(partial(reader.apply, _summarise), partial(_merge_summaries, family))
        if summary is None:
            raise ValueError(NO_WEIGHT)
        return cls(X, offset, family, encoding, classes, partitions, replace(reader, sparse=summary.sparse), summary)

    def total(self, function: Callable[[Dataset, int], Any], merge: Callable[[Any, Any], Any]) -> Any:
        """One pass. ``function`` also gets the number of the partition's first row."""
        return self.partitions.total(partial(self.reader.apply, function), merge)

    def in_memory(self, purpose: str, instead: str = "") -> Dataset:
        raise needs_rows(purpose, instead)

    def with_family(self, family: Family) -> "PartitionedDataset":
        return replace(self, family=family, reader=replace(self.reader, family=family))

    def weighted_rows(self) -> "PartitionedDataset":
        """Each pass drops the rows of weight 0 itself."""
        return self

    @property
    def weighted_count(self) -> int:
        return self.summary.rows

    def check_varies(self) -> None:
        self.family.check_varies(np.array([self.summary.lowest, self.summary.highest]))

    def response_mean(self) -> float:
        return float(self.summary.mean[-2])

    def response_sd(self) -> float:
        return float(np.sqrt(self.summary.variance[-1]))

    def column_moments(self) -> tuple[Array, Array, Array]:
        """Centring fills a sparse column, so it is kept for those far from zero, which are nearly full."""
        mean, variance = self.summary.mean[:-2], self.summary.variance[:-2]
        return mean, variance, (mean**2 > 4 * variance) | (not self.summary.sparse)
