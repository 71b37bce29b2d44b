"""A model restated for the algorithms: a likelihood, blocks of coefficients, and a table of parameters."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesreg.compiled.background import Result, heeding_ctrl_c
from bayesreg.core.blocks import PlacedBlock, Variables
from bayesreg.core.capabilities import Capability, require
from bayesreg.core.parameters import ParameterTable
from bayesreg.families import Family
from bayesreg.guards.arguments import Array
from bayesreg.inputs.encoding import Encoding
from bayesreg.matrices.changed import ChangedDesign
from bayesreg.priors import Prior
from bayesreg.priors.defaults import DataScale
from bayesreg.priors.density import Density
from bayesreg.problem.coordinates import Coordinates
from bayesreg.problem.likelihood import Likelihood
from bayesreg.problem.prior_rows import PriorRows

_NARROW = 500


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

    def signal(self, number: int) -> DataScale:
        """What a block's default settings may know of the data."""
        span, owners, family = self.blocks[number].span, self.encoding.owners, self.family
        if owners is not None and number and (place := owners[self.coordinates.columns[span][:1]].sum()):
            sd = family.predictors[place].typical_sd
            return DataScale(self.variance[span] / sd**2, self.likelihood.total_weight * sd**2, sd)
        expected_variance = (family.link.typical_sd or self.response_sd or 1.0) ** 2
        expected_variance *= math.prod(family.class_axis)  # The block has the columns of every class.
        information = family.information(self.likelihood.weight_sum, self.response_mean)
        if owners is not None and family.link.typical_sd is None:  # No dispersion takes the units of y out of the loss.
            information /= expected_variance
        return DataScale(
            self.variance[span] / expected_variance, information * expected_variance, family.link.typical_sd
        )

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
        groups = [("", self.family.completed_parameters(self.response_sd, self.likelihood.mean_precision))]
        for number, (block, prior) in enumerate(zip(self.blocks, self.priors, strict=True)):
            groups.append((block.name, prior.completed_strengths(block.factor, self.signal(number))))
        return ParameterTable(groups)

    def densities(self, z: Array) -> list[Density]:
        """Each block's prior at these learned parameters."""
        return [prior.density(**self.parameters.group(number, z)) for number, prior in enumerate(self.priors, 1)]

    def log_block_priors(self, u: Array, values: Array) -> Array:
        """Of the penalised coefficients in each row of u, given that row of the parameters' ``values``."""
        total = np.zeros(len(u))
        for block, prior, group in zip(self.blocks[1:], self.priors[1:], self.parameters.groups[2:], strict=True):
            if block.factor.size:
                density = prior.density(**{name: values[:, i] for name, i in group.items()})
                total += density.log_densities(u[:, block.span], block.factor)
        return total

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
        if not self.likelihood.in_memory:
            return function()
        return heeding_ctrl_c(function, self.likelihood.design.entries, self.size)

    @cached_property
    def is_banded(self) -> bool:
        """Whether its mode can be found without filling in the design."""
        return (
            isinstance(self.likelihood.design if self.likelihood.in_memory else None, ChangedDesign)
            and self.family.row_by_row
            and self.offers(Capability.CONVEX_LOSS)
            and self.offers(Capability.ELASTIC_NET)
            and not (self.lower.size or self.free_precision.any())
        )

    def for_solvers(self, many_passes: bool) -> Likelihood:
        """The likelihood, in the form from which a mode is soonest found."""
        rows = self.likelihood
        if self.is_banded and isinstance(rows.design, ChangedDesign):
            return replace(rows, design=rows.design.rough())
        # Compressing a dense design costs less than the copy of it that a solver would make.
        is_narrow = rows.in_memory and not rows.design.is_sparse and self.size <= _NARROW
        return rows.for_many_passes if many_passes or is_narrow else rows

    def ridge(self, sigma: float) -> Array:
        """``free_precision`` in penalty units. Sigma may be NaN if all free coefficients are flat."""
        return self.free_precision * sigma**2 if self.free_precision.any() else self.free_precision

    @cached_property
    def flat(self) -> Array:
        """Where in u the prior is flat, and not between two bounds."""
        if self.prior_rows is not None and self.prior_rows.is_whole:
            return np.zeros(0, dtype=int)
        boxed = np.isfinite(self.upper - self.lower) if self.lower.size else False
        return np.flatnonzero((self.factor == 0) & (self.free_precision == 0) & ~np.asarray(boxed))
