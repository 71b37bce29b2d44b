"""What a sampler is given, and what it offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import with_methods
from bayesreg.compiled.linalg import copy
from bayesreg.priors.interfaces import PriorState
from bayesreg.problem.problem import Problem
from bayesreg.sampling.scales import Hyper, Scales

DIVERGED = 3  # A draw's record is z, then 1 if a trajectory diverged, or -1 if it did where sweeps back the chain up.
RECORD_SIZE = 4


@with_methods
class Walker(NamedTuple):
    """The state that every chain has."""

    u: Array
    penalised: Array  # The end of u.
    free_precision: Array  # Of the rest of it.
    z: Array
    hyper: Hyper
    prior: PriorState
    variance: Array  # Of the penalised coefficients, given the prior's latent variables.
    trial_variance: Array
    widths: Array  # The step size of each kind of scale move, in each direction.

    def refresh_variances(self, rng: np.random.Generator) -> None:
        theta = self.hyper.current(self.z)[1]
        self.prior.refresh(self.penalised, theta, rng)
        self.prior.variances(theta, self.variance)

    def standardise(self, sd: Array, precision: Array) -> None:
        """Write u = sd * x, where x has this prior precision. Nothing is infinite, even where a variance is 0."""
        free = self.free_precision.size
        for j in range(sd.size):
            sd[j], precision[j] = (1.0, self.free_precision[j]) if j < free else (self.variance[j - free] ** 0.5, 1.0)

    def record(self, u: Array, record: Array) -> None:
        copy(self.u, u)
        copy(self.z, record)


@dataclass(frozen=True, eq=False)
class Target:
    """A posterior. ``ridge_mode`` finds the mode under a normal prior, given its precisions times sigma^2.

    ``level_shifts`` gives directions of u, as rows, along which only the coding of a category changes.
    """

    problem: Problem
    scales: Scales
    ridge_mode: Callable[[Array], Array]
    level_shifts: Callable[[], Array]

    @cached_property
    def hyper(self) -> Hyper:
        return self.scales.compiled()

    @cached_property
    def typical_variance(self) -> Array:
        """Of each penalised coefficient under the prior, where chains start."""
        factor = self.problem.factor[self.problem.free :]
        return self.scales.prior._variance(factor, self.scales.theta(self.scales.center))

    @cached_property
    def typical_ridge(self) -> Array:
        return self.ridge_at(self.scales.center)

    def ridge_at(self, z: Array) -> Array:
        """The precisions of a normal prior as wide as this one is at ``z``, times sigma^2."""
        free = self.problem.free
        variance = self.scales.prior._variance(self.problem.factor[free:], self.scales.theta(z))
        return np.concatenate([self.problem.free_precision[:free], 1 / variance]) * np.exp(2 * z[0])

    @cached_property
    def resolution(self) -> Array:
        """A little more than the standard error of each penalised coefficient, were it the only one."""
        problem, likelihood = self.problem, self.problem.likelihood
        curvature = likelihood.family.evaluate(likelihood.offset, likelihood.y, likelihood.weights)[2].sum()
        information = curvature * problem.variance[problem.free :] * np.exp(-2 * self.scales.center[0])
        return 1.5 / np.sqrt(np.maximum(information, 1e-100))

    def walker(self, u: Array, rng: np.random.Generator) -> Walker:
        free, variance = self.problem.free, self.typical_variance
        return Walker(
            u,
            u[free:],
            self.problem.free_precision[:free],
            self.scales.start(rng),
            self.hyper,
            self.scales.prior._state(self.problem.factor[free:], self.resolution),
            variance.copy(),
            variance.copy(),
            np.full((5, 4), 0.5),
        )


class Chain(ABC):
    @abstractmethod
    def advance(self, u: Array, records: Array, tuning: bool) -> None:
        """Fill each row of ``u`` and of ``records`` with the next draw."""

    def adapt(self) -> None:  # noqa: B027
        """Called at the end of each warm-up window."""


class Sampler(ABC):
    name: str
    warmup: int  # Iterations, unless the user chooses.
    work: float  # Roughly the multiplications in one iteration.

    @abstractmethod
    def chain(self, rng: np.random.Generator) -> Chain: ...

    def windows(self, warmup: int) -> list[int]:
        """The lengths of the warm-up's windows."""
        return [warmup]
