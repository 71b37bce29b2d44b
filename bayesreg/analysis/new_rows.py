"""A fit's predictions for rows as the user gives them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.analysis.draws import interval_levels, sorted_quantiles
from bayesreg.analysis.prediction import predictor_chunks, response_draws
from bayesreg.analysis.survival import Hazards, checked_times, curves_of_family, usual_times
from bayesreg.analysis.unseen import UnseenEffects
from bayesreg.families import Family
from bayesreg.guards import arguments, limits
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import Matrix
from bayesreg.inputs.frames import Frame
from bayesreg.inputs.roles import at_prediction, read_weights
from bayesreg.inputs.rows import is_dask
from bayesreg.records.training import Training

if TYPE_CHECKING:
    from bayesreg.results.mode import Mode
    from bayesreg.results.posterior import Posterior
    from bayesreg.results.selection import Selection


def point_predictions(fit: Mode | Selection, X: Any, offset: Any) -> Array:
    matrix, offset, _ = fit.training.read_rows(X, offset)
    return fit.flat.means(fit.training.family, matrix, offset)[0]


def new_rows(posterior: Posterior, X: Any, offset: Any) -> tuple[Matrix, Array, UnseenEffects | None]:
    matrix, offset, unseen = posterior.training.read_rows(X, offset)
    draws = posterior.scales, posterior.sigma, posterior.flat.coef
    return matrix, offset, unseen and UnseenEffects(posterior.training, unseen, *draws)


def prediction_intervals(
    posterior: Posterior, X: Any, prob: float, kind: str, offset: Any, trials: Any, weights: Any
) -> Array:
    family, draws = posterior.training.family, posterior.flat
    levels = interval_levels(arguments.probability("prob", prob))
    matrix, offset, unseen = new_rows(posterior, X, offset)
    sizes = read_sizes(posterior.training, X, matrix.shape[0], trials, weights)
    of_mean = arguments.choice("kind", kind, ("observation", "mean")) == "mean" or bool(family.classes)
    result = np.empty((len(offset), *family.mean_shape, levels.size))
    hazards = None if of_mean else _hazards(posterior, X, len(offset))
    for rows, eta in predictor_chunks(draws, matrix, offset, unseen):
        if of_mean:
            result[rows] = _mean_quantiles(family, eta, draws.parameters[:, None], levels)
        elif hazards is not None:
            result[rows] = hazards.quantiles(rows, eta, levels)
        else:
            result[rows] = family.predictive_quantiles(eta, draws.parameters, sizes[rows], levels)
    return result


def _mean_quantiles(family: Family, eta: Array, parameters: Array, levels: Array) -> Array:
    if family.mean_follows_link and not family.eta_shape:  # It keeps the order of eta.
        return family.link.mean(sorted_quantiles(np.sort(eta.T, axis=1), levels))
    return np.moveaxis(np.quantile(family.mean(eta, parameters), levels, axis=0), 0, -1)


def _hazards(fit: Mode | Posterior, X: Any, rows: int, strata: Any = None) -> Hazards | None:
    return None if fit.baseline is None else Hazards.of_new_rows(fit.baseline, fit.training, X, rows, strata)


def survival_curves(
    fit: Mode | Posterior, X: Any, times: Any, offset: Any, prob: float, strata: Any
) -> tuple[Array, Array, Array | None, Array | None, float]:
    """The times, the curves, the ends of their bands, and the probability within those."""
    family, draws, prob = fit.training.family, fit.flat, arguments.probability("prob", prob)
    if not family.response.is_time:
        raise ValueError(f"survival needs family='cox' or 'weibull', not {family.name!r}; use predict")
    if is_dask(X):
        raise TypeError("X is on Dask; give survival rows in memory, such as X[:1000].compute()")
    matrix, offset, unseen = (
        new_rows(fit, X, offset) if fit.has_draws else (*fit.training.read_rows(X, offset)[:2], None)
    )
    if (hazards := _hazards(fit, X, offset.size, strata)) is not None:
        times = hazards.read_times(times)
    elif strata is not None:
        raise ValueError("strata= was given, but the model has none; leave it out")
    else:
        times = checked_times(usual_times(family, draws, matrix, offset) if times is None else times, offset.size)
    found = np.empty((3, offset.size, times.size))
    for rows, eta in predictor_chunks(draws, matrix, offset, unseen):
        if hazards is None:
            found[:, rows] = curves_of_family(family, eta, draws.parameters, times, prob)
        else:
            found[:, rows] = hazards.curves(rows, eta, times, prob)
    return (times, found[0], found[1], found[2], prob) if fit.has_draws else (times, found[0], None, None, prob)


def prediction_draws(
    posterior: Posterior, X: Any, kind: str, offset: Any, trials: Any, weights: Any, seed: Any
) -> Array:
    kind = arguments.choice("kind", kind, ("mean", "link", "observation"))
    rng = np.random.default_rng(arguments.seed_sequence(seed))
    if is_dask(X):
        raise TypeError("X is on Dask; give predict_draws rows in memory, or use predict_interval")
    matrix, offset, unseen = new_rows(posterior, X, offset)
    count, family = posterior.flat.draws, posterior.training.family
    job = f"{count:,} draws for each of {len(offset):,} rows"
    limits.require_memory(
        8 * count * len(offset) * max(len(family.predictors), len(family.classes)),
        job,
        "give fewer rows at a time, or use predict_interval",
    )
    return response_draws(
        posterior.training.family,
        posterior.flat,
        matrix,
        offset,
        unseen,
        kind=kind,
        sizes=read_sizes(posterior.training, X, len(offset), trials, weights),
        rng=rng,
        hazards=_hazards(posterior, X, len(offset)) if kind == "observation" else None,
    )


def read_sizes(training: Training, X: Any, rows: int, trials: Any, weights: Any) -> Array:
    """Each new observation's trials, or its precision."""
    family = training.family
    trials = _read_trials(family, X, trials, rows)
    if family.weights_are_precisions:
        return read_precisions(training, X, rows, weights)
    if weights is not None:
        raise ValueError(
            f"weights set a new observation's variance only where they are precisions, which for {family!r} they are "
            f"not; leave them out, and give any trials as trials= or any log(exposure) as offset="
        )
    return trials


def read_precisions(training: Training, X: Any, rows: int, weights: Any) -> Array:
    """As given, or from the column that training named, or else the mean training weight.

    That mean also stands in for a weight of 0, which only left a row out of a fit, and for a gap in that column.
    """
    if weights is not None:
        weights = at_prediction(X, "weights", weights, rows)
    elif (column := training.column_in(X, "weights")) is not None:
        weights = Frame(X).numbers(column)
        weights = np.where(np.isnan(weights), 0.0, weights)
    weights = read_weights(0 if weights is None else weights, rows)
    return np.where(weights > 0, weights, training.mean_weight)


def _read_trials(family: Family, X: Any, trials: Any, rows: int) -> Array:
    trials = at_prediction(X, "trials", trials, rows)
    arguments.require("trials", trials, (trials >= 1) & (trials % 1 == 0), "trials must be whole numbers from 1")
    if (trials != 1).any() and not family.response.has_trials:
        raise ValueError(f"trials applies to family='binomial' only, not {family.name!r}")
    return trials
