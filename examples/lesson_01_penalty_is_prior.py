"""A penalty is a prior: the posterior's mode is the optimiser's answer, but the mode is not the posterior."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import Lasso, Ridge

import bayesreg as br

ROWS, STRENGTH = 40, 20.0


def main(path: str | Path = "lesson_01.png") -> dict[str, Any]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, 2))
    y = X @ [1.5, 0.3] + rng.normal(size=ROWS)
    # scikit-learn's Lasso averages the loss over rows, and its Ridge sums it.
    pairs = {
        "L1": (br.Laplace(STRENGTH), Lasso(alpha=STRENGTH / ROWS, tol=1e-12)),
        "L2": (br.Gaussian(STRENGTH), Ridge(alpha=STRENGTH)),
    }
    figure = Figure(figsize=(10, 9.5), layout="constrained")
    top, bottom = figure.subplots(2, 2, height_ratios=[2, 3])
    br.plots.penalty_and_density({name: prior for name, (prior, _) in pairs.items()}, ax=top)
    fits = {}
    for ax, (name, (prior, optimiser)) in zip(bottom, pairs.items(), strict=True):
        model = br.Model(X, y, prior, sigma=1.0)
        draws = model.sample(10_000, seed=0).idata.posterior["coef"].values.reshape(-1, 2)
        mode, answer, mean = model.map().coef, optimiser.fit(X, y).coef_, draws.mean(axis=0)
        gap, zeros = np.max(np.abs(mean - mode) / draws.std(axis=0)), int(np.sum(draws == 0))
        fits[name] = {"mode": mode, "optimiser": answer, "gap": gap, "zero_draws": zeros}
        print(f"{name}: mode {mode.round(4)}, scikit-learn {answer.round(4)}, posterior mean {mean.round(4)}")
        br.plots.loss_contours(model, ax=ax)
    figure.savefig(path, dpi=130)

    difference = max(np.abs(fit["mode"] - fit["optimiser"]).max() for fit in fits.values())
    print(f"The mode is the optimiser's answer, to within {difference:.0e}.")
    zeros, zero_draws = np.sum(fits["L1"]["mode"] == 0), fits["L1"]["zero_draws"]
    print(f"Exact zeros under L1: {zeros} in the mode, and {zero_draws} in {len(draws):,} posterior draws.")
    for name, fit in fits.items():
        print(f"Under {name} the mean is {fit['gap']:.2f} posterior standard deviations from the mode.")
    return fits


if __name__ == "__main__":
    main()
