"""Priors on the coefficients, and hyperpriors on their strengths and on sigma.

Each prior is one file: the public class, the compiled penalty that the optimiser uses, and the compiled state that
the samplers use. ``base`` describes all three interfaces.
"""

from bayesreg.priors.base import Prior, Strength
from bayesreg.priors.elastic_net import ElasticNet, Gaussian, Laplace
from bayesreg.priors.hyperpriors import Gamma, HalfStudentT, Hyperprior, LogNormal

__all__ = [
    "ElasticNet",
    "Gamma",
    "Gaussian",
    "HalfStudentT",
    "Hyperprior",
    "Laplace",
    "LogNormal",
    "Prior",
    "Strength",
]
