"""Which family best predicts held-out rows of a response that is never negative. Each of them estimates its mean."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, log_ndtr

from bayesreg.core import numeric
from bayesreg.families import Gamma, Gaussian, NegativeBinomial
from bayesreg.guards.arguments import Array
from bayesreg.responses import is_whole

_NEGLIGIBLE = 0.01  # In log score per row: what a Poisson loses to a normal at a dispersion of 0.8 or 1.2.
_MOST_DISPERSED = 2


class CountScores(NamedTuple):
    """Each family's mean log probability of a row, the standard error of their difference, and Pearson's dispersion."""

    poisson: float
    gaussian: float
    se: float
    dispersion: float
    negative_binomial: float
    margins: tuple[float, float]  # Its gains over those two, less two standard errors of each.
    gamma: float  # Minus infinity unless every y is positive.
    gamma_margin: float  # Over the Gaussian, likewise.

    def favour_overdispersion(self, known_counts: bool) -> bool:
        """A few wild rows widen a margin as much as they add to it, so a large dispersion is enough beside a gain."""
        needed = self.negative_binomial > self.poisson and (self.margins[0] > 0 or self.dispersion > _MOST_DISPERSED)
        return needed and (known_counts or self.margins[1] > 0)

    @property
    def favour_counts(self) -> bool:
        """Large counts are nearly normal, so a tie goes to the Poisson, which needs no sigma to get the spread right.

        A few wild rows make the standard error as large as the difference, and that is no tie.
        """
        tied = self.gaussian - self.poisson < max(2 * self.se, _NEGLIGIBLE)
        return self.poisson > self.gaussian or (tied and 1 / _MOST_DISPERSED < self.dispersion < _MOST_DISPERSED)


def normal_cell_score(y: Array, mean: Array, sd: Array) -> Array:
    """log P(y - 1/2 < Y < y + 1/2), which unlike a density can be compared with the probability of a count."""
    distance = np.abs(y - mean)
    near, far = log_ndtr((0.5 - distance) / sd), log_ndtr((-0.5 - distance) / sd)
    with np.errstate(divide="ignore"):
        cell = near + np.log(-np.expm1(far - near))
    density = -0.5 * (distance / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))
    return np.where(sd > 1e4, density, cell)  # There the two agree, and the difference of tails loses its digits.


def count_scores(y: Array, weights: Array, means: Array, log_rates: Array) -> CountScores:
    """``means`` and ``log_rates`` are (strengths, rows). Each family is judged at its best strength."""
    shares = weights / weights.sum()
    sd = np.sqrt(np.maximum((y - means) ** 2 @ shares, 1e-6 * min(y.var(), 1)))
    gaussian = normal_cell_score(y, means, sd[:, None])
    if not is_whole(y).all():  # Only densities can then be compared.
        gaussian = Gaussian().log_density(y, means, {"sigma": sd[:, None]}, 1.0, numeric)
    log_rates = np.clip(log_rates, -100, 100)
    poisson = y * log_rates - np.exp(log_rates) - gammaln(y + 1)
    normal, best = gaussian[np.argmax(gaussian @ shares)], np.argmax(poisson @ shares)
    gain, rate = poisson[best] - normal, np.exp(log_rates[best])
    se = _standard_error(gain, shares)
    # As a ratio of sums, since one event at a tiny predicted rate would swamp the mean of (y - rate)^2 / rate.
    dispersion = (shares @ ((y - rate) ** 2 / np.maximum(rate, 1))) / (shares @ np.minimum(rate, 1))
    # A Poisson fit's rates are right on average however dispersed the counts are.
    family, shapes = NegativeBinomial(), {"shape": np.geomspace(0.01, 1e4, 31)[:, None]}
    by_shape = (family.log_density(y, each, shapes, 1.0, numeric) for each in log_rates)
    spread = max((each[np.argmax(each @ shares)] for each in by_shape), key=shares.dot)
    margins = _margin(spread - poisson[best], shares), _margin(spread - normal, shares)
    gamma = _best_gamma(y, shares, log_rates) if y.min() > 0 else None
    by_gamma = (-np.inf, -np.inf) if gamma is None else (shares @ gamma, _margin(gamma - normal, shares))
    scores = shares @ poisson[best], shares @ normal, se, dispersion, shares @ spread
    return CountScores(*scores, margins, *by_gamma)


def _standard_error(gain: Array, shares: Array) -> float:
    return float(np.linalg.norm(shares * (gain - shares @ gain)))


def _margin(gain: Array, shares: Array) -> float:
    return float(shares @ gain) - 2 * _standard_error(gain, shares)


def _best_gamma(y: Array, shares: Array, log_means: Array) -> Array:
    """Each row's log density, at the best strength and shape."""
    by_shape = (
        Gamma().log_density(y, each, {"shape": np.geomspace(0.05, 1e4, 61)[:, None]}, 1.0, numeric)
        for each in log_means
    )
    return max((each[np.argmax(each @ shares)] for each in by_shape), key=shares.dot)
