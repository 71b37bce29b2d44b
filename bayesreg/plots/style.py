"""What all figures share. Colours are Okabe and Ito's colour-blind safe ones, and shape always repeats colour."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POSTERIOR = "#0072B2"
POSTERIOR_LIGHT = "#B5DCF3"
MODE = "#D55E00"
REFERENCE = "#555555"
GUIDE = "#E6E6E6"
SERIES = (POSTERIOR, MODE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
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


def add_heading(ax: "Axes", title: str) -> None:
    """A title with the legend under it, both above the data so that they hide nothing."""
    legend = ax.legend(
        loc="lower left", bbox_to_anchor=(0, 1), ncols=5, frameon=False, fontsize=8, borderaxespad=0.2, borderpad=0,
        columnspacing=1, handlelength=1, handletextpad=0.4,
    )  # fmt: skip
    extra_rows = max(len(legend.texts) - 1, 0) // 5
    ax.set_title(title, loc="left", fontsize=11, pad=22 + 12 * extra_rows, **PLAIN_TEXT)
