"""Smoothing is a prior: that a curve bends little. Its strength can be learned, and its posterior gives a band."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bayesreg as br

STRENGTHS = {"weak": 0.001, "learned": None, "strong": 100_000.0}


def main(path: str | Path = "lesson_12.png") -> dict[str, Any]:
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": np.sort(rng.uniform(0, 10, 100))})
    truth = np.sin(table["x"].to_numpy())
    table["y"] = truth + rng.normal(0, 0.5, truth.size)

    figure, error, covered = Figure(figsize=(12, 4), layout="constrained"), {}, {}
    for ax, (name, strength) in zip(figure.subplots(1, 3, sharey=True), STRENGTHS.items(), strict=True):
        prior = br.Blocks({"x": br.Differences(br.Gaussian(strength), order=2)})
        post = br.Model.from_formula("y ~ s(x, k=30)", table, prior).sample(seed=0)
        curve, (lower, upper) = post.predict(table), post.predict_interval(table, kind="mean").T
        error[name], covered[name] = np.sqrt(np.mean((curve - truth) ** 2)), np.mean((lower < truth) & (truth < upper))
        ax.plot(table["x"], table["y"], ".", color="0.6")
        ax.fill_between(table["x"], lower, upper, color="#0072B2", alpha=0.2, linewidth=0)
        ax.plot(table["x"], curve, color="#0072B2", label="posterior mean, 95% band")
        ax.plot(table["x"], truth, "k--", linewidth=1, label="truth")
        ax.set(title=f"A {name} penalty on bending: error {error[name]:.2f}", xlabel="x")
        print(f"A {name} penalty: error {error[name]:.2f}, and the band holds {covered[name]:.0%} of the true curve.")
    figure.axes[-1].legend(frameon=False)
    figure.savefig(path, dpi=130)
    return {"error": error, "covered": covered}


if __name__ == "__main__":
    main()
