"""The prior fades as rows arrive, it need not be centred on zero, and it should leave the intercept alone."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import bayesreg as br

BLUE, ORANGE = "#0072B2", "#D55E00"
STRENGTH = 20.0


def fading(rng: np.random.Generator, ax: Any) -> dict[str, Any]:
    """One prior, against more and more rows."""
    sizes = np.geomspace(5, 5000, 13).round().astype(int)
    X = rng.normal(size=(sizes[-1], 1))
    y = 2 * X[:, 0] + rng.normal(size=len(X))
    with warnings.catch_warnings(action="ignore", category=br.ModelWarning):  # The prior is meant to be wrong.
        posteriors = [br.Model(X[:n], y[:n], br.Gaussian(STRENGTH), sigma=1.0).sample(seed=0) for n in sizes]
    mode = np.array([posterior.mode.coef[0] for posterior in posteriors])
    lower, upper = np.array([posterior.summary().loc["x0", ["lower", "upper"]] for posterior in posteriors]).T
    free = np.array([br.Model(X[:n], y[:n], br.Gaussian(0.0)).map().coef[0] for n in sizes])
    ax.fill_between(sizes, lower, upper, color=BLUE, alpha=0.2, linewidth=0, label="95% interval")
    ax.semilogx(sizes, mode, color=BLUE, label="mode")
    ax.semilogx(sizes, free, "--", color=ORANGE, label="no prior")
    ax.set(title="The prior fades", xlabel="rows", ylabel="coefficient (truly 2)")
    shrinkage = 1 - mode / free
    print(f"One prior shrinks by {shrinkage[0]:.0%} at {sizes[0]} rows, and by {shrinkage[-1]:.1%} at {sizes[-1]:,}.")
    return {"sizes": sizes, "shrinkage": shrinkage}


def centring(rng: np.random.Generator, ax: Any) -> dict[str, Any]:
    """A large old study, and a small new one whose effects have drifted a little."""
    old = rng.normal(size=15)
    new = old + rng.normal(0, 0.2, old.size)
    old_X, X = rng.normal(size=(1000, old.size)), rng.normal(size=(20, old.size))
    earlier = br.Model(old_X, old_X @ old + rng.normal(size=1000), br.Gaussian(1.0)).map().coef
    y, strengths = X @ new + rng.normal(size=20), np.geomspace(1e4, 0.01, 40)
    errors: dict[str, NDArray[Any]] = {}
    for name, center, line, color in (("zero", 0, "--", ORANGE), ("the old study", earlier, "-", BLUE)):
        errors[name] = np.linalg.norm(br.Model(X, y, br.Gaussian(center=center)).path(strengths).coef - new, axis=1)
        ax.semilogx(strengths, errors[name], line, color=color, label=f"centred on {name}")
        print(f"Centred on {name}, the least error at any strength is {errors[name].min():.2f}.")
    ax.set(title="A centre away from zero", xlabel="strength l2", ylabel="distance from the truth", ylim=(0, None))
    return errors


def shifting(rng: np.random.Generator, ax: Any) -> dict[str, Any]:
    """Adding a constant to y, as from Celsius to kelvin, should change nothing but the intercept."""
    X, shifts = rng.normal(1, 1, (40, 1)), np.linspace(0, 273, 8)
    y = 2 * X[:, 0] + rng.normal(size=40)
    with_ones, prior = np.hstack([X, np.ones_like(X)]), br.Gaussian(STRENGTH)
    slopes = {
        "free": [br.Model(X, y + shift, prior).map().coef[0] for shift in shifts],
        "penalised": [br.Model(with_ones, y + shift, prior, intercept=False).map().coef[0] for shift in shifts],
    }
    for (name, slope), line, color in zip(slopes.items(), ["-", "--"], [BLUE, ORANGE], strict=True):
        ax.plot(shifts, slope, line, color=color, label=f"{name} intercept")
        print(f"With a {name} intercept the slope is {slope[0]:.2f} for y, and {slope[-1]:.2f} for y + {shifts[-1]:g}.")
    ax.set(title="Why the intercept is free", xlabel="constant added to y", ylabel="slope")
    return slopes


def main(path: str | Path = "lesson_07.png") -> dict[str, Any]:
    rng, figure = np.random.default_rng(0), Figure(figsize=(13, 4.2), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    numbers = {"fading": fading(rng, left), "errors": centring(rng, middle), "slopes": shifting(rng, right)}
    for ax in figure.axes:
        ax.legend(frameon=False)
    figure.savefig(path, dpi=130)
    return numbers


if __name__ == "__main__":
    main()
