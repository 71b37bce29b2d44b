"""Leave-one-out, the comparison of models, and predictive draws."""

import inspect
import pickle
import tracemalloc

import numpy as np
import pytest
from arviz_base import from_dict
from arviz_stats import compare, loo
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit

import bayesreg as br
from bayesreg.analysis.selection.loo import leave_one_out
from bayesreg.analysis.selection.psis import left_out_density
from bayesreg.records.draws import FlatDraws
from bayesreg.results.loo import Loo
from tests.support.regressions import regression, whole_weights

X, Y = regression(rows=40, columns=4)


def ridge(X=X, y=Y, **options):
    return br.Model(X, y, br.Gaussian(2), sigma=1.2, intercept=False, **options)


def refitted_density(weights):
    """Of each row, under the exact posterior without one copy of it."""
    densities = []
    for x, y, rest in zip(X, Y, weights - np.diag(np.minimum(weights, 1)), strict=True):
        inverse = np.linalg.inv(X.T * rest @ X + 2 * np.eye(4))
        densities.append(stats.norm.logpdf(y, x @ inverse @ (X.T * rest @ Y), 1.2 * np.sqrt(1 + x @ inverse @ x)))
    return np.array(densities)


def for_arviz(posterior, X):
    coef = posterior.idata.posterior["coef"].values
    density = stats.norm.logpdf(Y, coef @ X.T, 1.2)
    return from_dict({"posterior": {"coef": coef}, "log_likelihood": {"y": density}})


@pytest.mark.filterwarnings("ignore:Pareto k")
@pytest.mark.parametrize("frequency", [np.ones(40), whole_weights(40)[0]])
def test_loo_matches_exact_refits(frequency):
    runs = np.array([ridge(frequency=frequency).sample(seed=seed).loo().elpd_i for seed in range(12)])
    error = runs.std(axis=0, ddof=1) / np.sqrt(12)
    assert (np.abs(runs.mean(axis=0) - frequency * refitted_density(frequency)) <= 5 * error).all()


def test_loo_is_arvizs():
    posterior = ridge().sample(seed=0)
    ours = Loo(**leave_one_out(posterior.data, posterior.flat, 0.8))
    theirs = loo(for_arviz(posterior, X), pointwise=True, reff=0.8)
    assert_allclose([ours.elpd, ours.p, ours.good_k], [theirs.elpd, theirs.p, theirs.good_k])
    assert ours.se == pytest.approx(np.sqrt(40 * theirs.elpd_i.values.var()))  # ArviZ's divisor varies by version.
    assert_allclose([ours.elpd_i, ours.pareto_k], [theirs.elpd_i, theirs.pareto_k], atol=1e-8)


def test_aggregated_binomial_rows_equal_their_trials(rng):
    trials, offset = rng.integers(1, 5, 40), rng.normal(size=40)
    events, rows = rng.binomial(trials, expit(X[:, 0])), np.repeat(np.arange(40), trials)
    outcomes = np.concatenate([np.arange(count) < some for count, some in zip(trials, events, strict=True)])
    draws = FlatDraws(rng.normal(0, 0.05, (1000, 4)), rng.normal(0, 0.1, 1000), np.ones(1000))
    grouped = br.Model(X, events / trials, family="binomial", weights=trials, offset=offset)
    single = br.Model(X[rows], outcomes, family="binomial", offset=offset[rows])
    grouped, single = (Loo(**leave_one_out(model.specification.data, draws, 1)) for model in (grouped, single))
    assert_allclose([grouped.elpd, grouped.se, grouped.p], [single.elpd, single.se, single.p])
    assert_allclose(grouped.elpd_i, np.bincount(rows, single.elpd_i))


def test_row_that_the_fit_leans_on_is_named():
    lever, y = X.copy(), Y.copy()
    lever[7, 3], y[7] = 40, 60
    with pytest.warns(br.ModelWarning, match=r"Pareto k.*row 7"):
        assert ridge(lever, y).sample(seed=0).loo().warning


@pytest.mark.slow
def test_loo_holds_no_array_of_rows_by_draws():
    ridge().sample(seed=0).loo()
    posterior = ridge(*regression(rows=20_000, columns=4)).sample(seed=0)
    tracemalloc.start()
    posterior.loo()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 4000 * 8 / 4


