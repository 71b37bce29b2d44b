"""post.select() against planted effects and a projection written again with scikit-learn."""

import pickle
import re
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special, stats
from sklearn import linear_model

import bayesreg as br
from bayesreg.analysis.selection.columns import select_columns
from bayesreg.fitting.refitting import refit
from bayesreg.records.draws import FlatDraws
from bayesreg.results.selection import Selection
from tests.support.reference import FAMILY_LAWS, base_data

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::FutureWarning:sklearn")
every_family = pytest.mark.parametrize("family", list(FAMILY_LAWS))


def planted(family, rows, columns, effect=1.0):
    rng = np.random.default_rng(3)
    X = rng.standard_normal((rows, columns))
    effect *= {"gaussian": 1.5, "binomial": 2.0, "poisson": 0.6}[family]
    return X, FAMILY_LAWS[family].simulate(rng, 0.5 + effect * X[:, [7, 2, 11]] @ [1, -1, 1], 1.0, 1)


def fit_by_peer(family, X, mean, weights, offset):
    """The intercept and coefficients closest to a mean response. A binomial offset must be 0."""
    options = {"solver": "newton-cholesky", "tol": 1e-11}
    if family == "gaussian":
        fit = linear_model.LinearRegression().fit(X, mean - offset, weights)
    elif family == "poisson":
        fit = linear_model.PoissonRegressor(alpha=0, **options).fit(X, mean / np.exp(offset), weights * np.exp(offset))
    else:
        halves = np.r_[weights * mean, weights * (1 - mean)]
        fit = linear_model.LogisticRegression(C=1e12, **options).fit(np.r_[X, X], np.repeat([1, 0], len(X)), halves)
    return np.r_[fit.intercept_, fit.coef_.ravel()]


@every_family
def test_planted_effects_are_recovered(family):
    X, y = planted(family, 300, 20)
    selection = br.Model(X, y, br.Laplace(3), family).sample(seed=0).select()
    assert sorted(selection.indices) == [2, 7, 11] and selection.size == 3
    assert list(selection.curve["size"]) == list(range(7))
    assert list(np.flatnonzero(selection.coef)) == [2, 7, 11]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
@every_family
def test_planted_effects_enter_first_with_more_columns_than_rows(family):
    X, y = planted(family, 120, 150)
    selection = br.Model(X, y, br.Laplace(4), family).sample(2000, seed=0).select()
    assert sorted(selection.steps[3].columns) == [2, 7, 11]


@every_family
def test_pure_noise_gives_no_columns(family):
    X, y = planted(family, 300, 20, effect=0)
    selection = br.Model(X, y, br.Laplace(3), family).sample(seed=0).select()
    assert selection.features == () and not selection.coef.any() and "none" in repr(selection)
    np.testing.assert_allclose(selection.predict(X), y.mean(), rtol=0.02)


@every_family
def test_search_and_fit_match_an_independent_projection(family, rng):
    X, y = planted(family, 200, 12)
    X += 0.5 * X[:, [0]] + 3
    weights, offset = rng.integers(0, 4, 200), rng.normal(0, 0.2, 200) * (family != "binomial")
    center = np.full(12, 0.02) * (family != "binomial")
    prior = br.Laplace(2, center=center, factor=np.arange(12) != 5)
    post = br.Model(X, y, prior, family, weights=weights, offset=offset).sample(seed=0)
    selection, mean, law, base = post.select(), post.predict(X, offset), FAMILY_LAWS[family], offset + X @ center

    def predictor(columns):
        fit = fit_by_peer(family, X[:, columns], mean, weights, base)
        return base + fit[0] + X[:, columns] @ fit[1:]

    chosen = [5]
    while len(chosen) < selection.size:
        others = [j for j in range(12) if j not in chosen]
        chosen.append(max(others, key=lambda j: weights @ law.log_likelihood(predictor([*chosen, j]), mean, 1.0)))
    assert list(selection.indices) == chosen and selection.size >= 4
    np.testing.assert_array_equal(np.delete(selection.coef, chosen), np.delete(center, chosen))
    np.testing.assert_allclose(selection.predict(X, offset), law.mean(predictor(chosen)), rtol=1e-6, atol=1e-7)
    with pytest.raises(ValueError, match="max_size=0 is fewer than the 1 unpenalised"):
        post.select(max_size=0)


