"""Users' column names and levels as text, fit for one line of a message, table or figure."""

from collections.abc import Sequence
from typing import Any

import numpy as np

MISSING = "missing"  # The level that stands for a gap.


def printable(text: str) -> str:
    """With line breaks and terminal control characters spelled out."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def short_label(name: str, most: int = 32) -> str:
    """Cut in the middle, because long names tend to differ at either end."""
    text, half = printable(name), (most - 3) // 2
    return text if len(text) <= most else f"{text[:half]}...{text[-half:]}"


def listing(names: Sequence[Any], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'s' * (round(count) != 1)}"


def level_name(value: Any) -> str:
    """7, 7.0 and "7" are one level."""
    if isinstance(value, np.floating):
        value = float(value)
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
