"""Corners give sparsity and strict convexity gives grouping. The elastic net has both; L1.2 only the second."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import bayesreg as br

PRIORS = {"L1": br.Laplace(25.0), "elastic net": br.ElasticNet(20.0, 10.0), "L1.2": br.Bridge(25.0, power=1.2)}
LOOKS = [("o", "#0072B2"), ("s", "#D55E00"), ("^", "#009E73")]
ROWS, GROUP, IDLE = 60, 3, 7


def main(path: str | Path = "lesson_04.png") -> dict[str, Any]:
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(ROWS, 1))
    X = np.hstack([signal + 0.01 * rng.normal(size=(ROWS, GROUP)), rng.normal(size=(ROWS, IDLE))])
    y = 2 * signal[:, 0] + rng.normal(size=ROWS)
    modes = {name: br.Model(X, y, prior).map().coef for name, prior in PRIORS.items()}

    # The constrained form is told the mode's size, and not the strength that gave it.
    net = modes["elastic net"]
    budgets = {
        "L1": (br.Laplace(), np.linalg.norm(modes["L1"], 1)),
        "elastic net": (br.ElasticNet(2.0, 1.0), br.ElasticNet(2 / 3, 1 / 3).penalty(net)),
        "L1.2": (br.Bridge(power=1.2), np.linalg.norm(modes["L1.2"], 1.2)),
    }
    constrained = {
        name: br.Model(X, y, prior, standardize=False).map(budget=size) for name, (prior, size) in budgets.items()
    }

    figure = Figure(figsize=(13, 9), layout="constrained")
    top, bottom = figure.subfigures(2, 1, squeeze=False)[:, 0]
    balls, bars = top.subplots(1, 2, width_ratios=[1, 2])
    br.plots.unit_balls(PRIORS, ax=balls)
    for shift, (name, coef), (marker, color) in zip([-0.2, 0, 0.2], modes.items(), LOOKS, strict=True):
        place = np.arange(coef.size) + shift
        bars.vlines(place, 0, coef, color=color)
        bars.plot(place[coef != 0], coef[coef != 0], marker, color=color, label=name)
        bars.plot(place[coef == 0], coef[coef == 0], marker, color=color, markerfacecolor="white")
    bars.set_xticks(range(GROUP + IDLE), ["near copy"] * GROUP + ["idle"] * IDLE)
    bars.set(title="The modes; a hollow marker is exactly zero", ylabel="coefficient")
    bars.legend(frameon=False)
    pair = X[:, [0, -1]]
    response = y + 0.15 * pair[:, 1]
    for ax, prior in zip(bottom.subplots(1, 3), PRIORS.values(), strict=True):
        model = br.Model(pair, response, prior)
        br.plots.loss_contours(model, draws=0, ax=ax)
        ax.set(xlabel="a strong effect", ylabel=f"a weak effect: {model.map().coef[1]:.2g} at the mode")
    figure.savefig(path, dpi=130)

    for name, coef in modes.items():
        print(f"{name}: the near copies get {coef[:GROUP].round(2)}; {np.sum(coef[GROUP:] == 0)} of {IDLE} idle are 0")
    difference = max(np.abs(constrained[name].coef - modes[name]).max() for name in PRIORS)
    print(f"The constrained fits match the penalised ones to within {difference:.0e}, and recover their strengths:")
    print(*(fit.prior for fit in constrained.values()), sep=", ")
    return {"modes": modes, "constrained": constrained}


if __name__ == "__main__":
    main()
