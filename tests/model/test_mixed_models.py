"""Random effects and smooth terms, against lme4 and mgcv."""

import warnings

import numpy as np
import pandas as pd
import pytest

import bayesreg as br
from tests.support.checks import failed, fit
from tests.support.datasets import MIXED_ANSWERS, r_table
from tests.support.reference import assert_moments, draws_of

SLEEP, HERDS = "Reaction ~ Days + (Days || Subject)", "cbind(incidence, size - incidence) ~ C(period) + (1 | herd)"


@pytest.fixture(scope="module")
def sleep():
    return fit(br.Model.from_formula(SLEEP, r_table("lme4", "sleepstudy"), br.Flat()), 1000)[0]


@pytest.mark.parametrize(
    ("name", "formula", "terms"),
    [
        ("sleepstudy", SLEEP, ["(1 | Subject)", "Subject:Days"]),
        ("Penicillin", "diameter ~ (1 | plate) + (1 | sample)", ["plate", "sample"]),
        ("Pastes", "strength ~ (1 | batch/cask)", ["batch:cask", "batch"]),
    ],
)
def test_the_mode_at_lme4_s_variances_is_its_conditional_mode(name, formula, terms):
    answer = MIXED_ANSWERS[name.lower()]
    *sds, sigma = answer["sd"]
    prior = br.Blocks({term: br.Gaussian(scale=sd) for term, sd in zip(terms, sds, strict=True)}, br.Flat())
    mode = br.Model.from_formula(formula, r_table("lme4", name), prior, sigma=sigma, standardize=True).map()
    fixed, random = np.atleast_1d(answer["fixed"]), np.concatenate([np.ravel(own) for own in answer["random"].values()])
    np.testing.assert_allclose([mode.intercept, *mode.coef[: fixed.size - 1]], fixed, atol=1e-7)
    np.testing.assert_allclose(np.sort(mode.coef[fixed.size - 1 :]), np.sort(random), atol=1e-7)


def test_the_binomial_mode_is_glmer_s():
    answer = MIXED_ANSWERS["cbpp"]
    prior = br.Blocks({"herd": br.Gaussian(scale=answer["sd"])}, br.Flat())
    mode = br.Model.from_formula(HERDS, r_table("lme4", "cbpp"), prior, "binomial", reference="first").map()
    np.testing.assert_allclose([mode.intercept, *mode.coef], answer["fixed"] + answer["random"]["herd"][0], atol=1e-6)


def test_the_sleep_study_has_lme4_s_standard_errors(sleep):
    summary, answer = sleep.summary(), MIXED_ANSWERS["sleepstudy"]
    np.testing.assert_allclose(summary.loc[["intercept", "Days"], "sd"], answer["se"], rtol=0.15)
    assert summary[["ess_bulk", "ess_tail"]].min(axis=None) > 400
    # Everything that a person reads has the population's slope, not a subject's or the sample's.
    assert sleep.effects().loc["Days", "sd"] == pytest.approx(summary.loc["Days", "sd"])
    row = next(line.split() for line in str(sleep.compare()).splitlines() if line.startswith("Days "))
    assert float(row[3]) == pytest.approx(summary.loc["Days", "sd"], rel=1e-3)
    for text in map(str, (sleep, sleep.mode, sleep.compare())):
        assert "sd between the 18 levels of Subject: 2" in text and "sd of the slope of Days between" in text


def test_the_herds_mix_and_the_remedy_for_their_overdispersion_works():
    frame = r_table("lme4", "cbpp").assign(id=range(56))
    post, (said,) = fit(br.Model.from_formula(HERDS, frame, br.Flat(), "binomial"), 1000)
    assert post.summary()[["ess_bulk", "ess_tail"]].min(axis=None) > 400 and "(1 | id)" in said
    assert not fit(br.Model.from_formula(f"{HERDS} + (1 | id)", frame, br.Flat(), "binomial"), 1000)[1]


def test_a_new_level_is_predicted_from_the_fitted_spread(sleep, tmp_path):
    new, draws = pd.DataFrame({"Days": [8], "Subject": [999]}), draws_of(sleep)
    sleep.save(tmp_path / "fit.nc")
    with pytest.warns(br.ModelWarning, match="fitted spread between groups"):
        eta = br.load(tmp_path / "fit.nc").predict_draws(new, kind="link").reshape(4, -1)
        assert sleep.mode.predict(new) == pytest.approx(sleep.mode.intercept + 8 * sleep.mode.coef[0])
    sd = draws["sigma"] * np.sqrt(1 / draws["Subject_l2"] + 64 / draws["Days:Subject_l2"])
    assert_moments((eta - draws["intercept"] - 8 * draws["coef"][..., 0]) / sd, 0, 1)


def groups(rng, levels, each, family="gaussian"):
    g = np.repeat(np.arange(levels), each)
    frame = pd.DataFrame({"g": g, "h": rng.integers(0, 60, g.size), "x": rng.normal(size=levels)[g]})
    eta = 0.5 * frame["x"] + rng.normal(0, 0.7, levels)[g] + rng.normal(0, 0.3, 60)[frame["h"]]
    return frame.assign(y=eta + rng.normal(size=g.size) if family == "gaussian" else eta > rng.logistic(size=g.size))


