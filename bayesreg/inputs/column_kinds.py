"""What a column seems to be, from its name and its values.

``suspects`` warns of what it finds in a frame, and the command line acts on it when it reads a file.
"""

import re
from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from bayesreg.guards.arguments import Array
from bayesreg.inputs import text

FEWEST_ROWS = 10  # In fewer, values differ or count up by chance.
# What pandas, Polars, R and Spark call the row labels that they wrote.
_WRITTEN_LABELS = re.compile(r"|unnamed: 0(\.\d+)?|row[._ ]?names?|\.\.\.1|level_0|__index_level_\d+__", re.IGNORECASE)
_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?(id|uid|identifier)|id[\W_].*)|.*[a-z](Id|ID)")
_COUNTER = re.compile(
    r"X(\.\d)?|#|(?i:_c0|.*(id|nr)|(.*[\W_])?(no|nr|num|number|index|idx|key|code|row|obs|observation|case|record|serial|"
    r"subject|patient|participant|respondent|person|student|customer|sample|item|unit|shop|store)\.?)|.*[a-z](No|Num|Number)"
)
_ORDER = re.compile(r"time|year|quarter|month|week|day|hour|period|trend|trial|visit|run|rank|order", re.IGNORECASE)


class TextKind(Enum):
    DATES = auto()
    PADDED_CODES = auto()  # Such as 007.
    MEASUREMENTS = auto()
    NUMERALS = auto()  # They may be codes or quantities.
    WORDS = auto()


def kind_of_text(values: Sequence[str]) -> TextKind:
    """From some of a column's distinct values."""
    if text.are_dates(values):
        return TextKind.DATES
    if text.are_padded_codes(values):
        return TextKind.PADDED_CODES
    if text.are_measurements(values):
        return TextKind.MEASUREMENTS
    return TextKind.NUMERALS if text.are_numerals(values) else TextKind.WORDS


def is_named_as_labels(name: str) -> bool:
    return bool(_WRITTEN_LABELS.fullmatch(name) or _IDENTIFIER.fullmatch(name))


def may_label_rows(name: str) -> bool:
    return any(pattern.fullmatch(name) for pattern in (_WRITTEN_LABELS, _IDENTIFIER, _COUNTER))


def names_rows(name: str, rows: int, distinct: int, is_text: bool) -> bool:
    """Whether a column that is called so, and has so many distinct values, gives each row a name."""
    called_so = _WRITTEN_LABELS.fullmatch(name) or (is_text and rows >= FEWEST_ROWS and may_label_rows(name))
    return bool(called_so) and distinct == rows


def numbers_rows(name: str, values: Array, alone: bool = False) -> bool:
    """It takes the name as well as the values, since a year or a dose may also step by one.

    A column that is ``alone``, as the only feature, is meant to be fitted unless its name leaves no doubt.
    """
    written, identifier = _WRITTEN_LABELS.fullmatch(name), _IDENTIFIER.fullmatch(name)
    if not written and (values.size < FEWEST_ROWS or not (identifier or _COUNTER.fullmatch(name))):
        return False
    if not written and not identifier and (alone or _ORDER.search(name)):
        return False
    values = values[np.isfinite(values)]
    if not values.size or (values % 1).any():
        return False
    if written:
        return True
    if any(np.unique(part).size < part.size for part in (values[:1000], values)):
        return False
    return bool(identifier or np.ptp(values) < 1.25 * values.size)  # Some rows may have been filtered out.


def are_date_numbers(name: str, values: Array) -> bool:
    """20240314; or a spreadsheet's count of days, within 2009 to 2031, or 1954 to 2064 if the name says so."""
    if not (values := values[~np.isnan(values)]).size:
        return False
    least, most = values.min(), values.max()
    if least > 20_000 and most < 60_000:
        recent = least > 40_000 and most < 48_000 and least < most and not (values % 1).any()
        return bool(recent or re.search(r"(\b|_)dat(e|um)(\b|_)", name, re.IGNORECASE))
    if least < 1900_00_00 or most > 2100_00_00 or (values % 1).any():
        return False
    return bool(np.isin(values // 100 % 100, range(1, 13)).all() and np.isin(values % 100, range(1, 32)).all())
