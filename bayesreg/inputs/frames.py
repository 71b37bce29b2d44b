"""Columns of a data frame as numbers or as levels. narwhals reads every kind: pandas, Polars and Arrow."""

import datetime
import numbers
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from bayesreg.guards.arguments import Array
from bayesreg.messages import front_end
from bayesreg.messages.labels import level_name, listing

KINDS = "a pandas, Polars or Arrow data frame"


class Levels(NamedTuple):
    """Row i holds ``names[codes[i]]``, or nothing where the code is -1. Each name occurs once, and in some row."""

    codes: Array
    names: list[str]

    @classmethod
    def of(cls, codes: Array, values: Sequence[Any]) -> "Levels":
        places: dict[str, int] = {}
        merged = [places.setdefault(level_name(value), len(places)) for value in values]
        return cls(np.array([*merged, -1])[codes], list(places))

    @classmethod
    def present(cls, codes: Array, names: list[Any]) -> "Levels":
        """Without the names that no row has."""
        used = np.bincount(codes + 1, minlength=len(names) + 1)[1:] > 0
        return cls(np.append(np.cumsum(used) - 1, -1)[codes], [names[k] for k in np.flatnonzero(used)])


def _is_a(value: Any, library: str, *classes: str) -> bool:
    """Without importing the library: if it is not loaded, the value is not one of its own."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, name) for name in classes))


def _native_frame(X: Any) -> Any:
    """Tables that narwhals does not take as they are, as ones that it does."""
    if _is_a(X, "pyarrow", "RecordBatch"):
        return sys.modules["pyarrow"].table(X)
    if _is_a(X, "xarray", "DataArray") and X.ndim == 2 and X.get_index(X.dims[1]).inferred_type == "string":
        return X.to_pandas()
    return X


def _is_no_table(X: Any) -> bool:
    """Asking narwhals about each such argument would take a twentieth of a small fit."""
    return X is None or type(X) is np.ndarray


def is_frame(X: Any) -> bool:
    return not _is_no_table(X) and nw.dependencies.is_into_dataframe(_native_frame(X))


def is_dask_frame(X: Any) -> bool:
    return _is_a(X, "dask.dataframe", "DataFrame")


def refuse_lazy_frame(name: str, X: Any) -> None:
    if _is_a(X, "dask.dataframe", "DataFrame", "Series"):
        raise TypeError(f"{name} is a Dask {type(X).__name__}; give {name}.compute()")
    if not (_is_no_table(X) or is_frame(X)) and isinstance(nw.from_native(X, pass_through=True), nw.LazyFrame):
        raise TypeError(f"{name} is a lazy frame ({type(X).__name__}); read its rows first, as by {name}.collect()")


def column_frame(values: Any, name: str) -> "Frame | None":
    """A series, or a frame of one column, as a frame with that name. None for anything else."""
    if _is_a(values, "pyarrow", "Array"):
        values = sys.modules["pyarrow"].chunked_array([values])
    elif _is_a(values, "pandas", "Categorical"):
        values = sys.modules["pandas"].Series(values)
    elif is_frame(values) and len((frame := Frame(values)).labels) == 1:
        values = frame.series(next(iter(frame.labels))).to_native()
    if _is_no_table(values) or not nw.dependencies.is_into_series(values):
        return None
    return Frame(nw.from_native(values, series_only=True).alias(name).to_frame().to_native())


class Frame:
    """A frame whose columns go by their labels as text. With ``places``, only the rows at those positions."""

    def __init__(self, native: Any, places: Array | None = None) -> None:
        self.native, self.places = _native_frame(native), places
        readable = self.native
        if nw.dependencies.is_pandas_like_dataframe(readable):  # Its labels may be numbers or tuples.
            names = list(map(str, readable.columns))
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                raise ValueError(f"X has more than one column named {listing(repeated)}; give each its own name")
            if names != list(readable.columns):
                readable = readable.copy(deep=False)
                readable.columns = names
        self._table = nw.from_native(readable, eager_only=True)
        self.labels = {name: j for j, name in enumerate(self._table.columns)}
        self.rows = len(self._table) if places is None else places.size
        self._kinds: dict[str, str] = {}
        self._gaps: dict[str, Array] = {}
        self._levels: dict[str, Levels] = {}

    @cached_property
    def _types(self) -> Any:
        return self._table.schema

    def series(self, name: str) -> Any:
        """The narwhals series of all the rows."""
        return self._table.get_column(name)

    def take(self, kept: Array) -> "Frame":
        return Frame(self.native, np.flatnonzero(kept) if self.places is None else self.places[kept])

    def with_blank_column(self, name: str) -> Any:
        """A native frame."""
        return self._table.with_columns(nw.lit(0.0).alias(name)).to_native()

    def _kept(self, values: Array) -> Array:
        return values if self.places is None else values[self.places]

    def kind(self, name: str) -> str:
        """One of "number", "text", "category", "date" and "other"."""
        if name not in self._kinds:
            self._kinds[name] = _kind_of_type(self._types[name]) or _kind_of_values(self.series(name))
        return self._kinds[name]

    def is_categorical(self, name: str) -> bool:
        kind = self.kind(name)
        if kind == "date":
            raise TypeError(
                f"X's column {name!r} holds datetime values; turn each date into a number, such as the days since a "
                "start, or a category, such as the month, or leave the column out"
            )
        if kind == "other":
            example = self.series(name).drop_nulls().head(1).to_list()[0]
            raise TypeError(
                f"X's column {name!r} holds {type(example).__name__} values; convert it to numbers or text, or leave "
                "it out"
            )
        return kind != "number"

    def declared_order(self, name: str) -> list[str] | None:
        """The levels of an ordered category, from the lowest."""
        if self.kind(name) != "category" or not nw.is_ordered_categorical(series := _typed(self.series(name))):
            return None
        return _categories(series)

    def listed_levels(self, name: str) -> tuple[str, ...]:
        """The levels in the order that the column's type gives them. Empty where that order is only an accident.

        A pandas category lists its levels even if it is not ordered, as a factor in R does, and so does an Arrow column
        that was made from one. But pandas sorts them as text unless it is told otherwise, and other unordered types
        list them as the rows happen to bring them.
        """
        if self.kind(name) != "category":
            return ()
        if (ordered := self.declared_order(name)) is not None:
            return tuple(dict.fromkeys(ordered))
        if not (_has_pandas_type(self.series(name), "CategoricalDtype") or name in _pandas_categories(self.native)):
            return ()
        levels = list(dict.fromkeys(_categories(self.series(name))))
        return () if levels == sorted(levels) else tuple(levels)

    def gaps(self, name: str) -> Array:
        """Where a value is null or NaN."""
        if name not in self._gaps:
            series, is_float = self.series(name), self._types[name].is_float()
            self._gaps[name] = np.isnan(self._floats(series)) if is_float else self._kept(_nulls(series))
        return self._gaps[name]

    def numbers(self, name: str) -> Array:
        """With NaN in the gaps."""
        if self.kind(name) == "number":
            return self._floats(self.series(name))
        if self.gaps(name).all():
            return np.full(self.rows, np.nan)
        self.is_categorical(name)
        raise TypeError(
            f"the column {name!r} must hold numbers, but has the text or categories "
            f"{listing(self.levels(name).names, 3)}; convert it"
        )

    def _floats(self, series: Any) -> Array:
        given = series.to_numpy()
        if given.dtype.kind in "biuf":
            return self._kept(given.astype(float, copy=False))
        values, present = np.full(len(series), np.nan), ~_nulls(series)
        values[present] = given[present]
        return self._kept(values)

    def plain_numbers(self, names: Sequence[str]) -> Array | None:
        """These columns in one step, if all have numeric types. It may share the frame's memory."""
        if not names or not all(_is_plain(self._types[name]) for name in names):
            return None
        part = self._table if list(names) == list(self.labels) else self._table[:, [self.labels[n] for n in names]]
        with suppress(TypeError):  # pandas' NA is no number: such columns are read one at a time.
            return self._kept(np.asarray(part.to_numpy(), dtype=float))
        return None

    def levels(self, name: str) -> Levels:
        if name not in self._levels:
            self._levels[name] = Levels.of(*self._distinct(name))
        return self._levels[name]

    def values(self, name: str) -> Array:
        """As the column holds them, so that class labels keep their type. Gaps are NaN in numbers, else None."""
        if _is_plain(self._types[name]):
            plain = self._kept(self.series(name).to_numpy())
            if plain.dtype.kind in "biuf":
                return plain
            if self.gaps(name).any():
                return self.numbers(name)
        codes, values = self._distinct(name)
        labels = np.fromiter([*values, None], dtype=object)
        typed = (codes >= 0).all() and all(isinstance(value, int | float) for value in values)
        return (np.array(values) if typed else labels)[codes]

    def _distinct(self, name: str) -> tuple[Array, list[Any]]:
        """Codes, with -1 in the gaps, and the values that they stand for."""
        codes, values = _factorise(self.series(name))
        return Levels.present(np.where(self.gaps(name), -1, self._kept(codes)), values)


