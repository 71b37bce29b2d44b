"""The average prediction as one column varies: curves with bands for a number, points with intervals for levels."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayesreg.analysis.draws import describe
from bayesreg.analysis.effects.averages import Averager, by_class
from bayesreg.analysis.effects.counterfactuals import FeatureValues, features_at, stand_ins
from bayesreg.analysis.effects.table import Fitted, Population, rows_needed, warn_of_unseen
from bayesreg.guards.arguments import Array
from bayesreg.inputs.sources import HeldColumns, Source
from bayesreg.messages.labels import short_label
from bayesreg.plots import style
from bayesreg.records.draws import FlatDraws
from bayesreg.records.training import Training

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS, _MOST_LEVELS, _MOST_CURVES = 50, 30, 6
_MOST_ROWS, _MOST_DRAWS = 1000, 1000  # Enough for a picture.
_MARKERS = "os^vPX"


class Curve(NamedTuple):
    """``posterior`` has the mean, lower and upper. Either it or ``mode`` may be absent."""

    label: str | None
    mode: Array | None
    posterior: Mapping[str, Array] | None


def plot_effect(fit: Fitted, column: Any, by: Any, X: Any, ax: Any) -> Any:
    training, population = fit.training, Population.of(fit.sampled() if X is None else fit, X, needs_offset=True)
    source = population.named("column", [column])[0]
    other = None if by is None else population.named("by", [by])[0]
    if other is not None and other.name in (each.name for each in _together(population, source)):
        raise ValueError(f"by={by!r} is the column itself; name another, or leave it out")
    if training.class_names and other is not None:
        raise ValueError(f"by={by!r} cannot be drawn, as there is a curve for each class; give some of the rows as X")
    if population.rows is None:
        sources = _together(population, source) + (_together(population, other) if other else [])
        unknown = any(np.isnan(population.spreads[each.name].low) for each in sources if not each.categorical)
        if unknown or training.class_names or stand_ins(training.encoding, sources, population.spreads) is None:
            raise rows_needed(f"the curve of {source.name!r}")
    values, note = _values(population, source, _MOST_LEVELS)
    groups, by_note = ([None], "") if other is None else _values(population, other, _MOST_CURVES, few=True)
    rows = population.rows and population.rows.sample(_MOST_ROWS)
    held, curves, unseen = rows.held if rows else HeldColumns({}, 1), list[Curve](), set[str]()
    start = (training.references[source.name] if source.categorical else values[0]) if rows is None else None

    for group in groups:
        fixed = [] if other is None else _settings(population, other, group)
        features = [
            features_at(training.encoding, held, fixed + _settings(population, source, value)) for value in values
        ]
        unseen.update(*(each.unseen for each in features))

        def heights(draws: FlatDraws, features: list[FeatureValues] = features, fixed: Any = fixed) -> Array:
            draws = draws.take(slice(None, None, -(-draws.draws // _MOST_DRAWS)))
            if rows is not None:
                return by_class(Averager(training.family, draws, rows).at(features, rows.shares), training.family)
            base = features_at(training.encoding, held, fixed + _settings(population, source, start))
            return np.vstack(
                [
                    (each.values - base.values) @ draws.leading_coef[:, base.places].T + each.offset - base.offset
                    for each in features
                ]
            )

        if training.class_names:
            curves, by_note = _class_curves(
                training.class_names, *(each and heights(each) for each in (fit.mode, fit.draws))
            )
            continue
        label = None if other is None else f"{short_label(other.name, 20)} = {_spelled(group)}"
        label = _spelled(group) if other is not None and other.name in population.dummies else label
        band = None if fit.draws is None else describe([heights(fit.draws)], 0.95)
        curves.append(Curve(label, None if fit.mode is None else heights(fit.mode)[:, 0], band))
    warn_of_unseen(unseen)
    discrete = isinstance(values[0], str) or len(values) == 2
    name = "the column that is 1" if source.name in population.dummies else short_label(source.name, 60)
    title = "Averaged over the other columns" if rows else "With the other columns held fixed"
    return _draw(
        [_spelled(value) for value in values] if discrete else np.array(values), curves,
        column=name + note, height=_height(training, start), title=title + by_note, ax=ax,
    )  # fmt: skip


def _together(population: Population, source: Source) -> list[Source]:
    """The columns that change when this one does."""
    return population.dummies[source.name].members if source.name in population.dummies else [source]


def _settings(population: Population, source: Source, value: Any) -> list[tuple[Source, Any]]:
    """A dummy is drawn with the rest of its set, as a category whose levels are their names."""
    return list(population.dummies[source.name].at(value)) if source.name in population.dummies else [(source, value)]


def _class_curves(names: list[str], mode: Any, draws: Any) -> tuple[list[Curve], str]:
    """For the classes whose probabilities change most, and a note if that leaves some out."""
    modes, parts = ([None] * len(names) if each is None else np.split(each, len(names)) for each in (mode, draws))
    changes = [np.ptp(each.mean(axis=1)) for each in (modes if draws is None else parts)]  # type: ignore[union-attr]
    curves = [
        Curve(
            short_label(names[k], 20),
            None if mode is None else modes[k][:, 0],
            None if draws is None else describe([parts[k]], 0.95),
        )  # type: ignore
        for k in np.sort(np.argsort(changes)[-_MOST_CURVES:])
    ]
    return curves, f" (the {len(curves)} classes that change most)" * (len(curves) < len(names))


def _values(population: Population, source: Source, most: int, few: bool = False) -> tuple[list[Any], str]:
    """Where to predict, and a note if that leaves levels out. ``few`` numbers are the mean and one sd either side."""
    weights = population.profile.levels[source.name] if source.categorical else None
    if (dummies := population.dummies.get(source.name)) is not None:
        weights = {"none of these": np.inf} if dummies.reference is None else {}
        weights |= {member.name: population.spreads[member.name].mean for member in dummies.members}
    if weights is not None:
        shown = set(sorted(weights, key=lambda level: -weights[level])[:most])
        note = f" (the {most} commonest of {len(weights):,} levels)" if len(weights) > most else ""
        return [level for level in weights if level in shown], note
    spread = population.spreads[source.name]
    if spread.binary:
        return [0.0, 1.0], ""
    if few:
        return np.unique(np.clip(spread.mean + spread.sd * np.arange(-1, 2), spread.low, spread.high)).tolist(), ""
    points = np.linspace(spread.low, spread.high, _POINTS)
    return np.unique(np.round(points) if spread.whole else points).tolist(), ""


def _spelled(value: Any) -> str:
    return short_label(value, 24) if isinstance(value, str) else f"{value:.4g}"


def _height(training: Training, start: Any) -> str:
    """The label of the mean response or, with a ``start``, of the change from there in the linear predictor."""
    target = short_label(training.encoding.response or "y", 40)
    if training.classes is not None and training.family.response.has_event:
        target += f" = {short_label(str(training.classes[1]), 24)}"
    if start is None:
        return training.family.response.words.axis.format(y=target)
    scale = {"": "", "log": "log "}.get(training.family.link.scale, f"{training.family.link.scale} of ")
    target = "hazard" if training.family.has_baseline else target
    return f"change in {scale}{target} from {_spelled(start)}"


def _draw(
    values: Array | list[str], curves: Sequence[Curve], *, column: str, height: str, title: str, ax: "Axes | None"
) -> "Axes":
    """``values`` are numbers, or the names of levels."""
    if isinstance(values, list):
        ax = style.axes_or_new(ax, 7, 1.7 + max(len(values), 3) * (0.2 + 0.1 * len(curves)))
        _draw_levels(ax, values, curves)
        column, height = height, column
    else:
        ax = style.axes_or_new(ax, 7, 4.5)
        _draw_lines(ax, values, curves)
    ax.set_xlabel(column, **style.PLAIN_TEXT)
    ax.set_ylabel(height, **style.PLAIN_TEXT)
    several = len(curves) > 1
    what = "" if not several else ": mode" if curves[0].posterior is None else ": posterior mean, 95% interval"
    style.add_heading(ax, title + what, width=90, handle=2)
    return ax


def _looks(curves: Sequence[Curve]) -> list[tuple[int, Array, Mapping[str, Array] | None, dict[str, Any]]]:
    """Each curve's number, heights, band and look. One curve shows its mode too; several would be a tangle."""
    if len(curves) == 1:
        _, mode, band = curves[0]
        posterior = {"color": style.POSTERIOR, "label": "posterior mean, 95% interval"}
        looks = [] if band is None else [(0, band["mean"], band, posterior)]
        return looks + ([] if mode is None else [(1, mode, None, {"color": style.MODE, "label": "mode"})])  # type: ignore
    # matplotlib hides a label that starts with an underscore.
    return [
        (k, np.asarray(mode if band is None else band["mean"]), band, {"color": style.SERIES[k], "label": f" {label}"})
        for k, (label, mode, band) in enumerate(curves)
    ]


def _draw_lines(ax: "Axes", values: Array, curves: Sequence[Curve]) -> None:
    for k, heights, band, look in _looks(curves):
        if band is not None:
            ax.fill_between(values, band["lower"], band["upper"], color=look["color"], alpha=0.2, linewidth=0)
        ax.plot(values, heights, linestyle=style.DASHES[k], **look)
    ax.margins(x=0)


def _draw_levels(ax: "Axes", levels: list[str], curves: Sequence[Curve]) -> None:
    rows, looks = np.arange(len(levels)), _looks(curves)
    for place, (k, heights, band, look) in enumerate(looks):
        at = rows + 0.7 * ((place + 0.5) / len(looks) - 0.5)
        if band is not None:
            ax.hlines(at, band["lower"], band["upper"], color=look["color"], linewidth=2)
        ax.plot(heights, at, "D" if look["label"] == "mode" else _MARKERS[k], markersize=5, **look)
    style.name_rows(ax, levels)
