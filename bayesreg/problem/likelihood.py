"""The loss as a function of the internal coefficients u, with eta = offset + Z u."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from bayesreg.arguments import Array
from bayesreg.compiled import with_methods
from bayesreg.compiled.linalg import copy
from bayesreg.families import Family
from bayesreg.families.base import RowLoss
from bayesreg.inputs.dataset import Dataset
from bayesreg.matrices.base import Columns, Design
from bayesreg.matrices.dense import DenseDesign

_MOST_COMPRESSED = 2000


@with_methods
class Rows(NamedTuple):
    """The compiled likelihood."""

    columns: Columns
    row_loss: RowLoss
    y: Array
    weights: Array
    offset: Array
    constant: float
    sigma_count: float  # The power of 1 / sigma in the likelihood.

    def predictor(self, u: Array, eta: Array) -> None:
        copy(self.offset, eta)
        self.columns.add_product(u, eta)

    def loss(self, eta: Array) -> float:
        total = self.constant
        for i in range(eta.size):
            total += self.weights[i] * self.row_loss.terms(eta[i], self.y[i])[0]
        return total

    def residuals(self, eta: Array, out: Array) -> None:
        for i in range(eta.size):
            out[i] = self.weights[i] * self.row_loss.terms(eta[i], self.y[i])[1]

    def along_column(self, j: int, shift: float, eta: Array) -> tuple[float, float, float]:
        return self.columns.column_terms(j, shift, eta, self.row_loss, self.y, self.weights)

    def loss_change(self, j: int, shift: float, eta: Array) -> float:
        return self.along_column(j, shift, eta)[0] - self.along_column(j, 0.0, eta)[0]


class Point(NamedTuple):
    """The loss somewhere, with each row's weighted negative first and second derivative."""

    loss: float
    residual: Array
    curvature: Array


@dataclass(frozen=True, eq=False)
class Likelihood:
    """loss(u) = constant + sum_i weights_i * row_loss(eta_i, y_i), standing for ``total_weight`` observations."""

    design: Design
    family: Family
    y: Array
    weights: Array
    offset: Array
    total_weight: float
    constant: float = 0.0

    @property
    def quadratic(self) -> bool:
        return self.family.row_loss.quadratic

    @property
    def shape(self) -> tuple[int, int]:
        return self.design.shape

    @property
    def rows(self) -> Rows:
        count = self.total_weight if self.family.has_sigma else 0.0
        return Rows(self.design.columns, self.family.row_loss, self.y, self.weights, self.offset, self.constant, count)

    def at(self, u: Array) -> Point:
        loss, residual, curvature = self.family.evaluate(self.offset + self.design.product(u), self.y, self.weights)
        return Point(loss + self.constant, residual, curvature)

    def residual_norm(self, point: Point) -> float:
        return math.sqrt(point.residual @ (point.residual / self.weights) + 2 * self.constant)

    def log_likelihood(self, u: Array, sigma: float) -> float:
        eta = self.offset + self.design.product(u)
        return float(self.family.log_likelihood(eta, self.y, self.weights, sigma).sum())

    def gram(self) -> Array:
        """Z' W Z."""
        return self.design.gram(self.weights)

    def fingerprints(self, seed: int = 0) -> Array:
        """A random projection of each column, the same for copies."""
        return self.design.scores(np.random.default_rng(seed).standard_normal(self.y.size))

    def check_varies(self) -> None:
        self.family.check_varies(self.y)

    @property
    def for_many_passes(self) -> "Likelihood":
        """``compressed`` where that is much smaller, and otherwise itself."""
        columns = self.design.shape[1]
        worth_it = self.quadratic and columns <= _MOST_COMPRESSED and 2 * columns**2 < self.design.entries
        return self.compressed if worth_it else self

    def take(self, columns: Array) -> "Likelihood":
        """With every other coefficient held at zero."""
        return replace(self, design=self.design.take(columns))

    @cached_property
    def squares(self) -> Array:
        """Each column's weighted sum of squares."""
        return self.design.squares(self.weights)

    @cached_property
    def compressed(self) -> "Likelihood":
        """The same quadratic loss from as many rows as Z has rank: with Z'WZ = L L', the design becomes L'."""
        response = self.y - self.offset
        gram, correlation = self.design.normal_equations(self.weights, response)
        root, pivots = gram_root(gram)
        target = solve_triangular(root[pivots], correlation[pivots], lower=True)
        total = 0.5 * float(self.weights @ response**2)
        ones, unexplained = np.ones(pivots.size), total - 0.5 * float(target @ target) + self.constant
        if unexplained < 1e-3 * total or np.min(np.diag(root[pivots]) ** 2 / np.diag(gram)[pivots], initial=1) < 1e-6:
            least_squares = np.zeros(len(root))  # The difference has cancelled, so take it from the residuals.
            least_squares[pivots] = solve_triangular(root[pivots], target, lower=True, trans="T")
            unexplained = self.at(least_squares).loss
        return Likelihood(DenseDesign(root), self.family, target, ones, 0 * ones, self.total_weight, unexplained)


def gram_root(gram: Array, tolerance: float = 1e-14) -> tuple[Array, Array]:
    """L of full column rank with L L' = gram, and the independent columns, for which L[pivots] is triangular.

    A column is dependent when the others explain all but a share ``tolerance`` of its sum of squares.
    """
    norms = np.sqrt(np.diag(gram))
    if not norms.any():
        return np.zeros((len(gram), 0)), np.zeros(0, dtype=int)
    safe = np.where(norms > 0, norms, 1.0)
    factor, order, rank, _ = lapack.dpstrf(gram / safe / safe[:, None], tol=tolerance, lower=True)
    root = np.empty((len(gram), rank))
    root[order - 1] = np.tril(factor[:, :rank])
    return root * norms[:, None], order[:rank] - 1


class Layout(NamedTuple):
    """Z is a column of ones if ``intercept``, then ((X - shift) / sd)[:, order]. At u = 0, coef is ``center``."""

    order: Array
    shift: Array
    sd: Array
    center: Array
    intercept: bool


def restate_rows(data: Dataset, layout: Layout, level: float | None) -> tuple[Likelihood, float]:
    """With eta = offset + level + Z u. A level of None becomes about the best, so that u = 0 is a good start."""
    order, shift, sd, center, intercept = layout
    design, offset = data.design_kind.build(data.X, order, shift, sd, intercept), data.offset_or_zeros
    if center.any():
        offset = offset + design.product(np.append(np.zeros(int(intercept)), (center * sd)[order]))
    total = float(data.weights.sum())
    if level is None:
        data.family.check_varies(data.y)
        level = data.family.null_intercept(data.y, data.weights / total, offset)
    if data.family.row_loss.quadratic:  # Subtracting once keeps a large level from rounding every residual.
        return Likelihood(design, data.family, data.y - level - offset, data.weights, 0 * offset, total), level
    return Likelihood(design, data.family, data.y, data.weights, offset + level, total), level
