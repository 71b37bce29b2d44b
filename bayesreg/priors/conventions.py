"""Priors that reproduce other libraries' penalties."""

import numbers
from typing import Any

import numpy as np

from bayesreg import arguments
from bayesreg.priors.base import Prior
from bayesreg.priors.elastic_net import ElasticNet, Gaussian, Laplace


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
        cross-validating version of one.
    n_samples : float
        The number of rows, or their total weight. scikit-learn's lasso and elastic net average the loss.
    """
    total = arguments.positive("n_samples", n_samples)
    kinds = {cls.__name__ for cls in type(estimator).__mro__ if cls.__module__.startswith("sklearn.")}
    if getattr(estimator, "positive", False):
        raise ValueError("positive=True constrains the coefficients, which no prior here does; leave it out")
    if type(estimator).__name__.endswith("CV") and not hasattr(estimator, "n_features_in_"):
        raise ValueError(f"{type(estimator).__name__} has not chosen a strength yet; fit it first")
    if "LogisticRegression" in kinds:
        return _mixed(*_logistic_strengths(estimator))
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
    lambda_: float, alpha: float, y: Any, *, family: str = "gaussian", weights: Any = None, penalty_factor: Any = None
) -> Prior:
    """The prior whose mode is glmnet's fit. glmnet standardises by default: pass ``standardize=True`` to the Model.

    With n the total weight, l1 = n lambda alpha and l2 = n lambda (1 - alpha). For the Gaussian family glmnet
    scales y to unit variance, which divides l2 by sd(y); with an offset, pass y minus the offset. It also rescales
    ``penalty_factor`` to sum to the number of columns.
    """
    lambda_, alpha = arguments.non_negative("lambda_", lambda_), _mix("alpha", alpha)
    arguments.choice("family", family, ("gaussian", "binomial", "poisson"))
    weights = arguments.row_values("weights", 1 if weights is None else weights, len(y))
    arguments.require("weights", weights, weights >= 0, "weights must be zero or positive")
    l1, l2 = weights.sum() * lambda_ * alpha, weights.sum() * lambda_ * (1 - alpha)
    if family == "gaussian" and l2 > 0:
        y = arguments.row_values("y", y, len(y))
        variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
        l2 /= arguments.positive("the standard deviation of y", np.sqrt(variance))
    if penalty_factor is None:
        return _mixed(l1, l2)
    factor = arguments.finite_array("penalty_factor", penalty_factor)
    arguments.require("penalty_factor", factor, factor >= 0, "factors must be zero or positive")
    return _mixed(l1, l2, factor / arguments.positive("the mean of penalty_factor", factor.mean()))
