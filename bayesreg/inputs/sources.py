"""The user's own columns behind the features, and their values where a matrix of features does not show them."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from bayesreg.guards.arguments import Array
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.frames import Levels
from bayesreg.inputs.terms import FrameLike, Reader, Term, Variable, as_number


class Source(NamedTuple):
    """A column, and the places of the ``terms`` that read it. The mark of a number's gaps is a source of its own.

    It is ``plain`` if it enters just as it is, in a term of its own, whose features then start at ``place``.
    """

    name: str
    column: str
    terms: list[int]
    categorical: bool
    plain: bool
    place: int


def sources_of(encoding: Encoding) -> list[Source]:
    if not encoding.terms:
        return [Source(name, name, [j], False, True, j) for j, name in enumerate(encoding.names)]
    readers, gaps, declared = defaultdict(list), [], set(encoding.categorical)
    for k, term in enumerate(encoding.terms):
        if term.variables[0].source == "gaps":
            gaps += [
                Source(name, term.name, [k], False, True, encoding.spans[k].start) for name in term.names(term.cells)
            ]
            continue
        declared |= {v.text for v in term.variables if v.categorical and v.source == "column"}
        # A slope is the population's, so a random effect counts only for its groups, and then if they are one column.
        read = term.variables if not term.pooled else term.categories if len(term.categories) == 1 else ()
        for name in dict.fromkeys(name for variable in read for name in variable.columns):
            readers[name].append(k)
    sources = []
    for name, terms in readers.items():
        variables = encoding.terms[terms[0]].variables
        plain = len(terms) == len(variables) == 1 and variables[0].source == "column"
        sources.append(Source(name, name, terms, name in declared, plain, encoding.spans[terms[0]].start))
    return sources + gaps


def term_at(encoding: Encoding, place: int) -> tuple[Term, slice]:
    """And where its features lie. An encoding without terms has one for each column."""
    if encoding.terms:
        return encoding.terms[place], encoding.spans[place]
    return Term((Variable(encoding.names[place]),)), slice(place, place + 1)


class HeldColumns:
    """Private copies of some columns, as numbers with NaN in the gaps or as levels. It is read as a frame is."""

    def __init__(self, values: dict[str, Array | Levels], rows: int) -> None:
        self.values, self.rows = values, rows

    @classmethod
    def of(cls, frame: FrameLike, encoding: Encoding) -> "HeldColumns":
        """Those that transforms and interactions read."""
        values: dict[str, Array | Levels] = {}
        sources, uses = sources_of(encoding) if encoding.terms else (), defaultdict(list)
        for k in sorted({k for source in sources if not source.plain for k in source.terms}):
            for variable in encoding.terms[k].variables:
                for name in variable.columns:
                    uses[name].append(variable.categorical and variable.source == "column")
        for name, as_category in uses.items():
            as_levels = name in encoding.categorical or all(as_category)
            values[name] = frame.levels(name) if as_levels else np.array(frame.numbers(name))
        return cls(values, frame.rows)

    def numbers(self, name: str) -> Array:
        values = self.values[name]
        assert not isinstance(values, Levels)
        return values

    def levels(self, name: str) -> Levels:
        if isinstance(values := self.values[name], Levels):
            return values
        distinct, codes = np.unique(values, return_inverse=True)
        return Levels.of(np.where(np.isnan(values), -1, codes), distinct[~np.isnan(distinct)].tolist())

    def gaps(self, name: str) -> Array:
        return values.codes < 0 if isinstance(values := self.values[name], Levels) else np.isnan(values)

    def take(self, rows: Array) -> "HeldColumns":
        values = {
            name: Levels.present(own.codes[rows], own.names) if isinstance(own, Levels) else own[rows]
            for name, own in self.values.items()
        }
        return HeldColumns(values, np.arange(self.rows)[rows].size)

    def joined(self, later: "HeldColumns") -> "HeldColumns":
        def join(a: Any, b: Any) -> Array | Levels:
            if not isinstance(a, Levels):
                return np.append(a, b)
            return Levels.of(np.append(a.codes, np.where(b.codes < 0, -1, b.codes + len(a.names))), a.names + b.names)

        values = {name: join(own, later.values[name]) for name, own in self.values.items()}
        return HeldColumns(values, self.rows + later.rows)

    def with_value(self, name: str, value: str | Array | float) -> "HeldColumns":
        """With the column at this level, or at these numbers."""
        new: Array | Levels
        if not isinstance(value, str):
            new = np.full(self.rows, value)
        elif isinstance(self.values.get(name), np.ndarray):  # It enters as a number too.
            new = np.full(self.rows, np.nan if (number := as_number(value)) is None else number)
        else:
            new = Levels(np.zeros(self.rows, dtype=int), [value])
        return HeldColumns(self.values | {name: new}, self.rows)

    def reader(self, encoding: Encoding) -> Reader:
        return Reader(self, set(encoding.categorical).__contains__, encoding.fills or {})
