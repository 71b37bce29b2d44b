"""Effects as plain sentences, largest first, in the columns' own units. They state associations, never causes."""

import math
import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from bayesreg.analysis.effects.definitions import Effect
from bayesreg.guards.arguments import Array
from bayesreg.messages.labels import counted
from bayesreg.records.training import Training
from bayesreg.rendering.numbers import rounded
from bayesreg.rendering.words import Words, name, words
from bayesreg.report.effects import TOLD_COLUMNS, EffectTable, find_curves
from bayesreg.report.groups import group_sentences

FEW_ROWS = 5
_MOST_LEVELS, _NOTABLE_LEVELS = 7, 4
_MARKS_A_CLASS, _MOST_CLASSES = 3, 12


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

    column: str
    of_class: int | None
    effects: list[EffectSentence]
    summary: Words | None
    is_asked: bool  # Whether it is a treatment, which is told even if it is unclear.

    @property
    def listed(self) -> list[EffectSentence]:
        return [each for each in self.effects if each.clear or self.is_asked]


def outcome(training: Training, of_class: int | None = None, status: str = "") -> Words:
    """What the model predicts, or its part for one class."""
    target = name(training.encoding.response or "label")
    response, data, template = training.family.response, training.data, training.family.response.words.prediction
    event = 1 if training.classes is None or not response.has_event else training.classes[1]
    if status:
        return words("the risk of the event (", name(status), ")")
    if of_class is not None:
        template, event = "the probability that {y} is {event}", training.class_names[of_class]
    elif (
        response.has_trials and training.classes is None and data is not None and not response.is_binary(data.sample.y)
    ):
        template = "the proportion {y}"
    parts = {"{y}": target, "{event}": name(event) if isinstance(event, str) else f"{event:g}"}
    return words(*(parts.get(part, part) for part in re.split(r"(\{\w+\})", template)))


def listed_names(names: Sequence[str], most: int = TOLD_COLUMNS) -> Words:
    parts = [part for each in names[: most + (len(names) == most + 1)] for part in (", ", name(each))][1:]
    if len(names) > most + 1:
        return words(*parts, f" and {len(names) - most:,} more")
    return words(*parts[:-2], " and ", parts[-1]) if len(parts) > 1 else words(*parts)


def step_for(effect: Effect) -> float:
    """A round change that is usual for the column: 1, unless its sd is far from that."""
    spread = effect.spread
    if spread is None or spread.binary or not spread.sd > 0 or (spread.whole and spread.sd < 10):
        return 1.0
    return 10.0 ** math.floor(math.log10(spread.sd) + (0.3 if spread.sd < 1 else 0.1 * (spread.sd > 10)))


