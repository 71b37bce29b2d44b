"""What a check of a fit finds, as data that can be saved and put into words later."""

import math
from typing import Any, NamedTuple

RARE = 0.002  # The p-value below which a misfit is beyond chance. About ten checks share 1 false alarm in 50.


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
    def problem(self) -> bool:
        return bool(self.large) and not self.p_value >= RARE


class Findings(NamedTuple):
    """The checks that applied, on ``rows`` rows. ``response`` is what ``observations.response_kind`` made of y."""

    checks: tuple[Finding, ...]
    rows: int
    response: str


def normal_tails(z: float, tries: int = 1) -> float:
    """The two-sided p-value of the most extreme of so many standard normal statistics, by Bonferroni's bound."""
    return min(1.0, tries * math.erfc(abs(z) / math.sqrt(2)))
