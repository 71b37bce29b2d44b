"""Findings as sentences: the figure, what it does to the intervals, and the remedy, in the front end's words."""

import math

from bayesreg.analysis.checks.noise_checks import HEAVY
from bayesreg.core.capabilities import Capability
from bayesreg.families import Family
from bayesreg.messages.front_end import either, option, row
from bayesreg.messages.labels import short_label
from bayesreg.records.findings import Finding, Findings
from bayesreg.rendering.numbers import number

_FIFTHS = ("lowest", "second lowest", "middle", "second highest", "highest")
_CAUSES = {"dispersion", "zeros", "spread", "tails", "curvature", "curvature by column", "calibration", "sigma"}
_CAUSES |= {"spread by column", "spread by weight"}
MEANINGS = {
    "dispersion": "variance of the residuals over the model's",
    "zeros": "share of rows that are zero",
    "spread": "residual sd in the highest fifth of predictions over the lowest",
    "spread by column": "residual sd in the {fifth} fifth of {column}, over the least of any fifth",
    "spread by weight": "weighted residual sd in the {fifth} fifth of weights, over the least of any fifth",
    "tails": "residual sd over a robust sd",
    "outliers": "rows too far out for chance",
    "coverage": "share of rows inside their 95% interval",
    "coverage by prediction": "the same, in the {fifth} fifth of predictions",
    "curvature": "curve left along the predictions, in {unit}",
    "curvature by column": "curve left along {column}, in {unit}",
    "calibration": "mean of y in the {fifth} fifth of predictions",
    "sigma": "share of the degrees of freedom used up, under a fixed penalty",
    "proportional hazards": "hazard ratio of {column} late in follow-up, over that early on",
    "shrinkage bias": "coefficient of {column}, and with less shrinkage of the rest",
}


def meaning(finding: Finding, family: Family) -> str:
    text = MEANINGS[finding.check].format(
        fifth=_fifth(finding), column=_column(finding), unit=family.response.words.misfit_unit
    )
    return text + (f", for the class {_class(finding)}" if "class" in finding.details else "")


def _class(finding: Finding) -> str:
    return repr(short_label(finding.details["class"], 40))


def _fifth(finding: Finding) -> str:
    return _FIFTHS[finding.details.get("fifth", 0)]


def _column(finding: Finding) -> str:
    return repr(short_label(finding.details.get("column", ""), 60))


def _in_formula(name: str) -> str:
    return name if name.isidentifier() or "(" in name else f"`{name}`"


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0.0005 <= share < 0.095 else f"{share:.0%}"


