"""A model over a range of strengths: paths, cross-validation and budgets. All in penalty units."""

import math
import numbers
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from bayesreg.alerts import ConvergenceWarning, ModelWarning, warn
from bayesreg.analysis.counts import as_counts
from bayesreg.analysis.selection.cross_validation import FoldFitter, choose, fold_errors
from bayesreg.analysis.selection.edges import interpolates, still_improves
from bayesreg.analysis.selection.folds import make_splits
from bayesreg.analysis.selection.scoring import read_scoring
from bayesreg.analysis.summaries import statistics_of
from bayesreg.compiled.threads import available_cores, single_threaded_blas
from bayesreg.core.capabilities import Capability
from bayesreg.fitting.adaptive import for_approximation, has_adaptive_block, with_plain_lasso
from bayesreg.fitting.chains import Plan
from bayesreg.fitting.modes import (
    as_mode,
    learns_in_loss,
    mode_at,
    short_run_medians,
    unpenalised_mode,
    warn_if_not_unique,
    warn_if_unconverged,
)
from bayesreg.fitting.posteriors import draw_posterior, warn_if_not_exact
from bayesreg.fitting.sizes import PATH_CHAINS, POINTS, POSTERIOR_POINTS, checked_folds
from bayesreg.fitting.specification import Specification
from bayesreg.fitting.weights import warn_if_not_counts
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.messages.progress import Progress
from bayesreg.optimize.certificate import CONVERGED
from bayesreg.optimize.coding import Coding
from bayesreg.optimize.existence import require_optimum
from bayesreg.optimize.path import PathDirection, PathSolver, held_fixed, meet_budget
from bayesreg.priors import Prior
from bayesreg.priors.units import with_strengths
from bayesreg.problem.problem import Problem
from bayesreg.results.mode import Mode
from bayesreg.results.path import CrossValidation, Path

_UNEVEN = 100  # As a ratio of columns' variances.
_MANY_COLUMNS = 1000  # From here, weak strengths are slow.


def _on_path(spec: Specification, seed: Any, block: Any = None) -> tuple[Specification, PathDirection, float]:
    """The model as its paths hold it, their direction, and the sigma used to restate it (NaN if none was needed)."""
    spec.prior.require_mode()
    spec = with_plain_lasso(spec, [spec.prior.moving(block)[1]])
    spec = for_approximation(spec) if has_adaptive_block(spec) and spec.needs_passes else spec
    (prior, place), family, sigma = spec.prior.moving(block), spec.data.family, spec.data.family.fixed_sigma
    learned = {row.name for row in prior.strengths if row.learned} | ({"sigma"} if math.isnan(sigma) else set())
    needed = learned & (held_fixed(prior) | ({"sigma"} if spec.intercept_prior else set()))
    if needed or has_adaptive_block(spec) or learns_in_loss(family):
        values, held = short_run_medians(spec, seed)
        spec = (spec if held is spec.prior else spec.replace(prior=held)).holding(values)
        prior = held.moving(block)[0]
        prior = with_strengths(
            prior, {row.name: values[row.name] for row in prior.strengths if row.learned and row.name in needed}
        )
        sigma = family.given(values).fixed_sigma if "sigma" in needed else spec.data.family.fixed_sigma
    direction = PathDirection.through(prior, sigma, spec.problem.ridge(sigma), place)
    if spec.blocks[place].prior.is_flat:  # Its problem has no penalised columns.
        spec = spec.replace(prior=direction.prior_at(1.0))
    require_optimum(spec.problem)
    return spec, direction, sigma


def _observations(spec: Specification) -> float:
    """A row is at least one, however small its weight, and just one if its weight is an exposure or a precision."""
    data = spec.data if spec.data.is_partitioned else as_counts(spec.data.sample)
    return max(spec.training.rows, data.observation_count)


def _grid(spec: Specification, solver: PathSolver, strengths: Any, count: int) -> Array:
    if strengths is None or isinstance(strengths, numbers.Integral):
        count = count if strengths is None else arguments.whole_number("strengths", strengths, 2)
        return solver.grid(count, _observations(spec))
    grid = np.atleast_1d(arguments.finite_array("strengths", strengths))
    if grid.ndim != 1 or not grid.size:
        raise ValueError(f"strengths must be a list of one or more numbers, got shape {grid.shape}")
    arguments.require("strengths", grid, grid > 0, "strengths must be positive; for no penalty use map() at strength 0")
    return grid


