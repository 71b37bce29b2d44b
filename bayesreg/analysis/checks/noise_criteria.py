"""The checks of whether responses scatter as the family says. ``noise_checks`` has their statistics."""

from abc import abstractmethod

import numpy as np

from bayesreg.analysis.checks import noise_checks
from bayesreg.analysis.checks.criterion import (
    FIFTHS,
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
    use_modifier,
)
from bayesreg.core.capabilities import Capability
from bayesreg.families.modifiers import takes
from bayesreg.messages.front_end import either, option, row
from bayesreg.records.findings import Finding
from bayesreg.rendering.numbers import number, percent
from bayesreg.responses import is_whole

FEWEST_ROWS = 10  # For a pattern among them.
_EXPLAINED_ZEROS = 0.05  # As a share of the rows: the most by which overdispersion alone may fall short.
_ONLY_NEW_ROWS = "No family here allows for that, so do not rely on intervals for single new rows."


def _has_quantiles(evidence: Evidence) -> bool:
    """A fraction of an event has no probability, and so no quantile; it still has a mean and a variance."""
    family = evidence.family
    if family.has_baseline or evidence.ends_at_events:
        return False
    return not family.response.is_discrete or bool(is_whole(evidence.rows.events).all())


def _has_spread(evidence: Evidence) -> bool:
    """The mean of a single trial settles all the rest."""
    family = evidence.family
    is_single = family.response.has_trials and bool((evidence.rows.size == 1).all())
    return not (is_single or family.has_baseline or evidence.ends_at_events)


def _is_normal(context: Context) -> bool:
    return Capability.QUADRATIC_LOSS in context.family.offers


def _better_family(context: Context, too_little: bool = True, skewed: bool = False) -> list[str]:
    """One that has the same mean, and allows for more spread or for less. ``skewed`` spread grows with the mean."""
    family, kind = context.family, context.findings.response
    if _is_normal(context) and kind == "binary":
        return [use_family("binomial", f"as {context.y} is 0 or 1")]
    if too_little and family.response.wider_family:
        remedy = use_family(family.response.wider_family, "which learns the extra spread")
        return [Remedy(remedy, family=family.response.wider_family, **family.modifiers)]
    if remedy := family.response.remedy_for_spread(too_little):
        return [remedy]
    if given := next((each.name for each in family.parameters if not each.learned and not each.size), None):
        return [f"Leave out {option(given)}, so that it is learned from the data."]
    if _is_normal(context) and kind == "share":
        return [_as_shares(context)]
    if skewed and kind == "positive" and not family.link.gives_ratios and not family.modifiers:
        return [use_family("gamma", "which still estimates the mean, and whose spread is in proportion to it")]
    if family.response.is_discrete and not too_little:
        return [use_family("gaussian", "which learns the spread")]
    return []


def _as_shares(context: Context) -> str:
    return use_family("beta", f"if {context.y} is a share: it still estimates the mean, and is narrower near 0 and 1")


def _varying_sigma(context: Context, added: str | None = None) -> list[str]:
    """With the model's own terms, or with one more than sigma has. Nothing if it has them already."""
    if not takes(context.family, "sigma"):
        return []
    before = context.family.modifiers.get("sigma")
    formula = context.further_formula if added is None else f"~ {added}" if before is None else f"{before} + {added}"
    if before is not None and (added or formula) in before:
        return []
    return [use_modifier(context, "sigma", formula, "learns how the spread changes, and gives noisy rows less weight")]


class _Shape(Criterion):
    """One that needs each row's quantile, and enough rows for a pattern."""

    topic = Topic.NOISE

    def test(self, evidence: Evidence) -> Finding | None:
        count = evidence.rows.events.size
        # Under a gross misfit the residuals pile up at their limit, and have no shape left to judge.
        has_shape = count >= FEWEST_ROWS and np.count_nonzero(np.abs(evidence.residuals.z[0]) == 8) < 0.2 * count
        return self.judge(evidence) if has_shape and _has_spread(evidence) and _has_quantiles(evidence) else None

    @abstractmethod
    def judge(self, evidence: Evidence) -> Finding | None: ...


