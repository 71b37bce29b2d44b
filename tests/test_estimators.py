import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.linear_model import Lasso, LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import bayesreg as br
from bayesreg.estimators import BayesianClassifier, BayesianRegressor

_rng = np.random.default_rng(0)
X = _rng.normal(size=(120, 4))
ETA = 0.5 + X @ [1, 0, -0.5, 0]
Y, COUNTS = ETA + _rng.normal(size=120), _rng.poisson(np.exp(ETA))
LABELS = np.where(_rng.logistic(size=120) < ETA, "yes", "no")
WEIGHTS = _rng.integers(0, 4, 120)

SAMPLED_WEIGHTS = {
    f"check_sample_weight_equivalence_on_{kind}_data": "weighted and repeated rows agree only to Monte Carlo error"
    for kind in ("dense", "sparse")
}


@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        BayesianRegressor(br.ElasticNet(0.1, 0.1), inference="mode"),
        BayesianRegressor(br.Gaussian(1), family="poisson", inference="mode"),
        BayesianClassifier(br.ElasticNet(0.1, 0.1), inference="mode"),
    ],
    ids=repr,
)
def test_scikit_learns_checks_pass_for_the_mode(estimator):
    check_estimator(estimator)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning", "ignore::bayesreg.ConvergenceWarning")
@pytest.mark.parametrize("estimator", [BayesianRegressor(), BayesianClassifier()], ids=repr)
def test_scikit_learns_checks_pass_for_the_posterior(estimator):
    check_estimator(estimator, expected_failed_checks=SAMPLED_WEIGHTS)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_the_mode_is_scikit_learns_lasso(container):
    peer = Lasso(0.1, tol=1e-12).fit(X, Y, WEIGHTS)
    ours = BayesianRegressor(br.Laplace(0.1 * WEIGHTS.sum()), inference="mode").fit(container(X), Y, WEIGHTS)
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-7)
    np.testing.assert_allclose(ours.predict(container(X)), peer.predict(X), atol=1e-6)
    assert ours.posterior_ is None and ours.intercept_ == ours.mode_.intercept


def test_the_mode_is_scikit_learns_poisson_and_logistic_fit():
    peer = PoissonRegressor(alpha=1 / 120, solver="newton-cholesky", tol=1e-12).fit(X, COUNTS)
    ours = BayesianRegressor(br.Gaussian(1), family="poisson", inference="mode").fit(X, COUNTS)
    np.testing.assert_allclose(ours.predict(X), peer.predict(X), rtol=1e-6)
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, LABELS)
    ours = BayesianClassifier(br.Gaussian(1), inference="mode").fit(X, LABELS)
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-6)
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-6)
    np.testing.assert_array_equal(ours.predict(X), peer.predict(X))


def test_the_posterior_predicts_as_the_conjugate_normal_does():
    ours = BayesianRegressor(br.Gaussian(2), sigma=1.5, fit_intercept=False).fit(X[:8], Y[:8])
    covariance = 1.5**2 * np.linalg.inv(X[:8].T @ X[:8] + 2 * np.eye(4))
    mean = Ridge(2, fit_intercept=False).fit(X[:8], Y[:8]).predict(X)
    variance = np.sum(X @ covariance * X, axis=1)
    effective = ours.posterior_.summary()["ess_bulk"].min() / 2  # Squares mix no faster than the draws themselves.
    predicted, sd = ours.predict(X, return_std=True)
    assert (abs(predicted - mean) < 4 * np.sqrt(variance / effective)).all()
    assert (abs(sd**2 - 1.5**2 - variance) < 4 * variance * np.sqrt(2 / effective)).all()
    np.testing.assert_allclose(predicted, X @ ours.coef_)
    for kind, spread in (("mean", variance), ("observation", variance + 1.5**2)):
        levels = stats.norm.cdf(ours.predict_interval(X, 0.8, kind), mean[:, None], np.sqrt(spread)[:, None])
        assert abs(levels - [0.1, 0.9]).max() < 4 * np.sqrt(0.09 / effective)


def test_the_spread_of_a_count_is_that_of_the_mixture():
    ours = BayesianRegressor(br.Gaussian(1), family="poisson").fit(X, COUNTS)
    draws = ours.posterior_.idata.posterior
    rates = np.exp(draws["coef"].values @ X[0] + draws["intercept"].values).reshape(-1, 1)
    counts = np.arange(100)
    mixture = stats.rv_discrete(values=(counts, stats.poisson.pmf(counts, rates).mean(axis=0)))
    np.testing.assert_allclose(np.ravel(ours.predict(X[:1], return_std=True)), [mixture.mean(), mixture.std()])


