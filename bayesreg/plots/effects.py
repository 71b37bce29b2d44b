"""The prediction as one column varies: curves with bands for a number, points with intervals for levels."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARKERS = "os^vPX"


class Curve(NamedTuple):
    """``posterior`` has the mean, lower and upper. Either it or ``mode`` may be absent."""

    label: str | None
    mode: Array | None
    posterior: Mapping[str, Array] | None


def plot_curves(
    values: Array | list[str], curves: Sequence[Curve], *, column: str, height: str, title: str, ax: "Axes | None"
) -> "Axes":
    """``values`` are numbers, or the names of levels."""
    if isinstance(values, list):
        ax = style.axes_or_new(ax, 7, 1.7 + max(len(values), 3) * (0.2 + 0.1 * len(curves)))
        _draw_levels(ax, values, curves)
        column, height = height, column
    else:
        ax = style.axes_or_new(ax, 7, 4.5)
        _draw_lines(ax, values, curves)
    ax.set_xlabel(column, **style.PLAIN_TEXT)
    ax.set_ylabel(height, **style.PLAIN_TEXT)
    several = len(curves) > 1
    what = "" if not several else ": mode" if curves[0].posterior is None else ": posterior mean, 95% interval"
    style.add_heading(ax, title + what, width=90, handle=2)
    return ax


def _looks(curves: Sequence[Curve]) -> list[tuple[int, Array, Mapping[str, Array] | None, dict[str, Any]]]:
    """Each curve's number, heights, band and look. One curve shows its mode too; several would be a tangle."""
    if len(curves) == 1:
        _, mode, band = curves[0]
        posterior = {"color": style.POSTERIOR, "label": "posterior mean, 95% interval"}
        looks = [] if band is None else [(0, band["mean"], band, posterior)]
        return looks + ([] if mode is None else [(1, mode, None, {"color": style.MODE, "label": "mode"})])  # type: ignore
    # matplotlib hides a label that starts with an underscore.
    return [
        (k, np.asarray(mode if band is None else band["mean"]), band, {"color": style.SERIES[k], "label": f" {label}"})
        for k, (label, mode, band) in enumerate(curves)
    ]


def _draw_lines(ax: "Axes", values: Array, curves: Sequence[Curve]) -> None:
    for k, heights, band, look in _looks(curves):
        if band is not None:
            ax.fill_between(values, band["lower"], band["upper"], color=look["color"], alpha=0.2, linewidth=0)
        ax.plot(values, heights, linestyle=style.DASHES[k], **look)
    ax.margins(x=0)


def _draw_levels(ax: "Axes", levels: list[str], curves: Sequence[Curve]) -> None:
    rows, looks = np.arange(len(levels)), _looks(curves)
    for place, (k, heights, band, look) in enumerate(looks):
        at = rows + 0.7 * ((place + 0.5) / len(looks) - 0.5)
        if band is not None:
            ax.hlines(at, band["lower"], band["upper"], color=look["color"], linewidth=2)
        ax.plot(heights, at, "D" if look["label"] == "mode" else _MARKERS[k], markersize=5, **look)
    style.name_rows(ax, levels)
