"""The moves along which one-hot columns leave the fit unchanged."""

import numpy as np
import pytest
from scipy import sparse

import bayesreg as br
from bayesreg.sampling.moves.null_space import find_null_space
from tests.support.quadrature import Quadrature
from tests.support.reference import MOST_STANDARD_ERRORS, draws_of, standard_errors
from tests.support.sampler_cases import ROUTES, cases, planted, tiny_data

TWO_LEVELS = np.eye(2)[[0, 0, 1, 0, 1, 1]] * [1, -2]


def one_hot(codes):
    return np.eye(codes.max() + 1)[codes]


def vectors_of(X, **options):
    """The design, and one dense row for each vector."""
    y = np.arange(len(X)) % 2
    design = br.Model(
        sparse.csc_array(X), y, br.Laplace(1), "binomial", **options
    ).specification.problem.likelihood.design
    found = find_null_space(design)
    vectors = sparse.csr_array((found.steps, found.columns, found.starts), (found.starts.size - 1, design.shape[1]))
    return design.transposed().T, vectors.toarray()


@pytest.mark.parametrize("standardize", [False, True])
def test_fields_and_nested_levels_span_every_direction_that_the_data_cannot_see(standardize, rng):
    town, colour = rng.integers(12, size=300), rng.integers(4, size=300)
    X = np.column_stack([one_hot(town // 3), one_hot(town), rng.normal(size=300), np.zeros(300), 3 * one_hot(colour)])
    Z, vectors = vectors_of(X, standardize=standardize)
    np.testing.assert_allclose(Z @ vectors.T, 0, atol=1e-12)
    assert np.linalg.matrix_rank(vectors) == Z.shape[1] - np.linalg.matrix_rank(Z) - 1  # All but the empty column.


def test_no_vector_changes_the_fit_on_random_patterns(rng):
    found = 0
    for _ in range(200):
        rows = rng.integers(2, 12)
        blocks = [one_hot(rng.integers(rng.integers(1, 6), size=rows)) for _ in range(rng.integers(1, 5))]
        X = np.hstack(blocks) * rng.choice([1, 0, 2], (rows, 1), p=[0.9, 0.05, 0.05])
        Z, vectors = vectors_of(X[:, np.r_[True, rng.random(X.shape[1] - 1) < 0.95]])
        np.testing.assert_allclose(Z @ vectors.T, 0, atol=1e-12)
        found += len(vectors)
    assert found > 200


def error_on_two_levels(route, prior, **options):
    _, y, by_row = tiny_data(route.family, 2)
    options |= by_row | {"sigma": 1.0}
    post = route.sample(TWO_LEVELS, y, prior, **options)
    nodes = 30 if prior.is_learned and route.family == "poisson" else None  # Counts make a narrow, slanting ridge.
    return Quadrature(TWO_LEVELS, y, prior, route.family, nodes=nodes, **options).worst_error(post)


@pytest.mark.parametrize(
    "options", [{}, {"intercept_prior": br.Gaussian(scale=0.5, center=-0.6)}], ids=["flat", "normal"]
)
@pytest.mark.parametrize(
    ("route", "make_prior"), cases(["laplace", "net", "laplace_learned"], lambda route: route.matrix is not np.asarray)
)
def test_a_field_beside_the_intercept_matches_quadrature(route, make_prior, options):
    assert error_on_two_levels(route, make_prior(center=[0.3, -0.2], factor=[0.5, 2]), **options) < MOST_STANDARD_ERRORS


@pytest.mark.slow
@pytest.mark.parametrize(
    "prior", [br.SpikeSlab(inclusion=0.4, scale=1), br.Horseshoe(scale=0.5, slab_scale=1.5)], ids=repr
)
def test_selective_priors_match_quadrature(prior):
    assert error_on_two_levels(ROUTES["hmc_sparse"], prior) < MOST_STANDARD_ERRORS


def test_quadrature_catches_a_vector_that_changes_the_fit():
    def unbalance(sampler):
        sampler.null_space[0].steps[0] *= 0.5

    assert error_on_two_levels(planted(ROUTES["hmc_sparse"], unbalance), br.Laplace(2)) > MOST_STANDARD_ERRORS


def test_the_intercept_mixes_beside_hundreds_of_well_measured_levels(rng):
    """With l2 fixed and the fit pinned, the levels' mean keeps its prior: normal, with variance 1 / (l2 p)."""
    shown = rng.integers(1000, 2000, 500)
    rates = rng.binomial(shown, rng.beta(8, 200, 500)) / shown
    post = br.Model(sparse.eye_array(500, format="csr"), rates, br.Gaussian(3), "binomial", weights=shown).sample(
        seed=0
    )
    level = draws_of(post)["coef"].mean(axis=-1)
    assert standard_errors(level**2, 1 / 1500) < MOST_STANDARD_ERRORS
    assert post.summary().loc["intercept", "ess_bulk"] > 2000
