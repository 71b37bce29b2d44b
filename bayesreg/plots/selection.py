"""Predictive performance against the number of columns."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bayesreg.analysis.selection.columns import size_curve
from bayesreg.messages.labels import short_label
from bayesreg.plots.style import MODE, PLAIN_TEXT, POSTERIOR, REFERENCE, add_heading, axes_or_new
from bayesreg.records.training import event_note

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayesreg.results.selection import Selection

_MOST_NAMED = 35


def plot_sizes(selection: Selection, ax: Axes | None) -> Axes:
    """Each size is labelled with the column that it adds, while the names have room."""
    ax, curve, chosen = axes_or_new(ax, 7.5, 4.5), size_curve(selection), selection.size
    sizes, added, difference, se = (curve[name].to_numpy() for name in ("size", "feature", "elpd_diff", "dse"))
    ax.axhline(0, color=REFERENCE, linestyle="--", linewidth=1, label="whole posterior")
    ax.vlines(sizes, difference - se, difference + se, color=POSTERIOR, linewidth=1)
    ax.plot(sizes, difference, "o-", color=POSTERIOR, markersize=4, label="projection, with its standard error")
    ax.plot(chosen, difference[sizes == chosen], "D", color=MODE, markersize=8, label=f"chosen: {chosen}")
    named = sizes.size <= _MOST_NAMED
    if named:
        labels = [f"{short_label(name, 20)}  {size}".lstrip() for size, name in zip(sizes, added, strict=True)]
        ax.set_xticks(sizes, labels, rotation=45, ha="right", rotation_mode="anchor", fontsize=8, **PLAIN_TEXT)
    ax.set(xlabel="column added, and size" if named else "size", ylabel="held-out elpd minus the whole posterior's")
    add_heading(ax, f"Size against performance{event_note(selection.training)}")
    return ax
