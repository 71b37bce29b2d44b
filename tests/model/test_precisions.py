"""Weights as precisions: a row is one observation, whose variance is divided by its weight."""

import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import bayesreg as br
from tests.support.datasets import r_table
from tests.support.reference import assert_mean, assert_moments, draws_of, standard_errors

pytestmark = pytest.mark.filterwarnings("error::bayesreg.ModelWarning")

FAMILIES = ["gaussian", "student_t", "gamma"]
every_family = pytest.mark.parametrize("family", FAMILIES)


def law_of(family, eta, weights, sigma=None, df=None, shape=None):
    if family == "gamma":
        return stats.gamma(shape * weights, scale=np.exp(eta) / (shape * weights))
    scale = sigma / np.sqrt(weights)
    return stats.norm(eta, scale) if family == "gaussian" else stats.t(df, eta, scale)


def means(family, rows=150, seed=0):
    """Means of 1 to 40 units, more of them where x is large."""
    rng = np.random.default_rng(seed)
    x, z, g = rng.normal(size=rows), rng.normal(size=rows), rng.choice(list("abc"), rows)
    w = np.ceil(40 * special.expit(x + rng.normal(size=rows) - 1))
    y = law_of(family, 1 + 0.3 * x + 0.2 * (g == "b"), w, sigma=0.7, df=4, shape=2).rvs(random_state=rng)
    return pd.DataFrame({"x": x, "z": z, "g": g, "w": w, "y": y})


def fitted_law(post, family, frame, weights):
    """Of each draw and row."""
    scales = {name: each.reshape(-1, 1) for name, each in post.scales.items() if name in ("sigma", "df", "shape")}
    return law_of(family, post.predict_draws(frame, kind="link"), np.asarray(weights), **scales)


@pytest.fixture(scope="module", params=FAMILIES)
def fit(request):
    frame = means(request.param)
    return request.param, frame, br.Model(frame, "y", br.Gaussian(), request.param, weights="w").sample(seed=0)


def test_flat_fits_have_the_errors_of_weighted_least_squares():
    frame = means("gaussian")
    peer = sm.WLS(frame.y, sm.add_constant(frame[["x", "z"]]), frame.w).fit()
    # Under the prior 1 / sigma the posterior is a t, whose scale is the standard error.
    model = br.Model(frame[["x", "z"]], frame.y, br.Flat(), weights=frame.w, sigma=br.LogNormal(0, 100))
    draws = draws_of(model.sample(seed=0))
    found, df = np.dstack([draws["intercept"], draws["coef"]]), peer.df_resid
    assert_moments(found, peer.params.to_numpy(), peer.bse.to_numpy() ** 2 * df / (df - 2))
    assert_mean(draws["sigma"] ** -2, 1 / peer.scale)


@pytest.mark.parametrize("method", ["auto", "approx"])
def test_gamma_means_have_the_errors_of_a_glm(method):
    rng = np.random.default_rng(0)
    claims, x = rng.integers(5, 16, 400), rng.normal(size=(400, 1))
    y = law_of("gamma", 1 + 0.3 * x[:, 0], claims, shape=2).rvs(random_state=rng)
    peer = sm.GLM(y, sm.add_constant(x), sm.families.Gamma(sm.families.links.Log()), var_weights=claims).fit()
    table = br.Model(x, y, br.Flat(), "gamma", weights=claims).sample(seed=0, method=method).summary()
    assert_allclose(table["sd"][:2], [0.0110, 0.0110], rtol=0.05)
    assert_allclose(table["sd"][:2], peer.bse, rtol=0.05)
    assert_allclose(table["mean"][:2], peer.params, atol=0.1 * peer.bse.min())


SCALES = {"gaussian": "sigma", "student_t": "sigma", "gamma": "shape"}


