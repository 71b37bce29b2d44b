"""Whole fits under Bridge, MaxNorm, SpikeSlab and Horseshoe."""

import itertools
import pickle
import warnings

import numpy as np
import pytest
from scipy import special, stats

import bayesreg as br
from tests.support.reference import MOST_STANDARD_ERRORS, assert_mean, correlated, draws_of, standard_errors
from tests.support.regressions import regression

slow = pytest.mark.slow
DEFAULTS = [
    br.SpikeSlab(),
    br.Horseshoe(),
    *(pytest.param(prior, marks=slow) for prior in (br.MaxNorm(), br.Bridge(power=0.5), br.Bridge(power=1.5))),
]


def exact_inclusion(X, y, weights, factor, sigma, l2, log_prior):
    """Over all subsets, beside a flat intercept. ``log_prior`` takes the array of their patterns."""
    root = np.sqrt(weights) / sigma
    X, y = root[:, None] * (X - np.average(X, 0, weights)), root * (y - np.average(y, 0, weights))
    patterns = np.array(list(itertools.product([False, True], repeat=X.shape[1])))
    precision = X.T @ X * patterns[:, None] * patterns[..., None] + np.diag(l2 * factor)
    pull = X.T @ y * patterns
    fit = np.sum(pull * np.linalg.solve(precision, pull[..., None])[..., 0], axis=1)
    return special.softmax((fit - np.linalg.slogdet(precision)[1]) / 2 + log_prior(patterns)) @ patterns


@pytest.mark.parametrize("case", ["plain", "copies", "wide", "factors", "weights"])
def test_inclusion_matches_enumeration(case, rng):
    X, y = correlated(9 if case == "wide" else 40, 12)
    if case == "copies":
        X[:, 5], X[:, 6], X[:, 7] = X[:, 0], -3 * X[:, 1], 1.0
    factor = rng.uniform(0.3, 2, 12) if case == "factors" else np.ones(12)
    weights = rng.integers(0, 4, len(y)) if case == "weights" else np.ones(len(y))
    levels = np.linspace(-8, 12, 400)

    def log_prior(patterns):
        """By default, the inclusion probability at the median factor is uniform when there are this few columns."""
        log_odds = -np.outer(levels / np.median(factor), factor)
        given = patterns @ log_odds.T + special.log_expit(-log_odds).sum(axis=1)
        return special.logsumexp(given + stats.logistic.logpdf(levels), axis=1)

    prior = br.SpikeSlab(scale=0.8, factor=factor)
    post = br.Model(X, y, prior, weights=weights, sigma=1.2).sample(5000, seed=0, cores=1)
    included = draws_of(post)["coef"] != 0
    assert_mean(included, exact_inclusion(X, y, weights, factor, 1.2, 0.8**-2, log_prior), 1e-4)
    np.testing.assert_allclose(post.inclusion, included.mean(axis=(0, 1)))


def test_strong_effect_is_shared_between_copies():
    X, y = regression(200)
    X[:, 5] = -X[:, 0]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", br.ModelWarning)
        post = br.Model(X, y, br.SpikeSlab(br.LogNormal(2.5, 0.01), scale=3.0)).sample(seed=0)
    assert post.inclusion[[0, 5]] == pytest.approx(0.5, abs=0.05)


@slow
@pytest.mark.parametrize(("power", "same"), [(1, br.Laplace(8.0)), (2, br.Gaussian(16.0))])
def test_bridge_has_the_posteriors_of_laplace_and_gaussian(power, same):
    X, y = regression(30)
    first, second = (
        np.dstack([draws["coef"], draws["coef"] ** 2, draws["sigma"]])
        for seed, prior in enumerate([br.Bridge(8.0, power=power), same])
        for draws in [draws_of(br.Model(X, y, prior).sample(5000, seed=seed))]
    )
    assert standard_errors(first - second, 0).max() < MOST_STANDARD_ERRORS


@pytest.mark.parametrize("family", ["gaussian", pytest.param("binomial", marks=slow)])
@pytest.mark.parametrize("prior", DEFAULTS, ids=repr)
def test_results_work(prior, family):
    X, y = regression(200, family=family)
    model = br.Model(X, y, prior, family, intercept_prior=br.Gaussian(scale=5))
    post, ridge = model.sample(seed=0), br.Model(X, y, br.Gaussian(0.1), family).map()
    assert (post.mode is None) == isinstance(prior, br.Horseshoe)
    assert (post.inclusion is None) != isinstance(prior, br.SpikeSlab)
    assert type(prior).__name__ in repr(post) and "x0" in str(post.compare()) and post.compare().plot()
    assert np.abs(post.predict(X) - ridge.predict(X)).mean() < 0.15 * y.std()
    assert np.isfinite(post.loo().elpd) and post.strength.scale
    assert sorted(post.select().indices[:3]) == [0, 1, 2] and post.select().size < 5
    np.testing.assert_allclose(post.as_prior().center, post.summary()["mean"][1:7])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(post)).predict(X), post.predict(X))
    last = {name: values[0, -1] for name, values in draws_of(post).items()}
    assert -np.inf < model.logp(**last | {"coef": last["coef"] + 1}) < model.logp(**last) < np.inf
    assert np.isfinite(model.sample_prior_predictive(50, seed=0).prior_predictive["y"]).all()
    if post.mode is not None:
        np.testing.assert_allclose(model.map().coef, post.mode.coef, atol=0.05)
        np.testing.assert_array_equal(post.mode.as_prior().center, post.mode.coef)


def sparse_design(seed):
    rng = np.random.default_rng(seed)
    X, truth = rng.normal(size=(100, 500)), np.zeros(500)
    truth[:5] = rng.uniform(1.5, 3, 5) * rng.choice([-1, 1], 5)
    return X, X @ truth + rng.normal(size=100), truth


@slow
@pytest.mark.parametrize("prior", [br.Horseshoe(), br.SpikeSlab()], ids=repr)
def test_sparse_effects_are_covered_and_beat_the_lasso(prior):
    covered, error, lasso_error, doubtful = [], 0.0, 0.0, 0
    for seed in range(20):
        X, y, truth = sparse_design(seed)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", br.ConvergenceWarning)
            summary = br.Model(X, y, prior).sample(seed=seed).summary()[1:501]
        doubtful += any(warning.category is br.ConvergenceWarning for warning in caught)
        covered += list(((summary["lower"] < truth) & (truth < summary["upper"]))[:5])
        error += np.linalg.norm(summary["mean"] - truth) / 20
        lasso_error += np.linalg.norm(br.Model(X, y, br.Laplace()).cv().best.map().coef - truth) / 20
    print(f"coverage {np.mean(covered):.2f}, error {error:.3f}, the lasso's {lasso_error:.3f}, {doubtful} warned")
    assert np.mean(covered) >= 0.9
    assert error < 0.7 * lasso_error
