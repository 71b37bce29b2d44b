"""A density that is fitted to draws, and whose own mass is 1."""

import math

import numpy as np

from bayesreg.core import numeric
from bayesreg.guards.arguments import Array

_KNOTS = np.array([-2.2, -1.5, -0.9, -0.4, 0, 0.4, 0.9, 1.5, 2.2])  # Of a standard normal.
_DRAWS_PER_EFFECTIVE = 1.5


def _inverse_root(matrix: Array) -> Array:
    """The symmetric one, which of all whitenings leaves each axis nearest to where it was."""
    values, vectors = np.linalg.eigh(matrix)
    return vectors / np.sqrt(np.maximum(values, 1e-12)) @ vectors.T


def _through_knots(x: Array, old: Array, new: Array) -> tuple[Array, Array]:
    """The broken line of each column, and the log of its slope at x. It runs on straight beyond the ends."""
    piece, columns = sum((x > knot).astype(np.int8) for knot in old[1:-1]), np.arange(x.shape[-1])
    slopes = np.diff(new, axis=0) / np.diff(old, axis=0)
    return new[piece, columns] + slopes[piece, columns] * (x - old[piece, columns]), np.log(slopes)[piece, columns]


class Proposal:
    """The draws are whitened, and each margin is then made normal, which follows the peak that a prior has at 0.

    Their own correlations are noisy, so those are shrunk towards a ``correlation`` that is expected of them.
    """

    def __init__(self, draws: Array, correlation: Array | None = None) -> None:
        (count, size), self.mean = draws.shape, draws.mean(axis=0)
        root = np.eye(size) if correlation is None else _inverse_root(correlation)
        root /= np.maximum(draws.std(axis=0), 1e-150)[:, None]
        white = (draws - self.mean) @ root
        sds = np.maximum(white.std(axis=0), 1e-150)
        left = (white / sds).T @ (white / sds) / count - np.eye(size)
        noise = _DRAWS_PER_EFFECTIVE * size * (size - 1) / count
        self.root = root / sds @ _inverse_root(np.eye(size) + max(1 - noise / max(np.sum(left**2), 1e-300), 0) * left)
        self.normal = np.outer(_KNOTS, np.ones(size))
        self.knots = np.quantile((draws - self.mean) @ self.root, numeric.ndtr(_KNOTS), axis=0) + 1e-9 * self.normal

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        white = _through_knots(rng.standard_normal((count, self.mean.size)), self.normal, self.knots)[0]
        return self.mean + white @ np.linalg.inv(self.root)

    def log_density(self, x: Array) -> Array:
        scores, logs = _through_knots((x - self.mean) @ self.root, self.knots, self.normal)
        return np.sum(logs - (scores**2 + math.log(2 * math.pi)) / 2, axis=-1) + np.linalg.slogdet(self.root)[1]
