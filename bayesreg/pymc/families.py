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
    """Of one copy of a row, whose ``size`` is its trials or exposure."""

    log_likelihood: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]  # Of y, eta, sigma and size.
    draw: Callable[[Tensor, Tensor, Tensor, Any], Tensor]  # Of eta, sigma, size and the shape, on the scale of y.


LIKELIHOODS = {
    "gaussian": RowLaw(
        lambda y, eta, sigma, size: -0.5 * ((y - eta) / sigma) ** 2 - pt.log(sigma * math.sqrt(2 * math.pi)),
        lambda eta, sigma, size, shape: pm.Normal.dist(eta, sigma, size=shape),
    ),
    "binomial": RowLaw(
        lambda y, eta, sigma, size: size * (y * eta - pt.softplus(eta)),
        lambda eta, sigma, size, shape: pm.Binomial.dist(size.astype("int64"), pt.sigmoid(eta), size=shape) / size,
    ),
    "poisson": RowLaw(
        lambda y, eta, sigma, size: size * (y * (eta + pt.log(size)) - pt.exp(eta)) - pt.gammaln(size * y + 1),
        lambda eta, sigma, size, shape: pm.Poisson.dist(size * pt.exp(eta), size=shape) / size,
    ),
}


def observe(family: Family, y: Array, eta: Tensor, sigma: Any, weights: Array, dims: str | None = None) -> Tensor:
    """The observed variable "y". The weights are copies, trials or exposures, as the family's ``tally`` says."""
    law, tally = LIKELIHOODS[family.name], family.tally(y, weights)

    def logp(value: Tensor, eta: Tensor, sigma: Tensor, sizes: Tensor, copies: Tensor) -> Tensor:
        return copies * law.log_likelihood(value, eta, sigma, sizes)

    def draw(eta: Tensor, sigma: Tensor, sizes: Tensor, copies: Tensor, size: Tensor) -> Tensor:
        return law.draw(eta, sigma, sizes, draw_shape(size, eta))

    parameters = eta, real(sigma), real(collapsed(tally.size)), real(collapsed(tally.copies))
    return pm.CustomDist("y", *parameters, dist=draw, logp=logp, class_name=family.name, observed=y, dims=dims)
