"""The sampler for tables with many rows and few columns."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

import bayesreg as br
from bayesreg.sampling.samplers import tall
from bayesreg.sampling.samplers.choose import choose_sampler
from bayesreg.sampling.samplers.hmc import HmcSampler
from tests.support import likelihoods, variants
from tests.support.calibration import SMALLEST_P_VALUE, smallest_p_value
from tests.support.quadrature import Quadrature
from tests.support.reference import MOST_STANDARD_ERRORS, draws_of, standard_errors
from tests.support.sampler_cases import PRIORS, Route, planted

NAME = tall.TallSampler.name
pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")


def rare_events(rows=500):
    """So few events that the posterior is skewed, and a quadratic alone is visibly wrong."""
    rng = np.random.default_rng(3)
    X = rng.normal(size=(rows, 1))
    return X, (rng.random(rows) < expit(-3.2 + 0.7 * X[:, 0])).astype(float)


def ignore_the_weights(sampler):
    sampler.level = None


def repeat_the_wrong_proposals(sampler):
    right = sampler.log_weights
    sampler.log_weights = lambda remainder, u, z: (
        right(remainder, u, z)
        + 0.7 * np.tanh((u - sampler.expansion.center[: u.shape[1]])[:, 0] * np.sqrt(sampler.expansion.hessian[0, 0]))
    )


@pytest.mark.parametrize("prior", ["laplace", pytest.param("laplace_learned", marks=pytest.mark.slow)])
def test_it_matches_quadrature_because_of_its_weights(prior):
    (X, y), route, prior = rare_events(), Route(choose_sampler, "binomial"), PRIORS[prior]()
    truth, post = Quadrature(X, y, prior, "binomial", nodes=36), route.sample(X, y, prior)
    assert post.run.sampler == NAME
    assert truth.worst_error(post) < MOST_STANDARD_ERRORS
    assert truth.worst_error(planted(route, ignore_the_weights).sample(X, y, prior)) > MOST_STANDARD_ERRORS


@pytest.mark.slow
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_it_is_calibrated_and_a_planted_bug_is_not(family):
    names = []

    def build(target):
        names.append((sampler := choose_sampler(target)).name)
        return sampler

    def bug(sampler):
        if sampler.name == NAME:
            repeat_the_wrong_proposals(sampler)

    route = Route(build, family, calibration_shape=(500, 3))
    assert smallest_p_value(route, PRIORS["laplace_learned"]) > SMALLEST_P_VALUE
    assert names.count(NAME) > 0.7 * len(names)
    assert smallest_p_value(planted(route, bug), PRIORS["laplace_learned"], replicates=300) < SMALLEST_P_VALUE


def assert_agrees_with_hmc(model):
    ours = model.sample(2500, seed=1, cores=1)
    assert ours.run.sampler == NAME
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bayesreg.fitting.chains.choose_sampler", HmcSampler)
        theirs = draws_of(model.sample(1500, seed=2, cores=1))
    for name, values in draws_of(ours).items():
        if values.std() > 0:
            other = theirs[name]
            if (other > 0).all():  # Strengths have long tails.
                values, other = np.log(values), np.log(other)
            middle = other.mean(axis=(0, 1))
            for mine, reference in ((values, other), (np.abs(values - middle), np.abs(other - middle))):
                batches = reference.reshape(100, -1, *reference.shape[2:]).mean(axis=1)
                errors = standard_errors(mine, batches.mean(axis=0), batches.std(axis=0, ddof=1) / 10 + 1e-12)
                assert errors.max() < MOST_STANDARD_ERRORS, name


def mostly_slow(names, quick):
    return [pytest.param(name, marks=() if name in quick else pytest.mark.slow) for name in names]


@pytest.mark.parametrize("name", mostly_slow(likelihoods.LAWS, ["negative_binomial"]))
def test_every_family_agrees_with_hmc(name):
    X, y, _ = likelihoods.simulated(name, rows=1500, columns=3)
    assert_agrees_with_hmc(br.Model(X, y, br.Laplace(), name))


@pytest.mark.slow
@pytest.mark.parametrize("name", variants.VARIANTS)
def test_every_variant_agrees_with_hmc(name):
    assert_agrees_with_hmc(variants.VARIANTS[name].model(variants.table(name, rows=3000), br.Laplace()))


OTHER_PRIORS = {
    "default": None,
    "flat": br.Flat(),
    "bounded": br.ElasticNet(lower=0),
    "horseshoe": br.Horseshoe(),
    "spike": br.SpikeSlab(),
    "group": br.GroupLaplace(groups=[0, 0, 1, 1]),
    "max": br.MaxNorm(2),
    "differences": br.Differences(br.Laplace(3)),
}


@pytest.mark.parametrize("prior", mostly_slow(OTHER_PRIORS, ["default"]))
def test_every_kind_of_prior_agrees_with_hmc(prior, rng):
    X = rng.normal(size=(1000, 4))
    y = rng.poisson(np.exp(X @ [0.3, 0.05, 0, 0] - 1))
    options = {"weights": rng.integers(1, 3, 1000), "offset": 0.1 * X[:, 0] ** 2}
    assert_agrees_with_hmc(br.Model(sparse.csr_array(X), y, OTHER_PRIORS[prior], "poisson", **options))


def test_a_level_without_events_is_left_to_hmc(rng):
    X = np.column_stack([rng.normal(size=2000), np.arange(2000) < 12])
    y = (rng.random(2000) < expit(X[:, 0])) * (X[:, 1] == 0)
    assert br.Model(X, y, br.Gaussian(scale=10), "binomial").sample(seed=0).run.sampler != NAME


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_a_mode_s_learned_values_are_the_posterior_medians(family, rng):
    X = rng.normal(size=(20_000, 3))
    model = br.Model(X, rng.negative_binomial(4, 4 / (4 + np.exp(X @ [0.3, 0.1, 0]))), br.Laplace(), family)
    mode, post = model.map(), model.sample(seed=0)
    used = {"l1": mode.prior.l1} | ({"shape": mode.training.family.shape} if family == "negative_binomial" else {})
    for name, values in post.scales.items():
        assert 0.42 < np.mean(values < used[name]) < 0.58, name
