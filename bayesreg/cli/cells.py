"""Cells as numbers or as levels. A column that could be either is an error, never a guess."""

import argparse
import re
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesreg.cli.console import say
from bayesreg.cli.table import Table, as_text, fold, tidy
from bayesreg.guards.arguments import Array
from bayesreg.inputs.frames import Levels
from bayesreg.inputs.terms import level_order
from bayesreg.inputs.text import MISSING_MARKS, amounts, are_numerals, is_date, is_summary_label

_SAMPLED_ROWS = 2000
_TRUTHS = {"true": 1.0, "false": 0.0}
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?")
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[%s]\d{3}$"  # The mark may be a decimal or a thousands separator.
_DECIMAL = {  # Numbers that go with each decimal mark.
    ".": r"^[-+]?(\d*\.\d+([eE][-+]?\d+)?|\d{1,3}([,'’ \x{a0}\x{202f}]\d{3})+\.\d+|\d{1,3}(,\d{3}){2,})$",
    ",": r"^[-+]?(\d*,\d+([eE][-+]?\d+)?|\d{1,3}([.'’ \x{a0}\x{202f}]\d{3})+,\d+)$",
}


def _is_text(column: Any) -> bool:
    return pa.types.is_large_string(column.type)


def _is_number(column: Any) -> bool:
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean, pa.types.is_null
    return any(is_kind(column.type) for is_kind in kinds)


def _distinct(column: Any) -> tuple[Array, list[Any]]:
    """Codes, with -1 for nulls, and the values that they stand for."""
    encoded = (column.cast(pa.int8()) if pa.types.is_null(column.type) else column).dictionary_encode()
    return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist()


def decimal_mark(table: Table, names: Iterable[str]) -> str:
    """The mark that some number in these columns proves: 1,5 and 0.125 prove theirs, but 1,234 does not."""
    texts = [table.columns[name] for name in names if _is_text(table.columns[name])]
    cells = pa.chunked_array(texts, pa.large_string())
    doubtful: list[str] = []
    for mark in ".,":
        for start in range(0, len(cells), 2**16):
            part = cells.slice(start, 2**16)
            decimals = part.filter(pc.match_substring_regex(part, _DECIMAL[mark]))
            if not pc.all(pc.match_substring_regex(decimals, _AMBIGUOUS % mark), min_count=0).as_py():
                return mark
            doubtful += decimals[:1].to_pylist() if mark == "," or table.separator == ";" else []
    if doubtful:
        raise ValueError(
            f"the mark in {doubtful[0]!r} could stand before decimals or between thousands; give --decimal point or "
            "--decimal comma to say which mark this file has before decimals"
        )
    return "."


