"""A family and a prior that the package has never seen, each one file in tests/support, get all that its own do."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import bayesreg as br
from bayesreg import cli
from bayesreg.core.capabilities import PairingError
from bayesreg.core.registry import FAMILIES, PRIORS
from bayesreg.sampling.samplers.choose import choose_sampler
from bayesreg.sampling.samplers.gram import GramSampler
from tests.support import reference
from tests.support.calibration import SMALLEST_P_VALUE, smallest_p_value
from tests.support.logistic_noise import LogisticNoise
from tests.support.quadrature import Quadrature
from tests.support.quartic import Quartic
from tests.support.sampler_cases import SIGMA, STRENGTH, Route, tiny_data

LAW = reference.FamilyLaw(
    lambda eta: eta,
    lambda eta, y, sigma: stats.logistic.logpdf(y, eta, sigma),
    lambda rng, eta, sigma, weights: rng.logistic(eta, sigma),
    lambda y, eta, sigma, trials: stats.logistic.cdf(y, eta, sigma),
    has_sigma=True,
)
PAIRS = [("logistic_noise", br.Laplace), ("gaussian", Quartic), ("logistic_noise", Quartic)]
every_pair = pytest.mark.parametrize(("family", "kind"), PAIRS)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    """What their ``register`` decorators would do, undone afterwards so that the other batteries never meet them."""
    monkeypatch.setitem(FAMILIES, LogisticNoise.name, LogisticNoise)
    monkeypatch.setitem(PRIORS, Quartic.name, Quartic)
    monkeypatch.setitem(reference.FAMILY_LAWS, LogisticNoise.name, LAW)
    monkeypatch.setitem(reference.PRIOR_LAWS, Quartic, reference.bridge_law(4))


def regression(family, rows=300, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, 3))
    return X, reference.FAMILY_LAWS[family].simulate(rng, 1 + X @ [1, -0.5, 0], 0.7, 1)


@every_pair
def test_the_mode_is_certified_and_is_the_general_optimiser_s(family, kind):
    (X, y), prior, law = regression(family), kind(20.0), reference.FAMILY_LAWS[family]
    mode = br.Model(X, y, prior, family).map()
    sigma = 1.0 if family == "gaussian" else mode.sigma

    def objective(w):
        return prior.penalty(w[1:]) - sigma**2 * law.log_likelihood(w[0] + X @ w[1:], y, sigma).sum()

    options = {"xatol": 1e-9, "fatol": 1e-12, "maxiter": 5000}
    best = optimize.minimize(objective, np.ones(4), method="Nelder-Mead", options=options).x
    assert mode.converged and not mode.local
    np.testing.assert_allclose([mode.intercept, *mode.coef], best, atol=1e-5)
    assert (mode.coef[2] == 0) == (kind is br.Laplace)


@every_pair
def test_the_posterior_matches_quadrature(family, kind):
    X, y, options = tiny_data("gaussian", 1)
    options |= {"sigma": SIGMA, "intercept": False}
    post = br.Model(X, y, kind(STRENGTH), family, **options).sample(5000, seed=1)
    assert Quadrature(X, y, kind(STRENGTH), family, **options).worst_error(post) < reference.MOST_STANDARD_ERRORS


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
@pytest.mark.parametrize("shape", [(10, 4), (6, 10)], ids=["tall", "wide"])
@every_pair
def test_the_posterior_is_calibrated(family, kind, shape):
    route = Route(choose_sampler, family, calibration_shape=shape)
    assert smallest_p_value(route, partial(kind, STRENGTH)) > SMALLEST_P_VALUE


@every_pair
def test_predictions_checks_and_a_saved_fit(family, kind, tmp_path):
    (X, y), (new, later) = regression(family, seed=2), regression(family, 1000, seed=1)
    post = br.Model(X, y, kind(), family).sample(500, seed=0)
    lower, upper = post.predict_interval(new, 0.9).T
    assert np.mean((lower < later) & (later < upper)) == pytest.approx(0.9, abs=0.04)
    assert post.summary().loc["sigma", "lower"] < 0.7 < post.summary().loc["sigma", "upper"]
    assert not post.check().problems and post.check(new, later + 3 * new[:, 0] ** 2).problems
    assert post.loo().elpd > br.Model(X[:, 2:], y, kind(), family).sample(500, seed=0).loo().elpd + 50
    post.save(tmp_path / "fit.nc")
    np.testing.assert_array_equal(br.load(tmp_path / "fit.nc").predict_interval(new[:5], 0.9).T, [lower[:5], upper[:5]])
    np.testing.assert_allclose(post.mode.scorer().score(new), post.mode.predict(new))


def test_paths_folds_effects_and_selection():
    X, y = regression("logistic_noise")
    model = br.Model(X, y, br.Laplace(), LogisticNoise())
    post = model.sample(500, seed=0)
    assert model.path(10).converged.all() and not model.path(10).coef[0].any()
    assert model.cv(3, strengths=10).best.map().coef[:2] == pytest.approx([1, -0.5], abs=0.2)
    assert post.effects()["mean"].to_numpy() == pytest.approx([1, -0.5, 0], abs=0.2)
    near = model.sample(method="approx").summary()["median"]
    assert (abs(near - post.summary()["median"]) < 0.5 * post.summary()["sd"]).all()
    assert sorted(post.select().features) == ["x0", "x1"]


@every_pair
def test_the_pymc_export_has_the_density_and_draws(family, kind):
    import pymc as pm

    (X, y), prior, rng = regression(family, 20), kind(STRENGTH, units="absolute"), np.random.default_rng(0)
    exported, name = br.Model(X, y, prior, family, sigma=SIGMA).to_pymc(), prior.strengths[0].name
    coef, sigma, strength = rng.normal(size=3), 0.8, 1.7
    point = {"coef": coef, "intercept": 0.3, "sigma_log__": np.log(sigma), f"{name}_log__": np.log(strength)}
    law = stats.gennorm(prior.strengths[0].degree, scale=strength ** (-1 / prior.strengths[0].degree))
    expected = law.logpdf(coef).sum() + reference.FAMILY_LAWS[family].log_likelihood(0.3 + X @ coef, y, sigma).sum()
    expected += reference.scipy_law(SIGMA).logpdf(sigma) + reference.scipy_law(STRENGTH).logpdf(strength)
    assert exported.compile_logp(jacobian=False, mode="FAST_COMPILE")(point) == pytest.approx(expected)
    given = pm.do(exported, {"intercept": 0.0, "sigma": sigma, name: strength})
    coef, drawn = pm.draw([given["coef"], given["y"]], 400, random_seed=0, mode="FAST_COMPILE")
    assert stats.kstest(coef.ravel(), law.cdf).pvalue > 1e-4
    assert stats.kstest(reference.FAMILY_LAWS[family].cdf(drawn, coef @ X.T, sigma, 1).ravel(), "uniform").pvalue > 1e-4


@pytest.mark.usefixtures("in_tmp_path")
def test_the_command_line_offers_them(capsys):
    X, y = regression("logistic_noise")
    pd.DataFrame(np.column_stack([X, y]), columns=list("abcy")).to_csv("rows.csv", index=False)
    flags = "--family logistic_noise --prior quartic --strength 2 --mode-only --no-standardize"
    assert cli.main(f"fit rows.csv --target y --out out {flags}".split()) == 0
    expected = br.Model(X, y, Quartic(2.0), "logistic_noise").map()
    np.testing.assert_allclose(br.load("out/model.nc").coef, expected.coef, rtol=1e-6)


def test_a_bad_pairing_names_both_sides():
    X, y = regression("gaussian")
    with pytest.raises(PairingError, match=r"BlockDraw needs a prior that is normal given.*Quartic\(strength=1\)"):
        Route(partial(GramSampler, sweeps=0), "gaussian").sample(X, y, Quartic(1.0))
    with pytest.raises(PairingError, match="Gram matrix needs a quadratic loss, which LogisticNoise"):
        Route(partial(GramSampler, sweeps=1), "logistic_noise").sample(X, y, br.Laplace(1.0))


def test_what_is_not_registered_is_not_saved(tmp_path, monkeypatch):
    monkeypatch.delitem(PRIORS, Quartic.name)
    with pytest.raises(TypeError, match="cannot save a fit that uses Quartic"):
        br.Model(*regression("gaussian"), Quartic(1.0)).map().save(tmp_path / "fit.nc")
    with pytest.raises(ValueError, match="the name 'laplace' is taken"):
        PRIORS.register(type("Other", (Quartic,), {"name": "laplace"}))
