"""The findings of a fit's checks as JSON data. They are figures, so that either front end can word them."""

from typing import Any

from bayesreg.analysis.checks.wording import MEANINGS, Wording, meaning
from bayesreg.families import Family
from bayesreg.records.findings import Finding, Findings
from bayesreg.storage.values import write_number

_NUMBERS = ("figure", "expected", "p_value", "harm")


def write_findings(findings: Findings | None) -> dict[str, Any] | None:
    if findings is None:
        return None
    checks = [
        {"check": finding.check, "large": bool(finding.large), "details": finding.details}
        | {name: write_number(getattr(finding, name)) for name in _NUMBERS}
        for finding in findings.checks
    ]
    return {"rows": findings.rows, "response": findings.response, "checks": checks}


def read_findings(stored: dict[str, Any] | None, family: Family) -> Findings | None:
    """None if a later version saved a check that this one cannot word: the others alone might read as a pass."""
    if stored is None or any(check["check"] not in MEANINGS for check in stored["checks"]):
        return None
    checks = tuple(
        Finding(
            check["check"], large=bool(check["large"]), details=dict(check["details"]),
            **{name: float(check[name]) for name in _NUMBERS},
        )
        for check in stored["checks"]
    )  # fmt: skip
    findings = Findings(checks, int(stored["rows"]), str(stored["response"]))
    # Wording them here shows damage while the file is being read, and not when the fit is printed.
    Wording(findings, family).problems()
    for finding in checks:
        meaning(finding, family)
    return findings
