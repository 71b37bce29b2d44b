"""What y is: its columns, and how it is read, stratified in folds, scored, given residuals and spoken of.

A family names one of these as its ``response_type``. Nothing here loads numba, so the command line can take its flags
from the ``ROLES`` before it knows that anything will be fitted.
"""

from bayesreg.responses.base import ROLES, Reading, Response, Role, Tally, Vocabulary, is_whole
from bayesreg.responses.classes import Classes, Proportion
from bayesreg.responses.quantities import Amount, Count, CountOrRate
from bayesreg.responses.survival import SurvivalTime

__all__ = [
    "ROLES", "Amount", "Classes", "Count", "CountOrRate", "Proportion", "Reading", "Response", "Role", "SurvivalTime",
    "Tally", "Vocabulary", "is_whole",
]  # fmt: skip
