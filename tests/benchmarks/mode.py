"""CPU seconds for a lasso path. In brackets, its worst violation of optimality as a share of the strength.

Each peer gets the loosest tolerance, in powers of ten, that brings that to 1e-4. Ours runs at its default.
"""

import os
import select
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.special import expit
from threadpoolctl import threadpool_limits

import bayesreg as br
from tests.benchmarks.path_peer import ABSENT
from tests.benchmarks.timing import best_time, figure, print_header, print_row
from tests.benchmarks.workloads import WORKLOADS

ACCURACY = 1e-4
FIRST_EXPONENT = {"glmnet": 7, "adelie": 7, "skglm": 4, "celer": 3, "scikit-learn": 3}
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")


def strength_grid(X, y, points, depth):
    top = np.abs(X.T @ (y - y.mean())).max()
    return np.geomspace(top, depth * top, points)


def worst_violation(X, y, family, grid, answer):
    """The one judge of every answer, whose rows are an intercept and its coefficients."""
    if len(answer) != len(grid):
        return np.inf
    worst = 0.0
    for strength, (intercept, *coef) in zip(grid, answer, strict=True):
        coef = np.array(coef)
        eta = intercept + X @ coef
        residual = y - (expit(eta) if family == "binomial" else eta)
        score = X.T @ residual
        miss = np.where(coef == 0, np.abs(score) - strength, np.abs(score - strength * np.sign(coef)))
        worst = max(worst, miss.max() / strength, abs(residual.sum()) / strength)
    return worst


def write_problem(folder, X, y, family, grid):
    files = {"shape": np.array([*X.shape, family == "binomial"], float), "y": y.astype(float), "grid": grid}
    if sparse.issparse(X):
        files |= {"values": X.data, "rows": X.indices.astype(np.int32), "starts": X.indptr.astype(np.int32)}
    else:
        files["values"] = X.ravel(order="F")
    for name, values in files.items():
        values.tofile(folder / name)


@contextmanager
def peer_process(name, folder, options):
    """Yields a function from a tolerance to seconds. Its errors are those that ``time_peer`` catches."""
    here = Path(__file__).parent
    python = options.adelie_python if name == "adelie" else options.python
    command = [options.rscript, here / "path_peer.R"] if name == "glmnet" else [python, "-P", here / "path_peer.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, name, folder], env=os.environ | ONE_THREAD, text=True, **pipes) as process:

        def reply(patience):
            if not select.select([process.stdout], [], [], patience)[0]:
                raise TimeoutError
            if not (line := process.stdout.readline()):
                raise FileNotFoundError if process.wait() == ABSENT else OSError
            return float(line)

        def ask(tolerance):
            print(tolerance, file=process.stdin, flush=True)
            return reply(options.path_cap)

        try:
            reply(120)
            yield ask
        finally:
            process.kill()


def time_peer(name, folder, judge, options):
    """Its seconds (infinite if it has none), its cell in the table, and that of its first tolerance."""
    cells = []
    try:
        with peer_process(name, folder, options) as ask:
            for exponent in range(FIRST_EXPONENT[name], 25):
                seconds, violation = ask(10.0**-exponent), judge(np.fromfile(folder / "answer"))
                if violation <= ACCURACY or not cells:
                    seconds = min([seconds] + [ask(10.0**-exponent) for _ in range(min(int(2 / seconds), 10))])
                cells.append(f"{figure(seconds)} ({violation:.0e})" if violation < np.inf else "stops early")
                if violation <= ACCURACY:
                    return seconds, cells[-1], cells[0]
        return np.inf, "never accurate", cells[0]
    except TimeoutError:
        return np.inf, f"> {options.path_cap:g}", (cells or [f"> {options.path_cap:g}"])[0]
    except FileNotFoundError:
        return np.inf, "not installed", ""
    except OSError:
        return np.inf, "fails", (cells or [""])[0]


def compare(name, options):
    workload = WORKLOADS[name]
    X, y = workload.load()
    grid = strength_grid(X, y, *workload.path)

    def ours():
        return br.Model(X, y, br.Laplace(1), workload.family).path(grid)

    def judge(answer):
        return worst_violation(X, y, workload.family, grid, answer.reshape(-1, X.shape[1] + 1))

    ours()
    seconds, path = best_time(ours)
    with threadpool_limits(os.cpu_count()):
        on_all_cores = best_time(ours, time.perf_counter)[0]
    peers = dict.fromkeys(FIRST_EXPONENT, (np.inf, "no intercept", ""))
    with tempfile.TemporaryDirectory() as folder:
        write_problem(Path(folder), X, y, workload.family, grid)
        for peer in peers:
            if peer != "celer" or workload.family == "gaussian":
                peers[peer] = time_peer(peer, Path(folder), judge, options)
    fastest = min(result[0] for result in peers.values())
    print_row(
        name,
        f"{figure(seconds)} ({judge(np.column_stack([path.intercept, path.coef])):.0e})",
        figure(on_all_cores),
        *(result[1] for result in peers.values()),
        peers["glmnet"][2],
        figure(fastest / seconds) if fastest < np.inf else "no peer",
    )


def run(options):
    title = __doc__.splitlines()[0]
    print_header(
        title, "Workload", "Ours", "Ours, all cores", *FIRST_EXPONENT, "glmnet at its default", "Fastest / ours"
    )
    for name in options.only or WORKLOADS:
        if WORKLOADS[name].path:
            yield lambda name=name: compare(name, options)
