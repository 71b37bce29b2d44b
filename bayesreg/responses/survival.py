"""Survival times. y is an array of records, each with a ``time`` and a ``status`` that is 1 for an event."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.messages.front_end import either, option
from bayesreg.responses.base import Reading, Response, Role, Vocabulary, read_numbers

_ROUNDING = np.finfo(float).eps ** 0.5
# "cens" and "censor" are left out: in many published tables they are 1 for an event.
_CENSORED = {"censored", "iscensored", "rightcensored", "cnsr", "alive", "survived"}
_NEGATIONS = {"not", "non", "no", "un"}
_FEWEST_AT_THE_END, _HEAP = 10, 5


class SurvivalTime(Response):
    roles = (
        Role(
            "status",
            "a column that is 1 where the time ended in an event, and 0 where it was censored",
            ("Surv({y}, {role})",),
        ),
    )
    words = Vocabulary(
        prediction="the hazard of an event", axis="relative hazard", means="hazards",
        coefficient_unit="log hazard ratios", misfit_unit="log hazards", percent_unit="%",
    )  # fmt: skip
    scorings = ("concordance",)

    def read(self, y: Any, columns: Mapping[str, Any], rows: int, event: Any = None) -> Reading:
        self.refuse_event(event)
        if isinstance(first := next(iter(np.ravel(columns.get("status", 0))), 0), str):
            raise TypeError(f"status holds text, such as {str(first)!r}; give 1 for an event and 0 for a censored time")
        y = self._with_roles(read_numbers(y, rows), columns, "time")
        arguments.require("y", y["time"], y["time"] >= 0, "a survival time must be zero or positive")
        y["time"], status = tie_near_times(y["time"]), y["status"]
        rule = "a status is 1 for an event and 0 for a censored time"
        if np.isin(status, (1, 2)).all():
            rule += ". If 2 marks an event here, subtract 1"
        arguments.require("status", status, (status == 0) | (status == 1), rule)
        return Reading(y)

    def check_varies(self, y: Array) -> None:
        if not y["status"].any():
            raise ValueError(
                f"there are no events: {either('status', '--status')} is 0 in every row of positive weight, so the "
                "rows say nothing of the hazard. Check that 1 marks an event"
            )

    def warn_if_misread(self, y: Array, given: Mapping[str, str | None]) -> None:
        """Of signs that the status marks the censored times, and not the events."""
        if y["status"].all():  # Reversed, there would be no event to fit.
            return
        name, last = given["status"], y["time"] == y["time"].max()
        if name is not None and _means_censored(name):
            sign = f"its column is named {name!r}"
        elif _is_end_of_study(y, last):
            sign = f"it is 1 in all {last.sum():,} rows at the longest time, {y['time'].max():g}, as when a study ends"
        else:
            return
        warn(
            f"{option('status')} must be 1 for an event and 0 for a censored time, but {sign}. If it is 1 where a time "
            "was censored, every effect is wrong: give a column that holds 1 minus it, under a name such as 'event'.",
            ModelWarning,
        )

    def typical(self, y: Array, weights: Array) -> float:
        return float(np.average(y["status"], weights=weights))

    def spread(self, y: Array, shares: Array, offset: Array) -> float:
        return 1.0

    def strata(self, y: Array) -> Array:
        return y["status"]

    def outcomes(self, y: Array) -> list[tuple[str, Array]]:
        return [("an event", y["status"]), ("", 1 - y["status"])]


def tie_tolerance(times: Array) -> float:
    """The widest gap among these distinct times that is put down to rounding.

    As in coxph (aeqSurv), it is sqrt(eps) times their mean, or times 1 if that is more. But the scale is at most 1,000
    times their median, so that neither tiny units nor one enormous time can tie all the rest.
    """
    return _ROUNDING * min(max(float(times.mean()), 1.0), 1000 * float(np.median(times)))


def tie_near_times(times: Array) -> Array:
    """Each run of times that differ only by rounding takes its least value."""
    distinct, places = np.unique(times, return_inverse=True)
    starts = np.append(True, np.diff(distinct) > tie_tolerance(distinct))
    return distinct[starts][np.cumsum(starts) - 1][places]


def _means_censored(name: str) -> bool:
    words = {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*", name)}
    return bool(words & _CENSORED) and not words & _NEGATIONS


def _is_end_of_study(y: Array, last: Array) -> bool:
    """Whether the longest time has only events, and many times more than any other time has rows."""
    others = np.unique(y["time"][~last], return_counts=True)[1]
    heap = max(_FEWEST_AT_THE_END, _HEAP * others.max(initial=0))
    return bool(y["status"][last].all() and last.sum() >= heap)