@pytest.mark.filterwarnings("ignore:No set of up to")
@pytest.mark.parametrize("family", ["gaussian", "binomial", pytest.param("poisson", marks=pytest.mark.slow)])
def test_curve_matches_a_plain_cross_validation_of_the_search(family, rng):
    """Each fold's draws favour other columns, so a score that borrowed another search would differ."""
    (X, y), law, trained = planted(family, 100, 12, effect=0.4), FAMILY_LAWS[family], []

    def draws(centre):
        coef, intercept = rng.normal(centre, 0.05, (20, 12)), rng.normal(0.5, 0.05, 20)
        return FlatDraws(coef, intercept, rng.uniform(0.9, 1.1, 20).view([("sigma", float)]))

    def refit(rows, count, seed):
        trained.append((rows, draws(rng.normal(0, 0.2, 12))))
        return trained[-1][1]

    def density(eta, sigma, y):
        if family == "gaussian":
            return stats.norm.logpdf(y, eta.mean(axis=0), np.sqrt(eta.var(axis=0) + np.mean(sigma**2)))
        return special.logsumexp(law.log_likelihood(eta, y, 1.0), axis=0) - np.log(20)

    model = br.Model(X, y, br.Laplace(1), family)
    everything = draws(0.3).take(np.tile(np.arange(20), 5))
    training = model.specification.training
    curve = Selection(training, *select_columns(training, training.data, everything, refit, 1)).curve
    whole, part = np.full((2, 100), np.nan)
    for train, own in trained:
        coef, intercept, parameters = own.coef, own.intercept, own.parameters
        sigma = parameters["sigma"]
        test, eta = np.setdiff1d(np.arange(100), train), intercept[:, None] + coef @ X.T

        def project(j, mean, train=train):
            fit = fit_by_peer(family, X[train][:, [j]], mean[train], np.ones(90), 0.0)
            return fit[0] + fit[1] * X[:, j]

        mean = law.mean(eta).mean(axis=0)
        first = np.argmax([law.log_likelihood(project(j, mean), mean, 1.0)[train].sum() for j in range(12)])
        projected = np.array([project(first, each) for each in law.mean(eta)])
        wider = np.sqrt(sigma**2 + np.mean((eta - projected)[:, train] ** 2, axis=1))
        whole[test], part[test] = density(eta[:, test], sigma, y[test]), density(projected[:, test], wider, y[test])
    found = curve.loc[1, ["elpd", "elpd_diff", "dse"]].to_numpy(float)
    np.testing.assert_allclose(found, [part.sum(), np.sum(part - whole), 10 * np.std(part - whole)], atol=0.02)


def test_a_refit_knows_nothing_of_the_held_out_rows():
    X, y = base_data()
    first, second = (
        refit(
            br.Model(X * scale[:, None], y * scale, br.Laplace(), standardize=True).specification,
            False,
            np.arange(150),
            50,
            0,
        )
        for scale in (np.ones(200), np.where(np.arange(200) < 150, 1, -3))
    )
    np.testing.assert_array_equal(first.coef, second.coef)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning", "ignore::bayesreg.ConvergenceWarning")
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("shape", [(100, 20), (60, 150)])
def test_pure_noise_seldom_gives_a_column(family, shape):
    sizes = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X, y = rng.standard_normal(shape), FAMILY_LAWS[family].simulate(rng, np.zeros(shape[0]), 1.0, 1)
        sizes.append(br.Model(X, y, family=family).sample(250, seed=0).select().size)
    assert np.count_nonzero(sizes) <= 1


def test_a_fold_that_cannot_be_refitted_is_told():
    X, y = base_data()
    lone = np.column_stack([X, np.arange(200) == 0])
    post = br.Model(lone, y, br.Laplace(1, factor=np.arange(6) < 5)).sample(seed=0)
    with pytest.warns(br.ModelWarning, match="For 1 of the 10 folds.*optimistic"):
        assert list(post.select().indices) == [5, 0, 1, 2]


