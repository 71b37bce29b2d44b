"""Whether the effects' intervals are as wide as the rows say they should be, by their robust errors."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from bayesreg.analysis.checks.criterion import Context, Criterion, Evidence, Topic, column_of
from bayesreg.analysis.checks.residuals import normal_tails
from bayesreg.analysis.contrasts import treatment_contrasts
from bayesreg.analysis.influence import Dependence, Influences, Jackknife, cluster_sums
from bayesreg.guards.arguments import Array
from bayesreg.inputs.column_kinds import may_label_rows
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.encoding import columns_of
from bayesreg.inputs.frames import Frame
from bayesreg.messages.front_end import either, row
from bayesreg.messages.labels import short_label
from bayesreg.records.findings import Finding

if TYPE_CHECKING:
    from bayesreg.results.posterior import Posterior

TOO_NARROW = 1.2  # A 95% interval that is so many times too narrow covers 90%.
_MOST_EFFECTS, _MOST_COLUMNS = 40, 12
_FEWEST_ROWS, _FEWEST_CLUSTERS = 20, 6
_SIMULATED_NUMBERS = 10**5


class Widths:
    """The rows' influences on the clearest effects, of which there are as many as ``work`` numbers allow."""

    def __init__(self, posterior: Posterior, data: Dataset, work: float) -> None:
        self.data, self.jackknife = data, Jackknife(posterior, data)
        self.names, self.columns, self.draws = _clearest_effects(
            posterior, int(np.clip(work / data.y.size, 1, _MOST_EFFECTS))
        )
        self.influences: Influences | None = next(self.jackknife.influences(self.draws), None)

    @classmethod
    def of(cls, posterior: Posterior, data: Dataset, work: float) -> Widths | None:
        """None if the rows are few, or only a sample of those that were fitted, or if no effect varies."""
        data = data.weighted_rows()
        if not _FEWEST_ROWS <= data.repeated_count == posterior.training.rows or not data.encoding.count:
            return None
        widths = cls(posterior, data, work)
        # A fit that uses up most of its rows leaves residuals that show nothing.
        has_residuals = widths.jackknife.effective_parameters < widths.jackknife.units.sum() / 2
        return widths if widths.influences is not None and has_residuals else None

    @property
    def by_row(self) -> Array:
        assert self.influences is not None
        return self.influences.by_row[:, : self.influences.quantities]

    def ratios(self, dependence: Dependence) -> Array:
        assert self.influences is not None
        return self.jackknife.ratios(self.influences, dependence)

    def chance_by_row(self, k: int) -> float:
        """Of a sandwich as large as effect k's, if the family is right."""
        squares = self.by_row[:, k] ** 2 / self.jackknife.units
        if self.data.family.has_baseline:  # It has no way to simulate, so the squares must show their own spread.
            assert self.influences is not None
            spread = np.sqrt(np.sum(squares**2 / self.jackknife.units))
            return normal_tails(max(squares.sum() - self.influences.curvature[k], 0) / spread) / 2
        count = int(np.clip(_SIMULATED_NUMBERS / squares.size, 30, 100))
        simulated = self.jackknife.simulated_sandwiches(self.draws[k], count) + 1e-300
        return _chi_square_tail(
            squares.sum() / simulated.mean(), 2 / max((simulated / simulated.mean()).var(ddof=1), 1e-12)
        )


