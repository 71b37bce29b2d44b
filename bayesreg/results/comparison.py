"""The mode beside the posterior and the unpenalised fit."""

from typing import TYPE_CHECKING

from bayesreg.analysis.comparison.estimates import Estimates
from bayesreg.analysis.comparison.printout import comparison_printout
from bayesreg.records.base import Record, record

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@record
class Comparison(Record):
    """What the penalised fit says about each coefficient, and what the posterior says. Print it, or plot it.

    The printout, notes and plot show a category as differences from its reference level.

    Attributes
    ----------
    notes : tuple of str
        Where the two disagree, and any reason to doubt either.
    """

    title: str
    coefficients: Estimates
    shown: Estimates  # With categories as differences from their reference levels.
    notes: tuple[str, ...]

    @property
    def table(self) -> "pd.DataFrame":
        """A new frame with a row for each coefficient, as in ``coef``. For differences between levels, see ``effects``.

        The columns are ``mode`` (NaN if the prior has none), ``exact_zero`` (the penalty holds the mode at the
        prior's centre, 0 by default), the posterior's ``mean``, ``sd``, ``lower``, ``median``, ``upper`` and
        ``p_positive``, and ``unpenalised`` if the maximum likelihood estimate exists.
        """
        import pandas as pd

        table = self.coefficients
        return pd.DataFrame(table.columns, index=pd.Index(table.names, name="feature"), copy=True)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the table on ``ax``, or on a new figure: a row per coefficient, or an overview when there are many.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default those of a new figure.

        Returns
        -------
        matplotlib Axes

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> post = br.Model(X, y, br.Laplace(900), standardize=True).sample(seed=0)
        >>> ax = post.compare().plot()
        >>> len(ax.get_yticklabels())
        10
        """
        from bayesreg.plots.comparison import plot_estimates

        return plot_estimates(self.shown, self.title, ax)

    def __repr__(self) -> str:
        return comparison_printout(self).text()

    def _repr_html_(self) -> str:
        return comparison_printout(self).html()
