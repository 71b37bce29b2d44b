"""Wall-clock seconds from a new process to a printed summary of the diabetes posterior."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.benchmarks.timing import best_time, figure, print_header, print_row
from tests.benchmarks.workloads import diabetes

LOAD = "import sys, numpy as np\ndata = np.load(sys.argv[1])\nX, y = data['X'], data['y']\n"
OURS = """
import bayesreg as br
print(br.Model(X, y, prior=br.Laplace(300)).sample(seed=1).compare())
"""
PYMC = """
import arviz as az, pymc as pm
with pm.Model():
    sigma = pm.HalfStudentT("sigma", nu=3, sigma=y.std())
    coef = pm.Laplace("coef", 0, sigma**2 / 300, shape=X.shape[1])
    pm.Normal("y", y.mean() + pm.Flat("shift") + pm.math.dot(X, coef), sigma, observed=y)
    idata = pm.sample(1000, chains=4, random_seed=1, progressbar=False)
print(az.summary(idata))
"""


def first_and_later(script):
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder) / "data.npz", **dict(zip("Xy", diabetes(), strict=True)))
        caches = {"NUMBA_CACHE_DIR": f"{folder}/numba", "PYTENSOR_FLAGS": f"base_compiledir={folder}/pytensor"}
        command = [sys.executable, "-c", LOAD + script, f"{folder}/data.npz"]

        def call():
            subprocess.run(command, env=os.environ | caches, check=True, capture_output=True)

        return best_time(call, time.perf_counter, most=1)[0], best_time(call, time.perf_counter, 10, 3)[0]


def compare():
    for label, ours, theirs in zip(["First ever run", "Code cached"], *map(first_and_later, [OURS, PYMC]), strict=True):
        print_row(label, figure(ours), figure(theirs), figure(theirs / ours))


def run(options):
    print_header(__doc__, "Run", "Ours", "PyMC script", "Ratio")
    yield compare
