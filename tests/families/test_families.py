"""One battery for the families whose formulas are in tests.support.reference."""

import numpy as np
import pytest

from bayesreg.core.registry import FAMILIES
from tests.support.reference import FAMILY_LAWS, assert_mean

pytestmark = pytest.mark.parametrize(
    ("family", "law"), [pytest.param(FAMILIES[name](), law, id=name) for name, law in FAMILY_LAWS.items()]
)


def unit(family):
    return family.values({"sigma": 1.0})


def test_loss_and_its_derivatives(family, law, rng):
    eta, weights, step = np.linspace(-6, 6, 41), rng.integers(1, 5, 41).astype(float), 1e-4
    y = law.simulate(rng, eta / 3, 1.0, weights)
    below, at, above = (weights * law.log_likelihood(eta + shift, y, 1.0) for shift in (-step, 0, step))
    loss, residual, curvature = family.evaluate(eta, y, weights, unit(family))
    assert loss - family.evaluate(0 * eta, y, weights, unit(family))[0] == pytest.approx(
        weights @ law.log_likelihood(0, y, 1) - at.sum()
    )
    np.testing.assert_allclose(residual, (above - below) / (2 * step), atol=1e-7, rtol=1e-7)
    np.testing.assert_allclose(curvature, (2 * at - above - below) / step**2, atol=1e-5, rtol=1e-5)
    np.testing.assert_allclose(family.log_likelihood(eta, y, weights, unit(family)), at)


@pytest.mark.parametrize("y", [0.0, 1.0])
def test_extreme_predictors(family, law, y):
    for eta in (-1e8, -800.0, -40.0, 40.0, 800.0, 1e8):
        loss, residual, curvature = family.evaluate(np.array([eta]), np.array([y]), np.ones(1), unit(family))
        assert np.isfinite([loss, *residual, *curvature]).all() and curvature[0] >= 0
        assert residual[0] == pytest.approx(y - law.mean(eta), rel=1e-12, abs=1e-16)
        assert family.mean(np.array(eta), {}) == pytest.approx(law.mean(eta), rel=1e-12, abs=1e-300)
        assert family.log_likelihood(eta, y, 1, unit(family)) == pytest.approx(
            law.log_likelihood(eta, y, 1.0), rel=1e-12, abs=1e-16
        )


def test_link_inverts_the_mean_which_simulations_have(family, law, rng):
    assert family.link.predictor(law.mean(0.7)) == pytest.approx(0.7)
    trials = 3 if family.response.has_trials else 1
    assert_mean(family.simulate(rng, np.full((1, 10_000), 0.7), {"sigma": 2.0}, trials), law.mean(0.7))


@pytest.mark.parametrize("trials", [1, 7, 1000])
@pytest.mark.parametrize("shape", ["narrow", "skewed", "two peaks", "mostly sharp"])
def test_predictive_quantiles_invert_the_mixture(family, law, trials, shape, rng):
    noise = rng.standard_normal((300, 4))
    eta = {
        "narrow": 0.1 * noise,
        "skewed": np.exp(noise) - 2,
        "two peaks": noise + 8 * np.sign(noise),
        "mostly sharp": noise * np.where(np.arange(300)[:, None] < 3, 100, 0.01),
    }[shape]
    sigma, levels = rng.lognormal(-1, 0.5, 300), np.array([0.025, 0.31, 0.975])
    trials = trials if family.response.has_trials else 1
    found = family.predictive_quantiles(eta, family.values({"sigma": sigma}, 300), np.full(4, float(trials)), levels)
    for (row, column), quantile in np.ndenumerate(found):

        def miss(y, row=row, column=column):
            return law.cdf(y, eta[:, row], sigma, trials).mean() - levels[column]

        if family.has_dispersion:
            assert abs(miss(quantile)) < 1e-5
        elif quantile > 2**52:  # Floats no longer tell neighbouring counts apart.
            assert abs(miss(quantile)) <= 1 / len(eta)
        else:
            assert miss(quantile - 1 / trials) < 0 <= miss(quantile)
