"""The group lasso drops whole groups: its penalty has a kink only where all of a group's coefficients are zero."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import bayesreg as br

GROUPS, SIZE, ROWS = 6, 4, 100
LABELS = np.repeat(np.arange(GROUPS), SIZE)


def main(path: str | Path = "lesson_13.png") -> dict[str, Any]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, LABELS.size))
    y = X @ np.append([1.0, -0.6, 0.1, 0.05, 0.5, -0.5, 0.4, 0.1], np.zeros(LABELS.size - 8)) + rng.normal(size=ROWS)
    priors = {"lasso": br.Laplace(15.0), "group lasso": br.GroupLaplace(15.0, groups=LABELS)}
    modes = {name: br.Model(X, y, prior).map().coef for name, prior in priors.items()}

    figure = Figure(figsize=(12, 4.2), layout="constrained")
    within, between, bars = figure.subplots(1, 3, width_ratios=[1, 1, 2.4])
    for ax, groups, title in ((within, [0, 0], "Two of one group"), (between, [0, 1], "Two of different groups")):
        angles = np.linspace(0, 2 * np.pi, 201)
        directions = np.column_stack([np.cos(angles), np.sin(angles)])
        ball = directions / br.GroupLaplace(1.0, groups=groups).penalty(directions)[:, None]
        ax.fill(*ball.T, facecolor="#009E7330", edgecolor="#009E73", linewidth=2)
        ax.axhline(0, color="0.8", linewidth=1, zorder=0)
        ax.axvline(0, color="0.8", linewidth=1, zorder=0)
        ax.set(title=title, aspect="equal", xlim=(-1.1, 1.1), ylim=(-1.1, 1.1), xticks=[], yticks=[])
    for shift, (name, coef), look in zip([-0.17, 0.17], modes.items(), ["oC0", "sC1"], strict=True):
        place = np.arange(coef.size) + shift
        bars.plot(place[coef != 0], coef[coef != 0], look, label=name)
        bars.plot(place[coef == 0], coef[coef == 0], look, markerfacecolor="white", markersize=4)
    for group in range(0, GROUPS, 2):
        bars.axvspan(SIZE * group - 0.5, SIZE * (group + 1) - 0.5, color="0.94", zorder=0)
    bars.set_xticks(SIZE * np.arange(GROUPS) + (SIZE - 1) / 2, [f"group {k + 1}" for k in range(GROUPS)])
    bars.set(title="The modes; a hollow marker is exactly zero", ylabel="coefficient")
    bars.legend(frameon=False)
    figure.savefig(path, dpi=130)

    used = {name: np.count_nonzero(coef.reshape(GROUPS, SIZE), axis=1) for name, coef in modes.items()}
    for name, counts in used.items():
        print(f"The {name} keeps {counts} of each group's {SIZE} coefficients.")
    return used


if __name__ == "__main__":
    main()
