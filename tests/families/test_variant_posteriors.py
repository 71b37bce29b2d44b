"""Posteriors of the likelihoods in tests.support.variants: calibration, every prior, and NUTS on the export."""

import warnings

import numpy as np
import pandas as pd
import pytest

import bayesreg as br
from tests.support.calibration import SMALLEST_P_VALUE, p_value_of_ranks, rank
from tests.support.reference import assert_mean
from tests.support.variants import VARIANTS, every_variant, predictors, table

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
SLOPE, LEVEL = br.Laplace(scale=0.4), br.Gaussian(scale=0.5)


def variables_of(post):
    return {name: values.to_numpy() for name, values in post.idata.posterior.items()}


def smallest_p_value(name, replicates=100):
    variant, rng, ranks = VARIANTS[name], np.random.default_rng(5), []
    frame = pd.DataFrame(rng.normal(0.2, 1, (30, 2)), columns=["a", "b"])
    names = ["a", "b", *([f"{variant.second}~intercept", f"{variant.second}~b"] if variant.second else [])]
    laws = {key: br.LogNormal(np.log(value), 0.4) for key, value in variant.fixed.items() if key != "power"}
    prior = br.Blocks({names[2]: LEVEL}, SLOPE) if variant.second else SLOPE

    def quantities(rows, coef, intercept, **parameters):
        fit = variant.log_density(rows, *predictors(rows, names, coef, intercept), **parameters).sum()
        return np.hstack([coef, fit, *[intercept] * (name != "ordinal"), *map(parameters.get, sorted(parameters))])

    while len(ranks) < replicates:
        coef, intercept = rng.laplace(0, 0.4, len(names)), rng.normal(0, 0.5) * (name != "ordinal")
        coef[2:3] = rng.normal(0, 0.5)
        parameters = {key: rng.lognormal(law.mu, law.sd) for key, law in laws.items()}
        if name == "tweedie":
            parameters["power"] = 1 + rng.beta(2, 2)
        if name == "ordinal":  # Its flat prior is as good as this one, once each class has some rows.
            parameters["cutpoints"] = np.sort(rng.uniform(-6, 6, 2))
        rows = variant.with_responses(frame, rng, *predictors(frame, names, coef, intercept), **parameters)
        # Choosing data sets by y alone leaves the ranks uniform.
        if name == "ordinal" and np.bincount(rows.y, minlength=3).min() < 3:
            continue
        if rows.y.nunique() < 3 or (variant.second == "zero" and rows.y.all()):
            continue
        model = variant.model(rows, prior, laws, "a + b", intercept_prior=None if name == "ordinal" else LEVEL)
        with warnings.catch_warnings(action="ignore", category=br.ConvergenceWarning):
            draws = variables_of(model.sample(200, chains=1, warmup=100, seed=rng))
        draws = {"intercept": np.zeros((1, 200))} | draws
        found = [quantities(rows, **{key: each[0, k] for key, each in draws.items()}) for k in range(0, 200, 8)]
        truth = quantities(rows, coef, intercept, **parameters)
        ranks.append([rank(*pair, rng) for pair in zip(np.transpose(found), truth, strict=True)])
    return p_value_of_ranks(np.array(ranks))


@pytest.mark.slow
@every_variant
def test_calibration(name):
    assert smallest_p_value(name) > SMALLEST_P_VALUE


@pytest.mark.slow
@every_variant
def test_calibration_catches_a_loss_whose_rows_count_thrice(name, monkeypatch):
    family = type(VARIANTS[name].model(table(name)).specification.problem.family)

    def planted(self, y, weights, parameters, total_weight, *rest, sound=family.compiled_loss):
        return sound(self, y, 3 * weights, parameters, 3 * total_weight, *rest)

    monkeypatch.setattr(family, "compiled_loss", planted)
    assert smallest_p_value(name) < SMALLEST_P_VALUE


