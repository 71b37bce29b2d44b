"""The mode beside the posterior and the unpenalised fit."""

from typing import TYPE_CHECKING

from bayesreg.arguments import Immutable
from bayesreg.results.estimates import Estimates
from bayesreg.results.event import event_note
from bayesreg.results.printout import Printout
from bayesreg.results.remarks import remarks

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from bayesreg.results.posterior import Posterior


class Comparison(Immutable):
    """What the penalised fit says about each coefficient, and what the posterior says. Print it, or plot it.

    Attributes
    ----------
    notes : tuple of str
        Where the two disagree, and any reason to doubt either.
    """

    notes: tuple[str, ...]
    _estimates: Estimates
    _title: str

    def __init__(self, posterior: "Posterior", prob: float) -> None:
        estimates, setting = Estimates.gather(posterior, prob), posterior._setting
        self._set(_estimates=estimates, notes=remarks(posterior, estimates))
        self._set(_title=f"{setting.prior!r} prior, {setting.family.name} family{event_note(setting)}")

    @property
    def table(self) -> "pd.DataFrame":
        """A new frame with a row for each coefficient.

        The columns are ``mode`` (NaN if the prior has none), ``exact_zero`` (the penalty holds the mode at the
        prior's centre, 0 by default), the posterior's ``mean``, ``sd``, ``lower``, ``median``, ``upper`` and
        ``p_positive``, and ``unpenalised`` if the maximum likelihood estimate exists.
        """
        import pandas as pd

        return pd.DataFrame(self._estimates.columns, index=pd.Index(self._estimates.names, name="feature"), copy=True)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the table on ``ax``, or on a new figure: a row per coefficient, or an overview when there are many."""
        from bayesreg.plots.comparison import plot_comparison

        estimates = self._estimates
        return plot_comparison(
            estimates.names, estimates.columns, center=estimates.center, level=estimates.level, title=self._title, ax=ax
        )

    def __repr__(self) -> str:
        return Printout.lay_out(self._title, self._estimates, self.notes).text()

    def _repr_html_(self) -> str:
        return Printout.lay_out(self._title, self._estimates, self.notes).html()
