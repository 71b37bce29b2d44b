"""The posterior as a PyMC model written for NUTS.

Columns are centred, and every free variable is scaled so that 0 +- 1 is a fair start, whatever the data's units.
"""

import math
from functools import reduce
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesreg.arguments import Array
from bayesreg.matrices.sparse import SparseDesign
from bayesreg.pymc.families import observe
from bayesreg.pymc.hyperpriors import log_density
from bayesreg.pymc.priors import coefficients
from bayesreg.pymc.tensors import Tensor, collapsed, product, real
from bayesreg.sampling.base import Target
from bayesreg.sampling.scales import Scales


def internal_model(target: Target, non_centred: bool | None = None) -> Any:
    """A model whose deterministic variables "u" and "z" are the internal coefficients and log scales.

    ``non_centred`` samples the penalised coefficients as multiples of the prior's width. That helps when the prior
    decides most of them, so it is the default when there are more columns than rows. A prior that has no
    one width keeps the form that its own module gives it.
    """
    problem, likelihood = target.problem, target.problem.likelihood
    design, free = likelihood.design, problem.free
    if non_centred is None:
        non_centred = design.shape[1] > design.shape[0]
    non_centred = non_centred and target.scales.prior._widens_exactly
    # Each coefficient's standard deviation given all the others, at the start.
    curvature = design.squares(likelihood.at(np.zeros(problem.size)).curvature) + target.typical_ridge
    step = np.exp(target.scales.center[0]) / np.sqrt(curvature)
    with pm.Model(model=None) as model:
        z = _log_scales(target.scales)
        blocks = [_free(step[:free], problem.free_precision[:free])] if free else []
        if free < problem.size:
            blocks.append(_penalised(target, z, step[free:], non_centred))
        u = pm.Deterministic("u", pt.concatenate(blocks))
        pm.Deterministic("z", pt.stack(z))
        matrix = design.to_scipy() if isinstance(design, SparseDesign) else design.transposed().T
        eta = product(matrix, u) + collapsed(likelihood.offset)
        observe(likelihood.family, likelihood.y, eta, pt.exp(z[0]), likelihood.weights)
    return model


def _log_scales(scales: Scales) -> list[Tensor]:
    z = [real(value) for value in scales.center]
    for name, place in scales.sampled.items():
        law = scales.densities[place]
        z[place] += min(1, 1 / abs(law.power)) * pm.Flat(f"{name}_steps")
        pm.Potential(f"{name}_prior", log_density(law, z[place]))
    if np.isfinite(scales.floor):
        pm.Potential("sigma_floor", pt.switch(z[0] < scales.floor, -np.inf, real(0)))
    return z


def _free(step: Array, precision: Array) -> Tensor:
    u = step * pm.Flat("free_steps", shape=step.size)
    if precision.any():
        pm.Potential("free_prior", -0.5 * pt.sum(precision * u**2))
    return u


def _penalised(target: Target, z: list[Tensor], step: Array, non_centred: bool) -> Tensor:
    scales, theta = target.scales, [real(0), real(0)]
    logs = {s.slot: z[s.slot + 1] - scales.sigma_powers[s.slot] * z[0] for s in scales.strengths}
    log_width = real(0)
    if non_centred:  # u / width follows the same prior, with each strength times width ** degree.
        log_width = -0.5 * reduce(pt.logaddexp, [2 / s.degree * logs[s.slot] for s in scales.strengths])
        start = scales.theta(scales.center)
        step = step * math.hypot(*(start[s.slot] ** (1 / s.degree) for s in scales.strengths))
    for strength in scales.strengths:
        alone = non_centred and len(scales.strengths) == 1
        theta[strength.slot] = real(1) if alone else pt.exp(logs[strength.slot] + strength.degree * log_width)
    factor = collapsed(target.problem.factor[target.problem.free :])
    steps = coefficients("penalised_steps", scales.prior, theta, center=0.0, sd=step, factor=factor, shape=step.size)
    return pt.exp(log_width) * step * steps
