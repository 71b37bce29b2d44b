"""What users do with a fit, for the families in tests.support.likelihoods."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from scipy import special

import bayesreg as br
from bayesreg.core.capabilities import PairingError
from bayesreg.estimators import BayesianClassifier, BayesianRegressor
from bayesreg.serving import Scorer
from tests.support.datasets import r_table
from tests.support.likelihoods import BY_ROWS, LAWS, every_law, simulated
from tests.support.reference import assert_mean

LABELS = np.array(["tram", "bus", "car"])


def table(name, rows=200, seed=0):
    """A frame with a number, a 0/1 column, a category and the response; and the arguments that go with it."""
    X, y, _ = simulated(name, rows, seed=seed)
    frame = pd.DataFrame(
        {"a": X[:, 0], "b": X[:, 1], "on": 1.0 * (X[:, 2] > 0), "g": np.array(list("pqr"))[np.arange(rows) % 3]}
    )
    if name == "cox":
        return frame.assign(y=y[:, 0], died=y[:, 1] == 1), {"status": "died"}
    return frame.assign(y=LABELS[y] if name == "multinomial" else y), {}


@cache
def fitted(name):
    frame, options = table(name)
    return br.Model(frame, "y", br.Laplace(), name, **options).sample(seed=0)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@every_law
def test_predictions_are_the_draws_own(name):
    post, new = fitted(name), table(name, 6, seed=1)[0]
    draws, eta = post.idata.posterior, post.predict_draws(new, kind="link")
    X = np.column_stack([new[["a", "b", "on"]], pd.get_dummies(new.g)]).astype(float)
    coef = draws["coef"].to_numpy().reshape(4000, *LAWS[name].predictors, 6)
    if name == "cox":
        X = X - np.append(table(name)[0][["a", "b", "on"]].mean(), np.bincount(np.arange(200) % 3) / 200)
    level = 0 if name == "cox" else draws["intercept"].to_numpy().reshape(4000, 1, *LAWS[name].predictors)
    np.testing.assert_allclose(eta, np.moveaxis(coef @ X.T, -1, 1) + level, atol=1e-10)
    mean = special.softmax(eta, axis=2) if name == "multinomial" else eta if name == "student_t" else np.exp(eta)
    np.testing.assert_allclose(post.predict(new), mean.mean(axis=0))
    ends = np.moveaxis(np.quantile(mean, [0.05, 0.95], axis=0), 0, -1)
    np.testing.assert_allclose(post.predict_interval(new, 0.9, "mean"), ends, rtol=1e-4)
    assert set(post.summary().index) >= set(LAWS[name].parameters) <= set(draws)
    with pytest.warns(br.ModelWarning, match="never"):
        assert post.predict_draws(new.assign(g="never"), kind="link").shape == eta.shape


@every_law
def test_saved_fits_pickles_and_scorers_give_the_same(name, tmp_path):
    post, new = fitted(name), table(name, 6, seed=1)[0]
    post.save(tmp_path / "fit.nc")
    post.mode.save(tmp_path / "mode.nc")
    for copy in (br.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(post))):
        np.testing.assert_array_equal(
            copy.predict_interval(new, kind="observation"), post.predict_interval(new, kind="observation")
        )
        pd.testing.assert_frame_equal(copy.summary(), post.summary())
        pd.testing.assert_frame_equal(copy.effects(), post.effects())
        assert (repr(copy), repr(copy.compare())) == (repr(post), repr(post.compare()))
    mode = br.load(tmp_path / "mode.nc")
    scorer = Scorer.from_json(mode.scorer().to_json())
    assert scorer == post.mode.scorer() and repr(mode) == repr(post.mode)
    np.testing.assert_allclose(scorer.score(new), post.mode.predict(new))
    np.testing.assert_allclose(scorer.score(new.iloc[0].to_dict()), post.mode.predict(new)[0])
    if name == "cox":
        pd.testing.assert_frame_equal(br.load(tmp_path / "fit.nc").survival(new).table, post.survival(new).table)
        np.testing.assert_array_equal(mode.survival(new), post.mode.survival(new))


@every_law
def test_effects_on_the_response_are_changes_in_the_average_prediction(name):
    post, frame = fitted(name), table(name)[0]
    effects = post.effects(scale="response")

    def change(column, low, high):
        return (post.predict(frame.assign(**{column: high})) - post.predict(frame.assign(**{column: low}))).mean(axis=0)

    expected = [change("a", frame.a - 1e-4, frame.a + 1e-4) / 2e-4, change("on", 0, 1), change("g", "p", "r")]
    for effect, value in zip(["a", "on", "g[r]"], expected, strict=True):
        found = effects["mean"].xs(effect, level="effect") if name == "multinomial" else effects["mean"][effect]
        np.testing.assert_allclose(found, value, rtol=1e-5, atol=1e-9)
    assert len(post.plot_effect("a").lines) == (3 if name == "multinomial" else 2)


@every_law
def test_a_right_model_passes_its_checks(name):
    post, (new, options) = fitted(name), table(name, seed=1)
    assert not post.check().problems and not post.check(new, "y", **options).problems
    assert len(post.check().plot()) == 4 and post.compare().plot().get_yticklabels()


@every_law
def test_a_missing_curve_is_found(name):
    frame, options = table(name, 600)
    bent = frame.assign(a=np.sqrt(frame.a - frame.a.min()) * np.random.default_rng(0).choice([-1, 1], 600))
    with pytest.warns(br.ModelWarning, match="curvature along 'a'"):
        br.Model(bent, "y", br.Laplace(1), name, **options).sample(seed=0)


@pytest.mark.parametrize("name", [*BY_ROWS, "multinomial"])
def test_loo_and_the_log_likelihood(name):
    post, law, y = fitted(name), LAWS[name], fitted(name).idata.observed_data["y"].to_numpy()
    idata, eta = post.to_idata(), post.predict_draws(table(name)[0], kind="link")
    first = {key: float(idata.posterior[key][0, 0]) for key in law.parameters}
    values = idata.log_likelihood["y"].to_numpy().reshape(4000, 200)
    assert values[0].sum() == pytest.approx(law.log_likelihood(eta[0], y, **first))
    assert post.loo().elpd == pytest.approx(-np.sum(special.logsumexp(-values, axis=0) - np.log(4000)), abs=0.3)
    assert idata.posterior_predictive["y"].shape == (4, 1000, 200)


@pytest.mark.parametrize("name", BY_ROWS)
def test_selection(name):
    assert set(fitted(name).select(max_size=3).features) == {"a", "b"}


@pytest.mark.parametrize("name", [*BY_ROWS, "multinomial"])
def test_the_prior_predictive(name):
    X, y, truth = simulated(name)
    model = br.Model(X, y, br.Gaussian(scale=0.3), name, intercept_prior=br.Gaussian(scale=0.2))
    drawn = model.sample_prior_predictive(2000, seed=0)
    assert drawn.prior["coef"].shape == (1, 2000, *truth.shape) and np.isfinite(drawn.prior_predictive["y"]).all()
    assert_mean(drawn.prior["coef"].to_numpy() ** 2, 0.09)


@every_law
def test_formulas_polars_and_dropped_rows(name):
    frame, options = table(name)
    left, prior, family = "Surv(y, died)" if options else "y", br.Laplace(2), LAWS[name].fixed()
    expected = br.Model(frame[1:], "y", prior, family, **options).map()
    with pytest.warns(br.ModelWarning, match="Dropped 1 of 200"):
        gappy = pl.from_pandas(frame.assign(a=frame.a.where(frame.index > 0)))
        mode = br.Model.from_formula(f"{left} ~ .", gappy, prior, family, missing="drop").map()
    np.testing.assert_allclose(mode.coef, expected.coef, atol=1e-7)


@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
@every_law
def test_the_estimators(name):
    X, y, truth = simulated(name, 200)
    options = {"prior": br.Laplace(2)}
    estimator = BayesianClassifier(**options) if name == "multinomial" else BayesianRegressor(family=name, **options)
    estimator.fit(X, LABELS[y] if name == "multinomial" else y)
    assert (
        estimator.coef_.shape == truth.shape
        and estimator.feature_importances_[:2].min() > estimator.feature_importances_[2:].max()
    )
    if name == "multinomial":
        np.testing.assert_allclose(estimator.predict_proba(X), estimator.posterior_.predict(X))
        assert estimator.score(X, LABELS[y]) > 0.55 and estimator.predict_interval(X).shape == (200, 3, 2)
    elif name == "cox":
        assert 0.65 < estimator.score(X, y) < 0.8 and estimator.intercept_ == 0
    else:
        assert np.isfinite(estimator.predict(X[:5], return_std=True)).all() and estimator.score(X, y) > 0.15


def test_classes_are_sorted_and_compared_with_the_commonest():
    post, frame = fitted("multinomial"), table("multinomial")[0]
    coef, commonest = post.mode.coef[:, 0], frame.y.mode()[0]
    assert list(post.classes) == list(post.idata.posterior["class"]) == ["bus", "car", "tram"]
    assert abs(post.mode.intercept.sum()) + abs(post.idata.posterior["intercept"].sum("class")).max() < 1e-12
    assert set(post.effects()["against"]) == {commonest} and f"against {commonest!r}" in repr(post.compare())
    ratios = post.effects(scale="ratio", reference={"y": "car"})["mode"].xs("a", level="effect")
    assert dict(ratios) == pytest.approx({"bus": np.exp(coef[0] - coef[1]), "tram": np.exp(coef[2] - coef[1])})
    drawn = post.predict_draws(frame[:3], kind="observation", seed=0)
    assert_mean((drawn[None, ..., None] == np.arange(3)) * 1.0, post.predict(frame[:3]))
    assert post.summary().loc["car: b", "mean"] == pytest.approx(
        post.idata.posterior["coef"].sel({"class": "car", "feature": "b"}).mean()
    )


def test_a_rare_class_is_fitted_and_named_where_folds_cannot_hold_it():
    frame = table("multinomial")[0]
    frame.loc[0, "y"] = "ferry"
    model = br.Model(frame, "y", br.Laplace(1), "multinomial")
    assert model.sample(seed=0).predict(frame)[:, 2].mean() == pytest.approx(1 / 200, rel=0.15)
    with pytest.raises(ValueError, match="the class 'ferry' is in 1 row"):
        model.cv()
    with pytest.raises(ValueError, match="no row of positive weight has the class 'ferry'"):
        br.Model(frame, "y", family="multinomial", weights=frame.y != "ferry")


def test_an_offset_for_each_class_is_matched_by_name(rng):
    frame, offset = table("multinomial")[0], rng.normal(size=(200, 3))
    named = pd.DataFrame(offset, columns=["bus", "car", "tram"])[["tram", "bus", "car"]].sample(frac=1, random_state=0)
    by_place, by_name = (
        br.Model(frame, "y", br.Laplace(1), "multinomial", offset=each).map() for each in (offset, named)
    )
    np.testing.assert_allclose(by_name.predict(frame, named), by_place.scorer().score(frame, offset))


def test_survival_times_are_drawn_from_the_curves():
    post, new = fitted("cox"), table("cox", 3, seed=1)[0]
    curves, times = post.survival(new, [0.2, 0.5, 1.0]), post.predict_draws(new, kind="observation", seed=0)
    assert_mean((times[None, ..., None] > curves.times) * 1.0, curves.curves)
    assert (curves.lower < curves.curves).all() and (curves.curves < curves.upper).all()
    ends = post.predict_interval(new, 0.5, "observation")
    np.testing.assert_allclose(ends, np.quantile(times, [0.25, 0.75], axis=0, method="nearest").T, atol=0.11)
    assert post.sample_posterior_predictive(5).posterior_predictive["y"].shape == (4, 5, 200)
    assert len(post.survival(new).plot(labels="abc").lines) == 3
    with pytest.warns(br.ModelWarning, match="No row was followed beyond"):
        post.mode.survival(new, 1e4)


def test_hazards_that_cross_are_found():
    rows = r_table("survival", "veteran")
    with pytest.warns(br.ModelWarning, match="not proportional: the hazard ratio of 'karno'"):
        br.Model(rows, "time", family="cox", status="status", standardize=True).sample(seed=0)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@every_law
def test_false_alarms_are_rare(name):
    alarms = 0
    for seed in range(40):
        X, y, _ = simulated(name, [60, 200, 600][seed % 3], [4, 30][seed % 2], seed)
        alarms += bool(br.Model(X, y, family=name).sample(200, chains=1, warmup=100, seed=seed).check().problems)
    assert alarms <= 3


@pytest.mark.parametrize(
    ("name", "wrong", "remedy"),
    [("negative_binomial", "poisson", "overdispersion"), ("gamma", "gaussian", "spread grows")],
)
def test_the_warning_names_the_family_that_fits(name, wrong, remedy):
    with pytest.warns(br.ModelWarning):
        problems = br.Model(table(name, 400)[0], "y", br.Laplace(1), wrong).sample(seed=0).check().problems
    assert any(remedy in each and f"family={name!r}" in each for each in problems)


def test_successes_out_of_trials_in_every_spelling(rng):
    import dask.array as da

    frame = pd.DataFrame({"x": rng.normal(size=30), "n": np.arange(30) % 7})
    frame["s"] = rng.binomial(frame.n, special.expit(frame.x))
    frame["f"], X, prior = frame.n - frame.s, frame[["x"]], br.Laplace(1)
    expected = br.Model(X, (frame.s / frame.n).fillna(0), prior, "binomial", weights=frame.n).map()
    for model in [
        br.Model(frame[["x", "s", "n"]], "s", prior, "binomial", trials="n"),
        br.Model(X, frame.s, prior, "binomial", failures=frame.f),
        br.Model(X, frame[["s", "f"]], prior, "binomial"),
        br.Model(X.to_numpy(), frame[["s", "f"]].to_numpy(), prior, "binomial"),
        br.Model(
            da.from_array(X.to_numpy(), (10, 1)), frame.s.to_numpy(), prior, "binomial", trials=frame.n.to_numpy()
        ),
        br.Model.from_formula("cbind(s, f) ~ x", frame, prior, "binomial"),
        br.Model.from_formula("cbind(s, n - s) ~ x", frame, prior, "binomial"),
    ]:
        assert (model.map().objective, *model.map().coef) == pytest.approx((expected.objective, *expected.coef))
    with pytest.warns(br.ModelWarning, match="y holds proportions.*trials="):
        br.Model(X[frame.n > 0], (frame.s / frame.n).dropna(), prior, "binomial")


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1, 2, 0, 4], {"family": "gamma"}, r"y\[2\] is 0.0: family='gamma' needs a positive response"),
        ([1, 2.5, 0, 4], {"family": "negative_binomial"}, r"y\[1\] is 2.5.*whole counts"),
        ([0, 0, 0, 0], {"family": "negative_binomial"}, "every count in y is zero"),
        ([1, 2, 3, 4], {"family": "cox"}, "needs status="),
        ([1, 2, 3, 4], {"family": "cox", "status": [0, 0, 0, 0]}, "there are no events"),
        ([1, -2, 3, 4], {"family": "cox", "status": [0, 1, 0, 1]}, r"y\[1\] is -2.0: a survival time"),
        ([1, 2, 3, 4], {"family": "cox", "status": [1, 2, 1, 2]}, r"status\[1\] is 2.0.*subtract 1"),
        ([1, 2, 3, 4], {"family": "cox", "status": 1, "intercept_prior": br.Gaussian(scale=1)}, "has no intercept"),
        ([1, 2, 3, 4], {"status": [0, 1, 0, 1]}, "status= applies to family='cox' .*'weibull' only"),
        ([1, 2, 3, 4], {"family": "binomial", "trials": 3}, r"y\[3\] is 4.0.*more successes than trials"),
        ([0.5, 0, 1, 0], {"family": "binomial", "trials": 3}, "y counts successes"),
        ([1, 2, 3, 4], {"family": "binomial"}, "give trials=.*family='multinomial'"),
        ([1, 2.5, 3, 4], {"family": "multinomial"}, "needs labels"),
        (list("aaaa"), {"family": "multinomial"}, "one class only"),
        (list("abca"), {"family": "multinomial", "offset": [1, 2, 3, 4]}, "same for every class cancels"),
    ],
)
def test_bad_responses(y, options, message):
    with pytest.raises(ValueError, match=message):
        br.Model(np.arange(4.0)[:, None], y, br.Laplace(1), **options)


@pytest.mark.parametrize(
    ("name", "message"), [("gamma", "shape grows without bound"), ("student_t", "sigma collapses")]
)
def test_an_exact_fit_has_no_posterior(name, message):
    x = np.linspace(1, 2, 100)
    with pytest.raises(ValueError, match=message):
        br.Model(x[:, None], np.exp(x) if name == "gamma" else x + 1, family=name).sample(100, seed=0)


def test_cox_without_columns_has_nelson_and_aalen_s_curve_and_nothing_to_sample():
    rows = pd.DataFrame({"t": [1, 2, 3, 4], "s": [1, 0, 1, 1]})
    model = br.Model.from_formula("Surv(t, s) ~ 1", rows, family="cox")
    np.testing.assert_allclose(model.map().survival(rows[:1], [1, 3]).curves, np.exp([[-1 / 4, -3 / 4]]))
    with pytest.raises(ValueError, match="nothing to sample"):
        model.sample()


def test_what_cannot_work_is_refused_by_name():
    import dask.array as da

    cox, classes = fitted("cox"), fitted("multinomial")
    for call, name in [
        (cox.loo, "loo"),
        (cox.to_idata, "log_likelihood"),
        (cox.select, "select"),
        (classes.select, "select"),
        (classes.as_prior, "as_prior"),
        (classes.mode.as_prior, "as_prior"),
    ]:
        with pytest.raises(PairingError, match=rf"{name} needs .* does not offer\. \w"):
            call()
    assert "status" in cox.to_idata(log_likelihood=False).observed_data
    for name in ("cox", "multinomial"):
        X, y, _ = simulated(name)
        with pytest.raises(PairingError, match="method='approx' needs .* Use method='auto'"):
            br.Model(X, y, family=name).sample(method="approx")
        with pytest.raises(ValueError, match=f"family='{name}' needs the rows in memory"):
            br.Model(da.from_array(X), y, family=name)
