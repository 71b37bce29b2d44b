"""The fewest columns that predict about as well as the whole posterior."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.analysis.counts import as_counts, warn_if_uncounted
from bayesreg.analysis.prediction import average_response, predictor_chunks
from bayesreg.analysis.selection.folds import deal_rows
from bayesreg.analysis.selection.projection import Fold, Step, trace_sizes
from bayesreg.compiled.threads import single_threaded_blas
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.inputs.dataset import Dataset
from bayesreg.records.draws import FlatDraws
from bayesreg.records.training import Training

if TYPE_CHECKING:
    import pandas as pd

    from bayesreg.results.selection import Selection


Refit = Callable[[Any, int, int], FlatDraws]  # From training rows, a number of draws and a seed.
_FEWEST_DRAWS = 100
_FEW_ROWS = 1000  # Up to here there are 10 folds. Beyond it 5 leave enough to train on, at half the cost.
_REFITTED_DRAWS = 400  # Or a tenth of the posterior's own, if that is more.
_PROJECTED_DRAWS = 1000  # Of all the folds together.
_MOST_ROWS = 10_000
_USUAL_ADDITIONS = 50


def select_columns(
    training: Training, data: Dataset, draws: FlatDraws, refit: Refit, max_size: int | None
) -> tuple[tuple[Step, ...], Step, Array, int, float]:
    """Every size tried, the chosen one with its coefficients, the rows used, and all the rows' weight over theirs."""
    center, factor = training.centers_and_factors()
    max_size = _checked_size(max_size, int(np.sum(factor == 0)))
    if draws.draws < _FEWEST_DRAWS:
        raise ValueError(f"select needs at least {_FEWEST_DRAWS} draws in all, got {draws.draws}; sample more")
    warn_if_uncounted(data, "select")
    data, rng = as_counts(data), np.random.default_rng(0)
    total = data.repeated_count
    rows = np.arange(total) if total <= _MOST_ROWS else np.sort(rng.choice(total, _MOST_ROWS, replace=False))
    used = data if rows.size == data.y.size and (data.repeats == 1).all() else data.take(data.repeated_rows(rows))
    dealt = deal_rows(used, 10 if rows.size <= _FEW_ROWS else 5, rng)
    held_out = [dealt == k for k in range(dealt.max() + 1)]
    if len(held_out) < 2:
        raise ValueError("select cross-validates its search, which needs at least 2 rows of positive weight")
    with single_threaded_blas():
        kept = [data.remainder(data.repeated_rows(rows[test])) for test in held_out]
        refits = _refits(refit, kept, draws)
        folds = [
            _fold(used, test, own, _PROJECTED_DRAWS // len(held_out))
            for own, test in zip(refits, held_out, strict=True)
        ]
        mean = average_response(used.family, draws, used.X, used.offset_or_zeros)
        steps = trace_sizes(used, mean, folds, center, factor, intercept=training.has_intercept, max_size=max_size)
    chosen = next((step for step in steps if step.suffices), max(steps, key=lambda step: step.elpd))
    coef, scale = np.array(center), data.weights.sum() / used.weights.sum()
    coef[chosen.columns] = chosen.coef
    chosen.columns.setflags(write=False)
    if not chosen.suffices:
        warn(
            f"No set of up to {steps[-1].columns.size} columns predicts as well as the whole posterior; the best of "
            f"them, with {chosen.columns.size}, is returned. Raise max_size, or fit a prior that favours a few large "
            "effects, such as Horseshoe().",
            ModelWarning,
        )
    return tuple(steps), chosen, coef, rows.size, scale


def _checked_size(max_size: int | None, unpenalised: int) -> int:
    if max_size is None:
        return unpenalised + _USUAL_ADDITIONS
    if arguments.whole_number("max_size", max_size, 0) < unpenalised:
        raise ValueError(f"max_size={max_size} is fewer than the {unpenalised} unpenalised columns; raise it")
    return int(max_size)


def _refits(refit: Refit, parts: list[Any], whole: FlatDraws) -> Iterator[FlatDraws]:
    """The posterior given each set of rows. Where there is none, the ``whole`` one stands in, with a warning."""
    causes = []
    for seed, rows in enumerate(parts):
        try:
            yield refit(rows, max(_REFITTED_DRAWS, whole.draws // 10), seed)
        except ValueError as error:
            causes.append(error)
            yield whole
    if causes:
        warn(
            f"For {len(causes)} of the {len(parts)} folds the model cannot be fitted without their rows, so the "
            f"posterior of all the rows stands in, and the curve is optimistic. Without them, {causes[0]}",
            ModelWarning,
        )


def _fold(data: Dataset, held_out: Array, draws: FlatDraws, most: int) -> Fold:
    count, offset = min(most, draws.draws), data.offset_or_zeros
    thinned = draws.take(np.arange(count) * draws.draws // count)
    eta = np.empty((count, data.y.size))
    for rows, chunk in predictor_chunks(thinned, data.X, offset):
        eta[:, rows] = chunk
    return Fold(held_out, average_response(data.family, draws, data.X, offset), eta, thinned.parameters)


def size_curve(selection: Selection) -> pd.DataFrame:
    import pandas as pd

    names, steps = selection.training.encoding.names, selection.steps
    scores = selection.scale * np.array([(step.elpd, step.difference, step.se) for step in steps])
    table: dict[str, Any] = {"size": [step.columns.size for step in steps]}
    table["feature"] = ["", *(names[step.columns[-1]] for step in steps[1:])]
    return pd.DataFrame(table | dict(zip(("elpd", "elpd_diff", "dse"), scores.T, strict=True)))
