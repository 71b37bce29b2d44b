"""Linear changes of variables, u = T v, after which a block's prior is a plain one on v.

Each acts along the last axis. Each is triangular, so v[j] takes the place of u[j].
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from bayesreg.guards.arguments import Array

HELD = -1  # In a chain of places: a coefficient that is held at 0 and has no column, as a reference level's.


class Change(ABC):
    kept: Array  # Which elements of v are parameters. The others are 0.
    log_diagonal: Array  # log |dv_j / du_j|
    centrings: Sequence["Centring"] = ()  # The weighted sums of u that it holds at 0.
    is_sparse = False  # If so, ``design`` takes a sparse X and gives one, and the columns are never centred.

    @abstractmethod
    def forward(self, v: Array) -> Array:
        """T v."""

    @abstractmethod
    def backward(self, u: Array) -> Array:
        """The v that gives u."""

    @abstractmethod
    def design(self, X: Array) -> Array:
        """X T."""

    def differences(self) -> Any:
        """Where v_j is a difference of a few elements of u, row j of this sparse matrix gives it. The rest are
        empty."""
        raise NotImplementedError


class Whitening(Change):
    """With precision = L L' and v = L' u, the quadratic form u' precision u is v' v."""

    def __init__(self, precision: Array) -> None:
        self.lower = np.linalg.cholesky(precision)
        self.kept, self.log_diagonal = np.ones(len(precision), dtype=bool), np.log(np.diag(self.lower))

    def forward(self, v: Array) -> Array:
        return solve_triangular(self.lower, v.reshape(-1, v.shape[-1]).T, lower=True, trans="T").T.reshape(v.shape)

    def backward(self, u: Array) -> Array:
        return u @ self.lower

    def design(self, X: Array) -> Array:
        return solve_triangular(self.lower, X.T, lower=True).T


class ByLevel(Change):
    """v = matrix @ u for each level. A row of ``grid`` has the places of one level's coefficients."""

    is_sparse = True

    def __init__(self, grid: Array, matrix: Array) -> None:
        self.grid, self.matrix, self.inverse = grid, matrix, np.linalg.inv(matrix)
        self.kept, self.log_diagonal = np.ones(grid.size, dtype=bool), np.empty(grid.size)
        self.log_diagonal[grid] = np.log(np.abs(np.diag(matrix)))

    def _times(self, matrix: Array, values: Array) -> Array:
        result = np.empty(values.shape)
        result[..., self.grid] = values[..., self.grid] @ matrix.T
        return result

    def forward(self, v: Array) -> Array:
        return self._times(self.inverse, v)

    def backward(self, u: Array) -> Array:
        return self._times(self.matrix, u)

    def design(self, X: Any) -> Any:
        blocks = sparse.kron(sparse.eye_array(len(self.grid)), self.inverse, format="csc")
        return (sparse.csc_array(X)[:, self.grid.ravel()] @ blocks)[:, np.argsort(self.grid.ravel())]


class Summing(Change):
    """v[order:] are the differences of u, and v[:order] give the polynomial in j that lies closest to u.

    It works by running sums, so a first difference of 0 is an exact tie, and no matrix is formed. Adding one number to
    all of u adds it to v[0].
    """

    def __init__(self, size: int, order: int) -> None:
        self.order, self.kept, self.log_diagonal = order, np.ones(size, dtype=bool), np.zeros(size)
        # The polynomial part of what each difference adds. Taking it out keeps the two sets of columns apart.
        products = self._summed_backwards(self._summed(np.eye(order, size)))
        self.trend = np.linalg.solve(products[:, :order], products[:, order:])

    def _summed(self, w: Array) -> Array:
        for first in reversed(range(self.order)):
            w[..., first:] = np.cumsum(w[..., first:], axis=-1)
        return w

    def _summed_backwards(self, X: Array) -> Array:
        """The transpose of ``_summed``."""
        for first in range(self.order):
            X[..., first:] = np.cumsum(X[..., first:][..., ::-1], axis=-1)[..., ::-1]
        return X

    def forward(self, v: Array) -> Array:
        w = np.array(v, dtype=float)
        w[..., : self.order] -= v[..., self.order :] @ self.trend.T
        return self._summed(w)

    def backward(self, u: Array) -> Array:
        v = np.array(u, dtype=float)
        for first in range(self.order):
            v[..., first + 1 :] = np.diff(v[..., first:], axis=-1)
        v[..., : self.order] += v[..., self.order :] @ self.trend.T
        return v

    def design(self, X: Array) -> Array:
        X = self._summed_backwards(X.copy())
        X[:, self.order :] -= X[:, : self.order] @ self.trend
        return X


