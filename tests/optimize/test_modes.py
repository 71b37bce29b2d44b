"""Modes against scikit-learn, glmnet and the optimality conditions."""

import json

import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets, linear_model

import bayesreg as br
from tests.support.datasets import data_file, read_table, standardised
from tests.support.reference import FAMILY_LAWS, assert_optimal, assert_same_mode, base_data

TIGHT = {"tol": 1e-13, "max_iter": 100_000}
every_family = pytest.mark.parametrize("family", list(FAMILY_LAWS))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        linear_model.Lasso(0.3, **TIGHT),
        linear_model.Lasso(0.002, **TIGHT),
        linear_model.ElasticNet(0.01, l1_ratio=0.9, **TIGHT),
        linear_model.Ridge(0.2),
        linear_model.LinearRegression(),
        linear_model.LassoCV(alphas=5, cv=3, **TIGHT),
        linear_model.ElasticNetCV(alphas=5, l1_ratio=[0.5, 0.99], cv=3, **TIGHT),
        linear_model.RidgeCV(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learn_regression(estimator, weighted, rng):
    X, y = datasets.load_diabetes(return_X_y=True)
    weights = rng.uniform(0.5, 3, y.size) if weighted else np.ones(y.size)
    estimator.fit(X, y, sample_weight=weights)
    mode = br.Model(X, y, br.from_sklearn(estimator, weights.sum()), weights=weights).map()
    assert_same_mode(mode, estimator.coef_, estimator.intercept_)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        linear_model.LogisticRegression(C=2, solver="newton-cholesky", **TIGHT),
        linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky", **TIGHT),
        linear_model.LogisticRegression(C=0.05, l1_ratio=1, solver="saga", random_state=0, **TIGHT),
        linear_model.LogisticRegression(C=0.05, l1_ratio=0.5, solver="saga", random_state=0, **TIGHT),
        linear_model.LogisticRegressionCV(Cs=3, cv=2, l1_ratios=[0], solver="newton-cholesky", **TIGHT),
    ],
    ids=["ridge", "none", "lasso", "net", "cv"],
)
def test_scikit_learn_classification(estimator):
    X, y = datasets.load_breast_cancer(return_X_y=True)
    X = standardised(X[:, :10])
    estimator.fit(X, y)
    mode = br.Model(X, y, br.from_sklearn(estimator, y.size), "binomial").map()
    assert_same_mode(mode, estimator.coef_[0], estimator.intercept_[0])


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (linear_model.LassoCV(), "fit it first"),
        (linear_model.LogisticRegression(class_weight="balanced"), "class_weight"),
        (linear_model.LogisticRegression(C=0), "C"),
        (linear_model.LogisticRegression(C=-1), "C"),
        (linear_model.MultiTaskLasso(), "estimator must be"),
        ("lasso", "estimator must be"),
    ],
)
def test_estimators_without_a_prior_are_refused(estimator, message):
    with pytest.raises((ValueError, TypeError), match=message):
        br.from_sklearn(estimator, 10)


@pytest.mark.parametrize("inverse", [2, 2.0, np.float32(2), np.int64(2)])
def test_logistic_c_may_be_any_kind_of_number(inverse):
    assert br.from_sklearn(linear_model.LogisticRegression(C=inverse), 10) == br.Gaussian(0.5)


@pytest.mark.parametrize("number", range(11))
def test_glmnet(number):
    fits = json.loads(data_file("glmnet_fits.json").read_text())
    fit = [fit for fit in fits if fit["family"] in FAMILY_LAWS][number]
    X, y = read_table(fit["file"].removesuffix(".csv.gz"), fit["response"], fit["drop"])
    shared = {"family": fit["family"], "weights": fit["weights"]}
    prior = br.from_glmnet(fit["lambda"], fit["alpha"], y, penalty_factor=fit["penalty_factor"], **shared)
    mode = br.Model(X, y, prior, standardize=fit["standardize"], **shared).map()
    assert_same_mode(mode, np.array([fit["nonzero_coef"].get(name, 0.0) for name in X]), fit["intercept"])


def random_problem(rng, family):
    rows, columns = rng.choice([12, 40, 150]), rng.choice([1, 3, 20, 60, 200])
    X = rng.standard_normal((rows, columns)) + rng.choice([0, 2]) * rng.standard_normal((rows, 1))
    X *= rng.random(X.shape) < rng.choice([0.2, 1])
    y = FAMILY_LAWS[family].simulate(rng, X[:, :3].sum(axis=1), 1.0, 1)
    y[:2] = 0, 1
    weights = rng.uniform(0.1, 4, rows) * (rng.random(rows) > 0.1) if rng.random() < 0.5 else np.ones(rows)
    weights[:2] = 1
    X *= 10 ** (rng.choice([0, 2]) * rng.uniform(-1, 1, columns))
    factor = rng.uniform(0.3, 3, columns)
    factor[0] *= family != "gaussian" or rng.random() < 0.7 or not X[:2, 0].any()
    l1, l2 = 10 ** rng.uniform(-2, 1, 2) * [(1, 0), (0, 1), (1, 1)][rng.integers(3)]
    center = rng.choice([0, 0.1]) * rng.standard_normal(columns) / (np.abs(X).max(axis=0) + 1)
    options = {"weights": weights, "offset": rng.choice([0, 1]) * rng.standard_normal(rows)}
    options |= {"intercept": rng.random() < 0.7, "standardize": rng.random() < 0.5}
    return (
        sparse.csr_array(X) if rng.random() < 0.5 else X,
        y,
        br.ElasticNet(l1, l2, center=center, factor=factor),
        options,
    )


