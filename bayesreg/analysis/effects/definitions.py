"""Effects of the user's own columns: a number's slope, and a level's difference from its reference.

Both are averages over rows of (prediction at one value - prediction at another) / width. On the link scale that is
linear in the coefficients; on the response scale it is the average marginal effect.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.analysis.effects.averages import Averager
from bayesreg.analysis.effects.counterfactuals import FeatureValues, features_at, stand_ins
from bayesreg.analysis.effects.steps import around
from bayesreg.guards.arguments import Array
from bayesreg.inputs.dummies import Dummies
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.profile import Profile, Spread
from bayesreg.inputs.sources import HeldColumns, Source

_USUAL_NODES = 40  # About what Averager.shifted needs, for judging the work beforehand.


class RowsNeeded(Exception):
    """The effect of the column ``args[0]`` depends on the rows, and there are none."""


class Effect(NamedTuple):
    """``level`` is None for a number, and so is ``reference`` unless the number is one of a full set of dummies.

    ``rows`` counts the training rows, or those of the level.
    """

    name: str
    source: Source
    level: str | None
    reference: str | None
    rows: float
    spread: Spread | None
    of_class: int | None = None  # Where there is one for each.


class Effects:
    """The effects of some ``sources``, in their order. ``unseen`` gathers the combinations that training lacked."""

    def __init__(
        self, encoding: Encoding, sources: Sequence[Source], profile: Profile, spreads: Mapping[str, Spread],
        references: Mapping[str, str], dummies: Mapping[str, Dummies],
    ) -> None:  # fmt: skip
        self.encoding, self.spreads, self.references, self.unseen = encoding, spreads, references, set[str]()
        self.dummies, self._places = dummies, dict[str, dict[str | None, int]]()
        self.groups: list[tuple[Source, slice]] = []
        self.effects: list[Effect] = []
        for source in sources:
            start, name = len(self.effects), source.name
            if source.categorical:
                self.effects += [
                    Effect(f"{name}[{level}]", source, level, references[name], profile.rows_with(name, level), None)
                    for level in profile.levels[name]
                    if level != references[name]
                ]
            else:
                reference, rows = (
                    dummies[name].reference if name in dummies else None,
                    profile.total * profile.per_weight,
                )
                self.effects.append(Effect(name, source, None, reference, rows, spreads[name]))
            if len(self.effects) > start:
                self.groups.append((source, slice(start, len(self.effects))))

    def _features(self, source: Source, value: Any, held: HeldColumns) -> FeatureValues:
        settings = [(source, value)]
        if (dummies := self.dummies.get(source.name)) is not None:  # A row that joins one level leaves the others.
            settings = dummies.at(source.name if np.all(value) else dummies.reference)
        features = features_at(self.encoding, held, settings)
        self.unseen |= features.unseen
        return features

    def _level_places(self, source: Source, span: slice) -> Array:
        """The feature of the reference, then of each other level, of a plain category; -1 for a level with none."""
        places = {cell[0]: source.place + k for k, cell in enumerate(self.encoding.terms[source.terms[0]].cells)}
        levels = [self.references[source.name], *(effect.level for effect in self.effects[span])]
        return np.array([places.get(str(level), -1) for level in levels])

    def _dummy_places(self, source: Source) -> dict[str | None, int]:
        """The feature of each of the plain dummies that it is one of, and -1 for the level that has none."""
        members = self.dummies[source.name].members
        if (first := members[0].name) not in self._places:
            self._places[first] = {None: -1} | {member.name: member.place for member in members}
        return self._places[first]

    def on_link(self, held: HeldColumns | None, shares: Array | None) -> tuple[Any, Array]:
        """A sparse matrix and a constant: the effects are matrix @ coef + constant."""
        constant, entries = np.zeros(len(self.effects)), list[tuple[Any, ...]]()  # Rows, features, weights.
        numbers = [
            (span.start, source.place) for source, span in self.groups if source.plain and not source.categorical
        ]
        entries.append((*np.array(numbers, dtype=int).reshape(-1, 2).T, 1.0))
        for source, span in self.groups:
            rows = np.arange(span.start, span.stop)
            if source.plain and source.categorical:
                places = self._level_places(source, span)
                entries += [(rows, places[1:], 1.0), (rows, places[0], -1.0)]
            elif source.plain and source.name in self.dummies:
                entries.append((rows, self._dummy_places(source)[self.dummies[source.name].reference], -1.0))
            elif not source.plain:
                for row, (places, weights, level) in enumerate(self._averaged(source, span, held, shares), span.start):
                    constant[row] = level
                    entries.append((row, places[weights != 0], weights[weights != 0]))
        effect, column, weight = map(
            np.concatenate, zip(*(np.broadcast_arrays(*each) for each in entries), strict=True)
        )
        kept, shape = column >= 0, (len(self.effects), self.encoding.count)
        return sparse.csr_array((weight[kept], (effect[kept], column[kept])), shape=shape), constant

    def _averaged(self, source: Source, span: slice, held: HeldColumns | None, shares: Array | None) -> Any:
        """For each effect of a source in transforms or interactions: its features' places, weights, and constant."""
        made_up = held is None
        together = self.dummies[source.name].members if source.name in self.dummies else [source]
        if (held := held or stand_ins(self.encoding, together, self.spreads)) is None:
            raise RowsNeeded(source.name)
        shares = np.full(held.rows, 1 / held.rows) if shares is None else shares
        below: Any
        if source.categorical:
            below, width = self.references[source.name], np.ones(held.rows)
            values: list[Any] = [effect.level for effect in self.effects[span]]
        else:
            below, above = around(self.encoding, source, self.spreads[source.name], held)
            values, width = [above], above - below
        base = self._features(source, below, held)
        for value in values:
            moved = self._features(source, value, held)
            change = moved.values - base.values
            if made_up and np.ptp(slopes := change.toarray() / width[:, None], axis=0).max() > 1e-5 * abs(slopes).max():
                raise RowsNeeded(source.name)
            yield moved.places, (shares / width) @ change, (shares / width) @ (moved.offset - base.offset)

    def on_response(self, averager: Averager) -> Array:
        """(effects, draws)."""
        result = np.empty((len(self.effects), averager.outputs))
        held, shares = averager.rows.held, averager.rows.shares
        plain = [(span.start, source) for source, span in self.groups if source.plain and not source.categorical]
        others = [(source, span) for source, span in self.groups if source.categorical or not source.plain]
        sets: dict[str, list[tuple[int, Source]]] = {}
        for row, source in plain:
            if source.name in self.dummies:
                sets.setdefault(self.dummies[source.name].members[0].name, []).append((row, source))
        plain = [(row, source) for row, source in plain if source.name not in self.dummies]
        passes = (
            min(span.stop - span.start, _USUAL_NODES if source.plain and averager.interpolates else np.inf) + 1
            for source, span in others
        )
        switches = 0 if averager.interpolates else sum(self.spreads[source.name].binary for _, source in plain)
        switches += sum(min(len(own), _USUAL_NODES if averager.interpolates else len(own)) + 1 for own in sets.values())
        averager.require_time(int(sum(passes)) + switches + 2)
        for first, own in sets.items():
            place = self._dummy_places(own[0][1])
            places = np.array([place[self.dummies[first].reference], *(source.place for _, source in own)])
            all_places = np.array([member.place for member in self.dummies[first].members])
            means = averager.shifted(averager.coef[places] * (places >= 0)[:, None], all_places)
            result[[row for row, _ in own]] = means[1:] - means[0]
        for binary, average in ((False, averager.slopes), (True, averager.switches)):
            if chosen := [(row, source.place) for row, source in plain if self.spreads[source.name].binary == binary]:
                rows, places = np.array(chosen).T
                result[rows] = average(places)
        for source, span in others:
            if source.plain:
                places = self._level_places(source, span)
                means = averager.shifted(averager.coef[places] * (places >= 0)[:, None], places[places >= 0])
                result[span] = means[1:] - means[0]
            elif source.categorical:
                levels = [self.references[source.name], *(effect.level for effect in self.effects[span])]
                means = np.vstack([averager.at([self._features(source, level, held)], shares) for level in levels])
                result[span] = means[1:] - means[0]
            else:
                ends = around(self.encoding, source, self.spreads[source.name], held)
                means = averager.at([self._features(source, end, held) for end in ends], shares / (ends[1] - ends[0]))
                result[span] = means[1] - means[0]
        return result
