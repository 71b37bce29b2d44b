"""An overfitted polynomial has huge coefficients. A Gaussian prior tames them, trading variance for bias."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import bayesreg as br

BLUE, ORANGE = "#0072B2", "#D55E00"
DEGREE, NOISE = 11, 0.3
POINTS, GRID = np.linspace(-1, 1, 14), np.linspace(-1, 1, 200)
STRENGTHS = np.geomspace(100, 1e-8, 41)


def truth(x: NDArray[Any]) -> NDArray[Any]:
    return np.sin(np.pi * x)


def powers(x: NDArray[Any]) -> NDArray[Any]:
    return x[:, None] ** np.arange(1, DEGREE + 1)


def bias_and_variance(rng: np.random.Generator) -> tuple[NDArray[Any], NDArray[Any]]:
    """Of the fitted curve at each strength, over 200 new sets of noise."""
    curves = []
    for y in truth(POINTS) + rng.normal(0, NOISE, (200, POINTS.size)):
        modes = br.Model(powers(POINTS), y, br.Gaussian(), standardize=False).path(STRENGTHS)
        curves.append(modes.intercept[:, None] + modes.coef @ powers(GRID).T)
    return np.mean((np.mean(curves, axis=0) - truth(GRID)) ** 2, axis=1), np.var(curves, axis=0).mean(axis=1)


def main(path: str | Path = "lesson_02.png") -> dict[str, Any]:
    rng = np.random.default_rng(0)
    X, y = powers(POINTS), truth(POINTS) + rng.normal(0, NOISE, POINTS.size)
    wild = br.Model(X, y, br.Gaussian(0.0)).map()
    posterior = br.Model(X, y, br.Gaussian(scale=3.0), sigma=NOISE).sample(seed=0)
    fits = {"no prior": wild, "Gaussian prior": posterior.mode}
    lower, upper = posterior.predict_interval(powers(GRID), kind="mean").T
    bias, variance = bias_and_variance(rng)

    figure = Figure(figsize=(13, 4.2), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    left.fill_between(GRID, lower, upper, color=BLUE, alpha=0.2, linewidth=0, label="95% band")
    left.plot(GRID, truth(GRID), "k:", label="truth")
    left.plot(POINTS, y, "k.")
    for (name, fit), color, line in zip(fits.items(), [ORANGE, BLUE], ["--", "-"], strict=True):
        left.plot(GRID, fit.predict(powers(GRID)), line, color=color, label=name)
        middle.semilogy(np.arange(1, DEGREE + 1), np.abs(fit.coef), f"o{line}", color=color, label=name)
    left.set(title=f"Degree {DEGREE} through {POINTS.size} points", xlabel="x", ylabel="y", xticks=[-1, 0, 1])
    middle.set(title="Size of each coefficient", xlabel="power of x")
    right.loglog(STRENGTHS, bias, "--", color=ORANGE, label="squared bias")
    right.loglog(STRENGTHS, variance, "-.", color=BLUE, label="variance")
    right.loglog(STRENGTHS, bias + variance, "k", label="their sum")
    right.set(title="Bias against variance", xlabel="strength l2")
    for ax in figure.axes:
        ax.legend(frameon=False)
    figure.savefig(path, dpi=130)

    largest = {name: np.abs(fit.coef).max() for name, fit in fits.items()}
    error = {name: np.mean((fit.predict(powers(GRID)) - truth(GRID)) ** 2) for name, fit in fits.items()}
    covered, best = np.mean((lower <= truth(GRID)) & (truth(GRID) <= upper)), np.argmin(bias + variance)
    for name in fits:
        print(f"{name}: largest coefficient {largest[name]:.1f}, squared error from the true curve {error[name]:.3f}")
    print(f"The 95% band holds {covered:.0%} of the true curve.")
    print(
        f"The best strength, {STRENGTHS[best]:.2g}, cuts the variance from {variance[-1]:.3f} to {variance[best]:.3f}, "
        f"and raises the squared bias from {bias[-1]:.4f} to {bias[best]:.4f}."
    )
    return {"largest": largest, "error": error, "covered": covered, "bias": bias, "variance": variance}


if __name__ == "__main__":
    main()
