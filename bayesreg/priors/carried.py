"""The normal that an earlier fit hands on, over theta = (intercept, coef).

Its precision is a sum of parts, each a diagonal plus R' W R for a sparse R: first the earlier prior's, and last the
curvature of the earlier rows' loss. So its memory is linear in the nonzeros, and the next rows just add to the last.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular
from scipy.sparse.linalg import LinearOperator, cg

from bayesreg.guards import limits
from bayesreg.guards.arguments import Array

_FEW_COLUMNS = 500  # A dense precision for so many takes 2 MB, and milliseconds to factor.
_COMMON_COLUMNS = 200
_MOST_STEPS = 500  # Of conjugate gradients. What they leave undone stays in the slopes, for the next step.


def suits_dense(columns: int, entries: float) -> bool:
    """Whether a dense precision is small, or takes little more room than rows with so many entries."""
    return columns <= _FEW_COLUMNS or columns**2 <= 4 * entries


class QuadraticTerm(NamedTuple):
    """value + slope' d + d' (diag(diagonal) + rows' diag(weights) rows) d / 2, where d is theta less the mean.

    It is a term of the negative log density, and is proportional to sigma^-sigma_power.
    """

    diagonal: Array
    rows: Any  # A CSR array.
    weights: Array
    slope: Array
    sigma_power: float = 0.0
    value: float = 0.0

    @classmethod
    def of(cls, diagonal: Any = None, root: Any = None) -> "QuadraticTerm":
        """With its least value at the mean, from a diagonal, or from rows of weight 1, or from both."""
        rows = sparse.csr_array((0, diagonal.size) if root is None else root)
        zeros = np.zeros(rows.shape[1])
        return cls(zeros if diagonal is None else diagonal, rows, np.ones(rows.shape[0]), zeros)

    def product(self, d: Array) -> Array:
        return self.diagonal * d + self.rows.T @ (self.weights * (self.rows @ d))

    def times(self, number: float) -> "QuadraticTerm":
        names = "diagonal", "weights", "slope", "value"
        return self._replace(**{name: number * getattr(self, name) for name in names})

    def moved(self, step: Array) -> "QuadraticTerm":
        """The same function, expanded about the mean + step."""
        change = self.product(step)
        return self._replace(slope=self.slope + change, value=self.value + float((self.slope + change / 2) @ step))

    def root(self) -> Array:
        """The dense, upper triangular R with R'R = the Hessian. QR loses half the digits that Cholesky would."""
        (height, size), held = self.rows.shape, np.flatnonzero(self.diagonal)
        job = f"a dense precision for {size - 1:,} coefficients"
        limits.require_memory(32 * size * (size + height), job, "use as_prior(correlated=False)")
        stacked = np.zeros((max(height + held.size, size), size))
        stacked[:height] = self.rows.toarray() * np.sqrt(self.weights)[:, None]
        stacked[height + np.arange(held.size), held] = np.sqrt(self.diagonal[held])
        used, root = np.flatnonzero(stacked.any(axis=0)), np.zeros((size, size))
        root[np.ix_(used, used)] = np.linalg.qr(stacked[:, used], mode="r")
        return root

    def compressed(self) -> "QuadraticTerm":
        """The same, from a triangular root: it has no more rows than columns, and shows no row of the data."""
        used, rows = np.unique(self.rows.indices), self.rows.toarray() * np.sqrt(self.weights)[:, None]
        root = np.zeros((min(len(rows), used.size), rows.shape[1]))
        root[:, used] = np.linalg.qr(rows[:, used], mode="r")
        return self._replace(rows=sparse.csr_array(root), weights=np.ones(len(root)))

    def folded(self) -> "QuadraticTerm":
        """With a size that no number of rows can raise: exact among the commonest columns, and diagonal in the rest."""
        counts = np.bincount(self.rows.indices, minlength=self.diagonal.size)
        counts[0] *= self.rows.shape[0] + 1  # The intercept has no place on the diagonal.
        common = np.isin(np.arange(counts.size), np.argsort(-counts, kind="stable")[:_COMMON_COLUMNS]) & (counts > 0)
        head = self.rows[:, np.flatnonzero(common)]
        values, vectors = np.linalg.eigh((head.T @ (head * self.weights[:, None])).toarray())
        root = np.zeros((values.size, counts.size))
        root[:, common] = np.linalg.qr((vectors * np.sqrt(np.maximum(values, 0))).T, mode="r")
        diagonal = self.diagonal + ~common * (self.weights @ self.rows.power(2))
        return self._replace(diagonal=diagonal, rows=sparse.csr_array(root), weights=np.ones(len(root)))

    def placed(self, selection: Any) -> "QuadraticTerm":
        """Over other elements. ``selection`` has a 1 in each old element's row, in the column of its new place."""
        rows = sparse.csr_array(self.rows @ selection).sorted_indices()
        return self._replace(diagonal=self.diagonal @ selection, rows=rows, slope=self.slope @ selection)


def summed(parts: Sequence[QuadraticTerm]) -> QuadraticTerm:
    return QuadraticTerm(
        np.sum([part.diagonal for part in parts], axis=0),
        sparse.vstack([part.rows for part in parts], format="csr"),
        np.concatenate([part.weights for part in parts]),
        np.sum([part.slope for part in parts], axis=0),
        parts[0].sigma_power,
        sum(part.value for part in parts),
    )


def by_sigma_power(parts: Sequence[QuadraticTerm]) -> list[QuadraticTerm]:
    """One part for each power."""
    powers = sorted({part.sigma_power for part in parts})
    return [summed([part for part in parts if part.sigma_power == power]) for power in powers]


class FirstModel(NamedTuple):
    """The prior that a chain of fits began with, and the moments of all the rows since: y's, then each column's."""

    prior: Any
    labels: tuple[str, ...] | None
    observations: float
    weight: float
    mean: Array
    variance: Array
    learns_sigma: bool  # Under its default prior, in a Gaussian family.

    def joined(self, later: "FirstModel", prior: Any) -> "FirstModel":
        """With the later rows, and their columns. A new level's column was 0 in the earlier rows."""
        mean, variance = self.mean, self.variance
        if self.labels and later.labels:
            places = {name: 1 + j for j, name in enumerate(self.labels)}
            source = [0, *(places.get(name, -1) for name in later.labels)]
            mean, variance = np.append(mean, 0.0)[source], np.append(variance, 0.0)[source]
        weight, gap = self.weight + later.weight, later.mean - mean
        share, observations = later.weight / weight, self.observations + later.observations
        variance = (1 - share) * variance + share * later.variance + share * (1 - share) * gap**2
        return FirstModel(prior, later.labels, observations, weight, mean + share * gap, variance, self.learns_sigma)


@dataclass(frozen=True, eq=False)
class CarriedNormal:
    """As an array, it is the precision of the coefficients, with the intercept integrated out."""

    mean: Array
    prior: tuple[QuadraticTerm, ...]
    data: QuadraticTerm
    sigma: float = 1.0  # At which the parts hold.
    determined: float = 0.0  # The effective number of parameters that the parts' rows settle: tr(P^-1 R' W R).
    first: FirstModel | None = None  # If the prior's parts can be fitted afresh to it.
    # What such a refit learned besides: the mean and variance of log sigma, and each term's prior sd for a new level.
    log_sigma: tuple[float, ...] = ()
    new_level_sds: tuple[float, ...] = ()

    @classmethod
    def of_root(cls, mean: Array, root: Array, diagonal: Any = None, sigma: float = 1.0) -> "CarriedNormal":
        """One whose precision cannot be shared out between a prior and rows."""
        return cls(mean, (QuadraticTerm.of(diagonal, root),), QuadraticTerm.of(0 * mean), sigma, root.shape[0])

    @property
    def total(self) -> QuadraticTerm:
        return summed([*self.prior, self.data])

    @property
    def has_intercept(self) -> bool:
        """Only rows ever hold what is known of it."""
        return any((part.rows.indices == 0).any() for part in (*self.prior, self.data))

    @property
    def entries(self) -> int:
        return sum(part.rows.nnz for part in (*self.prior, self.data))

    def __len__(self) -> int:
        return self.mean.size - 1

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self)

    def toarray(self) -> Array:
        root = self.total.root()[1:, 1:]
        return root.T @ root

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self.toarray(), dtype)

    def __repr__(self) -> str:
        return f"<{len(self)} x {len(self)}, sparse>"

    def at_sigma(self, sigma: float, multiple: float = 1.0) -> "CarriedNormal":
        *prior, data = (
            part.times(multiple * (self.sigma / sigma) ** part.sigma_power) for part in (*self.prior, self.data)
        )
        return replace(self, prior=tuple(prior), data=data, sigma=sigma)

    def without_rows(self) -> "CarriedNormal":
        """One that shows no row of the data, and does not grow with them."""
        if not sparse.tril(self.data.rows, -1).nnz:  # It is a triangular root already.
            return self
        return replace(self, data=self.data.folded(), first=None)

    def faded(self, share: float) -> "CarriedNormal":
        """As if each row had counted only so much. Where they cannot be told from the prior, that fades too."""
        if share == 1:
            return self
        if not self.data.rows.nnz:
            return self.at_sigma(self.sigma, share)
        first = self.first and self.first._replace(
            observations=share * self.first.observations, weight=share * self.first.weight
        )
        return replace(self, data=self.data.times(share), first=first).at_peak()

    def about(self, mean: Array) -> "CarriedNormal":
        """The same parts, expanded about another point."""
        *prior, data = (part.moved(mean - self.mean) for part in (*self.prior, self.data))
        return replace(self, mean=mean, prior=tuple(prior), data=data)

    def at_peak(self) -> "CarriedNormal":
        """About the point where the parts' slopes cancel, which one Newton step finds."""
        total = self.total
        diagonal = total.diagonal + total.weights @ total.rows.power(2)
        used, step = np.flatnonzero(diagonal), np.zeros(self.mean.size)
        if suits_dense(len(self), self.entries):
            root = total.root()[np.ix_(used, used)]
            step[used] = solve_triangular(root, solve_triangular(root, total.slope[used], trans="T"))
        else:
            hessian = LinearOperator((step.size, step.size), total.product, dtype=float)
            jacobi = sparse.diags_array(np.divide(1, diagonal, out=0 * diagonal, where=diagonal > 0))
            step = cg(hessian, total.slope * (diagonal > 0), rtol=1e-10, maxiter=_MOST_STEPS, M=jacobi)[0]
        return self.about(self.mean - step)

    def centred_on(self, center: Array) -> "CarriedNormal":
        """Shifted to these coefficients, and to the intercept that is expected with them."""
        step = np.append(0.0, center - self.mean[1:])
        with_intercept = self.total.product(np.eye(1, step.size)[0])
        level = self.mean[0] - (with_intercept @ step / with_intercept[0] if with_intercept[0] else 0.0)
        return replace(self, mean=np.append(level, center), first=None)

    def placed(self, places: Array, size: int) -> "CarriedNormal":
        """With its coefficients at these places among so many. Nothing is known of the others."""
        old, new = np.arange(self.mean.size), np.append(0, 1 + places)
        selection = sparse.csr_array((np.ones(old.size), (old, new)), shape=(old.size, 1 + size))
        *prior, data = (part.placed(selection) for part in (*self.prior, self.data))
        return replace(self, mean=self.mean @ selection, prior=tuple(prior), data=data)

    def marginal(self, columns: Array, intercept: bool = True) -> "CarriedNormal":
        """Of these coefficients, in this order, and perhaps of the intercept."""
        if columns.size == len(self) and (intercept or not self.has_intercept):
            return self.placed(np.argsort(columns), columns.size)
        kept = np.append([0] * intercept, 1 + columns).astype(int)
        order = np.append(np.setdiff1d(np.arange(self.mean.size), kept), kept)
        total, first = self.total, order.size - kept.size
        root = total._replace(diagonal=total.diagonal[order], rows=total.rows[:, order]).root()[first:, first:]
        root = np.pad(root[root.any(axis=1)], [(0, 0), (int(not intercept), 0)])
        return self.of_root(np.append(self.mean[0] * intercept, self.mean[1 + columns]), root, sigma=self.sigma)

    def extended(self, source: Array, center: Array, precision: Array) -> "CarriedNormal":
        """Coefficient j is the old ``source[j]`` or, where that is -1, independent with this center and precision."""
        new = np.append(False, source < 0)
        wider = self.marginal(source[source >= 0]).placed(np.flatnonzero(source >= 0), source.size)
        prior = by_sigma_power([*wider.prior, QuadraticTerm.of(new * np.append(0, precision))])
        return replace(wider, mean=np.where(new, np.append(0, center), wider.mean), prior=tuple(prior))

    def to_arrays(self) -> dict[str, Array]:
        parts, total = (*self.prior, self.data), self.total
        return {
            "mean": self.mean,
            "figures": np.array([self.sigma, self.determined, self.data.value, *self.log_sigma]),
            "new_level_sds": np.array(self.new_level_sds, dtype=float),
            "sigma_powers": np.array([part.sigma_power for part in parts]),
            "diagonals": np.concatenate([part.diagonal for part in parts]),
            "slopes": np.concatenate([part.slope for part in parts]),
            "part_ends": np.cumsum([part.weights.size for part in parts]),
            "weights": total.weights,
            "row_starts": total.rows.indptr,
            "columns": total.rows.indices,
            "values": total.rows.data,
        }

    @classmethod
    def from_arrays(cls, stored: Mapping[str, Array]) -> "CarriedNormal":
        mean, weights, ends = stored["mean"], stored["weights"], stored["part_ends"].astype(int).tolist()
        content = stored["values"], stored["columns"].astype(int), stored["row_starts"].astype(int)
        rows = sparse.csr_array(content, shape=(weights.size, mean.size))
        rows.check_format()  # SciPy trusts the indices from then on.
        diagonals, slopes = (stored[name].reshape(len(ends), mean.size) for name in ("diagonals", "slopes"))
        each = zip(diagonals, map(slice, [0, *ends], ends), slopes, stored["sigma_powers"].tolist(), strict=True)
        *prior, data = (QuadraticTerm(own, rows[span], weights[span], slope, power) for own, span, slope, power in each)
        sigma, determined, value, *log_sigma = stored["figures"].tolist()
        refitted = tuple(log_sigma), tuple(stored["new_level_sds"].tolist())
        return cls(mean, tuple(prior), data._replace(value=value), sigma, determined, None, *refitted)

    def __eq__(self, other: Any) -> bool:
        if not isinstance(other, CarriedNormal):
            return False
        return all(map(np.array_equal, self.to_arrays().values(), other.to_arrays().values()))


