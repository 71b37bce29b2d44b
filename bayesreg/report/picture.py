"""Where the marks of a picture of effects lie, in hundredths of its width."""

from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from bayesreg.rendering.words import Words
from bayesreg.report.sentences import Narrator


class PictureRow(NamedTuple):
    """A figure that is absent is None, and gets no mark."""

    label: Words
    clear: bool
    point: float | None
    lower: float | None
    width: float | None
    mode: float | None


class Picture(NamedTuple):
    rows: list[PictureRow]
    zero: float
    ticks: list[tuple[float, str]]

    @classmethod
    def of(cls, effects: Narrator, *, with_mode: bool) -> "Picture":
        keys = effects.point, "lower", "upper", "mode" if with_mode else ""
        figures = np.array([[told.figures.get(key, np.nan) for key in keys] for told in effects.drawn])
        values = np.append(0, figures[np.isfinite(figures)])
        margin = 0.02 * np.ptp(values) or 1.0
        low, high = values.min() - margin, values.max() + margin
        scale = 100 / (high - low)
        places = scale * (figures - low)
        places[:, 2] -= places[:, 1]
        rows = [
            PictureRow(told.label, told.clear, *(x if np.isfinite(x) else None for x in own))
            for told, own in zip(effects.drawn, places.tolist(), strict=True)
        ]
        ticks = [tick for tick in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high) if low <= tick <= high]
        return cls(rows, -scale * low, [(scale * (tick - low), _tick(tick, high - low)) for tick in ticks])


def _tick(value: float, span: float) -> str:
    if abs(value) < 1e-9 * span:
        return "0"
    if not 1e-3 < span < 1e10:
        return f"{value:+.1e}".replace(".0e", "e").replace("e+", "e")
    unit, letter = (1e6, "M") if span > 2e6 else (1e3, "k") if span > 2e4 else (1, "")
    return f"{'+' if value > 0 else '−'}{abs(value) / unit:,.6g}{letter}"
