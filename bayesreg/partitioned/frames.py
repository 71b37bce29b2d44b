"""A table on Dask: one pass finds its encoding, and every later pass encodes each part where it lies."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.guards.arguments import Array, numbering_rows
from bayesreg.inputs.encoding import Encoding, columns_of
from bayesreg.inputs.formulas import Formula
from bayesreg.inputs.frames import Frame, column_gaps
from bayesreg.inputs.roles import Roles
from bayesreg.inputs.rows import FrameParts, example_of
from bayesreg.inputs.sources import HeldColumns
from bayesreg.inputs.suspects import warn_of_suspects
from bayesreg.inputs.tables import (
    Needs,
    encoding_of,
    frequency_in,
    gap_terms,
    mean_of,
    refuse_gaps,
    require_columns,
    sum_and_count,
)
from bayesreg.inputs.terms import Cell, Reader, Term, Variable, common_order, learn_term, with_cells
from bayesreg.messages.front_end import either, option
from bayesreg.messages.labels import listing
from bayesreg.partitioned.passes import Partitions, require_names
from bayesreg.partitioned.summary import merge_labels, some_labels

_HEAD_ROWS = 10_000  # Looked at for suspect columns.


class Survey(NamedTuple):
    """Of some parts. Where they keep no rows, ``variables`` and ``cells`` are empty and ``labels`` is None."""

    heights: tuple[int, ...]
    kept: int
    gaps: Counter[str]  # In the columns that rows are dropped for.
    sums: Array  # For each column whose gaps are filled: its sum, and its number of values.
    variables: list[tuple[Variable, ...]]  # Of each term, then of any response that is an expression.
    cells: list[set[Cell]]
    labels: Array | None
    head: Any
    orders: frozenset[tuple[str, tuple[str, ...]]] = frozenset()  # Columns, with their levels as some part lists them.


@dataclass(frozen=True)
class Recipe:
    """What to take from each part. ``columns`` are all that a part may have, unless a formula picks its own."""

    needs: Needs
    columns: tuple[str, ...] | None
    categorical: tuple[str, ...]
    missing: str
    labelled: bool  # Whether the response may hold labels.
    load: Callable[[Any], Any] | None

    @property
    def filled(self) -> list[str]:
        return [term.name for term in gap_terms(self.needs.terms, self.categorical)] * (self.missing == "indicate")

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.needs.terms + tuple(Term((Variable(name, "gaps"),)) for name in self.filled)

    def _complete(self, X: Any) -> tuple[Frame, dict[str, Array]]:
        """The rows that are kept, and the gaps of the others."""
        frame, needs = Frame(X), self.needs
        require_columns(frame, [*needs.others, *needs.features])
        if extra := [name for name in frame.labels if self.columns is not None and name not in self.columns]:
            raise ValueError(f"there is a column {listing(extra)}, which the table as a whole lacks; select columns")
        gaps = column_gaps(frame, needs.others if self.missing == "indicate" else [*needs.others, *needs.features])
        refuse_gaps(gaps, self.missing)
        lost = np.logical_or.reduce(list(gaps.values()))
        return frame.take(~lost) if lost.any() else frame, gaps

    def survey(self, X: Any) -> Survey:
        if not len(X := self.load(X) if self.load else X):
            return Survey((0,), 0, Counter(), np.zeros((len(self.filled), 2)), [], [], None, None)
        frame, gaps = self._complete(X)
        with numbering_rows(frame.places):
            frequency = frequency_in(frame, self.needs.named_roles)
        sums = np.reshape([sum_and_count(frame.numbers(name), frequency) for name in self.filled], (-1, 2))
        # These means serve only to find the terms' shapes.
        fills = {name: total / count if count else 1.0 for name, (total, count) in zip(self.filled, sums, strict=True)}
        reader, response = Reader(frame, set(self.categorical).__contains__, fills), self.needs.response
        assert response is not None
        terms = [*self.terms, *[Term((response,))] * (response.source == "expression")] * bool(frame.rows)
        with numbering_rows(frame.places):
            learned = [learn_term(replace(term, pooled=False), reader)[0] for term in terms]
        labels = some_labels(self.needs.values(frame)["y"]) if self.labelled and frame.rows else None
        counts = Counter({name: int(rows.sum()) for name, rows in gaps.items()})
        found = [term.variables for term in learned], [set(term.cells) for term in learned]
        orders = frozenset((name, frame.listed_levels(name)) for name in self.categorical)
        return Survey((len(X),), frame.rows, +counts, sums, *found, labels, X[:_HEAD_ROWS].copy(), orders)

    def read(self, encoding: Encoding, X: Any) -> tuple[Any, Roles, Array | None, HeldColumns] | None:
        """A part's matrix, its roles' values, its kept rows' places and its held columns. None if it keeps none."""
        if not (frame := self._complete(self.load(X) if self.load else X)[0]).rows:
            return None
        with numbering_rows(frame.places):
            matrix, unseen = encoding.read_frame(frame)
        if unseen is not None:
            raise ValueError(
                f"there are levels that the first pass did not find: {listing(unseen.names, 3)}. The data must be the "
                "same at every pass; write them to files first"
            )
        return matrix, self.needs.values(frame), frame.places, HeldColumns.of(frame, encoding)


