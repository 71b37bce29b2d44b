"""Random slopes that are correlated with their intercepts, (x | g), and a curve for each level, s(x, by=g)."""

import warnings

import numpy as np
import pandas as pd
import pytest

import bayesreg as br
from bayesreg.core.parameters import Parameter
from bayesreg.core.transforms import Covariance
from tests.support.calibration import SMALLEST_P_VALUE, p_value_of_ranks, rank
from tests.support.datasets import FAMILY_ANSWERS, r_table
from tests.support.reference import assert_mean

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
CASES = {
    "sleepstudy": (("lme4", "sleepstudy"), "Reaction ~ Days", "(Days | Subject)", "gaussian"),
    "chicks": (("datasets", "ChickWeight"), "weight ~ Time + C(Diet)", "(Time | Chick)", "gaussian"),
    "seizures": (("MASS", "epil"), "y ~ lbase + period", "(period | subject)", "poisson"),
}


def assert_a_little_wider(sds, errors):
    """lme4's errors take the covariance as known, and for the chicks its correlation is all but 1."""
    assert ((sds > 0.9 * errors) & (sds < 1.4 * errors)).all()


def grouped(rng, levels=30, each=8, covariance=((1, 0.3), (0.3, 0.25))):
    g, x = np.arange(levels * each) // each, rng.normal(1, 1, levels * each)
    effects = rng.multivariate_normal([0, 0], covariance, levels)[g]
    eta = 0.2 + effects[:, 0] + (0.3 + effects[:, 1]) * x
    return pd.DataFrame({"g": g, "x": x, "eta": eta, "y": rng.normal(eta, 0.5)})


@pytest.mark.parametrize("name", CASES)
def test_the_mode_at_lme4_s_covariance_is_lme4_s(name):
    (table, fixed, random, family), answer = CASES[name], FAMILY_ANSWERS[name]
    prior = br.Blocks({random: br.Correlated(answer["covariance"])}, br.Flat())
    mode = br.Model.from_formula(f"{fixed} + {random}", r_table(*table), prior, family, sigma=answer["sigma"]).map()
    count, order = len(answer["coef"]) - 1, np.argsort(np.array(answer["levels"], dtype=int))
    np.testing.assert_allclose([mode.intercept, *mode.coef[:count]], answer["coef"], rtol=1e-5)
    np.testing.assert_allclose(mode.coef[count:], np.array(answer["random"])[order].T.ravel(), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("shift", [0, -10, 2000])
@pytest.mark.parametrize("name", ["sleepstudy", "chicks"])
def test_the_defaults_give_lme4_s_effects_wherever_x_has_its_zero(name, shift):
    (table, fixed, random, _), answer = CASES[name], FAMILY_ANSWERS[name]
    rows, x = r_table(*table), random[1:].split()[0]
    post = br.Model.from_formula(f"{fixed} + {random}", rows.assign(**{x: rows[x] + shift})).sample(seed=0)
    effects, coef, se = post.effects(), np.array(answer["coef"][1:]), np.array(answer["se"][1:])
    assert (np.abs(effects["mean"][: coef.size] - coef) < 1.5 * se).all()
    assert_a_little_wider(effects["sd"][: coef.size], se)
    assert post.summary()["ess_bulk"].min() > 400


@pytest.mark.parametrize("name", CASES)
def test_under_a_flat_prior_the_posterior_has_lme4_s_estimates_and_errors(name):
    (table, fixed, random, family), answer = CASES[name], FAMILY_ANSWERS[name]
    summary = br.Model.from_formula(f"{fixed} + {random}", r_table(*table), br.Flat(), family).sample(seed=0).summary()
    (coef, se), (x, g) = (np.array(answer[key][1:]) for key in ("coef", "se")), random[1:-1].split(" | ")
    assert (np.abs(summary["mean"][1 : 1 + coef.size] - coef) < 0.4 * se).all()
    assert_a_little_wider(summary["sd"][1 : 1 + coef.size], se)
    sds = np.sqrt(np.diag(answer["covariance"]))
    expected = {
        "sd[intercept]": sds[0],
        f"sd[{x}]": sds[1],
        f"cor[intercept,{x}]": answer["covariance"][0][1] / sds.prod(),
    }
    for key, value in expected.items():
        assert abs(summary["median"][f"{g}_{key}"] - value) < 1.5 * summary["sd"][f"{g}_{key}"]


def test_a_new_level_has_the_fitted_covariance_and_survives_saving(rng, tmp_path):
    post = br.Model.from_formula("y ~ x + (x | g)", grouped(rng)).sample(seed=0)
    post.save(tmp_path / "fit.nc")
    new = pd.DataFrame({"g": 99, "x": [0.0, 1.0]})
    for fit in (post, br.load(tmp_path / "fit.nc")):
        own = fit.predict_draws(new, kind="link", seed=0) - (
            post.intercept[..., None] + post.coef[..., :1] * [0, 1]
        ).reshape(-1, 2)
        first, second, correlation = (
            post.scales[f"g_{key}"].ravel() for key in ("sd[intercept]", "sd[x]", "cor[intercept,x]")
        )
        level, slope = own[:, 0] / first, (own[:, 1] - own[:, 0]) / second
        assert_mean(np.column_stack([level**2, slope**2, level * slope - correlation])[None], [1, 1, 0])


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("y ~ x + arm + (x + arm | g)", "gaussian", {}),
        ("y ~ x + (poly(x, 2) | g)", "gaussian", {}),
        ("y ~ x + (x | g) + (x | h)", "gaussian", {}),
        ("y ~ x + (x | g/arm)", "student_t", {}),
        ("y ~ x + (x | g)", "gaussian", {"sigma": "~ x + (1 | g)"}),
        ("grade ~ x + (x | g)", "ordinal", {}),
        ("grade ~ x + (x | g)", "multinomial", {}),
    ],
)
@pytest.mark.slow
def test_other_shapes_mix_and_find_the_correlation(formula, family, options, rng):
    rows = grouped(rng, 40, 16, [[1, 0.4], [0.4, 0.25]])
    rows = rows.assign(arm=np.resize(["a", "b"], 640), h=np.arange(640) % 11, grade=np.digitize(rows.y, [0, 1]))
    post = br.Model.from_formula(formula, rows, None, family, **options).sample(seed=0)
    correlation = next(values for key, values in post.scales.items() if key.startswith("g_cor"))
    assert post.mode.converged and np.median(correlation) > 0.3
    assert np.isfinite(post.predict(rows[:3].assign(g=-1))).all()


