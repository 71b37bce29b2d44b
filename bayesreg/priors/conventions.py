"""Priors that reproduce other libraries' penalties."""

import numbers
from typing import Any, NamedTuple

import numpy as np

from bayesreg import arguments
from bayesreg.alerts import ModelWarning, warn
from bayesreg.alignment import align, column_labels
from bayesreg.priors.base import Prior
from bayesreg.priors.elastic_net import ElasticNet, Gaussian, Laplace


class Source(NamedTuple):
    """What another library's fit assumes that is the model's to say, and not the prior's."""

    library: str
    intercept: bool | None  # None if the prior is right either way.


def warn_if_unlike_source(prior: Prior, intercept: bool, unscaled_indicators: Any) -> None:
    """``unscaled_indicators`` says that the model standardises, and has columns that mark levels, which it does not."""
    if (source := prior.provenance.source) is None:
        return
    if source.intercept is False and intercept:
        warn(
            f"The prior comes from a {source.library} fit without an intercept, but this model has one, so their "
            "coefficients differ. Give the Model intercept=False.",
            ModelWarning,
        )
    if source.intercept and not intercept:
        warn(
            "Without an intercept glmnet scales y about 0, which changes its ridge term, so this fit differs from "
            "glmnet's. Give from_glmnet intercept=False too.",
            ModelWarning,
        )
    if source.library == "glmnet" and unscaled_indicators:
        warn(
            "glmnet standardises the columns that mark a category's levels, and standardize=True here does not, so "
            "this fit differs from glmnet's. Give the Model the numeric matrix that glmnet had, such as "
            "pandas.get_dummies(X, drop_first=True, dtype=float) for R's model.matrix.",
            ModelWarning,
        )


def _mixed(l1: float, l2: float, factor: Any = 1) -> Prior:
    if l2 == 0:
        return Laplace(l1, factor=factor)
    return Gaussian(l2, factor=factor) if l1 == 0 else ElasticNet(l1, l2, factor=factor)


def _mix(name: str, value: Any) -> float:
    if not 0 <= arguments.number(name, value) <= 1:
        raise ValueError(f"{name} must lie between 0 (ridge) and 1 (lasso), got {value}")
    return float(value)


def _chosen(estimator: Any, name: str, default: Any = None) -> Any:
    """A setting, or the value that a fitted cross-validating estimator chose for it."""
    value = getattr(estimator, f"{name}_", None)
    value = getattr(estimator, name, default) if value is None else value
    return np.ravel(value)[0].item() if np.size(value) == 1 and isinstance(value, np.ndarray) else value


def _logistic_strengths(estimator: Any) -> tuple[float, float]:
    if getattr(estimator, "class_weight", None) is not None:
        raise ValueError("class_weight is not part of a prior; leave it out and give the Model weights instead")
    if getattr(estimator, "refit", True) is False:
        raise ValueError(
            "with refit=False the estimator's coefficients are an average over folds of fits at different strengths, "
            "which is no prior's mode; fit it with refit=True"
        )
    if estimator.solver == "liblinear" and estimator.fit_intercept:
        warn(
            "solver='liblinear' penalises the intercept, so its fit differs from this prior's mode. Use another "
            "solver, or give the Model intercept=False and a column of ones.",
            ModelWarning,
        )
    inverse = _chosen(estimator, "C")
    if not isinstance(inverse, numbers.Real):  # scikit-learn is replacing C with alpha = 1 / C.
        alpha = _chosen(estimator, "alpha")
    else:
        alpha = 0.0 if inverse == np.inf else 1 / arguments.positive("the estimator's C", inverse)
    penalty = getattr(estimator, "penalty", "deprecated")
    if penalty is None or alpha == 0:
        return 0.0, 0.0
    ratio = {"l1": 1.0, "l2": 0.0}.get(penalty, _chosen(estimator, "l1_ratio") or 0.0)
    alpha = arguments.non_negative("the estimator's alpha", alpha)
    return alpha * _mix("l1_ratio", ratio), alpha * (1 - ratio)


def from_sklearn(estimator: Any, n_samples: float) -> Prior:
    """The prior whose mode is a scikit-learn estimator's fit.

    Parameters
    ----------
    estimator
        ``Lasso``, ``ElasticNet``, ``Ridge``, ``LogisticRegression`` or ``LinearRegression``, or a fitted
        cross-validating version of one; ``PoissonRegressor`` or ``GammaRegressor``.
    n_samples : float
        The number of rows, or their total weight. scikit-learn's lasso and elastic net average the loss.

    Returns
    -------
    Prior

    Notes
    -----
    For an estimator with ``fit_intercept=False``, give the Model ``intercept=False``; it warns otherwise.

    Examples
    --------
    >>> import bayesreg as br
    >>> from sklearn.linear_model import Lasso
    >>> br.from_sklearn(Lasso(alpha=0.1), n_samples=200)
    Laplace(l1=20)
    """
    prior = _sklearn_prior(estimator, arguments.positive("n_samples", n_samples))
    return prior.marked(source=Source("scikit-learn", None if estimator.fit_intercept else False))


