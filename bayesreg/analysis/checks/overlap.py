"""Columns that repeat each other. The rows cannot tell their effects apart, but may be sure of them together."""

from statistics import NormalDist
from typing import Any

import numpy as np

from bayesreg.analysis.checks.criterion import Context, Criterion, Evidence, Topic
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import as_dense
from bayesreg.inputs.sources import sources_of
from bayesreg.messages.labels import listing, short_label
from bayesreg.records.findings import Finding, Findings

_REPEATED = 0.9  # The share of a column's variance that the others explain: a variance inflation of 10.
_LINKED = 0.25  # A partial correlation from which two such columns belong to one set.
_MOST_COLUMNS, _MOST_SETS, _MOST_DRAWS = 200, 5, 1000


class Overlap(Criterion):
    """It is no misfit, so it is told among the notes and never as a problem."""

    name, topic, meaning = "overlap", Topic.PRIOR, "number of columns that repeat others"

    def test(self, evidence: Evidence) -> Finding | None:
        training, X = evidence.training, evidence.rows.X
        if evidence.posterior is None or not 2 <= training.encoding.count <= 10 * _MOST_COLUMNS:
            return None
        places = np.array(
            [each.place for each in sources_of(training.encoding) if each.plain and not each.categorical], int
        )
        if not 2 <= places.size <= min(_MOST_COLUMNS, X.shape[0] / 3):  # Among more, any column repeats the rest.
            return None
        values = as_dense(X[:, places])
        # Dummies of one category repeat each other by construction, and their effects are told as its levels.
        varies = (values != values[0]).any(axis=0) & ~((values == 0) | (values == 1)).all(axis=0)
        if np.count_nonzero(varies) < 2:
            return None
        places, covariance = places[varies], np.cov(values[:, varies].T)
        coef = evidence.draws.leading_coef[:: max(evidence.draws.draws // _MOST_DRAWS, 1)]
        coef = coef.reshape(len(coef), -1, training.encoding.count)[..., places]
        if training.coef_classes:
            coef = coef - coef[:, [training.commonest_class]]
        sets = []
        for members in _repeating(covariance):
            own = coef[..., members]
            if (_clearness(own).max(axis=0) < NormalDist().inv_cdf(0.975)).any():  # Otherwise each speaks for itself.
                names = [training.encoding.names[j] for j in places[members]]
                sets.append(_together(names, own, covariance[np.ix_(members, members)]))
        count = sum(len(each["columns"]) for each in sets)
        return Finding(self.name, count, np.nan, 1.0, False, 0.0, {"sets": sets[:_MOST_SETS]}) if sets else None

    def title(self, finding: Finding) -> str:
        return "columns that repeat each other"

    def cause(self, finding: Finding, context: Context) -> str:
        return " ".join(overlap_notes(context.findings))

    def remedies(self, finding: Finding, context: Context) -> list[str]:
        return []


def _repeating(covariance: Array) -> list[Array]:
    """Sets of columns that the others all but determine, joined where they do so for each other."""
    sd = np.sqrt(np.diag(covariance))
    # The ridge lets exact sums through, and keeps them from drowning the links between near ones.
    precision = np.linalg.inv(covariance / sd / sd[:, None] + 0.01 * np.eye(sd.size))
    inflation = np.diag(precision)
    repeats = inflation > 1 / (1.01 - _REPEATED)
    linked = (np.abs(precision) > _LINKED * np.sqrt(np.outer(inflation, inflation))) & repeats & repeats[:, None]
    while (wider := linked @ linked).sum() > linked.sum():
        linked = wider
    return [np.flatnonzero(row) for row in np.unique(linked, axis=0)[::-1] if row.sum() > 1]


def _clearness(draws: Array) -> Array:
    return np.abs(draws.mean(axis=0)) / (draws.std(axis=0) + 1e-300)


def _together(names: list[str], coef: Array, covariance: Array) -> dict[str, Any]:
    """The slope of the set's joint part in eta on each member, which lets the others move as they do in the rows."""
    slopes = coef @ covariance / np.diag(covariance)
    clearness = _clearness(slopes)
    k, j = np.unravel_index(clearness.argmax(), clearness.shape)
    is_clear = clearness[k, j] > NormalDist().inv_cdf(1 - 0.025 / clearness.size)
    direction = "" if len(clearness) > 1 else "higher" if slopes[:, k, j].mean() > 0 else "lower"
    return {"columns": names, "clear": bool(is_clear), "leader": names[j], "direction": direction}


def overlapping_sets(findings: Findings | None) -> list[dict[str, Any]]:
    """Each has its ``columns``, whether they are ``clear`` together, and the ``direction`` of their ``leader``."""
    checks = () if findings is None else findings.checks
    return [each for finding in checks if finding.check == Overlap.name for each in finding.details["sets"]]


def overlap_notes(findings: Findings | None) -> list[str]:
    notes = []
    for each in overlapping_sets(findings):
        names = listing([short_label(name) for name in each["columns"]], 8)
        verdict = "Together they clearly matter" if each["clear"] else "Even together they have no clear effect"
        if each["clear"] and each["direction"]:
            leader = repr(short_label(each["leader"]))
            verdict += f": where {leader} is higher, and the others move with it, the prediction is {each['direction']}"
        notes.append(f"{names} repeat each other, so their separate effects are hard to tell apart. {verdict}.")
    return notes
