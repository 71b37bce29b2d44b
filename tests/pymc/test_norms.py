"""Bridge, MaxNorm, Horseshoe and SpikeSlab in PyMC: alone, in exported models, and under NUTS."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import bayesreg as br
from tests.pymc.test_export import COLUMNS, FAST, X, Y
from tests.pymc.test_nuts import assert_moments, assert_quadrature, data

slow = pytest.mark.slow
PROPER = {"center": [0.5, 0, -1], "factor": [2, 1, 0.5]}
PRIORS = {
    "bridge": br.Bridge(1.5, power=0.6, **PROPER),
    "max_norm": br.MaxNorm(1.5, **PROPER),
    "horseshoe": br.Horseshoe(scale=0.7, slab_scale=1.2, **PROPER),
    "plain": br.Horseshoe(scale=0.7, slab_scale=np.inf, **PROPER),
    "spike_slab": br.SpikeSlab(-0.4, 2.0, **PROPER),
}


@pytest.mark.parametrize("name", PRIORS)
def test_draws_match_the_priors_own(name):
    with pm.Model():
        w = PRIORS[name].to_pymc("w", shape=(5000, 3))
    both = pm.draw(w, random_seed=0, mode=FAST), PRIORS[name].sample((5000, 3), seed=1)
    # The largest element tests how the coefficients depend on each other.
    ours, theirs = (np.column_stack([draws, np.abs(draws).max(axis=1)]) for draws in both)
    assert stats.ks_2samp(ours, theirs).pvalue.min() > 1e-3


@pytest.mark.parametrize("make", [br.MaxNorm, lambda *a, **k: br.Bridge(*a, power=0.5, **k)])
def test_density_with_a_variable_strength_and_two_dims(make):
    with pm.Model(coords={"group": [0, 1], "f": list("abc")}) as model:
        make(pm.Flat("s"), **COLUMNS).to_pymc("w", dims=("group", "f"), sigma=2)
    w = np.array([[0.2, 50.0, -3.0], [1.0, 0.0, -1.0]])
    expected = make(1.5 / 4, **COLUMNS).logpdf(w).sum()
    assert model.compile_logp(mode=FAST)({"s": 1.5, "w": w}) == pytest.approx(expected, rel=1e-12)
    at_center = np.tile(COLUMNS["center"], (2, 1))
    assert np.isfinite(model.compile_dlogp(mode=FAST)({"s": 1.5, "w": at_center})).all()


@pytest.mark.parametrize("inclusion", [False, True])
def test_spike_slab_takes_variables(inclusion):
    with pm.Model() as model:
        x = pm.Flat("x")
        given = {"inclusion": pt.sigmoid(-x)} if inclusion else {"l0": x}
        br.SpikeSlab(**given, scale=2.0).to_pymc("w", shape=4000)
    drawn = pm.draw(pm.do(model, {"x": -0.7})["w_included"], random_seed=0, mode=FAST)
    assert stats.binomtest(drawn.sum(), drawn.size, special.expit(0.7)).pvalue > 1e-3


def evaluate_export(model, count):
    """At random points: the log density that a sampler sees, less the Jacobians of the scales' logarithms; coef; the
    ``count`` standard normals behind it; and the intercept and scales."""
    exported, rng = model.to_pymc(), np.random.default_rng(1)
    outputs = [exported.logp(), *exported.replace_rvs_by_values([exported["coef"]])]
    evaluate = exported.compile_fn(outputs, inputs=exported.value_vars, mode=FAST)
    assert tuple(exported.named_vars_to_dims["coef"]) == ("feature",)
    for _ in range(6):
        normals = rng.normal(size=count)
        logs = {scale: rng.normal() for scale in model.specification.problem.parameters.sampled}
        plain = {"intercept": rng.normal()} | ({"l0": logs.pop("l0")} if "l0" in logs else {})
        logp, coef = evaluate({"coef_gathered__": normals} | plain | {f"{name}_log__": x for name, x in logs.items()})
        yield logp - sum(logs.values()), coef, normals, plain | {name: np.exp(x) for name, x in logs.items()}


def test_spike_slab_export_maps_normals_to_the_priors_quantiles():
    prior = br.SpikeSlab(inclusion=0.6, scale=1.5, center=COLUMNS["center"])
    model = br.Model(X, Y, prior, standardize=True, sigma=br.LogNormal(0, 1))
    assert "coef_included" in model.to_pymc().named_vars
    zeros = []
    for logp, coef, normals, values in evaluate_export(model, 3):
        u, sigma = (coef - COLUMNS["center"]) * X.std(axis=0), values["sigma"]
        zeros += list(u == 0)
        beyond = np.minimum(stats.norm.sf(np.abs(normals)), 0.6 / 2)
        np.testing.assert_allclose(u, np.sign(normals) * stats.norm.isf(beyond / 0.6, scale=1.5), atol=1e-12)
        expected = stats.norm.logpdf(Y, values["intercept"] + X @ coef, sigma).sum() + stats.lognorm.logpdf(sigma, 1)
        assert logp == pytest.approx(expected + stats.norm.logpdf(normals).sum())
    assert any(zeros) and not all(zeros)


@pytest.mark.parametrize("slab", [1.3, pytest.param(np.inf, marks=slow)])
def test_horseshoe_export_has_the_textbook_joint_density(slab):
    prior = br.Horseshoe(scale=br.LogNormal(-1, 0.5), slab_scale=slab, units="noise", **COLUMNS)
    model, factor = br.Model(X, Y, prior, standardize=True, sigma=br.LogNormal(0, 1)), np.array([2, 0.5])
    for logp, coef, normals, values in evaluate_export(model, 6):
        raw, local, sigma = normals[:3], stats.halfcauchy.ppf(stats.norm.cdf(normals[3:])), values["sigma"]
        scale = sigma / values["strength"] * local[::2] / factor
        width = np.insert(scale / np.sqrt(1 + factor * scale**2 / slab**2), 1, 1)
        np.testing.assert_allclose(coef, COLUMNS["center"] + width * raw / X.std(axis=0))
        expected = stats.norm.logpdf(Y, values["intercept"] + X @ coef, sigma).sum() + stats.lognorm.logpdf(sigma, 1)
        expected += stats.norm.logpdf(np.delete(normals, 1)).sum()
        assert logp == pytest.approx(expected + stats.lognorm.logpdf(values["strength"], 0.5, scale=np.e))


def test_the_default_l0_draws_a_uniform_inclusion_probability():
    exported = br.Model(X, Y, br.SpikeSlab(), sigma=2.0).to_pymc()
    l0 = pm.draw(exported["l0"], 1000, random_seed=0, mode=FAST)
    assert stats.kstest(special.expit(-l0 / 4), "uniform").pvalue > 1e-3


def test_what_cannot_work_says_why():
    with pytest.raises(ValueError, match="SpikeSlab.*NUTS.*method='auto'"):
        br.Model(X, Y, br.SpikeSlab()).sample(method="nuts")
    with pytest.raises(ValueError, match="flat slab"):
        br.Model(X, Y, br.SpikeSlab(1.0, 0.0)).to_pymc()
    refusals = {
        "flat slab": br.SpikeSlab(1.0, 0.0),
        "leaves scale out": br.Horseshoe(slab_scale=1.0),
        "leaves slab_scale out": br.Horseshoe(scale=1.0),
        "dims or shape": br.MaxNorm(1.0),
    }
    for message, prior in refusals.items():
        with pm.Model(), pytest.raises(ValueError, match=message):
            prior.to_pymc("w")


@pytest.mark.parametrize("name", PRIORS)
def test_a_flat_coefficient_cannot_be_drawn(name):
    with pm.Model():
        w = PRIORS[name].replace(factor=[1, 0, 1]).to_pymc("w")
    with pytest.raises(ValueError, match="flat prior"), np.errstate(all="ignore"):
        pm.draw(w, mode=FAST)


@slow
@pytest.mark.parametrize(
    "prior",
    [br.Bridge(2.0, power=0.7), br.MaxNorm(3.0, factor=[1, 2]), br.Horseshoe(scale=0.3, slab_scale=1.0)],
    ids=repr,
)
def test_nuts_matches_quadrature(prior):
    rows, y = data(10, 2)
    draws = br.Model(rows, y, prior, intercept=False, sigma=1.0).sample(2000, seed=0, method="nuts").idata.posterior
    t = np.linspace(-1.5, 1.5, 300)  # w = t^3 crowds the grid where the priors peak.
    t = np.stack(np.meshgrid(t, t), axis=-1)
    w = t**3
    log_density = prior.logpdf(w) - ((y - w @ rows.T) ** 2).sum(axis=-1) / 2 + np.log(t**2).sum(axis=-1)
    for j in range(2):
        assert_quadrature(draws["coef"][..., j], w[..., j], log_density)


@slow
def test_pymc_samples_the_spike_and_slab():
    rows, y = data(10, 1)
    exported = br.Model(rows, y, br.SpikeSlab(scale=1.5), intercept=False, sigma=1.0).to_pymc()
    draws = pm.sample(3000, chains=2, cores=1, random_seed=0, progressbar=False, model=exported).posterior
    # With one column the default prior odds of inclusion are even.
    precision, pull = np.sum(rows**2) + 1.5**-2, (y @ rows).item()
    inclusion = special.expit(pull**2 / precision / 2 - np.log(1.5 * precision**0.5))
    mean, square = inclusion * pull / precision, inclusion * (1 / precision + (pull / precision) ** 2)
    assert_moments(draws["coef"].values[..., 0], mean, square - mean**2)
