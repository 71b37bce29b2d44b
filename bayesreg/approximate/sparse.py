"""A sparse precision A whose inverse is never formed, for many columns and many rows.

A probe solves A x = Z' T^(1/2) e + D^(1/2) e' for fixed random signs e and e', so its covariance is A^-1. The columns
that the data inform most form the head, a dense block; each other column is a block of its own. A block's variance
given the rest is exact, and the probes estimate only the variance of its conditional mean.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve_triangular

from bayesreg.approximate.normal import Curvature, column_squares, inverse_root
from bayesreg.guards.arguments import Array

PROBES = 64  # A multiple of 64: a row's signs are the bits of random words.
_HEAD = 600
_BLOCK_ROWS = 2**13
_MOST_STEPS = 500
_ROW_SEED, _COLUMN_SEED = 1, 2


def _signs(seed: int, first: int, count: int) -> Array:
    """Rows ``first`` onwards of one endless table of signs, so that it does not matter how rows are split."""
    words = np.random.PCG64(seed).advance(first * PROBES // 64).random_raw(count * PROBES // 64)
    return 1 - 2 * np.unpackbits(words.astype("<u8").view(np.uint8)).view(np.int8).reshape(count, PROBES)


class SparseSpread(NamedTuple):
    probes: Array  # (size, PROBES)

    def predictor_variances(self, design: Any) -> Array:
        matrix = design.to_scipy().tocsr()
        blocks = (matrix[start : start + _BLOCK_ROWS] for start in range(0, design.shape[0], _BLOCK_ROWS))
        return np.concatenate([column_squares((block @ self.probes).T) for block in blocks]) / PROBES

    def curvature(self, design: Any, precisions: Array, first_row: int) -> Curvature:
        matrix = design.to_scipy().tocsr()
        matrix.data *= np.repeat(np.sqrt(precisions), np.diff(matrix.indptr))
        noise, step = np.zeros(self.probes.shape), max(_BLOCK_ROWS, 4 * len(self.probes))
        for start in range(0, design.shape[0], step):
            block = matrix[start : start + step]
            noise += block.T @ _signs(_ROW_SEED, int(first_row) + start, block.shape[0])
        gram = matrix.T.tocsr() @ matrix
        return Curvature(gram, gram.diagonal(), noise)


class SparseNormal:
    tolerance = 1e-2

    def __init__(self, size: int) -> None:
        self.spread = SparseSpread(np.zeros((size, PROBES)))
        self.signs = _signs(_COLUMN_SEED, 0, size)
        self.head = np.zeros(0, dtype=int)

    def update(self, curvature: Curvature, precisions: Array) -> Array:
        self.precision = sparse.csr_array(curvature.gram + sparse.diags_array(precisions))
        self.diagonal = curvature.diagonal + precisions
        if not self.head.size:
            self.head = np.sort(np.argsort(precisions / self.diagonal, kind="stable")[:_HEAD])
        self.head_root = inverse_root(self.precision[self.head][:, self.head].toarray())
        self.head_covariance = self.head_root.T @ self.head_root
        target = curvature.noise + np.sqrt(precisions)[:, None] * self.signs
        probes = self.spread.probes.copy()
        residual = target - self.precision @ probes
        self._refine(probes, residual, 1e-4 * len(probes))
        self.spread = SparseSpread(probes)
        conditional_means = probes - self._within_blocks(target - residual)
        variances = 1 / self.diagonal
        variances[self.head] = self.head_covariance.diagonal()
        return variances + column_squares(conditional_means.T) / PROBES

    def _within_blocks(self, vectors: Array) -> Array:
        """Solve with the block diagonal of A."""
        result = vectors / self.diagonal[:, None]
        result[self.head] = self.head_covariance @ vectors[self.head]
        return result

    def _refine(self, solutions: Array, residual: Array, tolerance: float) -> None:
        """Preconditioned conjugate gradients on every column at once, in place."""
        direction = self._within_blocks(residual)
        error = np.einsum("ij,ij->j", residual, direction)
        for _ in range(_MOST_STEPS):
            if error.mean() <= tolerance:
                return
            image = self.precision @ direction
            length = error / np.maximum(np.einsum("ij,ij->j", direction, image), 1e-300)
            solutions += length * direction
            residual -= np.multiply(image, length, out=image)
            descent = self._within_blocks(residual)
            error, before = np.einsum("ij,ij->j", residual, descent), error
            direction *= error / np.maximum(before, 1e-300)
            direction += descent

    def solve(self, gradient: Array) -> Array:
        solution = np.zeros((gradient.size, 1))
        self._refine(solution, gradient[:, None].copy(), 1e-6)
        return solution[:, 0]

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """Random combinations of the probes, brought to full rank by a Gibbs sweep over the tail, then the head."""
        tail = np.setdiff1d(np.arange(self.diagonal.size), self.head)
        sd, probes = self.diagonal[tail] ** -0.5, self.spread.probes
        rows = sparse.diags_array(sd**2) @ self.precision[tail]
        lower = sparse.tril(rows[:, tail], format="csc")
        pull = (lower @ probes[tail] - rows @ probes) / PROBES**0.5
        moved = rng.standard_normal((count, tail.size)) * sd + rng.standard_normal((count, PROBES)) @ pull.T
        result = np.zeros((self.diagonal.size, count))
        if tail.size:
            result[tail] = spsolve_triangular(lower, moved.T, unit_diagonal=True, overwrite_b=True)
        noise = rng.standard_normal((self.head.size, count))
        result[self.head] = self.head_root.T @ noise - self.head_covariance @ (self.precision[self.head] @ result)
        return result.T
