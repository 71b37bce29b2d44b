"""Finds the rows of a table that sum up others: totals, subtotals and means.

A row is one if its numbers agree with the other rows' sums or means more closely than chance allows. A label such as
"Total" is evidence too, but never enough, since a firm or a rating may be called so.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bayesreg.guards.arguments import Array
from bayesreg.inputs.frames import Levels
from bayesreg.inputs.text import FEW_LEVELS, is_summary_label

SUMMED_COLUMNS = 8  # A row of totals shows in the first few.
_FEWEST_ROWS, _FOOT = 5, 3  # Rows to be summed; summary rows that may follow them.
_COINCIDENCE = 1e-4  # The greatest chance that an ordinary row agrees as well.
_LABELLED_COINCIDENCE = 0.05  # The same, for a row that is labelled as a summary.
_PUBLISHED_ERROR = 0.005  # Published totals are sums of unrounded numbers, and may miss by this share.


class SummaryRow(NamedTuple):
    """``holds`` says what, as in "the sums of the other rows". It is ``exact`` if sums agree to the last digit."""

    holds: str
    exact: bool


class _Match(NamedTuple):
    """A cell is one of "sums", "means" or "", and an ordinary cell would come as close with about this chance."""

    kind: str
    chance: float
    exact: bool = True


def titled_rows(levels: Levels) -> dict[int, str]:
    """Rows that are called "Total", or the like. Where such a level recurs, as after "partial", it is an answer."""
    codes, names = levels
    found = {}
    for code in (code for code, name in enumerate(names) if len(name) < 16 and is_summary_label(name)):
        rows = np.flatnonzero(codes == code).tolist()
        at_an_end = rows[0] == 0 or rows[0] >= codes.size - _FOOT
        among_labels = len(names) > max(_FEWEST_ROWS, codes.size / 2)
        alone = len(rows) == 1 and (among_labels or (at_an_end and codes.size > 2 * FEW_LEVELS))
        if alone or names[code].casefold().startswith(("sub", "grand")):
            found[rows[0]] = names[code]
    return found


def find_summary_rows(
    response: Array | None, others: Sequence[Array], titles: Mapping[int, str]
) -> dict[int, SummaryRow]:
    """Gaps are NaN. ``titles`` has the label of each row that is called "Total", or the like."""
    columns, has_response = [*([] if response is None else [response]), *others], response is not None
    if not columns:
        return {}
    found = _subtotals(columns, titles) if has_response else {}
    everything = np.arange(columns[0].size)
    # A grand total may count the subtotals as rows too.
    for rows in [everything, np.delete(everything, list(found))] if found else [everything]:
        for body, candidates, coincidence in _layouts(columns[0], rows):
            parts = [_Part(column[body]) for column in columns]
            for row in candidates:
                if not (summary := _verdict(_matches(parts, columns, row), has_response, coincidence)):
                    break
                found[row] = summary
    if titled := [row for row in titles if row not in found]:
        parts = [_Part(np.delete(column, [*found, *titled])) for column in columns]
        found |= {row: summary for row in titled if (summary := _labelled_verdict(parts, columns, row))}
    return dict(sorted(found.items()))


def _layouts(lead: Array, rows: Array) -> Iterator[tuple[Array, list[int], float]]:
    """Rows that may be summed, those that may hold the result, and the chance of a coincidence that is allowed."""
    if rows.size <= _FEWEST_ROWS:
        return
    yield rows[1:], rows[:1].tolist(), _COINCIDENCE
    for count in range(1, min(_FOOT, rows.size - _FEWEST_ROWS) + 1):
        yield rows[:-count], rows[-count:].tolist(), _COINCIDENCE
    # Sorting may have moved a total anywhere. Every row is then a candidate, so each needs more evidence.
    largest = int(np.argmax(np.nan_to_num(np.abs(lead[rows]))))
    yield np.delete(rows, largest), [int(rows[largest])], _COINCIDENCE / rows.size


def _matches(parts: Sequence["_Part"], columns: Sequence[Array], row: int) -> list[_Match | None]:
    return [part.match(float(column[row])) for part, column in zip(parts, columns, strict=True)]


def _verdict(matches: list[_Match | None], has_response: bool, coincidence: float) -> SummaryRow | None:
    filled = [match for match in matches if match is not None]
    kinds = [match.kind for match in filled if match.kind]
    # Without the response, means are a design's centre point or gaps that were filled, and one sum is a doubled dose.
    if has_response and not (matches[0] and matches[0].kind) and ("sums" not in kinds or len(kinds) < 2):
        return None
    if 2 * len(kinds) < len(filled) or np.prod([match.chance for match in filled]) > coincidence:
        return None
    return _summary(filled, "the other rows")


def _labelled_verdict(parts: Sequence["_Part"], columns: Sequence[Array], row: int) -> SummaryRow | None:
    """One column that agrees is enough. A total of more rows than the table has is known by its size."""
    filled = [match for match in _matches(parts, columns, row) if match is not None]
    if np.prod([match.chance for match in filled]) <= _LABELLED_COINCIDENCE:
        return _summary(filled, "the other rows")
    lead = parts[0].values
    if lead.size >= _FEWEST_ROWS and abs(columns[0][row]) > max(np.abs(lead).sum() / 2, 2 * np.abs(lead).max()):
        return SummaryRow("a total, to judge by its label and size", False)
    return None


def _summary(matches: Sequence[_Match], of: str) -> SummaryRow:
    kinds = sorted({match.kind for match in matches if match.kind}, reverse=True)
    sums = [match.exact for match in matches if match.kind == "sums"]
    return SummaryRow(f"the {' and '.join(kinds)} of {of}", bool(sums) and all(sums))


def _subtotals(columns: Sequence[Array], titles: Mapping[int, str]) -> dict[int, SummaryRow]:
    """Rows that cut the whole table into runs, each holding the sums of the run above it, or each of that below."""
    count = columns[0].size
    for order, side in (np.arange(count), "above"), (np.arange(count)[::-1], "below"):
        ends = list(_run_ends(np.nan_to_num(columns[0][order], posinf=0, neginf=0)))
        runs = [(order[start + 1 : end], int(order[end])) for start, end in zip([-1, *ends], ends, strict=False)]
        # Runs of one row are repeated rows, and runs with one sum are a design, such as the doses 1, 2, 3.
        long_sums = {float(columns[0][row]) for body, row in runs if body.size > 1}
        if len(long_sums) <= max(1, len(runs) / 2) or ends[-1] < count - 1 - _FOOT:
            continue
        matches = [_matches([_Part(column[body]) for column in columns], columns, row) for body, row in runs]
        filled = [match for own in matches for match in own if match is not None]
        summed = [all(match and match.kind == "sums" for match in cells) for cells in zip(*matches, strict=True)]
        labelled = any(row in titles for _, row in runs)
        if (sum(summed) > 1 or labelled or len(runs) > 2) and np.prod([m.chance for m in filled]) <= _COINCIDENCE:
            return {row: SummaryRow(f"the sums of the {body.size:,} rows {side} it", True) for body, row in runs}
    return {}


def _run_ends(values: Array) -> Iterator[int]:
    """The first place that holds the sum of those before it, then the first that holds the sum of those since."""
    start, reach = 0, 64
    while start < values.size - 1:
        ahead = values[start : start + reach]
        with np.errstate(all="ignore"):
            sums = np.cumsum(ahead[:-1])
            hits = (np.abs(ahead[1:] - sums) <= 1e-6 * np.abs(sums)) & (sums != 0)
        if hits[:2].sum() == 2:  # In 5, 5, 10 the second 5 is a row, and no subtotal of the first.
            hits[0] = False
        if hits.any():
            start, reach = start + int(hits.argmax()) + 2, 64
            yield start - 1
        elif start + reach >= values.size:
            return
        else:
            reach *= 16


class _Part:
    """The values of one column that a row may sum up."""

    def __init__(self, values: Array) -> None:
        with np.errstate(all="ignore"):
            total = values.sum()
            self.values = values if np.isfinite(total) else values[np.isfinite(values)]
            self.total = float(total if self.values is values else self.values.sum())

    def match(self, value: float) -> _Match | None:
        """None for a gap."""
        if not np.isfinite(value) or not self.values.size:
            return None
        # Half a unit in the last decimal place, or the error of single precision.
        decimals = len(np.format_float_positional(value).partition(".")[2])
        size, miss = abs(value), abs(value - self.total)
        rounding = max(10.0**-decimals / 2, 1e-6 * size)
        if miss <= max(rounding, _PUBLISHED_ERROR * size) and size > 1.5 * (largest := np.abs(self.values).max()):
            if value == 2 * self.values[-1] == 4 * self.values[-2:][0]:  # Each term of 1, 2, 4, 8 nearly sums the rest.
                return _Match("", 1.0)
            # In a tail as heavy as Cauchy's, one of n + 1 values is r times the rest's largest with chance 1 / (n r).
            chance = largest / (size * self.values.size) * 2 * rounding / size
            return _Match("sums", float(chance)) if miss <= rounding else _Match("sums", 1e-3, exact=False)
        for kind, figure in ("sums", self.total), ("means", self.total / self.values.size):
            if abs(value - figure) <= rounding:
                ties = np.mean(np.abs(self.values - figure) <= rounding)
                return _Match(kind, float(max(ties, rounding / max(self.values.std(), rounding))))
        return _Match("", 1.0)