def _follow(spec: Specification, solver: PathSolver, grid: Array, bands: Iterable[Array] = ()) -> Path:
    with Progress("Following the path", grid.size) as bar:
        follow = partial(solver.follow, grid, Coding(spec.data, spec.problem), bar.advance)
        u, optimality, local = spec.problem.heeding_ctrl_c(follow)
    warn_if_unconverged(optimality.max())
    coef, intercept = spec.problem.coordinates.to_user(u)
    return Path(spec.training, grid, coef, intercept, optimality, optimality <= CONVERGED, local, *bands)


def trace_path(spec: Specification, strengths: Any, draws: int, seed: Any, block: Any = None) -> Path:
    """With posteriors of this many ``draws`` a chain, unless that is 0."""
    held, direction, _ = _on_path(spec, seed, block)
    solver = PathSolver(held.problem, direction)
    grid = _grid(held, solver, strengths, POSTERIOR_POINTS if draws else POINTS)
    return _follow(held, solver, grid, _bands(spec, direction, grid, draws, seed) if draws else ())


def _bands(spec: Specification, direction: PathDirection, grid: Array, draws: int, seed: Any) -> Array:
    """The posterior mean and the ends of its 95% interval, shape (3, strengths, p)."""
    bands, troubled = np.empty((3, grid.size, spec.coefficients)), {}
    for k, strength in enumerate(grid):
        plan = Plan(draws, PATH_CHAINS, None, available_cores(), seed)
        posterior = draw_posterior(spec.replace(prior=direction.prior_at(strength)), plan)
        statistics = statistics_of(posterior, 0.95)
        bands[:, k] = [statistics[name][spec.training.coefficient_rows] for name in ("mean", "lower", "upper")]
        if troubles := posterior.troubles:
            troubled[strength] = " ".join(troubles)
    for strength in list(troubled)[-1:]:
        where = f"The posterior is doubtful at {len(troubled)} of {grid.size} strengths. At {strength:.4g}: "
        warn(where + troubled[strength], ConvergenceWarning)
    warn_if_not_exact(spec)
    warn_if_not_counts(spec)
    return bands.reshape(3, grid.size, *spec.problem.coordinates.shape)


def _mixes(prior: Prior, l1_ratio: Any) -> list[float]:
    if [row.name for row in prior.strengths] != ["l1", "l2"]:
        raise ValueError(f"l1_ratio mixes the two strengths of an ElasticNet, but the prior is {prior!r}")
    ratios = arguments.finite_array("l1_ratio", l1_ratio).ravel()
    arguments.require("l1_ratio", ratios, (ratios >= 0) & (ratios <= 1), "mixes lie between 0 (ridge) and 1 (lasso)")
    if not ratios.size:
        raise ValueError("l1_ratio is empty; give one or more mixes, as in [0.1, 0.5, 1]")
    return ratios.tolist()


def _stretched(solver: PathSolver, grids: Array) -> Array:
    """A ridge's grid suits its column of widest spread. The narrowest is let go only at strengths as much weaker.

    Between the two the error may be level, so the curve would not show that the grid is short.
    """
    problem, block = solver.problem, solver.moving
    if Capability.NORMAL not in block.prior.offers or problem.size >= _MANY_COLUMNS:
        return grids
    spreads = problem.variance[block.span] / block.factor
    ratio = spreads.max() / spreads[spreads > 0].min()
    return np.geomspace(grids[:, 0], grids[:, -1] / ratio, grids.shape[1], axis=1) if ratio > _UNEVEN else grids


