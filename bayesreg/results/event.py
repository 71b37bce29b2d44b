"""Which of two labels a fit's coefficients are the log odds of."""

from bayesreg.labels import short_label
from bayesreg.results.setting import Setting


def event_note(setting: Setting) -> str:
    """For a printout or title, as in ", event 'case'". Empty where y held numbers, which speak for themselves."""
    return "" if setting.classes is None else f", event {short_label(repr(setting.classes[1]), 40)}"
