"""Robust errors from a posterior's draws, by the infinitesimal jackknife (Giordano and Broderick 2024).

Row i's influence on a quantity q is how far q's posterior mean moves per unit of that row's weight. It is the posterior
covariance of q with the row's log likelihood. To first order that is the slope of the log likelihood along
c = cov(all the parameters, q), so one finite difference gives it, for any family, prior and quantity.

The squared influences add up to the sandwich variance J. Were the model right, that would be about D, the curvature of
the log likelihood along c. The rest of the posterior variance V is the prior's, and no row can make it any smaller or
larger. So the robust variance is V - D + J. Here every quantity is scaled to V = 1.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.core import numeric
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.inputs.dataset import Dataset
from bayesreg.messages.front_end import option
from bayesreg.records.draws import FlatDraws
from bayesreg.responses import is_whole

if TYPE_CHECKING:
    from bayesreg.results.posterior import Posterior

_STEP = 0.01  # In posterior sds.
_BLOCK_NUMBERS, _MOST_HELD = 2**16, 2**22
_FEW_COEFFICIENTS = (
    30  # The Monte Carlo error in c adds about coefficients / draws to J and D, so it matters from here.
)
_DRAWS_FOR_SIZE = 16  # They give the effective number of parameters k to within sqrt(k / 8).
_MOST_LEVERAGES = 50
_DATA_DECIDE = 0.8  # From this D, the prior's part cannot be told from Monte Carlo error.


class Dependence(NamedTuple):
    """Which rows may be correlated: those of one of the ``clusters``, or those up to ``lags`` apart, or else none."""

    clusters: Array | None = None  # Each row's, numbered from 0.
    lags: int = 0

    @classmethod
    def read(cls, data: Dataset, cluster: Any, lags: Any) -> Dependence:
        """From the arguments of ``effects``. The rows must all have positive weight."""
        if (lags := arguments.whole_number("lags", lags, 0)) >= data.y.size:
            raise ValueError(f"{option('lags', lags)} must be fewer than the {data.y.size:,} rows")
        if cluster is None:
            return cls(None, lags)
        if lags:
            raise ValueError("cluster= allows for any correlation within a cluster, so leave lags= out")
        if (codes := data.codes_of("cluster", cluster)[0]).max() < 1:
            raise ValueError("cluster has the same value in every row; it needs at least 2 clusters, and better 20")
        return cls(codes)

    def degrees_of_freedom(self, rows: int) -> float:
        """Of the variance. With lags it is that of Bartlett's weights, 1.5 rows / (lags + 1)."""
        return self.clusters.max() if self.clusters is not None else 1.5 * rows / (self.lags + 1)


class Influences(NamedTuple):
    """On some quantities. If there is a second half of the columns, it holds the Monte Carlo error of the first."""

    by_row: Array  # (rows, columns), in posterior sds.
    curvature: Array  # D, for each column.
    quantities: int

    def net(self, by_column: Array) -> Array:
        """A sum of squares for each quantity, less what the Monte Carlo error adds to it."""
        noise = by_column[self.quantities :] if by_column.size > self.quantities else 0
        return np.maximum(by_column[: self.quantities] - noise, 0)