@pytest.mark.pymc
@pytest.mark.slow
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_nuts_on_the_export_agrees(family, rng):
    import nutpie

    rows = grouped(rng, 15, 12)
    rows["y"] = rows.y if family == "gaussian" else rng.poisson(np.exp(1 + rows.eta / 2))
    model = br.Model.from_formula("y ~ x + (x | g)", rows, br.Gaussian(scale=2), family)
    ours = model.sample(2500, seed=0).idata.posterior
    compiled = nutpie.compile_pymc_model(model.to_pymc())
    theirs = nutpie.sample(compiled, draws=2500, chains=4, seed=0, target_accept=0.95, progress_bar=False).posterior
    for key, draws in ours.items():
        other = theirs[key].to_numpy()
        assert_mean(1.0 * (draws.to_numpy() < (cut := np.median(other, axis=(0, 1)))) - (other < cut), 0)


def smallest_p_value(family, monkeypatch):
    """The default hyperprior looks at y for its scale, so one that does not takes its place."""
    rng, ranks, law, unit = np.random.default_rng(2), [], br.LogNormal(-0.5, 0.4), br.Gaussian(scale=0.5)

    def strengths(self, factor, signal) -> tuple[Parameter]:
        return (self._learned((law.law(), law.law(), *Covariance(self.layout.basis).lkj(2))),)

    monkeypatch.setattr(br.Correlated, "completed_strengths", strengths)
    rows = grouped(rng, 6, 5)
    back = np.linalg.inv([[1, rows.x.mean()], [0, rows.x.std(ddof=0)]])
    for _ in range(120):
        sds, partial, (intercept, slope), sigma = (
            rng.lognormal(-0.5, 0.4, 2),
            2 * rng.beta(2, 2) - 1,
            rng.normal(0, 0.5, 2),
            rng.lognormal(-0.5, 0.4),
        )
        covariance = back @ (np.outer(sds, sds) * [[1, partial], [partial, 1]]) @ back.T
        effects, spreads = rng.multivariate_normal([0, 0], covariance, 6), np.sqrt(np.diag(covariance))
        eta = intercept + effects[rows.g, 0] + (slope + effects[rows.g, 1]) * rows.x
        y, options = (
            (rng.normal(eta, sigma), {"sigma": law}) if family == "gaussian" else (rng.poisson(np.exp(eta)), {})
        )
        model = br.Model.from_formula(
            "y ~ x + (x | g)", rows.assign(y=y), unit, family, intercept_prior=unit, **options
        )
        with warnings.catch_warnings(action="ignore"):
            post = model.sample(300, chains=1, warmup=150, seed=rng)
        learned = [post.scales[f"g_{key}"] for key in ("sd[intercept]", "sd[x]", "cor[intercept,x]")]
        draws = [post.intercept, *post.coef[..., [0, 1, 7]].transpose(2, 0, 1), *learned]
        truth = [intercept, slope, *effects[0], *spreads, covariance[0, 1] / spreads.prod()]
        ranks.append([rank(own[0, ::6], true, rng) for own, true in zip(draws, truth, strict=True)])
    return p_value_of_ranks(np.array(ranks))


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_calibration_passes_and_catches_a_prior_that_ignores_the_mean_of_x(family, monkeypatch):
    assert smallest_p_value(family, monkeypatch) > SMALLEST_P_VALUE

    monkeypatch.setattr(br.Correlated, "suited_to", lambda self, X, weights: self)
    assert smallest_p_value(family, monkeypatch) < SMALLEST_P_VALUE


