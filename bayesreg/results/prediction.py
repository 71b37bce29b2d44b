"""Predictions from posterior draws, a few rows at a time: no array of all rows by all draws is ever made."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.arguments import Array
from bayesreg.data.dataset import Dataset
from bayesreg.data.matrices import Matrix
from bayesreg.families import Family
from bayesreg.results.unseen import UnseenEffects

_CHUNK_NUMBERS = 2**20


class FlatDraws(NamedTuple):
    """All chains end to end."""

    coef: Array  # (draws, p)
    intercept: Array
    sigma: Array


def predictor_chunks(
    draws: FlatDraws, X: Matrix, offset: Array, unseen: UnseenEffects | None = None
) -> Iterator[tuple[slice, Array]]:
    """Some rows, and their linear predictors with shape (draws, rows)."""
    coef = draws.coef.T
    if sparse.issparse(X):  # SciPy would otherwise copy all the draws for every chunk.
        used = np.flatnonzero(np.diff(X.indptr))
        X, coef = X[:, used].tocsr(), np.ascontiguousarray(coef[used])
    step = max(1, _CHUNK_NUMBERS // draws.intercept.size)
    for start in range(0, X.shape[0], step):
        rows = slice(start, start + step)
        eta = X[rows] @ coef + draws.intercept + offset[rows, None]
        yield rows, (eta if unseen is None else eta + unseen.at(rows)).T


def mean_response(
    family: Family, draws: FlatDraws, X: Matrix, offset: Array, unseen: UnseenEffects | None = None
) -> Array:
    if family.row_loss.quadratic:  # The link is the identity, so averaging commutes with it.
        return offset + draws.intercept.mean() + X @ draws.coef.mean(axis=0) + (unseen.means() if unseen else 0)
    result = np.empty(X.shape[0])
    for rows, eta in predictor_chunks(draws, X, offset, unseen):
        result[rows] = family.mean(eta).mean(axis=0)
    return result


def simulate_responses(data: Dataset, draws: FlatDraws, rng: np.random.Generator) -> Array:
    """(draws, rows). A weight counts a row's trials if it is a positive whole number; any other row has one."""
    result = np.empty((draws.intercept.size, data.y.size))
    trials = np.where((data.weights >= 1) & (data.weights % 1 == 0), data.weights, 1)
    for rows, eta in predictor_chunks(draws, data.X, data.offset_or_zeros):
        result[:, rows] = data.family.simulate(rng, eta, draws.sigma[:, None], trials[rows])
    return result


def response_quantiles(
    family: Family,
    draws: FlatDraws,
    X: Matrix,
    offset: Array,
    levels: Array,
    trials: Array | None,
    unseen: UnseenEffects | None = None,
) -> Array:
    """Quantiles (rows, levels) of a new observation with these trials, or of the mean response if they are None."""
    result = np.empty((X.shape[0], levels.size))
    for rows, eta in predictor_chunks(draws, X, offset, unseen):
        if trials is None:
            result[rows] = family.mean(sorted_quantiles(np.sort(eta.T, axis=1), levels))
        else:
            result[rows] = family.predictive_quantiles(eta, draws.sigma, trials[rows], levels)
    return result


def sorted_quantiles(ordered: Array, levels: Array) -> Array:
    """NumPy's default quantiles of rows that are sorted already. Sorting is faster than NumPy's own selection."""
    place = levels * (ordered.shape[1] - 1)
    below, above = ordered[:, np.floor(place).astype(int)], ordered[:, np.ceil(place).astype(int)]
    return below + (above - below) * (place % 1)


def interval_levels(prob: float) -> Array:
    return np.array([(1 - prob) / 2, (1 + prob) / 2])
