"""The sets that a parameter may lie in, each as a map from free real numbers, which are what samplers move.

A parameter's prior is a density of those free numbers. The maps take and give one item for each element, and use only
the functions of ``xp``, so that they serve NumPy and PyTensor alike.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

from bayesreg.compiled import Interface, Vector
from bayesreg.core.hyperpriors import LogDensity

Elements = Any  # A sequence of numbers, arrays or tensors.


class Constraint(Interface):
    """The compiled form of a transform."""

    values: Vector

    @abstractmethod
    def apply(self) -> None:
        """Replace the free numbers in ``values`` by the parameter's elements."""


@dataclass(frozen=True)
class Transform:
    """Any real numbers."""

    @property
    def rule(self) -> str:
        """It completes "... must be"."""
        return "finite"

    def constrain(self, free: Elements, xp: Any) -> Elements:
        return free

    def free(self, values: Elements, xp: Any) -> Elements:
        """The inverse. Some element is NaN or infinite if the values lie outside the set."""
        return values

    def log_jacobian(self, free: Elements, xp: Any) -> Any:
        """log |d values / d free|."""
        return 0.0

    def compiled(self, values: Vector) -> Constraint | None:
        """None where a ``ParameterTable`` does the work itself."""
        return None


@dataclass(frozen=True)
class Positive(Transform):
    rule = "positive"

    def constrain(self, free: Elements, xp: Any) -> Elements:
        return [xp.exp(z) for z in free]

    def free(self, values: Elements, xp: Any) -> Elements:
        return [xp.log(x) for x in values]

    def log_jacobian(self, free: Elements, xp: Any) -> Any:
        return sum(free)


REAL, POSITIVE = Transform(), Positive()


class _CompiledWithin(Constraint):
    low: float
    high: float

    def apply(self) -> None:
        for k in range(self.values.size):
            self.values[k] = self.low + (self.high - self.low) / (1.0 + math.exp(-self.values[k]))


@dataclass(frozen=True)
class Within(Transform):
    """x = low + (high - low) expit(z)."""

    low: float
    high: float

    @property
    def rule(self) -> str:
        return f"between {self.low:g} and {self.high:g}"

    def constrain(self, free: Elements, xp: Any) -> Elements:
        return [self.low + (self.high - self.low) / (1 + xp.exp(-z)) for z in free]

    def free(self, values: Elements, xp: Any) -> Elements:
        return [xp.log(x - self.low) - xp.log(self.high - x) for x in values]

    def log_jacobian(self, free: Elements, xp: Any) -> Any:
        return sum(math.log(self.high - self.low) + z - 2 * xp.softplus(z) for z in free)

    def compiled(self, values: Vector) -> Constraint:
        return _CompiledWithin(values, float(self.low), float(self.high))


class _CompiledOrdered(Constraint):
    above: float

    def apply(self) -> None:
        values = self.values
        if self.above > -math.inf:
            values[0] = self.above + math.exp(values[0])
        for k in range(1, values.size):
            values[k] = values[k - 1] + math.exp(values[k])


@dataclass(frozen=True)
class Ordered(Transform):
    """Rising numbers. The free ones are the logarithms of the gaps, but for the first if nothing lies below it."""

    above: float = -math.inf

    @property
    def rule(self) -> str:
        return f"increasing from above {self.above:g}" if self._is_bounded else "increasing"

    @property
    def _is_bounded(self) -> bool:
        return self.above > -math.inf

    def constrain(self, free: Elements, xp: Any) -> Elements:
        values = [self.above + xp.exp(free[0]) if self._is_bounded else free[0]]
        for z in free[1:]:
            values.append(values[-1] + xp.exp(z))
        return values

    def free(self, values: Elements, xp: Any) -> Elements:
        first = xp.log(values[0] - self.above) if self._is_bounded else values[0]
        return [first, *(xp.log(high - low) for low, high in zip(values[:-1], values[1:], strict=True))]

    def log_jacobian(self, free: Elements, xp: Any) -> Any:
        return sum(free if self._is_bounded else free[1:])

    def compiled(self, values: Vector) -> Constraint:
        return _CompiledOrdered(values, float(self.above))


class _CompiledCorrelations(Constraint):
    order: int

    def apply(self) -> None:
        values = self.values
        for k in range(values.size):
            values[k] = math.tanh(values[k] / 2)
        # The last elements go first, as each needs the partial correlations that come before it.
        for i in range(self.order - 1, 0, -1):
            for j in range(i - 1, 0, -1):
                r = values[i * (i - 1) // 2 + j]
                for k in range(j - 1, -1, -1):
                    a, b = values[i * (i - 1) // 2 + k], values[j * (j - 1) // 2 + k]
                    r = r * math.sqrt((1 - a * a) * (1 - b * b)) + a * b
                values[i * (i - 1) // 2 + j] = r


@dataclass(frozen=True)
class Correlations(Transform):
    """The entries below the diagonal of a correlation matrix with ``order`` rows, row by row.

    tanh(z / 2) is the partial correlation of variables i and j given all those before j. Any such numbers make a
    positive definite matrix (Lewandowski, Kurowicka and Joe 2009). One variable k at a time is brought back in by
    r(i, j) = r(i, j | k) sqrt((1 - r(i, k)^2) (1 - r(j, k)^2)) + r(i, k) r(j, k).
    """

    order: int
    rule = "the lower triangle of a positive definite correlation matrix"

    @property
    def _pairs(self) -> list[tuple[int, int]]:
        return [(i, j) for i in range(self.order) for j in range(i)]

    def lkj(self, eta: float) -> tuple[LogDensity, ...]:
        """The densities of the free numbers under which the matrix has a density proportional to det^(eta - 1)."""
        shapes = (eta + (self.order - 2 - j) / 2 for _, j in self._pairs)  # Each expit(z) is Beta(shape, shape).
        return tuple(
            LogDensity(0, 1, math.lgamma(2 * a) - 2 * math.lgamma(a), linear=a, softplus=2 * a) for a in shapes
        )

    def constrain(self, free: Elements, xp: Any) -> Elements:
        partial, values = {pair: xp.tanh(z / 2) for pair, z in zip(self._pairs, free, strict=True)}, []
        for (i, j), r in partial.items():
            for k in reversed(range(j)):
                r = r * xp.sqrt((1 - partial[i, k] ** 2) * (1 - partial[j, k] ** 2)) + partial[i, k] * partial[j, k]
            values.append(r)
        return values

    def free(self, values: Elements, xp: Any) -> Elements:
        partial: dict[tuple[int, int], Any] = {}
        for (i, j), r in zip(self._pairs, values, strict=True):
            for k in range(j):
                r = (r - partial[i, k] * partial[j, k]) / xp.sqrt((1 - partial[i, k] ** 2) * (1 - partial[j, k] ** 2))
            partial[i, j] = r
        return [2 * xp.arctanh(r) for r in partial.values()]

    def log_jacobian(self, free: Elements, xp: Any) -> Any:
        """The map is triangular. Besides its own slope, each partial correlation scales order - 2 - j later entries."""
        pairs = zip(self._pairs, free, strict=True)
        return sum((self.order - j) / 2 * (math.log(4) + z - 2 * xp.softplus(z)) - math.log(2) for (_, j), z in pairs)

    def compiled(self, values: Vector) -> Constraint:
        return _CompiledCorrelations(values, self.order)
