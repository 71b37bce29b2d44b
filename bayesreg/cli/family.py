"""Which family suits the target, and the reason in words. It depends on the data alone, so all commands agree."""

import argparse
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.analysis.count_scores import CountScores
from bayesreg.cli.table import fold
from bayesreg.core.registry import FAMILIES
from bayesreg.families import Family, Gamma, NegativeBinomial
from bayesreg.fitting.count_families import as_poisson, rows_to_score, score_count_families
from bayesreg.fitting.remedies import Improvement
from bayesreg.fitting.specification import Specification
from bayesreg.inputs.terms import as_number
from bayesreg.messages.labels import listing
from bayesreg.rendering.numbers import rounded
from bayesreg.responses import is_whole

_FEWEST_ROWS = 10
_WIDEST_LOG_EXPOSURE, _USUAL_COUNT, _MOST_CLASSES = 30, 60, 50
_EXPOSED = "because there is an exposure"


def evident_family(y: Any, options: argparse.Namespace) -> tuple[str, str]:
    """The family and the reason for it, or no reason for counts and amounts, where only a fit can tell."""
    if options.family:
        return options.family, "as asked"
    for name, family in FAMILIES.items():
        for role in (role for role in family.response_type.roles if getattr(options, role.name)):
            return name, f"because --{role.name} is given"
    if isinstance(y, pd.Categorical) and y.ordered:
        return "ordinal", "because the target's labels are ordered"
    if options.zero and not isinstance(y, pd.Categorical):
        is_count = not (y[~np.isnan(y)] % 1).any()
        return (
            "negative_binomial" if is_count else "gamma",
            f"because --zero is given for {'counts' if is_count else 'amounts'}",
        )
    if options.df:
        return "student_t", "because --df is given"
    if options.censor:
        return "gaussian", "because --censor is given"
    if isinstance(y, pd.Categorical) and len(y.categories) > 2:
        return "multinomial", f"because the target has {len(y.categories)} labels (--order gives them an order)"
    if options.exposure:
        whole = not isinstance(y, pd.Categorical) and not (y[~np.isnan(y)] % 1).any()
        return "poisson", "" if whole else _EXPOSED
    if isinstance(y, pd.Categorical):
        return "binomial", "because the target has two labels"
    values = np.unique(y[~np.isnan(y)])
    if values.size == 2:
        return "binomial", "because the target has two values (--family chooses another)"
    if options.sigma not in (None, 1):
        return "gaussian", "because --sigma is given"
    if values.size < 2 or values[0] < 0 or (values[0] == 0 and (values % 1).any()):
        return "gaussian", "because the target is a quantity (--family chooses another)"
    return "gaussian", ""


def make_family(name: str, options: argparse.Namespace) -> Family:
    given = {flag: getattr(options, flag) for flag in ("shape", "df", "ties") if getattr(options, flag) is not None}
    for flag in given.keys() - vars(FAMILIES[name]()).keys():
        owners = " or ".join(f"--family {other}" for other, each in FAMILIES.items() if flag in vars(each()))
        raise ValueError(f"--{flag} needs {owners}, but the family is {name}; name one of those, or leave it out")
    return FAMILIES[name](**given)


def require_labels(name: str, labels: pd.Categorical, family: str | None) -> None:
    """More than two are taken as classes unasked only if none looks like a slip, a number or an identifier."""
    names, counts = list(labels.categories), np.bincount(labels.codes[labels.codes >= 0])
    doubtful = (
        len({fold(each).strip(". ") for each in names}) < len(names) or counts.min() < 2 or len(names) > _MOST_CLASSES
    )
    if family or doubtful or 0 < sum(as_number(each) is not None for each in names) < len(names):
        raise ValueError(
            f"--target {name!r} has {len(names):,} different labels ({listing(names)}); it must hold numbers, or "
            "labels that are each spelled one way. If these are all classes, give --family multinomial"
        )


def better_fitting(spec: Specification) -> tuple[Specification, str]:
    """This model of counts or amounts, in whichever family predicts unseen rows better, and the reason."""
    data = rows_to_score(spec)
    if data.family.response.is_discrete and (data.y.size < _FEWEST_ROWS or np.count_nonzero(data.y) < 2):
        return spec, _EXPOSED
    if not is_whole(data.y).all():
        is_judged = data.y.size >= _FEWEST_ROWS and np.ptp(data.offset_or_zeros) == 0
        scores = score_count_families(spec, data) if is_judged else None
        if scores is not None and scores.gamma_margin > 0:
            return _as_amount(spec, scores)
        return spec, "because the target is a quantity (--family chooses another)"
    other = "(--family poisson takes it as counts)"
    if (
        data.y.size < _FEWEST_ROWS
        or np.count_nonzero(data.y) < 2
        or (np.ptp(data.y) == 0 and not data.family.response.is_discrete)
    ):
        return spec, f"because there are too few rows to tell whether the target is a count {other}"
    if np.ptp(data.offset_or_zeros) > _WIDEST_LOG_EXPOSURE and not data.family.response.is_discrete:
        return spec, f"because the offset varies too much to be the logarithm of an exposure {other}"
    scores = score_count_families(spec, data)
    if scores.favour_overdispersion(data.family.response.is_discrete):
        # Money and hours fit a negative binomial as well as overdispersed counts do. Only their size tells them apart.
        if not data.family.response.is_discrete and data.response_mean() > _USUAL_COUNT and scores.gamma_margin > 0:
            return _as_amount(spec, scores)
        return spec.replace(data=spec.data.with_family(NegativeBinomial())), (
            f"because the target fits as a count whose variance about the predictions is {rounded(scores.dispersion)} "
            f"times a Poisson's. The log score of an unseen row is {scores.negative_binomial:,.2f}, against "
            f"{scores.poisson:,.2f} as a Poisson count (higher is better). --family chooses another"
        )
    if data.family.response.is_discrete:
        return spec, _EXPOSED
    figures = (
        f"Its variance about the predictions is {rounded(scores.dispersion)} times that of counts, and "
        f"the log score of an unseen row is "
        f"{scores.poisson:,.2f} as a count against {scores.gaussian:,.2f} as a quantity (higher is better)."
    )
    if not scores.favour_counts:
        figures += " --family poisson takes it as counts"
        return spec, f"because the target fits better as a quantity. {figures}"
    how = "better" if scores.poisson > scores.gaussian else "about as well"
    reason = f"because the target fits {how} as counts. {figures} --family gaussian takes it as a quantity"
    return as_poisson(spec), reason


def _as_amount(spec: Specification, scores: CountScores) -> tuple[Specification, str]:
    return spec.replace(data=spec.data.with_family(Gamma())), (
        "because the target is a positive amount whose spread grows with it. The log score of an unseen row is "
        f"{scores.gamma:,.2f}, against {scores.gaussian:,.2f} with a constant spread (higher is better). "
        "--family gaussian gives effects that add, where these multiply"
    )


def mended_reason(first: str, steps: list[Improvement]) -> str:
    return (
        f"because a plain {first} fit showed {', and then '.join(step.misfit for step in steps)}. The log score of an "
        f"unseen row is now {sum(step.gain for step in steps):,.2f} higher. --family {first} keeps the plain fit"
    )
