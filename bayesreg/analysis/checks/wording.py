"""Every check, and the telling of what they found, in the front end's words."""

from typing import NamedTuple

from bayesreg.analysis.checks import mean_criteria, noise_criteria, overlap, prior_criteria, widths
from bayesreg.analysis.checks.criterion import Context, Criterion, Topic, column_of, fifth_of
from bayesreg.families import Family
from bayesreg.messages.front_end import either, row
from bayesreg.messages.labels import short_label
from bayesreg.records.findings import Finding

# They run, and stand in the table, in this order. One may use the findings of those before it.
OF_RESIDUALS: tuple[Criterion, ...] = (
    noise_criteria.Dispersion(), noise_criteria.Zeros(), noise_criteria.Heap(), noise_criteria.Spread(),
    noise_criteria.Tails(), noise_criteria.SpreadByColumn(), noise_criteria.SpreadByWeight(), noise_criteria.Outliers(),
    noise_criteria.Coverage(), noise_criteria.CoverageByPrediction(), mean_criteria.ProportionalHazards(),
    mean_criteria.Curvature(), mean_criteria.CurvatureByColumn(), mean_criteria.Calibration(),
    mean_criteria.WildPrediction(),
)  # fmt: skip
OF_POSTERIOR: tuple[Criterion, ...] = (
    prior_criteria.DictatedSigma(), prior_criteria.ShrinkageBias(), widths.WidthByRow(), widths.WidthByCluster(),
    widths.WidthByOrder(), widths.Influence(), overlap.Overlap(),
)  # fmt: skip
CRITERIA = {criterion.name: criterion for criterion in OF_RESIDUALS + OF_POSTERIOR}


class Misfit(NamedTuple):
    finding: Finding
    title: str
    cause: str
    remedies: list[str]

    @property
    def is_of_width(self) -> bool:
        return CRITERIA[self.finding.check].topic is Topic.WIDTH

    @property
    def text(self) -> str:
        return " ".join([self.cause, *self.remedies])


def meaning(finding: Finding, family: Family) -> str:
    details = finding.details
    text = CRITERIA[finding.check].meaning.format(
        fifth=fifth_of(finding), column=column_of(finding), unit=family.response.words.misfit_unit,
        row=row(details["row"]) if "row" in details else "", cluster=repr(short_label(details.get("cluster", ""))),
    )  # fmt: skip
    return f"{text}, for the class {_class_of(finding)}" if "class" in details else text


def _class_of(finding: Finding) -> str:
    return repr(short_label(finding.details["class"], 40))


def told(context: Context) -> list[Misfit]:
    """For each topic, the problem that is most nearly its cause.

    Causes that explain others come first, then the worst, and last the intervals that they may have narrowed.
    """

    def depth(finding: Finding) -> tuple[int, float]:
        return CRITERIA[finding.check].depth(finding, context), -finding.harm

    failed = sorted((finding for finding in context.findings.checks if finding.problem), key=depth, reverse=True)
    found = []
    for finding in sorted(
        {CRITERIA[each.check].topic: each for each in failed}.values(),
        key=lambda each: (CRITERIA[each.check].topic is Topic.WIDTH, depth(each)[0] > 0, -each.harm),
    ):
        criterion = CRITERIA[finding.check]
        cause = criterion.cause(finding, context)
        if "class" in finding.details:
            cause = f"For the class {_class_of(finding)} against the rest: {cause}"
        found.append(Misfit(finding, criterion.title(finding), cause, criterion.remedies(finding, context)))
    return found


def warning(context: Context, rows: int) -> str:
    """The worst problem in full, any narrow interval too, and the others by name. The fit had so many ``rows``."""
    if not (problems := told(context)):
        return ""
    worst = next((each for each in problems if not each.is_of_width), None)
    in_full = [each for each in problems if each is worst or each.is_of_width]
    text = " ".join(each.text for each in in_full)
    if others := [each.title for each in problems if each not in in_full]:
        text += f" Also found: {'; '.join(others)}."
    if context.findings.rows < rows and worst is not None:
        text += f" That is from a sample of {context.findings.rows:,} rows."
    return text + either(" See check() on the result.", "")
