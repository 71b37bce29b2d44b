"""Crossed random effects beside lme4, their growth, and credible sets beside susieR's."""

import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import bayesreg as br
from tests.benchmarks.scaling import peak_bytes
from tests.benchmarks.timing import best_time, figure, print_header, print_row
from tests.support.datasets import r_table

LECTURES = "y ~ service + (1 | s) + (1 | d) + (1 | dept)"
SETS, ROWS, BLOCKS, COPIES, EFFECTS = 60, 300, 20, 10, 3
SUSIE = """
for (k in seq_len({sets})) {{
  table <- matrix(readBin(file.path('{folder}', k), 'double', 1e7), {rows})
  for (set in susieR::susie(table[, -1], table[, 1], L = 10)$sets$cs) cat(k, set - 1, '\\n')
}}"""


def in_r(options, code):
    """Its output, or None without R or the package."""
    try:
        return subprocess.run([options.lme4_rscript, "-e", code], capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return None


def lectures(options):
    frame = r_table("lme4", "InstEval")

    def ours(draws):
        return br.Model.from_formula(LECTURES, frame, br.Flat()).sample(draws, seed=1, cores=1)

    ours(20)  # Compiles.
    theirs = in_r(options, f"library(lme4); cat(system.time(lmer({LECTURES}, InstEval))[['elapsed']])")
    for draws in (250, 1000):
        seconds, post = best_time(lambda draws=draws: ours(draws), budget=5)
        least = post.summary()[["ess_bulk", "ess_tail"]].min(axis=None)
        peer = ["not installed", ""] if theirs is None else [theirs, figure(float(theirs) / seconds)]
        print_row(f"lectures, 4 chains of {draws:,}", figure(seconds), figure(least), *peer)


def crossed(rows, family):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.integers(0, rows // 20, rows), "b": rng.integers(0, rows // 50, rows)})
    eta = rng.normal(0, 0.5, rows // 20)[frame["a"]] + rng.normal(0, 0.3, rows // 50)[frame["b"]]
    frame["x"] = rng.normal(size=rows)
    y = eta + frame["x"] + (rng.normal if family == "gaussian" else rng.logistic)(size=rows)
    return frame.assign(y=y if family == "gaussian" else y > 0)


def grow(family, job, rows):
    figures = []
    for frame in (crossed(rows, family), crossed(10 * rows, family)):

        def call(frame=frame):
            prior = br.Blocks({"a": br.Gaussian(4), "b": br.Gaussian(10)}, br.Flat()) if job == "mode" else br.Flat()
            model = br.Model.from_formula("y ~ x + (1 | a) + (1 | b)", frame, prior, family)
            return model.map() if job == "mode" else model.sample(250, chains=2, seed=1, cores=1)

        figures.append((peak_bytes(call), best_time(call)[0]))
    (small_peak, small), (large_peak, large) = figures
    print_row(f"{family} {job}, {rows:,} rows", *map(figure, [small, large / small, large_peak / small_peak]))


def near_copies(rng):
    """Within a block, neighbouring columns are correlated by 0.99."""
    X = rng.standard_normal((ROWS, BLOCKS, COPIES))
    for j in range(1, COPIES):
        X[:, :, j] = 0.99 * X[:, :, j - 1] + np.sqrt(1 - 0.99**2) * X[:, :, j]
    X, true = X.reshape(ROWS, -1), rng.choice(BLOCKS * COPIES, EFFECTS, replace=False)
    return X, X[:, true] @ rng.normal(0, 0.6, EFFECTS) + rng.standard_normal(ROWS), set(true.tolist())


def credible_sets(options):
    rng, truths, found = np.random.default_rng(0), [], {"ours": []}
    with tempfile.TemporaryDirectory() as folder:
        for k in range(SETS):
            X, y, true = near_copies(rng)
            truths.append(true)
            np.column_stack([y, X]).T.tofile(Path(folder, str(k + 1)))
            sets = br.Model(X, y, br.SpikeSlab()).sample(500, chains=2, seed=k).credible_sets()
            found["ours"] += [(k, {int(name[1:]) for name in names}) for names in sets["columns"]]
        if (theirs := in_r(options, SUSIE.format(sets=SETS, folder=folder, rows=ROWS))) is not None:
            rows = [list(map(int, line.split())) for line in theirs.splitlines()]
            found["susieR"] = [(k - 1, set(columns)) for k, *columns in rows]
    for name, sets in found.items():
        hits = sum(bool(truths[k] & own) for k, own in sets)
        print_row(name, len(sets), f"{hits / len(sets):.1%}", figure(np.mean([len(own) for _, own in sets])))


def run(options):
    warnings.simplefilter("ignore")
    title = "CPU seconds for the posterior, and for lme4's point estimate."
    print_header(title, "Workload", "Ours", "Smallest ESS", "lme4", "lme4 / ours")
    yield lambda: lectures(options)
    print_header("Two crossed random effects, at ten times the rows and levels.", "Job", "Seconds", "Time", "Memory")
    for job in (("gaussian", "mode", 50_000), ("gaussian", "posterior", 20_000), ("binomial", "posterior", 2000)):
        yield lambda job=job: grow(*job)
    print_header(f"95% credible sets on {SETS} simulated tables.", "", "Sets", "Hold an effect", "Mean size")
    yield lambda: credible_sets(options)