class HeldSumming(Change):
    """``Summing`` along a chain with one more element, at the place ``held``, which is always 0 and is not in u."""

    def __init__(self, size: int, order: int, held: int) -> None:
        self.whole, self.held = Summing(size + 1, order), held
        self.kept, self.log_diagonal = np.ones(size, dtype=bool), np.zeros(size)

    def forward(self, v: Array) -> Array:
        u = self.whole.forward(np.insert(v, 0, 0.0, axis=-1))
        return np.delete(u - u[..., [self.held]], self.held, axis=-1)

    def backward(self, u: Array) -> Array:
        return self.whole.backward(np.insert(u, self.held, 0.0, axis=-1))[..., 1:]

    def design(self, X: Array) -> Array:
        return self.whole.design(np.insert(X, self.held, -X.sum(axis=1), axis=1))[:, 1:]


class Centring(NamedTuple):
    """The elements of u at these ``places`` average 0 under these ``weights``, which sum to 1."""

    places: Array
    weights: Array


class Chained(Change):
    """``Summing`` along each of several chains, which hold places in u, and ``HELD`` at most once.

    Each of the ``centrings`` covers whole chains, and makes the first variable of the first of them needless.
    """

    def __init__(self, chains: Sequence[Array], order: int, centrings: Sequence[Centring] = ()) -> None:
        self.chains, self.order, self.parts = chains, order, list[tuple[Array, Change]]()
        for chain in chains:
            own, held = min(order, chain.size), np.flatnonzero(chain == HELD)
            change = HeldSumming(chain.size - 1, own, int(held[0])) if held.size else Summing(chain.size, own)
            self.parts.append((chain[chain != HELD], change))
        size, starts = sum(places.size for places, _ in self.parts), np.array([places[0] for places, _ in self.parts])
        self.centrings, self._starts = centrings, [starts[np.isin(starts, each.places)] for each in centrings]
        self.kept, self.log_diagonal = np.ones(size, dtype=bool), np.zeros(size)
        self.kept[[own[0] for own in self._starts]] = False

    def forward(self, v: Array) -> Array:
        u = np.empty(v.shape)
        for places, change in self.parts:
            u[..., places] = change.forward(v[..., places])
        for places, weights in self.centrings:
            u[..., places] -= (u[..., places] @ weights)[..., None]
        return u

    def backward(self, u: Array) -> Array:
        v = np.empty(u.shape)
        for places, change in self.parts:
            v[..., places] = change.backward(u[..., places])
        for starts in self._starts:
            v[..., starts] -= v[..., starts[:1]]
        return v

    def design(self, X: Array) -> Array:
        X = X.copy()
        for places, weights in self.centrings:
            X[:, places] -= np.outer(X[:, places].sum(axis=1), weights)
        for places, change in self.parts:
            X[:, places] = change.design(X[:, places])
        return X

    def differences(self) -> Any:
        weights = np.diff(np.eye(self.order + 1), self.order)[:, 0]
        entries = []
        for chain in (each for each in self.chains if each.size > self.order):
            windows = np.lib.stride_tricks.sliding_window_view(chain, self.order + 1)
            rows = chain[chain != HELD][-len(windows) :, None]
            entries.append([each[windows != HELD] for each in np.broadcast_arrays(weights, rows, windows)])
        values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        return sparse.csr_array((values, (rows, columns)), shape=2 * self.kept.shape)
