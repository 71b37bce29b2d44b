"""The estimator for two or more classes."""

from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, log_expit, log_softmax, logsumexp, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from bayesreg.analysis.new_rows import new_rows
from bayesreg.analysis.prediction import predictor_chunks
from bayesreg.estimators.base import BayesianLinearModel, has_draws
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.inputs.frames import column_frame, is_frame
from bayesreg.messages.labels import level_name
from bayesreg.priors import Gaussian, Prior

# The score of a class that no row of positive weight has. It stands for minus infinity, which ensembles cannot average.
_IMPOSSIBLE = float(np.log(np.finfo(float).tiny))


def _stacked(first: Any, second: Any) -> Any:
    if is_frame(first):
        return nw.concat([nw.from_native(first), nw.from_native(second)]).to_native()
    return sparse.vstack([first, second], format="csr") if sparse.issparse(first) else np.vstack([first, second])


class BayesianClassifier(ClassifierMixin, BayesianLinearModel):
    """Penalised logistic, multinomial or ordinal regression that predicts from the posterior, or from its mode.

    It takes the parameters of ``BayesianRegressor``, except ``family``, ``sigma``, ``zero`` and ``censor``. A
    class that no row of positive weight has, as in a bootstrap sample, stays in ``classes_`` with probability 0.

    Parameters
    ----------
    class_weight : dict or "balanced", optional
        Multiplies each row's ``sample_weight`` by its class's, as in ``LogisticRegression``.
    ordinal : bool
        Whether the classes are ordered, as numbers or as an ordered category. They then share one row of ``coef_``.

    Attributes
    ----------
    classes_ : (k,) array
        In sort order. Of two, the coefficients are log odds of the second.
    coef_ : (1, p) array for two classes, else (k, p)
        The posterior mean or the mode, by ``inference``, in the shape that ``LogisticRegression`` gives.
    intercept_ : (1,) or (k,) array
    mode_ : Mode or None
    posterior_ : Posterior or None
        Both cover only the classes of positive weight, and are None if there is just one.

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
    _waiting: tuple[Any, Array, Array] | None = None  # The rows of partial_fit so far, while some class has none.

    def __init__(
        self, prior: Prior | None = None, *, inference: str = "posterior", fit_intercept: bool = True,
        intercept_prior: Gaussian | None = None, standardize: bool | None = None,
        class_weight: dict[Any, float] | str | None = None, ordinal: bool = False, draws: int | None = None,
        chains: int = 4, warmup: int | None = None, method: str = "auto", cores: int | None = None,
        random_state: Any = 0,
    ) -> None:  # fmt: skip
        super().__init__(
            prior, inference=inference, fit_intercept=fit_intercept, intercept_prior=intercept_prior,
            standardize=standardize, draws=draws, chains=chains, warmup=warmup, method=method, cores=cores,
            random_state=random_state,
        )  # fmt: skip
        self.class_weight = class_weight
        self.ordinal = ordinal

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
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> fit = br.estimators.BayesianClassifier(br.Gaussian(1.0), draws=2000, random_state=0).fit(X, y == 2)
        >>> fit.classes_
        array([False,  True])
        """
        given = column_frame(y, "y") if arguments.flag("ordinal", self.ordinal) else None
        order = None if given is None else given.declared_order("y")
        X, y, sample_weight = self._training_rows(X, y, sample_weight, None)
        self._waiting = None
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if self.class_weight is not None:
            sample_weight = self._weighted_by_class(classes, codes, sample_weight)
        # Only a prior on the intercept keeps a class without weight from probability 0.
        self._possible = (np.bincount(codes, sample_weight) > 0) | (self.intercept_prior is not None)
        y = np.where(self._possible[codes], y, classes[self._possible][0])  # The rows that change have no weight.
        intercepts = np.where(self._possible, 0.0, _IMPOSSIBLE)
        if self._possible.sum() == 1 < classes.size:
            self.mode_ = self.posterior_ = None
            intercept = intercepts if classes.size > 2 else np.diff(intercepts)
            coef = np.zeros((intercept.size, self.n_features_in_))
        elif classes.size > 2 and self.ordinal:
            if order is not None:
                y = pd.Categorical(
                    y, sorted(np.unique(y).tolist(), key=lambda label: order.index(level_name(label))), True
                )
            coef, intercept = self._infer(X, y, sample_weight, "ordinal")
        elif classes.size > 2:
            fitted, intercepts[self._possible] = self._infer(X, y, sample_weight, "multinomial")
            coef, intercept = np.zeros((classes.size, fitted.shape[1])), intercepts
            coef[self._possible] = fitted
        else:
            coef, intercept = self._infer(X, y, sample_weight, "binomial", event=classes.tolist()[-1])
        self.classes_, self.coef_, self.intercept_ = classes, np.atleast_2d(coef), np.atleast_1d(intercept)
        return self

    @available_if(has_draws)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Take in further rows, with the posterior so far as the prior, as ``Posterior.update`` does.

        Parameters
        ----------
        X, y, sample_weight
            As for ``fit``.
        classes : array, optional
            All that will occur, if the first rows lack some. Rows are then kept, and refitted, until each has been
            seen.

        Returns
        -------
        self

        Examples
        --------
        >>> from bayesreg.estimators import BayesianClassifier
        >>> from sklearn.datasets import load_breast_cancer
        >>> X, y = load_breast_cancer(return_X_y=True)
        >>> fitted = BayesianClassifier().partial_fit(X[:300, :4], y[:300]).partial_fit(X[300:, :4], y[300:])
        >>> fitted.score(X[:, :4], y) > 0.85
        True
        """
        if self.class_weight == "balanced":
            raise ValueError("class_weight='balanced' needs all the rows at once; give partial_fit a dict of weights")
        if not self.__sklearn_is_fitted__():
            return self._until_all_are_seen(X, y, classes, sample_weight)
        if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"classes={classes!r} differs from those of the first rows, {self.classes_!r}")
        checked, labels, weights = self._training_rows(X, y, sample_weight, None, first=False)
        arguments.require("y", labels, np.isin(labels, self.classes_), "give all the classes= at the first call")
        if self._waiting is not None:
            return self._until_all_are_seen(X, y, self.classes_, sample_weight)
        if self.class_weight is not None:
            weights = self._weighted_by_class(self.classes_, np.searchsorted(self.classes_, labels), weights)
        coef, intercept = self._update(checked, labels, weights)
        self.coef_, self.intercept_ = np.atleast_2d(coef), np.atleast_1d(intercept)
        return self

    def _until_all_are_seen(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> Self:
        """A class that no row has would get probability 0, from which no later row could raise it."""
        given = y
        X, y, weights = self._training_rows(X, y, sample_weight, None, first=not self.__sklearn_is_fitted__())
        weights = np.ones(y.size) if weights is None else weights
        if (waiting := self._waiting) is not None:
            X, y, weights = _stacked(waiting[0], X), np.append(waiting[1], y), np.append(waiting[2], weights)
        if classes is not None:
            arguments.require("y", y, np.isin(y, classes), f"every label must be among classes={classes!r}")
        if (absent := np.setdiff1d(y if classes is None else classes, y[weights > 0])).size:
            # A row of weight 0 gives each absent class its place.
            padded = _stacked(X, (X.iloc if hasattr(X, "iloc") else X)[[0] * absent.size]), np.append(y, absent)
            self.fit(*padded, np.append(weights, np.zeros(absent.size)))._waiting = X, y, weights
            return self
        return self.fit(X, given if waiting is None else y, weights)

    def _weighted_by_class(self, classes: Array, codes: Array, sample_weight: Any) -> Array:
        weights = np.ones(codes.size) if sample_weight is None else sample_weight
        with np.errstate(divide="ignore"):  # "balanced" divides by each class's weight, which may be 0.
            of_class = compute_class_weight(self.class_weight, classes=classes, y=classes[codes], sample_weight=weights)
        weights = weights * np.where(weights > 0, of_class[codes], 0)
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise ValueError(
                f"class_weight must be zero or positive, and leave some row a weight; got {self.class_weight}"
            )
        return weights

    def _for_all_classes(self, values: Array, fill: float) -> Array:
        """From the possible classes, which lie along the second axis."""
        if self.classes_.size == 2:
            return values
        whole = np.full((len(values), self.classes_.size, *values.shape[2:]), fill)
        fit: Any = self.posterior_ or self.mode_
        whole[:, np.searchsorted(self.classes_, fit.classes)] = values
        return whole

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
        if fit is None:
            constant = np.tile(self.intercept_, (X.shape[0], 1))
            return constant if self.classes_.size > 2 else constant[:, 0]
        if fit.training.family.has_thresholds:
            return self._for_all_classes(np.log(np.maximum(fit.predict(X), np.finfo(float).tiny)), _IMPOSSIBLE)
        if self.posterior_ is None:
            eta = fit.flat.predictors(*fit.training.read_rows(X, None)[:2])[0]
            return self._for_all_classes(eta, _IMPOSSIBLE)
        matrix, offset, unseen = new_rows(fit, X, None)
        scores = np.empty(offset.shape)
        for rows, eta in predictor_chunks(fit.flat, matrix, offset, unseen):
            # In logarithms throughout, so that near-certain rows keep their order.
            if self.classes_.size > 2:
                scores[rows] = logsumexp(log_softmax(eta, axis=-1), axis=0) - np.log(len(eta))
            else:  # log E[p] - log E[1 - p]
                scores[rows] = logsumexp(log_expit(eta), axis=0) - logsumexp(log_expit(-eta), axis=0)
        return self._for_all_classes(scores, _IMPOSSIBLE)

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
        check_is_fitted(self)
        if self.mode_ is None and self.posterior_ is None:
            certain = np.stack([self.predict_proba(X).round()] * 2, axis=-1)
            return certain if self.classes_.size > 2 else certain[:, 1]
        ends = self._posterior("predict_interval").predict_interval(self._rows(X, fitting=False), prob, "mean")
        return self._for_all_classes(ends, 0.0)
