"""Sigma and the learned strengths, moved towards the peak of their approximate marginal posterior.

The fixed point is that of EM, which itself crawls when the data say little about most coefficients. So each
coefficient is integrated out against its cavity, and sigma is charged for the degrees of freedom that the fit uses.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from bayesreg.approximate.tilted import tilted_moments
from bayesreg.arguments import Array
from bayesreg.sampling.scales import Scales

_DIFFERENCE = 1e-2
_LONGEST_STEP = 1.0


def scale_step(
    scales: Scales, z: Array, factor: Array, cavity: tuple[Array, Array], loss: float, spare_rows: float
) -> Array:
    """A change of z. ``loss`` is at the mean, and ``spare_rows`` is the total weight less the degrees of freedom."""
    step, places = np.zeros(3), list(scales.sampled.values())

    def log_posterior(change: Array) -> float:
        moved = z.copy()
        moved[places] += change
        total = sum(float(density.at(moved[place])) for place, density in scales.densities.items())
        if "sigma" in scales.sampled:
            total -= loss * np.exp(-2 * moved[0]) + spare_rows * change[0]
        if factor.size:
            theta, (h, g) = scales.theta(moved), cavity
            total += np.sum(tilted_moments(scales.prior, theta, factor, h, g).log_mass)
            total -= scales.prior._log_normaliser(factor, theta)
        return total

    if places:
        step[places] = _newton_step(log_posterior, len(places))
    return step


def _newton_step(function: Callable[[Array], float], size: int) -> Array:
    """Uphill from zero, by finite differences."""
    axes, centre = _DIFFERENCE * np.eye(size), function(np.zeros(size))
    ahead, behind = (np.array([function(sign * axis) - centre for axis in axes]) for sign in (1, -1))
    hessian = np.diag(ahead + behind)
    for i, j in combinations(range(size), 2):
        hessian[i, j] = hessian[j, i] = function(axes[i] + axes[j]) - centre - ahead[i] - ahead[j]
    bends, directions = np.linalg.eigh(hessian / _DIFFERENCE**2)
    slopes = (ahead - behind) / (2 * _DIFFERENCE) @ directions
    return directions @ (slopes / np.maximum(np.abs(bends), np.abs(slopes) / _LONGEST_STEP + 1e-12))
