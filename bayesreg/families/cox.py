"""Cox's partial likelihood. y is an array of records, each with a ``time`` and a ``status`` that is 1 for an event.

With risk = weight * exp(eta), S its sum over the rows that last until an event time, and D that over the events there,
loss = sum over terms of mass * log(S - fraction * D), less the weighted sum of eta over the events.
Breslow's rule has one term for each time, with fraction 0. Efron's has one for each of d tied events: 0, 1 / d, ...
As in coxph, a row is one event whatever its weight, and tied events share their total weight equally as their masses.
Each stratum has its own event times, and a row with an ``entry`` is at risk only after it.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.compiled import Indices, Vector, inline, inner
from bayesreg.compiled.linalg import add_multiple, copy, dot, fill
from bayesreg.compiled.special import exp, fused, log
from bayesreg.core.capabilities import Capability
from bayesreg.core.registry import FAMILIES
from bayesreg.families.base import Family
from bayesreg.families.declaration import Values
from bayesreg.families.links import LOG
from bayesreg.families.loss import CoupledLoss, Loss, RowNumbers
from bayesreg.families.risk_sets import APART, RiskSets
from bayesreg.families.running_sums import running_levels, running_sums
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.responses import SurvivalTime

_NEAR = 150.0  # While every eta is this near their mean, one level serves all the risk sets and no square overflows.


class PartialLoss(CoupledLoss):
    """``y`` is the status. Rows are summed by their slots in the ``RiskSets``, so they may be in any order.

    The Hessian is diag(risk * cumulative hazard), less mass * p p' for each term, where p are its shares of the risk.

    A constant in eta cancels from each term. So a risk set's sums are relative to its own level of eta, and a row's
    risk to the level of the last set that it is in.
    """

    slots: RowNumbers
    entries: RowNumbers  # The slot before a late row's first risk set, or else 0. Empty if no row is late.
    linked: Vector  # As ``carry`` is when each stratum has one level: 0 between strata, and otherwise 1.
    at: Indices
    fraction: Vector
    mass: Vector
    risk: Vector
    relative: Vector  # Each row's eta, less that level.
    sums: Vector  # One for each slot.
    carry: Vector  # For each event time, and one before them: exp(the next one's level - its own).
    inverse: Vector  # Of each term's S - fraction * D.
    terms: Vector  # This and the rest are work space.
    trial: Vector
    change: Vector
    residual: Vector

    def quantum(self, values: Vector) -> float:
        """Of the coarse piece in ``RiskSets._pieces``, or 0 if there is only one piece."""
        total = 1e-280
        for i in range(values.size if self.entries.size else 0):
            total += abs(values[i])
        return 2.0 ** (math.ceil(math.log2(total)) - 50.0) if self.entries.size and total < math.inf else 0.0

    def gather(self, values: Vector, out: Vector) -> None:
        """Each term's S - fraction * D, with these values for the risks."""
        sums, slots, carry, entries, quantum = self.sums, self.slots, self.carry, self.entries, self.quantum(values)
        for piece in range(2 if quantum else 1):
            fill(0.0, sums)
            for i in range(values.size):
                sums[slots[i]] += _piece(values[i], quantum, piece)
            for i in range(entries.size):
                sums[entries[i]] -= _piece(values[i], quantum, piece)
            later = 0.0
            for slot in range(sums.size - 2, 0, -2):  # Even slots become S - D, without taking D from anything.
                own, share = sums[slot], carry[slot >> 1]
                sums[slot] = fused(later, share, own)
                later = fused(later, share, own + sums[slot + 1])
            for k in range(out.size):
                total = sums[2 * self.at[k] + 2] + (1.0 - self.fraction[k]) * sums[2 * self.at[k] + 3]
                out[k] = fused(1.0, total, out[k]) if piece else total

    def scatter(self, values: Vector, out: Vector) -> None:
        """The transpose of ``gather``, times each row's risk."""
        sums, slots, carry, entries, quantum = self.sums, self.slots, self.carry, self.entries, self.quantum(values)
        for piece in range(2 if quantum else 1):
            fill(0.0, sums)
            for k in range(values.size):
                sums[2 * self.at[k] + 2] += _piece(values[k], quantum, piece)
                sums[2 * self.at[k] + 3] += _piece((1.0 - self.fraction[k]) * values[k], quantum, piece)
            earlier = 0.0
            for slot in range(2, sums.size, 2):
                share = carry[(slot >> 1) - 1]
                sums[slot + 1] = fused(earlier, share, sums[slot + 1])
                earlier = fused(earlier, share, sums[slot])
                sums[slot] = earlier
            for i in range(out.size):
                total = fused(-1.0, sums[entries[i]], sums[slots[i]]) if entries.size else sums[slots[i]]
                out[i] = fused(self.risk[i], total, out[i]) if piece else self.risk[i] * total

    def set_risks(self, eta: Vector) -> None:
        weights, risk, relative = self.weights, self.risk, self.relative
        level, far = dot(eta, weights, eta.size) / self.total_weight, 0
        for i in range(eta.size):
            relative[i] = eta[i] - level
            far += abs(relative[i]) > _NEAR
        if far or self.entries.size:
            self.set_levels(eta)
        else:
            copy(self.linked, self.carry)
        for i in range(eta.size):
            risk[i] = weights[i] * exp(relative[i])
        self.gather(risk, self.inverse)
        for k in range(self.inverse.size):
            self.inverse[k] = 1.0 / max(self.inverse[k], 1e-300)

    def set_levels(self, eta: Vector) -> None:
        """Give each risk set the largest eta in it as its level or, with late entries, the largest in its stratum."""
        weights, slots, levels, carry = self.weights, self.slots, self.sums[: self.carry.size], self.carry
        fill(-math.inf, levels)
        for i in range(eta.size):
            if weights[i] > 0.0:
                levels[slots[i] >> 1] = max(levels[slots[i] >> 1], eta[i])
        fill(0.0, carry)
        for t in range(levels.size - 2, 0, -1):
            levels[t] = max(levels[t], levels[t + 1]) if self.linked[t] else levels[t]
        for t in range(1, levels.size - 1):
            if self.linked[t]:
                levels[t + 1] = levels[t] if self.entries.size else levels[t + 1]
                carry[t] = 1.0 if self.entries.size else math.exp(levels[t + 1] - levels[t])
        for i in range(eta.size):  # The risk of a row that is in no set is never used.
            self.relative[i] = eta[i] - levels[slots[i] >> 1] if weights[i] > 0.0 and slots[i] > 1 else 0.0

    def expect(self, out: Vector) -> None:
        """Each row's expected events."""
        for k in range(self.terms.size):
            self.terms[k] = self.mass[k] * self.inverse[k]
        self.scatter(self.terms, out)

    def value(self, eta: Vector) -> float:
        self.set_risks(eta)
        total = 0.0
        for k in range(self.mass.size):
            total -= self.mass[k] * log(self.inverse[k])
        for i in range(eta.size):  # The masses at a time sum to its events' weights, so its level cancels.
            total -= self.weights[i] * self.y[i] * self.relative[i]
        return total

    def derivatives(self, eta: Vector, residual: Vector, curvature: Vector) -> float:
        """The curvature leaves out the row's own small part of the coupling."""
        loss = self.value(eta)
        self.expect(curvature)
        for i in range(eta.size):
            residual[i] = self.weights[i] * self.y[i] - curvature[i]
        return loss

    def residuals(self, first: int, eta: Vector, out: Vector) -> None:
        self.set_risks(eta)
        self.expect(out)
        for i in range(eta.size):
            out[i] = self.weights[i] * self.y[i] - out[i]

    def uncoupled(self, eta: Vector, out: Vector) -> int:
        self.set_risks(eta)
        self.expect(out)
        return self.mass.size

    def couple(self, change: Vector, out: Vector) -> None:
        for i in range(change.size):
            self.trial[i] = self.risk[i] * change[i]
        self.gather(self.trial, out)
        for k in range(out.size):
            out[k] *= math.sqrt(self.mass[k]) * self.inverse[k]

    def couple_back(self, coupled: Vector, out: Vector) -> None:
        for k in range(coupled.size):
            self.terms[k] = coupled[k] * math.sqrt(self.mass[k]) * self.inverse[k]
        self.scatter(self.terms, out)

    def along_dense(self, eta: Vector, column: Vector, shift: float) -> tuple[float, float, float]:
        return _along(self, eta, column, shift)

    def along_sparse(self, eta: Vector, rows: RowNumbers, values: Vector, shift: float) -> tuple[float, float, float]:
        fill(0.0, self.change)
        for k in range(rows.size):
            self.change[rows[k]] = values[k] if values.size else 1.0
        return _along(self, eta, self.change, shift)


