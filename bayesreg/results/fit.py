"""The methods that modes and posteriors share."""

from typing import TYPE_CHECKING, Any, TypeVar

from bayesreg.analysis.effects.table import Fitted, effects_table
from bayesreg.records import ModeRecord, PosteriorRecord
from bayesreg.results.face import Face

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


Fitting = TypeVar("Fitting", ModeRecord, PosteriorRecord)


class Fit(Face[Fitting]):
    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.record.setting.encoding.names

    def effects(
        self, X: Any = None, *, columns: Any = None, scale: str = "link", reference: Any = None, prob: float = 0.95
    ) -> "pd.DataFrame":
        """What each of your columns does to the prediction, averaged over rows, through transforms and interactions.

        Parameters
        ----------
        X : data frame or array, optional
            The rows to average over; by default the training rows, by their weights. A loaded fit needs it where
            the answer depends on the rows.
        columns : name or list of names, optional
            By default all.
        scale : {"link", "response", "ratio"}
            The linear predictor; the mean response (the average marginal effect); or exp of the first, which is an
            odds or rate ratio.
        reference : dict or "first", optional
            The level that a category's others are compared with, as in ``{"sex": "male"}``. By default the model's
            own, or else the commonest in training.
        prob : float
            Of the equal-tailed interval.

        Returns
        -------
        pandas.DataFrame
            A number's row is its slope per unit, or for a 0/1 column the change from 0 to 1. A level's row,
            ``column[level]``, is its difference from ``reference``. ``rows`` counts the training rows, or those of the
            level. Then come the ``mode`` and, for a posterior, ``mean``, ``sd``, ``lower``, ``upper`` and
            ``p_positive``: the probability of an increase.
        """
        return effects_table(Fitted.of(self.record), X, columns, scale, reference, prob)

    def plot_effect(self, column: Any, *, by: Any = None, X: Any = None, ax: "Axes | None" = None) -> "Axes":
        """The mean response as ``column`` varies, averaged over rows, with a posterior's 95% band.

        Parameters
        ----------
        column : name
        by : name, optional
            Draw a curve for each of its levels or, for a number, at its mean and one sd either side.
        X : data frame or array, optional
            As for ``effects``. Without it, a loaded fit draws the change in the linear predictor.
        ax : matplotlib Axes, optional

        Returns
        -------
        matplotlib Axes
        """
        from bayesreg.plots.effect_curves import plot_effect

        return plot_effect(Fitted.of(self.record), column, by, X, ax)
