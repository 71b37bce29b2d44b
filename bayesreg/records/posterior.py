"""Draws from a posterior, and what is known of them, as a value."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.core.blocks import PlacedBlock
from bayesreg.core.capabilities import Capability
from bayesreg.core.parameters import ParameterTable
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.partitioned import PartitionedDataset
from bayesreg.inputs.partitions import needs_rows
from bayesreg.priors import Gaussian
from bayesreg.priors.carried import CarriedNormal
from bayesreg.problem.coordinates import Coordinates
from bayesreg.problem.prior_rows import PriorRows
from bayesreg.problem.problem import Problem
from bayesreg.records.base import Record
from bayesreg.records.baseline import Baseline
from bayesreg.records.draws import FlatDraws
from bayesreg.records.findings import Findings
from bayesreg.records.mode import ModeRecord
from bayesreg.records.run import Run
from bayesreg.records.setting import Setting
from bayesreg.sampling.storage import Moments

Refit = Callable[[Array, int, int], FlatDraws]  # From training rows, a number of draws and a seed.


class JointPrior(NamedTuple):
    """p(sigma) p(strengths | sigma) p(coef | strengths, sigma) p(intercept | coef)"""

    parameters: ParameterTable
    coordinates: Coordinates
    blocks: tuple[PlacedBlock, ...]  # The penalised ones.
    intercept: Gaussian | None
    rows: PriorRows | None = None

    @classmethod
    def of(cls, problem: Problem, intercept: Gaussian | None) -> "JointPrior":
        blocks = (replace(block, prior=prior) for block, prior in zip(problem.blocks, problem.priors, strict=True))
        return cls(problem.parameters, problem.coordinates, tuple(blocks)[1:], intercept, problem.prior_rows)

    def log_densities(self, coef: Array, intercept: Array, sampled: dict[str, Array]) -> dict[str, Array]:
        """Each normalised factor by name, for draws of coef (draws, p) and the rest (draws,). Flat ones add 0."""
        table, found = self.parameters, {"coef": np.zeros(len(coef))}
        u, jacobians = self.coordinates.to_internal(coef, intercept), self.coordinates.log_jacobians
        for number, block in enumerate(self.blocks, 2):
            if block.factor.size:
                density, own = block.prior.density(**table.group(number, table.from_user(sampled))), u[:, block.span]
                # A coefficient that sits at a point mass has no Jacobian.
                spread = (own != 0) | (Capability.POINT_MASS not in block.prior.offers)
                found["coef"] += density.log_densities(own, block.factor) + spread @ jacobians[block.span]
        if self.rows is not None:
            sigma = np.exp(table.log_sigma(table.from_user(sampled)))
            found["coef"] += self.rows.log_density(coef, intercept, sigma)
        if self.intercept is not None:
            level = (intercept + coef @ self.coordinates.shift).reshape(len(coef), -1)
            found["intercept"] = self.intercept.logpdf(level + self.intercept.center * (intercept.ndim - 1))
        return found | table.log_priors(sampled)


class Candidates(NamedTuple):
    """The columns that a credible set may hold."""

    columns: Array
    correlation: Array


def already_found(mode: ModeRecord | None = None) -> ModeRecord | None:
    """For ``find_unpenalised``, where there is nothing to compute. A lambda would not pickle."""
    return mode


@dataclass(frozen=True, eq=False)
class PosteriorRecord(Record):
    """``data`` and ``refit`` are absent without rows in memory, and ``joint_prior`` too from a loaded fit."""

    setting: Setting
    coef: Array  # (chains, draws, p)
    intercept: Array  # (chains, draws); zeros if the model has none.
    scales: dict[str, Array]  # The learned parameters: the family's, then the strengths.
    run: Run
    moments: Moments | None = None  # Better than the stored draws give, where those are only some.
    mode: ModeRecord | None = None
    find_unpenalised: Callable[[], ModeRecord | None] = already_found
    data: Dataset | None = None
    refit: Refit | None = None
    joint_prior: JointPrior | None = None
    find_normal: Callable[["PosteriorRecord"], CarriedNormal] | None = None  # Better than the draws alone give.
    saved_findings: Findings | None = None  # A loaded fit's, which has no rows to check,
    saved_baseline: Baseline | None = None  # or to work out this
    saved_candidates: Candidates | None = None  # or this.

    def __post_init__(self) -> None:
        super().__post_init__()
        for draws in self.scales.values():
            draws.setflags(write=False)

    @property
    def training_rows(self) -> Dataset | PartitionedDataset | None:
        """In memory or on Dask."""
        return self.data or self.setting.training.data

    @cached_property
    def flat(self) -> FlatDraws:
        return FlatDraws.of(self.setting, self.coef, self.intercept, self.scales)

    @cached_property
    def normal(self) -> CarriedNormal | None:
        """For the next fit."""
        return None if self.find_normal is None else self.find_normal(self)

    @cached_property
    def baseline(self) -> Baseline | None:
        """For survival times."""
        if self.data is None or not self.setting.family.has_baseline:
            return self.saved_baseline
        return Baseline.estimate(self.data, self.flat.coef, self.flat.intercept, uncertain=True)

    @property
    def sigma(self) -> Array:
        """The square root of the dispersion, for each of the ``flat`` draws."""
        return np.broadcast_to(self.setting.family.sigma_at(self.flat.parameters), self.flat.draws)

    @property
    def learns_sigma(self) -> bool:
        return any(row.in_sigma and row.learned for row in self.setting.family.parameters)

    def labels(self) -> list[str]:
        """Of the intercept, the coefficients and the sampled scales."""
        return self.setting.row_labels() + list(map(self.setting.encoding.apart, self.scales))

    def troubles(self) -> list[str]:
        return self.run.troubles(self.labels())

    def without_rows(self) -> "PosteriorRecord":
        """A copy to send to Dask's workers, which only predicts."""
        dropped: dict[str, Any] = {"data": None, "refit": None, "find_normal": None, "find_unpenalised": already_found}
        return replace(self, saved_baseline=self.baseline, **dropped)

    def rows(self, purpose: str) -> Dataset:
        if self.setting.partitioned:
            raise needs_rows(purpose, "score predict() on held-out rows")
        if self.data is None:
            raise ValueError(f"{purpose} needs the training rows, which this posterior does not hold; fit it again")
        return self.data


FitRecord = ModeRecord | PosteriorRecord
