"""What the shared battery in test_priors cannot ask of a point mass, a missing mode or a whole-vector penalty."""

import pickle
from functools import partial

import numpy as np
import pytest
from scipy import integrate, special, stats

import bayesreg as br
from tests.support.reference import absolute_strengths, law_of, mass
from tests.support.regressions import regression

CENTER, FACTOR = np.array([0.5, -1.0, 0.0]), np.array([2.0, 0.5, 1.0])
CASES = [
    (partial(br.Bridge, power=0.5), {"strength": 1.7}, "Bridge(strength=1.7, power=0.5)"),
    (partial(br.Bridge, power=1.5), {"strength": 0.4}, "Bridge(strength=0.4, power=1.5)"),
    (br.MaxNorm, {"strength": 1.7}, "MaxNorm(strength=1.7)"),
    (br.SpikeSlab, {"l0": 0.7, "l2": 0.6}, "SpikeSlab(l0=0.7, l2=0.6)"),
    (br.SpikeSlab, {"l0": -1.0, "l2": 2.0}, "SpikeSlab(l0=-1, l2=2)"),
    (partial(br.Horseshoe, slab_scale=2), {"scale": 0.4}, "Horseshoe(slab_scale=2, scale=0.4)"),
    (partial(br.Horseshoe, slab_scale=np.inf), {"scale": 0.4}, "Horseshoe(slab_scale=inf, scale=0.4)"),
    (br.AdaptiveLaplace, {"l1": 1.7, "tail": 1.2}, "AdaptiveLaplace(l1=1.7, tail=1.2)"),
    (
        partial(br.AdaptiveLaplace, slab_scale=2),
        {"l1": 3.0, "tail": 0.5},
        "AdaptiveLaplace(l1=3, tail=0.5, slab_scale=2)",
    ),
]
every_prior = pytest.mark.parametrize("make", [pytest.param(partial(k, **given), id=text) for k, given, text in CASES])


def strengths_of(prior):
    return {name: getattr(prior, name) for name in law_of(prior).degrees}


@every_prior
def test_density_is_normalised_and_the_draws_follow_it(make):
    prior = make(center=0.5, factor=1.5)
    edges, draws = 0.5 + np.array([-np.inf, -2, -0.5, -0.1, 0, 0.1, 0.5, 2, np.inf]), prior.sample((20_000, 1), seed=0)
    shares = np.array([mass(prior, *pair) for pair in zip(edges[:-1], edges[1:], strict=True)])
    counts = np.histogram(draws[draws != 0.5], edges)[0]
    if isinstance(prior, br.SpikeSlab):
        shares = np.append(shares * np.sqrt(1.5 * prior.l2 / (2 * np.pi)), np.exp(prior.logpdf([0.5])))
        counts = np.append(counts, np.sum(draws == 0.5))
    assert shares.sum() == pytest.approx(1, abs=1e-7)
    assert stats.chisquare(counts, draws.size * shares / shares.sum()).pvalue > 1e-4


def test_max_norm_is_normalised_over_the_whole_vector():
    prior, grid = br.MaxNorm(1.7, factor=[0.5, 2]), np.linspace(-1, 1, 801)
    density = np.exp(prior.logpdf(np.dstack(np.meshgrid(20 * grid, 5 * grid))))
    assert integrate.trapezoid(integrate.trapezoid(density, 20 * grid), 5 * grid) == pytest.approx(1, abs=1e-3)


def test_plain_horseshoe_has_its_closed_form():
    w = np.array([[1e-6], [0.1], [-1.0], [12.0]])
    half_square = (w[:, 0] / 0.4) ** 2 / 2
    expected = half_square + np.log(special.exp1(half_square) / np.sqrt(2 * np.pi**3) / 0.4)
    np.testing.assert_allclose(br.Horseshoe(scale=0.4, slab_scale=np.inf).logpdf(w), expected, rtol=1e-8)


@every_prior
def test_each_column_is_drawn_with_its_own_center_and_factor(make, rng):
    prior = make(center=CENTER, factor=FACTOR)
    expected = [law_of(prior).draw(rng, FACTOR, **strengths_of(prior)) for _ in range(1500)]
    pair = [np.column_stack([u, np.abs(u).max(axis=1)]) for u in (prior.sample(1500, seed=0) - CENTER, expected)]
    assert stats.ks_2samp(*pair, method="asymp").pvalue.min() > 1e-4


