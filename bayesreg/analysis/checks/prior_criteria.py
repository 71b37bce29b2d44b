"""The checks of whether the prior decides an answer. ``prior_checks`` has their statistics."""

import math

import numpy as np

from bayesreg.analysis.checks import prior_checks
from bayesreg.analysis.checks.criterion import Context, Criterion, Evidence, Remedy, Topic, column_of
from bayesreg.analysis.checks.noise_criteria import FEWEST_ROWS, Dispersion
from bayesreg.messages.front_end import either, option
from bayesreg.records.findings import Finding
from bayesreg.rendering.numbers import number, percent

_MOST_FREE, _MOST_NUMBERS = 20, 2**22


def _applies(evidence: Evidence) -> bool:
    """To the fit's own rows, and to one linear predictor that is the mean's."""
    family = evidence.family
    return evidence.posterior is not None and not (family.eta_shape or family.classes or family.has_baseline)


class DictatedSigma(Criterion):
    name, topic, meaning = "sigma", Topic.NOISE, "share of the degrees of freedom used up, under a fixed penalty"

    def test(self, evidence: Evidence) -> Finding | None:
        posterior, training, dispersion = evidence.posterior, evidence.training, evidence.found.get(Dispersion.name)
        if posterior is None or dispersion is None or "sigma" not in posterior.scales or not _applies(evidence):
            return None
        is_relative = any(row.sigma_power for row in training.prior.strengths if row.active and not row.learned)
        is_wide = 2 * training.encoding.count >= evidence.residuals.count
        if not (is_relative and training.centers_and_factors()[1].any() and (is_wide or dispersion.problem)):
            return None
        return prior_checks.dictated_sigma(evidence.residuals, posterior.sigma, dispersion)

    def title(self, finding: Finding) -> str:
        return "a sigma that the fixed penalty dictates"

    def cause(self, finding: Finding, context: Context) -> str:
        (median, low, high), dispersion = finding.details["sigma"], context.other(Dispersion.name)
        if dispersion is not None and dispersion.problem:
            how = (
                f"the residuals put it near {number(median * math.sqrt(dispersion.figure))}, but the penalty is "
                "relative to sigma, and pulls it to suit the coefficients. Every interval scales with it"
            )
        else:
            how = (
                f"the fit uses up {percent(finding.figure)} of the rows' degrees of freedom, and the penalty, which is "
                "relative to sigma, stands in for them. Sigma's interval is too narrow, and the others scale with it"
            )
        return f"The fixed penalty dictates sigma, {number(median)} ({number(low)} to {number(high)}): {how}."

    def remedies(self, finding: Finding, context: Context) -> list[str]:
        return [
            f"Leave out {either('prior=', '--strength')}, so that both are learned.",
            f"Give {option('sigma')} if the noise is known.",
        ]

    def depth(self, finding: Finding, context: Context) -> int:
        return -1


class ShrinkageBias(Criterion):
    name, topic, meaning = "shrinkage bias", Topic.PRIOR, "coefficient of {column}, and with less shrinkage of the rest"

    def test(self, evidence: Evidence) -> Finding | None:
        training, rows = evidence.training, evidence.rows
        # It needs every row. A model with a treatment has said which column matters, and has spared its confounders.
        if not _applies(evidence) or rows.events.size < max(FEWEST_ROWS, training.rows) or training.encoding.treatment:
            return None
        penalised = training.centers_and_factors()[1] > 0
        free = np.flatnonzero(~penalised & (training.column_variance > 0))[:_MOST_FREE]
        if not free.size or not penalised.any():
            return None
        coef = evidence.draws.coef[
            :: max(evidence.draws.draws // min(1000, max(_MOST_NUMBERS // penalised.size, 1)), 1)
        ]
        return prior_checks.shrinkage_bias(
            evidence.residuals, rows, coef, free, training.has_intercept, training.encoding
        )

    def title(self, finding: Finding) -> str:
        return f"bias in {column_of(finding)} from shrinking the other columns"

    def cause(self, finding: Finding, context: Context) -> str:
        opening = (
            f"The shrunk columns predict the unpenalised {column_of(finding)}, which takes up what is shrunk out of "
            "their effects"
        )
        if finding.details["sds"] < 1:
            return f"{opening}. With so many columns the rows cannot show how much, and its interval may well miss."
        return (
            f"{opening}: its coefficient is {number(finding.figure)}, but {number(finding.expected)} with that undone. "
            f"That is {finding.details['sds']:,.1f} posterior sds away, so its interval is likely to miss."
        )

    def remedies(self, finding: Finding, context: Context) -> list[str]:
        column = finding.details["column"]
        name = next((term.name for term in context.encoding.terms if column in term.names(term.cells)), column)
        return [Remedy(f"Give {option('treatment', name)}, which spares those columns.", treatment=name)]
