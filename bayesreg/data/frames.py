"""Columns of a pandas or Polars frame, as numbers or as levels. Neither library is loaded for the other's frames."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bayesreg import arguments
from bayesreg.arguments import Array

_NUMBERS = ("integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty")  # As pandas infers them.
_TEXT = ("string", "mixed", "mixed-integer")


def listing(names: Sequence[Any], most: int = 5) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def level_name(value: Any) -> str:
    """7, 7.0 and "7" are one level."""
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


class Levels(NamedTuple):
    """Row i holds ``names[codes[i]]``, or nothing where the code is -1. Each name occurs once, and in some row."""

    codes: Array
    names: list[str]

    @classmethod
    def of(cls, codes: Array, values: Sequence[Any]) -> "Levels":
        places: dict[str, int] = {}
        merged = [places.setdefault(level_name(value), len(places)) for value in values]
        return cls(np.array([*merged, -1])[codes], list(places))


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and (hasattr(X, "iloc") or hasattr(X, "get_column"))


class Frame:
    """A frame whose columns go by their labels as text."""

    def __init__(self, native: Any) -> None:
        self.native, self.rows = native, len(native)
        self.labels = {str(label): label for label in native.columns}
        if len(self.labels) < len(native.columns):
            repeated = [name for name, count in Counter(map(str, native.columns)).items() if count > 1]
            raise ValueError(f"X has more than one column named {listing(repeated)}; give each its own name")

    @staticmethod
    def of(native: Any) -> "Frame":
        return _PandasFrame(native) if hasattr(native, "iloc") else _PolarsFrame(native)

    def column(self, name: str) -> Any:
        return self.native[self.labels[name]]

    def is_categorical(self, name: str) -> bool:
        kind = self.kind(name)
        if kind == "other":
            raise TypeError(
                f"X's column {name!r} holds {self.column(name).dtype}; convert it to numbers or text, or leave it out"
            )
        return kind != "number"

    def numbers(self, name: str) -> Array:
        """With NaN in the gaps."""
        if not self.is_categorical(name):
            return self._floats(self.column(name))
        if self.gaps(name).all():
            return np.full(self.rows, np.nan)
        raise TypeError(
            f"the column {name!r} must hold numbers, but has the text or categories "
            f"{listing(self.levels(name).names, 3)}; convert it"
        )

    def plain_numbers(self, names: Sequence[str]) -> Array | None:
        """These columns in one step, if all have numeric types. It may share the frame's memory."""
        raise NotImplementedError

    def kind(self, name: str) -> str:
        """One of "number", "text", "category" and "other"."""
        raise NotImplementedError

    def gaps(self, name: str) -> Array:
        raise NotImplementedError

    def levels(self, name: str) -> Levels:
        raise NotImplementedError

    def take(self, kept: Array) -> "Frame":
        raise NotImplementedError

    def _floats(self, column: Any) -> Array:
        raise NotImplementedError


class _PandasFrame(Frame):
    def plain_numbers(self, names: Sequence[str]) -> Array | None:
        part = self.native if list(names) == list(self.labels) else self.native[[self.labels[name] for name in names]]
        if any(dtype.kind not in "biuf" for dtype in part.dtypes):
            return None
        return part.to_numpy(dtype=float, na_value=np.nan)

    def kind(self, name: str) -> str:
        from pandas.api.types import infer_dtype

        column = self.column(name)
        found = "floating" if column.dtype.kind in "biuf" else infer_dtype(column, skipna=True)
        if found == "categorical":
            return "category"
        return "number" if found in _NUMBERS else "text" if found in _TEXT else "other"

    def gaps(self, name: str) -> Array:
        return self.column(name).isna().to_numpy(dtype=bool)

    def levels(self, name: str) -> Levels:
        codes, values = self.column(name).factorize()
        return Levels.of(codes, values.tolist())

    def take(self, kept: Array) -> Frame:
        return _PandasFrame(self.native.iloc[kept])

    def _floats(self, column: Any) -> Array:
        return column.to_numpy(dtype=float, na_value=np.nan)


class _PolarsFrame(Frame):
    def plain_numbers(self, names: Sequence[str]) -> Array | None:
        import polars as pl

        part = self.native if list(names) == list(self.labels) else pl.DataFrame([self.column(name) for name in names])
        if not all(dtype.is_numeric() or dtype == pl.Boolean for dtype in part.dtypes):
            return None
        return arguments.real_array("X", part.to_numpy())

    def column(self, name: str) -> Any:
        return self.native.get_column(name)

    def kind(self, name: str) -> str:
        import polars as pl

        dtype = self.column(name).dtype
        if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
            return "number"
        return "text" if dtype == pl.String else "category" if dtype in (pl.Categorical, pl.Enum) else "other"

    def _with_nulls(self, name: str) -> Any:
        column = self.column(name)
        return column.fill_nan(None) if column.dtype.is_float() else column

    def gaps(self, name: str) -> Array:
        return self._with_nulls(name).is_null().to_numpy()

    def levels(self, name: str) -> Levels:
        import polars as pl

        column = self._with_nulls(name)
        if column.null_count() == self.rows:
            return Levels(np.full(self.rows, -1), [])
        column = column.cast(pl.String) if self.kind(name) == "category" else column
        values = column.drop_nulls().unique(maintain_order=True)
        codes = column.replace_strict(values, np.arange(len(values)), default=-1, return_dtype=pl.Int64)
        return Levels.of(codes.to_numpy(), values.to_list())

    def take(self, kept: Array) -> Frame:
        return _PolarsFrame(self.native.filter(kept))

    def _floats(self, column: Any) -> Array:
        return column.cast(float).to_numpy()


def describe_gaps(gaps: dict[str, Array]) -> str:
    """Empty if there are none. The keys say what each column is."""
    found = [(name, int(rows.sum()), int(rows.argmax())) for name, rows in gaps.items() if rows.any()]
    parts = [f"{name} has {n} missing value{'s' * (n > 1)} (first in row {first})" for name, n, first in found[:5]]
    return ", ".join(parts) + (f", and {len(found) - 5} more columns have some" if len(found) > 5 else "")


def column_gaps(frame: Frame, names: Sequence[str]) -> dict[str, Array]:
    return {f"column {name!r}": frame.gaps(name) for name in names}
