"""How far a point is from optimal, in a measure that no change of units affects.

With g = Z' residual, a coefficient is optimal when g equals the penalty's slope or, at zero, when |g| is within the
penalty's kink. The violation is the distance from that, divided by a reference: the kink itself (l1 times the
factor), but at most a hundredth of |column| |residual|, which is what counts for columns with no kink, and no less
than rounding allows.
"""

import math

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import Indices, Struct, Vector, kernel
from bayesreg.priors.interfaces import Penalty

CONVERGED = 1e-6
SHARE_OF_RESIDUAL = 1e-2
ROUNDING = 1e-7  # Times CONVERGED, some hundreds of rounding errors in g.


class Terms(Struct):
    """The penalties of a set of columns, with what is needed to judge each."""

    penalties: tuple[Penalty, ...]  # One for each penalised block.
    owner: Indices  # Each column's place among them.
    factor: Vector
    norms: Vector
    residual_norm: float
    null_residual_norm: float

    def take(self, columns: Array) -> "Terms":
        """Not for compiled code, like ``kinked``."""
        own = self.owner[columns], self.factor[columns], self.norms[columns]
        return Terms(self.penalties, *own, self.residual_norm, self.null_residual_norm)

    def kinked(self) -> Array:
        """Which columns have a kink at zero."""
        kinks = np.array([penalty.kink > 0 for penalty in self.penalties])
        return self.factor > 0 if kinks.all() else (self.factor > 0) & kinks[self.owner]

    def total(self, u: Array) -> float:
        total = 0.0
        for j in range(u.size):
            total += self.cost(j, u[j])
        return total

    def cost(self, j: int, u: float) -> float:
        return self.factor[j] * self.penalties[self.owner[j]].cost(u) if self.factor[j] > 0.0 and u != 0.0 else 0.0

    def best(self, j: int, h: float, g: float) -> float:
        """The minimiser of h u^2 / 2 - g u plus column j's penalty."""
        factor = self.factor[j]
        return self.penalties[self.owner[j]].minimiser(h / factor, g / factor) if factor > 0.0 else g / h

    def threshold(self, j: int) -> float:
        return self.factor[j] * self.penalties[self.owner[j]].kink if self.factor[j] > 0.0 else 0.0

    def slope(self, j: int, u: float) -> float:
        return self.factor[j] * self.penalties[self.owner[j]].slope(u) if self.factor[j] > 0.0 else 0.0

    def curvature(self, j: int, u: float) -> float:
        return self.factor[j] * self.penalties[self.owner[j]].curvature(u) if self.factor[j] > 0.0 else 0.0

    def violation(self, j: int, u: float, g: float) -> float:
        """Negative for a zero coefficient with room to spare."""
        kink = self.threshold(j)
        excess = abs(g) - kink if u == 0.0 else abs(g - self.slope(j, u))
        if u == 0.0 and kink == 0.0 and excess > 0.0 and self.best(j, self.norms[j] ** 2, g) == 0.0:
            return 0.0  # The optimum is too close to zero for floating point.
        return excess / self.reference(kink, self.norms[j])

    def reference(self, kink: float, norm: float) -> float:
        reference = SHARE_OF_RESIDUAL * norm * self.residual_norm
        reference = kink if 0.0 < kink < reference else reference
        return max(reference, ROUNDING * norm * self.null_residual_norm, 1e-300)


@kernel
def assess(terms: Terms, u: Vector, score: Vector, out: Vector) -> tuple[float, float]:
    """Write each violation; return the largest (infinite if one is NaN) and the total penalty."""
    owner, factor, norms, worst, total = terms.owner, terms.factor, terms.norms, 0.0, 0.0
    # Most coefficients rest at a kink. Their violations need no call to the penalty, so this loop vectorises.
    for b in range(len(terms.penalties)):
        slope = terms.penalties[b].kink
        for j in range(u.size):
            kink = factor[j] * slope
            at_kink = (abs(score[j]) - kink) / terms.reference(kink, norms[j]) if kink > 0.0 else math.nan
            out[j] = at_kink if owner[j] == b else out[j]
    for j in range(u.size):
        if u[j] != 0.0 or math.isnan(out[j]):
            out[j] = terms.violation(j, u[j], score[j])
            total += terms.cost(j, u[j])
        if not out[j] <= worst:
            worst = out[j] if out[j] > worst else math.inf
    return worst, total


@kernel
def smooth_part(terms: Terms, u: Vector, slope: Vector, curvature: Vector) -> None:
    """The penalty's first and second derivative at each nonzero u."""
    for j in range(u.size):
        slope[j] = terms.slope(j, u[j]) if u[j] != 0.0 else 0.0
        curvature[j] = terms.curvature(j, u[j]) if u[j] != 0.0 else 0.0
