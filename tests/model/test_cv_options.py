"""Cross-validation's groups and scores against scikit-learn, and what it says of its grid's edge."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.linear_model import LassoCV, LinearRegression
from sklearn.model_selection import GroupKFold, KFold, LeaveOneGroupOut, StratifiedKFold, cross_val_score

import bayesreg as br
from bayesreg.analysis.selection.folds import make_splits
from tests.support.command_line import fails, homes, succeeds
from tests.support.regressions import regression

X, Y = regression()
GRID = np.geomspace(300, 0.01, 8)
SITES = np.random.default_rng(0).choice(list("qwertyui"), 60)
FRAME = pd.DataFrame(X, columns=list("abcdef"), index=np.arange(60)[::-1] + 100).assign(site=SITES, y=Y)
WEIGHTS = np.linspace(0.5, 2, 60)


def errors(model, groups):
    return model.cv(3, strengths=GRID, groups=groups).fold_error


@pytest.mark.parametrize("splitter", [GroupKFold(3), LeaveOneGroupOut()])
def test_group_splitters_give_scikit_learns_errors(splitter):
    peer = LassoCV(alphas=GRID / 60, cv=list(splitter.split(X, Y, SITES)), tol=1e-12, max_iter=10**6).fit(X, Y)
    cv = br.Model(X, Y, standardize=False).cv(splitter, strengths=GRID, groups=SITES)
    assert_allclose(cv.fold_error, peer.mse_path_, rtol=1e-5)


def test_groups_are_dealt_whole_balanced_and_stratified(rng):
    groups = np.repeat(np.arange(60), rng.integers(1, 12, 60))
    y = groups < 10
    data = br.Model(rng.normal(size=(y.size, 2)), y, family="binomial").specification.data
    splits = make_splits(data, 5, 0, groups)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(y.size))
    for train, test in splits:
        assert not set(groups[train]) & set(groups[test])
        assert abs(test.size - y.size / 5) <= 3 and abs(y[test].sum() - y.sum() / 5) <= 3
    assert not np.array_equal(splits[0][1], make_splits(data, 5, 1, groups)[0][1])


@pytest.mark.parametrize("kind", [pd.DataFrame.copy, pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("formula", ["y ~ a + b", "y ~ a + site"])
def test_a_name_is_its_column_whether_or_not_it_is_a_feature(kind, formula):
    model = br.Model.from_formula(formula, kind(FRAME), br.Gaussian())
    assert_array_equal(errors(model, "site"), errors(model, SITES))
    assert "3 folds of 8 groups" in repr(model.cv(3, strengths=GRID, groups="site"))


def test_groups_follow_their_labels_past_dropped_rows():
    frame = FRAME.assign(a=FRAME["a"].where(np.arange(60) % 7 > 0))
    whole = frame.dropna()
    expected = errors(br.Model.from_formula("y ~ a + b", whole), whole["site"].to_numpy())
    with pytest.warns(br.ModelWarning, match="Dropped 9"):
        model = br.Model.from_formula("y ~ a + b", frame, missing="drop")
    original, frame["site"] = frame["site"].sort_values(), "changed later"
    for groups in ("site", SITES, original, whole["site"].sort_values(), whole["site"].tolist()):
        assert_array_equal(errors(model, groups), expected)
    assert_array_equal(errors(copy.deepcopy(model), "site"), expected)
    assert_array_equal(errors(pickle.loads(pickle.dumps(model)), original), expected)


def test_a_pickle_leaves_the_frame_behind():
    stored = pickle.dumps(br.Model.from_formula("y ~ a", FRAME.assign(note="private")))
    assert b"private" not in stored
    with pytest.raises(ValueError, match="pickled model lacks; give the column's values"):
        pickle.loads(stored).cv(groups="site")


@pytest.mark.parametrize(
    ("folds", "groups", "message"),
    [
        (3, "place", "not a column.*'site'"),
        (3, SITES[1:], "each of the 60 rows"),
        (3, 5, "each of the 60 rows"),
        (3, [None, *SITES[1:]], r"no value in 1 of the rows \(first in row 0"),
        (10, "site", "more than the 8 groups.*folds=8"),
        (KFold(3).split(X), "site", "trains and tests on the group of row"),
        (GroupKFold(3), None, "give groups="),
    ],
)
def test_bad_groups_are_named(folds, groups, message):
    with pytest.raises(ValueError, match=message):
        br.Model.from_formula("y ~ a", FRAME).cv(folds, groups=groups)


def double_log_loss(y, prediction, weights):
    return 2 * metrics.log_loss(y, prediction, sample_weight=weights)


@pytest.mark.filterwarnings("ignore:The held-out")
@pytest.mark.parametrize(
    ("family", "scoring", "metric"),
    [
        ("gaussian", "deviance", metrics.mean_squared_error),
        ("gaussian", "neg_mean_absolute_error", metrics.mean_absolute_error),
        ("gaussian", metrics.mean_pinball_loss, metrics.mean_pinball_loss),
        ("binomial", "squared_error", metrics.brier_score_loss),
        ("binomial", "auc", metrics.roc_auc_score),
        ("binomial", "deviance", lambda y, p, sample_weight: double_log_loss(y, p, sample_weight)),
        ("binomial", double_log_loss, lambda y, p, sample_weight: double_log_loss(y, p, sample_weight)),
        ("poisson", "deviance", metrics.mean_poisson_deviance),
        ("poisson", "mae", metrics.mean_absolute_error),
    ],
)
def test_scores_are_scikit_learns(family, scoring, metric):
    y = {"gaussian": Y, "binomial": 1.0 * (Y > 0), "poisson": np.round(np.exp(Y / 3))}[family]
    folds, strengths = list(StratifiedKFold(3).split(X, Y > 0)), [1000, 5, 1]
    cv = br.Model(X, y, family=family, weights=WEIGHTS, standardize=False).cv(
        folds, strengths=strengths, scoring=scoring
    )
    expected = np.empty((3, 3))
    for fold, (train, test) in enumerate(folds):
        for k, strength in enumerate(strengths):
            prior = br.Laplace(strength * WEIGHTS[train].sum() / WEIGHTS.sum())
            mode = br.Model(X[train], y[train], prior, family, weights=WEIGHTS[train]).map()
            expected[k, fold] = metric(y[test], mode.predict(X[test]), sample_weight=WEIGHTS[test])
    assert_allclose(cv.fold_error, expected, rtol=1e-5)
    mean = np.average(expected, axis=1, weights=[WEIGHTS[test].sum() for _, test in folds])
    assert_allclose(cv.error, mean, rtol=1e-5)
    assert cv.best_strength == strengths[mean.argmax() if scoring == "auc" else mean.argmin()]


def test_auc_counts_trials_and_says_that_larger_is_better(rng):
    trials = rng.integers(1, 5, 60)
    events, rows = rng.binomial(trials, 1 / (1 + np.exp(-Y))), np.repeat(np.arange(60), trials)
    outcomes = np.concatenate([np.arange(count) < some for count, some in zip(trials, events, strict=True)])
    folds = list(KFold(3).split(X))
    grouped = br.Model(X, events / trials, family="binomial", weights=trials).cv(folds, strengths=GRID, scoring="auc")
    pairs = [[np.flatnonzero(np.isin(rows, part)) for part in fold] for fold in folds]
    single = br.Model(X[rows], outcomes, family="binomial").cv(pairs, strengths=GRID, scoring="roc_auc")
    assert_allclose(grouped.fold_error, single.fold_error)
    best = single.error.argmax()
    assert single.one_se_strength == GRID[single.error >= single.error[best] - single.se[best]].max()
    assert "AUC (larger is better)" in repr(single) and f"AUC {single.error.max():.5g}" in repr(single)
    assert single.plot(Figure().add_subplot()).get_ylabel() == "held-out AUC (larger is better)"


@pytest.mark.parametrize(
    ("scoring", "message"),
    [
        ("r2", "unknown; give one of 'deviance'"),
        (3, "must be one of"),
        ("auc", "is for family='binomial'"),
        (metrics.r2_score, "larger for a better fit"),
        (lambda estimator, X, y: 0, r"f\(y, prediction\)"),
        (metrics.get_scorer("r2"), r"f\(y, prediction\)"),
        (lambda y, prediction: y - prediction, "one finite number.*shape"),
        (lambda y, prediction: np.nan, "returned nan"),
    ],
)
def test_bad_scores_are_named(scoring, message):
    with pytest.raises((TypeError, ValueError), match=message):
        br.Model(X, Y).cv(3, strengths=GRID, scoring=scoring)


def test_auc_of_one_class_is_refused():
    with pytest.raises(ValueError, match="both classes among the test rows"):
        br.Model(X, Y > 0, family="binomial").cv(KFold(60), strengths=[1], scoring="auc")


def test_a_function_that_takes_no_weights_is_told_and_not_pickled():
    with pytest.warns(br.ModelWarning, match="takes none"):
        cv = br.Model(X, Y, weights=WEIGHTS).cv(3, strengths=GRID, scoring=lambda y, p: np.abs(y - p).mean())
    assert repr(pickle.loads(pickle.dumps(cv))) == repr(cv)


def test_a_ridge_that_ends_at_the_edge_through_the_rows_is_told():
    rng = np.random.default_rng(0)
    wide = rng.standard_normal((100, 200))
    with pytest.warns(br.ModelWarning, match="edge of its grid.*reproduce the 100 rows"):
        cv = br.Model(wide, wide[:, :3] @ [3, -2, 2] + rng.standard_normal(100), br.Gaussian()).cv()
    assert "edge of its grid" in repr(cv)


@pytest.mark.parametrize(("strengths", "end"), [(np.geomspace(200, 50, 200), "weakest"), ([1, 2], "strongest")])
def test_a_grid_that_stops_short_is_told(strengths, end):
    with pytest.warns(br.ModelWarning, match=f"still falls at the {end}"):
        assert end in repr(br.Model(*regression(columns=40)).cv(strengths=strengths))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("prior", [br.Laplace(), br.Gaussian()])
@pytest.mark.parametrize("effect", [0, 1])
def test_least_squares_and_pure_noise_are_no_alarm(prior, effect):
    at_edge = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        columns = rng.standard_normal((200, 4))
        cv = br.Model(columns, effect * columns.sum(axis=1) + rng.standard_normal(200), prior).cv(5, strengths=20)
        at_edge += cv.best_strength in cv.strengths[[0, -1]]
        assert "edge" not in repr(cv)
    assert at_edge


@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
def test_a_ridges_grid_reaches_columns_of_small_spread():
    model = br.Model(X * [1e4, 1, 1, 1, 1, 1], Y, br.Gaussian())
    cv = model.cv(KFold(5))
    least_squares = -cross_val_score(LinearRegression(), X, Y, cv=KFold(5), scoring="neg_mean_squared_error").mean()
    assert cv.strengths.size == 100 and cv.error.min() <= 1.001 * least_squares and "edge" not in repr(cv)


def test_the_command_takes_groups_and_scoring(tmp_path):
    frame, file = homes().assign(street=[f"s{i // 4}" for i in range(40)]), tmp_path / "homes.csv"
    frame.to_csv(file, index=False)
    words = "cv", file, "--target", "price", "--folds", 5, "--points", 10
    out, err = succeeds(*words, "--groups", "Street", "--scoring", "absolute-error")
    model = br.Model(frame.drop(columns="street"), "price", standardize=True)
    assert repr(model.cv(5, strengths=10, groups=frame["street"], scoring="mae")) in out
    assert "7 features" in err and "--ignore street" in out
    assert "--groups 'road' is not in the file" in fails(*words, "--groups", "road")
    assert "use --folds 3" in fails(*words, "--groups", "town")
    assert "different columns" in fails(*words, "--groups", "price")
    assert "--scoring auc is for --family binomial" in fails(*words, "--scoring", "auc")