def worst_error(family, model, method, x, y, weights, frequency):
    """Of the means and variances of the slope and the log scale, in standard errors, against a grid."""
    with warnings.catch_warnings(action="ignore", category=br.ModelWarning):  # The rows are made up, and fit badly.
        post = model.sample(3000, seed=0, method=method)
    slope, log_scale = np.meshgrid(np.linspace(-2, 3, 301), np.linspace(-3, 3, 241))
    law = law_of(family, slope[..., None] * x, weights, df=3, **{SCALES[family]: np.exp(log_scale)[..., None]})
    mass = special.softmax(law.logpdf(y) @ frequency - slope**2 / 2 - 2 * log_scale**2).ravel()
    points, draws = np.column_stack([slope.ravel(), log_scale.ravel()]), draws_of(post)
    found, mean = np.dstack([draws["coef"], np.log(draws[SCALES[family]])]), mass @ points
    errors = standard_errors(found, mean), standard_errors((found - mean) ** 2, mass @ (points - mean) ** 2)
    return np.max(errors)


def tiny(family):
    rows = np.linspace(-1, 1.5, 7), np.array([0.3, 1.9, 0.5, 0.8, 2.6, 1.1, 3.5])
    rows += np.array([0.1, 0.2, 3, 1, 0.3, 6, 0.5]), np.array([1, 2, 1, 1, 3, 1, 1])
    options = {SCALES[family]: br.LogNormal(0, 0.5)} | ({"df": 3} if family == "student_t" else {})
    kind = {"gaussian": br.families.Gaussian, "student_t": br.families.StudentT, "gamma": br.families.Gamma}[family]
    x, y, weights, frequency = rows
    prior = br.Gaussian(scale=1.0)
    return rows, br.Model(x[:, None], y, prior, kind(**options), intercept=False, weights=weights, frequency=frequency)


@every_family
@pytest.mark.parametrize("method", ["auto", pytest.param("nuts", marks=pytest.mark.slow)])
def test_posteriors_match_quadrature(family, method):
    rows, model = tiny(family)
    assert worst_error(family, model, method, *rows) < 4.5


def weights_as_observations(loss):
    loss.total_weight = float(loss.weights.sum())


def one_scale_for_all(loss):
    loss.copies, loss.roots = loss.weights.copy(), np.ones(loss.roots.size)


def one_shape_in_the_normaliser(loss):
    loss.precisions = np.full(loss.precisions.size, 30.0)


@pytest.mark.parametrize(
    ("family", "bug"),
    [
        ("student_t", weights_as_observations),
        ("student_t", one_scale_for_all),
        ("gamma", weights_as_observations),
        ("gamma", one_shape_in_the_normaliser),
    ],
)
def test_quadrature_catches(family, bug, monkeypatch):
    rows, model = tiny(family)
    kind = type(model.specification.data.family)
    honest = kind.compiled_loss

    def planted(*arguments):
        bug(loss := honest(*arguments))
        return loss

    monkeypatch.setattr(kind, "compiled_loss", planted)
    assert worst_error(family, model, "auto", *rows) > 4.5


@every_family
@pytest.mark.parametrize("prior", [{}, {"prior": br.Horseshoe()}, {"prior": br.SpikeSlab()}], ids=str)
def test_default_priors_do_not_depend_on_the_unit_of_the_weights(family, prior):
    """The density changes by a constant when the dispersion and the strengths in penalty units follow the weights."""
    frame, rng, gaps = means(family, 30).drop(columns="g"), np.random.default_rng(0), []
    models = [br.Model(frame.assign(w=unit * frame.w), "y", family=family, weights="w", **prior) for unit in (1, 1e4)]
    tables = [model.specification.problem.parameters for model in models]
    assert tables[1].log_sigma(tables[1].center) == pytest.approx(tables[0].log_sigma(tables[0].center) + np.log(100))
    for _ in range(4):
        step = rng.normal(0, 0.5, tables[0].center.size)
        strengths = [table.group(2, table.center + step) for table in tables]
        assert strengths[0] == pytest.approx(strengths[1], rel=1e-4)
        gaps.append([sum(law.at(z) for law, z in zip(t.laws, t.center + step, strict=True)) for t in tables])
    assert np.ptp(np.diff(gaps)) < 1e-3


