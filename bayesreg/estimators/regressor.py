"""The estimator for measurements, counts and survival times."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from bayesreg.alerts import DegeneratePosteriorError, ModelWarning, warn
from bayesreg.analysis.new_rows import new_rows
from bayesreg.analysis.prediction import predictive_sd
from bayesreg.core.capabilities import Capability, require
from bayesreg.core.registry import FAMILIES
from bayesreg.estimators.base import BayesianLinearModel, by_position, has_draws
from bayesreg.families.base import Family
from bayesreg.families.risk_sets import concordance
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.inputs.responses import response_roles
from bayesreg.inputs.roles import read_weights
from bayesreg.priors import Gamma, Gaussian, Hyperprior, Prior

_POSITIVE = ("poisson", "negative_binomial", "gamma", "tweedie", "beta")


class BayesianRegressor(RegressorMixin, BayesianLinearModel):
    """Penalised regression that predicts from the posterior, or from its mode.

    X may be an array, a sparse matrix or a data frame. A frame's text and categorical columns are encoded. Rows of X,
    y and ``sample_weight`` are paired by position, whatever their labels.

    Parameters
    ----------
    prior : Prior, optional
        By default ``AdaptiveLaplace()``. A search can list strengths, ``{"prior__l1": [1, 10]}``, or whole priors.
        The loss is a sum, so a strength does not grow with the number of rows as ``Lasso``'s ``alpha`` does.
    family : str or Family
        Any of ``Model``'s whose response is not a class. For Poisson exposures, give rates as y and the exposures as
        ``sample_weight``. For "cox" and "weibull", y has two columns, time and status, and ``score`` is the
        concordance; ``predict`` gives the relative hazard or the mean time.
    inference : {"posterior", "mode"}
        "posterior" samples, averages predictions over the draws and gives intervals. "mode" is the penalised fit,
        with its exact zeros; given a strength, it samples nothing.
    fit_intercept : bool
    intercept_prior, standardize, sigma, zero, censor
        As for ``Model``. If the columns fit y exactly and ``sigma`` is left out, it warns and keeps sigma from 0.
    draws, chains, warmup, method, cores
        As for ``Model.sample``. Only "posterior" uses them.
    random_state : int, RandomState or None

    Attributes
    ----------
    coef_ : (p,) array
        The posterior mean or the mode, by ``inference``. A categorical column has one for each level.
    feature_importances_ : (columns,) array
        The size of each column's coefficient at the mode, or the largest contrast between its levels.
    intercept_ : float
    mode_ : Mode or None
        None if the prior has no mode.
    posterior_ : Posterior or None
        None with ``inference="mode"``.

    Examples
    --------
    >>> from bayesreg import Laplace
    >>> from bayesreg.estimators import BayesianRegressor
    >>> from sklearn.datasets import load_diabetes
    >>> lasso = BayesianRegressor(Laplace(900), inference="mode", standardize=True)
    >>> int((lasso.fit(*load_diabetes(return_X_y=True)).coef_ == 0).sum())
    3
    """

    def __init__(
        self, prior: Prior | None = None, *, family: str | Family = "gaussian", inference: str = "posterior",
        fit_intercept: bool = True, intercept_prior: Gaussian | None = None, standardize: bool | None = None,
        sigma: float | Hyperprior | str | None = None, zero: str | None = None, censor: Any = None,
        draws: int | None = None, chains: int = 4, warmup: int | None = None, method: str = "auto",
        cores: int | None = None, random_state: Any = 0,
    ) -> None:  # fmt: skip
        super().__init__(
            prior, inference=inference, fit_intercept=fit_intercept, intercept_prior=intercept_prior,
            standardize=standardize, draws=draws, chains=chains, warmup=warmup, method=method, cores=cores,
            random_state=random_state,
        )  # fmt: skip
        self.family = family
        self.sigma = sigma
        self.zero = zero
        self.censor = censor

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = getattr(self.family, "name", self.family) in _POSITIVE
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A ``sample_weight`` of k counts as k copies of the row, like ``Model``'s ``frequency``.

        Parameters
        ----------
        X : array, sparse matrix or data frame
        y : (n,) array
        sample_weight : (n,) array, optional

        Returns
        -------
        self

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> fit = br.estimators.BayesianRegressor(br.Laplace(900), standardize=True, random_state=0).fit(X, y)
        >>> fit.coef_.shape
        (10,)
        """
        names = [name for name, each in FAMILIES.items() if not each.response_type.is_label]
        family = (
            self.family
            if isinstance(self.family, Family)
            else FAMILIES[arguments.choice("family", self.family, names)]()
        )
        if family.response.is_label:
            raise ValueError(f"family={family!r} is for classes; use BayesianClassifier")
        companions = by_position(**response_roles(family, y, {}))
        X, y, sample_weight = self._training_rows(X, companions.pop("y"), sample_weight, float)
        others = companions | {"zero": self.zero, "censor": self.censor}
        try:
            self.coef_, self.intercept_ = self._infer(X, y, sample_weight, family, sigma=self.sigma, **others)
        except DegeneratePosteriorError:
            if getattr(family, "sigma", 1) is not None or self.sigma is not None:
                raise
            # Model refuses data without noise, but one such fold must not end a search.
            sigma = Gamma(0.001, float(np.var(y)) * 1e-6, power=-2)  # About 1 / sigma, down to sd(y) / 1000.
            self.coef_, self.intercept_ = self._infer(X, y, sample_weight, family, sigma=sigma, **others)
            warn(
                "The posterior could not be sampled under sigma's default prior, as when the columns fit y exactly. "
                f"sigma={sigma!r} was used, which keeps sigma from 0. Check that y was not computed from a column.",
                ModelWarning,
            )
        return self

    @available_if(has_draws)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take in further rows, with the posterior so far as the prior, as ``Posterior.update`` does.

        Parameters
        ----------
        X, y, sample_weight
            As for ``fit``.

        Returns
        -------
        self

        Examples
        --------
        >>> from bayesreg.estimators import BayesianRegressor
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True)
        >>> BayesianRegressor().partial_fit(X[:200], y[:200]).partial_fit(X[200:], y[200:]).score(X, y) > 0.5
        True
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        family = (self.posterior_ or self.mode_).training.family  # type: ignore[union-attr]
        companions = by_position(**response_roles(family, y, {}))
        rows = self._training_rows(X, companions.pop("y"), sample_weight, float, first=False)
        self.coef_, self.intercept_ = self._update(*rows, **companions)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean response. With ``return_std``, also the standard deviation of a new observation, noise included.

        For "poisson", that observation is the count in one unit of exposure.

        Parameters
        ----------
        X : array, sparse matrix or data frame
        return_std : bool

        Returns
        -------
        (rows,) array, or two of them

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> fit = br.estimators.BayesianRegressor(br.Laplace(900), standardize=True, random_state=0).fit(X, y)
        >>> fit.predict(X[:3]).round(-1)
        array([200.,  70., 180.])
        """
        X = self._rows(X, fitting=False)
        fit: Any = self.posterior_ or self.mode_
        if not return_std:
            return fit.predict(X)
        post = self._posterior("return_std")
        require("return_std", [Capability.ROW_SUM_LOSS], post.training.family, "Use predict_interval")
        return fit.predict(X), predictive_sd(post.training.family, post.flat, *new_rows(post, X, None))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², or for survival times Harrell's concordance.

        Parameters
        ----------
        X : array, sparse matrix or data frame
        y : (n,) array
        sample_weight : (n,) array, optional

        Returns
        -------
        float

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> fit = br.estimators.BayesianRegressor(br.Laplace(900), standardize=True, random_state=0).fit(X, y)
        >>> round(float(fit.score(X, y)), 1)
        0.5
        """
        check_is_fitted(self)
        family = (self.posterior_ or self.mode_).training.family  # type: ignore[union-attr]
        if "concordance" not in family.response.scorings:
            return super().score(X, y, sample_weight)
        risks, roles = family.risk(self.predict(X)), by_position(**response_roles(family, y, {}), weights=sample_weight)
        weights = read_weights(roles.pop("weights"), risks.size)
        return float(concordance(family.response.read(roles.pop("y"), roles, risks.size).y, weights, risks[None])[0])

    def predict_interval(self, X: Any, prob: float = 0.95, kind: str = "observation") -> Array:
        """Equal-tailed intervals, shape (rows, 2), for a new observation or, with ``kind="mean"``, for its mean.

        Parameters
        ----------
        X : array, sparse matrix or data frame
        prob : float
        kind : {"observation", "mean"}

        Returns
        -------
        (rows, 2) array

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> fit = br.estimators.BayesianRegressor(br.Laplace(900), standardize=True, random_state=0).fit(X, y)
        >>> fit.predict_interval(X[:1]).round(-2)
        array([[100., 300.]])
        """
        return self._posterior("predict_interval").predict_interval(self._rows(X, fitting=False), prob, kind)
