"""Numbers rounded for reading, and sentences in which the user's names stay apart from our words."""

import html
import math
from typing import NamedTuple

from bayesreg.labels import short_label

_LONGEST_NAME = 80


class Words(NamedTuple):
    """The same words for a terminal and for a page."""

    text: str
    html: str


def name(text: object) -> Words:
    """<bdi> keeps a right-to-left name from reordering the words and numbers around it."""
    label = short_label(str(text), _LONGEST_NAME)
    return Words(f"'{label}'", f"<bdi>{html.escape(label)}</bdi>")


def words(*parts: Words | str) -> Words:
    own = [part if isinstance(part, Words) else Words(part, html.escape(part)) for part in parts]
    return Words("".join(part.text for part in own), "".join(part.html for part in own))


def rounded(value: float, beside: float = 0, digits: int = 2) -> str:
    """To so many significant digits, or to more if that is needed to show two of a smaller number ``beside`` it."""
    if value == 0 or not math.isfinite(value):
        return f"{abs(value):g}"
    size = math.floor(math.log10(abs(value)))
    if 0 < beside < abs(value):
        digits = min(max(digits, size - math.floor(math.log10(beside)) + 2), 6)
    if not -6 <= size < 12:
        return f"{value:.{digits - 1}e}"
    places = digits - 1 - size
    return f"{round(value, places):,.{max(places, 0)}f}"


def percent(share: float) -> str:
    """Never 0% or 100% for a share that is neither."""
    rest = min(share, 1 - share)
    places = 0 if 0.095 <= share <= 0.985 or rest < 1e-9 else max(1, -math.floor(math.log10(100 * rest)))
    return f"{share:.{places}%}"
