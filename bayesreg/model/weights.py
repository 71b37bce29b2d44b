"""Whether the weights count observations, as a posterior takes them to."""

import math
import operator
from typing import Any

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.arguments import Array
from bayesreg.core.capabilities import Capability
from bayesreg.families.base import Response, is_whole
from bayesreg.front_end import either
from bayesreg.inputs.column_checks import warn_if_unsized
from bayesreg.inputs.dataset import Dataset
from bayesreg.model.specification import Specification

_NEAR_ONE = 1.5  # A mean weight within this factor of 1 changes a posterior sd by about a fifth at most.
_MANY_COPIES = 100
_FEWEST_TO_JUDGE = 20


def warn_if_not_counts(spec: Specification, coef: Array | None = None, intercept: Any = 0.0) -> None:
    """For whatever depends on the number of observations. A fit, if there is one, can show weights to be precisions."""
    data, rows, total = spec.data, spec.setting.rows, spec.setting.total_weight
    if isinstance(data, Dataset) and data.family.response is Response.COUNT:
        warn_if_unsized(data.weighted_rows())
    if 1 / _NEAR_ONE <= total / rows <= _NEAR_ONE:
        return
    if not isinstance(data, Dataset):
        doubtful = data.total(_fractional, operator.or_)
    else:
        data = data.weighted_rows()
        doubtful = _fractional(data) or _too_many_copies(data)
        if doubtful and coef is not None and Capability.QUADRATIC_LOSS in data.family.offers:
            # With sigma given, weights of 1 / variance are right as they are: then w r^2 / sigma^2 averages 1.
            residual = data.y - data.offset_or_zeros - intercept - data.X @ coef
            doubtful = not 0.2 < data.weights @ residual**2 / rows / spec.data.family.fixed_sigma**2 < 5
    if doubtful:
        factor = math.sqrt(max(total / rows, rows / total))
        exposures = " If they are exposures, give their logarithm as the offset." * (
            data.family.response is Response.COUNT
        )
        warn(
            f"A weight of k counts as k copies of its row, so these {rows:,} rows count as "
            f"{total:,.{0 if total >= 100 else 3}{'f' if total >= 100 else 'g'}}. Unless the weights are such counts, "
            f"intervals are about {factor:.3g} times too {'narrow' if total > rows else 'wide'}, and a learned "
            "strength and leave-one-out scores are off too. For survey or relative weights, divide them by their "
            f"mean{either(', as in weights=w / w.mean()', '')}.{exposures}",
            ModelWarning,
        )


def _fractional(data: Dataset, first_row: int = 0) -> bool:
    """Whether some weight is no count of copies or trials, and no exposure of a rate."""
    if data.family.response is Response.COUNT and (not is_whole(data.y).all() or is_whole(data.y * data.weights).all()):
        return False
    return not is_whole(data.weights).all()


def _too_many_copies(data: Dataset) -> bool:
    """Whole weights may be a survey's, rounded. Hundreds of true copies would not all have the same response.

    So in a table of frequencies the responses repeat, and so do the rows of X.
    """
    if data.y.size < _FEWEST_TO_JUDGE or np.median(data.weights) < _MANY_COPIES:
        return False
    if data.family.is_discrete and not is_whole(data.y).all():  # Trials or exposures.
        return False
    projection = data.X @ np.random.default_rng(0).standard_normal(data.X.shape[1])
    return max(np.unique(data.y).size, np.unique(projection).size) > 0.9 * data.y.size
