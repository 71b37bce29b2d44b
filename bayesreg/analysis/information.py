"""What a posterior knows, as a normal: the curvature of its rows' loss, plus a normal in the place of its prior.

A covariance of draws has Monte Carlo error in every direction, which would pile up from step to step. The loss's slope
and curvature, averaged over the draws, have almost none, and those of a Gaussian family have none at all.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.approximate.choose import choose_normal
from bayesreg.core.blocks import Block
from bayesreg.core.capabilities import Capability
from bayesreg.guards import limits
from bayesreg.guards.arguments import Array
from bayesreg.inputs.rows import TrainingRows
from bayesreg.matrices.dense import DenseDesign
from bayesreg.matrices.sparse import SparseDesign
from bayesreg.priors.carried import CarriedNormal, JointNormal, QuadraticTerm, by_sigma_power, suits_dense, summed
from bayesreg.problem.coordinates import Coordinates
from bayesreg.problem.likelihood import Likelihood, gram_root
from bayesreg.problem.prior_rows import observed_count
from bayesreg.problem.problem import Problem

if TYPE_CHECKING:
    from bayesreg.results.posterior import Posterior

_FEWEST_DRAWS, _MOST_DRAWS = 64, 1000  # That rows are averaged over, as far as the next two allow.
_WORK, _BLOCK_NUMBERS = 2e8, 2**22
_ROWS_PER_PARAMETER = 400  # Sampling so many changes a precision by about 1 / sqrt(400), and so an sd by 2.5%.
_FEWEST_ROUNDS, _MOST_ROUNDS, _MATCHING_WORK = 4, 30, 3e9
_WIDEST_SITE = 10  # A variance, over the typical square of the variable under its prior and posterior.
_PINNED = 1e-3  # The sd left to a sum that the model holds at 0, over that of its terms.
_DRAWS_PER_COLUMN = 10  # For a covariance of draws to be worth inverting.


class _Rows(NamedTuple):
    """The rows' loss, to second order in u about the posterior mean. Its Hessian is ``gram``, or else R' W R."""

    loss: float
    score: Array
    gram: Any
    rows: list[Any]
    weights: list[Array]


def carried_normal(
    posterior: Posterior, problem: Problem, blocks: Sequence[Block], data: TrainingRows
) -> CarriedNormal:
    flat, coordinates = posterior.flat, problem.coordinates
    sigma = math.sqrt(np.mean(posterior.sigma**2))
    level = flat.intercept.mean() if coordinates.has_intercept else 0.0
    mean, to_internal = np.append(level, flat.coef.mean(axis=0)), _to_internal(coordinates)
    center = coordinates.to_internal(mean[1:], level)
    earlier = _earlier_normal(problem, blocks, sigma)
    rows = _summarise_rows(posterior, problem, data.entries, center, sigma, earlier)
    seen = rows._replace(diagonal=0 * mean, rows=sparse.csr_array(rows.rows @ to_internal))
    seen = seen._replace(slope=rows.slope @ to_internal)
    if earlier is None:
        normal = CarriedNormal(mean, stand_in(posterior, problem, center, rows), seen, sigma)
    else:
        normal = earlier.about(mean)
        normal = replace(normal, data=summed([seen, normal.data]), log_sigma=(), new_level_sds=())
    if suits_dense(len(normal), normal.entries) or 2 * normal.data.rows.nnz > math.prod(normal.data.rows.shape):
        normal = replace(normal, data=normal.data.compressed())
    # The step to the peak takes the Monte Carlo error out of the mean, where the parts' slopes are known apart from it.
    if earlier is not None or (problem.offers(Capability.NORMAL) and _is_normal(problem)):
        normal = normal.at_peak()
    return replace(normal, determined=_determined(posterior, normal)) if problem.family.has_dispersion else normal


def _is_normal(problem: Problem) -> bool:
    return problem.likelihood.quadratic and not problem.parameters.sampled


def _earlier_normal(problem: Problem, blocks: Sequence[Block], sigma: float) -> CarriedNormal | None:
    """The model's own prior, if that is a carried normal and nothing else. Its old rows then follow the new sigma."""
    prior = blocks[0].prior
    normal = prior.provenance.carried
    if len(blocks) > 1 or normal is None or prior.is_learned or prior.is_flat:
        return None
    if problem.free_precision.any() and not normal.has_intercept:
        return None
    return normal.at_sigma(sigma, prior.factor * prior.absolute_strengths(sigma)["l2"])


