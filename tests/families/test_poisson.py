"""What is particular to counts. The batteries for every family cover the rest."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn import linear_model, metrics

import bayesreg as br
from bayesreg.core.registry import FAMILIES
from tests.support.datasets import read_table
from tests.support.reference import assert_moments, assert_optimal, assert_same_mode, base_data, draws_of


def test_car_claims_match_scikit_learn():
    frame, claims = read_table("car_claims", "numclaims")
    exposure = frame.pop("exposure").to_numpy()
    X = pd.get_dummies(frame, dtype=float)
    peer = linear_model.PoissonRegressor(alpha=1e-3, solver="newton-cholesky", tol=1e-12)
    peer.fit(X, claims / exposure, exposure)
    prior = br.Gaussian(1e-3 * exposure.sum())
    for y, rows in ((claims, {"offset": np.log(exposure)}), (claims / exposure, {"weights": exposure})):
        assert_same_mode(br.Model(X, y, prior, "poisson", **rows).map(), peer.coef_, peer.intercept_)


@pytest.mark.parametrize("rate", [0.3, 1e6])
def test_flat_log_rate_has_a_gamma_posterior(rate, rng):
    exposure = rng.lognormal(0, 1, 50)
    y = rng.poisson(rate * exposure)
    post = br.Model(np.zeros((50, 1)), y, br.Laplace(1), "poisson", offset=np.log(exposure)).sample(seed=0)
    mean = special.digamma(y.sum()) - np.log(exposure.sum())
    assert_moments(draws_of(post)["intercept"], mean, special.polygamma(1, y.sum()))
    left_out = stats.nbinom.logpmf(y, y.sum() - y, 1 - exposure / exposure.sum())
    assert post.loo().elpd == pytest.approx(left_out.sum(), abs=0.3)


@pytest.mark.parametrize("shift", [-800, 800])
def test_large_offsets_move_only_the_intercept(shift, rng):
    X, offset = rng.standard_normal((200, 3)), rng.uniform(-30, 10, 200)
    y = rng.poisson(np.exp(offset + X[:, 0]))
    base, moved = (br.Model(X, y, br.Laplace(1), "poisson", offset=offset + by).map() for by in (0, shift))
    assert_optimal(base, X, y, br.Laplace(1), "poisson", offset=offset)
    assert_same_mode(moved, base.coef, base.intercept - shift, 1e-8)


def test_a_flat_column_that_marks_only_zero_counts_has_no_optimum():
    X, y = base_data("poisson")
    X[:, 4] = (y == 0) & (np.arange(200) < 50)
    model = br.Model(X, y, br.Laplace(1, factor=[1, 1, 1, 1, 0]), "poisson")
    for fit in (model.map, model.sample):
        with pytest.raises(ValueError, match="no optimum exists"):
            fit()


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1, -2, 0], {}, r"y\[1\] is -2.0.*zero or positive"),
        ([0, 0, 0], {}, "every count in y is zero"),
        ([0, 0, 4], {"weights": [1, 1, 0]}, "every count in y is zero"),
        ([0, 1, 4], {"event": 1}, "event=1 applies"),
        ([0, 1, 4], {"sigma": 2}, "sigma=2 applies"),
    ],
)
def test_bad_input(y, options, message):
    with pytest.raises(ValueError, match=message):
        br.Model(np.eye(3), y, br.Laplace(1), "poisson", **options)


def test_error_is_the_deviance(rng):
    eta, y = rng.standard_normal(50), rng.poisson(1, 50)
    assert FAMILIES["poisson"]().error(eta, y).mean() == pytest.approx(metrics.mean_poisson_deviance(y, np.exp(eta)))


def test_quantiles_of_small_and_large_counts():
    rates, levels = np.array([1e-3, 4, 390, 410, 900, 1e6]), np.array([0.025, 0.975])
    found = FAMILIES["poisson"]().predictive_quantiles(np.log([rates, rates]), np.ones(2), np.ones(6), levels)
    np.testing.assert_array_equal(found, stats.poisson.ppf(levels, rates[:, None]))
