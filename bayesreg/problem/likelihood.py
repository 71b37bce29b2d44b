"""The loss as a function of the internal coefficients u, with eta = offset + Z u."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, singledispatch
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from bayesreg.core import numeric
from bayesreg.core.capabilities import Capability
from bayesreg.families import Family
from bayesreg.families.declaration import Values, as_vector
from bayesreg.families.loss import CoupledLoss, Loss, evaluate
from bayesreg.guards.arguments import Array
from bayesreg.matrices.base import Design
from bayesreg.matrices.coupling import Coupling
from bayesreg.matrices.dense import DenseDesign
from bayesreg.matrices.stacked import StackedDesign

_MOST_COMPRESSED = 2000
FLOOR = 1e-14  # Of a curvature. It keeps a step finite where the fit is certain, and wrong.


class LossAt(NamedTuple):
    """The loss somewhere, with each row's weighted negative first and second derivative."""

    loss: float
    residual: Array
    curvature: Array
    eta: Array


@dataclass(frozen=True, eq=False)
class Likelihood:
    """loss(u) = constant + sum_i weights_i * row_loss(eta_i, y_i), standing for ``total_weight`` observations.

    Several predictors lie end to end in eta. Then ``weights`` and ``offset`` are as long as that, and ``y`` is not.
    Where weights are not copies, each is a number of copies times the row's ``precision``.
    """

    design: Design
    family: Family
    parameters: Array  # One record. Those that the loss does not depend on may be NaN.
    y: Array
    weights: Array
    offset: Array
    total_weight: float
    constant: float = 0.0
    precision: Array | float = 1.0
    mean_precision: float = 1.0  # Over the observations.

    in_memory: ClassVar[bool] = True  # If not, each look at the loss is a pass over rows on Dask.

    def total_by_place(self, function: Callable[..., Any]) -> Any:
        return function(self, first_row=0)

    @property
    def weight_sum(self) -> float:
        return self.total_weight * self.mean_precision

    @property
    def quadratic(self) -> bool:
        return Capability.QUADRATIC_LOSS in self.family.offers

    @property
    def shape(self) -> tuple[int, int]:
        return self.design.shape

    def compiled(self, parameters: Array) -> Loss:
        """The loss, which reads the family's parameters from this vector."""
        y, weights = np.ascontiguousarray(self.y), np.ascontiguousarray(self.weights)
        return self.family.compiled_loss(y, weights, parameters, self.total_weight, self.constant, self.precision)

    @cached_property
    def _losses(self) -> dict[int, Loss]:
        """By thread, as a loss may have work space."""
        return {}

    @property
    def _loss(self) -> Loss:
        if (thread := threading.get_ident()) not in self._losses:
            self._losses[thread] = self.compiled(as_vector(self.parameters))
        return self._losses[thread]

    def at(self, u: Array) -> LossAt:
        return self.at_eta(self.offset + self.design.product(u))

    def at_eta(self, eta: Array) -> LossAt:
        return LossAt(*evaluate(self._loss, eta), eta)

    def floored(self, curvature: Array) -> Array:
        return np.maximum(curvature, FLOOR * self.weights)

    def coupling(self, eta: Array) -> Coupling | None:
        """None if the Hessian in eta is diagonal."""
        return Coupling.of(self._loss, eta) if isinstance(self._loss, CoupledLoss) else None

    def hessian(self, point: LossAt) -> Array:
        """Of the loss in u or, where that is not positive definite, one near it that is."""
        coupling = self.coupling(point.eta)
        hessian = (
            self.design.gram(self.floored(point.curvature))
            if coupling is None
            else coupling.hessian(self.design, FLOOR)
        )
        if Capability.CONVEX_LOSS in self.family.offers or not hessian.size:
            return hessian
        by_row = self.family.excess_curvature(point.eta, self.y, self.parameters, self.precision)
        excess = self.design.gram(self.weights * by_row)
        margin = np.diag(1e-10 * np.diag(hessian) + 1e-300)  # Lets redundant columns pass.
        share = next((each for each in (1, 0.9, 0.5) if not lapack.dpotrf(hessian - each * excess + margin)[1]), 0)
        return hessian - share * excess

    def residual_norm(self, point: LossAt) -> float:
        return math.sqrt(point.residual @ (point.residual / self.weights) + 2 * self.constant)

    def log_likelihood(self, u: Array, parameters: Values) -> float:
        eta = self.offset + self.design.product(u)
        eta = eta.reshape(*self.family.eta_shape, -1).T
        weights = self.weights[: self.y.size]
        return float(self.family.total_log_likelihood(eta, self.y, weights, parameters, numeric, self.precision))

    def gram(self) -> Array:
        """Z' W Z. For a coupled loss it is a Hessian, which is also singular where the coupling hides a change."""
        coupling = (
            None
            if self.family.row_by_row
            else self.coupling(self.offset if self.family.further_predictors else 0 * self.offset)
        )
        return self.design.gram(self.weights) if coupling is None else coupling.hessian(self.design)

    def fingerprints(self, seed: int = 0) -> Array:
        """A random projection of each column, the same for copies."""
        return self.design.scores(np.random.default_rng(seed).standard_normal(self.offset.size))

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
        part = replace(self, design=self.design.take(columns))
        vars(part)["_losses"] = self._losses
        return part

    def with_family(self, family: Family) -> "Likelihood":
        return replace(self, family=family)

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
        rows: dict[str, Any] = {"y": target, "weights": ones, "offset": 0 * ones, "precision": 1.0}
        return replace(self, design=DenseDesign(root), constant=unexplained, **rows)


def gram_root(gram: Array, tolerance: float = 1e-14) -> tuple[Array, Array]:
    """L of full column rank with L L' = gram, and the independent columns, for which L[pivots] is triangular.

    A column is dependent when the others explain all but a share ``tolerance`` of its sum of squares.
    """
    norms = np.sqrt(np.maximum(np.diag(gram), 0))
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


@singledispatch
def restate_rows(data: Any, layout: Layout, parameters: Array, level: Any) -> tuple[Likelihood, Any]:
    """With eta = offset + level + Z u. A level of None becomes about the best, so that u = 0 is a good start."""
    order, shift, sd, center, intercept = layout
    design, offset = data.design_kind.build(data.X, order, shift, sd, intercept), data.offset_or_zeros
    if center.any():
        offset = (offset.T + design.product(np.append(np.zeros(int(intercept)), (center * sd)[order]))).T
    total = float(data.weights.sum())
    if level is None:
        data.family.check_varies(data.y)
        level = data.family.null_intercept(data.y, data.weights / total, offset)
    if Capability.QUADRATIC_LOSS in data.family.offers:
        # Subtracting once keeps a large level from rounding every residual.
        y, offset = data.y - level - offset, 0 * offset
    else:
        y, offset = data.y, offset + level
    precision = data.precision if (data.precision != 1).any() else 1.0
    return Likelihood(
        design, data.family, parameters, y, data.weights, offset, float(data.counts.sum()),
        precision=precision, mean_precision=data.mean_precision,
    ), level  # fmt: skip


def stack_predictors(rows: Likelihood, source: Array, predictor: Array, offset: Array) -> Likelihood:
    """Column ``source[j]`` of the design goes to ``predictor[j]``. The ``offset`` is (rows, predictors)."""
    count = offset.shape[1]
    design = StackedDesign(rows.design, source, predictor, count)
    return replace(rows, design=design, weights=np.tile(rows.weights, count), offset=offset.T.ravel())