class Dispersion(Criterion):
    name, topic, meaning = "dispersion", Topic.NOISE, "variance of the residuals over the model's"

    def test(self, evidence: Evidence) -> Finding | None:
        return noise_checks.dispersion(evidence.residuals) if _has_spread(evidence) else None

    def title(self, finding: Finding) -> str:
        return "overdispersion" if finding.figure > 1 else "underdispersion"

    def cause(self, finding: Finding, context: Context) -> str:
        over, covered = finding.figure > 1, context.other(Coverage.name)
        # Whole counts leave slack in a row's own interval, so a small shortfall says little.
        missed = f", and 95% ones cover {percent(covered.figure)}" if over and covered and covered.figure < 0.93 else ""
        return (
            f"The response varies {'more' if over else 'less'} than the {context.family.name} model allows "
            f"({self.title(finding)}): the dispersion is {number(finding.figure)}, where 1 is expected. Intervals for "
            f"new rows are too {'narrow' if over else 'wide'}{missed}."
        )

    def remedies(self, finding: Finding, context: Context) -> list[str]:
        if context.new and not context.family.response.is_discrete:
            return [f"Fit again with rows like these, and without {option('sigma')} if it was given."]
        return _better_family(context, finding.figure > 1, skewed=True) or [_ONLY_NEW_ROWS]


class Zeros(Criterion):
    name, topic, meaning = "zeros", Topic.NOISE, "share of rows that are zero"

    def test(self, evidence: Evidence) -> Finding | None:
        rows, residuals = evidence.rows, evidence.residuals
        if not (_has_spread(evidence) and _has_quantiles(evidence)):
            return None
        if evidence.family.response.has_zeros:
            return noise_checks.zeros(residuals, rows.events, evidence.found[Dispersion.name].figure)
        if not takes(evidence.family, "censor"):
            return None
        return noise_checks.floor_at_zero(residuals, rows.events / rows.size, rows.size)

    def title(self, finding: Finding) -> str:
        return "excess zeros" if finding.figure > finding.expected else "too few zeros"

    def cause(self, finding: Finding, context: Context) -> str:
        rows, many = context.findings.rows, finding.figure > finding.expected
        is_exact = context.family.response.has_zeros or finding.details.get("near_zero")
        where = "" if is_exact else " at zero or below"
        return (
            f"{finding.figure * rows:,.0f} of {rows:,} values are exactly 0, where the model expects "
            f"{finding.expected * rows:,.0f}{where} ({self.title(finding)}). Intervals for new rows give zero too "
            f"{'little' if many else 'much'} weight."
        )

    def remedies(self, finding: Finding, context: Context) -> list[str]:
        family, formula = context.family, context.further_formula
        if _is_normal(context) and context.findings.response == "binary":
            return _better_family(context)
        if family.response.is_discrete and finding.figure <= finding.expected:
            return [
                f"If zeros cannot occur, fit {as_formula(context.formula(f'I({context.y} - 1)'))}, whose mean is 1 "
                f"less."
            ]
        if takes(family, "zero"):
            return [use_modifier(context, "zero", formula, "gives each row a chance of an extra zero")]
        if family.response.is_discrete:
            return _better_family(context)
        if family.response.has_zeros:
            hurdle = f"{option('family', 'gamma')} with {option('zero', formula)}"
            return [
                Remedy(
                    f"Use {hurdle}, which fits whether {context.y} is zero apart from its size.",
                    family="gamma",
                    zero=formula,
                )
            ]
        bounds = 0, family.modifiers.get("censor", (None, None))[1]
        return [
            use_family("tweedie", "if it is an amount that may be nil, such as a cost: its effects multiply"),
            use_modifier(context, "censor", bounds, "suits a quantity that stops at 0 but would otherwise go below it"),
        ]

    def depth(self, finding: Finding, context: Context) -> int:
        return 0 if finding.figure - finding.details.get("if_overdispersed", 0) >= _EXPLAINED_ZEROS else 2


class Heap(Criterion):
    name, topic, meaning = "heap", Topic.NOISE, "share of rows at the least or greatest value"

    def test(self, evidence: Evidence) -> Finding | None:
        if not takes(evidence.family, "censor"):
            return None
        return noise_checks.heap(evidence.residuals, evidence.rows.y, evidence.family.atoms)

    def title(self, finding: Finding) -> str:
        return f"a heap of values at {finding.details['value']:.15g}"

    def cause(self, finding: Finding, context: Context) -> str:
        rows, side = context.findings.rows, "above" if finding.details["is_upper"] else "below"
        return (
            f"{finding.figure * rows:,.0f} of {rows:,} values are exactly {finding.details['value']:.15g}, and none is "
            f"{side} it. If that is where recording stops, the effects are too small."
        )

    def remedies(self, finding: Finding, context: Context) -> list[str]:
        bounds = list(context.family.modifiers.get("censor", (None, None)))
        bounds[finding.details["is_upper"]] = finding.details["value"]
        return [use_modifier(context, "censor", tuple(bounds), "takes those rows to lie anywhere beyond it")]

    def depth(self, finding: Finding, context: Context) -> int:
        return 0


