"""A mode's coefficients as a table, with each category as differences from its reference level."""

import operator

import numpy as np

from bayesreg.analysis.comparison.printout import MOST_ROWS
from bayesreg.analysis.contrasts import treatment_contrasts
from bayesreg.analysis.log_odds import one_predictor_views, rivals
from bayesreg.analysis.printing import mode_text
from bayesreg.labels import short_label
from bayesreg.records import ModeRecord
from bayesreg.rendering.numbers import format_number
from bayesreg.rendering.printout import Printout, Table
from bayesreg.report.effects import EffectTable


def mode_printout(mode: ModeRecord, table: EffectTable) -> Printout:
    effects, values, setting = table.effects, table.scales["link"]["mode"], mode.setting
    classes = [f"{short_label(each, 14)}: " for each in setting.coef_classes] or [""]
    is_shown = (lambda k: k != setting.commonest_class) if setting.coef_classes else operator.not_
    shown, notes = np.flatnonzero([is_shown(each.of_class) for each in effects]), []
    if setting.coef_classes:
        notes.append(f"These are log odds against {short_label(setting.class_names[setting.commonest_class])!r}.")
    contrasts = treatment_contrasts(setting.encoding, True, setting.references) if setting.encoding.terms else None
    if contrasts is not None:
        notes.append(
            '"vs" marks a difference from a reference level.'
            + " The intercept is at those levels." * setting.has_intercept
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
    for k, own in zip(rivals(setting) or [0], one_predictor_views(mode), strict=True) if setting.has_intercept else ():
        intercept = own.intercept + (0 if contrasts is None else own.coef @ contrasts.baseline)
        rows.append((f"{classes[k]}intercept", format_number(intercept)))
    return Printout(mode_text(mode), Table(("", "mode"), rows), " ".join(notes))
