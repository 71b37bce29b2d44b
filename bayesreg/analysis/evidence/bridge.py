"""The ratio of the masses of two densities, from draws of each (Bennett 1976; Meng and Wong 1996)."""

import math
from typing import NamedTuple

import numpy as np

from bayesreg.core import numeric
from bayesreg.guards.arguments import Array
from bayesreg.sampling.diagnostics import mixing

_UNMIXED = 1.1  # An R-hat.


class Estimate(NamedTuple):
    """Of a logarithm, with its Monte Carlo variance, and whether all the chains behind it agreed."""

    log: float = 0.0
    variance: float = 0.0
    has_mixed: bool = True

    @property
    def se(self) -> float:
        return math.sqrt(self.variance)

    def plus(self, other: "Estimate") -> "Estimate":
        return Estimate(self.log + other.log, self.variance + other.variance, self.has_mixed and other.has_mixed)


class Bridge(NamedTuple):
    """The error of ``log`` is about the mean of ``lower`` less that of ``upper``, which are shaped as the draws are."""

    log: float
    lower: Array
    upper: Array
    overlap: float  # 1 for densities of the same shape, and 0 for those that share nothing.

    @property
    def estimate(self) -> Estimate:
        """For draws that serve no other bridge."""
        return error_of(self.lower).plus(error_of(self.upper))._replace(log=self.log)


def bridge(lower: Array, upper: Array) -> Bridge:
    """Each holds log(upper density / lower density), at draws (chains, draws) from the density that it is named for.

    The best estimate r of the log ratio is the one at which a logistic regression that tells the two sets apart,
    with the log odds l - r + log(upper.size / lower.size), expects as many of each as there are.
    """
    from scipy.optimize import brentq

    odds = math.log(upper.size / lower.size)
    lower, upper = (np.clip(np.nan_to_num(each, nan=-np.inf), -1e100, 1e100) + odds for each in (lower, upper))

    def logs(r: float) -> tuple[Array, Array]:
        return -numeric.softplus(r - lower), -numeric.softplus(upper - r)

    def log_sum(values: Array) -> float:
        return float(values.max() + np.log(np.exp(values - values.max()).sum()))

    def excess(r: float) -> float:
        first, second = logs(r)
        return log_sum(first) - log_sum(second)

    middle, reach = float(np.median(upper)), 4.0
    while excess(middle - reach) < 0 or excess(middle + reach) > 0:
        reach *= 4
    r = brentq(excess, middle - reach, middle + reach, xtol=1e-6, maxiter=2000)
    first, second = (np.exp(each - log_sum(each)) * each.size for each in logs(r))
    return Bridge(r, first, second, math.exp(log_sum(logs(r)[0])) * (1 / lower.size + 1 / upper.size))


def error_of(influence: Array) -> Estimate:
    """That of the mean of a series (chains, draws)."""
    if not (variance := float(influence.var())):
        return Estimate()
    # The diagnostics go by ranks, and would read a trend into the many values that are all but 0.
    blurred = influence + np.random.default_rng(0).normal(0, 1e-3 * math.sqrt(variance), influence.shape)
    rhat, ess, _ = (float(each[0]) for each in mixing(blurred[..., None]))
    return Estimate(0.0, variance / min(np.nan_to_num(ess, nan=1.0), influence.size), not rhat > _UNMIXED)
