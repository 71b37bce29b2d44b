"""The mode beside the posterior and the unpenalised fit."""

from typing import TYPE_CHECKING

from bayesreg.analysis.contrasts import treatment_contrasts
from bayesreg.arguments import Immutable
from bayesreg.results.estimates import Estimates
from bayesreg.results.event import event_note
from bayesreg.results.printout import Printout, without_crowds
from bayesreg.results.remarks import remarks

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from bayesreg.results.posterior import Posterior


class Comparison(Immutable):
    """What the penalised fit says about each coefficient, and what the posterior says. Print it, or plot it.

    The printout, notes and plot show a category as differences from its reference level.

    Attributes
    ----------
    notes : tuple of str
        Where the two disagree, and any reason to doubt either.
    """

    notes: tuple[str, ...]
    _coefficients: Estimates
    _estimates: Estimates  # As they are shown.
    _title: str

    def __init__(self, posterior: "Posterior", prob: float, *, with_problems: bool = True) -> None:
        """A report that has given the checks' problems already leaves them out."""
        setting, unpenalised = posterior._setting, posterior._find_unpenalised()
        contrasts = None
        if setting.encoding.terms:
            contrasts = treatment_contrasts(setting.encoding, setting.has_intercept, setting.references)
        # Where every level has a column, only differences have an unpenalised estimate.
        redundant = contrasts is not None and contrasts.features.size < setting.encoding.count
        estimates = coefficients = Estimates.gather(posterior, prob, None if redundant else unpenalised)
        if contrasts is not None:
            estimates = coefficients.contrasted(posterior, contrasts, unpenalised)
        self._set(_coefficients=coefficients, _estimates=estimates, notes=remarks(posterior, estimates, with_problems))
        self._set(_title=f"{setting.prior!r} prior, {setting.family.name} family{event_note(setting)}")

    @property
    def table(self) -> "pd.DataFrame":
        """A new frame with a row for each coefficient, as in ``coef``. For differences between levels, see ``effects``.

        The columns are ``mode`` (NaN if the prior has none), ``exact_zero`` (the penalty holds the mode at the
        prior's centre, 0 by default), the posterior's ``mean``, ``sd``, ``lower``, ``median``, ``upper`` and
        ``p_positive``, and ``unpenalised`` if the maximum likelihood estimate exists.
        """
        import pandas as pd

        table = self._coefficients
        return pd.DataFrame(table.columns, index=pd.Index(table.names, name="feature"), copy=True)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the table on ``ax``, or on a new figure: a row per coefficient, or an overview when there are many."""
        from bayesreg.plots.comparison import plot_comparison

        estimates = self._estimates
        rows = without_crowds(estimates)
        names, columns = [estimates.label(j) for j in rows], {key: own[rows] for key, own in estimates.columns.items()}
        title = self._title + f" ({rows.size} of {len(estimates.names):,} rows)" * (rows.size < len(estimates.names))
        return plot_comparison(names, columns, center=estimates.center[rows], level=estimates.level, title=title, ax=ax)

    def __repr__(self) -> str:
        return Printout.lay_out(self._title, self._estimates, self.notes).text()

    def _repr_html_(self) -> str:
        return Printout.lay_out(self._title, self._estimates, self.notes).html()
