"""Priors on the coefficients, and hyperpriors on their strengths and on sigma.

Each prior is one file: the public class, the compiled penalty that the optimiser uses, and the compiled state that
the samplers use. ``base`` and ``interfaces`` describe them.
"""

from bayesreg.priors.base import Prior, Strength
from bayesreg.priors.bridge import Bridge
from bayesreg.priors.elastic_net import ElasticNet, Gaussian, Laplace
from bayesreg.priors.horseshoe import Horseshoe
from bayesreg.priors.hyperpriors import Gamma, HalfStudentT, Hyperprior, LogNormal
from bayesreg.priors.max_norm import MaxNorm
from bayesreg.priors.spike_slab import SpikeSlab

__all__ = [
    "Bridge",
    "ElasticNet",
    "Gamma",
    "Gaussian",
    "HalfStudentT",
    "Horseshoe",
    "Hyperprior",
    "Laplace",
    "LogNormal",
    "MaxNorm",
    "Prior",
    "SpikeSlab",
    "Strength",
]
