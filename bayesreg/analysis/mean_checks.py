"""Whether the predictions are right on average: along each column, and from the lowest to the highest.

These are score tests on y less its mean, which randomising would only blur. Each takes the larger of the model's
variance and the observed one, so that noise of the wrong size or shape is not mistaken for a wrong mean.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from bayesreg.analysis.findings import Finding
from bayesreg.analysis.observations import Observations
from bayesreg.analysis.residuals import Residuals, studentise
from bayesreg.arguments import Array
from bayesreg.data.matrices import Matrix, as_dense

_BLOCK_NUMBERS = 2**16
_NOISE_SDS = 0.2  # A typical error in the mean of this many noise sds is about half of one at the ends of the range.
_LINK_UNITS = 0.25  # Odds or rates that are typically 28% off, which for rare events is far below the noise.


def _harm(residuals: Residuals, chi_square: float) -> tuple[float, float]:
    """From a score statistic at the model's variance, per unit of weight: the error in noise sds, and the harm."""
    pearson = float(np.sum(residuals.error**2 / residuals.variance @ residuals.shares)) / len(residuals.z)
    in_sds = math.sqrt(chi_square / max(pearson, 1))
    if residuals.zero is None:
        return in_sds, in_sds
    on_link = math.sqrt(chi_square * len(residuals.z) / float(np.sum(residuals.variance @ residuals.shares)))
    return in_sds, max(in_sds, on_link * _NOISE_SDS / _LINK_UNITS)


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
    in_sds, harm = _harm(residuals, size)
    p_value = min(1.0, tries * math.exp(-statistic / 2))
    return Finding(check, in_sds, 0.0, p_value, harm >= _NOISE_SDS, harm, details)


def curvature(residuals: Residuals) -> Finding:
    """The root mean square of the curve that the residuals make against the linear predictor, in noise sds."""
    statistic, size = _curvature(residuals, residuals.eta, paired=True)
    return _judge(residuals, "curvature", float(statistic[0]), float(size[0]), 1)


def column_curvature(residuals: Residuals, X: Matrix, columns: Array, names: Sequence[str]) -> Finding | None:
    """The same against whichever of these columns shows it most clearly."""
    if not columns.size:
        return None
    step = max(1, _BLOCK_NUMBERS // X.shape[0])
    blocks = (as_dense(X[:, columns[start : start + step]]).T for start in range(0, columns.size, step))
    statistic, size = np.hstack([_curvature(residuals, np.ascontiguousarray(x), paired=False) for x in blocks])
    if not size.any():  # They all have two values.
        return None
    j = int(np.argmax(statistic))
    tries = int(np.count_nonzero(size))
    return _judge(residuals, "curvature by column", statistic[j], size[j], tries, column=names[columns[j]])


def may_bend(X: Matrix, columns: Array) -> Array:
    """Without the columns of a sparse X that have just one value besides 0, which are most of a wide one's."""
    if not sparse.issparse(X):
        return columns
    filled = np.flatnonzero(np.diff(X.indptr))
    starts = X.indptr[filled]
    return np.intersect1d(columns, filled[np.maximum.reduceat(X.data, starts) > np.minimum.reduceat(X.data, starts)])


def means_by_fifth(residuals: Residuals, rows: Observations) -> tuple[Array, Array]:
    """The observed and the predicted mean of y in each fifth of predictions; NaN where one is empty."""
    size, events = (
        residuals.by_fifth(np.broadcast_to(values * residuals.shares, residuals.z.shape)).sum(axis=0)
        for values in (rows.size, rows.events)
    )
    size = np.where(size > 0, size, np.nan)
    return events / size, (events - residuals.by_fifth(residuals.error * residuals.shares).sum(axis=0)) / size


def calibration(residuals: Residuals, rows: Observations) -> Finding:
    """Hosmer and Lemeshow's test, for any family. The figure is the mean of y in the worst fifth of predictions."""
    from scipy.special import chdtrc

    shares, draws = residuals.shares, len(residuals.z)
    score, information = residuals.error * shares, residuals.variance * shares
    gaps, weight = residuals.by_fifth(score), residuals.by_fifth(information).sum(axis=0) / draws
    variance = np.maximum(residuals.by_fifth(information * shares), residuals.by_fifth(score**2))
    statistic = studentise(gaps / np.sqrt(variance * residuals.inflation + 1e-300))
    sizes = np.square(gaps.sum(axis=0) / draws) / (weight + 1e-300)
    harm = _harm(residuals, float(sizes.sum()))[1]
    worst = int(np.argmax(np.where(weight > 0, np.abs(statistic), -1)))
    observed, predicted = means_by_fifth(residuals, rows)
    p_value = float(chdtrc(np.count_nonzero(weight), statistic @ statistic))
    details = {"fifth": worst, "too_flat": bool(statistic[0] < 0 < statistic[-1])}
    return Finding("calibration", observed[worst], predicted[worst], p_value, harm >= _NOISE_SDS, harm, details)
