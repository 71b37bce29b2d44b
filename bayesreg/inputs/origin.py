"""The table that a model's rows came from, for what is given later with one value for each of its rows."""

import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesreg.guards.alignment import row_labels
from bayesreg.guards.arguments import Array
from bayesreg.inputs.formulas import Formula
from bayesreg.inputs.frames import KINDS, Frame, is_frame
from bayesreg.inputs.roles import as_arrays
from bayesreg.messages import front_end
from bayesreg.messages.labels import listing


@dataclass(frozen=True, eq=False)
class Origin:
    """``frame`` shares the user's memory and stays out of pickles. ``index`` has the rows' labels, if any."""

    rows: int
    index: Any
    is_frame: bool
    frame: Any

    @classmethod
    def of(cls, X: Any, *per_row: Any) -> Self:
        table = X.frame if isinstance(X, Formula) else Frame(X) if is_frame(X) else None
        X = X if table is None else table.native
        index = next((labels for each in (X, *per_row) if (labels := row_labels(each)) is not None), None)
        if table is None:
            return cls(np.shape(X)[0], index, False, None)
        # A shallow copy keeps its order of rows if the user sorts the original in place.
        return cls(table.rows, index, True, X.copy(deep=False) if hasattr(X, "iloc") else copy.copy(X))

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"frame": None}

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def read(self, role: str, values: Any, places: Array | None) -> Array:
        """A column's values, or the given ones matched by label, for the rows at ``places`` (None for all)."""
        if isinstance(values, str):
            return self._column(role, values, places)
        kept = self.rows if places is None else places.size
        if places is not None and np.shape(values)[:1] == (kept,):
            labels = None if self.index is None else self.index[places]
            return replace(self, rows=kept, index=labels).read(role, values, None)
        array = np.asarray(as_arrays(self, {role: values})[role])
        if array.shape not in ((self.rows,), (self.rows, 1)):
            raise ValueError(f"{role} has shape {array.shape}; give one value for each of the {self.rows} rows")
        return array.ravel() if places is None else array.ravel()[places]

    def codes(self, role: str, values: Any, places: Array | None) -> tuple[Array, list[Any]]:
        """The same as labels: each row's place among them, and the labels in order."""
        import pandas as pd

        codes, labels = pd.factorize(self.read(role, values, places), sort=True)
        if (gaps := codes < 0).any():
            first = front_end.row(gaps.argmax() if places is None else places[gaps.argmax()])
            raise ValueError(
                f"{front_end.either(role, '--' + role)} has no value in {gaps.sum():,} of the rows (first in {first}); "
                "give every row a group, or leave those rows out"
            )
        return codes, labels.tolist()

    def _column(self, role: str, name: str, places: Array | None) -> Array:
        if not self.is_frame:
            raise TypeError(f"{role}={name!r} needs X to be {KINDS}; give one value for each row instead")
        if self.frame is None:
            raise ValueError(f"{role}={name!r} needs the frame, which a pickled model lacks; give the column's values")
        if name not in (frame := Frame(self.frame, places)).labels:
            raise ValueError(f"{role}={name!r} is not a column of the data, which have {listing([*frame.labels], 10)}")
        return frame.values(name)
