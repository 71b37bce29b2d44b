"""Modes over a range of strengths, and their held-out errors, as values."""

from dataclasses import dataclass

import numpy as np

from bayesreg.arguments import Array
from bayesreg.priors import Prior
from bayesreg.records.base import Record
from bayesreg.records.setting import Setting


@dataclass(frozen=True, eq=False)
class PathRecord(Record):
    """``Path`` describes the fields."""

    setting: Setting
    strengths: Array
    coef: Array
    intercept: Array
    optimality: Array
    converged: Array
    local: bool
    mean: Array | None = None
    lower: Array | None = None
    upper: Array | None = None

    def nonzero(self) -> Array:
        return np.sum(self.coef != self.setting.centers_and_factors()[0], axis=tuple(range(1, self.coef.ndim)))

    def effects(self) -> Array:
        """How much each column moves the linear predictor, on average over the path."""
        moved = np.abs(self.coef - self.setting.centers_and_factors()[0]).mean(axis=0)
        return np.ravel(moved * np.sqrt(self.setting.column_variance))


@dataclass(frozen=True, eq=False)
class CrossValidationRecord(Record):
    """``CrossValidation`` describes the fields that have no comment."""

    path: PathRecord
    best_prior: Prior  # At ``best_strength``.
    one_se_prior: Prior  # At ``one_se_strength``.
    best_strength: float
    one_se_strength: float
    l1_ratio: float | None
    strengths: Array
    error: Array
    se: Array
    fold_error: Array
    others: dict[float, tuple[Array, Array]]  # The strengths and errors of the other mixes.
    measure: str  # What ``error`` holds.
    larger_is_better: bool
    groups: int  # 0 if none were given.
    edge: str  # A sentence, if the end of the grid made the choice.

    @property
    def marks(self) -> dict[str, float]:
        return {"best": self.best_strength, "one standard error": self.one_se_strength}

    @property
    def quantity(self) -> str:
        return self.measure + " (larger is better)" * self.larger_is_better
