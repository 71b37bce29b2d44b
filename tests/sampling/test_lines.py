"""The slice steps for coefficients that mixed slowly in warm-up, and for a category's common level."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, special

import bayesreg as br
from bayesreg.sampling.moves import lines
from bayesreg.sampling.samplers import gram, hmc, hmc_warmup
from tests.support.calibration import SMALLEST_P_VALUE, smallest_p_value
from tests.support.reference import assert_moments, draws_of
from tests.support.sampler_cases import SIGMA, assert_matches_quadrature, cases, has_sigma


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
    def with_half_the_change(*arguments):
        for step in (found := lines.lines_along(*arguments)):
            step.line.change[:] /= 2
        return found

    assert_matches_quadrature(route, make_prior(), 1)
    monkeypatch.setattr(hmc_warmup, "lines_along", with_half_the_change)
    with pytest.raises(AssertionError):
        assert_matches_quadrature(route, make_prior(), 1)


def two_levels():
    """Large effects under a strong lasso, and the exact moments of the second level's coefficient.

    With a flat intercept the likelihood is normal in the difference b - a, so a grid over (a, b) is the posterior.
    """
    rng = np.random.default_rng(0)
    second = np.arange(2000) % 2 == 1
    y = 2 * second + rng.normal(size=2000)
    model = br.Model(pd.DataFrame({"g": np.where(second, "b", "a")}), y, br.Laplace(100.0), sigma=1)
    a, b = np.meshgrid(np.linspace(-2.3, 0.3, 1500), np.linspace(-0.3, 2.3, 1500))
    log_density = -250 * (b - a - (y[second].mean() - y[~second].mean())) ** 2 - 100 * (abs(a) + abs(b))
    weights = special.softmax(log_density)
    mean = np.sum(weights * b)
    return model, mean, np.sum(weights * (b - mean) ** 2)


def test_a_category_s_common_level_mixes_and_matches_quadrature():
    model, mean, variance = two_levels()
    post = model.sample(seed=0)
    assert post.summary()["ess_bulk"].min() > 1000
    assert_moments(draws_of(post)["coef"][..., 1], mean, variance)


@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
def test_it_does_so_beside_a_random_effect():
    """Every site has both levels equally, so the difference's likelihood is what it is without sites."""
    alone, mean, variance = two_levels()
    rows = np.arange(2000)
    table = pd.DataFrame({"y": alone.specification.data.y, "g": np.where(rows % 2, "b", "a"), "site": rows // 20})
    post = br.Model.from_formula("y ~ g + (1 | site)", table, br.Laplace(100.0), sigma=1).sample(seed=0)
    assert post.run.sampler == "collapsed Gibbs" and post.summary()["ess_bulk"]["g[b]"] > 1000
    assert_moments(draws_of(post)["coef"][..., 1], mean, variance)


@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning", "ignore::bayesreg.ModelWarning")
def test_quadrature_catches_a_shift_that_the_fit_does_not_follow(monkeypatch):
    model, mean, variance = two_levels()

    def skewed(*arguments):
        for step in (found := lines.level_lines(*arguments)):
            step.line.direction = step.line.direction * [1, 1, 1.5]
        return found

    monkeypatch.setattr(gram, "level_lines", skewed)
    with pytest.raises(AssertionError):
        assert_moments(draws_of(model.sample(seed=0))["coef"][..., 1], mean, variance)
