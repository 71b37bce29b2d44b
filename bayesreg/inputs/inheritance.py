"""Reading a later model's rows as an earlier fit read its own, so that a carried coefficient keeps its meaning.

A term that both have keeps the earlier constants, such as a spline's knots, and its reference level. Its levels are
those of both sets of rows.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.formulas import Formula
from bayesreg.inputs.references import at_reference, differenced
from bayesreg.inputs.rows import TrainingRows
from bayesreg.inputs.terms import Term, Variable, common_order
from bayesreg.messages.labels import level_name


def _key(term: Term) -> tuple[frozenset[str], bool]:
    return frozenset(term.prefix + variable.text for variable in term.variables), term.variables[0].source == "gaps"


def _is_flat(term: Term) -> bool:
    return not term.factor and term.sd is None


def _terms_by_key(encoding: Encoding) -> dict[Any, Term]:
    """A term with a flat prior and no normal in its place has nothing to hand on but its constants."""
    terms = encoding.terms or [Term((Variable(name),)) for name in encoding.labels or ()]
    fresh = (replace(term, cells=(), omitted=()) if _is_flat(term) and term.cells != ((),) else term for term in terms)
    return {_key(term): replace(term, inherited=True) for term in fresh}


def with_earlier_terms(X: Any, earlier: Encoding) -> Any:
    """A formula then learns no constants from its rows, which may be too few for that."""
    if not isinstance(X, Formula) or not earlier.terms:
        return X
    known = _terms_by_key(earlier)
    return replace(
        X, terms=tuple(replace(known.get(_key(term), term), pooled=term.pooled, effect=term.effect) for term in X.terms)
    )


def with_earlier_columns(data: TrainingRows, X: Any, earlier: Encoding, gap_sd: float | None) -> TrainingRows:
    """``data`` was read from X. ``gap_sd`` is for the marks of gaps, if the earlier fit indicated none."""
    own = data.encoding
    if earlier.labels is None or own.labels is None or not (own.terms or earlier.terms):
        return data
    known, terms = _terms_by_key(earlier), list(own.terms or (Term((Variable(name),)) for name in own.labels))
    fills = own.fills if earlier.fills is None else (own.fills or {}) | earlier.fills
    fills = fills and {name: value for name, value in fills.items() if name in own.columns}
    present = set(map(_key, terms))
    terms += [term for key, term in known.items() if key[1] and key not in present and term.name in own.columns]
    merged = []
    for term, groups in zip(terms, differenced(terms, True), strict=True):
        old = known.get(_key(term))
        if old is None and _key(term)[1] and term.name in earlier.columns:
            old = replace(term, cells=(), sd=gap_sd, inherited=True)
        merged.append(term if old is None else _merged(old, term, groups, earlier.references))
    references = (_still_present(merged, each) for each in (earlier.references, earlier.earlier_references))
    encoding = Encoding.of_terms(merged, own.categorical, fills, own.offset, own.response, *references)
    if encoding.labels == own.labels and encoding.fills == own.fills:
        return data.with_encoding(encoding)
    return data.read_again(X, encoding)


def _merged(old: Term, new: Term, groups: Any, references: Mapping[str, str]) -> Term:
    for ours, theirs in zip(new.variables, old.variables, strict=True):
        if ours.categorical != theirs.categorical:
            now, before = ("levels", "numbers") if ours.categorical else ("numbers", "levels")
            raise ValueError(
                f"{ours.text!r} holds {now} here, but held {before} in the fit that the prior comes from; give it the "
                "same type"
            )
    added = replace(new, cells=tuple(set(new.cells).difference(old.cells, old.omitted)))
    at_references = at_reference(added, groups if old.omitted else [], references)
    cells, omitted = ([c for c, out in zip(added.cells, at_references, strict=True) if out == side] for side in (0, 1))
    pairs = zip(old.variables, new.variables, strict=True)
    old = old.with_orders({was.text: common_order([was.order, now.order]) for was, now in pairs})
    cells, omitted = old.in_order([*old.cells, *cells]), old.in_order([*old.omitted, *omitted])
    return replace(old, cells=tuple(cells), omitted=tuple(omitted), pooled=new.pooled, effect=new.effect)


def _still_present(terms: list[Term], references: Mapping[str, str]) -> dict[str, str]:
    found = set()
    for term in (term for term in terms if any(each.text in references for each in term.categories)):
        names = [variable.text for variable in term.categories]
        found |= {pair for cell in term.cells + term.omitted for pair in zip(names, cell, strict=True)}
    return {name: level for name, level in references.items() if (name, level) in found}


def further_references(reference: Any, encoding: Encoding) -> Any:
    """What is left to do of ``reference=``, once the categories that have a carried prior keep their coding."""
    settled = {v.text for term in encoding.terms if term.inherited and not _is_flat(term) for v in term.categories}
    if isinstance(reference, Mapping):
        asked = {str(name): level_name(level) for name, level in reference.items()}
        clashes = [name for name in settled & asked.keys() if asked[name] != encoding.references.get(name)]
        remaining = {name: level for name, level in asked.items() if name not in settled} or None
    elif settled and isinstance(reference, str) and reference == "first":
        clashes, remaining = [] if encoding.references else list(settled), None
    else:
        return reference
    if clashes:
        name = min(clashes)
        before = f"the reference level {encoding.references[name]!r}" if name in encoding.references else "no reference"
        raise ValueError(
            f"reference={reference!r} would change what the coefficients of {name!r} mean, as it had {before} in the "
            "fit that the prior comes from; leave reference out"
        )
    return remaining
