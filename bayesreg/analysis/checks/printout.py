"""What the checks found, as a table."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from bayesreg.analysis.checks.overlap import overlap_notes
from bayesreg.analysis.checks.wording import meaning
from bayesreg.messages.labels import counted
from bayesreg.records.findings import Finding
from bayesreg.records.training import event_note
from bayesreg.rendering.numbers import number
from bayesreg.rendering.printout import Printout, TextTable

if TYPE_CHECKING:
    from bayesreg.results.check import Check

_HEADER = ["check", "figure", "expected", "verdict", "the figure is the"]
NO_ROWS = "a saved fit holds its findings but not its rows; give them, as in check(X, y).plot()"


def check_printout(check: Check) -> Printout:
    problems, training, findings = check.problems, check.training, check.findings
    rows = counted(findings.rows, "new row" if check.new else "training row")
    verdict = counted(len(problems), "problem") if problems else "no problem found"
    cells = [
        [f.check, _show(f.figure), _show(f.expected), _verdict(f), meaning(f, training.family)] for f in findings.checks
    ]
    footnote = (
        'A problem is beyond chance and large enough to change an interval. "slight" is only the first, and '
        '"unsure" only the second. No check can see a missing column, or tell cause from association.'
    )
    return Printout(
        f"Checks of the {training.family.name} model{event_note(training)} on {rows}: {verdict}",
        TextTable(_HEADER, cells, left=(0, 3, 4)),
        footnote if check.rows is not None else f"{footnote} There is no plot, as {NO_ROWS}.",
        problems + overlap_notes(findings),
    )


def _show(value: float) -> str:
    return "" if math.isnan(value) else number(value)


def _verdict(finding: Finding) -> str:
    if finding.problem:
        return "PROBLEM"
    if not finding.p_value < 0.05:
        return "ok"
    return "slight" if finding.beyond_chance else "unsure" if finding.large else "ok"
