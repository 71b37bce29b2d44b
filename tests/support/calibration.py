"""Simulation-based calibration: a truth drawn from the prior has a uniform rank among its posterior's draws."""

import warnings

import numpy as np
from scipy import stats

import bayesreg as br
from tests.support.reference import FAMILY_LAWS, absolute_strengths, draws_of, law_of, scales_of
from tests.support.sampler_cases import SIGMA

SMALLEST_P_VALUE = 1e-5  # About a thousand such p-values are looked at.


def _ranks(route, prior, X, rng):
    family, law, factor = FAMILY_LAWS[route.family], law_of(prior), np.full(X.shape[1], prior.factor)
    sigma, level = SIGMA if family.has_sigma else 1.0, route.takes_intercept_prior
    fixed, laws = scales_of(prior, sigma)
    truth = {name: scale.rvs(random_state=rng) for name, scale in laws.items()}
    truth["coef"] = prior.center + law.draw(rng, factor, **absolute_strengths(prior, fixed | truth))
    truth["intercept"] = rng.normal(0.3, 0.8) * level
    y = family.simulate(rng, truth["intercept"] + X @ truth["coef"], truth.get("sigma", 1.0), 1)
    options = {"intercept_prior": br.Gaussian(scale=0.8, center=0.3)} if level else {"intercept": False}
    post = route.sample(X, y, prior, draws=400, chains=1, seed=rng, sigma=sigma, **options)

    def quantities(values):
        coef, eta = values["coef"], np.expand_dims(values["intercept"], -1) + values["coef"] @ X.T
        fit = family.log_likelihood(eta, y, np.expand_dims(values.get("sigma", 1.0), -1)).sum(axis=-1)
        size = np.abs(coef - prior.center).sum(axis=-1)
        return [coef[..., 0], coef[..., -1], size, fit, *(values[name] for name in [*laws] + ["intercept"] * level)]

    pairs = zip(quantities(draws_of(post)), quantities(truth), strict=True)
    return [rank(draws, true, rng) for draws, true in pairs]


def rank(draws, true, rng):
    """A point mass makes ties, which are broken at random."""
    return (np.sum(draws < true) + rng.random() * (1 + np.sum(draws == true))) / (draws.size + 1)


def smallest_p_value(route, make_prior, units="penalty", replicates=150, correlated=False):
    rng = np.random.default_rng(7)
    X = rng.normal(0.3, 1, route.calibration_shape)
    X[1] = X[0]
    if correlated:
        X[:, -1] = -2 * X[:, 0] + 0.5 * X[:, -1]
    prior = make_prior(units=units, center=0.2, factor=np.resize([1, 0.5, 2], X.shape[1]))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", br.ConvergenceWarning)  # Chains this short often fall below the limits.
        ranks = np.array([_ranks(route, prior, X, rng) for _ in range(replicates)])
    return p_value_of_ranks(ranks)


def p_value_of_ranks(ranks):
    """The least, over the quantities ranked, of tests for a shift, for a wrong spread and for any other departure."""
    folded = 2 * np.abs(ranks - 0.5)
    shifts = np.abs(np.hstack([ranks, folded]).mean(axis=0) - 0.5) * np.sqrt(12 * len(ranks))
    return min(2 * stats.norm.sf(shifts.max()), stats.kstest(ranks, "uniform").pvalue.min())
