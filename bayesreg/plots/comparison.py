"""The mode beside the posterior: a row for each of a few coefficients, or an overview of thousands."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.arguments import Array
from bayesreg.labels import short_label
from bayesreg.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ROWS = 40
_LINEAR_RANGE = 50  # On a linear axis, a row this many times smaller than the largest shrinks to a dot.
_MOST_LABELS = 8


def plot_comparison(
    names: Sequence[str], columns: Mapping[str, Array], *, center: Array, level: str, title: str, ax: "Axes | None"
) -> "Axes":
    """``columns`` are those of a comparison's table, and ``level`` names its intervals, as in "95%"."""
    if len(names) <= MOST_ROWS:
        ax = style.axes_or_new(ax, 8, 1.5 + 0.3 * max(len(names), 3))
        _draw_rows(ax, names, columns, center, level)
    else:
        ax = style.axes_or_new(ax, 10, 5)
        _draw_overview(ax, names, columns, center, level)
    style.add_heading(ax, title)
    return ax


def _point_sets(columns: Mapping[str, Array], center: Array) -> list[tuple[str, Array, dict[str, Any]]]:
    """The column, chosen coefficients and look of each kind of point estimate that occurs."""
    removed = columns["exact_zero"]
    diamond = {"marker": "D", "color": style.MODE}
    held = "mode exactly at the centre" if center.any() else "mode exactly 0"
    sets: list[tuple[str, Array, dict[str, Any]]] = [
        ("mode", ~removed & ~np.isnan(columns["mode"]), diamond | {"label": "mode"}),
        ("mode", removed, diamond | {"label": held, "markerfacecolor": "white"}),
    ]
    if "unpenalised" in columns:
        cross = {"marker": "x", "color": style.REFERENCE, "label": "unpenalised"}
        sets.append(("unpenalised", np.ones(removed.size, bool), cross))
    return [entry for entry in sets if entry[1].any()]


def _draw_rows(ax: "Axes", names: Sequence[str], columns: Mapping[str, Array], center: Array, level: str) -> None:
    rows = np.arange(len(names))
    _choose_scale(ax, np.maximum(np.abs(columns["lower"]), np.abs(columns["upper"])))
    ax.axvline(0, color=style.REFERENCE, linewidth=0.7)
    ax.hlines(rows, columns["lower"], columns["upper"], color=style.POSTERIOR, linewidth=2)
    ax.plot(columns["mean"], rows, "o", color=style.POSTERIOR, markersize=5, label=f"posterior mean, {level} interval")
    for key, chosen, look in _point_sets(columns, center):
        shift = -0.25 if key == "mode" else 0.25  # Estimates that agree would otherwise hide each other.
        ax.plot(columns[key][chosen], rows[chosen] + shift, linestyle="none", markersize=5, **look)
    for row in rows[::2]:
        ax.axhspan(row - 0.5, row + 0.5, color=style.GUIDE, alpha=0.5, linewidth=0, zorder=0)
    ax.set_yticks(rows, [short_label(name) for name in names], **style.PLAIN_TEXT)
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(len(names) - 0.5, -0.5)


def _choose_scale(ax: "Axes", sizes: Array) -> None:
    sizes = sizes[sizes > 0]
    if sizes.size == 0 or sizes.max() <= _LINEAR_RANGE * sizes.min():
        ax.set_xlabel("coefficient")
        return
    smallest, largest = np.floor(np.log10(sizes.min())), np.ceil(np.log10(sizes.max()))
    step = np.ceil((largest - smallest + 1) / 5)
    ax.set_xscale("symlog", linthresh=10**smallest, linscale=step)
    ticks = 10 ** np.arange(smallest, largest + 1, step)
    ax.set_xticks([*-ticks[::-1], 0, *ticks])
    ax.set_xlabel(f"coefficient (logarithmic beyond ±{10**smallest:g})")


def _draw_overview(ax: "Axes", names: Sequence[str], columns: Mapping[str, Array], center: Array, level: str) -> None:
    """Each coefficient is measured in its own posterior sd, so that columns in any units share the axis."""
    place, sd = np.arange(len(names)), np.where(columns["sd"] > 0, columns["sd"], np.nan)
    keys = columns.keys() & {"mode", "mean", "lower", "upper", "unpenalised"}
    scaled = {key: (columns[key] - center) / sd for key in keys}
    size = float(np.clip(60 / np.sqrt(place.size), 1.2, 4))
    dense = {"rasterized": place.size > 1000, "linestyle": "none"}
    ax.vlines(
        place, scaled["lower"], scaled["upper"], color=style.POSTERIOR_LIGHT, linewidth=size / 2,
        rasterized=dense["rasterized"], zorder=1,
    )  # fmt: skip
    label = f"posterior mean, {level} interval"
    ax.plot(place, scaled["mean"], marker="o", color=style.POSTERIOR, markersize=size, label=label, **dense)
    for key, chosen, look in _point_sets(columns, center):
        prominent = key == "mode" and chosen.sum() <= 200 and "markerfacecolor" not in look
        look = look | {"markersize": 5 if prominent else size, "markeredgewidth": size / 4}
        look["label"] += f" ({chosen.sum():,})" if key == "mode" else ""
        ax.plot(place[chosen], scaled[key][chosen], **look, **dense)
    ax.margins(x=0.01, y=0.08)
    ax.set_xlabel("column")
    ax.set_ylabel(f"coefficient{' minus centre' if center.any() else ''}, in posterior sds")
    _label_extremes(
        ax, names, np.where(np.abs(scaled["mode"]) > np.abs(scaled["mean"]), scaled["mode"], scaled["mean"])
    )


def _label_extremes(ax: "Axes", names: Sequence[str], heights: Array) -> None:
    """Name the points furthest from zero, passing over any whose label would run into an earlier one."""
    count, line_height = len(names), 0.05 * np.ptp(ax.get_ylim())
    heights = np.nan_to_num(heights)
    taken: list[tuple[float, float, float]] = []
    for j in np.argsort(-np.abs(heights))[:_MOST_LABELS].tolist():
        text, side = short_label(names[j], 24), 1 if j < count / 2 else -1
        left, right = sorted([j, j + side * 0.009 * count * (len(text) + 2)])
        if any(left < end and start < right and abs(heights[j] - y) < line_height for start, end, y in taken):
            continue
        taken.append((left, right, heights[j]))
        ax.annotate(
            text, (j, heights[j]), (5 * side, 0), textcoords="offset points", ha="left" if side > 0 else "right",
            va="center", fontsize=8, **style.PLAIN_TEXT,
        )  # fmt: skip
