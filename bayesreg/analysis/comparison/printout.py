"""Which rows of a comparison are printed, and how. It needs no pandas."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.analysis.comparison.estimates import Estimates
from bayesreg.guards.arguments import Array
from bayesreg.messages.front_end import either
from bayesreg.messages.labels import short_label
from bayesreg.rendering.numbers import format_number
from bayesreg.rendering.printout import Printout, TextTable

if TYPE_CHECKING:
    from bayesreg.results.comparison import Comparison

MOST_ROWS = 40
NOTABLE_ROWS = 20
_MANY_LEVELS, _NOTABLE_LEVELS, _MOST_SUMMARIES = 15, 5, 10


def comparison_printout(comparison: Comparison) -> Printout:
    estimates = comparison.shown
    columns, count = estimates.columns, len(estimates.names)
    shown = without_crowds(estimates)
    if ranked := shown.size > MOST_ROWS:
        shown = estimates.by_notability()[:NOTABLE_ROWS]
    keys = [key for key in columns if key != "exact_zero"]
    coefficients = [
        estimate_cells(estimates.label(j), {key: values[j] for key, values in columns.items()}, keys) for j in shown
    ]
    others = [estimate_cells(name, values, keys) for name, values in estimates.others]
    footnotes = [f"lower, upper: the equal-tailed {estimates.level} interval."]
    center = estimates.center_word
    if columns["exact_zero"][shown].any():
        footnotes.append(f"* exactly at {center}.")
    if any(estimates.against):
        footnotes.append('"vs" marks a difference from a reference level. The other rows are at those levels.')
    if shown.size < count:
        rest = either("effects()", "effects.csv") if estimates.against else either(".table", "coefficients.csv")
        which = f"These {shown.size}" if ranked else "Of a column with many levels, those shown"
        footnotes.append(
            f"{which} lie the most posterior sds from {center}; {count - shown.size:,} more are in {rest}."
        )
        footnotes += [_summary(estimates, name, rows) for name, rows in _crowds(estimates)[:_MOST_SUMMARIES]]
    header = ["", *("mode " if key == "mode" else key for key in keys)]  # It leaves room for the asterisk.
    return Printout(
        comparison.title, TextTable(header, coefficients, others), " ".join(footnotes), notes=comparison.notes
    )


def _crowds(estimates: Estimates) -> list[tuple[str, Array]]:
    """The terms with too many levels to list, if the table is too long, with their rows."""
    groups = estimates.groups.items() if len(estimates.names) > MOST_ROWS else ()
    return [(name, rows) for name, rows in groups if rows.size > _MANY_LEVELS]


def without_crowds(estimates: Estimates) -> Array:
    """The rows left when each term with many levels keeps only its most notable; all, if that is still too many."""
    kept, rank = np.ones(len(estimates.names), dtype=bool), np.argsort(estimates.by_notability())
    for _, rows in _crowds(estimates):
        kept[rows[np.argsort(rank[rows])[_NOTABLE_LEVELS:]]] = False
    return np.flatnonzero(kept) if kept.sum() <= MOST_ROWS else np.arange(kept.size)


def _summary(estimates: Estimates, name: str, rows: Array) -> str:
    mean, lower, upper = (estimates.columns[key][rows] for key in ("mean", "lower", "upper"))
    low, high = map(format_number, np.quantile(mean, [0.05, 0.95]))
    return (
        f"{short_label(name)}{estimates.against[rows[0]]}: {rows.size:,} levels, nine in ten with means from {low} to "
        f"{high}; {np.sum((lower > 0) | (upper < 0)):,} intervals exclude zero."
    )


def estimate_cells(name: str, values: Mapping[str, Any], keys: list[str]) -> list[str]:
    cells = {key: format_number(values.get(key, math.nan)) for key in keys}
    cells["mode"] = cells.get("mode", "") + ("*" if values.get("exact_zero") else " ")
    cells["p_positive"] = f"{values['p_positive']:.3f}"
    return [name, *(cells[key] for key in keys)]
