"""The observations that weighted rows stand for, as the checks of a fit count them."""

from typing import NamedTuple

import numpy as np

from bayesreg.families.base import Family
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import Matrix
from bayesreg.inputs.dataset import Dataset
from bayesreg.responses import is_whole

SEED = 20_240_229  # Not a small number, which may have made the user's data.
_MOST_UNFOLDED = 20_000


class Observations(NamedTuple):
    """Each has ``events`` in ``size`` trials or units of exposure, or is a measurement of precision ``size``.

    The ``events`` of a measurement are size * y, as in a ``Tally``.

    ``copies`` weighs them in every figure, but they are not taken as independent: a survey's weights look the same.
    """

    X: Matrix
    offset: Array
    events: Array
    size: Array
    copies: Array
    places: Array  # Their rows, among those that the user gave.
    y: Array  # As it was read, with any further columns of the response.


def observe(data: Dataset, most: int = 2**62) -> Observations:
    """Of the rows with weight, each as often as its frequency says; a random ``most`` of them if there are more."""
    events, size, copies = data.tally()
    # All or none in every row: copies of single trials.
    if data.family.response.is_binary(data.y):
        events, size, copies = data.y, np.ones(data.y.size), data.weights
    repeats = np.round(copies) if _is_frequency_table(data, size, copies) else data.repeats
    most = min(most, max(_MOST_UNFOLDED, data.y.size))
    if (repeats == 1).all() and data.y.size <= most:
        places = np.arange(events.size) if data.places is None else data.places
        return Observations(data.X, data.offset_or_zeros, events, size, copies, places, data.y)
    rows = _unfold(repeats, most)
    offset = np.zeros((rows.size, *data.family.class_axis)) if data.offset is None else data.offset[rows]
    places = rows if data.places is None else data.places[rows]
    return Observations(
        data.X[rows], offset, events[rows], size[rows], copies[rows] / repeats[rows], places, data.y[rows]
    )


def _is_frequency_table(data: Dataset, size: Array, copies: Array) -> bool:
    """Whether the weights count how often each response was seen: rows of X repeat, but seldom with the same y."""
    if not data.family.weights_are_copies or data.frequency is not None:
        return False
    if copies.size > _MOST_UNFOLDED or copies.max() <= 1 or not is_whole(copies).all() or (size != 1).any():
        return False
    pattern = data.offset_or_zeros.reshape(copies.size, -1)[:, 0] + data.X @ np.random.default_rng(0).standard_normal(
        data.X.shape[1]
    )
    pattern = pattern.astype(np.float32)  # BLAS may round equal rows differently.
    tabulated = np.unique(pattern + 1j * data.family.response.numbers(data.y)).size > 0.9 * copies.size
    return tabulated and np.unique(pattern).size <= 0.75 * copies.size


def _unfold(copies: Array, most: int) -> Array:
    """A row for each copy, or for a random ``most`` of them."""
    ends = np.cumsum(copies)
    return np.searchsorted(ends, _some(int(min(ends[-1], 2**62)), most), side="right")


def _some(total: int, most: int) -> Array:
    if total <= most:
        return np.arange(total)
    return np.sort(np.random.default_rng([SEED, 1]).choice(total, most, replace=False, shuffle=False))


def response_kind(family: Family, rows: Observations) -> str:
    """Which remedies suit y: "binary", "share", one that a logarithm reshapes ("positive", "non-negative"), or
    "other"."""
    y = rows.events if family.response.is_discrete else rows.events / rows.size
    if (
        (least := y.min()) == 0
        and (not family.response.is_discrete or (rows.size == 1).all())
        and ((y == 0) | (y == 1)).all()
    ):
        return "binary"
    if least > 0 and 0.5 < y.max() < 1:
        return "share"
    if least < 0 or y.max() < 3 * least:
        return "other"
    return "positive" if least > 0 else "non-negative"
