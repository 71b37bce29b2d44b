"""A family whose rows are followed by pseudo-observations, which stand for a normal prior.

A precision R' W R is the same as observing 0 for each element of R u, with normal noise. So every solver and sampler
takes a sparse precision as further rows of its design, each with the loss weight * eta^2 / 2.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesreg.compiled import Vector
from bayesreg.core import numeric
from bayesreg.core.capabilities import Capability
from bayesreg.families.base import Family
from bayesreg.families.declaration import Values
from bayesreg.families.loss import CoupledLoss, Loss, RowNumbers
from bayesreg.guards.arguments import Array


class PriorRowsLoss(Loss):
    observed: Loss  # Of the rows before the first pseudo-observation.
    start: int
    height: int  # Of one predictor. With several, a column is in the rows of only one.

    def value(self, eta: Vector) -> float:
        weights, total = self.weights, 0.0
        for i in range(self.start, eta.size):
            total += 0.5 * weights[i] * eta[i] ** 2
        return total + self.observed.value(eta[: self.start])

    def derivatives(self, eta: Vector, residual: Vector, curvature: Vector) -> float:
        weights, start, total = self.weights, self.start, 0.0
        for i in range(start, eta.size):
            total += 0.5 * weights[i] * eta[i] ** 2
            residual[i], curvature[i] = -weights[i] * eta[i], weights[i]
        return total + self.observed.derivatives(eta[:start], residual[:start], curvature[:start])

    def residuals(self, first: int, eta: Vector, out: Vector) -> None:
        weights, count = self.weights[first:], min(max(self.start - first, 0), eta.size)
        if count:
            self.observed.residuals(first, eta[:count], out[:count])
        for i in range(count, eta.size):
            out[i] = -weights[i] * eta[i]

    def along_dense(self, eta: Vector, column: Vector, shift: float) -> tuple[float, float, float]:
        weights, top = self.weights, 0
        for i in range(self.height, self.start):
            top = i - i % self.height if column[i] != 0.0 else top
        self.observed.predictor = top // max(self.height, 1)
        loss, g, h = self.observed.along_dense(eta[: self.start], column[top : top + self.height], shift)
        for i in range(self.start, eta.size):
            moved = eta[i] + shift * column[i]
            loss += 0.5 * weights[i] * moved**2
            g -= weights[i] * moved * column[i]
            h += weights[i] * column[i] ** 2
        return loss, g, h

    def along_sparse(self, eta: Vector, rows: RowNumbers, values: Vector, shift: float) -> tuple[float, float, float]:
        weights, k, loss, g, h = self.weights, rows.size, 0.0, 0.0, 0.0
        while k and rows[k - 1] >= self.start:  # A column's rows are in order.
            k -= 1
            i, entry = rows[k], values[k] if values.size else 1.0
            moved = eta[i] + shift * entry
            loss += 0.5 * weights[i] * moved**2
            g -= weights[i] * moved * entry
            h += weights[i] * entry**2
        others = self.observed.along_sparse(eta[: self.start], rows[:k], values[:k], shift)
        return loss + others[0], g + others[1], h + others[2]

    def log_normaliser(self) -> float:
        return self.observed.log_normaliser()


class CoupledPriorRowsLoss(PriorRowsLoss, CoupledLoss):
    coupled: CoupledLoss  # The observed rows' loss again. The pseudo-observations are coupled to nothing.

    def uncoupled(self, eta: Vector, out: Vector) -> int:
        for i in range(self.start, eta.size):
            out[i] = self.weights[i]
        return self.coupled.uncoupled(eta[: self.start], out[: self.start])

    def couple(self, change: Vector, out: Vector) -> None:
        self.coupled.couple(change[: self.start], out)

    def couple_back(self, coupled: Vector, out: Vector) -> None:
        for i in range(self.start, out.size):
            out[i] = 0.0
        self.coupled.couple_back(coupled, out[: self.start])


@dataclass(frozen=True)
class WithPriorRows:
    """Stands in for the ``family``, where the rows from ``start`` on are pseudo-observations.

    Like the earlier rows that they come from, they are divided by sigma^2. Their density's normaliser is then
    sigma^-count, which they share in proportion to their weights. Their y is 0 under a quadratic loss, which takes
    them as they are, and otherwise NaN, which marks them where rows are picked out or repeated.
    """

    family: Family
    start: int
    count: float
    weight_sum: float

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "family":  # Unpickling asks before the fields are set.
            raise AttributeError(name)
        return getattr(self.family, name)

    def _observed(self, values: Any) -> Any:
        return values[: self.start] if np.ndim(values) else values

    def _log_density(self, eta: Any, parameters: Values, xp: Any) -> Any:
        """Of a pseudo-observation of weight 1."""
        sigma = self.family.sigma_at(parameters)
        return -0.5 * (eta / sigma) ** 2 - self.count / self.weight_sum * xp.log(sigma)

    def compiled_loss(
        self, y: Array, weights: Array, parameters: Array, total_weight: float, constant: float, precision: Any = 1.0
    ) -> Loss:
        if Capability.QUADRATIC_LOSS in self.family.offers:
            return self.family.compiled_loss(y, weights, parameters, total_weight, constant)
        y, own_weights, precision = map(self._observed, (y, weights, precision))
        own = self.family.compiled_loss(y, own_weights, parameters, total_weight - self.count, constant, precision)
        fields = own.y, weights, parameters, total_weight, constant, own, self.start, self.start // len(self.predictors)
        return CoupledPriorRowsLoss(*fields, own) if isinstance(own, CoupledLoss) else PriorRowsLoss(*fields)

    def evaluate(
        self, eta: Array, y: Array, weights: Array, parameters: Array, precision: Any = 1.0
    ) -> tuple[float, Array, Array]:
        seen, residual, curvature = ~np.isnan(y), -weights * eta, weights.copy()
        loss, residual[seen], curvature[seen] = self.family.evaluate(
            eta[seen], y[seen], weights[seen], parameters, precision[seen] if np.ndim(precision) else precision
        )
        return loss - 0.5 * float(residual[~seen] @ eta[~seen]), residual, curvature

    def log_likelihood(self, eta: Array, y: Array, copies: Any, parameters: Values, precision: Any = 1.0) -> Array:
        with np.errstate(all="ignore"):
            observed = self.family.log_likelihood(eta, y, copies, parameters, precision)
        return np.where(np.isnan(y), copies * precision * self._log_density(eta, parameters, numeric), observed)

    def total_log_likelihood(
        self, eta: Any, y: Array, weights: Array, parameters: Values, xp: Any, precision: Any = 1.0
    ) -> Any:
        y, own_weights, precision = map(self._observed, (y, weights, precision))
        observed = self.family.total_log_likelihood(eta[: self.start], y, own_weights, parameters, xp, precision)
        return observed + xp.sum(weights[self.start :] * self._log_density(eta[self.start :], parameters, xp))

    def excess_curvature(self, eta: Array, y: Array, parameters: Values, precision: Any) -> Array:
        excess = self.family.excess_curvature(eta[: self.start], y[: self.start], parameters, self._observed(precision))
        return np.pad(excess, (0, eta.size - self.start))

    def escape_direction(self, y: Array) -> Array:
        return np.pad(self.family.escape_direction(y[: self.start]), (0, y.size - self.start))

    def convex_stand_in(self) -> Any:
        stand_in = self.family.convex_stand_in()
        return self if stand_in is self.family else replace(self, family=stand_in)

    def check_varies(self, y: Array) -> None:
        """The earlier rows give the intercept an optimum, whatever these hold."""


class WithJointRows(WithPriorRows):
    """For a family whose eta is longer than its y. The pseudo-observations then have no y, and the weight 1."""

    eta_shape = ()

    def total_log_likelihood(
        self, eta: Any, y: Array, weights: Array, parameters: Values, xp: Any, precision: Any = 1.0
    ) -> Any:
        own = eta[: self.start].reshape((*self.family.eta_shape, -1)).T
        observed = self.family.total_log_likelihood(own, y, weights, parameters, xp, precision)
        return observed - xp.sum(eta[self.start :] ** 2) / 2
