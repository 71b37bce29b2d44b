"""CPU seconds and peak memory for what is worked out from 4,000 draws, and the size of a saved posterior."""

import tempfile
import warnings
from pathlib import Path

import numpy as np

import bayesreg as br
from tests.benchmarks.scaling import peak_bytes
from tests.benchmarks.timing import best_time, figure, print_header, print_row
from tests.benchmarks.workloads import clicks, tall


def from_draws(rows):
    X, y = tall(rows, 20)
    post = br.Model(X, y, br.Laplace(100.0)).sample(seed=0)
    post.predict_interval(X[:2])
    for name, call in {"loo": post.loo, "predict_interval": lambda: post.predict_interval(X)}.items():
        print_row(f"`{name}`, {rows:,} rows", figure(best_time(call)[0]), figure(peak_bytes(call) / 1e6))


def saved():
    X, y = clicks(22_000, levels=1300)
    post = br.Model(X[:20_000], y[:20_000], br.Laplace(3.0), "binomial").sample(seed=0, method="approx")
    answers = []
    with tempfile.TemporaryDirectory() as folder:
        for draws in (None, 90):
            post.save(path := Path(folder, "fit.nc"), draws=draws)
            loaded = br.load(path)
            answers.append(
                np.column_stack([loaded.predict(X[20_000:]), loaded.predict_interval(X[20_000:], kind="mean")])
            )
            errors = np.abs(answers[-1] - answers[0]) / (answers[0][:, 2:] - answers[0][:, 1:2])
            figures = errors[:, 0].mean(), errors[:, 1:].mean()
            print_row(draws or "all", figure(path.stat().st_size / 1e6), *(f"{each:.1%}" for each in figures))


def run(options):
    warnings.simplefilter("ignore")
    print_header(__doc__, "Call", "Seconds", "Peak MB")
    yield lambda: from_draws(100_000)
    title = "A posterior of 13,000 columns, saved. Mean changes are shares of the width of a new row's 95% interval."
    print_header(title, "Draws a chain", "MB", "Prediction", "Ends of the interval")
    yield saved
