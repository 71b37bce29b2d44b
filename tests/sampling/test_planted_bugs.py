"""The checks on the samplers have teeth: each passes a sampler as it is, and fails it once a bug is planted."""

from dataclasses import replace

import numpy as np
import pytest

import bayesreg as br
from tests.support.calibration import SMALLEST_P_VALUE, smallest_p_value
from tests.support.quadrature import Quadrature
from tests.support.reference import MOST_STANDARD_ERRORS
from tests.support.sampler_cases import PRIORS, ROUTES, SIGMA, cases, planted, tiny_data


def count_the_intercept_as_an_observation(sampler):
    sampler.rest_count += 1


def forget_to_weight_the_response(sampler):
    sampler.response = sampler.response / np.sqrt(sampler.target.problem.likelihood.weights)


def drop_the_unexplained_loss(sampler):
    sampler.likelihood = replace(sampler.likelihood, constant=0.0)


def misscale_the_columns(sampler):
    sampler.penalised = sampler.penalised * 1.2


def forget_the_weights(sampler):
    sampler.likelihood = replace(sampler.likelihood, weights=np.ones(sampler.likelihood.y.size))


def drop_the_normaliser(sampler):
    """It is strength ** (p / degree), so leaving it out tilts the density of the log strength by that slope."""
    problem = sampler.target.problem
    (strength,), laws = problem.priors[1].strengths, problem.parameters.laws
    slope = (problem.size - problem.free) / strength.degree / laws[-1].power
    laws[-1] = laws[-1]._replace(linear=laws[-1].linear - slope)


@pytest.mark.parametrize(
    ("name", "bug"),
    [
        ("conjugate", count_the_intercept_as_an_observation),
        ("block", drop_the_unexplained_loss),
        ("sweeps", drop_the_unexplained_loss),
        ("row_gibbs", forget_to_weight_the_response),
        ("row_slice", misscale_the_columns),
        ("hmc", forget_the_weights),
        ("hmc_sparse", forget_the_weights),
    ],
)
def test_quadrature_catches(name, bug):
    route, prior = ROUTES[name], br.Gaussian(2.0)
    X, y, options = tiny_data(route.family, 1)
    options |= {"sigma": SIGMA} if route.family == "gaussian" else {}
    exact = Quadrature(X, y, prior, route.family, **options)
    assert exact.worst_error(route.sample(X, y, prior, **options)) < MOST_STANDARD_ERRORS
    assert exact.worst_error(planted(route, bug).sample(X, y, prior, **options)) > MOST_STANDARD_ERRORS


@pytest.mark.slow
@pytest.mark.parametrize(
    ("route", "make_prior"),
    [*cases(["laplace_learned"]), pytest.param(ROUTES["conjugate"], PRIORS["normal_learned"], id="conjugate")],
)
def test_calibration_catches_a_dropped_normaliser(route, make_prior):
    assert smallest_p_value(planted(route, drop_the_normaliser), make_prior, replicates=60) < SMALLEST_P_VALUE
