"""scikit-learn estimators, for pipelines and grid searches."""

import numbers
import sys
from typing import Any, Self

import numpy as np
from scipy.special import expit, log_expit, log_softmax, logsumexp, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bayesreg import arguments
from bayesreg.alerts import DegeneratePosteriorError, ModelWarning, warn
from bayesreg.analysis.new_rows import linear_predictor, new_rows
from bayesreg.analysis.prediction import predictive_sd, predictor_chunks
from bayesreg.arguments import Array
from bayesreg.core.capabilities import Capability, require
from bayesreg.core.registry import FAMILIES
from bayesreg.families.base import Family, Response
from bayesreg.families.risk_sets import concordance
from bayesreg.inputs.dataset import read_weights
from bayesreg.inputs.responses import response_roles
from bayesreg.inputs.roles import as_arrays
from bayesreg.model import Model
from bayesreg.priors import Gamma, Gaussian, Hyperprior, Laplace, Prior
from bayesreg.results.mode import Mode
from bayesreg.results.posterior import Posterior

__all__ = ["BayesianClassifier", "BayesianRegressor"]

_POSITIVE = ("poisson", "negative_binomial", "gamma")


class _BayesianLinearModel(BaseEstimator):
    intercept_: Any
    mode_: Mode | None
    posterior_: Posterior | None

    def __init__(
        self, prior: Prior | None = None, *, inference: str = "posterior", fit_intercept: bool = True,
        intercept_prior: Gaussian | None = None, standardize: bool = False, draws: int = 1000, chains: int = 4,
        warmup: int | None = None, method: str = "auto", cores: int | None = None, random_state: Any = 0,
    ) -> None:  # fmt: skip
        self.prior = prior
        self.inference = inference
        self.fit_intercept = fit_intercept
        self.intercept_prior = intercept_prior
        self.standardize = standardize
        self.draws = draws
        self.chains = chains
        self.warmup = warmup
        self.method = method
        self.cores = cores
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in self.__dict__

    @property
    def coef_(self) -> Array:
        if not self.__sklearn_is_fitted__():
            raise AttributeError(f"this {type(self).__name__} has no coef_ until it is fitted")
        coef = self.__dict__["coef_"]
        # scikit-learn's selectors take coef_ for one value a column whenever it exists, and offer no way to decline.
        # Hidden from them, it gives way to feature_importances_.
        asker = sys._getframe(1).f_globals.get("__name__", "")
        if asker.startswith("sklearn.feature_selection.") and coef.shape[-1] != self.n_features_in_:
            raise AttributeError("coef_ has a value for each level of a category; use feature_importances_")
        return coef

    @coef_.setter
    def coef_(self, coef: Array) -> None:
        self.__dict__["coef_"] = coef

    @property
    def feature_importances_(self) -> Array:
        """One for each column of X: the size of its coefficient, or the largest contrast between its levels.

        Of several classes, the largest counts.
        """
        coef, fit = np.atleast_2d(self.coef_), self.posterior_ or self.mode_
        encoding = fit.record.setting.encoding  # type: ignore[union-attr]
        if not encoding.terms:
            return np.abs(coef).max(axis=0)
        spans = zip(encoding.terms, encoding.spans, strict=True)
        sizes = [
            np.ptp(coef[:, span], axis=1) if term.is_indicator else abs(coef[:, span.start]) for term, span in spans
        ]
        return np.max(sizes, axis=1)

    def _rows(self, X: Any, *, fitting: bool) -> Any:
        """A frame with named columns reaches the model whole, which encodes its categories and keeps its names."""
        if not fitting:
            check_is_fitted(self)
        if not hasattr(X, "columns"):
            return validate_data(self, X, reset=fitting, accept_sparse=("csc", "csr"), ensure_min_samples=1 + fitting)
        validate_data(self, X, reset=fitting, skip_check_array=True)
        return X if hasattr(self, "feature_names_in_") else check_array(X, estimator=self, input_name="X")

    def _training_rows(self, X: Any, y: Any, sample_weight: Any, dtype: Any) -> tuple[Any, Array, Any]:
        self.__dict__.pop("coef_", None)  # A failed fit must not leave old coefficients beside new column names.
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        y, sample_weight = as_arrays(X, {"y": y, "sample_weight": sample_weight}).values()
        X = self._rows(X, fitting=True)
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y", estimator=self), warn=True)
        check_consistent_length(X, y)
        return X, y, sample_weight

    def _infer(self, X: Any, y: Array, sample_weight: Any, family: Any, **options: Any) -> tuple[Array, Any]:
        """Set ``mode_`` and ``posterior_``, and return the coefficients and intercept that ``inference`` asks for."""
        inference = arguments.choice("inference", self.inference, ("mode", "posterior"))
        weights = arguments.row_values("sample_weight", 1 if sample_weight is None else sample_weight, y.size)
        if not weights.any():
            raise ValueError("every sample_weight is zero; at least one row needs a positive weight")
        model = Model(
            X, y, Laplace() if self.prior is None else self.prior, family, weights=weights,
            intercept=arguments.flag("fit_intercept", self.fit_intercept), intercept_prior=self.intercept_prior,
            standardize=self.standardize, **options,
        )  # fmt: skip
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        if inference == "mode":
            self.mode_, self.posterior_ = model.map(seed=seed), None
            return self.mode_.coef.copy(), self.mode_.intercept
        post = model.sample(
            self.draws, chains=self.chains, warmup=self.warmup, cores=self.cores, seed=seed, progress=False,
            method=self.method,
        )  # fmt: skip
        self.mode_, self.posterior_ = post.mode, post
        intercept = post.record.flat.intercept.mean(axis=0) * post.record.setting.has_intercept
        return post.record.flat.coef.mean(axis=0), intercept if intercept.ndim else float(intercept)

    def _posterior(self, purpose: str) -> Posterior:
        check_is_fitted(self)
        if self.posterior_ is None:
            raise ValueError(f"{purpose} needs draws, and inference='mode' makes none; fit with inference='posterior'")
        return self.posterior_