class Spread(_Shape):
    name, meaning = "spread", "residual sd in the highest fifth of predictions over the lowest"

    def judge(self, evidence: Evidence) -> Finding | None:
        return noise_checks.spread(evidence.residuals)

    def title(self, finding: Finding) -> str:
        return f"spread that {'grows' if finding.figure > 1 else 'falls'} with the mean"

    def cause(self, finding: Finding, context: Context) -> str:
        wide, narrow = ("highest", "lowest") if finding.figure > 1 else ("lowest", "highest")
        worst = context.other(CoverageByPrediction.name)
        effect = f", where 95% ones cover {percent(worst.figure)}" if worst and fifth_of(worst) == wide else ""
        return (
            f"The spread {'grows' if finding.figure > 1 else 'falls'} with the mean: residuals are "
            f"{max(finding.figure, 1 / finding.figure):,.1f} times as wide in the {wide} fifth of predictions as in "
            f"the {narrow}. Intervals for new rows are too wide in the {narrow} and too narrow in the {wide}{effect}."
        )

    def remedies(self, finding: Finding, context: Context) -> list[str]:
        return [*_better_family(context, skewed=finding.figure > 1), *_varying_sigma(context)] or [_ONLY_NEW_ROWS]

    def depth(self, finding: Finding, context: Context) -> int:
        """Counts that vary too much do so most where they are large."""
        return 2 if context.family.response.is_discrete else 1


class SpreadByColumn(_Shape):
    name, meaning = "spread by column", "residual sd in the {fifth} fifth of {column}, over the least of any fifth"

    def judge(self, evidence: Evidence) -> Finding | None:
        """Where predictions rise and fall along a column, their fifths mix its quiet and noisy stretches."""
        encoding, found = evidence.training.encoding, []
        for term, span in zip(encoding.terms, encoding.spans, strict=True):
            if term.is_smooth and len(term.variables) == 1 + len(
                term.categories
            ):  # B-splines, weighted by their numbers, sum to a function that rises with x.
                x = evidence.rows.X[:, span] @ (np.arange(term.size) % term.width)
                found.append(noise_checks.spread_along(evidence.residuals, x, term.variables[0].columns[0]))
        worst = min(filter(None, found), key=lambda finding: finding.p_value, default=None)
        return worst and worst._replace(p_value=min(1.0, len(found) * worst.p_value))

    def title(self, finding: Finding) -> str:
        return f"spread that changes along {column_of(finding)}"

    def cause(self, finding: Finding, context: Context) -> str:
        return (
            f"The spread changes along {column_of(finding)}: residuals are {finding.figure:,.1f} times as wide in its "
            f"{fifth_of(finding)} fifth as in its {FIFTHS[finding.details['narrowest']]}. The curve's band and "
            "intervals for new rows are too narrow in the one and too wide in the other."
        )

    def remedies(self, finding: Finding, context: Context) -> list[str]:
        apart = f"Fit the quiet and the noisy stretches of {column_of(finding)} apart."
        return _varying_sigma(context, f"s({in_formula(finding.details['column'])})") or [apart]


class SpreadByWeight(_Shape):
    name, meaning = (
        "spread by weight",
        "weighted residual sd in the {fifth} fifth of weights, over the least of any fifth",
    )

    def judge(self, evidence: Evidence) -> Finding | None:
        if not evidence.family.weights_are_precisions:
            return None
        return noise_checks.spread_by_weight(evidence.residuals, evidence.rows.size)

    def title(self, finding: Finding) -> str:
        return "weights that do not match the spread"

    def cause(self, finding: Finding, context: Context) -> str:
        return (
            f"The weights do not match the spread: times the root of their weight, residuals are {finding.figure:,.1f} "
            f"times as wide in the {fifth_of(finding)} fifth of weights as in the "
            f"{FIFTHS[finding.details['narrowest']]}."
            " Rows of the first kind sway the fit too much."
        )

    def remedies(self, finding: Finding, context: Context) -> list[str]:
        if finding.details["fifth"] < finding.details["narrowest"]:
            return ["Give weights in proportion to 1 / variance."]
        return [
            f"If the weights count copies of rows, give them as {option('frequency')}.",
            "If rows differ by more than their own noise, as groups do, give each a random effect with (1 | id) in "
            f"{either('a formula', '--formula')}.",
        ]

    def depth(self, finding: Finding, context: Context) -> int:
        return 0


