"""Each coefficient's prior beside its posterior."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.analysis.prior_draws import draw_prior, flat_features
from bayesreg.guards.arguments import Array
from bayesreg.inputs.features import NamedColumns
from bayesreg.messages.labels import short_label
from bayesreg.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayesreg.results.posterior import Posterior

_USUAL_PANELS, _MOST_PANELS, _ACROSS = 6, 36, 3
_PRIOR_NUMBERS, _BINS = 4e7, 240


def plot_prior(posterior: Posterior, columns: Any, ax: Any) -> Array:
    if (spec := posterior.specification) is None:
        raise ValueError("plot_prior needs the hyperpriors, which a saved fit does not hold; fit it again")
    training, count = posterior.training, posterior.training.encoding.count
    coef, names = (
        posterior.flat.coef.reshape(posterior.flat.draws, -1),
        training.for_each_class(training.encoding.names),
    )
    places = _chosen(posterior, coef, columns)
    draws = int(np.clip(_PRIOR_NUMBERS / coef.shape[1], 1000, 10_000))
    prior = draw_prior(spec, draws, np.random.default_rng(0), "plot_prior").coef.reshape(draws, -1)
    flat, centers = flat_features(spec), training.centers_and_factors()[0]
    axes = _panels(ax, places.size)
    for panel, j in zip(axes, places.tolist(), strict=True):
        own = None if training.encoding.names[j % count] in flat else prior[:, j]
        _draw(
            panel, own, coef[:, j], centers[j % count], None if posterior.mode is None else posterior.mode.coef.flat[j]
        )
        panel.set_xlabel(short_label(names[j], 40), **style.PLAIN_TEXT)
    style.add_heading(axes[0], "Before and after the data", width=60, handle=1.6)
    return axes


def _chosen(posterior: Posterior, coef: Array, columns: Any) -> Array:
    """Places among the coefficients of all classes. By default they are those that move the predictor most."""
    training, encoding = posterior.training, posterior.training.encoding
    features = np.arange(coef.shape[1]) % max(encoding.count, 1)
    if columns is None:
        sizes = np.abs(coef.mean(axis=0)) * np.sqrt(training.column_variance[features])
        places = np.lexsort((-sizes, encoding.has_own_prior[features]))[:_USUAL_PANELS]
    else:
        given: list[Any] = [columns] if isinstance(columns, str | int) else list(columns)
        names = (encoding.names[each] if each in range(encoding.count) else str(each) for each in given)
        found = [j for name in names for j in NamedColumns(encoding).places_of("columns", name)]
        places = np.array([k for j in dict.fromkeys(found) for k in np.flatnonzero(features == j)], dtype=int)
    if not 0 < places.size <= _MOST_PANELS:
        raise ValueError(f"columns={columns!r} has {places.size} coefficients; name from 1 to {_MOST_PANELS}")
    return places


def _panels(ax: Any, count: int) -> Array:
    if ax is None:
        from matplotlib import pyplot

        across, down = min(count, _ACROSS), math.ceil(count / _ACROSS)
        figure = pyplot.figure(figsize=(max(3.2 * across, 4.5), 2.2 * down + 0.6), layout="constrained")
        ax = [figure.add_subplot(down, across, 1 + k) for k in range(count)]
    return style.row_of_axes(ax, count, 3.2, 2.2)


def _draw(ax: Axes, prior: Array | None, posterior: Array, center: float, mode: float | None) -> None:
    """The window holds the posterior and the prior's centre. A point mass there is told in words."""
    low, high = np.quantile(posterior, [0.001, 0.999])
    low, high = min(low, center), max(high, center)
    edges = np.linspace(low - (margin := 0.4 * (high - low) or 1.0), high + margin, _BINS + 1)
    x = (edges[1:] + edges[:-1]) / 2
    ax.fill_between(
        x, _density(posterior, center, edges), color=style.POSTERIOR_LIGHT, ec=style.POSTERIOR, label="posterior"
    )
    if prior is None:
        ax.axhline(0.1 / (high - low or 1.0), color=style.REFERENCE, linestyle="--", label="prior (flat)")
    else:
        ax.plot(x, _density(prior, center, edges), color=style.REFERENCE, linestyle="--", label="prior")
    if mode is not None:
        ax.axvline(mode, color=style.MODE, linewidth=1.4, label="mode")
    if prior is not None and (prior == center).any():
        shares = f"exactly {center:g}: {np.mean(prior == center):.0%} before,\n{np.mean(posterior == center):.0%} after"
        ax.text(1, 1, shares, transform=ax.transAxes, ha="right", va="top", fontsize=8)
    ax.set(xlim=edges[[0, -1]], ylim=(0, None), yticks=[])
    ax.spines["left"].set_visible(False)


def _density(draws: Array, center: float, edges: Array) -> Array:
    """Of the draws that are off the centre, by a normal kernel with Silverman's width."""
    from scipy.ndimage import gaussian_filter1d

    spread, step = draws[draws != center], edges[1] - edges[0]
    if not (inside := spread[(spread > edges[0]) & (spread < edges[-1])]).size:
        return np.zeros(_BINS)
    width = 0.9 * np.ptp(np.quantile(inside, [0.25, 0.75])) / 1.34 * inside.size**-0.2
    return gaussian_filter1d(np.histogram(inside, edges)[0] / (draws.size * step), max(width / step, 0.5))