def _merge_surveys(a: Survey, b: Survey) -> Survey:
    for ours, theirs in zip(a.variables, b.variables, strict=False):
        if ours != theirs:
            raise ValueError(
                f"the term {Term(ours).name!r} learns constants from the rows, and each partition would learn its "
                "own. Give them, as in scale(x, center=3, scale=2), poly(x, 2, raw=True) or "
                "bs(x, knots=[2, 4], lower_bound=0, upper_bound=9), or make the column beforehand"
            )
    cells = list(map(set.union, a.cells, b.cells)) or a.cells or b.cells
    labels = b.labels if a.labels is None else a.labels if b.labels is None else merge_labels(a.labels, b.labels)
    return Survey(
        a.heights + b.heights, a.kept + b.kept, a.gaps + b.gaps, a.sums + b.sums, a.variables or b.variables, cells,
        labels, b.head if a.head is None else a.head, a.orders | b.orders,
    )  # fmt: skip


def survey_frame(X: Any, roles: Roles, missing: str, labelled: bool) -> tuple[Partitions, Recipe, Encoding, Any]:
    """``X`` may be a formula. The last of the results has some of the response's labels, if it is ``labelled``."""
    formula = X if isinstance(X, Formula) else None
    table, roles = X if formula is None else formula.parts, {k: v for k, v in roles.items() if v is not None}
    require_names(roles)
    if unnamed := [role for role in ["y"] * (formula is None) + [*roles] if not isinstance(roles.get(role), str)]:
        raise TypeError(f"X is a Dask data frame, so {unnamed[0]} must be the name of one of its columns")
    example = Frame(example_of(table))
    needs = Needs.of(example, formula, roles)
    parts = FrameParts.of(table, None if formula is None else [*needs.others, *needs.features])
    categorical = tuple(name for name in needs.features if example.is_categorical(name))
    recipe = Recipe(needs, None if formula else tuple(example.labels), categorical, missing, labelled, parts.load)
    partitions = Partitions.of_frame(parts)
    survey = partitions.total(recipe.survey, _merge_surveys)
    _report_dropped(survey)
    means = zip(recipe.filled, survey.sums.tolist(), strict=True)
    fills = {name: mean_of(name, *sums) for name, sums in means} if missing == "indicate" else None
    learned = zip(recipe.terms, survey.variables, survey.cells, strict=False)
    orders = {name: common_order(own for column, own in survey.orders if column == name) for name in categorical}
    terms = [with_cells(replace(term, variables=own).with_orders(orders), cells) for term, own, cells in learned]
    _warn_of_head(survey, recipe, terms, parts)
    return (
        partitions.numbered(survey.heights),
        recipe,
        needs.named(encoding_of(terms, categorical, fills)),
        survey.labels,
    )


def _report_dropped(survey: Survey) -> None:
    rows = sum(survey.heights)
    found = ", ".join(f"{name} has {count:,} missing" for name, count in survey.gaps.most_common(5))
    if not survey.kept:
        cause = f"{option('missing', 'drop')} leaves no rows: {found}" if rows else "the table has no rows"
        raise ValueError(f"{cause}; {either('X', 'the fit')} needs at least one")
    if survey.kept < rows:
        warn(f"Dropped {rows - survey.kept:,} of {rows:,} rows: {found}.", ModelWarning)


def _warn_of_head(survey: Survey, recipe: Recipe, terms: list[Term], parts: FrameParts) -> None:
    """Text that differs in most of the first rows is no identifier if it repeats in the rest."""
    text = {name: kind for name, kind in parts.example.dtypes.items() if kind == "string"}
    head, needs = Frame(survey.head.astype(text)), recipe.needs
    repeating = [term for term in terms if head.rows / 2 < len(term.cells) < survey.kept / 2]
    with parts.places[np.flatnonzero(survey.heights)[0]].speaking():
        declared = needs.declared | set(columns_of(repeating))
        warn_of_suspects(head, needs.features, needs.response_column, declared=declared, missing=recipe.missing)
