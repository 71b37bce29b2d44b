"""A model over a range of strengths: paths, cross-validation and budgets. All in penalty units."""

import math
import numbers
from typing import Any

import numpy as np

from bayesreg import arguments
from bayesreg.alerts import ConvergenceWarning, ModelWarning, warn
from bayesreg.arguments import Array
from bayesreg.compiled.threads import available_cores, single_threaded_blas
from bayesreg.inputs.dataset import Dataset
from bayesreg.model.chains import Plan
from bayesreg.model.modes import (
    as_mode,
    mode_at,
    short_run_medians,
    unpenalised_mode,
    warn_if_not_unique,
    warn_if_unconverged,
)
from bayesreg.model.posteriors import draw_posterior, warn_if_not_exact
from bayesreg.model.sizes import PATH_CHAINS, POINTS, POSTERIOR_POINTS, checked_folds
from bayesreg.model.specification import Specification
from bayesreg.model.weights import warn_if_not_counts
from bayesreg.optimize.certificate import CONVERGED
from bayesreg.optimize.choose import require_mode
from bayesreg.optimize.coding import Coding
from bayesreg.optimize.existence import require_optimum
from bayesreg.optimize.path import PathSolver, Ray, meet_budget
from bayesreg.priors import ElasticNet
from bayesreg.problem.problem import Problem
from bayesreg.results.mode import Mode
from bayesreg.results.path import Bands, CrossValidation, Path
from bayesreg.selection.counts import as_counts
from bayesreg.selection.cross_validation import choose, fold_errors, mean_over_folds
from bayesreg.selection.edges import interpolates, still_improves
from bayesreg.selection.folds import make_splits, read_groups
from bayesreg.selection.scoring import read_scoring

_UNEVEN = 100  # As a ratio of columns' variances.
_MANY_COLUMNS = 1000  # From here, weak strengths are slow.


def _on_ray(model: Specification, seed: Any) -> tuple[Specification, Ray, float]:
    """The model at strength 1, the ray through it, and the sigma used to restate it (NaN if none was needed)."""
    prior, sigma = model.prior, model._fixed_sigma
    require_mode(prior)
    sampled = {s.name for s in prior._strengths() if s.learned} | ({"sigma"} if math.isnan(sigma) else set())
    if needed := sampled & (prior._ray_needs() | ({"sigma"} if model.intercept_prior else set())):
        values = {name: value for name, value in short_run_medians(model, seed).items() if name in needed}
        sigma = values.pop("sigma", sigma)
        prior = prior._replace(**values)
    origin, direction = prior._ray(1.0 if math.isnan(sigma) else sigma)
    if prior._is_flat():  # Its problem has no penalised columns.
        model = model._with(prior=prior._at(origin + direction))
    require_optimum(model._problem)
    return model, Ray(prior, origin, direction, model._problem.ridge(sigma)), sigma


def _observations(model: Specification) -> float:
    """A row is at least one, however small its weight, and just one if its weight is an exposure."""
    data, setting = model._data, model._setting
    return max(
        setting.rows, float(as_counts(data).weights.sum()) if isinstance(data, Dataset) else setting.total_weight
    )


def _grid(model: Specification, solver: PathSolver, strengths: Any, count: int) -> Array:
    if strengths is None or isinstance(strengths, numbers.Integral):
        count = count if strengths is None else arguments.whole_number("strengths", strengths, 2)
        return solver.grid(count, _observations(model))
    grid = np.atleast_1d(arguments.finite_array("strengths", strengths))
    if grid.ndim != 1 or not grid.size:
        raise ValueError(f"strengths must be a list of one or more numbers, got shape {grid.shape}")
    arguments.require("strengths", grid, grid > 0, "strengths must be positive; for no penalty use map() at strength 0")
    return grid


def _follow(model: Specification, solver: PathSolver, grid: Array, bands: Bands | None = None) -> Path:
    u, optimality, local = solver.follow(grid, Coding(model._data, model._problem))
    warn_if_unconverged(optimality.max())
    coef, intercept = model._problem.coordinates.to_user(u)
    return Path(
        model._setting,
        grid,
        coef,
        intercept,
        optimality=optimality,
        converged=optimality <= CONVERGED,
        local=local,
        bands=bands,
    )


def trace_path(model: Specification, strengths: Any, draws: int, seed: Any) -> Path:
    """With posteriors of this many ``draws`` a chain, unless that is 0."""
    model, ray, _ = _on_ray(model, seed)
    solver = PathSolver(model._problem, ray)
    grid = _grid(model, solver, strengths, POSTERIOR_POINTS if draws else POINTS)
    return _follow(model, solver, grid, _bands(model, ray, grid, draws, seed) if draws else None)


def _bands(model: Specification, ray: Ray, grid: Array, draws: int, seed: Any) -> Bands:
    bands, troubled = np.empty((3, grid.size, model._data.encoding.count)), {}
    coefficients = slice(model.intercept, model.intercept + bands.shape[2])
    for k, strength in enumerate(grid):
        plan = Plan(draws, PATH_CHAINS, None, available_cores(), seed)
        posterior = draw_posterior(model._with(prior=ray.prior._at(ray.theta(strength))), plan)
        if posterior._run.interrupted:
            raise KeyboardInterrupt
        statistics = posterior._statistics(0.95)
        bands[:, k] = [statistics[name][coefficients] for name in Bands._fields]
        if troubles := posterior._troubles():
            troubled[strength] = " ".join(troubles)
    for strength in list(troubled)[-1:]:
        where = f"The posterior is doubtful at {len(troubled)} of {grid.size} strengths. At {strength:.4g}: "
        warn(where + troubled[strength], ConvergenceWarning)
    warn_if_not_exact(model)
    warn_if_not_counts(model, posterior._flat.coef.mean(axis=0), float(posterior._flat.intercept.mean()))
    return Bands(*bands)


