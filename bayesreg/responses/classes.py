"""Responses that are labels: one of two, which may be a proportion of trials, or one of several."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.guards import arguments, limits
from bayesreg.guards.arguments import Array
from bayesreg.messages.front_end import either, option
from bayesreg.messages.labels import level_name, listing
from bayesreg.responses.base import Reading, Response, Role, Tally, Vocabulary, is_whole, read_numbers

_OF_PROBABILITIES = Vocabulary(
    means="probabilities", coefficient_unit="log odds", misfit_unit="log odds", percent_unit=" percentage points"
)


class Proportion(Response):
    """y is the share of a row's trials that are events. Two labels become 0 and 1."""

    roles = (
        Role(
            "failures",
            "where the target counts successes: the failures beside them",
            ("cbind({y}, {role})",),
            is_size=True,
        ),
        Role(
            "trials",
            "where the target counts successes: out of how many",
            ("cbind({y}, {role} - {y})",),
            is_outcome=False,
            is_size=True,
        ),
    )
    words = _OF_PROBABILITIES._replace(prediction="the probability that {y} is {event}", axis="probability of {y}")
    scorings = (*Response.scorings, "auc")
    is_discrete = is_label = has_event = has_trials = True

    def read(self, y: Any, columns: Mapping[str, Any], rows: int, event: Any = None) -> Reading:
        y, trials = _as_proportion(y, columns, rows)
        labels = plain_labels(y, rows)
        if isinstance(event, tuple):  # An earlier fit's two classes, of which these rows may have only one.
            if set(distinct_labels(labels).tolist()) <= set(event):
                return Reading((labels == event[1]).astype(float), trials, event)
            event = None
        if labels.dtype.kind in "biuf" and event is None and labels.min() >= 0 and labels.max() <= 1:
            return Reading(labels.astype(float), trials)
        y, classes = _two_classes(labels, event)
        return Reading(y, trials, classes)

    def read_like(self, y: Any, columns: Mapping[str, Any], rows: int, classes: tuple[Any, ...] | None) -> Reading:
        y, trials = _as_proportion(y, columns, rows)
        if classes is not None:
            return Reading(_places_among(classes, y, rows), trials, classes)
        y = read_numbers(y, rows)
        arguments.require("y", y, (y >= 0) & (y <= 1), "the model was fitted to y within [0, 1]")
        return Reading(y, trials)

    def check_varies(self, y: Array) -> None:
        if y.max() == 0 or y.min() == 1:
            raise ValueError(
                f"y has one class only ({'no' if y[0] == 0 else 'every'} row of positive weight is an event); "
                f"{self.named} needs rows of both classes"
            )

    def warn_if_misread(self, y: Array, given: Mapping[str, str | None]) -> None:
        if not given and not is_whole(y).all():
            warn(
                f"y holds proportions such as {y[~is_whole(y)][0]:.4g}, but there are no weights, so each of the "
                f"{y.size:,} rows counts as one trial, and that sets the width of the intervals. Give the trials as "
                f"{either('weights=', '--weights')}, or the successes with {option('trials')}.",
                ModelWarning,
            )

    def tally(self, y: Array, weights: Array) -> Tally:
        """A weight counts a row's trials if it is a positive whole number; any other row has one."""
        counted = (weights > 0) & is_whole(weights)
        trials = np.where(counted, np.round(weights), 1.0)
        events = y * trials
        return Tally(np.where(is_whole(events), np.round(events), events), trials, weights / trials)

    def observations(self, y: Array, weights: Array) -> tuple[Array, Array, Array]:
        counts = np.column_stack([weights * (1 - y), weights * y])
        rows, events = np.nonzero(counts)
        return rows, events.astype(float), counts[rows, events]

    def is_binary(self, y: Array) -> bool:
        return bool(is_whole(y).all())

    def strata(self, y: Array) -> Array:
        return y

    def outcomes(self, y: Array) -> list[tuple[str, Array]]:
        return [("the rarer class", y), ("the rarer class", 1 - y)]

    def remedy_for_spread(self, too_little: bool) -> str:
        if too_little:
            return f"Give each row a random effect, with (1 | id) in {either('a formula', '--formula')}."
        return (
            f"Use {option('family', 'gaussian')}, which learns the spread, on the proportions and without the weights."
        )


class Classes(Response):
    """y is the place of a row's label among the family's ``classes``, which are in sort order."""

    words = _OF_PROBABILITIES._replace(prediction="the probability of each {y}", axis="probability of each {y}")
    is_discrete = is_label = True

    def read(self, y: Any, columns: Mapping[str, Any], rows: int, event: Any = None) -> Reading:
        self.refuse_event(event)
        labels = plain_labels(y, rows)
        if labels.dtype.kind == "f":
            rule = f"{self.named} needs labels, as text or whole numbers. For a quantity, leave it out"
            arguments.require("y", labels, labels % 1 == 0, rule)
        return self._numbered(labels)

    def _numbered(self, labels: Array) -> Reading:
        classes = distinct_labels(labels)
        if classes.size == 1:
            raise ValueError(f"y has one class only ({classes.tolist()[0]!r}); {self.named} needs more")
        remedy = "merge the rare ones, or use another family if y is a quantity"
        limits.require_at_most(f"y, with {classes.size:,} classes,", classes.size, limits.MOST_CLASSES, remedy)
        return Reading(np.searchsorted(classes, labels).astype(float), classes=tuple(classes.tolist()))

    def read_like(self, y: Any, columns: Mapping[str, Any], rows: int, classes: tuple[Any, ...] | None) -> Reading:
        return Reading(_places_among(self.family.classes, y, rows), classes=classes)

    def check_varies(self, y: Array) -> None:
        classes = self.family.classes
        if not (counts := np.bincount(y.astype(int), minlength=len(classes))).all():
            raise ValueError(
                f"no row of positive weight has the class {classes[counts.argmin()]!r}, so no optimum exists; "
                f"leave its rows out{either(', or give an intercept_prior', '') * (not self.is_ordered)}"
            )

    def typical(self, y: Array, weights: Array) -> float:
        return 1 / len(self.family.classes)

    def spread(self, y: Array, shares: Array, offset: Array) -> float:
        return 1.0

    def strata(self, y: Array) -> Array:
        return y

    def outcomes(self, y: Array) -> list[tuple[str, Array]]:
        return [(f"the class {label!r}", y == k) for k, label in enumerate(self.family.classes)]

    def on_scale_of_mean(self, y: Array) -> Array:
        return y[:, None] == np.arange(len(self.family.classes))


