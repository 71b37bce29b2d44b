"""The slice steps for coefficients that mixed slowly in warm-up."""

import numpy as np
import pytest
from scipy import signal

import bayesreg as br
from bayesreg.sampling import hmc, lines
from tests.calibration import SMALLEST_P_VALUE, smallest_p_value
from tests.sampler_cases import SIGMA, cases
from tests.test_samplers import assert_matches_quadrature, has_sigma


def is_hmc(route):
    return getattr(route.build, "func", route.build) is hmc.HmcSampler


@pytest.fixture
def every_coefficient_is_slow(monkeypatch):
    monkeypatch.setattr(lines, "_SLOW", -np.inf)


def test_history_finds_the_slow_series_far_from_zero(rng):
    correlations = [0, 0.1, 0.8, 0, -0.2, 0.95, 0]
    series = [signal.lfilter([1], [1, -rho], rng.normal(size=400)) for rho in correlations]
    u = 1e8 + np.column_stack(series)
    history = lines.History(u[0])
    for block in np.split(u, [0, 1, 150]):
        history.add(block)
    assert history.slowest().tolist() == [5, 2]
    np.testing.assert_allclose(history.variance(), u.var(axis=0), rtol=1e-6)


@pytest.mark.usefixtures("every_coefficient_is_slow")
@pytest.mark.parametrize(("route", "make_prior"), cases(["laplace", "net", "laplace_learned"], is_hmc))
def test_lines_match_quadrature(route, make_prior):
    options = {"sigma": SIGMA} if has_sigma(route) else {}
    assert_matches_quadrature(route, make_prior(), 1, intercept_prior=br.Gaussian(scale=0.5, center=-0.6), **options)


@pytest.mark.slow
@pytest.mark.usefixtures("every_coefficient_is_slow")
@pytest.mark.parametrize(("route", "make_prior"), cases(["net_both_learned"], is_hmc))
def test_ranks_are_uniform(route, make_prior):
    assert smallest_p_value(route, make_prior) > SMALLEST_P_VALUE


@pytest.mark.usefixtures("every_coefficient_is_slow")
@pytest.mark.parametrize(("route", "make_prior"), cases(["laplace"], is_hmc)[:1])
def test_quadrature_catches_a_line_that_the_fit_does_not_follow(route, make_prior, monkeypatch):
    set_lines = hmc._HmcChain._set_lines

    def halve_the_changes(chain, found):
        set_lines(chain, found)
        found.changes[:] /= 2

    assert_matches_quadrature(route, make_prior(), 1)
    monkeypatch.setattr(hmc._HmcChain, "_set_lines", halve_the_changes)
    with pytest.raises(AssertionError):
        assert_matches_quadrature(route, make_prior(), 1)
