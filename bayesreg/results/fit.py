"""The methods that modes and posteriors share."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.analysis.effects.table import Fitted
from bayesreg.analysis.new_rows import survival_curves
from bayesreg.guards.arguments import Array
from bayesreg.records.base import Record, record
from bayesreg.records.training import Training
from bayesreg.results.survival import Survival

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@record
class Fit(Record):
    training: Training

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.training.encoding.names

    @property
    def classes(self) -> Array | None:
        """For "multinomial" the sorted labels, and for "ordinal" the rising ones, in the order of coefficients and
        predictions. For two labels under
        "binomial", (other, event). Otherwise None."""
        return None if self.training.classes is None else np.array(self.training.classes)

    def survival(
        self: Any, X: Any, times: Any = None, *, offset: Any = None, prob: float = 0.95, strata: Any = None
    ) -> Survival:
        """For "cox" and "weibull": each row's chance of lasting beyond each time, with a posterior's bands.

        By default there are about 100 times, which for "cox" are those of training events. Its baseline hazard is
        Breslow's, with Efron's correction if the ties have it.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            New rows. A frame's columns are matched by name.
        times : array, optional
        offset : (rows,) array or column name, optional
            Needed if the model's own was an array.
        prob : float
            Of the equal-tailed intervals.
        strata : (rows,) array or column name, optional
            Needed if the model's own were an array.

        Returns
        -------
        Survival

        Examples
        --------
        >>> import bayesreg as br
        >>> X, time, status = [[0], [1], [0], [1], [0], [1]], [9, 2, 7, 4, 3, 1], [0, 1, 1, 1, 1, 1]
        >>> mode = br.Model(X, time, br.Gaussian(1.0), "cox", status=status).map()
        >>> mode.survival([[0], [1]], times=[3]).curves.round(2).tolist()
        [[0.65], [0.39]]
        """
        return Survival(*survival_curves(self, X, times, offset, prob, strata))

    def effects(
        self: Any, X: Any = None, *, columns: Any = None, scale: str = "link", reference: Any = None,
        prob: float = 0.95, by: Any = None, robust: bool = False, cluster: Any = None, lags: int = 0,
    ) -> "pd.DataFrame":  # fmt: skip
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
            odds, rate or hazard ratio.
        reference : dict or "first", optional
            The level that a category's others are compared with, as in ``{"sex": "male"}``. By default the model's
            own, or else the commonest in training. The response's name sets the class that others are compared with.
        prob : float
            Of the equal-tailed interval.
        by : name or array, optional
            Give each effect within each level of this column, which may be any column of the frame.
        robust : bool
            For a posterior: rescale ``sd``, the interval and ``p_positive`` to the sandwich error, which holds even
            if the family is wrong about the spread. Where the prior limits an effect, that never narrows it.
        cluster : name or array, optional
            Robust errors that allow any correlation among the rows of a cluster, such as a patient or a school.
        lags : int
            Robust errors that allow correlation between rows up to this far apart, by Newey and West's weights.

        Returns
        -------
        pandas.DataFrame
            A number's row is its slope per unit, or for a 0/1 column the change from 0 to 1. A level's row,
            ``column[level]``, is its difference from ``reference``. ``rows`` counts the training rows, or those of the
            level. Then come the ``mode`` and, for a posterior, ``mean``, ``sd``, ``lower``, ``median``, ``upper`` and
            ``p_positive``: the probability of an increase. For "multinomial" the index is (class, effect): the change
            in that class's probability, or else in its log odds or odds ``against`` the commonest class. With ``by``,
            the index begins with its level, and ``rows`` counts that level's.

        References
        ----------
        Giordano and Broderick (2024). The Bayesian infinitesimal jackknife for variance. arXiv 2305.06466.

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> post = br.Model(X, y, br.Laplace(900), standardize=True).sample(seed=0)
        >>> post.effects(columns="bmi")[["mode", "p_positive"]].round().to_dict("records")
        [{'mode': 518.0, 'p_positive': 1.0}]
        """
        from bayesreg.analysis.effects.frames import EffectsRequest, effects_table

        return effects_table(self, EffectsRequest(X, columns, scale, reference, prob, by, robust, cluster, lags))

    def plot_effect(self: Any, column: Any, *, by: Any = None, X: Any = None, ax: "Axes | None" = None) -> "Axes":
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

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> post = br.Model(X, y).sample(seed=0)
        >>> post.plot_effect("bmi").get_xlabel()
        'bmi'
        """
        from bayesreg.plots.effect_curves import plot_effect

        return plot_effect(Fitted.of(self), column, by, X, ax)
