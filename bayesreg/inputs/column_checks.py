"""Columns that make a fit mislead: constant ones, and copies of the response."""

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import as_dense
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.rows import TrainingRows
from bayesreg.messages.front_end import either
from bayesreg.messages.labels import listing

_ROWS_TO_JUDGE = 20  # Fewer may agree with the response by chance.


def warn_of_constants(data: TrainingRows, factor: Array, intercept: bool) -> None:
    """Without an intercept, one constant column stands in for it. Among unnamed columns, empty ones are ordinary."""
    mean, variance, _ = data.weighted_rows().column_moments()
    constant = (variance == 0) & (factor > 0) & (data.weighted_count > 1)
    # A level or an interaction that no row of positive weight has is empty too, but is not the user's column.
    own = np.full(constant.size, data.encoding.labels is not None)
    for term, span in zip(data.encoding.terms, data.encoding.spans, strict=True):
        constant[span] &= not term.is_intercept
        own[span] = not any(variable.categorical or variable.width for variable in term.variables)
    filled, empty = np.flatnonzero(constant & (mean != 0)), np.flatnonzero(constant & (mean == 0) & own)
    found = np.union1d(filled if intercept or filled.size > 1 else filled[:0], empty)
    if found.size:
        names = data.encoding.names
        warn(
            f"{listing([names[j] for j in found])} {'has' if found.size == 1 else 'each have'} the same value in every "
            f"row. The data say nothing of the effect of a constant column"
            f"{', and it makes the intercept as uncertain as its prior' * bool(intercept and filled.size)}. "
            f"{either('Leave it out', 'Name it in --ignore')}.",
            ModelWarning,
        )


def warn_if_response_is_a_column(data: Dataset) -> None:
    y = data.family.response.numbers(data.y)
    if y.size < _ROWS_TO_JUDGE or y.min() == y.max():
        return
    # The rows of the extremes tell most columns apart, even from a response that is nearly all zeros.
    some = np.union1d(np.arange(2), [y.argmin(), y.argmax()])
    for j in np.flatnonzero((as_dense(data.X[some]) == y[some, None]).all(axis=0))[:_ROWS_TO_JUDGE]:
        if np.array_equal(as_dense(data.X[:, [j]])[:, 0], y):
            warn(
                f"Column {data.encoding.names[j]!r} equals the response in every row, so the fit will only copy it. "
                f"{either('Leave it out of X', 'Name it in --ignore')}.",
                ModelWarning,
            )
