"""A choice of columns, and the search that led to it, as a value."""

from dataclasses import dataclass
from typing import NamedTuple

from bayesreg.arguments import Array
from bayesreg.records.base import Record
from bayesreg.records.draws import FlatDraws
from bayesreg.records.setting import Setting


class Step(NamedTuple):
    """A size: its columns in order of entry, the projection of the mean response, and the size's held-out score."""

    columns: Array
    coef: Array  # Of those columns.
    intercept: float
    elpd: float
    difference: float
    se: float
    negligible: float  # A shortfall that passes whatever its standard error.

    @property
    def suffices(self) -> bool:
        return -self.difference <= max(self.se, self.negligible)


@dataclass(frozen=True, eq=False)
class SelectionRecord(Record):
    """``Selection`` describes ``indices``, ``coef`` and ``intercept``."""

    setting: Setting
    steps: tuple[Step, ...]
    chosen: Step
    indices: Array
    coef: Array
    intercept: float
    rows: int  # How many were used.
    scale: float  # From sums over those rows to sums over all.

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(self.setting.encoding.names[j] for j in self.indices)

    @property
    def size(self) -> int:
        return self.indices.size

    @property
    def flat(self) -> FlatDraws:
        return FlatDraws.at(self.setting, self.coef, self.intercept)
