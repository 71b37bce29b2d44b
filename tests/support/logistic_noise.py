"""A family from outside the package: a linear model whose noise is logistic, with a learned scale sigma."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from bayesreg.core.parameters import Parameter
from bayesreg.families import Family
from bayesreg.families.declaration import noise_level
from bayesreg.families.links import IDENTITY
from bayesreg.families.loss import RowLoss


class LogisticNoiseLoss(RowLoss):
    def terms(self, eta, y):
        """sigma^2 (|z| + 2 log(1 + exp(-|z|))), with z = (y - eta) / sigma."""
        sigma = self.parameters[0]
        z = (y - eta) / sigma
        slope = math.tanh(z / 2)
        return sigma**2 * (abs(z) + 2 * math.log1p(math.exp(-abs(z)))), sigma * slope, (1 - slope**2) / 2


@dataclass(frozen=True)
class LogisticNoise(Family):
    sigma: Any = None

    name, link, loss, loss_has_parameters = "logistic_noise", IDENTITY, LogisticNoiseLoss, True

    @property
    def parameters(self):
        return (Parameter("sigma", self.sigma, in_sigma=1.0),)

    def completed_parameters(self, response_sd, mean_precision):
        return (noise_level(self.parameters[0], response_sd, mean_precision),)

    def log_density(self, y, eta, parameters, size, xp):
        z = (y - eta) / parameters["sigma"]
        return -z - 2 * xp.softplus(-z) - xp.log(parameters["sigma"])

    def cdf(self, events, eta, parameters, size):
        return expit((events - eta) / parameters["sigma"])

    def variance(self, eta, parameters):
        return np.full(eta.shape, (np.pi * parameters["sigma"]) ** 2 / 3)

    def simulate(self, rng, eta, parameters, size):
        return rng.logistic(eta, parameters["sigma"])

    def symbolic_draw(self, eta, parameters, size, shape, xp):
        return xp.Logistic.dist(eta, parameters["sigma"], size=shape)