@pytest.mark.filterwarnings("ignore:The mode is not unique")
@every_family
@pytest.mark.parametrize("seeds", [range(150), pytest.param(range(150, 1500), marks=pytest.mark.slow)], ids=str)
def test_random_problems_reach_the_optimum(family, seeds):
    for seed in seeds:
        print("seed", seed)
        X, y, prior, options = random_problem(np.random.default_rng(seed), family)
        assert_optimal(br.Model(X, y, prior, family, **options).map(), X, y, prior, family, **options)


@every_family
@pytest.mark.parametrize("raw", [False, True], ids=["standard", "raw"])
@pytest.mark.parametrize("prior", [br.Gaussian(1), br.Gaussian(1e-4), br.ElasticNet(1e-3, 1)], ids=repr)
def test_hundreds_of_active_columns(family, raw, prior, rng):
    X = rng.standard_normal((50, 1500)) + rng.standard_normal((50, 1))
    y = FAMILY_LAWS[family].simulate(rng, X[:, 0] - X[:, 1], 1.0, 1)
    X = (X + 3) * rng.lognormal(1, 1, 1500) if raw else X
    mode = br.Model(X, y, prior, family).map()
    assert_optimal(mode, X, y, prior, family)
    assert np.count_nonzero(mode.coef) > (50 if raw and prior.l1 else 400)


@pytest.mark.filterwarnings("ignore:The mode is not unique")
@every_family
@pytest.mark.parametrize("prior", [br.Gaussian(0.1), br.Laplace(0.3), br.ElasticNet(0.1, 0.1)], ids=repr)
def test_large_one_hot_design(family, prior, rng):
    levels = np.column_stack(
        [rng.integers(5, size=6000), 5 + rng.zipf(1.3, 6000) % 995, rng.integers(1000, 3000, 6000)]
    )
    X = sparse.csr_array((np.ones(levels.size), levels.ravel(), np.arange(0, levels.size + 1, 3)), (6000, 3000))
    y = FAMILY_LAWS[family].simulate(rng, X @ rng.standard_normal(3000), 1.0, 1)
    mode = br.Model(X, y, prior, family).map()
    assert_optimal(mode, X, y, prior, family)
    assert np.count_nonzero(mode.coef) > 400


@every_family
@pytest.mark.parametrize(
    "prior", [br.Laplace(1e-3), br.Laplace(1e-6), br.Gaussian(1e-8), br.ElasticNet(1e-5, 1e-5)], ids=repr
)
def test_very_weak_penalty_with_more_columns_than_rows(family, prior, rng):
    X = rng.standard_normal((40, 300))
    y = FAMILY_LAWS[family].simulate(rng, X[:, 0], 1.0, 1)
    assert_optimal(br.Model(X, y, prior, family).map(), X, y, prior, family)


def test_falling_short_warns(monkeypatch):
    monkeypatch.setattr("bayesreg.optimize.working_set.MAX_ROUNDS", 0)
    with pytest.warns(br.ConvergenceWarning, match="optimality violation.*stronger prior") as caught:
        mode = br.Model(*base_data(), br.Laplace(1)).map()
    assert not mode.converged and mode.optimality > 1e-6 and "NOT converged" in repr(mode)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(("units", "l1", "l2"), [("penalty", 5, 2), ("absolute", 45, 18), ("noise", 15, 2)])
def test_units_set_the_penalty_at_a_given_sigma(units, l1, l2):
    X, y = base_data()
    mode = br.Model(X, y, br.ElasticNet(5, 2, units=units), sigma=3).map()
    assert_optimal(mode, X, y, br.ElasticNet(l1, l2))
    loss = np.sum((y - mode.predict(X)) ** 2) / 2
    assert mode.objective == pytest.approx(loss + br.ElasticNet(l1, l2).penalty(mode.coef))


@pytest.mark.parametrize("prior", [br.Laplace(scale=0.1), br.Laplace(8, units="noise"), br.Gaussian()], ids=repr)
def test_mode_is_taken_at_the_medians_of_sampled_scales(prior):
    X, y = base_data()
    model = br.Model(X, 3 * y, prior, standardize=False)
    post = model.sample(seed=0)
    for mode in (model.map(), post.mode):
        assert_optimal(mode, X, 3 * y, mode.prior)
    median = post.summary()["median"]
    expected = {"absolute": 10 * median["sigma"] ** 2, "noise": 8 * median["sigma"], "penalty": median.get("l2")}
    assert post.mode.prior.l1 + post.mode.prior.l2 == pytest.approx(expected[prior.units])


def test_rank_deficient_flat_columns_have_no_posterior():
    X, y = base_data()
    for extra in (X[:, 0], np.ones(200), X[:, 0] - 2 * X[:, 1] + 3, np.zeros(200)):
        for matrix in (np.asarray, sparse.csr_array):
            model = br.Model(matrix(np.column_stack([extra, X])), y, br.Laplace(1, factor=[0, 0, 0, 1, 1, 1]))
            with pytest.raises(ValueError, match="improper.*rank deficient"):
                model.sample()


def test_quasi_separation_by_a_flat_column_has_no_optimum():
    X, y = base_data("binomial")
    X[:, 4] = np.arange(200) == np.argmax(y)
    model = br.Model(X, y, br.Laplace(1, factor=[1, 1, 1, 1, 0]), "binomial")
    for fit in (model.map, model.sample):
        with pytest.raises(ValueError, match="no optimum exists"):
            fit()


def test_exact_fit_leaves_sigma_without_a_posterior():
    X, _ = base_data()
    with pytest.raises(ValueError, match="improper.*sigma"):
        br.Model(X, X[:, 0], br.Gaussian(scale=1)).sample(seed=0)
