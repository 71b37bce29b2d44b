"""The features that rows would have if one of the user's columns took other values."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.arguments import Array
from bayesreg.inputs.arrays import Matrix
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.expressions import Expression
from bayesreg.inputs.profile import Spread
from bayesreg.inputs.sources import HeldColumns, Source, term_at
from bayesreg.inputs.terms import read_term, sparse_columns


class Rows(NamedTuple):
    """What effects are averaged over. The ``shares`` sum to 1."""

    matrix: Matrix
    offset: Array
    shares: Array
    held: HeldColumns

    @classmethod
    def of(cls, data: Dataset) -> "Rows":
        held = data.held or HeldColumns({}, data.y.size)
        return cls(data.X, data.offset_or_zeros, data.weights / data.weights.sum(), held)

    def take(self, rows: Array) -> "Rows":
        shares = self.shares[rows]
        return Rows(self.matrix[rows], self.offset[rows], shares / shares.sum(), self.held.take(rows))

    def sample(self, most: int) -> "Rows":
        """The same ones each time."""
        count = self.shares.size
        return self if count <= most else self.take(np.sort(np.random.default_rng(0).choice(count, most, False)))


class Features(NamedTuple):
    """The ``values`` (rows, places) of the features at ``places``.

    ``offset`` is the prior's centre for the combinations of levels that training lacked, which are ``unseen``.
    """

    places: Array
    values: Any
    offset: Array
    unseen: set[str]


def features_at(encoding: Encoding, held: HeldColumns, settings: Sequence[tuple[Source, Any]]) -> Features:
    """Of the terms that read these sources, with each at its level or numbers."""
    for source, value in settings:
        gaps = source.name != source.column
        held = held.with_value(source.column, np.where(value, np.nan, 0.0) if gaps else value)
    reader, blocks, places, offset, unseen = held.reader(encoding), [], [], np.zeros(held.rows), set[str]()
    for place in sorted({place for source, _ in settings for place in source.terms}):
        term, span = term_at(encoding, place)
        known, new, names = read_term(term, reader)
        blocks.append(known)
        places.append(np.arange(span.start, span.stop))
        if new is not None:
            offset += term.center * (new.codes >= 0) * new.values.sum(axis=1)
            unseen.update(names)
    return Features(np.concatenate(places), sparse.csr_array(sparse_columns(blocks)), offset, unseen)


def around(encoding: Encoding, source: Source, spread: Spread, held: HeldColumns) -> tuple[Array, Array]:
    """For each row, the two values of a number between which its slope is taken."""
    if spread.binary:
        return np.zeros(held.rows), np.ones(held.rows)
    x = held.reader(encoding).column(source.name)
    sd = spread.sd if spread.sd > 0 else float(np.abs(x).max()) or 1.0
    if not _has_steps(encoding, source):
        half = 1e-5 * np.clip(np.abs(x), 1e-4 * sd, sd)  # Small beside x too, for a logarithm near 0.
    elif spread.whole == 1:
        return x - (x >= spread.high), x + (x < spread.high)
    else:  # At a step the slope is 0 or infinite, but its average over nearby rows is neither.
        half = 0.1 * sd
    if not spread.low < spread.high:
        return x - half, x + half
    # Beyond the training range a spline or a root may not exist.
    return np.maximum(x - half, np.minimum(spread.low, x)), np.minimum(x + half, np.maximum(spread.high, x))


def _has_steps(encoding: Encoding, source: Source) -> bool:
    variables = (v for place in source.terms for v in encoding.terms[place].variables if v.source == "expression")
    return any(source.name in Expression(variable.text).stepped for variable in variables)


def stand_ins(encoding: Encoding, sources: Sequence[Source], spreads: Mapping[str, Spread]) -> HeldColumns | None:
    """Rows across the range of the first source, if the terms that read it read no other column than these."""
    source, names = sources[0], {source.column for source in sources}
    terms = [term_at(encoding, place)[0] for each in sources for place in each.terms]
    if not {name for term in terms for variable in term.variables for name in variable.columns} <= names:
        return None
    if source.categorical or source.plain:
        return HeldColumns({}, 1)
    spread = spreads[source.name]
    return HeldColumns({source.name: np.linspace(spread.low, spread.high, 101)}, 101) if spread.sd > 0 else None
