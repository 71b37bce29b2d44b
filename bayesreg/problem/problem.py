"""A model restated for the algorithms: a likelihood, blocks of coefficients, and a table of parameters."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled.background import Result, heeding_ctrl_c
from bayesreg.core.blocks import Block, PlacedBlock, Variables
from bayesreg.core.capabilities import Capability, require
from bayesreg.core.parameters import ParameterTable
from bayesreg.families import Family
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.partitioned import PartitionedDataset
from bayesreg.priors import Gaussian, Prior
from bayesreg.priors.defaults import Signal
from bayesreg.priors.density import Density
from bayesreg.problem.coordinates import Coordinates, stack
from bayesreg.problem.likelihood import Layout, Likelihood, restate_rows, stack_predictors
from bayesreg.problem.partitioned import restate_partitions
from bayesreg.problem.prior_rows import PriorRows, split_prior_rows, with_prior_rows
from bayesreg.problem.scaling import column_units
from bayesreg.problem.variables import block_variables, changed_rows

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
    variables: tuple[Variables, ...]  # Of each block but the first, with an element for each of its columns.
    factor: Array
    free_precision: Array
    lower: Array  # This and the next are empty if nothing is bounded.
    upper: Array
    variance: Array  # Of each column of the design.
    column_variance: Array  # Of the user's columns, in their order and units.
    response_mean: float
    response_sd: float
    encoding: Encoding
    prior_rows: PriorRows | None = None  # The likelihood ends with them, and a block has only their prior's diagonal.

    @classmethod
    def build(
        cls, data: Dataset | PartitionedDataset, blocks: Sequence[Block], *, intercept: bool = True,
        intercept_prior: Gaussian | None = None,
    ) -> "Problem":  # fmt: skip
        """Each column is in one of the ``blocks``."""
        data, count = data.weighted_rows(), data.encoding.count
        blocks, prior_rows = split_prior_rows(blocks, data.family, count)
        mean, variance, worth_centring = data.column_moments()
        if not np.isfinite(variance).all():
            column = data.encoding.names[np.argmin(np.isfinite(variance))]
            raise ValueError(f"X's column {column!r} holds values too large to square; rescale it")
        owner, within = np.zeros((2, count), int)  # Each column's block, and its place there.
        for number, block in enumerate(blocks, 1):
            owner[block.columns], within[block.columns] = number, np.arange(block.columns.size)

        def by_column(parts: Iterable[Array]) -> Array:
            values = np.empty(count)
            for block, own in zip(blocks, parts, strict=True):
                values[block.columns] = own
            return values

        sd, levelless = column_units(data, blocks), data.family.ignores_level
        variables = block_variables(data, blocks, sd, intercept or levelless)
        factor, lower, upper = (by_column(own[:3][k] for own in variables) for k in range(3))
        center = by_column(block.prior.per_column(block.columns.size)[0] for block in blocks)
        changes = [(block.columns, own.change) for block, own in zip(blocks, variables, strict=True) if own.change]
        kept, worth_centring = np.ones(count, dtype=bool), worth_centring.copy()
        for columns, change in changes:
            kept[columns], worth_centring[columns] = change.kept, True
        owner[factor == 0] = 0
        order = np.flatnonzero(kept)[np.argsort(owner[kept], kind="stable")]

        shift = np.where(((intercept and intercept_prior is None) or levelless) & worth_centring, mean, 0.0)
        level, precision = None if intercept else 0.0, 0.0
        if intercept_prior is not None:
            level, precision = intercept_prior.center, intercept_prior.l2 * intercept_prior.factor
            shift = shift if intercept_prior.provenance.level is None else intercept_prior.provenance.level.slopes
        if prior_rows is not None and (prior_rows.has_intercept or intercept_prior is None):
            shift = shift * (prior_rows.columns & (mean**2 > 4 * variance))  # Each shifted column fills those rows in.
            level = prior_rows.mean[0] + shift @ center if prior_rows.has_intercept else level
        rows, layout = data, Layout(order, shift, sd, center, intercept)
        if changes:
            rows, layout = changed_rows(data.in_memory("a change of variables"), changes, layout)
        response_sd = data.response_sd()
        held = data.family.values(_typical_parameters(data.family, response_sd, data.mean_precision))
        restate: Any = restate_rows if isinstance(data, Dataset) else restate_partitions
        likelihood, level = restate(rows, layout, held, level)
        if prior_rows is not None:
            likelihood = with_prior_rows(likelihood, prior_rows, layout)

        shift, bounded = mean if levelless else shift, np.isfinite(lower) | np.isfinite(upper)
        limits = zip(*(block.prior.limits(block.columns.size) for block in blocks), strict=True)
        coordinates = Coordinates(
            intercept, order, center, sd, shift, level - float(shift @ center), tuple(changes),
            tuple(map(by_column, limits)) if bounded.any() else (),
        )  # fmt: skip
        source = np.arange(intercept + order.size)

        def internal(values: Array, of_intercept: float = 0) -> Array:
            return np.concatenate([np.full(int(intercept), of_intercept, values.dtype), values[order]])[source]

        for predictors in data.family.predictors:
            for j in np.flatnonzero(bounded & (factor == 0))[:1]:
                raise ValueError(
                    f"column {data.encoding.names[j]!r} has bounds but no penalty, and only a penalty says which class "
                    "its effect belongs to; give it a positive strength and factor"
                )
            flat = (internal(factor) == 0) & (internal(0 * factor, precision) == 0)
            coordinates = stacked = stack(coordinates, predictors, internal(owner), flat)
            likelihood, source = stack_predictors(likelihood, stacked), stacked.source
        factor, free_precision, within = internal(factor), internal(0 * factor, precision), internal(within)
        ends = np.cumsum(np.bincount(internal(owner), minlength=len(blocks) + 1)).tolist()
        placed = [PlacedBlock("", slice(0, ends[0]), _UNIT_NORMAL, free_precision[: ends[0]])]
        for block, own, span in zip(blocks, variables, map(slice, ends[:-1], ends[1:]), strict=True):
            placed.append(PlacedBlock(block.name, span, block.prior.of_variables(own, within[span]), factor[span]))
        lower, upper = (internal(lower, -np.inf), internal(upper, np.inf)) if bounded.any() else np.zeros((2, 0))
        design_variance = internal(rows.column_moments()[1] / layout.sd**2)
        return cls(
            likelihood, coordinates, tuple(placed), tuple(variables), factor, free_precision, lower, upper,
            design_variance, variance, data.response_mean(), response_sd, data.encoding, prior_rows,
        )  # fmt: skip

    def names_of(self, places: Iterable[int]) -> list[str]:
        """Of these elements of u, for a message."""
        columns = dict.fromkeys(self.coordinates.columns[list(places)].tolist())
        return [self.encoding.names[j] if j >= 0 else self.encoding.apart("intercept") for j in columns]

    @property
    def free(self) -> int:
        return self.blocks[0].span.stop

    @property
    def family(self) -> Family:
        return self.likelihood.family

    def signal(self, number: int) -> Signal:
        """What a block's default settings may know of the data."""
        expected_variance = (self.family.link.typical_sd or self.response_sd or 1.0) ** 2
        expected_variance *= math.prod(self.family.predictors)  # The block has the columns of them all.
        information = self.family.information(self.likelihood.weight_sum, self.response_mean)
        shares = self.variance[self.blocks[number].span] / expected_variance
        return Signal(shares, information * expected_variance, self.family.link.typical_sd)

    def completed(self, prior: Prior) -> Prior:
        """The model's own, with the settings that default to something in the data filled in."""
        blocks = enumerate(prior.blocks(self.encoding.count), 1)
        return prior.with_blocks([own.prior.completed(self.blocks[k].factor, self.signal(k)) for k, own in blocks])

    @cached_property
    def priors(self) -> tuple[Prior, ...]:
        """Each block's, likewise."""
        return tuple(block.prior.completed(block.factor, self.signal(k)) for k, block in enumerate(self.blocks))

    @cached_property
    def parameters(self) -> ParameterTable:
        groups = [("", self.family.weighted_parameters(self.response_sd, self.likelihood.mean_precision))]
        for number, (block, prior) in enumerate(zip(self.blocks, self.priors, strict=True)):
            groups.append((block.name, prior.completed_strengths(block.factor, self.signal(number))))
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

    def heeding_ctrl_c(self, function: Callable[[], Result]) -> Result:
        """For long numerical work on it. Passes over rows on Dask hear Ctrl-C by themselves."""
        if not isinstance(self.likelihood, Likelihood):
            return function()
        return heeding_ctrl_c(function, self.likelihood.design.entries, self.size)

    def ridge(self, sigma: float) -> Array:
        """``free_precision`` in penalty units. Sigma may be NaN if all free coefficients are flat."""
        return self.free_precision * sigma**2 if self.free_precision.any() else self.free_precision

    @cached_property
    def flat(self) -> Array:
        """Where in u the prior is flat, and not between two bounds."""
        boxed = np.isfinite(self.upper - self.lower) if self.lower.size else False
        return np.flatnonzero((self.factor == 0) & (self.free_precision == 0) & ~np.asarray(boxed))


def _typical_parameters(family: Family, response_sd: float, mean_precision: float) -> dict[str, float]:
    """Where chains would start, for those that the loss cannot do without."""
    if not family.loss_has_parameters:
        return {}
    table = ParameterTable([("", family.weighted_parameters(response_sd, mean_precision))])
    return table.group(0, table.center)
