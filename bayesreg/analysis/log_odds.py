"""A multinomial fit as the log odds of each class against one other.

The data fix only such differences. A class's own coefficient is as uncertain as its prior, like a level's.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from bayesreg.families import Binomial
from bayesreg.records.training import Training

if TYPE_CHECKING:
    from bayesreg.results.mode import Mode
    from bayesreg.results.posterior import Posterior

Fit = TypeVar("Fit", "Mode", "Posterior")


def rivals(training: Training) -> list[int]:
    """The classes other than the commonest."""
    return [k for k in range(len(training.coef_classes)) if k != training.commonest_class]


def log_odds(fit: Fit, k: int) -> Fit:
    """Of class k against the commonest. It is for reading coefficients: the rows and diagnostics do not apply."""
    training, other = fit.training, fit.training.commonest_class
    classes = training.family.classes[other], training.family.classes[k]
    training = replace(training, family=Binomial(), classes=classes, prior=training.prior.replace(center=0.0))
    coef, intercept = fit.coef[..., k, :] - fit.coef[..., other, :], fit.intercept[..., k] - fit.intercept[..., other]
    if not fit.has_draws:
        return replace(fit, training=training, coef=coef, level=intercept)
    mode = fit.mode and log_odds(fit.mode, k)
    return replace(fit, training=training, coef=coef, intercept=intercept, mode=mode, moments=None, specification=None)


def one_predictor_views(fit: Fit) -> Iterator[Fit]:
    """The fit itself, unless it has several predictors."""
    return (log_odds(fit, k) for k in rivals(fit.training)) if fit.training.family.class_axis else iter([fit])
