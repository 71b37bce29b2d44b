"""The Hessian of a loss whose rows are coupled, as by a risk set or by the classes of one observation."""

from typing import NamedTuple

import numpy as np

from bayesreg.compiled import Matrix, Vector, kernel
from bayesreg.compiled.linalg import fill
from bayesreg.families.loss import CoupledLoss
from bayesreg.guards.arguments import Array
from bayesreg.matrices.base import Columns, Design

_BLOCK_NUMBERS = 2**23


@kernel
def _uncoupled(loss: CoupledLoss, eta: Vector, out: Vector) -> int:
    return loss.uncoupled(eta, out)


@kernel
def _product(loss: CoupledLoss, eta: Vector, change: Vector, coupled: Vector, out: Vector) -> None:
    loss.uncoupled(eta, out)
    loss.couple(change, coupled)
    loss.couple_back(coupled, out)


@kernel
def _couple_columns(loss: CoupledLoss, eta: Vector, columns: Columns, first: int, work: Vector, out: Matrix) -> None:
    loss.uncoupled(eta, work)
    for j in range(out.shape[0]):
        fill(0.0, work)
        columns.shift_by_column(first + j, 1.0, work)
        loss.couple(work, out[j])


class Coupling(NamedTuple):
    """At ``eta``, the Hessian in eta is diag(uncoupled) - M'M, where M has ``height`` rows."""

    loss: CoupledLoss
    eta: Array
    uncoupled: Array
    height: int

    @classmethod
    def of(cls, loss: CoupledLoss, eta: Array) -> "Coupling":
        uncoupled = np.empty(eta.size)
        return cls(loss, eta, uncoupled, _uncoupled(loss, eta, uncoupled))

    def product(self, change: Array) -> Array:
        """M'M change."""
        _product(self.loss, self.eta, change, np.empty(self.height), out := np.empty(change.size))
        return out

    def hessian(self, design: Design, floor: float = 0.0) -> Array:
        """Z' H Z. A ``floor`` makes up for what the difference loses to rounding.

        M Z is dense, so it is made in blocks that are no larger than Z.
        """
        hessian = design.gram(self.uncoupled * (1 + 100 * floor) + floor * self.loss.weights)
        width, work = len(hessian), np.empty(self.eta.size)
        step = max(1, max(_BLOCK_NUMBERS, design.entries) // max(self.height, 1))

        def block(first: int) -> Array:
            out = np.empty((min(step, width - first), self.height))
            _couple_columns(self.loss, self.eta, design.columns, first, work, out)
            return out

        for row in range(0, width, step):
            left = block(row)
            hessian[row : row + step, row : row + step] -= left @ left.T
            for column in range(0, row, step):
                hessian[row : row + step, column : column + step] -= (cross := left @ block(column).T)
                hessian[column : column + step, row : row + step] -= cross.T
        return hessian
