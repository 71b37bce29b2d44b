"""Survival times. y is an array of records, each with a ``time`` and a ``status`` that is 1 for an event.

For a model of hazards they may also have an ``entry`` time, and the number of the row's stratum.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.messages.front_end import either, option
from bayesreg.messages.labels import level_name
from bayesreg.responses.base import Reading, Response, Role, Vocabulary, read_numbers

_ROUNDING = np.finfo(float).eps ** 0.5
# "cens" and "censor" are left out: in many published tables they are 1 for an event.
_CENSORED = {"censored", "iscensored", "rightcensored", "cnsr", "alive", "survived"}
_NEGATIONS = {"not", "non", "no", "un"}
_FEWEST_AT_THE_END, _HEAP = 10, 5


_STATUS = Role(
    "status",
    "a column that is 1 where the time ended in an event, and 0 where it was censored",
    ("Surv({y}, {role})", "Surv({entry}, {y}, {role})"),
)


class _Time(Response):
    scorings = ("concordance",)
    is_time = True

    def read(self, y: Any, columns: Mapping[str, Any], rows: int, event: Any = None) -> Reading:
        self.refuse_event(event)
        if isinstance(first := next(iter(np.ravel(columns.get("status", 0))), 0), str):
            raise TypeError(f"status holds text, such as {str(first)!r}; give 1 for an event and 0 for a censored time")
        y = self._with_roles(read_numbers(y, rows), columns, "time")
        self.check_range(y)
        rule = "a status is 1 for an event and 0 for a censored time"
        if np.isin(y["status"], (1, 2)).all():
            rule += ". If 2 marks an event here, subtract 1, or write Surv(time, status == 2) in a formula"
        arguments.require("status", y["status"], (y["status"] == 0) | (y["status"] == 1), rule)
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


class Lifetime(_Time):
    """For a model of the time itself."""

    roles = (_STATUS,)
    words = Vocabulary(
        prediction="the time to an event", axis="mean time", means="times", coefficient_unit="log time ratios"
    )

    def check_range(self, y: Array) -> None:
        rule = f"{self.named} needs positive times. Give such a row half of the unit in which times are recorded"
        arguments.require("y", y["time"], y["time"] > 0, rule)

    def probability_range(self, y: Array, total: Array, cdf: Callable[[Array], Array]) -> tuple[Array, Array]:
        below = cdf(total)
        return below, np.where(y["status"] == 1, below, 1.0)

    def remedy_for_spread(self, too_little: bool) -> str:
        return f"Use {option('family', 'cox')}, which leaves the hazard's shape open. Its effects are hazard ratios."


class SurvivalTime(_Time):
    """For a model of the hazard, which sees only who is at risk at each event."""

    roles = (
        _STATUS,
        Role("entry", "when each row came under observation, if not at time 0", is_outcome=False, is_needed=False),
        Role("strata", "groups that each have a baseline hazard", is_outcome=False, is_needed=False, is_label=True),
    )
    words = Vocabulary(
        prediction="the hazard of an event", axis="relative hazard", means="hazards",
        coefficient_unit="log hazard ratios", misfit_unit="log hazards", percent_unit="%",
    )  # fmt: skip

    def read(self, y: Any, columns: Mapping[str, Any], rows: int, event: Any = None) -> Reading:
        if "strata" not in columns:
            return super().read(y, columns, rows, event)
        codes, labels = read_strata(columns["strata"], rows)
        return super().read(y, {**columns, "strata": codes}, rows, event)._replace(strata=labels)

    def check_range(self, y: Array) -> None:
        """It also ties the times that differ only by rounding."""
        arguments.require("y", y["time"], y["time"] >= 0, "a survival time must be zero or positive")
        if "entry" not in (y.dtype.names or ()):
            y["time"] = tie_near_times(y["time"])
            return
        arguments.require("entry", y["entry"], y["entry"] >= 0, "an entry time must be zero or positive")
        y["entry"], y["time"] = tie_near_times(np.append(y["entry"], y["time"])).reshape(2, -1)
        rule = "a row is at risk after its entry, so its time must be later than that. Correct the row, or drop it"
        arguments.require("entry", y["entry"], y["entry"] < y["time"], rule)


def read_strata(values: Any, rows: int) -> tuple[Array, tuple[str, ...]]:
    """Each row's place among the labels, and those."""
    import pandas as pd

    values = arguments.one_per_row("strata", np.asarray(values), rows)
    codes, labels = pd.factorize(values)
    arguments.require("strata", values, codes >= 0, "every row needs a stratum; drop the rows that have none")
    names, places = np.unique(list(map(level_name, labels.tolist())), return_inverse=True)
    return places[codes], tuple(names.tolist())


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