def test_comparison_is_arvizs_without_its_rounding():
    designs = {"no second": X[:, [0, 2]], "no first": X[:, 1:], "no third": X[:, :2]}
    posteriors = {name: ridge(columns).sample(seed=0) for name, columns in designs.items()}
    ours = br.compare_models(posteriors)
    unrounded = {"round_to": "none"} if "round_to" in inspect.signature(compare).parameters else {}
    theirs = compare({name: for_arviz(posteriors[name], designs[name]) for name in designs}, **unrounded)
    assert ours.index.tolist() == theirs.index.tolist()
    columns = ["elpd", "p", "dse", "weight"]
    assert_allclose(ours[columns], theirs[columns].astype(float), atol=0.02)
    assert ours["elpd"].tolist() == [posteriors[name].loo().elpd for name in ours.index]
    assert_allclose(ours["elpd_diff"], ours["elpd"] - ours["elpd"].max(), atol=1e-10)


def test_comparison_refuses_what_is_not_comparable():
    posterior = ridge().sample(seed=0)
    with pytest.raises(ValueError, match="different y"):
        br.compare_models({"a": posterior, "b": ridge(y=Y + 1).sample(seed=0)})
    with pytest.raises(TypeError, match="sample"):
        br.compare_models({"a": posterior, "b": posterior.mode})
    with pytest.raises(ValueError, match="two or more"):
        br.compare_models([posterior, posterior])


def test_loo_pickles_prints_and_is_read_only():
    result = ridge().sample(seed=0).loo()
    copy = pickle.loads(pickle.dumps(result))
    assert f"{result.elpd:.2f}" in repr(copy) and "0 of 40 rows" in repr(copy)
    assert not result.elpd_i.flags.writeable and not copy.pareto_k.flags.writeable


def test_posterior_predictive_draws_go_with_their_parameters():
    offset = np.linspace(-5, 5, 40)
    idata = ridge(offset=offset).sample(seed=0).sample_posterior_predictive(100, seed=0)
    noise = idata.posterior_predictive["y"].values - idata.posterior["coef"].values @ X.T - offset
    assert noise.shape == (4, 100, 40)
    assert stats.kstest(noise.ravel(), stats.norm(0, 1.2).cdf).pvalue > 1e-3
    assert_array_equal(idata.observed_data["y"], Y)


def test_prior_predictive_draws_follow_every_prior():
    prior, intercept = br.Laplace(br.LogNormal(1, 0.5), center=2), br.Gaussian(scale=3, center=1)
    model = br.Model(X, Y, prior, intercept_prior=intercept, sigma=br.Gamma(4, 2), standardize=True)
    idata = model.sample_prior_predictive(2000, seed=0)
    coef, level, sigma, l1 = (idata.prior[name].values[0] for name in ("coef", "intercept", "sigma", "l1"))
    noise = (idata.prior_predictive["y"].values[0] - coef @ X.T - level[:, None]) / sigma[:, None]
    for draws, law in [
        (np.log(l1), stats.norm(1, 0.5)),
        (sigma, stats.gamma(4, scale=0.5)),
        (level, stats.norm(1, 3)),
        ((coef - 2) * X.std(axis=0) * (l1 / sigma**2)[:, None], stats.laplace()),
        (noise, stats.norm()),
    ]:
        assert stats.kstest(draws.ravel(), law.cdf).pvalue > 1e-3


def test_binomial_predictive_draws_are_proportions_of_the_trials():
    model = br.Model(X, Y > 0, br.Gaussian(100), "binomial", weights=np.full(40, 4), intercept=False)
    draws = model.sample_prior_predictive(100, seed=0).prior_predictive["y"]
    assert np.unique(draws).tolist() == [0, 0.25, 0.5, 0.75, 1]


def test_flat_columns_cannot_be_drawn():
    with pytest.raises(ValueError, match="factor 0"):
        br.Model(X, Y, br.Laplace(factor=[0, 1, 1, 1]), intercept=False).sample_prior_predictive()


@pytest.mark.parametrize("varying", [1, 5, 30, 50])
def test_a_partly_tied_tail_gives_the_harmonic_mean(varying, rng):
    """As when a point mass leaves a row's prediction the same in most draws."""
    log_likelihood = np.full((1, 400), -0.7)
    log_likelihood[0, :varying] -= rng.uniform(0, 0.1, varying)
    left_out = left_out_density(log_likelihood, np.ones(1), 1.0)[0]
    assert_allclose(left_out, -np.log(np.exp(-log_likelihood).mean()), atol=0.005)
