"""Running sums of exponentials, which neither overflow nor underflow however far apart the exponents are.

Each term and each sum is held relative to exp(level), where the levels never fall and lie near the largest exponent so
far. For ordinary data they are all the same. PyMC's export registers its own versions of both functions.
"""

from functools import singledispatch
from typing import Any

import numpy as np

BAND = 200.0  # A sum's largest term is at least exp(-BAND), so even the square of its inverse is finite.


@singledispatch
def running_levels(exponents: Any) -> Any:
    """Along the first axis: the largest exponent so far, rounded up to a whole number of bands below the last."""
    largest = np.maximum.accumulate(exponents)
    return largest[-1] - BAND * np.floor((largest[-1] - largest) / BAND)


@singledispatch
def running_sums(values: Any, levels: Any) -> Any:
    """Along the first axis: the sum over s <= t of values[s] * exp(levels[s] - levels[t])."""
    if (levels[0] == levels[-1]).all():
        return np.cumsum(values, axis=0)
    sums, span = np.array(values, dtype=float), 1
    while span < len(sums):  # Each pass doubles the number of terms that a sum holds.
        sums[span:] += sums[:-span] * np.exp(levels[:-span] - levels[span:])
        span *= 2
    return sums