class Cells:
    """Reads the columns of a table whose numbers have the decimal ``mark``, and where ``na_values`` are gaps.

    ``asked`` are the columns that the user has named as features.
    """

    def __init__(self, table: Table, mark: str, na_values: Iterable[str], asked: Collection[str] = ()) -> None:
        self.asked = asked
        self.table, self.mark, self.na_values = table, mark, {"", *map(fold, na_values)}
        self.read_as: dict[str, Collection[str] | None] = {}  # A category's ``gaps``, or None for numbers.
        self._words = _TRUTHS | dict.fromkeys(MISSING_MARKS | self.na_values, np.nan)
        # A workbook's own numbers come here with a decimal point, whatever mark its text has.
        between = "'’ " + ("," if mark == "." else "." if table.separator else "")
        self._grouped = re.compile(rf"[-+]?[1-9]\d{{0,2}}([{between}])\d{{3}}(\1\d{{3}})*([{mark}]\d*)?")

    def levels(self, name: str, gaps: Collection[str] = ()) -> pd.Categorical:
        """``gaps`` are missing too, in lower case."""
        self.read_as[name] = gaps
        codes, values = _distinct(self.table.columns[name])
        whole = re.compile(rf"^(-?\d+)[{self.mark}]0*$")  # 7.0 is the level 7.
        levels = pd.Categorical.from_codes(*Levels.of(codes, [whole.sub(r"\1", tidy(as_text(v))) for v in values]))
        levels = levels.reorder_categories(level_order(levels.categories, self.table.orders.get(name, ())))
        gaps = self.na_values.union(gaps)
        marks = [level for level in levels.categories.tolist() if level.casefold() in gaps]
        return levels.remove_categories(marks) if marks else levels

    def sample(self, name: str) -> list[str]:
        """The distinct texts in rows from all over the column; none if the file holds it as numbers."""
        column = self.table.columns[name]
        if _is_number(column):
            return []
        texts = map(as_text, column[:: 1 + len(column) // _SAMPLED_ROWS].unique().to_pylist())
        return [text for text in texts if text.casefold() not in self.na_values]

    def numbers(self, name: str, remedy: str = "") -> Array:
        """With NaN in the gaps."""
        self.read_as[name] = None
        values, words, grouped = self._parse(name)
        if words.any():
            raise self._stray(name, words, remedy)
        if grouped:
            say(f"Column {name!r} has thousands separators: took {grouped!r} as {as_text(self._number(grouped))}.")
        if np.isinf(values).any():
            raise ValueError(
                f"column {name!r} is infinite in {self.table.where(np.isinf(values).argmax())}; correct it"
            )
        return values

    def numbers_or_gaps(self, name: str) -> Array:
        """With NaN for whatever is not a number, and without a word to the user."""
        return self._parse(name)[0]

    def has_numerals(self, name: str) -> bool:
        """A quick look, at a sample of the rows."""
        column = self.table.columns[name]
        return _is_number(column) or (_is_text(column) and are_numerals(self.sample(name)))

    def holds_numbers(self, name: str) -> bool:
        """Whether it is meant to. ``numbers`` then objects to what is not one."""
        column = self.table.columns[name]
        if _is_number(column) or self._plain_numbers(column) is not None:
            return True
        codes, values = _distinct(column)
        texts = [tidy(str(value)).casefold() for value in values]
        present = np.array([text in _TRUTHS or text not in self._words for text in texts], bool)
        parsed = np.array([self._number(text) is not None for text in texts], bool)
        numeric = present & (parsed | np.array(amounts(texts), bool))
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
        text = fold(text).replace("\N{MINUS SIGN}", "-")
        if text in self._words:
            return self._words[text]
        if grouped := self._grouped.fullmatch(text):
            text = text.replace(grouped[1], "")
        text = text.replace(".", "point").replace(",", ".") if self.mark == "," else text
        return float(text) if _NUMBER.fullmatch(text) else None

    def _parse(self, name: str) -> tuple[Array, Array, str]:
        """The values, which rows hold something else, and a cell with thousands separators if there is one."""
        column = self.table.columns[name]
        if (plain := self._plain_numbers(column)) is not None:
            return plain, np.zeros(plain.size, bool), ""
        codes, values = _distinct(column)
        parsed = [*(self._number(str(value)) for value in values), np.nan]
        grouped = next(filter(self._grouped.fullmatch, map(str, values)), "")
        return np.array(parsed, float)[codes], np.array([value is None for value in parsed])[codes], grouped

    def _stray(self, name: str, words: Array, remedy: str) -> ValueError:
        row, count = int(words.argmax()), int(words.sum())
        others = f" and in {count - 1:,} more" if count > 1 else ""
        cell = as_text(self.table.columns[name][row].as_py())
        mark = "point" if self.mark == "." else "comma"
        what, fix = "something other than a number", f"write plain numbers with a decimal {mark} and no units"
        if is_date(cell):
            what, fix = "a date", "it needs a number there, such as a count of days"
        elif is_summary_label(cell):
            fix = "remove that row if it sums up the others"
        return ValueError(
            f"column {name!r} has {what} in {self.table.where(row)} ({cell[:40]!r}){others}; {fix}{remedy}"
        )


def read_cells(table: Table, numeric: Iterable[str], options: argparse.Namespace) -> Cells:
    """``numeric`` names the columns that may hold numbers."""
    for name in (numeric := list(numeric)):
        kind = table.columns[name].type
        if pa.types.is_duration(kind) or pa.types.is_nested(kind):
            raise ValueError(f"column {name!r} holds {kind}; convert it to numbers or text, or --ignore it")
    return Cells(table, given_mark(options) or decimal_mark(table, numeric), options.na_values, _asked(table, options))


def given_mark(options: argparse.Namespace) -> str | None:
    return {"point": ".", "comma": ","}.get(options.decimal)


def _asked(table: Table, options: argparse.Namespace) -> set[str]:
    """The columns that --numeric, --categorical or --formula names."""
    words = [*getattr(options, "numeric", ()), *getattr(options, "categorical", ())]
    words += [part for word in words for part in word.split(",")]
    words += [
        quoted or bare for quoted, bare in re.findall(r"`([^`]*)`|([\w.]+)", getattr(options, "formula", "") or "")
    ]
    wanted = set(map(fold, words))
    return {name for name in table.columns if fold(name) in wanted}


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
