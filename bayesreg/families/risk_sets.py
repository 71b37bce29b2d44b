"""Who is at risk at each event, and the sums over them that a partial likelihood needs."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.compiled import Indices, Vector, kernel
from bayesreg.families.running_sums import BAND, running_levels, running_sums
from bayesreg.guards.arguments import Array
from bayesreg.responses import is_whole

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
    def of(cls, y: Array, weights: Array, ties: str, copies: Any = 1.0) -> "RiskSets":
        """A row's weight is that of all its ``copies``, which are tied with each other."""
        events = (y["status"] == 1) & (weights > 0)
        times, places, rows = np.unique(y["time"][events], return_inverse=True, return_counts=True)
        deaths, reach = np.bincount(places, weights[events], times.size), np.searchsorted(times, y["time"], "right")
        if ties == "breslow":
            return cls(times, reach, events, np.arange(times.size), np.zeros(times.size), deaths.astype(float))
        tied = np.bincount(places, np.maximum(np.broadcast_to(copies, events.shape)[events], 1), times.size)
        tied = np.where(is_whole(tied), np.round(tied), tied)
        steps = np.minimum(np.ceil(tied), np.maximum(rows, _MOST_TERMS)).astype(int)
        at = np.repeat(np.arange(times.size), steps)
        # Each term stands for the events from ``first`` to ``last``: one, unless they are pooled. A fraction of a copy
        # gets that fraction of a term, so the loss is continuous in the copies.
        width = (np.ceil(tied) / steps)[at]
        first = width * (np.arange(at.size) - (np.cumsum(steps) - steps)[at])
        last = np.minimum(first + width, tied[at])
        return cls(times, reach, events, at, (first + (width - 1) / 2) / tied[at], (deaths / tied)[at] * (last - first))

    @property
    def slots(self) -> Array:
        """Rows in one slot enter every sum alike."""
        return 2 * self.reach + self.events

    def relative_risks(self, eta: Array, weights: Array) -> tuple[Array, Array]:
        """Each row's weight * exp(eta - level), at the level of its last risk set; and the level of each time's set.

        A level lies near the largest eta in its set. Here and below, arrays have a column for each draw.
        """
        top = eta.max(axis=0)
        if (top - eta.min(axis=0)).max() < BAND:
            return weights[:, None] * np.exp(eta - top), np.broadcast_to(top, (self.times.size, top.size))
        at_risk = (self.reach > 0) & (weights > 0)
        largest, risk = np.full((self.times.size, top.size), -np.inf), np.zeros(eta.shape)
        np.maximum.at(largest, self.reach[at_risk] - 1, eta[at_risk])
        levels = running_levels(largest[::-1])[::-1]
        risk[at_risk] = weights[at_risk, None] * np.exp(eta[at_risk] - levels[self.reach[at_risk] - 1])
        return risk, levels

    def totals(self, values: Array, levels: Array) -> Array:
        """Each term's S - fraction * D, where the rows have these values. All are relative to their ``levels``."""
        rows = self.reach.size
        sums = (
            sparse.csc_array((np.ones(rows), self.slots, np.arange(rows + 1)), (2 * self.times.size + 2, rows)) @ values
        )
        # Efron's fraction is at most 1 - 1 / d for d tied events, so the subtraction loses little.
        whole = running_sums((sums[2::2] + sums[3::2])[::-1], levels[::-1])[::-1]
        return whole[self.at] - self.fraction[:, None] * sums[3::2][self.at]

    def by_time(self, values: Array) -> Array:
        """Sums of the terms' values."""
        return np.add.reduceat(values, np.searchsorted(self.at, np.arange(self.times.size)))

    def accumulated(self, values: Array, levels: Array) -> Array:
        """The transpose of ``totals``: for each row, the sum of the values of the terms in which it is at risk."""
        none = np.zeros((1, values.shape[1]))
        whole = np.vstack([none, running_sums(self.by_time(values), -levels)])
        spared = np.vstack([none, self.by_time(self.fraction[:, None] * values)])
        return whole[self.reach] - self.events[:, None] * spared[self.reach]

    def score_residuals(self, eta: Array, weights: Array, changes: Array) -> tuple[Array, Array]:
        """Each row's part in the slope of the log partial likelihood along ``changes`` of eta (rows, directions), and
        the curvature there (Therneau and Grambsch 2000, section 4.5)."""
        changes, (risk, levels) = changes - changes.mean(axis=0), self.relative_risks(eta[:, None], weights)
        totals, mass = self.totals(risk, levels), self.mass[:, None]
        mean, square = (self.totals(risk * changes**power, levels) / totals for power in (1, 2))
        at_events = (self.by_time(mass * mean) / self.by_time(mass))[self.reach - 1]
        expected = changes * self.accumulated(mass / totals, levels) - self.accumulated(mass * mean / totals, levels)
        return (weights * self.events)[:, None] * (changes - at_events) - risk * expected, self.mass @ (
            square - mean**2
        )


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
