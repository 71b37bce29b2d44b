"""The posteriors of Bridge, MaxNorm, SpikeSlab and Horseshoe, against quadrature and by calibration."""

from functools import partial

import numba
import numpy as np
import pytest
from scipy import stats

import bayesreg as br
from bayesreg.compiled.random import Random
from bayesreg.explorer.scenes import regression
from bayesreg.priors.bridge import _tilted_stable
from bayesreg.priors.max_norm import _draw_within
from bayesreg.sampling.moves.slice import Line, SliceStep
from bayesreg.sampling.moves.swaps import Swaps
from bayesreg.sampling.moves.sweeps import MetropolisSweep
from bayesreg.sampling.samplers.choose import choose_sampler
from bayesreg.sampling.samplers.row_gibbs import RowGibbsSampler
from tests.benchmarks.workloads import diabetes64
from tests.support.calibration import SMALLEST_P_VALUE, smallest_p_value
from tests.support.datasets import standardised
from tests.support.quadrature import Quadrature
from tests.support.reference import MOST_STANDARD_ERRORS, assert_mean
from tests.support.sampler_cases import ROUTES, SIGMA, STRENGTH, Route, assert_matches_quadrature, tiny_data

slow = pytest.mark.slow
TAU = br.LogNormal(-0.7, 0.6)
PRIORS = {
    "spike": partial(br.SpikeSlab, 0.7, 0.6),
    "spike_learned": partial(br.SpikeSlab, br.LogNormal(-0.5, 0.6), br.LogNormal(-0.5, 0.5)),
    "horseshoe": partial(br.Horseshoe, scale=0.4, slab_scale=np.inf),
    "horseshoe_learned": partial(br.Horseshoe, scale=TAU, slab_scale=1.5),
    "max": partial(br.MaxNorm, 2.0),
    "max_learned": partial(br.MaxNorm, STRENGTH),
    "root": partial(br.Bridge, 2.0, power=0.5),
    "root_learned": partial(br.Bridge, br.LogNormal(1, 0.3), power=0.5),
    "round": partial(br.Bridge, 2.0, power=1.5),
    "round_learned": partial(br.Bridge, STRENGTH, power=1.5),
}
GAUSSIAN, BINOMIAL, POISSON = (Route(choose_sampler, family) for family in ("gaussian", "binomial", "poisson"))
# Each route, and the priors that take it.
PAIRS = {
    "gaussian": (GAUSSIAN, ("spike", "horseshoe", "max")),
    "binomial": (BINOMIAL, ("spike", "horseshoe", "max", "root", "round")),
    "poisson": (POISSON, ("spike",)),
    "row_gibbs": (Route(RowGibbsSampler, "gaussian", calibration_shape=(6, 10)), ("horseshoe", "root")),
    "block": (ROUTES["block"], ("root",)),
    "sweeps": (ROUTES["sweeps"], ("round", "root")),
}


def cases(suffixes=("", "_learned"), families=("gaussian", "binomial", "poisson")):
    return [
        pytest.param(
            route,
            PRIORS[prior + suffix],
            id=f"{name}-{prior}{suffix}",
            marks=() if name == "gaussian" and prior != "max" and suffix else slow,
        )
        for name, (route, priors) in PAIRS.items()
        for prior in priors
        for suffix in suffixes
        if route.family in families and (suffix or name != "poisson")
    ]


def unequal_twins(family, copies=1):
    """Two columns that are strongly and negatively correlated, of unequal norm, with an effect that swaps act on."""
    X, y, options = tiny_data(family, 2)
    options |= {
        "weights": copies * options["weights"],
        "intercept": False,
        "sigma": 1.3 if family == "gaussian" else 1.0,
    }
    return np.column_stack([X[:, 0], -2 * X[:, 0] - 0.7 * X[:, 1]]), y, options


@pytest.mark.parametrize(("route", "make_prior"), cases())
def test_one_standardised_coefficient_and_a_flat_intercept(route, make_prior):
    assert_matches_quadrature(route, make_prior(center=0.2), 1, standardize=True)


@pytest.mark.parametrize(("route", "make_prior"), cases())
def test_correlated_columns_with_centers_and_factors(route, make_prior):
    X, y, options = unequal_twins(route.family)
    prior = make_prior(center=[-0.3, 0.2], factor=[0.5, 2])
    exact = Quadrature(X, y, prior, route.family, **options)
    assert exact.worst_error(route.sample(X, y, prior, **options)) < MOST_STANDARD_ERRORS


@slow
def test_a_concave_penalty_finds_the_weights_of_two_far_peaks():
    """Either column can carry the effect, and one coefficient at a time hardly ever crosses between them."""
    X, y = regression(correlation=0.9, rows=32)
    post = br.Model(X, y, br.Bridge(30, power=0.5), intercept=False, sigma=1.0).sample(10_000, seed=0)
    knots = np.linspace(-1.6, 1.6, 801)
    w = np.stack(np.meshgrid(knots**3, knots**3), axis=-1).reshape(-1, 2)
    objective = np.sum(w @ (X.T @ X) * w, axis=1) / 2 - w @ (X.T @ y) + 30 * np.sqrt(np.abs(w)).sum(axis=1)
    exact = np.average(w, axis=0, weights=np.outer(knots**2, knots**2).ravel() * np.exp(objective.min() - objective))
    table = post.summary()
    assert (np.abs(table["mean"] - exact) < MOST_STANDARD_ERRORS * table["sd"] / np.sqrt(table["ess_bulk"])).all()
    assert table["r_hat"].max() < 1.01


