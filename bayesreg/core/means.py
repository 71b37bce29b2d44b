"""The means that no link gives, in NumPy alone, for a scorer. Each takes its constants and its linear predictors.

For a posterior, each of those has a value for every draw.

A saved scorer holds these names, so one that has been released never changes.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_erfc = np.vectorize(math.erfc, otypes=[float])


def exp(x: Any) -> Any:
    return np.exp(np.minimum(x, 700))  # It overflows a little beyond.


def _ordinal(cutpoints: Sequence[float], eta: Any) -> Any:
    """P(y <= k) = expit(cutpoints[k] - eta)."""
    return np.diff(1 / (1 + exp(np.expand_dims(eta, -1) - np.array(cutpoints, dtype=float).T)), prepend=0, append=1)


def _extra_zeros(none: Sequence[float], eta: Any, log_odds: Any) -> Any:
    return exp(eta) / (1 + exp(log_odds))


def _censored(constants: Sequence[Any], eta: Any, *log_sigma: Any) -> Any:
    """A normal that is raised to the bound eta + a sigma gains sigma (a Phi(a) + phi(a)) in its mean."""
    low, high, sigma = *constants, *map(exp, log_sigma)
    mean = eta
    for sign, bound in ((1, low), (-1, high)):
        if bound is not None:
            a = sign * (bound - eta) / sigma
            mean = mean + sign * sigma * (
                a * _erfc(-a / math.sqrt(2)) / 2 + np.exp(-a * a / 2) / math.sqrt(2 * math.pi)
            )
    return mean


FORMULAS: dict[str, Callable[..., Any]] = {"ordinal": _ordinal, "extra zeros": _extra_zeros, "censored": _censored}