def _spread_evenly(draws: int, count: int) -> Array:
    return np.linspace(0, draws - 1, min(count, draws)).round().astype(int)


def _to_internal(coordinates: Coordinates) -> Any:
    """The sparse A for which a change d of (intercept, coef) changes u by A d."""
    scaling = sparse.diags_array(coordinates.sd, format="csr")
    for columns, change in coordinates.changes:
        selection = sparse.eye_array(coordinates.sd.size, format="csr")[columns]
        own = sparse.csr_array(change.backward(np.eye(columns.size)).T)
        scaling = scaling - selection.T @ (selection @ scaling) + selection.T @ own @ (selection @ scaling)
    first = [sparse.csr_array(np.append(1.0, coordinates.shift)[None])] * coordinates.has_intercept
    rest = sparse.hstack([sparse.csr_array((coordinates.sd.size, 1)), scaling], format="csr")[coordinates.order]
    return sparse.vstack([*first, rest], format="csr")


def _summarise_rows(
    posterior: Posterior,
    problem: Problem,
    entries: int,
    center: Array,
    sigma: float,
    earlier: CarriedNormal | None,
) -> QuadraticTerm:
    """The negative log likelihood in u. It includes any pseudo-observations, unless the ``earlier`` normal has them."""
    likelihood, flat = problem.likelihood, posterior.flat
    dense = suits_dense(problem.encoding.count, entries + (0 if earlier is None else earlier.entries))
    count = min(_WORK / likelihood.shape[0] / 20, _WORK / max(entries, 1), _BLOCK_NUMBERS / problem.size, _MOST_DRAWS)
    count = 1 if dense and likelihood.quadratic else max(int(count), _FEWEST_DRAWS)
    chosen = _spread_evenly(flat.draws, count)
    draws = problem.coordinates.to_internal(flat.coef[chosen], flat.intercept[chosen])
    typical = problem.family.values({name: np.median(values) for name, values in posterior.scales.items()})
    function = partial(
        _averaged, draws=draws, center=center, parameters=typical, sigma=sigma, dense=dense,
        observed_only=earlier is not None,
    )  # fmt: skip
    found = likelihood.total_by_place(function)
    if dense:
        root = gram_root(found.gram)[0].T
        matrix, weights = sparse.csr_array(root), np.ones(len(root))
    else:
        matrix, weights = sparse.vstack(found.rows, format="csr"), np.concatenate(found.weights)
    return QuadraticTerm(0 * center, matrix, weights / sigma**2, -found.score / sigma**2, 2.0, found.loss / sigma**2)


