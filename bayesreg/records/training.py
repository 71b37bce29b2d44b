"""How a result was trained: its model, and all that it remembers of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from bayesreg.core.blocks import Block
from bayesreg.families import Family
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import Matrix
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.encoding import Encoding, Unseen
from bayesreg.inputs.frames import Frame, is_frame
from bayesreg.inputs.novelty import warn_if_beyond_curves, warn_if_far, warn_of_novelty
from bayesreg.inputs.profile import Profile, guessed_profile, training_profile
from bayesreg.inputs.responses import new_offsets
from bayesreg.inputs.rows import TrainingRows, needs_rows
from bayesreg.inputs.sources import sources_of
from bayesreg.messages.labels import level_name, short_label
from bayesreg.priors import Prior
from bayesreg.problem.problem import Problem


@dataclass(frozen=True, eq=False)
class Training:
    """``prior`` is the model's own; it acts on (coef - center) * ``sd``. ``classes`` are y's labels, if any."""

    family: Family
    encoding: Encoding
    classes: tuple[Any, ...] | None
    prior: Prior
    sd: Array
    column_variance: Array
    has_intercept: bool
    has_offset: bool
    rows: int  # Of positive weight, each as often as its frequency repeats it.
    total_weight: float  # The sum of the weights times the frequencies.
    response_sd: float
    partitioned: bool = False  # Whether X was on Dask.
    data: TrainingRows | None = None  # The rows themselves, which no file or pickle holds.
    saved_profile: Profile | None = None  # What those hold instead.
    commonest_class: int = 0  # Of several predictors: the one that the others are shown as differences from.
    mean_weight: float = 1.0  # Of an observation. It is 1 where weights count copies.
    weight_columns: dict[str, str] = field(default_factory=dict)  # Of "weights" and "frequency", if they were named.
    role_columns: dict[str, str] = field(default_factory=dict)  # The same, for y and fields such as "strata".
    earlier_rows: float = 0.0  # Those behind a prior that is an earlier posterior.
    carried_exactly: bool = False  # Whether that posterior was the normal that stood for it.

    @classmethod
    def of(cls, data: TrainingRows, problem: Problem, prior: Prior) -> "Training":
        earlier = prior.blocks(data.encoding.count)[-1].prior.provenance.earlier
        return cls(
            family=data.family,
            encoding=data.encoding,
            classes=data.classes,
            prior=problem.completed(prior),
            sd=problem.coordinates.sd,
            column_variance=problem.column_variance,
            has_intercept=problem.coordinates.has_intercept and not data.family.has_thresholds,
            has_offset=data.offset is not None,
            rows=data.repeated_count,
            total_weight=problem.likelihood.weight_sum,
            response_sd=problem.response_sd,
            partitioned=data.is_partitioned,
            data=data,
            commonest_class=_commonest_class(data),
            mean_weight=data.mean_precision,
            weight_columns=data.weight_columns,
            role_columns={} if data.is_partitioned else data.sample.role_columns,
            earlier_rows=earlier.rows if earlier else 0.0,
            carried_exactly=bool(earlier and earlier.is_exact),
        )

    def read_rows(self, X: Any, offset: Any) -> tuple[Matrix, Array, Unseen | None]:
        """New rows and their offsets, checked. Levels that training did not have add the prior's centre to those."""
        matrix, unseen = self.encoding.read(X)
        offset = self.encoding.offset if offset is None else offset
        if offset is None and self.has_offset:
            raise ValueError("the model was fitted with an offset, so predictions need offset= too (0 for none)")
        offset = new_offsets(self.family, X, 0 if offset is None else offset, matrix.shape[0])
        if is_frame(X):
            warn_if_far(self.encoding, matrix, *self._ranges)
            warn_if_beyond_curves(self.encoding, matrix)
        if unseen is not None:
            warn_of_novelty(self.encoding, unseen)
            centers = np.array([self.encoding.terms[place].center for place in unseen.terms])
            offset = (offset.T + unseen.matrix @ centers).T
        return matrix, offset, unseen

    def column_in(self, X: Any, role: str) -> str | None:
        """The column that held the weights or the frequency in training, if these new rows have it too."""
        name = self.weight_columns.get(role)
        return name if name is not None and is_frame(X) and name in Frame(X).labels else None

    def __getstate__(self) -> dict[str, Any]:
        state = {each.name: getattr(self, each.name) for each in fields(self)}
        return state | {"data": None, "saved_profile": self.known_profile}

    @cached_property
    def known_profile(self) -> Profile | None:
        """None for a file that was saved without one."""
        return self.saved_profile if self.data is None else training_profile(self.data)

    @property
    def profile(self) -> Profile:
        return self.known_profile or guessed_profile(self.encoding, self.column_variance)

    @cached_property
    def _ranges(self) -> tuple[Array, Array, Array]:
        """The features that are the user's own numbers and vary, and their least and greatest values."""
        numeric = [source for source in sources_of(self.encoding) if not source.categorical]
        low, high = self.profile.numbers[:, 2:4].T
        kept = np.array([source.plain for source in numeric], dtype=bool) & (low < high)
        return np.array([source.place for source in numeric], dtype=int)[kept], low[kept], high[kept]

    @property
    def references(self) -> dict[str, str]:
        """For each category, the level that the others are shown as differences from."""
        return self.profile.commonest() | self.encoding.earlier_references | self.encoding.references

    @property
    def blocks(self) -> list[Block]:
        return self.prior.blocks(self.encoding.count)

    def centers_and_factors(self) -> tuple[Array, Array]:
        return self.prior.per_column(self.encoding.count)

    @property
    def has_level(self) -> bool:
        """Whether a constant column would add nothing."""
        return self.has_intercept or self.family.ignores_level

    @property
    def class_names(self) -> list[str]:
        """Where a prediction is a probability for each."""
        return [level_name(label) for label in self.family.classes]

    @property
    def coef_classes(self) -> list[str]:
        """The same, if each has coefficients of its own."""
        return self.class_names if self.family.class_axis else []

    def for_each_class(self, names: Sequence[str]) -> list[str]:
        return (
            [f"{label}: {name}" for label in self.coef_classes for name in names] if self.coef_classes else list(names)
        )

    def row_labels(self) -> list[str]:
        """Of a table with the intercepts first."""
        intercept = [self.encoding.apart("intercept")] if self.has_intercept else []
        return self.for_each_class(intercept) + self.for_each_class(self.encoding.names)

    @property
    def coefficient_rows(self) -> slice:
        """In that table."""
        count = len(self.coef_classes) or 1
        return slice(count * self.has_intercept, count * (self.has_intercept + self.encoding.count))

    def with_intercept(self, intercept: Any, coef: Array) -> Array:
        """Values in the order of ``row_labels``."""
        return np.append(np.resize(intercept, self.coefficient_rows.start), coef)


def _commonest_class(data: Any) -> int:
    return int(np.bincount(data.y.astype(int), data.weights).argmax()) if data.family.classes else 0


def event_note(training: Training) -> str:
    """For a printout or title, as in ", event 'case'". Empty where y held numbers, which speak for themselves."""
    return (
        ""
        if training.classes is None or training.family.classes
        else f", event {short_label(repr(training.classes[1]), 40)}"
    )


def rows_for(purpose: str, fit: Any, instead: str = "score predict() on held-out rows") -> Dataset:
    """A fit's training rows, for what needs them all in memory."""
    if fit.training.partitioned:
        raise needs_rows(purpose, instead)
    if fit.data is None:
        raise ValueError(f"{purpose} needs the training rows, which this posterior does not hold; fit it again")
    return fit.data
