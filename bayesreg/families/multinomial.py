"""The multinomial likelihood, with a predictor for each class: loss = log(sum exp(eta)) - eta[y].

y is the number of a row's class, and the classes run along eta's last axis. The compiled loss has them end to end.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.compiled import Vector
from bayesreg.compiled.linalg import add_multiple, copy, fill
from bayesreg.compiled.special import exp, log1p
from bayesreg.core.capabilities import Capability
from bayesreg.core.registry import FAMILIES
from bayesreg.families.base import ClassFamily
from bayesreg.families.binomial import logistic_terms
from bayesreg.families.declaration import Predictor, Values
from bayesreg.families.links import SOFTMAX
from bayesreg.families.loss import CoupledLoss, Loss, RowNumbers
from bayesreg.guards.arguments import Array


class SoftmaxLoss(CoupledLoss):
    """``y`` is 1 at a row's own class. The Hessian of a row is weight * (diag(p) - p p')."""

    probability: Vector
    top: Vector  # Of each row's predictors.
    total: Vector  # Of exp(eta - top).
    rivals: Vector  # log(sum exp(eta)) over all the classes but
    rivals_of: int = -1  # this one. It spares a sweep through one class's columns the other classes.

    def normalise(self, eta: Vector) -> None:
        top, total, rows = self.top, self.total, self.top.size
        self.rivals_of = -1
        fill(-math.inf, top)
        fill(0.0, total)
        for start in range(0, eta.size, rows):
            own = eta[start : start + rows]
            for i in range(rows):
                top[i] = own[i] if own[i] > top[i] else top[i]
        for start in range(0, eta.size, rows):
            own, probability = eta[start : start + rows], self.probability[start : start + rows]
            for i in range(rows):
                probability[i] = exp(own[i] - top[i])
            add_multiple(1.0, probability, total, rows)
        for start in range(0, eta.size, rows):
            probability = self.probability[start : start + rows]
            for i in range(rows):
                probability[i] /= total[i]

    def value(self, eta: Vector) -> float:
        self.normalise(eta)
        weights, rows, loss = self.weights, self.top.size, 0.0
        for i in range(rows):
            loss += weights[i] * log1p(self.total[i] - 1.0)
        for start in range(0, eta.size, rows):
            own, y = eta[start : start + rows], self.y[start : start + rows]
            for i in range(rows):
                loss += weights[i] * y[i] * (self.top[i] - own[i])
        return loss

    def derivatives(self, eta: Vector, residual: Vector, curvature: Vector) -> float:
        loss, p = self.value(eta), self.probability
        for i in range(eta.size):
            residual[i], curvature[i] = self.weights[i] * (self.y[i] - p[i]), self.weights[i] * p[i] * (1.0 - p[i])
        return loss

    def residuals(self, first: int, eta: Vector, out: Vector) -> None:
        self.normalise(eta)
        for i in range(eta.size):
            out[i] = self.weights[i] * (self.y[i] - self.probability[i])

    def uncoupled(self, eta: Vector, out: Vector) -> int:
        self.normalise(eta)
        for i in range(eta.size):
            out[i] = self.weights[i] * self.probability[i]
        for i in range(self.top.size):
            self.total[i] = math.sqrt(self.weights[i])
        return self.top.size

    def couple(self, change: Vector, out: Vector) -> None:
        fill(0.0, out)
        for start in range(0, change.size, out.size):
            own, probability = change[start : start + out.size], self.probability[start : start + out.size]
            for i in range(out.size):
                out[i] += self.total[i] * probability[i] * own[i]

    def couple_back(self, coupled: Vector, out: Vector) -> None:
        for start in range(0, out.size, coupled.size):
            own, probability = out[start : start + coupled.size], self.probability[start : start + coupled.size]
            for i in range(coupled.size):
                own[i] = self.total[i] * probability[i] * coupled[i]

    def face_rivals(self, eta: Vector, own: int) -> None:
        """Against all the rest, one class has a logistic loss."""
        if self.rivals_of != own:
            rows, first = self.top.size, own * self.top.size
            copy(eta[first : first + rows], self.rivals)
            fill(-math.inf, eta[first : first + rows])
            self.normalise(eta)
            copy(self.rivals, eta[first : first + rows])
            for i in range(rows):
                self.rivals[i] = self.top[i] + log1p(self.total[i] - 1.0)
            self.rivals_of = own

    def along_dense(self, eta: Vector, column: Vector, shift: float) -> tuple[float, float, float]:
        self.face_rivals(eta, self.predictor)
        own, y = eta[self.predictor * column.size :], self.y[self.predictor * column.size :]
        loss = g = h = 0.0
        for i in range(column.size):
            value, first, second = logistic_terms(own[i] + shift * column[i] - self.rivals[i], y[i])
            loss += self.weights[i] * value
            g += self.weights[i] * first * column[i]
            h += self.weights[i] * second * column[i] ** 2
        return loss, g, h

    def along_sparse(self, eta: Vector, rows: RowNumbers, values: Vector, shift: float) -> tuple[float, float, float]:
        """The ``rows`` count from the start of ``predictor``. They may lie beyond its end, but all in one class."""
        height, start = self.top.size, self.predictor * self.top.size
        own = (start + int(np.int64(rows[0]))) // height if rows.size else self.predictor
        self.face_rivals(eta, own)
        loss = g = h = 0.0
        for k in range(rows.size):
            i, entry = start + np.int64(rows[k]), values[k] if values.size else 1.0
            value, first, second = logistic_terms(eta[i] + shift * entry - self.rivals[i - own * height], self.y[i])
            loss += self.weights[i] * value
            g += self.weights[i] * first * entry
            h += self.weights[i] * second * entry**2
        return loss, g, h


@FAMILIES.register
@dataclass(frozen=True, repr=False)
class Multinomial(ClassFamily):
    """Three or more classes, or two: softmax link, with coefficients for every class and intercepts that sum to 0.

    Parameters
    ----------
    classes : tuple
        Leave it out: the model finds them in y.

    References
    ----------
    Friedman, Hastie and Tibshirani (2010). Regularization paths for generalized linear models via coordinate descent.
    Journal of Statistical Software 33, 1-22.

    Examples
    --------
    >>> import bayesreg as br
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> br.Model(X, y, br.Laplace(5.0), br.families.Multinomial()).map().coef.shape
    (3, 4)
    """

    name = "multinomial"
    link = SOFTMAX
    loss = SoftmaxLoss
    sklearn_estimator = "LogisticRegression"
    offers = frozenset({Capability.CONVEX_LOSS, Capability.ROW_SUM_LOSS})

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        return tuple(Predictor(str(label)) for label in self.classes)

    @property
    def glmnet_options(self) -> tuple[str, ...]:
        return ()

    def compiled_loss(
        self, y: Array, weights: Array, parameters: Array, total_weight: float, constant: float, precision: Any = 1.0
    ) -> Loss:
        """``weights`` are repeated for each class."""
        marks = (y == np.arange(len(self.classes))[:, None]).astype(float).ravel()
        return SoftmaxLoss(
            marks, weights, parameters, total_weight, constant, np.empty(marks.size), *np.empty((3, y.size))
        )

    def orderings(self, y: Array) -> tuple[Array, Array]:
        other, row = np.nonzero(y != np.arange(len(self.classes))[:, None])
        return y[row].astype(int) * y.size + row, other * y.size + row

    def null_intercept(self, y: Array, shares: Array, offset: Array) -> Any:
        return np.log(np.bincount(y.astype(int), shares, len(self.classes))) - shares @ offset

    def log_density(self, y: Any, eta: Any, parameters: Values, size: Any, xp: Any) -> Any:
        own = xp.isclose(y[..., None], np.arange(len(self.classes), dtype=float))
        return xp.sum(own * eta, axis=-1) - xp.logsumexp(eta, axis=-1)

    def mean_slopes(self, eta: Array, parameters: Values, shares: Array) -> Array:
        """d p / d eta = diag(p) - p p'."""
        p = self.link.mean(eta).transpose(1, 2, 0)
        slopes = -(p * shares) @ p.transpose(0, 2, 1)
        return slopes - slopes.sum(axis=2, keepdims=True) * np.eye(len(self.classes))

    def class_scores(self, eta: Array, parameters: Values) -> Array:
        return eta

    def simulate(self, rng: np.random.Generator, eta: Array, parameters: Values, size: Any) -> Array:
        """The numbers of the classes."""
        return np.argmax(eta + rng.gumbel(size=eta.shape), axis=-1).astype(float)

    def symbolic_draw(self, eta: Any, parameters: Values, size: Any, shape: Any, xp: Any) -> Any:
        return xp.Categorical.dist(logit_p=eta).astype("float64")
