"""One battery for every prior. A new prior adds a line to EXAMPLES, and its formulas to tests.support.reference."""

import pickle

import numpy as np
import pytest
from scipy import stats

import bayesreg as br
from tests.support.reference import PRIOR_LAWS, absolute_strengths, mass, scipy_law

EXAMPLES = [
    (br.Laplace, {"l1": 1.7}),
    (br.Gaussian, {"l2": 0.6}),
    (br.ElasticNet, {"l1": 1.2, "l2": 0.8}),
    (br.ElasticNet, {"l1": 30.0, "l2": 0.01}),
    (br.ElasticNet, {"l1": 0.01, "l2": 50.0}),
]
HYPERPRIORS = [
    br.LogNormal(0.4, 1.3),
    br.Gamma(2.5, 0.7),
    br.Gamma(1, 1.78, power=2),
    br.Gamma(3, 2, power=-1),
    br.HalfStudentT(3, 2.5),
    br.HalfStudentT(1, 0.1),
]
CENTER, FACTOR = np.array([0.5, -1.0, 0.0]), np.array([2.0, 0.5, 1.0])
every_prior = pytest.mark.parametrize(
    ("kind", "strengths"), EXAMPLES, ids=lambda value: getattr(value, "__name__", None)
)
every_hyperprior = pytest.mark.parametrize("hyperprior", HYPERPRIORS, ids=repr)


@every_prior
def test_density_integrates_to_one(kind, strengths):
    prior = kind(**strengths, center=0.5, factor=1.5)
    assert mass(prior, -np.inf, 0.5) + mass(prior, 0.5, np.inf) == pytest.approx(1, abs=1e-7)


@every_prior
def test_draws_follow_the_density(kind, strengths):
    prior = kind(**strengths, center=0.5, factor=1.5)
    draws = prior.sample((40_000, 1), seed=0).ravel()
    edges = np.r_[-np.inf, np.quantile(prior.sample((2000, 1), seed=1), np.linspace(0.02, 0.98, 12)), np.inf]
    shares = np.array([mass(prior, *pair) for pair in zip(edges[:-1], edges[1:], strict=True)])
    assert stats.chisquare(np.histogram(draws, edges)[0], draws.size * shares / shares.sum()).pvalue > 1e-4


@every_prior
def test_each_column_is_drawn_with_its_own_center_and_factor(kind, strengths, rng):
    prior = kind(**strengths, center=CENTER, factor=FACTOR)
    draws = prior.sample(3000, seed=0)
    expected = [CENTER + PRIOR_LAWS[kind].draw(rng, FACTOR, **strengths) for _ in range(3000)]
    assert draws.shape == (3000, 3)
    assert stats.ks_2samp(draws, expected).pvalue.min() > 1e-4
    np.testing.assert_array_equal(draws, prior.sample((3000, 3), seed=0))


@every_prior
def test_penalty_and_density_match_the_formulas(kind, strengths, rng):
    prior, law, w = kind(**strengths, center=CENTER, factor=FACTOR), PRIOR_LAWS[kind], rng.normal(size=(4, 3))
    penalty = law.penalty(w - CENTER, FACTOR, **strengths)
    np.testing.assert_allclose(prior.penalty(w), penalty)
    np.testing.assert_allclose(prior.logpdf(w), -penalty - law.log_normaliser(FACTOR, **strengths))
    assert prior.penalty(CENTER) == 0


@every_prior
def test_factor_zero_is_flat(kind, strengths):
    prior = kind(**strengths, factor=[1, 0])
    assert prior.logpdf([0.3, 99]) == kind(**strengths).logpdf([0.3])
    with pytest.raises(ValueError, match="flat"):
        prior.sample(5)


