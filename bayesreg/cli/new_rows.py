"""A file of rows to predict, read as the fit's own columns were."""

import argparse
import re
from typing import Any

import pandas as pd
import pyarrow as pa

from bayesreg.cli.cells import Cells, describe_gaps, log_exposure, read_cells
from bayesreg.cli.console import say
from bayesreg.cli.formats import format_of, read_every_row, read_svmlight, read_table
from bayesreg.cli.table import Table, as_text, fold
from bayesreg.inputs.computed import columns_behind
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.text import MISSING_MARKS, are_dates
from bayesreg.messages.labels import level_name, listing
from bayesreg.records.training import Training


def read_new_rows(
    options: argparse.Namespace, training: Training, table: Table | None = None
) -> tuple[Any, Any, dict[str, list[Any]]]:
    """X, the offset or None, and the columns to copy to the output. The ``table`` may be read already."""
    encoding = training.encoding
    if format_of(options) == "svmlight":
        return _sparse_rows(options, encoding), None, {}
    predicts_empty = encoding.fills is not None and not training.has_offset
    table = table or read_every_row(options, encoding.columns, predicts_empty)
    _say_empty_rows(table, predicts_empty)
    names = _match(table, encoding)
    offset, is_exposure = _offset_column(table, options.offset, training)
    known = _known_levels(encoding)
    numeric = [own for name, own in names.items() if name not in known]
    weights = _weights_column(table, training)
    inputs = {
        name: table.find(name, "the model's column")
        for name in _role_inputs(table, training, options)
        if name not in names
    }
    cells = read_cells(table, numeric + [name for name in (offset, weights, *inputs.values()) if name], options)
    columns = {
        name: _levels(cells, own, known[name]) if name in known else cells.numbers(own) for name, own in names.items()
    }
    if encoding.fills is None and (gaps := describe_gaps(table, columns)):
        raise ValueError(f"{gaps}; fill them, or fit with --missing indicate")
    columns |= {
        name: cells.numbers(own) if cells.holds_numbers(own) else cells.levels(own) for name, own in inputs.items()
    }
    if weights:
        columns[training.weight_columns["weights"]] = cells.numbers(weights)
    offsets = cells.numbers(offset) if offset else None
    if gaps := offset and describe_gaps(table, {offset: offsets}):
        raise ValueError(f"{gaps}; every row needs one")
    if offsets is not None and is_exposure:
        offsets = log_exposure(table, offset, offsets)
    kept = {name: _copied(table.columns[name]) for name in table.find_all(options.keep, "--keep")}
    return pd.DataFrame(columns), offsets, kept


def read_further_rows(options: argparse.Namespace, training: Training) -> tuple[Any, Any]:
    """X and y for an update. A frame holds the response and the other named columns, under the fit's names."""
    encoding, options = training.encoding, argparse.Namespace(**vars(options), keep=[], offset=None)
    if format_of(options) == "svmlight":
        y = read_svmlight(options.data)[1]
        return _sparse_rows(options, encoding), y
    if (response := training.role_columns.get("y", encoding.response)) is None:
        raise ValueError("the model's response had no name, so it cannot be found in a file; use update() in Python")
    options.target = next(iter(columns_behind(response, [response] * ("(" not in response))))
    table, known = read_table(options, encoding.columns or encoding.names), _known_levels(encoding)
    names, (offset, is_exposure) = _match(table, encoding), _offset_column(table, None, training)
    named = [response, *(training.weight_columns | training.role_columns).values()]
    named += [encoding.offset] if encoding.offset and not offset else []
    names |= {
        own: table.find(own, "the model's column") for name in named for own in columns_behind(name, table.columns)
    }
    labels = {level_name(label): label for label in training.classes or ()}
    if any(isinstance(label, str) for label in labels.values()):
        known[response] = set(labels)
    strata = columns_behind(training.role_columns["strata"], table.columns) if "strata" in training.role_columns else []
    numeric = [own for name, own in names.items() if name not in known and name not in strata]
    cells = read_cells(table, numeric + [offset] * bool(offset), options)
    columns = {
        name: cells.numbers(own) if own in numeric else _levels(cells, own, known.get(name, set()))
        for name, own in names.items()
    }
    if offset:
        values = cells.numbers(offset)
        columns[str(encoding.offset)] = log_exposure(table, offset, values) if is_exposure else values
    needed = {name: each for name, each in columns.items() if encoding.fills is None or name not in encoding.columns}
    if not options.missing and (gaps := describe_gaps(table, needed)):
        raise ValueError(f"{gaps}; fill them, or give --missing drop")
    frame = pd.DataFrame(columns)
    return (frame, response) if encoding.labels else (frame[list(encoding.names)].to_numpy(), frame[response])


def _say_empty_rows(table: Table, predicted: bool) -> None:
    if not (count := len(table.empty_rows)):
        return
    rows = f"{table.unit} {table.empty_rows[0]}" + (f" and {count - 1:,} more" if count > 1 else "")
    if predicted:
        say(f"Empty rows ({rows}) are predicted with every value missing.")
    else:
        say(
            f"Warning: empty rows ({rows}) get no prediction, so later rows move up in the output. "
            "--keep copies an identifier beside each prediction."
        )


