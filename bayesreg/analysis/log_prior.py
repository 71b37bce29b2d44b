"""The normalised log prior density of each draw, in the user's units."""

from typing import NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.priors import Gaussian, Horseshoe, Prior
from bayesreg.sampling.scales import Scales

_BLOCK_NUMBERS = 2**20


class JointPrior(NamedTuple):
    """p(sigma) p(strengths | sigma) p(coef | strengths, sigma) p(intercept). It acts on (coef - center) * ``sd``."""

    scales: Scales
    sd: Array
    intercept: Gaussian | None

    def log_densities(self, coef: Array, intercept: Array, sampled: dict[str, Array]) -> dict[str, Array]:
        """Each factor by its variable's name, for draws of coef (draws, p) and the rest (draws,). Flat ones add 0."""
        scales = self.scales
        z = np.array([scales.from_user({name: sampled[name][k] for name in sampled}) for k in range(len(coef))])
        found = {"coef": _of_coefficients(scales.prior, coef, np.array([scales.theta(each) for each in z]), self.sd)}
        if self.intercept is not None:
            found["intercept"] = self.intercept.logpdf(intercept[:, None])
        for name, place in scales.sampled.items():
            # From the density of z: a logarithm, or for a signed strength its value over a power of sigma.
            signed = name == scales.signed
            stretch = scales._missing_power(scales.strengths[0]) * z[:, 0] if signed else np.log(sampled[name])
            found[name] = scales.densities[place].at(z[:, place]) - stretch
        return found


def _of_coefficients(prior: Prior, coef: Array, theta: Array, sd: Array) -> Array:
    center, factor = prior._columns(coef.shape[1])
    kept = factor > 0
    if isinstance(prior, Horseshoe) and kept.any():
        step, total = max(1, _BLOCK_NUMBERS // coef.shape[1]), np.full(len(coef), np.log(sd[kept]).sum())
        for some in (slice(start, start + step) for start in range(0, len(coef), step)):
            u = ((coef[some] - center) * sd)[:, kept]
            total[some] += _horseshoe(u, 1 / (theta[some, :1] * factor[kept]), theta[some, 1:] * factor[kept]).sum(1)
        return total
    total = np.array([prior._logpdf(draw, tuple(strengths), sd) for draw, strengths in zip(coef, theta, strict=True)])
    if prior._has_point_mass:
        # Its own measure changes with the slab's width. Against a unit mass at the center plus d coef, an included
        # coefficient has the slab's normaliser, and an excluded one no Jacobian.
        for k, draw in enumerate(coef):
            inside = kept & (draw != center)
            total[k] += np.log(theta[k, 1] * factor[inside] / (2 * np.pi)).sum() / 2 - np.log(sd[kept & ~inside]).sum()
    return total


def _horseshoe(u: Array, tau: Array, slab: Array) -> Array:
    """The log density with the local scale tau e^t integrated out. ``slab`` is the slab's precision.

    It is exp(-slab u^2 / 2) g(|u| / tau, slab tau^2) / tau, where
    g(a, b) = integral of sqrt((e^-2t + b) / 2 pi) exp(-a^2 e^-2t / 2) / (pi cosh t) dt.
    One integral for each draw of each coefficient would take minutes, so log g is interpolated, to about 1e-9.
    """
    from scipy.interpolate import RectBivariateSpline

    log_a, log_b = np.log(np.maximum(np.abs(u) / tau, 1e-100)), np.log(np.maximum(slab * tau**2, 1e-100))
    grid_a, grid_b = (np.arange(values.min() - 1, values.max() + 1, 0.1) for values in (log_a, log_b))
    step = 0.125  # The trapezoid rule converges geometrically.
    t = np.arange(grid_a[0] - 4, max(grid_a[-1], 0) + 36, step)[:, None]
    weights = np.sqrt((np.exp(-2 * t) + np.exp(grid_b)) / (2 * np.pi)) * step / (np.pi * np.cosh(t))
    g = np.exp(-np.exp(2 * (grid_a - t)) / 2).T @ weights
    return RectBivariateSpline(grid_a, grid_b, np.log(g), kx=5, ky=5).ev(log_a, log_b) - slab * u**2 / 2 - np.log(tau)