@every_prior
@pytest.mark.parametrize("units", ["penalty", "absolute", "noise"])
def test_units_say_how_sigma_enters_the_density(kind, strengths, units, rng):
    prior, law = kind(**strengths, center=CENTER, factor=FACTOR, units=units), PRIOR_LAWS[kind]
    X, y, w, sigma_prior = rng.normal(size=(6, 3)), rng.normal(size=6), rng.normal(size=3), br.Gamma(2, 1)
    model = br.Model(X, y, prior, sigma=sigma_prior)
    for sigma in (0.5, 3.0):
        theta = absolute_strengths(prior, strengths | {"sigma": sigma})
        expected = stats.norm.logpdf(y, 0.3 + X @ w, sigma).sum() + scipy_law(sigma_prior).logpdf(sigma)
        expected -= law.penalty(w - CENTER, FACTOR, **theta) + law.log_normaliser(FACTOR, **theta)
        assert model.logp(w, intercept=0.3, sigma=sigma) == pytest.approx(expected, rel=1e-9)


@every_prior
def test_is_an_immutable_value(kind, strengths):
    center = CENTER.copy()
    prior = kind(**strengths, center=center, units="noise")
    center[0] = 9
    for copy in (prior, pickle.loads(pickle.dumps(prior))):
        assert copy == kind(**strengths, center=CENTER, units="noise") != kind(**strengths)
        assert hash(copy) == hash(prior)
        with pytest.raises(AttributeError, match="immutable"):
            copy.factor = 2
        with pytest.raises(ValueError, match="read-only"):
            copy.center[0] = 1
    arguments = ", ".join(f"{name}={value:g}" for name, value in strengths.items())
    assert repr(kind(**strengths, factor=2)) == f"{kind.__name__}({arguments}, factor=2)"


@every_prior
def test_bad_arguments_are_named(kind, strengths):
    bad = [(name, value) for name in strengths for value in (-1, np.nan, np.inf, "1", [1, 2], True)]
    bad += [("center", np.nan), ("center", [[1]]), ("center", "a"), ("factor", [1, -1]), ("units", "metres")]
    for name, value in bad:
        with pytest.raises((ValueError, TypeError), match=name):
            kind(**strengths | {name: value})
    with pytest.raises(ValueError, match="center has 3 values for 2"):
        kind(**strengths, center=CENTER).penalty([1, 2])
    with pytest.raises(ValueError, match="no number"):
        kind().logpdf([1])


@pytest.mark.parametrize(("kind", "law"), [(br.Laplace, stats.laplace), (br.Gaussian, stats.norm)])
def test_scale_is_the_textbook_one(kind, law):
    prior = kind(scale=2.5, center=1)
    assert prior.units == "absolute"
    assert prior.logpdf([0.2, 4]) == pytest.approx(law.logpdf([0.2, 4], 1, 2.5).sum())
    for arguments in ({"scale": 0}, {"scale": 1, "units": "penalty"}):
        with pytest.raises(ValueError, match="scale"):
            kind(**arguments)
    with pytest.raises(ValueError, match="not both"):
        kind(1, scale=1)


@every_hyperprior
def test_hyperprior_matches_scipy(hyperprior):
    law = scipy_law(hyperprior)
    x = law.ppf([1e-6, 0.1, 0.5, 0.9, 1 - 1e-6])
    np.testing.assert_allclose(hyperprior.logpdf(x), law.logpdf(x), atol=1e-9)
    assert stats.kstest(hyperprior.sample(5000, seed=0), law.cdf).pvalue > 1e-4
    assert hyperprior.logpdf(-1) == -np.inf
    assert np.isnan(hyperprior.logpdf(np.nan))


@every_hyperprior
@pytest.mark.parametrize(("kind", "name", "degree"), [(br.Laplace, "l1", 1), (br.Gaussian, "l2", 2)])
def test_hyperprior_on_a_scale_carries_its_jacobian(hyperprior, kind, name, degree):
    strength = 1.7**-degree
    expected = scipy_law(hyperprior).logpdf(1.7) + np.log(1.7 / strength / degree)
    assert getattr(kind(scale=hyperprior), name).logpdf(strength) == pytest.approx(expected)


@every_hyperprior
def test_hyperprior_is_an_immutable_checked_value(hyperprior):
    assert pickle.loads(pickle.dumps(hyperprior)) == hyperprior
    for name in vars(hyperprior):
        with pytest.raises(AttributeError):
            setattr(hyperprior, name, 1)
        for value in (np.nan, "1") if name == "mu" else (np.nan, "1", 0):
            with pytest.raises((ValueError, TypeError), match=name):
                type(hyperprior)(**vars(hyperprior) | {name: value})
