"""A response that is an extra zero with the probability p, whose log odds are a second linear predictor.

A count may be 0 in either way, which is zero inflation (Lambert 1992), and is not convex. An amount is 0 only in the
first, which is a hurdle (Cragg 1971): the two parts then share no term.
"""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from bayesreg.compiled import Vector
from bayesreg.core.capabilities import Capability
from bayesreg.core.parameters import Parameter
from bayesreg.families.binomial import logistic_terms
from bayesreg.families.declaration import Predictor, Values
from bayesreg.families.distribution import Serving
from bayesreg.families.gamma import Gamma, GammaLoss
from bayesreg.families.links import LOGIT
from bayesreg.families.loss import Loss, RowLoss
from bayesreg.families.modified import TwoPredictors
from bayesreg.families.negative_binomial import NegativeBinomial, NegativeBinomialLoss
from bayesreg.families.pair_loss import PairRows, Terms
from bayesreg.families.poisson import Poisson, PoissonLoss
from bayesreg.guards.arguments import Array
from bayesreg.messages.front_end import option
from bayesreg.responses import AmountOrZero, InflatedCount


class _InflatedLoss(PairRows, RowLoss):
    """It is joined to a count's ``RowLoss``, which at y = 0 is m = -log P(0), with nothing left out."""

    def pair_terms(self, first: float, second: float, row: int) -> Terms:
        """A zero has the loss -log(p + (1 - p) exp(-m)), and is an extra one with the log odds second + m."""
        y = self.y[row]
        loss, residual, curvature = self.terms(min(first, 150.0) if y == 0.0 else first, y)
        not_extra, minus_p, variance = logistic_terms(second, 0.0)
        gain, counted, doubt = logistic_terms(second + loss, 1.0)
        if y != 0.0:
            return not_extra + loss, residual, minus_p, curvature, 0.0, variance
        cross = doubt * residual
        bend = counted * curvature - cross * residual
        return not_extra - second - gain, counted * residual, minus_p + 1.0 - counted, bend, cross, variance - doubt


class InflatedPoissonLoss(_InflatedLoss, PoissonLoss):
    pass


class InflatedNegativeBinomialLoss(_InflatedLoss, NegativeBinomialLoss):
    pass


class HurdleGammaLoss(PairRows, GammaLoss):
    sizes: Vector  # Each row's precision, or 0 if its y is.

    def pair_terms(self, first: float, second: float, row: int) -> Terms:
        size = self.sizes[row] * self.parameters[0]
        loss, residual, curvature = self.terms(first if size else 0.0, self.y[row])
        other, surprise, variance = logistic_terms(second, 0.0 if size else 1.0)
        return size * loss + other, size * residual, surprise, size * curvature, 0.0, variance

    def log_normaliser(self) -> float:
        """Here the shape is no dispersion, so the power of it that sigma would bring is added."""
        return self.remainders() - 0.5 * self.total_weight * math.log(self.parameters[0])


