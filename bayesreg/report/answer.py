"""The short answer that opens both the report and standard output."""

import textwrap
from collections.abc import Callable
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from bayesreg.analysis.checks.criterion import Context, Remedy
from bayesreg.analysis.checks.wording import Misfit, told
from bayesreg.analysis.held_out import HeldOut, Ranking
from bayesreg.fitting.accuracy import Accuracy
from bayesreg.inputs.dataset import Dataset
from bayesreg.messages.labels import counted, printable
from bayesreg.records.training import Training
from bayesreg.rendering.numbers import percent, rounded
from bayesreg.rendering.printout import WIDTH, bullet
from bayesreg.rendering.words import Words, name, words
from bayesreg.report.sentences import EffectSentence, Narrator, Paragraph, listed_names
from bayesreg.results.mode import Mode
from bayesreg.results.posterior import Posterior

_PRINTED_EFFECTS, _NAMED_IN_HEADLINE = 5, 4
Command = Callable[[dict[str, Any] | None], str]
_CLEAR_GAIN = 1.645  # Standard errors, one-sided at 5%.
_PLAIN_GAIN = 0.5  # A halved error is no chance, though a few large rows may give it a wide standard error.
_LOW_COVERAGE = 0.9
ASSOCIATION = (
    "Each effect compares rows that are alike in the other columns. It is an association, and need not be a cause."
)


class Answer(NamedTuple):
    """``state`` is "passed", "failed" or "unchecked". ``problems`` are the sentences behind the ``verdict``."""

    headline: Words
    predicted: Words
    accuracy: Words
    verdict: str
    state: str
    problems: list[str]
    next_step: tuple[str, str]  # What it is for, and the command.
    effects: Narrator

    @classmethod
    def of(cls, fit: Mode | Posterior, accuracy: Accuracy, effects: Narrator, command: Command) -> "Answer":
        """``command`` gives the one that was run, with these options changed; or, for None, one that predicts."""
        data, words_of = fit.data.sample, fit.training.family.response.words
        if accuracy.ranking is None:
            is_binary = data.family.response.is_binary(data.weighted_rows().y)
            skill = _skill(accuracy, is_binary, 100 if words_of.percent_unit else 1, words_of.percent_unit)
        else:
            skill = _ranking_skill(accuracy.ranking, bool(fit.training.class_names))
        predicted, misfits = _predicted(fit.training, data, fit.data.response_mean(), effects), misfits_of(fit)
        options = next(
            (getattr(each.remedies[0], "options", None) for each in misfits if isinstance(each.remedies[0], Remedy)),
            None,
        )
        if not fit.has_draws:
            step = "For intervals and checks", command({"mode_only": False})
        else:
            step = (
                ("To follow the first remedy above", command(options))
                if options
                else ("To predict new rows", command(None))
            )
        return cls(_headline(effects), predicted, words(skill), *_verdict(fit, misfits, accuracy.rows), step, effects)

    def text(self) -> str:
        effects = self.effects
        lines = [
            textwrap.fill(line, WIDTH)
            for line in (self.headline.text, self.predicted.text, self.accuracy.text, self.verdict)
        ]
        lines += [*map(bullet, self.problems), f"{self.next_step[0]}: {self.next_step[1]}"]
        listed = [each for each in effects.paragraphs if each.listed]
        if effects.by_class:
            listed = [next(own) for _, own in groupby(listed, lambda each: each.of_class)]
        largest = [
            _largest(each, effects.point).sentence for each in listed[: None if effects.by_class else _PRINTED_EFFECTS]
        ]
        if sentences := [
            *largest,
            *(each for each, _ in effects.sets),
            *effects.groups,
            *filter(None, [effects.unclear]),
        ]:
            each_of = "class" if effects.by_class else "column"
            heading = f"The largest effects, one for each {each_of}; report.html has more. {ASSOCIATION}"
            lines += ["", textwrap.fill(heading, WIDTH), *(bullet(each.text) for each in sentences)]
        return "\n".join(lines)


def misfits_of(fit: Mode | Posterior) -> list[Misfit]:
    if not fit.has_draws or fit.findings is None:
        return []
    return told(Context(fit.findings, fit.training.family, fit.training.encoding, False, fit.training.role_columns))


def _largest(paragraph: Paragraph, point: str) -> EffectSentence:
    return max(paragraph.listed, key=lambda each: (each.clear, not each.rare, abs(each.figures[point])))


def _headline(effects: Narrator) -> Words:
    """What matters: any treatment, or else the largest clear effect, and the names of the others."""
    listed, sets = [each for each in effects.paragraphs if each.listed], [each for each, clear in effects.sets if clear]
    if not listed:
        none = "No column has a clear effect on " if effects.has_intervals else "The fit uses no column to predict "
        return sets[0] if sets else words(none, effects.outcome, ".")
    if not listed[0].is_asked and effects.by_class:  # Each class in turn has its own, so the first is not the largest.
        listed.sort(key=lambda each: -abs(_largest(each, effects.point).figures[effects.point]))
    first = _largest(listed[0], effects.point).sentence
    others = list(dict.fromkeys(each.column for each in listed if any(own.clear for own in each.effects)))
    if not (others := [column for column in others if column != listed[0].column]) or not effects.has_intervals:
        return first
    return words(first, " Also clear: ", listed_names(others, _NAMED_IN_HEADLINE), ".")


