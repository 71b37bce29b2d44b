"""A loss summed over many repeated rows carries rounding error, which no line search may take for a rise."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import bayesreg as br
from bayesreg.optimize.function_loss import FunctionLoss
from bayesreg.optimize.working_set import WorkingSetSolver, elastic_net

ROWS = 500_000


def rare_events(seed):
    rng = np.random.default_rng(seed)
    X = (rng.random((ROWS, 3)) < [0.02, 0.01, 0.05]).astype(float)
    return X, (X @ [1.0, -0.5, 0.3] - 4 + rng.logistic(size=ROWS) > 0).astype(float)


def from_counts(X, y, prior):
    """The same mode from the 16 distinct rows, whose sum is too short for rounding to matter."""
    _, first, counts = np.unique(X @ [1, 2, 4] + 8 * y, return_index=True, return_counts=True)
    return br.Model(X[first], y[first], prior, "binomial", weights=counts).map().coef


@pytest.mark.parametrize("seed", [2, 5])
@pytest.mark.parametrize(
    ("prior", "hold"),
    [(br.Laplace(25.0), np.asarray), (br.MaxNorm(25.0), np.asarray), (br.Laplace(25.0), da.from_array)],
    ids=["lasso", "max norm", "Dask"],
)
def test_a_mode_is_certified(prior, hold, seed):
    X, y = rare_events(seed)
    mode = br.Model(hold(X), y, prior, "binomial").map()
    assert mode.converged
    assert_allclose(mode.coef, from_counts(X, y, prior), rtol=0, atol=1e-8)


@pytest.mark.parametrize("seed", [2, 5])
def test_a_loss_known_only_as_a_function(seed):
    X, y = rare_events(seed)
    Z = np.column_stack([np.ones(ROWS), X])

    def function(u):
        eta = Z @ u  # cumsum adds one row at a time, as PyTensor's compiled loops do.
        return np.cumsum(np.logaddexp(0, eta) - y * eta)[-1], (expit(eta) - y) @ Z

    solver = WorkingSetSolver(FunctionLoss(function, np.ones(4), ROWS), np.array([0.0, 1, 1, 1]), np.zeros(4))
    assert_allclose(solver.solve(elastic_net(25.0)).u[1:], from_counts(X, y, br.Laplace(25.0)), rtol=0, atol=1e-8)
