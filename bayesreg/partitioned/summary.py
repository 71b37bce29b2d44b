"""What one pass learns of partitioned rows, and how two parts' figures merge."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.families.base import Family
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.profile import Profile, merge_profiles, profile_of_rows
from bayesreg.responses.classes import distinct_labels

MOST_LABELS = 100


class PartitionSummary(NamedTuple):
    """Of some rows of positive weight. The moments are of X's columns, then y, then y - offset."""

    counts: dict[int, int]  # The rows of each partition, by its first.
    weight: float
    mean: Array
    variance: Array
    lowest: float  # Of y.
    highest: float
    offset: float  # The constant offset that gives the same null intercept as the real ones.
    sparse: bool
    entries: int
    profile: Profile | None
    frequency: float  # The copies of all the rows.
    repeated: int  # As ``Dataset.repeated_count``.
    log_weight: float  # Summed over those copies.

    @property
    def rows(self) -> int:
        return sum(self.counts.values())


def summarise(profiled: bool, data: Dataset, first_row: int) -> PartitionSummary:
    weight, offset = float(data.weights.sum()), data.offset_or_zeros
    shares = data.weights / weight
    mean, variance, _ = data.column_moments()
    responses = np.column_stack([data.y, data.y - offset])
    frequency = np.ones(data.y.size) if data.frequency is None else data.frequency
    level = responses[0] + shares @ (responses - responses[0])  # Exact when constant.
    return PartitionSummary(
        {first_row: data.y.size},
        weight,
        np.append(mean, level),
        np.append(variance, shares @ (responses - level) ** 2),
        data.y.min(),
        data.y.max(),
        _typical_offset(data.family, shares, offset),
        sparse.issparse(data.X),
        data.X.size,
        profile_of_rows(data) if profiled else None,
        frequency=float(frequency.sum()),
        repeated=data.repeated_count,
        log_weight=float(frequency @ np.log(data.copy_weights)),
    )


def _typical_offset(family: Family, shares: Array, offset: Array) -> float:
    return family.link.predictor(0.5) - family.null_intercept(np.full(shares.size, 0.5), shares, offset)


def merge_summaries(family: Family, a: PartitionSummary, b: PartitionSummary) -> PartitionSummary:
    """Centred moments merge without cancellation: variance = mean of variances + variance of means."""
    weight, gap = a.weight + b.weight, b.mean - a.mean
    shares = np.array([a.weight, b.weight]) / weight
    return PartitionSummary(
        a.counts | b.counts,
        weight,
        a.mean + shares[1] * gap,
        shares[0] * a.variance + shares[1] * b.variance + shares.prod() * gap**2,
        min(a.lowest, b.lowest),
        max(a.highest, b.highest),
        _typical_offset(family, shares, np.array([a.offset, b.offset])),
        a.sparse or b.sparse,
        a.entries + b.entries,
        a.profile and b.profile and merge_profiles(a.profile, b.profile, a.repeated + b.repeated),
        frequency=a.frequency + b.frequency,
        repeated=a.repeated + b.repeated,
        log_weight=a.log_weight + b.log_weight,
    )


def some_labels(y: Array) -> Array:
    """The distinct labels or, of very many, the first few and the last: enough to tell classes from proportions."""
    labels = distinct_labels(arguments.finite_array("y", y) if y.dtype.kind == "f" else y)
    return np.delete(labels, slice(MOST_LABELS - 1, -1))


def merge_labels(a: Array, b: Array) -> Array:
    return some_labels(np.concatenate([a, b]))
