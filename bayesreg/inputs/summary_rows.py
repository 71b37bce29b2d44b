"""Finds a table's summary rows: by their label, or as column sums or means at its top or foot."""

from collections.abc import Sequence

import numpy as np

from bayesreg.arguments import Array
from bayesreg.inputs.frames import Levels
from bayesreg.inputs.text import FEW_LEVELS, is_summary_label

_FEWEST_ROWS, _FOOT = 5, 3  # Rows to be summed; summary rows that may follow them.
_COINCIDENCE = 1e-4  # The greatest chance that an ordinary row agrees as well.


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


def find_summary_rows(response: Array | None, others: Sequence[Array]) -> dict[int, str]:
    """Each such row, and what it holds: "sums", "means", or "sums and means". Gaps are NaN."""
    columns = [*([] if response is None else [response]), *others]
    if not columns:
        return {}
    rows, found = columns[0].size, {}
    bodies = [(slice(1, rows), [0]), *((slice(0, rows - k), range(rows - k, rows)) for k in range(1, _FOOT + 1))]
    for body, candidates in bodies:
        if body.stop - body.start < _FEWEST_ROWS:
            continue
        parts = [_Part(column[body]) for column in columns]
        for row in candidates:
            matches = [part.match(float(column[row])) for part, column in zip(parts, columns, strict=True)]
            if not (kinds := _verdict(matches, response is not None)):
                break
            found[row] = kinds
    return found


def _verdict(matches: list[tuple[str, float] | None], has_response: bool) -> str:
    filled = [match for match in matches if match is not None]
    kinds = [kind for kind, _ in filled if kind]
    # Without the response, means are a design's centre point or gaps that were filled, and one sum is a doubled dose.
    if has_response and not (matches[0] and matches[0][0]) and ("sums" not in kinds or len(kinds) < 2):
        return ""
    if 2 * len(kinds) < len(filled) or np.prod([chance for _, chance in filled]) > _COINCIDENCE:
        return ""
    return " and ".join(sorted(set(kinds), reverse=True))


class _Part:
    """The values of one column that a row may sum up."""

    def __init__(self, values: Array) -> None:
        with np.errstate(all="ignore"):
            total = values.sum()
            self.values = values if np.isfinite(total) else values[np.isfinite(values)]
            self.total = float(total if self.values is values else self.values.sum())

    def match(self, value: float) -> tuple[str, float] | None:
        """What ``value`` is, or "", and roughly the chance that an ordinary value comes as close. None for a gap."""
        if not np.isfinite(value) or not self.values.size:
            return None
        # Half a unit in the last decimal place, or the error of single precision.
        decimals = len(np.format_float_positional(value).partition(".")[2])
        rounding = max(10.0**-decimals / 2, 1e-6 * abs(value))
        miss = abs(value - self.total)
        if miss <= max(rounding, 0.005 * abs(value)) and abs(value) > 1.5 * np.abs(self.values).max():
            return "sums", 1e-5 if miss <= rounding else 1e-3  # Published totals are sums of unrounded numbers.
        for kind, figure in ("sums", self.total), ("means", self.total / self.values.size):
            if abs(value - figure) <= rounding:
                ties = np.mean(np.abs(self.values - figure) <= rounding)
                return kind, float(max(ties, rounding / max(self.values.std(), rounding)))
        return "", 1.0