@every_family
def test_default_predictions_do_not_depend_on_the_unit_of_the_weights(family):
    frame = means(family, 40)
    frames = frame, frame.assign(w=frame.w / 1000)
    with warnings.catch_warnings(action="ignore", category=br.ConvergenceWarning):
        posts = [br.Model(each, "y", family=family, weights="w").sample(seed=0) for each in frames]
    new = [post.predict_draws(frame[:5].drop(columns="w"), kind="observation", seed=0) for post in posts]
    for level in (0.1, 0.5, 0.9):
        below = [(each < np.quantile(new[0], level, axis=0)).reshape(4, -1, 5) for each in new]
        assert_mean(1.0 * below[0] - below[1], 0, 1e-3)


def test_a_new_observation_has_its_own_weight_or_the_mean(fit, tmp_path):
    family, frame, post = fit
    post.save(tmp_path / "fit.nc")
    new, mean = frame[:4].assign(w=[2, 30, 0, np.nan]), frame.w.mean()
    cases = [(new, {}, [2, 30, mean, mean]), (new.drop(columns="w"), {}, mean), (new, {"weights": 5}, 5)]
    for rows, options, weights in cases:
        law, ends = fitted_law(post, family, rows, weights), post.predict_interval(rows, 0.9, **options)
        assert_allclose([law.cdf(end).mean(axis=0) for end in ends.T], [[0.05] * 4, [0.95] * 4], atol=1e-3)
        assert_array_equal(br.load(tmp_path / "fit.nc").predict_interval(rows, 0.9, **options), ends)
        drawn = post.predict_draws(rows, kind="observation", seed=0, **options)
        assert stats.kstest(law.cdf(drawn).ravel(), "uniform").pvalue > 1e-4
    lazy = post.predict_interval(dd.from_pandas(new, npartitions=2), 0.9).compute()
    assert_allclose(lazy, post.predict_interval(new, 0.9), rtol=1e-3)
    with pytest.raises(ValueError, match="weights must be zero or positive"):
        post.predict_interval(new.assign(w=-1))


def test_other_families_refuse_a_new_observation_s_weight():
    frame = means("gaussian", 40)
    post = br.Model(frame[["x"]], frame.y > 1, br.Gaussian(1.0), "binomial").sample(seed=0)
    with pytest.raises(ValueError, match="only where they are precisions.*trials="):
        post.predict_interval(frame, weights=2)


def test_each_row_is_one_observation_of_its_own_law(fit):
    family, frame, post = fit
    law, idata = fitted_law(post, family, frame, frame.w), post.to_idata()
    density = law.logpdf(frame.y)
    assert_allclose(idata.log_likelihood["y"].values.reshape(density.shape), density, atol=1e-9)
    replicates = idata.posterior_predictive["y"].values.reshape(density.shape)
    assert stats.kstest(law.cdf(replicates)[::20].ravel(), "uniform").pvalue > 1e-4
    plain = -np.log(np.exp(-density).mean(axis=0))
    assert_allclose(post.loo().elpd_i, plain, atol=0.05)
    assert post.effects()["rows"].to_dict() == pytest.approx(
        {"x": 150, "z": 150}
        | {f"g[{g}]": n for g, n in frame.g.value_counts().items() if f"g[{g}]" in post.effects().index}
    )


def test_checks_pass_the_right_weights_and_catch_wrong_ones(fit):
    family, frame, post = fit
    new = means(family, 400, seed=1)
    assert post.check().problems == post.check(new, "y").problems == []
    assert post.check(new.assign(w=10 * new.w), "y").problems


def test_a_fit_is_compared_with_one_that_ignores_the_weights(fit):
    family, frame, post = fit
    with warnings.catch_warnings(action="ignore"):
        plain = br.Model(frame.drop(columns="w"), "y", br.Gaussian(), family).sample(seed=0)
        assert list(br.compare_models({"plain": plain, "weighted": post}).index) == ["weighted", "plain"]


def test_selection_scores_rows_at_their_weights(fit):
    _, _, post = fit
    selection = post.select(max_size=4)
    assert "x" in selection.features and "z" not in selection.features
    assert selection.steps[-1].elpd == pytest.approx(post.loo().elpd, abs=5)


