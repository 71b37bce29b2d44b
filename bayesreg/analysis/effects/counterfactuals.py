"""The features that rows would have if one of the user's columns took other values."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import Matrix
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.profile import Spread
from bayesreg.inputs.sources import HeldColumns, Source, term_at
from bayesreg.inputs.terms import read_term, sparse_columns


class Rows(NamedTuple):
    """What effects are averaged over. The ``shares`` sum to 1, and ``held`` has the offset's column if it is named."""

    matrix: Matrix
    offset: Array
    shares: Array
    held: HeldColumns
    places: Array  # Among the rows of the user's table.

    @classmethod
    def of(cls, data: Dataset) -> "Rows":
        held = data.held or HeldColumns({}, data.y.size)
        if data.encoding.offset is not None and data.offset is not None:
            held = held.with_value(data.encoding.offset, data.offset)
        return cls(
            data.X,
            data.offset_or_zeros,
            data.weights / data.weights.sum(),
            held,
            np.arange(data.y.size) if data.places is None else data.places,
        )

    def take(self, rows: Array) -> "Rows":
        shares = self.shares[rows]
        return Rows(
            self.matrix[rows], self.offset[rows], shares / shares.sum(), self.held.take(rows), self.places[rows]
        )

    def sample(self, most: int) -> "Rows":
        """The same ones each time."""
        count = self.shares.size
        return self if count <= most else self.take(np.sort(np.random.default_rng(0).choice(count, most, False)))


class FeatureValues(NamedTuple):
    """The ``values`` (rows, places) of the features at ``places``.

    ``offset`` is added to the rows' own. It has the change in the offset's column, if that is one of those set, and the
    prior's centre for the combinations of levels that training lacked, which are ``unseen``.
    """

    places: Array
    values: Any
    offset: Array
    unseen: set[str]


def features_at(encoding: Encoding, held: HeldColumns, settings: Sequence[tuple[Source, Any]]) -> FeatureValues:
    """Of the terms that read these sources, with each at its level or numbers."""
    offset = np.zeros(held.rows)
    for source, value in settings:
        gaps = source.name != source.column
        if source.name == encoding.offset:
            before = held.numbers(source.name) if source.name in held.values else 0.0
            offset += (float(value) if isinstance(value, str) else value) - before
        held = held.with_value(source.column, np.where(value, np.nan, 0.0) if gaps else value)
    reader, blocks, places, unseen = held.reader(encoding), [], [], set[str]()
    for place in sorted({place for source, _ in settings for place in source.terms}):
        term, span = term_at(encoding, place)
        known, new, names = read_term(term, reader)
        blocks.append(known)
        places.append(np.arange(span.start, span.stop))
        if new is not None:
            offset += term.center * (new.codes >= 0) * new.values.sum(axis=1)
            unseen.update(names)
    return FeatureValues(np.concatenate(places), sparse.csr_array(sparse_columns(blocks)), offset, unseen)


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