@dataclass(frozen=True, repr=False)
class ExtraZeros(TwoPredictors):
    formula: str

    @property
    def modifiers(self) -> dict[str, Any]:
        return {"zero": self.formula}

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        return Predictor(), Predictor("zero", self.formula, typical_sd=1.5)

    @property
    def serving(self) -> Serving:
        return Serving("extra zeros")

    def check_varies(self, y: Array) -> None:
        if y.all():
            raise ValueError(
                f"no row of positive weight has y = 0, so there is nothing for {option('zero', self.formula)} to "
                "describe; leave it out"
            )
        super().check_varies(y)

    def null_intercept(self, y: Array, shares: Array, offset: Array) -> float:
        kept = y > 0
        return self.base.null_intercept(y[kept], shares[kept] / shares[kept].sum(), offset[kept])

    def mean(self, eta: Array, parameters: Values) -> Array:
        return LOGIT.mean(-eta[..., 1]) * self.base.mean(eta[..., 0], parameters)

    def variance(self, eta: Array, parameters: Values) -> Array:
        mean, kept = np.minimum(self.base.mean(eta[..., 0], parameters), 1e100), LOGIT.mean(-eta[..., 1])
        return kept * (self.base.variance(eta[..., 0], parameters) + (1 - kept) * mean**2)

    def cdf(self, events: Array, eta: Array, parameters: Values, size: Array) -> Array:
        above = LOGIT.mean(-eta[..., 1]) * (1 - self.base.cdf(events, eta[..., 0], parameters, size))
        return np.where(events < 0, 0.0, 1 - above)

    def as_score(self, error: Array, variance: Array, mean: Array, z: Array, sigma: Any) -> tuple[Array, Array]:
        slope = sigma**2 * mean / np.maximum(variance, 1e-300)
        return error * slope, np.maximum(variance * slope**2, 1e-12)

    def simulate(self, rng: np.random.Generator, eta: Array, parameters: Values, size: Any) -> Array:
        return self.base.simulate(rng, eta[..., 0], parameters, size) * (
            rng.logistic(size=eta.shape[:-1]) > eta[..., 1]
        )

    def symbolic_draw(self, eta: Any, parameters: Values, size: Any, shape: Any, xp: Any) -> Any:
        kept = xp.Bernoulli.dist(logit_p=-eta[..., 1], size=shape)
        return self.base.symbolic_draw(eta[..., 0], parameters, size, shape, xp) * kept


class ZeroInflated(ExtraZeros):
    response_type = InflatedCount

    def compiled_loss(
        self, y: Array, weights: Array, parameters: Array, total_weight: float, constant: float, precision: Any = 1.0
    ) -> Loss:
        counts = self.base.compiled_loss(y, weights[: y.size], parameters, total_weight, constant)
        loss: Any = InflatedPoissonLoss if isinstance(self.base, Poisson) else InflatedNegativeBinomialLoss
        return loss(**_fields_of(counts) | {"weights": weights, "coupling": np.empty(weights.size)})

    def log_density(self, y: Any, eta: Any, parameters: Values, size: Any, xp: Any) -> Any:
        """With odds o of an extra zero, P(y) = (base P(y) + o [y = 0]) / (1 + o).

        The base is taken once, at y. At a constant 0, PyTensor 2 would rewrite its gradient without end.
        """
        base, log_odds = self.base.log_density(y, eta[..., 0], parameters, size, xp), eta[..., 1]
        return xp.where(y > 0, base, log_odds + xp.softplus(base - log_odds)) - xp.softplus(log_odds)


class Hurdle(ExtraZeros):
    response_type, loss_has_parameters = AmountOrZero, True
    offers = ExtraZeros.offers | {Capability.CONVEX_LOSS}

    @property
    def atoms(self) -> tuple[float, float]:
        return 0.0, math.inf

    def restated(self, rows: tuple[Parameter, ...]) -> tuple[Parameter, ...]:
        return tuple(row._replace(in_sigma=0.0) for row in rows)

    def compiled_loss(
        self, y: Array, weights: Array, parameters: Array, total_weight: float, constant: float, precision: Any = 1.0
    ) -> Loss:
        kept, sizes = y > 0, np.resize(precision, y.size)
        copies = weights / np.tile(sizes, 2)
        count = float(copies[: y.size] @ kept)
        amounts = self.base.compiled_loss(y[kept], weights[: y.size][kept], parameters, count, constant, sizes[kept])
        own = {"y": np.log(np.where(kept, y, 1.0)), "weights": copies, "coupling": np.empty(weights.size)}
        return HurdleGammaLoss(**_fields_of(amounts) | own, sizes=sizes * kept)

    def log_density(self, y: Any, eta: Any, parameters: Values, size: Any, xp: Any) -> Any:
        positive = self.base.log_density(xp.where(y > 0, y, 1.0), eta[..., 0], parameters, size, xp)
        return xp.where(y > 0, positive, eta[..., 1]) - xp.softplus(eta[..., 1])


def _fields_of(loss: Loss) -> dict[str, Any]:
    return {each.name: getattr(loss, each.name) for each in fields(loss)}  # type: ignore[arg-type]


WITH_ZEROS: dict[type, type[ExtraZeros]] = {Poisson: ZeroInflated, NegativeBinomial: ZeroInflated, Gamma: Hurdle}
