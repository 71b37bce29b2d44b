"""The posterior mode: the penalised fit."""

import os
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from bayesreg.analysis.new_rows import point_predictions
from bayesreg.analysis.printing import mode_text
from bayesreg.analysis.short_tables import mode_table
from bayesreg.analysis.strength import StrengthReport, strength_of
from bayesreg.analysis.summaries import mode_summary
from bayesreg.analysis.updating import centred_on_mode
from bayesreg.guards.arguments import Array
from bayesreg.inputs.rows import is_dask
from bayesreg.priors import Prior
from bayesreg.records.base import record
from bayesreg.records.baseline import Baselines
from bayesreg.records.draws import FlatDraws
from bayesreg.results.fit import Fit
from bayesreg.serving import ClassScorer, CompoundScorer, Scorer
from bayesreg.storage.scorer import make_scorer

if TYPE_CHECKING:
    import pandas as pd


@record
class Mode(Fit):
    """The coefficients that minimise loss + penalty.

    Attributes
    ----------
    coef : (p,) array, or (classes, p)
        A coefficient that the penalty removes is exactly its centre, 0 by default.
    intercept : float, or (classes,) array that sums to 0
    objective : float
        The summed loss plus the penalty in penalty units.
    optimality : float
        The largest violation of the optimality conditions, as a share of the strength.
    converged : bool
        Whether ``optimality`` is at most 1e-6.
    unique : bool
        False when other coefficients reach the same objective, as with copied columns under L1. Effect that can
        pass between a category's levels and the intercept does not count: it changes no contrast or prediction, and
        under L1 the mode returned has an exact zero at the earliest level that can have one.
    local : bool
        True when the loss or penalty is not convex and the search was not exhaustive, so a better mode may lie
        elsewhere.
    prior
        The model's prior, with learned strengths at the values used. If the mode depends on a sampled sigma, the
        prior is restated in penalty units at sigma's posterior median.
    """

    prior: Prior
    coef: Array
    level: Any  # The intercept or, where the likelihood ignores the level of eta, the one that predictions use.
    sigma: float  # NaN if it is sampled and the mode does not depend on it.
    objective: float
    optimality: float
    converged: bool
    unique: bool
    local: bool
    baseline: Baselines | None = None

    has_draws: ClassVar[Literal[False]] = False

    @property
    def intercept(self) -> Any:
        return self.level if self.training.has_intercept else 0 * self.level + 0.0

    @property
    def flat(self) -> FlatDraws:
        return FlatDraws.at(self.training, self.coef, self.level)

    @property
    def data(self) -> Any:
        return self.training.data

    @property
    def removed(self) -> Array:
        # These are the coefficients that the penalty holds exactly at their centre.
        center, factor = self.training.centers_and_factors()
        return (self.coef == center) & (factor > 0)

    @property
    def strength(self) -> StrengthReport:
        """The strength in penalty units, in scikit-learn's and glmnet's, and as a prior scale."""
        return strength_of(self)

    def as_prior(self) -> Prior:
        """The same prior, centred on these coefficients: the next model is shrunk towards this one.

        That model reads its rows as this one did. Levels that they lack keep their coefficients, and a new level gets
        the prior that this fit would have given it.

        Returns
        -------
        Prior

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> mode = br.Model(X, y, br.Laplace(900), standardize=True).map()
        >>> updated = br.Model(X[:50], y[:50], mode.as_prior(), standardize=True).map()
        >>> updated.coef.round()
        array([   0., -158.,  518.,  276.,  -56.,    0., -211.,    0.,  486.,
                 35.])
        """
        return centred_on_mode(self)

    def predict(self, X: Any, offset: Any = None) -> Array:
        """The mean response of each row of ``X``: for "binomial", the probability of the event.

        For "multinomial" it is the probabilities (rows, classes). For "cox" it is the hazard relative to that of a
        row at the training means of the columns. Rows on Dask give a lazy array.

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
        >>> mode = br.Model(X, y, br.Laplace(900), standardize=True).map()
        >>> mode.predict(X[:3]).round()
        array([203.,  74., 175.])
        """
        if is_dask(X):
            from bayesreg.partitioned.passes import predict_lazily

            return predict_lazily(self.predict, X, offset=offset)
        return point_predictions(self, X, offset)

    def scorer(self) -> Scorer | ClassScorer | CompoundScorer:
        """The nonzero coefficients alone, for serving: it scores as ``predict`` does, and needs only NumPy.

        Returns
        -------
        Scorer, ClassScorer or CompoundScorer

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> mode = br.Model(X, y, br.Laplace(900), standardize=True).map()
        >>> list(mode.scorer().coef)
        ['sex', 'bmi', 'bp', 's1', 's3', 's5', 's6']
        """
        return make_scorer(self)

    def summary(self) -> "pd.DataFrame":
        """The intercept and coefficients by name, and whether the penalty removed each.

        Returns
        -------
        pandas.DataFrame
            With the columns ``mode`` and ``exact_zero``.

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> mode = br.Model(X, y, br.Laplace(900), standardize=True).map()
        >>> mode.summary().query("exact_zero").index.tolist()
        ['age', 's2', 's4']
        """
        return mode_summary(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file for ``bayesreg.load``, without the training rows. A failed write changes nothing.

        Parameters
        ----------
        path : str or path

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> mode = br.Model(X, y, br.Laplace(900), standardize=True).map()
        >>> mode.save("mode.nc")
        >>> br.load("mode.nc").converged
        True
        """
        from bayesreg.storage.fits import write_fit

        write_fit(self, path)

    def __repr__(self) -> str:
        return mode_text(self)

    def _repr_html_(self) -> str:
        return mode_table(self).html()
