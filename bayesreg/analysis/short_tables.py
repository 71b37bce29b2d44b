"""The short tables that notebooks show for modes, posteriors, paths and cross-validations."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bayesreg.analysis import printing
from bayesreg.analysis.checks.overlap import overlap_notes
from bayesreg.analysis.comparison.compare import estimates_of
from bayesreg.analysis.comparison.printout import estimate_cells
from bayesreg.analysis.summaries import mode_summary
from bayesreg.guards.arguments import Array
from bayesreg.messages.labels import short_label
from bayesreg.rendering.numbers import format_number
from bayesreg.rendering.printout import Printout, TextTable

if TYPE_CHECKING:
    from bayesreg.results.mode import Mode
    from bayesreg.results.path import CrossValidation, Path
    from bayesreg.results.posterior import Posterior

_MOST_ROWS, _STRENGTHS_SHOWN, _PATH_COLUMNS = 12, 7, 5


def mode_table(mode: Mode) -> Printout:
    training, summary = mode.training, mode_summary(mode)
    moved = np.abs(mode.coef - training.centers_and_factors()[0]) * np.sqrt(training.column_variance)
    places, own = np.arange(len(summary)), training.coefficient_rows
    cells = [
        (short_label(str(summary.index[j])), format_number(row["mode"]) + ("*" if row["exact_zero"] else " "))
        for j in [*places[own][_first(-moved.ravel())], *np.delete(places, own)]
        for row in [summary.iloc[j]]
    ]
    count = min(moved.size, _MOST_ROWS)
    footnotes = ["* removed by the penalty."] if any(value.endswith("*") for _, value in cells) else []
    if count < moved.size:
        footnotes.append(f"These {count} move the fit most; summary() has all {moved.size:,}.")
    table = TextTable(("", "mode "), cells[:count], cells[count:])
    return Printout(printing.mode_title(mode), table, " ".join(footnotes), notes=printing.strength_notes(mode))


def posterior_table(posterior: Posterior, problems: list[str]) -> Printout:
    training, estimates = posterior.training, estimates_of(posterior, 0.95, None)[1]
    keys = ["mode", "mean", "sd", "lower", "upper"][posterior.mode is None :]
    shown = np.sort(estimates.by_notability()[:_MOST_ROWS])
    body = [
        estimate_cells(estimates.label(j), {key: values[j] for key, values in estimates.columns.items()}, keys)
        for j in shown
    ]
    # A strength's mean is ruled by its long tail, so the notes give its median instead.
    strengths = {training.encoding.apart(row.name) for row in training.prior.strengths}
    foot = [estimate_cells(short_label(name), row, keys) for name, row in estimates.others if name not in strengths]
    footnotes = ["lower, upper: the 95% interval."]
    if estimates.columns["exact_zero"][shown].any():
        footnotes.append(f"* exactly at {estimates.center_word}.")
    if training.coef_classes:
        footnotes.append(f"These are log odds against {short_label(training.class_names[training.commonest_class])!r}.")
    if shown.size < len(estimates.names):
        footnotes.append(f"These are the clearest {shown.size} of {len(estimates.names):,}; summary() has them all.")
    notes = [*printing.strength_notes(posterior), *overlap_notes(posterior.findings)]
    table = TextTable(["", *keys], body, foot)
    return Printout(
        printing.posterior_title(posterior), table, " ".join(footnotes), posterior.troubles + problems, notes
    )


def path_table(path: Path) -> Printout:
    training, columns = path.training, _first(-path.influence, _PATH_COLUMNS)
    labels, coef = training.row_labels()[training.coefficient_rows], path.coef.reshape(path.strengths.size, -1)
    rows = _evenly(path.strengths.size)
    body = [
        (format_number(path.strengths[k]), f"{path.nonzero[k]:,}", *map(format_number, coef[k, columns])) for k in rows
    ]
    header = "strength", "nonzero", *(short_label(labels[j], 20) for j in columns)
    footnote = f"The mode at {rows.size} of the strengths"
    if columns.size < len(labels):
        footnote += f", for the {columns.size} coefficients that move the fit most"
    return Printout(printing.path_text(path), TextTable(header, body, left=()), footnote + ". plot() draws the path.")


def cross_validation_table(cv: CrossValidation) -> Printout:
    marks = {name: int(np.argmax(cv.strengths == getattr(cv, f"{name}_strength"))) for name in ("best", "one_se")}
    body = [
        (
            ", ".join(name for name, place in marks.items() if place == k),
            *map(format_number, (cv.strengths[k], cv.error[k], cv.se[k])),
            f"{cv.path.nonzero[k]:,}",
        )
        for k in np.union1d(_evenly(cv.strengths.size), list(marks.values()))
    ]
    footnote = "one_se is the largest strength within one standard error of the best."
    if cv.l1_ratio is not None:
        footnote += f" The best l1_ratio is {cv.l1_ratio:g}."
    table = TextTable(("", "strength", cv.measure, "se", "nonzero"), body)
    return Printout(printing.cross_validation_title(cv), table, footnote, [cv.edge] if cv.edge else [])


def _first(keys: Array, most: int = _MOST_ROWS) -> Array:
    """The places of the least keys, in their own order."""
    return np.sort(np.argsort(keys, kind="stable")[:most])


def _evenly(count: int) -> Array:
    return np.unique(np.linspace(0, count - 1, _STRENGTHS_SHOWN).round().astype(int))
