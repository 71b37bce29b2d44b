"""Penalties on the differences of hundreds of columns or more, whose modes are found in banded form."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import bayesreg as br

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")


def signal(size, rng, family="gaussian"):
    place = np.linspace(0, 1, size)
    eta = np.abs(place - 0.4) * 3 - (place > 0.7)
    return rng.poisson(np.exp(eta)).astype(float) if family == "poisson" else eta + 0.3 * rng.normal(size=size)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_trend_filtering_with_a_covariate_is_cvxpy_s(order, family, rng):
    size, strength = 240, 3.0 * 4**order
    y, z = np.tile(signal(size, rng, family), 2), rng.normal(size=2 * size)
    X = sparse.hstack([sparse.vstack([sparse.eye(size)] * 2), z[:, None]], format="csr")
    prior = br.Blocks({range(size): br.Differences(br.Laplace(strength), order=order)}, br.Gaussian(2.0))
    model = br.Model(X, y, prior, family, intercept=False, standardize=False)
    assert model.specification.problem.is_banded
    b = cp.Variable(size + 1)
    loss = cp.sum_squares(y - X @ b) / 2 if family == "gaussian" else cp.sum(cp.exp(X @ b)) - y @ (X @ b)
    penalty = strength * cp.norm1(cp.diff(b[:size], order)) + cp.square(b[size])
    cp.Problem(cp.Minimize(loss + penalty)).solve(cp.CLARABEL, tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
    mode = model.map()
    np.testing.assert_allclose(mode.coef, b.value, atol=1e-5)
    assert mode.converged


def test_a_path_and_its_cross_validation_have_the_single_modes(rng):
    X, y = sparse.vstack([sparse.eye(250)] * 3, format="csr"), np.concatenate([signal(250, rng) for _ in range(3)])

    def model(strength):
        return br.Model(X, y, br.Differences(br.Laplace(strength)))

    path = model(1.0).path([30, 3, 0.3])
    for k, strength in enumerate([30, 3, 0.3]):
        mode = model(strength).map()
        np.testing.assert_allclose(path.intercept[k] + path.coef[k], mode.intercept + mode.coef, atol=1e-6)
    assert model(1.0).cv(5, strengths=[3000, 3, 0.0003]).best_strength == 3


def test_thirty_thousand_points_meet_the_conditions_in_little_memory(rng):
    size, strength = 30_000, 20.0
    y = signal(size, rng)
    tracemalloc.start()
    mode = br.Model(sparse.eye(size, format="csr"), y, br.Differences(br.Laplace(strength)), intercept=False).map()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The running sum of residuals is the dual variable: within the strength, and on its bound at every jump.
    dual, jumps = np.cumsum(mode.coef - y)[:-1], np.diff(mode.coef)
    assert np.abs(dual).max() < strength * (1 + 1e-5)
    np.testing.assert_allclose(dual[jumps != 0], strength * np.sign(jumps[jumps != 0]), rtol=1e-5)
    assert 0 < np.count_nonzero(jumps) < size / 20 and peak < 8 * size**2 / 20
