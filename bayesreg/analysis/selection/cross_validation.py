"""Held-out error of the modes along paths."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from bayesreg.analysis.counts import as_counts
from bayesreg.analysis.selection.folds import Split
from bayesreg.analysis.selection.scoring import Scoring
from bayesreg.guards.arguments import Array
from bayesreg.inputs.dataset import Copies, Dataset, Part, rows_of
from bayesreg.optimize.path import PathDirection, PathSolver
from bayesreg.problem.problem import Problem
from bayesreg.records.draws import FlatDraws

_PREDICTIONS = 2**22


class FoldErrors(NamedTuple):
    errors: Array  # (directions, strengths, folds)
    optimality: float  # The worst of any fit.
    weights: Array | None  # Of the folds, if they are not to count alike.
    least: Array  # The part of each fold's error that no fit changes.

    def mean(self) -> tuple[Array, Array]:
        """Over the folds, and its standard error.

        Where rows differ in weight, a fold counts by its weight, as in glmnet. The standard error is that of the
        deviance: the log loss of proportions also holds their entropy, which differs between folds but not fits.
        """
        excess = self.errors - self.least
        spread = (excess - np.average(excess, axis=-1, weights=self.weights, keepdims=True)) ** 2
        variance = np.average(spread, axis=-1, weights=self.weights) / (self.least.size - 1)
        return np.average(self.errors, axis=-1, weights=self.weights), np.sqrt(variance)


class FoldFitter:
    """``build`` centres and standardises a fold's training rows on their own. ``advance`` is told of finished modes."""

    def __init__(
        self, build: Callable[[Any], Problem], directions: Sequence[PathDirection], grids: Array,
        advance: Callable[[int], None],
    ) -> None:  # fmt: skip
        self.build, self.directions, self.grids, self.advance = build, directions, grids, advance
        self.abandoned = threading.Event()

    def _report(self, count: int) -> None:
        if self.abandoned.is_set():
            raise CancelledError
        self.advance(count)

    def paths(self, number: int, train: Any, share: float) -> Iterator[tuple[Array, Array, float]]:
        """For each direction: the coefficients, the intercepts and the worst optimality.

        The loss is a sum, so the strengths are multiplied by the fold's ``share`` of the observations.
        """
        self._report(0)
        try:
            problem = self.build(train)
        except ValueError as error:
            raise ValueError(f"in the training rows of fold {number}, {error}") from None
        for direction, grid in zip(self.directions, self.grids, strict=True):
            path = PathSolver(problem, direction.scaled(share, problem)).follow(grid, advance=self._report)
            yield *problem.coordinates.to_user(path.u), path.optimality.max()


def fold_errors(data: Dataset, splits: list[Split], fitter: FoldFitter, scoring: Scoring, cores: int) -> FoldErrors:
    counted = as_counts(data)

    def one_fold(number: int) -> tuple[Array, float]:
        train = splits[number][0]
        paths = fitter.paths(number, data.take(train), counted.weights_of(train).sum() / counted.weights.sum())
        errors, optimality = zip(*((_held_out(scoring, splits[number], *fit), k) for *fit, k in paths), strict=True)
        return np.array(errors), max(optimality)

    pool = ThreadPoolExecutor(cores)
    try:
        errors, optimality = zip(*pool.map(one_fold, range(len(splits))), strict=True)
    finally:
        fitter.abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)  # After Ctrl-C, nobody waits for the folds that are under way.
    scored, tests = scoring.data, [test for _, test in splits]
    sizes = np.array([scored.weights_of(test).sum() for test in tests]) if scored.differ_in_weight else None
    least = np.zeros(scored.y.size) if scoring.least is None else scoring.least
    by_fold = np.array([np.average(least[rows_of(test)], weights=scored.weights_of(test)) for test in tests])
    return FoldErrors(np.stack(errors, axis=-1), max(optimality), sizes, by_fold)


def measure_rows(measure: Callable[[Dataset, Array], Array], rows: Dataset, coef: Array, intercept: Array) -> Array:
    """At each strength."""
    step = max(1, _PREDICTIONS // (rows.y.size * intercept[0].size))
    path = FlatDraws.of(rows, coef[None], intercept[None], {})
    if rows.family.has_thresholds:  # Each strength has its own.
        families = (rows.family.given({name: own[name] for name in own.dtype.names}) for own in path.parameters)
        each = ((family, path.take([k])) for k, family in enumerate(families))
        return np.concatenate(
            [measure(rows.with_family(f), at.predictors(rows.X, rows.offset_or_zeros)) for f, at in each]
        )
    blocks = (path.take(slice(start, start + step)) for start in range(0, len(coef), step))
    return np.concatenate([measure(rows, some.predictors(rows.X, rows.offset_or_zeros)) for some in blocks])


def _held_out(scoring: Scoring, split: Split, coef: Array, intercept: Array) -> Array:
    def measured(rows: Part) -> Array:
        return measure_rows(scoring.measure, scoring.data.take(rows), coef, intercept)

    train, test = split
    if not scoring.given_training:
        return measured(test)
    both: Part = np.append(rows_of(train), rows_of(test))
    if isinstance(train, Copies) and isinstance(test, Copies):
        both = Copies(rows_of(both), np.append(train.frequency, test.frequency))
    return (measured(both) - measured(train)) / scoring.data.weights_of(test).sum()


def choose(error: Array, standard_error: Array, grids: Array) -> tuple[int, int, int]:
    """The best direction and strength, and the largest strength on that direction within a standard error of the best.

    Of strengths that tie, as they often do in AUC, the largest is the best.
    """
    mix = np.argmin(error.min(axis=1))
    best = np.argmax(np.where(error[mix] == error[mix].min(), grids[mix], -np.inf))
    close = error[mix] <= error[mix, best] + standard_error[mix, best]
    return int(mix), int(best), int(np.argmax(np.where(close, grids[mix], -np.inf)))
