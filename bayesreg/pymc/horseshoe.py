"""The horseshoe in PyMC, with its local scales as the half-Cauchy variable "<name>_local".

Given them, u is normal with precision (factor / (tau local))^2 + factor / slab_scale^2.
"""

from typing import Any

import pymc as pm
import pytensor.tensor as pt

from bayesreg.priors import Prior
from bayesreg.pymc.latent import nonzero, scaled_normal
from bayesreg.pymc.tensors import Tensor, full_shape, real


def variable(
    name: str, prior: Prior, theta: list[Any], *, center: Any, sd: Any, factor: Any, dims: Any = None, shape: Any = None
) -> Tensor:
    shape = full_shape(dims, shape, center, sd, factor, *theta)
    local = pm.HalfCauchy(f"{name}_local", real(1), dims=dims, shape=shape)
    width = 1 / pt.sqrt((theta[0] * nonzero(factor) / local) ** 2 + theta[1] * nonzero(factor))
    return scaled_normal(name, width, center=center, sd=sd, factor=factor, dims=dims, shape=shape)
