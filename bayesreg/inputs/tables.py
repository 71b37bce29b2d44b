"""From a user's X to a matrix and its encoding: named columns are taken out, and missing values dealt with."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.guards.arguments import Array, numbering_rows
from bayesreg.inputs.arrays import Matrix, as_named_columns, read_matrix
from bayesreg.inputs.computed import columns_behind, values_of
from bayesreg.inputs.encoding import Encoding, columns_of
from bayesreg.inputs.formulas import Formula, further_terms
from bayesreg.inputs.frames import (
    KINDS,
    Frame,
    Levels,
    column_frame,
    column_gaps,
    describe_gaps,
    is_frame,
    refuse_lazy_frame,
)
from bayesreg.inputs.roles import Roles, as_arrays, gaps_in, read_frequency, read_weights, repeats_of
from bayesreg.inputs.rows import is_in_parts
from bayesreg.inputs.sources import HeldColumns
from bayesreg.inputs.suspects import warn_of_suspects
from bayesreg.inputs.terms import (
    Reader,
    Term,
    TermMatrix,
    Variable,
    assemble,
    common_order,
    learn_term,
    read_term,
    require_room,
)
from bayesreg.messages.front_end import option
from bayesreg.messages.labels import listing
from bayesreg.responses import ROLES

_FEWEST_TO_JUDGE = 10  # Fewer rows may be in the same order by chance.
_MOST_REPEATED = 2 * 10**6  # Of more repeated rows than this, so many evenly spaced ones set a term's constants.


class EncodedTable(NamedTuple):
    """The rows that are kept: ``places`` has their positions in X, or is None if that is all of them."""

    encoding: Encoding
    matrix: Matrix
    roles: Roles  # As values.
    places: Array | None
    order: list[str] | None  # The response's levels, if it is an ordered category.
    held: HeldColumns | None = None


class Needs(NamedTuple):
    """What a model reads of a frame. ``named_roles`` are those that were given as the names of columns."""

    terms: tuple[Term, ...]
    features: tuple[str, ...]
    response: Variable | None
    named_roles: dict[str, str]
    role_columns: dict[str, list[str]]  # Those that each reads.

    @classmethod
    def of(
        cls,
        frame: Frame,
        formula: Formula | None,
        roles: Roles,
        taken: Collection[str] = (),
        predictors: Sequence[Any] = (),
    ) -> "Needs":
        """Without a formula, the features are all the columns that have no role and are not ``taken``.

        ``predictors`` are the family's further ones.
        """
        named = {role: value for role, value in roles.items() if isinstance(value, str)}
        read = {role: columns_behind(name, frame.labels) for role, name in named.items()}
        if formula:
            needs = cls(formula.terms, columns_of(formula.terms), formula.response, named, read)
        else:
            unused = set(taken).union(*read.values())
            features = tuple(name for name in frame.labels if name not in unused)
            response = Variable(named["y"]) if "y" in named else None
            needs = cls(tuple(Term((Variable(name),)) for name in features), features, response, named, read)
        if needs.response is not None and needs.response.columns == read.get("offset"):
            raise ValueError(
                f"offset={named['offset']!r} is the response, which would predict itself; name another column"
            )
        require_columns(frame, [*needs.others, *needs.features])
        if not (has_features := bool(needs.features or formula)) or not frame.rows:
            raise ValueError(
                f"X has {frame.rows} rows and {'some' if has_features else 'no'} features; it needs at least one row "
                "and one column besides the response"
            )
        outcomes = [name for role in named if role in ROLES and ROLES[role].is_outcome for name in read[role]] + [
            *taken
        ]
        responses = needs.response.columns if needs.response else []
        further = [
            term
            for each in predictors
            if all(term.predictor != each.name for term in needs.terms)  # An update brings its own.
            for term in further_terms(frame, each.name, each.formula, [*needs.others, *taken])
        ]
        leaked = [name for name in outcomes if name in needs.features]
        if leaked := leaked + [name for name in columns_of(further) if name in outcomes or [name] == responses]:
            raise ValueError(
                f"{leaked[0]!r} is part of the response, so it would predict itself; remove it from the formula"
            )
        features = tuple(dict.fromkeys([*needs.features, *columns_of(further)]))
        return needs._replace(terms=(*needs.terms, *further), features=features)

    @property
    def others(self) -> list[str]:
        of_roles = (name for names in self.role_columns.values() for name in names)
        return list(dict.fromkeys([*of_roles, *(self.response.columns if self.response else [])]))

    @property
    def declared(self) -> set[str]:
        """As categories, by a formula."""
        return {variable.text for term in self.terms for variable in term.variables if variable.categorical}

    @property
    def response_column(self) -> str | None:
        return None if self.response is None else next(iter(self.response.columns), None)

    def values(self, frame: Frame, training: bool = False) -> Roles:
        """Of the response, if it is in the frame, and of the named roles."""
        named = ((role, name) for role, name in self.named_roles.items() if role != "y")
        values = {role: values_of(frame, name, not _is_field(role), training) for role, name in named}
        return values if self.response is None else values | {"y": _response(frame, self.response)}

    def named(self, encoding: Encoding, title: str | None = None) -> Encoding:
        response = self.response.text if self.response else title
        return replace(encoding, offset=self.named_roles.get("offset"), response=response)


def _is_field(role: str) -> bool:
    """Whether it becomes a field of y. Its response then says itself what it makes of text."""
    return role in ROLES and not ROLES[role].is_size


def require_frame_for(X: Any, roles: Roles, missing: str) -> None:
    if isinstance(X, Formula) or is_frame(X) or is_in_parts(X):
        return
    refuse_lazy_frame("X", X)
    asked = [f"{role}={value!r}" for role, value in roles.items() if isinstance(value, str)]
    if asked := asked + [f"missing={missing!r}"] * (missing != "raise"):
        raise TypeError(f"{asked[0]} needs X to be {KINDS}, got {type(X).__name__}")


def read_table(X: Any, roles: Roles, missing: str, predictors: Sequence[Any] = ()) -> EncodedTable:
    given, title = column_frame(roles["y"], "y"), _title(roles["y"])
    titles = {role: _title(values) for role, values in roles.items() if role not in ("weights", "frequency", "offset")}
    order = None if given is None else given.declared_order("y")
    if not isinstance(X, Formula) and not is_frame(X):
        if predictors:
            return read_table(as_named_columns(X), as_arrays(X, roles), missing, predictors)
        matrix = read_matrix(X)
        return EncodedTable(Encoding(matrix.shape[1], None, response=title), matrix, as_arrays(X, roles), None, order)
    formula = X if isinstance(X, Formula) else None
    frame = formula.frame if formula else Frame(X)
    roles = as_arrays(frame.native, roles)
    taken = {name for role, own in titles.items() for name in _own_column(frame, own, roles[role])}
    needs = Needs.of(frame, formula, roles, taken, predictors)
    for name in () if formula else taken:
        warn(f"X holds the response's own column {name!r}, which was left out. Drop it from X to say so.", ModelWarning)
    features, response = needs.features, needs.response
    plain = None if formula or predictors or missing != "raise" else frame.plain_numbers(features)
    plain = plain if plain is not None and np.isfinite(plain).all() else None
    y = needs.response_column if formula and response else roles["y"]
    warn_of_suspects(frame, features, y, declared=needs.declared, missing=missing, all_numbers=plain is not None)
    complete = needs.others if plain is not None or missing == "indicate" else [*needs.others, *features]
    frame, roles = _without_gaps(frame, complete, roles, missing)
    if plain is not None:
        encoding, matrix = Encoding(len(features), features), np.array(plain, order="C")
    else:
        with numbering_rows(frame.places):
            encoding, matrix = _learn(
                frame, needs.terms, missing == "indicate", frequency_in(frame, roles), _weighted_rows(frame, roles)
            )
    if response is not None:
        order = frame.declared_order(response.text) if response.source == "column" else None
    encoding = needs.named(encoding, title)
    return EncodedTable(
        encoding,
        matrix,
        roles | needs.values(frame, training=True),
        frame.places,
        order,
        HeldColumns.of(frame, encoding),
    )


def _title(y: Any) -> str | None:
    """The name of a series, or of a frame's only column."""
    title = next(iter(Frame(y).labels), None) if is_frame(y) else getattr(y, "name", None)
    return str(title) if isinstance(title, str | int) and title != "" else None


