"""Which family suits the target, and the reason in words. It depends on the data alone, so all commands agree."""

import argparse
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.analysis.count_scores import CountScores, count_scores
from bayesreg.analysis.held_out import deal, sample_rows
from bayesreg.arguments import Array
from bayesreg.cli.wording import rounded
from bayesreg.compiled.threads import single_threaded_blas
from bayesreg.families import Gaussian, Poisson
from bayesreg.inputs.dataset import Dataset
from bayesreg.model.specification import Specification
from bayesreg.optimize.path import PathDirection, PathSolver
from bayesreg.priors import Laplace

_FOLDS, _STRENGTHS = 5, 9
_FEWEST_ROWS, _MOST_ROWS, _MOST_NUMBERS = 10, 10_000, 500_000
_WIDEST_LOG_EXPOSURE = 30


def evident_family(y: Any, options: argparse.Namespace) -> tuple[str, str] | None:
    """The family and the reason for it, or None for whole numbers, where only a fit can tell."""
    if options.family:
        return options.family, "as asked"
    if options.exposure:
        return "poisson", "because there is an exposure"
    if isinstance(y, pd.Categorical):
        return "binomial", "because the target has two labels"
    values = np.unique(y[~np.isnan(y)])
    if values.size == 2:
        return "binomial", "because the target has two values (--family chooses another)"
    if options.sigma not in (None, 1):
        return "gaussian", "because --sigma is given"
    if values.size < 2 or values[0] < 0 or (values % 1).any():
        return "gaussian", "because the target is a quantity (--family chooses another)"
    return None


def better_fitting(spec: Specification) -> tuple[Specification, str]:
    """This Gaussian model or its Poisson twin, whichever predicts unseen rows better, and the reason."""
    data = spec.data.in_memory("choosing a family").weighted_rows()
    other = "(--family poisson takes it as counts)"
    if data.y.size < _FEWEST_ROWS or np.count_nonzero(data.y) < 2 or np.ptp(data.y) == 0:
        return spec, f"because there are too few rows to tell whether the target is a count {other}"
    if np.ptp(data.offset_or_zeros) > _WIDEST_LOG_EXPOSURE:
        return spec, f"because the offset varies too much to be the logarithm of an exposure {other}"
    scores = _scores(spec, data)
    figures = (
        f"Its variance about the predictions is {rounded(scores.dispersion)} times that of counts, and "
        f"the log score of an unseen row is "
        f"{scores.poisson:,.2f} as a count against {scores.gaussian:,.2f} as a quantity (higher is better)."
    )
    if not scores.favour_counts:
        return spec, f"because the target fits better as a quantity. {figures} --family poisson takes it as counts"
    how = "better" if scores.poisson > scores.gaussian else "about as well"
    reason = f"because the target fits {how} as counts. {figures} --family gaussian takes it as a quantity"
    return _as_poisson(spec), reason


def _as_poisson(spec: Specification) -> Specification:
    return spec.replace(data=spec.data.with_family(Poisson()))


def _scores(spec: Specification, data: Dataset) -> CountScores:
    rng, per_row = np.random.default_rng(0), max(data.X.size / data.y.size, 1)  # A sparse matrix's size is its entries.
    rows, stands_for = sample_rows(data.y, int(np.clip(_MOST_NUMBERS / per_row, 500, _MOST_ROWS)), rng)
    data, fold = data.take(rows), deal(data.y[rows], _FOLDS, rng)
    weights = data.weights * stands_for
    data = replace(data, weights=weights / weights.mean())
    lasso = spec.replace(prior=Laplace(1.0), standardize=True, sigma=None, data=data.with_family(Gaussian()))
    # These fits are to part of the rows, and their warnings would seem to be about the user's.
    with warnings.catch_warnings(action="ignore"), single_threaded_blas():
        means, log_rates = (_held_out_paths(each, fold) for each in (lasso, _as_poisson(lasso)))
    return count_scores(data.y, data.weights, means, log_rates)


def _held_out_paths(lasso: Specification, fold: Array) -> Array:
    """The linear predictor (strengths, rows) of each row, from the lasso path of the other folds."""
    data, eta = lasso.data.in_memory("choosing a family"), np.empty((_STRENGTHS, fold.size))
    for k in range(_FOLDS):
        train, test = data.take(np.flatnonzero(fold != k)), data.take(np.flatnonzero(fold == k))
        problem = lasso.restate(train)
        solver = PathSolver(problem, PathDirection.through(lasso.prior, 1.0, problem.ridge(1.0)))
        try:
            grid = solver.grid(_STRENGTHS, train.y.size)
        except ValueError:  # No column is related to y in these rows, so any strength gives the intercept alone.
            grid = np.ones(_STRENGTHS)
        if 10 * problem.size < train.y.size:  # Huge counts are so precise that the least shrinkage shows as a misfit.
            grid[-1] *= 1e-3
        coef, intercept = problem.coordinates.to_user(np.array([solver.solve(each, 1e-2).u for each in grid]))
        eta[:, fold == k] = (test.X @ coef.T).T + intercept[:, None] + test.offset_or_zeros
    return eta
