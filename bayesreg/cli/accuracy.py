"""How well a fit predicts rows that it has not seen: by leave-one-out where that is reliable, else by refitting."""

import math
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bayesreg.analysis.counts import as_counts
from bayesreg.analysis.held_out import HeldOut, deal, null_left_out, null_level, predictive, sample_rows
from bayesreg.analysis.prediction import predictor_chunks
from bayesreg.analysis.selection.psis import left_out_weights
from bayesreg.arguments import Array
from bayesreg.cli.ranking import measure_ranking
from bayesreg.compiled.threads import available_cores, single_threaded_blas
from bayesreg.families.base import Response
from bayesreg.inputs.dataset import Dataset
from bayesreg.model.chains import Plan
from bayesreg.model.modes import mode_at
from bayesreg.model.posteriors import draw_posterior
from bayesreg.model.specification import Specification
from bayesreg.optimize.existence import require_optimum
from bayesreg.records import FitRecord, FlatDraws, ModeRecord, PosteriorRecord

_FEWEST_ROWS, _MOST_ROWS, _ENOUGH_ROWS = 10, 5000, 5000
_FEWEST_DRAWS, _MOST_NUMBERS = 400, 5_000_000  # Draws, and rows times draws, for leave-one-out.
_GOOD_K, _DOUBTFUL_SHARE, _DOUBTFUL_ERROR = 0.7, 0.02, 0.1
_FOLDS, _FOLD_DRAWS = 5, 300


class Accuracy(NamedTuple):
    """``method`` says how the rows were kept unseen or, if ``rows`` is None, why none were.

    For several classes and for survival times there are no ``rows``, and a ``sentence`` gives the result.
    """

    rows: HeldOut | None
    method: str
    sentence: str = ""


def is_binary(data: Dataset) -> bool:
    return data.family.response is Response.PROPORTION and bool(np.isin(data.y, (0, 1)).all())


def measure_accuracy(spec: Specification, fit: FitRecord, method: str, seed: int) -> Accuracy:
    given, rng = spec.data.sample.weighted_rows(), np.random.default_rng(seed)
    data = as_counts(given)
    unit = np.exp(given.offset_or_zeros - data.offset_or_zeros)  # Turns a count back into the rate that was given.
    if data.y.size < _FEWEST_ROWS:
        return Accuracy(None, f"that takes at least {_FEWEST_ROWS} rows")
    # These fits are to part of the rows, and their warnings would seem to be about the user's.
    with warnings.catch_warnings(action="ignore"), single_threaded_blas():
        try:
            if not data.family.row_by_row:
                return Accuracy(None, *measure_ranking(spec, fit, data, seed))
            if isinstance(fit, PosteriorRecord) and (found := _leave_one_out(data, unit, fit, rng)):
                return found
            return _refit(
                spec, fit, data, unit, Plan(_FOLD_DRAWS, 1, None, available_cores(), seed, False, method), rng
            )
        except ValueError:  # As when the only events are held out. The fit itself stands.
            return Accuracy(None, "the model cannot be fitted with a fifth of the rows left out")


def _trials_and_copies(data: Dataset) -> tuple[Array, Array]:
    """The weight of a proportion is its trials, which are seen or unseen together. Any other counts copies."""
    if data.family.response is Response.PROPORTION and not is_binary(data):
        return data.family.tally(data.y, data.weights)[1:]
    return np.ones(data.y.size), data.weights


