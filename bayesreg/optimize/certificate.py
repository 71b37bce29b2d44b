"""How far a point is from optimal, in a measure that no change of units affects.

With g = Z' residual, a coefficient is optimal when g equals the penalty's slope or, at zero, when |g| is within the
penalty's kink. The violation is the distance from that, divided by a reference: the kink itself (l1 times the
factor), but at most a hundredth of |column| |residual|, which is what counts for columns with no kink, and no less
than rounding allows.
"""

from typing import NamedTuple

from bayesreg.arguments import Array
from bayesreg.compiled import inline, kernel, with_methods
from bayesreg.priors.interfaces import Penalty

CONVERGED = 1e-6
SHARE_OF_RESIDUAL = 1e-2
ROUNDING = 1e-7  # Times CONVERGED, some hundreds of rounding errors in g.


@with_methods
class Terms(NamedTuple):
    """The penalty of a set of columns, with what is needed to judge each."""

    penalty: Penalty
    factor: Array
    norms: Array
    residual_norm: float
    null_residual_norm: float

    def total(self, u: Array) -> float:
        total = 0.0
        for j in range(u.size):
            if self.factor[j] > 0.0 and u[j] != 0.0:
                total += self.factor[j] * self.penalty.cost(u[j])
        return total

    def best(self, j: int, h: float, g: float) -> float:
        """The minimiser of h u^2 / 2 - g u plus column j's penalty."""
        return self.penalty.minimiser(h / self.factor[j], g / self.factor[j]) if self.factor[j] > 0.0 else g / h

    def threshold(self, j: int) -> float:
        return self.factor[j] * self.penalty.kink() if self.factor[j] > 0.0 else 0.0

    def violation(self, j: int, u: float, g: float) -> float:
        """Negative for a zero coefficient with room to spare."""
        kink = self.threshold(j)
        excess = abs(g) - kink if u == 0.0 else abs(g - _slope(self, j, u))
        if u == 0.0 and kink == 0.0 and excess > 0.0 and self.best(j, self.norms[j] ** 2, g) == 0.0:
            return 0.0  # The optimum is too close to zero for floating point.
        reference = SHARE_OF_RESIDUAL * self.norms[j] * self.residual_norm
        if 0.0 < kink < reference:
            reference = kink
        return excess / max(reference, ROUNDING * self.norms[j] * self.null_residual_norm, 1e-300)


@inline
def _slope(terms: Terms, j: int, u: float) -> float:
    return terms.factor[j] * terms.penalty.slope(u) if terms.factor[j] > 0.0 else 0.0


@kernel
def assess(terms: Terms, u: Array, score: Array, out: Array) -> tuple[float, float]:
    """Write each violation; return the largest (infinite if one is NaN) and the total penalty."""
    worst = 0.0
    for j in range(u.size):
        out[j] = terms.violation(j, u[j], score[j])
        if not out[j] <= worst:
            worst = out[j] if out[j] > worst else float("inf")
    return worst, terms.total(u)


@kernel
def smooth_part(terms: Terms, u: Array, slope: Array, curvature: Array) -> None:
    """The penalty's first and second derivative at each nonzero u."""
    for j in range(u.size):
        penalised = terms.factor[j] > 0.0 and u[j] != 0.0
        slope[j] = _slope(terms, j, u[j]) if penalised else 0.0
        curvature[j] = terms.factor[j] * terms.penalty.curvature(u[j]) if penalised else 0.0
