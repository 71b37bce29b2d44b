"""Signs that a survival model's status marks the censored times, and not the events."""

import re
from typing import Any

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.arguments import Array
from bayesreg.front_end import option
from bayesreg.inputs.formulas import Formula
from bayesreg.inputs.frames import Frame, is_frame

# "cens" and "censor" are left out: in many published tables they are 1 for an event.
_CENSORED = {"censored", "iscensored", "rightcensored", "cnsr", "alive", "survived"}
_NEGATIONS = {"not", "non", "no", "un"}
_FEWEST_AT_THE_END, _HEAP = 10, 5


def warn_if_status_is_reversed(X: Any, status: Any, y: Array) -> None:
    """``status`` is as it was given, and ``y`` as it was read."""
    if y["status"].all():  # Reversed, there would be no event to fit.
        return
    name, last = _column_name(X, status), y["time"] == y["time"].max()
    if name is not None and _means_censored(name):
        sign = f"its column is named {name!r}"
    elif _is_end_of_study(y, last):
        sign = f"it is 1 in all {last.sum():,} rows at the longest time, {y['time'].max():g}, as when a study ends"
    else:
        return
    warn(
        f"{option('status')} must be 1 for an event and 0 for a censored time, but {sign}. If it is 1 where a time was "
        "censored, every effect is wrong: give a column that holds 1 minus it, under a name such as 'event'.",
        ModelWarning,
    )


def _column_name(X: Any, status: Any) -> str | None:
    """A series keeps its name when it is negated, so its name counts only if X has the same values under it."""
    if isinstance(status, str):
        return status
    frame = X.frame if isinstance(X, Formula) else Frame(X) if is_frame(X) else None
    if frame is None or not isinstance(name := getattr(status, "name", None), str) or name not in frame.labels:
        return None
    return name if not frame.gaps(name).any() and np.array_equal(frame.values(name), np.asarray(status)) else None


def _means_censored(name: str) -> bool:
    words = {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*", name)}
    return bool(words & _CENSORED) and not words & _NEGATIONS


def _is_end_of_study(y: Array, last: Array) -> bool:
    """Whether the longest time has only events, and many times more than any other time has rows."""
    others = np.unique(y["time"][~last], return_counts=True)[1]
    heap = max(_FEWEST_AT_THE_END, _HEAP * others.max(initial=0))
    return bool(y["status"][last].all() and last.sum() >= heap)