@pytest.mark.parametrize(("levels", "each"), [(600, 2), (50, 200)])
@pytest.mark.parametrize("family", ["gaussian", pytest.param("binomial", marks=pytest.mark.slow)])
def test_it_mixes_with_few_rows_a_level_and_with_many(family, levels, each, rng):
    frame = groups(rng, levels, each, family)
    post, said = fit(br.Model.from_formula("y ~ x + (1 | g) + (1 | h)", frame, br.Flat(), family), 1000)
    assert not said and post.summary().loc[["intercept", "x"], "ess_bulk"].min() > 1000


def test_collapsed_gibbs_gives_the_exact_normal(rng):
    frame = groups(rng, 45, 4)
    prior = br.Blocks({"g": br.Gaussian(scale=0.7), "h": br.Gaussian(scale=0.3)}, br.Flat())
    post = br.Model.from_formula("y ~ x + (1 | g) + (1 | h)", frame, prior, sigma=1.0).sample(2000, seed=0)
    levels = [pd.get_dummies(frame[name]).to_numpy(float) for name in "gh"]
    X = np.column_stack([np.ones(len(frame)), frame["x"], *levels])
    covariance = np.linalg.inv(X.T @ X + np.diag([0, 0] + [0.7**-2] * 45 + [0.3**-2] * levels[1].shape[1]))
    draws = np.dstack([draws_of(post)["intercept"], draws_of(post)["coef"]])
    assert "collapsed Gibbs" in repr(post)
    assert_moments(draws, covariance @ X.T @ frame["y"].to_numpy(), np.diag(covariance))


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("y ~ (1|g)", ["g"]),
        ("y ~ . + (1 | g)", ["h", "x", "g"]),
        ("y ~ 0 + x + (0 + x | g) + I((x > 0) | (h > 9))", ["x", "I((x > 0) | (h > 9))", "x:g"]),
        ("y ~ (1 + log(h + 1) || `g`) + x - 1", ["x", "g", "log(h + 1):g"]),
        ("y ~ (1 | g:h)", ["g:h"]),
    ],
)
def test_spellings(formula, terms, rng):
    model = br.Model.from_formula(formula, groups(rng, 5, 9))
    assert [term.name for term in model.specification.data.encoding.terms] == terms
    assert model.intercept == ("- 1" not in formula and "~ 0" not in formula)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + (1 | one)", "'one' has only the level '1'.*leave it out"),
        ("y ~ x + (1 | site)", "no column 'site'"),
        ("y ~ C(g) + (1 | g)", "'g' as both an ordinary term and a random effect"),
        ("y ~ (1 | g) + (x || g)", "'g' as a random effect twice"),
        ("y ~ x * (1 | g)", "must be added"),
        ("y ~ (1 | g + h)", "groups must be a column's name"),
        ("y ~ (1 | y)", "predict itself"),
        ("y ~ s(x):s(h)", r"write s\(x, by=g\)"),
        ("y ~ s(x, h)", r"write s\(x\), s\(x, k=20\) or s\(x, by=g\)"),
        ("y ~ s(one)", "at least 3 distinct values"),
    ],
)
def test_mistakes_are_named(formula, message, rng):
    with pytest.raises(ValueError, match=message):
        br.Model.from_formula(formula, groups(rng, 5, 9).assign(one=1))


def test_a_smooth_follows_mgcv_and_reports_the_changing_spread():
    answer, frame = MIXED_ANSWERS["mcycle"], r_table("MASS", "mcycle")
    post, (said,) = fit(br.Model.from_formula("accel ~ s(times)", frame))
    curve = post.predict_draws(pd.DataFrame({"times": answer["times"]}))
    assert np.abs((curve.mean(axis=0) - answer["fit"]) / answer["se"]).max() < 0.5
    np.testing.assert_allclose(curve.std(axis=0), answer["se"], rtol=0.2)
    assert said.startswith("The spread changes along 'times'") and "spread by column" in failed(post.check())
    with pytest.warns(br.ModelWarning, match=r"3 of 4 rows lie beyond the range of s\(times\).*straight line"):
        beyond = post.mode.predict(pd.DataFrame({"times": 57.6 + np.array([0, 1e-4, 10, 20])}))
    np.testing.assert_allclose(np.diff(beyond) / np.diff([0, 1e-4, 10, 20]), (beyond[3] - beyond[2]) / 10, rtol=1e-6)
    with warnings.catch_warnings(action="error"):
        post.predict(frame), post.effects(), post.plot_effect("times")


def test_the_curvature_check_names_a_smooth_that_mends_it(rng):
    frame = pd.DataFrame(rng.uniform(-2, 2, (300, 2)), columns=["a", "b"])
    frame["y"] = np.sin(2 * frame["a"]) + frame["b"] + 0.4 * rng.normal(size=300)
    assert "s(a)" in fit(br.Model.from_formula("y ~ a + b", frame, br.Flat()))[1][0]
    assert not fit(br.Model.from_formula("y ~ s(a) + b", frame, br.Flat()))[1]