def test_levels_are_printed_against_the_rest_of_their_category(rng):
    frame = pd.DataFrame({"sex": rng.choice(["f", "m"], 200), "town": rng.choice(list("ABCDE"), 200)})
    y = 9 * (frame.town == "B") + 3 * (frame.sex == "m") - 3 * (frame.town == "D") + rng.normal(size=200)
    selection = br.Model(frame, y, br.Laplace(1)).sample(seed=0).select()
    assert selection.size == 3 and selection.features[0] == "town[B]"
    assert re.search(
        r": town \(B, D against the other 3 levels\), sex \((m against f|f against m)\)\)", repr(selection)
    )


def test_all_the_columns_are_the_whole_posterior():
    X, y = base_data()
    twins = np.column_stack([X[:, :3], X[:, 0], np.zeros(200), np.full(200, 7)])
    curve = br.Model(twins, y, br.Laplace(1)).sample(seed=0).select().curve
    assert len(curve) == 4 and curve.loc[3, "elpd_diff"] == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_sparse_rows_exact_zeros_and_no_mode(family, intercept, monkeypatch):
    X, y = planted(family, 200, 12)
    X *= np.abs(X) > 0.5
    post = br.Model(X, y, br.Laplace(2), family, intercept=intercept).sample(seed=0)
    coef = post.coef * (np.abs(post.coef) > 0.5)
    draws = replace(post.flat, coef=coef.reshape(-1, 12))
    monkeypatch.setattr("bayesreg.fitting.refitting.refit", lambda *_: draws)
    first, second = (
        replace(post, coef=coef, mode=None, specification=post.specification.replace(data=data)).select()
        for data in (br.Model(rows, y, family=family).specification.data for rows in (X, sparse.csr_array(X)))
    )
    assert sorted(first.indices[:3]) == [2, 7, 11] and (first.intercept != 0) == intercept
    np.testing.assert_allclose(first.coef, second.coef, atol=1e-7)
    np.testing.assert_allclose(first.curve["elpd"][:4], second.curve["elpd"][:4], atol=1e-3)


@pytest.mark.slow
def test_many_rows_are_subsampled():
    X, y = base_data(rows=100_000)
    post = br.Model(X, y, br.Laplace(1)).sample(seed=0)
    br.Model(X[:200], y[:200], br.Laplace(1)).sample(seed=0).select()  # Imports are not counted.
    tracemalloc.start()
    selection, peak = post.select(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000 * 400 * 8 and "10,000 of the 100,000 rows" in repr(selection)
    assert selection.size == 3
    # Each row's log density has mean -log(2 pi e) / 2 and variance 1 / 2.
    assert abs(selection.curve.loc[3, "elpd"] / 100_000 + np.log(2 * np.pi * np.e) / 2) < 4 * np.sqrt(0.5 / 10_000)


def test_falling_short_warns_and_too_few_draws_are_refused():
    model = br.Model(*base_data(), br.Laplace(1))
    with pytest.warns(br.ModelWarning, match="No set of up to 1 columns.*Raise max_size"):
        selection = model.sample(seed=0).select(max_size=1)
    assert list(selection.indices) == [0] and "NO size" in repr(selection)
    with pytest.warns(br.ConvergenceWarning), pytest.raises(ValueError, match="at least 100 draws"):
        model.sample(10, seed=0).select()


def test_result_is_repeatable_immutable_and_drawn_as_text():
    from matplotlib.figure import Figure

    X, y = base_data()
    post = br.Model(pd.DataFrame(X, columns=["$a_$", "b", "c", "d", "e"]), y, br.Laplace(1)).sample(seed=0)
    selection = pickle.loads(pickle.dumps(post.select()))
    assert selection.features[:3] == ("$a_$", "b", "c") and selection.curve.equals(post.select().curve)
    assert not selection.coef.flags.writeable
    with pytest.raises(AttributeError, match="immutable"):
        selection.size = 2
    ax = selection.plot(Figure().add_subplot())
    ax.figure.draw_without_rendering()
    assert ax.get_xticklabels()[1].get_text() == "$a_$  1"
