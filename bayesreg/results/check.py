"""What the checks of a fit found."""

import math
import textwrap
from typing import TYPE_CHECKING, Any

from bayesreg.analysis.findings import Finding, Findings
from bayesreg.arguments import Immutable
from bayesreg.results.check_wording import Wording, meaning, number
from bayesreg.results.checking import Checked, check_new_rows, check_own_rows
from bayesreg.results.event import event_note
from bayesreg.results.printout import element
from bayesreg.results.setting import Setting

if TYPE_CHECKING:
    import pandas as pd

    from bayesreg.results.posterior import Posterior

_WIDTH = 100
_HEADER = ["check", "figure", "expected", "verdict", "the figure is the"]
_NO_ROWS = "a saved fit holds its findings but not its rows; give them, as in check(X, y).plot()"


class Check(Immutable):
    """Whether the model describes the rows. Print it, or plot it.

    Attributes
    ----------
    problems : list of str
        Each misfit that is both beyond chance and large enough to change an interval, worst first, with its remedy.
        One that only follows from another is left to ``table``. Empty if there is none.
    """

    _findings: Findings
    _setting: Setting
    _checked: Checked | None
    _new: bool

    def __init__(self, setting: Setting, findings: Findings, checked: Checked | None, new: bool = False) -> None:
        self._set(_setting=setting, _findings=findings, _checked=checked, _new=new)

    @property
    def problems(self) -> list[str]:
        return Wording(self._findings, self._setting.family, self._setting.encoding.response, self._new).problems()

    @property
    def table(self) -> "pd.DataFrame":
        """A new frame with a row for each check that applies.

        The columns are its ``figure``, what is ``expected`` of a right model, the ``p_value`` of the gap, whether it
        is a ``problem``, and the figure's ``meaning``.
        """
        import pandas as pd

        checks, family = self._findings.checks, self._setting.family
        return pd.DataFrame(
            [(float(f.figure), float(f.expected), float(f.p_value), f.problem, meaning(f, family)) for f in checks],
            index=pd.Index([finding.check for finding in checks], name="check"),
            columns=["figure", "expected", "p_value", "problem", "meaning"],
        )

    def plot(self, ax: Any = None) -> Any:
        """Four panels, on the four Axes in ``ax`` or on a new figure. Returns the Axes.

        They show the residuals against normal quantiles, against the predictions and against the most curved column,
        and then the coverage of 95% intervals or, for classes, the calibration of the probabilities.
        """
        from bayesreg.plots.checks import plot_checks

        if self._checked is None:
            raise ValueError(f"there are no residuals to draw: {_NO_ROWS}")
        return plot_checks(*self._checked, self._setting.encoding.names, self._setting.family.name, ax)

    def _title(self) -> str:
        count, setting = len(self.problems), self._setting
        verdict = f"{count} problem{'s' * (count > 1)}" if count else "no problem found"
        rows = f"{self._findings.rows:,} {'new' if self._new else 'training'} row{'s' * (self._findings.rows != 1)}"
        return f"Checks of the {setting.family.name} model{event_note(setting)} on {rows}: {verdict}"

    def _cells(self) -> list[list[str]]:
        checks, family = self._findings.checks, self._setting.family
        return [[f.check, _show(f.figure), _show(f.expected), _verdict(f), meaning(f, family)] for f in checks]

    def _footnote(self) -> str:
        return (
            'A problem is beyond chance and large enough to change an interval. "slight" is only the first, and '
            '"unsure" only the second. No check can see a missing column, or tell cause from association.'
            + (f" There is no plot, as {_NO_ROWS}." if self._checked is None else "")
        )

    def __repr__(self) -> str:
        table = [_HEADER, *self._cells()]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [
            f"{check:<{widths[0]}}  {figure:>{widths[1]}}  {expected:>{widths[2]}}  {verdict:<{widths[3]}}  {words}"
            for check, figure, expected, verdict, words in table
        ]
        lines.insert(1, "-" * max(map(len, lines)))
        notes = [textwrap.fill(note, _WIDTH, initial_indent="- ", subsequent_indent="  ") for note in self.problems]
        parts = self._title(), "\n".join(notes), "\n".join(lines), textwrap.fill(self._footnote(), _WIDTH)
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        header = "".join(element("th", cell) for cell in _HEADER)
        body = "".join(f"<tr>{''.join(element('td', cell) for cell in cells)}</tr>" for cells in self._cells())
        # The two classes stop a notebook's MathJax from reading dollar signs in names as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{element("p", self._title())}'
            f"<ul>{''.join(element('li', note) for note in self.problems)}</ul>"
            f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"
            f"{element('p', self._footnote())}</div>"
        )


def check_posterior(posterior: "Posterior", X: Any, y: Any, weights: Any, offset: Any) -> Check:
    setting = posterior._setting
    if X is not None and y is not None:
        checked = check_new_rows(posterior, X, y, weights, offset)
        return Check(setting, checked.findings, checked, new=True)
    if any(given is not None for given in (X, y, weights, offset)):
        raise ValueError("check needs both X and y for new rows; give no arguments to check the training rows")
    if posterior._data is not None:
        checked = check_own_rows(posterior, posterior._data)
        return Check(setting, checked.findings, checked)
    if posterior._findings is not None:
        return Check(setting, posterior._findings, None)
    if setting.partitioned:
        raise ValueError(
            "a fit to a Dask array is not checked, as its rows are never gathered; give check some rows in memory, "
            "held out if possible, as in check(X[:50_000].compute(), y[:50_000].compute())"
        )
    raise ValueError("this fit was saved without findings, and holds no rows; give it some, as in check(X, y)")


def _show(value: float) -> str:
    return "" if math.isnan(value) else number(value)


def _verdict(finding: Finding) -> str:
    if finding.problem:
        return "PROBLEM"
    if not finding.p_value < 0.05:
        return "ok"
    return "slight" if finding.beyond_chance else "unsure" if finding.large else "ok"
