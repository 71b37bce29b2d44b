"""Each scene, fitted and sampled under each prior at each strength."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayesreg.explorer.scenes import Scene, Scenes
from bayesreg.fitting.chains import Plan
from bayesreg.fitting.posteriors import draw_posterior
from bayesreg.guards.arguments import Array
from bayesreg.messages.progress import Progress
from bayesreg.plots.geometry import extent, profiled_loss
from bayesreg.priors import Bridge, ElasticNet, Flat, Gaussian, Laplace, MaxNorm, Prior


class Choice(NamedTuple):
    name: str
    penalty: str
    corners: str  # Where its ball has them.
    make: Callable[..., Prior]

    def at(self, strength: float) -> Prior:
        return self.make(strength, units="absolute")


def _elastic_net(strength: float, units: str) -> Prior:
    return ElasticNet(strength / 2, strength / 2, units=units)


# By the word that stands for each in the page's address.
PRIORS = {
    "lasso": Choice("Lasso (Laplace)", "|w₁| + |w₂|", "axes", Laplace),
    "ridge": Choice("Ridge (Gaussian)", "(w₁² + w₂²) / 2", "none", Gaussian),
    "elastic-net": Choice("Elastic net", "(|w₁| + |w₂|) / 2 + (w₁² + w₂²) / 4", "axes", _elastic_net),
    "l1.2": Choice("L1.2", "|w₁|^1.2 + |w₂|^1.2", "none", partial(Bridge, power=1.2)),
    "l0.5": Choice("L0.5", "√|w₁| + √|w₂|", "axes", partial(Bridge, power=0.5)),
    "l-infinity": Choice("L-infinity", "max(|w₁|, |w₂|)", "diagonals", MaxNorm),
}
# From each of four chains, for a quadratic loss. L0.5's posterior can have several peaks.
DRAWS, DRAWS_FOR_PEAKS = 1500, 10_000
SHOWN_DRAWS = 100

_FEWER_DRAWS = 8  # Where each draw needs a look at the rows.
_SHARES = np.geomspace(0.03, 6, 17)  # Of the strength at which the unpenalised fit costs as much as it gains.
_GRID = np.linspace(-1, 1, 81) ** 3  # Densest at zero, where priors have their peak.
_ANGLES = np.linspace(0, 2 * np.pi, 96, endpoint=False)  # The axes and diagonals, where corners lie, are among them.
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


class _Contours:
    """Those of a scene's loss. Each lies at a radius along each of the ``rays`` from the unpenalised fit."""

    def __init__(self, scene: Scene) -> None:
        problem, self.middle = scene.under(Flat()).problem, scene.unpenalised
        self.is_quadratic, self._loss = problem.likelihood.quadratic, partial(profiled_loss, problem, 0.0)
        self._least, self._dispersion = self._loss(self.middle), scene.data.family.fixed_sigma**2
        X = scene.data.X - scene.intercept * np.average(scene.data.X, 0, scene.data.weights)
        squares = X.T @ (X * scene.data.weights[:, None])
        self.correlation = squares[0, 1] / np.sqrt(squares[0, 0] * squares[1, 1])
        # A quadratic loss rises alike along all these rays.
        self.rays = _DIRECTIONS @ np.linalg.inv(np.linalg.cholesky(squares / squares[0, 0]))
        self._steps = np.abs(self.middle).max() * np.append(0, np.geomspace(0.02, 50, 16))
        points = self.middle + self._steps[:, None] * self.rays[: 1 if self.is_quadratic else None, None]
        self._heights = np.fmax.accumulate(self.height(points), axis=1)

    def height(self, coef: Array) -> Array:
        """The root of the negative log likelihood's excess over its least value. It is nearly linear along a ray."""
        return np.sqrt(np.maximum(self._loss(coef) - self._least, 0) / self._dispersion)

    def radii(self, height: Any) -> list[float]:
        """Just one, if they are all alike."""
        return [float(f"{np.interp(height, along, self._steps):.5g}") for along in self._heights]


