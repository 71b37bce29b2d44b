"""Opens CSV, TSV, Parquet, spreadsheet and svmlight files."""

import argparse
import base64
import bz2
import csv
import gzip
import io
import itertools
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from bayesreg.cli.console import say
from bayesreg.cli.summaries import without_summary_rows
from bayesreg.cli.table import HEAD_ROWS, Row, Table, as_text, filled, find_header, fold, from_rows, named_table, tidy
from bayesreg.inputs.frames import Frame
from bayesreg.messages import front_end
from bayesreg.messages.labels import listing

# Parquet is compressed within, and writers may add the codec to its name, as in sales.parquet.gzip.
PARQUET_ENDING = re.compile(r"\.(parquet|parq|pqt?)(\.(gzip|gz|snappy|zstd?|brotli|br|lz4))?$", re.IGNORECASE)
_FORMATS = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".svm", ".svmlight", ".libsvm"], "svmlight"),
}
_SEPARATORS = "\t;|,"  # On a tie the earlier wins, as commas also stand within numbers and names.
_LONGEST_CELL = 2**31 - 1  # The most that the csv module accepts on every system.


def _unzipped(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise ValueError(f"{path} holds {len(names)} files ({listing(names)}); unpack it and give one")
        return archive.open(names[0])


_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _unzipped}


def format_of(options: argparse.Namespace) -> str:
    path = options.data.with_suffix("") if options.data.suffix.lower() in _UNPACKERS else options.data
    named = "parquet" if PARQUET_ENDING.search(path.name) else _FORMATS.get(path.suffix.lower(), "csv")
    return options.format or named


@contextmanager
def _opened(path: Path, *failures: type[Exception], unpack: bool = True) -> Iterator[Any]:
    if path.is_dir() or not path.exists():
        raise FileNotFoundError(f"there is no file {str(path)!r}; check the name and the folder")
    damage: tuple[type[Exception], ...] = (*failures, OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
    try:
        unpacker = _UNPACKERS.get(path.suffix.lower()) if unpack else None
        with unpacker(path) if unpacker else path.open("rb") as stream:
            yield stream
    except damage as error:
        raise ValueError(
            f"cannot read {path}: {error}; check that it is whole, and its extension or --format"
        ) from error


def read_table(options: argparse.Namespace, expected: Sequence[str]) -> Table:
    """The rows to be fitted, which do not include totals."""
    return _located(without_summary_rows(read_every_row(options, expected), options.target, options))


def read_every_row(options: argparse.Namespace, expected: Sequence[str], keep_empty: bool = False) -> Table:
    """The header is the row with one of the ``expected`` names."""
    if (kind := format_of(options)) == "parquet":
        return _located(read_parquet(options.data))
    return _located((_read_text if kind == "csv" else _read_sheet)(options, expected, keep_empty))


def _located(table: Table) -> Table:
    """From here on, messages name rows as the file does."""
    front_end.locate_rows(replace(table, columns={}).where)  # Without the cells, which are soon freed.
    return table


def _read_text(options: argparse.Namespace, expected: Sequence[str], keep_empty: bool) -> Table:
    csv.field_size_limit(_LONGEST_CELL)
    with _opened(options.data) as stream:
        try:
            text = io.TextIOWrapper(stream, options.encoding, newline="")
            head = list(itertools.islice(text, HEAD_ROWS))
            separator = options.separator or _separator(head, expected)
            return from_rows(_split(itertools.chain(head, text), separator), expected, "line", separator, keep_empty)
        except UnicodeError as error:
            raise ValueError(
                f"{options.data} is not {options.encoding.removesuffix('-sig')} text ({error}); save it as UTF-8, or "
                "give --encoding, such as cp1252 or utf-16"
            ) from error


def _split(lines: Any, separator: str) -> Iterator[Row]:
    # Spaces are trimmed from the ends of lines, as strict reading allows nothing after a closing quote.
    trimmed = (line.rstrip(" \r\n") + "\n" for line in lines)
    reader, line = csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line} has a quotation mark that is unclosed or misplaced ({error})") from error


def _separator(lines: list[str], expected: Sequence[str]) -> str:
    """The one that splits the lines most evenly. Spaces stand within cells too, so they are the last resort."""
    wanted = set(map(fold, expected))
    splits = {
        mark: list(csv.reader(map(str.rstrip, lines) if mark == " " else lines, delimiter=mark, skipinitialspace=True))
        for mark in _SEPARATORS + " "
    }

    def header_widths(mark: str) -> list[int]:
        return [len(cells) for cells in splits[mark] if wanted.intersection(map(fold, cells))]

    best = max(_SEPARATORS, key=lambda mark: _evenness(splits[mark]))
    if not header_widths(best):
        even = max(1, _evenness(splits[best]))
        return next((mark for mark in splits if header_widths(mark) and _evenness(splits[mark]) > even), best)
    return "\t" if best == "," and set(header_widths(best)) == {1} else best  # A lone column's commas are in numbers.


