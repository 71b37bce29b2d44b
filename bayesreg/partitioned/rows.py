"""The user's data when X is on Dask: checked and summarised in a pass or two, and left where it is."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from bayesreg.families.base import Family
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import read_matrix
from bayesreg.inputs.dataset import NO_WEIGHT, Dataset, read_row_weights, require_some, weight_columns
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.formulas import Formula
from bayesreg.inputs.profile import Profile, profile_of_rows, training_profile
from bayesreg.inputs.roles import Roles
from bayesreg.inputs.rows import OfRows, is_in_parts, needs_rows
from bayesreg.messages.front_end import option
from bayesreg.messages.progress import Progress
from bayesreg.partitioned.frames import Recipe, survey_frame
from bayesreg.partitioned.passes import Partitions
from bayesreg.partitioned.summary import (
    MOST_LABELS,
    PartitionSummary,
    merge_labels,
    merge_summaries,
    some_labels,
    summarise,
)
from bayesreg.responses import ROLES

_SAMPLED_ROWS, _FEWEST_SAMPLED, _SAMPLED_ENTRIES = 100_000, 2000, 10**7

Pass = Callable[[OfRows, Callable[[Any, Any], Any]], Any]  # With the function that merges two results.


def _find_classes(labels: Array, family: Family, event: Any) -> tuple[Any, ...] | None:
    """A partition may hold one class only, so they are settled first."""
    try:
        return family.response.read(labels, {}, labels.size, event).classes
    except ValueError:
        if labels.size < MOST_LABELS:
            raise
        raise ValueError(  # The family would count only the labels that it was shown.
            f"y has at least {MOST_LABELS} distinct values ({', '.join(map(repr, labels[:3].tolist()))}, ...); "
            f"family={family.name!r} needs two classes, or proportions within [0, 1] with the trials as weights"
        ) from None


@dataclass(frozen=True)
class _Reader:
    """Makes a ``Dataset`` of one partition's rows of positive weight."""

    family: Family
    encoding: Encoding
    classes: tuple[Any, ...] | None
    event: Any
    recipe: Recipe | None  # For a frame.
    sparse: bool = False  # If one partition is, all are made so.

    def apply(self, function: OfRows, first_row: int, X: Any, **roles: Any) -> Any:
        if self.recipe is None:
            matrix, places, held = read_matrix(sparse.csc_array(X) if self.sparse else X, copy=False), None, None
        elif (part := self.recipe.read(self.encoding, X)) is None:
            return None
        else:
            matrix, roles, places, held = part
        rows, y, weights, offset = matrix.shape[0], *(roles.pop(role, None) for role in ("y", "weights", "offset"))
        frequency = roles.pop("frequency", None)
        with arguments.numbering_rows(places):
            if self.classes is None:
                y, sizes, *_ = self.family.response.read(y, roles, rows, self.event)
            else:
                y, sizes, *_ = self.family.response.read_like(y, roles, rows, self.classes)
            weights, frequency = read_row_weights(weights, frequency, rows)
            weights = weights * sizes
            offset = None if offset is None else arguments.row_values("offset", offset, rows)
        data = Dataset(
            matrix, y, weights, offset, self.family, self.encoding, self.classes, places, held, frequency=frequency
        )
        return function(data.weighted_rows(), first_row) if weights.any() else None


