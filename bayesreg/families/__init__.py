"""Likelihoods, as functions of the linear predictor eta. One file each; ``base`` has the interface."""

from bayesreg.families.base import Family
from bayesreg.families.binomial import Binomial
from bayesreg.families.gaussian import Normal
from bayesreg.families.poisson import Poisson

FAMILIES: dict[str, Family] = {family.name: family for family in (Normal(), Binomial(), Poisson())}

__all__ = ["FAMILIES", "Family"]
