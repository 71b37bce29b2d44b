"""Learned strengths, their statement in other units, and learning in steps."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.datasets import load_diabetes

import bayesreg as br
from tests.support.datasets import read_table
from tests.support.regressions import regression, whole_weights

FIXED = [br.Laplace(5), br.Gaussian(5), br.ElasticNet(3, 7), br.ElasticNet(3, 7, factor=2)]


def test_park_and_casellas_posterior_of_the_strength():
    prior = br.Laplace(br.Gamma(1, 1.78, power=2), units="noise")
    posterior = br.Model(*read_table("diabetes", "y"), prior).sample(5000, seed=0)
    l1, ess = posterior.idata.posterior["l1"].values, posterior.summary().loc["l1", "ess_bulk"]
    for level, published in [(0.025, 0.139), (0.5, 0.279), (0.975, 0.486)]:
        # The paper's figures have the error of its own 10,000 Gibbs draws, taken to be worth 2,000.
        assert abs(np.mean(l1 < published) - level) < 3 * np.sqrt(level * (1 - level) * (1 / ess + 1 / 2000))


def test_park_and_casellas_shrinkage():
    X, y = read_table("diabetes", "y")
    table = br.Model(X, y, br.Laplace(0.237, units="noise")).sample(5000, seed=0).compare().table
    assert table["median"].abs().sum() / table["unpenalised"].abs().sum() == pytest.approx(0.59, abs=0.01)


@pytest.mark.parametrize("prior", [br.Laplace(), br.Gaussian(), br.ElasticNet(), br.Laplace(units="noise")], ids=repr)
def test_default_hyperprior_gives_the_same_fit_when_y_is_rescaled(prior):
    X, y = regression()
    base, scaled = (br.Model(X, y * scale, prior).sample(seed=0) for scale in (1, 1e6))
    ours, theirs = base.summary()[:7], scaled.summary()[:7]
    error = ours["sd"] * np.sqrt(2 / ours["ess_bulk"])
    assert (np.abs(theirs["mean"] / 1e6 - ours["mean"]) < 4 * error).all()
    for name, value in base.strength.scale.items():
        assert scaled.strength.scale[name] / 1e6 == pytest.approx(value, rel=0.1)


@pytest.mark.filterwarnings("error::bayesreg.ModelWarning")
def test_model_with_no_options_predicts_as_well_as_cross_validation():
    X, y = regression(rows=2100, columns=20)
    model = br.Model(X[:100], y[:100])
    fits = [linear_model.LassoCV().fit(X[:100], y[:100]), model.map(), model.sample(seed=0)]
    peer, *ours = (np.mean((fit.predict(X[100:]) - y[100:]) ** 2) for fit in fits)
    assert max(ours) < 1.15 * peer


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning", "ignore::bayesreg.ConvergenceWarning")
@pytest.mark.parametrize(("rows", "columns"), [(60, 10), (50, 100)])
@pytest.mark.parametrize("prior", [br.Laplace(), br.Gaussian(), br.ElasticNet()], ids=repr)
def test_predictive_intervals_cover_held_out_rows(prior, rows, columns, rng):
    covered = []
    for seed in range(40):
        X = rng.normal(size=(rows + 200, columns))
        y = X @ rng.laplace(size=columns) / np.sqrt(columns) + rng.normal(size=len(X))
        lower, upper = br.Model(X[:rows], y[:rows], prior).sample(300, chains=2, seed=seed).predict_interval(X[rows:]).T
        covered.append((lower < y[rows:]) & (y[rows:] < upper))
    assert 0.93 < np.mean(covered) < 0.97


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(
    ("name", "response", "drop", "family"),
    [("riboflavin", "y", [], "gaussian"), ("leukemia", "aml", ["train"], "binomial")],
)
def test_strength_mixes_with_thousands_of_columns(name, response, drop, family, standardize):
    model = br.Model(*read_table(name, response, drop), br.Laplace(), family, standardize=standardize)
    l1 = model.sample(seed=0).summary().loc["l1"]
    print(f"{name}, {standardize=}: R-hat {l1['r_hat']:.4f}, {l1['ess_bulk']:.0f} effective draws")
    assert l1["r_hat"] < 1.01 and l1["ess_bulk"] >= 400


@pytest.mark.parametrize("prior", [*FIXED, br.Laplace(), br.ElasticNet(2, 3, units="noise")], ids=repr)
def test_reported_arguments_give_scikit_learn_the_same_mode(prior):
    (X, y), (weights, _) = regression(), whole_weights(60)
    mode = br.Model(X, y, prior, weights=weights, standardize=False).map()
    reported = mode.strength.sklearn
    if reported.estimator == "Ridge":
        peer = linear_model.Ridge(**reported)
    else:
        peer = linear_model.ElasticNet(**reported, tol=1e-13, max_iter=10**5)
    assert_allclose(peer.fit(X, y, sample_weight=weights).coef_, mode.coef, atol=1e-7)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("prior", FIXED, ids=repr)
def test_reported_arguments_give_logistic_regression_the_same_mode(prior):
    X, y = regression(family="binomial")
    mode = br.Model(X, y, prior, "binomial").map()
    arguments = mode.strength.sklearn | {"solver": "saga"}
    peer = linear_model.LogisticRegression(**arguments, tol=1e-10, max_iter=10**5, random_state=0)
    assert_allclose(peer.fit(X, y).coef_[0], mode.coef, atol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("prior", [*FIXED, br.ElasticNet(3, 7, factor=[0, 1, 2, 3, 4, 5])], ids=repr)
def test_reported_glmnet_arguments_lead_back_to_the_prior(prior, family, rng):
    (X, y), (weights, _) = regression(family=family), whole_weights(60)
    reported = br.Model(X, y, prior, family, weights=weights).map().strength.glmnet
    factor, w = np.full(6, prior.factor), rng.normal(size=(3, 6))
    back = br.from_glmnet(*reported.values(), y, family=family, weights=weights, penalty_factor=factor)
    assert_allclose(back.penalty(w), prior.penalty(w))


def test_report_gives_the_scale_and_claims_no_equivalent_that_is_not_one():
    report = br.Model(*regression(), br.Laplace(scale=0.5, center=1), sigma=3).map().strength
    assert report.penalty == pytest.approx({"l1": 18}) and report.scale == pytest.approx({"Laplace scale": 0.5})
    assert report.sklearn == report.glmnet == {}
    assert repr(pickle.loads(pickle.dumps(report))) == "l1 = 18; prior Laplace scale = 0.5"


@pytest.mark.parametrize("standardize", [False, True])
def test_posterior_as_prior_is_a_normal_in_the_users_units(standardize):
    X, y = regression(rows=120)
    first = br.Model(X[:60], y[:60], br.Gaussian(2), standardize=standardize, sigma=2).sample(seed=0)
    prior, summary = pickle.loads(pickle.dumps(first.as_prior(correlated=False))), first.summary()[1:]
    second = br.Model(X[60:], y[60:], prior, standardize=standardize, sigma=2).map()
    centred, precision = X[60:] - X[60:].mean(axis=0), summary["sd"].to_numpy() ** -2
    information = centred.T @ y[60:] / 4 + precision * summary["mean"].to_numpy()
    assert_allclose(second.coef, np.linalg.solve(centred.T @ centred / 4 + np.diag(precision), information), atol=2e-4)


@pytest.mark.parametrize("standardize", [False, True])
def test_mode_as_prior_holds_the_coefficients_that_new_rows_do_not_contradict(standardize):
    X, y = regression(rows=120)
    first = br.Model(X[:100], y[:100], br.Laplace(20), standardize=standardize).map()
    changed = y[100:] + 10 * (X[100:, 5] - X[100:, 5].mean())
    second = br.Model(X[100:], changed, first.as_prior(), standardize=standardize).map()
    assert (second.coef == first.coef).tolist() == [True] * 5 + [False]


def test_a_fit_as_prior_is_matched_by_name(rng):
    import pandas as pd

    frame = pd.DataFrame({"a": rng.standard_normal(40), "town": ["east", "west"] * 20})
    y = 2 * frame["a"] + (frame["town"] == "west")
    first = br.Model(frame, y, br.Gaussian(1)).map()
    second = br.Model(frame[["town", "a"]], y, first.as_prior())
    np.testing.assert_array_equal(second.prior.center, first.coef[[1, 2, 0]])
    third = br.Model(frame.replace("west", "south"), y, first.as_prior())
    np.testing.assert_array_equal(third.prior.center, np.insert(first.coef, 2, 0.0))
    with pytest.raises(ValueError, match="without the feature 'b'"):
        br.Model(frame.assign(b=rng.standard_normal(40)), y, first.as_prior())


def test_a_hyperprior_far_too_narrow_does_not_slow_the_chains_on_collinear_columns():
    X, y = load_diabetes(return_X_y=True)
    post = br.Model(X, y, br.Laplace(scale=br.LogNormal(0, 2)), standardize=True).sample(seed=0)
    assert post.summary()["ess_bulk"].min() > 1500
