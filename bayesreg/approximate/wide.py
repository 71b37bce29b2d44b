"""The covariance through Woodbury's identity, for fewer rows than columns. The rows form a single block.

With P the penalised columns and F the free ones, each times T^(1/2), and K = I + P D^-1 P', the free coefficients
have precision F' K^-1 F + D. Given them, the others have covariance D^-1 - D^-1 P' K^-1 P D^-1.
"""

from typing import Any, NamedTuple

import numpy as np

from bayesreg.approximate.normal import Curvature, column_squares, inverse_root
from bayesreg.guards.arguments import Array


class WideSpread(NamedTuple):
    variances: Array

    def predictor_variances(self, design: Any) -> Array:
        return self.variances

    def curvature(self, design: Any, precisions: Array, first_row: int) -> Curvature:
        return Curvature(precisions, design.squares(precisions))


class WideNormal:
    tolerance = 1e-4

    def __init__(self, design: Any, free: int) -> None:
        self.free, self.penalised = np.split(design.transposed().T, [free], axis=1)
        self.spread = WideSpread(np.zeros(design.shape[0]))

    def update(self, curvature: Curvature, precisions: Array) -> Array:
        free_precisions, rest = np.split(precisions, [self.free.shape[1]])
        self.prior_variances, root = 1 / rest, np.sqrt(curvature.gram)
        scaled = self.penalised * np.sqrt(self.prior_variances)
        kernel = scaled @ scaled.T
        self.row_root = inverse_root(np.eye(root.size) + root * kernel * root[:, None])
        whiten = self.row_root * root
        self.gain, free = whiten @ self.penalised * self.prior_variances, whiten @ self.free
        free_root = inverse_root(free.T @ free + np.diag(free_precisions))
        # What moves with the free coefficients has covariance shared' shared.
        self.shared, self.whiten = free_root @ np.hstack([np.eye(len(free_root)), -free.T @ self.gain]), whiten
        explained = whiten @ kernel
        own = np.maximum(kernel.diagonal() - column_squares(explained), 0)
        self.spread = WideSpread(own + column_squares(free_root @ (self.free.T - free.T @ explained)))
        variances = column_squares(self.shared)
        variances[len(free_root) :] += np.maximum(self.prior_variances - column_squares(self.gain), 1e-15 / rest)
        return variances

    def solve(self, gradient: Array) -> Array:
        result, rest = (self.shared @ gradient) @ self.shared, gradient[len(self.shared) :]
        result[len(self.shared) :] += self.prior_variances * rest - (self.gain @ rest) @ self.gain
        return result

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """Draw from the prior sites, then correct by what the rows, with noise, would have seen of that draw."""
        prior = rng.standard_normal((count, self.prior_variances.size)) * np.sqrt(self.prior_variances)
        noise = rng.standard_normal((count, len(self.gain)))
        seen = prior @ self.penalised.T @ self.whiten.T + noise @ self.row_root.T
        result = rng.standard_normal((count, len(self.shared))) @ self.shared
        result[:, len(self.shared) :] += prior - seen @ self.gain
        return result