def _copied(column: Any) -> list[Any]:
    """As the file shows them: in Python, a single-precision 0.1 would become 0.10000000149."""
    if pa.types.is_floating(column.type):
        return list(column.to_numpy(zero_copy_only=False))
    return list(map(as_text, column.to_pylist()))


def _sparse_rows(options: argparse.Namespace, encoding: Encoding) -> Any:
    if encoding.labels is not None:
        raise ValueError(f"the model needs the columns {listing(encoding.columns)}, and an svmlight file has no names")
    if options.keep or options.offset:
        raise ValueError("--keep and --offset name columns, and an svmlight file has no names; leave them out")
    X = read_svmlight(options.data)[0]
    if X.shape[1] > encoding.count:
        say(f"Ignored the indices above {encoding.count - 1:,}, which the model does not have.")
    X.resize(X.shape[0], encoding.count)
    return X


def _match(table: Table, encoding: Encoding) -> dict[str, str]:
    """The file's name for each column that the model reads."""
    names = encoding.columns or encoding.names
    if absent := [name for name in names if not table.has(name)]:
        unnamed = " (the model was fitted without names, so its columns go by these)" * (encoding.labels is None)
        raise ValueError(
            f"the file lacks the column {listing(absent)}{unnamed}; it has {listing(list(table.columns), 12)}"
        )
    matches = {name: table.find(name, "the model's column") for name in names}
    if len(set(matches.values())) < len(matches):
        raise ValueError("the model has columns that differ only in letter case or spaces; the file needs each of them")
    return matches


def _offset_column(table: Table, given: str | None, training: Training) -> tuple[str, bool]:
    """Its name, or "", and whether it is an exposure, whose logarithm is the offset."""
    name = given or training.encoding.offset
    if name is None:
        if training.has_offset:
            raise ValueError("the model was fitted with an offset; name its column with --offset")
        return "", False
    if given is None and columns_behind(name, table.columns) != [name]:  # The fit works it out.
        return "", False
    exposure = None if given or table.has(name) else re.fullmatch(r"log\((.+)\)", name)
    return table.find(exposure[1] if exposure else name, "the exposure" if exposure else "the offset"), bool(exposure)


def _role_inputs(table: Table, training: Training, options: argparse.Namespace) -> list[str]:
    """The columns behind an offset that a formula works out and, for survival curves or times, behind the strata."""
    offset, strata = training.encoding.offset, training.role_columns.get("strata")
    found = (
        []
        if offset is None or options.offset
        else [name for name in columns_behind(offset, table.columns) if name != offset]
    )
    needs_strata = strata is not None and (options.times or options.interval == "observation")
    return found + (columns_behind(str(strata), table.columns) if needs_strata else [])


def _weights_column(table: Table, training: Training) -> str:
    """The file's name for the precisions of new observations, or "" if it has none."""
    name = training.weight_columns.get("weights")
    if name is None or name in training.encoding.columns or not training.family.weights_are_precisions:
        return ""
    return table.find(name, "the weights") if table.has(name) else ""


def _known_levels(encoding: Encoding) -> dict[str, set[str]]:
    known: dict[str, set[str]] = {name: set() for name in encoding.categorical}
    for term in encoding.terms:
        for place, variable in enumerate(variable for variable in term.variables if variable.categorical):
            if variable.source == "column" and variable.text in known:
                known[variable.text].update(cell[place] for cell in term.cells)
    return known


def _loosely(level: str) -> str:
    """Spreadsheets change the case of true and false, and drop leading zeros and a date's midnight."""
    return re.sub(r"^0+(?=\d+$)", "", fold(level)).removesuffix(" 00:00:00")


def _check_date_spelling(name: str, levels: list[str], known: list[str]) -> None:
    """Dates are matched as text, since 01/02/2024 could be either of two."""

    def forms(dates: list[str]) -> set[str]:
        return {re.sub(r"[^\W\d]+", "a", re.sub(r"\d\d?", "0", date)) for date in dates}

    if levels and are_dates(known) and forms(levels).isdisjoint(forms(known)):
        say(
            f"Warning: {name!r} has {levels[0][:40]!r} where the fit had dates such as {known[0]!r}, so none matches. "
            "Write them in the same way."
        )


def _levels(cells: Cells, name: str, known: set[str]) -> pd.Series:
    """A level takes the fit's spelling if just one matches loosely."""
    spellings: dict[str, list[str]] = {}
    for level in known:
        spellings.setdefault(_loosely(level), []).append(level)
    values = cells.levels(name, MISSING_MARKS.difference(spellings))
    renamed = {
        own: (like[0] if len(like := spellings.get(_loosely(own), [])) == 1 else own) for own in values.categories
    }
    _check_date_spelling(name, list(renamed.values()), sorted(known))
    return pd.Series(values).map(renamed).astype("category")