class Wording:
    """``target`` is the response's name, if it has one. ``new`` says that the rows were not those of the fit."""

    def __init__(self, findings: Findings, family: Family, target: str | None = None, new: bool = False) -> None:
        self._y = _in_formula(short_label(target or "y", 60))
        self._all = {finding.check: finding for finding in findings.checks}
        self._family, self._response, self._new = family, findings.response, new
        self._rows = findings.rows
        self._failed = {finding.check for finding in findings.checks if finding.problem}

    def problems(self) -> list[str]:
        return [self._tell(finding)[1] for finding in self._told()]

    def warning(self, rows: int) -> str:
        """The worst problem in full, and the others by name. Empty if there is none. The fit had so many ``rows``."""
        if not (told := [self._tell(finding) for finding in self._told()]):
            return ""
        others = f" Also found: {'; '.join(name for name, _ in told[1:])}." if told[1:] else ""
        sample = f" That is from a sample of {self._rows:,} rows." * (self._rows < rows)
        return told[0][1] + others + sample + either(" See check() on the result.", "")

    def _told(self) -> list[Finding]:
        """The problems, worst first, without those that only follow from another."""
        failed, symptoms = self._failed, set()
        if failed & _CAUSES:
            symptoms |= {"coverage", "coverage by prediction"}
        if "coverage" in failed:
            symptoms |= {"coverage by prediction"}
        if {"spread", "spread by column"} <= failed:
            symptoms |= {min(("spread by column", "spread"), key=lambda check: self._all[check].harm)}
        if "spread by weight" in failed:  # A mixture of spreads has heavy tails.
            symptoms |= {"spread", "tails", "outliers"}
        if "sigma" in failed:
            symptoms |= {"dispersion"}
        if (
            "curvature by column" in failed
            and self._all["curvature by column"].harm > 0.7 * self._all["curvature"].harm
        ):
            symptoms |= {"curvature"}
        if failed & {"curvature", "curvature by column"} and not self._new:
            symptoms |= {"calibration"}
        share = self._all["outliers"].details["share"] if "outliers" in failed else 0
        if share and "tails" in failed and self._all["tails"].details["without_outliers"] < HEAVY:
            symptoms |= {"tails"}
        if "dispersion" in failed and self._all["dispersion"].figure > 1:
            if share >= 0.9 or (share >= 0.5 and self._all["dispersion"].figure * (1 - share) < 1.5):
                symptoms |= {"dispersion", "calibration", "zeros"}
            elif self._family.response.is_discrete:
                symptoms |= {"spread", "spread by column", "tails"} | ({"outliers"} if share < 0.5 else set())
                if (
                    "zeros" in failed
                    and self._all["zeros"].figure - self._all["zeros"].details["if_overdispersed"] < 0.05
                ):
                    symptoms |= {"zeros"}
        if "calibration" in failed and self._new and self._all["calibration"].harm > 0.7:
            symptoms |= {"dispersion"}  # Half its square is the wrong mean.
        return sorted((self._all[check] for check in failed - symptoms), key=lambda f: (-f.harm, f.check))

    def _tell(self, finding: Finding) -> tuple[str, str]:
        """A few words for it, and its sentences."""
        tell = {
            "dispersion": self._dispersion,
            "zeros": self._zeros,
            "spread": self._spread,
            "spread by column": self._spread_along,
            "spread by weight": self._spread_by_weight,
            "tails": self._tails,
            "outliers": self._outliers,
            "coverage": self._coverage,
            "coverage by prediction": self._coverage,
            "curvature": self._curvature,
            "curvature by column": self._curvature,
            "calibration": self._calibration,
            "proportional hazards": self._hazards,
            "sigma": self._sigma,
            "shrinkage bias": self._bias,
        }
        name, sentences = tell[finding.check](finding)
        return (
            name,
            f"For the class {_class(finding)} against the rest: {sentences}"
            if "class" in finding.details
            else sentences,
        )

    def _logarithm(self) -> str:
        """Empty if y has none that would help."""
        y = {"positive": self._y, "non-negative": f"{self._y} + 1"}.get(self._response)
        if (
            y is None
            or (self._family.link.gives_ratios and not self._family.response.is_discrete)
            or self._y.startswith(("log(", "np.log("))
        ):
            return ""
        return either(f"log({y}), as in the formula 'log({y}) ~ .'", f"a new column that holds log({y})")

    def _for_gaussian(self, otherwise: str, use_logarithm: bool) -> str:
        if self._response == "binary":
            return f"{self._y} is 0 or 1: use {option('family', 'binomial')}."
        return f"Try fitting {self._logarithm()}." if use_logarithm and self._logarithm() else otherwise

    def _other_family(self, more_spread: bool = True) -> str:
        if remedy := self._family.response.remedy_for_spread(more_spread):
            return remedy
        if given := next((row.name for row in self._family.parameters if not row.learned), None):
            return f"Leave {given} to be learned from the data."
        gaussian = f"Use {option('family', 'gaussian')}, which learns the spread,"
        return f"{gaussian} on {self._y}{' or on ' * bool(self._logarithm())}{self._logarithm()}."

    def _robust(self, verb: str) -> str:
        if Capability.QUADRATIC_LOSS not in self._family.offers or self._response == "binary":
            return ""
        return f"{verb} {option('family', 'student_t')}, which gives far rows little weight. "

    def _hazards(self, finding: Finding) -> tuple[str, str]:
        column, details = _column(finding), finding.details
        per, apart = (
            ("", "its groups apart")
            if details["binary"]
            else (f" (per {number(details['step'])})", "bands of it apart")
        )
        return f"hazards that are not proportional in {column}", (
            f"The hazards are not proportional: the hazard ratio of {column}{per} is {number(finding.figure)} times as "
            "large among the last third of the events as among the first. The fit's is an average over the follow-up, "
            f"and its survival curves are off early and late. Fit {apart}, or censor the times where your question "
            "ends."
        )

    def _dispersion(self, finding: Finding) -> tuple[str, str]:
        over, factor = finding.figure > 1, math.exp(finding.harm)
        name = "overdispersion" if over else "underdispersion"
        covered = self._all.get("coverage")
        missed = covered and over and covered.figure < 0.93  # Whole counts leave slack in a row's own interval.
        effect = f", and 95% intervals cover {_percent(covered.figure)} of the rows" if covered and missed else ""
        if self._family.response.is_discrete:
            remedy = (
                f"{self._other_family(over)} Or {'widen' if over else 'narrow'} the effects' intervals by that factor."
            )
        elif self._new:
            remedy = f"Fit again with rows like these, and without {option('sigma')} if it was given."
        else:
            remedy = f"Leave out {option('sigma')}, so that the noise is learned from the data."
            remedy = remedy if not self._family.link.gives_ratios else self._other_family()
        return name, (
            f"The response varies {'more' if over else 'less'} than the {self._family.name} model allows ({name}): "
            f"the dispersion is {number(finding.figure)}, where 1 is expected. The effects' intervals are about "
            f"{factor:,.1f} times too {'narrow' if over else 'wide'}{effect}. {remedy}"
        )

    def _zeros(self, finding: Finding) -> tuple[str, str]:
        many = finding.figure > finding.expected
        remedy = (
            f"Fit whether {self._y} is zero with {option('family', 'binomial')}, and the other rows on their own."
            if many
            else f"If zeros cannot occur, fit {self._y} - 1. Otherwise use {option('family', 'gaussian')}."
        )
        name = "excess zeros" if many else "too few zeros"
        return name, (
            f"There are {name}: {_percent(finding.figure)} of the rows are zero, where the model expects "
            f"{_percent(finding.expected)}{' at zero or below' * (not self._family.response.is_discrete)}. Intervals "
            f"for new "
            f"rows give zero too {'little' if many else 'much'} "
            f"weight. {remedy}"
        )

    def _spread(self, finding: Finding) -> tuple[str, str]:
        grows = finding.figure > 1
        wide, narrow = ("highest", "lowest") if grows else ("lowest", "highest")
        worst = self._all["coverage by prediction"]
        effect = f", where 95% intervals cover {_percent(worst.figure)}" if _fifth(worst) == wide else ""
        apart = f"Fit rows with high and low predictions apart, or transform {self._y}."
        remedy = self._other_family() if self._family.response.is_discrete else self._for_gaussian(apart, grows)
        if grows and self._response == "positive" and not self._family.link.gives_ratios:
            logged = f" Or try fitting {self._logarithm()}." * bool(self._logarithm())
            remedy = f"Use {option('family', 'gamma')}, whose spread is in proportion to the mean.{logged}"
        name = f"spread that {'grows' if grows else 'falls'} with the mean"
        return name, (
            f"The spread {'grows' if grows else 'falls'} with the mean: residuals are "
            f"{max(finding.figure, 1 / finding.figure):,.1f} times as wide in the {wide} fifth of predictions as in "
            f"the {narrow}. Intervals are too wide for the {narrow} and too narrow for the {wide}{effect}. {remedy}"
        )

    def _spread_along(self, finding: Finding) -> tuple[str, str]:
        column, wide, narrow = _column(finding), _fifth(finding), _FIFTHS[finding.details["narrowest"]]
        return f"spread that changes along {column}", (
            f"The spread changes along {column}: residuals are {finding.figure:,.1f} times as wide in its {wide} fifth "
            f"as in its {narrow}. The curve's band and the intervals are too narrow in the one and too wide in the "
            f"other. Fit the quiet and the noisy stretches of {column} apart."
        )

    def _spread_by_weight(self, finding: Finding) -> tuple[str, str]:
        wide, narrow = _fifth(finding), _FIFTHS[finding.details["narrowest"]]
        remedy = "Give weights in proportion to 1 / variance."
        if finding.details["fifth"] > finding.details["narrowest"]:
            remedy = (
                f"If the weights count copies of rows, give them as {either('frequency=', '--frequency')}. If rows "
                "differ by more than their own noise, as groups do, give each a random effect with (1 | id) in "
                f"{either('a formula', '--formula')}, or leave the weights out."
            )
        return "weights that do not match the spread", (
            f"The weights do not match the spread: times the root of their weight, residuals are {finding.figure:,.1f} "
            f"times as wide in the {wide} fifth of weights as in the {narrow}. Rows of the first kind sway the fit too "
            f"much, so its intervals are too narrow. {remedy}"
        )

    def _tails(self, finding: Finding) -> tuple[str, str]:
        look = "Look for mistakes in the rows with the largest residuals, or for a column that explains them."
        if finding.details["skewed_up"] and self._logarithm() and not self._family.response.is_discrete:
            look += f" The tails may be lighter if you fit {self._logarithm()}."
        remedy = look if self._family.response.is_discrete else self._for_gaussian(self._robust("Use") + look, False)
        return "heavy tails", (
            f"The residuals have heavy tails: their sd is {finding.figure:,.2f} times what the bulk of the rows "
            "implies. Intervals are too wide for most rows and miss the extreme ones by far, and those few rows sway "
            f"the coefficients. {remedy}"
        )

    def _outliers(self, finding: Finding) -> tuple[str, str]:
        details = finding.details
        count, rows = int(finding.figure), ", ".join(map(row, details["rows"]))
        more = f" and {count - len(details['rows']):,} more" if count > len(details["rows"]) else ""
        subject, them = ("One row is an outlier", "it") if count == 1 else (f"{count:,} rows are outliers", "them")
        effect = f"The intervals miss {them} by far" if self._new else "That can move the coefficients and intervals"
        return f"{'an outlier' if count == 1 else 'outliers'} ({rows}{more})", (
            f"{subject} ({rows}{more}), {'' if count == 1 else 'up to '}{number(details['farthest'])} sds from the "
            f"prediction, with {_percent(details['share'])} of the squared residuals. {effect}. Check {them} for "
            f"mistakes{'' if self._new else f', and compare a fit without {them}'}.{self._robust(' Or use').rstrip()}"
        )

    def _coverage(self, finding: Finding) -> tuple[str, str]:
        where = f" in the {_fifth(finding)} fifth of predictions" if finding.details else ""
        look = "Look for a column that explains the rows that they miss."
        remedy = self._other_family() if self._family.response.is_discrete else self._for_gaussian(look, False)
        return "intervals that cover too few rows", (
            f"95% intervals cover only {_percent(finding.figure)} of the rows{where}, so they are too narrow"
            f"{' there' * bool(where)}. {remedy}"
        )

    def _curvature(self, finding: Finding) -> tuple[str, str]:
        if "column" in finding.details:
            along, name = _column(finding), _in_formula(short_label(finding.details["column"], 60))
            remedy = f"Give it a curve, with s({name}) or poly({name}, 3) in {either('a formula', '--formula')}."
        else:
            along = "the predictions"
            terms = f"interactions or curves, as with a * b or s(a) in {either('a formula', '--formula')}"
            remedy = f"Add {terms}."
            if not self._family.link.gives_ratios:
                remedy = self._for_gaussian(remedy, False)
                remedy += f" Or try fitting {self._logarithm()}." if self._logarithm() else ""
        return f"curvature along {along}", (
            f"The relation is not linear: the residuals show curvature along {along}, typically "
            f"{finding.figure:.2g} in {self._family.response.words.misfit_unit}. Predictions and their intervals are "
            f"too high in part of "
            f"that range and too low in the rest. {remedy}"
        )

    def _calibration(self, finding: Finding) -> tuple[str, str]:
        what, show = ("probabilities", _percent) if self._family.response.is_label else ("predictions", number)
        if self._new:
            remedy = f"Check that {self._y} is on the scale that was fitted; if so, fit again with rows like these."
        elif finding.details["too_flat"]:
            remedy = f"The prior shrinks too much: use a weaker one, or {either('Horseshoe()', '--prior horseshoe')}."
        else:
            remedy = f"Add {either('an intercept if there is none, or ', '')}columns for curves and interactions."
        return f"miscalibrated {what}", (
            f"The {what} are miscalibrated: in the {_fifth(finding)} fifth they average {show(finding.expected)}, but "
            f"the rows average {show(finding.figure)}. Intervals there are centred too "
            f"{'low' if finding.figure > finding.expected else 'high'}. {remedy}"
        )

    def _sigma(self, finding: Finding) -> tuple[str, str]:
        median, low, high = finding.details["sigma"]
        dispersion = self._all["dispersion"]
        if dispersion.problem:
            cause = (
                f"the residuals put it near {number(median * math.sqrt(dispersion.figure))}, but the penalty is "
                "relative to sigma, and pulls it to suit the coefficients. Intervals are about "
                f"{math.exp(dispersion.harm):,.1f} times too {'narrow' if dispersion.figure > 1 else 'wide'}"
            )
        else:
            cause = (
                f"the fit uses up {_percent(finding.figure)} of the rows' degrees of freedom, and the penalty, which "
                "is relative to sigma, stands in for them. Sigma's interval is too narrow, and the others scale with it"
            )
        return "a sigma that the fixed penalty dictates", (
            f"The fixed penalty dictates sigma, {number(median)} ({number(low)} to {number(high)}): {cause}. Give "
            f"{option('sigma')} if the noise is known or, if few columns matter, use "
            f"{either('Horseshoe()', '--prior horseshoe')}, which learns both."
        )

    def _bias(self, finding: Finding) -> tuple[str, str]:
        column = _column(finding)
        remedy = (
            f"Predict {column} from the other columns, as with Model(others, {column}, Gaussian()).map(), and add that "
            "prediction as one more column under Flat()"
        )
        if not finding.details["wide"]:
            remedy = f"Leave the columns that go with {column} unpenalised too, under Flat() in Blocks"
        return f"bias in {column} from shrinking the other columns", (
            f"Shrinking the other columns biases the unpenalised {column}, which takes up their effect: its "
            f"coefficient is {number(finding.figure)}, but {number(finding.expected)} with that undone. That is "
            f"{finding.details['sds']:,.1f} posterior sds away, so its interval is likely to miss. {remedy}."
        )