@slow
def test_horseshoe_comes_back_from_a_far_tail():
    X, y, options = unequal_twins("binomial", copies=3)
    prior = PRIORS["horseshoe"](center=[-0.3, 0.2], factor=[0.5, 2])
    exact = Quadrature(X, y, prior, "binomial", **options)
    for seed in range(8):
        assert exact.worst_error(BINOMIAL.sample(X, y, prior, seed=seed, **options)) < MOST_STANDARD_ERRORS


@pytest.mark.parametrize("units", [None, "noise"])
@pytest.mark.parametrize(("route", "make_prior"), cases(families=["gaussian"]))
def test_sampled_sigma(route, make_prior, units):
    assert_matches_quadrature(route, make_prior(units=units), 1, sigma=SIGMA, intercept=False)


@slow
@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
@pytest.mark.parametrize(("route", "make_prior"), cases(["_learned"]))
def test_ranks_are_uniform(route, make_prior):
    assert smallest_p_value(route, make_prior, units=None, correlated=True) > SMALLEST_P_VALUE


def first_of(kind, chain):
    return next(move for move in chain.moves if isinstance(move, kind))


def expand_about_the_current_point(chain):
    """The way back then has another proposal, which the acceptance ratio ignores."""
    first_of(MetropolisSweep, chain).anchor = chain.state.u


def swap_by_the_wrong_ratio(chain):
    """The rule for skipping a pair then differs between a swap and its reverse."""
    swaps = first_of(Swaps, chain)
    swaps.signs = 3 * np.sign(swaps.signs)


class OneCoefficientShort(Line):
    """A radial line whose Jacobian leaves a coefficient out."""

    sound: Line

    def begin(self, state):
        self.sound.begin(state)

    def settle(self, state, t):
        self.sound.settle(state, t)

    def log_density(self, state, t):
        return self.sound.log_density(state, t) - t


def leave_a_coefficient_out_of_the_radial_move(chain):
    chain.kernel.conditionals.append(SliceStep(OneCoefficientShort(1.0, first_of(SliceStep, chain).line)))


@slow
@pytest.mark.parametrize(
    ("route", "prior", "bug", "draws"),
    [
        (BINOMIAL, br.SpikeSlab(2.0, 0.05), expand_about_the_current_point, 5000),
        (GAUSSIAN, PRIORS["spike"](), swap_by_the_wrong_ratio, 20_000),
        (GAUSSIAN, PRIORS["max"](), leave_a_coefficient_out_of_the_radial_move, 1000),
    ],
)
def test_quadrature_catches(route, prior, bug, draws):
    def build(target):
        sampler = route.build(target)
        sound_chain = sampler.chain

        def chain(rng):
            bug(made := sound_chain(rng))
            return made

        sampler.chain = chain
        return sampler

    X, y, options = tiny_data(route.family, 2)
    if route is BINOMIAL:  # Separated classes, whose likelihood is far from any quadratic.
        X, y, options = np.array([[1.0], [2.0], [-0.3]]), np.array([1.0, 1, 0]), {}
    options |= {"intercept": False, "sigma": 1.0}
    exact = Quadrature(X, y, prior, route.family, **options)
    assert exact.worst_error(route.sample(X, y, prior, draws, **options)) < MOST_STANDARD_ERRORS
    assert exact.worst_error(route._replace(build=build).sample(X, y, prior, draws, **options)) > MOST_STANDARD_ERRORS


@numba.njit
def tilted_stables(index, cost, count, rng):
    return np.array([_tilted_stable(index, cost, rng) for _ in range(count)])


@numba.njit
def truncated_normals(h, g, bound, count, rng):
    return np.array([_draw_within(h, g, bound, rng) for _ in range(count)])


@pytest.mark.parametrize("cost", [0.0, 0.01, 1.1, 1.3, 2.5, 30.0, 1e4])
@pytest.mark.parametrize("index", [0.025, 0.25, 0.5, 0.75, 0.98])
def test_tilted_stable_has_its_laplace_transform(index, cost, rng):
    """With tilt = cost^(1 / index), the mean of exp(-t S) is exp(cost - (tilt + t)^index)."""
    exponents = np.array([0.2, 1, 3])
    t = (cost + exponents) ** (1 / index) - cost ** (1 / index)
    assert_mean(np.exp(-tilted_stables(index, cost, 50_000, Random.of(rng))[None, :, None] * t), np.exp(-exponents))


@pytest.mark.parametrize("g", [0.0, 0.4, 3.0, 200.0])
@pytest.mark.parametrize("h", [0.0, 0.01, 1.0, 50.0])
def test_truncated_normal_has_its_law(h, g, rng):
    bound = 1.5
    draws = truncated_normals(h, g, bound, 5000, Random.of(rng))
    if h:
        law = stats.truncnorm((-bound - g / h) * h**0.5, (bound - g / h) * h**0.5, g / h, h**-0.5)
    else:
        draws, law = bound - draws, stats.truncexpon(2 * bound * g, scale=1 / g) if g else stats.uniform(0, 2 * bound)
    assert stats.kstest(draws, law.cdf).pvalue > 1e-4


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
def test_swaps_are_exact_beside_a_huge_count():
    """Halfway through a swap the loss here is far too large to be added and taken off again."""
    rng = np.random.default_rng(7)
    X, truth = standardised(diabetes64()[0][:200]), np.zeros(64)
    truth[rng.choice(64, 3, replace=False)] = rng.choice([-1, 1], 3)
    y = rng.poisson(np.exp(1 + X @ truth / (X @ truth).std()))
    post = br.Model(X, y, br.Horseshoe(), "poisson").sample(200, chains=1, seed=7)
    # So large a count fixes its own rate, to within its square root.
    rates = post.predict_draws(X[[y.argmax()]])
    assert y.max() > 10_000 and np.abs(rates - y.max()).max() < 5 * y.max() ** 0.5
