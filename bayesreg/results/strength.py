"""A fit's strengths, as other libraries and as a Bayesian would state them."""

import math
from dataclasses import dataclass

import numpy as np

from bayesreg.priors import Prior
from bayesreg.results.setting import Setting


@dataclass(frozen=True, repr=False)
class StrengthReport:
    """Each attribute maps names to numbers, and is empty where there is no equivalent.

    Attributes
    ----------
    penalty
        The strengths in penalty units.
    sklearn, glmnet
        The arguments that give the same mode there.
    scale
        The prior's scales in the units of the coefficients (standardised if the model is). Empty when they depend
        on a sigma that was not estimated.
    """

    penalty: dict[str, float]
    sklearn: dict[str, float]
    glmnet: dict[str, float]
    scale: dict[str, float]

    def __repr__(self) -> str:
        parts = {"": self.penalty, "scikit-learn ": self.sklearn, "glmnet ": self.glmnet, "prior ": self.scale}
        return "; ".join(
            label + ", ".join(f"{name} = {value:.4g}" for name, value in values.items())
            for label, values in parts.items()
            if values
        )


def report_strength(setting: Setting, prior: Prior, sigma: float) -> StrengthReport:
    """``prior`` has numbers for all its strengths. ``sigma`` is NaN if unknown, and then the mode does not need it."""
    if prior._mode_method is None:
        return StrengthReport({}, {}, {}, prior._scales(prior._theta(sigma)))
    in_penalty_units = prior._in_penalty_units(sigma)
    penalty = {strength.name: strength.value for strength in in_penalty_units._strengths()}
    scale = {} if math.isnan(sigma) else prior._scales(prior._theta(sigma))
    if not penalty.keys() <= {"l1", "l2"} or np.any(prior.center):
        return StrengthReport(penalty, {}, {}, scale)
    l1, l2 = (penalty.get(name, 0.0) * float(np.mean(prior.factor)) for name in ("l1", "l2"))
    family, total = setting.family, setting.total_weight
    sklearn = {} if np.ptp(prior.factor) else family.sklearn_arguments(l1, l2, total)
    # glmnet scales a Gaussian y to unit variance, which its ridge term does not undo.
    l2 *= setting.response_sd if family.has_sigma else 1
    return StrengthReport(penalty, sklearn, {"lambda": (l1 + l2) / total, "alpha": l1 / (l1 + l2 or 1)}, scale)
