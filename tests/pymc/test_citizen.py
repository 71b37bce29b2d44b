"""Exports and priors with the rest of PyMC."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from pytensor.compile.mode import Mode
from scipy import sparse, stats

import bayesreg as br
from tests.support.reference import assert_mean, draws_of

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning", "ignore::bayesreg.ConvergenceWarning")
_rng = np.random.default_rng(0)
X = _rng.normal(size=(30, 3))
Y = 2 * X[:, 0] + _rng.normal(size=30)
FRAME = pd.DataFrame({"x": X[:, 0], "z": X[:, 1], "g": np.arange(30) % 25, "y": Y})
MODELS = {
    "lasso": lambda: br.Model(X, Y),
    "horseshoe": lambda: br.Model(X, Y, br.Horseshoe(factor=[1, 0, 2]), standardize=True),
    "spike_slab": lambda: br.Model(X, Y, br.SpikeSlab()),
    "bounded_sparse": lambda: br.Model(sparse.csr_array(X), Y, br.Laplace(lower=0)),
    "mixed": lambda: br.Model.from_formula("y ~ x + s(z, k=4) + (1 | g)", FRAME, br.Flat(upper=1.5)),
}
QUIET = {"progressbar": False}


@pytest.fixture
def interpreted():
    with pytensor.config.change_flags(mode=Mode("py", "fast_compile")):
        yield


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize("name", MODELS)
def test_pymc_predicts_new_rows_from_our_draws(name):
    model, rows = MODELS[name](), FRAME[:7] if name == "mixed" else X[:7]
    post, exported = model.sample(100, chains=2, seed=0), model.to_pymc()
    assert {rv.name for rv in exported.free_RVs} == set(draws_of(post))
    eta, sigma = post.predict_draws(rows).reshape(2, 100, 7), draws_of(post)["sigma"][..., None]
    pointwise = pm.compute_log_likelihood(post.idata, model=exported, extend_inferencedata=False, **QUIET)
    np.testing.assert_allclose(pointwise["y"][..., :7], stats.norm.logpdf(Y[:7], eta, sigma))
    pm.set_data(model.pymc_data(rows), model=exported)
    new = pm.sample_posterior_predictive(post.idata, exported, predictions=True, random_seed=0, **QUIET)
    scores = (new.predictions["y"].to_numpy() - eta) / sigma
    assert_mean(np.stack([scores, scores**2], axis=-1), [0, 1])


@pytest.mark.usefixtures("interpreted")
def test_a_dense_export_takes_new_rows_as_x():
    exported = br.Model(X, Y, br.Gaussian(1), intercept=False, sigma=1e-9).to_pymc()
    pm.set_data({"X": 2 * X[:4]}, model=exported)
    np.testing.assert_allclose(pm.draw(pm.do(exported, {"coef": np.ones(3)})["y"]), 2 * X[:4].sum(axis=1), atol=1e-7)


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize(
    "prior",
    [
        br.Horseshoe(scale=br.LogNormal(0, 1), slab_scale=2),
        br.SpikeSlab(0.5, br.LogNormal(0, 1), units="absolute"),
        br.Blocks({0: br.Laplace(br.LogNormal(0, 1), lower=0)}, br.Gaussian(2, precision=[[2, 1], [1, 2]])),
    ],
    ids=lambda prior: type(prior).__name__,
)
def test_prior_draws_do_and_observe(prior):
    model = br.Model(X, Y, prior, intercept=False, sigma=1.0)
    exported, ours = model.to_pymc(), model.sample_prior_predictive(4000, seed=0).prior
    theirs = pm.sample_prior_predictive(400, model=exported, random_seed=0).prior
    assert stats.ks_2samp(theirs["coef"].to_numpy()[0], ours["coef"].to_numpy()[0]).pvalue.min() > 1e-3
    coef, (strength,) = np.array([0.7, 0.0 if isinstance(prior, br.SpikeSlab) else 0.2, -1.1]), set(ours) - {"coef"}
    draws = pm.draw(pm.do(exported, {"coef": coef})["y"], 200, random_seed=0)
    assert_mean(draws[None], X @ coef)
    logp = pm.observe(exported, {"coef": coef}).compile_logp(jacobian=False)
    change = logp({f"{strength}_log__": 0.5}) - logp({f"{strength}_log__": -0.3})
    # Model.logp leaves the slab's normaliser in its measure.
    expected = model.logp(coef, **{strength: np.exp(0.5)}) - model.logp(coef, **{strength: np.exp(-0.3)})
    assert change == pytest.approx(expected + 0.8 * isinstance(prior, br.SpikeSlab), abs=1e-5)


@pytest.mark.usefixtures("interpreted")
def test_find_map_knows_our_priors_in_a_copy_of_the_model():
    with pm.Model() as model:
        w = br.GroupLaplace(pm.Gamma("strength", 2, 1), groups=[0, 1, 1]).to_pymc("w")
        pm.Normal("y", X @ w, 1, shape=30)
    point = br.find_map(pm.do(pm.observe(model, {"y": Y}), {"strength": 9.0}))
    mode = br.Model(X, Y, br.GroupLaplace(9, groups=[0, 1, 1]), intercept=False).map()
    assert point["w"][1:].tolist() == [0, 0] and point["w"][0] == pytest.approx(mode.coef[0])


def test_compare_models_takes_arviz_data():
    from arviz_base import from_dict

    posts = {"lasso": br.Model(X, Y).sample(seed=0), "ridge": br.Model(X, Y, br.Gaussian(30)).sample(seed=0)}
    mixed = br.compare_models({"lasso": posts["lasso"], "ridge": posts["ridge"].to_idata()})
    pd.testing.assert_frame_equal(mixed, br.compare_models(posts), atol=1e-6)
    with pytest.raises(ValueError, match="no log likelihood.*compute_log_likelihood"):
        br.compare_models({"lasso": posts["lasso"], "bare": posts["ridge"].idata})
    with pytest.raises(ValueError, match="different y"):
        br.compare_models({"lasso": posts["lasso"], "other": br.Model(X, -Y).sample(seed=0).to_idata()})
    counts = from_dict({"log_likelihood": {"y": -_rng.random((2, 100, 30))}, "observed_data": {"y": np.arange(30)}})
    with pytest.raises(ValueError, match="no match for a probability"):
        br.compare_models({"lasso": posts["lasso"], "counts": counts})


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=pytest.mark.pymc if n in ("spike_slab", "mixed") else pytest.mark.slow) for n in MODELS],
)
def test_nutpie_samples_the_export(name):
    import nutpie

    model = MODELS[name]()
    compiled = nutpie.compile_pymc_model(model.to_pymc())
    theirs = nutpie.sample(compiled, draws=3000, chains=2, seed=0, target_accept=0.95, progress_bar=False).posterior
    ours = draws_of(model.sample(3000, chains=2, seed=0))
    for function in (np.asarray, np.abs, lambda coef: 1.0 * (coef == 0)):
        if (difference := function(theirs["coef"].to_numpy()[..., :3]) - function(ours["coef"][..., :3])).any():
            assert_mean(difference[..., difference.any(axis=(0, 1))], 0.0)


@pytest.mark.pymc
def test_a_point_starts_the_sampler_even_from_a_bound():
    with pm.Model(coords={"feature": list("abc")}):
        w = br.Laplace(6, lower=0).to_pymc("w", dims="feature")
        pm.Normal("y", pm.Deterministic("mean", X @ w), pm.HalfNormal("sigma"), observed=Y)
        point = br.find_map()
        idata = pm.sample(300, tune=300, chains=2, cores=1, initvals=point, random_seed=0, **QUIET)
    table = point.compare(idata).table
    assert table["exact_zero"].any() and (table["lower"] > 0).all() and table["lower"]["w[a]"] < point["w"][0]
