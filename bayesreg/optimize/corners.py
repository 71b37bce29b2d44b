"""The linear programme that picks one corner of a polytope of equally good modes."""

from typing import Any

import numpy as np
from scipy import sparse

from bayesreg.guards.arguments import Array

_ZERO = 1e-12
_MOST_DENSE = 10**5  # Entries of a system that is kept for reuse.


class Corners:
    """Steps along the columns of ``sums`` that leave all but the ``loose`` coefficients alone, and flip no sign.

    Along a path only the coefficients' sizes change. The same zeros then stay optimal for as long as they are feasible,
    so most corners take one product with a stored inverse.
    """

    def __init__(self, sums: Any, loose: Array, flat: Array, signs: Array, penalty: Array) -> None:
        touched = abs(sums).sum(axis=1) > 0
        self.moving = np.flatnonzero(touched & loose & ~flat)
        self.outward, self.held = sparse.diags_array(signs[self.moving]) @ sums[self.moving], sums[touched & ~loose]
        self.cost = penalty[self.moving] / np.sqrt(1 + np.arange(self.moving.size))
        self.last: tuple[Array, Array] | None = None  # The zeros, and from their sizes to the steps.

    def cheapest(self, size: Array) -> tuple[Array, Array] | None:
        """From the sizes of the ``moving`` coefficients: the steps, and which of them end at zero."""
        if self.last is not None:
            zeros, inverse = self.last
            after = size + self.outward @ (steps := inverse @ -size[zeros])
            if (
                np.array_equal(after < _ZERO, zeros)
                and np.abs(np.append(after[zeros], self.held @ steps)).max() < _ZERO
            ):
                return steps, zeros
        from scipy.optimize import LinearConstraint, milp

        limits = [LinearConstraint(self.outward, -size), LinearConstraint(self.held, 0, 0)]
        steps = milp(self.cost / self.cost.max() @ self.outward, constraints=limits, bounds=(-np.inf, np.inf)).x
        if steps is None:
            return None
        zeros = size + self.outward @ steps < _ZERO
        system = sparse.vstack([self.outward[zeros], self.held])
        if zeros.any() and np.prod(system.shape) <= _MOST_DENSE:
            self.last = zeros, np.linalg.pinv(system.toarray())[:, : zeros.sum()]
        return steps, zeros
