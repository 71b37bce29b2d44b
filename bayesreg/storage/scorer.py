"""A mode as a scorer, where one can stand for it."""

from typing import Any

import numpy as np

from bayesreg.arguments import Array
from bayesreg.inputs.encoding import Encoding
from bayesreg.labels import listing
from bayesreg.records import ModeRecord
from bayesreg.serving import ClassScorer, Scorer


def make_scorer(mode: ModeRecord) -> Any:
    setting, encoding = mode.setting, mode.setting.encoding
    _require_scorable(encoding)

    def scorer(coef: Array, intercept: float, link: str, **options: Any) -> Scorer:
        kept = np.flatnonzero(coef).tolist()
        return Scorer(
            {encoding.names[j]: coef[j] for j in kept}, positions=kept, columns=coef.size, link=link,
            intercept=intercept, named=encoding.labels is not None, takes_missing=encoding.fills is not None, **options,
        )  # fmt: skip

    if setting.family.predictors:
        predictors = [scorer(*each, "identity") for each in zip(mode.coef, mode.intercept, strict=True)]
        return ClassScorer(predictors, setting.family.classes, needs_offset=setting.has_offset)
    return scorer(
        mode.coef, mode.intercept, setting.family.link.name, classes=setting.classes, needs_offset=setting.has_offset
    )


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
