"""A prior's formulas, at given strengths in absolute units.

They are in terms of u = (coef - center) * sd, and never see a column whose factor is 0.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from bayesreg.guards.arguments import Array
from bayesreg.priors.interfaces import BlockArrays, PriorState


class Density(ABC):
    """exp(-penalty - log_normaliser). A subclass is a frozen dataclass, with a field for each strength."""

    structure: ClassVar[tuple[str, ...]] = ()  # Its other fields, which have a value for each coefficient.

    @property
    def strengths(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in self.structure}

    def with_strengths(self, strengths: Mapping[str, Any]) -> Self:
        return replace(self, **strengths)  # type: ignore[type-var]

    @abstractmethod
    def penalty(self, u: Array, factor: Array) -> Array:
        """Of each vector along the last axis."""

    @abstractmethod
    def log_normaliser(self, factor: Array) -> float:
        """The log of the integral of exp(-penalty) over all the coefficients."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, factor: Array) -> Array:
        """Draws of u with the shape of ``factor``, whose last axis runs over the coefficients."""

    @abstractmethod
    def variance(self, factor: Array) -> Array:
        """A typical square of each u: enough to start chains and to choose among samplers."""

    @abstractmethod
    def state(self, block: BlockArrays, strengths: Mapping[str, Array], resolution: Array) -> PriorState:
        """For one chain, which keeps each strength in a one-element array and changes it in place.

        ``resolution`` is about the smallest coefficient that the data could tell from zero, for each column.
        """

    @property
    def has_mean(self) -> bool:
        return True

    def widths(self, factor: float) -> dict[str, float]:
        """By name, for reports."""
        return {}

    def log_densities(self, u: Array, factor: Array) -> Array:
        """Of each draw in ``u`` (draws, p) against du, where a strength may have a value for each draw."""
        fields = {name: np.broadcast_to(value, len(u)) for name, value in self.strengths.items()}
        each = (self.with_strengths({name: fields[name][k] for name in fields}) for k in range(len(u)))
        return np.array([-own.penalty(x, factor) - own.log_normaliser(factor) for own, x in zip(each, u, strict=True)])

    # For a prior that offers a penalty, and so has a mode.

    def solver_penalty(self) -> Any:
        """The form in ``interfaces`` that its solver takes."""
        raise NotImplementedError

    def size(self, u: Array, factor: Array) -> float:
        """What a budget bounds, when the strength is 1."""
        return float(self.penalty(u, factor))

    def zeroing_strength(self, score: Array, hessian_diagonal: Array, factor: Array) -> float:
        """The multiple of this penalty at which a path leaves zero, from the size of the loss's derivatives there."""
        kink = self.solver_penalty().kink
        return float(np.max(score / factor)) / kink if kink else np.inf

    def median_strengths(self, u: Array, factor: Array, multiplier: Array) -> Array:
        """For an ADAPTIVE_PENALTY: the posterior median of each coefficient's own strength times ``multiplier``.

        ``u`` is (draws, p). The multiplier and this density's strengths may have a value for each draw.
        """
        raise NotImplementedError

    # For PyMC. The fields are then tensors, and ``xp`` is ``bayesreg.pymc.symbolic``.

    def symbolic_log_density(self, u: Any, factor: Any, xp: Any) -> Any:
        """Of each coefficient. Unless they are independent it is of each vector, and must skip factors of 0 itself."""
        raise NotImplementedError

    def symbolic_draw(self, factor: Any, shape: Any, xp: Any) -> Any:
        raise NotImplementedError

    # A prior whose density a sampler cannot follow gives these two in place of its draws.

    normals: ClassVar[int] = 0  # How many standard normals make each coefficient.

    def symbolic_from_normals(self, normals: list[Any], factor: Any, xp: Any) -> Any:
        raise NotImplementedError

    def symbolic_to_normals(self, u: Any, factor: Any, xp: Any) -> list[Any]:
        """Some that give this u."""
        raise NotImplementedError

    def symbolic_sd(self, name: str, factor: Any, xp: Any, **shape: Any) -> Any:
        """Of a normal u, given latent variables that it adds to the open model under names that begin with ``name``."""
        return None


def distinct(factor: Array) -> tuple[Array, Array]:
    """The distinct factors, and how many columns have each."""
    if factor.size and factor.min() == factor.max():
        return factor[:1].copy(), np.array([factor.size])
    return np.unique(factor, return_counts=True)


def jump_strength(score: Array, hessian_diagonal: Array, factor: Array, power: float) -> float:
    """The least s at which u = 0 minimises hessian u^2 / 2 - score u + s factor |u|^power for every column."""
    best = np.divide(2 * (1 - power) * score, (2 - power) * hessian_diagonal, out=0 * score, where=hessian_diagonal > 0)
    return float(np.max(score / (2 - power) * best ** (1 - power) / factor))
