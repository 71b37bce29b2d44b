"""With x3 = k x2 and y = x2 + noise, the data fix only w2 + k w3 = 1. The prior chooses a point on that line."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import bayesreg as br

K, WEAK, NOISE = 2.0, 1e-4, 0.5


def model(k: float, prior: Any) -> Any:
    """Not standardised: that would make the two columns equal whatever k is."""
    x2, noise = np.random.default_rng(0).normal(0, [[1.0], [NOISE]], (2, 50))
    noise -= np.polyval(np.polyfit(x2, noise, 1), x2)  # So that least squares on x2 alone gives exactly 1.
    return br.Model(np.column_stack([x2, k * x2]), x2 + noise, prior, sigma=NOISE)


def main(path: str | Path = "lesson_05.png") -> dict[str, Any]:
    lasso, ridge = model(K, br.Laplace(WEAK)).map().coef, model(K, br.Gaussian(WEAK)).map().coef
    print(f"k = {K:g}, weak L1: {lasso.round(4)}, where (0, 1/k) is {np.array([0, 1 / K])}")
    print(f"k = {K:g}, weak L2: {ridge.round(4)}, where (1, k) / (k^2 + 1) is {np.array([1, K]) / (K**2 + 1)}")

    figure = Figure(figsize=(13, 4.9), layout="constrained")
    copies = model(1.0, br.Laplace(6.0))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The mode is not unique", br.ModelWarning)  # That is the lesson.
        posterior = copies.sample(10_000, seed=0)
        panels = [(K, model(K, br.Laplace(6.0))), (K, model(K, br.Gaussian(6.0))), (1, copies)]
        for ax, (k, each) in zip(figure.subplots(1, 3), panels, strict=True):
            br.plots.loss_contours(each, ax=ax)
            ax.set(xlabel="coefficient of x2", ylabel=f"coefficient of x3 = {k:g} x2")
    figure.savefig(path, dpi=130)

    mode, draws = posterior.mode, posterior.idata.posterior["coef"].values.reshape(-1, 2)
    total = mode.coef.sum()
    heights = [copies.logp([share * total, (1 - share) * total], mode.intercept) for share in (0, 0.3, 0.5, 1)]
    larger = np.mean(draws[:, 0] > draws[:, 1])
    print(f"k = 1, L1: the solver returns {mode.coef.round(3)} with unique={mode.unique};")
    print(f"  the log density of four ways to split {total:.3f} differs by {np.ptp(heights):.0e}.")
    print(f"The posterior is symmetric: means {draws.mean(axis=0).round(2)}, and P(w2 > w3) = {larger:.2f}.")
    return {"lasso": lasso, "ridge": ridge, "heights": heights, "posterior": posterior, "larger": larger}


if __name__ == "__main__":
    main()
