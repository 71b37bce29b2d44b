"""Which columns matter most, on a scale that does not depend on their units."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from bayesreg.analysis.effects.definitions import Effect
from bayesreg.arguments import Array


class Column(NamedTuple):
    """The places of a column's effects, and its ``size``: the sd over rows of its part of the linear predictor."""

    places: Array
    size: float


def by_size(effects: Sequence[Effect], values: Array, total_rows: float) -> list[Column]:
    """Largest first, for effects with these ``values`` on the link scale. A reference level's is 0."""
    columns = []
    for _, group in groupby(range(len(effects)), lambda k: effects[k].source.name):
        places = np.array(list(group))
        if (spread := effects[places[0]].spread) is not None:
            size = abs(values[places[0]]) * spread.sd
        else:
            shares, own = np.array([effects[k].rows for k in places]) / total_rows, values[places]
            size = np.sqrt(max(shares @ own**2 - (shares @ own) ** 2, 0))
        columns.append(Column(places, float(size)))
    return sorted(columns, key=lambda column: -column.size)


def notable_levels(effects: Sequence[Effect], places: Array, values: Array, most: int) -> Array:
    """The levels that add most to their column's size, from the highest value to the lowest."""
    rows = np.array([effects[k].rows for k in places])
    chosen = places[np.argsort(-rows * values[places] ** 2, kind="stable")[:most]]
    return chosen[np.argsort(-values[chosen], kind="stable")]
