"""How well whole numbers are predicted, on unseen rows, as a quantity and as counts."""

import warnings
from dataclasses import replace

import numpy as np

from bayesreg.analysis.count_scores import CountScores, count_scores
from bayesreg.analysis.held_out import held_out_folds, sample_rows
from bayesreg.compiled.threads import single_threaded_blas
from bayesreg.families import Gaussian, Poisson
from bayesreg.fitting.specification import Specification
from bayesreg.guards.arguments import Array
from bayesreg.inputs.dataset import Dataset
from bayesreg.optimize.path import PathDirection, PathSolver
from bayesreg.priors import Laplace

_STRENGTHS = 9
_MOST_ROWS, _MOST_NUMBERS = 10_000, 500_000  # Rows that are scored, and their entries of X.


def as_poisson(spec: Specification) -> Specification:
    return spec.replace(data=spec.data.with_family(Poisson()))


def rows_to_score(spec: Specification) -> Dataset:
    """Rows with a frequency are written out, or a sample of their copies is, because unseen rows are copies too."""
    data = spec.data.sample.weighted_rows()
    if data.frequency is None:
        return data
    total, rng = data.repeated_count, np.random.default_rng(0)
    most = max(data.y.size, min(_MOST_ROWS, _MOST_NUMBERS * data.y.size // max(data.X.size, 1)))
    return data.take(data.repeated_rows(np.sort(rng.choice(total, min(total, most), replace=False))))


def score_count_families(spec: Specification, data: Dataset) -> CountScores:
    rng, per_row = np.random.default_rng(0), max(data.X.size / data.y.size, 1)  # A sparse matrix's size is its entries.
    rows, stands_for = sample_rows(data.y, int(np.clip(_MOST_NUMBERS / per_row, 500, _MOST_ROWS)), rng)
    data = data.take(rows)
    folds = held_out_folds(data.with_family(Poisson()), rng)
    weights = data.weights * stands_for
    data = replace(data, weights=weights / weights.mean())
    lasso = spec.replace(prior=Laplace(1.0).with_scaling(True), sigma=None, data=data.with_family(Gaussian()))
    # These fits are to part of the rows, and their warnings would seem to be about the user's.
    with warnings.catch_warnings(action="ignore"), single_threaded_blas():
        means, log_rates = (_held_out_paths(each, folds) for each in (lasso, as_poisson(lasso)))
    return count_scores(data.y, data.weights, means, log_rates)


def _held_out_paths(lasso: Specification, folds: list[tuple[Array, Array]]) -> Array:
    """The linear predictor (strengths, rows) of each row, from the lasso path of the other folds."""
    data = lasso.data.sample
    eta = np.empty((_STRENGTHS, data.y.size))
    for kept, held in folds:
        train, test = data.take(kept), data.take(held)
        problem = lasso.restate(train)
        solver = PathSolver(problem, PathDirection.through(lasso.prior, 1.0, problem.ridge(1.0)))
        try:
            grid = solver.grid(_STRENGTHS, train.y.size)
        except ValueError:  # No column is related to y in these rows, so any strength gives the intercept alone.
            grid = np.ones(_STRENGTHS)
        if 10 * problem.size < train.y.size:  # Huge counts are so precise that the least shrinkage shows as a misfit.
            grid[-1] *= 1e-3
        coef, intercept = problem.coordinates.to_user(np.array([solver.solve(each, 1e-2).u for each in grid]))
        eta[:, held] = (test.X @ coef.T).T + intercept[:, None] + test.offset_or_zeros
    return eta
