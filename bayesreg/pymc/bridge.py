"""The bridge prior as a PyMC distribution.

With u = (x - center) * sd and rate = factor * strength, the density of x is
sd rate^(1 / power) exp(-rate |u|^power) / (2 Gamma(1 + 1 / power)), and 1 where factor is 0.
"""

import math
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters

from bayesreg.priors import Bridge
from bayesreg.pymc.tensors import Tensor, at_center, draw_shape, real, require_proper


def variable(
    name: str,
    prior: Bridge,
    theta: list[Any],
    *,
    center: Any,
    sd: Any,
    factor: Any,
    dims: Any = None,
    shape: Any = None,
) -> Tensor:
    return pm.CustomDist(
        name,
        *map(real, (center, sd, factor, theta[0], prior.power)),
        dist=_draw,
        logp=_log_density,
        support_point=at_center,
        class_name="Bridge",
        dims=dims,
        shape=shape,
    )


def _log_density(x: Tensor, center: Tensor, sd: Tensor, factor: Tensor, strength: Tensor, power: Tensor) -> Tensor:
    flat, u = pt.eq(factor, 0), (x - center) * sd
    rate = pt.switch(flat, 1.0, factor * strength)
    # Below power 1 the slope at 0, where chains start, would be 0 times infinity.
    cost = pt.switch(pt.eq(u, 0), 0.0, pt.abs(pt.switch(pt.eq(u, 0), 1.0, u)) ** power)
    log_normaliser = math.log(2) + pt.gammaln(1 + 1 / power) - pt.log(rate) / power
    return check_parameters(
        pt.switch(flat, 0.0, pt.log(sd) - rate * cost - log_normaliser),
        factor >= 0,
        rate > 0,
        msg="factor >= 0, strength > 0",
    )


def _draw(center: Tensor, sd: Tensor, factor: Tensor, strength: Tensor, power: Tensor, size: Tensor) -> Tensor:
    """rate^(1 / power) u is uniform within +-G^(1 / power), for G ~ Gamma(1 + 1 / power)."""
    size, rate = draw_shape(size, center, sd, factor, strength), factor * strength
    bound = (pm.Gamma.dist(1 + 1 / power, real(1), size=size) / rate) ** (1 / power)
    return center + require_proper(bound * pm.Uniform.dist(real(-1), real(1), size=size) / sd, pt.all(rate > 0))
