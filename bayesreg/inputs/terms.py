"""Terms: products of a frame's columns, or of expressions in them, and the matrix columns that they become."""

import graphlib
import heapq
import itertools
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from bayesreg.guards import limits
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import Matrix
from bayesreg.inputs.expressions import Expression
from bayesreg.inputs.frames import Levels
from bayesreg.inputs.transforms import State
from bayesreg.messages.labels import MISSING

_SPARSE_COLUMNS, _SPARSE_SHARE = 20, 0.25  # A matrix is sparse with more columns, and a smaller share of entries.
_COPIES = 3  # Of the numbers: by term, assembled, and centred.
Cell = tuple[str, ...]  # One level of each categorical variable in a term.


@dataclass(frozen=True)
class Variable:
    """``text`` is a "column", an "expression", the column whose "gaps" it marks, or a "constant", as ``source`` says.

    ``width`` counts the columns of a basis such as poly, and is otherwise 0. ``order`` has a category's levels as its
    type declares them, and is empty if that is the order that they would get anyway.
    """

    text: str
    source: str = "column"
    categorical: bool = False
    width: int = 0
    states: list[State] = field(default_factory=list)
    order: tuple[str, ...] = field(default=(), compare=False)

    @property
    def columns(self) -> list[str]:
        if self.source == "constant":
            return []
        return Expression(self.text).columns if self.source == "expression" else [self.text]


@dataclass(frozen=True)
class Term:
    """It has a column for each of the ``cells`` seen in training, times each column of its numeric variables.

    ``center`` and ``factor`` are the prior's for a cell that was not seen. The ``omitted`` cells were seen, but hold a
    reference level and have no column. A ``pooled`` term is a random effect, and is correlated with those that share
    its ``effect``, unless that is 0. ``predictor`` names the family's further predictor that it belongs to, and is
    empty for the model's own.

    An ``inherited`` term has its constants, its first cells, and that center and factor from an earlier fit. Where
    that fit's posterior is the prior, a cell that was not seen is normal, with this ``sd``.
    """

    variables: tuple[Variable, ...]
    cells: tuple[Cell, ...] = ((),)
    center: float = 0.0
    factor: float = 1.0
    omitted: tuple[Cell, ...] = ()
    pooled: bool = False
    sd: float | None = None
    predictor: str = field(default="", kw_only=True)
    effect: int = field(default=0, kw_only=True)
    inherited: bool = field(default=False, compare=False)

    @property
    def name(self) -> str:
        return self.prefix + ":".join(variable.text for variable in self.variables)

    @property
    def prefix(self) -> str:
        return f"{self.predictor}~" if self.predictor else ""

    @property
    def is_intercept(self) -> bool:
        """Of a further predictor."""
        return self.variables[0].source == "constant"

    @property
    def bases(self) -> list[list[tuple[str, int]]]:
        """The columns of each number that its cells multiply.

        A further predictor counts as one such number. So terms of different predictors never stand in for each other.
        """
        numbers = [v for v in self.variables if not v.categorical and v.source != "constant"]
        bases = [[(v.text, k) for k in range(v.width or 1)] for v in numbers]
        return [[(self.prefix, 0)], *bases] if self.predictor else bases

    @property
    def numbers(self) -> frozenset[str]:
        """The names of those."""
        return frozenset(basis[0][0] for basis in self.bases)

    @property
    def is_indicator(self) -> bool:
        return all(variable.categorical for variable in self.variables)

    @property
    def is_smooth(self) -> bool:
        return self.variables[0].source == "expression" and Expression(self.variables[0].text).is_smooth

    @property
    def categories(self) -> list[Variable]:
        """The variables that its cells have a level of."""
        return [variable for variable in self.variables if variable.categorical and variable.source != "gaps"]

    @property
    def width(self) -> int:
        """Its columns for each cell."""
        return math.prod(variable.width or 1 for variable in self.variables)

    @property
    def size(self) -> int:
        return len(self.cells) * self.width

    def in_order(self, cells: Iterable[Cell]) -> list[Cell]:
        keys = [level_key(variable.order) for variable in self.variables if variable.categorical]
        return sorted(cells, key=lambda cell: [key(level) for key, level in zip(keys, cell, strict=True)])

    def with_orders(self, orders: Mapping[str, tuple[str, ...]]) -> "Term":
        """``orders`` has the declared levels of some columns."""
        variables = (
            replace(v, order=orders[v.text]) if v.source == "column" and orders.get(v.text) else v
            for v in self.variables
        )
        return replace(self, variables=tuple(variables))

    def names(self, cells: Sequence[Cell]) -> list[str]:
        names: list[str] = []
        for cell in cells:
            levels = iter(cell)
            tags = [[next(levels)] if v.categorical else range(1, v.width + 1) for v in self.variables]
            parts = [
                [f"{v.text}[{tag}]" for tag in own] or [v.text] for v, own in zip(self.variables, tags, strict=True)
            ]
            names += (self.prefix + ":".join(each) for each in itertools.product(*parts))
        return names


