"""Likelihoods, as functions of the linear predictor eta. One file each; ``base`` and ``loss`` have the interface."""

from bayesreg.families.base import Family
from bayesreg.families.beta import Beta
from bayesreg.families.binomial import Binomial
from bayesreg.families.cox import Cox
from bayesreg.families.gamma import Gamma
from bayesreg.families.gaussian import Gaussian
from bayesreg.families.multinomial import Multinomial
from bayesreg.families.negative_binomial import NegativeBinomial
from bayesreg.families.ordinal import Ordinal
from bayesreg.families.poisson import Poisson
from bayesreg.families.student_t import StudentT
from bayesreg.families.tweedie import Tweedie
from bayesreg.families.weibull import Weibull

__all__ = [
    "Beta", "Binomial", "Cox", "Family", "Gamma", "Gaussian", "Multinomial", "NegativeBinomial", "Ordinal", "Poisson",
    "StudentT", "Tweedie", "Weibull",
]  # fmt: skip
