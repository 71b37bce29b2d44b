"""Sigma and the strengths as three numbers z = (log sigma, log strength, log strength), and how they may move.

A strength with an explicit hyperprior, or a fixed one, is held in the user's units. One with the default hyperprior
is held in absolute units, where that hyperprior is independent of sigma. A signed strength is held as it
is, not as a logarithm.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import with_methods
from bayesreg.priors import Hyperprior, Prior, Strength
from bayesreg.priors.base import Signal
from bayesreg.priors.hyperpriors import LogDensity
from bayesreg.priors.interfaces import Theta
from bayesreg.problem.problem import Problem

SIGMA_FLOOR = 1e-9  # As a share of y's spread. Below it the data are fitted exactly and sigma has no posterior.


@with_methods
class Hyper(NamedTuple):
    """The compiled scales. A direction is a change of z, then the change that it makes to log(prior width)."""

    densities: Array  # One LogDensity per element of z; its power is 0 if the element is fixed.
    sigma_powers: Array  # theta[i] = exp(z[i + 1] - sigma_powers[i] * z[0])
    signed: bool  # theta[0] = z[1] * exp(-sigma_powers[0] * z[0]) instead.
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
        theta = self.strengths(log_sigma, z[1] + t * direction[1], z[2] + t * direction[2])
        return total if log_sigma >= self.floor else -math.inf, log_sigma, theta

    def strengths(self, log_sigma: float, first: float, second: float) -> Theta:
        divisor = self.sigma_powers[0] * log_sigma
        first = first * math.exp(-divisor) if self.signed else math.exp(first - divisor)
        return first, math.exp(second - self.sigma_powers[1] * log_sigma)

    def current(self, z: Array) -> tuple[float, Theta]:
        """sigma and theta."""
        return math.exp(z[0]), self.strengths(z[0], z[1], z[2])


class Scales:
    """The scales of one model. ``sampled`` maps the name of each one that is not fixed to its place in z."""

    def __init__(
        self, problem: Problem, prior: Prior, sigma: float | Hyperprior, response_sd: float, signal: Signal
    ) -> None:
        self.prior = prior
        self.strengths = [strength for strength in prior._strengths() if strength.learned or strength.value != 0]
        self.signed = next((strength.name for strength in self.strengths if strength.signed), None)
        self.sampled: dict[str, int] = {}
        self.densities: dict[int, LogDensity] = {}
        self.center = np.array([0.0, -np.inf, -np.inf])
        self.sigma_powers = np.zeros(2)
        self._place("sigma", 0, sigma)
        if self.sampled:
            self.center[0] = min(self.center[0], math.log(response_sd or math.inf))
        for strength in self.strengths:
            if strength.value is None:
                law = prior._default_hyperprior(strength, problem.factor[problem.free :], signal)
                self.sigma_powers[strength.slot] = prior._default_sigma_power
            else:
                law, self.sigma_powers[strength.slot] = strength.value, prior._sigma_power(strength)
            self._place(strength.name, strength.slot + 1, law)
        self.floor = math.log(SIGMA_FLOOR * response_sd) if "sigma" in self.sampled and response_sd else -math.inf

    def _place(self, name: str, place: int, law: float | Hyperprior | LogDensity) -> None:
        if isinstance(law, float):
            self.center[place] = law if name == self.signed else math.log(law)
        else:
            self.sampled[name] = place
            self.densities[place] = law._log_density() if isinstance(law, Hyperprior) else law
            self.center[place] = self.densities[place].peak()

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
        first, second = np.exp([0 if self.signed else z[1], z[2]] - self.sigma_powers * z[0])
        return float(z[1] * np.exp(-self.sigma_powers[0] * z[0]) if self.signed else first), float(second)

    def _missing_power(self, strength: Strength) -> float:
        """The power of sigma between the strength as z holds it and in the user's units."""
        return self.prior._sigma_power(strength) - self.sigma_powers[strength.slot]

    def to_user(self, z: Array) -> dict[str, Array]:
        """The sampled scales by name, in the user's units, from z (..., 3)."""
        powers = {strength.name: self._missing_power(strength) for strength in self.strengths}
        held = {name: z[..., i] if name == self.signed else np.exp(z[..., i]) for name, i in self.sampled.items()}
        return {name: values * np.exp(powers.get(name, 0) * z[..., 0]) for name, values in held.items()}

    def from_user(self, values: dict[str, Any]) -> Array:
        z = self.center.copy()
        if "sigma" in self.sampled:
            z[0] = math.log(values["sigma"])
        for strength in self.strengths:
            if strength.learned:
                held = values[strength.name] * math.exp(-self._missing_power(strength) * z[0])
                z[strength.slot + 1] = held if strength.signed else math.log(held)
        return z

    def log_prior(self, values: dict[str, Any]) -> float:
        """The joint log density of the sampled scales themselves (not of their logs), in the user's units."""
        z, total = self.from_user(values), 0.0
        for name, i in self.sampled.items():
            stretch = self._missing_power(self.strengths[0]) * z[0] if name == self.signed else math.log(values[name])
            total += float(self.densities[i].at(z[i])) - stretch
        return total

    def compiled(self) -> Hyper:
        densities = np.zeros((3, len(LogDensity._fields)))
        for place, density in self.densities.items():
            densities[place] = density
        rewiden, directions = self._directions()
        widenings = [[*step, width] for step in directions if (width := self._widening(step)) is not None]
        reshapings = [[*step, 0.0] for step in directions if self._widening(step) is None]
        tables = np.array(widenings).reshape(-1, 4), np.array(reshapings).reshape(-1, 4)
        return Hyper(
            densities, self.sigma_powers, bool(self.signed), self.floor, *tables, rewiden, self.learns_strength
        )

    def _directions(self) -> tuple[Array, list[Array]]:
        """The widening at fixed sigma, and directions that span all that is sampled."""
        learned = [strength for strength in self.strengths if strength.learned]
        axes, rewiden = np.eye(3), np.zeros(3)
        directions = [axes[strength.slot + 1] for strength in learned]
        if learned and learned == self.strengths and self.prior._widens_exactly:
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
        falls = [self.sigma_powers[s.slot] * step[0] - step[s.slot + 1] for s in self.strengths]
        if not self.prior._widens_exactly:
            return None if any(falls) else 0.0
        changes = {fall / strength.degree for fall, strength in zip(falls, self.strengths, strict=True)}
        return None if len(changes) > 1 else float(sum(changes))