class TermMatrix(NamedTuple):
    """Row i has ``values[i]`` in the columns of cell ``codes[i]``, or nothing where that is -1."""

    codes: Array
    cells: int
    values: Array


class FrameLike(Protocol):
    """What a ``Reader`` needs of a frame."""

    rows: int

    def numbers(self, name: str) -> Array: ...

    def levels(self, name: str) -> Levels: ...

    def gaps(self, name: str) -> Array: ...


class Reader:
    """Reads a frame's columns as they were read in training. ``fills`` stand in for missing numbers."""

    def __init__(self, frame: FrameLike, is_categorical: Callable[[str], bool], fills: dict[str, float]) -> None:
        self.frame, self.is_categorical, self.fills = frame, is_categorical, fills

    def _levels(self, name: str) -> Levels:
        codes, names = self.frame.levels(name)
        if (codes >= 0).all():
            return Levels(codes, names)
        return Levels.of(np.where(codes < 0, len(names), codes), [*names, MISSING])

    def _numbers(self, name: str) -> Array:
        values = self.frame.numbers(name)
        return np.where(np.isnan(values), self.fills[name], values) if name in self.fills else values

    def column(self, name: str) -> Any:
        return self._levels(name) if self.is_categorical(name) else self._numbers(name)

    def read(self, variable: Variable, learning: bool = False) -> Any:
        if variable.source == "constant":
            return np.ones(self.frame.rows)
        if variable.source == "gaps":
            gaps = self.frame.gaps(variable.text)
            return Levels(gaps - 1, [MISSING] * bool(gaps.any()))
        if variable.source == "column":
            return self._levels(variable.text) if variable.categorical else self.column(variable.text)
        expression = Expression(variable.text)
        value = expression.evaluate(self.column, variable.states, learning)
        if isinstance(value, Levels):
            return value
        if len(value) != self.frame.rows or not expression.columns or (expression.categorical and value.ndim > 1):
            raise ValueError(f"the formula's {variable.text!r} must give one value for each row, from some column")
        if not expression.categorical:
            return value
        distinct, codes = np.unique(value, return_inverse=True)
        return Levels.of(codes, distinct.tolist())


