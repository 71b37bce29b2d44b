"""The L-infinity prior as a PyMC distribution of vectors, which lie along the last axis.

With rate = strength * factor * sd, the density of the k coefficients whose factor is not 0 is
exp(-max rate |x - center|) prod(rate / 2) / k!.
"""

from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.shape_utils import rv_size_is_none

from bayesreg.priors import Prior
from bayesreg.pymc.tensors import Tensor, full_shape, real, require_proper


def variable(
    name: str, prior: Prior, theta: list[Any], *, center: Any, sd: Any, factor: Any, dims: Any = None, shape: Any = None
) -> Tensor:
    parameters = real(center), real(factor), real(theta[0]) * sd
    shape = full_shape(dims, shape, *parameters)
    if not shape:
        raise ValueError(f"{prior!r} is a prior on a vector, so to_pymc({name!r}) needs its length; give dims or shape")
    return pm.CustomDist(
        name,
        *(pt.broadcast_to(parameter, shape) for parameter in parameters),
        dist=_draw,
        logp=_log_density,
        support_point=_support_point,
        signature="(p),(p),(p)->(p)",
        class_name="MaxNorm",
        dims=dims,
    )


def _log_density(x: Tensor, center: Tensor, factor: Tensor, strength: Tensor) -> Tensor:
    rate, kept = factor * strength, pt.neq(factor, 0)
    log_normaliser = pt.gammaln(real(kept).sum(axis=-1) + 1) - pt.log(pt.switch(kept, rate / 2, 1.0)).sum(axis=-1)
    return check_parameters(
        -pt.max(rate * pt.abs(x - center), axis=-1) - log_normaliser,
        factor >= 0,
        (strength > 0) | ~kept,
        msg="factor >= 0, strength > 0",
    )


def _vectors(size: Tensor, center: Tensor) -> tuple[Any, ...]:
    return tuple(center.shape) if rv_size_is_none(size) else (*size, center.shape[-1])


def _draw(center: Tensor, factor: Tensor, strength: Tensor, size: Tensor) -> Tensor:
    """rate (x - center) is uniform on a cube whose half-width is Gamma(k + 1)."""
    shape, rate = _vectors(size, center), factor * strength
    bound = pm.Gamma.dist(real(shape[-1]) + 1, real(1), size=shape[:-1])[..., None]
    return center + require_proper(bound * pm.Uniform.dist(real(-1), real(1), size=shape) / rate, pt.all(rate > 0))


def _support_point(rv: Tensor, size: Tensor, center: Tensor, *others: Tensor) -> Tensor:
    return pt.full(_vectors(size, center), center)
