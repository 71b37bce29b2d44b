"""The whole covariance, for up to a few thousand columns."""

from typing import Any, NamedTuple

import numpy as np

from bayesreg.approximate.normal import Curvature, column_squares, inverse_root
from bayesreg.guards.arguments import Array

_BLOCK_NUMBERS = 2**20


class DenseSpread(NamedTuple):
    root: Array  # The covariance is root' root.

    def predictor_variances(self, design: Any) -> Array:
        matrix = design.to_scipy().tocsr() if hasattr(design, "to_scipy") else design.transposed().T
        step, root = _BLOCK_NUMBERS // max(len(self.root), 1), np.ascontiguousarray(self.root.T)
        starts = range(0, design.shape[0], step)
        return np.concatenate([column_squares((matrix[start : start + step] @ root).T) for start in starts])

    def curvature(self, design: Any, precisions: Array, first_row: int) -> Curvature:
        gram = design.gram(precisions)
        return Curvature(gram, gram.diagonal())


class DenseNormal:
    tolerance = 1e-4

    def __init__(self, size: int) -> None:
        self.spread = DenseSpread(np.zeros((0, size)))

    def update(self, curvature: Curvature, precisions: Array) -> Array:
        self.spread = DenseSpread(inverse_root(curvature.gram + np.diag(precisions)))
        return column_squares(self.spread.root)

    def solve(self, gradient: Array) -> Array:
        return (self.spread.root @ gradient) @ self.spread.root

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        return rng.standard_normal((count, len(self.spread.root))) @ self.spread.root
