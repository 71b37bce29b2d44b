"""Priors on the coefficients, and hyperpriors on their strengths and on sigma.

Each prior is one file: the public class (``base``), its formulas (``density``), and the compiled penalty and state
that solvers and samplers use (``interfaces``). ``units`` turns strengths from one unit into another.
``Blocks`` and ``Differences`` are made of other priors.
"""

from bayesreg.core.hyperpriors import Gamma, HalfStudentT, Hyperprior, LogNormal
from bayesreg.priors.adaptive_laplace import AdaptiveLaplace
from bayesreg.priors.base import Prior
from bayesreg.priors.blocks import Blocks
from bayesreg.priors.bridge import Bridge
from bayesreg.priors.correlated import Correlated
from bayesreg.priors.differences import Differences
from bayesreg.priors.elastic_net import ElasticNet, Flat, Gaussian, Laplace
from bayesreg.priors.group_laplace import GroupLaplace
from bayesreg.priors.horseshoe import Horseshoe
from bayesreg.priors.max_norm import MaxNorm
from bayesreg.priors.spike_slab import SpikeSlab

__all__ = [
    "AdaptiveLaplace",
    "Blocks",
    "Bridge",
    "Correlated",
    "Differences",
    "ElasticNet",
    "Flat",
    "Gamma",
    "Gaussian",
    "GroupLaplace",
    "HalfStudentT",
    "Horseshoe",
    "Hyperprior",
    "Laplace",
    "LogNormal",
    "MaxNorm",
    "Prior",
    "SpikeSlab",
]
