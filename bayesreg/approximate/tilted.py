"""Moments of exp(-h u^2 / 2 + g u - penalty(u)): one coefficient's true prior times what all else says of it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx, expit, log_ndtr

from bayesreg.arguments import Array
from bayesreg.priors import Prior
from bayesreg.priors.interfaces import Theta

_NODES, _MASSES = np.polynomial.legendre.leggauss(24)
_DEPTH = 25.0  # The quadrature ends where the log density has fallen this far.


class Tilted(NamedTuple):
    log_mass: Array
    mean: Array
    variance: Array


def require_log_concave(prior: Prior) -> None:
    """Sites need a prior that is a product over coefficients, and one normal cannot stand for several modes."""
    if prior._mode_method != "convex":
        raise ValueError(
            f"method='approx' cannot approximate the posterior under {prior!r}: it needs a convex penalty on each "
            "coefficient separately. Use method='auto', or Laplace, Gaussian, ElasticNet or Bridge with power >= 1"
        )


def tilted_moments(prior: Prior, theta: Theta, factor: Array, h: Array, g: Array) -> Tilted:
    """For h > 0. The mass leaves out the prior's normaliser."""
    if prior._is_elastic_net:
        return _two_sided(h + theta[1] * factor, g, theta[0] * factor)

    def log_density(u: Array) -> Array:
        return (g - 0.5 * h * u) * u - factor * prior._total_penalty(u[..., None], np.ones(1), theta)

    return _by_quadrature(log_density, g / h, h**-0.5)


def _two_sided(h: Array, g: Array, l1: Array) -> Tilted:
    """exp(-h u^2 / 2 + g u - l1 |u|) is a truncated normal on each side of zero."""
    sd = h**-0.5
    right, left = _half_line((l1 - g) * sd), _half_line((l1 + g) * sd)
    above, below = expit(right.log_mass - left.log_mass), expit(left.log_mass - right.log_mass)
    variance = above * right.variance + below * left.variance + above * below * (right.mean + left.mean) ** 2
    log_mass = np.logaddexp(right.log_mass, left.log_mass) + np.log(sd)
    return Tilted(log_mass, sd * (above * right.mean - below * left.mean), variance / h)


def _half_line(a: Array) -> Tilted:
    """Of exp(-x^2 / 2 - a x) on x > 0."""
    below, above = np.minimum(a, 0), np.maximum(a, 0)
    log_mass = np.where(a < 0, below**2 / 2 + log_ndtr(-below), np.log(erfcx(above / 2**0.5) / 2))
    log_mass += np.log(2 * np.pi) / 2
    hazard = np.exp(-log_mass)
    mean = hazard - a
    variance = 1 - hazard * mean
    # Both cancel for large a, where Laplace's continued fraction gives mean = 1 / (a + 2 / (a + 3 / ...)).
    far = a > 20
    large, rest = a[far], 0.0
    for k in range(10, 1, -1):
        rest = k / (large + rest)
    mean[far] = 1 / (large + rest)
    variance[far] = mean[far] * (rest - mean[far])
    return Tilted(log_mass, mean, variance)


def _by_quadrature(log_density: Callable[[Array], Array], unpenalised: Array, widest: Array) -> Tilted:
    """Gauss-Legendre on three pieces that meet at the mode and at zero. The density is log-concave."""
    near, far = np.zeros(widest.size), unpenalised
    for _ in range(70):
        first, second = (2 * near + far) / 3, (near + 2 * far) / 3
        rising = log_density(first) < log_density(second)
        near, far = np.where(rising, first, near), np.where(rising, far, second)
    peak = log_density(near)
    reach = np.outer([-1, 1], widest * (2 * _DEPTH) ** 0.5)
    for shrink in 2.0 ** -(2.0 ** np.arange(4, -3, -1)):
        reach = np.where(log_density(near + reach * shrink) < peak - _DEPTH, reach * shrink, reach)
    edges = np.sort([*reach, 0 * near, np.clip(-near, *reach)], axis=0)
    halves = np.diff(edges, axis=0)[:, None] / 2
    offsets = edges[:-1, None] + halves * (1 + _NODES[:, None])
    masses = halves * _MASSES[:, None] * np.exp(log_density(near + offsets) - peak)
    total = masses.sum(axis=(0, 1))
    mean = (masses * offsets).sum(axis=(0, 1)) / total
    return Tilted(peak + np.log(total), near + mean, (masses * (offsets - mean) ** 2).sum(axis=(0, 1)) / total)