@every_family
def test_the_approximation_and_dask_agree_with_the_chains(family):
    frame = means(family, 600).assign(n=np.arange(600) % 3)
    options = {"prior": br.Gaussian(), "family": family, "weights": "w", "frequency": "n"}
    model, lazy = br.Model(frame, "y", **options), br.Model(dd.from_pandas(frame, npartitions=3), "y", **options)
    with warnings.catch_warnings(action="ignore"):  # Copies of a continuous response upset the checks.
        exact, *others = model.sample(seed=0), model.sample(method="approx"), lazy.sample(seed=0, method="approx")
    names, expected = ["x", "z", SCALES[family]], exact.summary()
    for post in others:
        table = post.summary()
        assert (abs(table["mean"] - expected["mean"])[names] < 0.3 * expected["sd"][names]).all()
        assert_allclose(table["sd"][names[:2]], expected["sd"][names[:2]], rtol=0.1)
        assert_allclose(post.predict_interval(frame[:3]), exact.predict_interval(frame[:3]), rtol=0.05, atol=0.02)
        assert_allclose(post.effects()["rows"], exact.effects()["rows"])
    if family == "student_t":  # On Dask its default scale comes from an sd, as a median would need the rows.
        return
    point = {name: float(np.median(values)) for name, values in exact.scales.items()}
    assert lazy.logp(exact.mode.coef, 1.0, **point) == pytest.approx(model.logp(exact.mode.coef, 1.0, **point))


@every_family
def test_the_export_takes_new_rows_at_their_weights(family):
    frame = means(family, 20)
    model = br.Model(frame, "y", br.Gaussian(1.0), family, weights="w")
    assert_array_equal(model.pymc_data(frame[:3])["sizes"], frame.w[:3])
    assert_allclose(model.pymc_data(frame[:3].drop(columns="w"))["sizes"], frame.w.mean())


@pytest.mark.slow
@every_family
def test_the_export_draws_at_the_weights(family):
    import pymc as pm

    frame, scales = means(family, 20), {"gaussian": {"sigma": 0.7}, "gamma": {"shape": 2.0}}
    scales = scales.get(family, {"sigma": 0.7, "df": 4.0})
    exported = br.Model(frame[["x"]], frame.y, br.Gaussian(1.0), family, weights=frame.w).to_pymc()
    drawn = pm.draw(pm.do(exported, {"coef": np.array([0.3]), "intercept": 1.0} | scales)["y"], 200, random_seed=0)
    law = law_of(family, 1 + 0.3 * frame.x.to_numpy(), frame.w.to_numpy(), **scales)
    assert stats.kstest(law.cdf(drawn).ravel(), "uniform").pvalue > 1e-4


def test_prior_predictive_draws_have_the_weights():
    tight, weights = br.Gaussian(scale=1e-6), np.array([0.25, 1, 16])
    model = br.Model([[0], [1], [2]], [1, 3, 4], tight, intercept_prior=tight, sigma=2, weights=weights)
    assert_moments(model.sample_prior_predictive(4000, seed=0).prior_predictive["y"].values, 0, 4 / weights)


def test_a_meta_analysis_is_scored_as_refits_without_each_study_score_it():
    trials = r_table("HSAUR", "BCG")
    trials["y"] = np.log(trials.BCGTB / trials.BCGVacc / (trials.NoVaccTB / trials.NoVacc))
    trials["w"] = 1 / (1 / trials.BCGTB - 1 / trials.BCGVacc + 1 / trials.NoVaccTB - 1 / trials.NoVacc)
    post, refitted = br.Model.from_formula("y ~ (1 | Study)", trials, weights="w", sigma=1).sample(seed=0), 0.0
    with pytest.warns(br.ModelWarning, match="Pareto k.*integrated out"):
        loo = post.loo()
    for i, study in trials.iterrows():
        with warnings.catch_warnings(action="ignore"):
            model = br.Model.from_formula("y ~ (1 | Study)", trials.drop(i), weights="w", sigma=1)
            draws = draws_of(model.sample(seed=0))
        refitted += np.log(
            stats.norm.pdf(study.y, draws["intercept"], (1 / draws["Study_l2"] + 1 / study.w) ** 0.5).mean()
        )
    assert loo.elpd == pytest.approx(refitted, abs=1) and refitted == pytest.approx(-14.5, abs=0.5)
