"""Priors on the coefficients, and hyperpriors on their strengths and on sigma.

Each prior is one file: the public class (``base``), its formulas (``density``), and the compiled penalty and state
that solvers and samplers use (``interfaces``). ``units`` turns strengths from one unit into another.
"""

from bayesreg.core.hyperpriors import Gamma, HalfStudentT, Hyperprior, LogNormal
from bayesreg.priors.base import Prior
from bayesreg.priors.bridge import Bridge
from bayesreg.priors.elastic_net import ElasticNet, Gaussian, Laplace
from bayesreg.priors.horseshoe import Horseshoe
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
]
