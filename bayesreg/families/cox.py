"""Cox's partial likelihood. y is an array of records, each with a ``time`` and a ``status`` that is 1 for an event.

With risk = weight * exp(eta), S its sum over the rows that last until an event time, and D that over the events there,
loss = sum over terms of mass * log(S - fraction * D), less the weighted sum of eta over the events.
Breslow's rule has one term for each time, with fraction 0. Efron's has one for each of d tied events: 0, 1 / d, ...
As in coxph, a row is one event whatever its weight, and tied events share their total weight equally as their masses.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.compiled import Indices, Vector, inner
from bayesreg.compiled.linalg import add_multiple, copy, dot, fill
from bayesreg.compiled.special import exp, fused, log
from bayesreg.core.capabilities import Capability
from bayesreg.core.registry import FAMILIES
from bayesreg.families.base import Family
from bayesreg.families.declaration import Values
from bayesreg.families.links import LOG
from bayesreg.families.loss import CoupledLoss, Loss, RowNumbers
from bayesreg.families.risk_sets import RiskSets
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

    def gather(self, values: Vector, out: Vector) -> None:
        """Each term's S - fraction * D, with these values for the risks."""
        sums, slots, carry = self.sums, self.slots, self.carry
        fill(0.0, sums)
        for i in range(values.size):
            sums[slots[i]] += values[i]
        later = 0.0
        for slot in range(sums.size - 2, 0, -2):  # Even slots become S - D, which no subtraction has spoiled.
            own, share = sums[slot], carry[slot >> 1]
            sums[slot] = fused(later, share, own)
            later = fused(later, share, own + sums[slot + 1])
        for k in range(out.size):
            out[k] = sums[2 * self.at[k] + 2] + (1.0 - self.fraction[k]) * sums[2 * self.at[k] + 3]

    def scatter(self, values: Vector, out: Vector) -> None:
        """The transpose of ``gather``, times each row's risk."""
        sums, slots, carry = self.sums, self.slots, self.carry
        fill(0.0, sums)
        for k in range(values.size):
            sums[2 * self.at[k] + 2] += values[k]
            sums[2 * self.at[k] + 3] += (1.0 - self.fraction[k]) * values[k]
        earlier = 0.0
        for slot in range(2, sums.size, 2):
            share = carry[(slot >> 1) - 1]
            sums[slot + 1] = fused(earlier, share, sums[slot + 1])
            earlier = fused(earlier, share, sums[slot])
            sums[slot] = earlier
        for i in range(out.size):
            out[i] = self.risk[i] * sums[slots[i]]

    def set_risks(self, eta: Vector) -> None:
        weights, risk, relative = self.weights, self.risk, self.relative
        level, far = dot(eta, weights, eta.size) / self.total_weight, 0
        for i in range(eta.size):
            relative[i] = eta[i] - level
            far += abs(relative[i]) > _NEAR
        if far:
            self.set_levels(eta)
        else:
            fill(1.0, self.carry)
        for i in range(eta.size):
            risk[i] = weights[i] * exp(relative[i])
        self.gather(risk, self.inverse)
        for k in range(self.inverse.size):
            self.inverse[k] = 1.0 / self.inverse[k]

    def set_levels(self, eta: Vector) -> None:
        """Give each risk set the largest eta in it as its level."""
        weights, slots, levels, carry = self.weights, self.slots, self.sums[: self.carry.size], self.carry
        fill(-math.inf, levels)
        for i in range(eta.size):
            if weights[i] > 0.0:
                levels[slots[i] >> 1] = max(levels[slots[i] >> 1], eta[i])
        fill(0.0, carry)
        for t in range(levels.size - 2, 0, -1):
            levels[t] = max(levels[t], levels[t + 1])
            carry[t] = math.exp(levels[t + 1] - levels[t])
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
        return PartialLoss(
            status, weights, parameters, weights.sum(), 0.0, slots, sets.at, sets.fraction, sets.mass, *work
        )

    def orderings(self, y: Array) -> tuple[Array, Array]:
        """An event is ahead of all who last as long. It is enough to say so of one event at each time."""
        sets, events = self.risk_sets(y, np.ones(y.size)), np.flatnonzero(y["status"])
        leaders, at_risk = np.empty(sets.times.size, dtype=int), np.flatnonzero(sets.reach)
        leaders[sets.reach[events] - 1] = events
        ahead = leaders[sets.reach[at_risk] - 1], events, leaders[:-1]
        return np.concatenate(ahead), np.concatenate([at_risk, leaders[sets.reach[events] - 1], leaders[1:]])

    def information(self, total_weight: float, mean: float) -> float:
        return total_weight * mean

    def total_log_likelihood(
        self, eta: Any, y: Array, weights: Array, parameters: Values, xp: Any, precision: Any = 1.0
    ) -> Any:
        sets = self.risk_sets(y, weights, weights / precision)
        if not sets.times.size:
            return 0.0 * xp.sum(eta)
        # Latest first, and at each time the events last. Then S and S - D are both running sums.
        slots, at_risk = 2 * sets.reach - sets.events, np.flatnonzero((sets.reach > 0) & (weights > 0))
        order = at_risk[np.argsort(-slots[at_risk], kind="stable")]
        before, after = (np.searchsorted(-slots[order], -2 * sets.at - k, "right") - 1 for k in (2, 1))
        levels = running_levels(eta := eta[order])
        sums = running_sums(weights[order] * xp.exp(eta - levels), levels)
        denominators = (1 - sets.fraction) * sums[after]
        if (fraction := sets.fraction * (before >= 0)).any():
            before = np.maximum(before, 0)
            denominators += fraction * sums[before] * xp.exp(levels[before] - levels[after])
        events = (weights * sets.events)[order]
        return xp.sum(events * eta) - xp.sum(sets.mass * (xp.log(denominators) + levels[after]))