def _averaged(
    likelihood: Likelihood, first_row: int, *, draws: Array, center: Array, parameters: Array, sigma: float,
    dense: bool, observed_only: bool,
) -> _Rows:  # fmt: skip
    likelihood = replace(likelihood, parameters=parameters)
    design, family, (loss, *_, eta) = likelihood.design, likelihood.family, likelihood.at(center)
    residual, curvature, excess, squares = np.zeros((4, eta.size))
    for point in map(likelihood.at, draws):
        residual += point.residual / len(draws)
        curvature += point.curvature / len(draws)
        squares += (point.eta - eta) ** 2 / len(draws)
        if Capability.CONVEX_LOSS not in family.offers:
            by_row = family.excess_curvature(point.eta, likelihood.y, parameters, likelihood.precision)
            excess += likelihood.weights * by_row / len(draws)
    if excess.any():  # An outlier's curvature is negative, which no row can stand for, so the others share its part.
        own = slice(observed_count(likelihood))
        positive = np.maximum(curvature - excess, 0)[own]
        curvature[own] = positive * max(np.sum((curvature - excess)[own]) / (positive.sum() or 1), 0.5)
    # These draws' mean is not quite that of them all, and the curvature says what difference that makes.
    change, coupling = design.product(center - draws.mean(axis=0)), likelihood.coupling(eta)
    if coupling is not None:
        residual, curvature = residual + coupling.product(change), coupling.uncoupled
    residual -= curvature * change
    if observed_only:
        others = slice(observed_count(likelihood), None)
        loss -= 0.5 * likelihood.weights[others] @ eta[others] ** 2
        residual[others] = curvature[others] = 0
    if dense:
        gram = design.gram(curvature) if coupling is None else coupling.hessian(design)
        return _Rows(loss, design.scores(residual), gram, [], [])
    matrix = design.to_scipy().tocsr() if isinstance(design, SparseDesign) else sparse.csr_array(design.transposed().T)
    # Each row is kept with a chance in proportion to its leverage, and weighted by the inverse (Drineas, Mahoney and
    # Muthukrishnan 2006). Leverages add up to the effective number of parameters, which bounds the rows that are kept.
    chance = np.minimum(_ROWS_PER_PARAMETER * curvature * squares / sigma**2, 1)
    kept = np.flatnonzero(np.random.default_rng(int(first_row)).random(chance.size) < chance)
    matrix, weights = matrix[kept], curvature[kept] / chance[kept]
    if coupling is not None:
        matrix = _centred(matrix, weights, int(np.sum(kept < observed_count(likelihood))))
    return _Rows(loss, design.scores(residual), 0.0, [matrix], [weights])


def _centred(matrix: Any, weights: Array, count: int) -> Any:
    """For a loss that ignores the level of eta, whose curvature is about that of centred columns.

    Only the first ``count`` rows are centred, and only in columns that a tenth of them fill, to keep them sparse.
    """
    observed = np.arange(weights.size) < count
    full = np.bincount(matrix[:count].indices, minlength=matrix.shape[1]) > count / 10
    means = full * ((weights * observed) @ matrix) / (weights[:count].sum() or 1)
    return matrix - sparse.csr_array(observed[:, None] * 1.0) @ sparse.csr_array(means[None])