def as_number(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if abs(value) < np.inf else None


def level_key(declared: Sequence[str]) -> Callable[[str], tuple[int, float, str]]:
    """Declared levels first, then numbers by size, then text: the same whatever the order of the rows."""
    ranks = {level: rank for rank, level in enumerate(declared)}
    return lambda level: (ranks.get(level, len(ranks)), np.inf if (value := as_number(level)) is None else value, level)


def level_order(levels: Iterable[str], declared: Sequence[str] = ()) -> list[str]:
    return sorted(levels, key=level_key(declared))


def common_order(orders: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    """One that agrees with each of these, such as the parts of a table declare. Empty if they contradict each other,
    or if the levels would come in that order anyway."""
    graph, found = graphlib.TopologicalSorter[str](), list[str]()
    for order in orders:
        for k, level in enumerate(order):
            graph.add(level, *order[max(k - 1, 0) : k])
    try:
        graph.prepare()
    except graphlib.CycleError:
        return ()
    ready, key = list[Any](), level_key(())
    while graph.is_active():
        for level in graph.get_ready():
            heapq.heappush(ready, key(level))
        found.append(heapq.heappop(ready)[-1])
        graph.done(found[-1])
    return () if found == level_order(found) else tuple(found)


def _combine(values: list[Any], rows: int) -> tuple[Array, list[Cell], Array]:
    """Each row's cell, the cells that occur, and the products of the numeric values."""
    codes, cells, numbers = np.broadcast_to(0, rows), [Cell()], np.broadcast_to(1.0, (rows, 1))
    for value in values:
        if not isinstance(value, Levels):
            value = value[:, None] if value.ndim == 1 else value
            numbers = (numbers[:, :, None] * value[:, None, :]).reshape(rows, numbers.shape[1] * value.shape[1])
        elif cells == [()]:
            codes, cells = value.codes, [(name,) for name in value.names]
        else:
            count = len(value.names)
            pairs, codes = np.unique(codes * count + value.codes, return_inverse=True)
            cells = [(*cells[pair // count], value.names[pair % count]) for pair in pairs.tolist()]
    return codes, cells, numbers


def require_room(terms: int, rows: int) -> None:
    """Each term has at least one number in each row."""
    limits.require_memory(_COPIES * 8 * rows * terms, f"encoding {terms:,} terms", "use fewer terms or rows")


def learn_term(term: Term, reader: Reader) -> tuple[Term, TermMatrix]:
    variables = [variable if term.inherited else replace(variable, states=[]) for variable in term.variables]
    values = [reader.read(variable, learning=not term.inherited) for variable in variables]
    learned = tuple(
        replace(variable, categorical=True)
        if isinstance(value, Levels)
        else replace(variable, width=sum(value.shape[1:]))
        for variable, value in zip(variables, values, strict=True)
    )
    width, what = Term(learned).width, f"the term {term.name!r}"
    limits.require_memory(_COPIES * 8 * reader.frame.rows * width, what, "use smaller bases or fewer rows")
    codes, cells, numbers = _combine(values, reader.frame.rows)
    term = with_cells(replace(term, variables=learned), cells)
    return term, _term_matrix(codes, cells, term.cells, numbers)


def with_cells(term: Term, cells: Collection[Cell]) -> Term:
    """Those that occur in training."""
    columns = len(cells) * term.width
    what = f"the term {term.name!r}, with {columns:,} columns,"
    limits.require_at_most(what, columns, limits.MOST_TERM_COLUMNS, "use smaller bases or fewer levels")
    if term.pooled and term.width > 1 and not term.effect and not term.inherited:
        groups = ":".join(variable.text for variable in term.categories)
        raise ValueError(
            f"the random effect {term.name!r} has {term.width} slopes in each group, which need variances of "
            f"their own; write | for correlated ones, or each as a term, as in (0 + x + I(x**2) || {groups})"
        )
    if term.pooled and len(cells) < 2 and not term.inherited:
        raise ValueError(
            f"the random effect {term.name!r} has only the level {':'.join(min(cells))!r}, so there is no spread "
            "between groups to learn; leave it out"
        )
    own = tuple(term.in_order(cells))
    return Term(term.variables, own, pooled=term.pooled, predictor=term.predictor, effect=term.effect)


def read_term(term: Term, reader: Reader) -> tuple[TermMatrix, TermMatrix | None, list[str]]:
    """The term's own columns; and columns for the cells that were not seen in training, with their names."""
    codes, cells, numbers = _combine([reader.read(variable) for variable in term.variables], reader.frame.rows)
    known = _term_matrix(codes, cells, term.cells, numbers)
    if unseen := sorted(set(cells).difference(term.cells, term.omitted)):
        return known, _term_matrix(codes, cells, unseen, numbers), term.names(unseen)
    return known, None, []


def _term_matrix(codes: Array, cells: Sequence[Cell], wanted: Sequence[Cell], values: Array) -> TermMatrix:
    if cells == [()]:
        return TermMatrix(codes, 1, values)
    place = {cell: j for j, cell in enumerate(wanted)}
    return TermMatrix(np.array([*(place.get(cell, -1) for cell in cells), -1])[codes], len(wanted), values)


def sparse_columns(matrices: Sequence[TermMatrix]) -> Any:
    parts = []
    for codes, cells, values in matrices:
        present, width = codes >= 0, values.shape[1]
        columns = (codes[present, None] * width + np.arange(width)).ravel()
        starts = np.append(0, np.cumsum(present * width))
        parts.append(sparse.csr_array((values[present].ravel(), columns, starts), (codes.size, cells * width)).tocsc())
    return sparse.hstack(parts, format="csc")


def assemble(matrices: Sequence[TermMatrix], rows: int) -> Matrix:
    widths = [own.values.shape[1] for own in matrices]
    sizes = [own.cells * width for own, width in zip(matrices, widths, strict=True)]
    if sum(sizes) > _SPARSE_COLUMNS and sum(widths) < _SPARSE_SHARE * sum(sizes):
        return sparse_columns(matrices)
    matrix = np.zeros((rows, sum(sizes)))
    for (codes, _, values), width, start in zip(matrices, widths, np.cumsum([0, *sizes], dtype=int), strict=False):
        present = np.flatnonzero(codes >= 0)
        matrix[present[:, None], start + codes[present, None] * width + np.arange(width)] = values[present]
    return matrix
