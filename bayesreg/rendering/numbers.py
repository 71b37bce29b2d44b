"""Numbers rounded for reading."""

import math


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


def number(value: float) -> str:
    """For a sentence."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def format_number(value: float) -> str:
    """For a column of a table."""
    if math.isnan(value):
        return ""
    if value == 0:
        return "0"
    return f"{value:.0f}" if 999 <= abs(value) < 1e7 else f"{value:#.4g}"
