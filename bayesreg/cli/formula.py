"""Which of a file's columns --formula needs, and its response."""

import argparse
import re
import warnings
from typing import Any, NamedTuple

import pandas as pd

from bayesreg.cli.table import Table
from bayesreg.inputs.computed import split_roles
from bayesreg.inputs.encoding import columns_of
from bayesreg.inputs.formulas import Formula
from bayesreg.inputs.frames import Frame, Levels
from bayesreg.inputs.terms import Reader, Variable


class FormulaColumns(NamedTuple):
    response: Variable
    features: tuple[str, ...]
    groups: set[str]  # Of random effects. They are categories, whatever they hold.


def read_formula(options: argparse.Namespace) -> None:
    """--target becomes the response's first column, and Surv() or cbind() its companion's flag."""
    if options.formula is None or vars(options).get("formula_is_read"):
        return
    if options.target is not None:
        raise ValueError("--formula names the target to the left of ~; leave --target out")
    options.formula, paired = split_roles(options.formula)
    for role, column in paired.items():
        if getattr(options, role) not in (None, column):
            raise ValueError(f"--{role} is given both as a flag and in --formula; leave one of them out")
        setattr(options, role, column)
    left, tilde, _ = options.formula.partition("~")
    if not tilde or not (name := re.search(r"`([^`]+)`|(?<![\w.])(?![\w.]+\()([^\W\d][\w.]*)", left)):
        raise ValueError(f"--formula {options.formula!r} must have the form 'y ~ a + b'")
    options.target, options.formula_is_read = name[1] or name[2], True


def read_needs(formula: str, table: Table, reserved: list[str]) -> FormulaColumns:
    """A dot stands for every column but the response's and the ``reserved``."""
    with warnings.catch_warnings(action="ignore"):  # The model parses it again, with the columns' own types.
        parsed = Formula.parse(formula, pd.DataFrame(0.0, [0], list(table.columns)), reserved)
    assert parsed.response is not None
    groups = {variable.text for term in parsed.terms if term.pooled for variable in term.categories}
    return FormulaColumns(parsed.response, columns_of(parsed.terms), groups)


def response_values(response: Variable, frame: pd.DataFrame) -> Any:
    """Of an expression, over the rows that have all its columns."""
    rows = Frame(frame[list(dict.fromkeys(response.columns))].dropna())
    values = Reader(rows, rows.is_categorical, {}).read(response, learning=True)
    return pd.Categorical.from_codes(values.codes, values.names) if isinstance(values, Levels) else values
