"""Sigma and the strengths as three numbers z = (log sigma, log strength, log strength), and how they may move.

A strength with an explicit hyperprior, or a fixed one, is held in the user's units. One with the default hyperprior
is held in absolute units, where that hyperprior is independent of sigma.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import with_methods
from bayesreg.data.problem import Problem
from bayesreg.priors import Hyperprior, Prior, Strength
from bayesreg.priors.base import Theta
from bayesreg.priors.hyperpriors import LogDensity

SIGMA_FLOOR = 1e-9  # As a share of y's spread. Below it the data are fitted exactly and sigma has no posterior.


@with_methods
class Hyper(NamedTuple):
    """The compiled scales. A direction is a change of z, then the change that it makes to log(prior width)."""

    densities: Array  # One LogDensity per element of z; its power is 0 if the element is fixed.
    sigma_powers: Array  # theta[i] = exp(z[i + 1] - sigma_powers[i] * z[0])
    floor: float
    widenings: Array  # Directions that only multiply all the prior's variances by one number.
    reshapings: Array  # The other directions.
    rewiden: Array  # The widening at fixed sigma if there is one, else zeros.
    learns_strength: bool

    def along(self, z: Array, direction: Array, t: float) -> tuple[float, float, Theta]:
        """The log hyperprior, log sigma and theta at z + t * direction."""
        total = 0.0
        for i in range(3):
            location, power, _, linear, quadratic, exponential, softplus = self.densities[i]
            if power != 0.0:
                s = power * (z[i] + t * direction[i] - location)
                total += (linear - quadratic * s) * s if abs(z[i] + t * direction[i]) < 200.0 else -math.inf
                if exponential != 0.0:
                    total -= exponential * math.exp(s)
                if softplus != 0.0:
                    total -= softplus * (s if s > 35.0 else math.log1p(math.exp(s)))
        log_sigma = z[0] + t * direction[0]
        first = math.exp(z[1] + t * direction[1] - self.sigma_powers[0] * log_sigma)
        second = math.exp(z[2] + t * direction[2] - self.sigma_powers[1] * log_sigma)
        return total if log_sigma >= self.floor else -math.inf, log_sigma, (first, second)

    def current(self, z: Array) -> tuple[float, Theta]:
        """sigma and theta."""
        first = math.exp(z[1] - self.sigma_powers[0] * z[0])
        return math.exp(z[0]), (first, math.exp(z[2] - self.sigma_powers[1] * z[0]))


class Scales:
    """The scales of one model. ``sampled`` maps the name of each one that is not fixed to its place in z."""

    def __init__(self, problem: Problem, prior: Prior, sigma: float | Hyperprior, response_sd: float) -> None:
        self.prior = prior
        self.strengths = [strength for strength in prior._strengths() if strength.learned or strength.value != 0]
        self.sampled: dict[str, int] = {}
        self.densities: dict[int, LogDensity] = {}
        self.center = np.array([0.0, -np.inf, -np.inf])
        self.sigma_powers = np.zeros(2)
        self._place("sigma", 0, sigma)
        if self.sampled:
            self.center[0] = min(self.center[0], math.log(response_sd or math.inf))
        penalised = slice(problem.free, None)
        signal = problem.variance[penalised] / (problem.likelihood.family.predictor_sd(response_sd) or 1.0) ** 2
        for strength in self.strengths:
            if strength.value is None:
                law = prior._default_hyperprior(strength, problem.factor[penalised], signal)
            else:
                law, self.sigma_powers[strength.slot] = strength.value, prior._sigma_power(strength)
            self._place(strength.name, strength.slot + 1, law)
        self.floor = math.log(SIGMA_FLOOR * response_sd) if "sigma" in self.sampled and response_sd else -math.inf

    def _place(self, name: str, place: int, law: float | Hyperprior | LogDensity) -> None:
        if isinstance(law, float):
            self.center[place] = math.log(law)
        else:
            self.sampled[name] = place
            self.densities[place] = law._log_density() if isinstance(law, Hyperprior) else law
            self.center[place] = self.densities[place].location

    @property
    def learns_strength(self) -> bool:
        return any(strength.learned for strength in self.strengths)

    def start(self, rng: np.random.Generator) -> Array:
        """Each chain starts somewhere else, so that their agreement means something."""
        z = self.center.copy()
        for place, density in self.densities.items():
            z[place] += rng.uniform(-0.5, 0.5) * min(1, 1 / abs(density.power))
        return z

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """z (count, 3) from the hyperpriors."""
        z = np.tile(self.center, (count, 1))
        for place, density in self.densities.items():
            z[:, place] = density.draw(rng, count)
        return z

    def theta(self, z: Array) -> Theta:
        first, second = np.exp(z[1:] - self.sigma_powers * z[0])
        return float(first), float(second)

    def _missing_power(self, strength: Strength) -> float:
        """The power of sigma between the strength as z holds it and in the user's units."""
        return self.prior._sigma_power(strength) - self.sigma_powers[strength.slot]

    def to_user(self, z: Array) -> dict[str, Array]:
        """The sampled scales by name, in the user's units, from z (..., 3)."""
        powers = {strength.name: self._missing_power(strength) for strength in self.strengths}
        return {name: np.exp(z[..., i] + powers.get(name, 0) * z[..., 0]) for name, i in self.sampled.items()}

    def from_user(self, values: dict[str, Any]) -> Array:
        z = self.center.copy()
        for name, place in self.sampled.items():
            z[place] = math.log(values[name])
        for strength in self.strengths:
            z[strength.slot + 1] -= self._missing_power(strength) * z[0]
        return z

    def log_prior(self, values: dict[str, Any]) -> float:
        """The joint log density of the sampled scales themselves (not of their logs), in the user's units."""
        z = self.from_user(values)
        return sum(float(self.densities[i].at(z[i])) - math.log(values[name]) for name, i in self.sampled.items())

    def compiled(self) -> Hyper:
        densities = np.zeros((3, len(LogDensity._fields)))
        for place, density in self.densities.items():
            densities[place] = density
        rewiden, directions = self._directions()
        widenings = [[*step, width] for step in directions if (width := self._widening(step)) is not None]
        reshapings = [[*step, 0.0] for step in directions if self._widening(step) is None]
        tables = np.array(widenings).reshape(-1, 4), np.array(reshapings).reshape(-1, 4)
        return Hyper(densities, self.sigma_powers, self.floor, *tables, rewiden, self.learns_strength)

    def _directions(self) -> tuple[Array, list[Array]]:
        """The widening at fixed sigma, and directions that span all that is sampled."""
        learned = [strength for strength in self.strengths if strength.learned]
        axes, rewiden = np.eye(3), np.zeros(3)
        directions = [axes[strength.slot + 1] for strength in learned]
        if learned and learned == self.strengths:
            rewiden = directions[-1] = -np.sum([s.degree * axes[s.slot + 1] for s in learned], axis=0)
        if "sigma" in self.sampled:
            directions.append(axes[0])
            # Sigma again, with the learned strengths following so that the prior stays as it is.
            following = sum(self.sigma_powers[strength.slot] * axes[strength.slot + 1] for strength in learned)
            if np.any(following):
                directions.append(axes[0] + following)
        return rewiden, directions

    def _widening(self, step: Array) -> float | None:
        """The change of log(prior width) along a direction, or None if the prior changes shape."""
        changes = {(self.sigma_powers[s.slot] * step[0] - step[s.slot + 1]) / s.degree for s in self.strengths}
        return None if len(changes) > 1 else float(sum(changes))