class Narrator:
    """``paragraphs`` tell of the largest columns, and ``rest`` of the others.

    ``sets`` are those of columns that repeat each other, and ``status`` names the column that marks an event.
    """

    def __init__(
        self, table: EffectTable, training: Training, sets: Sequence[dict[str, Any]] = (), status: str = ""
    ) -> None:
        self.table, self.outcome, link = table, outcome(training, status=status), table.ranking
        self.has_intervals, self.by_class = "mean" in link, bool(training.class_names)
        self.point = "mean" if self.has_intervals else "mode"
        self.unit = "%" if table.is_relative else training.family.response.words.percent_unit
        self.factor = 100 if self.unit else 1
        self._training, self._clear = training, link["mode"] != 0
        if self.has_intervals:  # The response scale may rest on fewer draws, and must agree.
            above = (link["lower"] > 0) & (table.response["lower"] > 0)
            below = (link["upper"] < 0) & (table.response["upper"] < 0)
            self._clear = above | below
        self.curves = find_curves(table.fit)
        self.groups = group_sentences(table.fit)
        self.sets = [self._set(each) for each in sets]
        self._in_sets = {column for each in sets for column in each["columns"]}
        columns = map(self._resized, by_size(table.effects, link[self.point], table.total_rows))
        varying = sorted(
            filter(self._varies, columns), key=lambda column: (not self._is_treatment(column), -column.size)
        )
        shown = self._marks_of_classes(varying) if training.class_names else varying[:TOLD_COLUMNS]
        if len(varying) > TOLD_COLUMNS and not self.has_intervals:
            shown = [column for column in shown if column.size]
        self.paragraphs = [self._paragraph(column) for column in shown]
        told = set(map(self._name, shown))
        self.rest = self._rest(
            list({self._name(each): each for each in varying if self._name(each) not in told}.values())
        )
        self.unclear = self._unclear(shown)

    def _name(self, column: Column) -> str:
        return self.table.effects[column.places[0]].source.name

    def _is_treatment(self, column: Column) -> bool:
        source = self.table.effects[column.places[0]].source
        return self._training.encoding.names[source.place] in self._training.encoding.treatment

    def _marks_of_classes(self, columns: list[Column]) -> list[Column]:
        """For each class in turn, the largest of the columns that clearly move it, or else the largest of all."""
        most, shown = max(TOLD_COLUMNS // len(self._training.class_names), _MARKS_A_CLASS), list[Column]()
        for k in range(min(len(self._training.class_names), _MOST_CLASSES)):
            own = [column for column in columns if self.table.effects[column.places[0]].of_class == k]
            shown += [each for each in own if self._clear[each.places].any() or self._is_treatment(each)][:most] or own[
                :1
            ]
        return shown

    def _set(self, found: dict[str, Any]) -> tuple[Words, bool]:
        """Its sentence, and whether its columns clearly matter."""
        opening = words(
            listed_names(found["columns"], 8), " repeat each other, so their separate effects are hard to tell apart. "
        )
        if not found["clear"] or not found["direction"]:
            verdict = "Together they clearly matter." if found["clear"] else "Even together they have no clear effect."
            return words(opening, verdict), found["clear"]
        way = words(
            name(found["leader"]),
            " is higher, and the others move with it, ",
            self.outcome,
            f" is {found['direction']}.",
        )
        return words(opening, "Together they clearly matter: where ", way), True

    def _unclear(self, shown: list[Column]) -> Words | None:
        """One line for the columns that have no sentence, and are in no set."""
        spoken = {
            self._name(column) for column, paragraph in zip(shown, self.paragraphs, strict=True) if paragraph.listed
        }
        names = list(dict.fromkeys(name for name in map(self._name, shown) if name not in spoken | self._in_sets))
        if not names:
            return None
        if not self.has_intervals:
            return words("The fit leaves out ", listed_names(names), ". That does not rule out an effect.")
        return words("No clear effect: ", listed_names(names), ". The rows allow for one in either direction.")

    def _resized(self, column: Column) -> Column:
        curve = self.curves.get(self.table.effects[column.places[0]].source.name)
        return column if curve is None else column._replace(size=curve.size)

    def _varies(self, column: Column) -> bool:
        """Whether it has effects to tell. The dummy that the rest of its set are compared with has none."""
        effect, terms = self.table.effects[column.places[0]], self._training.encoding.terms
        if terms and all(terms[k].pooled for k in effect.source.terms):  # Nobody is the reference among people.
            return False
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
        return Paragraph(
            source,
            effects[places[0]].of_class,
            told,
            self._summary(column) if crowded else None,
            self._is_treatment(column) or curve is not None,
        )

    def _summary(self, column: Column) -> Words:
        first, values = self.table.effects[column.places[0]], self.table.response[self.point][column.places]
        values = np.expm1(self.table.scales["link"][self.point][column.places]) if self.table.is_relative else values
        low, high = self.factor * np.quantile(values, [0.05, 0.95])
        differ = "differ clearly from it" if self.has_intervals else "differ from it"
        return words(
            name(first.source.name), f" has {column.places.size + 1:,} levels. Against ", name(first.reference),
            f", nine in ten lie between {self._amount(low)} and {self._amount(high)}, and "
            f"{self._clear[column.places].sum():,} {differ}. These count most, by size and rows:",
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
        opening = case.capitalised() if self.has_intervals else words("Unsure: ", case)
        sentence = words(opening, ", ", what, self._change(said), self._meaning(said[self.point]))
        return EffectSentence(sentence, clear, label, drawn, rare)

    def _range(self, figures: dict[str, float]) -> str:
        if figures["lower"] == figures["upper"] == 0:
            return " is very likely the same."
        return f" could be anywhere from {self._amount(figures['lower'])} to {self._amount(figures['upper'])}."

    def _change(self, figures: dict[str, float]) -> str:
        if not (value := figures[self.point]):
            return " is predicted to be the same"
        if not self.has_intervals:
            return f" is {self._amount(value)}"
        near, far = sorted([abs(figures["lower"]), abs(figures["upper"])])
        ends = " to ".join(rounded(end, far - near) for end in (near, far))
        return f" is {self._amount(value, far - near)} (likely {ends}{'%' * self.table.is_relative})"

    def _meaning(self, change: float) -> Words:
        """The end of a sentence. A higher risk means a shorter time, which is what the target holds."""
        if not (self._training.family.has_baseline and change):
            return words(".")
        target = name(self._training.encoding.response or "the time")
        return words(", so ", target, f" tends to be {'shorter' if change > 0 else 'longer'}.")

    @property
    def drawn(self) -> list[EffectSentence]:
        """The effect of a rare level is often so large that it would squash the rest of a picture."""
        return [each for paragraph in self.paragraphs for each in paragraph.effects if not each.rare]

    @property
    def has_rare_levels(self) -> bool:
        return any(each.rare for paragraph in self.paragraphs for each in paragraph.effects)
