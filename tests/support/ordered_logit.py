"""A family from outside the package: ordered classes, with P(y <= k) = expit(cut_k - eta).

The first cutpoint is held at 0, and the intercept takes its place (Albert and Chib 1993).
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from bayesreg.core.hyperpriors import LogNormal
from bayesreg.core.parameters import Parameter
from bayesreg.core.transforms import Ordered
from bayesreg.families.base import ClassFamily
from bayesreg.families.links import LOGIT
from bayesreg.families.loss import RowLoss


class OrderedLogitLoss(RowLoss):
    def terms(self, eta, y):
        """P(y) = expit(high - eta) expit(eta - low) (1 - exp(low - high)), between the cutpoints on either side."""
        cuts, k = self.parameters, int(y)
        low = -700.0 if k == 0 else 0.0 if k == 1 else cuts[k - 2]
        high = 0.0 if k == 0 else 700.0 if k > cuts.size else cuts[k - 1]
        below, above = 1 / (1 + math.exp(eta - low)), 1 / (1 + math.exp(high - eta))
        loss = math.log1p(math.exp(low - eta)) + math.log1p(math.exp(eta - high)) - math.log(-math.expm1(low - high))
        return loss, below - above, below * (1 - below) + above * (1 - above)


@dataclass(frozen=True, repr=False)
class OrderedLogit(ClassFamily):
    cutpoints: Any = None  # Those after the first.

    name, link, loss, loss_has_parameters = "ordered_logit", LOGIT, OrderedLogitLoss, True

    @property
    def parameters(self):
        size = max(len(self.classes) - 2, 0)
        return (Parameter("cutpoints", self.cutpoints, LogNormal(0, 0.7).law(), Ordered(above=0), size),)

    def null_intercept(self, y, shares, offset):
        return self.link.predictor(shares @ (y > 0)) - shares @ offset

    def escape_direction(self, y):
        return (y == len(self.classes) - 1) * 1.0 - (y == 0)

    def _cuts(self, parameters):
        return [0.0, *(parameters["cutpoints"][..., k] for k in range(len(self.classes) - 2))]

    def log_density(self, y, eta, parameters, size, xp):
        cuts = self._cuts(parameters)
        low = sum(xp.isclose(y, k) * cut for k, cut in enumerate([-700.0, *cuts]))
        high = sum(xp.isclose(y, k) * cut for k, cut in enumerate([*cuts, 700.0]))
        return xp.log1p(-xp.exp(low - high)) - xp.softplus(low - eta) - xp.softplus(eta - high)

    def mean(self, eta, parameters):
        at_most = np.stack([expit(cut - eta) for cut in self._cuts(parameters)], axis=-1)
        return np.diff(at_most, prepend=0, append=1)

    def simulate(self, rng, eta, parameters, size):
        latent = rng.logistic(eta)
        return sum(latent > cut for cut in self._cuts(parameters)) * 1.0

    def symbolic_draw(self, eta, parameters, size, shape, xp):
        latent = xp.Logistic.dist(eta, 1.0, size=shape)
        return sum((latent > cut).astype("float64") for cut in self._cuts(parameters))
