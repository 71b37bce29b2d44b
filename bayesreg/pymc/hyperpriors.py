"""Hyperpriors in PyMC, all from the one form of their log density."""

import math
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import log as log_transform

from bayesreg.core.hyperpriors import LogDensity
from bayesreg.pymc.forms import mark
from bayesreg.pymc.symbolic import Tensor, draw_shape, real


def log_density(law: LogDensity, z: Tensor) -> Tensor:
    """``law.at(z)`` as a graph."""
    s = law.power * (z - law.location)
    total = law.constant + law.linear * s - law.quadratic * s**2 - law.softplus * pt.softplus(s)
    return total - law.exponential * pt.exp(s) if law.exponential else total


def positive_variable(name: str, law: LogDensity, shift: Any = 0.0) -> Tensor:
    """A random variable x for which log(x) - shift follows ``law``."""

    def logp(x: Tensor, shift: Tensor) -> Tensor:
        return pt.switch(x > 0, log_density(law, pt.log(x) - shift) - pt.log(x), -math.inf)

    def draw(shift: Tensor, size: Tensor) -> Tensor:
        return pt.exp(shift + law.location + _draw_standardised(law, draw_shape(size, shift)) / law.power)

    def support_point(rv: Tensor, size: Tensor, shift: Tensor) -> Tensor:
        return pt.full(draw_shape(size, shift), pt.exp(shift + law.location))

    options = {"support_point": support_point, "default_transform": log_transform, "class_name": "Hyperprior"}
    return mark(pm.CustomDist(name, real(shift), dist=draw, logp=logp, **options), hyperprior=True)


def signed_variable(name: str, law: LogDensity, log_stretch: Any = 0.0) -> Tensor:
    """A random variable x, of either sign, for which x / exp(log_stretch) follows ``law``."""

    def logp(x: Tensor, log_stretch: Tensor) -> Tensor:
        return log_density(law, x * pt.exp(-log_stretch)) - log_stretch

    def draw(log_stretch: Tensor, size: Tensor) -> Tensor:
        return pt.exp(log_stretch) * (law.location + _draw_standardised(law, draw_shape(size, log_stretch)) / law.power)

    def support_point(rv: Tensor, size: Tensor, log_stretch: Tensor) -> Tensor:
        return pt.full(draw_shape(size, log_stretch), pt.exp(log_stretch) * law.peak())

    options = {"support_point": support_point, "class_name": "SignedHyperprior"}
    return mark(pm.CustomDist(name, real(log_stretch), dist=draw, logp=logp, **options), hyperprior=True)


def _draw_standardised(law: LogDensity, size: Any) -> Tensor:
    """s is normal, or exp(s) is gamma, or exp(s) is a ratio of gammas: whichever term closes the right tail."""
    if law.quadratic:
        return pm.Normal.dist(law.linear / (2 * law.quadratic), (2 * law.quadratic) ** -0.5, size=size)
    rate = real(law.exponential) if law.exponential else pm.Gamma.dist(law.softplus - law.linear, 1.0, size=size)
    return pt.log(pm.Gamma.dist(law.linear, 1.0, size=size) / rate)
