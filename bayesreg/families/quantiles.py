"""Quantiles of a mixture over posterior draws, from its distribution function."""

from collections.abc import Callable

import numpy as np

from bayesreg.arguments import Array


def count_quantile(cdf: Callable[[Array], Array], mean: Array, variance: Array, level: float) -> Array:
    """The smallest count whose ``cdf`` reaches ``level``, per row, by bisection between Cantelli's bounds."""
    below = np.maximum(np.ceil(mean - np.sqrt(variance * (1 - level) / level)) - 2, -1)
    above = np.minimum(np.ceil(mean + np.sqrt(variance * level / (1 - level))), 2.0**52)
    while (undecided := above - below > 1).any():
        middle = np.where(undecided, np.floor((below + above) / 2), above)
        reached = cdf(middle) >= level
        below, above = np.where(reached | ~undecided, below, middle), np.where(reached, middle, above)
    return above


def continuous_quantile(cdf: Callable[[Array], Array], start: Array, spread: Array, level: float) -> Array:
    """Where ``cdf`` equals ``level``, per row. The bracket doubles until it holds that, as there may be no variance."""
    below, above, reach = start - spread, start + spread, spread
    while ((low := cdf(below) > level) | (high := cdf(above) < level)).any() and reach.max() < 1e300:
        reach = 2 * reach
        below, above = below - low * reach, above + high * reach
    # To a ten-thousandth of the spread, which is well within the Monte Carlo error of the draws.
    for _ in range(int(np.log2(np.max((above - below) / spread, initial=1))) + 14):
        reached = cdf(middle := (below + above) / 2) >= level
        below, above = np.where(reached, below, middle), np.where(reached, middle, above)
    return (below + above) / 2
