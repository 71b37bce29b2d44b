"""Ordered classes with proportional odds: P(y <= k) = expit(cut_k - eta). y is the number of a row's class.

Between the cutpoints low and high, a row's probability is expit(eta - low) expit(high - eta) (1 - exp(low - high)). Its
negative logarithm is convex in eta and the cutpoints together. So for the solvers and samplers the cutpoints are
further elements of eta, each with a flat coefficient of its own, and are found in the same steps as the rest.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from bayesreg.compiled import Vector, inline, inner
from bayesreg.compiled.linalg import add_multiple, copy, fill
from bayesreg.core.capabilities import Capability
from bayesreg.core.hyperpriors import LogDensity
from bayesreg.core.parameters import Parameter
from bayesreg.core.registry import FAMILIES
from bayesreg.core.transforms import Ordered
from bayesreg.families.base import ClassFamily, Family
from bayesreg.families.binomial import logistic_terms
from bayesreg.families.declaration import Values
from bayesreg.families.distribution import Serving
from bayesreg.families.links import LOGIT
from bayesreg.families.loss import CoupledLoss, Loss, RowNumbers
from bayesreg.guards.arguments import Array
from bayesreg.responses import OrderedClasses

_BEYOND = 1e30  # It stands for the cutpoints below the first class and above the last.


class CumulativeLoss(CoupledLoss):
    """After the rows, eta has the cutpoints.

    Each term is a function of one difference a - b. Its Hessian h (a - b)^2 is 2 h a^2 + 2 h b^2 - h (a + b)^2, so M
    has a row for each term: those of the rows' lower cutpoints, of their upper ones, and of the gaps.
    """

    classes: RowNumbers
    counts: Vector  # The weight of each class.
    cuts: Vector  # The cutpoints, with one beyond each end. This and the rest are work space.
    sums: Vector  # As long as that.
    slopes: Vector  # For each term.
    bends: Vector
    trial: Vector
    change: Vector

    def read_cuts(self, eta: Vector, ends: float) -> None:
        copy(eta[self.y.size :], self.cuts[1:])
        self.cuts[0], self.cuts[self.cuts.size - 1] = -ends, ends

    def gap_terms(self, k: int) -> tuple[float, float, float]:
        """-log(1 - exp(-gap)) for a class between two cutpoints, with its residual and curvature in the gap."""
        gap, count = self.cuts[k + 1] - self.cuts[k], self.counts[k]
        if not gap > 0.0:
            return math.inf, 0.0, 0.0
        ratio = 1.0 / math.expm1(min(gap, 700.0))
        return count * math.log1p(ratio), count * ratio, count * ratio * (1.0 + ratio)

    def value(self, eta: Vector) -> float:
        self.read_cuts(eta, _BEYOND)
        cuts, classes, weights, total = self.cuts, self.classes, self.weights, 0.0
        for i in range(classes.size):
            terms = _row_terms(eta[i], cuts[classes[i]], cuts[1:][classes[i]])
            total += weights[i] * terms[0]
        for k in range(1, cuts.size - 2):
            total += self.gap_terms(k)[0]
        return total

    def derivatives(self, eta: Vector, residual: Vector, curvature: Vector) -> float:
        _set_terms(self, eta)
        _spread(self, self.slopes, -1.0, residual)
        _spread(self, self.bends, 1.0, curvature)
        return self.value(eta)

    def residuals(self, first: int, eta: Vector, out: Vector) -> None:
        _set_terms(self, eta)
        _spread(self, self.slopes, -1.0, out)

    def uncoupled(self, eta: Vector, out: Vector) -> int:
        _set_terms(self, eta)
        _spread(self, self.bends, 1.0, out)
        add_multiple(1.0, out, out, out.size)
        for k in range(self.bends.size):
            self.bends[k] = math.sqrt(self.bends[k])
        return self.bends.size

    def couple(self, change: Vector, out: Vector) -> None:
        _pair_up(self, change, 1.0, out)
        for k in range(out.size):
            out[k] *= self.bends[k]

    def couple_back(self, coupled: Vector, out: Vector) -> None:
        for k in range(coupled.size):
            self.slopes[k] = coupled[k] * self.bends[k]
        _spread(self, self.slopes, 1.0, out)

    def along_dense(self, eta: Vector, column: Vector, shift: float) -> tuple[float, float, float]:
        rows, moves_cuts = self.y.size, False
        for i in range(rows, eta.size):
            moves_cuts |= column[i] != 0.0
        if moves_cuts:
            return _along(self, eta, column, shift)
        self.read_cuts(eta, _BEYOND)
        cuts, classes, weights, loss, g, h = self.cuts, self.classes, self.weights, 0.0, 0.0, 0.0
        for i in range(rows):
            value, up, down, low, high = _row_terms(eta[i] + shift * column[i], cuts[classes[i]], cuts[1:][classes[i]])
            loss += weights[i] * value
            g += weights[i] * (up + down) * column[i]
            h += weights[i] * (low + high) * column[i] ** 2
        return loss, g, h

    def along_sparse(self, eta: Vector, rows: RowNumbers, values: Vector, shift: float) -> tuple[float, float, float]:
        if rows.size and rows[rows.size - 1] >= self.y.size:  # A column's rows are in order.
            fill(0.0, self.change)
            for k in range(rows.size):
                self.change[rows[k]] = values[k] if values.size else 1.0
            return _along(self, eta, self.change, shift)
        self.read_cuts(eta, _BEYOND)
        cuts, classes, weights, loss, g, h = self.cuts, self.classes, self.weights, 0.0, 0.0, 0.0
        for k in range(rows.size):
            i, entry = rows[k], values[k] if values.size else 1.0
            value, up, down, low, high = _row_terms(eta[i] + shift * entry, cuts[classes[i]], cuts[1:][classes[i]])
            loss += weights[i] * value
            g += weights[i] * (up + down) * entry
            h += weights[i] * (low + high) * entry**2
        return loss, g, h


@inline
def _row_terms(eta: float, low: float, high: float) -> tuple[float, float, float, float, float]:
    """The loss of a row's two terms, the residual of each, and the curvature of each."""
    above, below = logistic_terms(eta - low, 1.0), logistic_terms(eta - high, 0.0)
    return above[0] + below[0], above[1], below[1], above[2], below[2]


