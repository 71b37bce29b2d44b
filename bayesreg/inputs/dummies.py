"""0/1 columns that code one category between them, as ``get_dummies`` and ``OneHotEncoder`` make them.

No row has a 1 in two of them. They are sought among neighbours, once columns named alike have been put together.
"""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.guards.arguments import Array
from bayesreg.inputs.sources import Source

_BLOCK_NUMBERS = 2**20
_SEPARATORS = r"_\[=.: "  # Between a category's name and its level's.
_FALSE_ALARMS = 1e-3  # The chance that any independent columns of a table are taken for a category.


class Dummies(NamedTuple):
    """If every row has one of the ``members``, the commonest is the ``reference``. Otherwise that is all of them 0."""

    members: list[Source]
    reference: str | None

    def at(self, name: str | None) -> list[tuple[Source, float]]:
        """Each member's value in a row of this level."""
        return [(member, float(member.name == name)) for member in self.members]


def _search_order(names: Sequence[str]) -> Array:
    """As given, except that a column follows the earlier ones whose names begin with the same word."""
    first: dict[str, int] = {}
    words = (re.split(f"[{_SEPARATORS}]", name)[0] for name in names)
    return np.argsort([first.setdefault(word, k) for k, word in enumerate(words)], kind="stable")


def last_overlaps(names: Sequence[str], flags: Array, rows: int, read: Callable[[slice, Array], Any]) -> Array:
    """For each numeric column, the last earlier one in the search order that has a 1 in the same row, or else -1.

    Only the ``flags``, the columns of 0s and 1s, count. ``read`` gives some rows of some columns. The result for a
    whole table is the maximum of those for its parts.
    """
    last = np.full(len(names), -1)
    if np.count_nonzero(flags) < 2:
        return last
    order = _search_order(names)
    ranks = np.flatnonzero(flags[order])
    step = rows if sparse.issparse(read(slice(0, 1), order[ranks])) else max(_BLOCK_NUMBERS // ranks.size, 1)
    for start in range(0, rows, step):
        ones = sparse.csr_array(read(slice(start, start + step), order[ranks]) != 0).sorted_indices().tocoo()
        follows = ones.row[1:] == ones.row[:-1]
        np.maximum.at(last, order[ranks[ones.col[1:][follows]]], ranks[ones.col[:-1][follows]])
    return last


def find_dummies(numeric: Sequence[Source], shares: Array, overlaps: Array, rows: float) -> list[Dummies]:
    """``shares`` are those of the ``rows`` that have a 1, or NaN for a column that is no 0/1 column.

    Rare flags often miss each other by chance. So a set must also be named alike, or cover every row, or be too
    common for chance.
    """
    from scipy.special import gammaln

    if np.count_nonzero(~np.isnan(shares)) < 2:
        return []
    order = _search_order([source.name for source in numeric])
    ranks = np.flatnonzero(~np.isnan(shares[order]))
    flags, shares, count = [numeric[k] for k in order[ranks]], shares[order[ranks]], ranks.size
    # The flags from s up to ends[s] never overlap.
    ends, latest = np.full(count + 1, count), np.searchsorted(ranks, overlaps[order[ranks]], "right")
    np.minimum.at(ends, latest, np.arange(count))
    starts, ends = np.arange(count), np.minimum.accumulate(ends[::-1])[::-1][1:]

    def summed(values: Array) -> Array:
        totals = np.append(0, np.cumsum(values))
        return totals[ends] - totals[starts]

    # Independent columns with c_j ones among n rows never overlap with chance n! / (n - sum c)! prod (n - c_j)! / n!.
    left, orders = 1 - summed(shares), gammaln(rows + 1)
    log_chance = orders - gammaln(rows * np.maximum(left, 0) + 1) + summed(gammaln(rows * (1 - shares) + 1) - orders)
    evident = (log_chance < math.log(_FALSE_ALARMS / count)) | (left < 1e-9)
    # Names such as arm_low and arm_high vouch for just the columns that have them.
    stops, start = np.where(evident, ends, starts), 0
    for stem, group in itertools.groupby(re.sub(f"[^{_SEPARATORS}]*$", "", flag.name) for flag in flags):
        end = start + len(list(group))
        if stem and end <= ends[start] and not evident[start]:
            stops[start] = end
        start = end
    found, taken = [], 0
    for start in np.flatnonzero(stops > starts + 1).tolist():
        if start >= taken:
            taken = int(stops[start])
            commonest = flags[min(range(start, taken), key=lambda k: (-shares[k].round(12), flags[k].name))]
            found.append(Dummies(flags[start:taken], commonest.name if left[start] < 1e-9 else None))
    return found
