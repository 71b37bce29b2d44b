"""What every likelihood offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import kernel
from bayesreg.front_end import option


class RowLoss(Protocol):
    """The compiled loss of one row at weight 1."""

    @property
    def quadratic(self) -> bool:
        """Whether the second derivative is the same everywhere."""

    def terms(self, eta: float, y: float) -> tuple[float, float, float]:
        """The loss, its negative derivative in eta (the residual) and its second derivative."""


class Tally(NamedTuple):
    """What each row records: ``copies`` observations, each of ``total`` events in ``size`` trials or units of exposure.

    So y = total / size and weight = copies * size. A measurement is its own ``total``, of size 1.
    """

    total: Array
    size: Array
    copies: Array


@kernel
def _evaluate(loss: RowLoss, eta: Array, y: Array, weights: Array, residual: Array, curvature: Array) -> float:
    total = 0.0
    for i in range(eta.size):
        value, first, second = loss.terms(eta[i], y[i])
        total += weights[i] * value
        residual[i], curvature[i] = weights[i] * first, weights[i] * second
    return total


class Family(ABC):
    """A likelihood. ``weights`` and ``trials`` broadcast against eta, whose last axis runs over rows."""

    name: str
    error_name: str
    row_loss: RowLoss
    has_sigma = False
    has_trials = False
    has_exposure = False
    is_discrete = False

    def evaluate(self, eta: Array, y: Array, weights: Array) -> tuple[float, Array, Array]:
        """The summed loss, and each row's weighted residual and curvature."""
        residual, curvature = np.empty(eta.size), np.empty(eta.size)
        return _evaluate(self.row_loss, eta, y, weights, residual, curvature), residual, curvature

    @abstractmethod
    def read_response(self, y: Any, rows: int, event: Any) -> tuple[Array, tuple[Any, Any] | None]:
        """y as checked numbers, and the (other, event) labels if it held classes."""

    @abstractmethod
    def check_varies(self, y: Array) -> None:
        """Raise if the response, over rows of positive weight, leaves a flat intercept without an optimum."""

    @abstractmethod
    def escape_direction(self, y: Array) -> Array:
        """Per row: +1 or -1 if its loss falls for ever as eta runs that way, else 0."""

    @abstractmethod
    def mean(self, eta: Array) -> Array: ...

    @abstractmethod
    def link(self, mean: float) -> float: ...

    @abstractmethod
    def predictor_sd(self, response_sd: float) -> float:
        """How much eta can be expected to vary over rows, before seeing the columns."""

    @abstractmethod
    def log_likelihood(self, eta: Array, y: Array, weights: Array, sigma: Any) -> Array:
        """Each row's log likelihood times its weight. A proportion stands for single trials, in a fixed order."""

    @abstractmethod
    def simulate(self, rng: np.random.Generator, eta: Array, sigma: Any, trials: Any) -> Array:
        """New responses, on the scale of y. ``trials`` is the size in each row's ``tally``."""

    @abstractmethod
    def cdf(self, events: Array, eta: Array, sigma: Any, size: Array) -> Array:
        """The probability of at most so many ``events`` in ``size`` trials or units of exposure, as in ``tally``."""

    @abstractmethod
    def variance(self, mean: Array, sigma: Any) -> Array:
        """Of a response with this mean, in one trial or unit of exposure."""

    def normal_score(self, events: Array, eta: Array, sigma: Any, size: Array) -> Array:
        """The standard normal quantile of ``cdf``."""
        return normal_quantile(self.cdf(events, eta, sigma, size))

    @abstractmethod
    def predictive_quantiles(self, eta: Array, sigma: Array, trials: Array, levels: Array) -> Array:
        """Quantiles (rows, levels) of a new response, from draws of eta (draws, rows) and of sigma (draws,)."""

    @abstractmethod
    def error(self, eta: Array, y: Array) -> Array:
        """Each row's prediction error, as cross-validation reports it."""

    def least_error(self, y: Array) -> Array:
        """Each row's ``error`` under a perfect fit. What is left without it is proportional to the deviance."""
        return np.zeros(y.size)

    @abstractmethod
    def information(self, total_weight: float, mean: float) -> float:
        """The Fisher information about an intercept alone, at sigma = 1, where y has this weighted mean."""

    def tally(self, y: Array, weights: Array) -> Tally:
        """What the weights mean: copies, trials or exposures. Give all the rows, as they decide it together."""
        return Tally(y, np.ones(y.size), weights)

    def null_intercept(self, y: Array, shares: Array, offset: Array) -> float:
        """About the best intercept when no column is used. ``shares`` are the weights, scaled to sum to 1."""
        return self.link(float(shares @ y)) - float(shares @ offset)

    def observations(self, y: Array, weights: Array) -> tuple[Array, Array, Array]:
        """The single observations that the rows stand for, in row order: their row, response and count."""
        rows = np.flatnonzero(weights)
        return rows, y[rows], weights[rows]

    def __repr__(self) -> str:
        return self.name


def is_whole(values: Array) -> Array:
    """To within what single precision loses."""
    return np.abs(values - np.round(values)) <= 3e-7 * np.abs(values)


def normal_quantile(probability: Array) -> Array:
    """Within +-8, as a probability cannot be told from 1 beyond that."""
    from scipy.special import ndtri

    return np.clip(ndtri(np.clip(probability, 0, 1)), -8, 8)


def refuse_event(family: str, event: Any) -> None:
    if event is not None:
        raise ValueError(
            f"{option('event', event)} applies to {option('family', 'binomial')} only, not {family!r}; leave it out"
        )


def count_quantile(cdf: Callable[[Array], Array], mean: Array, variance: Array, level: float) -> Array:
    """The smallest count whose ``cdf`` reaches ``level``, per row, by bisection between Cantelli's bounds."""
    below = np.maximum(np.ceil(mean - np.sqrt(variance * (1 - level) / level)) - 2, -1)
    above = np.minimum(np.ceil(mean + np.sqrt(variance * level / (1 - level))), 2.0**52)
    while (undecided := above - below > 1).any():
        middle = np.where(undecided, np.floor((below + above) / 2), above)
        reached = cdf(middle) >= level
        below, above = np.where(reached | ~undecided, below, middle), np.where(reached, middle, above)
    return above
