"""The Laplace posterior is not the lasso: with a few large effects its intervals miss, and the default's do not."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import bayesreg as br

ROWS, COLUMNS, REPEATS = 50, 150, 3
EFFECTS = np.array([3.0, -2.5, 2.0, -2.0, 1.5])
TRUTH = np.append(EFFECTS, np.zeros(COLUMNS - EFFECTS.size))
PRIORS = {"Laplace posterior": br.Laplace(), "adaptive Laplace posterior": br.AdaptiveLaplace()}


def fit(seed: int) -> dict[str, Any]:
    """Each method's estimates on one data set, with 95% intervals from the posteriors."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(ROWS, COLUMNS))
    y = X @ TRUTH + rng.normal(size=ROWS)
    fits = {"cross-validated lasso": {"mean": br.Model(X, y, br.Laplace()).cv(5).best.map().coef}}
    posteriors = {name: br.Model(X, y, prior).sample(seed=seed) for name, prior in PRIORS.items()}
    for name, posterior in posteriors.items():
        table = posterior.summary().loc[list(posterior.feature_names)]
        fits[name] = {column: table[column].to_numpy() for column in ("mean", "lower", "upper")}
    return fits


def draw(runs: list[dict[str, Any]], path: str | Path) -> None:
    figure = Figure(figsize=(12, 4.4), layout="constrained")
    place = np.arange(EFFECTS.size + 2)
    for ax, name in zip(figure.subplots(1, 2, sharey=True), PRIORS, strict=True):
        ax.hlines(TRUTH[place], place - 0.45, place + 0.45, color="black", linewidth=1, label="truth")
        for k, (shift, run) in enumerate(zip(np.linspace(-0.25, 0.25, REPEATS), runs, strict=True)):
            lower, upper, lasso = run[name]["lower"], run[name]["upper"], run["cross-validated lasso"]["mean"]
            labels = [None, None] if k else ["95% interval in each data set", "cross-validated lasso"]
            ax.vlines(place + shift, lower[place], upper[place], color="#0072B2", linewidth=2.5, label=labels[0])
            ax.plot(place + shift, lasso[place], "D", color="#D55E00", markersize=3, label=labels[1])
        ax.set(title=f"The {name}", xlabel=f"the first {place.size} of {COLUMNS} columns")
    figure.axes[0].set_ylabel("coefficient")
    figure.axes[1].legend(frameon=False, loc="upper right")
    figure.savefig(path, dpi=130)


def main(path: str | Path = "lesson_09.png") -> dict[str, Any]:
    runs = [fit(seed) for seed in range(REPEATS)]
    draw(runs, path)
    error = {name: np.mean([np.linalg.norm(run[name]["mean"] - TRUTH) for run in runs]) for name in runs[0]}
    coverage = {}
    print(f"{EFFECTS.size} effects among {COLUMNS} columns, {ROWS} rows, {REPEATS} data sets")
    for name in PRIORS:
        covered = np.array([(run[name]["lower"] <= TRUTH) & (run[name]["upper"] >= TRUTH) for run in runs])
        coverage[name] = covered[:, : EFFECTS.size].mean()
        print(f"The {name}'s 95% intervals cover {coverage[name]:.0%} of the true effects.")
    print("Distance from the truth:", ", ".join(f"{name} {value:.2f}" for name, value in error.items()))
    return {"coverage": coverage, "error": error}


if __name__ == "__main__":
    main()
