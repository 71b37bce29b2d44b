import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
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


@pytest.mark.filterwarnings("error::bayesreg.ModelWarning")
@pytest.mark.parametrize("labels", [_rng.permutation(120), _rng.permutation(500)[:120]], ids=["shuffled", "others"])
def test_rows_are_paired_by_position(labels):
    y, classes, weights = (pd.Series(values, labels) for values in (Y, LABELS, WEIGHTS))
    ridge = {"prior": br.Gaussian(1), "inference": "mode"}
    scaled = StandardScaler().set_output(transform="pandas").fit_transform(X)
    pipeline = make_pipeline(StandardScaler(), BayesianRegressor(**ridge)).set_output(transform="pandas").fit(X, y)
    np.testing.assert_allclose(pipeline[-1].coef_, Ridge(1).fit(scaled, y).coef_, atol=1e-7)
    weights = weights.reset_index(drop=True)
    ours, peer = BayesianClassifier(**ridge), LogisticRegression(tol=1e-12)
    np.testing.assert_allclose(*(each.fit(scaled, classes, weights).coef_ for each in (ours, peer)), atol=1e-6)
    times, cox = pd.DataFrame({"time": np.exp(-y), "status": 1}), BayesianRegressor(family="cox", **ridge)
    unlabelled = scaled.to_numpy(), times.to_numpy(), WEIGHTS
    assert (
        cox.fit(scaled, times, weights).score(scaled, times, weights) == cox.fit(*unlabelled).score(*unlabelled) > 0.7
    )


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3, 1: 0.5}])
@pytest.mark.parametrize("edges", [[-0.5], [0, 1]])
def test_class_weights_are_scikit_learns(edges, class_weight):
    y = np.digitize(Y, edges)
    peer = LogisticRegression(class_weight=class_weight, tol=1e-12).fit(X, y, WEIGHTS)
    ours = BayesianClassifier(br.Gaussian(1), inference="mode", class_weight=class_weight).fit(X, y, WEIGHTS)
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("edges", [[3], [0, 3], [-1, 0, 3]])
def test_bagging_may_leave_a_rare_class_without_weight(edges):
    y = np.digitize(np.minimum(Y, 2), edges)
    y[0] = len(edges)
    ours, peer = (
        BaggingClassifier(each, n_estimators=12, random_state=0).fit(X, y)
        for each in (BayesianClassifier(br.Gaussian(1), inference="mode"), LogisticRegression(tol=1e-12, max_iter=1000))
    )
    assert any(0 not in rows for rows in ours.estimators_samples_)
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-5)
    assert np.isfinite(ours.decision_function(X)).all()


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("absent", ["a", "ac"])
def test_a_class_without_weight_has_no_posterior_probability(absent, class_weight):
    y = np.array(list("abc"))[np.digitize(Y, [0, 1])]
    ours = BayesianClassifier(br.Gaussian(1), class_weight=class_weight).fit(X, y, ~np.isin(y, list(absent)))
    lacking = np.isin(ours.classes_, list(absent))
    assert ours.classes_.tolist() == list("abc") and set(ours.predict(X)) == set("abc") - set(absent)
    assert ours.predict_proba(X)[:, lacking].max() < 1e-300 and not ours.predict_interval(X)[:, lacking].any()
    assert ours.coef_.shape == (3, 4) and ours.feature_importances_.shape == (4,)


def test_a_grid_search_over_a_strength_agrees_with_the_lasso():
    ours = GridSearchCV(
        make_pipeline(StandardScaler(), BayesianRegressor(br.Laplace(), inference="mode")),
        {"bayesianregressor__prior__l1": 96 * np.array([0.01, 0.3])},  # Each fold is fitted to 96 rows.
    ).fit(X, Y)
    peer = GridSearchCV(make_pipeline(StandardScaler(), Lasso(tol=1e-12)), {"lasso__alpha": [0.01, 0.3]}).fit(X, Y)
    np.testing.assert_allclose(ours.cv_results_["mean_test_score"], peer.cv_results_["mean_test_score"], atol=1e-7)


BLOCKS = br.Blocks({"site": br.Gaussian()}, br.Laplace())


@pytest.mark.parametrize(
    ("before", "changes", "after"),
    [
        (None, {"prior__l1": 2}, br.AdaptiveLaplace(2)),
        (None, {"prior__l2": 2, "prior": br.ElasticNet(1, lower=0)}, br.ElasticNet(1, 2, lower=0)),
        (br.Laplace(1), {"prior__scale": 2}, br.Laplace(scale=2)),
        (br.Laplace(1), {"prior__lower": 0}, br.Laplace(1, lower=0)),
        (br.Horseshoe(), {"prior__expected_nonzero": 2}, br.Horseshoe(expected_nonzero=2)),
        (br.Differences(br.Laplace()), {"prior__l1": 2, "prior__order": 2}, br.Differences(br.Laplace(2), order=2)),
        (br.Differences(br.Laplace()), {"prior__prior__l1": 2}, br.Differences(br.Laplace(2))),
        (BLOCKS, {"prior__site_l2": 2, "prior__l1": 3}, br.Blocks({"site": br.Gaussian(2)}, br.Laplace(3))),
        (BLOCKS, {"prior__site__l2": 2, "prior__rest__l1": 3}, br.Blocks({"site": br.Gaussian(2)}, br.Laplace(3))),
    ],
)
def test_a_priors_parameters_can_be_set(before, changes, after):
    estimator = BayesianRegressor(before)
    assert estimator.set_params(**estimator.get_params()).prior is before
    assert clone(estimator.set_params(**changes)).prior == after


def test_other_nested_parameters_can_be_set_and_unknown_ones_are_named():
    estimator = BayesianRegressor(family="student_t").set_params(family__df=3, intercept_prior__scale=5)
    assert (estimator.family, estimator.intercept_prior) == (br.families.StudentT(3), br.Gaussian(scale=5))
    with pytest.raises(ValueError, match="no parameter 'alpha'; it has 'l1'"):
        estimator.set_params(prior__alpha=1)
