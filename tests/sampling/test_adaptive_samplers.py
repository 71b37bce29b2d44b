"""The posterior under AdaptiveLaplace on every sampler: against quadrature, by calibration, and with no data."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import stats

import bayesreg as br
from bayesreg.sampling.moves.births import BirthsAndDeaths
from bayesreg.sampling.moves.interweaving import RadialLine
from bayesreg.sampling.moves.quantiles import QuantileLine
from bayesreg.sampling.moves.slice import Line
from bayesreg.sampling.samplers.choose import choose_sampler
from tests.support.calibration import SMALLEST_P_VALUE, smallest_p_value
from tests.support.quadrature import Quadrature
from tests.support.reference import MOST_STANDARD_ERRORS, assert_mean, assert_moments, draws_of
from tests.support.sampler_cases import ROUTES, SIGMA, STRENGTH, assert_matches_quadrature, planted, tiny_data

slow = pytest.mark.slow
TAIL = br.LogNormal(0.4, 0.4)
PRIORS = {
    "fixed": partial(br.AdaptiveLaplace, 6.0, tail=0.8),
    "learned": partial(br.AdaptiveLaplace, STRENGTH, tail=TAIL),
    "slab": partial(br.AdaptiveLaplace, br.LogNormal(1.5, 0.5), tail=TAIL, slab_scale=1.5),
}
QUICK = {"block-learned", "sweeps-fixed", "row_gibbs-slab", "row_slice-slab", "hmc-slab"}
NAMES = "block", "sweeps", "row_gibbs", "row_slice", "hmc", "hmc_sparse", "hmc_poisson", "hmc_gaussian"


def cases(priors=tuple(PRIORS), names=NAMES):
    pairs = [(name, prior, f"{name}-{prior}") for name in names for prior in priors]
    return [pytest.param(ROUTES[a], PRIORS[b], id=key, marks=() if key in QUICK else slow) for a, b, key in pairs]


@pytest.mark.parametrize(("route", "make_prior"), cases())
def test_one_coefficient(route, make_prior):
    assert_matches_quadrature(route, make_prior(center=0.2, factor=1.5), 1, intercept=False)


@slow
@pytest.mark.parametrize(("route", "make_prior"), cases(["slab"]))
def test_a_flat_intercept(route, make_prior):
    assert_matches_quadrature(route, make_prior(), 1, standardize=True)


@pytest.mark.parametrize(("route", "make_prior"), cases(["fixed"]))
def test_two_correlated_coefficients(route, make_prior):
    prior = make_prior(center=[0.3, -0.2], factor=[0.5, 2], slab_scale=3.0)
    assert_matches_quadrature(route, prior, 2, intercept=False)


@slow
@pytest.mark.parametrize("units", ["penalty", "absolute", "noise"])
@pytest.mark.parametrize(("route", "make_prior"), cases(["learned"], ["block", "row_gibbs"]))
def test_sampled_sigma(route, make_prior, units):
    assert_matches_quadrature(route, make_prior(units=units), 1, sigma=SIGMA, intercept=False)


@slow
@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
@pytest.mark.parametrize(("route", "make_prior"), cases(["slab"]) + cases(["learned"], ["block", "row_gibbs"]))
def test_ranks_are_uniform(route, make_prior):
    assert smallest_p_value(route, make_prior, correlated=True) > SMALLEST_P_VALUE


@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
@pytest.mark.parametrize("rows", [8, 60])
def test_rows_that_say_nothing_leave_the_default_hyperpriors(rows, rng):
    """1 / tail^2 is gamma distributed, and log(l1) - 0.7 log(p) / tail is as under Laplace()."""
    X, y, sigma = rng.normal(size=(rows, 30)), rng.normal(size=rows), 1e9
    draws = draws_of(br.Model(X, y, sigma=sigma).sample(2500, seed=0))
    assert_moments(stats.gamma.cdf(draws["tail"] ** -2, 0.2, scale=1 / 0.3), 1 / 2, 1 / 12)
    leaned = np.log(draws["l1"] / sigma**2) - 0.7 * np.log(30) / draws["tail"]
    assert_moments(leaned, np.log(2 * 30 / y.var()) / 2, 1.5**2)
    size = np.abs(draws["coef"]) * X.std(axis=0) * (draws["l1"] / sigma**2)[..., None]
    assert_mean(stats.genpareto.cdf(size, 1 / draws["tail"][..., None]).mean(axis=-1), 0.5)


class Tilted(Line):
    """A line whose Jacobian is wrong by a factor of exp(4 t), as if four coefficients were miscounted."""

    sound: Line

    def begin(self, state):
        self.sound.begin(state)

    def settle(self, state, t):
        self.sound.settle(state, t)

    def log_density(self, state, t):
        return self.sound.log_density(state, t) - 4 * t


def in_each_chain(bug, sampler):
    sound = sampler.chain

    def chain(rng):
        made = sound(rng)
        for move in made.moves:
            bug(move)
        return made

    sampler.chain = chain


def tilt(kind, move):
    if isinstance(getattr(move, "line", None), kind):
        move.line = Tilted(1.0, move.line)


def repeat_births(move):
    """They get one step for each column, so on a tiny table the other moves would hide a fault of theirs."""
    if isinstance(move, BirthsAndDeaths):
        move.steps *= 50


def give_births_a_light_tail(move):
    repeat_births(move)
    if isinstance(move, BirthsAndDeaths):
        move.block = replace(move.block, tail=np.array([20.0]), slab=np.array([3.0]))


BUGS = [
    ("block", partial(tilt, QuantileLine)),
    ("hmc", partial(tilt, RadialLine)),
    ("row_gibbs", give_births_a_light_tail),
]


@slow
@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
def test_births_and_deaths_are_right_where_they_do_most_of_the_work():
    route = planted(ROUTES["row_gibbs"], partial(in_each_chain, repeat_births))
    assert_matches_quadrature(route, PRIORS["slab"](), 1, intercept=False)
    assert smallest_p_value(route, PRIORS["slab"]) > SMALLEST_P_VALUE


@slow
@pytest.mark.parametrize(("name", "bug"), BUGS)
def test_quadrature_catches(name, bug):
    route, prior = ROUTES[name], PRIORS["slab"]()
    X, y, options = tiny_data(route.family, 1)
    options |= {"intercept": False, "sigma": 1.0}
    post = planted(route, partial(in_each_chain, bug)).sample(X, y, prior, draws=20_000, **options)
    assert Quadrature(X, y, prior, route.family, **options).worst_error(post) > MOST_STANDARD_ERRORS


@slow
@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
@pytest.mark.parametrize(("name", "bug"), BUGS)
def test_calibration_catches(name, bug):
    route = planted(ROUTES[name], partial(in_each_chain, bug))
    assert smallest_p_value(route, PRIORS["slab"]) < SMALLEST_P_VALUE


@slow
@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
def test_the_sampler_for_many_levels_agrees_with_the_general_one(rng):
    import pandas as pd

    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc")).assign(g=rng.integers(60, size=300))
    frame["y"] = frame["a"] + rng.normal(size=60)[frame["g"]] + rng.normal(size=300)
    model = br.Model.from_formula("y ~ a + b + c + (1 | g)", frame)
    assert choose_sampler(model.specification.target).name == "collapsed Gibbs"
    ours = draws_of(model.sample(5000, seed=0))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bayesreg.fitting.chains.choose_sampler", ROUTES["block"].build)
        other = draws_of(model.sample(5000, seed=1))
    for name in "l1", "tail", "sigma", "g_l2":
        assert_mean(np.log(ours[name] / other[name]), 0)
    assert_mean(ours["coef"][..., :3] - other["coef"][..., :3], 0)
