"""Internal coordinates.

The vector u holds the intercept, the other unpenalised ("free") coefficients, then each block's penalised ones, each as
(coef - center) * sd. Under a flat intercept the columns are centred, so that no shift of the data costs precision.
"""

from dataclasses import dataclass

import numpy as np

from bayesreg.arguments import Array


@dataclass(frozen=True, eq=False)
class Coordinates:
    """coef = center + u / sd and intercept = origin + u[0] - shift @ (u / sd), with u's columns in ``order``."""

    has_intercept: bool
    order: Array
    center: Array
    sd: Array
    shift: Array
    origin: float

    def to_user(self, u: Array) -> tuple[Array, Array]:
        """coef (..., p) and intercept (...). A large ``u`` is converted in place where it can be, so give it up."""
        coef = u[..., int(self.has_intercept) :]
        if (np.diff(self.order) < 0).any():
            coef = np.take(coef, np.argsort(self.order), axis=-1)  # In C order, so sums round as a loaded fit's do.
        if (self.sd != 1).any():
            coef /= self.sd
        intercept = self.origin + u[..., 0] - coef @ self.shift if self.has_intercept else np.zeros(u.shape[:-1])
        if self.center.any():
            coef += self.center
        return coef, intercept

    def to_internal(self, coef: Array, intercept: float) -> Array:
        change = coef - self.center
        level = [intercept - self.origin + change @ self.shift] if self.has_intercept else []
        return np.concatenate([level, (change * self.sd)[self.order]])
