"""What a smooth term does. Its average slope may be 0 however much it bends."""

from typing import NamedTuple

import numpy as np

from bayesreg.analysis.effects.table import Fitted


class CurveShape(NamedTuple):
    """``size`` is the sd over rows of its part of the linear predictor, which is least and greatest at these values."""

    size: float
    lowest: float
    highest: float


def find_curves(fit: Fitted) -> dict[str, CurveShape]:
    """By column. Of several classes, it is the curve of the one that it moves most."""
    encoding, coefficients, found = fit.setting.encoding, fit.draws or fit.mode, {}
    assert fit.data is not None and coefficients is not None
    for term, span in zip(encoding.terms, encoding.spans, strict=True):
        if term.is_smooth and (data := fit.data.sample).held is not None:
            parts = data.X[:, span] @ coefficients.coef[..., span].mean(axis=0).reshape(-1, term.size).T
            part, column = parts[:, parts.std(axis=0).argmax()], term.variables[0].columns[0]
            x = data.held.numbers(column)
            found[column] = CurveShape(float(part.std()), float(x[np.argmin(part)]), float(x[np.argmax(part)]))
    return found
