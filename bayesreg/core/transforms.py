"""The sets that a parameter may lie in, each as a map from free real numbers, which are what samplers move.

A parameter's prior is a density of those free numbers. The maps take and give one item for each element, and use only
the functions of ``xp``, so that they serve NumPy and PyTensor alike.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.compiled import Interface, Vector
from bayesreg.core.hyperpriors import LogDensity

Elements = Any  # A sequence of numbers, arrays or tensors.
Rows = list[list[Any]]


class Constraint(Interface):
    """The compiled form of a transform."""

    values: Vector

    @abstractmethod
    def apply(self) -> None:
        """Replace the free numbers in ``values`` by the parameter's ``internal`` elements."""


@dataclass(frozen=True)
class Transform:
    """Any real numbers."""

    @property
    def rule(self) -> str:
        """It completes "... must be"."""
        return "finite"

    @property
    def scales(self) -> int:
        """How many of the first free numbers are logarithms of scales, which tend to rise and fall together."""
        return 0

    def constrain(self, free: Elements, xp: Any) -> Elements:
        return free

    def internal(self, free: Elements, xp: Any) -> Elements:
        """What a density or a loss reads: the values, unless another form of them suits it better."""
        return self.constrain(free, xp)

    def free(self, values: Elements, xp: Any) -> Elements:
        """The inverse of ``constrain``. Some element is NaN or infinite if the values lie outside the set."""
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


class _CompiledCovariance(Constraint):
    order: int

    def apply(self) -> None:
        values, place = self.values, self.order
        for i in range(self.order):
            values[i] = math.exp(values[i])
            for _ in range(i):
                half = values[place] / 2
                values[place], values[i], place = values[i] * math.tanh(half), values[i] / math.cosh(half), place + 1


@dataclass(frozen=True)
class Covariance(Transform):
    """The standard deviations of some variables u, and then their correlations below the diagonal, row by row.

    The free numbers describe v = ``basis`` @ u, in the same order: its log standard deviations, and z for which
    tanh(z / 2) is the partial correlation of v[i] and v[j] given all before j. Any such numbers make a positive
    definite matrix (Lewandowski, Kurowicka and Joe 2009). The ``internal`` values are the Cholesky factor of v's
    covariance: its diagonal, and then the rest.
    """

    basis: tuple[tuple[float, ...], ...]
    rule = "the standard deviations and correlations of a positive definite matrix"

    @property
    def order(self) -> int:
        return len(self.basis)

    @property
    def scales(self) -> int:
        return self.order

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return [(i, j) for i in range(self.order) for j in range(i)]

    def lkj(self, eta: float) -> tuple[LogDensity, ...]:
        """The densities of the z under which v's correlation matrix has one proportional to det^(eta - 1)."""
        shapes = (eta + (self.order - 2 - j) / 2 for _, j in self.pairs)  # Each expit(z) is Beta(shape, shape).
        return tuple(
            LogDensity(0, 1, math.lgamma(2 * a) - 2 * math.lgamma(a), linear=a, softplus=2 * a) for a in shapes
        )

    def internal(self, free: Elements, xp: Any) -> Elements:
        left, below = [xp.exp(z) for z in free[: self.order]], []
        for (i, _), z in zip(self.pairs, free[self.order :], strict=True):
            below.append(left[i] * xp.tanh(z / 2))
            left[i] = left[i] / xp.cosh(z / 2)
        return [*left, *below]

    def _described(self, matrix: Any, lower: Rows, xp: Any) -> Elements:
        """The standard deviations and correlations of matrix @ lower @ (independent standard normals)."""
        root = [[sum(row[k] * lower[k][j] for k in range(j, self.order)) for j in range(self.order)] for row in matrix]
        sds = [xp.sqrt(sum(x * x for x in row)) for row in root]
        products = (
            sum(a * b for a, b in zip(root[i], root[j], strict=True)) / (sds[i] * sds[j]) for i, j in self.pairs
        )
        return [*sds, *products]

    def _cholesky(self, values: Elements, xp: Any) -> Rows:
        """Of the covariance that has these standard deviations and correlations."""
        lower: Rows = []
        for i, row in enumerate(triangle(values, self.order)):
            lower.append([])
            for j in range(i):
                lower[i].append((row[j] - sum(a * b for a, b in zip(lower[i], lower[j], strict=False))) / lower[j][j])
            lower[i].append(xp.sqrt(1.0 - sum(x * x for x in lower[i])) if i else 1.0)
        return [[values[i] * x for x in row] for i, row in enumerate(lower)]

    def constrain(self, free: Elements, xp: Any) -> Elements:
        return self._described(np.linalg.inv(self.basis).tolist(), triangle(self.internal(free, xp), self.order), xp)

    def free(self, values: Elements, xp: Any) -> Elements:
        own = self._described(self.basis, self._cholesky(values, xp), xp)
        lower = self._cholesky(own, xp)
        partial = (2 * xp.arcsinh(lower[i][j] / xp.sqrt(sum(x * x for x in lower[i][j + 1 :]))) for i, j in self.pairs)
        # A standard deviation below 0 would otherwise pass for its opposite.
        return [
            *(xp.log(sd) + 0 * xp.log(given) for sd, given in zip(own[: self.order], values, strict=False)),
            *partial,
        ]

    def log_jacobian(self, free: Elements, xp: Any) -> Any:
        """From the free numbers to v's standard deviations and correlations the map is triangular: besides its own
        slope, each partial correlation scales order - 2 - j later entries. From those to a covariance matrix it
        multiplies volumes by the product of (2 sd)^order, and from u's matrix to v's by det(basis)^(order + 1)."""
        k, pairs = self.order, zip(self.pairs, free[self.order :], strict=True)
        total = sum((k - j) / 2 * (math.log(4) + z - 2 * xp.softplus(z)) - math.log(2) for (_, j), z in pairs)
        total += (k + 1) * (sum(free[:k]) - float(np.linalg.slogdet(self.basis)[1]))
        return total - k * sum(xp.log(sd) for sd in self.constrain(free, xp)[:k])

    def compiled(self, values: Vector) -> Constraint:
        return _CompiledCovariance(values, self.order)


def triangle(values: Elements, order: int) -> Rows:
    """The rows of a lower triangle, from its diagonal and then the rest."""
    return [[*(values[order + i * (i - 1) // 2 + j] for j in range(i)), values[i]] for i in range(order)]
