"""Which coefficients are neighbours, for a prior on their differences.

A category's levels are neighbours in the category's order, and a basis's functions in theirs. Columns that are a term
each, or that a key of ``Blocks`` names one by one, are neighbours in the order given. No chain runs from one such term
into the next, as that difference would depend on how they are coded.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from bayesreg.core.changes import HELD
from bayesreg.guards.arguments import Array
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.expressions import Expression
from bayesreg.inputs.terms import Cell, Term, as_number
from bayesreg.messages.labels import MISSING


def term_chains(encoding: Encoding, term: Term, span: slice) -> Iterator[Array]:
    """Each as the numbers of its features, with ``HELD`` for a reference level, which has none."""
    if term.width > 1:
        bases = [variable for variable in term.variables if variable.width]
        lacking = len(bases) == 1 and Expression(bases[0].text).lacks_first_spline
        for start in range(span.start, span.stop, term.width):
            yield np.array([*[HELD] * lacking, *range(start, start + term.width)])
        return
    if not term.categories:  # It marks a number's gaps.
        yield np.arange(span.start, span.stop)
        return
    places, along = {cell: j for j, cell in enumerate(term.cells, span.start)}, _axis(term)
    chains: dict[tuple[Cell, bool], list[int]] = defaultdict(list)
    for cell in term.in_order(term.cells + term.omitted):
        is_gap = encoding.fills is not None and cell[along] == MISSING  # It has no place among the other levels.
        chains[cell[:along] + cell[along + 1 :], is_gap].append(places.get(cell, HELD))
    yield from map(np.array, chains.values())


def _axis(term: Term) -> int:
    """Of several categories: the last whose levels are declared or are numbers, or else the last."""
    ordered = [
        k
        for k, variable in enumerate(term.categories)
        if variable.order or all(cell[k] == MISSING or as_number(cell[k]) is not None for cell in term.cells)
    ]
    return ordered[-1] if ordered else len(term.categories) - 1
