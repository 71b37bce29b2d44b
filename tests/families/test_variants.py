"""What users do with a fit, for the likelihoods in tests.support.variants."""

from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import sparse, special

import bayesreg as br
from bayesreg.core.capabilities import PairingError
from bayesreg.core.registry import FAMILIES
from bayesreg.estimators import BayesianClassifier, BayesianRegressor
from bayesreg.serving import Scorer
from tests.support.reference import assert_mean
from tests.support.variants import VARIANTS, every_variant, predictors, table


@cache
def fitted(name):
    return VARIANTS[name].model(table(name)).sample(seed=0)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@every_variant
def test_the_mode_meets_the_lasso_s_conditions(name, rng):
    variant, strength = VARIANTS[name], 9.0
    rows = table(name, 150).assign(copies=rng.integers(1, 4, 150), shift=rng.normal(0, 0.2, 150))
    prior = (
        br.Blocks({f"{variant.second}~intercept": br.Flat()}, br.Laplace(strength))
        if variant.second
        else br.Laplace(strength)
    )
    mode = variant.model(rows, prior, variant.fixed, frequency="copies", offset="shift").map()
    cutpoints = getattr(mode.training.family, "cutpoints", ())
    theta, count = np.hstack([mode.coef, mode.intercept, cutpoints]), mode.coef.size

    def log_likelihood(theta):
        eta, second = predictors(rows, mode.feature_names, theta[:count], theta[count])
        parameters = variant.fixed | ({"cutpoints": theta[count + 1 :]} if name == "ordinal" else {})
        return rows.copies @ variant.log_density(rows, eta + rows["shift"].to_numpy(), second, **parameters)

    score = np.array(
        [log_likelihood(theta + step) - log_likelihood(theta - step) for step in 1e-5 * np.eye(theta.size)]
    )
    score *= variant.dispersion(**variant.fixed) / 2e-5
    limit = np.pad([strength * ("intercept" not in each) for each in mode.feature_names], (0, theta.size - count))
    assert mode.converged and (mode.coef == 0).any()
    np.testing.assert_allclose(score[theta != 0], (limit * np.sign(theta))[theta != 0], atol=1e-4)
    assert (np.abs(score) <= limit + 1e-4).all()


@every_variant
def test_a_sparse_matrix_gives_the_frame_s_mode(name):
    variant, rows = VARIANTS[name], table(name)
    rows[["a", "b"]] = rows[["a", "b"]].clip(lower=0)
    options = variant.options | ({variant.second: "~ x1"} if variant.second else {})
    options |= {"status": rows.died} if "died" in rows else {}
    X, family = sparse.csr_array(rows[["a", "b"]].to_numpy()), FAMILIES[variant.family](**variant.fixed)
    mode = br.Model(X, rows.y, br.Laplace(3), family, **options).map()
    expected = variant.model(rows, br.Laplace(3), variant.fixed, "a + b").map()
    np.testing.assert_allclose(mode.coef, expected.coef, atol=1e-6)
    np.testing.assert_allclose(mode.predict(X[:5]), expected.predict(rows[:5]), rtol=1e-5)


@every_variant
def test_means_and_intervals_are_those_of_responses_simulated_here(name, rng):
    variant, post, new = VARIANTS[name], fitted(name), table(name, 5, seed=1)
    eta = post.predict_draws(new, kind="link")
    eta, second = np.moveaxis(eta, -1, 0) if variant.second else (eta, eta)
    draws = post.idata.posterior
    each = {key: draws[key].to_numpy().reshape(len(eta), *draws[key].shape[2:]) for key in variant.parameters}
    if name == "weibull":
        drawn = np.exp(eta) * rng.weibull(1 / each["scale"][:, None], eta.shape)
    elif name == "ordinal":
        drawn = (rng.logistic(eta)[..., None] > each["cutpoints"][:, None]).sum(axis=-1)
    else:
        drawn = variant.simulate(rng, eta.ravel(), second.ravel(), **{key: own.repeat(5) for key, own in each.items()})
    for y in (drawn.reshape(eta.shape), post.predict_draws(new, kind="observation", seed=0)):
        assert_mean((y[None, ..., None] == np.arange(4)) * 1.0 if name == "ordinal" else y[None], post.predict(new))
        if name != "ordinal":
            low, high = post.predict_interval(new, 0.8).T
            slack = 4 * np.sqrt(0.09 / len(y))
            assert max((y < low).mean(axis=0).max(), (y > high).mean(axis=0).max()) < 0.1 + slack
            assert min((y <= low).mean(axis=0).min(), (y >= high).mean(axis=0).min()) > 0.1 - slack


