"""Log loss on ipinyou's test rows."""

import numpy as np
from sklearn.metrics import log_loss

import bayesreg as br
from tests.benchmarks.timing import print_header, print_row
from tests.benchmarks.workloads import WORKLOADS, ipinyou


def compare():
    (X, y), (new_X, new_y) = ipinyou("train"), ipinyou("test")
    model = br.Model(X, y, br.Laplace(WORKLOADS["ipinyou"].l1), "binomial")
    post = model.sample(seed=1)
    predictions = np.full(new_y.size, y.mean()), post.mode.predict(new_X), post.predict(new_X)
    print_row(*(f"{log_loss(new_y, rate):.5f}" for rate in predictions))


def run(options):
    print_header(__doc__, "Training click rate", "Mode", "Posterior")
    yield compare
