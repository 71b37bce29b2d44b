"""What a fit remembers of its training columns, so that it can speak of them without the rows."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.arguments import Array
from bayesreg.inputs.arrays import Matrix
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.sources import HeldColumns, sources_of
from bayesreg.inputs.terms import Variable, level_order

_BLOCK_NUMBERS = 2**20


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

    ``per_weight`` turns a weight into a number of rows: 1 for weights that count copies or trials.
    """

    numbers: Array
    levels: dict[str, dict[str, float]]
    total: float
    per_weight: float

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
    levels: dict[str, dict[str, float]] = {}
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
    levels = {name: {level: own[level] for level in level_order(own)} for name, own in levels.items()}
    return Profile(numbers, levels, total, weights.size / total if (weights % 1).any() else 1.0)


def profile_of_rows(data: Dataset) -> Profile:
    return profile_of(data.encoding, data.X, data.weights, data.held or HeldColumns({}, data.y.size))


def merge_profiles(a: Profile, b: Profile, rows: int) -> Profile:
    """Of two parts of a table, with so many ``rows`` in all."""
    total, ours, theirs = a.total + b.total, Spread(*a.numbers.T), Spread(*b.numbers.T)
    share, gap = b.total / total, theirs.mean - ours.mean
    variance = (1 - share) * ours.sd**2 + share * theirs.sd**2 + share * (1 - share) * gap**2
    ends = np.minimum(ours.low, theirs.low), np.maximum(ours.high, theirs.high)
    numbers = np.column_stack([ours.mean + share * gap, np.sqrt(variance), *ends, ours.whole * theirs.whole])
    levels: dict[str, dict[str, float]] = {}
    for name, weights in a.levels.items():
        (both := Counter(weights)).update(b.levels[name])
        levels[name] = {level: both[level] for level in (both if len(both) == len(weights) else level_order(both))}
    return Profile(numbers, levels, total, 1.0 if a.per_weight == b.per_weight == 1 else rows / total)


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
