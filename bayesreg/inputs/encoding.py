"""The columns that a model was given, so that new rows can be read the same way."""

import copy
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayesreg.guards import arguments
from bayesreg.guards.alignment import column_labels
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import Matrix, as_named_columns, read_matrix
from bayesreg.inputs.frames import Frame, column_gaps, describe_gaps, is_frame, refuse_lazy_frame
from bayesreg.inputs.terms import Reader, Term, Variable, assemble, level_order, read_term, sparse_columns
from bayesreg.messages.front_end import option
from bayesreg.messages.labels import listing


class Unseen(NamedTuple):
    """Columns for the levels that training did not have. ``terms`` has the place of the term that each belongs to."""

    matrix: Any
    names: list[str]
    terms: list[int]


@dataclass(frozen=True)
class Encoding:
    """How a user's X becomes ``count`` columns of numbers.

    ``labels`` name those columns, or are None when they are known by position only. Without ``terms`` they are X's
    own. ``categorical`` lists the frame's columns that held text or categories, and ``offset`` names its column of
    offsets. ``fills`` has the mean of each numeric column, and is None unless missing values are indicated.
    """

    count: int
    labels: tuple[str, ...] | None
    terms: tuple[Term, ...] = ()
    categorical: tuple[str, ...] = ()
    fills: dict[str, float] | None = field(default=None, hash=False)
    offset: str | None = None
    response: str | None = None  # Its name, if it had one.
    references: dict[str, str] = field(default_factory=dict, hash=False)  # The levels that have no column.
    # The levels that an earlier fit showed the others as differences from, so that effects keep their meaning.
    earlier_references: dict[str, str] = field(default_factory=dict, hash=False)
    treatment: tuple[str, ...] = ()  # The features that the question is about.

    @classmethod
    def of_terms(cls, terms: Sequence[Term], *rest: Any) -> "Encoding":
        labels = tuple(name for term in terms for name in term.names(term.cells))
        if repeated := [name for name, count in Counter(labels).items() if count > 1]:
            raise ValueError(f"more than one feature would be named {listing(repeated)}; rename or drop a column")
        return cls(len(labels), labels, tuple(terms), *rest)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.labels or tuple(f"x{j}" for j in range(self.count))

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that a frame needs, apart from the offset."""
        return columns_of(self.terms) if self.terms else self.labels or ()

    @cached_property
    def spans(self) -> list[slice]:
        """Where each term's columns lie."""
        ends = np.cumsum([term.size for term in self.terms]).tolist()
        return [slice(end - term.size, end) for term, end in zip(self.terms, ends, strict=True)]

    @cached_property
    def owners(self) -> Array | None:
        """The place of each column's predictor among the family's. None if there is no further predictor."""
        names = list(dict.fromkeys(["", *(term.predictor for term in self.terms)]))
        places = [names.index(term.predictor) for term in self.terms]
        return np.repeat(places, [term.size for term in self.terms]) if len(names) > 1 else None

    @cached_property
    def reference_names(self) -> frozenset[str]:
        """Of the features that reference levels would have had."""
        return frozenset(name for term in self.terms for name in term.names(term.omitted))

    def apart(self, parameter: str) -> str:
        """A parameter's label in a table of features: in parentheses if a feature has its name, as R's (Intercept)."""
        while parameter in (self.labels or ()):
            parameter = f"({parameter})"
        return parameter

    def ordered(self, by_level: Mapping[str, Mapping[str, float]]) -> dict[str, dict[str, float]]:
        """These figures for the levels of each category, with the levels in that category's order."""
        orders = {variable.text: variable.order for term in self.terms for variable in term.categories}
        return {
            name: {level: own[level] for level in level_order(own, orders.get(name, ()))}
            for name, own in by_level.items()
        }

    def refuse_references(self, argument: str, names: Iterable[str]) -> None:
        for name in sorted(self.reference_names.intersection(names)):
            raise ValueError(
                f"{argument} names {name!r}, which the model lacks: it is a reference level, so its coefficient is 0; "
                f"name the other levels, or choose another with {option('reference')}"
            )

    @property
    def indicators(self) -> Array:
        """Which columns mark a level or a gap."""
        marks = np.zeros(self.count, dtype=bool)
        for term, span in zip(self.terms, self.spans, strict=True):
            marks[span] = term.is_indicator
        return marks

    @property
    def has_own_prior(self) -> Array:
        """Which columns belong to a random effect or a smooth term. They are never standardised."""
        marks = np.zeros(self.count, dtype=bool)
        for term, span in zip(self.terms, self.spans, strict=True):
            marks[span] = term.pooled or term.is_smooth
        return marks

    @cached_property
    def correlated(self) -> list[list[int]]:
        """The places of the terms of each random effect that has several columns for a level."""
        found: dict[tuple[str, int], list[int]] = {}
        for place, term in enumerate(self.terms):
            if term.effect:
                found.setdefault((term.predictor, term.effect), []).append(place)
        return [places for places in found.values() if sum(self.terms[k].width for k in places) > 1]

    @property
    def derived(self) -> list[str]:
        """The terms that are more than one column's numbers or levels."""
        return [
            term.names(term.cells)[0] if term.variables[0].source == "gaps" else term.name
            for term in self.terms
            if term.cells and (term.predictor or len(term.variables) > 1 or term.variables[0].source != "column")
        ]

    def describe_features(self) -> Iterator[tuple[int, frozenset[tuple[str, int]], dict[str, str]]]:
        """Each feature's place, the numbers that it multiplies, and its levels. Marks of gaps are left out."""
        for term, span in zip(self.terms, self.spans, strict=True):
            if term.variables[0].source != "gaps":
                categories = [variable.text for variable in term.categories]
                features = itertools.product(term.cells, itertools.product(*term.bases))
                for j, (cell, numbers) in enumerate(features, span.start):
                    yield j, frozenset(numbers), dict(zip(categories, cell, strict=True))

    def read(self, X: Any) -> tuple[Matrix, Unseen | None]:
        """New rows as a matrix. A frame's columns are matched by name when the model was given names."""
        refuse_lazy_frame("X", X)
        if is_frame(X := self.as_fitted(X)):
            return self.read_frame(Frame(X))
        if self.derived:
            raise TypeError(f"X must be a data frame with the columns {listing(self.columns)}, got {type(X).__name__}")
        matrix = read_matrix(X, copy=False)
        self._require_width(matrix.shape[1])
        return matrix, None

    def as_fitted(self, X: Any) -> Any:
        """A matrix as a frame, if a further predictor made one of the training rows."""
        if self.owners is None or is_frame(X) or self.columns != tuple(f"x{j}" for j in range(len(self.columns))):
            return X
        if (frame := as_named_columns(X)).shape[1] != len(self.columns):
            raise ValueError(f"X has {frame.shape[1]} columns but the model was fitted with {len(self.columns)}")
        return frame

    def _require_width(self, columns: int) -> None:
        if columns != self.count:
            raise ValueError(f"X has {columns} columns but the model was fitted with {self.count}")

    def read_frame(self, frame: Frame) -> tuple[Matrix, Unseen | None]:
        columns, labels = self.columns, self.labels
        if labels is None:  # By position, but still with its gaps.
            self._require_width(len(frame.labels))
            columns = labels = tuple(frame.labels)
        if absent := [name for name in columns if name not in frame.labels]:
            raise ValueError(f"X lacks the column {listing(absent)}, which the model was fitted with; add it")
        plain = None if self.terms else frame.plain_numbers(columns)
        if plain is not None and np.isfinite(plain).all():
            return np.ascontiguousarray(plain), None
        if self.fills is None and (gaps := describe_gaps(column_gaps(frame, columns))):
            raise ValueError(f"{gaps}; fill or drop those rows, or fit with {option('missing', 'indicate')}")
        reader = Reader(frame, set(self.categorical).__contains__, self.fills or {})
        parts = [read_term(term, reader) for term in self.terms or [Term((Variable(name),)) for name in columns]]
        matrix = read_matrix(assemble([known for known, _, _ in parts], frame.rows), labels, copy=False)
        if not (new := [own for _, own, _ in parts if own is not None]):
            return matrix, None
        names = [name for _, _, own in parts for name in own]
        places = [place for place, (_, _, own) in enumerate(parts) for _ in own]
        return matrix, Unseen(read_matrix(sparse_columns(new), tuple(names)).tocsr(), names, places)

    def by_column(self, argument: str, given: Mapping[str, float], default: float) -> Array:
        """One value per column, from values by name. A term's name covers its columns, unless they are named too."""
        places = {name: j for j, name in enumerate(self.names)}
        groups = [(term.name, span) for term, span in zip(self.terms, self.spans, strict=True) if _is_group(term)]
        known = places.keys() | dict(groups).keys()
        if unknown := [name for name in given if name not in known]:
            self.refuse_references(argument, unknown)
            options = list(dict.fromkeys(term.name for term in self.terms)) or self.names
            raise ValueError(f"{argument} names {listing(unknown)}, which the model lacks; it has {listing(options)}")
        values = np.full(self.count, default)
        for name, span in groups:
            values[span] = given.get(name, default)
        for name in given.keys() & places.keys():
            values[places[name]] = given[name]
        return values

    def in_order(self, argument: str, values: Any) -> Array:
        """One number for each column, matched by name if both have names."""
        array, own = arguments.finite_array(argument, values), column_labels(values)
        if own is None or self.labels is None or array.shape != (self.count,):
            return array
        if absent := [name for name in self.labels if name not in own]:
            raise ValueError(f"{argument} has no value labelled {listing(absent)}; label it by feature_names")
        return self.by_column(argument, dict(zip(own, array, strict=True)), 0.0)

    def with_prior(self, center: Any, factor: Any) -> "Encoding":
        """With the center and factor that a level not seen in training gets, unless an earlier fit settled them."""
        terms = [
            term
            if term.inherited
            else replace(term, center=_for_unseen(center, term, span, 0.0), factor=_for_unseen(factor, term, span, 1.0))
            for term, span in zip(self.terms, self.spans, strict=True)
        ]
        return replace(self, terms=tuple(terms))

    def to_dict(self) -> dict[str, Any]:
        """Plain data that JSON can hold."""
        terms = [
            {
                "variables": list(map(_plain_variable, term.variables)),
                "cells": [list(cell) for cell in term.cells],
                "center": term.center,
                "factor": term.factor,
                "omitted": [list(cell) for cell in term.omitted],
            }
            | ({"pooled": True} if term.pooled else {})
            | ({"effect": term.effect} if term.effect else {})
            | ({"predictor": term.predictor} if term.predictor else {})
            | ({} if term.sd is None else {"sd": term.sd})
            for term in self.terms
        ]
        labels = None if self.labels is None or terms else list(self.labels)
        rest: dict[str, Any] = {
            "categorical": list(self.categorical),
            "fills": copy.copy(self.fills),
            "offset": self.offset,
        }
        rest |= {"response": self.response, "references": dict(self.references)}
        rest |= {"earlier_references": dict(self.earlier_references)} if self.earlier_references else {}
        rest |= {"treatment": list(self.treatment)} if self.treatment else {}
        return {"count": self.count, "labels": labels, "terms": terms} | rest

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Encoding":
        """What ``to_dict`` described. Expressions are checked here and never run as code."""
        try:
            fills, offset = stored["fills"], stored["offset"]
            fills = None if fills is None else {name: arguments.number("a mean", v) for name, v in fills.items()}
            references = (
                {name: _texts([level])[0] for name, level in stored.get(key, {}).items()}
                for key in ("references", "earlier_references")
            )
            names = (None if name is None else _texts([name])[0] for name in (offset, stored.get("response")))
            rest: tuple[Any, ...] = _texts(stored["categorical"]), fills, *names, *references
            rest += (_texts(stored.get("treatment", [])),)
            count, labels = arguments.whole_number("count", stored["count"], 0), stored["labels"]
            if terms := [_stored_term(term) for term in stored["terms"]]:
                if sum(term.size for term in terms) != count:
                    raise ValueError(f"its terms do not make {count} columns")
                columns_of(terms)  # Parses and checks every expression.
                return cls.of_terms(terms, *rest)
            if labels is not None and len(labels) != count:
                raise ValueError(f"it has {len(labels)} names for {count} columns")
            return cls(count, None if labels is None else _texts(labels), (), *rest)
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"the stored encoding is damaged: {cause}") from None