@every_variant
def test_saved_fits_and_scorers_give_the_same(name, tmp_path):
    post, new = fitted(name), table(name, 6, seed=1)
    post.save(tmp_path / "fit.nc")
    copy = br.load(tmp_path / "fit.nc")
    np.testing.assert_array_equal(copy.predict_interval(new), post.predict_interval(new))
    pd.testing.assert_frame_equal(copy.summary(), post.summary())
    assert (repr(copy), repr(copy.compare())) == (repr(post), repr(post.compare()))
    if name == "student_tobit":
        with pytest.raises(PairingError, match="use predict"):
            post.mode.scorer()
        return
    scorer = Scorer.from_json(copy.mode.scorer().to_json())
    assert scorer == post.mode.scorer()
    np.testing.assert_allclose(scorer.score(new), post.mode.predict(new))
    np.testing.assert_allclose(scorer.score(new.iloc[0].to_dict()), post.mode.predict(new)[0])


@every_variant
def test_effects_are_of_the_overall_mean_and_robust_errors_agree(name):
    post, rows = fitted(name), table(name)
    slope = (post.predict(rows.assign(b=rows.b + 1e-4)) - post.predict(rows.assign(b=rows.b - 1e-4))).mean(
        axis=0
    ) / 2e-4
    effects = post.effects(scale="response")["mean"]
    np.testing.assert_allclose(effects[effects.index.get_level_values(-1) == "b"], slope, rtol=1e-4, atol=1e-8)
    assert post.effects(robust=True)["sd"]["a"] == pytest.approx(post.effects()["sd"]["a"], rel=0.25)
    assert post.plot_effect("b").lines


@every_variant
def test_a_right_model_passes_its_checks_and_loo_is_of_its_density(name):
    variant, post, rows = VARIANTS[name], fitted(name), table(name)
    assert not post.check().problems and len(post.check().plot()) == 4
    idata = post.to_idata()
    first = {key: each.to_numpy()[0, 0] for key, each in idata.posterior.items()}
    etas = predictors(rows, post.feature_names, first["coef"], first.get("intercept", 0))
    values = idata.log_likelihood["y"].to_numpy().reshape(-1, len(rows))
    expected = variant.log_density(rows, *etas, **{key: first[key] for key in variant.parameters})
    np.testing.assert_allclose(values[0], expected, atol=1e-6)
    assert post.loo().elpd == pytest.approx(-np.sum(special.logsumexp(-values, axis=0) - np.log(len(values))), abs=0.4)


@every_variant
def test_cross_validation_keeps_the_real_effect(name):
    variant = VARIANTS[name]
    cv = variant.model(table(name), br.Laplace(), variant.fixed).cv(3, strengths=8)
    assert cv.error.min() < cv.error[0] and cv.best.map().coef[0] > 0


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@every_variant
def test_false_alarms_are_rare(name):
    fits = (VARIANTS[name].model(table(name, [80, 200, 600][seed % 3], seed)) for seed in range(40))
    assert sum(bool(model.sample(200, chains=1, warmup=100, seed=0).check().problems) for model in fits) <= 3


@every_variant
def test_the_estimators(name):
    variant, rows = VARIANTS[name], table(name)
    X, prior = rows[["a", "b", "g"]], br.Laplace(2)
    if name == "ordinal":
        y = pd.Series(pd.Categorical.from_codes(rows.y, ["none", "mild", "bad", "awful"], ordered=True))
        estimator = BayesianClassifier(prior, ordinal=True, inference="mode").fit(X, y)
        expected = variant.model(rows, prior).map().predict(X)
        np.testing.assert_allclose(estimator.predict_proba(X), expected[:, ::-1], atol=1e-7)
        assert list(estimator.classes_) == ["awful", "bad", "mild", "none"] and estimator.score(X, y) > 0.3
        return
    options = variant.options | ({variant.second: "~ b"} if variant.second else {})
    y = rows[["y", "died"]] if "died" in rows else rows.y
    estimator = BayesianRegressor(prior, family=variant.family, **options).fit(X, y)
    assert estimator.score(X, y) > (0.6 if "died" in rows else 0) and len(estimator.feature_importances_) == 3
    assert np.isfinite(estimator.predict(X[:5], return_std=True)).all()


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (list("abcab"), {"family": "ordinal"}, r"needs the order of the labels.*pd.Categorical"),
        (
            [1, 2, 3, 1, 2],
            {"family": "ordinal", "weights": [1, 1, 0, 1, 1]},
            "no row of positive weight has the class 3",
        ),
        ([0, 2, -1, 4, 3], {"censor": (0, None)}, r"y\[2\] is -1.0.*Clip y to the bounds"),
        ([0, 0, 1, 1, 0], {"censor": (0, 1)}, "every y is at a bound"),
        ([0, 2, 1, 4, 3], {"censor": (4, 0)}, "the lower first"),
        (
            [0, 2, 1, 4, 3],
            {"family": "poisson", "censor": (0, 4)},
            "applies to family='gaussian' and family='student_t'",
        ),
        ([0, 2, 1, 4, 3], {"zero": "~ 1"}, "zero='~ 1' applies to family='poisson'"),
        ([1, 2, 1, 4, 3], {"family": "poisson", "zero": "~ 1"}, "no row of positive weight has y = 0"),
        ([0, 2, 1, 4, 3], {"family": "poisson", "zero": "x0"}, "a formula with no left side"),
        ([0, 2, -1, 4, 3], {"family": "tweedie"}, r"y\[2\] is -1.0.*zero or positive"),
        ([0.1, 0.5, 1, 0.3, 0.2], {"family": "beta"}, r"y\[2\] is 1.0.*strictly between 0 and 1.*censor="),
        ([10, 50, 20, 30, 20], {"family": "beta"}, "Divide percentages by 100"),
        ([1, 0, 2, 3, 4], {"family": "weibull", "status": 1}, r"y\[1\] is 0.0.*positive times"),
        (
            [1, 2, 3, 4, 5],
            {"family": "cox", "status": 1, "entry": [0, 0, 4, 0, 0]},
            r"entry\[2\] is 4.0.*must be later",
        ),
        (
            [1, 2, 3, 4, 5],
            {"family": "cox", "status": 1, "strata": ["a", None, "b", "a", "b"]},
            r"strata\[1\].*needs a stratum",
        ),
    ],
)
def test_bad_responses(y, options, message):
    with pytest.raises(ValueError, match=message):
        br.Model(np.arange(5.0)[:, None], y, br.Laplace(1), **options)


