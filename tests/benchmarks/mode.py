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
from scipy.special import expit, logit, softmax
from threadpoolctl import threadpool_limits

import bayesreg as br
from tests.benchmarks.path_peer import ABSENT
from tests.benchmarks.timing import best_time, figure, print_header, print_row
from tests.benchmarks.workloads import WORKLOADS

ACCURACY = 1e-4
FIRST_EXPONENT = {"glmnet": 7, "adelie": 7, "skglm": 4, "celer": 3, "scikit-learn": 3, "glum": 3}
PEERS = {  # celer's logistic model has no intercept.
    "gaussian": ["glmnet", "adelie", "skglm", "celer", "scikit-learn"],
    "binomial": ["glmnet", "adelie", "skglm", "scikit-learn"],
    "negative_binomial": ["glmnet", "glum"],
    "multinomial": ["glmnet", "adelie"],
    "cox": ["glmnet", "adelie", "skglm"],
    "groups": ["adelie", "skglm"],  # grpreg makes each group orthonormal, which is another penalty.
}
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")


def residuals(workload, y, eta):
    """The negative derivative of the loss in eta."""
    if workload.family == "cox":
        return martingale_residuals(y, eta)
    if workload.family == "multinomial":
        return np.eye(eta.shape[1])[y.astype(int)] - softmax(eta, axis=1)
    if workload.family == "negative_binomial":
        return (y - np.exp(eta)) / (1 + np.exp(eta) / workload.shape)
    return y - (expit(eta) if workload.family == "binomial" else eta)


def martingale_residuals(y, eta):
    """With Efron's ties."""
    (times, place), dead, risk = np.unique(y[:, 0], return_inverse=True), y[:, 1], np.exp(eta - eta.max())
    deaths, at = np.bincount(place, dead), np.sort(place[dead == 1])
    fraction = (np.arange(at.size) - np.searchsorted(at, at)) / deaths[at]
    hazard = 1 / (np.cumsum(np.bincount(place, risk)[::-1])[::-1][at] - fraction * np.bincount(place, risk * dead)[at])
    whole, spared = (np.bincount(at, each, times.size) for each in (hazard, fraction * hazard))
    return dead - risk * (np.cumsum(whole)[place] - dead * spared[place])


def classes_of(workload, y):
    return (int(y.max()) + 1,) if workload.family == "multinomial" else ()


def lengths(workload, values):
    """For each column, the root mean square over its group."""
    if workload.groups is None:
        return np.abs(values)
    return np.sqrt(np.bincount(groups := workload.groups(), values**2) / np.bincount(groups))[groups]


def strength_grid(X, y, workload):
    mean = np.bincount(y.astype(int)) / len(y) if classes_of(workload, y) else y.mean()
    level = {"gaussian": lambda mean: mean, "binomial": logit}.get(workload.family, np.log)(mean)
    null = np.broadcast_to(level, (len(y), *classes_of(workload, y)))
    top, (points, depth) = lengths(workload, X.T @ residuals(workload, y, null)).max(), workload.path
    return np.geomspace(top, depth * top, points)


def worst_violation(X, y, workload, grid, answer):
    """The one judge of every answer. For each strength and class it has an intercept, then the coefficients."""
    answer, worst = answer.reshape(-1, *classes_of(workload, y), X.shape[1] + 1), 0.0
    if len(answer) != len(grid):
        return np.inf
    for strength, fit in zip(grid, answer, strict=True):
        intercept, coef = fit[..., 0], fit[..., 1:].T
        residual = residuals(workload, y, intercept + X @ coef)
        score = X.T @ residual
        size = lengths(workload, coef)
        miss = lengths(workload, score - strength * coef / np.where(size, size, 1)) - strength * (size == 0)
        worst = max(worst, miss.max() / strength, np.abs(residual.sum(axis=0)).max() / strength)
    return worst


def write_problem(folder, X, y, workload, grid):
    (folder / "family").write_text(f"{workload.family}\n")
    files = {"shape": np.array([*X.shape, workload.shape or 0], float), "y": y.T.astype(float), "grid": grid}
    files |= {} if workload.groups is None else {"sizes": np.bincount(workload.groups()).astype(float)}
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
    grid = strength_grid(X, y, workload)
    family = br.families.NegativeBinomial(workload.shape) if workload.shape else workload.family

    def ours():
        prior = br.Laplace(1) if workload.groups is None else br.GroupLaplace(1, groups=workload.groups())
        return br.Model(X, y, prior, family).path(grid)

    def judge(answer):
        return worst_violation(X, y, workload, grid, answer)

    ours()
    seconds, path = best_time(ours)
    with threadpool_limits(os.cpu_count()):
        on_all_cores = best_time(ours, time.perf_counter)[0]
    peers = dict.fromkeys(FIRST_EXPONENT, (np.inf, "", ""))
    with tempfile.TemporaryDirectory() as folder:
        write_problem(Path(folder), X, y, workload, grid)
        for peer in PEERS[workload.family if workload.groups is None else "groups"]:
            peers[peer] = time_peer(peer, Path(folder), judge, options)
    fastest = min(result[0] for result in peers.values())
    print_row(
        name,
        f"{figure(seconds)} ({judge(np.concatenate([path.intercept[..., None], path.coef], axis=-1)):.0e})",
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
