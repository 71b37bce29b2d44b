"""Survival curves."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.messages.labels import short_label
from bayesreg.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayesreg.results.survival import Survival


def plot_survival(survival: Survival, labels: Any, ax: Axes | None) -> Axes:
    count, most = len(survival.curves), len(style.DASHES)
    if count > most:
        raise ValueError(f"there are {count:,} curves, and one plot can tell {most} apart; give survival fewer rows")
    labels = [f"row {k}" for k in range(count)] if labels is None else [short_label(str(each), 24) for each in labels]
    if len(labels) != count:
        raise ValueError(f"labels has {len(labels)} names for {count} curves; give one for each")
    ax, order = style.axes_or_new(ax, 7, 4.5), np.argsort(survival.times)
    for k, (color, dashes, label) in enumerate(zip(style.SERIES, style.DASHES, labels, strict=False)):
        if survival.lower is not None and survival.upper is not None:
            band = survival.lower[k, order], survival.upper[k, order]
            ax.fill_between(survival.times[order], *band, step="post", color=color, alpha=0.2, linewidth=0)
        # matplotlib hides a label that starts with an underscore.
        ax.step(
            survival.times[order], survival.curves[k, order], where="post", color=color, ls=dashes, label=f" {label}"
        )
    ax.set(xlabel="time", ylabel="probability of no event yet", ylim=(0, 1.02))
    ax.margins(x=0)
    bands = "" if survival.lower is None else f": posterior mean, {100 * survival.prob:g}% band"
    style.add_heading(ax, f"Survival{bands}", width=90, handle=2)
    return ax
