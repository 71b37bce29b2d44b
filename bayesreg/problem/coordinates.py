"""Internal coordinates.

The vector u holds the intercept, the other unpenalised ("free") coefficients, then each block's penalised ones, each as
(coef - center) * sd. Under a flat intercept the columns are centred, so that no shift of the data costs precision.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bayesreg.core.changes import Change
from bayesreg.guards.arguments import Array


@dataclass(frozen=True, eq=False)
class Coordinates:
    """coef = center + u / sd and intercept = origin + u[0] - shift @ (u / sd), with u's columns in ``order``.

    Without an intercept there is no u[0]. The rest is 0 too, unless the likelihood ignores the level of eta: then it
    sets that level, so that a row at the columns' means has eta = 0.

    Where a block has a change of variables, u holds those variables, and the change comes before all this.
    A further predictor's intercept is a column, which loses its own predictor's shift @ (u / sd) in the same way.
    """

    has_intercept: bool
    order: Array
    center: Array
    sd: Array
    shift: Array
    origin: Any
    changes: tuple[tuple[Array, Change], ...]  # Each with its columns.
    limits: tuple[Array, ...]  # The lower and upper bounds of coef, if there are any.
    further: tuple[tuple[int, Array], ...]  # Each further predictor's intercept, and the shift of its columns.

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the user's coef."""
        return self.sd.shape

    @property
    def level_shape(self) -> tuple[int, ...]:
        """Of the user's intercept."""
        return self.shape[:-1]

    @property
    def intercepts(self) -> int:
        """How many u begins with."""
        return int(self.has_intercept)

    @property
    def scales(self) -> Array:
        """The sd of each element of u."""
        return np.append(np.ones(int(self.has_intercept)), self.sd[self.order])

    @property
    def log_jacobians(self) -> Array:
        """Each element's part in log |du / dcoef|."""
        logs = np.log(self.sd)
        for columns, change in self.changes:
            logs[columns] += change.log_diagonal
        return np.append(np.zeros(int(self.has_intercept)), logs[self.order])

    @property
    def columns(self) -> Array:
        """Of each element of u; -1 for an intercept."""
        return np.append(np.full(int(self.has_intercept), -1), self.order)

    def affine_map(self, size: int) -> tuple[Array, sparse.csr_array]:
        """(intercept, coef) = origin + changes @ u, with any classes end to end, for a u of this size."""

        def theta(coordinates: Coordinates, u: Array) -> Array:
            return np.hstack([each.reshape(len(u), -1) for each in coordinates.to_user(u)[::-1]])

        linear = replace(self, center=0 * self.center, origin=0.0, limits=())
        zero = theta(linear, np.zeros((1, size)))  # Only thresholds start elsewhere.
        blocks = (np.eye(min(256, size - start), size, start) for start in range(0, size, 256))
        changes = sparse.vstack([sparse.csr_array(theta(linear, each) - zero) for each in blocks])
        return theta(replace(self, limits=()), np.zeros((1, size)))[0], sparse.csr_array(changes.T)

    def to_user(self, u: Array) -> tuple[Array, Array]:
        """coef (..., p) and intercept (...). A large ``u`` is converted in place where it can be, so give it up."""
        coef = u[..., int(self.has_intercept) :]
        if self.changes:
            coef = np.zeros((*u.shape[:-1], self.sd.size))
            coef[..., self.order] = u[..., int(self.has_intercept) :]
            for columns, change in self.changes:
                coef[..., columns] = change.forward(coef[..., columns])
        elif (np.diff(self.order) < 0).any():
            coef = np.take(coef, np.argsort(self.order), axis=-1)  # In C order, so sums round as a loaded fit's do.
        if (self.sd != 1).any():
            coef /= self.sd
        intercept = self.origin + u[..., 0] if self.has_intercept else np.full(u.shape[:-1], self.origin)
        if self.shift.any():
            intercept = intercept - coef @ self.shift
        for column, shift in self.further:
            coef[..., column] -= coef @ shift
        if self.center.any():
            coef += self.center
        for bound in self.limits:  # One that is on its bound must not be left a rounding error to either side.
            rounding = np.where(np.isfinite(bound), 1e-15 * (np.abs(bound) + np.abs(self.center)), -1)
            np.copyto(coef, bound, where=np.abs(coef - bound) <= rounding)
        return coef, intercept

    def to_internal(self, coef: Array, intercept: Any) -> Array:
        change = coef - self.center
        level = np.asarray(intercept - self.origin + change @ self.shift)[..., None]
        u = change * self.sd
        for column, shift in self.further:
            u[..., column] += change @ shift
        for columns, own in self.changes:
            u[..., columns] = own.backward(u[..., columns])
        return np.concatenate([level[..., : int(self.has_intercept)], u[..., self.order]], axis=-1)

    def internal_change(self, change: Array) -> Array:
        """Of u, for this change of the user's intercept and coefficients, given in u's order."""
        moved = self.scales * change
        if self.has_intercept:
            moved[0] += self.shift[self.order] @ change[self.intercepts :]
        for column, shift in self.further:
            moved[self.columns == column] += shift[self.order] @ change[self.intercepts :]
        return moved

    def neutral_changes(self, sums: Any) -> Any:
        """All the changes, as sparse columns in u's order, that keep the likelihood if ``sums`` keep a predictor."""
        return sums

    def balanced(self, u: Array, loose: Array) -> Array:
        """The customary one among modes that differ by an effect common to all the predictors."""
        return u


