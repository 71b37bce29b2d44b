"""The formulas and the compiled state of a normal prior on each level's effects, whose covariance is L L'."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesreg.compiled import Indices, Matrix, Vector, inner
from bayesreg.compiled.linalg import fill
from bayesreg.compiled.random import Random
from bayesreg.core import numeric
from bayesreg.core.transforms import triangle
from bayesreg.guards.arguments import Array
from bayesreg.priors.density import Density
from bayesreg.priors.interfaces import BlockArrays, PriorState


class CovarianceState(PriorState):
    """While the strengths move with the coefficients following, ``latent`` holds inverse(L) u."""

    values: Vector  # L's diagonal, and then the rest.
    members: Indices  # The places of the first level's effects, then those of the second, and so on.
    ranks: Indices  # Of each place among those.
    lower: Matrix  # L, its inverse, and the inverse of L L', as of the last ``factorise``.
    inverse: Matrix
    precision: Matrix
    scatter: Matrix  # The sum of u u' over the levels.

    def factorise(self) -> float:
        """Returns log det L."""
        return _factorise(self.values, self.lower, self.inverse, self.precision)

    def summarise(self) -> None:
        u, members, k = self.u, self.members, self.scatter.shape[0]
        for a in range(k):
            for b in range(a + 1):
                total = 0.0
                for first in range(0, u.size, k):
                    total += u[members[first + a]] * u[members[first + b]]
                self.scatter[a, b] = self.scatter[b, a] = total

    def log_density(self) -> float:
        k = self.scatter.shape[0]
        total = -(self.u.size // k) * self.factorise()
        for a in range(k):
            for b in range(k):
                total -= 0.5 * self.precision[a, b] * self.scatter[a, b]
        return total

    def set_variances(self) -> float:
        self.factorise()
        k = self.lower.shape[0]
        for a in range(k):
            variance = 0.0
            for b in range(a + 1):
                variance += self.lower[a, b] ** 2
            for first in range(0, self.u.size, k):
                self.variance[self.members[first + a]] = variance
        return 0.0

    def draw(self, j: int, h: float, g: float, rng: Random) -> float:
        self.factorise()
        k = self.lower.shape[0]
        own = self.ranks[j] % k
        for b in range(k):
            g -= self.precision[own, b] * self.u[self.members[self.ranks[j] - own + b]] if b != own else 0.0
        h += self.precision[own, own]
        return g / h + rng.normal() / math.sqrt(h)

    def add_gradient(self, out: Vector) -> None:
        self.factorise()
        _add_products(self.members, -1.0, self.precision, self.u, out)

    def hold_quantiles(self) -> None:
        self.factorise()
        fill(0.0, self.latent)
        _add_products(self.members, 1.0, self.inverse, self.u, self.latent)

    def follow_quantiles(self) -> float:
        self.factorise()
        fill(0.0, self.u)
        _add_products(self.members, 1.0, self.lower, self.latent, self.u)
        return 0.0


@inner
def _factorise(values: Vector, lower: Matrix, inverse: Matrix, precision: Matrix) -> float:
    k, determinant = lower.shape[0], 0.0
    for i in range(k):
        lower[i, i], inverse[i, i] = values[i], 1.0 / values[i]
        determinant += math.log(values[i])
        for j in range(i):
            lower[i, j] = values[k + i * (i - 1) // 2 + j]
        for j in range(i):
            inverse[i, j] = 0.0
            for m in range(j, i):
                inverse[i, j] -= lower[i, m] * inverse[m, j] * inverse[i, i]
    for a in range(k):
        for b in range(k):
            precision[a, b] = 0.0
            for m in range(max(a, b), k):
                precision[a, b] += inverse[m, a] * inverse[m, b]
    return determinant


@inner
def _add_products(members: Indices, multiple: float, matrix: Matrix, values: Vector, out: Vector) -> None:
    """out += multiple * matrix @ values, for each level."""
    k = matrix.shape[0]
    for a in range(k):
        for b in range(k):
            entry = multiple * matrix[a, b]
            for first in range(0, members.size if entry else 0, k):
                out[members[first + a]] += entry * values[members[first + b]]


@dataclass(frozen=True, eq=False)
class CovarianceDensity(Density):
    values: dict[str, Any]  # As in the state.
    grid: Array  # A row for each level, with the places of its effects.

    @property
    def strengths(self) -> dict[str, Any]:
        return self.values

    def with_strengths(self, strengths: Mapping[str, Any]) -> Self:
        return replace(self, values=dict(strengths))

    @property
    def _lower(self) -> list[list[Any]]:
        return triangle(list(self.values.values()), self.grid.shape[1])

    def _squares(self, u: Any, xp: Any) -> Any:
        """The sum of |inverse(L) u|^2 over the levels."""
        whitened: list[Any] = []
        for places, (*row, diagonal) in zip(self.grid.T, self._lower, strict=True):
            whitened.append((u[..., places] - sum(a * w for a, w in zip(row, whitened, strict=True))) / diagonal)
        return sum(xp.sum(w**2, axis=-1) for w in whitened)

    def _log_normaliser(self, xp: Any) -> Any:
        return len(self.grid) * sum(xp.log(row[-1] * math.sqrt(2 * math.pi)) for row in self._lower)

    def _correlated(self, normals: Any, xp: Any) -> Any:
        parts = [sum(a * normals[..., own] for a, own in zip(row, self.grid.T, strict=False)) for row in self._lower]
        return xp.concatenate(parts, axis=-1)[..., np.argsort(self.grid.T.ravel())]

    def penalty(self, u: Array, factor: Array) -> Array:
        return self._squares(u, numeric) / 2

    def log_normaliser(self, factor: Array) -> float:
        return float(self._log_normaliser(numeric))

    def log_densities(self, u: Array, factor: Array) -> Array:
        return self.symbolic_log_density(u, factor, numeric)

    def draw(self, rng: np.random.Generator, factor: Array) -> Array:
        return self._correlated(rng.standard_normal(factor.shape), numeric)

    def variance(self, factor: Array) -> Array:
        variances = np.empty(self.grid.size)
        variances[self.grid] = [np.dot(row, row) for row in self._lower]
        return variances

    def state(self, block: BlockArrays, strengths: Mapping[str, Array], resolution: Array) -> PriorState:
        members, k = self.grid.ravel(), self.grid.shape[1]
        return CovarianceState(*block, strengths["covariance"], members, np.argsort(members), *np.zeros((4, k, k)))

    def symbolic_log_density(self, u: Any, factor: Any, xp: Any) -> Any:
        """Any leading axes of u are those of the strengths too."""
        each = self.with_strengths({name: xp.real(value)[..., None] for name, value in self.values.items()})
        return -each._squares(u, xp) / 2 - self._log_normaliser(xp)

    def symbolic_draw(self, factor: Any, shape: Any, xp: Any) -> Any:
        return self._correlated(xp.Normal.dist(xp.real(0), xp.real(1), size=shape), xp)
