"""Reference levels: which of a category's columns the other terms make redundant, and leaving those out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg.guards.arguments import Array
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.profile import training_profile
from bayesreg.inputs.rows import TrainingRows
from bayesreg.inputs.terms import Term
from bayesreg.messages.labels import level_name, listing

Differenced = list[tuple[int, ...]]  # Groups of a term's categories, by their places in its cells.


def differenced(terms: Sequence[Term], intercept: bool) -> list[Differenced]:
    """For each term, the categories along which the earlier terms leave only differences to be learned.

    That is so where the term without the category lies within an earlier one, as in R's treatment coding: g in
    1 + g and in x + x:g, but not in x:g alone. In 1 + g:h it is so for g and h together.
    """
    earlier: dict[frozenset[str], list[set[str]]] = {frozenset(): [set()]} if intercept else {}
    found = []
    for term in terms:
        names = [variable.text for variable in term.categories]
        if term.variables[0].source == "gaps" or term.pooled:  # A random effect is a difference from the average.
            found.append(Differenced())
            continue
        alike = earlier.setdefault(term.numbers, [])
        single: Differenced = [
            (k,) for k, name in enumerate(names) if any({*names} - {name} <= other for other in alike)
        ]
        found.append(single or [tuple(range(len(names)))] * bool(names and alike))
        alike.append({*names})
    return found


def at_reference(term: Term, groups: Differenced, references: Mapping[str, str]) -> Array:
    """Which of the term's cells a difference is taken from."""
    wanted = [references.get(variable.text) for variable in term.categories]
    return np.array([any(all(cell[k] == wanted[k] for k in group) for group in groups) for cell in term.cells], bool)


def checked_references(reference: Any, levels: Mapping[str, Mapping[str, float]]) -> dict[str, str]:
    """A level for each category that ``reference`` names."""
    if reference is None:
        return {}
    if isinstance(reference, str) and reference == "first":
        return {name: next(iter(own)) for name, own in levels.items() if own}
    if not isinstance(reference, Mapping):
        raise ValueError(f"reference must be 'first' or a dict such as {{'sex': 'male'}}, got {reference!r}")
    chosen = {str(name): level_name(level) for name, level in reference.items()}
    for name, level in chosen.items():
        if name not in levels:
            known = f"its categories are {listing(list(levels), 10)}" if levels else "it has none"
            raise ValueError(f"reference names {name!r}, which is not a category of the model; {known}")
        if level not in levels[name]:
            raise ValueError(
                f"reference gives {name!r} the level {level!r}, which no training row has; choose one of "
                f"{listing(list(levels[name]), 10)}"
            )
    return chosen


def with_references(data: TrainingRows, reference: Any) -> TrainingRows:
    """Without the columns of the levels that the user chose, whether or not there is an intercept."""
    references = checked_references(reference, training_profile(data).levels)
    return _without(data, differenced(data.encoding.terms, True), references)[0] if references else data


def require_references_for_bounds(encoding: Encoding, bounded: Array, has_level: bool) -> None:
    """Refuse a bound that would bind nothing, because what it holds back could pass to other columns.

    A category's levels all move together at no cost in fit, so a bound on one of them, or on the term whose columns
    they add up to, has a meaning only once a level is held at 0. Which level that is changes the bound's meaning, so
    the user must say.
    """
    terms = [(term, span) for term, span in zip(encoding.terms, encoding.spans, strict=True) if not term.pooled]
    groups = differenced([term for term, _ in terms], has_level)
    for k in (k for k, (term, span) in enumerate(terms) if bounded[span].any() and not term.inherited):
        term, span = terms[k]
        for (other, _), own in zip(terms[k:], groups[k:], strict=True):
            shares = other.numbers == term.numbers and (not groups[k] or _levels(term) <= _levels(other))
            names = [other.categories[j].text for group in own if shares for j in group]
            if term.variables[0].source == "gaps" or not (open_ := [n for n in names if n not in encoding.references]):
                continue
            name, feature = open_[0], encoding.names[span.start + int(bounded[span].argmax())]
            free = ~bounded[span][:: term.width] if other is term else [True]
            level = other.cells[int(np.argmax(free))][[v.text for v in other.categories].index(name)]
            raise ValueError(
                f"the bound on {feature!r} would not bound its effect, as every level of {name!r} has a column and "
                f"the others can take that effect up. Say which level the bound is measured from, as in "
                f"reference={{{name!r}: {level!r}}}, or give bounds by name to other columns only"
            )


def _levels(term: Term) -> set[str]:
    return {variable.text for variable in term.categories}


def identified(data: TrainingRows, flat: Array, flat_intercept: bool) -> tuple[TrainingRows, Array]:
    """Without the levels that only a prior could tell from other ``flat`` columns; and which columns are kept."""
    encoding = data.encoding
    free = [k for k, span in enumerate(encoding.spans) if flat[span].all()]
    groups = dict(zip(free, differenced([encoding.terms[k] for k in free], flat_intercept), strict=True))
    names = {encoding.terms[k].categories[j].text for k, own in groups.items() for group in own for j in group}
    if not names:
        return data, np.ones(encoding.count, dtype=bool)
    profile = training_profile(data)
    references = {name: level for name, level in (profile.commonest() | encoding.references).items() if name in names}
    return _without(data, [groups.get(k, []) for k in range(len(encoding.terms))], references)


def _without(data: TrainingRows, groups: list[Differenced], references: dict[str, str]) -> tuple[TrainingRows, Array]:
    encoding, terms, kept = data.encoding, [], []
    for term, own in zip(encoding.terms, groups, strict=True):
        omit = at_reference(term, own, references)
        cells, omitted = ([cell for cell, out in zip(term.cells, omit, strict=True) if out == side] for side in (0, 1))
        terms.append(replace(term, cells=tuple(cells), omitted=term.omitted + tuple(omitted)))
        kept.append(np.repeat(~omit, term.width))
    columns = np.concatenate(kept)
    names = tuple(name for name, keep in zip(encoding.names, columns, strict=True) if keep)
    smaller: Encoding = replace(
        encoding, count=len(names), labels=names, terms=tuple(terms), references=encoding.references | references
    )
    return data.with_columns(smaller, columns), columns