def _clearest_effects(posterior: Posterior, most: int) -> tuple[list[str], list[set[str]], Array]:
    """Their names, the user's columns that they read, and their draws. A treatment comes first."""
    training, encoding, draws = posterior.training, posterior.training.encoding, posterior.flat
    matrix, features = sparse.eye_array(encoding.count, format="csr"), np.arange(encoding.count)
    if any(term.categories for term in encoding.terms):
        contrasts = treatment_contrasts(encoding, training.has_level, training.references)
        matrix, features = (matrix, features) if contrasts is None else (contrasts.matrix, contrasts.features)
    matrix = sparse.csr_array(matrix)
    coef, classes = draws.coef.reshape(draws.draws, -1, encoding.count), training.coef_classes or [""]
    if training.coef_classes:
        coef = coef - coef[:, [training.commonest_class]]
    some = coef[:: max(draws.draws // 200, 1)]
    mean, sd = (np.array([each(matrix @ own.T, axis=1) for own in some.swapaxes(0, 1)]) for each in (np.mean, np.std))
    clearness = np.abs(mean) / np.where(sd > 0, sd, np.inf) + 1e6 * np.isin(
        np.take(encoding.names, features), encoding.treatment
    )
    is_further = False if encoding.owners is None else encoding.owners > 0
    clearness[(sd == 0) | (encoding.has_own_prior | is_further)[features]] = -1
    order = np.argsort(-clearness, axis=None, kind="stable")[: np.count_nonzero(clearness >= 0)]
    term_of = np.repeat(np.arange(len(encoding.terms)), [term.size for term in encoding.terms])
    if encoding.terms:  # Each term's clearest comes first, so that a category of many levels crowds no column out.
        firsts = np.unique(term_of[features[order % features.size]], return_index=True)[1]
        order = order[np.argsort(~np.isin(np.arange(order.size), firsts), kind="stable")]
    names, columns, values = [], [], [np.empty((0, draws.draws))]
    for k, place in zip(*np.unravel_index(order[:most], clearness.shape), strict=True):
        name = encoding.names[features[place]]
        names.append(f"{classes[k]}: {name}" if classes[k] else name)
        columns.append(set(columns_of([encoding.terms[term_of[features[place]]]])) if encoding.terms else {name})
        own = slice(*matrix.indptr[place : place + 2])
        values.append(coef[:, k, matrix.indices[own]] @ matrix.data[own])
    return names, columns, np.vstack(values)


def _chi_square_tail(ratio: float, df: float) -> float:
    """P(chi-squared / df > ratio), by Wilson and Hilferty's cube root."""
    z = (max(ratio, 0) ** (1 / 3) - 1 + 2 / (9 * df)) * math.sqrt(4.5 * df)
    return math.erfc(z / math.sqrt(2)) / 2


def _worst(name: str, widths: Widths, ratios: Array, p_values: Array, tries: int, **details: Any) -> Finding:
    """The effect with the largest ratio among those that are beyond chance, or else the largest."""
    findings = (
        Finding(
            name,
            ratio,
            1.0,
            min(tries * p, 1.0),
            ratio >= TOO_NARROW,
            math.log(max(ratio, 1e-3)),
            {"column": column} | details,
        )
        for ratio, p, column in zip(ratios.tolist(), p_values.tolist(), widths.names, strict=False)
    )
    return max(findings, key=_rank)


def _rank(finding: Finding) -> tuple[bool, float]:
    return finding.problem, finding.figure


class _Width(Criterion):
    topic = Topic.WIDTH

    @abstractmethod
    def call(self, finding: Finding) -> str:
        """The argument of ``effects`` that allows for it."""

    def title(self, finding: Finding) -> str:
        return f"an interval for {column_of(finding)} that is {finding.figure:,.1f} times too narrow"

    def harm(self, finding: Finding) -> str:
        return f"The interval for {column_of(finding)} is {finding.figure:,.1f} times too narrow."

    def remedies(self, finding: Finding, context: Context) -> list[str]:
        return [
            either(
                f"Quote effects({self.call(finding)}), which allows for that.", "The report's effects allow for that."
            )
        ]


class WidthByRow(_Width):
    name, meaning = "width", "robust sd of {column} over its posterior sd"

    def test(self, evidence: Evidence) -> Finding | None:
        if (widths := evidence.widths) is None:
            return None
        ratios = widths.ratios(Dependence())
        p_values, k = np.ones(ratios.size), int(ratios.argmax())
        if ratios[k] >= TOO_NARROW:
            p_values[k] = widths.chance_by_row(k)
        return _worst(self.name, widths, ratios, p_values, ratios.size)

    def call(self, finding: Finding) -> str:
        return "robust=True"

    def cause(self, finding: Finding, context: Context) -> str:
        sway = context.other(Influence.name)
        if sway is not None and sway.large and sway.details["column"] == finding.details["column"]:
            moves = f"moves {column_of(finding)} by {sway.figure:,.1f} sds or more"
            return f"One row ({row(sway.details['row'])}) {moves}. {self.harm(finding)}"
        return f"The rows that bear on {column_of(finding)} vary more than the model allows. {self.harm(finding)}"


class WidthByCluster(_Width):
    name, meaning = "width by cluster", "the same for {column}, if rows with one {cluster} go together"

    def test(self, evidence: Evidence) -> Finding | None:
        """The null is that rows are independent, with whatever spreads they have. Their signs are then arbitrary."""
        if (widths := evidence.widths) is None:
            return None
        candidates, by_row, findings = list(_possible_clusters(widths.data)), widths.by_row, []
        for name, codes in candidates:
            squares, totals = cluster_sums(by_row**2, codes), np.square(cluster_sums(by_row, codes)).sum(axis=0)
            expected = squares.sum(axis=0) + 1e-300
            dfs = expected**2 / np.maximum(
                np.square(squares).sum(axis=0) - np.sum(by_row**4, axis=0), 1e-12 * expected**2 + 1e-300
            )
            p_values = np.array(list(map(_chi_square_tail, totals / expected, np.maximum(dfs, 1))))
            # A level's own effect is learned from one cluster, which can say nothing of its error.
            is_own = np.array([name in own for own in widths.columns[: p_values.size]])
            if not is_own.all():
                ratios = np.where(is_own, 0, widths.ratios(Dependence(codes)))
                findings.append(
                    _worst(self.name, widths, ratios, p_values, len(candidates) * p_values.size, cluster=name)
                )
        return max(findings, key=_rank, default=None)

    def call(self, finding: Finding) -> str:
        return f"cluster={finding.details['cluster']!r}"

    def cause(self, finding: Finding, context: Context) -> str:
        cluster = repr(short_label(finding.details["cluster"], 60))
        return f"Rows of one {cluster} err alike, so they tell less than others would. {self.harm(finding)}"

    def depth(self, finding: Finding, context: Context) -> int:
        """Rows are often sorted by their cluster, and then neighbours are alike for that reason."""
        along = context.other(WidthByOrder.name)
        return 0 if along is None or along.figure < TOO_NARROW * finding.figure else 1


def _possible_clusters(data: Dataset) -> Iterator[tuple[str, Array]]:
    """The categories and identifiers of the user's frame, whether or not the model reads them."""
    if data.origin is None or data.origin.frame is None:
        return
    frame, found = Frame(data.origin.frame, data.places), 0
    groups = {name for term in data.encoding.terms for variable in term.categories for name in variable.columns}
    # A wide table is of measurements, and asking each of its columns for its type would take longer than the fit.
    names = [*frame.labels] if len(frame.labels) <= 500 else sorted(groups)
    for name in (name for name in names if name != data.encoding.response and found < _MOST_COLUMNS):
        if (
            name in groups
            or frame.kind(name) in ("text", "category")
            or (frame.kind(name) == "number" and may_label_rows(name))
        ):
            codes, levels = frame.levels(name)
            if _FEWEST_CLUSTERS <= len(levels) <= codes.size / 1.5 and (codes >= 0).all():
                found += 1
                yield name, codes


class WidthByOrder(_Width):
    name, meaning = "width by order", "the same for {column}, if neighbouring rows go together"

    def test(self, evidence: Evidence) -> Finding | None:
        if (widths := evidence.widths) is None or not _may_be_a_series(widths.data, widths.jackknife.eta[0]):
            return None
        by_row, count = widths.by_row, widths.data.y.size
        products = by_row[1:] * by_row[:-1]
        scores = products.sum(axis=0) / np.sqrt(np.square(products).sum(axis=0) + 1e-300)
        rho = float(np.clip(np.max(products.sum(axis=0) / (np.square(by_row).sum(axis=0) + 1e-300)), 0, 0.97))
        p_values = np.array([normal_tails(max(score, 0)) / 2 for score in scores])
        # Andrews's (1991) number of lags for an autoregression has the least error. About twice it has less bias.
        best = (4 * rho**2 / (1 - rho**2) ** 2 * count) ** (1 / 3) * (p_values.min() < 0.01)
        choices = sorted({int(np.clip(factor * best, 1, min(count / 6, 500))) for factor in (1.15, 2.3)})
        findings = (
            _worst(self.name, widths, widths.ratios(Dependence(None, lags)), p_values, p_values.size, lags=lags)
            for lags in choices
        )
        return max(findings, key=_rank)

    def call(self, finding: Finding) -> str:
        return f"lags={finding.details['lags']}"

    def cause(self, finding: Finding, context: Context) -> str:
        return f"Neighbouring rows err alike, as in a series over time. {self.harm(finding)}"


def _may_be_a_series(data: Dataset, eta: Array) -> bool:
    """Not a table of counts, nor one that was sorted by its response, as a whole or within runs of like rows.

    Their neighbours have like residuals for no reason that matters.
    """
    steps = np.sign(np.diff(data.family.response.numbers(data.y)))
    is_in_run = (np.diff(eta, axis=0) == 0).reshape(steps.size, -1).all(axis=1)
    stretches = [steps, steps[is_in_run]] if is_in_run.mean() > 0.2 else [steps]
    return data.repeats.max() == 1 and all(abs(own.sum()) < 0.8 * np.count_nonzero(own) for own in stretches)


class Influence(Criterion):
    """It names a row in the table and in the other findings. By itself, a row with much sway is no misfit."""

    name, topic, meaning = "influence", Topic.WIDTH, "sds by which {row} moves {column}, the most of any row"

    def test(self, evidence: Evidence) -> Finding | None:
        if (widths := evidence.widths) is None:
            return None
        shifts, places = np.abs(widths.by_row) / widths.jackknife.units[:, None], widths.data.places
        i, k = np.unravel_index(shifts.argmax(), shifts.shape)
        details = {"column": widths.names[k], "row": int(i if places is None else places[i])}
        return Finding(self.name, float(shifts[i, k]), math.nan, 1.0, shifts[i, k] >= 1, 0.0, details)

    def title(self, finding: Finding) -> str:
        return f"a row that sways {column_of(finding)}"

    def cause(self, finding: Finding, context: Context) -> str:
        return f"One row ({row(finding.details['row'])}) moves {column_of(finding)} by {finding.figure:,.1f} sds."

    def remedies(self, finding: Finding, context: Context) -> list[str]:
        return ["Check it for mistakes, and compare a fit without it."]


def dependence_behind(finding: Finding, data: Dataset) -> Dependence:
    """That which one of these findings says the intervals must allow for."""
    return Dependence.read(data, finding.details.get("cluster"), finding.details.get("lags", 0))
