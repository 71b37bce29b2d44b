"""A mode or a posterior as a scorer, where one can stand for it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.analysis.unseen import new_level_draws
from bayesreg.core.capabilities import PairingError
from bayesreg.core.means import FORMULAS
from bayesreg.guards.arguments import Array
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.profile import Profile, Spread
from bayesreg.inputs.sources import sources_of
from bayesreg.messages.labels import listing
from bayesreg.records.training import Training
from bayesreg.serving import ClassScorer, CompoundScorer, Scorer
from bayesreg.serving.posterior import DrawnPredictor, PosteriorScorer

if TYPE_CHECKING:
    from bayesreg.results.mode import Mode
    from bayesreg.results.posterior import Posterior

# A frame's numbers stand for a sparse matrix if more columns than this have at most this share of nonzero entries.
# These are the limits at which the columns of levels are stored sparse.
_SPARSE_COLUMNS, _SPARSE_SHARE = 20, 0.25


def make_scorer(mode: Mode) -> Any:
    training, family = mode.training, mode.training.family
    if (serving := family.serving) is None:
        raise PairingError(f"a scorer has no formula for the mean of {family!r}; save this fit and use predict")
    own, offset = partial(_scorer, training, 0), {"needs_offset": training.has_offset}
    if family.class_axis:
        predictors = [own(*each, "identity") for each in zip(mode.coef, mode.level, strict=True)]
        return ClassScorer(predictors, family.classes, **offset)
    if serving.formula not in FORMULAS:
        return own(mode.coef, mode.level + serving.shift, serving.formula, classes=training.classes, **offset)
    predictors = [own(mode.coef, mode.level, "identity", **offset)]
    predictors += [_scorer(training, k, mode.coef, 0.0, "identity") for k in range(1, len(family.predictors))]
    return CompoundScorer(serving.formula, predictors, serving.constants, training.classes)


def make_posterior_scorer(posterior: Posterior, most: int | None) -> PosteriorScorer:
    training, family, encoding = posterior.training, posterior.training.family, posterior.training.encoding
    kept = np.unique(
        np.linspace(0, posterior.flat.draws - 1, min(most or posterior.flat.draws, posterior.flat.draws)).round()
    ).astype(int)
    draws, names = posterior.flat.take(kept), {name: j for j, name in enumerate(encoding.names)}
    learned = [row.name for row in family.parameters if row.learned and not family.mean_follows_link]
    each = draws.parameters if learned else draws.parameters[:1]
    servings: list[Any] = [family.given({name: own[name] for name in learned}).serving for own in each]
    if servings[0] is None:
        raise PairingError(f"a scorer has no formula for the mean of {family!r}; save this fit and use predict")
    constants = zip(*(own.constants for own in servings), strict=True)
    stacked, predictors = draws.stacked(), []
    coef, levels = stacked.coef.reshape(kept.size, -1, encoding.count), stacked.intercept.reshape(kept.size, -1)
    needs_all = family.class_axis or servings[0].formula in FORMULAS
    for k, predictor in enumerate(family.predictors[: None if needs_all else 1]):
        further = 0 if encoding.owners is None else k
        prefix, reader = (
            f"{predictor.name}~" * bool(further),
            _scorer(training, further, np.ones(encoding.count), 0.0, "identity"),
        )
        level = coef[:, k, names[f"{prefix}intercept"]] if further else levels[:, k] + [own.shift for own in servings]
        new = new_level_draws(posterior, prefix, k)
        rows = coef[:, k, [names[prefix + name] for name in reader.coef]].T
        table = np.vstack([level, rows, *(own[kept] for own in new.values())])
        predictors.append(DrawnPredictor(reader, list(new), np.ascontiguousarray(table)))
    formula = "softmax" if family.class_axis else servings[0].formula
    drawn = [None if own[0] is None else np.resize(own, kept.size) for own in constants]
    return PosteriorScorer(formula, predictors, drawn, training.classes, training.has_offset)


def _scorer(training: Training, predictor: int, coef: Array, intercept: float, link: str, **options: Any) -> Scorer:
    encoding, profile = training.encoding, training.known_profile
    if encoding.owners is not None:
        name, coef, profile = training.family.predictors[predictor].name, coef[encoding.owners == predictor], None
        intercept, coef = (coef[0], coef[1:]) if predictor else (intercept, coef)
        terms = [
            replace(term, predictor="") for term in encoding.terms if term.predictor == name and not term.is_intercept
        ]
        encoding = Encoding.of_terms(terms, encoding.categorical, encoding.fills)
    _require_scorable(encoding)
    needed, kept = (
        None if encoding.labels is None else _needed_columns(encoding, profile),
        np.flatnonzero(coef).tolist(),
    )
    required = None if needed is None else list(dict.fromkeys(needed[j] for j in kept if j in needed))
    # The columns of a matrix, which only a model without categories can be given.
    columns = (
        encoding.names if encoding is training.encoding or encoding.indicators.any() else training.encoding.columns
    )
    places = {name: j for j, name in enumerate(columns)}
    return Scorer(
        {encoding.names[j]: coef[j] for j in kept}, positions=[places[encoding.names[j]] for j in kept],
        columns=len(columns), link=link, intercept=intercept, named=encoding.labels is not None,
        takes_missing=encoding.fills is not None, required=required, **options,
    )  # fmt: skip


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