def _evenness(rows: list[list[str]]) -> int:
    """How many rows have the commonest number of fields, beyond one."""
    return max((count for width, count in Counter(map(len, rows)).items() if width > 1), default=0)


@contextmanager
def opened_parquet(path: Path) -> Iterator[Any]:
    import pyarrow.parquet

    with _opened(path, unpack=False) as stream:
        is_packed = stream.read(4) != b"PAR1"  # The ending .gz may name an archive, or only the codec within.
    with _opened(path, pa.ArrowException, unpack=is_packed) as stream:
        yield pyarrow.parquet.ParquetFile(stream)


def read_parquet(path: Path, groups: list[int] | None = None, wanted: Collection[str] | None = None) -> Table:
    """All of it, or some row groups and columns."""
    with opened_parquet(path) as file:
        names = None if wanted is None else [name for name in file.schema_arrow.names if tidy(name) in wanted]
        table = file.read() if groups is None else file.read_row_groups(groups, names)
    table = table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")])
    # Reading gives a category of numbers back as plain numbers; the schema that the writer stored still tells.
    stored = (file.metadata.metadata or {}).get(b"ARROW:schema")
    schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored))) if stored else table.schema
    names, columns = [tidy(name) for name in table.column_names], list(map(_plain, table.columns))
    stored_as = {name: "text" for name, column in zip(names, columns, strict=True) if column.type == pa.large_string()}
    stored_as |= {tidy(column.name): "category" for column in schema if pa.types.is_dictionary(column.type)}
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    stored_as |= {tidy(name): "index" for name in index if isinstance(name, str)}
    categories = Frame(table.select([j for j, kind in enumerate(table.schema.types) if pa.types.is_dictionary(kind)]))
    orders = {tidy(name): list(map(tidy, categories.listed_levels(name))) for name in categories.labels}
    ordered = frozenset(tidy(each.name) for each in schema if pa.types.is_dictionary(each.type) and each.type.ordered)
    found = named_table(names, columns, range(1, len(table) + 1))
    return replace(found, stored_as=stored_as, orders=orders, ordered=ordered)


def _plain(column: Any) -> Any:
    """One array, without a dictionary or an extension type, and with one type for all of Arrow's kinds of text."""
    if isinstance(column.type, pa.BaseExtensionType):
        if column.type.extension_name == "arrow.uuid":
            return pa.array([value and str(value) for value in column.to_pylist()], pa.large_string())
        column = pa.chunked_array([chunk.storage for chunk in column.chunks], column.type.storage_type)
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return column.cast(pa.large_string() if kind in (pa.string(), pa.string_view()) else kind).combine_chunks()


def _read_sheet(options: argparse.Namespace, expected: Sequence[str], keep_empty: bool) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    def values_of(name: str, count: int | None = None) -> list[list[Any]]:
        return book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False, nrows=count)

    def rows_of(values: list[list[Any]]) -> Iterator[Row]:
        return ((place, list(map(as_text, cells))) for place, cells in enumerate(values, 1))

    def has_header(name: str) -> bool:
        head = list(filled(rows_of(values_of(name, HEAD_ROWS))))
        return bool(head) and find_header(head, expected) is not None

    with _opened(options.data, CalamineError) as stream, CalamineWorkbook.from_filelike(stream) as book:
        if options.sheet is None:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        else:
            names = [name for name in book.sheet_names if fold(name) == fold(options.sheet)]
        if not names and options.sheet is None:
            raise ValueError(f"every sheet is hidden; give --sheet with one of {listing(book.sheet_names)}")
        if not names:
            raise ValueError(f"--sheet {options.sheet!r} is not in the file, which has {listing(book.sheet_names)}")
        chosen = next(filter(has_header, names), names[0]) if len(names) > 1 else names[0]
        if len(names) > 1:
            say(f"Read the sheet {chosen!r}, one of {len(names)}; --sheet chooses another.")
        values = values_of(chosen)
    table = from_rows(rows_of(values), expected, "row", keep_empty=keep_empty)
    texts = (
        name for j, name in enumerate(table.header) if all(isinstance(values[i - 1][j], str) for i in table.places)
    )
    return replace(table, stored_as=dict.fromkeys(texts, "text"))


def read_svmlight(path: Path) -> tuple[Any, Any]:
    """Index j is always column j, so that files agree whether they count from 0 or 1."""
    from sklearn.datasets import load_svmlight_file

    front_end.locate_rows(lambda row: f"row {row + 1}")
    with _opened(path, ValueError, OverflowError) as stream:
        return load_svmlight_file(stream, zero_based=True)
