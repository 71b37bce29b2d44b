"""Priors that are normal given latent variables, in non-centred form."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesreg.priors import Gaussian
from bayesreg.priors.base import is_symbolic
from bayesreg.pymc import elastic_net
from bayesreg.pymc.tensors import Tensor, real


def scaled_normal(name: str, width: Tensor, *, center: Any, sd: Any, factor: Any, dims: Any, shape: Any) -> Tensor:
    """The deterministic variable center + width * raw / sd, where "<name>_raw" is standard normal.

    Where factor is 0, raw is flat and the width is 1.
    """
    kept = pt.neq(real(factor), 0)
    if not is_symbolic(factor) and np.all(factor):
        raw = pm.Normal(f"{name}_raw", real(0), real(1), dims=dims, shape=shape)
    else:
        options = {"center": 0.0, "sd": 1.0, "factor": kept, "dims": dims, "shape": shape}
        raw = elastic_net.variable(f"{name}_raw", Gaussian(1.0), [0.0, 1.0], **options)
    return pm.Deterministic(name, real(center) + pt.switch(kept, width, 1.0) * raw / real(sd), dims=dims)


def nonzero(factor: Any) -> Tensor:
    """1 in place of 0, so that a flat coefficient's unused width has a finite gradient."""
    return pt.switch(pt.eq(real(factor), 0), 1.0, real(factor))
