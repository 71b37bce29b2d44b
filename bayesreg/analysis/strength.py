"""A fit's strengths, as other libraries and as a Bayesian would state them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.core.capabilities import Capability
from bayesreg.families import Family
from bayesreg.priors import Prior
from bayesreg.priors.units import penalty_strengths, with_strengths
from bayesreg.records.training import Training

if TYPE_CHECKING:
    from bayesreg.results.mode import Mode
    from bayesreg.results.posterior import Posterior


class _Arguments(dict[str, Any]):
    """Keyword arguments of one estimator.

    ``estimator`` says what takes them: scikit-learn's class, or glmnet's other arguments where they are not the usual.
    """

    def __init__(self, arguments: Any = (), estimator: str = "") -> None:
        super().__init__(arguments)
        self.estimator = estimator


@dataclass(frozen=True, repr=False)
class StrengthReport:
    """Each attribute maps names to numbers, and is empty where there is no equivalent.

    Attributes
    ----------
    penalty
        The strengths in penalty units.
    sklearn, glmnet
        The arguments that give the same mode there, on the columns as the prior sees them: encoded, and standardised
        if the model is. The printout names the estimator to pass ``**sklearn`` to: ``ElasticNet``, ``Ridge``,
        ``LogisticRegression``, ``PoissonRegressor`` or ``GammaRegressor``. For glmnet it names any
        other argument that is needed. scikit-learn takes no offset, and before version 1.10 no L1 penalty on counts or
        amounts.
    scale
        The prior's scales in the units of the coefficients (standardised if the model is). Empty when they depend
        on a sigma that was not estimated.
    standardised
        Whether the model standardised some column.
    """

    penalty: dict[str, float]
    sklearn: dict[str, Any]
    glmnet: dict[str, float]
    scale: dict[str, float]
    standardised: bool = False

    def __repr__(self) -> str:
        sklearn = f"scikit-learn {getattr(self.sklearn, 'estimator', '')} "
        glmnet = f"glmnet({needs}) " if (needs := getattr(self.glmnet, "estimator", "")) else "glmnet "
        parts = {"": self.penalty, sklearn: self.sklearn, glmnet: self.glmnet, "prior ": self.scale}
        return (
            "; ".join(
                label
                + ", ".join(
                    f"{name} = {value if isinstance(value, str | bool) else format(value, '.4g')}"
                    for name, value in values.items()
                )
                for label, values in parts.items()
                if values
            )
            + ", on standardised columns" * (self.standardised and bool(self.sklearn or self.glmnet))
            or "none, as the prior is flat"
        )


@cache
def _sklearn_version() -> tuple[int, ...]:
    return tuple(map(int, version("scikit-learn").split(".")[:2]))


def _sklearn_arguments(estimator: str, l1: float, l2: float, total_weight: float) -> dict[str, Any]:
    """Ridge and LogisticRegression sum the loss, and the others average it."""
    strength, ratio = l1 + l2, l1 / (l1 + l2 or 1)
    if estimator == "LogisticRegression":
        # From scikit-learn 1.10, alpha replaces C and the solver suits itself to the penalty.
        if _sklearn_version() >= (1, 10):
            return _Arguments({"alpha": strength, "l1_ratio": ratio}, estimator)
        solver = {"solver": "saga"} if l1 else {}
        return _Arguments({"C": 1 / strength if strength else math.inf, "l1_ratio": ratio} | solver, estimator)
    if l1:
        takes_l1 = estimator == "ElasticNet" or _sklearn_version() >= (1, 10)
        return _Arguments({"alpha": strength / total_weight, "l1_ratio": ratio}, estimator) if takes_l1 else {}
    if estimator == "ElasticNet":
        return _Arguments({"alpha": l2}, "Ridge")
    return _Arguments({"alpha": l2 / total_weight}, estimator)


def _glmnet_arguments(training: Training, family: Family, l1: float, l2: float, has_factors: bool) -> dict[str, Any]:
    # Under least squares glmnet scales y to unit variance, which its ridge term does not undo.
    if Capability.QUADRATIC_LOSS in family.offers and l2:
        if not training.has_intercept:  # It then scales y about 0, by a figure that a fit does not keep.
            return {}
        l2 *= training.response_sd
    needs = list(family.glmnet_options or ())
    if not training.has_level:
        needs.append("intercept = FALSE")
    if has_factors:
        needs.append("penalty.factor = prior.factor")
    return _Arguments({"lambda": (l1 + l2) / training.total_weight, "alpha": l1 / (l1 + l2 or 1)}, ", ".join(needs))


def strength_of(fit: Mode | Posterior) -> StrengthReport:
    """What was sampled is taken at its posterior median."""
    if not fit.has_draws:
        return _report(fit.training, fit.prior, fit.training.family, fit.sigma)
    medians = {name: float(np.median(values)) for name, values in fit.scales.items()}
    family = fit.training.family.given(medians)
    return _report(fit.training, with_strengths(fit.training.prior, medians), family, family.fixed_sigma)


def _report(training: Training, prior: Prior, family: Family, sigma: float) -> StrengthReport:
    """``prior`` has numbers for all its strengths. ``sigma`` is NaN if unknown, and then the mode does not need it."""
    report = partial(StrengthReport, standardised=bool(np.any(training.sd != 1)))
    penalty: dict[str, float] = {}
    scale: dict[str, float] = {}
    for block in prior.blocks(training.encoding.count):
        own = block.prior
        if own.has_mode:
            penalty |= {block.named(name): value for name, value in penalty_strengths(own, sigma).items()}
        if not math.isnan(sigma) or not own.has_mode:
            widths = own.density(**own.absolute_strengths(sigma)).widths(1.0 if np.ndim(own.factor) else own.factor)
            scale |= {f"{block.name} {name}".lstrip(): value for name, value in widths.items()}
    if Capability.ELASTIC_NET not in prior.offers or np.any(prior.center) or family.glmnet_options is None:
        return report(penalty, {}, {}, scale)
    l1, l2 = (penalty.get(name, 0.0) * float(np.mean(prior.factor)) for name in ("l1", "l2"))
    has_factors, sklearn = bool(np.ptp(prior.factor)), {}
    if family.sklearn_estimator and not has_factors and not training.has_offset:
        # Of two classes scikit-learn fits the difference d. Ours are then -d / 2 and d / 2, which halves the ridge.
        ridge = l2 / 2 if len(family.classes) == 2 else l2
        sklearn = _sklearn_arguments(family.sklearn_estimator, l1, ridge, training.total_weight)
    if sklearn and not training.has_intercept:
        sklearn["fit_intercept"] = False
    return report(penalty, sklearn, _glmnet_arguments(training, family, l1, l2, has_factors), scale)