class Jackknife:
    """For a posterior and its training rows of positive weight."""

    def __init__(self, posterior: Posterior, data: Dataset) -> None:
        self.data, self.family, self.draws = data, data.family, posterior.flat
        self.center = self.draws.mean()
        for name in self.center.parameters.dtype.names or ():  # The mean of a shape may lie far out in its tail.
            self.center.parameters[name] = np.median(self.draws.parameters[name], axis=0)
        self.eta = self.center.predictors(data.X, data.offset_or_zeros)
        copies = data.weights if self.family.response.is_binary(data.y) else data.tally().copies
        if self.family.has_baseline:
            copies = data.counts
        # The independent observations in each row. Weights that are not whole make a row count for more, but once.
        each = copies / data.repeats
        self.units = data.repeats * np.where(is_whole(each) & (each > 1), each, 1.0)

    def influences(self, quantities: Array) -> Iterator[Influences]:
        """For draws (quantities, draws), a few quantities at a time."""
        step = max(1, _MOST_HELD // (2 * self.data.y.size))
        for start in range(0, len(quantities), step):
            some = quantities[start : start + step]
            slopes, curvature = self._slopes(self.direction(some))
            # Together the rows pull against the prior. Only how they differ would change in another sample.
            slopes -= np.outer(self.units / self.units.sum(), slopes.sum(axis=0))
            yield Influences(slopes, curvature, len(some))

    def direction(self, quantities: Array) -> FlatDraws:
        """c for each quantity. A positive parameter's part is that of its logarithm."""
        draws, sd = self.draws, quantities.std(axis=1, keepdims=True)
        weights = (quantities - quantities.mean(axis=1, keepdims=True)) / np.where(sd > 0, sd, np.inf) / draws.draws
        if draws.coef[0].size > _FEW_COEFFICIENTS:
            # Half the difference between the estimates from two independent halves is like the error of their mean.
            weights = np.vstack([weights, weights * (-1) ** (4 * np.arange(draws.draws) // draws.draws)])

        def covariance(values: Array) -> Array:
            return np.tensordot(weights, values, 1) - np.multiply.outer(weights.sum(axis=1), values.mean(axis=0))

        parameters = np.zeros(len(weights), draws.parameters.dtype)
        for row in (row for row in self.family.parameters if row.learned):
            values = draws.parameters[row.name]
            parameters[row.name] = covariance(values if row.signed else np.log(values))
        return FlatDraws(covariance(draws.coef), covariance(draws.intercept), parameters, draws.owners)

    def _slopes(self, direction: FlatDraws) -> tuple[Array, Array]:
        """Of each row's log likelihood along each direction, and the total curvature there."""
        data, y, family, zeros = self.data, self.data.y, self.family, np.zeros(self.data.offset_or_zeros.shape)
        if family.has_baseline:
            changes = direction.predictors(data.X, zeros).T
            return family.risk_sets(y, data.weights, data.counts).score_residuals(self.eta[0], data.weights, changes)  # type: ignore[attr-defined]
        slopes, curvature = np.empty((y.size, direction.draws)), np.zeros(direction.draws)
        X, step = data.X.tocsr() if sparse.issparse(data.X) else data.X, max(_BLOCK_NUMBERS // direction.draws, 256)
        for rows in (slice(start, start + step) for start in range(0, y.size, step)):
            eta, change = self.eta[:, rows], direction.predictors(X[rows], zeros[rows])
            above, below = (self._log_likelihood(*end, y, rows) for end in self._ends(direction, eta, change))
            middle = self._log_likelihood(eta, self.center.parameters, y, rows)
            slopes[rows] = ((above - below) / (2 * _STEP)).T
            curvature += (2 * middle - above - below).sum(axis=1) / _STEP**2
        return slopes, curvature

    def _ends(self, direction: FlatDraws, eta: Array, change: Array) -> list[tuple[Array, Array]]:
        """The predictors and the parameters a small step to either side."""
        return [(eta + step * change, self._parameters_at(direction, step)) for step in (_STEP, -_STEP)]

    def _log_likelihood(self, eta: Array, parameters: Array, y: Array, rows: slice = slice(None)) -> Array:
        counts, precision = self.data.counts[rows], self.data.precision[rows]
        return self.family.log_likelihood(eta, y[rows], counts, parameters[:, None], precision)

    def _parameters_at(self, direction: FlatDraws, distance: float) -> Array:
        moved = self.center.parameters.repeat(direction.draws)
        for row in self.family.parameters:
            change = distance * direction.parameters[row.name]
            moved[row.name] = moved[row.name] + change if row.signed else moved[row.name] * np.exp(change)
        return moved

    def sandwich(self, influences: Influences, dependence: Dependence) -> Array:
        """J for each quantity, without a correction for the parameters that were fitted."""
        by_row = influences.by_row
        if dependence.clusters is not None:
            return influences.net(np.square(cluster_sums(by_row, dependence.clusters)).sum(axis=0))
        total = (1 / self.units) @ np.square(by_row)
        for lag in range(1, dependence.lags + 1):  # Newey and West (1987).
            total += 2 * (1 - lag / (dependence.lags + 1)) * np.einsum("ij,ij->j", by_row[lag:], by_row[:-lag])
        return influences.net(total)

    def ratios(self, influences: Influences, dependence: Dependence) -> Array:
        """Each quantity's robust sd over its posterior sd."""
        if dependence.clusters is None:
            count = self.units.sum()
            correction = count / max(count - self.effective_parameters, count / 4)
        else:
            correction = 1 + 1 / dependence.clusters.max()
        expected = influences.net(influences.curvature)
        variance = np.maximum(1 - expected, 0) + correction * self.sandwich(influences, dependence) / np.maximum(
            expected, 1
        )
        # Beside a prior that matters, small influences show only that the prior's terms have absorbed the residuals.
        return np.sqrt(np.where(expected < _DATA_DECIDE, np.maximum(variance, 1), variance))

    @cached_property
    def effective_parameters(self) -> float:
        """Twice what the log likelihood loses from the mean to a typical draw (Spiegelhalter and others 2002)."""
        data, count = self.data, self.draws.coef[0].size + 1
        if count < self.units.sum() / 20:  # The most that it can be then moves an error by under 3%.
            return count

        def log_likelihood(eta: Array) -> float:
            parameters = self.center.parameters[0]
            return self.family.total_log_likelihood(eta, data.y, data.weights, parameters, numeric, data.precision)

        some = (self.draws.take([k]) for k in np.arange(_DRAWS_FOR_SIZE) * self.draws.draws // _DRAWS_FOR_SIZE)
        typical = np.mean([log_likelihood(each.predictors(data.X, data.offset_or_zeros)[0]) for each in some])
        return float(np.clip(2 * (log_likelihood(self.eta[0]) - typical), 1, count))

    def simulated_sandwiches(self, quantity: Array, count: int) -> Array:
        """One quantity's J by row, for so many new sets of responses from the model at its centre."""
        data, rng, direction = self.data, np.random.default_rng(0), self.direction(quantity[None]).take([0])
        sizes = np.ones(data.y.size) if self.family.response.is_binary(data.y) else data.tally().size
        change = direction.predictors(data.X, np.zeros(data.offset_or_zeros.shape))
        squares, ends = np.empty((count, data.y.size)), self._ends(direction, self.eta, change)
        for k in range(count):
            y = data.y.copy()
            self.family.response.numbers(y)[:] = self.family.simulate(
                rng, self.eta, self.center.parameters[:, None], sizes
            )[0]
            above, below = (self._log_likelihood(*end, y)[0] for end in ends)
            squares[k] = np.square((above - below) / (2 * _STEP))
        if not self.family.eta_shape:
            # A fit would absorb the share h of a row's square. That is its leverage, curvature in eta * var(eta).
            rows = np.argsort(-squares.mean(axis=0))[:_MOST_LEVERAGES]
            X, zeros = data.X[rows], np.zeros(rows.size)
            curvature = squares[:, rows].mean(axis=0) / (change[0, rows] ** 2 + 1e-300)
            squares[:, rows] *= np.clip(
                1 - curvature * self.draws.take(slice(None, None, 4)).predictors(X, zeros).var(axis=0), 0.1, 1
            )
        # One response was drawn for all of a row's copies, whose own would have averaged out some of its noise.
        typical = squares.mean(axis=0)
        return (typical + (squares - typical) / np.sqrt(self.units)) @ (1 / self.units)


class RobustIntervals:
    """Stretches draws about their means, so that their central ``prob`` is the sandwich's interval."""

    def __init__(self, jackknife: Jackknife, dependence: Dependence, prob: float = 0.95) -> None:
        from scipy.special import ndtri, stdtrit

        self.jackknife, self.dependence, level = jackknife, dependence, (1 + prob) / 2
        # Few clusters leave the error itself uncertain, which Student's t allows for.
        self.student = float(stdtrit(dependence.degrees_of_freedom(jackknife.data.y.size), level) / ndtri(level))

    def factors(self, quantities: Array) -> Array:
        """For draws (quantities, draws): each one's robust interval over its posterior interval."""
        ratios = [self.jackknife.ratios(each, self.dependence) for each in self.jackknife.influences(quantities)]
        return np.concatenate(ratios) * self.student

    def widened(self, quantities: Array) -> Array:
        return stretched(quantities, self.factors(quantities))


def stretched(quantities: Array, factors: Array) -> Array:
    """Each row of draws, about its mean."""
    mean = quantities.mean(axis=1, keepdims=True)
    return mean + (quantities - mean) * factors[:, None]


def cluster_sums(by_row: Array, clusters: Array) -> Array:
    rows = clusters.size
    return sparse.csc_array((np.ones(rows), clusters, np.arange(rows + 1))) @ by_row
