"""What cross-validation measures on held-out rows."""

import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayesreg import limits
from bayesreg.alerts import ModelWarning, warn
from bayesreg.analysis.counts import as_counts
from bayesreg.analysis.held_out import auc
from bayesreg.arguments import Array
from bayesreg.core.capabilities import Capability
from bayesreg.families.base import Response
from bayesreg.families.loss import evaluate
from bayesreg.families.risk_sets import concordance
from bayesreg.front_end import either, option
from bayesreg.inputs.dataset import Dataset

# scikit-learn's "neg_" is dropped first: errors are reported as they are.
_SPELLINGS = {
    "deviance": (),
    "squared_error": ("mse", "mean_squared_error", "brier", "brier_score"),
    "absolute_error": ("mae", "mean_absolute_error"),
    "auc": ("roc_auc",),
    "concordance": ("c", "c_index", "cindex", "concordance_index"),
}
_OWN_ERRORS = {"log_loss": "binomial", "poisson_deviance": "poisson", "mean_poisson_deviance": "poisson"}


class Scoring(NamedTuple):
    """``measure`` takes some of ``data``'s rows and k linear predictors (k, rows), and gives k values.

    ``least`` is the part of each row's value that no fit changes. With ``given_training`` the measure is a total, and
    a fold's value is what its test rows add to that of its training rows (Verweij and van Houwelingen 1993).
    """

    name: str
    data: Dataset
    measure: Callable[[Dataset, Array], Array]
    least: Array | None = None
    larger_is_better: bool = False
    given_training: bool = False
    is_users: bool = False  # A function of theirs, which need not be an average over rows.


def read_scoring(scoring: Any, data: Dataset) -> Scoring:
    if callable(scoring):
        return _from_function(scoring, data)
    family, name = data.family, None if scoring is None else _usual_name(scoring)
    if family.response is Response.SURVIVAL and name == "concordance":
        return Scoring(name, data, _concordance, larger_is_better=True)
    if family.response is Response.SURVIVAL and name in (None, "deviance"):
        return Scoring(family.error_name, data, _partial_deviance, given_training=True)
    classes = family.response in (Response.PROPORTION, Response.CLASS)
    own = {"deviance": not classes, "log_loss": classes}.get(name or "", _OWN_ERRORS.get(name or "") == family.name)
    if name == "deviance" and Capability.CONVEX_LOSS not in family.offers:
        return Scoring(name, data, _log_deviance)
    if name is None or own:
        counted = as_counts(data)
        return Scoring(family.error_name, counted, _family_error, family.least_error(counted.y))
    if name == "deviance":
        return Scoring(name, data, _binomial_deviance)
    if name in ("squared_error", "absolute_error") and family.response is not Response.SURVIVAL:
        return Scoring(f"mean {name.replace('_', ' ')}", data, partial(_distance, 2 if name == "squared_error" else 1))
    if name == "auc" and family.response is Response.PROPORTION:
        return Scoring("AUC", data, _auc, larger_is_better=True)
    suited = (_OWN_ERRORS | {"auc": "binomial", "concordance": "cox"}).get(name, "gaussian")
    raise ValueError(
        f"{option('scoring', scoring)} is for {option('family', suited)}, not "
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


def _log_deviance(rows: Dataset, eta: Array) -> Array:
    """2 (the log density at a perfect fit - that at eta), with the family's parameters as they are held."""
    family, parameters = rows.family, rows.family.values({})
    best, fitted = (family.log_likelihood(each, rows.y, 1.0, parameters, rows.precision) for each in (rows.y, eta))
    return 2 * (best - fitted) @ rows.counts / rows.weights.sum()


def _partial_deviance(rows: Dataset, eta: Array) -> Array:
    loss = rows.family.compiled_loss(rows.y, rows.weights, np.zeros(0), math.nan, 0.0, rows.precision)
    return 2 * np.array([evaluate(loss, each)[0] for each in eta])


def _concordance(rows: Dataset, eta: Array) -> Array:
    if np.isnan(values := concordance(rows.y, rows.weights, eta)).any():
        raise ValueError(
            f"{option('scoring', 'concordance')} needs an event that another row outlasts among the test rows of every "
            f"fold; use fewer {option('folds')}, or {option('scoring', 'deviance')}"
        )
    return values


def _distance(power: int, rows: Dataset, eta: Array) -> Array:
    """For classes it is summed over their indicators, so the square gives Brier's score."""
    for count in rows.family.predictors:
        marks = rows.y[:, None] == np.arange(count)
        return _average(rows, np.sum(np.abs(marks - rows.family.mean(eta)) ** power, axis=-1))
    return _average(rows, np.abs(rows.y - rows.family.mean(eta)) ** power)


def _auc(rows: Dataset, eta: Array) -> Array:
    """A proportion is so many events, and so many non-events."""
    events, others = rows.weights * rows.y, rows.weights * (1 - rows.y)
    if not events.any() or not others.any():
        raise ValueError(
            f"{option('scoring', 'auc')} needs both classes among the test rows of every fold, and one fold has a "
            f"single class; use fewer {option('folds')}, or {option('scoring', 'deviance')}"
        )
    return np.array([auc(predictor, events, others) for predictor in eta])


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
    if keyword is None and data.frequency is not None:
        job = f"repeating each row by its frequency, to {data.repeated_count:,} in all, for the scoring function"
        limits.require_memory(32 * data.repeated_count, job, "give it a parameter named weights or sample_weight")
    if keyword is None and data.differ_in_weight:
        warn(
            "The rows differ in weight, but the scoring function takes none, so each fold's rows count alike. Give it "
            "a parameter named weights or sample_weight.",
            ModelWarning,
        )
    return Scoring("error" if name == "<lambda>" else name, data, partial(_call, function, keyword), is_users=True)


def _call(function: Callable[..., Any], keyword: str | None, rows: Dataset, eta: Array) -> Array:
    values = np.empty(len(eta))
    given = np.arange(rows.y.size) if keyword else np.repeat(np.arange(rows.y.size), rows.repeats.astype(int))
    for k, prediction in enumerate(rows.family.mean(eta)):
        value = function(rows.y[given], prediction[given], **({keyword: rows.weights.copy()} if keyword else {}))
        if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf" or not math.isfinite(value):
            found = f"an array of shape {np.shape(value)}" if np.ndim(value) else repr(value)
            raise ValueError(f"scoring must return one finite number for a fold's rows, but returned {found}")
        values[k] = value
    return values
