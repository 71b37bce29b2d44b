"""Regressions with two coefficients, fitted and sampled under each prior at each strength."""

import itertools
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from bayesreg.alerts import ModelWarning
from bayesreg.guards.arguments import Array
from bayesreg.messages.progress import Progress
from bayesreg.model import Model
from bayesreg.plots.geometry import extent
from bayesreg.priors import Bridge, ElasticNet, Gaussian, Laplace, MaxNorm, Prior

LEAST_SQUARES = np.array([1.5, 0.5])
CORRELATIONS, ROWS = [0.0, 0.5, 0.9], [8, 32, 128]
STRENGTHS = [float(f"{strength:.2g}") for strength in np.geomspace(0.3, 30, 17)]
# Each one's penalty, where its ball has corners, and how to make it.
PRIORS: dict[str, tuple[str, str, Callable[[float], Prior]]] = {
    "Laplace": ("|w₁| + |w₂|", "axes", Laplace),
    "Gaussian": ("(w₁² + w₂²) / 2", "none", Gaussian),
    "Elastic net": ("(|w₁| + |w₂|) / 2 + (w₁² + w₂²) / 4", "axes", lambda both: ElasticNet(both / 2, both / 2)),
    "L1.2": ("|w₁|^1.2 + |w₂|^1.2", "none", lambda strength: Bridge(strength, power=1.2)),
    "L0.5": ("√|w₁| + √|w₂|", "axes", lambda strength: Bridge(strength, power=0.5)),
    "L-infinity": ("max(|w₁|, |w₂|)", "diagonals", MaxNorm),
}
DRAWS, DRAWS_FOR_PEAKS = 1500, 10_000  # From each of four chains. L0.5's posterior can have several peaks.
SHOWN_DRAWS = 100

_GRID = 2 * np.linspace(-1, 1, 81) ** 3  # Densest at zero, where priors have their peak.
_ANGLES = np.linspace(0, 2 * np.pi, 96, endpoint=False)  # The axes and diagonals, where corners lie, are among them.
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def regression(correlation: float, rows: int) -> tuple[Array, Array]:
    """Made of waves, which are orthogonal. So the correlation, the noise sd of 1 and least squares are all exact."""
    angles = np.linspace(0, 2 * np.pi, rows, endpoint=False)
    first, other, noise = np.sqrt(2) * np.array([np.cos(angles), np.sin(angles), np.cos(2 * angles)])
    X = np.column_stack([first, correlation * first + np.sqrt(1 - correlation**2) * other])
    return X, X @ LEAST_SQUARES + noise


def compute_frames(names: Iterable[str] = PRIORS) -> dict[str, Any]:
    """All that the page shows for these priors, ready for JSON."""
    names = list(names)
    with Progress("Fitting", len(names) * len(CORRELATIONS) * len(ROWS)) as bar:
        series = [_series(name, bar) for name in names]
    return {
        "strengths": STRENGTHS,
        "correlations": CORRELATIONS,
        "rows": ROWS,
        "grid": _GRID.round(6).tolist(),
        "leastSquares": LEAST_SQUARES.tolist(),
        # ||X w - y||^2 / rows exceeds its least value by r^2 at w = leastSquares + r * contour.
        "contours": [
            (_DIRECTIONS @ np.linalg.inv(np.linalg.cholesky([[1, each], [each, 1]]))).round(4).tolist()
            for each in CORRELATIONS
        ],
        "priors": series,
    }


def _series(name: str, bar: Progress) -> dict[str, Any]:
    """``frames`` is by correlation, then rows, then strength."""
    penalty, corners, make = PRIORS[name]
    priors, frames = list(map(make, STRENGTHS)), list[list[Any]]([[] for _ in CORRELATIONS])
    for (k, correlation), rows in itertools.product(enumerate(CORRELATIONS), ROWS):
        X, y = regression(correlation, rows)
        frames[k].append([_frame(X, y, prior, DRAWS_FOR_PEAKS if name == "L0.5" else DRAWS) for prior in priors])
        bar.advance()
    # Relative to the peak, whose height changes too much with the strength for one axis.
    densities = [np.exp(-prior.penalty(np.outer(_GRID, [1, 0]))).round(3).tolist() for prior in priors]
    return {"name": name, "penalty": penalty, "corners": corners, "densities": densities, "frames": frames}


def _frame(X: Array, y: Array, prior: Prior, count: int) -> dict[str, Any]:
    model = Model(X, y, prior=prior, intercept=False, sigma=1.0)
    with warnings.catch_warnings(action="ignore", category=ModelWarning):  # The strongest priors are meant to misfit.
        posterior = model.sample(count, seed=0, cores=1, progress=False)
    if posterior.run.interrupted:
        raise KeyboardInterrupt
    assert posterior.mode is not None
    mode, draws = posterior.mode.coef, posterior.flat.coef
    shown = draws[:: len(draws) // SHOWN_DRAWS]
    # The smallest square about the draws, the mode and the mean. In hundredths of its side, a draw takes six letters.
    points = np.vstack([shown, mode, draws.mean(axis=0)])
    side = float(f"{1.15 * np.ptp(points, axis=0).max():.3g}")
    corner = ((points.min(axis=0) + points.max(axis=0) - side) / 2).round(5)
    return {
        "mode": mode.tolist(),  # Not rounded, so that only an exact zero reads as one.
        "mean": draws.mean(axis=0).round(4).tolist(),
        "window": [*corner.tolist(), side],
        "draws": np.round(100 * (shown - corner) / side).astype(int).ravel().tolist(),
        # The region's radii from an axis to a diagonal. The rest are their mirror images.
        "region": extent(prior.penalty, prior.penalty(mode), _DIRECTIONS[: _ANGLES.size // 8 + 1]).round(3).tolist(),
        "radius": round(float(np.sqrt(np.mean((X @ (mode - LEAST_SQUARES)) ** 2))), 5),
    }