class OrderedClasses(Classes):
    """The ``classes`` rise: as an ordered category declares them, or else as numbers do."""

    is_ordered = True

    def read(self, y: Any, columns: Mapping[str, Any], rows: int, event: Any = None) -> Reading:
        """A grade may be a fraction, such as 3.5."""
        self.refuse_event(event)
        return self._numbered(plain_labels(y, rows))

    def in_order(self, reading: Reading, order: list[str] | None) -> Reading:
        assert reading.classes is not None
        names = list(map(level_name, reading.classes))
        if order is None:
            if any(isinstance(label, str | bytes) for label in reading.classes):
                how = either("pd.Categorical(y, [lowest, ..., highest], ordered=True)", "--order LOWEST ... HIGHEST")
                raise ValueError(
                    f"{self.named} needs the order of the labels {listing(names, 10)}, and their spelling does not "
                    f"give it. Declare it with {how}, or use {option('family', 'multinomial')} if they have none"
                )
            return reading
        if empty := [name for name in order if name not in names]:
            warn(f"No row has the class {listing(empty)}, so it is left out, and is never predicted.", ModelWarning)
        rising = np.argsort([order.index(name) for name in names])
        return Reading(
            np.argsort(rising)[reading.y.astype(int)] * 1.0, classes=tuple(reading.classes[k] for k in rising)
        )


def _as_proportion(y: Any, columns: Mapping[str, Any], rows: int) -> tuple[Any, Any]:
    """Successes, with their trials or failures, become a proportion and its trials."""
    if not columns:
        return y, 1.0
    (role, others), *more = columns.items()
    if more:
        raise ValueError(f"{option('trials')} and {option('failures')} say the same thing; leave one of them out")
    y, others = read_numbers(y, rows), arguments.row_values(role, others, rows)
    arguments.require(role, others, (others >= 0) & is_whole(others), f"{role} are whole numbers from 0")
    rule = f"with {role}, y counts successes. For proportions, give the trials as {option('weights')}"
    arguments.require("y", y, (y >= 0) & is_whole(y), rule)
    trials = others if role == "trials" else y + others
    arguments.require("y", y, y <= trials, "there cannot be more successes than trials")
    return y / np.maximum(trials, 1), trials


def _places_among(classes: tuple[Any, ...], y: Any, rows: int) -> Array:
    labels, places = arguments.one_per_row("y", np.asarray(y), rows), np.full(rows, np.nan)
    for place, label in enumerate(classes):
        places[labels == label] = place
    *first, last = map(repr, classes)
    known = ", ".join(first[:10] + ["..."] if len(first) > 10 else first)
    arguments.require(
        "y", labels, ~np.isnan(places), f"the model was fitted to the labels {known} and {last}; use those"
    )
    return places


def plain_labels(y: Any, rows: int) -> Array:
    """One for each row. Numbers are in a numeric array, and finite."""
    labels = arguments.one_per_row("y", np.asarray(y), rows)
    if labels.dtype.kind == "O" and all(isinstance(label, int | float | np.number) for label in labels):
        labels = np.array(labels.tolist())
    if labels.dtype.kind in "biuf":
        arguments.finite_array("y", y)
    return labels


def _is_missing(label: Any) -> bool:
    return label is None or str(label != label) != "False"  # NaN differs from itself; pandas.NA will not say.


def distinct_labels(labels: Array) -> Array:
    if labels.dtype.kind == "O":
        present = np.array([not _is_missing(label) for label in labels])
        arguments.require("y", labels, present, "every row needs a label; drop the rows that have none")
    try:
        return np.unique(labels)
    except TypeError:
        raise TypeError("y mixes labels of different types, such as text and numbers; use one type") from None


def _two_classes(labels: Array, event: Any) -> tuple[Array, tuple[Any, Any]]:
    classes = distinct_labels(labels).tolist()
    if len(classes) == 1:
        raise ValueError(
            f"y has one class only ({classes[0]!r}); {option('family', 'binomial')} needs rows of both classes"
        )
    if len(classes) > 2:
        raise ValueError(
            f"y has {len(classes)} distinct values ({', '.join(map(repr, classes[:3]))}, ...); "
            f"{option('family', 'binomial')} needs two classes, or proportions within [0, 1] with the trials as "
            + either("weights", "--weights")
            + f". For numbers of successes, give {option('trials')}; "
            + f"for more classes, {option('family', 'multinomial')}"
        )
    if event is not None and event not in classes:
        raise ValueError(f"{option('event', event)} is not a label in y; choose {classes[0]!r} or {classes[1]!r}")
    other, event = classes if event is None or event == classes[1] else classes[::-1]
    return (labels == event).astype(float), (other, event)
