"""The elastic net as a PyMC distribution; the Laplace and Gaussian priors are its two ends.

With u = (x - center) * sd, the density of x is sd exp(-factor (l1 |u| + l2 u^2 / 2)) / Z, and 1 where factor is 0.
"""

import math
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters

from bayesreg.priors import Prior
from bayesreg.pymc.tensors import Tensor, at_center, draw_shape, real, require_proper

_SERIES_FROM = 20.0  # Of l1 / sqrt(l2). Eight terms reach rounding error there.
_NEWTON_STEPS = 3  # The start is within 10% of the answer.


def variable(
    name: str, prior: Prior, theta: list[Any], *, center: Any, sd: Any, factor: Any, dims: Any = None, shape: Any = None
) -> Tensor:
    return pm.CustomDist(
        name,
        *map(real, (center, sd, factor, *theta)),
        dist=_draw,
        logp=_log_density,
        support_point=at_center,
        class_name=type(prior).__name__,
        dims=dims,
        shape=shape,
    )


def _log_half_mass(l1: Tensor, l2: Tensor) -> Tensor:
    """The log of the integral of exp(-l1 u - l2 u^2 / 2) over u > 0.

    With k = l1 / sqrt(l2), the integral is sqrt(pi / (2 l2)) exp(k^2 / 2) erfc(k / sqrt 2). For large k, and at
    l2 = 0, it is (1 - t + 3 t^2 - 15 t^3 + ...) / l1 with t = 1 / k^2, whose gradient does not cancel.
    """
    far = (l1 > 0) & (l1**2 >= _SERIES_FROM**2 * l2)
    # Each branch gets harmless values where it is unused, or its gradient would be 0 times infinity.
    rate, precision = pt.switch(far, l1, 1.0), pt.switch(far, 1.0, l2)
    # Powers, not quotients: l1 or l2 may be the constant 0, and PyTensor 2 rewrites switch(., 0, 0) / x without end.
    t, k = pt.switch(far, l2, 0.0) * rate**-2, pt.switch(far, 0.0, l1) * precision**-0.5
    series = 1.0
    for odd in range(15, 0, -2):
        series = 1 - odd * t * series
    near = 0.5 * (math.log(math.pi / 2) - pt.log(precision) + k**2) + pt.log(pt.erfc(k / math.sqrt(2)))
    return pt.switch(far, pt.log(series) - pt.log(rate), near)


def _log_density(x: Tensor, center: Tensor, sd: Tensor, factor: Tensor, l1: Tensor, l2: Tensor) -> Tensor:
    flat = pt.eq(factor, 0)
    rate, precision, u = pt.switch(flat, 1.0, factor * l1), factor * l2, (x - center) * sd
    log_normaliser = math.log(2) + _log_half_mass(rate, precision)
    return check_parameters(
        pt.switch(flat, 0.0, pt.log(sd) - rate * pt.abs(u) - precision * u**2 / 2 - log_normaliser),
        factor >= 0,
        l1 >= 0,
        l2 >= 0,
        rate + precision > 0,
        msg="factor >= 0, l1 >= 0, l2 >= 0, l1 + l2 > 0",
    )


def _draw(center: Tensor, sd: Tensor, factor: Tensor, l1: Tensor, l2: Tensor, size: Tensor) -> Tensor:
    """Solves H(|u|) = a unit exponential draw by Newton's method, where H is the cumulative hazard of |u|.

    With M(l1) the half mass, the hazard is 1 / M(l1 + l2 u) and H(u) = l1 u + l2 u^2 / 2 + log(M(l1) * hazard).
    The hazard's slope lies between 2 l2 / pi and l2, so a quadratic gives the start.
    """
    signed = pm.Laplace.dist(real(0), real(1), size=draw_shape(size, center, sd, factor, l1, l2))
    l1, l2, level = factor * l1, factor * l2, pt.abs(signed)
    log_mass = _log_half_mass(l1, l2)
    hazard = pt.exp(-log_mass)
    u = 2 * level / (hazard + pt.sqrt(hazard**2 + 1.6 * l2 * level))
    for _ in range(_NEWTON_STEPS):
        log_beyond = _log_half_mass(l1 + l2 * u, l2)
        u -= (l1 * u + l2 * u**2 / 2 + (log_mass - log_beyond) - level) * pt.exp(log_beyond)
    return center + require_proper(pt.sign(signed) * u / sd, pt.all(l1 + l2 > 0))
