"""What a column's text stands for: gaps, dates, codes or measurements. The rules look at its distinct values."""

import re
from collections import Counter
from collections.abc import Sequence

# In any letter case. "None" is absent: it is an ordinary answer, and among numbers may mean 0.
MISSING_MARKS = frozenset({"", "na", "n/a", "#n/a", "n.a.", "<na>", "nan", "null", "\\n", "?", "."})
_NAMES = ("Na", "Nan")  # Sodium and a person: no program marks a gap so.
FEW_LEVELS = 12  # Up to this many values, such as "1" to "5" or "1st" and "3A", make an ordinary category.
_SAMPLE, _LONGEST = 500, 60  # Values that a rule looks at; characters in a number or a date.

_NUMERAL = re.compile(r"[-+\N{MINUS SIGN}]?[.,]?\d[\d.,'’ ]*(e[-+]?\d+)?", re.IGNORECASE)
_INTERVAL = re.compile(r"[\[(].+,.+\]|\[.+,.+\)")  # As R's and pandas' cut write a level.
_AMOUNT = re.compile(r"\W{0,3}\d[\d.,'’ ]*(e[-+]?\d+)?\D{0,8}", re.IGNORECASE)  # Such as $12 or (3) or 70 kg.
_CURRENCY = (
    "(aed|ars|aud|bgn|brl|cad|chf|clp|cny|cop|czk|dkk|egp|eur|gbp|hkd|huf|idr|ils|inr|isk|jpy|kes|krw|mxn|myr|ngn|nok|"
    r"nzd|php|pkr|pln|rmb|ron|rub|sar|sek|sgd|thb|try|twd|uah|usd|vnd|zar|s?fr\.|kr\.?|rs\.?|rp|zł|kč|[a-z]{0,2}[$€£¥₹])"
)
_MONEY = re.compile(rf"-?{_CURRENCY} ?-?[1-9][\d.,'’ ]*-?|-?\d[\d.,'’ ]*{_CURRENCY}", re.IGNORECASE)

_DAY, _MONTH, _YEAR = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])", r"(1[6-9]|2[01])\d\d"
_MONTH_NAME = r"(jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}\.?"
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[-+]\d\d:?\d*)?"
_DATE_FORMS = (
    rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
    rf"{_DAY}[-/.] ?{_DAY}[-/.] ?{_YEAR}",
    rf"{_DAY}/{_DAY}/\d\d|[0-3]\d[-.][01]\d[-.]\d\d",
    rf"{_DAY}\.?[- ]?{_MONTH_NAME}[- ]?(\d\d|{_YEAR})",
    rf"{_MONTH_NAME}[- ]({_DAY},? )?{_YEAR}|{_YEAR}[- ]{_MONTH_NAME}",
)
_DATE = re.compile(rf"({'|'.join(_DATE_FORMS)})(,?[ t]{_TIME})?", re.IGNORECASE)
SUMMARY_LABEL = r"((grand|sub|overall|column)[- ]?)?(total[se]?|totaal|summe|gesamt|insgesamt|sum|mean|average|avg)\W?"
_SUMMARY = re.compile(SUMMARY_LABEL, re.IGNORECASE)


def is_missing_mark(text: str) -> bool:
    return text.strip().casefold() in MISSING_MARKS and text not in _NAMES


def is_numeral(text: str) -> bool:
    """A number with either decimal mark, and perhaps thousands separators."""
    return _is(_NUMERAL, text)


def is_date(text: str) -> bool:
    return _is(_DATE, text)


def is_summary_label(text: str) -> bool:
    return _is(_SUMMARY, text)


def amounts(values: Sequence[str]) -> list[bool]:
    """Which are numbers, bare or with a unit. Letters other than a currency's are a unit only among many values."""
    loose = [_is(_AMOUNT, text) and not _is(_INTERVAL, text) for text in values]
    many = sum(loose) > FEW_LEVELS
    return [
        _is(_MONEY, text) or (found and (many or is_numeral(text) or not re.search(r"[^\W\d]", text)))
        for text, found in zip(values, loose, strict=True)
    ]


def are_dates(values: Sequence[str]) -> bool:
    return _mostly([is_date(text) for text in _sample(values)])


def are_numerals(values: Sequence[str]) -> bool:
    return _mostly([is_numeral(text) for text in _sample(values)])


def are_padded_codes(values: Sequence[str]) -> bool:
    """Digits that zeros fill to a width, as in 02134. Nobody writes a quantity so."""
    numerals = [text for text in _sample(values) if is_numeral(text)]
    padded = [len(text) for text in numerals if len(text) > 1 and text[0] == "0"]
    return bool(padded) and all(text.isdigit() and len(text) >= min(padded) for text in numerals)


def are_measurements(values: Sequence[str]) -> bool:
    """Numbers or amounts that are unlike codes, which are few, padded, of one length, or end in various letters."""
    sample = _sample(values)
    marks = amounts(sample)
    if not _mostly(marks) or are_padded_codes(sample):
        return False
    found = [text for text, mark in zip(sample, marks, strict=True) if mark]
    if all(text.isdigit() for text in found):
        widths = set(map(len, found))
        return len(found) > FEW_LEVELS and (len(widths) > 1 or max(widths) < 4)
    units = Counter(re.sub(r"[-+\d.,'’\s]|(?<=\d)[eE](?=[-+\d])", "", text) for text in found)
    return len(found) > FEW_LEVELS / 2 and max(units.values()) > 0.9 * len(found)


def _is(pattern: re.Pattern[str], text: str) -> bool:
    return len(text) <= _LONGEST and pattern.fullmatch(text.strip()) is not None


def _sample(values: Sequence[str]) -> list[str]:
    return [text.strip() for text in values[:: 1 + len(values) // _SAMPLE] if not is_missing_mark(text)]


def _mostly(marks: list[bool]) -> bool:
    return 2 * sum(marks) > len(marks)
