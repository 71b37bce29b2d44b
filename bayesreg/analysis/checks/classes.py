"""A multinomial's checks are those of a binomial, for each class against the rest."""

from collections.abc import Callable

import numpy as np

from bayesreg.analysis.checks.observations import Observations
from bayesreg.analysis.checks.residuals import Residuals
from bayesreg.guards.arguments import Array
from bayesreg.records.findings import Finding


def against_the_rest(eta: Array, k: int) -> Array:
    """The log odds of class k, from the predictors along the last axis."""
    others = np.delete(eta, k, axis=-1)
    top = others.max(axis=-1)
    return eta[..., k] - top - np.log(np.exp(others - top[..., None]).sum(axis=-1))


def worst_class(
    names: list[str], rows: Observations, check: Callable[[Observations, int], tuple[list[Finding], Residuals]]
) -> tuple[list[Finding], Observations, Residuals, str]:
    """Each check's worst finding, with Bonferroni's bound; and the rows, residuals and name of the worst class."""

    def rank(finding: Finding) -> tuple[bool, float, float]:
        return not finding.problem, -finding.harm * finding.problem, finding.p_value

    worst: dict[str, Finding] = {}
    shown = None
    for k, name in enumerate(names):
        findings, residuals = check(own := rows._replace(events=(rows.events == k) * 1.0), k)
        findings = [each._replace(p_value=min(1.0, len(names) * each.p_value)) for each in findings]
        for each in findings:
            if each.check not in worst or rank(each) < rank(worst[each.check]):
                worst[each.check] = each._replace(details=each.details | {"class": name})
        least = min(map(rank, findings), default=(True, 0.0, 1.0))
        shown = (least, own, residuals, name) if shown is None or least < shown[0] else shown
    assert shown is not None
    return list(worst.values()), *shown[1:]
