"""Effects as plain sentences, largest first, in the columns' own units. They state associations, never causes."""

import math
import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from bayesreg.analysis.effects.definitions import Effect
from bayesreg.guards.arguments import Array
from bayesreg.messages.labels import counted
from bayesreg.records.training import Training
from bayesreg.rendering.numbers import rounded
from bayesreg.rendering.words import Words, name, words
from bayesreg.report.effects import TOLD_COLUMNS, EffectTable, find_curves

FEW_ROWS = 5
_MOST_LEVELS, _NOTABLE_LEVELS = 7, 4


class Column(NamedTuple):
    """The places of a column's effects, and its ``size``: the sd over rows of its part of the linear predictor."""

    places: Array
    size: float


def by_size(effects: Sequence[Effect], values: Array, total_rows: float) -> list[Column]:
    """Largest first in any units, for effects with these ``values`` on the link scale. A reference level's is 0."""
    columns = []
    for _, group in groupby(range(len(effects)), lambda k: (effects[k].of_class, effects[k].source.name)):
        places = np.array(list(group))
        if (spread := effects[places[0]].spread) is not None:
            size = abs(values[places[0]]) * spread.sd
        else:
            shares, own = np.array([effects[k].rows for k in places]) / total_rows, values[places]
            size = np.sqrt(max(shares @ own**2 - (shares @ own) ** 2, 0))
        columns.append(Column(places, float(size)))
    return sorted(columns, key=lambda column: -column.size)


def notable_levels(effects: Sequence[Effect], places: Array, values: Array, most: int) -> Array:
    """The levels that add most to their column's size, from the highest value to the lowest."""
    rows = np.array([effects[k].rows for k in places])
    chosen = places[np.argsort(-rows * values[places] ** 2, kind="stable")[:most]]
    return chosen[np.argsort(-values[chosen], kind="stable")]


class EffectSentence(NamedTuple):
    """One effect. ``label`` and ``figures`` are for pictures, where a number rises by its sd.

    A ``rare`` level has fewer than ``FEW_ROWS`` rows.
    """

    sentence: Words
    clear: bool
    label: Words
    figures: dict[str, float]
    rare: bool


class Paragraph(NamedTuple):
    """Of one column. ``summary`` stands for the levels that are left out."""

    effects: list[EffectSentence]
    summary: Words | None


def outcome(training: Training, of_class: int | None = None) -> Words:
    """What the model predicts, or its part for one class."""
    target = name(training.encoding.response or "label")
    response, data, template = training.family.response, training.data, training.family.response.words.prediction
    event = 1 if training.classes is None or not response.has_event else training.classes[1]
    if of_class is not None:
        template, event = "the probability that {y} is {event}", training.class_names[of_class]
    elif (
        response.has_trials and training.classes is None and data is not None and not response.is_binary(data.sample.y)
    ):
        template = "the proportion {y}"
    parts = {"{y}": target, "{event}": name(event) if isinstance(event, str) else f"{event:g}"}
    return words(*(parts.get(part, part) for part in re.split(r"(\{\w+\})", template)))


def step_for(effect: Effect) -> float:
    """A round change that is usual for the column: 1, unless its sd is far from that."""
    spread = effect.spread
    if spread is None or spread.binary or not spread.sd > 0 or (spread.whole and spread.sd < 10):
        return 1.0
    return 10.0 ** math.floor(math.log10(spread.sd) + (0.3 if spread.sd < 1 else 0.1 * (spread.sd > 10)))


