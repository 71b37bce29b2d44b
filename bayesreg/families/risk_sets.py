"""Who is at risk at each event, and the sums over them that a partial likelihood needs."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.arguments import Array
from bayesreg.compiled import Indices, Vector, kernel
from bayesreg.families.base import is_whole

_MOST_TERMS = 1000  # For the copies that are tied at one time. Beyond it, neighbouring terms are pooled.


class RiskSets(NamedTuple):
    """Row i is at risk at the first ``reach[i]`` of the event ``times``. Term k belongs to time ``at[k]``."""

    times: Array
    reach: Array
    events: Array  # Whether each row is one.
    at: Array
    fraction: Array
    mass: Array

    @classmethod
    def of(cls, y: Array, weights: Array, ties: str) -> "RiskSets":
        events = (y["status"] == 1) & (weights > 0)
        times, places, rows = np.unique(y["time"][events], return_inverse=True, return_counts=True)
        deaths, reach = np.bincount(places, weights[events], times.size), np.searchsorted(times, y["time"], "right")
        if ties == "breslow":
            return cls(times, reach, events, np.arange(times.size), np.zeros(times.size), deaths.astype(float))
        # Whole weights are copies, and so tied with each other. Others share out the rows' terms, as in coxph.
        tied = np.round(deaths) if is_whole(weights).all() else rows
        steps = np.minimum(tied, np.maximum(rows, _MOST_TERMS)).astype(int)
        at = np.repeat(np.arange(times.size), steps)
        step = np.arange(at.size) - (np.cumsum(steps) - steps)[at]
        return cls(times, reach, events, at, (step + 0.5) / steps[at] - 0.5 / tied[at], (deaths / steps)[at])

    @property
    def slots(self) -> Array:
        """Rows in one slot enter every sum alike."""
        return 2 * self.reach + self.events

    def totals(self, values: Array) -> Array:
        """Each term's S - fraction * D, where the rows have these values. Both arrays have a column for each draw."""
        rows = self.reach.size
        sums = (
            sparse.csc_array((np.ones(rows), self.slots, np.arange(rows + 1)), (2 * self.times.size + 2, rows)) @ values
        )
        dying = sums[3::2].copy()
        sums[2:-2:2] += dying[1:]
        return np.cumsum(sums[-2:0:-2], axis=0)[::-1][self.at] + (1 - self.fraction[:, None]) * dying[self.at]

    def by_time(self, values: Array) -> Array:
        """Sums of the terms' values."""
        return np.add.reduceat(values, np.searchsorted(self.at, np.arange(self.times.size)))

    def accumulated(self, values: Array) -> Array:
        """The transpose of ``totals``: for each row, the sum of the values of the terms in which it is at risk."""
        none = np.zeros((1, values.shape[1]))
        whole = np.vstack([none, np.cumsum(self.by_time(values), axis=0)])
        spared = np.vstack([none, self.by_time(self.fraction[:, None] * values)])
        return whole[self.reach] - self.events[:, None] * spared[self.reach]


def concordance(y: Array, weights: Array, risks: Array) -> Array:
    """Harrell's C for each row of ``risks``: of two rows, how often the one that ended first had the higher risk.

    Equal risks count a half. Two events at one time are not compared. It is NaN if no two rows can be.
    """
    sets = RiskSets.of(y, weights, "breslow")
    order = np.argsort(-(keys := 2 * sets.reach - sets.events), kind="stable")
    keys, weights, found = keys[order].astype(np.int64), weights[order], np.empty(len(risks))
    for k, risk in enumerate(risks):
        ranks = np.unique(risk[order], return_inverse=True)[1].astype(np.int64)
        found[k] = _concordance(keys, ranks, weights, np.zeros(ranks.size + 1))
    return found


@kernel
def _concordance(keys: Indices, ranks: Indices, weights: Vector, tree: Vector) -> float:
    """Latest first; events have odd keys. A Fenwick tree sums the weight of the later rows by their rank."""
    wins, pairs, later, added = 0.0, 0.0, 0.0, 0
    for i in range(keys.size):
        while keys[added] > keys[i]:
            node = ranks[added] + 1
            while node < tree.size:
                tree[node] += weights[added]
                node += node & -node
            later += weights[added]
            added += 1
        if keys[i] % 2:
            pairs += weights[i] * later
            for node in range(ranks[i], ranks[i] + 2):  # Those below its rank, and those not above it.
                while node > 0:
                    wins += 0.5 * weights[i] * tree[node]
                    node -= node & -node
    return wins / pairs
