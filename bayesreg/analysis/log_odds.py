"""A multinomial fit as the log odds of each class against one other.

The data fix only such differences. A class's own coefficient is as uncertain as its prior, like a level's.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from bayesreg.families import Binomial
from bayesreg.records import ModeRecord, PosteriorRecord, Setting

Fit = TypeVar("Fit", ModeRecord, PosteriorRecord)


def rivals(setting: Setting) -> list[int]:
    """The classes other than the commonest."""
    return [k for k in range(len(setting.coef_classes)) if k != setting.commonest_class]


def log_odds(fit: Fit, k: int) -> Fit:
    """Of class k against the commonest. It is for reading coefficients: the rows and diagnostics do not apply."""
    setting, other = fit.setting, fit.setting.commonest_class
    classes = setting.family.classes[other], setting.family.classes[k]
    setting = replace(setting, family=Binomial(), classes=classes, prior=setting.prior.replace(center=0.0))
    coef, intercept = fit.coef[..., k, :] - fit.coef[..., other, :], fit.intercept[..., k] - fit.intercept[..., other]
    if isinstance(fit, ModeRecord):
        return replace(fit, setting=setting, coef=coef, intercept=intercept)
    mode = fit.mode and log_odds(fit.mode, k)
    return replace(fit, setting=setting, coef=coef, intercept=intercept, mode=mode, moments=None, data=None)


def one_predictor_views(fit: Fit) -> Iterator[Fit]:
    """The fit itself, unless it has several predictors."""
    return (log_odds(fit, k) for k in rivals(fit.setting)) if fit.setting.family.class_axis else iter([fit])
