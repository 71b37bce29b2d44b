"""Likelihoods, as functions of the linear predictor eta. One file each; ``base`` and ``loss`` have the interface."""

from bayesreg.families.base import Family
from bayesreg.families.binomial import Binomial
from bayesreg.families.gaussian import Gaussian
from bayesreg.families.poisson import Poisson

__all__ = ["Binomial", "Family", "Gaussian", "Poisson"]
