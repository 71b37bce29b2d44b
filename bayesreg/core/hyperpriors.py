"""Distributions of one positive number: a family's parameter, a strength or a scale."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayesreg.guards import arguments, limits
from bayesreg.guards.arguments import Array


class LogDensity(NamedTuple):
    """One form for the log density of every hyperprior, as a density of z = log x.

    With s = power * (z - location), it is
    constant + linear * s - quadratic * s^2 - exponential * exp(s) - softplus * log(1 + exp(s)).
    """

    location: float = 0.0
    power: float = 1.0
    constant: float = 0.0
    linear: float = 0.0
    quadratic: float = 0.0
    exponential: float = 0.0
    softplus: float = 0.0

    def at(self, z: Any) -> Array:
        s = self.power * (np.asarray(z) - self.location)
        total = self.constant + self.linear * s - self.quadratic * s**2 - self.softplus * np.logaddexp(0, s)
        return total - self.exponential * np.exp(s) if self.exponential else total

    def peak(self) -> float:
        odds = self.linear / (self.softplus - self.linear) if self.softplus else 1.0
        return self.location + math.log(odds) / self.power

    def draw(self, rng: np.random.Generator, size: Any) -> Array:
        """Draws of z. Every hyperprior has just one of the three decaying terms."""
        if self.quadratic:
            s = rng.standard_normal(size) / math.sqrt(2 * self.quadratic)
        else:  # exp(s) is a gamma variable, or the ratio of two.
            divisor = self.exponential or rng.standard_gamma(self.softplus - self.linear, size)
            s = np.log(rng.standard_gamma(self.linear + 1, size) / divisor) - rng.exponential(1 / self.linear, size)
        return self.location + s / self.power


class Hyperprior(ABC):
    """A distribution of a positive number."""

    @abstractmethod
    def law(self) -> LogDensity:
        """The density of log x."""

    def logpdf(self, x: Any) -> Array:
        """The normalised log density at ``x``.

        Parameters
        ----------
        x : float or array

        Returns
        -------
        float or array

        Examples
        --------
        >>> import bayesreg as br
        >>> round(float(br.LogNormal(0, 1).logpdf(1.0)), 3)
        -0.919
        """
        x = arguments.real_array("x", x)
        inside = (x > 0) & (x < np.inf)
        z = np.log(np.where(inside, x, 1.0))
        return np.where(inside, self.law().at(z) - z, np.where(np.isnan(x), np.nan, -np.inf))[()]

    def sample(self, size: Any, seed: Any = None) -> Array:
        """Independent draws, in an array of shape ``size``.

        Parameters
        ----------
        size : int or tuple of int
        seed : int, optional

        Returns
        -------
        array

        Examples
        --------
        >>> import bayesreg as br
        >>> br.LogNormal(0, 1).sample(100, seed=0).shape
        (100,)
        """
        if size is not None:
            limits.require_room_for_draws(tuple(arguments.whole_number("size", n, 0) for n in np.ravel(size).tolist()))
        return np.exp(self.law().draw(np.random.default_rng(arguments.seed_sequence(seed)), size))


@dataclass(frozen=True)
class LogNormal(Hyperprior):
    """log x is normal with mean ``mu`` and standard deviation ``sd``.

    Parameters
    ----------
    mu, sd : float

    Examples
    --------
    >>> import bayesreg as br
    >>> br.Laplace(br.LogNormal(0, 2))
    Laplace(l1=LogNormal(mu=0, sd=2))
    """

    mu: float
    sd: float

    def __post_init__(self) -> None:
        arguments.number("mu", self.mu)
        arguments.positive("sd", self.sd)

    def law(self) -> LogDensity:
        return LogDensity(self.mu, 1 / self.sd, -math.log(self.sd * math.sqrt(2 * math.pi)), quadratic=0.5)


@dataclass(frozen=True)
class Gamma(Hyperprior):
    """x ** power is gamma distributed with this ``shape`` and ``rate``.

    Parameters
    ----------
    shape, rate, power : float

    Examples
    --------
    >>> import bayesreg as br
    >>> br.Gaussian(br.Gamma(2, 0.5))
    Gaussian(l2=Gamma(shape=2, rate=0.5, power=1))
    """

    shape: float
    rate: float
    power: float = 1

    def __post_init__(self) -> None:
        arguments.positive("shape", self.shape)
        arguments.positive("rate", self.rate)
        if arguments.number("power", self.power) == 0:
            raise ValueError("power must not be 0; use 1 for a plain gamma distribution")

    def law(self) -> LogDensity:
        constant = math.log(abs(self.power)) + self.shape * math.log(self.shape) - math.lgamma(self.shape)
        location = math.log(self.shape / self.rate) / self.power
        return LogDensity(location, self.power, constant, linear=self.shape, exponential=self.shape)


@dataclass(frozen=True)
class HalfStudentT(Hyperprior):
    """The absolute value of ``scale`` times a Student t variable with ``df`` degrees of freedom.

    Parameters
    ----------
    df, scale : float

    References
    ----------
    Gelman (2006). Prior distributions for variance parameters in hierarchical models. Bayesian Analysis 1, 515-534.

    Examples
    --------
    >>> import bayesreg as br
    >>> model = br.Model([[0], [1], [2]], [1, 3, 4], sigma=br.HalfStudentT(3, 2.0))
    >>> model.sigma
    HalfStudentT(df=3, scale=2.0)
    """

    df: float
    scale: float

    def __post_init__(self) -> None:
        arguments.positive("df", self.df)
        arguments.positive("scale", self.scale)

    def law(self) -> LogDensity:
        tail = (self.df + 1) / 2
        constant = math.log(2 / math.sqrt(math.pi)) + math.lgamma(tail) - math.lgamma(self.df / 2)
        return LogDensity(math.log(self.scale * math.sqrt(self.df)), 2.0, constant, linear=0.5, softplus=tail)


@dataclass(frozen=True)
class FreeNormal(Hyperprior):
    """A normal law for the free number behind any parameter, such as the logit of one that lies between bounds."""

    mean: float
    sd: float

    def law(self) -> LogDensity:
        return LogNormal(self.mean, self.sd).law()


@dataclass(frozen=True)
class Powered(Hyperprior):
    """The law of x ** exponent when x follows ``base``: a hyperprior on a scale, seen as one on the strength."""

    base: Hyperprior
    exponent: float

    def law(self) -> LogDensity:
        density = self.base.law()
        return density._replace(
            location=density.location * self.exponent,
            power=density.power / self.exponent,
            constant=density.constant - math.log(abs(self.exponent)),
        )
