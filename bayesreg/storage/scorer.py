"""A mode as a scorer, where one can stand for it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.core.capabilities import PairingError
from bayesreg.guards.arguments import Array
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.profile import Profile, Spread
from bayesreg.inputs.sources import sources_of
from bayesreg.messages.labels import listing
from bayesreg.serving import ClassScorer, Scorer

if TYPE_CHECKING:
    from bayesreg.results.mode import Mode

# A frame's numbers stand for a sparse matrix if more columns than this have at most this share of nonzero entries.
# These are the limits at which the columns of levels are stored sparse.
_SPARSE_COLUMNS, _SPARSE_SHARE = 20, 0.25


def make_scorer(mode: Mode) -> Any:
    training, encoding = mode.training, mode.training.encoding
    if not training.family.mean_follows_link:
        raise PairingError(
            f"a scorer applies a link to the linear predictor, which does not give the mean of {training.family!r}; "
            "save this fit and use predict"
        )
    _require_scorable(encoding)
    needed = None if encoding.labels is None else _needed_columns(encoding, training.known_profile)

    def scorer(coef: Array, intercept: float, link: str, **options: Any) -> Scorer:
        kept = np.flatnonzero(coef).tolist()
        required = None if needed is None else list(dict.fromkeys(needed[j] for j in kept if j in needed))
        return Scorer(
            {encoding.names[j]: coef[j] for j in kept}, positions=kept, columns=coef.size, link=link,
            intercept=intercept, named=encoding.labels is not None, takes_missing=encoding.fills is not None,
            required=required, **options,
        )  # fmt: skip

    if training.family.class_axis:
        predictors = [scorer(*each, "identity") for each in zip(mode.coef, mode.level, strict=True)]
        return ClassScorer(predictors, training.family.classes, needs_offset=training.has_offset)
    return scorer(
        mode.coef, mode.level, training.family.link.name, classes=training.classes, needs_offset=training.has_offset
    )


def _needed_columns(encoding: Encoding, profile: Profile | None) -> dict[int, str]:
    """For each feature's place, the column that a record must have, unless its absence means something.

    An absent category is the level "missing" if gaps are indicated, and an absent sparse feature is 0.
    """
    sources = sources_of(encoding)
    numbers = [source for source in sources if not source.categorical]
    sparse = [False] * len(numbers) if profile is None else [_is_sparse(Spread(*row)) for row in profile.numbers]
    many = sum(sparse) > _SPARSE_COLUMNS
    needed = {source.place: source.name for source, own in zip(numbers, sparse, strict=True) if not (many and own)}
    if encoding.fills is None:
        for term, span in zip(encoding.terms, encoding.spans, strict=True):
            needed |= dict.fromkeys(range(span.start, span.stop), term.name) if term.is_indicator else {}
    return needed


def _is_sparse(column: Spread) -> bool:
    """Of a word count or an indicator, mean^2 / (mean^2 + sd^2) is about the share of rows that are not 0."""
    return column.low == 0 and column.mean**2 <= _SPARSE_SHARE * (column.mean**2 + column.sd**2)


def _require_scorable(encoding: Encoding) -> None:
    """A scorer takes what it does not know as 0, so it would be silently wrong about these."""
    plain = {term.name for term in encoding.terms if not term.is_indicator}
    levels = [term for term in encoding.terms if term.is_indicator and term.variables[0].source == "column"]
    if derived := encoding.derived + [f"C({term.name})" for term in levels if term.name in plain]:
        raise ValueError(
            f"a scorer reads columns and levels as they are, so it cannot compute {listing(derived)}; "
            "make those columns of the frame and fit again, or save this fit and use predict"
        )
    if centred := [term.name for term in levels if term.center]:
        raise ValueError(
            f"a scorer gives unseen levels 0, but the prior centres those of {listing(centred)} elsewhere; "
            "give them center=0, or save this fit and use predict"
        )
