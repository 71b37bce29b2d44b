"""The binomial likelihood with the logit link: loss = log(1 + exp(eta)) - y eta, for a proportion y."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.compiled import Vector, inline
from bayesreg.compiled.special import exp, log1p_unit
from bayesreg.core.registry import FAMILIES
from bayesreg.families.base import Family, RowScore
from bayesreg.families.declaration import Values
from bayesreg.families.links import LOGIT
from bayesreg.families.loss import RowLoss
from bayesreg.guards.arguments import Array
from bayesreg.responses import Proportion

_STRIP = 960  # 2 to this power does not overflow.


@inline
def logistic_terms(eta: float, y: float) -> tuple[float, float, float]:
    """Written from the side that eta favours, so nothing cancels however sure the fit is."""
    odds = exp(-abs(eta))
    likelier = 1.0 / (1.0 + odds)
    against = 1.0 - y if eta > 0.0 else y
    surprise = against - odds * likelier
    return log1p_unit(odds) + against * abs(eta), -surprise if eta > 0.0 else surprise, odds * likelier**2


class LogisticLoss(RowLoss):
    def terms(self, eta: float, y: float) -> tuple[float, float, float]:
        return logistic_terms(eta, y)

    def value(self, eta: Vector) -> float:
        """Rows of equal weight share one logarithm, as sum log(1 + odds) is the log of a product of numbers up to 2."""
        total = self.constant
        for start in range(0, eta.size, _STRIP):
            own, y, weights = eta[start : start + _STRIP], self.y[start:], self.weights[start:]
            uneven, product, linear = 0, 1.0, 0.0
            for i in range(own.size):
                uneven += weights[i] != weights[0]
            if uneven:
                for i in range(own.size):
                    total += weights[i] * logistic_terms(own[i], y[i])[0]
                continue
            for i in range(own.size):
                product *= 1.0 + exp(-abs(own[i]))
                linear += (1.0 - y[i] if own[i] > 0.0 else y[i]) * abs(own[i])
            total += weights[0] * (math.log(product) + linear)
        return total


@FAMILIES.register
@dataclass(frozen=True)
class Binomial(Family):
    """Two classes, proportions, or successes out of trials: logit link.

    References
    ----------
    McCullagh and Nelder (1989). Generalized Linear Models, 2nd edition. Chapman and Hall.

    Examples
    --------
    >>> import bayesreg as br
    >>> X, y = [[0], [1], [2], [3], [4]], ["no", "yes", "no", "yes", "yes"]
    >>> br.Model(X, y, br.Flat(), br.families.Binomial()).map().predict([[3]]).round(1)
    array([0.8])
    """

    name = "binomial"
    latex_loss = r"\sum_i \big(\log(1 + e^{\eta_i}) - y_i \eta_i\big)"
    error_name, error_aliases = "log loss", ("log_loss",)
    link = LOGIT
    loss = LogisticLoss
    response_type = Proportion
    sklearn_estimator = "LogisticRegression"

    @property
    def glmnet_options(self) -> tuple[str, ...]:
        return ()

    def escape_direction(self, y: Array) -> Array:
        return (y == 1).astype(float) - (y == 0)

    def log_density(self, y: Any, eta: Any, parameters: Values, size: Any, xp: Any) -> Any:
        return size * (y * eta - xp.softplus(eta))

    def error(self, eta: Array, y: Array) -> Array:
        return np.logaddexp(0, eta) - y * eta

    def least_error(self, y: Array) -> Array:
        from scipy.special import entr

        return entr(y) + entr(1 - y)

    @property
    def deviance(self) -> RowScore:
        return self.twice_excess_error

    def information(self, total_weight: float, mean: float) -> float:
        return total_weight * (mean * (1 - mean) or 0.5 / total_weight)  # With one class, as if half a row differed.

    def simulate(self, rng: np.random.Generator, eta: Array, parameters: Values, size: Any) -> Array:
        return rng.binomial(np.asarray(size, dtype=np.int64), self.link.mean(eta)) / size

    def symbolic_draw(self, eta: Any, parameters: Values, size: Any, shape: Any, xp: Any) -> Any:
        return xp.Binomial.dist(size.astype("int64"), xp.sigmoid(eta), size=shape) / size

    def cdf(self, events: Array, eta: Array, parameters: Values, size: Array) -> Array:
        from scipy.special import betainc

        failure = self.link.mean(-eta)
        if (size != 1).any():
            failure = betainc(np.maximum(size - events, 1), np.maximum(events + 1, 1), failure)
        return np.where(events < 0, 0.0, np.where(events < size, failure, 1.0))

    def variance(self, eta: Array, parameters: Values) -> Array:
        return self.link.mean(eta) * self.link.mean(-eta)

    def predictive_quantiles(self, eta: Array, parameters: Array, size: Array, levels: Array) -> Array:
        if (size == 1).all():
            return (1 - self.link.mean(eta).mean(axis=0)[:, None] < levels).astype(float)
        return super().predictive_quantiles(eta, parameters, size, levels)
