"""A model as a PyMC model, in the user's units and with the variable names of ``Posterior.idata``."""

import math
from typing import Any

import pymc as pm
import pytensor.tensor as pt

from bayesreg.inputs.dataset import Dataset
from bayesreg.priors import Gaussian
from bayesreg.problem.problem import Problem
from bayesreg.pymc.families import observe
from bayesreg.pymc.hyperpriors import positive_variable, signed_variable
from bayesreg.pymc.priors import absolute_strengths, coefficients
from bayesreg.pymc.tensors import Tensor, collapsed, product, real
from bayesreg.sampling.scales import Scales


def export_model(data: Dataset, problem: Problem, scales: Scales, intercept_prior: Gaussian | None) -> Any:
    prior = scales.prior
    prior._require_density()
    center, factor = map(collapsed, prior._columns(data.encoding.count))
    # model=None keeps it apart from any model that the caller has open.
    with pm.Model(coords={"feature": data.encoding.names, "obs": range(data.y.size)}, model=None) as model:
        sampled = "sigma" in scales.sampled
        sigma = positive_variable("sigma", scales.densities[0]) if sampled else real(math.exp(scales.center[0]))
        theta = absolute_strengths(prior, _learned_strengths(scales, sigma), sigma)
        sd = collapsed(problem.coordinates.sd)
        eta = product(data.X, coefficients("coef", prior, theta, center=center, sd=sd, factor=factor, dims="feature"))
        if problem.coordinates.has_intercept:
            eta += _intercept(intercept_prior)
        if data.offset is not None:
            eta += data.offset
        observe(data.family, data.y, eta, sigma, data.weights, dims="obs")
    return model


def _learned_strengths(scales: Scales, sigma: Tensor) -> dict[str, Tensor]:
    """In the user's units. The default hyperprior is on absolute units, so there it moves with sigma."""
    variables = {}
    for strength in scales.strengths:
        if strength.learned:
            power = scales._missing_power(strength)
            law = scales.densities[scales.sampled[strength.name]]
            make = signed_variable if strength.signed else positive_variable
            variables[strength.name] = make(strength.name, law, power * pt.log(sigma) if power else 0.0)
    return variables


def _intercept(prior: Gaussian | None) -> Tensor:
    if prior is None:
        return pm.Flat("intercept")
    return pm.Normal("intercept", real(prior.center), real((prior.l2 * prior.factor) ** -0.5))
