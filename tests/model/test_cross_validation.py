"""Cross-validation, against scikit-learn and against plain loops."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import ElasticNetCV, LassoCV
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, TimeSeriesSplit

import bayesreg as br
from bayesreg.analysis.selection.folds import make_splits
from tests.support.regressions import regression, whole_weights

GRID = np.geomspace(100, 0.5, 12)
EXACT = {"tol": 1e-12, "max_iter": 10**6}


@pytest.mark.parametrize("weights", [None, whole_weights(60)[0]])
@pytest.mark.parametrize("folds", [KFold(7, shuffle=True, random_state=0), TimeSeriesSplit(2)])
def test_same_errors_and_choice_as_lasso_cv(folds, weights):
    X, y = regression(columns=12)
    total = 60 if weights is None else weights.sum()
    cv = br.Model(X, y, weights=weights, standardize=False).cv(folds, strengths=GRID)
    peer = LassoCV(alphas=GRID / total, cv=folds, **EXACT).fit(X, y, sample_weight=weights)
    assert_allclose(cv.fold_error, peer.mse_path_, rtol=1e-5)
    assert cv.best_strength == pytest.approx(total * peer.alpha_)
    assert_allclose(cv.best.map().coef, peer.coef_, atol=1e-7)


def test_same_mix_as_elastic_net_cv():
    X, y = regression(columns=12)
    cv = br.Model(X, y, br.ElasticNet(), standardize=False).cv(KFold(5), strengths=GRID, l1_ratio=[0.2, 0.9, 0.5])
    peer = ElasticNetCV(alphas=GRID / 60, l1_ratio=[0.2, 0.9, 0.5], cv=KFold(5), **EXACT).fit(X, y)
    assert cv.l1_ratio == peer.l1_ratio_
    assert_allclose(cv.best.map().coef, peer.coef_, atol=1e-7)


@pytest.mark.parametrize("storage", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("family", "metric"), [("gaussian", mean_squared_error), ("binomial", log_loss)])
def test_each_fold_is_standardised_on_its_own(family, metric, storage):
    X, y = regression(family=family)
    X[0] *= 5
    weights, offset, strengths = np.linspace(0.5, 2, 60), np.linspace(-1, 1, 60), [10, 1, 0.001]
    model = br.Model(storage(X), y, family=family, weights=weights, offset=offset, standardize=True)
    cv = model.cv(KFold(3), strengths=strengths)
    for fold, (train, test) in enumerate(KFold(3).split(X)):
        w = weights[train]
        scaled = X / np.sqrt(np.diag(np.cov(X[train].T, aweights=w, ddof=0)))
        for k, strength in enumerate(strengths):
            prior = br.Laplace(strength * w.sum() / weights.sum())
            mode = br.Model(scaled[train], y[train], prior, family, weights=w, offset=offset[train]).map()
            error = metric(y[test], mode.predict(scaled[test], offset[test]), sample_weight=weights[test])
            assert cv.fold_error[k, fold] == pytest.approx(error, rel=1e-5)


def test_one_standard_error_choice_does_not_depend_on_the_order_of_strengths(rng):
    model = br.Model(*regression(columns=12))
    cv = model.cv(strengths=GRID)
    mean, se = cv.fold_error.mean(axis=1), cv.fold_error.std(axis=1, ddof=1) / np.sqrt(10)
    assert cv.one_se.prior.l1 == GRID[mean <= mean.min() + se[mean.argmin()]].max() > cv.best.prior.l1
    shuffled = model.cv(strengths=rng.permutation(GRID))
    assert (shuffled.best_strength, shuffled.one_se_strength) == (cv.best_strength, cv.one_se_strength)


def test_seed_sets_the_result_and_cores_do_not():
    model = br.Model(*regression(family="binomial"), br.ElasticNet(), "binomial")
    one, two, other = (
        model.cv(4, strengths=10, l1_ratio=[0, 0.5, 1], seed=seed, cores=cores).fold_error
        for seed, cores in [(0, 1), (0, 2), (1, 1)]
    )
    assert_array_equal(one, two)
    assert not np.array_equal(one, other)


def rare_events(count):
    return br.Model(regression(rows=300)[0], np.arange(300) < count, family="binomial")


def test_rare_events_are_dealt_evenly():
    splits = make_splits(rare_events(5).specification.data, 5, 0)
    assert [(np.sum(test < 5), test.size) for _, test in splits] == [(1, 60)] * 5
    assert all(sorted([*train, *test]) == list(range(300)) for train, test in splits)


def test_too_few_events_are_explained():
    with pytest.warns(br.ModelWarning, match="folds=3"):
        assert np.isfinite(rare_events(3).cv(5, strengths=5).error).all()
    with pytest.raises(ValueError, match="cannot stratify"):
        rare_events(1).cv()
    with pytest.raises(ValueError, match=r"fold 0.*one class"):
        rare_events(5).cv(KFold(3))


def test_splitter_equals_its_pairs_of_rows():
    X, y = regression(family="binomial")
    model, splitter = br.Model(X, np.where(y, "yes", "no"), family="binomial"), StratifiedKFold(3)
    assert_array_equal(model.cv(splitter, strengths=8).error, model.cv(splitter.split(X, y), strengths=8).error)


def test_choice_at_the_end_of_the_grid_warns():
    with pytest.warns(br.ModelWarning, match="still falls"):
        br.Model(*regression()).cv(strengths=[100, 50])


def test_rows_both_trained_and_tested_on_are_refused():
    rows = np.arange(60)
    with pytest.raises(ValueError, match="fold 1 both trains and tests on row 29"):
        br.Model(*regression()).cv([(rows[:30], rows[30:]), (rows[29:], rows[:30])])


@pytest.mark.parametrize(
    "folds",
    [1, 61, 2.5, True, "ten", None, [], GroupKFold(3), KFold, [0, 1] * 30, [(0, 1), (1, 0)],
     [([0, 1], [60])] * 2, [([0, 1], [])] * 2],
)  # fmt: skip
def test_bad_folds_are_named(folds):
    with pytest.raises((ValueError, TypeError), match="folds"):
        br.Model(*regression()).cv(folds)


@pytest.mark.parametrize(
    ("prior", "ratio"), [(br.Laplace(), 0.5), (br.ElasticNet(), 1.5), (br.ElasticNet(), []), (br.ElasticNet(), "a")]
)
def test_bad_mixes_are_named(prior, ratio):
    with pytest.raises((ValueError, TypeError), match="l1_ratio"):
        br.Model(*regression(), prior).cv(l1_ratio=ratio)


def test_result_pickles_and_prints():
    cv = br.Model(*regression()).cv(4, strengths=GRID)
    copy = pickle.loads(pickle.dumps(cv))
    assert repr(copy) == repr(cv) and "4 folds" in repr(cv) and repr(cv.one_se.prior) in repr(cv)
    assert_array_equal(copy.best.map().coef, cv.best.map().coef)
