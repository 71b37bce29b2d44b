"""Whether the predictions are right on average: along each column, and from the lowest to the highest.

These are score tests on y less its mean, which randomising would only blur. Each takes the larger of the model's
variance and the observed one, so that noise of the wrong size or shape is not mistaken for a wrong mean.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from bayesreg.analysis.checks.observations import Observations
from bayesreg.analysis.checks.residuals import Residuals, studentise
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import Matrix, as_dense
from bayesreg.records.findings import Finding

_BLOCK_NUMBERS = 2**15
_MOST_TESTED = 8
_DEGREES, _RIDGE = np.add.outer(range(4), range(4)), 1e-9 * np.eye(4)
_NOISE_SDS = 0.2  # A typical error in the mean of this many noise sds is about half of one at the ends of the range.
_LINK_UNITS = 0.25  # Odds or rates that are typically 28% off, which for rare events is far below the noise.


def _units(residuals: Residuals) -> tuple[float, float]:
    """What turns the root of a score statistic, per unit of weight, into a figure, and into harm.

    The figure is in noise sds for a measurement, and on the link's scale for counts and classes.
    """
    draws = len(residuals.z)
    in_sds = max(float((residuals.pearson @ residuals.shares).sum()) / draws, 1) ** -0.5
    if residuals.zero is None:
        return in_sds, in_sds
    on_link = (float((residuals.variance @ residuals.shares).sum()) / draws) ** -0.5
    return on_link, max(in_sds, on_link * _NOISE_SDS / _LINK_UNITS)


def bend_sizes(residuals: Residuals, x: Array) -> Array:
    """A first look at each row of x: its score statistic for a square and a cube, per unit of weight.

    It needs only sums of powers. It is -1 for a variable with two values, which cannot bend.
    """
    score, weights = (values.sum(axis=0) * residuals.shares for values in (residuals.error, residuals.variance))
    total = float(weights.sum())
    weights /= total
    x = x - (x @ weights)[:, None]
    x /= np.sqrt(np.einsum("ij,ij->i", x, x) / weights.size)[:, None] + 1e-300
    powers = np.ones((7, *x.shape))
    np.minimum(np.maximum(x, -3), 3, out=powers[1])
    for degree in range(2, 7):
        np.multiply(powers[degree - 1], powers[1], out=powers[degree])
    moments, scores = (powers @ weights).T, (powers[:4] @ score).T
    # The Cholesky factor of the moments of 1, x, x^2 and x^3 makes them orthonormal.
    factor = np.linalg.cholesky(moments[:, _DEGREES] + _RIDGE)
    parts = np.linalg.solve(factor, scores[:, :, None])[:, 2:, 0]
    return np.where(factor[:, 2, 2] > 1e-3, np.square(parts).sum(axis=1) / (total * len(residuals.z)), -1)


def column_bend_sizes(residuals: Residuals, X: Matrix, columns: Array) -> Array:
    step = max(1, _BLOCK_NUMBERS // X.shape[0])
    blocks = (as_dense(X[:, columns[start : start + step]]) for start in range(0, columns.size, step))
    return np.concatenate([np.empty(0), *(bend_sizes(residuals, np.ascontiguousarray(block.T)) for block in blocks)])


def may_matter(residuals: Residuals, sizes: Array) -> bool:
    """Whether any of these bends is about large enough, and clear enough, to be worth testing."""
    size = float(sizes.max(initial=0))
    return math.sqrt(size) * _units(residuals)[1] >= 0.9 * _NOISE_SDS and size * residuals.count >= 8


def _bends(x: Array, weights: Array) -> Array:
    """For each row of x, a quadratic and a cubic in it: shape (2, ...), orthonormal and orthogonal to lines.

    x is cut off at 3 sds, so that a few far values do not decide. A bend that too few distinct values allow is 0.
    """

    def unit(values: Array) -> Array:
        size = values**2 @ weights
        return values * np.where(size > 1e-12, np.maximum(size, 1e-12) ** -0.5, 0)[:, None]

    def without(values: Array, *others: Array) -> Array:
        values = values - (values @ weights)[:, None]
        for other in others:
            values -= ((values * other) @ weights)[:, None] * other
        return values

    x = without(x - x[:, :1])
    x /= np.sqrt(np.einsum("ij,ij->i", x, x) / x.shape[1])[:, None] + 1e-300
    line = unit(without(np.minimum(np.maximum(x, -3), 3)))
    quadratic = unit(without(line**2, line))
    return np.array([quadratic, unit(without(quadratic * line, line, quadratic))])


def _curvature(residuals: Residuals, x: Array, paired: bool) -> tuple[Array, Array]:
    """Each row of x's chi-squared on 2 degrees of freedom, and the same per unit of weight at the model's variance.

    If ``paired``, the rows of x are one variable under each draw.
    """
    shares, draws = residuals.shares, len(residuals.z)
    score, information = residuals.error * shares, residuals.variance * shares
    typical = information.sum(axis=0) / draws
    total = float(typical.sum())
    bends = _bends(x, typical / total)
    squares = bends**2
    if paired:
        scores = np.einsum("kdi,di->dk", bends, score)[:, :, None]
        variances = np.einsum("kdi,di->dk", squares, information * shares)[:, :, None]
    else:
        scores = (bends @ score.T).transpose(2, 0, 1)
        variances = (squares @ (information * shares).T).transpose(2, 0, 1)
    mean = scores.sum(axis=0) / draws
    # The observed variance is of what the bends leave, or a strong curve would hide behind its own residuals.
    fitted = np.einsum("kj,kji->ji", np.broadcast_to(mean / total, bends.shape[:2]), bends)
    left = np.square(score.sum(axis=0) / draws - typical * fitted)
    observed = np.einsum("kji,ji->kj", squares, left)
    observed = observed.sum(axis=1, keepdims=True) / draws if paired else observed
    statistic = studentise(scores / np.sqrt(np.maximum(variances, observed) * residuals.inflation + 1e-300))
    return np.square(statistic).sum(axis=0), np.square(mean).sum(axis=0) / total


def _judge(residuals: Residuals, check: str, statistic: float, size: float, tries: int, **details: str) -> Finding:
    figure, harm = (math.sqrt(size) * unit for unit in _units(residuals))
    p_value = min(1.0, tries * math.exp(-statistic / 2))
    return Finding(check, figure, 0.0, p_value, harm >= _NOISE_SDS, harm, details)


def curvature(residuals: Residuals) -> Finding:
    """The root mean square of the curve that the residuals make against the linear predictor."""
    statistic, size = _curvature(residuals, residuals.eta, paired=True)
    return _judge(residuals, "curvature", float(statistic[0]), float(size[0]), 1)


def column_curvature(
    residuals: Residuals, X: Matrix, columns: Array, sizes: Array, names: Sequence[str]
) -> Finding | None:
    """The same against one of these columns: the worst, of the few with the largest ``sizes``."""
    if not (tries := int(np.count_nonzero(sizes >= 0))):
        return None
    findings = []
    for j in columns[np.argsort(-sizes)[: min(tries, _MOST_TESTED)]]:
        statistic, size = _curvature(residuals, as_dense(X[:, [j]]).T, paired=False)
        findings.append(_judge(residuals, "curvature by column", statistic[0], size[0], tries, column=names[j]))
        if findings[-1].problem or not findings[-1].large:
            return findings[-1] if findings[-1].problem else findings[0]
    return findings[0]


def may_bend(X: Matrix, columns: Array) -> Array:
    """Without the columns of a sparse X that have just one value besides 0, which are most of a wide one's."""
    if not sparse.issparse(X):
        return columns
    filled = np.flatnonzero(np.diff(X.indptr))
    starts = X.indptr[filled]
    return np.intersect1d(columns, filled[np.maximum.reduceat(X.data, starts) > np.minimum.reduceat(X.data, starts)])


