"""Priors on their own: the penalty beside its density, and unit balls."""

import math
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.core.capabilities import Capability
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.plots import style
from bayesreg.plots.geometry import outline
from bayesreg.plots.inputs import labelled_priors
from bayesreg.priors import Bridge, ElasticNet, Gaussian, Laplace, MaxNorm, Prior
from bayesreg.priors.units import with_penalty

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_THREE = {"Laplace (L1)": Laplace(1.0), "Gaussian (L2)": Gaussian(1.0), "elastic net": ElasticNet(1.0, 1.0)}
_SIX = {
    "L1": Laplace(),
    "L2": Gaussian(),
    "elastic net": ElasticNet(),
    "L1.2": Bridge(power=1.2),
    "L0.5": Bridge(power=0.5),
    "L-infinity": MaxNorm(),
}


def penalty_and_density(priors: Any = None, *, limits: Any = None, ax: Any = None) -> Array:
    """One coefficient's penalty, beside the prior density exp(-penalty) / Z, at sigma = 1.

    Parameters
    ----------
    priors : prior, list of priors or dict from labels to priors, optional
        Each needs numbers for its strengths, and a single ``center`` and ``factor``. By default ``Laplace(1)``,
        ``Gaussian(1)`` and ``ElasticNet(1, 1)``. A point mass is drawn as a stem, as high as its probability.
    limits : (low, high), optional
        The range of the coefficient. By default it holds the middle 95% of every prior.
    ax : two matplotlib Axes, optional

    Returns
    -------
    (2,) array of Axes
        The penalty's and the density's.

    Examples
    --------
    >>> import bayesreg as br
    >>> len(br.plots.penalty_and_density({"lasso": br.Laplace(1.0), "ridge": br.Gaussian(1.0)}))
    2
    """
    pairs = labelled_priors(_THREE if priors is None else priors)
    for _, prior in pairs:
        _require_one_density(prior)
    low, high = _default_limits([prior for _, prior in pairs]) if limits is None else _checked_limits(limits)
    left, right = axes = style.row_of_axes(ax, 2, 4.6, 3.8)
    for (label, prior), color, dashes in zip(pairs, cycle(style.SERIES), cycle(style.DASHES)):
        w = np.union1d(np.linspace(low, high, 400), [prior.center] if low <= prior.center <= high else [])
        penalty, density = prior.penalty(w[:, None]), np.exp(prior.logpdf(w[:, None]))
        if Capability.POINT_MASS in prior.offers:
            mass = math.exp(prior.logpdf(prior.center))
            at_one = prior.density(**prior.absolute_strengths())  # Its logpdf is against a measure of its own.
            density = np.exp(at_one.log_densities(w[:, None] - prior.center, np.array([prior.factor])))
            penalty[w == prior.center] = density[w == prior.center] = np.nan
            left.plot(prior.center, 0, "o", color=color)
            right.plot([prior.center] * 2, [0, mass], "o-", markevery=[1], color=color, label=f"point mass {mass:.2g}")
        left.plot(w, penalty, color=color, linestyle=dashes, linewidth=1.8, label=label)
        right.plot(w, density, color=color, linestyle=dashes, linewidth=1.8, label=label)
    left.set(xlabel="coefficient", ylabel="penalty", xlim=(low, high))
    right.set(xlabel="coefficient", ylabel="density", xlim=(low, high), ylim=(0, None))
    style.add_heading(left, "Penalty", width=55, handle=2.6)
    style.add_heading(right, "Prior: exp(-penalty), normalised", width=55, handle=2.6)
    return axes


def _require_one_density(prior: Prior) -> None:
    if not isinstance(prior.center, float) or not isinstance(prior.factor, float):
        raise ValueError(f"{prior!r} differs from column to column; give one number each for center and factor")
    prior.absolute_strengths()
    prior.require_density()
    if prior.is_flat or prior.factor == 0:
        raise ValueError(f"{prior!r} is flat, so it has no density to draw; make its strength and factor positive")


def _default_limits(priors: list[Prior]) -> tuple[float, float]:
    ends = []
    for prior in priors:
        away = np.abs(prior.sample((20_000, 1), seed=0) - prior.center)
        half = float(np.quantile(away[away > 0], 0.96)) if away.any() else 1.0
        ends += [prior.center - half, prior.center + half]
    return min(ends), max(ends)


def _checked_limits(limits: Any) -> tuple[float, float]:
    ends = arguments.finite_array("limits", limits)
    if ends.shape != (2,) or ends[0] >= ends[1]:
        raise ValueError(f"limits must be (low, high) with low < high, got {limits!r}")
    return float(ends[0]), float(ends[1])


def unit_balls(priors: Any = None, *, ax: "Axes | None" = None) -> "Axes":
    """The pairs of coefficients that cost no more than one coefficient of size 1.

    A corner on an axis is what gives exact zeros. The balls of L0, and of Lp below 1, are not convex: those are no
    norms.

    Parameters
    ----------
    priors : prior, list of priors or dict from labels to priors, optional
        By default L0.5, L1, L1.2, the elastic net with l1 = l2, L2 and L-infinity. Strengths may be left out, as only
        their mix matters. ``center`` moves a ball and ``factor`` squeezes it.
    ax : matplotlib Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> import bayesreg as br
    >>> ax = br.plots.unit_balls([br.Laplace(1.0), br.Gaussian(1.0)])
    >>> ax.get_aspect()
    1.0
    """
    balls = [(label, _unit_ball(prior)) for label, prior in labelled_priors(_SIX if priors is None else priors)]
    ax = style.axes_or_new(ax, 5.6, 5.9)
    style.cross_hairs(ax, np.zeros(2))
    for (label, ball), color, dashes in zip(balls, cycle(style.SERIES), cycle(style.DASHES)):
        ax.plot(*ball.T, color=color, linestyle=dashes, linewidth=1.8, label=label)
    ax.set(aspect="equal", xlabel="first coefficient", ylabel="second coefficient")
    style.add_heading(ax, "Unit balls", width=55, handle=2.6)
    return ax


def _unit_ball(prior: Prior) -> Array:
    if not prior.has_mode:
        raise ValueError(f"{prior!r} has no mode, and so no unit ball; see penalty_and_density for its shape")
    if (prior := prior.as_lasso()).is_learned:
        moving = {row.name: row.name not in prior.held_on_paths for row in prior.strengths}
        prior = with_penalty(prior, {name: moves / sum(moving.values()) for name, moves in moving.items()})
    (center, factor), density = prior.per_column(2), prior.density(**prior.absolute_strengths())
    level = float(density.penalty(np.eye(2)[0], np.ones(2)))
    if not factor.all() or level <= 0:
        raise ValueError(f"{prior!r} leaves a coefficient unpenalised; make its strength and factors positive")
    penalty = partial(density.penalty, factor=factor)
    ball = outline(penalty, level, np.full(2, 1e9))
    if np.abs(ball).max() > 1e8:  # The L0 ball is both axes, without end.
        ball = outline(penalty, level, np.full(2, 1.25))
    return center + ball
