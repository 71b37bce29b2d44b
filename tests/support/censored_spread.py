"""A family from outside the package: a normal whose log sd has a formula, and some of whose values are lower limits."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from bayesreg.compiled import Vector
from bayesreg.core.capabilities import Capability
from bayesreg.families import Family
from bayesreg.families.declaration import Predictor
from bayesreg.families.links import IDENTITY
from bayesreg.families.pair_loss import PairRows, excess_of
from bayesreg.responses import Response, Role


class PerhapsCapped(Response):
    roles = (Role("capped", "1 where y is known only to be at least its value", ("AtLeast({y}, {role})",)),)

    def probability_range(self, y, total, cdf):
        below = cdf(total)
        return below, np.where(y["capped"] == 1, 1.0, below)


class CensoredSpreadLoss(PairRows):
    capped: Vector

    def unit(self, second, row):
        return math.exp(second)

    def pair_terms(self, first, second, row):
        """With z = (y - first) / sd, the loss is z^2 / 2 + log sd, or else -log(1 - Phi(z))."""
        sd = math.exp(second)
        z = (self.y[row] - first) / sd
        if not self.capped[row]:
            return z * z / 2 + second, z / sd, z * z - 1, 1 / sd**2, 2 * z / sd, 2 * z * z
        log_density = -z * z / 2 - math.log(2 * math.pi) / 2
        log_tail = math.log(math.erfc(z / math.sqrt(2)) / 2) if z < 30 else log_density - math.log(z + 1 / z)
        hazard = math.exp(log_density - log_tail)
        bend = hazard * (hazard - z)
        return -log_tail, hazard / sd, hazard * z, bend / sd**2, (bend * z + hazard) / sd, (bend * z + hazard) * z


@dataclass(frozen=True)
class CensoredSpread(Family):
    spread: str = "~ 1"

    name, link, loss, response_type = "censored_spread", IDENTITY, CensoredSpreadLoss, PerhapsCapped
    offers = frozenset({Capability.ROW_SUM_LOSS})

    @property
    def predictors(self):
        return Predictor(), Predictor("spread", self.spread, typical_sd=0.5)

    def compiled_loss(self, y, weights, parameters, total_weight, constant, precision=1.0):
        values, capped = np.array(y["y"]), np.array(y["capped"])
        return self.loss(values, weights, parameters, total_weight, constant, np.empty(weights.size), capped)

    def excess_curvature(self, eta, y, parameters, precision):
        return excess_of(self.compiled_loss(y, np.ones(eta.size), np.zeros(0), np.nan, 0.0), eta)

    def further_intercepts(self, spread, mean_precision):
        return [math.log(spread)]

    def log_density(self, y, eta, parameters, size, xp):
        z = (y["y"] - eta[..., 0]) * xp.exp(-eta[..., 1])
        exact = -z * z / 2 - eta[..., 1] - math.log(2 * math.pi) / 2
        return xp.where(y["capped"] > 0, xp.log(xp.erfc(xp.minimum(z, 30) / math.sqrt(2)) / 2), exact)

    def variance(self, eta, parameters):
        return np.exp(2 * eta[..., 1])

    def cdf(self, events, eta, parameters, size):
        return ndtr((events - eta[..., 0]) * np.exp(-eta[..., 1]))

    def as_score(self, error, variance, mean, z, sigma):
        """A capped row's error is unknown, so its quantile residual stands in for it."""
        return z, np.ones(z.shape)

    def simulate(self, rng, eta, parameters, size):
        return rng.normal(eta[..., 0], np.exp(eta[..., 1]))

    def symbolic_draw(self, eta, parameters, size, shape, xp):
        return xp.Normal.dist(eta[..., 0], xp.exp(eta[..., 1]), size=shape)
