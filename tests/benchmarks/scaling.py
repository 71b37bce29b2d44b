"""How time and peak memory grow with the data, and what a second core gives."""

import time
import tracemalloc
import warnings

import numpy as np

import bayesreg as br
from tests.benchmarks.mode import strength_grid
from tests.benchmarks.timing import best_time, figure, print_header, print_row
from tests.benchmarks.workloads import WORKLOADS, Workload, clicks, tall


def peak_bytes(call):
    """Every array is allocated by NumPy, which reports to tracemalloc."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def path(X, y, family, points, depth):
    grid = strength_grid(X, y, Workload(None, family, (points, depth)))
    return lambda: br.Model(X, y, br.Laplace(1), family).path(grid)


def posterior(X, y, l1):
    return lambda: br.Model(X, y, br.Laplace(l1)).sample(250, seed=1, cores=1)


GROWTH = {
    "clicks path, 1,000,000 rows": (lambda k: clicks(k * 10**6), lambda X, y: path(X, y, "binomial", 20, 0.01)),
    "tall path, 20,000 rows": (lambda k: tall(k * 20_000), lambda X, y: path(X, y, "gaussian", 100, 0.001)),
    "tall posterior, 20,000 rows": (lambda k: tall(k * 20_000), lambda X, y: posterior(X, y, 200)),
    "wide path, 60 rows by 1,000 columns": (
        lambda k: tall(60, k * 1000),
        lambda X, y: path(X, y, "gaussian", 100, 0.01),
    ),
    "wide posterior, 60 rows by 1,000 columns": (lambda k: tall(60, k * 1000), lambda X, y: posterior(X, y, 30)),
}


def grow(label):
    load, job = GROWTH[label]
    figures = []
    for multiple in (1, 10):
        X, y = load(multiple)
        call = job(X, y)
        peak = peak_bytes(call)
        figures.append((best_time(call)[0], peak))
    (small, small_peak), (large, large_peak) = figures
    matrix = X.nbytes if isinstance(X, np.ndarray) else X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
    print_row(label, *map(figure, [small, large, large / small, large_peak / small_peak, large_peak / matrix]))


def two_cores(name):
    workload = WORKLOADS[name]
    X, y = workload.load()

    def on(cores):
        return lambda: br.Model(X, y, br.Laplace(workload.l1), workload.family).sample(seed=1, cores=cores)

    one, two = (best_time(on(cores), time.perf_counter, budget=4, most=30)[0] for cores in (1, 2))
    print_row(name, *map(figure, [one, two, one / two]))


def run(options):
    warnings.simplefilter("ignore")
    title = "Ten times the rows, or the columns of a wide problem."
    print_header(title, "Job", "Seconds", "At ten times", "Time ratio", "Memory ratio", "Peak / matrix at ten times")
    for label in GROWTH:
        yield lambda label=label: grow(label)
    print_header("Wall-clock seconds for four chains.", "Workload", "One core", "Two cores", "Ratio")
    for name in ("diabetes64", "riboflavin", "spam"):
        yield lambda name=name: two_cores(name)
