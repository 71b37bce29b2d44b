"""A comparison's table as text and as HTML. Neither needs pandas."""

import html
import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from bayesreg.front_end import either
from bayesreg.labels import short_label
from bayesreg.results.estimates import Estimates

MOST_ROWS = 40
NOTABLE_ROWS = 20
_WIDTH = 100


class Printout(NamedTuple):
    title: str
    header: list[str]
    coefficients: list[list[str]]
    others: list[list[str]]
    footnotes: list[str]
    notes: Sequence[str]

    @classmethod
    def lay_out(cls, title: str, estimates: Estimates, notes: Sequence[str]) -> "Printout":
        columns, count = estimates.columns, len(estimates.names)
        shown = list(range(count)) if count <= MOST_ROWS else estimates.by_notability()[:NOTABLE_ROWS].tolist()
        keys = [key for key in columns if key != "exact_zero"]
        coefficients = [
            _cells(estimates.names[j], {key: values[j] for key, values in columns.items()}, keys) for j in shown
        ]
        others = [_cells(name, values, keys) for name, values in estimates.others]
        footnotes = [f"lower, upper: the equal-tailed {estimates.level} interval."]
        center = "the prior's centre" if estimates.center.any() else "zero"
        if columns["exact_zero"][shown].any():
            footnotes.append(f"* exactly at {center}.")
        if len(shown) < count:
            footnotes.append(
                f"These {len(shown)} lie the most posterior sds from {center}; "
                f"{count - len(shown):,} more coefficients are in {either('.table', 'coefficients.csv')}."
            )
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


def element(tag: str, text: str) -> str:
    return f"<{tag}>{html.escape(text)}</{tag}>"


def _cells(name: str, values: Mapping[str, Any], keys: list[str]) -> list[str]:
    cells = {key: format_number(values.get(key, math.nan)) for key in keys}
    cells["mode"] += "*" if values.get("exact_zero") else " "
    cells["p_positive"] = f"{values['p_positive']:.3f}"
    return [short_label(name), *cells.values()]


def format_number(value: float) -> str:
    if math.isnan(value):
        return ""
    if value == 0:
        return "0"
    return f"{value:.0f}" if 999 <= abs(value) < 1e7 else f"{value:#.4g}"
