"""A formula's functions that learn from the training rows. Each fills an empty ``state``, and follows a full one."""

from typing import Any

import numpy as np

from bayesreg.guards.arguments import Array

State = dict[str, Any]  # Numbers and lists of numbers.
_MOST_COLUMNS = 1000
_ORDINARY_DISTANCE = 0.25  # About that of a normal sample, for which even knots still do better.


def _count(name: str, value: Any, least: int) -> int:
    if np.ndim(value) or not least <= value <= _MOST_COLUMNS or value % 1:
        raise ValueError(f"{name} must be a whole number from {least} to {_MOST_COLUMNS}, got {value}")
    return int(value)


def center(state: State, x: Array) -> Array:
    if not state:
        state["mean"] = float(x.mean())
    return x - state["mean"]


def scale(state: State, x: Array, center: Any = True, scale: Any = True, ddof: Any = 1) -> Array:
    """``center`` and ``scale`` are numbers, or whether to learn them."""
    if not state:
        state["mean"] = float(x.mean() if center is True else center)
        spread = np.sqrt(np.sum((x - state["mean"]) ** 2) / (x.size - ddof))
        state["sd"] = float(spread if scale is True else scale or 1)
    return (x - state["mean"]) / state["sd"]


def poly(state: State, x: Array, degree: Any = 1, raw: Any = False) -> Array:
    """Orthonormal over the training rows, by p[k+1] = (x - a[k]) p[k] - (norm[k] / norm[k-1]) p[k-1]."""
    degree, learning = _count("degree", degree, 1), not state
    if raw:
        return x[:, None] ** np.arange(1, degree + 1)
    if learning:
        if np.unique(x).size <= degree:
            raise ValueError(f"degree {degree} needs more than {degree} distinct values")
        state.update(a=[], norm=[float(x.size)])
    a, norm, p = state["a"], state["norm"], [np.ones(x.size)]
    for k in range(degree):
        if learning:
            a.append(float(x @ p[k] ** 2 / norm[k]))
        p.append((x - a[k]) * p[k] - (norm[k] / norm[k - 1] * p[k - 1] if k else 0))
        if learning:
            norm.append(float(p[-1] @ p[-1]))
    return np.column_stack(p[1:]) / np.sqrt(norm[1:])


def bs(
    state: State, x: Array, df: Any = None, knots: Any = None, degree: Any = 3, include_intercept: Any = False,
    lower_bound: Any = None, upper_bound: Any = None,
) -> Array:  # fmt: skip
    """B-splines. With ``df`` the inner knots lie at quantiles."""
    from scipy.interpolate import BSpline

    degree, first = _count("degree", degree, 0), int(not include_intercept)
    if not state:
        if df is not None:
            if knots is not None:
                raise ValueError("give df or knots, not both")
            inner = _count("df", df, degree + 1 - first) - (degree + 1 - first)
            knots = np.quantile(x, np.linspace(0, 1, inner + 2)[1:-1])
        lower, upper = x.min() if lower_bound is None else lower_bound, x.max() if upper_bound is None else upper_bound
        knots = [lower] * (degree + 1) + sorted([] if knots is None else knots) + [upper] * (degree + 1)
        state["knots"] = [float(knot) for knot in knots]
    knots = np.array(state["knots"], dtype=float)
    if (outside := (x < knots[0]) | (x > knots[-1])).any():
        raise ValueError(
            f"{x[outside][0]:g} lies outside the spline's range, {knots[0]:g} to {knots[-1]:g}; "
            "fit with a wider lower_bound= and upper_bound="
        )
    basis = BSpline.design_matrix(x, knots, degree).toarray() if x.size else np.empty((0, knots.size - degree - 1))
    return basis[:, first:]


def s(state: State, x: Array, k: Any = 20) -> Array:
    """``k`` cubic B-splines, for a P-spline (Eilers and Marx 1996). Past its ends each is a line."""
    from scipy.interpolate import BSpline

    k = _count("k", k, 4)
    if not state:
        if (values := np.unique(x)).size < 3:
            raise ValueError("a curve needs at least 3 distinct values; use the column itself")
        state.update(range=[float(values[0]), float(values[-1])], knots=_spread_knots(values, k - 2).tolist())
    low, high = state["range"]
    inner = np.array(state.get("knots") or np.linspace(low, high, k - 2))  # Saved formats 1 and 2 had even knots.
    steps = np.arange(1, 4)
    knots = np.concatenate([low - (inner[1] - low) * steps[::-1], inner, high + (high - inner[-2]) * steps])
    inside, slopes = np.clip(x, low, high), BSpline(knots, np.eye(k), 3)([low, high], nu=1)
    basis = BSpline.design_matrix(inside, knots, 3).toarray() if x.size else np.empty((0, k))
    return basis + np.column_stack([np.minimum(x - low, 0), np.maximum(x - high, 0)]) @ slopes


def _spread_knots(values: Array, count: int) -> Array:
    """From the first of these sorted, distinct values to the last.

    Even knots suit most columns, and leave a straight line unpenalised. But where values are skewed, or one lies far
    out, nearly all fall between two such knots, and knots at quantiles do far better. So the knots are even in a blend
    of the two scales, in which rank's share rises from 0 to 1 with the Kolmogorov distance between them.
    """
    by_rank, by_value = np.linspace(0, 1, values.size), (values - values[0]) / (values[-1] - values[0])
    share = max(np.abs(by_rank - by_value).max() - _ORDINARY_DISTANCE, 0) / (1 - _ORDINARY_DISTANCE)
    return np.interp(np.linspace(0, 1, count), share * by_rank + (1 - share) * by_value, values)


# Not formulaic's: all but its smallest splines take twice as long or more, and a loaded fit would wait to import it.
STATEFUL: dict[str, Any] = {"center": center, "scale": scale, "poly": poly, "bs": bs, "s": s}
