"""Effects averaged over rows on Dask. An average over all rows is that of the partitions' own, by their weights."""

from collections.abc import Callable
from functools import partial
from typing import Any

from bayesreg.analysis.effects.averages import Averager
from bayesreg.analysis.effects.counterfactuals import Rows
from bayesreg.analysis.effects.definitions import Effects
from bayesreg.guards.arguments import Array
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.rows import TrainingRows, add
from bayesreg.records.draws import FlatDraws

Averages = Callable[[Effects, Dataset], tuple[Any, ...]]


def link_in_a_pass(data: TrainingRows, effects: Effects) -> tuple[Any, ...]:
    return _average(data, effects, _on_link)


def response_in_a_pass(data: TrainingRows, effects: Effects, draws: FlatDraws) -> Array:
    return _average(data, effects, partial(_on_response, draws, data.weighted_count))[0]


def _on_link(effects: Effects, part: Dataset) -> tuple[Any, ...]:
    rows = Rows.of(part)
    return effects.on_link(rows.held, rows.shares)


def _on_response(draws: FlatDraws, all_rows: int, effects: Effects, part: Dataset) -> tuple[Array]:
    averager = Averager(part.family, draws, Rows.of(part))
    averager.all_rows = all_rows
    return (effects.on_response(averager),)


def _average(data: TrainingRows, effects: Effects, averages: Averages) -> tuple[Any, ...]:
    totals, unseen = data.total(partial(_share, averages, effects, data.weight_sum), add)
    effects.unseen.update(unseen)
    return totals


def _share(averages: Averages, effects: Effects, weight: float, part: Dataset, first_row: int) -> Any:
    shares = tuple(part.weights.sum() / weight * each for each in averages(effects, part))
    return shares, list(effects.unseen.copy())
