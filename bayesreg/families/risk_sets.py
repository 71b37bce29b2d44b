"""Who is at risk at each event, and the sums over them that a partial likelihood needs."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.compiled import Indices, Vector, kernel
from bayesreg.families.running_sums import BAND, running_levels, running_sums
from bayesreg.guards.arguments import Array
from bayesreg.responses import is_whole

_MOST_TERMS = 1000  # For the copies that are tied at one time. Beyond it, neighbouring terms are pooled.
# Each stratum's levels lie this far below those of the one before, so that a running sum carries nothing across.
APART = 1e4
_NARROW = 10.0  # A range of eta within which one level serves, even where sums are subtracted.


class RiskSets(NamedTuple):
    """The event ``times`` rise within each stratum. Row i is at risk at those from ``first[i]`` to before ``reach[i]``,
    and both are 0 if there are none. Term k belongs to time ``at[k]``."""

    times: Array
    stratum: Array  # Of each time, numbered from 0.
    first: Array
    reach: Array
    events: Array  # Whether each row is one.
    at: Array
    fraction: Array
    mass: Array

    @classmethod
    def of(cls, y: Array, weights: Array, ties: str, copies: Any = 1.0) -> "RiskSets":
        """A row's weight is that of all its ``copies``, which are tied with each other."""
        events, fields = (y["status"] == 1) & (weights > 0), y.dtype.names or ()
        distinct, ranks = np.unique(y["time"], return_inverse=True)
        start = (y["strata"].astype(np.int64) if "strata" in fields else np.zeros(y.size, np.int64)) * distinct.size
        keys, places, rows = np.unique((start + ranks)[events], return_inverse=True, return_counts=True)
        entered = np.searchsorted(distinct, y["entry"], "right") if "entry" in fields else 0
        first, reach = np.searchsorted(keys, start + entered), np.searchsorted(keys, start + ranks, "right")
        times, stratum = distinct[keys % distinct.size], np.unique(keys // distinct.size, return_inverse=True)[1]
        sets = times, stratum, first * (first < reach), reach * (first < reach), events
        deaths = np.bincount(places, weights[events], times.size)
        if ties == "breslow":
            return cls(*sets, np.arange(times.size), np.zeros(times.size), deaths.astype(float))
        tied = np.bincount(places, np.maximum(np.broadcast_to(copies, events.shape)[events], 1), times.size)
        tied = np.where(is_whole(tied), np.round(tied), tied)
        steps = np.minimum(np.ceil(tied), np.maximum(rows, _MOST_TERMS)).astype(int)
        at = np.repeat(np.arange(times.size), steps)
        # Each term stands for the events from ``first`` to ``last``: one, unless they are pooled. A fraction of a copy
        # gets that fraction of a term, so the loss is continuous in the copies.
        width = (np.ceil(tied) / steps)[at]
        first = width * (np.arange(at.size) - (np.cumsum(steps) - steps)[at])
        last = np.minimum(first + width, tied[at])
        return cls(*sets, at, (first + (width - 1) / 2) / tied[at], (deaths / tied)[at] * (last - first))

    @property
    def slots(self) -> Array:
        """Rows in one slot enter every sum alike."""
        return 2 * self.reach + self.events

    @property
    def linked(self) -> Array:
        """For each time: whether the one before it is in its stratum."""
        return np.diff(self.stratum, prepend=-1) == 0

    @property
    def entries(self) -> Array:
        """``first`` for a row that missed some of its stratum's events, and otherwise 0."""
        return self.first * np.append(self.linked, False)[self.first]

    def relative_risks(self, eta: Array, weights: Array) -> tuple[Array, Array]:
        """Each row's weight * exp(eta - level), at the level of its last risk set; and the level of each time's set.

        A level lies near the largest eta in its set or, with late entries, in its stratum. It is given less ``APART``
        for each earlier stratum. Here and below, arrays have a column for each draw.
        """
        top, apart, is_late = eta.max(axis=0), APART * self.stratum[:, None], self.entries.any()
        if (top - eta.min(axis=0)).max() < (_NARROW if is_late else BAND):
            return weights[:, None] * np.exp(eta - top), top - apart
        at_risk = (self.reach > 0) & (weights > 0)
        largest, risk = np.full((self.times.size, top.size), -np.inf), np.zeros(eta.shape)
        np.maximum.at(largest, self.reach[at_risk] - 1, eta[at_risk])
        if is_late:
            levels = np.maximum.reduceat(largest, np.flatnonzero(~self.linked))[self.stratum] - apart
        else:
            levels = running_levels((largest - apart)[::-1])[::-1]
        risk[at_risk] = weights[at_risk, None] * np.exp(eta[at_risk] - (levels + apart)[self.reach[at_risk] - 1])
        return risk, levels

    def _pieces(self, values: Array) -> list[Array]:
        """They add up to the values. A late entry is a subtraction, in which large values would swamp the small ones
        that remain. So the first piece lies on a grid so coarse that its sums are exact, and the second is the rest."""
        if not self.entries.any():
            return [values]
        quantum = 2.0 ** np.ceil(np.log2(np.abs(values).sum(axis=0) + 1e-280) - 50)
        return [coarse := np.floor(values / quantum) * quantum, values - coarse]

    def totals(self, values: Array, levels: Array) -> Array:
        """Each term's S - fraction * D, where the rows have these values. All are relative to their ``levels``."""
        rows, shape = np.arange(self.reach.size + 1), (2 * self.times.size + 2, self.reach.size)
        joining, leaving = (
            sparse.csc_array((np.ones(shape[1]), at, rows), shape) for at in (self.slots, 2 * self.entries)
        )
        total = np.zeros((self.at.size, values.shape[1]))
        for piece in (pieces := self._pieces(values)):
            sums = (joining - leaving if len(pieces) > 1 else joining) @ piece
            # Efron's fraction is at most 1 - 1 / d for d tied events, so the subtraction loses little.
            whole = running_sums((sums[2::2] + sums[3::2])[::-1], levels[::-1])[::-1]
            total += whole[self.at] - self.fraction[:, None] * sums[3::2][self.at]
        return total

    def by_time(self, values: Array) -> Array:
        """Sums of the terms' values."""
        return np.add.reduceat(values, np.searchsorted(self.at, np.arange(self.times.size)))

    def accumulated(self, values: Array, levels: Array) -> Array:
        """The transpose of ``totals``: for each row, the sum of the values of the terms in which it is at risk."""
        none = np.zeros((1, values.shape[1]))
        sums = (np.vstack([none, running_sums(piece, -levels)]) for piece in self._pieces(self.by_time(values)))
        spared = np.vstack([none, self.by_time(self.fraction[:, None] * values)])
        return sum(each[self.reach] - each[self.entries] for each in sums) - self.events[:, None] * spared[self.reach]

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
    """Harrell's C for each row of ``risks``: how often an event had a higher risk than a row that outlasted it.

    That row must be in the event's risk set. Equal risks count a half, and two events at one time are not compared.
    It is NaN if no two rows can be.
    """
    sets = RiskSets.of(y, weights, "breslow")
    # Latest first, each row joins the comparison and then leaves it. An event is compared just before it joins.
    rows, count = np.flatnonzero(sets.reach), np.count_nonzero(sets.reach)
    keys = np.concatenate([(2 * sets.reach - sets.events)[rows], 2 * sets.first[rows]])
    order, found = np.argsort(-keys, kind="stable"), np.empty(len(risks))
    keys, signed = keys[order].astype(np.int64), np.append(weights[rows], -weights[rows])[order]
    for k, risk in enumerate(risks):
        ranks = np.tile(np.unique(risk[rows], return_inverse=True)[1], 2)[order].astype(np.int64)
        found[k] = _concordance(keys, ranks, signed, np.zeros(count + 1))
    return found


@kernel
def _concordance(keys: Indices, ranks: Indices, weights: Vector, tree: Vector) -> float:
    """Events have odd keys. A Fenwick tree sums the weight of the later rows by their rank."""
    wins, pairs, later, present, added = 0.0, 0.0, 0.0, 0, 0
    for i in range(keys.size):
        while keys[added] > keys[i]:
            node = ranks[added] + 1
            while node < tree.size:
                tree[node] += weights[added]
                node += node & -node
            later += weights[added]
            present += (weights[added] > 0.0) - (weights[added] < 0.0)
            added += 1
        if keys[i] % 2 and present:
            pairs += weights[i] * later
            for node in range(ranks[i], ranks[i] + 2):  # Those below its rank, and those not above it.
                while node > 0:
                    wins += 0.5 * weights[i] * tree[node]
                    node -= node & -node
    return wins / pairs
