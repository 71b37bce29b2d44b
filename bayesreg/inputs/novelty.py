"""Telling the user where rows to predict are unlike those that the model was fitted to."""

import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import Matrix, as_dense
from bayesreg.inputs.encoding import Encoding, Unseen
from bayesreg.inputs.terms import as_number
from bayesreg.inputs.transforms import s
from bayesreg.messages.labels import listing

_FAR = 10  # Training ranges. A long-tailed column often has a new row a few beyond its range.


def warn_of_novelty(encoding: Encoding, unseen: Unseen) -> None:
    terms = [encoding.terms[place] for place in unseen.terms]
    gap = np.array([term.variables[0].source == "gaps" for term in terms])
    if not gap.all():
        names = [unseen.names[j] for j in np.flatnonzero(~gap)]
        known = (name for place in set(unseen.terms) for name in encoding.names[encoding.spans[place]])
        source = "the fitted spread between groups" if all(term.pooled for term in terms) else "the prior alone"
        warn(
            f"{_rows_with(unseen.matrix[:, ~gap])} have levels that the fit never saw: {listing(names, 3)}. Their "
            f"effects come from {source}.{_respelling(known, unseen.names)}",
            ModelWarning,
        )
    if lacking := [terms[j].name for j in np.flatnonzero(gap)]:
        warn(
            f"{_rows_with(unseen.matrix[:, gap])} lack a value of {listing(lacking)}, which "
            "no training row did. The training mean stands in as if it were known, so the predictions are rough and "
            "their intervals too narrow. Fill the gaps, or do not rely on those rows.",
            ModelWarning,
        )


def warn_if_far(encoding: Encoding, matrix: Matrix, places: Array, low: Array, high: Array) -> None:
    """Of the features at ``places``, whose training values ran from ``low`` to ``high``."""
    if not places.size or not matrix.shape[0]:
        return
    least, most = (np.ravel(as_dense(extreme(axis=0)))[places] for extreme in (matrix.min, matrix.max))
    width = high - low
    one = np.maximum(most - high, low - least) > _FAR * width
    every = (np.maximum(least - high, low - most) > width) & (matrix.shape[0] > 1)
    if (far := np.flatnonzero(one | every)).size:
        j, others = far[0], [encoding.names[place] for place in places[far[1:]]]
        warn(
            f"Column {encoding.names[places[j]]!r} runs from {least[j]:.4g} to {most[j]:.4g} here, but from "
            f"{low[j]:.4g} to {high[j]:.4g} in training{f', and {listing(others, 3)} stray as far' * bool(others)}. "
            "Check the units: so far out, predictions and intervals rest on the model's form alone.",
            ModelWarning,
        )


def warn_if_beyond_curves(encoding: Encoding, matrix: Matrix) -> None:
    for term, span in zip(encoding.terms, encoding.spans, strict=True):
        # The outermost splines rise towards the ends, and go on rising past them.
        if term.is_smooth and term.width == term.variables[0].width:
            state = term.variables[0].states[-1]
            low, high = state["range"]
            at_ends = s(state, np.array([low, high]), (width := term.variables[0].width))[[0, 1], [0, -1]]
            outermost = (
                as_dense(matrix[:, first : span.stop : width]) for first in (span.start, span.start + width - 1)
            )
            beyond = np.hstack([own > end + 1e-9 for own, end in zip(outermost, at_ends, strict=True)]).any(axis=1)
            if beyond.any():
                warn(
                    f"{beyond.sum():,} of {beyond.size:,} rows lie beyond the range of {term.name} in training, "
                    f"{low:.4g} to {high:.4g}. There the curve goes on as a straight line, which the data cannot "
                    "vouch for.",
                    ModelWarning,
                )


def _rows_with(columns: Any) -> str:
    return f"{np.count_nonzero(np.diff(columns.indptr)):,} of {columns.shape[0]:,} rows"


def _loosely(name: str) -> Any:
    """Codes lose their leading zeros on the way through a spreadsheet, and text changes its case and padding."""
    term, _, level = name.removesuffix("]").partition("[")
    level = unicodedata.normalize("NFKC", level).strip().casefold().removesuffix(".")
    number = {"true": 1.0, "false": 0.0}.get(level, as_number(level))
    return term, level if number is None else number


def _respelling(known: Iterable[str], new: Iterable[str]) -> str:
    by_spelling = {_loosely(name): name for name in known}
    for name in new:
        if like := by_spelling.get(_loosely(name)):
            return f" If {name!r} is the fit's {like!r}, give the column the type and spelling it had in training."
    return ""


def warn_if_respelled(earlier: Encoding, later: Encoding) -> None:
    """An update learns new levels without a word, and so would keep a misspelt one for good."""
    if (new := sorted(set(later.names).difference(earlier.names))) and (hint := _respelling(earlier.names, new)):
        warn(f"A new level is spelled nearly as an old one, and stays apart from it.{hint}", ModelWarning)