class BayesianRegressor(RegressorMixin, _BayesianLinearModel):
    """Penalised regression that predicts from the posterior, or from its mode.

    X may be an array, a sparse matrix or a data frame. A frame's text and categorical columns are encoded.

    Parameters
    ----------
    prior : Prior, optional
        By default ``Laplace()``, whose strength is learned. To search over priors or strengths, list whole priors:
        ``{"prior": [Laplace(1), Laplace(10), Gaussian(1)]}``. The loss is a sum, so a strength does not grow with the
        number of rows as ``Lasso``'s ``alpha`` does.
    family : {"gaussian", "student_t", "gamma", "poisson", "negative_binomial", "cox"}, or such an object
        For Poisson exposures, give rates as y and the exposures as ``sample_weight``. For "cox", y has two columns,
        time and status; ``predict`` gives the relative hazard, and ``score`` the concordance.
    inference : {"posterior", "mode"}
        "posterior" samples, averages predictions over the draws and gives intervals. "mode" is the penalised fit,
        with its exact zeros; given a strength, it samples nothing.
    fit_intercept : bool
    intercept_prior, standardize, sigma
        As for ``Model``. If the columns fit y exactly and ``sigma`` is left out, it warns and keeps sigma from 0.
    draws, chains, warmup, method, cores
        As for ``Model.sample``. Only "posterior" uses them.
    random_state : int, RandomState or None

    Attributes
    ----------
    coef_ : (p,) array
        The posterior mean or the mode, by ``inference``. A categorical column has one for each level.
    feature_importances_ : (n_features_in_,) array
        The size of each column's coefficient, or the largest contrast between its levels.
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
        fit_intercept: bool = True, intercept_prior: Gaussian | None = None, standardize: bool = False,
        sigma: float | Hyperprior | None = None, draws: int = 1000, chains: int = 4, warmup: int | None = None,
        method: str = "auto", cores: int | None = None, random_state: Any = 0,
    ) -> None:  # fmt: skip
        super().__init__(
            prior, inference=inference, fit_intercept=fit_intercept, intercept_prior=intercept_prior,
            standardize=standardize, draws=draws, chains=chains, warmup=warmup, method=method, cores=cores,
            random_state=random_state,
        )  # fmt: skip
        self.family = family
        self.sigma = sigma

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = getattr(self.family, "name", self.family) in _POSITIVE
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A weight of k counts as k copies of the row.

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
        names = [name for name, each in FAMILIES.items() if each.response not in (Response.PROPORTION, Response.CLASS)]
        family = (
            self.family
            if isinstance(self.family, Family)
            else FAMILIES[arguments.choice("family", self.family, names)]()
        )
        if family.response in (Response.PROPORTION, Response.CLASS):
            raise ValueError(f"family={family!r} is for classes; use BayesianClassifier")
        companions = as_arrays(X, response_roles(family, y, {}))
        X, y, sample_weight = self._training_rows(X, companions.pop("y"), sample_weight, float)
        try:
            self.coef_, self.intercept_ = self._infer(X, y, sample_weight, family, sigma=self.sigma, **companions)
        except DegeneratePosteriorError:
            if getattr(family, "sigma", 1) is not None or self.sigma is not None:
                raise
            # Model refuses data without noise, but one such fold must not end a search.
            sigma = Gamma(0.001, float(np.var(y)) * 1e-6, power=-2)  # About 1 / sigma, down to sd(y) / 1000.
            self.coef_, self.intercept_ = self._infer(X, y, sample_weight, family, sigma=sigma)
            warn(
                "The posterior could not be sampled under sigma's default prior, as when the columns fit y exactly. "
                f"sigma={sigma!r} was used, which keeps sigma from 0. Check that y was not computed from a column.",
                ModelWarning,
            )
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
        post = self._posterior("return_std").record
        require("return_std", [Capability.ROW_SUM_LOSS], post.setting.family, "Use predict_interval")
        return fit.predict(X), predictive_sd(post.setting.family, post.flat, *new_rows(post, X, None))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², or for "cox" Harrell's concordance.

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
        family = (self.posterior_ or self.mode_).record.setting.family  # type: ignore[union-attr]
        if family.response is not Response.SURVIVAL:
            return super().score(X, y, sample_weight)
        risks, roles = self.predict(X), as_arrays(X, response_roles(family, y, {}) | {"weights": sample_weight})
        weights = read_weights(roles.pop("weights"), risks.size)
        return float(concordance(family.join_response(roles.pop("y"), roles, risks.size)[0], weights, risks[None])[0])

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


class BayesianClassifier(ClassifierMixin, _BayesianLinearModel):
    """Penalised logistic or multinomial regression that predicts from the posterior, or from its mode.

    It takes the parameters of ``BayesianRegressor``, except ``family`` and ``sigma``.

    Attributes
    ----------
    classes_ : (k,) array
        In sort order. Of two, the coefficients are log odds of the second.
    coef_ : (1, p) array for two classes, else (k, p)
        The posterior mean or the mode, by ``inference``, in the shape that ``LogisticRegression`` gives.
    intercept_ : (1,) or (k,) array
    mode_ : Mode or None
    posterior_ : Posterior or None

    Examples
    --------
    >>> from bayesreg import Laplace
    >>> from bayesreg.estimators import BayesianClassifier
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> BayesianClassifier(Laplace(1), inference="mode").fit(X, y).predict(X[::50])
    array([0, 1, 2])
    """

    classes_: Array

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A weight of k counts as k copies of the row.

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
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> fit = br.estimators.BayesianClassifier(br.Gaussian(1.0), draws=2000, random_state=0).fit(X, y == 2)
        >>> fit.classes_
        array([False,  True])
        """
        X, y, sample_weight = self._training_rows(X, y, sample_weight, None)
        check_classification_targets(y)
        classes = np.unique(y)
        if classes.size > 2:
            coef, intercept = self._infer(X, y, sample_weight, "multinomial")
        else:
            coef, intercept = self._infer(X, y, sample_weight, "binomial", event=classes.tolist()[-1])
        self.classes_, self.coef_, self.intercept_ = classes, np.atleast_2d(coef), np.atleast_1d(intercept)
        return self

    def decision_function(self, X: Any) -> Array:
        """For two classes the log odds, and for more a score for each whose softmax is ``predict_proba``.

        Averaged over a posterior, they are not linear in X.

        Parameters
        ----------
        X : array, sparse matrix or data frame

        Returns
        -------
        (rows,) array, or (rows, classes)

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> fit = br.estimators.BayesianClassifier(br.Gaussian(1.0), draws=2000, random_state=0).fit(X, y == 2)
        >>> fit.decision_function(X[::70]) > 0
        array([False,  True,  True])
        """
        X = self._rows(X, fitting=False)
        fit: Any = self.posterior_ or self.mode_
        if self.posterior_ is None:
            return linear_predictor(fit.record, X, None)
        matrix, offset, unseen = new_rows(fit.record, X, None)
        scores = np.empty(offset.shape)
        for rows, eta in predictor_chunks(fit.record.flat, matrix, offset, unseen):
            # In logarithms throughout, so that near-certain rows keep their order.
            if self.classes_.size > 2:
                scores[rows] = logsumexp(log_softmax(eta, axis=-1), axis=0) - np.log(len(eta))
            else:  # log E[p] - log E[1 - p]
                scores[rows] = logsumexp(log_expit(eta), axis=0) - logsumexp(log_expit(-eta), axis=0)
        return scores

    def predict_proba(self, X: Any) -> Array:
        """Each class's probability, shape (rows, classes), in the order of ``classes_``.

        Parameters
        ----------
        X : array, sparse matrix or data frame

        Returns
        -------
        (rows, classes) array

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> fit = br.estimators.BayesianClassifier(br.Gaussian(1.0), draws=2000, random_state=0).fit(X, y == 2)
        >>> fit.predict_proba(X[:1]).round(1)
        array([[1., 0.]])
        """
        scores = self.decision_function(X)
        return softmax(scores, axis=1) if scores.ndim == 2 else expit(np.outer(scores, [-1, 1]))

    def predict(self, X: Any) -> Array:
        """The likeliest class.

        Parameters
        ----------
        X : array, sparse matrix or data frame

        Returns
        -------
        (rows,) array

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> fit = br.estimators.BayesianClassifier(br.Gaussian(1.0), draws=2000, random_state=0).fit(X, y == 2)
        >>> fit.predict(X[::70])
        array([False,  True,  True])
        """
        scores = self.decision_function(X)
        return self.classes_[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)]

    def predict_interval(self, X: Any, prob: float = 0.95) -> Array:
        """Equal-tailed intervals: (rows, 2) for the probability of the second of two classes, else (rows, k, 2).

        Parameters
        ----------
        X : array, sparse matrix or data frame
        prob : float

        Returns
        -------
        array

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> fit = br.estimators.BayesianClassifier(br.Gaussian(1.0), draws=2000, random_state=0).fit(X, y == 2)
        >>> fit.predict_interval(X[::70]).shape
        (3, 2)
        """
        return self._posterior("predict_interval").predict_interval(self._rows(X, fitting=False), prob, "mean")
