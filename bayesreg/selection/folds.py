"""Which rows each fold of a cross-validation trains and tests on."""

import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from bayesreg import arguments
from bayesreg.alerts import ModelWarning, warn
from bayesreg.arguments import Array
from bayesreg.data.dataset import Dataset
from bayesreg.front_end import either, option

Split = tuple[Array, Array]


def make_splits(data: Dataset, folds: Any, seed: Any) -> list[Split]:
    """From a number of folds, a scikit-learn splitter, or pairs of training and test rows."""
    if isinstance(folds, numbers.Integral):
        return _deal(data, arguments.whole_number("folds", folds, 2), seed)
    if isinstance(folds, str) or not (hasattr(folds, "split") or isinstance(folds, Iterable)):
        raise TypeError(f"folds must be a number, a scikit-learn splitter or (train, test) pairs, got {folds!r}")
    rows = np.arange(data.y.size)
    try:
        pairs = folds.split(data.X, data.y) if hasattr(folds, "split") else folds
        splits = [(rows[train], rows[test]) for train, test in pairs]
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"folds did not give (train, test) pairs of rows below {rows.size} ({error}). "
            "For a splitter that needs groups, pass list(splitter.split(X, y, groups))."
        ) from error
    for number, (train, test) in enumerate(splits):
        if train.ndim != 1 or test.ndim != 1:
            raise ValueError(f"folds must give (train, test) pairs of flat lists of rows, which fold {number} is not")
        if (shared := np.intersect1d(train, test)).size:
            raise ValueError(
                f"in folds, fold {number} both trains and tests on row {shared[0]}, which favours overfitting; "
                "keep the two apart"
            )
    splits = [(train[data.weights[train] > 0], test[data.weights[test] > 0]) for train, test in splits]
    if len(splits) < 2 or not all(train.size and test.size for train, test in splits):
        raise ValueError("folds must give at least 2 splits, each with training and test rows of positive weight")
    return splits


def _deal(data: Dataset, count: int, seed: Any) -> list[Split]:
    """Deal shuffled rows in turn. Sorting by the response first is what stratifies."""
    rows = np.random.default_rng(arguments.seed_sequence(seed)).permutation(np.flatnonzero(data.weights))
    if count > rows.size:
        raise ValueError(f"{option('folds', count)} is more than the {rows.size} rows of positive weight; use fewer")
    if data.family.has_trials:
        # Each round of the deal holds rows of like weight, in random order, so the folds get like weights of events.
        rounds = np.argsort(np.lexsort((data.weights[rows], data.y[rows]))) // count
        rows = rows[np.lexsort((rounds, data.y[rows]))]
        rarer = min(np.sum(data.y[rows] > 0), np.sum(data.y[rows] < 1))
        if rarer < 2:
            raise ValueError(
                f"cannot stratify: the rarer class is in {rarer} row, so the fold that tests it would train without "
                f"it. Give the strength, or {either('learn it with sample()', 'leave --strength out to learn it')}"
            )
        if rarer < count:
            warn(
                f"The rarer class is in only {rarer} rows, so some of the {count} folds test on none of it and the "
                f"standard errors are rough. Use {option('folds', int(rarer))}.",
                ModelWarning,
            )
    fold = np.full(data.y.size, -1)
    fold[rows] = np.arange(rows.size) % count
    return [(np.flatnonzero((fold != k) & (fold >= 0)), np.flatnonzero(fold == k)) for k in range(count)]
