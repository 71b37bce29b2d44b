"""Cells as numbers or as levels. A column that could be either is an error, never a guess."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesreg.arguments import Array
from bayesreg.cli.table import Table, tidy
from bayesreg.data.frames import Levels, level_name

GAPS = ("", "na", "n/a", "#n/a", "nan", "null", "?", ".")  # Among numbers. In a category, "NA" may be a country.
_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(GAPS, np.nan)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?")
_AMOUNT = re.compile(r"\W{0,3}\d[\d.,' ]*(e[-+]?\d+)?\D{0,8}")  # Such as 1,234.5 or $12 or (3) or 70 kg.
_MOST_CODES = 12  # Up to this many values such as "1st" or "3A" are levels, not amounts with a unit.
_GROUPED = r"^[-+]?[1-9]\d{0,2}[%s]\d{3}$"  # The mark may be a decimal or a thousands separator.
_DECIMAL = r"^[-+]?\d*[%s]\d+([eE][-+]?\d+)?$"


def _is_text(column: Any) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def _is_number(column: Any) -> bool:
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean, pa.types.is_null
    return any(is_kind(column.type) for is_kind in kinds)


def _distinct(column: Any) -> tuple[Array, list[Any]]:
    """Codes, with -1 for nulls, and the values that they stand for."""
    encoded = (column.dictionary_decode() if pa.types.is_dictionary(column.type) else column).dictionary_encode()
    return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist()


def decimal_mark(table: Table, names: Iterable[str]) -> str:
    """The mark that some number in these columns proves: 1,5 and 0.125 prove theirs, but 1,234 does not."""
    texts = [table.columns[name].cast(pa.large_string()) for name in names if _is_text(table.columns[name])]
    cells = pa.chunked_array(texts, pa.large_string())
    doubtful: list[str] = []
    for mark in ".,":
        for start in range(0, len(cells), 2**16):
            part = cells.slice(start, 2**16)
            decimals = part.filter(pc.match_substring_regex(part, _DECIMAL % mark))
            if not pc.all(pc.match_substring_regex(decimals, _GROUPED % mark), min_count=0).as_py():
                return mark
            doubtful += decimals[:1].to_pylist() if mark == "," or table.separator == ";" else []
    if doubtful:
        raise ValueError(
            f"the mark in {doubtful[0]!r} could stand before decimals or between thousands; give --decimal point or "
            "--decimal comma, and save the file without thousands separators"
        )
    return "."


class Cells:
    """Reads the columns of a table whose numbers have the decimal ``mark``."""

    def __init__(self, table: Table, mark: str) -> None:
        self.table, self.mark = table, mark

    def levels(self, name: str, gaps: Sequence[str] = ("",)) -> pd.Categorical:
        codes, values = _distinct(self.table.columns[name])
        whole = re.compile(rf"^(-?\d+)[{self.mark}]0*$")  # 7.0 is the level 7.
        texts = ["" if value != value else whole.sub(r"\1", tidy(level_name(value))) for value in values]
        levels = pd.Categorical.from_codes(*Levels.of(codes, texts))
        return levels.remove_categories([level for level in levels.categories if level.casefold() in gaps])

    def numbers(self, name: str, remedy: str = "") -> Array:
        """With NaN in the gaps."""
        values, words = self._parse(name)
        if words.any():
            raise self._stray(name, words, remedy)
        if np.isinf(values).any():
            raise ValueError(
                f"column {name!r} is infinite in {self.table.where(np.isinf(values).argmax())}; correct it"
            )
        return values

    def holds_numbers(self, name: str) -> bool:
        """Whether it is meant to. ``numbers`` then objects to what is not one."""
        column = self.table.columns[name]
        if pa.types.is_dictionary(column.type):
            return False
        if _is_number(column) or self._plain_numbers(column) is not None:
            return True
        codes, values = _distinct(column)
        texts = [tidy(str(value)).casefold() for value in values]
        present = np.array([text not in GAPS for text in texts], bool)
        amounts = np.array([bool(_AMOUNT.fullmatch(text)) for text in texts], bool)
        if amounts.sum() <= _MOST_CODES:
            amounts &= np.array([not re.search(r"[^\W\d]", text) for text in texts], bool)
        numeric = present & (amounts | np.array([self._number(text) is not None for text in texts], bool))
        rows = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
        return 2 * numeric.sum() >= present.sum() or rows[numeric].sum() > 0.9 * rows[present].sum()

    def _plain_numbers(self, column: Any) -> Array | None:
        """All at once, if nothing needs a closer look."""
        if _is_text(column):
            if self.mark == ",":
                column = pc.replace_substring(pc.replace_substring(column, ".", "point"), ",", ".")
            column = pc.if_else(pc.equal(column, ""), None, column)
        elif not _is_number(column):
            return None
        try:
            return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return None

    def _number(self, text: str) -> float | None:
        text = text.strip().casefold().replace("\N{MINUS SIGN}", "-")
        if text in _WORDS:
            return _WORDS[text]
        text = text.replace(".", "point").replace(",", ".") if self.mark == "," else text
        return float(text) if _NUMBER.fullmatch(text) else None

    def _parse(self, name: str) -> tuple[Array, Array]:
        """The values, and which rows hold something else."""
        column = self.table.columns[name]
        if (plain := self._plain_numbers(column)) is not None:
            return plain, np.zeros(plain.size, bool)
        codes, values = _distinct(column)
        parsed = [*(self._number(str(value)) for value in values), np.nan]
        return np.array(parsed, float)[codes], np.array([value is None for value in parsed])[codes]

    def _stray(self, name: str, words: Array, remedy: str) -> ValueError:
        row, count = int(words.argmax()), int(words.sum())
        others = f" and in {count - 1:,} more" if count > 1 else ""
        return ValueError(
            f"column {name!r} has something other than a number in {self.table.where(row)} "
            f"({str(self.table.columns[name][row])[:40]!r}){others}; write plain numbers with a decimal "
            f"{'point' if self.mark == '.' else 'comma'} and no units or thousands separators{remedy}"
        )


def read_cells(table: Table, numeric: Iterable[str], decimal: str | None) -> Cells:
    """``numeric`` names the columns that may hold numbers."""
    for name in (numeric := list(numeric)):
        kind = table.columns[name].type
        if pa.types.is_temporal(kind) or pa.types.is_nested(kind):
            raise ValueError(f"column {name!r} holds {kind}; convert it to numbers or text, or --ignore it")
    return Cells(table, {"point": ".", "comma": ","}[decimal] if decimal else decimal_mark(table, numeric))


def describe_gaps(table: Table, columns: dict[str, Any]) -> str:
    """Empty if there are none."""
    gaps = [(name, rows) for name, values in columns.items() if (rows := pd.isna(values)).any()]
    parts = [f"{name!r} ({rows.sum():,}, first in {table.where(rows.argmax())})" for name, rows in gaps[:4]]
    more = f" and {len(gaps) - 4} more columns" if len(gaps) > 4 else ""
    return f"values are missing from {', '.join(parts)}{more}" if gaps else ""


def log_exposure(table: Table, name: str, values: Array) -> Array:
    if (bad := values <= 0).any():
        raise ValueError(
            f"the exposure {name!r} is {values[bad][0]:g} in {table.where(bad.argmax())}; it must be positive"
        )
    return np.log(values)