def _mixes(model: Specification, l1_ratio: Any) -> list[float]:
    if not isinstance(model.prior, ElasticNet):
        raise ValueError(f"l1_ratio mixes the two strengths of an ElasticNet, but the prior is {model.prior!r}")
    ratios = arguments.finite_array("l1_ratio", l1_ratio).ravel()
    arguments.require("l1_ratio", ratios, (ratios >= 0) & (ratios <= 1), "mixes lie between 0 (ridge) and 1 (lasso)")
    if not ratios.size:
        raise ValueError("l1_ratio is empty; give one or more mixes, as in [0.1, 0.5, 1]")
    return ratios.tolist()


def _stretched(model: Specification, grids: Array) -> Array:
    """A ridge's grid suits its column of widest spread. The narrowest is let go only at strengths as much weaker.

    Between the two the error may be level, so the curve would not show that the grid is short.
    """
    problem = model._problem
    if not model.prior._is_normal or problem.size >= _MANY_COLUMNS:
        return grids
    spreads = problem.variance[problem.free :] / problem.factor[problem.free :]
    ratio = spreads.max() / spreads[spreads > 0].min()
    return np.geomspace(grids[:, 0], grids[:, -1] / ratio, grids.shape[1], axis=1) if ratio > _UNEVEN else grids


def cross_validate(
    model: Specification, folds: Any, strengths: Any, l1_ratio: Any, groups: Any, scoring: Any, seed: Any, cores: int
) -> CrossValidation:
    data = model._data.in_memory("cv", "score path() on held-out rows")
    groups = None if groups is None else read_groups(data, groups)
    folds = checked_folds(model, folds, strengths, l1_ratio, cores, groups)
    ratios = [] if l1_ratio is None else _mixes(model, l1_ratio)
    scoring, splits = read_scoring(scoring, data), make_splits(data, folds, seed, groups)
    model, own, _ = _on_ray(model, seed)
    rays = [own._replace(direction=np.array([ratio, 1 - ratio])) for ratio in ratios] or [own]

    def restate(rows: Dataset) -> Problem:
        require_optimum(problem := model._restate(rows))
        return problem

    with single_threaded_blas():
        solvers = [PathSolver(model._problem, ray) for ray in rays]
        grids = np.array([_grid(model, solver, strengths, POINTS) for solver in solvers])
        grids = grids if np.ndim(strengths) else _stretched(model, grids)
        by_fold, optimality = fold_errors(data, splits, restate, rays, grids, scoring, cores)
        error, se = mean_over_folds(scoring, splits, by_fold)
        loss = -error if scoring.larger_is_better else error
        mix, best, one_se = choose(loss, se, grids)
        path = _follow(model, solvers[mix], grids[mix])
    warn_if_unconverged(optimality)
    grid, nonzero = grids[mix], int(path._nonzero()[best])
    trend = f"{scoring.name} still {'rises' if scoring.larger_is_better else 'falls'}"
    edge = interpolates(data, grid, best, path.coef[best], path.intercept[best], nonzero)
    edge = edge or still_improves(grid, loss[mix], se[mix], best, trend, stronger=False)
    if nonzero and np.ndim(strengths):  # The default grid starts where nothing is left to shrink.
        edge = edge or still_improves(grid, loss[mix], se[mix], best, trend, stronger=True)
    if edge:
        warn(edge, ModelWarning)
    return CrossValidation(
        best=model._with(prior=own.prior._at(rays[mix].theta(grid[best]))),
        one_se=model._with(prior=own.prior._at(rays[mix].theta(grid[one_se]))),
        best_strength=float(grid[best]),
        one_se_strength=float(grid[one_se]),
        l1_ratio=ratios[mix] if ratios else None,
        strengths=grid,
        error=error[mix],
        se=se[mix],
        fold_error=by_fold[mix],
        path=path,
        _others={ratio: (grids[k], error[k]) for k, ratio in enumerate(ratios) if k != mix},
        _measure=scoring.name,
        _larger_is_better=scoring.larger_is_better,
        _groups=0 if groups is None else np.unique(groups[data.weights > 0]).size,
        _edge=edge,
    )


def mode_within_budget(model: Specification, budget: float, seed: Any) -> Mode:
    model, ray, sigma = _on_ray(model, seed)
    problem = model._problem

    def size(u: Array) -> float:
        return ray.prior._size(u[problem.free :], problem.factor[problem.free :], ray.theta(1.0))

    path = PathSolver(problem, ray)
    strength, solution, binds = meet_budget(path, size, budget)
    if not binds and unpenalised_mode(model) is not None:
        known = {"sigma": sigma} if math.isnan(model._fixed_sigma) and not math.isnan(sigma) else {}
        return mode_at(model._with(prior=ray.prior._at(ray.theta(0.0))), known)
    if not binds:
        warn(
            f"budget={budget:g} does not bind: the loss is already at its least with size {size(solution.u):.6g}. "
            "Many coefficients fit as well; these are the smallest of them.",
            ModelWarning,
        )
    mode = as_mode(model, ray.prior._at(ray.theta(strength)), sigma, path.solver, solution)
    warn_if_not_unique(mode)
    return mode
