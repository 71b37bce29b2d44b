"""Figures for the command line's report."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from bayesreg.arguments import Array
from bayesreg.labels import short_label
from bayesreg.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_traces(draws: Mapping[str, Array]) -> "Axes":
    """A panel for each parameter's (chains, draws) array. Returns the last."""
    from matplotlib import pyplot

    size = 8, 0.8 + 1.3 * len(draws)
    panels = pyplot.subplots(len(draws), figsize=size, sharex=True, squeeze=False, layout="constrained")[1][:, 0]
    for panel, (name, chains) in zip(panels, draws.items(), strict=True):
        ax = style.axes_or_new(panel, *size)
        ax.set_prop_cycle(color=style.SERIES)
        ax.plot(chains.T, linewidth=0.4, alpha=0.7)
        ax.margins(x=0)
        ax.set_title(short_label(name), loc="left", fontsize=10, **style.PLAIN_TEXT)
    ax.set_xlabel("draw (the parameters that mixed most slowly; their chains should overlap)")
    return ax


def plot_effects(names: Sequence[str], effects: Array) -> "Axes":
    ax = style.axes_or_new(None, 8, 1 + 0.25 * max(len(names), 3))
    ax.barh(range(len(names)), effects, color=style.MODE, height=0.6)
    ax.axvline(0, color=style.REFERENCE, linewidth=0.7)
    ax.set_yticks(range(len(names)), [short_label(name) for name in names], **style.PLAIN_TEXT)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.set_xlabel("mode, per standard deviation of its column")
    return ax
