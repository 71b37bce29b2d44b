"""Linear changes of variables, u = T v, after which a block's prior is a plain one on v.

Each acts along the last axis. Each is triangular, so v[j] takes the place of u[j].
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import solve_triangular

from bayesreg.arguments import Array


class Change(ABC):
    kept: Array  # Which elements of v are parameters. The others are 0.
    log_diagonal: Array  # log |dv_j / du_j|

    @abstractmethod
    def forward(self, v: Array) -> Array:
        """T v."""

    @abstractmethod
    def backward(self, u: Array) -> Array:
        """The v that gives u."""

    @abstractmethod
    def design(self, X: Array) -> Array:
        """X T."""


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


class Summing(Change):
    """v[order:] are the differences of u, and v[:order] give the polynomial in j that lies closest to u.

    It works by running sums, so a first difference of 0 is an exact tie, and no matrix is formed. With ``level``, a
    vector that sums to 1, u is shifted so that level @ u = 0, and v[0] is not needed.
    """

    def __init__(self, size: int, order: int, level: Array | None = None) -> None:
        self.order, self.level = order, level
        self.kept, self.log_diagonal = np.arange(size) >= (level is not None), np.zeros(size)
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
        u = self._summed(w)
        return u if self.level is None else u - (u @ self.level)[..., None]

    def backward(self, u: Array) -> Array:
        v = np.array(u, dtype=float)
        for first in range(self.order):
            v[..., first + 1 :] = np.diff(v[..., first:], axis=-1)
        v[..., : self.order] += v[..., self.order :] @ self.trend.T
        return v * self.kept

    def design(self, X: Array) -> Array:
        X = self._summed_backwards(X.copy() if self.level is None else X - np.outer(X.sum(axis=1), self.level))
        X[:, self.order :] -= X[:, : self.order] @ self.trend
        return X
