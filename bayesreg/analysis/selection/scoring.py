"""What cross-validation measures on held-out rows."""

import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.analysis.counts import as_counts
from bayesreg.arguments import Array
from bayesreg.families.base import Response
from bayesreg.front_end import either, option
from bayesreg.inputs.dataset import Dataset

# scikit-learn's "neg_" is dropped first: errors are reported as they are.
_SPELLINGS = {
    "deviance": (),
    "squared_error": ("mse", "mean_squared_error", "brier", "brier_score"),
    "absolute_error": ("mae", "mean_absolute_error"),
    "auc": ("roc_auc",),
}
_OWN_ERRORS = {"log_loss": "binomial", "poisson_deviance": "poisson", "mean_poisson_deviance": "poisson"}


class Scoring(NamedTuple):
    """``measure`` takes some of ``data``'s rows and k linear predictors (k, rows), and gives k values.

    ``least`` is the part of each row's value that no fit changes.
    """

    name: str
    data: Dataset
    measure: Callable[[Dataset, Array], Array]
    least: Array | None = None
    larger_is_better: bool = False


def read_scoring(scoring: Any, data: Dataset) -> Scoring:
    if callable(scoring):
        return _from_function(scoring, data)
    family, name = data.family, None if scoring is None else _usual_name(scoring)
    if (
        name is None
        or _OWN_ERRORS.get(name) == family.name
        or (name == "deviance" and family.response is not Response.PROPORTION)
    ):
        counted = as_counts(data)
        return Scoring(family.error_name, counted, _family_error, family.least_error(counted.y))
    if name == "deviance":
        return Scoring(name, data, _binomial_deviance)
    if name in ("squared_error", "absolute_error"):
        return Scoring(f"mean {name.replace('_', ' ')}", data, partial(_distance, 2 if name == "squared_error" else 1))
    if name == "auc" and family.response is Response.PROPORTION:
        return Scoring("AUC", data, _auc, larger_is_better=True)
    raise ValueError(
        f"{option('scoring', scoring)} is for {option('family', _OWN_ERRORS.get(name, 'binomial'))}, not "
        f"{family.name!r}; use {option('scoring', 'deviance')}"
    )


def _usual_name(scoring: Any) -> str:
    choices = f"one of {', '.join(map(repr, _SPELLINGS))}{either(', or a function f(y, prediction)', '')}"
    if not isinstance(scoring, str):
        raise TypeError(f"scoring must be {choices}; got {scoring!r}")
    word = scoring.lower().replace("-", "_").replace(" ", "_").removeprefix("neg_")
    word = next((name for name, others in _SPELLINGS.items() if word in others), word)
    if word not in _SPELLINGS and word not in _OWN_ERRORS:
        raise ValueError(f"{option('scoring', scoring)} is unknown; give {choices}")
    return word


def _average(rows: Dataset, values: Array) -> Array:
    return values @ rows.weights / rows.weights.sum()


def _family_error(rows: Dataset, eta: Array) -> Array:
    return _average(rows, rows.family.error(eta, rows.y))


def _binomial_deviance(rows: Dataset, eta: Array) -> Array:
    """2 (log loss - the entropy of y)."""
    return 2 * _average(rows, rows.family.error(eta, rows.y) - rows.family.least_error(rows.y))


def _distance(power: int, rows: Dataset, eta: Array) -> Array:
    return _average(rows, np.abs(rows.y - rows.family.mean(eta)) ** power)


def _auc(rows: Dataset, eta: Array) -> Array:
    """P(an event ranks above a non-event) + P(they tie) / 2. A proportion is so many of each."""
    events, others = rows.weights * rows.y, rows.weights * (1 - rows.y)
    if not events.any() or not others.any():
        raise ValueError(
            f"{option('scoring', 'auc')} needs both classes among the test rows of every fold, and one fold has a "
            f"single class; use fewer {option('folds')}, or {option('scoring', 'deviance')}"
        )
    wins = np.empty(len(eta))
    for k, predictor in enumerate(eta):
        ranks = np.unique(predictor, return_inverse=True)[1]
        tied = np.bincount(ranks, others)
        wins[k] = np.bincount(ranks, events) @ (np.cumsum(tied) - tied / 2)
    return wins / (events.sum() * others.sum())


def _from_function(function: Callable[..., Any], data: Dataset) -> Scoring:
    name, signature = getattr(function, "__name__", "<lambda>"), inspect.signature(function)
    if name.endswith("_score") and str(function.__module__).startswith("sklearn"):
        raise ValueError(
            f"scoring={name} is larger for a better fit, but the least value is chosen; give "
            + ("scoring='auc'" if name == "roc_auc_score" else f"lambda y, prediction: -{name}(y, prediction)")
        )
    keyword = next((word for word in ("sample_weight", "weights") if word in signature.parameters), None)
    try:
        signature.bind(None, None, **({keyword: None} if keyword else {}))
    except TypeError:
        raise TypeError(
            f"scoring must be a function f(y, prediction), such as sklearn.metrics.mean_absolute_error, but this one "
            f"takes {signature}"
        ) from None
    if keyword is None and np.ptp(data.weights[data.weights > 0]) > 0:
        warn(
            "The rows differ in weight, but the scoring function takes none, so each fold's rows count alike. Give it "
            "a parameter named weights or sample_weight.",
            ModelWarning,
        )
    return Scoring("error" if name == "<lambda>" else name, data, partial(_call, function, keyword))


def _call(function: Callable[..., Any], keyword: str | None, rows: Dataset, eta: Array) -> Array:
    values = np.empty(len(eta))
    for k, prediction in enumerate(rows.family.mean(eta)):
        value = function(rows.y.copy(), prediction, **({keyword: rows.weights.copy()} if keyword else {}))
        if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf" or not math.isfinite(value):
            found = f"an array of shape {np.shape(value)}" if np.ndim(value) else repr(value)
            raise ValueError(f"scoring must return one finite number for a fold's rows, but returned {found}")
        values[k] = value
    return values
