"""What each of HMC's optional moves earns: the smallest bulk effective sample size per CPU second, with and without."""

import time
import warnings
from functools import partial
from unittest import mock

import numpy as np
from scipy import sparse

import bayesreg as br
from bayesreg.sampling.moves.null_space import NullSpaceDraws
from bayesreg.sampling.moves.swaps import Swaps
from bayesreg.sampling.moves.sweeps import MetropolisSweep
from bayesreg.sampling.moves.trajectory import Trajectory
from bayesreg.sampling.samplers import base, hmc, hmc_warmup
from tests.benchmarks.timing import figure, print_header, print_row
from tests.benchmarks.workloads import WORKLOADS, Workload

BUDGET, MOST_RUNS = 2.0, 8  # Seconds and runs for each side. A run is one chain of 600 draws.


def replacing(name, value):
    return partial(mock.patch.object, hmc if hasattr(hmc, name) else hmc_warmup, name, value)


def dropping(kind):
    advance = base.MoveChain.advance

    def advance_without(chain, *arguments):
        chain.moves = [move for move in chain.moves if not isinstance(move, kind)]
        advance(chain, *arguments)

    return partial(mock.patch.object, base.MoveChain, "advance", advance_without)


def nothing(*arguments):
    return []


def rare_events():
    """Three in 10,000 rows, so that the likelihood rises like a wall on one side of the intercept."""
    X = np.random.default_rng(0).standard_normal((10_000, 3))
    return X, (np.arange(10_000) < 3).astype(float)


def genes():
    X, y = WORKLOADS["riboflavin"].load()
    return X[:, :400], y


def twins():
    """Two near copies of a column with a strong effect: either will do, and one at a time they seldom change places."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 10))
    X[:, 1] = X[:, 0] + 0.02 * X[:, 1]
    return X, X[:, 0] + rng.standard_normal(200)


def levels():
    """A count for each of 500 levels, so large that only the prior can tell their mean from the intercept."""
    return sparse.eye_array(500, format="csr"), np.random.default_rng(0).negative_binomial(8, 0.1, 500)


CASES = WORKLOADS | {"rare": Workload(rare_events, "binomial"), "levels": Workload(levels, "poisson")}
CASES |= {"genes": Workload(genes, "gaussian"), "twins": Workload(twins, "gaussian")}
LASSO, MAX, SPIKE, HORSESHOE = br.Laplace(1), br.MaxNorm(10), br.SpikeSlab(), br.Horseshoe()
MOVES = {
    "Radial step": (replacing("radial_steps", nothing), [("cancer", MAX), ("genes", br.MaxNorm(2000))]),
    "Trajectory by the prior's gradient": (dropping(Trajectory), [("cancer", MAX)]),
    "Sweeps": (dropping(MetropolisSweep), [("cancer", HORSESHOE), ("rare", br.Laplace(0.1))]),
    "Swaps": (dropping(Swaps), [("cancer", SPIKE), ("twins", br.SpikeSlab(8, 0.5))]),
    "Selected head": (replacing("SelectHead", lambda *work: None), [("cancer", HORSESHOE)]),
    "Interweaving": (replacing("interweaving", nothing), [("cancer", br.Laplace())]),
    "Null-space draws": (dropping(NullSpaceDraws), [("ipinyou", br.Laplace(3)), ("levels", LASSO)]),
    "Lines for slow coefficients": (replacing("lines_along", nothing), [("spam", LASSO)]),
    "Slice steps at walls": (replacing("_SHORT_STEP", 1e-9), [("digits", LASSO)]),
    "Single-precision tiles": (replacing("tile_values", lambda rows: None), [("spam", LASSO)]),
}


def rate(model):
    """The median over runs, as a run's smallest effective sample size is noisy."""
    model.sample(8, warmup=4, chains=1)
    rates, spent = [], 0.0
    while spent < BUDGET and len(rates) < MOST_RUNS:
        start = time.process_time()
        run = model.sample(600, chains=1, cores=1, seed=len(rates), progress=False).run
        spent += (seconds := time.process_time() - start)
        rates.append(np.nanmin(np.fmin(run.ess, run.ess_tail)) / seconds)
    return np.median(rates)


def compare(move, switched_off, name, prior):
    model = br.Model(*CASES[name].load(), prior, CASES[name].family)
    whole = rate(model)
    with switched_off():
        without = rate(model)
    print_row(move, name, repr(prior), figure(whole), figure(without), figure(whole / without))


def run(options):
    warnings.simplefilter("ignore")
    print_header(__doc__, "Move", "Workload", "Prior", "With", "Without", "Ratio")
    for move, (switched_off, cases) in MOVES.items():
        for name, prior in cases:
            if name in (options.only or CASES):
                yield partial(compare, move, switched_off, name, prior)