@inline
def _piece(value: float, quantum: float, piece: int) -> float:
    coarse = np.floor(value / quantum) * quantum if quantum else value
    return fused(-1.0, coarse, value) if piece else coarse


@inner
def _along(loss: PartialLoss, eta: Vector, column: Vector, shift: float) -> tuple[float, float, float]:
    copy(eta, loss.trial)
    add_multiple(shift, column, loss.trial, eta.size)
    value, g, h, expected = loss.value(loss.trial), 0.0, 0.0, loss.residual
    loss.expect(expected)
    for i in range(eta.size):
        g += (loss.weights[i] * loss.y[i] - expected[i]) * column[i]
        h += expected[i] * column[i] ** 2
    loss.couple(column, loss.terms)
    return value, g, max(h - dot(loss.terms, loss.terms, loss.terms.size), 1e-12 * h)


@FAMILIES.register
@dataclass(frozen=True, repr=False)
class Cox(Family):
    """Survival times, some of them censored, by the partial likelihood of proportional hazards. It has no intercept.

    Parameters
    ----------
    ties : {"efron", "breslow"}
        How events at one time share their risk set.

    References
    ----------
    Cox (1972). Regression models and life-tables. JRSS B 34, 187-220.

    Examples
    --------
    >>> import bayesreg as br
    >>> X, time, status = [[0], [1], [0], [1], [0], [1]], [9, 2, 7, 4, 3, 1], [0, 1, 1, 1, 1, 1]
    >>> br.Model(X, time, br.Gaussian(1.0), br.families.Cox(ties="efron"), status=status).map().coef.round(2)
    array([0.78])
    """

    ties: str = "efron"

    name = "cox"
    error_name = "partial likelihood deviance"
    link = LOG
    loss = PartialLoss
    response_type = SurvivalTime
    offers = frozenset({Capability.CONVEX_LOSS, Capability.ONE_PREDICTOR_LOSS})
    ignores_level = has_baseline = True
    weights_are_copies = False

    def __post_init__(self) -> None:
        arguments.choice("ties", self.ties, ("efron", "breslow"))

    @property
    def glmnet_options(self) -> tuple[str, ...]:
        return (f'cox.ties = "{self.ties}"',)

    def risk_sets(self, y: Array, weights: Array, copies: Any = 1.0) -> RiskSets:
        return RiskSets.of(y, weights, self.ties, copies)

    def compiled_loss(
        self, y: Array, weights: Array, parameters: Array, total_weight: float, constant: float, precision: Any = 1.0
    ) -> Loss:
        sets = self.risk_sets(y, weights, weights / precision)
        status, slots, by_row = sets.events * 1.0, sets.slots.astype(np.uint32), np.empty((5, y.size))
        by_time = np.empty(2 * sets.times.size + 2), np.empty(sets.times.size + 1)
        work = *by_row[:2], *by_time, *np.empty((2, sets.at.size)), *by_row[2:]
        entries = 2 * sets.entries.astype(np.uint32)
        places = slots, entries if entries.any() else entries[:0], np.append(sets.linked, 0.0), sets.at
        return PartialLoss(status, weights, parameters, weights.sum(), 0.0, *places, sets.fraction, sets.mass, *work)

    def orderings(self, y: Array) -> tuple[Array, Array]:
        """An event is ahead of all in its risk set. It is enough to say so of one event at each time, the leader.

        Where the next leader is in that set, so that it is behind this one, the rows of its own set are too.
        """
        sets, events = self.risk_sets(y, np.ones(y.size)), np.flatnonzero(y["status"])
        leaders, rows = np.empty(sets.times.size, dtype=int), np.flatnonzero(sets.reach)
        leaders[sets.reach[events] - 1] = events
        is_chained = sets.first[leaders[1:]] < np.arange(1, leaders.size)
        breaks = np.flatnonzero(~is_chained)
        start, stop = (np.searchsorted(breaks, each[rows]) for each in (sets.first, sets.reach - 1))
        crossed = breaks[np.repeat(stop - np.cumsum(stop - start), stop - start) + np.arange(np.sum(stop - start))]
        ahead = leaders[sets.reach[rows] - 1], events, leaders[:-1][is_chained], leaders[crossed]
        behind = rows, leaders[sets.reach[events] - 1], leaders[1:][is_chained], np.repeat(rows, stop - start)
        return np.concatenate(ahead), np.concatenate(behind)

    def information(self, total_weight: float, mean: float) -> float:
        return total_weight * mean

    def total_log_likelihood(
        self, eta: Any, y: Array, weights: Array, parameters: Values, xp: Any, precision: Any = 1.0
    ) -> Any:
        sets = self.risk_sets(y, weights, weights / precision)
        if not sets.times.size:
            return 0.0 * xp.sum(eta)
        # Latest first, and at each time the events last. Then S and S - D are both running sums, from which a row that
        # entered late is taken out again.
        at_risk = np.flatnonzero((sets.reach > 0) & (weights > 0))
        late = at_risk[sets.entries[at_risk] > 0]
        slots = np.append((2 * sets.reach - sets.events)[at_risk], 2 * sets.entries[late])
        order = np.argsort(-slots, kind="stable")
        rows, signed = np.append(at_risk, late)[order], np.append(weights[at_risk], -weights[late])[order]
        before, after = (np.searchsorted(-slots[order], -2 * sets.at - k, "right") - 1 for k in (2, 1))
        apart = APART * sets.stratum[sets.reach[rows] - 1]
        levels = running_levels(eta[rows] - apart)
        sums = running_sums(signed * xp.exp(eta[rows] - (levels + apart)), levels)
        denominators = (1 - sets.fraction) * sums[after]
        if (fraction := sets.fraction * (before >= 0)).any():
            before = np.maximum(before, 0)
            denominators += fraction * sums[before] * xp.exp(levels[before] - levels[after])
        events = np.flatnonzero(sets.events)
        return xp.sum(weights[events] * eta[events]) - xp.sum(
            sets.mass * (xp.log(denominators) + (levels + apart)[after])
        )
