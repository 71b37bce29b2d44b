"""A mode's coefficients as a table, with each category as differences from its reference level."""

import operator

import numpy as np

from bayesreg.analysis.comparison.printout import MOST_ROWS
from bayesreg.analysis.contrasts import treatment_contrasts
from bayesreg.analysis.log_odds import one_predictor_views, rivals
from bayesreg.analysis.printing import mode_text
from bayesreg.messages.labels import short_label
from bayesreg.rendering.numbers import format_number
from bayesreg.rendering.printout import Printout, TextTable
from bayesreg.report.effects import EffectTable
from bayesreg.results.mode import Mode


def mode_printout(mode: Mode, table: EffectTable) -> Printout:
    effects, values, training = table.effects, table.scales["link"]["mode"], mode.training
    classes = [f"{short_label(each, 14)}: " for each in training.coef_classes] or [""]
    is_shown = (lambda k: k != training.commonest_class) if training.coef_classes else operator.not_
    shown, notes = np.flatnonzero([is_shown(each.of_class) for each in effects]), []
    if training.coef_classes:
        notes.append(f"These are log odds against {short_label(training.class_names[training.commonest_class])!r}.")
    contrasts = treatment_contrasts(training.encoding, True, training.references) if training.encoding.terms else None
    if contrasts is not None:
        notes.append(
            '"vs" marks a difference from a reference level.'
            + " The intercept is at those levels." * training.has_intercept
        )
    if shown.size > MOST_ROWS:
        sds = [np.sqrt(each.rows / table.total_rows) if each.spread is None else each.spread.sd for each in effects]
        count = np.count_nonzero(values)
        shown = np.argsort(-np.abs(values) * sds, kind="stable")[: min(count, MOST_ROWS)]
        notes.append(f"These are the largest {shown.size} of {count:,} nonzero effects; effects.csv has them all.")
    rows = []
    for k in shown.tolist():
        against = "" if effects[k].reference is None else f" vs {short_label(str(effects[k].reference), 20)}"
        rows.append(
            (
                classes[(effects[k].of_class or 0) % len(classes)] + short_label(effects[k].name) + against,
                format_number(values[k]),
            )
        )
    for k, own in (
        zip(rivals(training) or [0], one_predictor_views(mode), strict=True) if training.has_intercept else ()
    ):
        intercept = own.intercept + (0 if contrasts is None else own.coef @ contrasts.baseline)
        rows.append((f"{classes[k]}intercept", format_number(intercept)))
    return Printout(mode_text(mode), TextTable(("", "mode"), rows), " ".join(notes))
