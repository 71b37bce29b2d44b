"""The moves that only hard problems bring out, forced on a problem that is small enough for quadrature."""

import numpy as np
import pytest

import bayesreg as br
from bayesreg.sampling.moves.predictors import StretchedPredictors
from bayesreg.sampling.samplers import hmc_warmup, row_slice
from tests.benchmarks.workloads import WORKLOADS
from tests.support.quadrature import Quadrature
from tests.support.reference import MOST_STANDARD_ERRORS
from tests.support.sampler_cases import ROUTES, planted, tiny_data

pytestmark = pytest.mark.slow
WIDE_LAPLACE = br.Laplace(br.LogNormal(0.0, 1.0))


def error(route, prior, columns=1, **more):
    X, y, options = tiny_data(route.family, columns)
    options |= more
    return Quadrature(X, y, prior, route.family, **options).worst_error(route.sample(X, y, prior, **options))


class WithoutJacobian(StretchedPredictors):
    def widened(self, state, widths):
        self.stretch(state, widths[1], self.trial_eta)
        return state.log_likelihood(state.loss.value(self.trial_eta))


def test_stretched_predictors_keep_the_posterior_and_need_their_jacobian(monkeypatch):
    assert error(ROUTES["row_slice"], WIDE_LAPLACE) < MOST_STANDARD_ERRORS
    monkeypatch.setattr(row_slice, "StretchedPredictors", WithoutJacobian)
    assert error(ROUTES["row_slice"], WIDE_LAPLACE) > MOST_STANDARD_ERRORS


def test_further_rounds_for_a_slow_strength_keep_the_posterior(monkeypatch):
    asked = []
    monkeypatch.setattr(hmc_warmup, "_any_is_slow", lambda draws: asked.append(draws) or True)
    assert error(ROUTES["hmc_sparse"], WIDE_LAPLACE) < MOST_STANDARD_ERRORS
    assert len(asked) == 4


def test_sweeps_that_seldom_visit_some_columns_keep_the_posterior(monkeypatch):
    def visit_rarely(sampler):
        sampler.rare_visits, sampler.mobile = 0.25, np.zeros_like(sampler.mobile)

    monkeypatch.setattr(hmc_warmup, "MOST_SELECTED", 1)
    prior = br.Horseshoe(scale=br.LogNormal(-0.7, 0.6), slab_scale=1.5)
    assert error(planted(ROUTES["hmc"], visit_rarely), prior, 2, intercept=False) < MOST_STANDARD_ERRORS


@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
def test_the_horseshoe_mixes_on_leukemia():
    summary = br.Model(*WORKLOADS["leukemia"].load(), br.Horseshoe(), "binomial").sample(seed=0).summary()
    assert summary[["ess_bulk", "ess_tail"]].min(axis=None) > 400


@pytest.mark.parametrize("seed", [2, 3, 5])
def test_a_spike_and_slab_mixes_on_near_copies(seed):
    rng = np.random.default_rng(seed)
    X = np.repeat(rng.normal(size=(200, 4)), 5, axis=1) + 0.05 * rng.normal(size=(200, 20))
    summary = br.Model(X, X[:, 7] + rng.normal(size=200), br.SpikeSlab()).sample(seed=0).summary()
    assert summary[["ess_bulk", "ess_tail"]].min(axis=None) > 600
