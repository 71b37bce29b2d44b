"""The default prior in PyMC: its density, its draws, its mode and NUTS."""

import numpy as np
import pymc as pm
import pytest
from arviz_base import from_dict
from scipy import integrate, optimize, stats

import bayesreg as br
from tests.support.pymc_cases import regression
from tests.support.reference import assert_mean, draws_of

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning", "ignore:The chains did not mix")
FAST, slow = "FAST_COMPILE", pytest.mark.slow
X = np.random.default_rng(1).normal(size=(30, 5)) * [1, 5, 0.2, 1, 1]


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_default_export_has_the_model_s_density(family, rng):
    model = regression(None, family, X)
    names, differences = model.specification.problem.parameters.sampled, []
    logp = model.to_pymc().compile_logp(jacobian=False, mode=FAST)
    assert {"l1", "tail"} <= set(names)
    for _ in range(6):
        values = {"coef": 3 * rng.normal(size=5), "intercept": rng.normal()}
        scales = {name: rng.lognormal() for name in names}
        theirs = logp(values | {f"{name}_log__": np.log(value) for name, value in scales.items()})
        differences.append(theirs - model.logp(**values, **scales))
    assert np.ptp(differences) < 1e-8


@pytest.mark.parametrize("slab_scale", [np.inf, 1.5])
def test_draws_follow_the_density(slab_scale):
    prior = br.AdaptiveLaplace(2.0, tail=1.2, slab_scale=slab_scale, center=0.5, factor=1.5)
    with pm.Model():
        draws = pm.draw(prior.to_pymc("w", shape=20000), random_seed=0, mode=FAST)
    grid = 0.5 + np.sinh(np.linspace(-14, 14, 20001)) / 10
    cdf = integrate.cumulative_trapezoid(np.exp(prior.logpdf(grid[:, None])), grid, initial=0)
    assert cdf[-1] == pytest.approx(1, abs=1e-4)
    assert stats.kstest(np.interp(draws, grid, cdf), "uniform").pvalue > 1e-3


BLOCKS = br.Blocks({(1, 2): br.Gaussian(), 3: br.AdaptiveLaplace(tail=2.0, center=0.01), 4: br.AdaptiveLaplace(30.0)})
CASES = [
    (None, "gaussian"),
    (BLOCKS, "binomial"),
    pytest.param(BLOCKS, "gaussian", marks=slow),
    pytest.param(br.AdaptiveLaplace(3.0, tail=1.0, factor=[0, 1, 2, 1, 1]), "gaussian", marks=slow),
    *(pytest.param(None, family, marks=slow) for family in ("multinomial", "gamma", "student_t", "poisson", "cox")),
]


@pytest.mark.parametrize(("prior", "family"), CASES)
def test_the_export_has_the_posterior_s_mode(prior, family):
    model = regression(prior, family, X)
    post = model.sample(200, chains=2, seed=0)
    point = br.find_map(model.to_pymc(), given=post)
    assert point.converged and ((post.mode.coef == 0).any() or family == "gamma")  # That one's rows keep all five.
    np.testing.assert_allclose(point["coef"], post.mode.coef, atol=1e-6)
    assert ((point["coef"] == 0) == (post.mode.coef == 0)).all()


@pytest.mark.parametrize("l1", [2.0, np.array([2.0, 3.0])])
def test_a_user_s_model_gets_the_lasso_at_the_median_strengths(l1):
    with pm.Model() as model:
        w = br.AdaptiveLaplace(pm.Gamma("s", 2, 1) * l1, tail=1.5).to_pymc("w", shape=2)
        pm.Normal("y", w, 1, observed=[4.0, 0.5])
    for given in (None, {"s": 1.0}):
        with pytest.raises(ValueError, match="'w' has an AdaptiveLaplace prior.*needs draws.*given=idata"):
            br.find_map(model, given=given)
    s = np.repeat([0.5, 2.0], 1000)
    draws = from_dict({"posterior": {"s": s[None], "w": np.tile([3.0, 0.1], (1, 2000, 1))}})
    # Given w and s, the first coefficient's strength is Gamma(tail + 1) with the rate tail / l1 + |w|.
    rates = 1.5 / (2 * np.array([0.5, 2.0])) + 3
    median = optimize.brentq(lambda x: stats.gamma.cdf(x * rates, 2.5).mean() - 0.5, 0, 9)
    point = br.find_map(model, given=draws)
    assert point["w"][0] == pytest.approx(4 - median, abs=0.005) and point["w"][1] == 0
    with pytest.raises(ValueError, match="draws in given lack 'w'"):
        br.find_map(model, given=from_dict({"posterior": {"s": s[None]}}))


@slow
def test_nuts_agrees_with_our_sampler():
    nutpie = pytest.importorskip("nutpie")
    model = regression(None, "gaussian")
    compiled = nutpie.compile_pymc_model(model.to_pymc())
    exported = nutpie.sample(compiled, draws=3000, chains=2, seed=0, target_accept=0.95, progress_bar=False).posterior
    ours = draws_of(model.sample(3000, chains=2, seed=0))

    def summaries(draws):
        logs = [np.log(np.asarray(draws[name]))[..., None] for name in ("l1", "tail", "sigma")]
        return np.concatenate([np.asarray(draws["coef"]), np.abs(np.asarray(draws["coef"])), *logs], axis=-1)

    for theirs in (exported, draws_of(model.sample(3000, chains=2, seed=1, method="nuts"))):
        assert_mean(summaries(theirs) - summaries(ours), 0.0)
