"""The size of what a model is asked to do, held against ``limits`` before any of it is done."""

import numbers
from collections.abc import Iterator, Sized
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from bayesreg.compiled.threads import available_cores
from bayesreg.fitting.specification import Specification
from bayesreg.guards import arguments, limits
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.rows import needs_rows
from bayesreg.messages import front_end
from bayesreg.sampling.storage import thinning

_WORKING_VECTORS = 16  # As long as the linear predictor or the coefficients. A solver was measured at about 13.
PATH_CHAINS = 4
POINTS, POSTERIOR_POINTS = 100, 20  # Strengths on a path, by default.


def count(name: str, value: Any, least: int, most: int) -> int:
    value = arguments.whole_number(name, value, least)
    limits.require_at_most(front_end.option(name, value), value, most)
    return value


def core_count(cores: Any) -> int:
    return available_cores() if cores is None else count("cores", cores, 1, limits.MOST_CORES)


def check_fit(spec: Specification, at_once: int = 1) -> None:
    """For a solver or sampler, or for so many of them. They share one copy of X, and each has its own work space."""
    if not (data := spec.data).is_partitioned:
        rows, classes = data.shape[0], len(data.family.predictors)
        needed = 8 * (data.entries + at_once * _WORKING_VECTORS * (rows * classes + spec.coefficients))
        job = f"fitting {rows:,} rows by {data.shape[1]:,} columns" + f" for {classes:,} classes" * (classes > 1)
        limits.require_memory(needed, job, "use fewer rows" + ", or merge rare classes" * (classes > 1))


def check_run(spec: Specification, draws: int, chains: int, warmup: int, method: str = "auto") -> None:
    iterations = chains * (warmup + draws)
    what = f"a run of {iterations:,} iterations ({chains:,} chains of {warmup + draws:,})"
    limits.require_at_most(what, iterations, limits.MOST_ITERATIONS, f"use fewer {front_end.option('draws')}")
    size = spec.coefficients + spec.intercept
    check_fit(spec, 1 if method == "approx" else chains)
    thinning(draws, chains, size)  # Refuses what cannot fit in memory.
    if method == "nuts":
        job = f"{front_end.option('method', 'nuts')}, which keeps every draw,"
        limits.require_memory(16 * iterations * size, job, f"use fewer draws or {front_end.option('method', 'auto')}")


def check_path(spec: Specification, strengths: Any, draws: int) -> None:
    """``draws`` is 0 for a path of modes alone."""
    points = _points(spec, strengths, POSTERIOR_POINTS if draws else POINTS, 5 if draws else 2)
    check_fit(spec)
    if draws:
        iterations = points * PATH_CHAINS * draws
        what = f"a path of {iterations:,} iterations ({points:,} strengths, {PATH_CHAINS} chains of {draws:,})"
        limits.require_at_most(what, iterations, limits.MOST_ITERATIONS, "use fewer strengths= or draws=")
        check_run(spec, draws, PATH_CHAINS, 0)


def checked_folds(
    spec: Specification, folds: Any, strengths: Any, l1_ratio: Any, cores: int, groups: Any = None
) -> Any:
    """``folds``, as a list if counting them has used them up."""
    if spec.data.is_partitioned:
        if groups is not None or not isinstance(folds, numbers.Integral):
            raise needs_rows("cv with groups or a splitter", "give a number of folds")
        count("folds", folds, 2, limits.MOST_SHARED_FOLDS)
        _points(spec, strengths, POINTS, 2 * int(folds))
        return folds
    rows = spec.data.shape[0]
    if isinstance(folds, Iterator):  # It may have no end.
        folds = list(islice(folds, int(min(limits.MOST_FOLDS, limits.memory_allowance() / (16 * rows))) + 1))
    number, fewer = _fold_count(spec.data.sample, folds, groups), f"use fewer {front_end.option('folds')}"
    limits.require_at_most(f"the number of folds, {number:,},", number, limits.MOST_FOLDS, fewer)
    limits.require_memory(16 * number * rows, f"splitting {rows:,} rows into {number:,} folds", fewer)
    points = _points(spec, strengths, POINTS, 2 * max(min(cores, number), 1))
    check_fit(spec, 1 + max(min(cores, number), 1))
    fits = number * points * _length(l1_ratio)
    what = f"a cross-validation of {fits:,} fits (folds times strengths times mixes)"
    limits.require_at_most(what, fits, limits.MOST_FITS, "use fewer of them")
    return folds


def _length(values: Any) -> int:
    """1 for a number, and for what a later check refuses."""
    if isinstance(values, np.ndarray):
        return values.size
    if isinstance(values, range):  # len fails beyond 2^63.
        return max((values.stop - values.start) // values.step, 1)
    return len(values) if isinstance(values, Sized) else 1


def _fold_count(data: Dataset, folds: Any, groups: Any) -> int:
    if isinstance(folds, numbers.Integral):
        return int(folds)
    if hasattr(folds, "get_n_splits") and not isinstance(folds, type):
        with suppress(TypeError, ValueError):  # One that needs groups is told so when it splits.
            return int(folds.get_n_splits(data.X, None, groups))
    return _length(folds)


def _points(spec: Specification, strengths: Any, default: int, copies: int) -> int:
    """The number of strengths. ``copies`` arrays of strengths by columns are held at once."""
    strengths = default if strengths is None else strengths
    points = int(strengths) if isinstance(strengths, numbers.Integral) else _length(strengths)
    columns, fewer = spec.coefficients, f"use fewer {front_end.either('strengths=', '--points')}"
    limits.require_at_most(f"the number of strengths, {points:,},", points, limits.MOST_STRENGTHS, fewer)
    limits.require_memory(
        8 * copies * points * columns, f"a path of {points:,} strengths by {columns:,} columns", fewer
    )
    return points
