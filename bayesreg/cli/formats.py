"""Opens CSV, TSV, Parquet, spreadsheet and svmlight files."""

import argparse
import bz2
import csv
import gzip
import io
import itertools
import lzma
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bayesreg.cli.console import say
from bayesreg.cli.table import HEAD_ROWS, Row, Table, filled, find_header, fold, from_rows, named_table, tidy
from bayesreg.data.frames import level_name, listing

_FORMATS = {
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".svm", ".svmlight", ".libsvm"], "svmlight"),
}
_SEPARATORS = "\t;|,"  # On a tie the earlier wins, as commas also stand within numbers and names.


def _unzipped(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise ValueError(f"{path} holds {len(names)} files ({listing(names)}); unpack it and give one")
        return archive.open(names[0])


_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _unzipped}


def format_of(options: argparse.Namespace) -> str:
    path = options.data.with_suffix("") if options.data.suffix.lower() in _UNPACKERS else options.data
    return options.format or _FORMATS.get(path.suffix.lower(), "csv")


@contextmanager
def _opened(path: Path, *failures: type[Exception]) -> Iterator[Any]:
    if path.is_dir() or not path.exists():
        raise FileNotFoundError(f"there is no file {str(path)!r}; check the name and the folder")
    damage: tuple[type[Exception], ...] = (*failures, OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
    try:
        with _UNPACKERS.get(path.suffix.lower(), lambda plain: plain.open("rb"))(path) as stream:
            yield stream
    except damage as error:
        raise ValueError(
            f"cannot read {path}: {error}; check that it is whole, and its extension or --format"
        ) from error


def read_table(options: argparse.Namespace, expected: Sequence[str]) -> Table:
    """The header is the row with one of the ``expected`` names."""
    return {"csv": _read_text, "parquet": _read_parquet, "excel": _read_sheet}[format_of(options)](options, expected)


def _read_text(options: argparse.Namespace, expected: Sequence[str]) -> Table:
    with _opened(options.data) as stream:
        try:
            text = io.TextIOWrapper(stream, options.encoding, newline="")
            head = list(itertools.islice(text, HEAD_ROWS))
            separator = options.separator or max(_SEPARATORS, key=lambda candidate: _evenness(head, candidate))
            return from_rows(_split(itertools.chain(head, text), separator), expected, "line", separator)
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


def _evenness(lines: list[str], separator: str) -> int:
    """How many of these lines it splits into the commonest number of fields, beyond one."""
    try:
        widths = Counter(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
    except csv.Error:
        return 0
    return max((count for width, count in widths.items() if width > 1), default=0)


def _read_parquet(options: argparse.Namespace, expected: Sequence[str]) -> Table:
    import pyarrow.parquet

    with _opened(options.data, pyarrow.ArrowException) as stream:
        table = pyarrow.parquet.ParquetFile(stream).read()
    table = table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")])
    columns = [column.combine_chunks() for column in table.columns]
    return named_table([tidy(name) for name in table.column_names], columns, range(1, len(table) + 1))


def _read_sheet(options: argparse.Namespace, expected: Sequence[str]) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    def rows_of(name: str, count: int | None = None) -> Iterator[Row]:
        values = book.get_sheet_by_name(name).to_python(skip_empty_area=False, nrows=count)
        return filled((place, list(map(level_name, cells))) for place, cells in enumerate(values, 1))

    def has_header(name: str) -> bool:
        head = list(rows_of(name, HEAD_ROWS))
        return bool(head) and find_header(head, expected) is not None

    with _opened(options.data, CalamineError) as stream, CalamineWorkbook.from_filelike(stream) as book:
        names = [name for name in book.sheet_names if options.sheet is None or fold(name) == fold(options.sheet)]
        if not names:
            raise ValueError(f"--sheet {options.sheet!r} is not in the file, which has {listing(book.sheet_names)}")
        chosen = next(filter(has_header, names), names[0]) if len(names) > 1 else names[0]
        if len(names) > 1:
            say(f"Read the sheet {chosen!r}, one of {len(names)}; --sheet chooses another.")
        return from_rows(rows_of(chosen), expected, "row")


def read_svmlight(path: Path) -> tuple[Any, Any]:
    """Index j is always column j, so that files agree whether they count from 0 or 1."""
    from sklearn.datasets import load_svmlight_file

    with _opened(path, ValueError, OverflowError) as stream:
        return load_svmlight_file(stream, zero_based=True)
