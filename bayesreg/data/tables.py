"""From a user's X to a matrix and its encoding: named columns are taken out, and missing values dealt with."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.arguments import Array
from bayesreg.data.encoding import Encoding, columns_of
from bayesreg.data.formulas import Formula
from bayesreg.data.frames import Frame, column_gaps, describe_gaps, is_frame, listing
from bayesreg.data.matrices import Matrix, read_matrix
from bayesreg.data.terms import Block, Reader, Term, Variable, as_number, assemble, learn_term

Roles = dict[str, Any]  # y, weights and offset: each None, values, or the name of a column.


def require_frame_for(X: Any, roles: Roles, missing: str) -> None:
    if isinstance(X, Formula) or is_frame(X):
        return
    asked = [f"{role}={value!r}" for role, value in roles.items() if isinstance(value, str)]
    if asked := asked + [f"missing={missing!r}"] * (missing != "raise"):
        raise TypeError(f"{asked[0]} needs X to be a pandas or Polars data frame, got {type(X).__name__}")


def read_table(X: Any, roles: Roles, missing: str) -> tuple[Encoding, Matrix, Roles]:
    """The roles come back as values, for the rows that are kept."""
    if not isinstance(X, Formula) and not is_frame(X):
        matrix = read_matrix(X)
        return Encoding(matrix.shape[1], None), matrix, roles
    formula = X if isinstance(X, Formula) else None
    frame = formula.frame if formula else Frame.of(X)
    named = {role: value for role, value in roles.items() if isinstance(value, str)}
    features = columns_of(formula.terms) if formula else tuple(n for n in frame.labels if n not in named.values())
    others = [*named.values(), *(formula.response.columns if formula else [])]
    _require_columns(frame, features, others)
    plain = None if formula or missing != "raise" else frame.plain_numbers(features)
    plain = plain if plain is not None and np.isfinite(plain).all() else None
    complete = others if plain is not None or missing == "indicate" else [*others, *features]
    frame, roles = _without_gaps(frame, complete, roles, missing)
    if plain is not None:
        encoding, matrix = Encoding(len(features), features), np.array(plain, order="C")
    else:
        terms = formula.terms if formula else tuple(Term((Variable(name),)) for name in features)
        encoding, matrix = _learn(frame, terms, missing == "indicate")
    values = {role: _response(frame, Variable(n)) if role == "y" else frame.numbers(n) for role, n in named.items()}
    values |= {"y": _response(frame, formula.response)} if formula else {}
    return replace(encoding, offset=named.get("offset")), matrix, roles | values


def _require_columns(frame: Frame, features: tuple[str, ...], others: list[str]) -> None:
    if absent := [name for name in dict.fromkeys([*others, *features]) if name not in frame.labels]:
        raise ValueError(f"the data have no column {listing(absent)}; they have {listing(list(frame.labels), 10)}")
    if not features or not frame.rows:
        raise ValueError(f"X has shape {(frame.rows, len(features))}; it needs at least one row and one column")


def _response(frame: Frame, variable: Variable) -> Array:
    if variable.source == "expression":
        return Reader(frame, frame.is_categorical, {}).read(variable, learning=True)
    return np.asarray(frame.column(variable.text))


def _without_gaps(frame: Frame, columns: list[str], roles: Roles, missing: str) -> tuple[Frame, Roles]:
    gaps = column_gaps(frame, columns)
    arrays = {role: np.asarray(value) for role, value in roles.items() if missing == "drop" and np.ndim(value)}
    for role, values in arrays.items():
        import pandas as pd

        if len(values) != frame.rows or values.size != frame.rows:
            raise ValueError(f"{role} has shape {values.shape} but X has {frame.rows} rows; give one value per row")
        gaps[role] = pd.isna(values).ravel()
    if not (found := describe_gaps(gaps)):
        return frame, roles
    if missing != "drop":
        other = "" if missing == "indicate" else ", or, for gaps in features, missing='indicate' to model them"
        raise ValueError(f"{found}; fill them, or give missing='drop' to drop those rows{other}")
    kept = ~np.logical_or.reduce(list(gaps.values()))
    if not kept.any():
        raise ValueError(f"missing='drop' leaves no rows: {found}; use missing='indicate', or leave columns out")
    warn(f"Dropped {frame.rows - kept.sum()} of {frame.rows} rows: {found}.", ModelWarning)
    return frame.take(kept), roles | {role: values[kept] for role, values in arrays.items()}


def _learn(frame: Frame, terms: tuple[Term, ...], indicate: bool) -> tuple[Encoding, Matrix]:
    categorical = tuple(name for name in columns_of(terms) if frame.is_categorical(name))
    declared = {v.text for term in terms for v in term.variables if v.categorical}
    fills = None
    if indicate:
        read = (name for term in terms for v in term.variables if not v.categorical for name in v.columns)
        fills = {name: _mean(frame, name) for name in dict.fromkeys(read) if name not in categorical}
        terms += tuple(Term((Variable(name, "gaps"),)) for name in fills)
    reader = Reader(frame, set(categorical).__contains__, fills or {})
    learned = [learn_term(term, reader) for term in terms]
    for term, block in learned:
        if term.name in categorical and term.name not in declared and frame.kind(term.name) == "text":
            _warn_of_stray_words(term, block, frame.gaps(term.name))
    encoding = Encoding.of_terms([term for term, _ in learned], categorical, fills)
    matrix = read_matrix(assemble([block for _, block in learned], frame.rows), encoding.labels, copy=False)
    if not indicate and not categorical and not declared and not encoding.derived:
        return Encoding(encoding.count, encoding.labels), matrix
    return encoding, matrix


def _mean(frame: Frame, name: str) -> float:
    values = frame.numbers(name)
    if np.isnan(values).all():
        raise ValueError(f"column {name!r} has only missing values, so it has no mean to fill them; leave it out")
    return float(values[np.isfinite(values)].mean())


def _warn_of_stray_words(term: Term, block: Block, gaps: Array) -> None:
    numeric = np.array([as_number(level) is not None for (level,) in term.cells])
    codes = block.codes[~gaps]
    words = [term.cells[code][0] for code in np.unique(codes[~numeric[codes]])]
    if words and numeric.mean() > 0.5 and numeric[codes].mean() > 0.5:
        warn(
            f"Column {term.name!r} holds mostly numbers but also {listing(words, 3)}, so it became a category with "
            f"{numeric.size} levels. Convert it to numbers, or give it a categorical type if that is meant.",
            ModelWarning,
        )
