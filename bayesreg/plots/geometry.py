"""The shapes behind the pictures of two coefficients: a penalty's region, and the loss over a grid."""

import math
from collections.abc import Callable

import numpy as np

from bayesreg.guards.arguments import Array
from bayesreg.problem.likelihood import Likelihood
from bayesreg.problem.problem import Problem

Penalty = Callable[[Array], Array]  # Of each row of an (m, 2) array; it never falls along a ray from the origin.


def extent(penalty: Penalty, level: float, directions: Array) -> Array:
    """The largest multiple of each direction whose penalty is at most ``level``: 0 or inf beyond 1e-40 and 1e40."""
    low, high = np.full(len(directions), -100.0), np.full(len(directions), 100.0)
    for _ in range(60):
        middle = (low + high) / 2
        inside = penalty(np.exp(middle)[:, None] * directions) <= level
        low, high = np.where(inside, middle, low), np.where(inside, high, middle)
    return np.where(low < -92, 0.0, np.where(low > 92, np.inf, np.exp(low)))


def outline(penalty: Penalty, level: float, reach: Array) -> Array:
    """A closed polygon around {u: penalty(u) <= level}, cut off where |u| passes ``reach`` (2,).

    Rays are scaled by the region's own width and height, so that they meet every corner exactly.
    """
    on_axes = extent(penalty, level, np.eye(2))
    scale = np.where((on_axes > 0) & (on_axes < np.inf), on_axes, reach)
    slopes = np.linspace(0, 1, 121) ** 2  # Closest together at the axes, where the cusps are.
    eighth = np.column_stack([np.ones(slopes.size), slopes])
    quarter = np.vstack([eighth, eighth[-2::-1, ::-1]]) * scale
    limit = 1 / np.max(quarter / reach, axis=1)
    quarter = quarter * np.minimum(extent(penalty, level, quarter), limit)[:, None]
    half = np.vstack([quarter, quarter[-2::-1] * [-1, 1]])
    return np.vstack([half, -half[1:]])


def grid(low: Array, high: Array, count: int, *, through_zero: bool = False) -> Array:
    """The points (rows, columns, 2) of a grid between two corners."""
    lines = np.linspace(low, high, count).T
    return np.stack(np.meshgrid(*(np.union1d(line, [0.0] * through_zero) for line in lines)), axis=-1)


def grid_around_contour(
    loss: Callable[[Array], Array], point: Array, spans: Array, count: int
) -> tuple[Array, Array] | None:
    """A grid that holds the contour through ``point``, out to ``spans``, and the loss on it; None at the minimum.

    It follows the principal axes of the loss, because an upright grid misses the small ring of a weak prior and the
    thin valley of collinear columns.
    """
    step = 1e-3
    near = loss(point + grid(-step * spans, step * spans, 3))
    slope = np.array([near[1, 2] - near[1, 0], near[2, 1] - near[0, 1]]) / (2 * step)
    twist = (near[2, 2] + near[0, 0] - near[0, 2] - near[2, 0]) / 4
    bends = [[np.diff(near[1], 2)[0], twist], [twist, np.diff(near[:, 1], 2)[0]]]
    curvature, axes = np.linalg.eigh(np.array(bends) / step**2)
    curvature = np.maximum(curvature, 1e-8 * curvature.max() + 1e-100)
    middle = -(slope @ axes) / curvature
    half = 1.2 * np.sqrt(curvature @ middle**2 / curvature)
    if half.max() < 1e-4:
        return None
    while True:
        low, high = np.maximum(middle - half, -1.5), np.minimum(middle + half, 1.5)
        points = point + grid(low, high, count, through_zero=True) @ axes.T * spans
        values = loss(points)
        leaks = np.array([edge.min() < near[1, 1] for edge in (values[:, 0], values[0], values[:, -1], values[-1])])
        if not (leaks & (np.append(-low, high) < 1.5)).any():
            return points, values
        half *= 2


def profiled_loss(problem: Problem, ridge: float, coef: Array) -> Array:
    """The loss at each pair in ``coef`` (..., 2), with the intercept at its best there.

    ``ridge`` is the intercept's own penalty, which counts as loss. Each search starts where the last one ended.
    """
    likelihood, coordinates = problem.likelihood.for_many_passes, problem.coordinates
    loss, level = np.empty(coef.size // 2), 0.0
    for k, point in enumerate(coef.reshape(-1, 2)):
        u = coordinates.to_internal(point, 0.0)
        if coordinates.has_intercept:
            loss[k], level = _best_level(likelihood, u, ridge, level)
        else:
            loss[k] = likelihood.at(u).loss
    return loss.reshape(coef.shape[:-1])


def _best_level(likelihood: Likelihood, u: Array, ridge: float, level: float) -> tuple[float, float]:
    """The least loss over u[0], and where. Newton's method, kept within a bracket as the curvature may vanish."""
    design, low, high = likelihood.design, -math.inf, math.inf
    stride = math.inf if likelihood.quadratic else 2.0
    for _ in range(200):
        u[0] = level
        with np.errstate(over="ignore", invalid="ignore"):
            point = likelihood.at(u)
            pull = float(design.scores(point.residual)[0]) - ridge * level
            curvature = float(design.squares(point.curvature)[0]) + ridge
        loss = point.loss + ridge * level**2 / 2
        if not math.isfinite(loss + pull + curvature):  # Only a rate that is too high overflows.
            step = -stride
        elif likelihood.quadratic or pull * pull <= 1e-8 * curvature:
            step = pull / curvature if curvature else 0.0
            return loss - pull * step / 2, level + step
        else:
            step = pull / curvature if abs(pull) < 0.5 * curvature else math.copysign(stride, pull)
        low, high = (level, high) if step > 0 else (low, level)
        level, stride = level + step if low < level + step < high else (low + high) / 2, 2 * stride
    return math.nan, 0.0
