"""method="approx" against exact draws, under Laplace priors. Errors are over coefficients; times are CPU seconds."""

import warnings

import numpy as np

import bayesreg as br
from tests.benchmarks.timing import best_time, figure, print_header, print_row
from tests.benchmarks.workloads import WORKLOADS

MEAN_LIMIT, SD_LIMIT = 0.25, 0.25


def exact_summary(model):
    return model.sample(seed=0, progress=False).summary()


def compare(name, kind):
    workload = WORKLOADS[name]
    X, y = workload.load()
    model = br.Model(X, y, br.Laplace(workload.l1 if kind == "fixed" else None), workload.family)
    model.sample(8, method="approx")  # Compiles.
    seconds, posterior = best_time(lambda: model.sample(method="approx"), budget=3, most=2)
    names, passes = list(posterior.feature_names), posterior.run.passes
    found = posterior.summary().loc[names]
    del posterior
    strengths = np.abs(X.T @ (y - y.mean())).max() * np.geomspace(1, 0.01, 20)
    path_seconds, _ = best_time(lambda: model.path(strengths), budget=20, most=3)
    exact = exact_summary(model).loc[names]
    gaps, ratios = np.abs(found["mean"] - exact["mean"]) / exact["sd"], np.abs(found["sd"] / exact["sd"] - 1)
    print_row(
        name,
        kind,
        f"{np.mean((gaps <= MEAN_LIMIT) & (ratios <= SD_LIMIT)):.1%}",
        f"{gaps.quantile(0.95):.2f}, {gaps.max():.2f}",
        f"{ratios.quantile(0.95):.0%}, {ratios.max():.0%}",
        figure(exact["ess_bulk"].min()),
        passes,
        figure(seconds),
        figure(seconds / path_seconds),
    )


def run(options):
    warnings.simplefilter("ignore", br.ModelWarning)
    errors = "Within limits", "Mean error in sds (95%, max)", "Sd error (95%, max)", "Least exact ESS"
    print_header(__doc__, "Workload", "Strength", *errors, "Passes", "Seconds", "20-point paths")
    for kind in options.priors:
        for name in options.only or WORKLOADS:
            if WORKLOADS[name].l1 is not None:
                yield lambda name=name, kind=kind: compare(name, kind)