@every_prior
@pytest.mark.parametrize("units", [None, "absolute", "noise"])
def test_logp_matches_the_formulas(make, units, rng):
    prior = make(center=CENTER, factor=FACTOR, units=units)
    X, y, u, law = rng.normal(size=(6, 3)), rng.normal(size=6), np.array([0.3, -1.2, 0.05]), law_of(prior)
    u[2] *= not isinstance(prior, br.SpikeSlab)
    for sigma in (0.5, 3.0):
        theta = absolute_strengths(prior, strengths_of(prior) | {"sigma": sigma})
        expected = stats.norm.logpdf(y, 0.3 + X @ (CENTER + u), sigma).sum()
        expected -= law.penalty(u, FACTOR, **theta) + law.log_normaliser(FACTOR, **theta)
        assert br.Model(X, y, prior, sigma=sigma).logp(CENTER + u, intercept=0.3) == pytest.approx(expected, rel=1e-7)


@every_prior
def test_factor_zero_is_flat(make):
    assert make(factor=[1, 0]).logpdf([0.3, 99]) == make().logpdf([0.3])
    with pytest.raises(ValueError, match="flat"):
        make(factor=[1, 0]).sample(5)


@pytest.mark.parametrize(("kind", "given", "text"), CASES)
def test_is_an_immutable_checked_value(kind, given, text):
    prior = kind(**given, center=CENTER, units="noise")
    assert pickle.loads(pickle.dumps(prior)) == prior != kind(**given)
    assert repr(kind(**given)) == text
    with pytest.raises(AttributeError, match="immutable"):
        prior.factor = 2
    for name, value in [(name, value) for name in given for value in (np.nan, np.inf, "1", [1, 2], True)]:
        with pytest.raises((ValueError, TypeError), match=name):
            kind(**given | {name: value})
    with pytest.raises(ValueError, match="no number"):
        kind().logpdf([1])


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        *((br.Bridge, {"power": power}, "power") for power in (0, -1, 2.5, np.inf, np.nan, "1")),
        (br.Bridge, {"strength": -1, "power": 1}, "strength"),
        (br.MaxNorm, {"strength": -1}, "strength"),
        *((br.SpikeSlab, {"inclusion": value}, "inclusion") for value in (0, 1, np.nan, "0.5")),
        (br.SpikeSlab, {"l2": -1}, "l2"),
        (br.SpikeSlab, {"l0": 1, "inclusion": 0.5}, "not both"),
        (br.SpikeSlab, {"l2": 1, "scale": 1}, "not both"),
        (br.SpikeSlab, {"inclusion": 0.5, "units": "penalty"}, "inclusion"),
        *((br.Horseshoe, {"slab_scale": value}, "slab_scale") for value in (0, np.nan, "1", np.ones(2))),
        *((br.Horseshoe, {"expected_nonzero": value}, "expected_nonzero") for value in (0, np.inf, "1")),
        (br.Horseshoe, {"expected_nonzero": 3, "scale": 1}, "not both"),
        (br.Horseshoe, {"units": "penalty"}, "units"),
    ],
)
def test_bad_arguments_are_named(kind, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kind(**arguments)


def test_inclusion_and_scale_state_the_same_prior():
    w = [0.0, 1.3, -0.2]
    assert br.SpikeSlab(inclusion=0.2, scale=2).logpdf(w) == pytest.approx(br.SpikeSlab(np.log(4), 0.25).logpdf(w))


def test_what_cannot_work_says_what_to_use():
    X, y = regression()
    horseshoe = br.Model(X, y, br.Horseshoe())
    for call in (horseshoe.map, horseshoe.path, horseshoe.cv, partial(horseshoe.map, budget=2)):
        with pytest.raises(ValueError, match=r"Horseshoe.*no mode.*post\.select\(\)"):
            call()
    for call in (br.Model(X, y, br.SpikeSlab(1.0, 0)).sample, br.Model(X, y, br.SpikeSlab(l2=0)).map):
        with pytest.raises(ValueError, match="flat slab.*Give l2"):
            call()
    with pytest.raises(ValueError, match="expected_nonzero=6 must be below"):
        br.Model(X, y, br.Horseshoe(expected_nonzero=6)).sample()
