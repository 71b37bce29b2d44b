"""The residuals of a fit, four ways."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.analysis.checks.hazards import Risks, drift_by_period
from bayesreg.analysis.checks.mean_checks import means_by_fifth
from bayesreg.analysis.checks.noise_checks import LEVEL, Z_LEVEL, coverage_by_fifth
from bayesreg.analysis.checks.observations import Observations
from bayesreg.analysis.checks.printout import NO_ROWS
from bayesreg.analysis.checks.residuals import GROUPS, Residuals
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import as_dense
from bayesreg.messages.labels import short_label
from bayesreg.plots import style
from bayesreg.records.findings import Finding

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayesreg.results.check import Check

_MOST_POINTS = 2000
_PREDICTORS = {
    "": "prediction",
    "log odds": "predicted log odds",
    "log": "log of the prediction",
}  # By the link's scale.


def plot_checks(check: Check, ax: Any) -> Array:
    rows, residuals, family = check.rows, check.residuals, check.training.family
    if rows is None or residuals is None:
        raise ValueError(f"there are no residuals to draw: {NO_ROWS}")
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(9, 7), layout="constrained").subplots(2, 2)
    axes = style.row_of_axes(ax, 4, 4.5, 3.5)
    found = {finding.check: finding for finding in check.findings.checks}
    predictor, scatter = _PREDICTORS.get(family.link.scale, "linear predictor"), partial(_scatter, residuals=residuals)
    if check.about:
        predictor += f" of {short_label(check.about, 24)}"
    if family.has_baseline:
        _drift(
            axes[0],
            Risks.of(family, rows, residuals.eta),
            rows,
            found.get("proportional hazards"),
            check.training.encoding.names,
        )
        predictor, scatter = "log relative hazard", partial(scatter, martingale=True)
        rows = rows._replace(events=rows.y["status"])
    else:
        _quantiles(axes[0], residuals.studentised)
    scatter(axes[1], residuals.eta[0], predictor, "Along the predictions")
    if "curvature by column" in found:
        name = found["curvature by column"].details["column"]
        column = as_dense(rows.X[:, [check.training.encoding.names.index(name)]])[:, 0]
        scatter(axes[2], column, short_label(name), "Along the most curved column")
    else:
        scatter(axes[2], rows.places, "row, from 0", "In the order of the rows")
    if "coverage" in found and not family.response.has_trials:
        _coverage(axes[3], residuals)
    else:
        _calibration(axes[3], residuals, rows)
    return axes


def _quantiles(ax: Axes, studentised: Array) -> None:
    from scipy.special import betaincinv, ndtri

    count = studentised.size
    ranks = np.arange(count)
    ends = np.minimum(ranks, ranks[::-1]) < 200  # Every extreme row, and some of the rest.
    ranks = ranks[ends | (ranks % (count // _MOST_POINTS + 1) == 0)]
    expected = ndtri((ranks + 0.5) / count)
    low, high = (ndtri(betaincinv(ranks + 1, count - ranks, level)) for level in (0.005, 0.995))
    ax.fill_between(expected, low, high, color=style.POSTERIOR_LIGHT, linewidth=0, label="a right model, 99%")
    ax.plot(expected, np.sort(studentised)[ranks], ".", color=style.POSTERIOR, markersize=3, label="rows")
    capped = np.count_nonzero(np.abs(studentised) == 8) > 1
    ax.set(xlabel="normal quantile", ylabel="quantile residual" + ", cut off at 8" * bool(capped))
    style.add_heading(ax, "Size and shape of the residuals")


def _drift(ax: Axes, risks: Risks, rows: Observations, finding: Finding | None, names: Sequence[str]) -> None:
    ax.axhline(1, color=style.REFERENCE, linestyle="--", linewidth=1, label="proportional")
    if finding is not None:
        name, step = finding.details["column"], finding.details["step"]
        times, drift, error = drift_by_period(risks, as_dense(rows.X[:, [names.index(name)]])[:, 0])
        ax.vlines(times, *np.exp(step * (drift + np.outer([-Z_LEVEL, Z_LEVEL], error))), color=style.POSTERIOR)
        ax.plot(times, np.exp(step * drift), "o-", color=style.POSTERIOR, label=f" {short_label(name, 20)}, 95%")
    ax.set(xlabel="time, by fifths of the events", ylabel="hazard ratio over the fit's")
    style.add_heading(ax, "The least proportional column", handle=2)


def _scatter(ax: Axes, x: Array, label: str, title: str, residuals: Residuals, martingale: bool = False) -> None:
    z, shares = residuals.error[0] if martingale else residuals.z[0], residuals.shares
    shown = np.union1d(np.arange(0, z.size, z.size // _MOST_POINTS + 1), np.argsort(-np.abs(z))[:5])
    if not martingale:
        ax.axhspan(-Z_LEVEL, Z_LEVEL, color=style.GUIDE, linewidth=0, label="should hold 95%")
    ax.axhline(0, color=style.REFERENCE, linewidth=0.6)
    size = 7 if z.size < 600 else 4
    ax.plot(x[shown], z[shown], ".", color=style.POSTERIOR, markersize=size, alpha=0.6, markeredgewidth=0)
    edges = np.quantile(x, np.linspace(0, 1, min(max(z.size // 25, 2), 12) + 1)[1:-1])
    bins = np.unique(np.searchsorted(edges, x), return_inverse=True)[1]
    center, mean = (np.bincount(bins, shares * values) / np.bincount(bins, shares) for values in (x, z))
    ax.plot(center, mean, "s-", color=style.MODE, markersize=3, label="local mean, should be 0")
    ax.set_xlabel(label, **style.PLAIN_TEXT)
    ax.set_ylabel("events, less those expected" if martingale else "quantile residual")
    ax.locator_params(axis="x", nbins=5)
    style.add_heading(ax, title)


def _coverage(ax: Axes, residuals: Residuals) -> None:
    covered, weight = coverage_by_fifth(residuals)
    filled = np.flatnonzero(weight)
    ax.axhline(100 * LEVEL, color=style.REFERENCE, linestyle="--", linewidth=1, label="95%")
    ax.plot(filled, 100 * covered[filled], "o-", color=style.POSTERIOR, label="observed", clip_on=False)
    ax.set_xticks(range(GROUPS), ["lowest", "2", "3", "4", "highest"])
    ax.set(xlabel="fifth of the predictions", ylabel="rows inside their interval, %")
    ax.set_ylim(max(min(75, 100 * covered.min() - 5), 0), 101)
    style.add_heading(ax, "Coverage of 95% intervals", handle=2)


def _calibration(ax: Axes, residuals: Residuals, rows: Observations) -> None:
    observed, predicted = means_by_fifth(residuals, rows)
    filled = ~np.isnan(observed)
    ends = [np.nanmin([observed, predicted]), np.nanmax([observed, predicted])]
    ax.plot(ends, ends, color=style.REFERENCE, linestyle="--", linewidth=1, label="a right model")
    ax.plot(predicted[filled], observed[filled], "o-", color=style.POSTERIOR, label="fifths of the predictions")
    ax.set(xlabel="mean prediction", ylabel="observed mean")
    style.add_heading(ax, "Calibration", handle=2)