@inner
def _set_terms(loss: CumulativeLoss, eta: Vector) -> None:
    """Each term's residual and curvature, in its a - b."""
    loss.read_cuts(eta, _BEYOND)
    rows, slopes, bends = loss.y.size, loss.slopes, loss.bends
    cuts, upper_cuts, classes, weights = loss.cuts, loss.cuts[1:], loss.classes, loss.weights
    upper_slopes, upper_bends = slopes[rows:], bends[rows:]
    for i in range(rows):  # Looking the cutpoints up first lets the next two loops vectorise.
        slopes[i], upper_slopes[i] = eta[i] - cuts[classes[i]], eta[i] - upper_cuts[classes[i]]
    for i in range(rows):
        _, residual, curvature = logistic_terms(slopes[i], 1.0)
        slopes[i], bends[i] = weights[i] * residual, weights[i] * curvature
    for i in range(rows):
        _, residual, curvature = logistic_terms(upper_slopes[i], 0.0)
        upper_slopes[i], upper_bends[i] = weights[i] * residual, weights[i] * curvature
    for k in range(1, cuts.size - 2):
        _, slopes[2 * rows + k - 1], bends[2 * rows + k - 1] = loss.gap_terms(k)


@inner
def _spread(loss: CumulativeLoss, terms: Vector, sign: float, out: Vector) -> None:
    """Adds each term's value to its a, and ``sign`` times it to its b."""
    rows, sums, classes, upper = loss.y.size, loss.sums, loss.classes, terms[loss.y.size :]
    fill(0.0, sums)
    for i in range(rows):
        out[i] = terms[i] + upper[i]
        sums[classes[i]] += sign * terms[i]
        sums[1:][classes[i]] += sign * upper[i]
    for k in range(1, sums.size - 2):
        sums[k + 1] += terms[2 * rows + k - 1]
        sums[k] += sign * terms[2 * rows + k - 1]
    copy(sums[1 : sums.size - 1], out[rows:])


@inner
def _pair_up(loss: CumulativeLoss, values: Vector, sign: float, out: Vector) -> None:
    """The transpose of ``_spread``: a + sign * b for each term."""
    loss.read_cuts(values, 0.0)
    rows, cuts, classes = loss.y.size, loss.cuts, loss.classes
    for i in range(rows):
        out[i], out[rows + i] = values[i] + sign * cuts[classes[i]], values[i] + sign * cuts[1:][classes[i]]
    for k in range(1, cuts.size - 2):
        out[2 * rows + k - 1] = cuts[k + 1] + sign * cuts[k]


@inner
def _along(loss: CumulativeLoss, eta: Vector, column: Vector, shift: float) -> tuple[float, float, float]:
    """For a column that moves a cutpoint."""
    moved, differences, g, h = loss.trial[: eta.size], loss.trial[: loss.slopes.size], 0.0, 0.0
    copy(eta, moved)
    add_multiple(shift, column, moved, eta.size)
    value = loss.value(moved)
    _set_terms(loss, moved)
    _pair_up(loss, column, -1.0, differences)
    for k in range(differences.size):
        g += loss.slopes[k] * differences[k]
        h += loss.bends[k] * differences[k] ** 2
    return value, g, h


