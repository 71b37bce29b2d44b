"""The priors as distributions in a user's own PyMC model."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import integrate, stats

import bayesreg as br

FAST = "FAST_COMPILE"


def quadrature(l1, l2):
    """log Z, E|u| and E u^2 / 2."""
    width = 1 / (l1 + np.sqrt(l2))
    mass, first, second = (
        integrate.quad(lambda t, k=k: t**k * np.exp(-l1 * width * t - l2 * (width * t) ** 2 / 2), 0, 60, epsabs=0)[0]
        for k in range(3)
    )
    return np.log(2 * width * mass), width * first / mass, width**2 * second / mass / 2


@pytest.mark.parametrize("mode", [FAST, pytest.param(None, marks=pytest.mark.slow)])
def test_density_and_gradients_far_into_both_limits(mode):
    l1, l2, x = pt.dscalars("l1", "l2", "x")
    with pm.Model():
        logp = pm.logp(br.ElasticNet(l1, l2).to_pymc("w"), x)
    evaluate = pytensor.function([l1, l2, x], [logp, *pt.grad(logp, [l1, l2, x])], mode=mode)
    for a, b in [(0, 2), (2, 0), (1, 1), (19.9, 1), (20.1, 1), (1e9, 1), (1, 1e-30), (1e-12, 1), (1e-9, 1e12)]:
        log_mass, absolute, square = quadrature(a, b)
        u = absolute / 2
        expected = [-a * u - b * u**2 / 2 - log_mass, absolute - u, square - u**2 / 2, -a - b * u]
        np.testing.assert_allclose(evaluate(a, b, u), expected, rtol=1e-7)


@pytest.mark.parametrize(("units", "powers"), [("penalty", (2, 2)), ("absolute", (0, 0)), ("noise", (1, 2))])
def test_units_center_and_flat_columns(units, powers):
    options, w = {"center": [1.0, -1.0, 0.5], "factor": [2.0, 0.0, 0.3]}, np.array([0.2, 50.0, -1.0])
    with pm.Model(coords={"f": list("abc")}) as model:
        br.ElasticNet(1.5, 0.7, units=units, **options).to_pymc("w", dims="f", sigma=3)
    expected = br.ElasticNet(1.5 / 3 ** powers[0], 0.7 / 3 ** powers[1], **options).logpdf(w)
    assert model.compile_logp(mode=FAST)({"w": w}) == pytest.approx(expected, rel=1e-12)
    assert tuple(model.named_vars_to_dims["w"]) == ("f",)


def test_scales_that_are_variables_or_hyperpriors():
    with pm.Model() as model:
        br.Laplace(scale=pm.Flat("b")).to_pymc("v", shape=2)
        br.Gaussian(scale=br.HalfStudentT(4, 2)).to_pymc("w", shape=2)
    x, sd = np.array([0.3, -2.0]), 1.7
    logp = model.compile_logp(jacobian=False, mode=FAST)({"b": 0.6, "v": x, "w": x, "w_l2_log__": np.log(sd**-2)})
    hyperprior = np.log(2 * stats.t.pdf(sd, 4, scale=2) * sd**3 / 2)
    assert logp == pytest.approx(stats.laplace.logpdf(x, 0, 0.6).sum() + stats.norm.logpdf(x, 0, sd).sum() + hyperprior)


@pytest.mark.filterwarnings("error:.*object mode")
@pytest.mark.parametrize("mode", [FAST, pytest.param(None, marks=pytest.mark.slow)])
def test_draws_follow_the_density(mode):
    l1, l2 = np.array([0, 2, 1, 19, 1e9]), np.array([3, 0, 1, 1, 1])
    with pm.Model():
        w = br.ElasticNet(pt.as_tensor(l1), pt.as_tensor(l2), factor=2).to_pymc(
            "w", shape=(2000 if mode else 100000, 5)
        )
    for a, b, draws in zip(2 * l1, 2 * l2, pm.draw(w, random_seed=1, mode=mode).T, strict=True):
        grid = np.linspace(-20, 20, 40001) / (a + np.sqrt(b))
        cdf = integrate.cumulative_trapezoid(np.exp(-a * abs(grid) - b * grid**2 / 2), grid, initial=0)
        assert stats.kstest(np.interp(draws, grid, cdf / cdf[-1]), "uniform").pvalue > 1e-3


@pytest.mark.parametrize("law", [br.LogNormal(1, 0.5), br.Gamma(2, 3, power=2), br.HalfStudentT(3, 2)])
def test_hyperprior_draws(law):
    with pm.Model() as model:
        br.Gaussian(scale=law).to_pymc("w")
    strengths = pm.draw(model["w_l2"], 1500, random_seed=0, mode=FAST)
    assert stats.ks_2samp(strengths**-0.5, law.sample(20000, seed=0)).pvalue > 1e-3


def test_bad_input():
    with pytest.raises(TypeError, match="open model"):
        br.Laplace(1.0).to_pymc("w")
    with pm.Model(coords={"f": list("abc")}) as model:
        with pytest.raises(ValueError, match="leaves l2 out"):
            br.ElasticNet(br.Gamma(1, 1)).to_pymc("w")
        with pytest.raises(ValueError, match="center has 2 values for 3"):
            br.Laplace(1.0, center=[0, 1]).to_pymc("w", dims="f")
        with pytest.raises(ValueError, match="sigma"):
            br.Laplace(1.0).to_pymc("w", sigma=0)
        assert not model.named_vars
        flat = br.Laplace(1.0, factor=[1, 0]).to_pymc("w")
    with pytest.raises(ValueError, match="flat prior"), np.errstate(all="ignore"):
        pm.draw(flat, mode=FAST)


@pytest.mark.slow
def test_a_hierarchical_model_learns_the_strength():
    import arviz as az

    truth = br.ElasticNet(12.0, 4.0).sample(60, seed=0)
    with pm.Model() as model:
        br.ElasticNet(br.LogNormal(0, 2), 4.0).to_pymc("w", shape=60)
    with pm.observe(model, {"w": truth}):
        idata = pm.sample(2000, chains=2, cores=1, random_seed=0, progressbar=False)
    grid = np.linspace(0.1, 40, 800)
    logs = np.array([br.ElasticNet(l1, 4.0).logpdf(truth) for l1 in grid]) + stats.lognorm.logpdf(grid, 2)
    expected = np.average(grid, weights=np.exp(logs - logs.max()))
    assert abs(float(idata.posterior["w_l1"].mean()) - expected) < 4 * az.mcse(idata)["w_l1"].item()