@dataclass(frozen=True, eq=False)
class PartitionedDataset:
    """Stands where a ``Dataset`` does, for everything that can be had from sums over partitions."""

    offset: Any
    family: Family
    encoding: Encoding
    classes: tuple[Any, ...] | None
    partitions: Partitions
    reader: _Reader
    summary: PartitionSummary
    route: Pass | None = None  # To the rows, if they are only some of the partitions'.
    weight_columns: dict[str, str] = field(default_factory=dict)

    is_partitioned: ClassVar[bool] = True

    @classmethod
    def read(cls, X: Any, family: Family, roles: Roles, event: Any, missing: str) -> "PartitionedDataset":
        response, offset = family.response, roles["offset"]
        # A partition's summary holds a few numbers about y, which must be enough to start a fit from.
        is_plain = family.row_by_row and family.mean_follows_link and all(role.is_size for role in response.roles)
        if not is_plain:
            raise needs_rows(option(*next(iter(family.modifiers.items()), ("family", family.name))))
        labelled, recipe = response.is_label and roles.keys().isdisjoint(ROLES), None
        with Progress("Reading the rows"):
            if isinstance(X, Formula) or is_in_parts(X):
                partitions, recipe, encoding, labels = survey_frame(X, roles, missing, labelled)
            else:
                partitions, encoding = Partitions.of_array(X, **roles).numbered(X.chunks[0]), Encoding(X.shape[1], None)
                require_some(X.shape)
                labels = partitions.total(some_labels, merge_labels, only="y") if labelled else None
            classes = _find_classes(labels, family, event) if labelled else None
            reader = _Reader(family, encoding, classes, event, recipe)
            summary = partitions.total(
                partial(reader.apply, partial(summarise, True)), partial(merge_summaries, family)
            )
        if summary is None:
            raise ValueError(NO_WEIGHT)
        reader, columns = replace(reader, sparse=summary.sparse), weight_columns(roles)
        return cls(offset, family, encoding, classes, partitions, reader, summary, weight_columns=columns)

    def total(self, function: OfRows, merge: Callable[[Any, Any], Any]) -> Any:
        """One pass."""
        if self.route is not None:
            return self.route(function, merge)
        reader = replace(self.reader, family=self.family, encoding=self.encoding)
        return self.partitions.total(partial(reader.apply, function), merge)

    def through(self, route: Pass) -> Self:
        """The rows that the ``route`` passes over. Summarising them takes a pass."""
        if (summary := route(partial(summarise, False), partial(merge_summaries, self.family))) is None:
            raise ValueError(NO_WEIGHT)
        return replace(self, route=route, summary=summary)

    def without(self, places: Array) -> Self:
        """The rows at these ``places`` of a ``sample`` are left out."""
        return self.through(lambda function, merge: self.total(partial(_unless_at, places, function), merge))

    @cached_property
    def sample(self) -> Dataset:
        """A bounded number of random rows in memory, or all if they are few. It is the same for any partitioning."""
        counts, rows = self.summary.counts, self.summary.rows
        most = int(np.clip(_SAMPLED_ENTRIES * rows / max(self.summary.entries, 1), _FEWEST_SAMPLED, _SAMPLED_ROWS))
        chosen = np.sort(np.random.default_rng(0).choice(rows, min(rows, most), replace=False, shuffle=False))
        starts = np.cumsum([0, *counts.values()])
        own = np.split(chosen, np.searchsorted(chosen, starts[1:-1]))
        by_part = {first: some - start for first, some, start in zip(counts, own, starts, strict=False)}
        return self.total(partial(_chosen_rows, by_part), Dataset.joined)

    def in_memory(self, purpose: str, instead: str = "") -> Dataset:
        raise needs_rows(purpose, instead)

    def with_family(self, family: Family) -> Self:
        return replace(self, family=family)

    def with_encoding(self, encoding: Encoding) -> Self:
        return replace(self, encoding=encoding)

    def read_again(self, X: Any, encoding: Encoding) -> Self:
        data = replace(self, encoding=encoding, reader=replace(self.reader, sparse=False))
        summary = data.total(partial(summarise, True), partial(merge_summaries, self.family))
        return replace(data, summary=summary, reader=replace(data.reader, sparse=summary.sparse))

    def with_columns(self, encoding: Encoding, kept: Array) -> Self:
        kept = np.append(kept, [True, True])
        summary = self.summary._replace(mean=self.summary.mean[kept], variance=self.summary.variance[kept])
        return replace(self, encoding=encoding, summary=summary)

    def weighted_rows(self) -> Self:
        """Each pass drops the rows of weight 0 itself."""
        return self

    @property
    def shape(self) -> tuple[int, int]:
        return self.summary.rows if self.reader.recipe else sum(self.partitions.heights), self.encoding.count

    @property
    def is_sparse(self) -> bool:
        return self.summary.sparse

    @property
    def entries(self) -> int:
        return self.summary.entries

    @property
    def weight_sum(self) -> float:
        return self.summary.weight

    @property
    def copy_count(self) -> float:
        return self.summary.frequency

    @property
    def weighted_count(self) -> int:
        return self.summary.rows

    @property
    def repeated_count(self) -> int:
        return self.summary.repeated

    @property
    def observation_count(self) -> float:
        return self.summary.weight if self.family.weights_are_copies else self.summary.frequency

    @property
    def mean_precision(self) -> float:
        return self.summary.weight / self.observation_count

    def check_varies(self) -> None:
        self.family.check_varies(np.array([self.summary.lowest, self.summary.highest]))

    def response_mean(self) -> float:
        return float(self.summary.mean[-2])

    def response_sd(self) -> float:
        return float(np.sqrt(self.summary.variance[-1]))

    def column_moments(self) -> tuple[Array, Array, Array]:
        """Centring fills a sparse column, so it is kept for those far from zero, which are nearly full."""
        mean, variance = self.summary.mean[:-2], self.summary.variance[:-2]
        far = (mean**2 > 4 * variance) & ~self.encoding.indicators
        return mean, variance, far | (not self.summary.sparse)


def _places(data: Dataset, first_row: int) -> Array:
    return first_row + (np.arange(data.y.size) if data.places is None else data.places)


def _chosen_rows(by_part: dict[int, Array], data: Dataset, first_row: int) -> Dataset | None:
    chosen = by_part[first_row]
    return replace(data, places=_places(data, first_row)).take(chosen) if chosen.size else None


def _unless_at(places: Array, function: OfRows, data: Dataset, first_row: int) -> Any:
    kept = np.flatnonzero(~np.isin(_places(data, first_row), places))
    return function(data.take(kept), first_row) if kept.size else None


@training_profile.register
def _profile(data: PartitionedDataset) -> Profile:
    profile = data.summary.profile or profile_of_rows(data.sample)
    return profile._replace(levels=data.encoding.ordered(profile.levels))
