"""The normal with precision Z'TZ + D, as the rows and the iteration see it."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack

from bayesreg.guards.arguments import Array
from bayesreg.messages.front_end import option


class Curvature(NamedTuple):
    """Z'TZ. Each field adds up over blocks of rows and may be multiplied by a number."""

    gram: Any  # In the form that its ``Normal`` stores.
    diagonal: Array
    noise: Any = 0.0  # Z' T^(1/2) times random signs, for a ``Normal`` that estimates its variances from probes.

    def blended(self, other: "Curvature", share: float) -> "Curvature":
        return Curvature(*((1 - share) * mine + share * theirs for mine, theirs in zip(self, other, strict=True)))

    def over(self, sigma: float) -> "Curvature":
        return self if sigma == 1 else Curvature(self.gram / sigma**2, self.diagonal / sigma**2, self.noise / sigma)


class Covariance(Protocol):
    """What a block of rows needs to know of the covariance. It pickles."""

    def predictor_variances(self, design: Any) -> Array:
        """The variance of each row's linear predictor."""

    def curvature(self, design: Any, precisions: Array, first_row: int) -> Curvature:
        """This block's share of Z'TZ."""


class Normal(Protocol):
    """Centred at zero. Until the first ``update`` it is a point."""

    tolerance: float  # The change, in posterior sds, below which iterating gains nothing.

    @property
    def spread(self) -> Covariance: ...

    def update(self, curvature: Curvature, precisions: Array) -> Array:
        """Take the precision Z'TZ + diag(precisions), and return the marginal variances."""

    def solve(self, gradient: Array) -> Array:
        """The covariance times a vector."""

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """Shape (count, size)."""


def inverse_root(precision: Array) -> Array:
    """The lower triangular R with R'R = precision^-1."""
    if not precision.size:
        return precision
    root, failure = lapack.dpotrf(precision, lower=True)
    if failure:
        raise ValueError(
            f"{option('method', 'approx')} met a singular precision matrix: some columns are redundant and the prior "
            f"barely constrains them. Use a stronger prior, standardise the columns, or use {option('method', 'auto')}"
        )
    return lapack.dtrtri(root, lower=True, overwrite_c=True)[0]


def column_squares(matrix: Array) -> Array:
    return np.einsum("ij,ij->j", matrix, matrix)
