"""Structured priors with the rest of the product: families, updating, sets, tuning, saving and export."""

import pickle

import numpy as np
import pandas as pd
import pytest

import bayesreg as br
from bayesreg.core.registry import FAMILIES
from tests.support.checks import fit
from tests.support.command_line import fails, predictions, succeeds
from tests.support.datasets import r_table
from tests.support.reference import draws_of

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
FORMULA = "y ~ dose + a + b + c + kind + stage + s(age, k=6) + (1 | site)"
PRIOR = br.Blocks(
    {
        "dose": br.Flat(),
        "a": br.Laplace(lower=0, upper=2),
        "stage": br.Differences(br.Laplace()),
        ("b", "c"): br.Gaussian(precision=[[2, 1], [1, 2]]),
    },
    rest=br.GroupLaplace(),
)


def patients(family="gaussian", rows=240, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 5)), columns=["dose", "a", "b", "c", "age"])
    frame = frame.assign(
        kind=rng.choice([*"xyz"], rows), stage=rng.choice([*"pqrs"], rows), site=rng.integers(0, 8, rows)
    )
    eta = 0.5 * frame["dose"] + 0.3 * frame["a"] + 0.5 * np.sin(frame["age"]) + rng.normal(0, 0.4, 8)[frame["site"]]
    eta += 0.5 * (frame["kind"] == "y")
    time = rng.exponential(np.exp(-eta))
    y = {
        "binomial": eta > rng.logistic(size=rows),
        "poisson": rng.poisson(np.exp(eta)),
        "negative_binomial": rng.poisson(np.exp(eta) * rng.gamma(3, 1 / 3, rows)),
        "gamma": np.exp(eta) * rng.gamma(3, 1 / 3, rows),
        "multinomial": np.digitize(eta + rng.logistic(size=rows), [-0.5, 0.8]),
        "cox": time,
        "weibull": time,
    }
    if family in ("tweedie", "beta"):
        y["tweedie"], y["beta"] = rng.standard_gamma(y["poisson"]), rng.beta(9, 9 * np.exp(-eta))
    y["ordinal"] = y["multinomial"]
    return frame.assign(y=y.get(family, eta + 0.5 * rng.standard_t(30, rows)), died=rng.random(rows) < 0.8)


def whole_model(family="gaussian", prior=PRIOR):
    options = {"status": "died"} if family in ("cox", "weibull") else {}
    return br.Model.from_formula(FORMULA, patients(family), prior, family, standardize=True, **options)


@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_takes_every_kind_of_block(family, tmp_path):
    frame, post = patients(family), whole_model(family).sample(300, chains=2, seed=0)
    assert post.mode.converged and post.summary()["r_hat"].max() < 1.1
    names = {"a_l1", "stage_l1", "b_c_l2", "site_l2", "s(age, k=6)_l2", "strength"}
    assert names < draws_of(post).keys() and "site normal sd" in post.strength.scale
    dose = post.effects(columns="dose")
    assert (dose["lower"] > 0).any() or (dose["upper"] < 0).any()
    assert "sd between the 8 levels of site" in str(post.compare()) and len(post.check().table)
    post.save(tmp_path / "fit.nc")
    for copy in (br.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(post))):
        assert repr(copy) == repr(post) and copy.mode.prior == post.mode.prior
        np.testing.assert_array_equal(
            copy.predict(frame.assign(site=99, kind="w")), post.predict(frame.assign(site=99, kind="w"))
        )
    if family == "gaussian":
        assert np.isfinite(post.loo().elpd) and np.isfinite(post.to_idata().log_prior["coef"]).all()
        np.testing.assert_allclose(whole_model(prior=post.mode.prior).map().coef, post.mode.coef, atol=1e-7)


