"""What cross-validation measures on held-out rows."""

import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.analysis.counts import as_counts
from bayesreg.analysis.held_out import auc
from bayesreg.core.capabilities import Capability
from bayesreg.core.registry import FAMILIES
from bayesreg.families.loss import evaluate
from bayesreg.families.risk_sets import concordance
from bayesreg.guards import limits
from bayesreg.guards.arguments import Array
from bayesreg.inputs.dataset import Dataset
from bayesreg.messages.front_end import either, option

# scikit-learn's "neg_" is dropped first: errors are reported as they are.
_SPELLINGS = {
    "deviance": (),
    "squared_error": ("mse", "mean_squared_error", "brier", "brier_score"),
    "absolute_error": ("mae", "mean_absolute_error"),
    "auc": ("roc_auc",),
    "concordance": ("c", "c_index", "cindex", "concordance_index"),
}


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
    if name in family.response.scorings:
        title, measure, larger_is_better = _BY_RESPONSE[name]
        return Scoring(title, data, measure, larger_is_better=larger_is_better)
    if name == "deviance" and family.deviance is not None:
        return Scoring(name, data, _deviance)
    if name not in (None, "deviance", *family.error_aliases):
        owners = [other for other, each in FAMILIES.items() if name in each.response_type.scorings + each.error_aliases]
        suited = min(owners, key=lambda other: other != "gaussian")
        raise ValueError(
            f"{option('scoring', scoring)} is for {option('family', suited)}, not "
            f"{family.name!r}; use {option('scoring', 'deviance')}"
        )
    if Capability.ROW_SUM_LOSS not in family.offers:
        return Scoring(family.error_name, data, _partial_deviance, given_training=True)
    counted = as_counts(data)
    return Scoring(family.error_name, counted, _family_error, family.least_error(counted.y))


def _usual_name(scoring: Any) -> str:
    choices = f"one of {', '.join(map(repr, _SPELLINGS))}{either(', or a function f(y, prediction)', '')}"
    if not isinstance(scoring, str):
        raise TypeError(f"scoring must be {choices}; got {scoring!r}")
    word = scoring.lower().replace("-", "_").replace(" ", "_").removeprefix("neg_")
    word = next((name for name, others in _SPELLINGS.items() if word in others), word)
    if word not in _SPELLINGS and not any(word in each.error_aliases for each in FAMILIES.values()):
        raise ValueError(f"{option('scoring', scoring)} is unknown; give {choices}")
    return word


def _average(rows: Dataset, values: Array) -> Array:
    return values @ rows.weights / rows.weights.sum()


def _family_error(rows: Dataset, eta: Array) -> Array:
    return _average(rows, rows.family.weighted_error(eta, rows.y, rows.precision))


def _deviance(rows: Dataset, eta: Array) -> Array:
    assert rows.family.deviance is not None
    return _average(rows, rows.family.deviance(eta, rows.y, rows.precision))


def _partial_deviance(rows: Dataset, eta: Array) -> Array:
    loss = rows.family.compiled_loss(rows.y, rows.weights, np.zeros(0), math.nan, 0.0, rows.precision)
    return 2 * np.array([evaluate(loss, each)[0] for each in eta])


def _concordance(rows: Dataset, eta: Array) -> Array:
    if np.isnan(values := concordance(rows.y, rows.weights, rows.family.risk(eta))).any():
        raise ValueError(
            f"{option('scoring', 'concordance')} needs an event that another row outlasts among the test rows of every "
            f"fold; use fewer {option('folds')}, or {option('scoring', 'deviance')}"
        )
    return values


def _distance(power: int, rows: Dataset, eta: Array) -> Array:
    """For classes it is summed over their indicators, so the square gives Brier's score."""
    family = rows.family
    distance = np.abs(family.response.on_scale_of_mean(rows.y) - family.mean(eta, family.values({}))) ** power
    return _average(rows, distance.sum(axis=-1) if family.mean_shape else distance)


def _auc(rows: Dataset, eta: Array) -> Array:
    """A proportion is so many events, and so many non-events."""
    events, others = rows.weights * rows.y, rows.weights * (1 - rows.y)
    if not events.any() or not others.any():
        raise ValueError(
            f"{option('scoring', 'auc')} needs both classes among the test rows of every fold, and one fold has a "
            f"single class; use fewer {option('folds')}, or {option('scoring', 'deviance')}"
        )
    return np.array([auc(predictor, events, others) for predictor in eta])


# Each has its title, its measure, and whether larger is better.
_BY_RESPONSE: dict[Any, tuple[str, Callable[[Dataset, Array], Array], bool]] = {
    "squared_error": ("mean squared error", partial(_distance, 2), False),
    "absolute_error": ("mean absolute error", partial(_distance, 1), False),
    "auc": ("AUC", _auc, True),
    "concordance": ("concordance", _concordance, True),
}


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
    for k, prediction in enumerate(rows.family.mean(eta, rows.family.values({}))):
        value = function(rows.y[given], prediction[given], **({keyword: rows.weights.copy()} if keyword else {}))
        if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf" or not math.isfinite(value):
            found = f"an array of shape {np.shape(value)}" if np.ndim(value) else repr(value)
            raise ValueError(f"scoring must return one finite number for a fold's rows, but returned {found}")
        values[k] = value
    return values
