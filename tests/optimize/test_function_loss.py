"""A loss that is known only by its value and gradient."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import bayesreg as br
from bayesreg.optimize.function_loss import FunctionLoss
from bayesreg.optimize.working_set import WorkingSetSolver, elastic_net


@pytest.mark.parametrize("shape", ["wide", "many groups"])
def test_memory_grows_with_the_pairs_of_variables_in_use(shape, rng):
    if shape == "wide":
        X, prior = rng.normal(size=(100, 3000)), br.Laplace(25)
    else:
        X, prior = (
            sparse.csr_array(np.hstack([rng.normal(size=(3000, 2)), np.tile(np.eye(1500), (2, 1))])),
            br.Gaussian(2),
        )
    y, size = X[:, :2] @ np.ones(2) + rng.normal(size=X.shape[0]), X.shape[1]

    def solve():
        loss = FunctionLoss(lambda u: (np.sum((X @ u - y) ** 2) / 2, (X @ u - y) @ X), np.ones(size), y.size)
        return WorkingSetSolver(loss, np.ones(size), np.zeros(size)).solve(elastic_net(prior.l1, prior.l2))

    np.testing.assert_allclose(solve().u, br.Model(X, y, prior, intercept=False).map().coef, atol=1e-7)
    tracemalloc.start()
    solve()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * size**2 / 5
