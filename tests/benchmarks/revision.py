"""The working tree's speed beside that of another git revision, in one run.

Each side has a process of its own, and they take turns, so that a busy spell of the machine slows both. The jobs use
only documented calls, and this module imports the package only within them.
"""

import io
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

from tests.benchmarks.timing import best_time, figure, print_header, print_row
from tests.benchmarks.workloads import WORKLOADS

ROOT = Path(__file__).parents[2]
BUDGET, FEWEST_TURNS, MOST_TURNS = 3.0, 2, 15  # CPU seconds and turns, for each side of a row.


def use_package_in(folder):
    if hasattr(os, "sched_setaffinity"):  # Virtual cores differ in speed, so both sides get the same one.
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    sys.path.insert(0, str(folder))
    import bayesreg

    assert Path(bayesreg.__file__).is_relative_to(folder), f"{bayesreg.__file__} was imported first"
    warnings.simplefilter("ignore")


@cache
def prepared(name, job):
    """The call, which takes a seed, once it is compiled."""
    import bayesreg as br

    workload = WORKLOADS[name]
    X, y = workload.load()
    family = br.families.NegativeBinomial(workload.shape) if workload.shape else workload.family

    def path(seed):
        prior = br.GroupLaplace(1, groups=workload.groups()) if workload.groups else br.Laplace(1)
        return br.Model(X, y, prior, family).path(workload.path[0])

    def mode(seed):
        return br.Model(X, y, br.Laplace(workload.l1), family).map()

    def posterior(seed, draws=500, warmup=None):
        model = br.Model(X, y, br.Laplace(), workload.family, standardize=False)
        return model.sample(draws, chains=2, warmup=warmup, cores=1, seed=seed, progress=False)

    call = {"path": path, "mode": mode, "posterior": posterior}[job]
    call(0, 8, 1) if job == "posterior" else call(0)
    return call


def turn(name, job, seed):
    """CPU seconds, and the same for 1,000 effective draws. None if the workload's data are not there."""
    with threadpool_limits(1):
        try:
            call = prepared(name, job)
        except pytest.skip.Exception:
            return None
        seconds, result = best_time(partial(call, seed), budget=0.2)
    if job != "posterior":
        return seconds, seconds
    return seconds, 1000 * seconds / result.summary()[["ess_bulk", "ess_tail"]].min(axis=None)


def compare(sides, name, job):
    turns = []
    while len(turns) < FEWEST_TURNS or (len(turns) < MOST_TURNS and sum(each[0][0] for each in turns) < BUDGET):
        turns.append([side.submit(turn, name, job, len(turns)).result() for side in sides])
        if None in turns[-1]:
            pytest.skip(f"the data of {name} are not there")
    # Timing noise only adds, so the least time is the best estimate. An effective sample size errs both ways.
    summary = statistics.median if job == "posterior" else min
    theirs, ours = (summary(cost for _, cost in side) for side in zip(*turns, strict=True))
    print_row(name, job, figure(theirs), figure(ours), f"{ours / theirs:.2f}")


def run(options):
    archive = subprocess.run(
        ["git", "archive", options.against, "bayesreg"], cwd=ROOT, capture_output=True, check=False
    )
    if archive.returncode:
        sys.exit(f"--against {options.against!r} is no revision of this project: {archive.stderr.decode().strip()}")
    with ExitStack() as stack:
        other = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(other, filter="data")
        sides = [
            stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"), use_package_in, (folder,)))
            for folder in (other, ROOT)
        ]
        title = "CPU seconds; for a posterior, per 1,000 effective draws"
        print_header(title, "Workload", "Job", options.against, "Working tree", "Ratio")
        for name, workload in WORKLOADS.items():
            for job, applies in (("path", workload.path), ("mode", workload.l1), ("posterior", workload.l1)):
                if applies and name in (options.only or WORKLOADS):
                    yield partial(compare, sides, name, job)
