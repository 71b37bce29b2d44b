"""Priors that reproduce other libraries' penalties."""

import inspect
import numbers
from typing import Any, NamedTuple

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.guards import arguments
from bayesreg.guards.alignment import align, column_labels
from bayesreg.priors.base import Prior
from bayesreg.priors.elastic_net import ElasticNet, Gaussian, Laplace

_GLMNET_FAMILIES = ("gaussian", "binomial", "poisson", "gamma", "negative_binomial", "multinomial", "cox")

# scikit-learn's estimators whose fit is a prior's mode.
_SKLEARN_ESTIMATORS = (
    *("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV"),
    *("LogisticRegression", "LogisticRegressionCV", "PoissonRegressor", "GammaRegressor"),
)
# Their parameters that the conversion reads, or that only steer the search for the optimum or for a strength. Any
# other must be at its default, so that one which a later scikit-learn adds cannot change the model unnoticed.
_SKLEARN_UNDERSTOOD = {
    *("alpha", "C", "l1_ratio", "penalty", "fit_intercept", "positive", "class_weight", "refit", "intercept_scaling"),
    *("solver", "dual", "tol", "max_iter", "precompute", "selection", "warm_start", "random_state", "copy_X", "n_jobs"),
    *("verbose", "alphas", "n_alphas", "Cs", "l1_ratios", "eps", "cv", "scoring", "gcv_mode", "alpha_per_target"),
    *("store_cv_results", "use_legacy_attributes"),
}


class PeerFit(NamedTuple):
    """What another library's fit assumes that is the model's to say, and not the prior's."""

    library: str
    intercept: bool | None  # None if the prior is right either way.
    scales_y: bool | None = None  # Whether glmnet's ridge term was taken for a Gaussian y's. None if it has none.


def warn_if_unlike_source(prior: Prior, family: str, intercept: bool, unscaled_indicators: Any) -> None:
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
    if source.scales_y not in (None, family == "gaussian"):
        warn(
            "glmnet scales only a Gaussian y, which changes its ridge term, so this fit differs from glmnet's. Give "
            f"from_glmnet family={family!r} too.",
            ModelWarning,
        )
    if source.library == "glmnet" and unscaled_indicators:
        warn(
            "glmnet standardises the columns that mark a category's levels, and standardize=True here does not, so "
            "this fit differs from glmnet's. Give the Model the numeric matrix that glmnet had, such as "
            "pandas.get_dummies(X, drop_first=True, dtype=float) for R's model.matrix.",
            ModelWarning,
        )


def _mixed(l1: float, l2: float, **options: Any) -> Prior:
    if l2 == 0:
        return Laplace(l1, **options)
    return Gaussian(l2, **options) if l1 == 0 else ElasticNet(l1, l2, **options)


def _mix(name: str, value: Any) -> float:
    if not 0 <= arguments.number(name, value) <= 1:
        raise ValueError(f"{name} must lie between 0 (ridge) and 1 (lasso), got {value}")
    return float(value)


def _chosen(estimator: Any, name: str, default: Any = None) -> Any:
    """A setting, or the value that a fitted cross-validating estimator chose for it."""
    value = getattr(estimator, f"{name}_", None)
    value = getattr(estimator, name, default) if value is None else value
    # LogisticRegressionCV repeats its choice for each class.
    return value.item(0) if isinstance(value, np.ndarray) and len(set(value.flat)) == 1 else value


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
    # scikit-learn is replacing C with alpha = 1 / C.
    inverse = None if hasattr(estimator, "alpha_") else _chosen(estimator, "C")
    if not isinstance(inverse, numbers.Real):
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
        The number of rows, or their total weight. All but ``Ridge`` and ``LogisticRegression`` average the loss.

    Returns
    -------
    Prior

    Notes
    -----
    For an estimator with ``fit_intercept=False``, give the Model ``intercept=False``; it warns otherwise.
    ``positive=True`` becomes the bound ``lower=0``.

    Examples
    --------
    >>> import bayesreg as br
    >>> from sklearn.linear_model import Lasso
    >>> br.from_sklearn(Lasso(alpha=0.1), n_samples=200)
    Laplace(l1=20)
    """
    total, kind = arguments.positive("n_samples", n_samples), _sklearn_class(estimator).__name__
    if kind.endswith("CV") and not hasattr(estimator, "n_features_in_"):
        raise ValueError(f"{type(estimator).__name__} has not chosen a strength yet; fit it first")
    if kind.startswith("LogisticRegression"):
        l1, l2 = _logistic_strengths(estimator)
    else:
        alpha = arguments.non_negative("the estimator's alpha", _chosen(estimator, "alpha", 0.0))
        ratio = _mix("l1_ratio", _chosen(estimator, "l1_ratio", float(kind.startswith("Lasso"))))
        strength = alpha if kind.startswith("Ridge") else total * alpha
        l1, l2 = strength * ratio, strength * (1 - ratio)
    source = PeerFit("scikit-learn", None if estimator.fit_intercept else False)
    return _mixed(l1, l2, lower=0 if getattr(estimator, "positive", False) else None).marked(source=source)


def _sklearn_class(estimator: Any) -> type:
    """The nearest of its classes that is scikit-learn's own, once it is known to fit a model that is understood."""
    own = next((cls for cls in type(estimator).__mro__ if cls.__module__.startswith("sklearn.linear_model")), object)
    if own.__name__ not in _SKLEARN_ESTIMATORS:
        raise TypeError(f"estimator must be one of scikit-learn's {', '.join(_SKLEARN_ESTIMATORS)}; got {estimator!r}")
    for name, parameter in inspect.signature(own).parameters.items():
        if name not in _SKLEARN_UNDERSTOOD and not np.array_equal(getattr(estimator, name), parameter.default):
            raise ValueError(f"no prior is known to equal {name}={getattr(estimator, name)!r}; leave it at its default")
    return own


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
        The Model's. "gamma" is glmnet's ``Gamma("log")``, and "negative_binomial" its ``negative.binomial(theta)``.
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
    arguments.choice("family", family, _GLMNET_FAMILIES)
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
    source = PeerFit("glmnet", intercept if scales_y or not intercept else None, scales_y if l2 else None)
    return _mixed(l1, l2, factor=factor).marked(source=source)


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