def _own_column(frame: Frame, name: str | None, y: Any) -> list[str]:
    """The response's column, if it was given as ``frame["y"]`` or ``np.log(frame["y"])``, and left in X."""
    if name is None or name not in frame.labels or np.shape(y) != (frame.rows,):
        return []
    present = ~frame.gaps(name)
    column, y = frame.values(name)[present], np.asarray(y)[present]
    return [name] if np.array_equal(column, y) or _is_function(column, y) else []


def _is_function(column: Array, y: Array) -> bool:
    """Whether y is a recoding of the column's labels, or rises or falls with its numbers without exception."""
    if y.size < _FEWEST_TO_JUDGE:
        return False
    if column.dtype == object or y.dtype.kind not in "biuf":
        return len(set(zip(column.tolist(), y.tolist(), strict=True))) == len(set(column.tolist())) < y.size / 2
    order = np.argsort(column)
    steps, tied = np.diff(y[order].astype(float)), np.diff(column[order].astype(float)) == 0
    return bool(steps.any() and not steps[tied].any() and ((steps >= 0).all() or (steps <= 0).all()))


def require_columns(frame: Frame, names: list[str]) -> None:
    if absent := [name for name in dict.fromkeys(names) if name not in frame.labels]:
        raise ValueError(f"the data have no column {listing(absent)}; they have {listing(list(frame.labels), 10)}")


