"""Default calls on 100,000 rows, long chains of differences, and what a second core gives a tall path."""

import time
import warnings

import numpy as np
from scipy import sparse
from scipy.special import expit
from threadpoolctl import threadpool_limits

import bayesreg as br
from tests.benchmarks.posterior import effective
from tests.benchmarks.timing import best_time, figure, print_header, print_row
from tests.benchmarks.workloads import tall

ROWS = 100_000


def simulated(family, columns):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((ROWS, columns))
    eta = X @ rng.normal(0, 0.7 / np.sqrt(columns), columns) - 0.5
    if family == "binomial":
        return X, 1.0 * (rng.random(ROWS) < expit(eta))
    return X, 1.0 * (
        rng.poisson(np.exp(eta)) if family == "poisson" else rng.negative_binomial(2, 2 / (2 + np.exp(eta)))
    )


def mode(family, columns):
    import statsmodels.api as sm

    X, y = simulated(family, columns)
    peer = {"binomial": sm.Logit, "poisson": sm.Poisson, "negative_binomial": sm.NegativeBinomial}[family]
    calls = lambda: br.Model(X, y, family=family).map(), lambda: peer(y, sm.add_constant(X)).fit(disp=0, maxiter=200)
    for call in calls:
        call()
    ours, theirs = (best_time(call)[0] for call in calls)
    print_row(family, columns, figure(ours), figure(theirs), figure(ours / theirs))


def posterior(family):
    X, y = simulated(family, 20)
    br.Model(X, y, family=family).sample(20, seed=1, cores=1)
    seconds, post = best_time(lambda: br.Model(X, y, family=family).sample(seed=1, cores=1, progress=False), budget=5)
    print_row(family, post.run.sampler, figure(seconds), figure(effective(post.run)))


def trend(order):
    seconds = []
    for size in (ROWS // 10, ROWS):
        place = np.linspace(0, 1, size)
        y = 3 * np.abs(place - 0.4) - (place > 0.7) + np.random.default_rng(0).normal(0, 0.3, size)
        prior = br.Differences(br.Laplace(20.0 ** (2 * order - 1)), order=order)
        model = br.Model(sparse.eye(size, format="csr"), y, prior, intercept=False)
        seconds.append(best_time(lambda model=model: model.from_specification(model.specification.replace()).map())[0])
    print_row(order, *map(figure, seconds), figure(seconds[1] / seconds[0]))


def cores(job):
    X, y = tall(200_000, 50)
    seconds = []
    for count in (1, 2):
        with threadpool_limits(count):
            seconds.append(best_time(lambda: getattr(br.Model(X, y, br.Laplace(100.0)), job)(), time.perf_counter)[0])
    print_row(job, *map(figure, seconds), figure(seconds[0] / seconds[1]))


def run(options):
    warnings.simplefilter("ignore")
    families = "binomial", "poisson", "negative_binomial"
    print_header("CPU seconds for the default map().", "Family", "Columns", "Ours", "statsmodels", "Ours / statsmodels")
    for family in families:
        for columns in (2, 20):
            yield lambda family=family, columns=columns: mode(family, columns)
    print_header("The default sample(), with 20 columns.", "Family", "Sampler", "CPU seconds", "Smallest ESS")
    for family in families:
        yield lambda family=family: posterior(family)
    print_header("CPU seconds for trend filtering.", "Order", "10,000 points", "100,000 points", "Ratio")
    for order in (1, 2):
        yield lambda order=order: trend(order)
    print_header("Wall-clock seconds on 200,000 x 50.", "Call", "One core", "Two cores", "Ratio")
    for job in ("path", "map"):
        yield lambda job=job: cores(job)
