"""What a model does with what was left out: units, the prior, and the length of its chains."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.datasets import load_iris
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import Lasso

import bayesreg as br
from bayesreg.estimators import BayesianRegressor
from bayesreg.fitting import posteriors
from tests.support.datasets import r_table
from tests.support.reference import assert_mean, assert_optimal, draws_of

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
TRIAL = "re78 ~ treat + age + educ + black + hisp + marr + nodegree + re74 + re75"


def table(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)) * [1, 30, 0.01, 1000], columns=list("abcd"))
    frame["mark"], frame["town"] = 1.0 * (rng.random(rows) < 0.2), rng.choice(list("xyz"), rows)
    return frame.assign(y=frame["a"] + 50 * frame["c"] + frame["mark"] + (frame["town"] == "x") + rng.normal(size=rows))


def units_of(model):
    return dict(zip(model.specification.data.encoding.names, model.specification.training.sd, strict=True))


LEFT_OUT = [None, br.Laplace(), br.ElasticNet(), br.ElasticNet(0), br.Gaussian(), br.MaxNorm()]
LEFT_OUT += [br.Horseshoe(expected_nonzero=2), br.SpikeSlab(inclusion=0.2), br.AdaptiveLaplace(tail=2)]
LITERAL = [br.Laplace(3), br.ElasticNet(1.0), br.Gaussian(scale=br.HalfStudentT(3, 1)), br.Horseshoe(slab_scale=2)]
LITERAL += [br.AdaptiveLaplace(2), br.Gaussian(precision=np.eye(8)), br.Differences(br.Laplace())]


@pytest.mark.parametrize("prior", LEFT_OUT + LITERAL, ids=repr)
def test_only_a_prior_whose_strength_is_left_out_standardises(prior):
    frame, standardised = table(), any(prior is each for each in LEFT_OUT)
    units = units_of(br.Model(frame, "y", prior))
    assert units["d"] == pytest.approx(frame["d"].std(ddof=0) if standardised else 1)
    assert units["mark"] == units["town[x]"] == 1
    assert units_of(br.Model(frame, "y", prior, standardize=False))["d"] == 1
    asked = 1 if isinstance(prior, br.Differences) else frame["mark"].std(ddof=0)  # A difference needs one unit.
    assert units_of(br.Model(frame, "y", prior, standardize=True))["mark"] == pytest.approx(asked)


def test_each_block_is_standardised_or_not_by_its_own_prior():
    frame = table()
    units = units_of(br.Model.from_formula("y ~ b + d + (0 + c || town)", frame, br.Blocks({"b": br.Laplace(2.0)})))
    assert units.pop("d") == pytest.approx(frame["d"].std(ddof=0)) and set(units.values()) == {1}


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_units_change_no_prediction(family):
    frame = table()
    frame["y"] = {"gaussian": frame["y"], "binomial": frame["y"] > 1, "poisson": np.exp(frame["y"] / 3).round()}[family]
    other = frame.assign(a=frame["a"] * 1e6, d=frame["d"] / 1e5, mark=frame["mark"] * -100)
    first, second = (br.Model(each, "y", family=family) for each in (frame, other))
    ours, theirs = (draws_of(each.sample(1500, seed=seed))["coef"] for seed, each in enumerate([first, second]))
    assert_mean(ours - theirs * [1e6, 1, 1, 1e-5, -100, 1, 1, 1], 0)
    assert_allclose(first.cv(3).best.map().predict(frame), second.cv(3).best.map().predict(other), atol=1e-5)


def test_sparse_and_partitioned_columns_get_the_same_units():
    import dask.array as da

    frame = table().drop(columns="town").assign(mark=lambda frame: 7 * frame["mark"])
    y, X = frame.pop("y").to_numpy(), frame.to_numpy()
    for matrix in X, sparse.csr_array(X), da.from_array(X, (40, -1)):
        assert_allclose(br.Model(matrix, y).specification.training.sd, [*X[:, :4].std(axis=0), 7])


def test_a_trial_whose_other_columns_are_in_dollars():
    effect = br.Model.from_formula(TRIAL, r_table("causaldata", "nsw_mixtape")).sample(seed=0).summary().loc["treat"]
    assert effect["lower"] < 1676 < effect["upper"] and effect["p_positive"] > 0.85


def test_a_narrow_column_is_not_shrunk_to_nothing(rng):
    X = rng.normal(size=(100, 20)) * np.r_[1 / 30, np.ones(19)]
    y = X[:, :4] @ [15, 0.5, -0.5, 0.3] + rng.normal(size=100)
    row = br.Model(X, y).sample(seed=0).summary().loc["x0"]
    assert 0 < row["lower"] < 15 < row["upper"] < 30


def test_a_few_large_effects_among_many_columns_are_covered(rng):
    X, truth = rng.normal(size=(100, 200)), np.r_[1.15, -1.15, 1.15, np.zeros(197)]
    y = X @ truth + rng.normal(size=100)
    with warnings.catch_warnings(action="ignore"):  # These chains are cut short.
        post, plain = (br.Model(X, y, prior).sample(400, chains=2, seed=0) for prior in (None, br.Laplace()))
    rows = post.summary()
    assert (rows["lower"][1:4] < truth[:3]).all() and (truth[:3] < rows["upper"][1:4]).all()
    assert np.mean((post.predict(X) - X @ truth) ** 2) < np.mean((plain.predict(X) - X @ truth) ** 2) / 3
    assert post.mode.coef[:3].all() and np.count_nonzero(post.mode.coef) <= 8


def test_the_mode_is_the_lasso_at_the_medians_of_each_strength(rng):
    frame = table().drop(columns="town")
    y, X = frame.pop("y").to_numpy(), frame.to_numpy()
    post = br.Model(X, y).sample(2000, seed=0)
    draws, mode, units = draws_of(post), post.mode, np.r_[X[:, :4].std(axis=0), 1]
    variance, tail = draws["sigma"][..., None] ** 2, draws["tail"][..., None]
    rate = tail * variance / draws["l1"][..., None] + np.abs(draws["coef"]) * units
    strengths = mode.prior.l1 * mode.prior.factor
    assert_allclose(stats.gamma.cdf(strengths * rate / variance, tail + 1).mean(axis=(0, 1)), 0.5, atol=0.03)
    lasso = Lasso(1 / len(y), tol=1e-12).fit(X / (units * strengths), y)
    assert_allclose(mode.coef, lasso.coef_ / (units * strengths), rtol=1e-6)
    assert type(mode.prior) is br.Laplace and mode.converged and not mode.local


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_the_mode_of_other_families_meets_the_conditions_of_its_lasso(family, rng):
    X = rng.normal(size=(150, 6))
    y = rng.poisson(np.exp(X[:, 0])) if family == "poisson" else 1.0 * (2 * X[:, 0] > rng.logistic(size=150))
    mode = br.Model(X, y, family=family).map()
    assert_optimal(mode, X, y, mode.prior, family, standardize=True)
    assert mode.prior.factor[0] < 0.5 * mode.prior.factor[1:].min()


@pytest.mark.parametrize(
    ("formula", "prior", "options"),
    [
        ("y ~ .", None, {}),
        ("y ~ .", br.Laplace(5.0), {"standardize": True}),
        ("y ~ .", br.ElasticNet(), {}),
        ("y ~ s(a) + c + d + (1 | town)", None, {}),
        ("y ~ .", br.Blocks({("a", "mark"): br.AdaptiveLaplace(factor=[0, 2])}, br.Gaussian()), {}),
        ("y ~ s(a, k=8) + d", br.Blocks({"s(a, k=8)": br.Differences(br.AdaptiveLaplace())}), {}),
        ("town ~ a + d + y", None, {"family": "multinomial"}),
    ],
)
def test_a_prior_from_a_fit_reproduces_it(formula, prior, options, tmp_path):
    frame = table()
    mode = br.Model.from_formula(formula, frame, prior, **options).map()
    mode.save(tmp_path / "mode.nc")
    for each in mode, br.load(tmp_path / "mode.nc"):
        again = br.Model.from_formula(formula, frame, each.prior, options.get("family", "gaussian")).map()
        assert_allclose(again.predict(frame), mode.predict(frame), atol=1e-6)


def test_paths_budgets_and_cross_validation_give_the_plain_lasso():
    frame = table()
    default, lasso = br.Model(frame, "y"), br.Model(frame, "y", br.Laplace())
    assert_array_equal(default.path(5).coef, lasso.path(5).coef)
    assert_array_equal(default.map(budget=1).coef, lasso.map(budget=1).coef)
    cv = default.cv(3)
    assert cv.best.prior == br.Laplace(cv.best_strength)
    assert_allclose(cv.best.map().coef, cv.path.coef[np.argmax(cv.strengths == cv.best_strength)], rtol=1e-4)
    assert_allclose(br.Model(frame, "y", cv.best.prior).map().coef, cv.best.map().coef)


def test_a_path_holds_another_adaptive_block_at_its_lasso():
    model = br.Model.from_formula("y ~ a + b + c + d + (1 | town)", table())
    path, mode = model.path(block="town", strengths=[model.map().prior.priors["town"].l2]), model.map()
    assert_allclose(path.coef[0], mode.coef, rtol=1e-4)


def test_the_approximation_says_that_its_default_is_the_plain_prior(tmp_path):
    frame = table()
    post = br.Model(frame, "y").sample(method="approx")
    assert_array_equal(post.coef, br.Model(frame, "y", br.Laplace()).sample(method="approx").coef)
    post.save(tmp_path / "fit.nc")
    for text in map(str, (post, post.compare(), br.load(tmp_path / "fit.nc"))):
        assert "The default prior here is Laplace()" in text
    assert "default prior" not in str(br.Model(frame, "y").map(budget=1))
    with pytest.raises(ValueError, match=r"method='approx' needs .*AdaptiveLaplace\(\) does not offer.*method='auto'"):
        br.Model(frame, "y", br.AdaptiveLaplace()).sample(method="approx")


def test_a_column_that_separates_the_classes_has_a_moderate_effect():
    """Without the slab this posterior would be improper."""
    X, y = load_iris(return_X_y=True)
    post = br.Model(X[:, 2:3], y == 0, family="binomial").sample(seed=0)
    assert np.abs(draws_of(post)["coef"]).max() * X[:, 2].std() < 100 and post.summary().loc["x0", "upper"] < 0


def test_chains_that_have_not_mixed_go_on_and_keep_as_many_draws(monkeypatch, tmp_path):
    model = br.Model(table(), "y", br.Laplace())
    long = model.sample(4000, seed=0).coef
    assert model.sample(seed=0).run.lengthened == 1
    monkeypatch.setattr("bayesreg.records.run.Run.has_mixed", property(lambda run: run.lengthened == 4))
    post = model.sample(seed=0)
    assert_allclose(post.coef, long[:, ::4], rtol=1e-9)
    post.save(tmp_path / "fit.nc")
    assert "4 chains of 1000 draws (1 in 4 kept)" in repr(br.load(tmp_path / "fit.nc"))
    assert not post.run.caveats()


def test_chains_stop_at_eight_times_the_work_and_then_warn(monkeypatch):
    monkeypatch.setattr("bayesreg.records.run.RHAT_LIMIT", 0.9)
    model = br.Model(table(), "y", br.Laplace())
    with pytest.warns(br.ConvergenceWarning, match="did not mix.*draws=16000"):
        assert model.sample(seed=0).run.lengthened == 8
    with pytest.warns(br.ConvergenceWarning, match="did not mix"):
        assert model.sample(1000, seed=0).run.lengthened == 1


def test_ctrl_c_while_chains_go_on_keeps_the_draws(monkeypatch):
    def interrupted(*arguments):
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr(posteriors, "_diagnosed", interrupted)
    with pytest.warns(br.ConvergenceWarning, match="interrupted"):
        assert br.Model(table(), "y", br.Laplace()).sample(seed=0).coef.shape[:2] == (4, 1000)


@pytest.mark.parametrize(
    ("package", "name", "response"), [("ISLR", "Hitters", "Salary"), ("datasets", "mtcars", "mpg")]
)
def test_small_real_tables_mix(package, name, response):
    for prior in None, br.Laplace():
        assert br.Model(r_table(package, name).dropna(), response, prior).sample(seed=0).run.has_mixed


def test_a_selector_keeps_the_columns_of_the_mode():
    frame = table(300).assign(b=lambda frame: frame["b"] * 1e8)
    y = frame.pop("y") + frame["b"] / 1e10
    selector = SelectFromModel(BayesianRegressor()).fit(frame, y)
    mode = selector.estimator_.mode_
    kept = {name.partition("[")[0] for name, value in zip(mode.feature_names, mode.coef, strict=True) if value}
    assert set(selector.get_feature_names_out()) == kept >= {"a", "b", "c", "mark", "town"}


def test_a_curve_follows_a_skewed_column(rng):
    """Even knots miss it by about 0.7, and knots at quantiles by about 0.14."""
    errors = []
    for x in np.exp(2 * rng.normal(size=(6, 400))):
        frame = pd.DataFrame({"x": x, "y": np.log(x) + rng.normal(size=400) / 2})
        errors.append(np.std(br.Model.from_formula("y ~ s(x)", frame).map().predict(frame) - np.log(x)))
    assert np.mean(errors) < 0.15


def test_a_row_of_weight_zero_sets_no_knot_centre_or_scale(rng):
    frame = pd.DataFrame({"x": rng.uniform(0, 6, 80), "z": rng.normal(size=80), "w": 1.0})
    frame["y"] = np.sin(frame["x"]) + rng.normal(size=80) / 3
    far = pd.concat([frame, pd.DataFrame({"x": [999], "z": [-999], "w": [0.0], "y": [0.0]})], ignore_index=True)
    prior = br.Blocks({"s(x)": br.Differences(br.Gaussian(3.0), order=2)}, br.Gaussian(2.0))
    plain, padded = (br.Model.from_formula("y ~ s(x) + poly(z, 2)", f, prior, weights="w").map() for f in (frame, far))
    assert_allclose(padded.coef, plain.coef, atol=1e-8)