def _response(frame: Frame, variable: Variable) -> Array:
    if variable.source == "expression":
        with numbering_rows(frame.places):
            values = Reader(frame, frame.is_categorical, {}).read(replace(variable, states=[]), learning=True)
        return np.array(values.names)[values.codes] if isinstance(values, Levels) else values
    return frame.values(variable.text)


def refuse_gaps(gaps: dict[str, Array], missing: str) -> None:
    """Unless their rows are to be dropped."""
    if missing != "drop" and (found := describe_gaps(gaps)):
        indicate = f", or, for gaps in features, {option('missing', 'indicate')} to model them" * (missing == "raise")
        raise ValueError(f"{found}; fill them, or give {option('missing', 'drop')} to drop those rows{indicate}")


def _without_gaps(frame: Frame, columns: list[str], roles: Roles, missing: str) -> tuple[Frame, Roles]:
    arrays = {role: np.asarray(value) for role, value in roles.items() if missing == "drop" and np.ndim(value)}
    gaps = column_gaps(frame, columns) | {role: gaps_in(role, values, frame.rows) for role, values in arrays.items()}
    refuse_gaps(gaps, missing)
    if not (found := describe_gaps(gaps)):
        return frame, roles
    drop, indicate = option("missing", "drop"), option("missing", "indicate")
    kept = ~np.logical_or.reduce(list(gaps.values()))
    if not kept.any():
        raise ValueError(f"{drop} leaves no rows: {found}; use {indicate}, or leave columns out")
    warn(f"Dropped {frame.rows - kept.sum()} of {frame.rows} rows: {found}.", ModelWarning)
    return frame.take(kept), roles | {role: values[kept] for role, values in arrays.items()}


def frequency_in(frame: Frame, roles: Roles) -> Array | None:
    """From its values, or the name of its column."""
    if (frequency := roles.get("frequency")) is None:
        return None
    return read_frequency(frame.numbers(frequency) if isinstance(frequency, str) else frequency, frame.rows)


