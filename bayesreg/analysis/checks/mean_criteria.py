"""The checks of whether the predictions are right on average. ``mean_checks`` and ``hazards`` have their statistics."""

import math

import numpy as np

from bayesreg.analysis.checks import hazards, mean_checks
from bayesreg.analysis.checks.criterion import (
    Context,
    Criterion,
    Evidence,
    Remedy,
    Topic,
    as_formula,
    column_of,
    fifth_of,
    in_formula,
    use_family,
)
from bayesreg.analysis.checks.noise_criteria import FEWEST_ROWS
from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.terms import Term, Variable
from bayesreg.messages.front_end import either, row
from bayesreg.records.findings import Finding
from bayesreg.rendering.numbers import number, percent

_CURVED_NUMBERS = 2 * 10**7  # The most entries of X that are searched for curvature.
_WILD = 10  # A prediction of so many times the largest response.


def _has_patterns(evidence: Evidence) -> bool:
    """Of survival times, only the events show any."""
    rows = evidence.rows
    return int(rows.events.size if evidence.risks is None else np.count_nonzero(rows.events)) >= FEWEST_ROWS


class Curvature(Criterion):
    name, topic, meaning = "curvature", Topic.MEAN, "curve left along the predictions, in {unit}"

    def test(self, evidence: Evidence) -> Finding | None:
        residuals = evidence.residuals
        if not _has_patterns(evidence) or evidence.ends_at_events:
            return None
        if evidence.brief and not mean_checks.may_matter(
            residuals, mean_checks.bend_sizes(residuals, residuals.eta[:1])
        ):
            return None
        return mean_checks.curvature(residuals)

    def _along(self, finding: Finding) -> str:
        return "the predictions"

    def title(self, finding: Finding) -> str:
        return f"curvature along {self._along(finding)}"

    def cause(self, finding: Finding, context: Context) -> str:
        return (
            f"The relation is not linear: the residuals show curvature along {self._along(finding)}, typically "
            f"{finding.figure:.2g} in {context.family.response.words.misfit_unit}. Predictions are too high in part of "
            "that range and too low in the rest."
        )

    def remedies(self, finding: Finding, context: Context) -> list[str]:
        terms = f"Add interactions or curves, as with a * b or s(a) in {either('a formula', '--formula')}."
        if Capability.QUADRATIC_LOSS in context.family.offers and context.findings.response == "binary":
            return [use_family("binomial", f"as {context.y} is 0 or 1")]
        if context.findings.response == "share" and Capability.QUADRATIC_LOSS in context.family.offers:
            return [use_family("beta", f"if {context.y} is a share, so that predictions level off near 0 and 1"), terms]
        if context.findings.response == "positive" and not (
            context.family.link.gives_ratios or context.family.modifiers
        ):
            return [use_family("gamma", "which still estimates the mean, and in which effects multiply"), terms]
        return [terms]


