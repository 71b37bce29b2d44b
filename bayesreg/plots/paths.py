"""Coefficients and held-out error against the strength."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.guards.arguments import Array
from bayesreg.messages.labels import short_label
from bayesreg.plots.style import (
    MODE,
    PLAIN_TEXT,
    POSTERIOR,
    POSTERIOR_LIGHT,
    REFERENCE,
    REGION,
    SERIES,
    add_heading,
    axes_or_new,
)
from bayesreg.records.training import event_note

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayesreg.results.evidence import EvidencePath
    from bayesreg.results.path import CrossValidation, Path

_MOST_NAMED = 10
_MOST_BANDS = 4
_MOST_LINES = 10_000


def plot_modes(path: Path, marks: Mapping[str, float], ax: Axes | None) -> Axes:
    coef, *bands = (
        each.reshape(len(each), -1) for each in (path.coef, path.mean, path.lower, path.upper) if each is not None
    )
    names, title = (
        path.training.for_each_class(path.training.encoding.names),
        f"Coefficient path{event_note(path.training)}",
    )
    return plot_path(path.strengths, coef, names, path.influence, bands=bands or None, marks=marks, title=title, ax=ax)


def plot_path(
    strengths: Array, coef: Array, names: Sequence[str], effects: Array, *, bands: Any = None,
    marks: Mapping[str, float] | None = None, title: str = "Coefficient path", ax: Axes | None = None,
) -> Axes:  # fmt: skip
    """The columns with the largest ``effects`` are named. ``bands`` is (mean, lower, upper), shaped like ``coef``."""
    from matplotlib.collections import LineCollection

    ax, order = axes_or_new(ax, 7.5, 4.8), np.argsort(-strengths)
    x, coef = strengths[order], coef[order]
    ranked = np.argsort(-effects, kind="stable")[:_MOST_LINES]
    ranked = ranked[coef[:, ranked].any(axis=0)]
    named = ranked[: _MOST_NAMED if bands is None else _MOST_BANDS]
    if ranked.size > named.size:
        rest = coef[:, ranked[named.size :]].T
        lines = np.stack(np.broadcast_arrays(x, rest), axis=-1)
        label = f"{len(rest):,} smaller effects"
        ax.add_collection(LineCollection(list(lines), color="#BBBBBB", linewidth=0.6, zorder=1.5, label=label))
    for j, color in zip(named, cycle(SERIES)):
        ax.plot(x, coef[:, j], color=color, linewidth=1.6)
        if bands is not None:
            mean, lower, upper = (values[order, j] for values in bands)
            ax.plot(x, mean, color=color, linewidth=1.2, linestyle="--")
            ax.fill_between(x, lower, upper, color=color, alpha=0.15, linewidth=0)
    ax.plot([], [], color=REFERENCE, label="mode")
    if bands is not None:
        ax.plot([], [], color=REFERENCE, linestyle="--", label="posterior mean")
        ax.fill_between([], [], [], color=REFERENCE, alpha=0.2, linewidth=0, label="95% interval")
    _finish(ax, "coefficient", title, marks)
    _name_ends(ax, x[-1], coef[-1, named], [names[j] for j in named])
    return ax


def _name_ends(ax: Axes, x: float, ends: Array, names: list[str]) -> None:
    """Names to the right of the lines, pushed apart where they would overlap."""
    low, high = ax.get_ylim()
    order, gap = np.argsort(ends), 0.042 * np.arange(ends.size)
    heights = np.maximum.accumulate((ends[order] - low) / (high - low) - gap)
    for k, height in zip(order, np.minimum(heights, 1 - gap[-1:]) + gap, strict=True):
        color = SERIES[k % len(SERIES)]
        leader = {"arrowstyle": "-", "color": color, "linewidth": 0.6, "relpos": (0, 0.5)}
        ax.annotate(
            short_label(names[k], 30), (x, ends[k]), (1.0, height), textcoords="axes fraction", va="center",
            fontsize=8, arrowprops=leader, **PLAIN_TEXT,
        )  # fmt: skip


def plot_error_curve(cv: CrossValidation, ax: Axes | None) -> Axes:
    ax, order = axes_or_new(ax, 7.5, 4.5), np.argsort(-cv.strengths)
    x, error, se = cv.strengths[order], cv.error[order], cv.se[order]
    label = "mean over folds, with its standard error" if cv.l1_ratio is None else f"l1_ratio {cv.l1_ratio:g}"
    others = {f"l1_ratio {ratio:g}": curve for ratio, curve in cv.others.items()}
    ax.fill_between(x, error - se, error + se, color=POSTERIOR_LIGHT, linewidth=0)
    ax.plot(x, error, color=POSTERIOR, linewidth=2, label=label)
    for (name, (grid, curve)), color, style in zip(others.items(), cycle(SERIES[2:]), cycle(["--", "-.", ":"])):
        ax.plot(np.sort(grid), curve[np.argsort(grid)], color=color, linewidth=1, linestyle=style, label=name)
    _finish(ax, f"held-out {cv.quantity}", f"Cross-validation{event_note(cv.path.training)}", cv.marks)
    return ax


def plot_evidence(path: EvidencePath, cross_validated: float | None, ax: Axes | None) -> Axes:
    ax, order = axes_or_new(ax, 7.5, 4.5), np.argsort(path.strengths)
    x, log, se = path.strengths[order], path.log[order] - path.log.max(), path.se[order]
    ax.errorbar(x, log, 2 * se, color=REGION, marker="o", markersize=4, linewidth=1.8, label="log evidence")
    ax.axvline(path.best_strength, color=REGION, linewidth=1, label=f"its peak: {path.best_strength:.3g}")
    low, middle, high = np.quantile(path.learned, [0.025, 0.5, 0.975])
    ax.axvspan(low, high, color=POSTERIOR_LIGHT, alpha=0.6, linewidth=0, zorder=0)
    ax.axvline(middle, color=POSTERIOR, linestyle="--", label=f"learned: {middle:.3g}, with 95% interval")
    if cross_validated is not None:
        ax.axvline(cross_validated, color=MODE, linestyle=":", label=f"cross-validated: {cross_validated:.3g}")
    _finish(ax, "log evidence, less its highest", "Three ways to choose a strength", None)
    ax.set_xlabel(f"{short_label(path.name)}, in {path.units} units (weaker to the right)", **PLAIN_TEXT)
    return ax


def _finish(ax: Axes, quantity: str, title: str, marks: Mapping[str, float] | None) -> None:
    for (name, strength), style in zip((marks or {}).items(), cycle(["-", ":"])):
        ax.axvline(strength, color="black", linestyle=style, linewidth=1, label=f"{name}: {strength:.3g}")
    ax.set(xscale="log", xlabel="strength (weaker to the right)", ylabel=quantity)
    ax.xaxis.set_inverted(True)
    add_heading(ax, title)