def test_a_path_moves_one_block_and_holds_the_others():
    frame, formula = patients(), "y ~ dose + a + b + (1 | site)"

    def model(site, rest):
        return br.Model.from_formula(formula, frame, br.Blocks({"site": br.Gaussian(site)}, br.Laplace(rest)))

    np.testing.assert_allclose(model(2, 1).path([30]).coef[0], model(2, 30).map().coef, atol=1e-6)
    np.testing.assert_allclose(model(2, 1).path([30], block="site").coef[0], model(30, 1).map().coef, atol=1e-6)
    cv = model(2, 1).cv(5, strengths=20, block="site")
    assert cv.best.prior == br.Blocks({"site": br.Gaussian(cv.best_strength)}, br.Laplace(1))
    assert np.abs(model(2, 1).map(budget=0.3).coef[:3]).sum() == pytest.approx(0.3)
    learned = br.Model.from_formula(formula, frame, br.ElasticNet()).cv(3, strengths=8, l1_ratio=[0.5, 1])
    assert not learned.best.prior.is_learned and learned.best.map().converged
    with pytest.raises(ValueError, match="block='cite' is not one.*'site', 'rest'"):
        model(2, 1).path(block="cite")


@pytest.mark.parametrize("family", ["gaussian", "multinomial"])
def test_the_export_has_the_model_s_density(family, rng):
    model = whole_model(family)
    exported = model.to_pymc()
    outputs = exported.replace_rvs_by_values(exported.unobserved_RVs)
    names = [each.name for each in exported.unobserved_RVs]
    evaluate = exported.compile_fn(
        [exported.logp(jacobian=False), *outputs], inputs=exported.value_vars, mode="FAST_COMPILE"
    )
    start, gaps = exported.initial_point(0), []
    for _ in range(3):
        logp, *values = evaluate({name: np.asarray(x + 0.2 * rng.normal(size=x.shape)) for name, x in start.items()})
        gaps.append(logp - model.logp(**{name: value[()] for name, value in zip(names, values, strict=True)}))
    assert np.ptp(gaps) < 1e-7


@pytest.mark.parametrize("intercept", [True, False])
def test_two_steps_with_a_known_sigma_equal_one_fit(intercept, tmp_path):
    frame = patients().drop(columns=["died", "site"])
    first, later = frame[:100], frame[100:][frame["kind"][100:] != "x"].iloc[:, ::-1]  # Reordered, and a level short.
    options, prior = {"sigma": 0.5, "intercept": intercept}, br.Gaussian(scale=0.7)
    step = br.Model(first, "y", prior, **options).sample(seed=0)
    both = br.Model(pd.concat([first, later]), "y", prior, **options).sample(seed=0)
    model = br.Model(later, "y", step.as_prior(correlated=True), standardize=True, **options)
    second = model.sample(seed=0)
    modes = second.mode.summary()["mode"]
    np.testing.assert_allclose(modes, both.mode.summary()["mode"][modes.index], atol=1e-9)
    order = [both.feature_names.index(name) for name in second.feature_names]
    covariances = [np.linalg.inv(post.as_prior(correlated=True).precision) for post in (second, both)]
    np.testing.assert_allclose(covariances[0], covariances[1][np.ix_(order, order)], atol=1e-10)
    step.save(tmp_path / "fit.nc")  # From the draws alone it is as good as they are.
    rough = br.Model(later, "y", br.load(tmp_path / "fit.nc").as_prior(correlated=True), **options).map()
    assert ((rough.summary()["mode"] - modes).abs() / second.summary()["sd"]).max() < 0.15


def near_copies(rng, rows=200):
    """Six blocks of five near copies, of which two hold an effect, and ten lone columns, of which one does."""
    X = np.hstack(
        [
            np.repeat(rng.normal(size=(rows, 6)), 5, axis=1) + 0.07 * rng.normal(size=(rows, 30)),
            rng.normal(size=(rows, 10)),
        ]
    )
    return X, 0.5 * (X[:, 2] - X[:, 14] + X[:, 35]) + rng.normal(size=rows)