def _weighted_rows(frame: Frame, roles: Roles) -> Array:
    """Which rows have a positive weight."""
    weights = roles.get("weights")
    return read_weights(frame.numbers(weights) if isinstance(weights, str) else weights, frame.rows) > 0


def _learn(
    frame: Frame, terms: tuple[Term, ...], indicate: bool, frequency: Array | None, weighted: Array
) -> tuple[Encoding, Matrix]:
    """A row of weight 0 has no say in the means, centres, scales and knots."""
    if weighted.any() and not weighted.all():
        frequency = weighted * (1.0 if frequency is None else frequency)
    require_room(len(terms), frame.rows)
    categorical = tuple(name for name in columns_of(terms) if frame.is_categorical(name))
    marks, fills = gap_terms(terms, categorical) if indicate else (), {}
    for name in (term.name for term in marks):
        fills[name] = mean_of(name, *sum_and_count(frame.numbers(name), frequency))
    reader = Reader(frame, set(categorical).__contains__, fills)
    orders = {name: common_order([frame.listed_levels(name)]) for name in categorical}
    learned = [
        learn_term(term.with_orders(orders), reader)
        for term in sorted(terms + marks, key=lambda term: bool(term.predictor))
    ]
    if frequency is not None and frequency.any():
        learned = [_as_if_repeated(frame, reader, repeats_of(frequency), *each) for each in learned]
    encoding = encoding_of([term for term, _ in learned], categorical, fills if indicate else None)
    return encoding, read_matrix(assemble([own for _, own in learned], frame.rows), encoding.labels, copy=False)


def _as_if_repeated(
    frame: Frame, reader: Reader, repeats: Array, term: Term, matrix: TermMatrix
) -> tuple[Term, TermMatrix]:
    """With the centres, scales and knots that the term would learn from a table in which the rows are repeated."""
    if not any(variable.states for variable in term.variables):
        return term, matrix
    ends = np.cumsum(repeats)
    rows = np.searchsorted(ends, np.linspace(0, ends[-1] - 1, int(min(ends[-1], _MOST_REPEATED))).round(), "right")
    table = Frame(frame.native, rows if frame.places is None else frame.places[rows])
    variables = tuple(replace(variable, states=[]) for variable in term.variables)
    for variable in variables:
        Reader(table, reader.is_categorical, reader.fills).read(variable, learning=True)
    repeated = replace(term, variables=variables)
    try:
        return repeated, read_term(repeated, reader)[0]
    except ValueError:  # A row of frequency 0 lies outside the range of a B-spline, which must then take it in.
        if repeats.all():
            raise
        return _as_if_repeated(frame, reader, np.maximum(repeats, 1), term, matrix)


def gap_terms(terms: Sequence[Term], categorical: Collection[str]) -> tuple[Term, ...]:
    """One to mark the gaps of each column that is read as numbers."""
    read = (name for term in terms for v in term.variables if not v.categorical for name in v.columns)
    return tuple(Term((Variable(name, "gaps"),)) for name in dict.fromkeys(read) if name not in categorical)


def encoding_of(terms: Sequence[Term], categorical: tuple[str, ...], fills: dict[str, float] | None) -> Encoding:
    """Plain numbers need no terms."""
    encoding = Encoding.of_terms(terms, categorical, fills)
    needs_terms = fills is not None or encoding.derived or encoding.indicators.any()
    return encoding if needs_terms else Encoding(encoding.count, encoding.labels)


def sum_and_count(values: Array, frequency: Array | None) -> tuple[float, float]:
    """Of those that are not missing. An infinite one adds nothing here, as it is refused later by name."""
    copies, finite = np.ones(values.size) if frequency is None else frequency, np.isfinite(values)
    return float((copies[finite] * values[finite]).sum()), float(copies[~np.isnan(values)].sum())


def mean_of(name: str, total: float, count: float) -> float:
    if not count:
        raise ValueError(f"column {name!r} has only missing values, so it has no mean to fill them; leave it out")
    return float(total / count)
