"""Moments of exp(-h u^2 / 2 + g u - penalty(u)): one coefficient's true prior times what all else says of it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx, expit, log_ndtr

from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.priors import Prior

_NODES, _MASSES = np.polynomial.legendre.leggauss(24)
_DEPTH = 25.0  # The quadrature ends where the log density has fallen this far.


class Tilted(NamedTuple):
    mean: Array
    variance: Array
    sizes: dict[str, Array]  # The expected penalty at factor 1, per unit of each strength.


class _HalfLine(NamedTuple):
    log_mass: Array
    mean: Array
    variance: Array


def tilted_moments(prior: Prior, strengths: dict[str, float], factor: Array, h: Array, g: Array) -> Tilted:
    """For h > 0, and ``strengths`` in absolute units."""
    if Capability.ELASTIC_NET in prior.offers:
        return _two_sided(h + strengths.get("l2", 0) * factor, g, strengths.get("l1", 0) * factor)

    def penalty(u: Array, strengths: dict[str, float] = strengths) -> Array:
        return prior.density(**strengths).penalty(u[..., None], np.ones(1))

    def fall(u: Array, step: Array) -> Array:
        return (h * (u + step / 2) - g) * step + factor * (penalty(u + step) - penalty(u))

    nodes, masses = _quadrature(fall, g / h, h**-0.5)
    mean, zeros = np.sum(masses * nodes, axis=0), dict.fromkeys(strengths, 0.0)
    sizes = {name: np.sum(masses * penalty(nodes, zeros | {name: 1.0}), axis=0) for name in strengths}
    return Tilted(mean, np.sum(masses * (nodes - mean) ** 2, axis=0), sizes)


def _two_sided(h: Array, g: Array, l1: Array) -> Tilted:
    """exp(-h u^2 / 2 + g u - l1 |u|) is a truncated normal on each side of zero."""
    sd = h**-0.5
    right, left = _half_line((l1 - g) * sd), _half_line((l1 + g) * sd)
    above, below = expit(right.log_mass - left.log_mass), expit(left.log_mass - right.log_mass)
    variance = above * right.variance + below * left.variance + above * below * (right.mean + left.mean) ** 2
    mean, size = sd * (above * right.mean - below * left.mean), sd * (above * right.mean + below * left.mean)
    return Tilted(mean, variance / h, {"l1": size, "l2": (mean**2 + variance / h) / 2})


def _half_line(a: Array) -> _HalfLine:
    """Of exp(-x^2 / 2 - a x) on x > 0."""
    below, above = np.minimum(a, 0), np.maximum(a, 0)
    log_mass = np.where(a < 0, below**2 / 2 + log_ndtr(-below), np.log(erfcx(above / 2**0.5) / 2))
    log_mass += np.log(2 * np.pi) / 2
    hazard = np.exp(-log_mass)
    mean = hazard - a
    variance = 1 - hazard * mean
    # Both cancel for large a, where Laplace's continued fraction gives mean = 1 / (a + 2 / (a + 3 / ...)).
    far = a > 20
    large, rest = a[far], np.zeros(far.sum())
    for k in range(10, 1, -1):
        rest = k / (large + rest)
    mean[far] = 1 / (large + rest)
    variance[far] = mean[far] * (rest - mean[far])
    return _HalfLine(log_mass, mean, variance)


def _quadrature(fall: Callable[[Array, Array], Array], unpenalised: Array, widest: Array) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and normalised masses, on three pieces that meet at the mode and at zero.

    ``fall(u, step)`` is how far the log density, which is concave, drops from u to u + step.
    """
    mode, far = np.zeros(widest.size), unpenalised
    for _ in range(70):
        third = (far - mode) / 3
        rising = fall(mode + third, third) < 0
        mode, far = np.where(rising, mode + third, mode), np.where(rising, far, far - third)
    reach = np.outer([-1, 1], widest * (2 * _DEPTH) ** 0.5)
    for shrink in 2.0 ** -(2.0 ** np.arange(4, -3, -1)):
        reach = np.where(fall(mode, reach * shrink) > _DEPTH, reach * shrink, reach)
    edges = np.sort([*reach, 0 * mode, np.clip(-mode, *reach)], axis=0)
    halves = np.diff(edges, axis=0)[:, None] / 2
    steps = np.concatenate(edges[:-1, None] + halves * (1 + _NODES[:, None]))
    masses = np.concatenate(halves * _MASSES[:, None]) * np.exp(-fall(mode, steps))
    return mode + steps, masses / masses.sum(axis=0)