def _leave_one_out(data: Dataset, unit: Array, fit: PosteriorRecord, rng: np.random.Generator) -> Accuracy | None:
    """By Pareto-smoothed importance sampling. None if it fails for many rows, or for those that make the error."""
    if (draws := fit.flat).draws < _FEWEST_DRAWS:
        return None
    family, (trials, copies) = data.family, _trials_and_copies(data)
    rows, stands_for = sample_rows(data.y, _MOST_ROWS, rng)
    step = math.ceil(rows.size * draws.draws / _MOST_NUMBERS)
    draws, test = FlatDraws(*(values[::step] for values in draws)), data.take(rows)
    removed = trials * np.minimum(copies, 1)
    prediction, covered, pareto_k = np.zeros((3, rows.size))
    for some, eta in predictor_chunks(draws, test.X, test.offset_or_zeros):
        own = rows[some]
        log_likelihood = family.log_likelihood(eta, data.y[own], removed[own], draws.parameters[:, None])
        log_weights, pareto_k[some] = left_out_weights(log_likelihood.T, 1.0)
        shares = np.exp(log_weights.T - log_weights.max(axis=1))
        shares /= shares.sum(axis=0)
        pareto_k[some][(shares**2).sum(axis=0) * len(shares) < 1.1] = 0  # Weights so even are sound, whatever their k.
        if np.average(pareto_k > _GOOD_K, weights=copies[rows] * stands_for) > _DOUBTFUL_SHARE:
            return None
        prediction[some], covered[some] = predictive(
            family, eta, draws.parameters, shares, data.y[own], trials[own], rng
        )
    baseline = null_left_out(family, data.y, data.weights, data.offset_or_zeros, removed)[rows]
    found = HeldOut(*np.vstack([unit[rows] * [test.y, prediction, baseline], covered, copies[rows], stands_for]))
    squares = found.shares * (found.y - found.prediction) ** 2
    if squares @ (pareto_k > _GOOD_K) > _DOUBTFUL_ERROR * squares.sum():
        return None
    which = "each row" if rows.size == fit.setting.rows else f"each of a sample of {rows.size:,} rows"
    return Accuracy(found, f"{which} was predicted as if it had been left out of the fit (leave-one-out)")


def _refit(
    spec: Specification, fit: FitRecord, data: Dataset, unit: Array, plan: Plan, rng: np.random.Generator
) -> Accuracy:
    """Folds are held out until enough rows are tested, so large data cost one more fit."""
    fold, (trials, copies) = deal(data.y, _FOLDS, rng), _trials_and_copies(data)
    folds = min(_FOLDS, math.ceil(_FOLDS * _ENOUGH_ROWS / data.y.size))
    parts, whole = [], data.y.size == fit.setting.rows
    for k in range(folds):
        train, held = data.take(np.flatnonzero(fold != k)), np.flatnonzero(fold == k)
        chosen, stands_for = sample_rows(data.y[held], 4 * _MOST_ROWS, rng)
        rows, test = held[chosen], data.take(held[chosen])
        fitted: Any = train
        if not whole and not isinstance(spec.data, Dataset) and data.places is not None:
            fitted = spec.data.without(data.places[held])
        fitted.check_varies()
        predicted = np.hstack(list(_predict(spec.replace(data=fitted), fit, plan, test, trials[rows], rng)))
        level = null_level(data.family, train.y, train.weights, train.offset_or_zeros)
        baseline = data.family.mean(test.offset_or_zeros + level)
        parts.append([*(unit[rows] * [test.y, predicted[0], baseline]), predicted[1], copies[rows], stands_for])
    found = HeldOut(*np.hstack(parts))
    which = "each row was" if folds == _FOLDS and whole else f"{found.y.size:,} rows were each"
    how = "at the same strength " * isinstance(fit, ModeRecord)
    others = "four fifths" if whole else "most"
    return Accuracy(found, f"{which} predicted by a new fit {how}to {others} of the rows, without it")


def _predict(
    spec: Specification, fit: FitRecord, plan: Plan, test: Dataset, trials: Array, rng: np.random.Generator
) -> Iterator[Array]:
    """Blocks (2, rows) of the predictions and whether intervals cover, from a fit of ``spec`` that is like ``fit``."""
    family, offset = test.family, test.offset_or_zeros
    if isinstance(fit, ModeRecord):
        spec = spec.replace(prior=fit.prior)
        require_optimum(spec.problem)
        mode = mode_at(spec.holding(vars(fit.setting.family)), {} if math.isnan(fit.sigma) else {"sigma": fit.sigma})
        yield np.array([family.mean(offset + mode.intercept + test.X @ mode.coef), np.full(offset.size, np.nan)])
        return
    draws = draw_posterior(spec, plan).flat
    for some, eta in predictor_chunks(draws, test.X, offset):
        shares = np.full(eta.shape, 1 / len(eta))
        yield np.array(predictive(family, eta, draws.parameters, shares, test.y[some], trials[some], rng))
