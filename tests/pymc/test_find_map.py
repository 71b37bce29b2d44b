"""The mode of a user's own model."""

import pickle

import numpy as np
import pymc as pm
import pytest
from sklearn.datasets import load_diabetes

import bayesreg as br
import bayesreg.families  # noqa: F401  (It fills the registry.)
from bayesreg.core.registry import FAMILIES
from tests.support.pymc_cases import regression
from tests.support.user_models import CASES

X, Y = load_diabetes(return_X_y=True, scaled=False)
NAMES = load_diabetes().feature_names


def slope(density, point, name, place, step):
    def at(shift):
        moved = point[name].copy()
        moved[place] += shift
        return density(point | {name: moved})

    return (8 * (at(step) - at(-step)) - at(2 * step) + at(-2 * step)) / (12 * step)


def assert_optimal(point, model, rates, density):
    for name in (rv.name for rv in model.free_RVs if rv.name not in point.held):
        for place in np.ndindex(point[name].shape):
            rate, value = np.broadcast_to(rates.get(name, 0), point[name].shape)[place], point[name][place]
            score = slope(density, dict(point), name, place, 1e-3 / (rate or 10))
            miss = abs(score) - rate if value == 0 else abs(score - rate * np.sign(value))
            assert miss < 1e-6 * (rate or 10), (name, place)


@pytest.mark.parametrize("case", CASES)
def test_hand_written_models_meet_the_conditions(case, rng):
    model, given, rates, density = CASES[case](rng)
    before = model.str_repr(), dict(model.rvs_to_transforms), list(model.named_vars)
    point = br.find_map(model, given=given)
    assert point.converged and point.local == (case != "wide")
    assert all(0 < np.count_nonzero(point[name]) < point[name].size for name in rates)
    assert_optimal(point, model, rates, density)
    assert before == (model.str_repr(), model.rvs_to_transforms, list(model.named_vars))


PRIORS = {
    "lasso": br.Laplace(3, center=[0, 0.1, 0], factor=[0, 1, 2]),
    "ridge": br.Gaussian(2),
    "net": br.ElasticNet(3, 1, lower=[-1, 0, -np.inf], upper=0.4),
    "bridge": br.Bridge(2, power=1.5),
    "max": br.MaxNorm(4),
    "group": br.GroupLaplace(4, groups=[0, 1, 1]),
    "blocks": br.Blocks({(1, 2): br.Differences(br.Laplace(9))}, br.Gaussian(1, precision=[[2.0]])),
}


def pairs():
    """Each prior and each family is in the default run, and every pair in the slow one."""
    for j, prior in enumerate(PRIORS):
        for k, family in enumerate(FAMILIES):
            yield pytest.param(prior, family, marks=() if j == k % len(PRIORS) else pytest.mark.slow)


@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning", "ignore:The chains did not mix")
@pytest.mark.parametrize(("prior", "family"), list(pairs()))
def test_the_export_has_the_model_s_mode(prior, family):
    model = regression(PRIORS[prior], family)
    model = model.from_specification(model.specification.replace(standardize=True))
    post = model.sample(200, chains=2, seed=0)
    point, mode = br.find_map(model.to_pymc(), given=post.idata), post.mode
    # A graph does not show that the loss is convex in the cutpoints too, so find_map does not claim it.
    assert point.converged and point.local == (mode.local or family == "ordinal")
    # Within its bound, MaxNorm leaves open what is common to all the classes.
    common = (point["coef"] - mode.coef).mean(axis=0) if (prior, family) == ("max", "multinomial") else 0
    np.testing.assert_allclose(point["coef"] - common, mode.coef, atol=1e-6)
    np.testing.assert_allclose(point.get("intercept", 0), mode.intercept, atol=1e-6)
    assert ((point["coef"] == 0) == (mode.coef == 0)).all()


def diabetes(scale=lambda: 1 / 0.4, centre=lambda: 0):
    with pm.Model(coords={"feature": NAMES}) as model:
        w = pm.Laplace("w", centre(), scale(), dims="feature")
        mean = pm.Deterministic("mean", pm.Flat("a") + X @ w)
        pm.Normal("y", mean, 55, observed=Y)
    return model


def test_it_is_the_lasso_on_raw_columns_and_has_the_model_s_labels():
    with diabetes():
        point = br.find_map()
    mode = br.Model(X, Y, br.Laplace(0.4 * 55**2)).map()
    np.testing.assert_allclose(point["w"], mode.coef, atol=1e-8)
    np.testing.assert_allclose(point["mean"], mode.predict(X))
    assert not point.local and f"({np.sum(mode.coef == 0)} of 10 exactly at zero)" in repr(point)
    assert point.to_dataset()["w"].sel(feature="bmi") == point["w"][2]
    assert repr(pickle.loads(pickle.dumps(point))) == repr(point)