class CurvatureByColumn(Curvature):
    name, meaning = "curvature by column", "curve left along {column}, in {unit}"

    def test(self, evidence: Evidence) -> Finding | None:
        training, X, residuals = evidence.training, evidence.rows.X, evidence.residuals
        if not _has_patterns(evidence):
            return None
        columns = mean_checks.may_bend(X, _numeric_columns(training.encoding))
        if columns.size > (most := math.ceil(_CURVED_NUMBERS / X.shape[0])):
            coef = evidence.draws.coef[:: max(evidence.draws.draws // 32, 1)].mean(axis=0)
            effect = np.abs(coef) * np.sqrt(training.column_variance)
            columns = np.sort(columns[np.argsort(-effect[columns])[:most]])
        sizes = mean_checks.column_bend_sizes(residuals, X, columns)
        if evidence.brief and not mean_checks.may_matter(residuals, sizes):
            return None
        return mean_checks.column_curvature(residuals, X, columns, sizes, training.encoding.names)

    def _along(self, finding: Finding) -> str:
        return column_of(finding)

    def remedies(self, finding: Finding, context: Context) -> list[str]:
        if (name := finding.details["column"]) not in (context.encoding.labels or ()):
            return ["Give it a curve, by adding columns such as its square."]
        formula = context.formula(without=name, added=f"s({in_formula(name)})")
        return [Remedy(f"Give it a curve, with {as_formula(formula)}.", formula=formula)]

    def depth(self, finding: Finding, context: Context) -> int:
        """One column's curve bends the predictions too, but a much larger bend there has another cause."""
        overall = context.other(Curvature.name)
        return 0 if overall is None or finding.harm > 0.7 * overall.harm else 1


def _numeric_columns(encoding: Encoding) -> Array:
    """Those that are one quantity each: not levels, interactions or parts of a basis."""
    if not encoding.terms:
        return np.arange(encoding.count)
    spans = zip(encoding.terms, encoding.spans, strict=True)
    plain = [
        span.start
        for term, span in spans
        if not term.predictor and len(term.variables) == term.size == 1 and not term.is_indicator
    ]
    return np.array(plain, dtype=int)


class Calibration(Criterion):
    name, topic, meaning = "calibration", Topic.MEAN, "mean of y in the {fifth} fifth of predictions"

    def test(self, evidence: Evidence) -> Finding | None:
        if evidence.brief or evidence.family.response.is_time or evidence.ends_at_events or not _has_patterns(evidence):
            return None
        return mean_checks.calibration(evidence.residuals, evidence.rows)

    def title(self, finding: Finding) -> str:
        return "miscalibrated predictions"

    def cause(self, finding: Finding, context: Context) -> str:
        what, show = ("probabilities", percent) if context.family.response.is_label else ("predictions", number)
        return (
            f"The {what} are miscalibrated: in the {fifth_of(finding)} fifth they average {show(finding.expected)}, "
            f"but the rows average {show(finding.figure)}."
        )

    def remedies(self, finding: Finding, context: Context) -> list[str]:
        if context.new:
            return [f"Check that {context.y} is on the scale that was fitted; if so, fit again with rows like these."]
        if finding.details["too_flat"]:
            return [f"The prior shrinks too much: leave out {either('prior=', '--strength')}, so that it is learned."]
        return [f"Add {either('an intercept if there is none, or ', '')}columns for curves and interactions."]

    def depth(self, finding: Finding, context: Context) -> int:
        """New rows may lie at another level altogether. In the fit's own, only a curve can put a fifth off."""
        return 0 if context.new else 2


class WildPrediction(Criterion):
    name, topic, meaning = "largest prediction", Topic.MEAN, "prediction for {row}, beside the largest response"

    def test(self, evidence: Evidence) -> Finding | None:
        rows, family = evidence.rows, evidence.family
        if not family.link.is_exponential or family.response.is_time or not (largest := float(rows.events.max())) > 0:
            return None
        predicted = np.median(evidence.residuals.mean, axis=0)
        i = int(predicted.argmax())
        share = float(predicted[i] * rows.copies[i] / (predicted @ rows.copies))
        is_wild = predicted[i] > _WILD * largest
        details = {"row": int(rows.places[i]), "share": share}
        return Finding(
            self.name,
            float(predicted[i]),
            largest,
            math.nan if is_wild else 1.0,
            is_wild,
            -math.log1p(-min(share, 0.999)),
            details,
        )

    def title(self, finding: Finding) -> str:
        return f"a wild prediction ({row(finding.details['row'])})"

    def cause(self, finding: Finding, context: Context) -> str:
        return (
            f"One row ({row(finding.details['row'])}) is predicted at {number(finding.figure)}, though no {context.y} "
            f"passes {number(finding.expected)}. It makes up {finding.details['share']:.0%} of the average prediction, "
            "and so inflates every effect that is given as an amount."
        )

    def remedies(self, finding: Finding, context: Context) -> list[str]:
        ratios = either(
            "Quote effects(scale='ratio'), which it does not inflate.", "Quote the ratios, which it does not inflate."
        )
        return [ratios, "Look for the column in which that row is extreme, and fit the column's logarithm."]

    def depth(self, finding: Finding, context: Context) -> int:
        return 0


class ProportionalHazards(Criterion):
    name, topic = "proportional hazards", Topic.NOISE
    meaning = "hazard ratio of {column} late in follow-up, over that early on"

    def test(self, evidence: Evidence) -> Finding | None:
        if evidence.risks is None or not _has_patterns(evidence):
            return None
        return hazards.proportionality(evidence.risks, evidence.rows, evidence.training.encoding.names)

    def title(self, finding: Finding) -> str:
        return f"hazards that are not proportional in {column_of(finding)}"

    def cause(self, finding: Finding, context: Context) -> str:
        per = "" if finding.details["binary"] else f" (per {number(finding.details['step'])})"
        return (
            f"The hazards are not proportional: the hazard ratio of {column_of(finding)}{per} is "
            f"{number(finding.figure)} times as large among the last third of the events as among the first. The fit's "
            "is an average over the follow-up, and its survival curves are off early and late."
        )

    def remedies(self, finding: Finding, context: Context) -> list[str]:
        split = "split each row at a time, as Surv(start, stop, status), and add the column again for the later rows"
        encoding, name = context.encoding, finding.details["column"]
        terms = zip(encoding.terms, encoding.spans, strict=True)
        term = next((term for term, span in terms if name in encoding.names[span]), Term((Variable(name),)))
        is_plain = len(term.variables) == 1 and term.variables[0].source == "column"
        if not (finding.details["binary"] and is_plain and encoding.labels):
            return [f"To estimate how it changes, {split}."]
        formula = context.formula(without=term.name, added=f"strata({in_formula(term.name)})")
        strata = f"Give its groups a baseline hazard each, with {as_formula(formula)}; it then has no hazard ratio."
        return [Remedy(strata, formula=formula), f"Or {split}."]
