"""Held-out error of the modes along paths."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bayesreg.analysis.counts import as_counts
from bayesreg.analysis.prediction import linear_predictors
from bayesreg.analysis.selection.folds import Split
from bayesreg.analysis.selection.scoring import Scoring
from bayesreg.arguments import Array
from bayesreg.inputs.dataset import Dataset
from bayesreg.optimize.path import PathDirection, PathSolver
from bayesreg.problem.problem import Problem

_PREDICTIONS = 2**22


def fold_errors(
    data: Dataset, splits: list[Split], build: Callable[[Dataset], Problem], directions: Sequence[PathDirection],
    grids: Array, scoring: Scoring, cores: int,
) -> tuple[Array, float]:  # fmt: skip
    """The errors (directions, strengths, folds), and the worst optimality of any fit.

    ``build`` centres and standardises each fold's training rows on their own. The loss is a sum, so the strengths are
    multiplied by each fold's share of the observations.
    """
    abandoned, counted = threading.Event(), as_counts(data)

    def one_fold(number: int) -> tuple[Array, float]:
        train = data.take(splits[number][0])
        try:
            problem = build(train)
        except ValueError as error:
            raise ValueError(f"in the training rows of fold {number}, {error}") from None
        share = counted.weights[splits[number][0]].sum() / counted.weights.sum()
        errors, worst = np.empty(grids.shape), 0.0
        for k, direction in enumerate(directions):
            if not abandoned.is_set():
                path = PathSolver(problem, direction.scaled(share, problem)).follow(grids[k])
                errors[k] = _held_out(scoring, splits[number], *problem.coordinates.to_user(path.u))
                worst = max(worst, path.optimality.max())
        return errors, worst

    with ThreadPoolExecutor(cores) as pool:
        try:
            errors, optimality = zip(*pool.map(one_fold, range(len(splits))), strict=True)
        finally:
            abandoned.set()
    return np.stack(errors, axis=-1), max(optimality)


def _held_out(scoring: Scoring, split: Split, coef: Array, intercept: Array) -> Array:
    def measured(rows: Array) -> Array:
        part, step = scoring.data.take(rows), max(1, _PREDICTIONS // (rows.size * intercept[0].size))
        blocks = (slice(start, start + step) for start in range(0, len(coef), step))
        predictors = (linear_predictors(part.X, coef[some], intercept[some], part.offset_or_zeros) for some in blocks)
        return np.concatenate([scoring.measure(part, eta) for eta in predictors])

    train, test = split
    if not scoring.given_training:
        return measured(test)
    return (measured(np.concatenate(split)) - measured(train)) / scoring.data.weights[test].sum()


def mean_over_folds(scoring: Scoring, splits: list[Split], by_fold: Array) -> tuple[Array, Array]:
    """The mean of errors (..., folds), and its standard error.

    Where rows differ in weight, a fold counts by its weight, as in glmnet. The standard error is that of the deviance:
    the log loss of proportions also holds their entropy, which differs between folds but not between fits.
    """
    data, tests = scoring.data, [test for _, test in splits]
    unequal = np.ptp(data.weights[data.weights > 0]) > 0
    weights = [data.weights[test].sum() for test in tests] if unequal else None
    least = np.zeros(data.y.size) if scoring.least is None else scoring.least
    excess = by_fold - [np.average(least[test], weights=data.weights[test]) for test in tests]
    spread = (excess - np.average(excess, axis=-1, weights=weights, keepdims=True)) ** 2
    variance = np.average(spread, axis=-1, weights=weights) / (len(tests) - 1)
    return np.average(by_fold, axis=-1, weights=weights), np.sqrt(variance)


def choose(error: Array, standard_error: Array, grids: Array) -> tuple[int, int, int]:
    """The best direction and strength, and the largest strength on that direction within a standard error of the best.

    Of strengths that tie, as they often do in AUC, the largest is the best.
    """
    mix = np.argmin(error.min(axis=1))
    best = np.argmax(np.where(error[mix] == error[mix].min(), grids[mix], -np.inf))
    close = error[mix] <= error[mix, best] + standard_error[mix, best]
    return int(mix), int(best), int(np.argmax(np.where(close, grids[mix], -np.inf)))
