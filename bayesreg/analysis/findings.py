"""What a check of a fit finds, as data that can be saved and put into words later."""

import math
from typing import Any, NamedTuple

RARE = 0.002  # The p-value below which a misfit is beyond chance. About ten checks share 1 false alarm in 50.
_RARE_BIAS = 0.01  # Few fits take this check, and it is about the one coefficient that they were made for.


class Finding(NamedTuple):
    """``figure`` beside what a right model would give.

    ``large`` says whether the gap would change an interval, were it real. ``harm`` ranks problems: it is roughly the
    logarithm of the factor by which intervals would have to change. ``details`` holds numbers, text and their lists.
    """

    check: str
    figure: float
    expected: float
    p_value: float  # NaN where chance has no part.
    large: bool
    harm: float
    details: dict[str, Any]

    @property
    def beyond_chance(self) -> bool:
        return not self.p_value >= (_RARE_BIAS if self.check == "shrinkage bias" else RARE)

    @property
    def problem(self) -> bool:
        return bool(self.large) and self.beyond_chance


class Findings(NamedTuple):
    """The checks that applied, on ``rows`` rows. ``response`` is what ``observations.response_kind`` made of y."""

    checks: tuple[Finding, ...]
    rows: int
    response: str


def normal_tails(z: float, tries: int = 1) -> float:
    """The two-sided p-value of the most extreme of so many standard normal statistics, by Bonferroni's bound."""
    return min(1.0, tries * math.erfc(abs(z) / math.sqrt(2)))


def chi_square_tail(x: float, df: int) -> float:
    """By Q(df + 2) = Q(df) + (x / 2)^(df / 2) exp(-x / 2) / (df / 2)!, which spares a Gaussian fit SciPy's import."""
    terms = ((x / 2) ** (k / 2) * math.exp(-x / 2) / math.gamma(k / 2 + 1) for k in range(df % 2, df, 2))
    return min(1.0, df % 2 * math.erfc(math.sqrt(x / 2)) + sum(terms))
