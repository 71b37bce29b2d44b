"""The columns that a model was given, so that new rows can be read the same way."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.data.matrices import Matrix, read_matrix


def listing(names: Sequence[Any], most: int = 5) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def _frame_names(X: Any) -> tuple[str, ...] | None:
    if not hasattr(X, "columns"):
        return None
    names = tuple(str(name) for name in X.columns)
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"X has more than one column named {listing(repeated)}; give each its own name")
    return names


def _frame_values(frame: Any) -> Any:
    if not hasattr(frame, "iloc"):
        return frame
    if other := [str(name) for name, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]:
        raise TypeError(f"X's column {listing(other)} is not numeric; encode it, as with pandas.get_dummies")
    return frame.to_numpy(dtype=float, na_value=np.nan)


@dataclass(frozen=True)
class Encoding:
    """``labels`` are a data frame's column names, or None when columns are known by position only."""

    count: int
    labels: tuple[str, ...] | None

    @classmethod
    def learn(cls, X: Any) -> tuple["Encoding", Matrix]:
        labels = _frame_names(X)
        matrix = read_matrix(_frame_values(X), labels)
        return cls(matrix.shape[1], labels), matrix

    @property
    def names(self) -> tuple[str, ...]:
        return self.labels or tuple(f"x{j}" for j in range(self.count))

    def transform(self, X: Any) -> Matrix:
        """New rows as a matrix. A frame's columns are matched by name when the model was given names."""
        given = _frame_names(X)
        if given is not None and self.labels is not None and given != self.labels:
            place = {name: j for j, name in enumerate(given)}
            if missing := [name for name in self.labels if name not in place]:
                raise ValueError(f"X lacks the column {listing(missing)}, which the model was fitted with; add it")
            X = X[[X.columns[place[name]] for name in self.labels]]
        matrix = read_matrix(_frame_values(X), self.labels if given else None, copy=False)
        if matrix.shape[1] != self.count:
            raise ValueError(f"X has {matrix.shape[1]} columns but the model was fitted with {self.count}")
        return matrix
