"""Pairing arguments by the labels that they carry, as pandas and xarray objects do. It imports neither."""

from typing import Any

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.messages.labels import listing


def row_labels(values: Any) -> Any:
    """The pandas index along the first axis, or None."""
    if hasattr(values, "indexes") and getattr(values, "dims", None) and hasattr(values, "to_pandas"):
        return values.indexes.get(next(iter(values.dims)))
    index = getattr(values, "index", None)
    return index if hasattr(index, "get_indexer") and hasattr(index, "nlevels") else None


def _counts_rows(index: Any) -> bool:
    """0, 1, 2, ... is what pandas gives rows that have no labels, so it may mean nothing."""
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))


def column_labels(values: Any) -> tuple[str, ...] | None:
    """The names on one value for each column, if it has any."""
    index = row_labels(values)
    return None if index is None or _counts_rows(index) else tuple(map(str, index))


def align(X: Any, **per_row: Any) -> dict[str, Any]:
    """``per_row``, each in the order of X's row labels or, if X has none, of the first that has some."""
    labelled = {
        name: index for name, values in ({"X": X} | per_row).items() if (index := row_labels(values)) is not None
    }
    first, *others = labelled or [""]
    return per_row | {name: _in_order(name, per_row[name], labelled[name], first, labelled[first]) for name in others}


def _in_order(name: str, values: Any, own: Any, leader: str, wanted: Any) -> Any:
    if len(own) != len(wanted) or own.equals(wanted):  # A wrong length is refused where the values are read.
        return values
    doubtful = _counts_rows(own) or _counts_rows(wanted)
    by_position = f"To pair rows by position, give {name}.to_numpy()"
    places = own.get_indexer(wanted) if own.is_unique and wanted.is_unique and own.nlevels == wanted.nlevels else None
    if places is not None and (places >= 0).all():
        if doubtful:
            warn(
                f"{name} has {leader}'s row labels in another order, and was matched by label. {by_position}.",
                ModelWarning,
            )
        return values.iloc[places] if hasattr(values, "iloc") else values[places]
    row = next(i for i, (a, b) in enumerate(zip(own, wanted, strict=True)) if str(a) != str(b) or i == len(own) - 1)
    difference = (
        f"{name} and {leader} have different row labels, first in row {row} ({listing(own[row : row + 1].tolist())} "
        f"against {listing(wanted[row : row + 1].tolist())})"
    )
    if not doubtful:
        raise ValueError(f"{difference}, and cannot be matched; give them the same unique labels. {by_position}")
    warn(f"{difference}, so they were paired by position. If that is meant, give {name}.to_numpy().", ModelWarning)
    return values
