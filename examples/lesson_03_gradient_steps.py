"""Gradient steps: L2 is weight decay. L1's sign step hovers round zero, and only soft thresholding lands on it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import bayesreg as br

BLUE, ORANGE = "#0072B2", "#D55E00"
RATE, STRENGTH, STEPS = 0.002, 20.0, 300
Vector = NDArray[np.float64]


def descend(step: Callable[[Vector], Vector]) -> Vector:
    trail = [np.array([0.2, 1.0])]
    for _ in range(STEPS):
        trail.append(step(trail[-1]))
    return np.array(trail)


def soft_threshold(w: Vector, amount: float) -> Vector:
    return w - np.clip(w, -amount, amount)


def main(path: str | Path = "lesson_03.png") -> dict[str, Any]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 2))
    y = X @ [1.5, 0.3] + rng.normal(size=40)

    def gradient(w: Vector) -> Vector:
        return X.T @ (X @ w - y)

    trails = {
        "gradient of loss + L2": descend(lambda w: w - RATE * (gradient(w) + STRENGTH * w)),
        "weight decay": descend(lambda w: (1 - RATE * STRENGTH) * w - RATE * gradient(w)),
        "sign step": descend(lambda w: w - RATE * (gradient(w) + STRENGTH * np.sign(w))),
        "soft thresholding": descend(lambda w: soft_threshold(w - RATE * gradient(w), RATE * STRENGTH)),
    }
    ridge = br.Model(X, y, br.Gaussian(STRENGTH), intercept=False).map().coef
    lasso = br.Model(X, y, br.Laplace(STRENGTH), intercept=False).map().coef

    figure = Figure(figsize=(10, 4), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    looks = [(left, "o", ORANGE), (left, "-", BLUE), (right, "o:", ORANGE), (right, "-", BLUE)]
    for (name, trail), (ax, line, color) in zip(trails.items(), looks, strict=True):
        ax.plot(trail[:60, 1], line, color=color, markersize=3, label=name)
    left.set(title="L2: two names for one step", ylabel="second coefficient")
    right.set(title="L1: hovering and landing")
    for ax, mode in ((left, ridge), (right, lasso)):
        ax.axhline(mode[1], color="black", linestyle="--", linewidth=0.8, zorder=1, label="mode")
        ax.set_xlabel("step")
        ax.legend(frameon=False)
    figure.savefig(path, dpi=130)

    plain, decay, sign, soft = trails.values()
    difference = np.abs(plain - decay).max()
    print(f"Weight decay by {1 - RATE * STRENGTH:g} matches the L2 gradient step to within {difference:.0e}.")
    print(f"It ends at {decay[-1].round(4)}; the ridge mode is {ridge.round(4)}.")
    print(
        f"In {STEPS} sign steps the second coefficient crosses zero {np.sum(sign[1:, 1] * sign[:-1, 1] < 0)} times "
        f"and is zero {np.sum(sign[:, 1] == 0)} times."
    )
    print(
        f"Soft thresholding lands on zero at step {np.argmax(soft[:, 1] == 0)} and ends at {soft[-1].round(4)}; "
        f"the lasso's mode is {lasso.round(4)}."
    )
    return {"trails": trails, "ridge": ridge, "lasso": lasso}


if __name__ == "__main__":
    main()