class Outliers(Criterion):
    name, topic, meaning = "outliers", Topic.NOISE, "rows too far out for chance"

    def test(self, evidence: Evidence) -> Finding | None:
        return evidence.outliers[0] if _has_quantiles(evidence) else None

    def _named(self, finding: Finding) -> str:
        rows = finding.details["rows"]
        more = f" and {int(finding.figure) - len(rows):,} more" if finding.figure > len(rows) else ""
        return ", ".join(map(row, rows)) + more

    def title(self, finding: Finding) -> str:
        return f"{'an outlier' if finding.figure == 1 else 'outliers'} ({self._named(finding)})"

    def cause(self, finding: Finding, context: Context) -> str:
        details, count = finding.details, int(finding.figure)
        subject = "One row is an outlier" if count == 1 else f"{count:,} rows are outliers"
        return (
            f"{subject} ({self._named(finding)}), {'' if count == 1 else 'up to '}{number(details['farthest'])} sds "
            f"from the prediction, with {percent(details['share'])} of the squared residuals."
        )

    def remedies(self, finding: Finding, context: Context) -> list[str]:
        them = "it" if finding.figure == 1 else "them"
        look = f"Check {them} for mistakes{'' if context.new else f', and compare a fit without {them}'}."
        return [*_for_far_rows(context), look]

    def depth(self, finding: Finding, context: Context) -> int:
        """A few rows explain the other findings if the rest have an ordinary spread and ordinary tails."""
        tails, dispersion = context.other(Tails.name), context.other(Dispersion.name)
        if (
            dispersion is not None
            and dispersion.figure * (1 - finding.details["share"]) >= 1.5
            and finding.details["share"] < 0.9
        ):
            return 2
        if tails is not None and tails.details["without_outliers"] >= noise_checks.HEAVY:
            return 2
        return 0 if finding.details["share"] >= 0.5 else 1


def _for_far_rows(context: Context) -> list[str]:
    """Student's t estimates the middle of the responses, which is their mean only if they are symmetric about it."""
    tails = context.other(Tails.name)
    is_skewed = tails is not None and tails.details["skewed_up"] and context.findings.response != "other"
    if context.family.modifiers and Capability.QUADRATIC_LOSS in context.family.plain.offers and not is_skewed:
        remedy = use_family("student_t", "which gives far rows little weight")
        return [Remedy(remedy, family="student_t", **context.family.modifiers)]
    if not _is_normal(context) or context.findings.response == "binary" or is_skewed:
        return (
            _better_family(context, skewed=is_skewed)
            if context.family.response.is_discrete or _is_normal(context)
            else []
        )
    because = "which gives far rows little weight. It estimates the typical response, which need not be the mean"
    return [use_family("student_t", because)]


class Tails(_Shape):
    name, meaning = "tails", "residual sd over a robust sd"

    def judge(self, evidence: Evidence) -> Finding:
        return noise_checks.tails(evidence.residuals, evidence.outliers[1])

    def title(self, finding: Finding) -> str:
        return "heavy tails"

    def cause(self, finding: Finding, context: Context) -> str:
        return (
            f"A few rows lie far from their predictions (heavy tails): the residuals' sd is {finding.figure:,.2f} "
            "times what the bulk of them implies. Intervals for new rows are too wide for most, and miss those few by "
            "far."
        )

    def remedies(self, finding: Finding, context: Context) -> list[str]:
        return [*_for_far_rows(context), "Look for a column that explains the rows with the largest residuals."]

    def depth(self, finding: Finding, context: Context) -> int:
        """A mixture of spreads has heavy tails, and so have counts that vary too much."""
        spread, outliers = context.other(Spread.name), context.other(Outliers.name)
        is_explained = (
            outliers is not None and outliers.problem and finding.details["without_outliers"] < noise_checks.HEAVY
        )
        return (
            2 if is_explained or context.family.response.is_discrete or (spread is not None and spread.problem) else 1
        )


class Coverage(Criterion):
    name, topic, meaning = "coverage", Topic.NOISE, "share of rows inside their 95% interval"

    def test(self, evidence: Evidence) -> Finding | None:
        is_wanted = not evidence.brief or any(each.problem for each in evidence.found.values())
        if not (is_wanted and _has_spread(evidence) and _has_quantiles(evidence)):
            return None
        return next(each for each in evidence.coverage if each.check == self.name)

    def title(self, finding: Finding) -> str:
        return "intervals that cover too few rows"

    def cause(self, finding: Finding, context: Context) -> str:
        where = f" in the {fifth_of(finding)} fifth of predictions" if "fifth" in finding.details else ""
        return f"95% intervals cover only {percent(finding.figure)} of the rows{where}."

    def remedies(self, finding: Finding, context: Context) -> list[str]:
        return [*_better_family(context), "Look for a column that explains the rows that they miss."]

    def depth(self, finding: Finding, context: Context) -> int:
        return 3


class CoverageByPrediction(Coverage):
    name, meaning = "coverage by prediction", "the same, in the {fifth} fifth of predictions"
