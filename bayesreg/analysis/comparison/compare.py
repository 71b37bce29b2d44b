"""From a posterior to its comparison."""

from typing import NamedTuple

from bayesreg.analysis.comparison.estimates import Estimates
from bayesreg.analysis.comparison.remarks import remarks
from bayesreg.analysis.contrasts import treatment_contrasts
from bayesreg.records.posterior import PosteriorRecord
from bayesreg.records.setting import event_note


class ComparisonRecord(NamedTuple):
    title: str
    coefficients: Estimates
    shown: Estimates  # With categories as differences from their reference levels.
    notes: tuple[str, ...]


def compare(posterior: PosteriorRecord, prob: float, problems: list[str]) -> ComparisonRecord:
    """``problems`` are those of the checks. A report that has given them already leaves them out."""
    setting, unpenalised = posterior.setting, posterior.find_unpenalised()
    contrasts = None
    if setting.encoding.terms:
        contrasts = treatment_contrasts(setting.encoding, setting.has_intercept, setting.references)
    # Where every level has a column, only differences have an unpenalised estimate.
    redundant = contrasts is not None and contrasts.features.size < setting.encoding.count
    shown = coefficients = Estimates.gather(posterior, prob, None if redundant else unpenalised)
    if contrasts is not None:
        shown = coefficients.contrasted(posterior, contrasts, unpenalised)
    title = f"{setting.prior!r} prior, {setting.family.name} family{event_note(setting)}"
    return ComparisonRecord(title, coefficients, shown, remarks(posterior, shown, problems))