def _internal_draws(posterior: Posterior, coordinates: Coordinates) -> Iterator[Array]:
    flat, step = posterior.flat, max(_BLOCK_NUMBERS // max(coordinates.sd.size, 1), 1)
    for start in range(0, flat.draws, step):
        yield coordinates.to_internal(flat.coef[start : start + step], flat.intercept[start : start + step])


def stand_in(posterior: Posterior, problem: Problem, center: Array, rows: QuadraticTerm) -> tuple[QuadraticTerm, ...]:
    """The normal in the place of the problem's prior. ``center`` is the posterior mean of u, and ``rows`` are in u."""
    coordinates, to_internal = problem.coordinates, _to_internal(problem.coordinates)
    sites = (_in_user_units(site, to_internal, coordinates) for site in _prior_sites(posterior, problem, center, rows))
    return tuple(by_sigma_power([*sites, *_pins(posterior, coordinates)]))


def _prior_sites(posterior: Posterior, problem: Problem, center: Array, rows: QuadraticTerm) -> list[QuadraticTerm]:
    """Independent normals for u, as in expectation propagation, with which the ``rows`` give the posterior's moments.

    A normal prior is its own site, with its variance averaged over what was learned.
    """
    scales = {name: values.ravel() for name, values in posterior.scales.items()}
    z = problem.parameters.from_user(scales).reshape(posterior.flat.draws if scales else 1, -1)
    some = z[_spread_evenly(len(z), max(_BLOCK_NUMBERS // (10 * problem.size + 4000), _FEWEST_DRAWS))]
    average = np.mean([problem.prior_variances(each) for each in some], axis=0)
    normal, known, power = np.zeros(problem.size, dtype=bool), np.zeros(problem.size, dtype=bool), 0 * center
    for block in problem.blocks:
        normal[block.span] = Capability.NORMAL in block.prior.offers
        if Capability.NORMAL in block.prior.offers and not block.prior.is_learned:
            known[block.span] = True
            power[block.span] = max((row.sigma_power for row in block.prior.strengths), default=0.0)
    if problem.lower.size:
        normal &= ~np.isfinite(problem.lower) & ~np.isfinite(problem.upper)
    precision = 1 / average
    if not normal.all():
        squares: Any = sum(((u - center) ** 2).sum(axis=0) for u in _internal_draws(posterior, problem.coordinates))
        variance, typical = squares / posterior.flat.draws, problem.prior_variances(np.median(z, axis=0))
        typical = np.where(np.isfinite(typical), typical, variance)
        if not variance.any():
            raise ValueError("as_prior needs draws that vary; sample more of them")
        # One that never left a point mass is known to within the chance of one draw doing so.
        variance = np.where(variance > 0, variance, typical / posterior.flat.draws)
        precision[~normal] = 1 / (typical + center**2)[~normal]
        precision = _matched(precision, ~normal, variance, rows, problem.free)
    slope = np.where(known & normal, precision * center, -rows.slope)
    none = sparse.csr_array((0, problem.size))
    return [
        QuadraticTerm(precision * (power == each), none, np.zeros(0), slope * (power == each), each)
        for each in np.unique(power).tolist()
    ]


def _matched(precision: Array, unknown: Array, variance: Array, rows: QuadraticTerm, free: int) -> Array:
    """Each ``unknown`` precision is multiplied by the ratio of the normal's variance to the posterior's, repeatedly.

    That moves it fast where it matters, and hardly at all where the rows outweigh it and the ratio is mostly noise.
    """
    (height, size), least = rows.rows.shape, precision / _WIDEST_SITE
    if 4 * rows.rows.nnz >= height * size:
        design: Any = DenseDesign(np.ascontiguousarray(rows.rows.T.toarray()))
    else:
        design = SparseDesign.build(rows.rows.tocsc(), np.arange(size), np.zeros(size), np.ones(size), False)
    normal = choose_normal(design, free)
    curvature = normal.spread.curvature(design, rows.weights, 0)
    for _ in range(int(np.clip(_MATCHING_WORK / (size * min(height + 1, size) ** 2), _FEWEST_ROUNDS, _MOST_ROUNDS))):
        ratio = normal.update(curvature, precision) / variance
        precision = np.where(unknown, np.maximum(precision * ratio, least), precision)
    return precision


def _in_user_units(site: QuadraticTerm, to_internal: Any, coordinates: Coordinates) -> QuadraticTerm:
    """A variable that is one coefficient's multiple stays on the diagonal, and any other becomes a row."""
    alone = np.diff(to_internal.indptr) == 1
    alone[: coordinates.intercepts] = False
    tied = np.flatnonzero(~alone & (site.diagonal > 0))
    diagonal = (site.diagonal * alone) @ to_internal.power(2)
    return QuadraticTerm(diagonal, to_internal[tied], site.diagonal[tied], site.slope @ to_internal, site.sigma_power)


def _pins(posterior: Posterior, coordinates: Coordinates) -> Iterator[QuadraticTerm]:
    """A smooth term's coefficients are held to a weighted sum of 0, which in a normal is a very small variance."""
    for columns, change in coordinates.changes:
        for places, weights in change.centrings:
            row, own = np.zeros((1, 1 + coordinates.sd.size)), columns[places]
            sd = np.sqrt(weights @ (posterior.flat.coef[:, own] * coordinates.sd[own]).var(axis=0))
            row[0, 1 + own] = weights * coordinates.sd[own] / (_PINNED * (sd or 1.0))
            yield QuadraticTerm.of(root=row)


def _determined(posterior: Posterior, normal: CarriedNormal) -> float:
    """The sum of the rows' leverages."""
    flat, total = posterior.flat, normal.total
    chosen = _spread_evenly(flat.draws, 4 * _FEWEST_DRAWS)
    changes = (np.append(flat.intercept[s], flat.coef[s]) - normal.mean for s in chosen)
    return float(np.mean([total.weights @ (total.rows @ change) ** 2 for change in changes]))


def normal_of_draws(posterior: Posterior) -> CarriedNormal:
    """For a saved fit that holds only draws. If they are few, only the columns that vary most keep correlations."""
    flat, training = posterior.flat, posterior.training
    count, first = min(flat.draws // _DRAWS_PER_COLUMN, flat.coef.shape[1]), int(not training.has_intercept)
    mean = np.append(flat.intercept.mean() * training.has_intercept, flat.coef.mean(axis=0))
    variance = np.append(flat.intercept.var(), floored_variances(flat.coef))
    columns = np.sort(np.argsort(-training.column_variance / training.sd**2, kind="stable")[:count])
    head = np.append(0, 1 + columns)[first:]
    scores = (np.column_stack([flat.intercept, flat.coef[:, columns]])[:, first:] - mean[head]) / np.sqrt(
        variance[head]
    )
    # With this divisor the inverse is unbiased.
    correlation = scores.T @ scores / max(flat.draws - head.size - 2, 1)
    np.fill_diagonal(correlation, np.maximum(correlation.diagonal(), 1))
    values, vectors = np.linalg.eigh(correlation)
    root = (vectors / np.sqrt(np.maximum(values, _PINNED**4))).T / np.sqrt(variance[head])
    root = sparse.csr_array(root) @ sparse.eye_array(mean.size, format="csr")[head]
    diagonal = np.append(0, 1 / variance[1:])
    diagonal[head] = 0
    return CarriedNormal.of_root(mean, root, diagonal, math.sqrt(np.mean(posterior.sigma**2)))


def joint_normal(posterior: Posterior) -> JointNormal:
    """For a family with several predictors or with cutpoints, whose sigma is 1."""
    if posterior.kept.joint is not None:
        return posterior.kept.joint
    count, coef = posterior.flat.draws, posterior.flat.coef
    levels = posterior.levels.reshape(count, *posterior.levels.shape[2:])
    what = f"an update of {coef[0].size:,} coefficients, in several predictors or beside cutpoints,"
    limits.require_at_most(what, coef[0].size, limits.MOST_JOINTLY_CARRIED, "fit the old and new rows together")
    theta = np.hstack([levels.reshape(count, -1), coef.reshape(count, -1)])
    if posterior.specification is None:
        if count < _DRAWS_PER_COLUMN * theta.shape[1]:
            raise ValueError(
                f"this file has only {count:,} draws to update {theta.shape[1]:,} numbers from; fit it again"
            )
        return JointNormal(theta.mean(axis=0), np.cov(theta.T), levels[0].size)
    problem = posterior.specification.problem
    u = problem.coordinates.to_internal(coef, levels)
    typical = problem.family.values({name: np.median(values) for name, values in posterior.scales.items()})
    rows, most = (
        replace(problem.likelihood, parameters=typical),
        _WORK * 50 / problem.likelihood.design.entries / u[0].size,
    )
    chosen = _spread_evenly(count, int(np.clip(most, 4, _FEWEST_DRAWS)))
    points = u.mean(axis=0) + np.multiply.outer(
        [1, -1], u[chosen] - u.mean(axis=0)
    )  # Opposite pairs cancel their noise.
    precision = sum(rows.hessian(rows.at(each)) for each in points.reshape(-1, problem.size)) / (2 * chosen.size)
    sites = 1e-10 * np.diag(precision) + problem.free_precision
    if problem.prior_rows is None:  # As in ``_matched``.
        variance, penalised = floored_variances(u), problem.factor > 0
        least = penalised / (np.mean(u**2, axis=0) + variance) / _WIDEST_SITE
        sites = sites + _WIDEST_SITE * least
        for _ in range(_MOST_ROUNDS if problem.size < 500 else _FEWEST_ROUNDS):
            ratio = np.diag(np.linalg.inv(precision + np.diag(sites))) / variance
            sites = np.where(penalised, np.maximum(sites * ratio, least), sites)
    changes = problem.coordinates.affine_map(problem.size)[1].toarray()
    covariance = changes @ np.linalg.solve(precision + np.diag(sites), changes.T)
    return JointNormal(theta.mean(axis=0), (covariance + covariance.T) / 2, levels[0].size)


def floored_variances(coef: Array) -> Array:
    """A coefficient that never left a point mass is known to within the chance of one draw doing so."""
    variance = coef.var(axis=0)
    variance = np.where(variance > 0, variance, variance.max(initial=0) / len(coef))
    if not variance.all():
        raise ValueError("as_prior needs draws that vary; sample more of them")
    return variance
