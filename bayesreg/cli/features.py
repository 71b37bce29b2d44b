"""Which of a file's columns are quantities and which are categories, saying so wherever one could be either."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any

import pandas as pd

from bayesreg.cli.cells import Cells
from bayesreg.cli.console import say
from bayesreg.cli.table import fold
from bayesreg.inputs import text
from bayesreg.inputs.column_kinds import (
    TextKind,
    are_date_numbers,
    kind_of_text,
    may_label_rows,
    names_rows,
    numbers_rows,
)
from bayesreg.messages.labels import listing

_CHOICES = {
    "padded": "Took {} as codes, because of leading zeros; --numeric reads a column as a quantity.",
    "codes": "Took {} as codes, which the file stores as text; --numeric reads a column as a quantity.",
    "measurements": "Took {} as numbers, though the file stores text; --categorical reads a column as codes.",
    "dates": "Warning: took {} as a quantity, but the numbers look like dates. --ignore leaves a column out, "
    "--categorical makes each date a level, and --numeric confirms the quantity.",
}


def read_features(cells: Cells, names: list[str], categorical: Collection[str], numeric: Collection[str]) -> dict:
    """Only declared categories get a categorical type. The rest stay text, which ``Model`` looks at more closely."""
    columns: dict[str, Any] = {}
    chosen = defaultdict(list)
    labels = [name for name in names if name not in cells.asked and _labels_rows(cells, name, len(names))]
    if labels:
        say(
            f"Left out {listing(labels)}, which only label{'s' * (len(labels) == 1)} the rows. To fit such a column, "
            "name it in --numeric or --categorical."
        )
    for name in (name for name in names if name not in labels):
        if name in numeric:
            columns[name] = cells.numbers(name)
        elif name in categorical or cells.table.stored_as.get(name) == "category":
            columns[name] = cells.levels(name)
        else:
            columns[name], choice = _undeclared(cells, name)
            chosen[choice].append(name)
    for choice, message in _CHOICES.items():
        if chosen[choice]:
            say(message.format(listing(chosen[choice])))
    if empty := [name for name, values in columns.items() if pd.isna(values).all()]:
        say(f"Left out {listing(empty)}, with no values.")
        for name in empty:
            del columns[name]
    levels = {name: list(values.categories) for name, values in columns.items() if isinstance(values, pd.Categorical)}
    _describe_categories(levels, cells.table.whole)
    for name in levels.keys() & {name for own in chosen.values() for name in own}:
        columns[name] = pd.array(levels[name], "string[pyarrow]").take(columns[name].codes, allow_fill=True)
    return columns


def _labels_rows(cells: Cells, name: str, features: int) -> bool:
    """Whether it holds row numbers or row names, to judge by both its name and its values."""
    if not may_label_rows(name):
        return False
    if cells.has_numerals(name) and numbers_rows(name, cells.numbers_or_gaps(name), alone=features == 1):
        return True
    column = cells.table.columns[name]
    return names_rows(name, len(column), len(column.unique()), is_text=not cells.has_numerals(name))


def _undeclared(cells: Cells, name: str) -> tuple[Any, str]:
    """Its values, and the key of what there is to say about them."""
    kind = kind_of_text(cells.sample(name))
    if kind is TextKind.DATES:
        return cells.levels(name, text.MISSING_MARKS), ""
    if not cells.holds_numbers(name):
        return cells.levels(name), ""
    if kind is TextKind.PADDED_CODES:
        return cells.levels(name, text.MISSING_MARKS), "padded"
    stored_as_text = cells.table.stored_as.get(name) == "text" and kind is not TextKind.WORDS
    if stored_as_text and kind is TextKind.NUMERALS:
        return cells.levels(name, text.MISSING_MARKS), "codes"
    values = cells.numbers(name, ", or name the column in --categorical or --ignore")
    return values, "dates" if are_date_numbers(name, values) else "measurements" if stored_as_text else ""


def _spelling(level: str) -> str:
    return fold(unicodedata.normalize("NFKC", level)).removesuffix(".")


def _describe_categories(levels: dict[str, list[str]], whole: bool) -> None:
    if levels:
        shown = ", ".join(f"{name} ({len(own):,})" for name, own in list(levels.items())[:30])
        where = "" if whole else " in a sample of the rows"
        say(f"Categories, with their numbers of levels{where}: {shown}{', ...' * (len(levels) > 30)}")
    for name, own in levels.items():
        spellings = Counter(map(_spelling, own))
        if twins := sorted((level for level in own if spellings[_spelling(level)] > 1), key=_spelling):
            say(
                f"Warning: {name!r} has levels that differ only in letter case, letter width or a full stop, and stay "
                f"apart: {listing(twins, 4)}. If they are one level, spell them alike."
            )
