"""These priors inside your own PyMC model: each clinic's coefficients are shrunk towards shared ones."""

from pathlib import Path
from typing import Any

import numpy as np
import pymc as pm
from matplotlib.figure import Figure
from numpy.typing import NDArray

import bayesreg as br

CLINICS, PATIENTS = 10, 12
SHARED = np.array([1.5, -1.0, 0.0, 0.0, 0.0])


def hierarchy(X: NDArray[Any], y: NDArray[Any]) -> Any:
    """X is (clinic, patient, feature), and y is (clinic, patient)."""
    with pm.Model(coords={"clinic": range(CLINICS), "feature": range(SHARED.size)}) as model:
        shared = br.ElasticNet(1.0, 0.1).to_pymc("shared", dims="feature")
        # A strength may be a PyMC variable. The prior brings its normaliser, without which it could not be learned.
        spread = pm.LogNormal("spread", -1.0, 1.0)
        coef = br.Laplace(scale=spread, center=shared).to_pymc("coef", dims=("clinic", "feature"))
        pm.Normal("y", (X * coef[:, None, :]).sum(axis=-1), pm.HalfNormal("sigma", 2.0), observed=y)
    return model


def main(path: str | Path = "lesson_10.png") -> dict[str, Any]:
    rng, spread = np.random.default_rng(0), 0.3
    truth = rng.laplace(SHARED, spread, (CLINICS, SHARED.size))
    X = rng.normal(size=(CLINICS, PATIENTS, SHARED.size))
    y = np.einsum("cpf,cf->cp", X, truth) + rng.normal(size=(CLINICS, PATIENTS))

    trace = pm.sample(700, tune=400, model=hierarchy(X, y), chains=4, cores=1, random_seed=0, progressbar=False)
    flat = br.Gaussian(0.0)
    pooled = br.Model(X.reshape(-1, SHARED.size), y.ravel(), flat, intercept=False).map().coef
    estimates = {
        "each clinic alone": np.array([br.Model(X[c], y[c], flat, intercept=False).map().coef for c in range(CLINICS)]),
        "all clinics as one": np.tile(pooled, (CLINICS, 1)),
        "hierarchical": trace.posterior["coef"].values.mean(axis=(0, 1)),
    }
    error = {name: np.sqrt(np.mean((coef - truth) ** 2)) for name, coef in estimates.items()}
    interval = np.quantile(trace.posterior["spread"].values, [0.025, 0.975])

    figure = Figure(figsize=(12, 4.3), layout="constrained")
    for ax, (name, coef) in zip(figure.subplots(1, 3, sharex=True, sharey=True), estimates.items(), strict=True):
        ax.axline((0, 0), slope=1, color="0.6", linewidth=1)
        ax.plot(truth.ravel(), coef.ravel(), "o", color="#0072B2", markersize=4)
        ax.set(title=f"{name.capitalize()}: error {error[name]:.2f}", xlabel="a clinic's true coefficient")
    figure.axes[0].set_ylabel("estimate")
    figure.savefig(path, dpi=130)

    print("Root mean squared error:", ", ".join(f"{name} {value:.2f}" for name, value in error.items()))
    print(f"The clinics' spread is learned: 95% interval {interval.round(2)}, truly {spread}.")
    return {"error": error, "interval": interval, "spread": spread, "trace": trace}


if __name__ == "__main__":
    main()
