"""Each family's likelihood in PyMC: one entry in ``LIKELIHOODS``, under the family's name."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import pymc as pm
import pytensor.tensor as pt

from bayesreg.arguments import Array
from bayesreg.families import Family
from bayesreg.pymc.tensors import Tensor, collapsed, draw_shape, real


class RowLaw(NamedTuple):
    log_likelihood: Callable[[Tensor, Tensor, Tensor], Tensor]  # Of y, eta and sigma, at weight 1.
    draw: Callable[[Tensor, Tensor, Tensor, Any], Tensor]  # Of eta, sigma, weights and size, on the scale of y.


def _draw_proportion(eta: Tensor, sigma: Tensor, weights: Tensor, size: Any) -> Tensor:
    """A weight counts the trials if it is a positive whole number; any other row gets one trial."""
    trials = pt.switch((weights >= 1) & pt.eq(weights, pt.floor(weights)), weights, 1.0)
    return pm.Binomial.dist(trials.astype("int64"), pt.sigmoid(eta), size=size) / trials


LIKELIHOODS = {
    "gaussian": RowLaw(
        lambda y, eta, sigma: -0.5 * ((y - eta) / sigma) ** 2 - pt.log(sigma * math.sqrt(2 * math.pi)),
        lambda eta, sigma, weights, size: pm.Normal.dist(eta, sigma, size=size),
    ),
    "binomial": RowLaw(lambda y, eta, sigma: y * eta - pt.softplus(eta), _draw_proportion),
    "poisson": RowLaw(
        lambda y, eta, sigma: y * eta - pt.exp(eta) - pt.gammaln(y + 1),
        lambda eta, sigma, weights, size: pm.Poisson.dist(pt.exp(eta), size=size).astype("float64"),
    ),
}


def observe(family: Family, y: Array, eta: Tensor, sigma: Any, weights: Array, dims: str | None = None) -> Tensor:
    """The observed variable "y". Each row's log likelihood is multiplied by its weight."""
    law = LIKELIHOODS[family.name]

    def logp(value: Tensor, eta: Tensor, sigma: Tensor, weights: Tensor) -> Tensor:
        return weights * law.log_likelihood(value, eta, sigma)

    def draw(eta: Tensor, sigma: Tensor, weights: Tensor, size: Tensor) -> Tensor:
        return law.draw(eta, sigma, weights, draw_shape(size, eta))

    parameters = eta, real(sigma), real(collapsed(weights))
    return pm.CustomDist("y", *parameters, dist=draw, logp=logp, class_name=family.name, observed=y, dims=dims)