def means_by_fifth(residuals: Residuals, rows: Observations) -> tuple[Array, Array]:
    """The observed and the predicted mean of y in each fifth of predictions; NaN where one is empty."""
    size, events = (residuals.by_fifth(values * residuals.shares).sum(axis=0) for values in (rows.size, rows.events))
    size = np.where(size > 0, size, np.nan)
    return events / size, residuals.by_fifth(residuals.mean * residuals.shares).sum(axis=0) / size


def calibration(residuals: Residuals, rows: Observations) -> Finding:
    """Hosmer and Lemeshow's test, for any family. The figure is the mean of y in the worst fifth of predictions."""
    shares, draws = residuals.shares, len(residuals.z)
    score, information = residuals.error * shares, residuals.variance * shares
    gaps, weight = residuals.by_fifth(score), residuals.by_fifth(information).sum(axis=0) / draws
    variance = np.maximum(residuals.by_fifth(information * shares), residuals.by_fifth(score**2))
    statistic = studentise(gaps / np.sqrt(variance * residuals.inflation + 1e-300))
    sizes = np.square(gaps.sum(axis=0) / draws) / (weight + 1e-300)
    harm = math.sqrt(sizes.sum()) * _units(residuals)[1]
    worst = int(np.argmax(np.where(weight > 0, np.abs(statistic), -1)))
    observed, predicted = means_by_fifth(residuals, rows)
    p_value = chi_square_tail(float(statistic @ statistic), int(np.count_nonzero(weight)))
    details = {"fifth": worst, "too_flat": bool(statistic[0] < 0 < statistic[-1])}
    return Finding("calibration", observed[worst], predicted[worst], p_value, harm >= _NOISE_SDS, harm, details)


def chi_square_tail(x: float, df: int) -> float:
    """By Q(df + 2) = Q(df) + (x / 2)^(df / 2) exp(-x / 2) / (df / 2)!, which spares a Gaussian fit SciPy's import."""
    terms = ((x / 2) ** (k / 2) * math.exp(-x / 2) / math.gamma(k / 2 + 1) for k in range(df % 2, df, 2))
    return min(1.0, df % 2 * math.erfc(math.sqrt(x / 2)) + sum(terms))
