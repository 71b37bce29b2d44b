"""The compiled loss of a family with two linear predictors, which lie end to end in eta."""

import math
from abc import abstractmethod

import numpy as np

from bayesreg.compiled import Interface, Vector, kernel
from bayesreg.families.loss import CoupledLoss, RowNumbers
from bayesreg.guards.arguments import Array

Terms = tuple[float, float, float, float, float, float]


class PairLoss(CoupledLoss, Interface):
    """A weighted sum over rows. ``weights`` are repeated for each predictor.

    Where a row's Hessian [[a, c], [c, b]] is not positive definite, the least that makes it so is added to its
    diagonal, and Newton's method takes that ``excess`` off again wherever it can. The result is
    diag(a + m^2, b + n^2) - (m, n)'(m, n), for any m and n with m n = -c.
    """

    coupling: Vector  # Work space as long as eta, for m and n.

    @abstractmethod
    def excess(self, eta: Vector, out: Vector) -> None:
        """Write what was added to each curvature, at weight 1."""


class PairRows(PairLoss):
    @abstractmethod
    def pair_terms(self, first: float, second: float, row: int) -> Terms:
        """At weight 1: the row's loss, its two residuals, and a, c and b."""

    def unit(self, second: float, row: int) -> float:
        """The change in the first predictor that is about as large as a change of 1 in the second."""
        return 1.0

    def definite_terms(self, first: float, second: float, row: int) -> Terms:
        loss, residual, other, a, c, b = self.pair_terms(first, second, row)
        unit = self.unit(second, row)
        scaled = a * unit**2
        lift = max(math.sqrt(0.25 * (scaled - b) ** 2 + (c * unit) ** 2) - 0.5 * (scaled + b), 0.0)
        lift = 1.000001 * lift + 1e-15
        return loss, residual, other, a + lift / unit**2, c, b + lift

    def excess(self, eta: Vector, out: Vector) -> None:
        rows = self.y.size
        for i in range(rows):
            exact, used = self.pair_terms(eta[i], eta[rows + i], i), self.definite_terms(eta[i], eta[rows + i], i)
            out[i], out[rows + i] = used[3] - exact[3], used[5] - exact[5]

    def value(self, eta: Vector) -> float:
        weights, second, total = self.weights, eta[self.y.size :], self.constant
        for i in range(second.size):
            total += weights[i] * self.pair_terms(eta[i], second[i], i)[0]
        return total

    def derivatives(self, eta: Vector, residual: Vector, curvature: Vector) -> float:
        rows, total = self.y.size, self.constant
        for i in range(rows):
            weight, (loss, first, second, a, _, b) = self.weights[i], self.definite_terms(eta[i], eta[rows + i], i)
            total += weight * loss
            residual[i], residual[rows + i] = weight * first, weight * second
            curvature[i], curvature[rows + i] = weight * a, weight * b
        return total

    def residuals(self, first: int, eta: Vector, out: Vector) -> None:
        weights, second, later = self.weights, eta[self.y.size :], out[self.y.size :]
        for i in range(second.size):
            terms = self.pair_terms(eta[i], second[i], i)
            out[i], later[i] = weights[i] * terms[1], weights[i] * terms[2]

    def uncoupled(self, eta: Vector, out: Vector) -> int:
        rows = self.y.size
        for i in range(rows):
            weight, (_, _, _, a, c, b) = self.weights[i], self.definite_terms(eta[i], eta[rows + i], i)
            balance = math.sqrt(a / b) if c != 0.0 else 1.0  # It keeps each predictor's part in its own units.
            m = math.sqrt(weight * abs(c) * balance)
            n = -math.copysign(m / balance, c)
            self.coupling[i], self.coupling[rows + i] = m, n
            out[i], out[rows + i] = weight * a + m * m, weight * b + n * n
        return rows

    def couple(self, change: Vector, out: Vector) -> None:
        rows = out.size
        for i in range(rows):
            out[i] = self.coupling[i] * change[i] + self.coupling[rows + i] * change[rows + i]

    def couple_back(self, coupled: Vector, out: Vector) -> None:
        rows = coupled.size
        for i in range(rows):
            out[i], out[rows + i] = self.coupling[i] * coupled[i], self.coupling[rows + i] * coupled[i]

    def along_row(
        self, first: float, second: float, row: int, entry: float, shift: float
    ) -> tuple[float, float, float]:
        """Where the row's eta in ``predictor`` moves by shift * entry."""
        own, weight = self.predictor == 0, self.weights[row]
        moves = (shift * entry, 0.0) if own else (0.0, shift * entry)
        loss, residual, other, a, _, b = self.definite_terms(first + moves[0], second + moves[1], row)
        return weight * loss, weight * (residual if own else other) * entry, weight * (a if own else b) * entry**2

    def along_dense(self, eta: Vector, column: Vector, shift: float) -> tuple[float, float, float]:
        second, loss, g, h = eta[self.y.size :], 0.0, 0.0, 0.0
        for i in range(column.size):
            terms = self.along_row(eta[i], second[i], i, column[i], shift)
            loss, g, h = loss + terms[0], g + terms[1], h + terms[2]
        return loss, g, h

    def along_sparse(self, eta: Vector, rows: RowNumbers, values: Vector, shift: float) -> tuple[float, float, float]:
        second, loss, g, h = eta[self.y.size :], 0.0, 0.0, 0.0
        for k in range(rows.size):
            terms = self.along_row(eta[rows[k]], second[rows[k]], rows[k], values[k] if values.size else 1.0, shift)
            loss, g, h = loss + terms[0], g + terms[1], h + terms[2]
        return loss, g, h


@kernel
def _excess(loss: PairLoss, eta: Vector, out: Vector) -> None:
    loss.excess(eta, out)


def excess_of(loss: PairLoss, eta: Array) -> Array:
    _excess(loss, np.require(eta, float, ["C", "W"]), out := np.empty(eta.size))
    return out
