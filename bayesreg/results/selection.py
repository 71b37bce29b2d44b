"""The fewest columns that predict about as well as the whole posterior."""

from typing import TYPE_CHECKING, Any

from bayesreg.analysis.new_rows import point_predictions
from bayesreg.analysis.printing import selection_text
from bayesreg.analysis.selection.columns import size_curve
from bayesreg.analysis.selection.projection import Step
from bayesreg.guards.arguments import Array
from bayesreg.records.base import Record, record
from bayesreg.records.draws import FlatDraws
from bayesreg.records.training import Training

if TYPE_CHECKING:
    import pandas as pd


@record
class Selection(Record):
    """A subset of the columns, and the projection of the posterior onto it.

    Attributes
    ----------
    features : tuple of str
        The chosen columns in their order of entry, unpenalised ones first.
    indices : (size,) array
        Their positions in X.
    size : int
    coef : (p,) array
        The fit by the chosen columns that is closest to the posterior's mean prediction. The other columns stay at
        the prior's center, which is usually 0.
    intercept : float
    curve : pandas.DataFrame
        A row for each ``size`` tried: the ``feature`` added, the cross-validated ``elpd``, its difference from the
        whole posterior's ``elpd_diff``, and the standard error of that, ``dse``. The scores are those of the size:
        each fold's own search may have picked other columns.
    """

    training: Training
    steps: tuple[Step, ...]
    chosen: Step
    coef: Array
    rows: int  # How many were used.
    scale: float  # From sums over those rows to sums over all.

    @property
    def indices(self) -> Array:
        return self.chosen.columns

    @property
    def intercept(self) -> float:
        return self.chosen.intercept

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(self.training.encoding.names[j] for j in self.indices)

    @property
    def size(self) -> int:
        return self.indices.size

    @property
    def flat(self) -> FlatDraws:
        return FlatDraws.at(self.training, self.coef, self.intercept)

    @property
    def curve(self) -> "pd.DataFrame":
        return size_curve(self)

    def predict(self, X: Any, offset: Any = None) -> Array:
        """The mean response of each row of ``X``, which has all the model's columns, by ``coef`` and ``intercept``.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            New rows. A frame's columns are matched by name.
        offset : (rows,) array or column name, optional
            Needed if the model's own was an array.

        Returns
        -------
        (rows,) array

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> post = br.Model(X, y).sample(seed=0)
        >>> post.select(max_size=6).predict(X[:3]).shape
        (3,)
        """
        return point_predictions(self, X, offset)

    def plot(self, ax: Any = None) -> Any:
        """Performance against size, with the choice marked.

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
        >>> post = br.Model(X, y).sample(seed=0)
        >>> post.select(max_size=6).plot().get_xlabel()
        'column added, and size'
        """
        from bayesreg.plots.selection import plot_sizes

        return plot_sizes(self, ax)

    def __repr__(self) -> str:
        return selection_text(self)