def columns_of(terms: Sequence[Term]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for term in terms for variable in term.variables for name in variable.columns))


def _is_group(term: Term) -> bool:
    """A column's name does not cover the indicator of its gaps, which has other units."""
    return term.variables[0].source != "gaps"


def _for_unseen(given: Any, term: Term, span: slice, default: float) -> float:
    if isinstance(given, Mapping):
        return given.get(term.name, default) if _is_group(term) else default
    if not np.ndim(given):
        return float(given)
    shared = np.unique(given[span])
    return float(shared[0]) if shared.size == 1 else default


def _texts(values: Any) -> tuple[str, ...]:
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise TypeError(f"expected a list of names, got {values!r:.60}")
    return tuple(values)


def _plain_variable(variable: Variable) -> dict[str, Any]:
    fields = copy.deepcopy(vars(variable))
    order = fields.pop("order", ())
    return fields | ({"order": list(order)} if order else {})


def _stored_term(stored: Mapping[str, Any]) -> Term:
    variables = tuple(
        Variable(
            _texts([v["text"]])[0],
            arguments.choice("source", v["source"], ("column", "expression", "gaps", "constant")),
            arguments.flag("categorical", v["categorical"]),
            arguments.whole_number("width", v["width"], 0),
            [{key: arguments.finite_array(key, x).tolist() for key, x in state.items()} for state in v["states"]],
            _texts(v.get("order", [])),
        )
        for v in stored["variables"]
    )
    cells, levels = tuple(map(_texts, stored["cells"])), sum(variable.categorical for variable in variables)
    omitted = tuple(map(_texts, stored.get("omitted", [])))
    if not variables or any(len(cell) != levels for cell in cells + omitted):
        raise ValueError("a term's levels do not match its variables")
    center, factor = arguments.number("center", stored["center"]), arguments.non_negative("factor", stored["factor"])
    sd = arguments.positive("sd", stored["sd"]) if "sd" in stored else None
    pooled, (predictor,) = arguments.flag("pooled", stored.get("pooled", False)), _texts([stored.get("predictor", "")])
    effect = arguments.whole_number("effect", stored.get("effect", 0), 0)
    return Term(variables, cells, center, factor, omitted, pooled, sd, predictor=predictor, effect=effect)
