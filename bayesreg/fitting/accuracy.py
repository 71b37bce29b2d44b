"""How well a fit predicts rows that it has not seen: by leave-one-out where that is reliable, else by refitting."""

import math
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bayesreg.analysis.counts import as_counts
from bayesreg.analysis.held_out import (
    FOLDS,
    HeldOut,
    Ranking,
    held_out_folds,
    null_left_out,
    null_level,
    predictive,
    sample_rows,
)
from bayesreg.analysis.prediction import predictor_chunks
from bayesreg.analysis.selection.psis import left_out_weights
from bayesreg.compiled.threads import available_cores, single_threaded_blas
from bayesreg.fitting.adaptive import has_adaptive_block
from bayesreg.fitting.chains import Plan
from bayesreg.fitting.modes import refit_mode
from bayesreg.fitting.posteriors import draw_posterior
from bayesreg.fitting.specification import Specification
from bayesreg.guards.arguments import Array
from bayesreg.inputs.dataset import Dataset
from bayesreg.results.mode import Mode
from bayesreg.results.posterior import Posterior

_FEWEST_ROWS, _MOST_ROWS, _ENOUGH_ROWS = 10, 5000, 5000
_FEWEST_DRAWS, _MOST_NUMBERS = 400, 5_000_000  # Draws, and rows times draws, for leave-one-out.
_GOOD_K, _DOUBTFUL_SHARE, _DOUBTFUL_ERROR = 0.7, 0.02, 0.1
_FOLD_DRAWS = 300
_MOST_REPEATED = 5_000_000  # Entries of X, when each row is written out as often as its frequency says.


class Accuracy(NamedTuple):
    """``method`` says how the rows were kept unseen or, if there is no result, why none were.

    For several classes and for survival times the result is a ``ranking``, in place of the ``rows``.
    """

    rows: HeldOut | None
    method: str
    ranking: Ranking | None = None


def measure_accuracy(spec: Specification, fit: Mode | Posterior, method: str, seed: int) -> Accuracy:
    given, rng = spec.data.sample.weighted_rows(), np.random.default_rng(seed)
    growth = given.repeated_count / given.y.size
    if not spec.data.is_partitioned and growth > 1 and growth * max(given.X.size, given.y.size) <= _MOST_REPEATED:
        given = given.take(given.repeated_rows(np.arange(given.repeated_count)))  # Copies are held out one by one.
    data = as_counts(given)
    unit = np.exp(given.offset_or_zeros - data.offset_or_zeros)  # Turns a count back into the rate that was given.
    if data.y.size < _FEWEST_ROWS:
        return Accuracy(None, f"that takes at least {_FEWEST_ROWS} rows")
    plan = Plan(_FOLD_DRAWS, 1, None, available_cores(), seed, False, method)
    # These fits are to part of the rows, and their warnings would seem to be about the user's.
    with warnings.catch_warnings(action="ignore"), single_threaded_blas():
        try:
            if data.family.classes or data.family.response.is_time:
                return _rank(spec, fit, data, plan, rng)
            if fit.has_draws and (found := _leave_one_out(data, unit, fit, rng)):
                return found
            return _refit(spec, fit, data, unit, plan, rng)
        except ValueError:  # As when the only events are held out. The fit itself stands.
            return Accuracy(None, "the model cannot be fitted with a fifth of the rows left out")


def _sizes_and_copies(data: Dataset) -> tuple[Array, Array]:
    """The weight of a proportion is its trials, which are seen or unseen together. Others are copies or precisions."""
    if data.family.response.has_trials and not data.family.response.is_binary(data.y):
        return data.tally()[1:]
    return data.precision, data.counts


