"""A comparison's table as text and as HTML. Neither needs pandas."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayesreg.analysis.comparison.compare import ComparisonRecord
from bayesreg.analysis.comparison.estimates import Estimates
from bayesreg.arguments import Array
from bayesreg.front_end import either
from bayesreg.labels import element, short_label

MOST_ROWS = 40
NOTABLE_ROWS = 20
_MANY_LEVELS, _NOTABLE_LEVELS, _MOST_SUMMARIES = 15, 5, 10
_WIDTH = 100


class Printout(NamedTuple):
    title: str
    header: list[str]
    coefficients: list[list[str]]
    others: list[list[str]]
    footnotes: list[str]
    notes: Sequence[str]

    @classmethod
    def lay_out(cls, comparison: ComparisonRecord) -> "Printout":
        title, _, estimates, notes = comparison
        columns, count = estimates.columns, len(estimates.names)
        shown = without_crowds(estimates)
        if ranked := shown.size > MOST_ROWS:
            shown = estimates.by_notability()[:NOTABLE_ROWS]
        keys = [key for key in columns if key != "exact_zero"]
        coefficients = [
            _cells(estimates.label(j), {key: values[j] for key, values in columns.items()}, keys) for j in shown
        ]
        others = [_cells(name, values, keys) for name, values in estimates.others]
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
        return cls(
            title, ["", *("mode " if key == "mode" else key for key in keys)], coefficients, others, footnotes, notes
        )

    def text(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.header, *self.coefficients, *self.others, strict=True)]

        def line(cells: list[str]) -> str:
            numbers = [cell.rjust(width) for cell, width in zip(cells[1:], widths[1:], strict=True)]
            return "  ".join([cells[0].ljust(widths[0]), *numbers]).rstrip()

        rule = "-" * len(line(self.header))
        lines = [self.title, "", line(self.header), rule, *map(line, self.coefficients), rule]
        lines += [*map(line, self.others), rule] if self.others else []
        lines += [textwrap.fill(" ".join(self.footnotes), _WIDTH), ""]
        lines += [textwrap.fill(note, _WIDTH, initial_indent="- ", subsequent_indent="  ") for note in self.notes]
        return "\n".join(lines)

    def html(self) -> str:
        def rows(tag: str, table: list[list[str]]) -> str:
            return "".join(f"<tr>{''.join(element(tag, cell) for cell in cells)}</tr>" for cells in table)

        # The two classes stop a notebook's MathJax from reading dollar signs in names as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{element("p", self.title)}'
            f"<table><thead>{rows('th', [self.header])}</thead><tbody>{rows('td', self.coefficients)}</tbody>"
            f"<tfoot>{rows('td', self.others)}</tfoot></table>{element('p', ' '.join(self.footnotes))}"
            f"<ul>{''.join(element('li', note) for note in self.notes)}</ul></div>"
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


def _cells(name: str, values: Mapping[str, Any], keys: list[str]) -> list[str]:
    cells = {key: format_number(values.get(key, math.nan)) for key in keys}
    cells["mode"] += "*" if values.get("exact_zero") else " "
    cells["p_positive"] = f"{values['p_positive']:.3f}"
    return [name, *cells.values()]


def format_number(value: float) -> str:
    if math.isnan(value):
        return ""
    if value == 0:
        return "0"
    return f"{value:.0f}" if 999 <= abs(value) < 1e7 else f"{value:#.4g}"
