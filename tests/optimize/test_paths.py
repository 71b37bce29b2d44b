"""Paths of modes and posteriors, and budgets."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge, enet_path

import bayesreg as br
from tests.support.datasets import read_table
from tests.support.regressions import regression, whole_weights

PRIORS = {
    "laplace": br.Laplace,
    "gaussian": br.Gaussian,
    "elastic net": lambda strength, **options: br.ElasticNet(0.75 * strength, 0.25 * strength, **options),
}
SIZES = {
    "laplace": lambda u, factor: factor @ np.abs(u),
    "gaussian": lambda u, factor: np.sqrt(factor @ u**2),
    "elastic net": lambda u, factor: factor @ (0.75 * np.abs(u) + 0.25 * u**2 / 2),
}
FACTOR, CENTER = np.array([1, 0, 2, 0.5, 1, 1]), np.array([1, 0, 0, -0.5, 0, 2])


def test_diabetes_columns_enter_in_the_published_order():
    X, y = read_table("diabetes", "y")
    path = br.Model(X, y, standardize=False).path(np.geomspace(1000, 0.5, 1000))
    active = path.coef != 0
    assert (np.argsort(active.argmax(axis=0)) + 1).tolist() == [3, 9, 4, 7, 2, 10, 5, 8, 6, 1]
    assert np.diff(active, axis=0).sum(axis=0).tolist() == [1, 1, 1, 1, 1, 1, 3, 1, 1, 1]  # 7 leaves and returns.


def test_diabetes_at_a_budget_of_1000():
    mode = br.Model(*read_table("diabetes", "y"), standardize=False).map(budget=1000)
    assert_allclose(mode.coef, [0, 0, 456.529, 113.637, 0, 0, -35.036, 0, 394.798, 0], atol=6e-4)
    assert np.count_nonzero(mode.coef) == 4


@pytest.mark.parametrize("columns", [6, 90])
@pytest.mark.parametrize(("prior", "ratio"), [(br.Laplace(), 1), (br.ElasticNet(3, 1), 0.75), (br.ElasticNet(), 0.5)])
def test_path_and_its_first_strength_are_scikit_learns(prior, ratio, columns):
    X, y = regression(columns=columns)
    path, centred = br.Model(X, y, prior, standardize=False).path(20), (X - X.mean(axis=0), y - y.mean())
    _, coef, _ = enet_path(*centred, l1_ratio=ratio, alphas=path.strengths / 60, tol=1e-13, max_iter=10**6)
    assert_allclose(path.coef, coef.T, atol=1e-5)
    assert_allclose(path.intercept, y.mean() - path.coef @ X.mean(axis=0), atol=1e-9)
    assert path.strengths[0] == pytest.approx(np.abs(centred[1] @ centred[0]).max() / ratio)


def test_ridge_path_runs_from_nearly_nothing_to_nearly_least_squares():
    X, y = regression()
    path = br.Model(X, y, br.Gaussian(), standardize=False).path(8)
    assert_allclose(path.coef, [Ridge(strength).fit(X, y).coef_ for strength in path.strengths], atol=1e-6)
    least_squares = Ridge(0).fit(X, y).coef_
    assert np.abs(path.coef[0]).max() < 0.01 * np.abs(least_squares).max()
    assert_allclose(path.coef[-1], least_squares, atol=0.01)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_logistic_ridge_path_is_scikit_learns():
    X, y = regression(family="binomial")
    path = br.Model(X, y, br.Gaussian(), "binomial", standardize=False).path([1, 30, 0.1])
    peers = [LogisticRegression(C=1 / s, solver="newton-cholesky", tol=1e-12).fit(X, y) for s in (1, 30, 0.1)]
    assert_allclose(path.coef, [peer.coef_[0] for peer in peers], atol=1e-5)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("name", PRIORS)
@pytest.mark.parametrize(
    ("prior_options", "options"),
    [
        ({}, {"intercept": False}),
        ({"factor": FACTOR}, {"offset": np.linspace(-1, 1, 60)}),
        ({"factor": FACTOR, "center": CENTER}, {"standardize": True, "weights": whole_weights(60)[0]}),
    ],
)
def test_path_starts_at_the_centre_and_passes_through_single_modes(name, family, prior_options, options):
    X, y = regression(family=family)
    path = br.Model(X, y, PRIORS[name](1, **prior_options), family, **options).path(6)
    for strength, coef, intercept in zip(path.strengths, path.coef, path.intercept, strict=True):
        mode = br.Model(X, y, PRIORS[name](strength, **prior_options), family, **options).map()
        assert_allclose([*coef, intercept], [*mode.coef, mode.intercept], atol=1e-5)
    if name != "gaussian":
        moved = (path.coef != prior_options.get("center", 0)) & (prior_options.get("factor", 1) > 0)
        assert not moved[0].any() and moved[1].any()


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_rounding_leaves_no_coefficient_at_the_first_strength(family, seed):
    model = br.Model(*regression(family=family, seed=seed), br.ElasticNet(1, 2, factor=FACTOR), family)
    assert not model.path(2).coef[0, FACTOR > 0].any()
    assert not model.map(budget=0).coef[FACTOR > 0].any()


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("name", PRIORS)
def test_weights_and_sparse_storage_change_neither_grid_nor_path(name, family):
    (X, y), (weights, repeated) = regression(family=family), whole_weights(60)
    X[np.abs(X) < 0.7] = 0
    expected = br.Model(X[repeated], y[repeated], PRIORS[name](1), family, standardize=True).path(8)
    for matrix in (X, sparse.csr_array(X)):
        path = br.Model(matrix, y, PRIORS[name](1), family, weights=weights, standardize=True).path(8)
        assert_allclose(path.strengths, expected.strengths, rtol=1e-8)
        assert_allclose(path.coef, expected.coef, atol=1e-5)


def test_posterior_path_of_a_ridge_is_the_closed_form():
    X, y = regression()
    path = br.Model(X, y, br.Gaussian(), sigma=2, intercept=False, standardize=False).path([100, 1], posterior=True)
    for k, strength in enumerate(path.strengths):
        inverse = np.linalg.inv(X.T @ X + strength * np.eye(6))
        mean, sd = inverse @ X.T @ y, 2 * np.sqrt(np.diag(inverse))
        assert_allclose(path.coef[k], mean, atol=1e-6)
        error = sd / np.sqrt(4000)  # Of a mean; that of a 2.5% quantile is 2.7 times as large.
        assert (np.abs(path.mean[k] - mean) < 4 * error).all()
        assert (np.abs([path.lower[k] - mean + 1.96 * sd, path.upper[k] - mean - 1.96 * sd]) < 4 * 2.7 * error).all()
    assert "with posteriors" in repr(path)


@pytest.mark.parametrize("strengths", [[], [1, -1], [0], [np.nan], [[1, 2]], 1, "many", True])
def test_bad_strengths_are_named(strengths):
    with pytest.raises((ValueError, TypeError), match="strengths"):
        br.Model(*regression()).path(strengths)


def test_path_pickles_prints_and_is_read_only():
    strengths = np.array([1e4, 1.0])
    path = pickle.loads(pickle.dumps(br.Model(*regression()).path(strengths)))
    assert "2 strengths" in repr(path) and "0 to 6 of 6" in repr(path)
    assert strengths.flags.writeable and not path.coef.flags.writeable


@pytest.mark.parametrize("columns", [6, 90])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("name", PRIORS)
@pytest.mark.parametrize("budget", [1e-3, 1.0])
def test_budget_is_met_by_the_strength_returned(name, family, columns, budget):
    X, y = regression(columns=columns, family=family)
    factor, center = np.append(FACTOR, np.ones(columns - 6)), np.resize(CENTER, columns) / 10
    mode = br.Model(X, y, PRIORS[name](7, factor=factor, center=center), family, standardize=True).map(budget=budget)
    assert SIZES[name]((mode.coef - center) * X.std(axis=0), factor) == pytest.approx(budget, rel=1e-6)
    assert_allclose(br.Model(X, y, mode.prior, family, standardize=True).map().coef, mode.coef, atol=1e-7)


@pytest.mark.parametrize("name", PRIORS)
def test_budget_of_zero_leaves_the_intercept_alone(name):
    X, y = regression()
    mode = br.Model(X, y, PRIORS[name](1)).map(budget=0)
    assert_array_equal(mode.coef, 0)
    assert mode.intercept == pytest.approx(y.mean())


@pytest.mark.parametrize("name", PRIORS)
def test_budget_that_does_not_bind_gives_least_squares(name):
    X, y = regression()
    mode = br.Model(X, y, PRIORS[name](1)).map(budget=1000)
    assert_allclose(mode.coef, Ridge(0).fit(X, y).coef_, atol=1e-8)
    assert not any(mode.strength.penalty.values())


@pytest.mark.parametrize("name", PRIORS)
def test_budget_that_does_not_bind_with_more_columns_than_rows_interpolates_and_says_so(name):
    X, y = regression(rows=20, columns=50)
    with pytest.warns(br.ModelWarning, match="does not bind"):
        mode = br.Model(X, y, PRIORS[name](1)).map(budget=1000)
    assert_allclose(mode.predict(X), y, atol=1e-4)


@pytest.mark.parametrize("budget", [-1, np.nan, "1"])
def test_bad_budget_is_named(budget):
    with pytest.raises((ValueError, TypeError), match="budget"):
        br.Model(*regression()).map(budget=budget)
