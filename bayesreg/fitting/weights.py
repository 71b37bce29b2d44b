"""Whether the weights count observations, in the families whose posterior takes them to."""

import math
import operator

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.fitting.specification import Specification
from bayesreg.inputs.dataset import Dataset
from bayesreg.messages.front_end import either, option
from bayesreg.responses import is_whole

_NEAR_ONE = 1.5  # A mean weight within this factor of 1 changes a posterior sd by about a fifth at most.
_MANY_COPIES = 100
_FEWEST_TO_JUDGE = 20


def warn_if_not_counts(spec: Specification) -> None:
    """For whatever depends on the number of observations. With no dispersion to learn, the weights' sum sets it."""
    data, total = spec.data, spec.training.total_weight
    if data.family.weights_are_precisions:
        return
    in_memory, rows = None if data.is_partitioned else data.sample.weighted_rows(), data.copy_count
    if in_memory is not None and data.family.response.has_exposures:
        _warn_if_rates_lack_exposures(in_memory)
    if 1 / _NEAR_ONE <= total / rows <= _NEAR_ONE:
        return
    doubtful = data.total(_fractional, operator.or_) or (in_memory is not None and _too_many_copies(in_memory))
    if doubtful:
        factor = math.sqrt(max(total / rows, rows / total))
        exposures = ""
        if data.family.response.is_discrete and not data.family.response.is_label:
            exposures = " If they are exposures, give their logarithm as the offset."
        warn(
            f"Under {option('family', data.family.name)} a row of weight k tells as much as k rows, so these "
            f"{rows:,.0f} rows count as {total:,.{0 if total >= 100 else 3}{'f' if total >= 100 else 'g'}}. If the "
            f"weights count copies, give them as {either('frequency=', '--frequency')}. Otherwise "
            f"intervals are about {factor:.3g} times too {'narrow' if total > rows else 'wide'}, and a learned "
            "strength and leave-one-out scores are off too. For survey or relative weights, divide them by their "
            f"mean{either(', as in weights=w / w.mean()', '')}.{exposures}",
            ModelWarning,
        )


def _warn_if_rates_lack_exposures(data: Dataset) -> None:
    if (data.copy_weights == 1).all() and not is_whole(data.y).all():
        warn(
            f"y holds rates such as {data.y[~is_whole(data.y)][0]:.4g}, but there are no weights, so each of the "
            f"{data.y.size:,} rows counts as one unit of exposure, and that sets the width of the intervals. Give the "
            f"exposures as {either('weights=', '--weights')}.",
            ModelWarning,
        )


def _fractional(data: Dataset, first_row: int = 0) -> bool:
    """Whether some weight is no count of copies or trials, and no exposure of a rate."""
    weights = data.copy_weights
    if data.family.response.has_exposures and (not is_whole(data.y).all() or is_whole(data.y * weights).all()):
        return False
    return not is_whole(weights).all()


def _too_many_copies(data: Dataset) -> bool:
    """Whole weights may be a survey's, rounded. Hundreds of true copies would not all have the same response.

    So in a table of frequencies the responses repeat, and so do the rows of X.
    """
    if data.y.size < _FEWEST_TO_JUDGE or np.median(data.copy_weights) < _MANY_COPIES:
        return False
    if data.family.response.is_discrete and not is_whole(data.y).all():  # Trials or exposures.
        return False
    projection = data.X @ np.random.default_rng(0).standard_normal(data.X.shape[1])
    return max(np.unique(data.y).size, np.unique(projection).size) > 0.9 * data.y.size