@pytest.mark.slow
@every_variant
@pytest.mark.parametrize(
    "prior",
    [
        br.Gaussian(),
        br.ElasticNet(),
        br.Bridge(power=1.5),
        br.MaxNorm(),
        br.SpikeSlab(),
        br.Horseshoe(),
        br.Laplace(lower={"a": 0}),
    ],
    ids=lambda prior: prior.name,
)
def test_with_many_rows_every_prior_finds_the_truth(name, prior):
    summary = VARIANTS[name].model(table(name, 500), prior).sample(seed=0).summary()
    truth = {"a": 0.6, "b": -0.3} | ({f"{second}~b": 0.5} if (second := VARIANTS[name].second) else {})
    assert all(abs(summary["mean"][key] - value) < 4 * summary["sd"][key] < 1.2 for key, value in truth.items())


@pytest.mark.slow
@every_variant
@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
def test_more_columns_than_rows(name, rng):
    rows = table(name, 80)
    rows = pd.concat([rows, pd.DataFrame(rng.normal(size=(80, 120))).add_prefix("x")], axis=1)
    if VARIANTS[name].second == "sigma":
        with pytest.raises(ValueError, match="sigma='~ b' needs residuals"):
            VARIANTS[name].model(rows, right=".")
        return
    post = VARIANTS[name].model(rows, br.Laplace(), right=".").sample(seed=0)
    assert post.mode.converged and (post.mode.coef == 0).sum() > 50 and post.summary()["mean"]["a"] > 0
    assert post.summary()["r_hat"].max() < 1.1


@every_variant
def test_the_export_has_our_density(name):
    import pymc as pm

    model = VARIANTS[name].model(
        table(name, 40), br.Laplace(), weights=1 + np.arange(40) % 2, offset=np.arange(40) / 99
    )
    with warnings.catch_warnings(action="ignore"):
        draws = variables_of(model.sample(30, chains=1, seed=0))
    export = pm.model.transform.conditioning.remove_value_transforms(model.to_pymc())
    theirs = export.compile_logp(mode="FAST_COMPILE")
    points = [{key: values[0, k] for key, values in draws.items()} for k in (0, 15, 29)]
    assert {each.name for each in export.free_RVs} == draws.keys()
    assert np.ptp([theirs(point) - model.logp(**point) for point in points]) < 1e-5


@pytest.mark.pymc
@pytest.mark.slow
@every_variant
def test_nuts_on_the_export_agrees(name):
    import nutpie

    model = VARIANTS[name].model(table(name, 120), br.Laplace(), right="a + b", weights=1 + np.arange(120) % 2)
    ours = model.sample(2500, seed=0).idata.posterior
    theirs = nutpie.sample(nutpie.compile_pymc_model(model.to_pymc()), draws=2500, chains=4, seed=0, progress_bar=False)
    for key, draws in ours.items():
        pair = draws.to_numpy(), theirs.posterior[key].transpose(*draws.dims).to_numpy()
        for level in (0.1, 0.5, 0.9):
            cut = np.quantile(pair[1], level, axis=(0, 1))
            assert_mean(1.0 * (pair[0] < cut) - (pair[1] < cut), 0)


@pytest.mark.pymc
@every_variant
def test_the_export_predicts_new_rows_from_our_draws(name):
    import pymc as pm

    model, new = VARIANTS[name].model(table(name), br.Laplace()), table(name, 200, seed=1)
    with warnings.catch_warnings(action="ignore"):
        post = model.sample(100, seed=0)
    with model.to_pymc():
        pm.set_data(model.pymc_data(new), coords={"obs": range(200)})
        theirs = pm.sample_posterior_predictive(post.idata, random_seed=0, progressbar=False).posterior_predictive["y"]
    ours = post.predict_draws(new, kind="observation", seed=0)
    for cut in np.quantile(ours, [0.25, 0.75], axis=0):
        gaps = 1.0 * (theirs.to_numpy().reshape(ours.shape) <= cut + 1e-9) - (ours <= cut + 1e-9)
        assert_mean(gaps.mean(axis=1)[None], 0)