class JointNormal(NamedTuple):
    """The normal that a fit with several predictors or with cutpoints hands on. Theta has its ``levels``, which are
    the intercepts or the cutpoints, and then the coefficients class by class."""

    mean: Array
    covariance: Array
    levels: int

    def extended(self, source: Array, classes: int, center: Array, variance: Array) -> "JointNormal":
        """Column j is the old ``source[j]`` or, where that is -1, independent with this center and variance."""
        places = self.levels + (self.mean.size - self.levels) // classes * np.arange(classes)[:, None] + source
        places = np.append(np.arange(self.levels), places)
        new, center, variance = (
            np.pad(np.tile(each, classes), (self.levels, 0)) for each in (source < 0, center, variance)
        )
        covariance = self.covariance[np.ix_(places, places)] * np.outer(~new, ~new) + np.diag(
            np.where(new, variance, 0)
        )
        return JointNormal(np.where(new, center, self.mean[places]), covariance, self.levels)

    def root(self) -> Array:
        """R, with R'R the precision. A sum that the model holds at 0 gets a very small variance."""
        sds = np.sqrt(np.where(np.diag(self.covariance) > 0, np.diag(self.covariance), 1))
        values, vectors = np.linalg.eigh(self.covariance / sds / sds[:, None])
        return (vectors / np.sqrt(np.maximum(values, 1e-8))).T / sds
