"""What y is: its columns, and how it is read, stratified in folds, scored, given residuals and spoken of.

A family names one of these as its ``response_type``. Nothing here loads numba, so the command line can take its flags
from the ``ROLES`` before it knows that anything will be fitted.
"""

from bayesreg.responses.base import ROLES, Reading, Response, Role, Tally, Vocabulary, is_whole
from bayesreg.responses.classes import Classes, OrderedClasses, Proportion
from bayesreg.responses.quantities import Amount, AmountOrZero, Count, CountOrRate, InflatedCount, Share, WithinBounds
from bayesreg.responses.survival import Lifetime, SurvivalTime

__all__ = [
    "ROLES", "Amount", "AmountOrZero", "Classes", "Count", "CountOrRate", "InflatedCount", "Lifetime", "OrderedClasses",
    "Proportion", "Reading", "Response", "Role", "Share", "SurvivalTime", "Tally", "Vocabulary", "WithinBounds",
    "is_whole",
]  # fmt: skip
