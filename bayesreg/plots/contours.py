"""The constrained view of a model with two coefficients."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.core.capabilities import ROW_BY_ROW, PairingError, require
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.messages.labels import short_label
from bayesreg.optimize.existence import is_separated
from bayesreg.optimize.rank import has_full_rank
from bayesreg.optimize.working_set import fit_free_columns
from bayesreg.plots import style
from bayesreg.plots.geometry import Penalty, extent, grid, grid_around_contour, outline, profiled_loss
from bayesreg.plots.inputs import require_model
from bayesreg.priors.units import penalty_at
from bayesreg.problem.problem import Problem

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayesreg.results.mode import Mode

_GRID_WORK = 1e7  # Grid points times rows.
_CONTOURS = 7


def loss_contours(
    model: Any, *, budget: float | None = None, draws: int = 1000, seed: Any = 0, ax: Axes | None = None
) -> Axes:
    """Contours of the loss, the constraint region that one of them touches at the mode, and posterior draws.

    The region holds the coefficients whose penalty is at most the mode's. At each point the intercept takes its best
    value, and its own prior, if it has one, counts as loss. The axes are in the units of X.

    Parameters
    ----------
    model : Model
        With two coefficients, in any family but "multinomial" and "cox". Under ``Horseshoe`` there is no mode,
        and so no region.
    budget : float, optional
        As for ``Model.map``: the region's size. The draws are then at the strength that gives it.
    draws : int
        How many posterior draws to show; 0 for none.
    seed : int, optional
    ax : matplotlib Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> import bayesreg as br
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> br.plots.loss_contours(br.Model(X[["bmi", "s3"]], y, br.Laplace(300))).get_xlabel()
    'bmi'
    """
    require_model(model)
    spec = model.specification
    names, draws = spec.data.encoding.names, arguments.whole_number("draws", draws, 0)
    require("loss_contours", ROW_BY_ROW, spec.data.family, "Draw path().plot() instead")
    if len(names) != 2:
        raise ValueError(f"loss_contours draws two coefficients, but the model has {len(names)}; give X two columns")
    if spec.prior.is_composite or spec.prior.numbers is not None or spec.problem.lower.size:
        raise PairingError(
            f"loss_contours draws the region of one plain prior, not {spec.prior!r}; use compare().plot()"
        )
    if spec.needs_passes:
        spec.data.in_memory("loss_contours", "draw a sample of the rows")
    mode, cloud, sigma = _fit(model, budget, draws, seed)
    problem = spec.holding(vars(mode.training.family) if mode else {}).problem
    ridge = problem.ridge(sigma)
    center, optimum = problem.coordinates.center, _optimum(problem, ridge)
    landmarks = [center, *optimum, *(np.quantile(cloud, [0.002, 0.998], axis=0) if draws else [])]
    if mode is not None:
        penalty = _penalty(problem, mode.prior, sigma)
        level = float(penalty(mode.coef - center))
        widths = np.nan_to_num(extent(penalty, level, np.eye(2)), posinf=0)
        landmarks += [mode.coef, center - widths, center + widths]
    view = _view(np.array(landmarks))

    ax = style.axes_or_new(ax, 5.6, 5.9)
    style.cross_hairs(ax, center)
    if draws:
        dots: dict[str, Any] = {"markersize": 2.5, "alpha": 0.45, "markeredgewidth": 0, "zorder": 1.8}
        ax.plot(*cloud.T, "o", color=style.POSTERIOR, label="posterior draws", **dots)
    _draw_contours(ax, problem, float(ridge[0]), view, None if mode is None else mode.coef)
    if mode is not None:
        region = center + outline(penalty, level, 2 * np.abs(view - center).max(axis=0))
        ax.fill(*region.T, facecolor=(style.REGION, 0.2), edgecolor=style.REGION, linewidth=1.8, label="constraint")
        ax.plot(*mode.coef, "D", color=style.MODE, markeredgecolor="white", markersize=8, zorder=4, label="mode")
    for point in optimum:
        ax.plot(*point, "x", color="black", label="unpenalised")
    ax.set(xlim=view[:, 0], ylim=view[:, 1], box_aspect=1)
    ax.set_xlabel(short_label(names[0]), **style.PLAIN_TEXT)
    ax.set_ylabel(short_label(names[1]), **style.PLAIN_TEXT)
    style.add_heading(ax, short_label(repr(model.prior if mode is None else mode.prior), 50), width=55)
    return ax


def _fit(model: Any, budget: float | None, draws: int, seed: Any) -> tuple[Mode | None, Array, float]:
    """The mode or None, (draws, 2) draws, and a sigma at which to state the penalty; NaN if any will do."""
    mode = None
    if budget is not None or not draws:
        mode = model.map(budget=budget, seed=seed)
        if not draws:
            return mode, np.empty((0, 2)), mode.sigma
        model = model.from_specification(model.specification.replace(prior=mode.prior))
    # Collinear columns need long chains, which cost nearly nothing when the loss is quadratic.
    length = max(draws, 1000) * (10 if model.specification.problem.likelihood.quadratic else 1)
    posterior = model.sample(length, seed=seed)
    flat, mode = posterior.flat, mode or posterior.mode
    sigma = float(np.median(posterior.sigma)) if mode is None else mode.sigma
    return mode, flat.coef[np.arange(draws) * len(flat.coef) // draws], sigma


def _optimum(problem: Problem, ridge: Array) -> list[Array]:
    """The coefficients of least loss, if there is just one such pair."""
    likelihood = problem.likelihood
    if not has_full_rank(likelihood) or is_separated(likelihood):
        return []
    return [problem.coordinates.to_user(fit_free_columns(likelihood, 0 * ridge, ridge)[0].u.copy())[0]]


def _penalty(problem: Problem, prior: Any, sigma: float) -> Penalty:
    """As a function of coef - center."""
    factor = prior.per_column(2)[1]
    if not factor.any():
        return lambda change: np.zeros(change.shape[:-1])
    total = partial(penalty_at(prior, sigma).penalty, factor=factor)
    return lambda change: total(change * problem.coordinates.sd)


def _view(landmarks: Array) -> Array:
    """The lower and upper corner. Both axes get one scale, so that a circle is round, unless that would squash one."""
    middle, spans = (landmarks.min(axis=0) + landmarks.max(axis=0)) / 2, np.ptp(landmarks, axis=0)
    if spans.max() <= 4 * spans.min() or not spans.all():
        spans = np.full(2, spans.max() or 1.0)
    return middle + np.outer([-0.6, 0.6], spans)


def _draw_contours(ax: Axes, problem: Problem, ridge: float, view: Array, mode: Array | None) -> None:
    likelihood, loss_at = problem.likelihood, partial(profiled_loss, problem, ridge)
    count = 81 if likelihood.quadratic else int(np.clip(math.sqrt(_GRID_WORK / likelihood.shape[0]), 31, 81))
    points = grid(view[0], view[1], count)
    loss = np.ma.masked_invalid(loss_at(points))
    least = loss.min()
    # Evenly spaced in the root of the excess loss, so that the rings of a quadratic are evenly spaced.
    gap = math.sqrt(np.quantile(loss.compressed(), 0.8) - least) / _CONTOURS
    if gap == 0:
        return
    roots = gap * np.arange(1, _CONTOURS + 1)
    if mode is not None:
        touching = float(loss_at(mode))
        roots = roots[np.abs(roots - math.sqrt(max(touching - least, 0))) > gap / 2]
        if around := grid_around_contour(loss_at, mode, np.ptp(view, axis=0), count):
            _contour(ax, *around, [touching], colors=style.MODE, linewidths=1.6, zorder=3)
            ax.plot([], [], color=style.MODE, label="loss at the mode")
    _contour(ax, points, loss, np.unique(least + roots**2), colors="#999999", linewidths=0.6, zorder=1.5)


def _contour(ax: Axes, points: Array, loss: Array, levels: Any, **look: Any) -> None:
    ax.contour(points[..., 0], points[..., 1], np.ma.masked_invalid(loss), levels, linestyles="solid", **look)
