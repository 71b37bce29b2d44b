"""A model restated for the algorithms: a likelihood, blocks of coefficients, and a table of parameters."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayesreg.arguments import Array
from bayesreg.core.blocks import Block, PlacedBlock
from bayesreg.core.capabilities import Capability, require
from bayesreg.core.parameters import ParameterTable
from bayesreg.families import Family
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.partitioned import PartitionedDataset
from bayesreg.priors import Gaussian, Prior
from bayesreg.priors.defaults import Signal
from bayesreg.priors.density import Density
from bayesreg.problem.coordinates import Coordinates, stack
from bayesreg.problem.likelihood import Layout, Likelihood, restate_rows, stack_predictors
from bayesreg.problem.partitioned import restate_partitions

_UNIT_NORMAL = Gaussian(scale=1.0)  # With precisions as its factors.


@dataclass(frozen=True, eq=False)
class Problem:
    """Arrays have one entry per element of u.

    The first block holds the ``free`` elements, whose ``factor`` is 0. Their prior is normal with mean 0 and
    ``free_precision`` in absolute units, which is 0 (flat) for all but an intercept that was given a prior.
    """

    likelihood: Likelihood
    coordinates: Coordinates
    blocks: tuple[PlacedBlock, ...]
    factor: Array
    free_precision: Array
    variance: Array  # Of each column of the design.
    column_variance: Array  # Of the user's columns, in their order and units.
    response_mean: float
    response_sd: float

    @classmethod
    def build(
        cls, data: Dataset | PartitionedDataset, blocks: Sequence[Block], *, intercept: bool = True,
        intercept_prior: Gaussian | None = None, standardize: bool = False,
    ) -> "Problem":  # fmt: skip
        """Each column is in one of the ``blocks``."""
        data, count = data.weighted_rows(), data.encoding.count
        center, factor, owner, scaled = np.zeros(count), np.zeros(count), np.zeros(count, int), np.zeros(count, bool)
        for number, block in enumerate(blocks, 1):
            center[block.columns], factor[block.columns] = block.prior.per_column(block.columns.size)
            owner[block.columns], scaled[block.columns] = number, standardize and not block.prior.provenance.own_units
        owner[factor == 0] = 0
        order = np.argsort(owner, kind="stable")

        mean, variance, worth_centring = data.column_moments()
        if not np.isfinite(variance).all():
            column = data.encoding.names[np.argmin(np.isfinite(variance))]
            raise ValueError(f"X's column {column!r} holds values too large to square; rescale it")
        sd = np.sqrt(np.where(scaled & (variance > 0) & ~data.encoding.indicators, variance, 1.0))
        levelless = data.family.ignores_level
        shift = np.where(((intercept and intercept_prior is None) or levelless) & worth_centring, mean, 0.0)
        level, precision = None if intercept else 0.0, 0.0
        if intercept_prior is not None:
            level, precision = intercept_prior.center, intercept_prior.l2 * intercept_prior.factor
        response_sd = data.response_sd()
        held = data.family.values(_typical_parameters(data.family, response_sd))
        restate: Any = restate_rows if isinstance(data, Dataset) else restate_partitions
        likelihood, level = restate(data, Layout(order, shift, sd, center, intercept), held, level)

        head, shift = np.zeros(int(intercept)), mean if levelless else shift
        coordinates = Coordinates(intercept, order, center, sd, shift, level - float(shift @ center))
        factor, free_precision = np.append(head, factor[order]), np.append(head + precision, np.zeros(count))
        owner, scaled_variance = np.append(head.astype(int), owner[order]), np.append(head, (variance / sd**2)[order])
        for predictors in data.family.predictors:
            coordinates = stacked = stack(coordinates, predictors, owner, (factor == 0) & (free_precision == 0))
            likelihood, own = stack_predictors(likelihood, stacked), stacked.source
            factor, free_precision, owner, scaled_variance = (
                factor[own],
                free_precision[own],
                owner[own],
                scaled_variance[own],
            )
        ends = np.cumsum(np.bincount(owner, minlength=len(blocks) + 1))
        placed = [PlacedBlock("", slice(0, int(ends[0])), _UNIT_NORMAL, free_precision[: ends[0]])]
        for block, start, stop in zip(blocks, ends[:-1].tolist(), ends[1:].tolist(), strict=True):
            placed.append(PlacedBlock(block.name, slice(start, stop), block.prior, factor[start:stop]))
        moments = scaled_variance, variance, data.response_mean(), response_sd
        return cls(likelihood, coordinates, tuple(placed), factor, free_precision, *moments)

    @property
    def free(self) -> int:
        return self.blocks[0].span.stop

    @property
    def family(self) -> Family:
        return self.likelihood.family

    def _signal(self, block: PlacedBlock) -> Signal:
        expected_variance = (self.family.link.typical_sd or self.response_sd or 1.0) ** 2
        expected_variance *= math.prod(self.family.predictors)  # The block has the columns of them all.
        information = self.family.information(self.likelihood.total_weight, self.response_mean)
        return Signal(self.variance[block.span] / expected_variance, information * expected_variance)

    @cached_property
    def priors(self) -> tuple[Prior, ...]:
        """Each block's, with the settings that default to something in the data filled in."""
        return tuple(block.prior.completed(block.factor, self._signal(block)) for block in self.blocks)

    @cached_property
    def parameters(self) -> ParameterTable:
        groups = [("", self.family.completed_parameters(self.response_sd))]
        for block, prior in zip(self.blocks, self.priors, strict=True):
            default = partial(prior.default_hyperprior, factor=block.factor, signal=self._signal(block))
            rows = (row._replace(default=default(row)) if row.value is None else row for row in prior.strengths)
            groups.append((block.name, tuple(rows)))
        return ParameterTable(groups)

    def densities(self, z: Array) -> list[Density]:
        """Each block's prior at these learned parameters."""
        return [prior.density(**self.parameters.group(number, z)) for number, prior in enumerate(self.priors, 1)]

    def prior_variances(self, z: Array) -> Array:
        """A typical square of each coefficient; infinite where the prior is flat."""
        with np.errstate(divide="ignore"):
            pairs = zip(self.densities(z), self.blocks, strict=True)
            return np.concatenate([density.variance(block.factor) for density, block in pairs])

    def offers(self, need: Capability) -> bool:
        """Whether the family does, or every penalised block's prior."""
        return all(need in provider.offers for provider in self._providers(need))

    def require(self, algorithm: str, needs: Iterable[Capability], instead: str = "") -> None:
        for need in needs:
            for provider in self._providers(need):
                require(algorithm, [need], provider, instead)

    def _providers(self, need: Capability) -> list[Any]:
        return [self.family] if need.of_family else [block.prior for block in self.blocks[1:]]

    @property
    def size(self) -> int:
        return self.factor.size

    def ridge(self, sigma: float) -> Array:
        """``free_precision`` in penalty units. Sigma may be NaN if all free coefficients are flat."""
        return self.free_precision * sigma**2 if self.free_precision.any() else self.free_precision

    @cached_property
    def flat(self) -> Array:
        """Where in u the prior is flat."""
        return np.flatnonzero((self.factor == 0) & (self.free_precision == 0))


def _typical_parameters(family: Family, response_sd: float) -> dict[str, float]:
    """Where chains would start, for those that the loss cannot do without."""
    if not family.loss_has_parameters:
        return {}
    table = ParameterTable([("", family.completed_parameters(response_sd))])
    return table.group(0, table.center)
