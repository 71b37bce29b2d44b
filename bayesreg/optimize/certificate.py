"""How far a point is from optimal, in a measure that no change of units affects.

With g = Z' residual, a coefficient is optimal when g equals the penalty's slope or, at zero, when |g| is within the
penalty's kink. The violation is the distance from that, divided by a reference: the kink itself (l1 times the
factor), but at most a hundredth of |column| |residual|, which is what counts for columns with no kink, and no less
than rounding allows. At a bound, only a score that points inwards counts. A group is judged as one coefficient, by the
lengths of its vectors.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesreg.compiled import Indices, Struct, Vector, inner, kernel
from bayesreg.guards.arguments import Array
from bayesreg.priors.interfaces import Penalty

CONVERGED = 1e-6
SHARE_OF_RESIDUAL = 1e-2
ROUNDING = 1e-7  # Times CONVERGED, some hundreds of rounding errors in g.


_NONE, _NO_PLACES = np.zeros(0), np.zeros(0, np.int64)


class Structure(NamedTuple):
    """What stays the same whatever the strengths. An array that would say nothing is empty."""

    owner: Array  # Each column's place among the penalties.
    group: Array = _NO_PLACES  # Its group, or -1. A group of one column is no group.
    lower: Array = _NONE
    upper: Array = _NONE

    def take(self, columns: Array) -> "Structure":
        return Structure(*(values[columns] if values.size else values for values in self))

    def sizes(self) -> Array:
        """Of each column's group."""
        return np.where(self.group < 0, 1, np.bincount(self.group + 1)[self.group + 1])

    def closed(self, columns: Array) -> Array:
        """Sorted, with the rest of their groups."""
        if not self.group.size:
            return np.sort(columns)
        return np.union1d(columns, np.flatnonzero(np.isin(self.group, self.group[columns]) & (self.group >= 0)))

    def nearest_zero(self) -> Array:
        return np.clip(0.0, self.lower, self.upper) if self.lower.size else np.zeros(self.owner.size)


class Terms(Struct):
    """The penalties of a set of columns, with what is needed to judge each."""

    penalties: tuple[Penalty, ...]  # One for each penalised block.
    owner: Indices  # This and the next three are those of a ``Structure``.
    group: Indices
    lower: Vector
    upper: Vector
    members: Indices  # Those of the k-th group are
    starts: Indices  # members[starts[k] : starts[k + 1]].
    factor: Vector  # For a group, times the root of its size.
    norms: Vector
    residual_norm: float
    null_residual_norm: float

    @classmethod
    def of(cls, penalties: tuple, structure: Structure, factor: Array, norms: Array, *residual_norms: float) -> "Terms":
        group, members, starts = structure.group, _NO_PLACES, _NO_PLACES
        if group.size:
            members = np.argsort(group, kind="stable")[np.count_nonzero(group < 0) :]
            starts = np.append(np.flatnonzero(np.diff(group[members], prepend=-1)), members.size)
        return cls(penalties, *structure, members, starts, factor, norms, *residual_norms)

    def take(self, columns: Array) -> "Terms":
        """Not for compiled code, like ``kinked``."""
        structure = Structure(self.owner, self.group, self.lower, self.upper).take(columns)
        own = self.factor[columns], self.norms[columns]
        return Terms.of(self.penalties, structure, *own, self.residual_norm, self.null_residual_norm)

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

    # The rest is for groups and bounds, which the methods above ignore.

    def is_structured(self) -> bool:
        return self.members.size + self.lower.size > 0

    def is_grouped(self, j: int) -> bool:
        return self.group.size > 0 and self.group[j] >= 0

    def is_inside(self, j: int, u: float) -> bool:
        return self.lower.size == 0 or self.lower[j] < u < self.upper[j]

    def clipped(self, j: int, u: float) -> float:
        return min(max(u, self.lower[j]), self.upper[j]) if self.lower.size else u

    def bounded_violation(self, j: int, u: float, g: float) -> float:
        if self.is_inside(j, u):
            return self.violation(j, u, g)
        if u != self.clipped(j, u):
            return math.inf
        kink = self.threshold(j)
        right, left = (kink, -kink) if u == 0.0 else (self.slope(j, u), self.slope(j, u))
        excess = max(g - right if u < self.upper[j] else -math.inf, left - g if u > self.lower[j] else -math.inf)
        return (excess if u == 0.0 else max(excess, 0.0)) / self.reference(kink, self.norms[j])

    def group_violation(self, own: Indices, u: Vector, score: Vector) -> float:
        rate, length, square = self.threshold(own[0]), length_of(own, u), 0.0
        for j in own:
            square += (score[j] - (rate * u[j] / length if length > 0.0 else 0.0)) ** 2
        excess = math.sqrt(square) - (0.0 if length > 0.0 else rate)
        return excess / self.reference(rate, length_of(own, self.norms))

    def structured_total(self, u: Vector) -> float:
        total = 0.0
        for j in range(u.size):
            total += 0.0 if self.is_grouped(j) else self.cost(j, u[j])
        for k in range(self.starts.size - 1):
            own = self.members[self.starts[k] : self.starts[k + 1]]
            total += self.cost(own[0], length_of(own, u))
        return total


@inner
def length_of(places: Indices, values: Vector) -> float:
    square = 0.0
    for j in places:
        square += values[j] ** 2
    return math.sqrt(square)


def assess(terms: Terms, u: Array, score: Array, out: Array) -> tuple[float, float]:
    """Write each violation; return the largest (infinite if one is NaN) and the total penalty."""
    return (_assess_structured if terms.is_structured() else _assess)(terms, u, score, out)


@kernel
def _assess_structured(terms: Terms, u: Vector, score: Vector, out: Vector) -> tuple[float, float]:
    for k in range(terms.starts.size - 1):
        own = terms.members[terms.starts[k] : terms.starts[k + 1]]
        violation = terms.group_violation(own, u, score)
        for j in own:
            out[j] = violation
    worst = 0.0
    for j in range(u.size):
        if not terms.is_grouped(j):
            out[j] = terms.bounded_violation(j, u[j], score[j])
        if not out[j] <= worst:
            worst = out[j] if out[j] > worst else math.inf
    return worst, terms.structured_total(u)


@kernel
def _assess(terms: Terms, u: Vector, score: Vector, out: Vector) -> tuple[float, float]:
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
