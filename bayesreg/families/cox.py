"""Cox's partial likelihood. y is an array of records, each with a ``time`` and a ``status`` that is 1 for an event.

With risk = weight * exp(eta), S its sum over the rows that last until an event time, and D that over the events there,
loss = sum over terms of mass * log(S - fraction * D), less the weighted sum of eta over the events.
Breslow's rule has one term for each time, with fraction 0. Efron's has one for each of d tied events: 0, 1 / d, ...
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg import arguments
from bayesreg.arguments import Array
from bayesreg.compiled import Indices, Vector, inner
from bayesreg.compiled.linalg import add_multiple, copy, dot, fill
from bayesreg.compiled.special import exp, log
from bayesreg.core.capabilities import Capability
from bayesreg.core.registry import FAMILIES
from bayesreg.families.base import Family, Response, Values
from bayesreg.families.links import LOG
from bayesreg.families.loss import CoupledLoss, Loss, RowNumbers
from bayesreg.families.risk_sets import RiskSets
from bayesreg.front_end import either, option

OUTCOME = np.dtype([("time", float), ("status", float)])


class PartialLoss(CoupledLoss):
    """``y`` is the status. Rows are summed by their slots in the ``RiskSets``, so they may be in any order.

    The Hessian is diag(risk * cumulative hazard), less mass * p p' for each term, where p are its shares of the risk.
    """

    slots: RowNumbers
    at: Indices
    fraction: Vector
    mass: Vector
    risk: Vector
    sums: Vector  # One for each slot.
    inverse: Vector  # Of each term's S - fraction * D.
    terms: Vector  # This and the rest are work space.
    trial: Vector
    change: Vector
    residual: Vector

    def gather(self, values: Vector, out: Vector) -> None:
        """Each term's S - fraction * D, with these values for the risks."""
        sums, slots = self.sums, self.slots
        fill(0.0, sums)
        for i in range(values.size):
            sums[slots[i]] += values[i]
        later = 0.0
        for slot in range(sums.size - 2, 0, -2):  # Even slots become S - D, which no subtraction has spoiled.
            sums[slot] += later
            later = sums[slot] + sums[slot + 1]
        for k in range(out.size):
            out[k] = sums[2 * self.at[k] + 2] + (1.0 - self.fraction[k]) * sums[2 * self.at[k] + 3]

    def scatter(self, values: Vector, out: Vector) -> None:
        """The transpose of ``gather``, times each row's risk."""
        sums, slots = self.sums, self.slots
        fill(0.0, sums)
        for k in range(values.size):
            sums[2 * self.at[k] + 2] += values[k]
            sums[2 * self.at[k] + 3] += (1.0 - self.fraction[k]) * values[k]
        for slot in range(2, sums.size, 2):
            sums[slot + 1] += sums[slot - 2]
            sums[slot] += sums[slot - 2]
        for i in range(out.size):
            out[i] = self.risk[i] * sums[slots[i]]

    def set_risks(self, eta: Vector) -> float:
        """Returns the level of eta that they are relative to. Their range is capped so that no square overflows."""
        level = dot(eta, self.weights, eta.size) / self.total_weight
        for i in range(eta.size):
            self.risk[i] = self.weights[i] * exp(min(max(eta[i] - level, -150.0), 150.0))
        self.gather(self.risk, self.inverse)
        for k in range(self.inverse.size):
            self.inverse[k] = 1.0 / self.inverse[k]
        return level

    def expect(self, out: Vector) -> None:
        """Each row's expected events."""
        for k in range(self.terms.size):
            self.terms[k] = self.mass[k] * self.inverse[k]
        self.scatter(self.terms, out)

    def value(self, eta: Vector) -> float:
        level, total, far = self.set_risks(eta), 0.0, 0.0
        for k in range(self.mass.size):
            total -= self.mass[k] * log(self.inverse[k])
        for i in range(eta.size):
            total -= self.weights[i] * self.y[i] * (eta[i] - level)
            far += max(eta[i] - level - 150.0, 0.0)
        return total + far * self.total_weight  # What the cap took from the risks must not pass for a gain.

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
    response = Response.SURVIVAL
    offers = frozenset({Capability.CONVEX_LOSS, Capability.ONE_PREDICTOR_LOSS})
    ignores_level = True
    companions = ("status",)

    def __post_init__(self) -> None:
        arguments.choice("ties", self.ties, ("efron", "breslow"))

    def risk_sets(self, y: Array, weights: Array) -> RiskSets:
        return RiskSets.of(y, weights, self.ties)

    def compiled_loss(self, y: Array, weights: Array, parameters: Array, total_weight: float, constant: float) -> Loss:
        sets = self.risk_sets(y, weights)
        status, slots, (risk, *row_work) = sets.events * 1.0, sets.slots.astype(np.uint32), np.empty((4, y.size))
        work = risk, np.empty(2 * sets.times.size + 2), *np.empty((2, sets.at.size)), *row_work
        return PartialLoss(
            status, weights, parameters, weights.sum(), 0.0, slots, sets.at, sets.fraction, sets.mass, *work
        )

    def join_response(self, y: Any, companions: dict[str, Any], rows: int) -> tuple[Any, Any]:
        if (status := companions.get("status")) is None:
            raise ValueError(
                f"{option('family', self.name)} needs {option('status')}: a column that is 1 where the time ended in "
                "an event, and 0 where it was censored"
            )
        if isinstance(first := next(iter(np.ravel(status)), 0), str):
            raise TypeError(f"status holds text, such as {str(first)!r}; give 1 for an event and 0 for a censored time")
        outcome = np.empty(rows, OUTCOME)
        outcome["time"] = times = arguments.one_per_row("y", arguments.finite_array("y", y), rows)
        arguments.require("y", times, times >= 0, "a survival time must be zero or positive")
        outcome["status"] = status = arguments.row_values("status", status, rows)
        rule = "a status is 1 for an event and 0 for a censored time"
        rule += ". If 2 marks an event here, subtract 1" * bool(np.isin(status, (1, 2)).all())
        arguments.require("status", status, (status == 0) | (status == 1), rule)
        return outcome, 1.0

    def read_response(self, y: Any, rows: int, event: Any) -> tuple[Array, None]:
        self.refuse_event(event)
        return y, None

    def check_varies(self, y: Array) -> None:
        if not y["status"].any():
            raise ValueError(
                f"there are no events: {either('status', '--status')} is 0 in every row of positive weight, so the "
                "rows say nothing of the hazard. Check that 1 marks an event"
            )

    def orderings(self, y: Array) -> tuple[Array, Array]:
        """An event is ahead of all who last as long. It is enough to say so of one event at each time."""
        sets, events = self.risk_sets(y, np.ones(y.size)), np.flatnonzero(y["status"])
        leaders, at_risk = np.empty(sets.times.size, dtype=int), np.flatnonzero(sets.reach)
        leaders[sets.reach[events] - 1] = events
        ahead = leaders[sets.reach[at_risk] - 1], events, leaders[:-1]
        return np.concatenate(ahead), np.concatenate([at_risk, leaders[sets.reach[events] - 1], leaders[1:]])

    def as_numbers(self, y: Array) -> Array:
        return y["time"]

    def typical_response(self, y: Array, weights: Array) -> float:
        return float(np.average(y["status"], weights=weights))

    def information(self, total_weight: float, mean: float) -> float:
        return total_weight * mean

    def total_log_likelihood(self, eta: Any, y: Array, weights: Array, parameters: Values, xp: Any) -> Any:
        sets, events = self.risk_sets(y, weights), y["status"] * weights
        # Latest first, and at each time the events last. Then S and S - D are both running sums.
        order = np.argsort(-(slots := 2 * sets.reach - (events > 0)), kind="stable")
        before, after = (np.searchsorted(-slots[order], -2 * sets.at - k, "right") for k in (2, 1))
        eta = eta - xp.max(eta)
        sums = xp.concatenate([np.zeros(1), xp.cumsum((weights * xp.exp(eta))[order])])
        denominators = sets.fraction * sums[before] + (1 - sets.fraction) * sums[after]
        return xp.sum(events * eta) - xp.sum(sets.mass * xp.log(denominators))