class Narrator:
    """``paragraphs`` tell of the largest columns, and ``rest`` of the others."""

    def __init__(self, table: EffectTable, training: Training) -> None:
        self.table, self.outcome, link = table, outcome(training), table.ranking
        self.has_intervals = "mean" in link
        self.point = "mean" if self.has_intervals else "mode"
        self.unit = training.family.response.words.percent_unit
        self.factor = 100 if self.unit else 1
        self._training, self._is_amount = (
            training,
            training.family.link.is_exponential and training.family.mean_follows_link and not self.unit,
        )
        self._clear = link["mode"] != 0
        if self.has_intervals:  # The response scale may rest on fewer draws, and must agree.
            above = (link["lower"] > 0) & (table.response["lower"] > 0)
            below = (link["upper"] < 0) & (table.response["upper"] < 0)
            self._clear = above | below
        self.curves = find_curves(table.fit)
        columns = sorted(
            map(self._resized, by_size(table.effects, link[self.point], table.total_rows)), key=lambda c: -c.size
        )
        varying = [column for column in columns if self._varies(column)]
        if training.class_names:  # A column is told of for the class that it moves most.
            varying = list({table.effects[each.places[0]].source.name: each for each in reversed(varying)}.values())
            varying.sort(key=lambda column: -column.size)
        shown = varying[:TOLD_COLUMNS]
        if len(varying) > TOLD_COLUMNS and not self.has_intervals:
            shown = [column for column in shown if column.size]
        self.paragraphs = [self._paragraph(column) for column in shown]
        self.rest = self._rest(varying[len(shown) :])

    def _resized(self, column: Column) -> Column:
        curve = self.curves.get(self.table.effects[column.places[0]].source.name)
        return column if curve is None else column._replace(size=curve.size)

    def _varies(self, column: Column) -> bool:
        """The dummy that the rest of its set are compared with has no effect of its own."""
        effect = self.table.effects[column.places[0]]
        return effect.spread is None or (effect.spread.low < effect.spread.high and effect.reference != effect.name)

    def _rest(self, columns: list[Column]) -> Words | None:
        if not columns:
            return None
        clear = [column for column in columns if self._clear[column.places].any()]
        names = [part for c in clear[:5] for part in (", ", name(self.table.effects[c.places[0]].source.name))][1:]
        kind = "a clear effect" if self.has_intervals else "an effect other than zero"
        listed = [" (", *names, ", ..." * (len(clear) > 5), ")"] if clear else []
        return words(
            f"Not shown: {counted(len(columns), 'column')} with less bearing on the predictions, "
            f"{f'{len(clear):,}' if clear else 'none'} of them with {kind}", *listed, ". effects.csv has them all.",
        )  # fmt: skip

    def _paragraph(self, column: Column) -> Paragraph:
        effects, places = self.table.effects, column.places
        crowded, values = places.size > _MOST_LEVELS, self.table.ranking[self.point]
        shown = notable_levels(effects, places, values, _NOTABLE_LEVELS if crowded else places.size)
        told = [self._tell(k) for k in shown.tolist()]
        if (curve := self.curves.get(source := effects[places[0]].source.name)) is not None:
            shape = f"the prediction is lowest near {curve.lowest:.3g} and highest near {curve.highest:.3g}"
            shape = "" if self._training.class_names else f": {shape}"
            opening = words(name(source), f" enters as a curve{shape}. Its average slope says little of that. ")
            told = [each._replace(sentence=words(opening, each.sentence)) for each in told]
        return Paragraph(told, self._summary(column) if crowded else None)

    def _summary(self, column: Column) -> Words:
        first, values = self.table.effects[column.places[0]], self.table.response[self.point][column.places]
        values = np.expm1(values) if self._training.family.has_baseline else values
        low, high = self.factor * np.quantile(values, [0.05, 0.95])
        differ = "differ clearly from it" if self.has_intervals else "differ from it"
        return words(
            name(first.source.name), f" has {column.places.size + 1:,} levels. Against ", name(first.reference),
            f", nine in ten lie between {self._amount(low)} and {self._amount(high)}, and "
            f"{self._clear[column.places].sum():,} {differ}. These {_NOTABLE_LEVELS} count most, by size and rows:",
        )  # fmt: skip

    def _amount(self, value: float, beside: float = 0) -> str:
        return (
            f"{rounded(abs(value), beside)}{self.unit} {'lower' if value < 0 else 'higher'}" if value else "no change"
        )

    def _tell(self, k: int) -> EffectSentence:
        effect, clear = self.table.effects[k], bool(self._clear[k])
        step, column, spread = step_for(effect), name(effect.source.column), effect.spread
        per, rare = 1.0, spread is None and effect.rows < FEW_ROWS
        if spread is None:
            level, reference = name(effect.level), name(effect.reference)
            few = f" (only {counted(max(effect.rows, 1), 'row')})" * rare
            case = words("where ", column, " is ", level, few, " rather than ", reference)
            label = words(column, ": ", level, " vs ", reference)
        elif effect.source.name != effect.source.column:
            case, label = words("where ", column, " is missing rather than average"), words(column, ": missing")
        elif effect.reference is not None:
            case = words("where ", column, " is 1 rather than ", name(effect.reference))
            label = words(column, " vs ", name(effect.reference))
        elif spread.binary:
            case, label = words("where ", column, " is 1 rather than 0"), words(column, ": 1 vs 0")
        else:
            case, per = words("where ", column, f" is {rounded(step, digits=1)} higher"), spread.sd
            label = words(column, f": {rounded(per)} higher")
        what = outcome(self._training, effect.of_class) if self._training.class_names else self.outcome
        if effect.of_class is not None:
            label = words(label, ", for ", name(self._training.class_names[effect.of_class]))
        said, drawn = (
            {key: self.factor * value for key, value in own.items()} for own in self.table.changes(k, [step, per])
        )
        if self.has_intervals and effect.of_class is not None:  # Over a whole step a probability may turn.
            clear = said["lower"] > 0 or said["upper"] < 0
        if self.has_intervals and not clear:
            return EffectSentence(words("Unclear: ", case, ", ", what, self._range(said)), clear, label, drawn, rare)
        sentence = words(case.capitalised(), ", ", what, self._change(said, self._relative(k, step)))
        return EffectSentence(sentence, clear, label, drawn, rare)

    def _range(self, figures: dict[str, float]) -> str:
        if figures["lower"] == figures["upper"] == 0:
            return " is very likely the same."
        return f" could be anywhere from {self._amount(figures['lower'])} to {self._amount(figures['upper'])}."

    def _change(self, figures: dict[str, float], relative: str) -> str:
        if not (value := figures[self.point]):
            return " is predicted to be the same. That does not rule out an effect."
        if not self.has_intervals:
            return f" is {self._amount(value)}{relative}."
        near, far = sorted([abs(figures["lower"]), abs(figures["upper"])])
        ends = " to ".join(rounded(end, far - near) for end in (near, far))
        return f" is {self._amount(value, far - near)} (likely {ends}){relative}."

    def _relative(self, k: int, step: float) -> str:
        """A count or an amount changes by the same share in every row."""
        if not self._is_amount:
            return ""
        log_ratio = step * self.table.scales["link"][self.point][k]
        if abs(log_ratio) > math.log(2):
            return f", or {rounded(math.exp(min(log_ratio, 700)))} times as much"
        return f", or {rounded(100 * abs(math.expm1(log_ratio)))}% {'more' if log_ratio > 0 else 'less'}"

    @property
    def drawn(self) -> list[EffectSentence]:
        """The effect of a rare level is often so large that it would squash the rest of a picture."""
        return [each for paragraph in self.paragraphs for each in paragraph.effects if not each.rare]

    @property
    def has_rare_levels(self) -> bool:
        return any(each.rare for paragraph in self.paragraphs for each in paragraph.effects)
