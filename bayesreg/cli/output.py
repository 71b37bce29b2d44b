"""What commands write: spreadsheet-safe CSV, and folders whose earlier results survive a failure."""

import csv
import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

from bayesreg.cli.console import progress
from bayesreg.guards.files import replacing
from bayesreg.messages.labels import printable

Writer = Callable[[Path], Any]
_SIGNED_NUMBER = re.compile(r"[-+][.,]?\d[\d.,'’ \xa0\u202f]*([eE][-+]?\d+)?%?")


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula. An apostrophe keeps it text; -5.25 needs none."""
    if isinstance(value, str) and not _SIGNED_NUMBER.fullmatch(value):
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) or value[:1] in ("\t", "\r") else value
    return "" if value != value else value


def write_csv(stream: TextIO, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    if header:
        writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)


def csv_file(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> Writer:
    def write(path: Path) -> None:
        with path.open("w", encoding="utf-8", newline="") as stream:
            write_csv(stream, header, rows)

    return write


def figure_file(draw: Callable[[], Any]) -> Writer:
    """``draw`` returns the Axes of a new figure."""

    def write(path: Path) -> None:
        from bayesreg.plots.images import draw_off_screen, png

        draw_off_screen()
        path.write_bytes(png(draw()))

    return write


def check_destinations(paths: Iterable[Path], *inputs: Path) -> None:
    """Before the work, so that a typing error costs no wait."""
    for path in paths:
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise ValueError(f"--out cannot be written, as {folder} is a file or is read-only; give another place")
        if path.exists() and not path.is_file():
            raise ValueError(f"--out cannot be written, as {path} is a folder or a device; give another place")
        if any(path.exists() and source.exists() and path.samefile(source) for source in inputs):
            raise ValueError(f"--out would overwrite {path}, which is being read; give another place")


def write_all(writers: dict[Path, Writer]) -> None:
    """No file is replaced until all are written."""
    with ExitStack() as stack:
        for path, write in writers.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            write(stack.enter_context(replacing(path)))
    progress(printable(f"Wrote {', '.join(map(str, writers))}"))
