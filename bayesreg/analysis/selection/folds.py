"""Which rows each fold of a cross-validation trains and tests on."""

import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.analysis.counts import as_counts
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.inputs.dataset import Copies, Dataset, Part
from bayesreg.messages.front_end import either, option

Split = tuple[Part, Part]

_MOST_DEALT = 2 * 10**6  # Copies, one by one. Of more, each fold first gets an equal share of every row's.


def make_splits(data: Dataset, folds: Any, seed: Any, groups: Array | None = None) -> list[Split]:
    """From a number of folds, a scikit-learn splitter, or pairs of training and test rows."""
    if isinstance(folds, numbers.Integral):
        count, rng = arguments.whole_number("folds", folds, 2), np.random.default_rng(arguments.seed_sequence(seed))
        _require_enough(data, count, groups)
        if groups is None and data.frequency is not None:
            return [(data.remainder(test), test) for test in deal_copies(data, count, rng)]
        fold = deal_rows(data, count, rng) if groups is None else _deal_groups(data, count, rng, groups)
        return [(np.flatnonzero((fold != k) & (fold >= 0)), np.flatnonzero(fold == k)) for k in range(count)]
    if isinstance(folds, str) or not (hasattr(folds, "split") or isinstance(folds, Iterable)):
        raise TypeError(f"folds must be a number, a scikit-learn splitter or (train, test) pairs, got {folds!r}")
    rows = np.arange(data.y.size)
    try:
        y = data.y if data.y.dtype.names is None else data.y[data.y.dtype.names[1]]  # A splitter stratifies by it.
        given = (data.X, y) if groups is None else (data.X, y, groups)
        pairs = folds.split(*given) if hasattr(folds, "split") else folds
        splits = [(rows[train], rows[test]) for train, test in pairs]
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"folds did not give (train, test) pairs of rows below {rows.size} ({error})."
            + " For a splitter that needs groups, give groups=." * (groups is None)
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
    for number, (train, test) in enumerate(splits):
        if groups is not None and (torn := np.isin(groups[test], groups[train])).any():
            raise ValueError(
                f"in folds, fold {number} both trains and tests on the group of {data.name_row(test[torn.argmax()])}; "
                "with groups=, give a number of folds or a splitter that keeps groups whole, such as GroupKFold"
            )
    return list(splits)


def _require_enough(data: Dataset, count: int, groups: Array | None) -> None:
    """Of the rows, or groups, to deal into so many folds."""
    unit = "row" if groups is None else "group"

    def holding(rows: Any) -> int:
        rows = rows & (data.weights > 0)
        return int(data.repeats[rows].sum()) if groups is None else np.unique(groups[rows]).size

    if count > (most := holding(True)):
        remedy = f"use {option('folds', most)} or fewer" if most > 1 else "cross-validation needs at least 2"
        raise ValueError(f"{option('folds', count)} is more than the {most} {unit}s of positive weight; {remedy}")
    if not (classes := data.family.response.outcomes(data.y)):
        return
    rarer, subject = min((holding(shares > 0), subject) for subject, shares in classes if subject)
    if rarer < 2:
        raise ValueError(
            f"cannot stratify: {subject} is in {rarer} {unit}, so the fold that tests it would train without "
            f"it. Give the strength, or {either('learn it with sample()', 'leave --strength out to learn it')}"
        )
    if rarer < count:
        warn(
            f"{subject[0].upper()}{subject[1:]} is in only {rarer} {unit}s, so some of the {count} folds test on "
            f"none of it and the standard errors are rough. Use {option('folds', rarer)}.",
            ModelWarning,
        )


def deal_rows(data: Dataset, count: int, rng: np.random.Generator) -> Array:
    """Each row's fold, or -1 at weight 0."""
    rows, fold = np.flatnonzero(data.weights), np.full(data.y.size, -1)
    fold[rows] = _deal(data, rows, as_counts(data).weights[rows], count, rng)
    return fold


def deal_copies(data: Dataset, count: int, rng: np.random.Generator) -> list[Copies]:
    """Each fold's copies of rows that have a frequency, dealt as if the rows had been repeated."""
    assert data.frequency is not None
    repeats = data.repeats
    each = np.where(repeats > 1, 1.0, data.frequency)  # The frequency of one repeat.
    shared = repeats // count if repeats.sum() > _MOST_DEALT else np.zeros(repeats.size)
    rows = np.repeat(np.arange(repeats.size), (repeats - count * shared).astype(int))
    fold = _deal(data, rows, (as_counts(data).copy_weights * each)[rows], count, rng)
    dealt = (each * (shared + np.bincount(rows[fold == k], minlength=repeats.size)) for k in range(count))
    return [Copies(np.flatnonzero(frequency), frequency[frequency > 0]) for frequency in dealt]


def _deal(data: Dataset, rows: Array, weights: Array, count: int, rng: np.random.Generator) -> Array:
    """The fold of each of these rows. They are shuffled and dealt in turn; sorting by the response first stratifies."""
    order = rng.permutation(rows.size)
    if (strata := data.family.response.strata(data.y)) is not None:
        y = strata[rows]
        # Each round of the deal holds rows of like weight, in random order, so the folds get like weights of events.
        rounds = np.argsort(np.lexsort((weights[order], y[order]))) // count
        order = order[np.lexsort((rounds, y[order]))]
    fold = np.empty(rows.size, dtype=int)
    fold[order] = np.arange(rows.size) % count
    return fold


def _deal_groups(data: Dataset, count: int, rng: np.random.Generator, groups: Array) -> Array:
    """Largest first, each group joins the fold where it adds least to the sum of squares of the folds' shares.

    Those are shares of the weight, and of each class, which stratifies.
    """
    weights = as_counts(data).weights
    parts = [*(weights * shares for _, shares in data.family.response.outcomes(data.y)), weights]
    shares = np.column_stack([np.bincount(groups, part) / (part.sum() or 1) for part in parts])
    order = rng.permutation(len(shares))
    held, fold = np.zeros((count, len(parts))), np.empty(len(shares), dtype=int)
    for group in order[np.argsort(-(shares[order] ** 2).sum(axis=1), kind="stable")]:
        fold[group] = np.argmin(held @ shares[group])
        held[fold[group]] += shares[group]
    return np.where(data.weights > 0, fold[groups], -1)
