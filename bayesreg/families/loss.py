"""A family's loss in compiled code.

-log likelihood = loss(eta) / sigma^2 + total_weight log(sigma) + log_normaliser + a constant.
"""

from abc import abstractmethod
from dataclasses import KW_ONLY
from typing import Annotated

import numpy as np

from bayesreg.compiled import Interface, Vector, array_of, kernel
from bayesreg.guards.arguments import Array

RowNumbers = Annotated[Array, array_of(np.uint32)]  # Unsigned, which spares numba its test for negative indices.


class Loss(Interface):
    """Of one set of rows. A residual is minus the derivative in a row's eta, and a curvature the second derivative.

    Where that is negative, or costly, a positive number near it will do.
    """

    y: Vector
    weights: Vector
    parameters: Vector  # The family's, in its order. A sampler changes them in place.
    total_weight: float  # The number of observations. A row's precision is part of its weight, but not of this.
    constant: float  # Added to the loss, where these rows stand for others.
    _: KW_ONLY
    predictor: int = 0  # Of several: the one that a column is in.

    @abstractmethod
    def value(self, eta: Vector) -> float: ...

    @abstractmethod
    def derivatives(self, eta: Vector, residual: Vector, curvature: Vector) -> float:
        """Write both for each row, and return the value."""

    @abstractmethod
    def residuals(self, first: int, eta: Vector, out: Vector) -> None:
        """Of the ``eta.size`` rows from ``first``."""

    @abstractmethod
    def along_dense(self, eta: Vector, column: Vector, shift: float) -> tuple[float, float, float]:
        """At eta + shift * column: the loss, up to a constant, and its residual and curvature in shift."""

    @abstractmethod
    def along_sparse(self, eta: Vector, rows: RowNumbers, values: Vector, shift: float) -> tuple[float, float, float]:
        """The same for a column that has these ``values`` in these ``rows``. No values stand for ones."""

    def log_normaliser(self) -> float:
        """What else depends on the parameters, and not on eta."""
        return 0.0


class RowLoss(Loss):
    """A weighted sum over rows. The loops are here, where ``terms`` is merged into them and they vectorise."""

    @abstractmethod
    def terms(self, eta: float, y: float) -> tuple[float, float, float]:
        """One row's loss, residual and curvature at weight 1."""

    def value(self, eta: Vector) -> float:
        y, weights, total = self.y, self.weights, self.constant
        for i in range(eta.size):
            total += weights[i] * self.terms(eta[i], y[i])[0]
        return total

    def derivatives(self, eta: Vector, residual: Vector, curvature: Vector) -> float:
        y, weights, total = self.y, self.weights, 0.0
        for i in range(eta.size):
            value, first, second = self.terms(eta[i], y[i])
            total += weights[i] * value
            residual[i], curvature[i] = weights[i] * first, weights[i] * second
        return total + self.constant

    def residuals(self, first: int, eta: Vector, out: Vector) -> None:
        y, weights = self.y[first:], self.weights[first:]
        for i in range(eta.size):
            out[i] = weights[i] * self.terms(eta[i], y[i])[1]

    def along_dense(self, eta: Vector, column: Vector, shift: float) -> tuple[float, float, float]:
        y, weights, loss, g, h = self.y, self.weights, 0.0, 0.0, 0.0
        for i in range(eta.size):
            value, first, second = self.terms(eta[i] + shift * column[i], y[i])
            loss += weights[i] * value
            g += weights[i] * first * column[i]
            h += weights[i] * second * column[i] ** 2
        return loss, g, h

    def along_sparse(self, eta: Vector, rows: RowNumbers, values: Vector, shift: float) -> tuple[float, float, float]:
        y, weights, loss, g, h = self.y, self.weights, 0.0, 0.0, 0.0
        for k in range(rows.size):
            i, entry = rows[k], values[k] if values.size else 1.0
            value, first, second = self.terms(eta[i] + shift * entry, y[i])
            loss += weights[i] * value
            g += weights[i] * first * entry
            h += weights[i] * second * entry**2
        return loss, g, h


class IndexedLoss(Loss):
    """A sum over rows whose terms need more of a row than its y."""

    @abstractmethod
    def row_terms(self, eta: float, row: int) -> tuple[float, float, float]:
        """That row's loss, residual and curvature, with its weight."""

    def value(self, eta: Vector) -> float:
        total = self.constant
        for i in range(eta.size):
            total += self.row_terms(eta[i], i)[0]
        return total

    def derivatives(self, eta: Vector, residual: Vector, curvature: Vector) -> float:
        total = 0.0
        for i in range(eta.size):
            value, residual[i], curvature[i] = self.row_terms(eta[i], i)
            total += value
        return total + self.constant

    def residuals(self, first: int, eta: Vector, out: Vector) -> None:
        for i in range(eta.size):
            out[i] = self.row_terms(eta[i], np.uint64(first + i))[1]  # type: ignore[arg-type]

    def along_dense(self, eta: Vector, column: Vector, shift: float) -> tuple[float, float, float]:
        loss = g = h = 0.0
        for i in range(eta.size):
            value, first, second = self.row_terms(eta[i] + shift * column[i], i)
            loss, g, h = loss + value, g + first * column[i], h + second * column[i] ** 2
        return loss, g, h

    def along_sparse(self, eta: Vector, rows: RowNumbers, values: Vector, shift: float) -> tuple[float, float, float]:
        loss = g = h = 0.0
        for k in range(rows.size):
            i, entry = rows[k], values[k] if values.size else 1.0
            value, first, second = self.row_terms(eta[i] + shift * entry, i)
            loss, g, h = loss + value, g + first * entry, h + second * entry**2
        return loss, g, h


class LocationLoss(IndexedLoss):
    """Of y - eta alone, and not quadratic. A row's precision w narrows its scale, so its loss is L(sqrt(w) (y - eta)).

    ``terms`` gives L, with its residual and curvature. By the chain rule, the row's are sqrt(w) and w times those.
    """

    copies: Vector
    roots: Vector  # Of the precisions. So weights = copies * roots^2.

    @abstractmethod
    def terms(self, eta: float, y: float) -> tuple[float, float, float]: ...

    def row_terms(self, eta: float, row: int) -> tuple[float, float, float]:
        copies, root = self.copies[row], self.roots[row]
        value, first, second = self.terms(0.0, root * (self.y[row] - eta))
        return copies * value, copies * root * first, copies * root**2 * second


class CoupledLoss(Loss, Interface):
    """One that is no sum over the elements of eta. Its Hessian in eta is diag(uncoupled) - M'M.

    ``residuals`` needs the whole of eta. Between two calls ``along`` one predictor, only that one may change.
    """

    @abstractmethod
    def uncoupled(self, eta: Vector, out: Vector) -> int:
        """Write it, and return the height of M. Until the next call with an eta, the two methods below use this M."""

    @abstractmethod
    def couple(self, change: Vector, out: Vector) -> None:
        """out = M change."""

    @abstractmethod
    def couple_back(self, coupled: Vector, out: Vector) -> None:
        """out = M' coupled."""


@kernel
def _derivatives(loss: Loss, eta: Vector, residual: Vector, curvature: Vector) -> float:
    return loss.derivatives(eta, residual, curvature)


def evaluate(loss: Loss, eta: Array) -> tuple[float, Array, Array]:
    """The loss, and each row's weighted residual and curvature."""
    residual, curvature = np.empty(eta.size), np.empty(eta.size)
    return _derivatives(loss, np.require(eta, float, ["C", "W"]), residual, curvature), residual, curvature
