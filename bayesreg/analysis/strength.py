"""A fit's strengths, as other libraries and as a Bayesian would state them."""

import math
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from bayesreg.core.capabilities import Capability
from bayesreg.priors import Prior
from bayesreg.priors.units import penalty_strengths, with_strengths
from bayesreg.records import FitRecord, ModeRecord, Setting

_PEERS_HAVE = ("gaussian", "binomial", "poisson", "gamma", "multinomial", "cox")


class _Arguments(dict[str, Any]):
    """Keyword arguments of one estimator. ``aliases`` can be looked up too, but ``**`` does not pass them on."""

    def __init__(self, arguments: Any = (), estimator: str = "", aliases: dict[str, float] | None = None) -> None:
        super().__init__(arguments)
        self.estimator, self.aliases = estimator, aliases or {}

    def __missing__(self, name: str) -> float:
        return self.aliases[name]

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or name in self.aliases

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name, self.aliases.get(name, default))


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
        ``LogisticRegression``, ``PoissonRegressor`` or ``GammaRegressor``.
    scale
        The prior's scales in the units of the coefficients (standardised if the model is). Empty when they depend
        on a sigma that was not estimated.
    """

    penalty: dict[str, float]
    sklearn: dict[str, Any]
    glmnet: dict[str, float]
    scale: dict[str, float]

    def __repr__(self) -> str:
        sklearn = f"scikit-learn {getattr(self.sklearn, 'estimator', '')} "
        parts = {"": self.penalty, sklearn: self.sklearn, "glmnet ": self.glmnet, "prior ": self.scale}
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
            or "none, as the prior is flat"
        )


@cache
def _sklearn_version() -> tuple[int, ...]:
    return tuple(map(int, version("scikit-learn").split(".")[:2]))


def _sklearn_arguments(family: str, l1: float, l2: float, total_weight: float) -> dict[str, Any]:
    """Ridge and LogisticRegression sum the loss, and the others average it."""
    strength, ratio = l1 + l2, l1 / (l1 + l2 or 1)
    if family in ("binomial", "multinomial"):
        spellings = {"alpha": strength, "C": 1 / strength if strength else math.inf}
        # From scikit-learn 1.10, alpha replaces C and the solver suits itself to the penalty.
        if _sklearn_version() >= (1, 10):
            return _Arguments({"alpha": strength, "l1_ratio": ratio}, "LogisticRegression", spellings)
        solver = {"solver": "saga"} if l1 else {}
        return _Arguments({"C": spellings["C"], "l1_ratio": ratio} | solver, "LogisticRegression", spellings)
    if l1:
        averaged = {"alpha": strength / total_weight, "l1_ratio": ratio}
        return _Arguments(averaged, "ElasticNet") if family == "gaussian" else {}
    if family == "cox":
        return {}
    estimator, alpha = ("Ridge", l2) if family == "gaussian" else (f"{family.title()}Regressor", l2 / total_weight)
    return _Arguments({"alpha": alpha}, estimator, {f"{estimator} alpha": alpha})


def strength_of(fit: FitRecord) -> StrengthReport:
    """What was sampled is taken at its posterior median."""
    if isinstance(fit, ModeRecord):
        return _report(fit.setting, fit.prior, fit.sigma)
    medians = {name: float(np.median(values)) for name, values in fit.scales.items()}
    return _report(
        fit.setting, with_strengths(fit.setting.prior, medians), fit.setting.family.given(medians).fixed_sigma
    )


def _report(setting: Setting, prior: Prior, sigma: float) -> StrengthReport:
    """``prior`` has numbers for all its strengths. ``sigma`` is NaN if unknown, and then the mode does not need it."""
    penalty: dict[str, float] = {}
    scale: dict[str, float] = {}
    for block in prior.blocks(setting.encoding.count):
        own = block.prior
        if own.has_mode:
            penalty |= {block.named(name): value for name, value in penalty_strengths(own, sigma).items()}
        if not math.isnan(sigma) or not own.has_mode:
            widths = own.density(**own.absolute_strengths(sigma)).widths(1.0 if np.ndim(own.factor) else own.factor)
            scale |= {f"{block.name} {name}".lstrip(): value for name, value in widths.items()}
    if Capability.ELASTIC_NET not in prior.offers or np.any(prior.center) or setting.family.name not in _PEERS_HAVE:
        return StrengthReport(penalty, {}, {}, scale)
    l1, l2 = (penalty.get(name, 0.0) * float(np.mean(prior.factor)) for name in ("l1", "l2"))
    family, total = setting.family, setting.total_weight
    sklearn = {} if np.ptp(prior.factor) else _sklearn_arguments(family.name, l1, l2, total)
    if sklearn and not setting.has_intercept:
        sklearn["fit_intercept"] = False
    is_gaussian = family.name == "gaussian"
    if is_gaussian and l2 and not setting.has_intercept:  # glmnet then scales y about 0, by a figure not kept.
        return StrengthReport(penalty, sklearn, {}, scale)
    # glmnet scales a Gaussian y to unit variance, which its ridge term does not undo.
    l2 *= setting.response_sd if is_gaussian else 1
    return StrengthReport(penalty, sklearn, {"lambda": (l1 + l2) / total, "alpha": l1 / (l1 + l2 or 1)}, scale)
