"""A fit as one HTML page that needs no other file, and a mode as text."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesreg import __version__
from bayesreg.cli.output import png
from bayesreg.labels import short_label
from bayesreg.plots.diagnostics import plot_effects, plot_traces
from bayesreg.results.comparison import Comparison
from bayesreg.results.convergence import ESS_PER_CHAIN
from bayesreg.results.mode import Mode
from bayesreg.results.posterior import Posterior
from bayesreg.results.printout import MOST_ROWS, element, format_number

_HEAD = """<!doctype html><html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1"><style>
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 60rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.5rem } h2 { font-size: 1.15rem; margin-top: 2rem }
img { max-width: 100%; width: 52rem }
table { border-collapse: collapse; display: block; overflow-x: auto; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .7rem; text-align: right; white-space: pre }
th:first-child, td:first-child { text-align: left }
thead, tbody { border-bottom: 1px solid #999 } tbody tr:nth-child(odd) { background: #f3f3f3 }
.warning { border-left: 4px solid #D55E00; background: #fdf1e8; padding: .5rem .8rem }
</style>"""


def render_report(name: str, fit: Mode | Posterior, comparison: Comparison | None, said: Sequence[str]) -> str:
    """``said`` is what the command chose and warned of."""
    warnings = [line for line in said if line.startswith("Warning: ")]
    parts = [_HEAD, element("title", f"bayesreg: {name}"), "</head><body>", element("h1", f"Fit of {name}")]
    parts += [f'<div class="warning">{element("span", line)}</div>' for line in warnings]
    parts += [_list([*(line for line in said if line not in warnings), f"Strength: {fit.strength}."])]
    if isinstance(fit, Mode):
        parts += _mode_section(fit)
    elif comparison is not None:
        parts += ["<h2>Mode and posterior</h2>", _image(comparison.plot, "Coefficients"), comparison._repr_html_()]
    parts += ["<h2>Diagnostics</h2>", _list(_diagnostics(fit))]
    if isinstance(fit, Posterior) and not fit._run.approximate:
        parts.append(_image(lambda: plot_traces(_slowest_draws(fit)), "The chains that mixed most slowly"))
    return "\n".join([*parts, element("p", f"Made by bayesreg {__version__}."), "</body></html>\n"])


def _list(lines: Sequence[str]) -> str:
    return f"<ul>{''.join(element('li', line) for line in lines)}</ul>"


def _image(draw: Any, description: str) -> str:
    return f'<img alt="{description}" src="data:image/png;base64,{base64.b64encode(png(draw)).decode()}">'


def _diagnostics(fit: Mode | Posterior) -> list[str]:
    mode, lines = fit if isinstance(fit, Mode) else fit.mode, []
    if mode is not None:
        lines.append(
            f"The {'local ' * mode.local}mode {'is certified' if mode.converged else 'did NOT converge'}: its largest "
            f"violation of optimality is {mode.optimality:.1e} of the strength."
        )
        lines += ["It is not unique: other coefficients fit as well."] * (not mode.unique)
    if isinstance(fit, Posterior):
        run, (chains, draws) = fit._run, fit._intercept.shape
        if not np.isnan(run.ess).all():
            lines += [
                f"{chains} chains of {draws:,} draws by {run.sampler}, with {run.diverging.sum()} divergences.",
                f"The largest R-hat is {np.nanmax(run.rhat):.3f}; it should be at most {run.rhat_limit()}.",
                f"The smallest effective sample size is {np.nanmin(run.ess):,.0f}; it should be at least "
                f"{ESS_PER_CHAIN * chains}.",
            ]
        lines += run.caveats()
    return lines


def _slowest_draws(posterior: Posterior) -> dict[str, Any]:
    labels, count = posterior._labels(), posterior._coef.shape[2]
    others = [posterior._intercept, *posterior._scales.values()]
    return {
        labels[row]: posterior._coef[..., row - 1] if 0 < row <= count else others[max(row - count, 0)]
        for row in np.argsort(posterior._run.ess)[:3].tolist()
    }


def _shown(mode: Mode) -> tuple[Any, Any, str]:
    """The coefficients to list, every effect per sd of its column, and what was left out."""
    effects, count = mode.coef * np.sqrt(mode._setting.column_variance), np.count_nonzero(mode.coef)
    if mode.coef.size <= MOST_ROWS:
        return np.arange(mode.coef.size), effects, ""
    shown = np.argsort(-np.abs(effects), kind="stable")[: min(count, MOST_ROWS)]
    return shown, effects, f"These are the largest {shown.size} effects of {count:,}; coefficients.csv has them all."


def _rows(mode: Mode) -> list[tuple[str, str]]:
    names = mode.feature_names
    values = [*((names[j], mode.coef[j]) for j in _shown(mode)[0]), ("intercept", mode.intercept)]
    return [(short_label(name), format_number(value)) for name, value in values]


def describe_mode(mode: Mode) -> str:
    rows = [("", "mode"), *_rows(mode)]
    width = max(len(name) for name, _ in rows)
    return "\n".join(
        [repr(mode), "", *(f"{name:{width}}  {value:>10}" for name, value in rows), _shown(mode)[2]]
    ).strip()


def _mode_section(mode: Mode) -> list[str]:
    shown, effects, remark = _shown(mode)
    names = mode.feature_names
    body = "".join(f"<tr>{element('td', name)}{element('td', value)}</tr>" for name, value in _rows(mode))
    figure = _image(lambda: plot_effects([names[j] for j in shown], effects[shown]), "Effects") if shown.size else ""
    table = f"<table><thead><tr><th></th><th>mode</th></tr></thead><tbody>{body}</tbody></table>"
    return ["<h2>Mode</h2>", figure, table, element("p", remark)]
