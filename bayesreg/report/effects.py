"""A fit's effects on every scale that its family has, as effects.csv holds them."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayesreg.analysis.draws import describe
from bayesreg.analysis.effects.averages import Averager, by_class
from bayesreg.analysis.effects.counterfactuals import Rows
from bayesreg.analysis.effects.definitions import Effect
from bayesreg.analysis.effects.table import Drawn, Fitted, Population, has_ratios, work_out
from bayesreg.analysis.influence import RobustIntervals, stretched
from bayesreg.guards.arguments import Array
from bayesreg.records.draws import FlatDraws

_FIGURES = ("mode", "mean", "sd", "lower", "upper")
_MOST_RESPONSES = 3e8  # Rows times draws times passes: a few seconds.
_CLEARLY_WIDER = 1.1  # Twice the Monte Carlo error of a robust sd.
TOLD_COLUMNS = 12  # The most that the report has sentences for.
_MOST_EFFECT_DRAWS = 2e7
_THINNED_DRAWS, _FEWEST_DRAWS, _FEWEST_ROWS, _PASSES_A_CATEGORY = 1000, 500, 200, 40


class EffectTable(NamedTuple):
    """``scales`` has the figures of "link" and, where they differ from those, of "response" and "ratio".

    ``note`` says so if the response scale is from a sample. That is over ``rows``, for the draws of ``fit``.
    """

    effects: list[Effect]
    scales: dict[str, dict[str, Array]]
    total_rows: float
    note: str
    fit: Fitted
    rows: Rows
    stretches: Array  # By how much each effect's draws are stretched, to give a robust interval.

    @classmethod
    def of(cls, fit: Fitted, robust: RobustIntervals | None = None) -> "EffectTable":
        population, references = Population.of(fit, None, False), fit.training.references
        drawn = work_out(fit, population, population.sources, "link", references)
        effects, stretches = drawn.effects, _stretches(fit, drawn, robust)

        def figures(drawn: Drawn, fit: Fitted) -> dict[str, Array]:
            return drawn.stretched(np.resize(stretches, len(drawn.effects))).figures(fit, 0.95)

        link = figures(drawn, fit)
        everyone = population
        if population.partitioned is not None:
            population = population._replace(rows=Rows.of(population.partitioned.sample), partitioned=None)
        scales, fewer, sample, note = {"link": link}, fit, population, ""
        if not fit.training.family.mean_is_eta and not fit.training.family.has_baseline:
            fewer, sample, note = _affordable(fit, population)
            scales["response"] = figures(work_out(fewer, sample, population.sources, "response", references), fewer)
        if has_ratios(fit.training):
            with np.errstate(over="ignore", invalid="ignore"):  # A whole unit of a tiny column has no finite ratio.
                scales["ratio"] = figures(work_out(fit, everyone, population.sources, "ratio", references), fit)
        if fit.training.class_names and not fit.training.coef_classes:  # The classes share one effect on the link.
            classes = range(len(fit.training.class_names))
            effects = [effect._replace(of_class=k) for k in classes for effect in effects]
            for scale in scales.keys() - {"response"}:
                scales[scale] = {name: np.tile(values, len(classes)) for name, values in scales[scale].items()}
        assert sample.rows is not None
        return cls(
            effects,
            scales,
            population.profile.total * population.profile.per_weight,
            note,
            fewer,
            sample.rows,
            np.resize(stretches, len(effects)),
        )

    @property
    def is_relative(self) -> bool:
        """Whether a change is told as a share of the prediction, which under a log link is the same in every row."""
        family = self.fit.training.family
        return family.link.is_exponential and family.mean_follows_link

    @property
    def response(self) -> dict[str, Array]:
        return self.scales.get("response", self.scales["link"])

    @property
    def ranking(self) -> dict[str, Array]:
        """The figures that order the effects, and say whether each is clear. Every class has its own."""
        return self.response if self.fit.training.class_names else self.scales["link"]

    def changes(self, k: int, steps: Sequence[float]) -> list[dict[str, float]]:
        """The change in the mean response when effect k's column rises by each step, or goes to its level.

        Under a curved link that is not the slope times the step, which could take a probability past 1. It may be
        ``is_relative``.
        """
        effect, family, link = self.effects[k], self.fit.training.family, self.scales["link"]
        if self.is_relative:
            return [
                {name: math.expm1(min(step * link[name][k], 700)) for name in _FIGURES if name in link}
                for step in steps
            ]
        # A column in a transform or an interaction has no single coefficient by which to shift the predictor.
        if effect.spread is None or effect.spread.binary or not effect.source.plain or "response" not in self.scales:
            return [
                {name: step * self.response[name][k] for name in _FIGURES if name in self.response} for step in steps
            ]

        def changed(draws: FlatDraws) -> dict[str, Array]:
            shifts = np.outer([0, *steps], draws.stacked().coef[..., effect.source.place])
            means, first = Averager(family, draws, self.rows).shifted(shifts), (effect.of_class or 0) * len(steps)
            own = by_class(means[1:] - means[0], family)[first : first + len(steps)]
            return describe([stretched(own, self.stretches[[k]])], 0.95)

        figures = {} if self.fit.draws is None else changed(self.fit.draws)
        figures["mode"] = np.full(len(steps), np.nan) if self.fit.mode is None else changed(self.fit.mode)["mean"]
        return [{name: float(values[j]) for name, values in figures.items()} for j in range(len(steps))]

    def cells(self) -> tuple[list[str], Iterable[list[Any]]]:
        """The header and rows. A mode's table has the same columns as a posterior's, with blanks."""
        blank = np.full(len(self.effects), np.nan)
        columns = {name: self.scales["link"].get(name, blank) for name in (*_FIGURES, "p_positive")}
        for scale in list(self.scales)[1:]:
            columns |= {f"{scale}_{name}": self.scales[scale].get(name, blank) for name in _FIGURES}
        classes = self.fit.training.class_names
        rows = (
            [*classes[effect.of_class or 0 :][:1], effect.name, effect.reference, round(effect.rows), *figures.tolist()]
            for effect, figures in zip(self.effects, np.column_stack(list(columns.values())), strict=True)
        )
        return ["class"] * bool(classes) + ["effect", "reference", "rows", *columns], rows


def _stretches(fit: Fitted, drawn: Drawn, robust: RobustIntervals | None) -> Array:
    """1 unless the robust interval is clearly the wider. Classes share the largest of theirs."""
    if robust is None or fit.draws is None:
        return np.ones(1)
    factors = np.concatenate([np.ones(0), *map(robust.factors, drawn.blocks(fit.draws))])
    factors = factors.reshape(len(fit.training.coef_classes) or 1, -1).max(axis=0)
    return np.where(factors > _CLEARLY_WIDER, factors, 1.0)


def _affordable(fit: Fitted, population: Population) -> tuple[Fitted, Population, str]:
    """With fewer draws, and then fewer rows, until averaging the response takes seconds."""
    rows, levels = population.rows, population.profile.levels
    assert rows is not None and fit.training.data is not None
    total = fit.training.data.weighted_count
    count, draws = rows.shares.size, 1 if fit.draws is None else len(fit.draws.intercept)
    entries = rows.matrix.size / count  # Of a row. Each pass over the matrix multiplies them all, which is cheap.
    passes = 4 + entries / 10 + sum(min(len(own), _PASSES_A_CATEGORY) + entries / 20 for own in levels.values())
    passes += min(len(population.spreads), TOLD_COLUMNS) * (3 + entries / 20)
    if switches := [own.mean for own in population.spreads.values() if own.binary]:
        passes += min(len(switches), _PASSES_A_CATEGORY) + 6 * sum(switches)
    if classes := len(fit.training.class_names):  # No shift is interpolated.
        passes = classes * (
            passes + len(switches) + sum(max(len(own) - _PASSES_A_CATEGORY, 0) for own in levels.values())
        )
    crowded = max(classes, 1) * fit.training.encoding.count * draws > _MOST_EFFECT_DRAWS
    if passes * count * (draws + 10) <= _MOST_RESPONSES and not crowded and count == total:
        return fit, population, ""
    parts, step = [], math.ceil(draws / (_FEWEST_DRAWS if crowded else _THINNED_DRAWS))
    if fit.draws is not None and step > 1:
        fit = fit._replace(draws=fit.draws.take(slice(None, None, step)))
        parts.append(f"1 draw in {step}")
    most = max(int(round(_MOST_RESPONSES / passes / (draws / step + 10), -2)), _FEWEST_ROWS)
    if min(most, count) < total:
        parts.insert(0, f"a fixed sample of {min(most, count):,} of the {total:,} rows")
    unit = fit.training.family.response.words.means
    note = f"To save time, effects on {unit} (the response_ columns of effects.csv) use {' and '.join(parts)}."
    return fit, population._replace(rows=rows.sample(most)), note if parts else ""


class CurveShape(NamedTuple):
    """What a smooth term does. Its average slope may be 0 however much it bends.

    ``size`` is the sd over rows of its part of the linear predictor, which is least and greatest at these values.
    """

    size: float
    lowest: float
    highest: float


def find_curves(fit: Fitted) -> dict[str, CurveShape]:
    """By column. Of several classes, it is the curve of the one that it moves most."""
    encoding, coefficients, found = fit.training.encoding, fit.draws or fit.mode, {}
    assert fit.data is not None and coefficients is not None
    for term, span in zip(encoding.terms, encoding.spans, strict=True):
        if (
            term.is_smooth
            and len(term.variables) == 1
            and not term.predictor
            and (data := fit.data.sample).held is not None
        ):
            parts = data.X[:, span] @ coefficients.coef[..., span].mean(axis=0).reshape(-1, term.size).T
            part, column = parts[:, parts.std(axis=0).argmax()], term.variables[0].columns[0]
            x = data.held.numbers(column)
            found[column] = CurveShape(float(part.std()), float(x[np.argmin(part)]), float(x[np.argmax(part)]))
    return found
