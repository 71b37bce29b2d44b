"""The default hyperprior of a strength, and what it knows of the data."""

import math
from typing import NamedTuple

import numpy as np

from bayesreg.core.hyperpriors import LogDensity, LogNormal
from bayesreg.guards.arguments import Array

DEFAULT_LOG_SD = 1.5  # Of the prior's scale: 95% of the default hyperprior lies within a factor 19 of its median.
EXPECTED_COUNT = 10  # Of nonzero effects, under a sparse prior.
SLAB = 2.5  # In standard deviations of the linear predictor, per standard deviation of a typical column.


class DataScale(NamedTuple):
    shares: Array  # Each penalised column's variance, over the variance that the linear predictor is expected to have.
    information: float  # About an intercept alone, at sigma = 1, times that expected variance.
    link_sd: float | None = None  # That of one linear predictor, unless it is in the units of the response.

    def typical(self, multiples: Array) -> float:
        """The median of shares * multiples, over the columns that vary."""
        return float(np.median((self.shares * multiples)[self.shares > 0])) if self.shares.any() else 1.0


def log_normal_in_scale(unit_variance: Array, degree: float, strengths: int, signal: DataScale) -> LogDensity:
    """At its median, the prior variance of the linear predictor is what that is expected to be.

    ``unit_variance`` is the coefficients' when this strength is 1 and any other is 0. Several ``strengths`` each
    supply their part of the precision.
    """
    explained = float(signal.shares @ unit_variance) or 1.0
    return LogNormal(degree / 2 * math.log(explained / strengths), DEFAULT_LOG_SD * degree).law()