@dataclass(frozen=True, eq=False)
class StackedCoordinates(Coordinates):
    """For ``count`` predictors of which only differences matter. u[j] is element ``source[j]`` of ``predictor[j]``.

    Nothing settles the common part of a ``flat`` element, so u holds the last predictor's at 0, and the user gets
    values that sum to 0. The user's coef is (..., predictors, p).
    """

    count: int
    source: Array
    predictor: Array
    flat: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.count, self.sd.size

    @property
    def intercepts(self) -> int:
        return int(np.sum(self.source == 0)) * self.has_intercept

    @cached_property
    def scales(self) -> Array:
        return super().scales[self.source]

    @property
    def log_jacobians(self) -> Array:
        return super().log_jacobians[self.source]

    @property
    def columns(self) -> Array:
        return super().columns[self.source]

    def _spread(self, u: Array) -> Array:
        spread = np.zeros((*u.shape[:-1], self.count, self.flat.size))
        spread[..., self.predictor, self.source] = u
        return spread

    def _gathered(self, spread: Array) -> Array:
        return (spread - self.flat * spread[..., -1:, :])[..., self.predictor, self.source]

    def to_user(self, u: Array) -> tuple[Array, Array]:
        spread = self._spread(u)
        spread[..., self.flat] -= spread[..., self.flat].mean(axis=-2, keepdims=True)
        coef, intercept = super().to_user(spread)
        return coef, intercept - intercept.mean(axis=-1, keepdims=True)

    def to_internal(self, coef: Array, intercept: Any) -> Array:
        return self._gathered(super().to_internal(coef, intercept + np.zeros(self.count)))

    def internal_change(self, change: Array) -> Array:
        spread = self._spread(change)
        moved = spread * super().scales
        if self.has_intercept:
            moved[:, 0] += spread[:, 1:] @ self.shift[self.order]
        return self._gathered(moved)

    def neutral_changes(self, sums: Any) -> Any:
        """Each predictor's own, and a shift of one column in all of them."""
        size = self.flat.size
        common = sparse.kron(np.ones((self.count, 1)), sparse.eye_array(size, format="csc")[:, ~self.flat])
        changes = sparse.hstack([sparse.kron(sparse.eye_array(self.count), sums), common], format="csr")
        last = sparse.diags_array(self.flat[self.source] * 1.0) @ changes[size * (self.count - 1) + self.source]
        return sparse.csr_array(changes[size * self.predictor + self.source] - last)

    def balanced(self, u: Array, loose: Array) -> Array:
        """An L1 penalty is least where a column's median is 0. For an even count glmnet takes the midpoint."""
        tied = (self._spread(loose).sum(axis=0) == self.count) & ~self.flat
        if not tied.any():
            return u
        return u + self.internal_change(-(np.median(self._spread(u), axis=0) * tied)[self.source] / self.scales)


@dataclass(frozen=True, eq=False)
class ThresholdCoordinates(Coordinates):
    """For a family that compares eta with several thresholds, which the user gets in place of an intercept.

    The first is held at 0 while the intercept moves. The others are their ``start`` plus u[1], u[2] and so on.
    """

    start: Array

    @property
    def level_shape(self) -> tuple[int, ...]:
        return self.start.shape

    @property
    def intercepts(self) -> int:
        return self.start.size

    @property
    def source(self) -> Array:
        """Each element's place in u without the thresholds, or the intercept's place for one of those."""
        return np.maximum(np.arange(self.order.size + self.start.size) + 1 - self.start.size, 0)

    @cached_property
    def scales(self) -> Array:
        return super().scales[self.source]

    @property
    def log_jacobians(self) -> Array:
        return super().log_jacobians[self.source]

    @property
    def columns(self) -> Array:
        return super().columns[self.source]

    def to_user(self, u: Array) -> tuple[Array, Array]:
        thresholds = self.start + u[..., : self.intercepts] * (np.arange(self.intercepts) > 0)
        coef, intercept = super().to_user(np.delete(u, np.s_[1 : self.intercepts], axis=-1))
        return coef, thresholds - intercept[..., None]

    def to_internal(self, coef: Array, intercept: Any) -> Array:
        """A plain intercept stands for the thresholds at their start, less that."""
        thresholds = intercept if np.ndim(intercept) == coef.ndim else self.start - np.asarray(intercept)[..., None]
        u = super().to_internal(coef, -thresholds[..., 0])[..., self.source]
        u[..., 1 : self.intercepts] = (thresholds - thresholds[..., :1] - self.start)[..., 1:]
        return u

    def neutral_changes(self, sums: Any) -> Any:
        kept = np.diff(self.source, prepend=-1) * 1.0
        return sparse.csr_array(sparse.diags_array(kept) @ sums[self.source])


def stack(single: Coordinates, count: int, owner: Array, flat: Array) -> StackedCoordinates:
    """Intercepts come first, and then each block's columns, predictor by predictor. ``owner`` has each one's block."""
    predictor, source = np.nonzero(~flat | (np.arange(count)[:, None] < count - 1))
    order = np.lexsort((source, predictor, owner[source], source >= single.has_intercept))
    return StackedCoordinates(**vars(single), count=count, source=source[order], predictor=predictor[order], flat=flat)
