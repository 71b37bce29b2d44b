"""A model restated for the algorithms, in internal coordinates.

The vector u holds the intercept, the other unpenalised ("free") coefficients, then the penalised ones, each as
(coef - center) * sd. Under a flat intercept the columns are centred, so that no shift of the data costs precision.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesreg.arguments import Array
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.partitioned import PartitionedDataset
from bayesreg.problem.likelihood import Layout, Likelihood, restate_rows
from bayesreg.problem.partitioned import restate_partitions


@dataclass(frozen=True, eq=False)
class Coordinates:
    """coef = center + u / sd and intercept = origin + u[0] - shift @ (u / sd), with u's columns in ``order``."""

    has_intercept: bool
    order: Array
    center: Array
    sd: Array
    shift: Array
    origin: float

    def to_user(self, u: Array) -> tuple[Array, Array]:
        """coef (..., p) and intercept (...). A large ``u`` is converted in place where it can be, so give it up."""
        coef = u[..., int(self.has_intercept) :]
        if (np.diff(self.order) < 0).any():
            coef = np.take(coef, np.argsort(self.order), axis=-1)  # In C order, so sums round as a loaded fit's do.
        if (self.sd != 1).any():
            coef /= self.sd
        intercept = self.origin + u[..., 0] - coef @ self.shift if self.has_intercept else np.zeros(u.shape[:-1])
        if self.center.any():
            coef += self.center
        return coef, intercept

    def to_internal(self, coef: Array, intercept: float) -> Array:
        change = coef - self.center
        level = [intercept - self.origin + change @ self.shift] if self.has_intercept else []
        return np.concatenate([level, (change * self.sd)[self.order]])


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything about a model except its strengths and sigma. Arrays have one entry per element of u.

    ``factor`` is 0 for the first ``free`` elements. Their prior is normal with mean 0 and ``free_precision`` in
    absolute units, which is 0 (flat) for all but an intercept that was given a prior.
    """

    likelihood: Likelihood
    coordinates: Coordinates
    factor: Array
    free: int
    free_precision: Array
    variance: Array  # Of each column of the design.

    @classmethod
    def build(
        cls,
        data: Dataset | PartitionedDataset,
        center: Array,
        factor: Array,
        *,
        intercept: bool,
        intercept_normal: tuple[float, float] | None,
        standardize: bool,
    ) -> "Problem":
        """``intercept_normal`` is the mean and precision of the intercept's prior, if it has one."""
        data = data.weighted_rows()
        mean, variance, worth_centring = data.column_moments()
        if not np.isfinite(variance).all():
            column = data.encoding.names[np.argmin(np.isfinite(variance))]
            raise ValueError(f"X's column {column!r} holds values too large to square; rescale it")
        sd = np.sqrt(np.where(standardize & (variance > 0) & ~data.encoding.indicators, variance, 1.0))
        flat_intercept = intercept and intercept_normal is None
        shift = np.where(flat_intercept & worth_centring, mean, 0.0)
        order = np.argsort(factor > 0, kind="stable")
        given, precision = intercept_normal or (None if intercept else 0.0, 0.0)
        restate: Any = restate_rows if isinstance(data, Dataset) else restate_partitions
        likelihood, level = restate(data, Layout(order, shift, sd, center, intercept), given)

        head = np.zeros(int(intercept))
        coordinates = Coordinates(intercept, order, center, sd, shift, level - float(shift @ center))
        factor = np.concatenate([head, factor[order]])
        free_precision = np.concatenate([head + precision, np.zeros(order.size)])
        variance = np.concatenate([head, (variance / sd**2)[order]])
        return cls(likelihood, coordinates, factor, int(np.sum(factor == 0)), free_precision, variance)

    @property
    def size(self) -> int:
        return self.factor.size

    @property
    def column_variance(self) -> Array:
        """Of the user's columns, in their order and units."""
        coordinates = self.coordinates
        return self.variance[int(coordinates.has_intercept) :][np.argsort(coordinates.order)] * coordinates.sd**2

    def ridge(self, sigma: float) -> Array:
        """``free_precision`` in penalty units. Sigma may be NaN if all free coefficients are flat."""
        return self.free_precision * sigma**2 if self.free_precision.any() else self.free_precision

    @cached_property
    def flat(self) -> Array:
        """Where in u the prior is flat."""
        return np.flatnonzero((self.factor == 0) & (self.free_precision == 0))
