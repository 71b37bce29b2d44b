"""Likelihoods, as functions of the linear predictor eta. One file each; ``base`` and ``loss`` have the interface."""

from bayesreg.families.base import Family
from bayesreg.families.binomial import Binomial
from bayesreg.families.cox import Cox
from bayesreg.families.gamma import Gamma
from bayesreg.families.gaussian import Gaussian
from bayesreg.families.multinomial import Multinomial
from bayesreg.families.negative_binomial import NegativeBinomial
from bayesreg.families.poisson import Poisson
from bayesreg.families.student_t import StudentT

__all__ = ["Binomial", "Cox", "Family", "Gamma", "Gaussian", "Multinomial", "NegativeBinomial", "Poisson", "StudentT"]
