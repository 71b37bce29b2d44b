"""Leaves out a file's totals, subtotals and means, and says so."""

import argparse
import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesreg.cli.cells import Cells, decimal_mark, given_mark
from bayesreg.cli.console import say
from bayesreg.cli.table import Table
from bayesreg.guards.arguments import Array
from bayesreg.inputs.column_kinds import numbers_rows
from bayesreg.inputs.summary_rows import SUMMED_COLUMNS, SummaryRow, find_summary_rows
from bayesreg.inputs.text import SUMMARY_LABEL

_SHOWN = 4  # Rows that are named in the message.


def without_summary_rows(table: Table, target: str | None, options: argparse.Namespace) -> Table:
    """Columns that are not fitted count as evidence too, so that every model of a file has the same rows."""
    response = table.find(target, "--target") if target is not None and table.has(target) else None
    titles = _titles(table)
    numbers = _numbers(table, response, options)
    found = find_summary_rows(numbers.pop(response or "", None), list(numbers.values()), titles)
    if not found:
        return table
    _describe(table, found, titles)
    kept = np.delete(np.arange(len(table.places)), list(found))
    columns = {name: column.take(kept) for name, column in table.columns.items()}
    return replace(table, columns=columns, places=np.asarray(table.places)[kept].tolist())


def _titles(table: Table) -> dict[int, str]:
    """Rows with a cell such as "Total" or "Subtotal". A word that fills many rows, as "average" may, is an answer."""
    found: dict[int, str] = {}
    for column in (each for each in table.columns.values() if each.type == pa.large_string()):
        marks = pc.match_substring_regex(column, f"^(?:{SUMMARY_LABEL})$", ignore_case=True).fill_null(False)
        rows = np.flatnonzero(marks.to_numpy(zero_copy_only=False)).tolist()
        labels = column.filter(marks).to_pylist()
        alone = {label for label, count in Counter(labels).items() if count == 1 or label.casefold().startswith("sub")}
        found |= {row: label for row, label in zip(rows, labels, strict=True) if label in alone}
    return found


def _numbers(table: Table, response: str | None, options: argparse.Namespace) -> dict[str, Array]:
    """The response and the first few other quantities, with NaN for whatever is not a number."""
    cells = Cells(table, ".", options.na_values)
    usable = filter(cells.has_numerals, sorted(table.columns, key=lambda name: name != response))
    names = list(itertools.islice(usable, SUMMED_COLUMNS + 1))
    try:
        cells = Cells(table, given_mark(options) or decimal_mark(table, names), options.na_values)
    except ValueError:  # If the file does not settle whether 1,234 has decimals, the sums agree when it has none.
        cells = Cells(table, "," if table.separator == ";" else ".", options.na_values)
    numbers = {name: cells.numbers_or_gaps(name) for name in names}
    return {name: values for name, values in numbers.items() if name == response or not numbers_rows(name, values)}


def _describe(table: Table, found: dict[int, SummaryRow], titles: dict[int, str]) -> None:
    for row, summary in itertools.islice(found.items(), _SHOWN):
        title = f" ({titles[row]!r})" if row in titles else ""
        say(f"Left out {table.where(row)}{title}, which holds {summary.holds}.")
    if len(found) > _SHOWN:
        say(f"Left out {len(found) - _SHOWN:,} more such {table.unit}s, the last being {table.where(max(found))}.")
