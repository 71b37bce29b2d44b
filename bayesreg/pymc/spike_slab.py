"""The spike and slab in PyMC: a normal slab times the Bernoulli variable "<name>_included".

The odds of inclusion are exp(-factor l0), and a flat coefficient is always included. ``pymc.sample`` moves the
indicators by Gibbs steps and all else by NUTS.
"""

import math
from typing import Any

import pymc as pm
import pytensor.tensor as pt

from bayesreg.priors import Prior
from bayesreg.pymc.latent import nonzero, scaled_normal
from bayesreg.pymc.tensors import Tensor, full_shape, real


def variable(
    name: str, prior: Prior, theta: list[Any], *, center: Any, sd: Any, factor: Any, dims: Any = None, shape: Any = None
) -> Tensor:
    shape, flat = full_shape(dims, shape, center, sd, factor, *theta), pt.eq(real(factor), 0)
    log_odds = pt.switch(flat, math.inf, -theta[0] * real(factor))
    included = pm.Bernoulli(f"{name}_included", logit_p=log_odds, dims=dims, shape=shape)
    width = included / pt.sqrt(nonzero(theta[1] * real(factor)))
    return scaled_normal(name, width, center=center, sd=sd, factor=factor, dims=dims, shape=shape)
