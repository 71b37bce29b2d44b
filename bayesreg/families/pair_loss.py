"""The compiled loss of a family with two linear predictors, which lie end to end in eta."""

import math
from abc import abstractmethod

import numpy as np

from bayesreg.compiled import Vector
from bayesreg.families.loss import CoupledLoss, RowNumbers

Terms = tuple[float, float, float, float, float, float]


class PairLoss(CoupledLoss):
    """A weighted sum over rows. ``weights`` are repeated for each predictor.

    A row's Hessian [[a, c], [c, b]] is diag(a + m^2, b + n^2) - (m, n)'(m, n), for any m and n with m n = -c.
    """

    coupling: Vector  # Work space as long as eta, for m and n.

    @abstractmethod
    def terms(self, first: float, second: float, row: int) -> Terms:
        """At weight 1: the row's loss, its two residuals, and a, c and b.

        That matrix must be positive semidefinite. Where the Hessian is not, add to a or b, and have the family's
        ``excess_curvature`` say how much. Newton's method then takes it off again wherever it can.
        """

    def value(self, eta: Vector) -> float:
        rows, total = self.y.size, self.constant
        for i in range(rows):
            total += self.weights[i] * self.terms(eta[i], eta[rows + i], i)[0]
        return total

    def derivatives(self, eta: Vector, residual: Vector, curvature: Vector) -> float:
        rows, total = self.y.size, self.constant
        for i in range(rows):
            weight, (loss, first, second, a, _, b) = self.weights[i], self.terms(eta[i], eta[rows + i], i)
            total += weight * loss
            residual[i], residual[rows + i] = weight * first, weight * second
            curvature[i], curvature[rows + i] = weight * a, weight * b
        return total

    def residuals(self, first: int, eta: Vector, out: Vector) -> None:
        rows = self.y.size
        for i in range(rows):
            terms = self.terms(eta[i], eta[rows + i], i)
            out[i], out[rows + i] = self.weights[i] * terms[1], self.weights[i] * terms[2]

    def uncoupled(self, eta: Vector, out: Vector) -> int:
        rows = self.y.size
        for i in range(rows):
            weight, (_, _, _, a, c, b) = self.weights[i], self.terms(eta[i], eta[rows + i], i)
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

    def along_row(self, eta: Vector, place: int, entry: float, shift: float) -> tuple[float, float, float]:
        """Where that ``place`` in eta moves by shift * entry."""
        rows, weight = self.y.size, self.weights[place]
        if place < rows:
            loss, residual, _, curvature, _, _ = self.terms(eta[place] + shift * entry, eta[rows + place], place)
        else:
            loss, _, residual, _, _, curvature = self.terms(eta[place - rows], eta[place] + shift * entry, place - rows)
        return weight * loss, weight * residual * entry, weight * curvature * entry**2

    def along_dense(self, eta: Vector, column: Vector, shift: float) -> tuple[float, float, float]:
        start, loss, g, h = self.predictor * self.y.size, 0.0, 0.0, 0.0
        for i in range(column.size):
            terms = self.along_row(eta, start + i, column[i], shift)
            loss, g, h = loss + terms[0], g + terms[1], h + terms[2]
        return loss, g, h

    def along_sparse(self, eta: Vector, rows: RowNumbers, values: Vector, shift: float) -> tuple[float, float, float]:
        start, loss, g, h = self.predictor * self.y.size, 0.0, 0.0, 0.0
        for k in range(rows.size):
            terms = self.along_row(eta, start + int(np.int64(rows[k])), values[k] if values.size else 1.0, shift)
            loss, g, h = loss + terms[0], g + terms[1], h + terms[2]
        return loss, g, h
