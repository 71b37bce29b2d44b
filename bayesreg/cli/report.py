"""A fit as one HTML page that needs no other file: the answer, the effects, and then the details."""

from collections.abc import Sequence

from bayesreg import __version__
from bayesreg.analysis.comparison.printout import Printout
from bayesreg.analysis.spreads import spread_lines
from bayesreg.analysis.strength import strength_of
from bayesreg.cli import picture
from bayesreg.cli.answer import ASSOCIATION, Answer
from bayesreg.cli.effects import TOLD_COLUMNS
from bayesreg.cli.mode_table import ModeTable
from bayesreg.cli.report_diagnostics import bullets, diagnostics, guide, image
from bayesreg.cli.sentences import FEW_ROWS, Narrator
from bayesreg.cli.wording import Words, name, words
from bayesreg.labels import element
from bayesreg.model.accuracy import Accuracy
from bayesreg.plots.effect_curves import plot_effect
from bayesreg.records import FitRecord, PosteriorRecord
from bayesreg.results.check import Check

_HEAD = """<!doctype html><html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">"""
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 52rem; margin: 1.5rem auto;
  padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem; line-height: 1.25 } h2 { font-size: 1.25rem; margin-top: 2.2rem } h3 { font-size: 1rem }
bdi { background: #eef2f5; padding: 0 .2em; border-radius: 3px } h1 bdi { background: none; padding: 0 }
ul { padding-left: 1.2rem } li { margin: .35rem 0 } li.unclear, .guide, footer { color: #555 }
img { max-width: 100%; width: 25rem }
table { border-collapse: collapse; display: block; overflow-x: auto; font-variant-numeric: tabular-nums;
  font-size: .85rem; overflow-wrap: normal }
th, td { padding: .15rem .5rem; text-align: right; white-space: pre }
th:first-child, td:first-child { text-align: left; unicode-bidi: plaintext }
.narrow td, .narrow th { padding: .15rem .3rem } .narrow td:first-child { white-space: normal; overflow-wrap: anywhere }
thead, tbody { border-bottom: 1px solid #999 } tbody tr:nth-child(odd) { background: #f3f3f3 }
.verdict, .warning { border-left: 4px solid #888; background: #f3f3f3; padding: .5rem .8rem; margin: .6rem 0 }
.verdict ul { margin: 0 } .passed { border-color: #009E73; background: #e8f6f1 }
.failed, .warning { border-color: #D55E00; background: #fdf1e8 }
"""


def render_report(
    file: str, fit: FitRecord, answer: Answer, accuracy: Accuracy, table: Printout | ModeTable,
    check: Check | None, said: Sequence[str],
) -> str:  # fmt: skip
    """``said`` is what the command chose and warned of, besides the problems in the ``answer``."""
    warnings = [line for line in said if line.startswith("Warning: ")]
    title = words("Predicting ", name(fit.setting.encoding.response or "label"), " in ", name(file))
    choices = [line for line in said if line not in warnings]
    parts = [
        f"{_HEAD}<style>{_STYLE}{picture.STYLE}</style>{element('title', title.text)}</head><body>",
        f"<h1>{title.html}</h1>{_paragraph(answer.predicted)}{_paragraph(answer.accuracy)}",
        f'<div class="verdict {answer.state}">{element("strong", answer.verdict)}{bullets(answer.problems)}</div>',
        *(f'<div class="warning">{element("span", line)}</div>' for line in warnings),
        *_effects(answer.effects, answer.state == "failed"),
        *_mode_and_posterior(fit, answer.effects, table),
        *diagnostics(fit, accuracy, check),
        "<h2>What was chosen</h2>",
        bullets([*choices, f"Strength: {strength_of(fit)}.", *(f"The {line}." for line in spread_lines(fit))]),
        f"{element('footer', f'Made by bayesreg {__version__}.')}</body></html>\n",
    ]
    return "\n".join(parts)


def _paragraph(text: Words | None) -> str:
    return "" if text is None else f"<p>{text.html}</p>"


def _effects(effects: Narrator, doubtful: bool) -> list[str]:
    reading = f"Columns come in order of how much they move the predictions over all rows. {ASSOCIATION}"
    marks = "A dot is the penalised fit's estimate, with no measure of its uncertainty."
    if effects.has_intervals:
        reading += ' "Likely" gives the 95% interval. Where that includes no change, the direction is unclear.'
        marks = "A dot is the best estimate and its line the 95% interval. Hollow grey dots are unclear."
    if "response" in effects.table.scales:
        reading += " Changes are averages over the rows."
    reading += " They come from a fit with the problems above, and may mislead." * doubtful
    items = []
    for paragraph in effects.paragraphs:
        own = "".join(
            f'<li class="{"clear" if told.clear else "unclear"}">{told.sentence.html}</li>'
            for told in paragraph.effects
        )
        items.append(own if paragraph.summary is None else f"<li>{paragraph.summary.html}<ul>{own}</ul></li>")
    parts = ["<h2>Effects</h2>", guide(reading), f"<ul>{''.join(items)}</ul>", _paragraph(effects.rest)]
    if effects.drawn:
        rare = any(told.rare for paragraph in effects.paragraphs for told in paragraph.effects)
        caption = words(
            "Change in ", effects.outcome, f"{', in ' * bool(effects.unit)}{effects.unit.strip()}. {marks} So that "
            "rows can be compared, each number is raised by its own typical spread (one standard deviation).",
            f" Levels with under {FEW_ROWS} rows are not drawn." * rare,
        )  # fmt: skip
        parts.append(picture.picture(effects, caption, with_mode=False))
    for column in list(effects.curves)[:TOLD_COLUMNS]:
        parts.append(image(plot_effect(effects.table.fit, column, None, None, None), "The curve of a smooth term"))
    return parts


def _mode_and_posterior(fit: FitRecord, effects: Narrator, table: Printout | ModeTable) -> list[str]:
    family = fit.setting.family
    units = family.response.words.coefficient_unit
    units = units or (f"the {family.link.scale} of the mean" if family.link.gives_ratios else "the target's units")
    scale = f"The table is in {units}, per unit of each column"
    if isinstance(table, ModeTable):
        reading = f"The mode is the penalised fit: one best answer, which may set small effects to zero. {scale}."
        return ["<h2>Mode</h2>", guide(reading), table.html()]
    reading = (
        "The mode is the penalised fit: one best answer, which may set small effects to zero. The posterior is the "
        "range of answers that the data allow, and is what this page quotes. Where they differ, the data leave room "
        "for doubt."
    )
    parts = ["<h2>Mode and posterior</h2>", guide(reading)]
    if isinstance(fit, PosteriorRecord) and fit.mode is not None and effects.drawn:
        caption = words("The same effects, with an upright orange mark at the mode.")
        parts.append(picture.picture(effects, caption, with_mode=True))
    more = "p_positive is the probability of an increase. On a narrow screen, the table slides sideways."
    return [*parts, guide(f"{scale}. {more}"), table.html()]
