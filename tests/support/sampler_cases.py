"""Which samplers apply to which priors and families. A new one of any of the three adds a line to a table here."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest
from scipy import sparse

import bayesreg as br
from bayesreg.sampling.samplers.conjugate import ConjugateSampler
from bayesreg.sampling.samplers.gram import GramSampler
from bayesreg.sampling.samplers.hmc import HmcSampler
from bayesreg.sampling.samplers.row_gibbs import RowGibbsSampler
from bayesreg.sampling.samplers.row_slice import RowSliceSampler
from tests.support.quadrature import Quadrature
from tests.support.reference import FAMILY_LAWS, MOST_STANDARD_ERRORS

STRENGTH = br.LogNormal(0.5, 0.5)
SIGMA = br.LogNormal(0.2, 0.4)

# Each takes center, factor and units.
FIXED_PRIORS = {
    "laplace": partial(br.Laplace, 2.0),
    "normal": partial(br.Gaussian, 2.0),
    "net": partial(br.ElasticNet, 1.5, 1.0),
}
LEARNED_PRIORS = {
    "laplace_learned": partial(br.Laplace, STRENGTH),
    "normal_learned": partial(br.Gaussian, br.Gamma(4, 2)),
    "net_l1_learned": partial(br.ElasticNet, STRENGTH, 1.0),
    "net_l2_learned": partial(br.ElasticNet, 1.0, STRENGTH),
    "net_both_learned": partial(br.ElasticNet, STRENGTH, STRENGTH),
}
PRIORS = FIXED_PRIORS | LEARNED_PRIORS


class Route(NamedTuple):
    """A sampler on one family and kind of matrix. The default run takes a few priors on each."""

    build: Callable
    family: str
    quick: tuple = ()  # The priors that are not marked slow.
    priors: tuple = tuple(PRIORS)
    matrix: Callable = np.asarray
    takes_intercept_prior: bool = True
    calibration_shape: tuple = (10, 4)

    def sample(self, X, y, prior, draws=5000, chains=4, seed=1, **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("bayesreg.fitting.chains.choose_sampler", self.build)
            model = br.Model(self.matrix(X), y, prior, self.family, **options)
            return model.sample(draws, chains=chains, seed=seed, cores=1)


_FIXED, _ALL, _NORMAL = tuple(FIXED_PRIORS), tuple(PRIORS), ("normal", "normal_learned")
_PARTIAL_HMC = partial(HmcSampler, head=1)
ROUTES = {
    "conjugate": Route(ConjugateSampler, "gaussian", _NORMAL, _NORMAL, takes_intercept_prior=False),
    "block": Route(partial(GramSampler, sweeps=0), "gaussian", _ALL),
    "sweeps": Route(partial(GramSampler, sweeps=2), "gaussian", _FIXED),
    "row_gibbs": Route(RowGibbsSampler, "gaussian", _ALL, calibration_shape=(6, 10)),
    "row_slice": Route(RowSliceSampler, "binomial", _FIXED, calibration_shape=(6, 10)),
    "hmc": Route(HmcSampler, "binomial", _FIXED),
    "hmc_partial": Route(_PARTIAL_HMC, "binomial", _FIXED),
    "hmc_sparse": Route(_PARTIAL_HMC, "binomial", _FIXED, matrix=sparse.csr_array),
    "hmc_poisson": Route(HmcSampler, "poisson", ("laplace",)),
    "hmc_poisson_sparse": Route(_PARTIAL_HMC, "poisson", matrix=sparse.csr_array),
    "row_slice_poisson": Route(RowSliceSampler, "poisson", calibration_shape=(6, 10)),
    "hmc_gaussian": Route(HmcSampler, "gaussian"),
    "hmc_gaussian_sparse": Route(_PARTIAL_HMC, "gaussian", matrix=sparse.csr_array),
}


def cases(priors=_ALL, only=lambda route: True):
    """pytest parameters (route, make_prior)."""
    return [
        pytest.param(route, PRIORS[prior], id=f"{name}-{prior}", marks=() if prior in route.quick else pytest.mark.slow)
        for name, route in ROUTES.items()
        for prior in priors
        if prior in route.priors and only(route)
    ]


def tiny_data(family, columns):
    """Correlated columns with a repeated row, a row of zeros, weights, frequencies and an offset."""
    X = np.array([[1.0, 0.8], [1.0, 0.8], [-0.7, 0.0], [0.0, 0.0], [0.4, 1.1], [-1.2, -0.9]])
    y = {
        "gaussian": [1.9, 0.4, -0.8, 0.9, 0.1, -0.3],
        "binomial": [1, 0.5, 0, 2 / 3, 0, 0.5],
        "poisson": [3, 1.5, 0, 2 / 3, 0, 1],
    }[family]
    options = {"weights": np.array([1.0, 2, 1, 3, 1, 2]), "offset": np.linspace(-0.3, 0.4, 6)}
    if family == "gaussian":  # The same products, as copies and as precisions.
        options |= {"frequency": np.array([2, 1, 1, 2, 2, 2]), "weights": np.array([0.5, 2, 1, 1.5, 0.5, 1])}
    return X[:, :columns], np.array(y), options


def has_sigma(route):
    return FAMILY_LAWS[route.family].has_sigma


def assert_matches_quadrature(route, prior, columns, rows=slice(None), **options):
    X, y, by_row = tiny_data(route.family, columns)
    X, y = X[rows], y[rows]
    options = {name: values[rows] for name, values in by_row.items()} | options
    options.setdefault("sigma", 1.3 if has_sigma(route) else 1.0)
    post = route.sample(X, y, prior, **options)
    assert Quadrature(X, y, prior, route.family, **options).worst_error(post) < MOST_STANDARD_ERRORS


def planted(route, bug):
    def build(target):
        sampler = route.build(target)
        bug(sampler)
        return sampler

    return route._replace(build=build)
