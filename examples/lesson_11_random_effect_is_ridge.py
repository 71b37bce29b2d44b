"""A random effect is a ridge penalty: each group's mean is pulled towards the others', the more so if it is small."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bayesreg as br

GROUPS, SPREAD = 40, 0.5


def main(path: str | Path = "lesson_11.png") -> dict[str, Any]:
    rng = np.random.default_rng(0)
    sizes, truth = np.geomspace(1, 60, GROUPS).round().astype(int), rng.normal(0, SPREAD, GROUPS)
    table = pd.DataFrame({"g": np.repeat(np.arange(GROUPS), sizes)})
    table["y"] = truth[table["g"]] + rng.normal(size=len(table))
    alone, each = table.groupby("g")["y"].mean().to_numpy(), pd.DataFrame({"g": range(GROUPS)})

    post = br.Model.from_formula("y ~ (1 | g)", table).sample(seed=0)
    pooled, strength = post.mode.predict(each), float(post.summary().loc["g_l2", "median"])
    # Ridge regression on one column for each group keeps the share n / (n + strength) of its distance from the rest.
    ridge = post.mode.intercept + sizes / (sizes + strength) * (alone - post.mode.intercept)
    error = {name: np.sqrt(np.mean((means - truth) ** 2)) for name, means in {"alone": alone, "pooled": pooled}.items()}

    figure = Figure(figsize=(8, 4.5), layout="constrained")
    ax, place = figure.subplots(), sizes * np.exp(rng.uniform(-0.12, 0.12, GROUPS))
    ax.axhline(post.mode.intercept, color="0.7", linewidth=1)
    ax.vlines(place, alone, pooled, color="0.6", linewidth=1)
    ax.plot(place, alone, "o", color="#555555", markerfacecolor="white", label="the group's own mean")
    ax.plot(place, pooled, "D", color="#D55E00", markersize=5, label="its random effect, or ridge estimate")
    ax.set(xscale="log", xlabel="rows in the group", ylabel="estimated mean", title="Small groups are shrunk most")
    ax.legend(frameon=False)
    figure.savefig(path, dpi=130)

    print(f"The learned strength is {strength:.1f}. It estimates (noise sd / sd between groups)^2 = {SPREAD**-2:.1f}.")
    print(f"The random effects equal ridge's formula to within {np.abs(pooled - ridge).max():.0e}.")
    print(f"Root mean squared error: {error['alone']:.2f} for each group alone, and {error['pooled']:.2f} pooled.")
    return {"pooled": pooled, "ridge": ridge, "error": error, "strength": strength}


if __name__ == "__main__":
    main()
