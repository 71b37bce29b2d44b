"""Ordered, zero-heavy, censored and clustered data: the smallest effective sample size per CPU second, and growth.

nutpie samples the model's own export, with the better of its two metrics.
"""

import logging
import warnings

import numpy as np
import pandas as pd

import bayesreg as br
from tests.benchmarks.nuts_peers import DRAWS, run_nutpie, stacked
from tests.benchmarks.posterior import disagreement, effective, rate, shown
from tests.benchmarks.scaling import peak_bytes
from tests.benchmarks.timing import best_time, figure, print_header, print_row
from tests.support import variants
from tests.support.datasets import r_table

REAL = {
    "(x | g)": (("datasets", "ChickWeight"), "weight ~ Time + C(Diet) + (Time | Chick)", "gaussian", {}),
    "sigma=": (("MASS", "Boston"), "medv ~ .", "gaussian", {"sigma": "~ lstat + rm + dis"}),
    "zero=": (("pscl", "bioChemists"), "art ~ .", "negative_binomial", {"zero": "~ ment + kid5"}),
    "ordinal": (("AER", "Affairs"), "rating ~ .", "ordinal", {}),
    "strata, entry": (
        ("survival", "heart"),
        "Surv(start, stop, event) ~ age + year + transplant + strata(surgery)",
        "cox",
        {},
    ),
    "censor=": (("ISLR", "Credit"), "Balance ~ . - ID", "gaussian", {"censor": (0, None)}),
    "weibull": (("survival", "veteran"), "Surv(time, status) ~ .", "weibull", {}),
    "tweedie": (("pscl", "bioChemists"), "ment ~ .", "tweedie", {}),
    "beta": (("datasets", "swiss"), "I(Agriculture / 100) ~ .", "beta", {}),
    "s(x, by=g)": (("datasets", "ChickWeight"), "weight ~ C(Diet) + s(Time, by=C(Diet), k=8)", "gaussian", {}),
}


def compare(name, cap):
    table, formula, family, options = REAL[name]
    rows = r_table(*table)

    def model():
        return br.Model.from_formula(formula, rows, br.Laplace(), family, **options)

    names = list(model().sample(8, warmup=1, chains=1).idata.posterior.data_vars)
    peer = max((run_nutpie(model().to_pymc(), names, metric, cap) for metric in ("diag", "low_rank")), key=rate)
    seconds, post = best_time(lambda: model().sample(DRAWS, cores=1, seed=1, progress=False))
    ours = effective(post.run) / seconds
    ratio = ("> " if peer.draws is None else "") + figure(ours / rate(peer)) if rate(peer) else ""
    gap = "" if peer.draws is None else f"{disagreement(stacked(post.idata.posterior, names), peer.draws):.2f}"
    print_row(name, table[1], figure(ours), shown(peer), ratio, gap)


def clustered(rows):
    """Ten rows for each level."""
    rng = np.random.default_rng(0)
    g, x, start = np.arange(rows) // 10, rng.normal(size=rows), rng.uniform(0, 1, rows)
    frame = pd.DataFrame({"g": g, "x": x, "start": start, "stop": start + rng.exponential(np.exp(-x / 2)), "died": 1})
    return frame.assign(y=rng.normal(size=rows)[g] + x * rng.normal(1, 0.5, rows)[g] + rng.normal(size=rows))


def simulated(name, rows):
    if name in variants.VARIANTS:
        table = variants.table(name, rows)
        return lambda: variants.VARIANTS[name].model(table, br.Laplace())
    table, family = clustered(rows), "cox" if name.startswith("Surv") else "gaussian"
    return lambda: br.Model.from_formula(name, table, br.Laplace(), family)


GROWING = ["y ~ x + (x | g)", "Surv(start, stop, died) ~ x + strata(g)", "spread", "inflated_negative_binomial"]
GROWING += ["ordinal", "tobit", "weibull", "tweedie", "beta"]


def grow(name):
    figures = []
    for model in (simulated(name, 3000), simulated(name, 30_000)):

        def call(model=model):
            return model().sample(200, chains=1, warmup=100, seed=1, progress=False)

        peak = peak_bytes(call)
        figures.append((best_time(call, budget=1)[0], peak))
    (small, small_peak), (large, large_peak) = figures
    print_row(name, *map(figure, [small, large / small, large_peak / small_peak]))


def run(options):
    logging.getLogger("pymc").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    print_header(__doc__.splitlines()[0], "Model", "Table", "Ours", "nutpie", "Ratio", "Gap in means (s.e.)")
    for name in REAL:
        yield lambda name=name: compare(name, options.cap)
    print_header(
        "From 3,000 rows to 30,000, with ten times the levels.", "Model", "Seconds", "Time ratio", "Memory ratio"
    )
    for name in GROWING:
        yield lambda name=name: grow(name)