def compute_frames(scenes: Scenes, keys: Iterable[str] = PRIORS) -> dict[str, Any]:
    """All that the page shows for these priors, ready for JSON."""
    keys, first = list(keys), scenes.grid[0][0]
    contours = [[_Contours(scene) for scene in row] for row in scenes.grid]
    grid = float(f"{1.3 * np.abs(first.unpenalised).max():.2g}") * _GRID
    priors = []
    with Progress("Fitting", len(keys) * sum(map(len, contours))) as bar:
        for key in keys:
            choice, strengths = PRIORS[key], scenes.strengths
            if strengths is None:
                strengths = _SHARES * contours[0][0].height(np.zeros(2)) ** 2 / choice.at(1).penalty(first.unpenalised)
            rounded = [float(f"{strength:.2g}") for strength in strengths]
            each, count = list(map(choice.at, rounded)), DRAWS_FOR_PEAKS if key == "l0.5" else DRAWS
            frames = [
                [_series(*pair, each, count, bar) for pair in zip(*rows, strict=True)]
                for rows in zip(scenes.grid, contours, strict=True)
            ]
            # Relative to the peak, whose height changes too much with the strength for one axis.
            densities = [np.exp(-prior.penalty(np.outer(grid, [1, 0]))).round(3).tolist() for prior in each]
            shown = {"key": key, "name": choice.name, "penalty": choice.penalty, "corners": choice.corners}
            priors.append(shown | {"strengths": rounded, "densities": densities, "frames": frames})
    return {
        "about": scenes.about,
        "names": scenes.names,
        "quadratic": contours[0][0].is_quadratic,
        "correlations": [round(float(row[0].correlation), 2) + 0.0 for row in contours],
        "rows": [scene.data.y.size for scene in scenes.grid[0]],
        "grid": grid.round(9).tolist(),
        "scenes": [[_background(each) for each in row] for row in contours],
        "priors": priors,
    }


def _background(contours: _Contours) -> dict[str, Any]:
    heights = contours.height(np.zeros(2)) * np.arange(1, 6) / 4
    return {
        "unpenalised": contours.middle.tolist(),
        "rays": contours.rays.round(4).tolist(),
        "rings": list(map(contours.radii, heights)),
    }


def _series(scene: Scene, contours: _Contours, priors: list[Prior], count: int, bar: Progress) -> list[dict[str, Any]]:
    frames = [_frame(scene, contours, prior, count) for prior in priors]
    bar.advance()
    return frames


def _frame(scene: Scene, contours: _Contours, prior: Prior, count: int) -> dict[str, Any]:
    plan = Plan(count, 4, None, 1, 0, False)
    if not contours.is_quadratic:
        plan = plan._replace(draws=2 * count // _FEWER_DRAWS, chains=1)
    posterior = draw_posterior(scene.under(prior), plan)
    assert posterior.mode is not None
    mode, draws = posterior.mode.coef, posterior.flat.coef
    shown = draws[np.arange(SHOWN_DRAWS) * len(draws) // SHOWN_DRAWS]
    # The smallest square about the draws, the mode and the mean. In hundredths of its side, a draw takes six letters.
    points = np.vstack([shown, mode, draws.mean(axis=0)])
    side = float(f"{1.15 * np.ptp(points, axis=0).max():.3g}")
    corner = ((points.min(axis=0) + points.max(axis=0) - side) / 2).round(5)
    return {
        "mode": mode.tolist(),  # Not rounded, so that only an exact zero reads as one.
        "mean": [float(f"{each:.4g}") for each in draws.mean(axis=0)],
        "window": [*corner.tolist(), side],
        "draws": np.round(100 * (shown - corner) / side).astype(int).ravel().tolist(),
        # The region's radii from an axis to a diagonal. The rest are their mirror images.
        "region": extent(prior.penalty, prior.penalty(mode), _DIRECTIONS[: _ANGLES.size // 8 + 1]).round(4).tolist(),
        "radii": contours.radii(contours.height(mode)),
    }
