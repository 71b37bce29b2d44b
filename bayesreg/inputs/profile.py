"""What a fit remembers of its training columns, so that it can speak of them without the rows."""

from collections import Counter
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import Matrix
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.dummies import Dummies, find_dummies, last_overlaps
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.sources import HeldColumns, Source, sources_of
from bayesreg.inputs.terms import Variable, level_order

_BLOCK_NUMBERS = 2**20

Levels = dict[str, dict[str, float]]  # A sum over rows, for each level of each category.


class Spread(NamedTuple):
    """Of one numeric column. ``whole`` is 1 if it holds only whole numbers. All are NaN where not known."""

    mean: float
    sd: float
    low: float
    high: float
    whole: float

    @property
    def binary(self) -> bool:
        return (self.low, self.high, self.whole) == (0, 1, 1)


class Profile(NamedTuple):
    """``numbers`` has a ``Spread`` for each numeric source, in order; ``levels`` the weight of each category's levels.

    ``per_weight`` turns a weight into a number of rows: 1 for weights that count copies or trials. Other
    weights say nothing of that number, so then ``level_rows`` has each level's rows. ``overlaps`` are the numeric
    sources' ``last_overlaps``, if they are known.
    """

    numbers: Array
    levels: Levels
    total: float
    per_weight: float
    level_rows: Levels | None = None
    overlaps: Array | None = None

    def dummies(self, sources: list[Source]) -> list[Dummies]:
        """The sets of 0/1 columns that each code one category. The marks of gaps are none of the user's making."""
        if self.overlaps is None:
            return []
        numeric, spreads = [source for source in sources if not source.categorical], Spread(*self.numbers.T)
        own = np.array([source.name == source.column for source in numeric], dtype=bool)
        binary = own & (spreads.low == 0) & (spreads.high == 1) & (spreads.whole == 1)
        return find_dummies(
            numeric, np.where(binary, spreads.mean, np.nan), self.overlaps, self.total * self.per_weight
        )

    def rows_with(self, category: str, level: str) -> float:
        if self.level_rows is None:
            return self.levels[category][level] * self.per_weight
        return self.level_rows[category][level]

    def commonest(self) -> dict[str, str]:
        """Of equally common levels, the first."""
        return {name: max(weights, key=weights.__getitem__) for name, weights in self.levels.items() if weights}


def profile_of(encoding: Encoding, matrix: Matrix, weights: Array, held: HeldColumns) -> Profile:
    """Every weight must be positive."""
    sources, reader = sources_of(encoding), held.reader(encoding)
    numeric = [source for source in sources if not source.categorical]
    of_features, total = _spreads(matrix, weights), float(weights.sum())
    numbers = (
        of_features[[source.place if source.plain else 0 for source in numeric]] if encoding.count else of_features
    )
    for k, source in enumerate(numeric):
        if not source.plain:
            numbers[k] = _spreads(reader.column(source.name)[:, None], weights)[0]
    levels = _level_sums(encoding, matrix, weights, held)
    spreads, places = Spread(*numbers.T), np.array([source.place if source.plain else -1 for source in numeric])

    def read(rows: slice, columns: Array) -> Any:
        if (places[columns] >= 0).all():
            return matrix[rows][:, places[columns]]
        parts = (matrix[:, [places[k]]] if places[k] >= 0 else reader.column(numeric[k].name)[:, None] for k in columns)
        return sparse.hstack([sparse.csc_array(part[rows]) for part in parts])

    flags = (spreads.low >= 0) & (spreads.high == 1) & (spreads.whole == 1)
    flags &= np.array([source.name == source.column for source in numeric], dtype=bool)
    overlaps = last_overlaps([source.name for source in numeric], flags, weights.size, read)
    return Profile(numbers, levels, total, weights.size / total if (weights % 1).any() else 1.0, overlaps=overlaps)


def _level_sums(encoding: Encoding, matrix: Matrix, weights: Array, held: HeldColumns) -> Levels:
    sources, reader, total = sources_of(encoding), held.reader(encoding), float(weights.sum())
    levels: Levels = {}
    for source in sources:
        if source.categorical and source.plain:
            term, counts = encoding.terms[source.terms[0]], weights @ matrix[:, encoding.spans[source.terms[0]]]
            rest = [max(total - counts.sum(), 0.0)] * len(term.omitted)
            levels[source.name] = {
                c[0]: float(n) for c, n in zip(term.cells + term.omitted, [*counts, *rest], strict=True)
            }
    variables = [Variable(source.name, categorical=True) for source in sources if source.categorical]
    for variable in variables + [v for term in encoding.terms if not term.pooled for v in term.categories]:
        if variable.text not in levels:
            codes, names = reader.read(variable)
            levels[variable.text] = dict(zip(names, np.bincount(codes, weights, len(names)).tolist(), strict=True))
    return encoding.ordered(levels)


