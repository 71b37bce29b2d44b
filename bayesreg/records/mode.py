"""The penalised fit as a value."""

from dataclasses import dataclass
from typing import Any

from bayesreg.arguments import Array
from bayesreg.priors import Prior
from bayesreg.records.base import Record
from bayesreg.records.baseline import Baseline
from bayesreg.records.draws import FlatDraws
from bayesreg.records.setting import Setting


@dataclass(frozen=True, eq=False)
class ModeRecord(Record):
    """``Mode`` describes the fields."""

    setting: Setting
    prior: Prior
    coef: Array
    intercept: Any  # Where the likelihood ignores the level of eta, the one that predictions use.
    sigma: float  # NaN if it is sampled and the mode does not depend on it.
    objective: float
    optimality: float
    converged: bool
    unique: bool
    local: bool
    baseline: Baseline | None = None

    def removed(self) -> Array:
        """Which coefficients the penalty holds exactly at their centre."""
        center, factor = self.setting.centers_and_factors()
        return (self.coef == center) & (factor > 0)

    @property
    def flat(self) -> FlatDraws:
        return FlatDraws.at(self.setting, self.coef, self.intercept)
