"""A frame's columns and rows that are seldom meant as data. Exact sums are an error, and the rest get warnings."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.guards.arguments import Array
from bayesreg.inputs import text
from bayesreg.inputs.column_kinds import (
    FEWEST_ROWS,
    TextKind,
    is_named_as_labels,
    kind_of_text,
    may_label_rows,
    numbers_rows,
)
from bayesreg.inputs.frames import Frame, Levels
from bayesreg.inputs.summary_rows import SUMMED_COLUMNS, SummaryRow, find_summary_rows, titled_rows
from bayesreg.messages import front_end
from bayesreg.messages.front_end import either
from bayesreg.messages.labels import listing

_OUTER_COLUMNS = 200  # Row labels stand within this many of either side.


def warn_of_suspects(
    frame: Frame,
    features: Sequence[str],
    response: Any,
    *,
    declared: Collection[str] = (),
    missing: str = "raise",
    all_numbers: bool = False,
) -> None:
    """Call it before rows are dropped: a total counts them too.

    ``response`` is a column's name, or values. The ``declared`` columns are categories, by a formula's C(x).
    ``all_numbers`` says that the features are known to be numbers, which saves asking each for its type.
    """
    target = [response] if isinstance(response, str) else []
    kinds = {
        name: "number" if all_numbers and name not in target else frame.kind(name) for name in [*features, *target]
    }
    numeric = [name for name in features if kinds[name] == "number"]
    outer = dict.fromkeys(numeric[:_OUTER_COLUMNS] + numeric[-_OUTER_COLUMNS:])
    named = (name for name in outer if name not in declared and may_label_rows(name))
    labels = [name for name in named if numbers_rows(name, frame.numbers(name), alone=len(features) == 1)]
    doubts: dict[str, dict[str, str]] = defaultdict(dict)  # For each kind of doubt, the columns and their evidence.
    doubts["labels"] = dict.fromkeys(labels, "")
    titled: dict[int, str] = {}
    for name in (name for name, kind in kinds.items() if kind in ("text", "category")):
        levels = frame.levels(name)
        titled |= titled_rows(levels)
        undeclared = kinds[name] == "text" and name not in declared and name not in target
        doubt, evidence = _doubt(name, levels) if undeclared else ("", "")
        if doubt:
            doubts[doubt][name] = evidence
        if doubt != "stray words" and (marks := _missing_marks(levels)):
            doubts["missing marks"][name] = marks
    for doubt, columns in doubts.items():
        if columns and (message := _message(doubt, columns)):
            warn(message, ModelWarning)

    summed = itertools.islice((name for name in numeric if name not in labels), SUMMED_COLUMNS)
    found = find_summary_rows(_response_numbers(frame, response), [frame.numbers(name) for name in summed], titled)
    rows = sorted(found.keys() | titled.keys())
    rows = [row for row in rows if missing != "drop" or not any(frame.gaps(name)[row] for name in kinds)]
    if any(row in found and found[row].exact for row in rows):
        raise _refusal({row: found[row] for row in rows if row in found})
    for row in rows:
        reason = f"holds {found[row].holds}" if row in found else f"is labelled {titled[row]!r}"
        warn(
            f"{front_end.row(row).capitalize()} {reason}, but is fitted as an observation. If it is a summary, "
            "remove it.",
            ModelWarning,
        )


def _refusal(found: dict[int, SummaryRow]) -> ValueError:
    """The rows are not left out, as arrays that the user pairs with the frame would then be too long."""
    first, *others = sorted(found, key=lambda row: not found[row].exact)
    also = f", and there are more summaries ({', '.join(map(front_end.row, others[:8]))})" if others else ""
    example = f", as by frame.drop(frame.index[{sorted(found)}]) in pandas" if len(found) <= 9 else ""
    return ValueError(
        f"{front_end.row(first)} holds {found[first].holds}{also}. A total is no observation, and one can reverse a "
        f"slope; remove {'them' if others else 'it'}{either(example, '')}"
    )


def _response_numbers(frame: Frame, response: Any) -> Array | None:
    if isinstance(response, str):
        return frame.numbers(response) if frame.kind(response) == "number" else None
    values = np.asarray(response)
    return values.astype(float).ravel() if values.dtype.kind in "iuf" and values.size == frame.rows else None


def _doubt(name: str, levels: Levels) -> tuple[str, str]:
    """Why a column of text may be no category, and the evidence."""
    codes, names = levels
    if not names:
        return "", ""
    example = next((level for level in names if not text.is_missing_mark(level)), "")
    evidence = f"such as {example[:40]!r}; {len(names):,} level{'s' * (len(names) > 1)}"
    if (kind := kind_of_text(names)) is TextKind.DATES:
        return "dates", evidence
    if kind in (TextKind.NUMERALS, TextKind.MEASUREMENTS):
        numeric = np.array([text.is_numeral(level) for level in names])
        rows = numeric[codes[codes >= 0]]
        # Among a few levels, a word that recurs is one more of them, as in 0, 1, 2, "3+".
        if not numeric.all() and rows.mean() > 0.5 and (len(names) > text.FEW_LEVELS or np.sum(~rows) <= 2):
            words = [level[:40] for level in itertools.compress(names, ~numeric)]
            return "stray words", f"{listing(words, 3)}, so it became a category with {len(names):,} levels"
    if kind is TextKind.MEASUREMENTS and not is_named_as_labels(name):
        return "measurements", evidence
    if len(names) > max(FEWEST_ROWS, 0.9 * codes.size):
        return "identifiers", evidence
    return "", ""


def _missing_marks(levels: Levels) -> str:
    marks = [code for code, level in enumerate(levels.names) if text.is_missing_mark(level)]
    if not marks:
        return ""
    rows = np.flatnonzero(np.isin(levels.codes, marks))
    where = f"{rows.size:,} rows, first in " if rows.size > 1 else ""
    return f"{listing([levels.names[code] for code in marks], 3)} in {where}{front_end.row(rows[0])}"


def _message(doubt: str, columns: dict[str, str]) -> str:
    """One for all the columns with this doubt, so that a wide table does not give thousands.

    The command line has none for row numbers, which it fits only when they are asked for by name.
    """
    (name, evidence), others = next(iter(columns.items())), list(columns)[1:]
    leave_out = either("leave it out", "name it in --ignore")
    declare = either("give it a categorical type", "name it in --categorical")
    convert = either("Convert it to numbers", "Write plain numbers")
    mark_gaps = either(
        "make them null (in read_csv: na_values= for pandas, null_values= for Polars)", "name them in --na-values"
    )
    finding, remedy = {
        "labels": (
            "numbers the rows, but is fitted as a quantity",
            f"If it only labels them, {leave_out}; if their order is a predictor, rename it, say to 'order'",
        ),
        "identifiers": (
            f"differs in nearly every row ({evidence}), so each row gets its own coefficient",
            f"If it only labels the rows, {leave_out}; if that is meant, {declare}",
        ),
        "dates": (
            f"holds dates ({evidence}), and each date became a level of a category",
            f"For a trend, convert it to a number such as days; to drop it, {leave_out}; to keep the levels, {declare}",
        ),
        "measurements": (
            f"holds numbers as text ({evidence}), so it became a category",
            f"{convert}, or {declare} if they are codes",
        ),
        "stray words": (f"holds mostly numbers but also {evidence}", f"{convert}, or {declare} if that is meant"),
        "missing marks": (
            f"has text that often marks a missing value ({evidence}), which is fitted as a level and not as a gap",
            f"If those values are missing, {mark_gaps}",
        ),
    }[doubt]
    also = f" The same goes for {listing(others)}." if others else ""
    message = f"Column {name!r} {finding}. {remedy}.{also}"
    return either(message, "") if doubt == "labels" else message