@singledispatch
def training_profile(data: Any) -> Profile:
    return profile_of_rows(data.weighted_rows())


def profile_of_rows(data: Dataset) -> Profile:
    held = data.held or HeldColumns({}, data.y.size)
    profile = profile_of(data.encoding, data.X, data.weights, held)
    if data.family.weights_are_copies:
        whole = not (data.weights % 1).any()
        return profile if whole else profile._replace(per_weight=data.repeated_count / profile.total)
    counts = data.counts
    level_rows = profile.levels if (counts == data.weights).all() else _level_sums(data.encoding, data.X, counts, held)
    return profile._replace(per_weight=float(counts.sum()) / profile.total, level_rows=level_rows)


def merge_profiles(a: Profile, b: Profile, rows: int) -> Profile:
    """Of two parts of a table, with so many ``rows`` in all. Levels that only the second has come last."""
    total, ours, theirs = a.total + b.total, Spread(*a.numbers.T), Spread(*b.numbers.T)
    share, gap = b.total / total, theirs.mean - ours.mean
    variance = (1 - share) * ours.sd**2 + share * theirs.sd**2 + share * (1 - share) * gap**2
    ends = np.minimum(ours.low, theirs.low), np.maximum(ours.high, theirs.high)
    numbers = np.column_stack([ours.mean + share * gap, np.sqrt(variance), *ends, ours.whole * theirs.whole])
    levels = _merge_levels(a.levels, b.levels)
    overlaps = None if a.overlaps is None or b.overlaps is None else np.maximum(a.overlaps, b.overlaps)
    if a.level_rows is None or b.level_rows is None:
        per_weight = 1.0 if a.per_weight == b.per_weight == 1 else rows / total
        return Profile(numbers, levels, total, per_weight, overlaps=overlaps)
    per_weight = (a.total * a.per_weight + b.total * b.per_weight) / total
    return Profile(numbers, levels, total, per_weight, _merge_levels(a.level_rows, b.level_rows), overlaps)


def _merge_levels(a: Levels, b: Levels) -> Levels:
    levels: Levels = {}
    for name, weights in a.items():
        (both := Counter(weights)).update(b[name])
        levels[name] = dict(both)
    return levels


def _spreads(matrix: Matrix, weights: Array) -> Array:
    shares, count = weights / weights.sum(), matrix.shape[1]
    if not count:
        return np.empty((0, len(Spread._fields)))
    mean = shares @ matrix
    if sparse.issparse(matrix):
        column = np.repeat(np.arange(count), np.diff(matrix.indptr))
        stored = shares[matrix.indices]
        variance = np.bincount(column, stored * (matrix.data - mean[column]) ** 2, count)
        variance += np.maximum(1 - np.bincount(column, stored, count), 0) * mean**2
        fractions = np.bincount(column, matrix.data % 1 != 0, count)
        low, high = (np.ravel(extreme(axis=0).toarray()) for extreme in (matrix.min, matrix.max))
    else:
        variance, fractions, step = np.zeros(count), np.zeros(count), max(_BLOCK_NUMBERS // count, 1)
        for start in range(0, len(matrix), step):
            block = matrix[start : start + step]
            variance += shares[start : start + step] @ (block - mean) ** 2
            fractions += (block != np.rint(block)).any(axis=0)
        low, high = matrix.min(axis=0), matrix.max(axis=0)
    return np.column_stack([mean, np.sqrt(variance), low, high, fractions == 0])


def guessed_profile(encoding: Encoding, variance: Array) -> Profile:
    """From the features' variances alone, for a file saved without a profile.

    A level with a share q of the rows has variance q (1 - q), so the commonest has the largest, or ties for it.
    """
    numeric = [source for source in sources_of(encoding) if not source.categorical]
    numbers = np.full((len(numeric), len(Spread._fields)), np.nan)
    numbers[:, 1] = [np.sqrt(variance[source.place]) if source.plain else np.nan for source in numeric]
    levels: dict[str, dict[str, float]] = {}
    for term, span in zip(encoding.terms, encoding.spans, strict=True):
        for k, variable in enumerate(term.categories):
            if len(term.variables) == 1:
                levels[variable.text] = {c[0]: round(v, 12) for c, v in zip(term.cells, variance[span], strict=True)}
            levels.setdefault(variable.text, dict.fromkeys(level_order({cell[k] for cell in term.cells}), 0.0))
    return Profile(numbers, levels, np.nan, np.nan)