def test_the_classifier_averages_probabilities_over_the_models_draws():
    ours = BayesianClassifier(random_state=3).fit(X, LABELS)
    post = br.Model(X, LABELS, family="binomial").sample(seed=3)
    np.testing.assert_allclose(ours.predict_proba(X)[:, 1], post.predict(X), rtol=1e-9)
    np.testing.assert_allclose(ours.predict_interval(X, 0.9), post.predict_interval(X, 0.9, "mean"), rtol=1e-9)
    assert ours.mode_.scorer().classes == ("no", "yes")
    far = ours.decision_function(np.outer([1e3, 2e3], [1, 0, 0, 0]))
    assert 40 < far[0] < far[1] < np.inf


def test_a_grid_search_over_priors_in_a_pipeline_agrees_with_ridge():
    strengths = [0.1, 10, 1000]
    ours = GridSearchCV(
        make_pipeline(StandardScaler(), BayesianRegressor(inference="mode")),
        {"bayesianregressor__prior": [br.Gaussian(strength) for strength in strengths]},
    ).fit(X, Y)
    peer = GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": strengths}).fit(X, Y)
    np.testing.assert_allclose(ours.cv_results_["mean_test_score"], peer.cv_results_["mean_test_score"], atol=1e-7)


def test_more_classes_together_or_one_against_the_rest():
    y, ours = np.digitize(Y, [0, 1]), BayesianClassifier(br.Gaussian(1), inference="mode")
    together = LogisticRegression(tol=1e-12, solver="newton-cholesky").fit(X, y)
    np.testing.assert_allclose(ours.fit(X, y).predict_proba(X), together.predict_proba(X), atol=1e-6)
    ours, peer = (OneVsRestClassifier(each).fit(X, y) for each in (ours, LogisticRegression(tol=1e-10)))
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-6)


def test_a_frames_categories_are_encoded_and_its_names_kept():
    frame = pd.DataFrame({"size": X[:, 0], "answer": LABELS})
    ours = BayesianRegressor(br.Gaussian(1), inference="mode").fit(frame, Y)
    dummies = pd.get_dummies(frame, dtype=float)
    np.testing.assert_allclose(ours.predict(frame), Ridge(1).fit(dummies, Y).predict(dummies), atol=1e-6)
    assert list(ours.feature_names_in_) == ["size", "answer"] and ours.mode_.feature_names[0] == "size"
    with pytest.raises(ValueError, match="feature names"):
        ours.predict(frame.rename(columns={"size": "other"}))


def test_an_unseen_level_is_as_uncertain_as_the_posterior_makes_it():
    frame = pd.DataFrame({"size": X[:, 0], "group": np.array(list("abcd"))[WEIGHTS]})
    new = pd.DataFrame({"size": 1.0, "group": ["a", "new"]})
    ours = BayesianClassifier(br.Gaussian(1)).fit(frame, LABELS)
    np.testing.assert_allclose(ours.predict_proba(new)[:, 1], ours.posterior_.predict(new), rtol=1e-9)
    seen, unseen = BayesianRegressor(br.Gaussian(scale=3)).fit(frame, Y).predict(new, return_std=True)[1]
    assert seen < 3 < unseen


@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
def test_data_without_noise_are_fitted_with_a_warning():
    with pytest.warns(br.ModelWarning, match="fit y exactly"):
        ours = BayesianRegressor().fit(X, ETA)
    np.testing.assert_allclose(ours.coef_, [1, 0, -0.5, 0], atol=1e-3)


def test_the_mode_has_no_intervals():
    ours = br.estimators.BayesianRegressor(br.Laplace(1), inference="mode").fit(X, Y)
    for ask in (ours.predict_interval, lambda rows: ours.predict(rows, return_std=True)):
        with pytest.raises(ValueError, match="inference='posterior'"):
            ask(X)


@pytest.mark.parametrize(
    "option", [{"family": "binomial"}, {"inference": "map"}, {"prior": "l1"}, {"fit_intercept": 2}]
)
def test_a_bad_parameter_is_named(option):
    with pytest.raises((ValueError, TypeError), match=next(iter(option))):
        BayesianRegressor(**option).fit(X, Y)
