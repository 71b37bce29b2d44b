"""The numbers that a comparison sets side by side."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from bayesreg.analysis.contrasts import Contrasts
from bayesreg.analysis.draws import combinations, describe
from bayesreg.analysis.summaries import statistics_of
from bayesreg.guards.arguments import Array
from bayesreg.messages.labels import short_label

if TYPE_CHECKING:
    from bayesreg.results.mode import Mode
    from bayesreg.results.posterior import Posterior


@dataclass(frozen=True, eq=False)
class Estimates:
    """``columns`` has one value per coefficient; ``others`` has the rows for the intercept and sampled scales."""

    names: tuple[str, ...]
    columns: dict[str, Array]
    others: list[tuple[str, dict[str, float]]]
    center: Array
    above_center: Array  # The posterior probability that each coefficient exceeds its centre.
    prob: float
    against: tuple[str, ...] = ()  # If rows are differences between levels: what each is one from, as in " vs male".
    groups: dict[str, Array] = field(default_factory=dict)  # The rows of each term that has categories.

    @classmethod
    def gather(cls, posterior: Posterior, prob: float, unpenalised: Mode | None) -> Estimates:
        training, mode, statistics = posterior.training, posterior.mode, statistics_of(posterior, prob)
        first, count = training.coefficient_rows.start, posterior.flat.coef[0].size
        columns = {
            "mode": np.full(count, np.nan) if mode is None else mode.coef.ravel(),
            "exact_zero": np.zeros(count, bool) if mode is None else mode.removed.ravel(),
        } | {name: values[first : first + count] for name, values in statistics.items()}
        if unpenalised is not None:
            columns["unpenalised"] = unpenalised.coef.ravel()
        labels = posterior.labels
        others = [
            (labels[row], {name: values[row] for name, values in statistics.items()})
            for row in [*range(first), *range(first + count, len(labels))]
        ]
        for k in range(first):
            fits = {"mode": mode, "unpenalised": unpenalised}
            others[k][1].update({name: np.ravel(fit.intercept)[k] for name, fit in fits.items() if fit})
        center = training.centers_and_factors()[0]
        above = (posterior.flat.coef > center).mean(axis=0).ravel() if center.any() else columns["p_positive"]
        names = tuple(labels[first : first + count])
        return cls(names, columns, others, np.resize(center, count), above, float(prob))

    @classmethod
    def of_classes(cls, parts: Mapping[str, Estimates], intercept: bool) -> Estimates:
        """One after another, each under its class's name. The sampled scales are the same in all."""
        first, each = next(iter(parts.values())), parts.values()
        intercepts = [(f"{label}: {own.others[0][0]}", own.others[0][1]) for label, own in parts.items() if intercept]
        groups = {
            f"{label}: {name}": rows + k * len(first.names)
            for k, label in enumerate(parts)
            for name, rows in first.groups.items()
        }
        return cls(
            tuple(f"{short_label(label, 14)}: {name}" for label in parts for name in first.names),
            {name: np.concatenate([own.columns[name] for own in each]) for name in first.columns},
            intercepts + first.others[intercept:],
            np.tile(first.center, len(parts)),
            np.concatenate([own.above_center for own in each]),
            first.prob,
            first.against * len(parts),
            groups,
        )

    def contrasted(self, posterior: Posterior, contrasts: Contrasts, unpenalised: Mode | None) -> Estimates:
        """With categories as differences from their reference levels, and the intercept at those."""
        training, draws, matrix = posterior.training, posterior.flat, contrasts.matrix
        center, factor = (matrix @ self.center, abs(matrix) @ training.centers_and_factors()[1])
        columns = {"mode": matrix @ self.columns["mode"]}
        columns["exact_zero"] = (columns["mode"] == center) & (factor > 0)
        columns |= describe(combinations(matrix, draws.coef, 0 * center), self.prob)
        shifted = describe(combinations(matrix, draws.coef, -center), self.prob) if center.any() else columns
        if unpenalised is not None:
            columns["unpenalised"] = matrix @ unpenalised.coef
        others = list(self.others)
        if training.has_intercept:
            figures = describe([(draws.intercept + draws.coef @ contrasts.baseline)[None]], self.prob)
            fits = {"mode": posterior.mode, "unpenalised": unpenalised}
            points = {name: fit.intercept + fit.coef @ contrasts.baseline for name, fit in fits.items() if fit}
            others[0] = others[0][0], {name: values[0] for name, values in figures.items()} | points
        against = [f" vs {short_label(', '.join(levels), 20)}" * bool(levels) for levels in contrasts.against]
        terms = training.encoding.terms
        return replace(
            self,
            names=tuple(self.names[j] for j in contrasts.features),
            columns=columns,
            others=others,
            center=center,
            above_center=shifted["p_positive"],
            against=tuple(against[k] for k in contrasts.terms),
            groups={term.name: np.flatnonzero(contrasts.terms == k) for k, term in enumerate(terms) if term.categories},
        )

    def label(self, row: int) -> str:
        return short_label(self.names[row]) + (self.against[row] if self.against else "")

    @property
    def level(self) -> str:
        return f"{100 * self.prob:.10g}%"

    @property
    def center_word(self) -> str:
        return "the prior's centre" if self.center.any() else "zero"

    def in_sds(self, distance: Array) -> Array:
        """|distance| in posterior standard deviations; 0 where it is missing or the draws do not vary."""
        sd = self.columns["sd"]
        return np.divide(np.abs(distance), sd, out=np.zeros(sd.size), where=(sd > 0) & ~np.isnan(distance))

    def by_notability(self) -> Array:
        """Positions, first those whose mode or mean is the most posterior sds from the centre."""
        mode, mean = (self.in_sds(self.columns[name] - self.center) for name in ("mode", "mean"))
        return np.argsort(-np.maximum(mode, mean), kind="stable")