def _has_pandas_type(series: Any, dtype: str) -> bool:
    return _is_a(getattr(series.to_native(), "dtype", None), "pandas", dtype)


def _typed(series: Any) -> Any:
    """pandas knows neither the levels nor the order of a column that has an Arrow type, so Arrow is asked."""
    if _has_pandas_type(series, "ArrowDtype"):
        return nw.from_native(sys.modules["pyarrow"].chunked_array(series.to_arrow()), series_only=True)
    return series


def _categories(series: Any) -> list[str]:
    """Every level that a categorical type lists, used or not."""
    return list(map(level_name, series.cat.get_categories().to_list()))


def _pandas_categories(table: Any) -> set[str]:
    """The columns of an Arrow table that were categories in the pandas frame that it came from."""
    described = (table.schema.pandas_metadata or {}) if _is_a(table, "pyarrow", "Table") else {}
    return {each["field_name"] for each in described.get("columns", ()) if each["pandas_type"] == "categorical"}


def _nulls(series: Any) -> Array:
    return np.asarray(series.is_null().to_numpy(), dtype=bool)


def _is_plain(dtype: Any) -> bool:
    return dtype.is_float() or dtype.is_integer() or isinstance(dtype, nw.Boolean)


def _kind_of_type(dtype: Any) -> str | None:
    if _is_plain(dtype) or dtype.is_numeric():
        return "number"
    if isinstance(dtype, nw.Categorical | nw.Enum):
        return "category"
    return "text" if isinstance(dtype, nw.String) else "date" if dtype.is_temporal() else None


