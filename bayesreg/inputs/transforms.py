"""A formula's functions that learn from the training rows. Each fills an empty ``state``, and follows a full one."""

from typing import Any

import numpy as np

from bayesreg.arguments import Array

State = dict[str, Any]  # Numbers and lists of numbers.
_MOST_COLUMNS = 1000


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
    """``k`` cubic B-splines on even knots, for a P-spline (Eilers and Marx 1996). Past its ends each is a line."""
    from scipy.interpolate import BSpline

    k = _count("k", k, 4)
    if not state:
        if np.unique(x).size < 3:
            raise ValueError("a curve needs at least 3 distinct values; use the column itself")
        state["range"] = [float(x.min()), float(x.max())]
    low, high = state["range"]
    place = (x - low) / (high - low) * (k - 3)
    inside = np.clip(place, 0, k - 3)
    basis = BSpline.design_matrix(inside, np.arange(-3.0, k + 1), 3).toarray() if x.size else np.empty((0, k))
    for beyond, first in ((np.minimum(place, 0), 0), (np.maximum(place - inside, 0), k - 3)):
        basis[:, first : first + 3] += np.outer(beyond, [-0.5, 0, 0.5])  # The splines' slopes at a knot.
    return basis


# Not formulaic's: all but its smallest splines take twice as long or more, and a loaded fit would wait to import it.
STATEFUL: dict[str, Any] = {"center": center, "scale": scale, "poly": poly, "bs": bs, "s": s}
