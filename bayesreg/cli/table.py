"""A file's columns by name, before anything is decided about their types."""

import datetime
import itertools
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesreg.cli.console import say
from bayesreg.messages.labels import level_name, listing

Row = tuple[int, list[str]]  # Its line in the file, and its cells.
HEAD_ROWS = 100  # The header must be among this many.
_CHUNK_CELLS = 2**18


def tidy(text: str) -> str:
    """Text that looks the same becomes the same: accents composed, and any run of spaces one space."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def as_text(value: Any) -> str:
    """A typed cell as a text file would have it: 7.0 is 7, and a date has no midnight."""
    if value is None or value != value:
        return ""
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime.datetime) else level_name(value)


def fold(name: str) -> str:
    return tidy(name).casefold()


@dataclass(frozen=True)
class Table:
    """``columns`` are Arrow arrays. Row i is at ``unit`` number ``places[i]`` of the file.

    ``header`` has every column's name, even if empty, and ``empty_rows`` the places of rows without values. Where
    the file has types, ``stored_as`` says which columns it holds as "text", as a "category" or as its "index",
    and ``orders`` has the levels of those categories that declare an order.
    A table that is not ``whole`` is a sample of a folder's rows.
    """

    columns: dict[str, Any]
    places: Sequence[int]
    unit: str = "row"
    separator: str = ""
    header: Sequence[str] = ()
    empty_rows: Sequence[int] = ()
    stored_as: dict[str, str] = field(default_factory=dict)
    orders: dict[str, list[str]] = field(default_factory=dict)
    whole: bool = True
    ordered: frozenset[str] = frozenset()  # The categories whose levels rise.

    @cached_property
    def _folded(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name in self.columns:
            names[fold(name)].append(name)
        return names

    def has(self, name: str) -> bool:
        return fold(name) in self._folded

    def find(self, name: str, asker: str) -> str:
        """The file's spelling of ``name``, which may differ in letter case and spaces."""
        matches = [name] if name in self.columns else self._folded.get(fold(name), [])
        if len(matches) > 1:
            raise ValueError(f"{asker} {name!r} could mean {listing(matches)}; match the letter case of one")
        if not matches:
            raise ValueError(f"{asker} {name!r} is not in the file, which has {listing(list(self.columns), 12)}")
        return matches[0]

    def find_all(self, words: Sequence[str], asker: str) -> list[str]:
        """A word is one name, or several with commas between."""
        names = [name for word in words for name in ([word] if self.has(word) else word.split(","))]
        return [self.find(name, asker) for name in names if name.strip()]

    def where(self, row: Any) -> str:
        return f"{self.unit} {self.places[int(row)]}"


def _is_filled(row: Row) -> bool:
    return any(map(str.strip, row[1]))


def filled(rows: Iterable[Row]) -> Iterator[Row]:
    return filter(_is_filled, rows)


def find_header(head: Sequence[Row], expected: Sequence[str]) -> int | None:
    """The first row that is over half full, which a title is not, and has one of the ``expected`` names."""
    counts = [sum(map(bool, map(str.strip, cells))) for _, cells in head]
    usual, wanted = Counter(reversed(counts)).most_common(1)[0][0], set(map(fold, expected))
    for index, (_, cells) in enumerate(head):
        if counts[index] > usual / 2 and (not wanted or wanted.intersection(map(fold, cells))):
            return index
    return None


def from_rows(
    rows: Iterable[Row], expected: Sequence[str], unit: str, separator: str = "", keep_empty: bool = False
) -> Table:
    rows, ahead = itertools.tee(rows)
    if not (head := list(itertools.islice(filled(ahead), HEAD_ROWS))):
        raise ValueError("the file is empty; it needs a header and rows of data")
    del ahead  # Or it would keep every row in memory.
    if (start := find_header(head, expected)) is None:
        place, cells = head[find_header(head, ()) or 0]
        unsplit = "; if that is several names, give --separator" * bool(separator and len(cells) == 1)
        raise ValueError(
            f"the file has no column {listing(expected)}: the header, in {unit} {place}, has "
            f"{listing([tidy(cell)[:80] for cell in cells], 12)}{unsplit}"
        )
    place, names = head[start][0], [tidy(cell) for cell in head[start][1]]
    if start:
        say(f"Took {unit} {place} as the header, and skipped what stands above it.")
    if separator in (" ", "\t") and _have_row_names(head[start + 1 :], len(names)):
        names.insert(0, "")
    empty: list[int] = []
    body = _data_rows(itertools.dropwhile(lambda row: row[0] <= place, rows), len(names), empty, keep_empty)
    places, cells = _gather(body, names, unit)
    columns = [cells.take(np.arange(j, len(cells), len(names))) for j in range(len(names))]
    return replace(named_table(names, columns, places, unit, separator), empty_rows=empty)


def _have_row_names(rows: Sequence[Row], width: int) -> bool:
    """R's write.table starts each row with its name, and gives that column no place in the header."""
    longer = all(len(cells) == width + 1 and cells[-1] for _, cells in rows)
    return longer and len({cells[0] for _, cells in rows}) == len(rows) > 1


def _data_rows(rows: Iterable[Row], width: int, empty: list[int], keep_empty: bool) -> Iterator[Row]:
    """Adds to ``empty`` the places of rows with fields but no values. A blank line is one only in a lone column."""
    waiting: list[Row] = []  # Empty rows count once it is known that the data go on below them.
    for row in rows:
        if not _is_filled(row):
            waiting += [row] if len(row[1]) >= width or width == 1 else []
            continue
        if waiting:
            empty += [place for place, _ in waiting]
            yield from ((place, [""] * width) for place, _ in waiting if keep_empty)
            waiting = []
        yield row
    for place, cells in waiting:
        if keep_empty and cells:
            empty.append(place)
            yield place, [""] * width


def _gather(rows: Iterator[Row], names: list[str], unit: str) -> tuple[Sequence[int], Any]:
    """All cells, row after row. Arrow holds them in a tenth of the memory that Python's strings take."""
    places, chunks, width = array("q"), [pa.array([], pa.large_string())], len(names)
    named = max(j for j, name in enumerate(names) if name) + 1
    while batch := list(itertools.islice(rows, 1 + _CHUNK_CELLS // width)):
        flat = []
        for place, cells in batch:
            if len(cells) != width:
                if len(cells) < named or any(map(str.strip, cells[width:])):
                    raise ValueError(
                        f"{unit} {place} has {len(cells)} field{'s' * (len(cells) > 1)} but the header has {width}; "
                        "give every row a field for each name, quote values that hold the separator, and remove "
                        "any footer"
                    )
                cells = (cells + [""] * width)[:width]
            places.append(place)
            flat += cells
        chunks.append(pc.utf8_trim_whitespace(pa.array(flat, pa.large_string())))
    return places, pa.concat_arrays(chunks)


def named_table(
    names: list[str], columns: list[Any], places: Sequence[int], unit: str = "row", separator: str = ""
) -> Table:
    if not places:
        raise ValueError("the file has a header but no rows of data")
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(f"the file has more than one column named {listing(repeated)}; give each its own name")
    for j, (name, column) in enumerate(zip(names, columns, strict=True)):
        if not name and any(column.unique().to_pylist()):
            say(f"Left out column {j + 1}, which has no name. If it is more than row labels, give it one.")
    named = {name: column for name, column in zip(names, columns, strict=True) if name}
    return Table(named, places, unit, separator, names)