def test_an_empty_class_is_left_out():
    rows = table("ordinal")
    declared = rows.assign(y=pd.Categorical(rows.y, [0, 1, 7, 2, 3], ordered=True))
    with pytest.warns(br.ModelWarning, match="No row has the class '?7"):
        mode = VARIANTS["ordinal"].model(declared, br.Laplace(1)).map()
    np.testing.assert_allclose(mode.predict(rows), VARIANTS["ordinal"].model(rows, br.Laplace(1)).map().predict(rows))


def test_classes_that_a_column_separates_have_no_flat_fit():
    with pytest.raises(ValueError, match="no optimum exists"):
        br.Model(np.arange(9.0)[:, None], np.arange(9) // 3, br.Flat(), "ordinal").map()


def test_a_zero_part_that_the_rows_cannot_identify_is_shrunk_or_refused():
    rows = table("inflated_poisson")
    rows = rows[(rows.g != "p") | (rows.y > 0)]
    with pytest.raises(ValueError, match="do not identify zero='~ g'.*Leave the prior out"):
        VARIANTS["inflated_poisson"].model(rows, br.Flat(), second="~ g").map()
    summary = VARIANTS["inflated_poisson"].model(rows, second="~ g").sample(seed=0).summary()
    assert summary["median"]["zero~g[p]"] < -1 and summary["ess_bulk"].min() > 400


def test_what_cannot_work_is_refused_by_name():
    import dask.array as da

    for name in ("ordinal", "spread", "hurdle"):
        variant, rows = VARIANTS[name], table(name)
        for call, word in [
            (fitted(name).select, "select"),
            (partial(variant.model(rows, br.Laplace()).sample, method="approx"), "method='approx'"),
        ]:
            with pytest.raises(PairingError, match=rf"{word} needs a likelihood of one linear predictor.*offer\. \w"):
                call()
        with pytest.raises(ValueError, match="needs the rows in memory"):
            options = {variant.second: "~ 1"} if variant.second else {}
            br.Model(da.from_array(rows[["a", "b"]].to_numpy()), rows.y.to_numpy(), family=variant.family, **options)


@pytest.mark.parametrize("name", ["tweedie", "beta"])
@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
def test_rows_on_dask_and_the_approximation(name):
    import dask.array as da

    variant, rows = VARIANTS[name], table(name, 1500)
    X, family = rows[["a", "b"]].to_numpy(), FAMILIES[variant.family](**variant.fixed)
    here, parts = (
        br.Model(each, rows.y.to_numpy(), br.Laplace(3), family, **variant.options)
        for each in (X, da.from_array(X, (500, 2)))
    )
    np.testing.assert_allclose(parts.map().coef, here.map().coef, rtol=1e-6)
    learning = br.Model(X, rows.y, br.Laplace(3), variant.family, **variant.options)
    exact, near = (learning.sample(method=method, seed=0).summary() for method in ("auto", "approx"))
    assert (np.abs(near["mean"] - exact["mean"]) < 0.3 * exact["sd"]).all()
    np.testing.assert_allclose(near["sd"][:3], exact["sd"][:3], rtol=0.15)
