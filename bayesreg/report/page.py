"""What goes into a fit's one HTML page, which needs no other file. ``rendering/templates/report.html`` lays it out."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesreg import __version__
from bayesreg.analysis.checks.printout import check_printout
from bayesreg.analysis.printing import spread_lines
from bayesreg.analysis.strength import strength_of
from bayesreg.fitting.accuracy import Accuracy
from bayesreg.plots.diagnostics import plot_traces, separate_axes
from bayesreg.plots.effect_curves import plot_effect
from bayesreg.plots.images import draw_off_screen, png
from bayesreg.records.run import ESS_PER_CHAIN, Run
from bayesreg.rendering.printout import Printout, render
from bayesreg.rendering.words import name, words
from bayesreg.report.answer import ASSOCIATION, Answer
from bayesreg.report.effects import TOLD_COLUMNS
from bayesreg.report.picture import Picture
from bayesreg.report.sentences import FEW_ROWS
from bayesreg.results.check import Check
from bayesreg.results.mode import Mode
from bayesreg.results.posterior import Posterior


def render_report(
    file: str, fit: Mode | Posterior, answer: Answer, accuracy: Accuracy, printout: Printout, check: Check | None,
    said: Sequence[str],
) -> str:  # fmt: skip
    """``said`` is what the command chose and warned of, besides the problems in the ``answer``."""
    family, effects = fit.training.family, answer.effects
    warnings = [line for line in said if line.startswith("Warning: ")]
    choices = [line for line in said if line not in warnings]
    units = f"the {family.link.scale} of the mean" if family.link.gives_ratios else "the target's units"
    has_both = fit.has_draws and fit.mode is not None
    has_chains = fit.has_draws and not fit.run.approximate
    draw_off_screen()
    return render(
        "report.html",
        title=words("Predicting ", name(fit.training.encoding.response or "label"), " in ", name(file)),
        answer=answer,
        warnings=warnings,
        effects=effects,
        association=ASSOCIATION,
        few_rows=FEW_ROWS,
        effects_picture=Picture.of(effects, with_mode=False) if effects.drawn else None,
        mode_picture=Picture.of(effects, with_mode=True) if effects.drawn and has_both else None,
        curves=[
            _image(plot_effect(effects.table.fit, column, None, None, None))
            for column in list(effects.curves)[:TOLD_COLUMNS]
        ],
        units=family.response.words.coefficient_unit or units,
        printout=printout,
        accuracy=accuracy,
        checks=None if check is None else check_printout(check),
        panels=[] if check is None else list(map(_image, check.plot(separate_axes(4)))),
        of_hazards=family.has_baseline,
        computation=_computation(fit),
        traces=_image(plot_traces(_slowest_draws(fit))) if has_chains else None,
        choices=[*choices, f"Strength: {strength_of(fit)}.", *(f"The {line}." for line in spread_lines(fit))],
        version=__version__,
    )


def _image(ax: Any) -> str:
    return base64.b64encode(png(ax, 160)).decode()


def _computation(fit: Mode | Posterior) -> list[str]:
    mode, lines = fit.mode if fit.has_draws else fit, []
    if mode is not None:
        lines.append(
            f"The search for the {'local ' * mode.local}mode {'converged' if mode.converged else 'did NOT converge'}: "
            f"its largest violation of optimality is {mode.optimality:.1e} of the strength."
        )
        lines += ["The mode is not unique: other coefficients fit as well."] * (not mode.unique)
    if fit.has_draws:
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


def _slowest_draws(posterior: Any) -> dict[str, Any]:
    labels, rows, shape = posterior.labels, posterior.training.coefficient_rows, posterior.coef.shape[:2]

    def draws(row: int) -> Any:
        if row >= rows.stop:
            return posterior.scales[labels[row]]
        values, first = (posterior.intercept, 0) if row < rows.start else (posterior.coef, rows.start)
        return values.reshape(*shape, -1)[..., row - first]

    return {labels[row]: draws(row) for row in np.argsort(posterior.run.ess)[:3].tolist()}