def _kind_of_values(series: Any) -> str:
    """For a column whose type does not say, such as pandas' object."""
    values = series.to_numpy()
    if values.dtype.kind in "biuf":
        return "number"
    types = set(map(type, values[~_nulls(series)].tolist()))
    if all(issubclass(each, numbers.Real | Decimal | np.bool_) for each in types):
        return "number"
    if any(issubclass(each, str) for each in types):
        return "text"
    dates = datetime.date | datetime.time | datetime.timedelta
    return "date" if all(issubclass(each, dates) or each.__name__ == "Period" for each in types) else "other"


def _factorise(series: Any) -> tuple[Array, list[Any]]:
    """Each row's place among the distinct values. Arrow is ten times faster, but holds only the plainer ones."""
    import pyarrow as pa

    with suppress(pa.ArrowException, UnicodeError, OverflowError):
        column = series.to_arrow()
        column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        if pa.types.is_dictionary(column.type):
            if len(column.dictionary) <= len(column) and not isinstance(column.type.value_type, pa.BaseExtensionType):
                return np.asarray(column.indices.cast(pa.int64()).fill_null(-1)), column.dictionary.to_pylist()
            column = column.dictionary_decode()
        if not isinstance(column.type, pa.BaseExtensionType) and not isinstance(series.dtype, nw.Object):
            encoded = column.dictionary_encode(null_encoding="encode")
            return np.from_dlpack(encoded.indices), encoded.dictionary.to_pylist()
    places: dict[Any, int] = {}
    return np.array([places.setdefault(value, len(places)) for value in series.to_list()], dtype=int), list(places)


def describe_gaps(gaps: dict[str, Array]) -> str:
    """Empty if there are none. The keys say what each column is."""
    found = [(name, int(rows.sum()), front_end.row(rows.argmax())) for name, rows in gaps.items() if rows.any()]
    parts = [f"{name} has {n} missing value{'s' * (n > 1)} (first in {first})" for name, n, first in found[:5]]
    return ", ".join(parts) + (f", and {len(found) - 5} more columns have some" if len(found) > 5 else "")


def column_gaps(frame: Frame, names: Sequence[str]) -> dict[str, Array]:
    return {f"column {name!r}": frame.gaps(name) for name in names}
