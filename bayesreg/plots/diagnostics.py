"""Figures for the command line's report."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from bayesreg.guards.arguments import Array
from bayesreg.messages.labels import short_label
from bayesreg.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDTH = 4.2  # Inches: about a phone's, so that the text keeps its size there.


def plot_traces(draws: Mapping[str, Array]) -> "Axes":
    """A panel for each parameter's (chains, draws) array. Returns the last."""
    from matplotlib import pyplot

    size = _WIDTH, 0.6 + 1.1 * len(draws)
    panels = pyplot.subplots(len(draws), figsize=size, sharex=True, squeeze=False, layout="constrained")[1][:, 0]
    for panel, (name, chains) in zip(panels, draws.items(), strict=True):
        ax = style.axes_or_new(panel, *size)
        ax.set_prop_cycle(color=style.SERIES)
        ax.plot(chains.T, linewidth=0.4, alpha=0.7)
        ax.margins(x=0)
        ax.set_title(short_label(name), loc="left", fontsize=10, **style.PLAIN_TEXT)
    ax.set_xlabel("draw")
    return ax


def separate_axes(count: int) -> list["Axes"]:
    """Each on a figure of its own."""
    return [style.axes_or_new(None, _WIDTH, 3.2) for _ in range(count)]
