"""The mode beside the posterior: a row for each of a few coefficients, or an overview of thousands."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.analysis.comparison.estimates import Estimates
from bayesreg.analysis.comparison.printout import without_crowds
from bayesreg.guards.arguments import Array
from bayesreg.messages.labels import short_label
from bayesreg.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ROWS = 40
_LINEAR_RANGE = 50  # On a linear axis, a row this many times smaller than the largest shrinks to a dot.
_REACH = 0.5  # How far unpenalised estimates may stretch the axis each way, as a share of what the rest needs.
_MOST_LABELS = 8
_MOST_PROMINENT = 200


def plot_estimates(estimates: Estimates, title: str, ax: "Axes | None") -> "Axes":
    """A term with many levels shows only its most notable."""
    rows = without_crowds(estimates)
    names, columns = [estimates.label(j) for j in rows], {key: own[rows] for key, own in estimates.columns.items()}
    title += f" ({rows.size} of {len(estimates.names):,} rows)" * (rows.size < len(estimates.names))
    if len(names) <= MOST_ROWS:
        ax = style.axes_or_new(ax, 8, 1.5 + 0.3 * max(len(names), 3))
        _draw_rows(ax, names, columns, estimates.center[rows], estimates.level)
    else:
        ax = style.axes_or_new(ax, 10, 5)
        _draw_overview(ax, names, columns, estimates.center[rows], estimates.level)
    style.add_heading(ax, title, width=90)
    return ax


def _modes(removed: Array, mode: Array, center: Array) -> list[tuple[Array, dict[str, Any]]]:
    """The positions and look of the modes that the penalty removed, and of those it kept, where there are any."""
    diamond: dict[str, Any] = {"marker": "D", "color": style.MODE, "linestyle": "none"}
    held = "mode exactly at the centre" if center.any() else "mode exactly 0"
    kinds = [
        (removed, diamond | {"label": held, "markerfacecolor": "white"}),
        (~removed & ~np.isnan(mode), diamond | {"label": "mode"}),
    ]
    return [(np.flatnonzero(chosen), look) for chosen, look in kinds if chosen.any()]


def _unpenalised(columns: Mapping[str, Array], arrows: str) -> list[tuple[Array, Array, dict[str, Any]]]:
    """Positions, values and looks. A wild estimate would squash the rest, so it becomes one of two ``arrows``."""
    if "unpenalised" not in columns:
        return []
    values, rest = columns["unpenalised"], np.concatenate([[0], columns["lower"], columns["upper"], columns["mode"]])
    low, high = np.nanmin(rest), np.nanmax(rest)
    shown = np.clip(values, low - _REACH * (high - low), high + _REACH * (high - low))
    off_scale = "unpenalised, off scale"
    kinds = [
        (values == shown, "x", "unpenalised"),
        (values < shown, arrows[0], off_scale),
        (values > shown, arrows[1], "_" if (values < shown).any() else off_scale),  # One legend entry for both.
    ]
    plain: dict[str, Any] = {"color": style.REFERENCE, "linestyle": "none", "markerfacecolor": "none"}
    return [
        (np.flatnonzero(chosen), shown[chosen], plain | {"marker": marker, "label": label})
        for chosen, marker, label in kinds
        if chosen.any()
    ]


def _draw_rows(ax: "Axes", names: Sequence[str], columns: Mapping[str, Array], center: Array, level: str) -> None:
    rows = np.arange(len(names))
    _choose_scale(ax, np.maximum(np.abs(columns["lower"]), np.abs(columns["upper"])))
    ax.axvline(0, color=style.REFERENCE, linewidth=0.7)
    ax.hlines(rows, columns["lower"], columns["upper"], color=style.POSTERIOR, linewidth=2)
    ax.plot(columns["mean"], rows, "o", color=style.POSTERIOR, markersize=5, label=f"posterior mean, {level} interval")
    # A quarter of a row above and below, as estimates that agree would otherwise hide each other.
    for chosen, look in _modes(columns["exact_zero"], columns["mode"], center):
        ax.plot(columns["mode"][chosen], chosen - 0.25, markersize=5, **look)
    for chosen, values, look in _unpenalised(columns, "<>"):
        ax.plot(values, chosen + 0.25, markersize=5, **look)
    style.name_rows(ax, [short_label(name, 52) for name in names])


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
    ax.vlines(place, scaled["lower"], scaled["upper"], color=style.POSTERIOR_LIGHT, linewidth=size / 2, zorder=1)
    ax.plot(
        place, scaled["mean"], "o", color=style.POSTERIOR, markersize=size, label=f"posterior mean, {level} interval"
    )
    small: dict[str, Any] = {"markersize": size, "markeredgewidth": size / 4}
    for chosen, look in _modes(columns["exact_zero"], columns["mode"], center):
        prominent = look["label"] == "mode" and chosen.size <= _MOST_PROMINENT
        look["label"] += f" ({chosen.size:,})"
        ax.plot(chosen, scaled["mode"][chosen], **look, **({"markersize": 5} if prominent else small))
    for chosen, values, look in _unpenalised(scaled, "v^"):
        ax.plot(chosen, values, zorder=1.5, **look, **small)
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
