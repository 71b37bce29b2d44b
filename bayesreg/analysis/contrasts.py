"""Coefficients as a classical fit shows them, with each category as differences from a reference level.

When every level has a column, the data fix only differences between levels, and each coefficient alone is as
uncertain as its prior. With f the sum of the terms that multiply the same numbers, and all categories that are not
named at their references, a level shows f(b) - f(ref), and a pair f(b, c) - f(b, ref) - f(ref, c) + f(ref, ref).
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.guards.arguments import Array
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.references import at_reference, differenced


class Contrasts(NamedTuple):
    """Row k of ``matrix`` @ coef stands in for the feature ``features[k]``, of the term ``terms[k]``.

    ``baseline`` @ coef is what the reference levels add to the intercept.
    """

    matrix: Any
    features: Array
    terms: Array
    baseline: Array
    against: list[list[str]]  # For each term, the reference levels that its rows are differences from.


def treatment_contrasts(encoding: Encoding, intercept: bool, references: Mapping[str, str]) -> Contrasts | None:
    """None if the model has no category to take differences in. Random effects stay as they are."""
    groups = differenced(encoding.terms, intercept)
    pooled = np.repeat([term.pooled for term in encoding.terms], [term.size for term in encoding.terms])
    if not any(groups) and not pooled.any():
        return None
    described = [feature for feature in encoding.describe_features() if not pooled[feature[0]]]
    places = {(numbers, frozenset(levels.items())): j for j, numbers, levels in described}
    shapes: dict[Any, set[frozenset[str]]] = defaultdict(set)  # The terms of the same numbers, under each category.
    for _, numbers, levels in described:
        for name in (None, *levels):
            shapes[numbers, name].add(frozenset(levels))

    def total(numbers: Any, levels: dict[str, str], reading: str | None) -> list[int]:
        """The features in f, of the terms that read this category; the others cancel in a difference."""
        cells = (frozenset((n, levels.get(n, references[n])) for n in shape) for shape in shapes[numbers, reading])
        return [places[numbers, cell] for cell in cells if (numbers, cell) in places]

    features = {j: (numbers, levels) for j, numbers, levels in described}
    rows: list[tuple[int, int, Counter[int]]] = []
    against = []
    for k, (term, span, own) in enumerate(zip(encoding.terms, encoding.spans, groups, strict=True)):
        names = [[term.categories[place].text for place in group] for group in own]
        against.append([references[name] for group in names for name in group])
        reading = next((group[0] for group in names if len(group) == 1), None)
        for j in (span.start + np.flatnonzero(np.repeat(~at_reference(term, own, references), term.width))).tolist():
            weights = Counter[int]([] if j in features else [j])
            for moved in itertools.product((0, 1), repeat=len(names)) if j in features else ():
                numbers, levels = features[j]
                back = {name: references[name] for group in itertools.compress(names, moved) for name in group}
                weights.update(dict.fromkeys(total(numbers, levels | back, reading), (-1) ** sum(moved)))
            rows.append((j, k, weights))
    entries = [(row, j, weight) for row, (_, _, weights) in enumerate(rows) for j, weight in weights.items() if weight]
    row, column, weight = np.array(entries, dtype=int).reshape(-1, 3).T
    baseline = np.zeros(encoding.count)
    baseline[total(frozenset(), {}, None)] = intercept
    matrix = sparse.csr_array((weight.astype(float), (row, column)), shape=(len(rows), encoding.count))
    own_features, own_terms = np.array([row[:2] for row in rows], dtype=int).reshape(-1, 2).T
    return Contrasts(matrix, own_features, own_terms, baseline, against)