def test_credible_sets_find_what_no_column_is_sure_of(rng, tmp_path):
    post = br.Model(*near_copies(rng), br.SpikeSlab()).sample(seed=0)
    sets, included = post.credible_sets(), draws_of(post)["coef"] != 0
    assert post.inclusion[:30].max() < 0.9 and len(sets) == 3 and sets["columns"][0] == ("x35",)
    for names, probability in zip(sets["columns"], sets["probability"], strict=True):
        own = [int(name[1:]) for name in names]
        assert {2, 14, 35} & set(own) and probability == included[..., own].any(axis=-1).mean() >= 0.95
        assert all(included[..., [j for j in own if j != k]].any(axis=-1).mean() < 0.95 for k in own)
    post.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(br.load(tmp_path / "fit.nc").credible_sets(0.8), post.credible_sets(0.8))
    with pytest.raises(ValueError, match=r"credible_sets needs a prior with a point mass.*SpikeSlab\(\)"):
        br.Model(*near_copies(rng)).sample(seed=0).credible_sets()


def test_noise_has_no_credible_set(rng):
    assert (
        br.Model(near_copies(rng)[0], rng.normal(size=200), br.SpikeSlab(3, 4, units="absolute"))
        .sample(seed=0)
        .credible_sets()
        .empty
    )


def confounded(rng, rows, columns):
    Z = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("z")
    return (
        Z,
        0.2 * Z.iloc[:, :50].sum(axis=1) + rng.normal(size=rows),
        0.1 * Z.iloc[:, :50].sum(axis=1) + rng.normal(size=rows),
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
@pytest.mark.parametrize("columns", [50, 120])
def test_the_remedy_for_shrinkage_bias_restores_coverage(columns, rng):
    covered, told = np.zeros(2), []
    for _ in range(30):
        Z, d, y = confounded(rng, 200, columns)
        naive, said = fit(br.Model(Z.assign(d=d), y, br.Blocks({"d": br.Flat()})), 250)
        told += [each for each in said if "Give treatment='d'" in each]
        mended = br.Model(Z.assign(d=d), y, treatment="d")
        for k, post in enumerate([naive, fit(mended, 250)[0]]):
            covered[k] += post.summary().loc["d", "lower"] < 0 < post.summary().loc["d", "upper"]
    assert covered[0] <= 5 and covered[1] >= 25 and len(told) >= 15


@pytest.mark.usefixtures("in_tmp_path")
def test_the_command_line_takes_a_formula():
    frame = r_table("lme4", "sleepstudy").assign(notes=np.nan)
    frame.to_csv("sleep.csv", index=False)
    formula = "log(Reaction) ~ s(Days, k=5) + (1 | Subject)"
    out, err = succeeds("fit", "sleep.csv", "--formula", formula, "--out", "out", "--draws", 500)
    assert (
        "sd between the 18 levels of Subject" in out and "Days" in out and "enters as a curve" in " ".join(out.split())
    )
    expected = br.Model.from_formula(formula, frame, standardize=True).sample(500, seed=0).predict(frame)
    np.testing.assert_allclose(predictions("out/model.nc", "sleep.csv").iloc[:, 0], expected, rtol=1e-6)
    assert "best" in succeeds("cv", "sleep.csv", "--formula", "Reaction ~ Days + (1|Subject)", "--groups", "Subject")[0]
    assert "leave --target out" in fails("fit", "sleep.csv", "--formula", formula, "--target", "Days", "--out", "out")
    assert "no column 'Day'" in fails("path", "sleep.csv", "--formula", "Reaction ~ Day")
    r_table("lme4", "cbpp").to_csv("herds.csv", index=False)
    formula = "cbind(incidence, size - incidence) ~ C(period) + (1 | herd)"
    assert "binomial" in succeeds("fit", "herds.csv", "--formula", formula, "--out", "herds", "--mode-only")[1]
