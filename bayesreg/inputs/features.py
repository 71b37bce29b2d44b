"""A model's columns by name, as a prior asks for them."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesreg.core.changes import HELD
from bayesreg.guards.arguments import Array
from bayesreg.inputs.chains import term_chains
from bayesreg.inputs.encoding import Encoding, columns_of
from bayesreg.inputs.terms import Term, Variable
from bayesreg.messages.labels import listing

_ELSEWHERE = -2  # The place of a column that is in another block.


@dataclass(frozen=True, eq=False)
class NamedColumns:
    """Some of an encoding's columns, or all if ``places`` is None. ``listed`` has the names that chose them."""

    encoding: Encoding
    places: Array | None = None
    listed: tuple[str, ...] = ()

    @property
    def count(self) -> int:
        return self.encoding.count if self.places is None else self.places.size

    @cached_property
    def names(self) -> tuple[str, ...]:
        names = self.encoding.names
        return names if self.places is None else tuple(names[j] for j in self.places)

    @property
    def labels(self) -> tuple[str, ...] | None:
        return self.encoding.labels and self.names

    @property
    def term_numbers(self) -> Array:
        sizes = [term.size for term in self.encoding.terms] or np.ones(self.encoding.count, dtype=int)
        return self._own(np.repeat(np.arange(len(sizes)), sizes))

    @property
    def reference_names(self) -> frozenset[str]:
        return self.encoding.reference_names

    def take(self, columns: Array, listed: tuple[str, ...] = ()) -> "NamedColumns":
        return NamedColumns(self.encoding, self._own(np.arange(self.encoding.count))[columns], listed)

    def chains(self) -> list[list[Array]]:
        """See ``inputs.chains``. They hold places among these columns, and those of one term come together."""
        encoding, found, single = self.encoding, [], np.ones(self.count, dtype=bool)
        place = np.full(encoding.count + 1, _ELSEWHERE)
        place[self._own(np.arange(encoding.count))], place[HELD] = np.arange(self.count), HELD
        for term, span in zip(encoding.terms, encoding.spans, strict=True):
            own = place[span][place[span] != _ELSEWHERE]
            if own.size and (term.cells != ((),) or term.width > 1):
                one_by_one = (np.diff(own) < 0).any() or not set(self.listed).isdisjoint(encoding.names[span])
                if not one_by_one:
                    chains = (place[chain] for chain in term_chains(encoding, term, span))
                    found.append([chain[chain != _ELSEWHERE] for chain in chains])
                    single[own] = False
        rest = np.flatnonzero(single)
        if not self.reference_names.isdisjoint(self.listed):
            named = ([HELD] if name in self.reference_names else self.places_of("Blocks", name) for name in self.listed)
            rest = np.array([k for k in dict.fromkeys(itertools.chain(*named)) if k == HELD or single[k]])
        return [*found, [rest]]

    def as_new_levels(self) -> tuple[Array, Array]:
        center, factor = np.full((2, self.encoding.count), np.nan)
        for term, span in zip(self.encoding.terms, self.encoding.spans, strict=True):
            if term.inherited:
                center[span], factor[span] = term.center, term.factor if term.sd is None else term.sd**-2
        return self._own(center), self._own(factor)

    def _own(self, values: Array) -> Array:
        return values if self.places is None else values[self.places]

    def by_column(self, argument: str, given: Mapping[str, float], default: float) -> Array:
        values = self.encoding.by_column(argument, given, default)
        for name in () if self.places is None else given:
            self.places_of(argument, name)
        return self._own(values)

    @cached_property
    def _covered(self) -> dict[str, Sequence[int]]:
        """By a feature's name; else a term's, with its variables in any order; else that of the one column it reads."""
        by_term: dict[str, list[int]] = defaultdict(list)
        by_column: dict[str, list[int]] = defaultdict(list)
        for term, span in zip(self.encoding.terms, self.encoding.spans, strict=True):
            if term.variables[0].source != "gaps":
                by_term[_spelling(term.name)] += range(span.start, span.stop)
                if term.predictor:  # As in "sigma~", which stands for that predictor's ordinary slopes.
                    if not (term.is_intercept or term.pooled or term.is_smooth):
                        by_term[term.prefix] += range(span.start, span.stop)
                elif len(read := columns_of([term])) == 1:
                    by_column[read[0]] += range(span.start, span.stop)
        # Unlike lists, ranges are not tracked by the garbage collector, which many levels would keep busy.
        return {**by_column, **by_term, **{name: range(j, j + 1) for j, name in enumerate(self.encoding.names)}}

    @cached_property
    def _pooled(self) -> dict[str, list[int]]:
        """The random effects, with their groups spelled as columns."""
        return {
            _spelling(term.prefix + ":".join(v.columns[0] if v.categorical else v.text for v in term.variables)): [
                *range(span.start, span.stop)
            ]
            for term, span in zip(self.encoding.terms, self.encoding.spans, strict=True)
            if term.pooled
        }

    @cached_property
    def _correlated(self) -> dict[str, list[int]]:
        """By their spelling without spaces or brackets, as in "x+z|g"."""
        found = {}
        for places in self.encoding.correlated:
            terms, spans = [self.encoding.terms[k] for k in places], [self.encoding.spans[k] for k in places]
            found[effect_spelling(terms).replace(" ", "")] = [j for span in spans for j in range(span.start, span.stop)]
        return found

    def random_effect(self) -> tuple[str, tuple[str, ...], tuple[int, ...]]:
        terms = (
            [self.encoding.terms[k] for k in dict.fromkeys(self.term_numbers.tolist())] if self.encoding.terms else []
        )
        groups = {(term.prefix, *(each.text for each in term.categories)) for term in terms}
        if len(groups) != 1 or not terms[0].categories or sum(term.size for term in terms) != self.count:
            raise ValueError(
                f"Correlated needs the whole terms of one random effect, but its columns are {listing(self.names)}; "
                "name those, as in Blocks({'(x | g)': Correlated(...)})"
            )
        numbers = (Term(tuple(each for each in term.variables if not each.categorical)) for term in terms)
        labels = tuple(name or "intercept" for term in numbers for name in term.names([()]))
        prefix, *names = groups.pop()
        return prefix + ":".join(names), labels, tuple(term.width for term in terms)

    def places_of(self, argument: str, name: str) -> Array:
        exact = [span for term, span in zip(self.encoding.terms, self.encoding.spans, strict=True) if term.name == name]
        found = self._covered.get(name, self._covered.get(_spelling(name)))
        if "|" in name:  # Groups are called C(year) where year is an ordinary term too.
            found = self._pooled.get(_spelling(name), found)
            found = self._correlated.get(re.sub(r"^\(?(1\+)?|\)$|`", "", name.replace(" ", "")), found)
        if exact and self.encoding.terms[self.encoding.spans.index(exact[0])].variables[0].source != "gaps":
            found = list(range(exact[0].start, exact[0].stop))
        if found is None:
            self.encoding.refuse_references(argument, [name])
            options = list(dict.fromkeys(term.name for term in self.encoding.terms)) or self.encoding.names
            raise ValueError(f"{argument} names {name!r}, which the model lacks; it has {listing(options, 10)}")
        if self.places is None:
            return np.array(found, dtype=int)
        if not (own := np.flatnonzero(np.isin(self.places, found))).size:
            raise ValueError(f"{argument} names {name!r}, which is in another block; give it to that block's prior")
        return own


def effect_spelling(terms: Sequence[Term], spell: Callable[[Variable], str] = lambda variable: variable.text) -> str:
    """What stands between the brackets of the random effect that has these terms."""
    slopes = [":".join(spell(each) for each in term.variables if not each.categorical) for term in terms]
    left = " + ".join(["0"] * all(slopes) + list(filter(None, slopes))) or "1"
    return f"{left} | {':'.join(spell(Variable(each.columns[0])) for each in terms[0].categories)}"


def _spelling(term: str) -> str:
    """One for "x:g", "g:x" and "(x || g)"."""
    if random := re.fullmatch(r"\s*\(?\s*(?:[01]\s*\+)?([^|]*)\|\|?([^|()]*)\)?\s*", term):
        term = random[2] if random[1].strip() == "1" else f"{random[1]}:{random[2]}"
    return ":".join(sorted(part.replace(" ", "").strip("`") for part in term.split(":")))
