"""What a check of a fit finds, as data that can be saved and put into words later."""

from typing import Any, NamedTuple

RARE = 0.002  # The p-value below which a misfit is beyond chance. About ten checks share 1 false alarm in 50.
# The first two bear on the very interval that will be quoted. A survival fit has few checks besides the third.
_MAIN_CHECKS, _RARE_FOR_THOSE = ("shrinkage bias", "width by cluster", "proportional hazards"), 0.01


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
        return not self.p_value >= (_RARE_FOR_THOSE if self.check in _MAIN_CHECKS else RARE)

    @property
    def problem(self) -> bool:
        return bool(self.large) and self.beyond_chance


class Findings(NamedTuple):
    """The checks that applied, on ``rows`` rows. ``response`` is what ``observations.response_kind`` made of y."""

    checks: tuple[Finding, ...]
    rows: int
    response: str