def _sklearn_prior(estimator: Any, total: float) -> Prior:
    kinds = {cls.__name__ for cls in type(estimator).__mro__ if cls.__module__.startswith("sklearn.")}
    if getattr(estimator, "positive", False):
        raise ValueError("positive=True constrains the coefficients, which no prior here does; leave it out")
    if type(estimator).__name__.endswith("CV") and not hasattr(estimator, "n_features_in_"):
        raise ValueError(f"{type(estimator).__name__} has not chosen a strength yet; fit it first")
    if "LogisticRegression" in kinds:
        return _mixed(*_logistic_strengths(estimator))
    if kinds & {"PoissonRegressor", "GammaRegressor"}:
        return Gaussian(total * arguments.non_negative("the estimator's alpha", estimator.alpha))
    if "LinearRegression" in kinds:
        return Laplace(0.0)
    if kinds & {"Ridge", "RidgeCV"}:
        return Gaussian(arguments.non_negative("the estimator's alpha", _chosen(estimator, "alpha")))
    if kinds & {"ElasticNet", "ElasticNetCV", "LassoCV"} and "MultiTaskElasticNet" not in kinds:
        alpha = arguments.non_negative("the estimator's alpha", _chosen(estimator, "alpha"))
        ratio = _mix("l1_ratio", _chosen(estimator, "l1_ratio", 1.0))
        return _mixed(total * alpha * ratio, total * alpha * (1 - ratio))
    raise TypeError(
        f"estimator must be scikit-learn's Lasso, ElasticNet, Ridge or LogisticRegression, got {estimator!r}"
    )


def from_glmnet(
    lambda_: float, alpha: float, y: Any, *, family: str = "gaussian", weights: Any = None, penalty_factor: Any = None,
    intercept: bool = True,
) -> Prior:  # fmt: skip
    """The prior whose mode is glmnet's fit. glmnet standardises by default: pass ``standardize=True`` to the Model.

    With n the total weight, l1 = n lambda alpha and l2 = n lambda (1 - alpha). For the Gaussian family glmnet
    scales y to unit variance, which divides l2 by sd(y); with an offset, pass y minus the offset. It also rescales
    ``penalty_factor`` to sum to the number of columns.

    For glmnet's ``intercept=FALSE``, give ``intercept=False`` here and to the Model: y is then scaled about 0.
    glmnet standardises dummy columns too, so give the Model those as numbers, and not as a category.

    Parameters
    ----------
    lambda_, alpha : float
    y : (n,) array
    family : str
    weights : (n,) array, optional
    penalty_factor : (p,) array, optional
    intercept : bool

    Returns
    -------
    Prior

    References
    ----------
    Friedman, Hastie and Tibshirani (2010). Regularization paths for generalized linear models via coordinate descent.
    Journal of Statistical Software 33, 1-22.

    Examples
    --------
    >>> import bayesreg as br
    >>> br.from_glmnet(lambda_=0.5, alpha=1.0, y=[1.0, 3.0, 2.0, 6.0])
    Laplace(l1=2)
    """
    lambda_, alpha = arguments.non_negative("lambda_", lambda_), _mix("alpha", alpha)
    arguments.choice("family", family, ("gaussian", "binomial", "poisson", "gamma", "multinomial", "cox"))
    intercept = arguments.flag("intercept", intercept)
    if np.ndim(y) == 2 and np.shape(y)[1] > 1 and family != "cox":
        raise ValueError(
            f"y has shape {np.shape(y)}; for counts of two classes, give the proportions as y and the totals as weights"
        )
    weights = align(None, y=y, weights=weights)["weights"]
    weights = arguments.row_values("weights", 1 if weights is None else weights, len(y))
    arguments.require("weights", weights, weights >= 0, "weights must be zero or positive")
    l1, l2 = weights.sum() * lambda_ * alpha, weights.sum() * lambda_ * (1 - alpha)
    if scales_y := family == "gaussian" and l2 > 0:
        y = arguments.row_values("y", y, len(y))
        variance = np.average((y - intercept * np.average(y, weights=weights)) ** 2, weights=weights)
        l2 /= arguments.positive("the standard deviation of y", np.sqrt(variance))
    factor = 1 if penalty_factor is None else _glmnet_factor(penalty_factor, lambda_)
    if column_labels(penalty_factor):
        factor = penalty_factor * 0 + factor  # It keeps its labels.
    return _mixed(l1, l2, factor).marked(source=Source("glmnet", intercept if scales_y or not intercept else None))


def _glmnet_factor(penalty_factor: Any, lambda_: float) -> Any:
    factor = arguments.real_array("penalty_factor", penalty_factor)
    excluded = factor == np.inf
    factor = arguments.finite_array("penalty_factor", np.where(excluded, 1.0, factor))
    arguments.require("penalty_factor", factor, factor >= 0, "factors must be zero or positive")
    factor = factor / arguments.positive("the mean of penalty_factor", factor.mean())
    if excluded.any():  # glmnet counts each as 1 when it rescales, so dropping them changes lambda.
        raise ValueError(
            f"penalty_factor is infinite at {np.flatnonzero(excluded).tolist()}, which makes glmnet exclude those "
            "columns. For its fit, drop them from X and from penalty_factor, and give "
            f"lambda_={lambda_ * factor[~excluded].sum() / max(np.sum(~excluded), 1):.10g}"
        )
    return factor
