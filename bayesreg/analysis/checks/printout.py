"""What the checks found, as text and as HTML."""

import math
import textwrap

from bayesreg.analysis.checks.checking import CheckRecord
from bayesreg.analysis.checks.wording import meaning, number
from bayesreg.labels import element
from bayesreg.records import Finding, event_note

_WIDTH = 100
_HEADER = ["check", "figure", "expected", "verdict", "the figure is the"]
NO_ROWS = "a saved fit holds its findings but not its rows; give them, as in check(X, y).plot()"


def _title(check: CheckRecord) -> str:
    count, setting = len(check.problems()), check.setting
    verdict = f"{count} problem{'s' * (count > 1)}" if count else "no problem found"
    rows = f"{check.findings.rows:,} {'new' if check.new else 'training'} row{'s' * (check.findings.rows != 1)}"
    return f"Checks of the {setting.family.name} model{event_note(setting)} on {rows}: {verdict}"


def check_cells(check: CheckRecord) -> list[list[str]]:
    checks, family = check.findings.checks, check.setting.family
    return [[f.check, _show(f.figure), _show(f.expected), _verdict(f), meaning(f, family)] for f in checks]


def check_footnote(check: CheckRecord) -> str:
    return (
        'A problem is beyond chance and large enough to change an interval. "slight" is only the first, and '
        '"unsure" only the second. No check can see a missing column, or tell cause from association.'
        + (f" There is no plot, as {NO_ROWS}." if check.rows is None else "")
    )


def check_text(check: CheckRecord) -> str:
    table = [_HEADER, *check_cells(check)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [
        f"{name:<{widths[0]}}  {figure:>{widths[1]}}  {expected:>{widths[2]}}  {verdict:<{widths[3]}}  {words}"
        for name, figure, expected, verdict, words in table
    ]
    lines.insert(1, "-" * max(map(len, lines)))
    notes = [textwrap.fill(note, _WIDTH, initial_indent="- ", subsequent_indent="  ") for note in check.problems()]
    parts = _title(check), "\n".join(notes), "\n".join(lines), textwrap.fill(check_footnote(check), _WIDTH)
    return "\n\n".join(filter(None, parts))


def check_html(check: CheckRecord) -> str:
    header = "".join(element("th", cell) for cell in _HEADER)
    body = "".join(f"<tr>{''.join(element('td', cell) for cell in cells)}</tr>" for cells in check_cells(check))
    # The two classes stop a notebook's MathJax from reading dollar signs in names as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore">{element("p", _title(check))}'
        f"<ul>{''.join(element('li', note) for note in check.problems())}</ul>"
        f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"
        f"{element('p', check_footnote(check))}</div>"
    )


def _show(value: float) -> str:
    return "" if math.isnan(value) else number(value)


def _verdict(finding: Finding) -> str:
    if finding.problem:
        return "PROBLEM"
    if not finding.p_value < 0.05:
        return "ok"
    return "slight" if finding.beyond_chance else "unsure" if finding.large else "ok"