def _leave_one_out(data: Dataset, unit: Array, fit: Posterior, rng: np.random.Generator) -> Accuracy | None:
    """By Pareto-smoothed importance sampling. None if it fails for many rows, or for those that make the error."""
    if (draws := fit.flat).draws < _FEWEST_DRAWS:
        return None
    family, (sizes, copies) = data.family, _sizes_and_copies(data)
    rows, stands_for = sample_rows(family.response.numbers(data.y), _MOST_ROWS, rng)
    step = math.ceil(rows.size * draws.draws / _MOST_NUMBERS)
    draws, test = draws.take(slice(None, None, step)), data.take(rows)
    removed = sizes * np.minimum(copies, 1)
    prediction, covered, pareto_k = np.zeros((3, rows.size))
    for some, eta in predictor_chunks(draws, test.X, test.offset_or_zeros):
        own = rows[some]
        precision, parameters = data.precision[own], draws.parameters[:, None]
        log_likelihood = family.log_likelihood(eta, data.y[own], removed[own] / precision, parameters, precision)
        log_weights, pareto_k[some] = left_out_weights(log_likelihood.T, 1.0)
        shares = np.exp(log_weights.T - log_weights.max(axis=1))
        shares /= shares.sum(axis=0)
        pareto_k[some][(shares**2).sum(axis=0) * len(shares) < 1.1] = 0  # Weights so even are sound, whatever their k.
        if np.average(pareto_k > _GOOD_K, weights=copies[rows] * stands_for) > _DOUBTFUL_SHARE:
            return None
        prediction[some], covered[some] = predictive(
            family, eta, draws.parameters, shares, data.y[own], sizes[own], rng
        )
    baseline = null_left_out(family, data.y, data.weights, data.offset_or_zeros, removed)[rows]
    responses = unit[rows] * [family.response.numbers(test.y), prediction, baseline]
    found = HeldOut(*np.vstack([responses, covered, copies[rows], stands_for, data.precision[rows]]))
    squares = found.error_shares * (found.y - found.prediction) ** 2
    if squares @ (pareto_k > _GOOD_K) > _DOUBTFUL_ERROR * squares.sum():
        return None
    which = "each row" if test.repeated_count == fit.training.rows else f"each of a sample of {rows.size:,} rows"
    return Accuracy(found, f"{which} was predicted as if it had been left out of the fit (leave-one-out)")


def _refit(
    spec: Specification, fit: Mode | Posterior, data: Dataset, unit: Array, plan: Plan, rng: np.random.Generator
) -> Accuracy:
    folds, (sizes, copies) = held_out_folds(data, rng, _ENOUGH_ROWS), _sizes_and_copies(data)
    numbers = data.family.response.numbers
    parts, whole = [], data.repeated_count == fit.training.rows
    for kept, held in folds:
        train = data.take(kept)
        chosen, stands_for = sample_rows(numbers(data.y[held]), 4 * _MOST_ROWS, rng)
        rows, test = held[chosen], data.take(held[chosen])
        fitted: Any = train
        if not whole and spec.data.is_partitioned and data.places is not None:
            fitted = spec.data.without(data.places[held])  # type: ignore[attr-defined]
        fitted.check_varies()
        predicted = np.hstack(list(_predict(spec.replace(data=fitted), fit, plan, test, sizes[rows], rng)))
        level = null_level(data.family, train.y, train.weights, train.offset_or_zeros)
        baseline = data.family.link.mean(test.offset_or_zeros + level)
        responses = unit[rows] * [numbers(test.y), predicted[0], baseline]
        parts.append([*responses, predicted[1], copies[rows], stands_for, data.precision[rows]])
    found = HeldOut(*np.hstack(parts))
    which = "each row was" if len(folds) == FOLDS and whole else f"{found.y.size:,} rows were each"
    how = "at the same strength " * (not fit.has_draws and not has_adaptive_block(fit.training))
    others = "four fifths" if whole else "most"
    return Accuracy(found, f"{which} predicted by a new fit {how}to {others} of the rows, without it")


def _rank(spec: Specification, fit: Mode | Posterior, data: Dataset, plan: Plan, rng: np.random.Generator) -> Accuracy:
    """A ranking needs no interval, so the folds get only a mode, if the prior has one."""
    mode, tests = fit.mode if fit.has_draws else fit, []
    for kept, held in held_out_folds(data, rng, _ENOUGH_ROWS):
        part, test = spec.replace(data=data.take(kept)), data.take(held)
        fitted = draw_posterior(part, plan).flat.mean() if mode is None else refit_mode(part, mode, plan.seed).flat
        eta = fitted.predictors(test.X, test.offset_or_zeros)[0]
        tests.append((test, test.family.class_scores(eta, fitted.parameters) if test.family.classes else eta))
    ranking = (
        Ranking.of_classes(tests, fit.training.commonest_class) if data.family.classes else Ranking.of_times(tests)
    )
    how = "the posterior mean" if mode is None else "the mode"
    return Accuracy(None, f"each was predicted by {how} of a new fit to four fifths of the rows, without it", ranking)


def _predict(
    spec: Specification, fit: Mode | Posterior, plan: Plan, test: Dataset, sizes: Array, rng: np.random.Generator
) -> Iterator[Array]:
    """Blocks (2, rows) of the predictions and whether intervals cover, from a fit of ``spec`` that is like ``fit``."""
    family, offset = test.family, test.offset_or_zeros
    if not fit.has_draws:
        mode = refit_mode(spec, fit, plan.seed)
        yield np.array([mode.flat.means(family, test.X, offset)[0], np.full(offset.size, np.nan)])
        return
    draws = draw_posterior(spec, plan).flat
    for some, eta in predictor_chunks(draws, test.X, offset):
        shares = np.full(eta.shape, 1 / len(eta))
        yield np.array(predictive(family, eta, draws.parameters, shares, test.y[some], sizes[some], rng))