def _predicted(training: Training, data: Dataset, mean: float, effects: Narrator) -> Words:
    columns = len(training.encoding.columns) if training.encoding.terms else training.encoding.count
    rows = counted(training.rows, "row" if (data.weights == data.repeats).all() else "weighted row")
    opening = words("This model predicts ", effects.outcome)
    if training.class_names or training.family.response.is_time:
        found = (
            f"{len(training.class_names)} classes"
            if training.class_names
            else counted(int(data.y["status"] @ data.repeats), "event")
        )
        return words(opening, f" from {counted(columns, 'column')}. It was fitted to {rows}, with {found}.")
    sd = float(np.sqrt(np.average((training.family.response.numbers(data.y) - mean) ** 2, weights=data.weights)))
    usual = percent(mean) if training.family.response.is_label else rounded(mean, sd, 3)
    kind = ""
    if training.family.response.is_discrete and not training.family.response.is_label:
        kind = f", as a {'rate' if (data.y % 1).any() else 'count'},"
    offset: list[Words | str] = [", allowing for ", name(training.encoding.offset)] if training.encoding.offset else []
    return words(
        opening, kind,
        f" from {counted(columns, 'column')}", *offset,
        f". It was fitted to {rows}, "
        f"in which that averages {usual}.",
    )  # fmt: skip


def _skill(accuracy: Accuracy, binary: bool, factor: float, unit: str) -> str:
    if (rows := accuracy.rows) is None:
        return f"How well it predicts unseen rows was not measured: {accuracy.method}."
    error, baseline = rows.errors()
    if binary:
        hits, guesses = rows.hits()
        found = (
            f"On unseen rows it picks the right outcome {percent(hits)} of the time, against {percent(guesses)} "
            "without the columns."
        )
        if 0 < rows.y.mean() < 1:
            found += (
                f" Given one row of each outcome, it ranks them rightly {percent(rows.auc())} of the time, against "
                "50% by chance."
            )
    else:
        typical, plain = (rounded(factor * each, factor * abs(baseline - error) * 10, 3) for each in (error, baseline))
        found = f"On unseen rows it is typically off by {typical}{unit}, against {plain} without the columns."
    if rows.gain_in_errors() < _CLEAR_GAIN and error >= _PLAIN_GAIN * baseline:
        found += " The gain may be chance." if error < baseline else " So it predicts no better than the average."
    elif not binary:
        found += f" So the columns account for {percent(1 - (error / baseline) ** 2)} of its variance."
    if _has_intervals(rows):
        found += f" Its 95% intervals held {percent(rows.coverage())} of those rows."
    return found


def _ranking_skill(ranking: Ranking, of_classes: bool) -> str:
    right, baseline = percent(ranking.right), percent(ranking.baseline)
    if of_classes:
        found = f"On unseen rows it picks the right class {right} of the time, against {baseline} without the columns."
    else:
        found = (
            f"Given two unseen rows, it picks the one whose event comes first {right} of the time (the concordance), "
            "against 50% by chance."
        )
    is_clear = ranking.right - ranking.baseline > _CLEAR_GAIN * ranking.error
    return found if is_clear else f"{found} Any gain may be chance."


def _has_intervals(rows: HeldOut) -> bool:
    """An interval for one of two classes says nothing."""
    return not np.isnan(rows.covered).any() and not np.isin(rows.y, (0, 1)).all()


def _verdict(fit: Mode | Posterior, misfits: list[Misfit], rows: HeldOut | None) -> tuple[str, str, list[str]]:
    mode = fit.mode if fit.has_draws else fit
    troubled = fit.has_draws and bool(fit.troubles)
    unfinished = troubled or (mode is not None and not mode.converged)
    caution = " The computation did not settle, so all figures are rough: see the warnings." * unfinished
    if not fit.has_draws:
        verdict = "These effects are unsure: a mode alone has no intervals and no checks, so any of them may be chance."
        return verdict + caution, "failed" if unfinished else "unchecked", []
    problems = [printable(each.text) for each in misfits]
    if misfits and not unfinished and all(each.is_of_width for each in misfits):
        return "The model passed its checks, once some of the effects' intervals were widened.", "passed", problems
    if not problems and rows is not None and _has_intervals(rows):
        chance = 3 * np.sqrt(0.05 * 0.95 * np.sum(rows.shares**2))
        if rows.coverage() < min(_LOW_COVERAGE, 0.95 - chance):
            problems = [f"The 95% intervals are too narrow: they held only {percent(rows.coverage())} of unseen rows."]
    if problems:
        verdict = (
            f"The model did not pass its checks, which found {counted(len(problems), 'problem')}. Read "
            f"{'it' if len(problems) == 1 else 'them'} before quoting an effect or an interval."
        )
        return verdict + caution, "failed", problems
    if unfinished:
        return f"The checks found no misfit.{caution}", "failed", []
    return "The model passed its checks: they found no misfit large enough to change an interval.", "passed", []
