"""The arguments with one value for each row (y, weights, frequency, offset, trials), as arrays that keep their gaps."""

from typing import Any

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.guards import arguments
from bayesreg.guards.alignment import align
from bayesreg.guards.arguments import Array
from bayesreg.inputs.computed import columns_behind, values_of
from bayesreg.inputs.frames import Frame, column_frame, column_gaps, describe_gaps, is_frame, refuse_lazy_frame
from bayesreg.messages import front_end
from bayesreg.messages.labels import level_name
from bayesreg.responses import is_whole

Roles = dict[str, Any]  # Each None, values, or the name of a column.


def as_arrays(X: Any, roles: Roles) -> Roles:
    """In the order of X's rows. Gaps become NaN in numbers and None in labels."""
    return {role: _as_array(role, values) for role, values in align(X, **roles).items()}


def _as_array(role: str, values: Any) -> Any:
    refuse_lazy_frame(role, values)
    if (frame := column_frame(values, role)) is not None:
        return frame.values(role)
    if not np.ma.is_masked(values):
        return values
    filled = np.array(values.data, dtype=float if values.dtype.kind in "biuf" else object)
    filled[np.ma.getmaskarray(values)] = np.nan if filled.dtype == float else None
    return filled


def read_weights(weights: Any, rows: int) -> Array:
    weights = arguments.row_values("weights", 1 if weights is None else weights, rows)
    arguments.require("weights", weights, weights >= 0, "weights must be zero or positive")
    return weights


def read_frequency(frequency: Any, rows: int) -> Array:
    frequency = arguments.row_values("frequency", frequency, rows)
    arguments.require("frequency", frequency, frequency >= 0, "a frequency counts copies, so it is zero or positive")
    return frequency


def repeats_of(frequency: Array) -> Array:
    """How often a table without frequencies would repeat each row. One whose frequency is not whole stays once."""
    return np.where(is_whole(frequency), np.round(frequency), 1.0)


def gaps_in(role: str, values: Any, rows: int) -> Array:
    import pandas as pd

    return pd.isna(arguments.one_per_row(role, np.asarray(values), rows))


def at_prediction(X: Any, role: str, values: Any, rows: int) -> Array:
    """One finite number for each row of X, from values or from the name of a column."""
    values = _named(X, role, values, as_numbers=True) if isinstance(values, str) else values
    return arguments.row_values(role, as_arrays(X, {role: values})[role], rows)


def labels_at_prediction(X: Any, role: str, values: Any) -> Any:
    """The same for labels."""
    return _named(X, role, values, as_numbers=False) if isinstance(values, str) else as_arrays(X, {role: values})[role]


def _named(X: Any, role: str, name: str, as_numbers: bool) -> Array:
    labels = (frame := Frame(X)).labels if is_frame(X) else {}
    for column in (columns := columns_behind(name, labels)):
        if column not in labels:
            raise ValueError(
                f"X lacks the {role}'s column {column!r}; add it, or give {role}= as "
                f"{'numbers' if as_numbers else 'values'}"
            )
    if gaps := describe_gaps(column_gaps(frame, columns)):
        raise ValueError(f"the {role}'s {gaps}; fill or drop those rows")
    return values_of(frame, name, as_numbers)


def warn_of_declared_order(order: list[str] | None, classes: tuple[Any, ...] | None) -> None:
    """The default event is the later label in sort order, where R takes an ordered factor's higher level."""
    names = list(map(level_name, classes or ()))
    if order and classes and order.index(names[0]) > order.index(names[1]):
        warn(
            f"The event is {classes[1]!r}, the later label in sort order, although the response's own order puts "
            f"{classes[0]!r} higher. Give {front_end.option('event', classes[0])} or "
            f"{front_end.option('event', classes[1])} to say which is meant.",
            ModelWarning,
        )
