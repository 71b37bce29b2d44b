"""What the evidence costs, how daily updates compare with one fit, and how fast a posterior's scorer is."""

import time
import timeit
import warnings

import numpy as np
import pandas as pd

import bayesreg as br
from tests.benchmarks.scaling import peak_bytes
from tests.benchmarks.timing import best_time, figure, print_header, print_row
from tests.benchmarks.workloads import WORKLOADS, ipinyou_frame

DENSE = ["diabetes", "diabetes64", "tall", "cancer", "spam", "visits", "boston", "flchain", "riboflavin", "leukemia"]


def evidence(name):
    model = br.Model(*WORKLOADS[name].load(), br.Laplace(), WORKLOADS[name].family)
    br.Model(*WORKLOADS[name].load(), br.Laplace(), WORKLOADS[name].family).sample(50, seed=0).evidence()  # Compiles.
    sampling, post = best_time(lambda: model.sample(seed=0), budget=1)
    seconds, found = best_time(post.evidence, budget=1)
    print_row(name, figure(seconds / sampling), f"{found.se:.2f}")


def days(method):
    rows, test = ipinyou_frame("train").sample(frac=1, random_state=0), ipinyou_frame("test")
    first, *later = (rows.iloc[part] for part in np.array_split(np.arange(len(rows)), 5))

    def loss(fit):
        return f"{-np.log(np.abs(fit.predict(test) - 1 + test.click)).mean():.5f}"

    def fit(rows):
        return br.Model(rows, "click", br.Laplace(), "binomial").sample(seed=0, method=method)

    post = fit(first)
    for day, part in enumerate(later, 2):
        peak, start = peak_bytes(lambda post=post, part=part: post.update(part, seed=0)), time.process_time()
        vars(post).pop("normal")  # It is part of the cost.
        post = post.update(part, seed=0)
        print_row(day, f"{post.coef.shape[-1]:,}", figure(time.process_time() - start), figure(peak / 1e6), loss(post))
    print_row("one fit", "", "", "", loss(whole := fit(rows)))
    record, rng = pd.Series(test.iloc[0]).to_dict(), np.random.default_rng(0)
    mode, drawn = whole.mode.scorer(), whole.scorer(draws=200)
    times = [
        min(timeit.repeat(call, number=2000)) / 2e-3
        for call in (lambda: mode.score(record), lambda: drawn.sample(record, rng))
    ]
    print(f"\nMicroseconds for one record: {times[0]:.1f} for the mode's score, {times[1]:.1f} for a draw")


def run(options):
    warnings.simplefilter("ignore")
    print_header("The evidence under Laplace().", "Workload", "Time over sample()'s", "Standard error")
    for name in (name for name in options.only or DENSE if name in DENSE):
        yield lambda name=name: evidence(name)
    print_header("ipinyou in five batches.", "Day", "Columns", "Seconds", "Peak MB", "Log loss")
    yield from (lambda method=method: days(method) for method in ("auto", "approx"))