def test_a_kink_follows_a_centre_that_is_itself_a_variable():
    point = br.find_map(diabetes(lambda: 0.2, lambda: pm.Normal("m", 0, 1)))
    score, tied = X.T @ (Y - point["mean"]) / 55**2, point["w"] == point["m"]
    assert point.converged and 0 < tied.sum() < 10 and np.abs(score[tied]).max() < 5
    np.testing.assert_allclose(score[~tied], 5 * np.sign(point["w"] - point["m"])[~tied], rtol=1e-6)
    assert score.sum() == pytest.approx(point["m"], abs=1e-5)


def test_a_scale_is_held_at_a_value_or_a_median(rng):
    from arviz_base import from_dict

    model = diabetes(lambda: pm.HalfCauchy("b", 1))
    with pytest.raises(ValueError, match=r"'b' sets the scale of 'w'.*given=\{'b': 1.0\}.*given=idata"):
        br.find_map(model)
    point = br.find_map(model, given={"b": 2.5})
    draws = {"b": np.resize([1, 2.5, 9], (4, 300)), "w": rng.normal(point["w"] + 1, 1, (4, 300, 10))}
    idata = from_dict({"posterior": draws}, dims={"w": ["feature"]}, coords={"feature": NAMES})
    assert point.held == ("b",) and br.find_map(model, given=idata)["w"].tolist() == point["w"].tolist()
    comparison = point.compare(idata)
    np.testing.assert_allclose(comparison.table["mean"], draws["w"].mean(axis=(0, 1)))
    assert comparison.table["exact_zero"].tolist() == (point["w"] == 0).tolist() and "leans clearly one way" in str(
        comparison
    )
    assert comparison.plot().get_yticklabels()[0].get_text() == "w[age]"
    np.testing.assert_allclose(br.find_map(model, given={"b": 2.5}, start=point)["w"], point["w"], atol=1e-7)


def separated():
    w = pm.Flat("w")
    pm.Bernoulli("y", logit_p=w * np.arange(-3.5, 4), observed=np.arange(8) > 3)


def regress(w, sigma=1.0):
    pm.Normal("y", X[:, :3] @ w / 100, sigma, observed=(Y - Y.mean()) / 100)


@pytest.mark.parametrize(
    ("build", "options", "message"),
    [
        (lambda: pm.Normal("y", pm.Flat("m"), pm.HalfNormal("s"), observed=[1.0, 1.0]), {}, "'s' runs off"),
        (separated, {}, "'w' runs off"),
        (lambda: pm.Normal("y", pm.Flat("a") + pm.Flat("b"), 1, observed=[1.0, 2.0]), {}, "'a', 'b' runs off"),
        (lambda: regress(pm.Bernoulli("k", 0.5, shape=3)), {}, "'k' is discrete"),
        (lambda: regress(pm.Normal("w", 0, pm.HalfNormal("t"), shape=3)), {}, "'t' sets the scale of 'w'"),
        (lambda: regress(pm.math.exp(pm.Normal("t")) * pm.Laplace("w", 0, 1, shape=3)), {}, "'t' sets the scale"),
        (lambda: regress(pm.AsymmetricLaplace("w", b=1, kappa=2, mu=0, shape=3)), {}, "'w' has a kink"),
        (lambda: regress(pm.Truncated("w", pm.Laplace.dist(0, 1), -1, 1, shape=3)), {}, "'w' has a kink"),
        (lambda: pm.Laplace("y", pm.Flat("m"), 1, observed=Y), {}, "'y' has a kink.*StudentT"),
        (lambda: pm.Potential("l1", -abs(pm.Normal("w", 0.1))), {}, "'l1' takes an absolute value of 'w'"),
        (lambda: pm.Normal("y", abs(pm.Normal("w", 0.1)), 1, observed=-3.0), {}, "kink.*'w' passes through abs"),
        (lambda: regress(br.Bridge(1, power=0.5).to_pymc("w", shape=3)), {}, "'w' is not convex"),
        (lambda: regress(br.Horseshoe(scale=1, slab_scale=1).to_pymc("w", shape=3)), {}, "'w' is not convex"),
        (lambda: pm.Poisson("y", pm.Normal("m"), observed=3), {}, "zero at the start.*'y'.*start="),
        (lambda: pm.Gamma("g", 2, 1), {"start": {"g": -1}}, "zero where 'g' starts"),
        (lambda: pm.Normal("w"), {"given": {"v": 1}}, "given names 'v'.*they are 'w'"),
        (lambda: pm.Normal("w", shape=3), {"start": {"w": [1, 2]}}, r"start\['w'\] has shape \(2,\)"),
    ],
)
def test_what_has_no_mode_says_why(build, options, message):
    with pm.Model() as model:
        build()
    with pytest.raises(ValueError, match=message):
        br.find_map(model, **options)


def test_it_says_when_it_did_not_converge(monkeypatch):
    monkeypatch.setattr("bayesreg.optimize.working_set.MAX_ROUNDS", 0)
    with pytest.warns(br.ConvergenceWarning, match="did not converge"):
        point = br.find_map(diabetes())
    assert not point.converged and "NOT converged" in repr(point)


def test_it_needs_a_pymc_model():
    with pytest.raises(TypeError, match=r"needs a PyMC model.*model.map\(\)"):
        br.find_map()
