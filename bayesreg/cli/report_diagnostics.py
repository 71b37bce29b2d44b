"""The report's diagnostics: of the model, which may not suit the data, and apart from that of the computation."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesreg.analysis.checks.printout import check_cells, check_footnote
from bayesreg.cli.output import draw_off_screen, png
from bayesreg.labels import element
from bayesreg.model.accuracy import Accuracy
from bayesreg.plots.diagnostics import plot_traces, separate_axes
from bayesreg.records import ESS_PER_CHAIN, FitRecord, ModeRecord, PosteriorRecord, Run
from bayesreg.results.check import Check

_PANELS = (
    "The sizes of the errors, or a hazard ratio over time",
    "The errors along the predictions",
    "The errors along a column or the rows",
    "Intervals or probabilities against what happened",
)
_OF_RESIDUALS = (
    "A residual is a row's error, scaled so that it should seldom pass 2 either way. The dots should follow the blue "
    "band in the first picture, lie evenly about zero in the next two, and keep near the dashed line in the last."
)
_OF_HAZARDS = (
    "A residual is a row's event, 1 or 0, less what the model expects in its time. The points should keep near the "
    "dashed line in the first and last pictures, and the orange line near zero in the other two."
)


def bullets(lines: Sequence[str]) -> str:
    return f"<ul>{''.join(element('li', line) for line in lines)}</ul>" if lines else ""


def guide(line: str) -> str:
    """How to read what follows."""
    return f'<p class="guide">{element("span", line)}</p>'


def diagnostics(fit: FitRecord, accuracy: Accuracy, check: Check | None) -> list[str]:
    parts = ["<h2>Diagnostics</h2>"]
    if accuracy.rows is not None:
        method = (
            f'To test on unseen rows, {accuracy.method}. "Without the columns" is the same test of the overall '
            'average, allowing for any offset. "Typically off by" is the root mean square error. Rows that are unlike '
            "these, or come later in time, may be predicted less well."
        )
        parts += ["<h3>How was accuracy measured?</h3>", element("p", method)]
    elif accuracy.ranking is not None:
        parts += ["<h3>How was accuracy measured?</h3>", element("p", f"To test on unseen rows, {accuracy.method}.")]
    if check is not None:
        draw_off_screen()
        parts += ["<h3>Does the model suit the data?</h3>", *_checks(check)]
    reading = "These concern the arithmetic alone. A model that does not suit the data can pass them all."
    parts += ["<h3>Did the computation finish?</h3>", guide(reading), bullets(_computation(fit))]
    if isinstance(fit, PosteriorRecord) and not fit.run.approximate:
        reading = "The parameters that were hardest to sample. The colours should overlap, with no drift."
        parts += [guide(reading), image(plot_traces(_slowest_draws(fit)), "The chains that mixed most slowly")]
    return parts


def image(ax: Any, description: str) -> str:
    return f'<img alt="{description}" src="data:image/png;base64,{base64.b64encode(png(ax, 160)).decode()}">'


def _checks(check: Check) -> list[str]:
    """Each panel is an image of its own, so that they stack on a phone."""
    axes, footnote = separate_axes(len(_PANELS)), check_footnote(check.record)
    check.plot(axes)
    reading = _OF_HAZARDS if check.record.setting.family.has_baseline else _OF_RESIDUALS
    panels = "".join(map(image, axes, _PANELS))
    header = "".join(element("th", cell) for cell in ("check", "figure", "expected", "verdict"))
    body = "".join(
        f"<tr><td>{element('strong', title)}{element('div', meaning)}</td>"
        f"{''.join(element('td', cell) for cell in cells)}</tr>"
        for title, *cells, meaning in check_cells(check.record)
    )
    return [
        guide(f"Each figure should be near what is expected of a model that suits the data. {footnote}"),
        f'<table class="narrow"><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>',
        guide(reading),
        f"<div>{panels}</div>",
    ]


def _computation(fit: FitRecord) -> list[str]:
    mode, lines = fit if isinstance(fit, ModeRecord) else fit.mode, []
    if mode is not None:
        lines.append(
            f"The search for the {'local ' * mode.local}mode {'converged' if mode.converged else 'did NOT converge'}: "
            f"its largest violation of optimality is {mode.optimality:.1e} of the strength."
        )
        lines += ["The mode is not unique: other coefficients fit as well."] * (not mode.unique)
    if isinstance(fit, PosteriorRecord):
        lines += ([] if np.isnan(fit.run.ess).all() else _chains(fit.run)) + fit.run.caveats()
    return lines


def _chains(run: Run) -> list[str]:
    (chains, draws), diverged = run.diverging.shape, int(run.diverging.sum())
    covered = f" Other moves make up for {run.backed_up:,} of them, which do no harm." if run.backed_up else ""
    tail = "" if run.ess_tail is None else f", and {np.nanmin(run.ess_tail):,.0f} for the ends of intervals (tail ESS)"
    return [
        f"{chains} chains of {draws:,} draws by {run.sampler}, with {diverged:,} divergences (failed steps).{covered}",
        f"The largest R-hat is {np.nanmax(run.rhat):.3f}. Chains that agree give at most {run.rhat_limit()}.",
        f"The smallest effective sample size is {np.nanmin(run.ess):,.0f}{tail}. That is what the draws are worth as "
        f"independent ones, and should be at least {ESS_PER_CHAIN * chains}.",
    ]


def _slowest_draws(posterior: PosteriorRecord) -> dict[str, Any]:
    labels, rows, shape = posterior.labels(), posterior.setting.coefficient_rows, posterior.coef.shape[:2]

    def draws(row: int) -> Any:
        if row >= rows.stop:
            return posterior.scales[labels[row]]
        values, first = (posterior.intercept, 0) if row < rows.start else (posterior.coef, rows.start)
        return values.reshape(*shape, -1)[..., row - first]

    return {labels[row]: draws(row) for row in np.argsort(posterior.run.ess)[:3].tolist()}
