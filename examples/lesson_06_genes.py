"""Far more genes than samples: the lasso keeps few, ridge keeps all, and the elastic net keeps whole groups.

The genes are simulated, unless you give a CSV file with a row for each sample and a column for each gene:
python lesson_06_genes.py leukemia.csv.gz --response aml --drop train
"""

import argparse
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

import bayesreg as br

LOOKS = {"lasso": ("o", "#0072B2"), "elastic net": ("s", "#D55E00"), "ridge": ("^", "#009E73")}
SAMPLES, GENES, GROUPS, GROUP_SIZE, RESAMPLES = 60, 10_000, 3, 10, 30


def simulate() -> tuple[NDArray[Any], NDArray[Any]]:
    """The first genes form groups of near copies, and each group follows one cause of y."""
    rng = np.random.default_rng(0)
    X, causes = rng.normal(size=(SAMPLES, GENES)), rng.normal(size=(SAMPLES, GROUPS))
    grouped = GROUPS * GROUP_SIZE
    X[:, :grouped] = np.repeat(causes, GROUP_SIZE, axis=1) + 0.01 * X[:, :grouped]
    return X, causes @ [2, -2, 2] + rng.normal(size=SAMPLES)


def overlap(sets: list[NDArray[np.bool_]]) -> float:
    """Of the genes that either of two fits keeps, the share that both keep; averaged over all pairs."""
    return float(np.mean([np.sum(a & b) / (np.sum(a | b) or 1) for a, b in combinations(sets, 2)]))


def draw(fits: dict[str, Any], rows: int, path: str | Path) -> None:
    figure = Figure(figsize=(14, 4.2), layout="constrained")
    left, middle, right = figure.subplots(1, 3, width_ratios=[2, 3, 2])
    shown = np.sort(np.argsort(-np.abs(fits["elastic net"]["coef"]))[:40])
    for name, fit in fits.items():
        marker, color = LOOKS[name]
        look: dict[str, Any] = {"marker": marker, "color": color, "markersize": 4, "label": name}
        left.loglog(fit["strengths"][fit["sizes"] > 0], fit["sizes"][fit["sizes"] > 0], **look)
        middle.plot(fit["coef"][shown], linestyle="none", fillstyle="none", **look)
        if name != "ridge":
            right.plot(np.sort(np.mean(fit["resampled"], axis=0))[::-1][:100], **look)
    left.axhline(rows, color="black", linestyle="--", linewidth=0.8, label="number of samples")
    left.set(title="Genes kept", xlabel="strength")
    middle.set(
        title="Coefficients, per sd of the gene", xlabel="the elastic net's 40 largest, in column order", xticks=[]
    )
    right.set(title="Share of resamples that keep a gene", xlabel="genes, most often kept first")
    for ax in figure.axes:
        ax.legend(frameon=False)
    figure.savefig(path, dpi=130)


def main(path: str | Path = "lesson_06.png", data: tuple[Any, Any] | None = None) -> dict[str, Any]:
    X, y = simulate() if data is None else data
    family = "binomial" if len(np.unique(y)) == 2 else "gaussian"
    y = y if family == "binomial" else y / y.std()
    build = partial(br.Model, family=family, standardize=True)
    top = build(X, y, br.Laplace()).path(2).strengths[0]  # The least l1 that keeps no gene.
    l1, strengths = 0.3 * top, np.geomspace(2 * top, top / 100, 20)
    priors = {"lasso": br.Laplace(l1), "elastic net": br.ElasticNet(l1, l1), "ridge": br.Gaussian(l1)}
    rng = np.random.default_rng(1)
    resamples = [rng.permutation(len(y))[: round(0.8 * len(y))] for _ in range(RESAMPLES)]

    fits = {}
    print(f"{len(y)} samples by {X.shape[1]:,} genes, {family}")
    for name, prior in priors.items():
        model = build(X, y, prior)
        coef, sizes = model.map().coef * X.std(axis=0), np.count_nonzero(model.path(strengths).coef, axis=1)
        fits[name] = fit = {"coef": coef, "strengths": strengths, "sizes": sizes}
        print(f"{name}: keeps {np.count_nonzero(coef):,} genes, and at most {sizes.max():,} along its path")
        if data is None:
            fit["by_group"] = np.count_nonzero(coef[: GROUPS * GROUP_SIZE].reshape(GROUPS, -1), axis=1)
            print(f"  of each group of {GROUP_SIZE} near copies it keeps {fit['by_group']}")
        if name != "ridge":
            fit["resampled"] = [build(X[rows], y[rows], prior).map().coef != 0 for rows in resamples]
            fit["overlap"] = overlap(fit["resampled"])
            print(f"  fits to two random 80% of the samples share {fit['overlap']:.0%} of their genes")
    draw(fits, len(y), path)
    return fits


def read_arguments(arguments: list[str] | None = None) -> tuple[Any, Any] | None:
    """X and y from the file named on the command line, if there is one."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", nargs="?", type=Path, help="a CSV file, which may be compressed")
    parser.add_argument("--response", default="y", help="the column to predict: numbers, or two classes")
    parser.add_argument("--drop", nargs="+", default=[], help="other columns that are not genes")
    options = parser.parse_args(arguments)
    if options.file is None:
        return None
    try:
        table = pd.read_csv(options.file)
        X = table.drop(columns=[options.response, *options.drop]).to_numpy(dtype=float)
    except (OSError, KeyError, ValueError) as error:
        parser.error(f"cannot use {options.file}: {error}. Check the path, --response and --drop.")
    if not np.isfinite(X).all() or table[options.response].isna().any():
        parser.error(f"{options.file} has missing or infinite values; fill or drop them")
    if table[options.response].nunique() != 2 and not pd.api.types.is_numeric_dtype(table[options.response]):
        parser.error(f"--response {options.response} must hold numbers, or exactly two classes")
    return X, table[options.response].to_numpy()


if __name__ == "__main__":
    main(data=read_arguments())
