"""Estimates and intervals on one axis, drawn in HTML so that the labels wrap and stay legible at any width."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from bayesreg.cli.sentences import Narrator
from bayesreg.cli.wording import Words

STYLE = """
figure { margin: 1rem 0 } figcaption { color: #555; font-size: .9rem; margin-top: .4rem }
.row { padding: .15rem .5rem; font-size: .9rem; line-height: 1.3 } .row:nth-child(odd) { background: #f5f5f5 }
.row bdi { background: none; padding: 0 } .row bdi:first-child { font-weight: 600 }
.track { position: relative; height: 1.2rem; margin: 0 1.3rem; print-color-adjust: exact }
.track span { position: absolute; top: 50%; transform: translate(-50%, -50%); box-sizing: border-box }
.track .zero { height: 100%; border-left: 1px solid #555 }
.track .bar { height: 3px; background: #0072B2; transform: translateY(-50%) }
.track .dot { width: 11px; height: 11px; border: 2px solid #0072B2; border-radius: 50%; background: #0072B2 }
.unclear .bar { background: #888 } .unclear .dot { border-color: #666; background: #fff }
.track .mode { width: 3px; height: 100%; background: #D55E00 }
.row.axis { background: none; border-top: 1px solid #999 } .axis span { white-space: nowrap; font-size: .8rem }
@media (min-width: 40rem) { .row { display: grid; grid-template-columns: 2fr 3fr; align-items: center } }
"""


def picture(effects: Narrator, caption: Words, *, with_mode: bool) -> str:
    """A row for each effect that is drawn. A figure that is absent or NaN gets no mark."""
    keys = effects.point, "lower", "upper", "mode" if with_mode else ""
    figures = np.array([[told.figures.get(key, np.nan) for key in keys] for told in effects.drawn])
    values = np.append(0, figures)
    low, high = values[np.isfinite(values)].min(), values[np.isfinite(values)].max()
    low, high = (-1, 1) if low == high else (low - 0.02 * (high - low), high + 0.02 * (high - low))

    def at(value: float) -> float:
        return 100 * (value - low) / (high - low)

    def mark(kind: str, value: float, more: str = "", text: str = "") -> str:
        return f'<span class="{kind}" style="left:{at(value):.1f}%{more}">{text}</span>' if np.isfinite(value) else ""

    lines = [
        f'<div class="row{"" if told.clear else " unclear"}"><div>{told.label.html}</div><div class="track">'
        f"{mark('zero', 0)}{mark('bar', lower, f';width:{at(upper) - at(lower):.1f}%')}"
        f"{mark('dot', point)}{mark('mode', mode)}</div></div>"
        for told, (point, lower, upper, mode) in zip(effects.drawn, figures, strict=True)
    ]
    ticks = [tick for tick in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high) if low <= tick <= high]
    axis = "".join(mark("tick", tick, text=_tick(tick, high - low)) for tick in ticks)
    lines.append(f'<div class="row axis"><div></div><div class="track">{axis}</div></div>')
    return f"<figure>{''.join(lines)}<figcaption>{caption.html}</figcaption></figure>"


def _tick(value: float, span: float) -> str:
    if abs(value) < 1e-9 * span:
        return "0"
    if not 1e-3 < span < 1e10:
        return f"{value:+.1e}".replace(".0e", "e").replace("e+", "e")
    unit, letter = (1e6, "M") if span > 2e6 else (1e3, "k") if span > 2e4 else (1, "")
    return f"{'+' if value > 0 else '−'}{abs(value) / unit:,.6g}{letter}"
