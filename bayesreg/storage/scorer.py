"""A mode as a scorer, where one can stand for it."""

import numpy as np

from bayesreg.inputs.encoding import Encoding
from bayesreg.labels import listing
from bayesreg.records import ModeRecord
from bayesreg.serving import Scorer


def make_scorer(mode: ModeRecord) -> Scorer:
    setting, encoding, kept = mode.setting, mode.setting.encoding, np.flatnonzero(mode.coef).tolist()
    _require_scorable(encoding)
    return Scorer(
        {encoding.names[j]: mode.coef[j] for j in kept}, positions=kept, columns=mode.coef.size,
        link=setting.family.link.name, intercept=mode.intercept, classes=setting.classes,
        named=encoding.labels is not None, needs_offset=setting.has_offset, takes_missing=encoding.fills is not None,
    )  # fmt: skip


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