def cross_validate(
    spec: Specification, model_with: Callable[[Prior], Any], folds: Any, strengths: Any, l1_ratio: Any, groups: Any,
    scoring: Any, seed: Any, cores: int, block: Any = None,
) -> CrossValidation:  # fmt: skip
    if groups is not None:
        groups = spec.data.in_memory("cv with groups", "leave them out").codes_of("groups", groups)[0]
    folds = checked_folds(spec, folds, strengths, l1_ratio, cores, groups)
    ratios = [] if l1_ratio is None else _mixes(spec.blocks[spec.prior.moving(block)[1]].prior, l1_ratio)
    on_dask, data = spec.data.is_partitioned, spec.data.sample
    if (scoring := read_scoring(scoring, data)).larger_is_better or scoring.is_users:
        spec.data.in_memory(f"cv by {scoring.name}", "score by an average over rows, such as the deviance")
    splits, per_row = [] if on_dask else make_splits(data, folds, seed, groups), scoring.data is not data
    spec, own, _ = _on_path(spec, seed, block)
    data = data.with_family(spec.data.family)  # With the parameters that are now held.
    scoring = scoring._replace(data=scoring.data.with_family(data.family))
    directions = [own.mixed([ratio, 1 - ratio]) for ratio in ratios] or [own]

    def restate(rows: Any) -> Problem:
        require_optimum(problem := spec.restate(rows))
        return problem

    with single_threaded_blas():
        solvers = [PathSolver(spec.problem, direction) for direction in directions]
        grids = np.array([_grid(spec, solver, strengths, POINTS) for solver in solvers])
        grids = grids if np.ndim(strengths) else _stretched(solvers[0], grids)
        with Progress("Cross-validating", grids.size * (len(splits) or folds)) as bar:
            fitter = FoldFitter(restate, directions, grids, bar.advance)
            if not on_dask:
                found = fold_errors(data, splits, fitter, scoring, cores)
            else:
                from bayesreg.partitioned.folds import shared_fold_errors

                entropy = arguments.seed_sequence(seed).generate_state(4).tolist()
                found = shared_fold_errors(spec.data, folds, entropy, fitter, scoring, per_row)
        error, se = found.mean()
        loss = -error if scoring.larger_is_better else error
        mix, best, one_se = choose(loss, se, grids)
        path = _follow(spec, solvers[mix], grids[mix])
    warn_if_unconverged(found.optimality)
    grid, nonzero = grids[mix], int(path.nonzero[best])
    trend = f"{scoring.name} still {'rises' if scoring.larger_is_better else 'falls'}"
    whole = data.repeated_count == spec.training.rows
    edge = interpolates(data, grid, best, path.coef[best], path.level[best], nonzero) if whole else ""
    edge = edge or still_improves(grid, loss[mix], se[mix], best, trend, stronger=False)
    if nonzero and np.ndim(strengths):  # The default grid starts where nothing is left to shrink.
        edge = edge or still_improves(grid, loss[mix], se[mix], best, trend, stronger=True)
    if edge:
        warn(edge, ModelWarning)
    return CrossValidation(
        best=model_with(directions[mix].prior_at(grid[best])),
        one_se=model_with(directions[mix].prior_at(grid[one_se])),
        best_strength=float(grid[best]),
        one_se_strength=float(grid[one_se]),
        l1_ratio=ratios[mix] if ratios else None,
        strengths=grid,
        error=error[mix],
        se=se[mix],
        fold_error=found.errors[mix],
        path=path,
        others={ratio: (grids[k], error[k]) for k, ratio in enumerate(ratios) if k != mix},
        measure=scoring.name,
        larger_is_better=scoring.larger_is_better,
        groups=0 if groups is None else np.unique(groups[data.weights > 0]).size,
        edge=edge,
    )


def mode_within_budget(spec: Specification, budget: float, seed: Any) -> Mode:
    spec, direction, sigma = _on_path(spec, seed)
    path = PathSolver(spec.problem, direction)
    strength, solution, binds = spec.problem.heeding_ctrl_c(partial(meet_budget, path, budget))
    if not binds and unpenalised_mode(spec) is not None:
        known = {"sigma": sigma} if math.isnan(spec.data.family.fixed_sigma) and not math.isnan(sigma) else {}
        return mode_at(spec.replace(prior=direction.prior_at(0.0)), known)
    if not binds:
        warn(
            f"budget={budget:g} does not bind: the loss is already at its least with size {path.size(solution.u):.6g}. "
            "Many coefficients fit as well; these are the smallest of them.",
            ModelWarning,
        )
    mode = as_mode(spec, direction.prior_at(strength), sigma, path.solver, solution)
    warn_if_not_unique(mode)
    return mode
