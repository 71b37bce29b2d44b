"""Survival curves."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.guards.arguments import Array
from bayesreg.records.base import Record, record

if TYPE_CHECKING:
    import pandas as pd


@record
class Survival(Record):
    """The probability that each row lasts beyond each time. As an array, it is ``curves``.

    Attributes
    ----------
    times : (k,) array
    curves : (rows, k) array
        A mode's, or the posterior mean.
    lower, upper : (rows, k) arrays or None
        A posterior's pointwise band. It allows for the uncertainty of the baseline hazard too.
    """

    times: Array
    curves: Array
    lower: Array | None
    upper: Array | None
    prob: float

    @property
    def table(self) -> "pd.DataFrame":
        """A new frame with a line for each row and time."""
        import pandas as pd

        index = pd.MultiIndex.from_product([range(len(self.curves)), self.times], names=["row", "time"])
        columns = {"survival": self.curves, "lower": self.lower, "upper": self.upper}
        return pd.DataFrame({name: each.ravel() for name, each in columns.items() if each is not None}, index)

    def plot(self, ax: Any = None, *, labels: Any = None) -> Any:
        """A curve for each row, up to 6, named by ``labels``. Returns the Axes.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default those of a new figure.
        labels : list of str, optional

        Returns
        -------
        matplotlib Axes

        Examples
        --------
        >>> import bayesreg as br
        >>> X, time, status = [[0], [1], [0], [1], [0], [1]], [9, 2, 7, 4, 3, 1], [0, 1, 1, 1, 1, 1]
        >>> mode = br.Model(X, time, br.Gaussian(1.0), "cox", status=status).map()
        >>> ax = mode.survival([[0], [1]]).plot(labels=["placebo", "drug"])
        >>> ax.get_xlabel()
        'time'
        """
        from bayesreg.plots.survival import plot_survival

        return plot_survival(self, labels, ax)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.array(self.curves, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        bands = "" if self.lower is None else f", with {100 * self.prob:g}% bands"
        return f"Survival({len(self.curves):,} rows at {self.times.size:,} times{bands})\n{self.table.round(4)!r}"
