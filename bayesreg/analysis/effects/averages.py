"""Mean responses averaged over rows, for every draw. No array of all rows by all draws is ever made."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.polynomial import chebyshev
from scipy import sparse

from bayesreg.analysis.effects.counterfactuals import FeatureValues, Rows
from bayesreg.families import Family
from bayesreg.guards import limits
from bayesreg.guards.arguments import Array
from bayesreg.records.draws import FlatDraws

_BLOCK_NUMBERS = 2**17


class Averager:
    """Averages of the family's mean over rows, with eta = offset + intercept + X coef.

    Here eta has a column for each predictor of each draw, and the means one for each class of each draw.
    """

    def __init__(self, family: Family, draws: FlatDraws, rows: Rows) -> None:
        self.family, self.parameters, self.rows = family, draws.parameters, rows
        self.all_rows = rows.shares.size  # More, if these are one partition of many.
        stacked = draws.stacked()
        self.shape, self.intercept = stacked.intercept.shape, stacked.intercept.ravel()
        self.coef = np.ascontiguousarray(stacked.coef.reshape(self.intercept.size, -1).T)
        self.offset, self.offset_shares = (
            draws.stacked_offset(rows.offset),
            np.resize(draws.offset_shares, self.intercept.size),
        )
        self.matrix = sparse.csr_array(rows.matrix) if sparse.issparse(rows.matrix) else rows.matrix
        self.outputs = draws.draws * math.prod(family.mean_shape)
        self.interpolates = family.mean_follows_link and not family.eta_shape  # A shift is then one number.

    def mean(self, eta: Array) -> Array:
        return self.family.mean(eta.reshape(-1, *self.shape), self.parameters).reshape(len(eta), self.outputs)

    def require_time(self, passes: int) -> None:
        work = passes * self.all_rows * self.intercept.size
        what = f"averaging {work:,} responses (rows times draws times effects)"
        limits.require_at_most(what, work, limits.MOST_RESPONSES, "give fewer columns=, or a sample of the rows as X")

    def _offset(self, rows: slice) -> Array:
        return np.tile(self.offset[rows], self.shape[0]) if self.family.eta_shape else self.offset[rows, None]

    def _blocks(self, without: Array | None = None, thinner: float = 1) -> Iterator[tuple[slice, Array]]:
        """Some rows, and their eta (rows, draws) less the part of the features at ``without``."""
        step = max(1, int(_BLOCK_NUMBERS / thinner) // self.intercept.size)
        keep = np.ones(len(self.coef))
        keep[[] if without is None else without] = 0
        for start in range(0, self.matrix.shape[0], step):
            rows = slice(start, start + step)
            part = self.matrix[rows] if without is None else self.matrix[rows] * keep
            yield rows, part @ self.coef + self.intercept + self._offset(rows)

    def at(self, features: Sequence[FeatureValues], weights: Array) -> Array:
        """(features, draws): the sums of weights * mean, with each of these in place of the rows' own."""
        places, total = features[0].places, np.zeros((len(features), self.outputs))
        coef = self.coef[places]
        for rows, eta in self._blocks(places):
            for k, each in enumerate(features):
                total[k] += weights[rows] @ self.mean(
                    eta + each.values[rows] @ coef + each.offset[rows, None] * self.offset_shares
                )
        return total

    def shifted(self, shifts: Array, without: Array | None = None) -> Array:
        """G(b), the average of mean(eta + b), for each of ``shifts`` (count, draws).

        log G is smooth, so for many shifts it is interpolated from a few, to about 1e-9, at Chebyshev's points. The
        logistic function's poles at +-i pi set how many are needed.
        """
        low, high = shifts.min(axis=0), shifts.max(axis=0)
        middle, half = (low + high) / 2, np.maximum((high - low) / 2, 1e-6)
        count = 2 + math.ceil(21 / math.asinh(2.5 / half.max())) if self.interpolates else len(shifts)
        nodes = chebyshev.chebpts1(min(count, len(shifts)))
        points = shifts if len(shifts) <= count else middle + half * nodes[:, None]
        total = np.zeros((len(points), self.outputs))
        for rows, eta in self._blocks(without):
            for k, point in enumerate(points):
                total[k] += self.rows.shares[rows] @ self.mean(eta + point)
        if points is shifts:
            return total
        series = np.linalg.solve(chebyshev.chebvander(nodes, count - 1), np.log(np.maximum(total, 1e-300)))
        result, step = np.empty(shifts.shape), max(1, _BLOCK_NUMBERS // self.intercept.size)
        for start in range(0, len(shifts), step):
            scaled = (shifts[start : start + step] - middle) / half
            result[start : start + step] = np.exp(chebyshev.chebval(scaled, series, tensor=False))
        return result

    def slopes(self, places: Array) -> Array:
        """Per unit of each of these features: its coefficient times the average of mean'(eta)."""
        parts = (
            self.family.mean_slopes(eta.reshape(-1, *self.shape), self.parameters, self.rows.shares[rows])
            for rows, eta in self._blocks()
        )
        coef = self.coef[places].reshape(places.size, self.shape[0], -1)
        return np.einsum("dmk,jdk->jdm", sum(parts), coef).reshape(places.size, -1)

    def switches(self, places: Array) -> Array:
        """From 0 to 1 in each of these features: G(coef) - G(0), put right in the rows where it is not 0 already."""
        coef, marks = self.coef[places], sparse.csr_array(self.matrix[:, places])
        result = self.shifted(coef) - self.shifted(np.zeros((1, self.intercept.size)))
        for rows, eta in self._blocks(thinner=max(1, marks.nnz / marks.shape[0])):
            entries = marks[rows].tocoo()
            own, b, x = eta[entries.row], coef[entries.col], entries.data[:, None]
            error = self.mean(own + (1 - x) * b) - self.mean(own - x * b) - self.mean(own + b) + self.mean(own)
            used, place = np.unique(entries.col, return_inverse=True)
            shares = self.rows.shares[rows][entries.row]
            result[used] += sparse.csr_array((shares, (place, np.arange(place.size))), (used.size, place.size)) @ error
        return result


def by_class(values: Array, family: Family) -> Array:
    """From an averager's (quantities, draws), to a row for each class and quantity in turn."""
    return np.concatenate(np.moveaxis(values.reshape(len(values), -1, math.prod(family.mean_shape)), 2, 0))
