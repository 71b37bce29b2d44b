"""Every sampler against quadrature and closed forms, in Monte Carlo standard errors."""

import numpy as np
import pandas as pd
import pytest

import bayesreg as br
from tests.support.datasets import data_file, read_table
from tests.support.quadrature import Quadrature
from tests.support.reference import MOST_STANDARD_ERRORS, assert_mean, assert_moments, draws_of
from tests.support.sampler_cases import FIXED_PRIORS, SIGMA, assert_matches_quadrature, cases, has_sigma, tiny_data


@pytest.mark.parametrize(("route", "make_prior"), cases())
def test_one_coefficient(route, make_prior):
    assert_matches_quadrature(route, make_prior(), 1, intercept=False)


@pytest.mark.parametrize(("route", "make_prior"), cases())
def test_two_coefficients_with_centers_and_factors(route, make_prior):
    assert_matches_quadrature(route, make_prior(center=[0.3, -0.2], factor=[0.5, 2]), 2, intercept=False)


@pytest.mark.parametrize(("route", "make_prior"), cases(FIXED_PRIORS))
def test_more_columns_than_distinct_rows(route, make_prior):
    assert_matches_quadrature(route, make_prior(), 2, rows=slice(2), intercept=False)


@pytest.mark.parametrize(("route", "make_prior"), cases(["laplace", "normal", "laplace_learned"]))
def test_flat_intercept_and_standardised_column(route, make_prior):
    assert_matches_quadrature(route, make_prior(center=0.2), 1, standardize=True)


@pytest.mark.parametrize(("route", "make_prior"), cases(["net", "normal"]))
def test_flat_column(route, make_prior):
    assert_matches_quadrature(
        route, make_prior(factor=[1, 0]), 2, **({"sigma": SIGMA, "intercept": False} if has_sigma(route) else {})
    )


@pytest.mark.parametrize(
    ("route", "make_prior"), cases(["laplace", "laplace_learned"], lambda route: route.takes_intercept_prior)
)
def test_intercept_prior(route, make_prior):
    assert_matches_quadrature(route, make_prior(), 1, intercept_prior=br.Gaussian(scale=0.5, center=-0.6))


@pytest.mark.parametrize("units", ["penalty", "absolute", "noise"])
@pytest.mark.parametrize(("route", "make_prior"), cases(only=has_sigma))
def test_sampled_sigma(route, make_prior, units):
    assert_matches_quadrature(route, make_prior(units=units), 1, sigma=SIGMA, intercept=False)


@pytest.mark.parametrize("shape", [(30, 7), (6, 9)])
@pytest.mark.parametrize(("route", "make_prior"), cases(["normal"], has_sigma))
def test_conjugate_ridge_posterior(route, make_prior, shape, rng):
    X, y, weights = rng.normal(0.5, 1, shape), rng.normal(3, 2, shape[0]), rng.uniform(0.5, 2, shape[0])
    prior, sigma = make_prior(factor=np.r_[0, rng.uniform(0.5, 2, shape[1] - 1)]), 1.7
    Z = np.column_stack([np.ones(len(y)), X])
    inverse = np.linalg.inv(Z.T * weights @ Z + np.diag(np.r_[0, prior.l2 * prior.factor]))
    draws = draws_of(route.sample(X, y, prior, weights=weights, sigma=sigma))
    errors = np.dstack([draws["intercept"], draws["coef"]]) - inverse @ Z.T @ (weights * y)
    assert_moments(errors, 0, sigma**2 * np.diag(inverse))
    assert_moments(errors @ np.linalg.cholesky(np.linalg.inv(inverse)), 0, sigma**2)


def test_diamonds_reference():
    X, y = read_table("pdb_diamonds", "y")
    reference = pd.read_csv(data_file("pdb_diamonds_reference.csv.gz"), index_col=0)
    draws = draws_of(br.Model(X - X.mean(), y, br.Gaussian(scale=1)).sample(2500, seed=0))
    values = np.dstack([draws["coef"], draws["intercept"], draws["sigma"]])
    mean, sd = reference["mean"].to_numpy(), reference["sd"].to_numpy()
    # The reference has 10,000 nearly independent draws.
    assert_mean(values, mean, sd / 100)
    assert_mean((values - mean) ** 2, sd**2, np.sqrt(2) * sd**2 / 100)


@pytest.mark.parametrize(("route", "make_prior"), cases(["laplace_learned"]))
def test_rounding_errors_do_not_grow_over_a_long_run(route, make_prior):
    X, y, options = tiny_data(route.family, 1)
    options |= {"intercept": False, "sigma": 1.0}
    post = route.sample(X, y, make_prior(), draws=40_000, **options)
    assert Quadrature(X, y, make_prior(), route.family, **options).worst_error(post) < MOST_STANDARD_ERRORS
