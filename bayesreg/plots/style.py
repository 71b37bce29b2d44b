"""What all figures share. Colours are Okabe and Ito's colour-blind safe ones, and shape always repeats colour."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.guards.arguments import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POSTERIOR = "#0072B2"
POSTERIOR_LIGHT = "#B5DCF3"
MODE = "#D55E00"
REFERENCE = "#555555"
REGION = "#009E73"
GUIDE = "#E6E6E6"
SERIES = (POSTERIOR, MODE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # For any text that holds a user's words.


def axes_or_new(ax: "Axes | None", width: float, height: float) -> "Axes":
    """The caller's Axes, or those of a new figure with this size in inches."""
    from matplotlib.axes import Axes

    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()
    elif not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, or None for a new figure; got {type(ax).__name__}")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def row_of_axes(ax: Any, count: int, width: float, height: float) -> Array:
    """The caller's ``count`` Axes, or a new row of them, each of this size in inches."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(count * width, height), layout="constrained").subplots(1, count)
    axes = np.ravel(np.array(ax, dtype=object))
    if axes.size != count or any(panel is None for panel in axes):
        raise ValueError(f"ax must hold {count} Axes, as from pyplot.subplots(1, {count}); got {ax!r}")
    for panel in axes:
        axes_or_new(panel, width, height)
    return axes


def cross_hairs(ax: "Axes", center: Array) -> None:
    """For a square picture of two coefficients, which has room for few ticks."""
    ax.locator_params(nbins=6)
    ax.axvline(center[0], color=REFERENCE, linewidth=0.6, zorder=1)
    ax.axhline(center[1], color=REFERENCE, linewidth=0.6, zorder=1)


def add_heading(ax: "Axes", title: str, *, width: int | None = None, handle: float = 1) -> None:
    """A title with the legend under it, both above the data so that they hide nothing.

    A narrow panel gives the ``width`` of its legend, in letters. Dashed lines need a longer ``handle``.
    """
    longest = max(map(len, ax.get_legend_handles_labels()[1]), default=0)
    columns = 5 if width is None else min(max(width // (longest + 2), 1), 5)
    legend = ax.legend(
        loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False, fontsize=8, borderaxespad=0.2,
        borderpad=0, columnspacing=1, handlelength=handle, handletextpad=0.4,
    )  # fmt: skip
    for text in legend.texts:
        text.set(**PLAIN_TEXT)
    extra_rows = max(len(legend.texts) - 1, 0) // columns
    ax.set_title(title, loc="left", fontsize=11, pad=22 + 12 * extra_rows, **PLAIN_TEXT)


def name_rows(ax: "Axes", names: Sequence[str]) -> None:
    """For a figure with a row for each name, from the top, on alternating stripes."""
    for row in range(0, len(names), 2):
        ax.axhspan(row - 0.5, row + 0.5, color=GUIDE, alpha=0.5, linewidth=0, zorder=0)
    ax.set_yticks(range(len(names)), names, **PLAIN_TEXT)
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)
