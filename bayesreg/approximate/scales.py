"""Sigma and the learned strengths, moved towards the peak of their approximate marginal posterior.

The slope, and so the fixed point, is that of EM. But EM crawls when the data say little about most coefficients, so
the step is Newton's, with each coefficient integrated out against its cavity.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesreg.approximate.tilted import tilted_moments
from bayesreg.arguments import Array
from bayesreg.sampling.scales import Scales

_DIFFERENCE = 1e-4
_LONGEST_STEP = 1.0


class Evidence(NamedTuple):
    """What the current approximation says about the scales."""

    factor: Array  # This and the next three have an entry for each penalised coefficient.
    h: Array  # Its cavity is exp(-h u^2 / 2 + g u).
    g: Array
    determined: Array  # The share of its precision that comes from the data.
    loss: float  # At the mean.
    spare_rows: float  # The total weight, less the fit's degrees of freedom.


def scale_step(scales: Scales, z: Array, evidence: Evidence) -> Array:
    """A change of z."""
    axes = np.eye(3)[list(scales.sampled.values())]
    if not axes.size:
        return np.zeros(3)
    slope = _slope(scales, z, axes, evidence)
    bend = np.array([slope - _slope(scales, z + 1e-2 * axis, axes, evidence) for axis in axes]) / 1e-2
    if evidence.factor.size:
        # Cavities are held still above. In truth, widening every prior at once also weakens every cavity.
        widening = _derivatives(lambda at: np.log(scales.prior._variance(np.ones(1), scales.theta(at))[0]) / 2, z, axes)
        bend += np.outer(widening, widening) * (evidence.determined @ (1 - evidence.determined))
    bends, directions = np.linalg.eigh((bend + bend.T) / 2)
    slopes = slope @ directions
    return directions @ (slopes / np.maximum(np.abs(bends), np.abs(slopes) / _LONGEST_STEP + 1e-12)) @ axes


def _slope(scales: Scales, z: Array, axes: Array, evidence: Evidence) -> Array:
    """Of the log posterior of z: by Fisher's identity, the expected slope of the joint density."""
    prior, factor = scales.prior, evidence.factor
    sizes = tilted_moments(prior, scales.theta(z), factor, evidence.h, evidence.g).sizes @ factor if factor.size else 0

    def expected(at: Array) -> float:
        total = sum(float(density.at(at[place])) for place, density in scales.densities.items())
        total -= evidence.loss * np.exp(-2 * at[0]) + evidence.spare_rows * at[0] if "sigma" in scales.sampled else 0
        if factor.size:
            total -= np.dot(scales.theta(at), sizes) + prior._log_normaliser(factor, scales.theta(at))
        return total

    return _derivatives(expected, z, axes)


def _derivatives(function: Callable[[Array], float], z: Array, axes: Array) -> Array:
    return np.array([function(z + step) - function(z - step) for step in _DIFFERENCE * axes]) / (2 * _DIFFERENCE)
