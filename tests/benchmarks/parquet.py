"""`bayesreg fit` on a folder of simulated clicks, by two worker processes. Seconds are on the wall clock."""

import io
import tempfile
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

import bayesreg as br
from bayesreg.cli import main
from bayesreg.partitioned.passes import Partitions
from tests.benchmarks.timing import figure, print_header, print_row

FIELDS, LEVELS, FILE_ROWS = 10, 1000, 250_000
ROWS_PER_STRENGTH = 20_000
WORKER_BYTES = 2 * 10**9


def click_table(rows, seed):
    """A tenth of the levels have an effect. A level's share falls with its rank."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng([1, seed])
    effects = fixed.normal(0, 0.7, (FIELDS, LEVELS)) * (fixed.random((FIELDS, LEVELS)) < 0.1)
    shares = (popularity := 1 / np.arange(1, LEVELS + 1) ** 1.1) / popularity.sum()
    chosen = np.searchsorted(np.cumsum(shares)[:-1], rng.random((FIELDS, rows)))
    eta = np.take_along_axis(effects, chosen, axis=1).sum(axis=0) - (effects @ shares).sum() - 4
    names = pa.array([f"level-{k:04}" for k in range(LEVELS)])
    columns = {f"field{j}": names.take(codes) for j, codes in enumerate(chosen)}
    return pa.table(columns | {"click": (eta + rng.logistic(size=rows) > 0).astype(np.int8)})


@contextmanager
def counting_passes():
    seen, total = [], Partitions.total
    Partitions.total = lambda *args, **options: seen.append(1) or total(*args, **options)
    try:
        yield seen
    finally:
        Partitions.total = total


def peak_bytes():
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * int(next(line for line in lines if line.startswith("VmHWM")).split()[1])


def fit_folder(rows):
    """Its bytes in Arrow; the seconds and passes; and the peak bytes of a worker and of the client."""
    from dask.distributed import Client, LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with tempfile.TemporaryDirectory() as folder:
        (data := Path(folder, "clicks")).mkdir()
        size = 0
        for k in range(-(-rows // FILE_ROWS)):
            size += (table := click_table(min(rows, FILE_ROWS), k)).nbytes
            pyarrow.parquet.write_table(table, data / f"{k:04}.parquet")
        with LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=WORKER_BYTES, **local) as cluster:
            words = ["fit", data, "--target", "click", "--mode-only", "--strength", rows / ROWS_PER_STRENGTH]
            words += ["--out", Path(folder, "out"), "--scheduler", cluster.scheduler_address]
            with counting_passes() as passes, redirect_stdout(io.StringIO()), redirect_stderr(said := io.StringIO()):
                start = time.perf_counter()
                assert main(list(map(str, words))) == 0, said.getvalue()
                seconds = time.perf_counter() - start
            with Client(cluster) as client:
                return size, seconds, len(passes), max(client.run(peak_bytes).values()), peak_bytes()


def grow(options):
    fit_folder(20_000)  # Compiles.
    for rows in (options.rows // 10, options.rows):
        size, seconds, passes, *peaks = fit_folder(rows)
        print_row(f"{rows:,}", figure(size / 1e9), figure(seconds), passes, *(figure(each / 1e9) for each in peaks))


def count_passes():
    import dask.dataframe as dd

    frame = dd.from_pandas(click_table(40_000, 0).to_pandas(), npartitions=2).persist()
    with counting_passes() as passes:
        model = br.Model(frame, "click", br.Laplace(10.0), "binomial")
        print_row("`Model(...)`", len(passes))
        grid = np.geomspace(100, 10, 10)
        for name, call in {
            "`map`": model.map,
            "A path of 10 strengths": lambda: model.path(grid),
            "`cv` on those, in 5 folds": lambda: model.cv(5, strengths=grid),
        }.items():
            passes.clear()
            call()
            print_row(name, len(passes))


def run(options):
    print_header("Passes for a logistic lasso on 40,000 simulated clicks.", "Call", "Passes")
    yield count_passes
    print_header(__doc__, "Rows", "GB in Arrow", "Seconds", "Passes", "Peak GB of a worker", "Of the client")
    yield lambda: grow(options)