@FAMILIES.register
@dataclass(frozen=True, repr=False)
class Ordinal(ClassFamily):
    """Ordered classes, such as grades or ratings: P(y ≤ k) = expit(cutpoints[k] - eta). It has no intercept.

    Parameters
    ----------
    classes, cutpoints : tuple
        Leave them out: the model finds the classes in y, and estimates the cutpoints under a flat prior.

    References
    ----------
    McCullagh (1980). Regression models for ordinal data. JRSS B 42, 109-142.

    Examples
    --------
    >>> import bayesreg as br
    >>> X, y = [[0], [0], [0], [0], [1], [1], [1], [1]], [1, 1, 2, 3, 1, 2, 3, 3]
    >>> br.Model(X, y, br.Flat(), br.families.Ordinal()).map().predict([[0]]).round(2)
    array([[0.5 , 0.25, 0.25]])
    """

    cutpoints: Any = field(default=None, repr=False, kw_only=True)

    name, aliases = "ordinal", ("ordered",)
    link = LOGIT
    loss = CumulativeLoss
    response_type = OrderedClasses
    offers = frozenset({Capability.CONVEX_LOSS, Capability.ROW_SUM_LOSS})
    ignores_level = has_thresholds = True

    def with_classes(self, classes: tuple[Any, ...] | None) -> Self:
        return replace(self, classes=classes or (), cutpoints=None)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """A flat density of the cutpoints is exp(z) for the logarithm z of each gap."""
        size = max(len(self.classes) - 1, 0)
        laws = (LogDensity(), *[LogDensity(linear=1.0)] * (size - 1))
        return (Parameter("cutpoints", self.cutpoints, laws, Ordered(), size),)

    def completed_parameters(self, response_sd: float, mean_precision: float) -> tuple[Parameter, ...]:
        return ()

    @property
    def mode_needs_parameters(self) -> bool:
        return False

    @property
    def serving(self) -> Serving:
        return Serving("ordinal", self.cutpoints)

    def with_threshold_rows(self) -> Family:
        return _WithCutpointRows(classes=self.classes)

    def null_intercept(self, y: Array, shares: Array, offset: Array) -> float:
        """That which goes with a first cutpoint of 0."""
        return self.link.predictor(float(shares @ (y > 0))) - float(shares @ offset)

    def null_thresholds(self, y: Array, weights: Array) -> tuple[Array, Array]:
        counts = np.bincount(y.astype(int), weights, len(self.classes))
        cuts = np.log(np.cumsum(counts)[:-1] / np.cumsum(counts[::-1])[::-1][1:])
        return cuts - cuts[0], counts[:-1] + counts[1:]

    def information(self, total_weight: float, mean: float) -> float:
        return total_weight * (1 - mean**2) / 3

    def log_density(self, y: Any, eta: Any, parameters: Values, size: Any, xp: Any) -> Any:
        cuts, count = parameters["cutpoints"], len(self.classes) - 1
        is_above, is_below = y > 0.5, y < count - 0.5
        low, high = (sum(xp.isclose(y, k + shift) * cuts[..., k] for k in range(count)) for shift in (1, 0))
        gap = xp.where(is_above & is_below, xp.maximum(high - low, 1e-300), 700.0)
        ends = xp.where(is_above, xp.softplus(low - eta), 0.0) + xp.where(is_below, xp.softplus(eta - high), 0.0)
        return xp.log(-xp.expm1(-gap)) - ends

    def mean(self, eta: Array, parameters: Values) -> Array:
        cuts, ends = parameters["cutpoints"], [(0, 0)] * eta.ndim
        at_most, above = (self.link.mean(sign * (cuts - eta[..., None])) for sign in (1, -1))
        shares = np.ones((*cuts.shape[:-1], len(self.classes)))
        shares[..., 1:-1] = -np.expm1(-np.diff(cuts))
        return (
            shares
            * np.pad(at_most, [*ends, (0, 1)], constant_values=1)
            * np.pad(above, [*ends, (1, 0)], constant_values=1)
        )

    def simulate(self, rng: np.random.Generator, eta: Array, parameters: Values, size: Any) -> Array:
        """The numbers of the classes."""
        return np.sum(rng.logistic(eta)[..., None] > parameters["cutpoints"], axis=-1, dtype=float)

    def symbolic_draw(self, eta: Any, parameters: Values, size: Any, shape: Any, xp: Any) -> Any:
        latent = xp.Logistic.dist(eta, 1.0, size=shape)
        return xp.sum(latent[..., None] > parameters["cutpoints"], axis=-1).astype("float64")


class _WithCutpointRows(Ordinal):
    offers = frozenset({Capability.CONVEX_LOSS})

    def __repr__(self) -> str:
        return "Ordinal()"

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return ()

    def compiled_loss(
        self, y: Array, weights: Array, parameters: Array, total_weight: float, constant: float, precision: Any = 1.0
    ) -> Loss:
        count, classes = len(self.classes), y.astype(np.uint32)
        counts, terms = np.bincount(classes, weights[: y.size], count), 2 * y.size + count - 2
        work = *np.zeros((2, count + 1)), *np.empty((3, terms)), np.empty(weights.size)
        return CumulativeLoss(y, weights, parameters, total_weight, constant, classes, counts, *work)

    def orderings(self, y: Array) -> tuple[Array, Array]:
        """A row lies above its lower cutpoint, and below its upper one."""
        above, below, places = np.flatnonzero(y > 0), np.flatnonzero(y < len(self.classes) - 1), y.size + y.astype(int)
        return np.append(above, places[below]), np.append(places[above] - 1, below)

    def total_log_likelihood(
        self, eta: Any, y: Array, weights: Array, parameters: Values, xp: Any, precision: Any = 1.0
    ) -> Any:
        return xp.sum(weights * self.log_density(y, eta[: y.size], {"cutpoints": eta[y.size :]}, 1.0, xp))