@pytest.mark.parametrize(
    ("formula", "prior", "message"),
    [
        ("y ~ (x + I(2 * x) | g)", None, "is constant, or a combination"),
        ("y ~ x + (x | g)", br.Blocks({"(x | g)": br.Correlated(np.eye(3))}, br.Flat()), "one for each of"),
        ("y ~ x + (x | g)", br.Blocks({"x": br.Correlated()}, br.Flat()), "whole terms of one random effect"),
    ],
)
def test_what_is_no_correlated_effect_is_refused(formula, prior, message, rng):
    with pytest.raises(ValueError, match=message):
        br.Model.from_formula(formula, grouped(rng), prior)


def test_a_curve_for_each_level_is_mgcv_s(tmp_path):
    rows, answer = r_table("datasets", "ChickWeight").astype({"Diet": str}), FAMILY_ANSWERS["diets"]
    formula = "weight ~ Diet + s(Time, by=Diet, k=8)"
    (post := br.Model.from_formula(formula, rows, br.Flat()).sample(seed=0)).save(tmp_path / "fit.nc")
    new = pd.DataFrame({"Time": [2, 10, 18] * 4, "Diet": np.repeat(list("1234"), 3)})
    draws = br.load(tmp_path / "fit.nc").predict_draws(new)
    assert (np.abs(draws.mean(axis=0) - answer["fit"]) < 0.3 * np.array(answer["se"])).all()
    np.testing.assert_allclose(draws.std(axis=0), answer["se"], rtol=0.15)
    assert len(post.scales) == 2  # Sigma, and one smoothness.
    assert br.Model.from_formula(formula, rows[::5], post.as_prior()).map().converged
    with pytest.warns(br.ModelWarning, match="1 of 2 rows lie beyond the range"):
        post.predict(pd.DataFrame({"Time": [10, 30], "Diet": "2"}))


def test_formulas_work_out_offsets_logits_and_statuses(rng):
    rows = pd.DataFrame({"x": rng.uniform(0.1, 0.9, 60), "n": rng.integers(1, 9, 60), "code": rng.integers(1, 3, 60)})
    rows = rows.assign(y=rng.poisson(rows.n * rows.x) + 1, odds=np.log(rows.x / (1 - rows.x)), logs=np.log(rows.n))
    for family, formula, plain, options in [
        ("poisson", "y ~ logit(x) + offset(log(n))", "y ~ odds", {"offset": "logs"}),
        ("cox", "Surv(y, code == 2) ~ x", "y ~ x", {"status": rows.code - 1}),
    ]:
        written = br.Model.from_formula(formula, rows, br.Flat(), family).map()
        expected = br.Model.from_formula(plain, rows, br.Flat(), family, **options).map()
        np.testing.assert_allclose(written.predict(rows[["x", "n"]]), expected.predict(rows), rtol=1e-7)
