"""One regression with two coefficients, fitted and sampled under each prior at each strength."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from bayesreg.alerts import ModelWarning
from bayesreg.model import Model
from bayesreg.plots.geometry import extent
from bayesreg.priors import Bridge, ElasticNet, Gaussian, Laplace, MaxNorm, Prior

X = np.array([[2.0, 1.0], [1.0, 2.0], [1.0, -1.0], [-1.0, -1.0], [1.0, 0.0], [0.0, 1.0]])
Y = np.array([3.5, 2.5, 1.0, -2.0, 1.5, 0.5])  # Least squares gives (1.5, 0.5).
STRENGTHS = [float(f"{strength:.2g}") for strength in np.geomspace(0.3, 30, 25)]
PRIORS: dict[str, tuple[str, Callable[[float], Prior]]] = {
    "Laplace": ("|w₁| + |w₂|", Laplace),
    "Gaussian": ("(w₁² + w₂²) / 2", Gaussian),
    "Elastic net": ("(|w₁| + |w₂|) / 2 + (w₁² + w₂²) / 4", lambda strength: ElasticNet(strength / 2, strength / 2)),
    "L1.2": ("|w₁|^1.2 + |w₂|^1.2", lambda strength: Bridge(strength, power=1.2)),
    "L0.5": ("√|w₁| + √|w₂|", lambda strength: Bridge(strength, power=0.5)),
    "L-infinity": ("max(|w₁|, |w₂|)", MaxNorm),
}
DRAWS = 10_000  # From each of four chains. L0.5 needs so many where its posterior has two peaks.
SHOWN_DRAWS = 200

_LEAST_SQUARES = np.linalg.lstsq(X, Y)[0]
_GRID = 2 * np.linspace(-1, 1, 81) ** 3  # Densest at zero, where priors have their peak.
_ANGLES = np.linspace(0, 2 * np.pi, 96, endpoint=False)  # The axes and diagonals, where corners lie, are among them.
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def compute_frames(names: Iterable[str] = PRIORS) -> dict[str, Any]:
    """All that the page shows for these priors, ready for JSON."""
    return {
        "strengths": STRENGTHS,
        "grid": _GRID.round(6).tolist(),
        "leastSquares": _LEAST_SQUARES.tolist(),
        # ||X w - y||^2 exceeds its least value by r^2 at w = leastSquares + r * contour.
        "contour": (_DIRECTIONS @ np.linalg.inv(np.linalg.cholesky(X.T @ X))).round(4).tolist(),
        "priors": [_series(name) for name in names],
    }


def _series(name: str) -> dict[str, Any]:
    penalty, make = PRIORS[name]
    return {"name": name, "penalty": penalty, "frames": [_frame(make(strength)) for strength in STRENGTHS]}


def _frame(prior: Prior) -> dict[str, Any]:
    model = Model(X, Y, prior=prior, intercept=False, sigma=1.0)
    mode = model.map().coef
    with warnings.catch_warnings(action="ignore", category=ModelWarning):  # The strongest priors are meant to misfit.
        posterior = model.sample(DRAWS, seed=0, cores=1, progress=False).record
    if posterior.run.interrupted:
        raise KeyboardInterrupt
    draws = posterior.flat.coef
    log_density = prior.logpdf(np.column_stack([_GRID, np.zeros_like(_GRID)]))
    return {
        "mode": mode.tolist(),  # Not rounded, so that only an exact zero reads as one.
        "mean": draws.mean(axis=0).round(4).tolist(),
        "draws": draws[:: len(draws) // SHOWN_DRAWS].round(3).tolist(),
        # Relative to the peak, whose height changes too much with the strength for one axis.
        "density": np.exp(log_density - log_density.max()).round(4).tolist(),
        "region": (extent(prior.penalty, prior.penalty(mode), _DIRECTIONS)[:, None] * _DIRECTIONS).round(3).tolist(),
        "radius": float(np.linalg.norm(X @ (mode - _LEAST_SQUARES))),
    }
